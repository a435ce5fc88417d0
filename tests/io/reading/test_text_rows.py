"""A large file is parsed in blocks and loses its numbers' text, but reads as a small one does."""

import gzip
import os
import random
import threading

import numpy as np
import pandas as pd
import pytest

from gpuforest.io.reading import files, options, read_table, splitting, text_rows
from tests.io.reading import examples
from tests.io.reading.test_damage import damage

ROWS = "x,tube no,dose,note,y\r\n" + "".join(
    f"{i / 7:.3f},{i:03},{i % 3}.50,{note},0{i % 2}\r\n"
    for i, note in enumerate(["a", '"b,\nc"', "é", '"5"" d"', '" a"', "'=e"] * 3)
)
CASES = {
    "rows.csv": (ROWS.encode(), {"target": "y", "id_column": "tube_no", "categorical": "DOSE."}),
    "spaces.txt": (
        b'"a" "b"\n"p" 1.5  NA\n"q"  -2 3 \n "r" 4 5e1\n',
        {"orientation": "samples-in-rows"},
    ),
    "columns.tsv": (examples.FILES["columns.tsv"](), {"target": "status"}),
    "study.gct": (examples.gct(), {"target": "status"}),
    "series_matrix.txt": (examples.geo(), {"target": "status"}),
}


def outcome(path, **given):
    try:
        data = read_table(path, **given)
    except ValueError as error:
        return str(error)
    return data.X.to_csv(), str(data.X.dtypes), str(data.y), data.describe()


def shrink(monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 24)
    monkeypatch.setattr(files, "_BYTES_TO_JUDGE", 48)
    monkeypatch.setattr(text_rows, "_HEAD_BYTES", 1)


@pytest.mark.parametrize("name", CASES)
def test_results_and_errors_do_not_depend_on_how_a_file_is_parsed(write, monkeypatch, name):
    (content, given), rng = CASES[name], random.Random(name)
    for number in range(25):
        damaged = (
            damage(content, rng).replace(b"\xff", b"").replace(b"\0", b"") if number else content
        )
        path = write(damaged, name)
        with monkeypatch.context() as patch:
            patch.setattr(splitting, "_cut", lambda *_: None)
            by_csv_module = outcome(path, **given)
        with monkeypatch.context() as patch:
            shrink(patch)
            assert outcome(path, **given) == by_csv_module, damaged
        assert number or not isinstance(by_csv_module, str)


def test_the_text_of_numbers_is_found_again_in_a_compressed_file(write, monkeypatch):
    shrink(monkeypatch)
    path = write(gzip.compress(ROWS.encode("utf-16")), "x.csv.gz")
    data = read_table(path, encoding="utf-16", **CASES["rows.csv"][1])
    assert (data.X.index[17], data.X["dose"].iloc[17], data.y.iloc[17]) == ("017", "2.50", "01")
    assert list(data.X["note"][:6]) == ["a", "b,\nc", "é", '5" d', "a", "=e"]


@pytest.mark.parametrize(
    ("cell", "message"), [(b"\xff", "not utf-8"), (b"\0", "NUL"), (b'"', "quot")]
)
def test_a_fault_far_down_is_located(read, monkeypatch, cell, message):
    shrink(monkeypatch)
    with pytest.raises(ValueError, match=f"line 32: .*{message}"):
        read(b"a,b\n" + b"1.5,2\n" * 30 + cell + b"1,2\n3,4\n")


def test_a_file_that_ends_inside_a_letter(read):
    with pytest.raises(ValueError, match="line 3: not utf-8"):
        read("a,b\n1,é\n2,é".encode()[:-1])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=["a,b\n1,2\n3,4\n"], daemon=True).start()
    assert read_table(path).X.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize("ignore", [(), ["g3", "s5"]])
@pytest.mark.parametrize("turn", [False, True])
def test_numbers_agree_with_pandas(read, monkeypatch, turn, ignore):
    monkeypatch.setattr("gpuforest.io.reading.raw_table.BLOCK_CELLS", 16)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 9)) * 10.0 ** rng.integers(-20, 20, (12, 9))
    frame = pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0).mask(values > 1e9)
    X = read((frame.T if turn else frame).to_csv(na_rep="NA"), ignore=ignore).X
    expected = frame.drop(index="s5", columns="g3") if ignore else frame
    pd.testing.assert_frame_equal(X, expected, check_exact=True)


def test_the_default_limit_follows_the_free_memory(write, monkeypatch):
    monkeypatch.setattr(options, "available_bytes", lambda: 10**6)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 2**12)
    monkeypatch.setattr(files, "_BYTES_TO_JUDGE", 2**13)
    path = write(b"a,b,c,d\n" + b"1,2,3,4\n" * 2000)
    assert len(read_table(path).X) == 2000
    # The rest is NUL bytes, so the message would be about them if it were read.
    write(b"a,b,c,d\n" + b"1,2,3,4\n" * 5000)
    os.truncate(path, 10**8)
    with pytest.raises(ValueError, match=r"needs about 2\.\d GB, and 0\.0 GB is free"):
        read_table(path)
