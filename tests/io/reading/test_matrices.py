"""Sparse h5ad files, 10x matrices and PLINK's .bed, none of which is made dense."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from gpuforest import LabelledMatrix, read_table
from gpuforest.data.labelled import LazyMatrix
from tests.io.reading import examples, studies

COUNTS = np.random.default_rng(0).poisson(0.6, (40, 6))
CELLS = [f"AAC{i}-1" for i in range(40)]
GENES = [f"ENSG{j}" for j in range(6)]
SHEET = pd.DataFrame(
    {"kind": ["T", "B"] * 20, "age": np.arange(40) / 2, "sex": list("ffmm" * 10)}, CELLS
)
GENOTYPES = np.array([[0, 1, 2], [2, np.nan, 0], [1, 1, 0], [0, 2, 0], [2, 0, 0]])
FAM = "a 1 0 0 1 2\na 2 0 0 2 1\na 3 1 2 0 -9\nb 4 0 0 1 0\nc 5 0 0 2 1\n"
BIM = "1\trs1\t0\t10\tA\tG\n1\trs2\t0\t20\tC\tT\n2\t.\t0\t30\tG\tT\n"


def ten_x(folder, counts=COUNTS, version=3, prefix="", types=("Gene Expression",) * 6, form="csc"):
    io.mmwrite(folder / "plain.mtx", sparse.coo_array(counts.T).asformat(form), symmetry="general")
    rows = [[gene, f"S{j}", types[j]][:version] for j, gene in enumerate(GENES)]
    files = {
        "matrix.mtx": (folder / "plain.mtx").read_text(),
        "barcodes.tsv": "\n".join(CELLS),
        "features.tsv" if version == 3 else "genes.tsv": "\n".join(map("\t".join, rows)) + "\n",
    }
    (folder / "plain.mtx").unlink()
    for name, text in files.items():
        if version == 3:
            (folder / f"{prefix}{name}.gz").write_bytes(gzip.compress(text.encode()))
        else:
            (folder / f"{prefix}{name}").write_text(text)
    return folder


def bed(write, genotypes=GENOTYPES, bim=BIM, fam=FAM):
    """Packed as PLINK's documentation says: 00 is two copies of the first allele, 01 is missing."""
    pytest.importorskip("bed_reader")
    codes = np.select([genotypes == 2, genotypes == 1, genotypes == 0], [0, 2, 3], 1).T
    quads = np.pad(codes, ((0, 0), (0, -len(genotypes) % 4))).reshape(-1, 4)
    write(bim, "g.bim"), write(fam, "g.fam")
    return write(b"\x6c\x1b\x01" + bytes((quads @ [1, 4, 16, 64]).tolist()), "g.bed")


@pytest.fixture
def sheet(write):
    return write(SHEET[::-1].to_csv(), "sheet.csv")


@pytest.mark.parametrize(("version", "form"), [(2, "csr"), (3, "csc")])
def test_a_10x_folder(tmp_path, sheet, version, form, monkeypatch):
    monkeypatch.setattr("gpuforest.io.reading.files._BLOCK_BYTES", 200)
    data = read_table(ten_x(tmp_path, version=version, form=form), samples=sheet, target="kind")
    assert (data.X.values.format, data.X.values.dtype) == ("csr", np.float32)
    np.testing.assert_array_equal(data.X.to_numpy(), COUNTS)
    assert (list(data.X.index), list(data.X.columns)) == (CELLS, GENES)
    assert (list(data.y), data.symbols["ENSG2"]) == (list(SHEET["kind"]), "S2")
    assert "40 samples, 6 features" in data.describe()


def test_other_assays_in_a_10x_matrix_are_layers(tmp_path):
    ten_x(tmp_path, COUNTS / 3, prefix="GSM1_", types=["Antibody Capture", "Gene Expression"] * 3)
    np.testing.assert_allclose(read_table(tmp_path).X.to_numpy(), COUNTS[:, 1::2] / 3, 1e-14)
    data = read_table(tmp_path / "GSM1_matrix.mtx.gz", layer="Antibody Capture")
    assert list(data.symbols) == ["S0", "S2", "S4"]


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("matrix.mtx", lambda text: text.rsplit("\n", 2)[0], "cut short"),
        ("matrix.mtx", lambda text: text + "1 1 1\n", "has more"),
        ("matrix.mtx", lambda text: text.replace("\n6 40", "\n5 40", 1), "outside 5 × 40"),
        ("matrix.mtx", lambda text: text + "1 x\n", "not a readable Matrix Market"),
        ("barcodes.tsv", lambda text: text + "\nmore", "41 lines, but matrix.mtx has 40"),
    ],
)
def test_a_damaged_10x_folder(tmp_path, name, edit, message):
    path = ten_x(tmp_path, version=2) / name
    path.write_text(edit(path.read_text()))
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path)


def test_a_sparse_matrix_takes_every_option(tmp_path, write):
    sheet = write(SHEET.drop(CELLS[3]).assign(run=7).to_csv(), "sheet.csv")
    roles = {"samples": sheet, "drop_unlabelled": True, "ignore": ["ENSG1", CELLS[0]]}
    data = read_table(
        ten_x(tmp_path), target="kind", covariates=["sex", "age"], batch="run", **roles
    )
    assert sparse.issparse(data.X.values)
    whole = pd.DataFrame(COUNTS, CELLS, GENES).join(SHEET[["sex", "age"]])
    expected = whole.drop(index=[CELLS[0], CELLS[3]], columns="ENSG1")
    assert data.X.to_frame().to_dict() == expected.to_dict()
    assert (data.covariates, data.categorical, set(data.batches)) == (
        ("sex", "age"),
        ["sex"],
        {"7"},
    )
    assert data.symbols.isna().tolist() == [False] * 5 + [True] * 2

    features = ["ENSG4", "ENSG0", "age", "sex"]
    new = read_table(tmp_path, features=features, categorical="sex", **roles)
    assert isinstance(new.X, LabelledMatrix)
    assert list(new.X.columns) == features
    assert new.X.to_frame().to_dict() == expected[features].to_dict()


def test_a_gene_of_a_sparse_matrix_as_target_or_category(tmp_path):
    data = read_table(ten_x(tmp_path), target="ENSG2", task="regression")
    assert (list(data.y), data.X.shape) == (list(COUNTS[:, 2]), (40, 5))
    assert read_table(tmp_path, categorical="ENSG2").categorical == ["ENSG2"]
    assert f"Missing cells: {(COUNTS == 0).sum()}" in read_table(tmp_path, missing="0").describe()
    assert f"Missing cells: {(COUNTS == 2).sum()}" in read_table(tmp_path, missing="2").describe()


def test_a_leak_in_a_sparse_matrix(tmp_path, sheet):
    counts = COUNTS.copy()
    counts[:, 4] = SHEET["kind"] == "T"
    with pytest.raises(ValueError, match="'ENSG4' matches the target"):
        read_table(ten_x(tmp_path, counts), samples=sheet, target="kind")
    counts[:, 4] *= COUNTS[:, 0] + 1  # a marker gene
    assert read_table(ten_x(tmp_path, counts), samples=sheet, target="kind").X.shape == (40, 6)


def test_h5ad_layers(write):
    def edit(file):
        file["layers/dense"] = np.float32(examples.VALUES * 2)
        matrix, raw = sparse.csr_array(COUNTS[:4]), file.create_group("raw/X")
        raw.attrs.update({"encoding-type": "csr_matrix", "shape": matrix.shape})
        raw.update(
            {"data": matrix.data, "indices": np.int64(matrix.indices), "indptr": matrix.indptr}
        )
        file.update({"raw/var/_index": GENES, "raw/var/feature_name": list("abcdef")})
        file["raw/var"].attrs.update({"_index": "_index", "column-order": ["feature_name"]})
        file["obs/age"] = [30, 41, 52, 63]
        file["obs"].attrs["column-order"] = ["status", "age"]

    path = write(examples.h5ad("csr", edit), "x.h5ad")
    raw = read_table(path, layer="raw", covariates="age")
    assert (raw.X.values.dtype, raw.X.values.indices.dtype) == (np.float32, np.int32)
    np.testing.assert_array_equal(raw.X.to_numpy(), np.c_[COUNTS[:4], [30, 41, 52, 63]])
    assert (raw.symbols["ENSG1"], raw.notes[0]) == (
        "b",
        "The matrix is 'raw'. Other layers: 'X', 'dense'.",
    )
    dense = read_table(path, layer="dense").X
    pd.testing.assert_frame_equal(
        dense, (examples.frame()[examples.GENES] * 2).astype("f4"), check_names=False
    )
    with pytest.raises(ValueError, match=r"layer 'counts' is not in x.h5ad.*'dense', 'raw'"):
        read_table(path, layer="counts")
    with pytest.raises(ValueError, match="has no layers"):
        read_table(write("a,b\n1,2\n"), layer="raw")


def test_a_bed_file(write):
    data = read_table(
        bed(write), target="PHENOTYPE", group="FID", covariates="SEX", drop_unlabelled=True
    )
    assert isinstance(data.X.values, LazyMatrix)
    assert list(data.X.columns) == ["rs1_A", "rs2_C", "2:30_G", "SEX"]
    expected = np.c_[GENOTYPES[[0, 1, 4]], [1, 2, 2]]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(data.X)).to_numpy(), expected)
    assert (data.y.to_dict(), list(data.groups)) == ({"1": 2, "2": 1, "5": 1}, list("aac"))
    assert "Missing cells: 1\n" in data.describe()


def test_a_quantitative_phenotype_may_be_0(write):
    path = bed(write, fam=FAM.replace("1 2\n", "1 2.5\n"))
    assert list(read_table(path, target="PHENOTYPE", drop_unlabelled=True).y) == [2.5, 1, 0, 1]


def test_a_models_alleles_are_counted_whichever_comes_first(write):
    swapped = np.c_[2 - GENOTYPES[:, 0], GENOTYPES[:, 1], np.zeros(5)]
    path = bed(write, swapped, BIM.replace("A\tG", "G\tA").replace("G\tT", "0\tT"))
    X = read_table(path, features=["rs2_C", "rs1_A", "2:30_G"]).X
    np.testing.assert_array_equal(X.to_numpy(), np.c_[GENOTYPES[:, [1, 0]], np.zeros(5)])
    with pytest.raises(ValueError, match="lacks 1 of the model's 2 features: 'rs1_T'"):
        read_table(path, features=["rs2_C", "rs1_T"])
    assert list(read_table(path, ignore="rs1").X.columns) == ["rs2_C", "2:30_0"]


def test_ids_that_repeat_across_families(write):
    assert read_table(bed(write, fam=FAM.replace("b 4", "b 1"))).X.index[3] == "b_1"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"bim": BIM + BIM}, "has 9 bytes, but.*take 15"),
        ({"genotypes": np.r_[GENOTYPES, [[1, 0, 2]]]}, "genotypes beyond the 5 samples"),
        ({"fam": FAM + "d 6\n"}, "g.fam, line 6 has 2 fields"),
    ],
)
def test_plink_files_that_disagree(write, files, message):
    with pytest.raises(ValueError, match=message):
        read_table(bed(write, **files))


def test_a_decimal_mark_does_not_apply_to_stored_numbers(read):
    data = read(studies.h5ad("0.8"), "x.h5ad", target="months", decimal=",")
    assert list(data.y) == list(studies.SHEET["months"])
