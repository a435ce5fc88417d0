import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from gpuforest import infer_network
from gpuforest.cli.gene_lists import read_gene_list

LINE = "network data.csv --target kind --ignore site --trees 5 --regulators tfs.txt --out adj.tsv"


def test_the_table_is_that_of_infer_network(run, frame):
    Path("tfs.txt").write_text("g0\ng1\nSOX2\n")
    result = run(f"{LINE} --max-edges 9 --set max_features=2")
    assert "lacks 1 regulator: 'SOX2'" in result.stderr
    assert "Wrote 9 edges, from 2 regulators" in result.stdout
    genes = frame.drop(columns=["site", "kind"])
    expected = infer_network(genes, ["g0", "g1"], None, 5, 9, max_features=2, random_state=0)
    written = pd.read_csv("adj.tsv", sep="\t")
    pd.testing.assert_frame_equal(written, expected, rtol=1e-12)
    assert sorted(path.name for path in Path().iterdir()) == ["adj.tsv", "data.csv", "tfs.txt"]
    assert "already exists" in run(LINE, 1).stderr
    assert "not max_depth" in run(f"{LINE} --set max_depth=3", 1).stderr


def test_a_run_that_fails_at_the_end_is_not_repeated(run, frame, monkeypatch):
    Path("tfs.txt").write_text("g0\ng1\n")

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("gpuforest.cli.network.write_table", full_disk)
        run(LINE, 1)
    assert "other settings" in run(f"{LINE} --seed 1", 1).stderr
    monkeypatch.delattr("gpuforest.forest.many_targets.ManyForests.importances")
    assert "Resuming from adj.tsv.checkpoint" in run(LINE).stdout
    assert not Path("adj.tsv.checkpoint").exists()


def test_a_long_table_is_written_in_parts(run, frame, monkeypatch):
    Path("tfs.txt").write_text("g0\ng1\n")
    run(LINE)
    monkeypatch.setattr("gpuforest.runs.tables._PART_CELLS", 1)
    monkeypatch.setattr("gpuforest.runs.tables._FEWEST_ROWS", 5)
    run(f"{LINE}.gz")
    assert gzip.decompress(Path("adj.tsv.gz").read_bytes()) == Path("adj.tsv").read_bytes()


def test_single_cells_are_matched_to_the_list_by_symbol(run):
    counts = np.random.default_rng(0).poisson(1, (4, 30))
    counts[3] = 0
    Path("cells").mkdir()
    mmwrite("cells/matrix.mtx", sparse.coo_array(counts))
    Path("cells/barcodes.tsv").write_text("".join(f"C{cell}-1\n" for cell in range(30)))
    symbols = "SOX2", "PAX6", "ACTB", "XIST"
    rows = (f"ENSG0000000000{at}\t{name}\tGene Expression\n" for at, name in enumerate(symbols))
    Path("cells/features.tsv.gz").write_bytes(gzip.compress("".join(rows).encode()))
    Path("tfs.txt").write_text("SOX2\nPAX6\n")
    result = run("network cells --regulators tfs.txt --trees 5 --extra-trees --out adj.csv")
    assert "1 constant gene: 'XIST'" in result.stderr
    edges = pd.read_csv("adj.csv")
    assert (set(edges["TF"]), set(edges["target"])) == (set(symbols[:2]), set(symbols[:3]))


@pytest.mark.parametrize(
    "content",
    [
        b"SOX2\nNA\nA;B",
        b'\xef\xbb\xbf# mine\r\n"SOX2",\r\n\r\n NA \r\nA;B\r\n',
        b"SOX2, NA, A;B\n",
        "SOX2\t\nNA\nA;B\n".encode("utf-16"),
    ],
)
def test_lists_as_users_save_them(content, tmp_path):
    (path := tmp_path / "tfs.txt").write_bytes(content)
    assert read_gene_list(path) == ["SOX2", "NA", "A;B"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "no genes"),
        (b"1,SOX2\n2,PAX6\n", "one gene on each line"),
        (b"\x1f\x8b\x08", "plain"),
    ],
)
def test_lists_that_cannot_be_read(content, message, tmp_path):
    (path := tmp_path / "tfs.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_gene_list(path)
