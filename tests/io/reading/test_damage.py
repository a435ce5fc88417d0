"""A damaged file gives a clear error, or a result in which the rest of the file is right.

For a longer search: ``GPUFOREST_SEEDS=1:20 pytest tests/io/reading -k damaged``
"""

import gzip
import io
import random
import re
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpuforest import LabelledMatrix
from gpuforest.io.reading import h5ad, read_table
from tests.io.reading import examples, studies
from tests.support.cases import seeds

pytestmark = pytest.mark.filterwarnings("error")

CHECKSUMMED = ".gz", ".bz2", ".xz", ".zip", ".xlsx"
CELLS = [b"", b"NA", b"-9", b"0", b"1e999", b"nan", b"1,5", b"word", b"libA", b"TP53", b"#", b"'=1"]
PIECES = [b'"', b"\n", b"\r", b"\t", b",", b";", b"#", b" ", b"-", b".", b"\0", b"\xff", b"9" * 20]


def damage(content, rng, most=3):
    content = bytearray(content)
    for _ in range(rng.randint(1, most)):
        at = rng.randrange(len(content) + 1)
        match rng.randrange(5):
            case 0:
                del content[at:]
            case 1:
                del content[at : at + rng.randint(1, 30)]
            case 2:
                content[at:at] = rng.choice(PIECES)
            case _:
                content[at : at + 1] = rng.choice([rng.randbytes(1), rng.choice(PIECES)[:1]])
    return bytes(content)


def slip(content, rng):
    """One slip in editing a text: some bytes, a cell, or a line that is lost or repeated."""
    lines, cells = content.splitlines(keepends=True), re.split(rb"([\t,; \n])", content)
    match rng.randrange(3):
        case 0:
            return damage(content, rng, most=1)
        case 1:
            cells[rng.randrange(0, len(cells), 2)] = rng.choice(CELLS)
            return b"".join(cells)
    lines[rng.randrange(len(lines))] *= rng.choice([0, 2])
    return b"".join(lines)


def rounds(name, count):
    return (random.Random(f"{name} {seed} {i}") for seed in seeds([0]) for i in range(count))


def attempt(write, files, **options):
    """The features, with the target beside them. None if the files are refused in plain words."""
    data_path, *others = (write(content, name) for name, content in files.items())
    sheet = next((path for path in others if path.stem == "sheet"), None)
    try:
        data = read_table(data_path, samples=sheet, **options)
    except ValueError as error:
        message, raised_in = str(error), traceback.extract_tb(error.__traceback__)[-1]
    else:
        X = data.X.to_frame() if isinstance(data.X, LabelledMatrix) else data.X
        assert (X.index.is_unique, X.columns.is_unique, X.empty) == (True, True, False)
        assert not np.isinf(X.select_dtypes("number")).any(axis=None)
        assert data.y is None or not data.y.isna().any(axis=None)
        assert data.source in data.describe()
        return pd.concat([X, data.y, data.groups], axis=1)
    assert raised_in.line.startswith("raise"), message  # It is ours, and no library's accident.
    assert Path(raised_in.filename).parent.name == "reading", message
    assert any(name in message for name in files) or "far too low" in message, message
    assert len(message) < 1000
    return None


def requests(options, clean):
    """For the training run, for its model, and with no target."""
    features = {"features": list(clean.select_dtypes("number").columns[:3])}
    return [options, options | {"drop_unlabelled": True}, features, {}]


def n_lines_changed(found, clean):
    """In how few samples, or features, all the cells lie that differ under the same names."""
    found = found.loc[:, ~found.columns.duplicated()].astype(object)
    found, clean = found.align(clean.astype(object), "inner")
    changed = (found != clean) & (found.astype(str) != clean.astype(str)) & found.notna()
    return min(changed.any(axis=0).sum(), changed.any(axis=1).sum())


@pytest.mark.parametrize("name", [name for name in examples.FILES if "h5ad" not in name])
def test_damaged_bytes_of_each_format(write, name):
    content, options = examples.FILES[name](), {"target": "status"}
    clean = attempt(write, {name: content}, **options)
    for rng in rounds(name, 40):
        request = rng.choice(requests(options, clean))
        found = attempt(write, {name: damage(content, rng)}, **request)
        if found is not None and request is options and name.lower().endswith(CHECKSUMMED):
            pd.testing.assert_frame_equal(found, clean)


@pytest.mark.parametrize("name", studies.TEXT)
def test_a_damaged_line_changes_no_other_sample_or_feature(write, name):
    files, options = studies.TEXT[name]()
    clean = attempt(write, files, **options)
    assert len(clean) == len(studies.IDS)
    for rng in rounds(name, 20):
        edited = {(file := rng.choice(list(files))): slip(files[file], rng)}
        found = attempt(write, files | edited, **rng.choice(requests(options, clean)))
        assert found is None or n_lines_changed(found, clean) <= 2, edited


@pytest.mark.parametrize("name", studies.BINARY)
def test_damaged_binary_files_of_the_right_length(write, name):
    """Their parsers notice a change of length at once, and then read no further."""
    files, options = studies.BINARY[name]()
    clean, [(file, content)] = attempt(write, files, **options), files.items()
    used = [at + step for at, byte in enumerate(content[:-1]) if 0 < byte < 255 for step in (0, 1)]
    for rng in rounds(name, 20):
        at = rng.choice(used)
        edited = content[:at] + rng.choice([rng.randbytes(1), b"\0", b"\xff"]) + content[at + 1 :]
        attempt(write, {file: edited}, **rng.choice(requests(options, clean)))


def test_damaged_parts_of_a_workbook(write):
    parts = studies.workbook_parts()
    clean = attempt(write, {"x.xlsx": examples.zipped(parts)}, target="status")
    assert len(clean) == len(studies.IDS)
    for rng in rounds("xlsx", 30):
        name = rng.choice([*parts, *["xl/worksheets/sheet1.xml"] * len(parts)])
        book = examples.zipped(parts | {name: damage(parts[name], rng, most=1)})
        attempt(write, {"x.xlsx": book}, **rng.choice(requests({"target": "status"}, clean)))


def with_a_damaged_element(content, rng):
    """An HDF5 file that is sound, but has an array or an attribute that AnnData would not write."""
    h5py = pytest.importorskip("h5py")
    with h5py.File(buffer := io.BytesIO(content), "r+") as file:
        file.visit((names := []).append)
        element = file[name := rng.choice(names)]
        holder, key = (
            (element.attrs, rng.choice(list(element.attrs))) if element.attrs else (file, name)
        )
        old = np.atleast_1d(holder[key])
        del holder[key]
        others = [old[1:], np.r_[old, old], old[None], "text", -1, np.full(old.shape, 99), None]
        if (new := rng.choice(others if old.dtype.kind not in "OU" else others[3:])) is not None:
            holder[key] = new
    return buffer.getvalue()


@pytest.mark.parametrize("version", ["0.6", "0.7", "0.8"])
def test_damaged_elements_of_an_h5ad_file(write, version):
    content = studies.h5ad(version)
    choices = [{"layer": "raw"}, {"layer": "counts", "covariates": "age"}] * (version == "0.8")
    for rng in rounds(version, 3):
        edited = rng.choice([with_a_damaged_element] * 2 + [damage])(content, rng)
        found = attempt(write, {"x.h5ad": edited}, target="status", **rng.choice([{}, *choices]))
        assert found is None or len(found) == len(studies.IDS)


def test_a_damaged_h5ad_file_is_refused(read):
    content = examples.h5ad()
    for damaged in (b"", content[: len(content) // 2], content.replace(b"TREE", b"FREE")):
        with pytest.raises(ValueError, match=r"x.h5ad is not a readable h5ad"):
            read(damaged, "x.h5ad")


@pytest.mark.parametrize(
    ("script", "message"),
    [("import os; os._exit(139)", "stopped on it"), ("while True: pass", "had not finished")],
)
def test_a_crash_or_a_loop_in_hdf5_is_contained(read, write, monkeypatch, script, message):
    content = examples.h5ad()
    monkeypatch.setattr(h5ad.h5ad_worker, "__file__", str(write(script, "worker.py")))
    if "while" in script:
        monkeypatch.setattr(h5ad, "_START_SECONDS", 0.1)
    with pytest.raises(ValueError, match=message):
        read(content, "x.h5ad")


def test_sparse_indices_out_of_range(read):
    def edit(file):
        file["X/indices"][0] = 10**6

    with pytest.raises(ValueError, match="not a readable h5ad"):
        read(examples.h5ad("csr", edit), "x.h5ad")


def test_a_file_is_refused_before_it_is_all_unpacked(read):
    # Were it read to its end, the error would be about the garbage there.
    bomb = gzip.compress(b"1" * 2**24, compresslevel=1) * 3 + b"garbage"
    with pytest.raises(ValueError, match="more than the limit of 1,000,000 bytes"):
        read(bomb, "x.csv.gz", max_bytes=10**6)


def test_small_files_that_describe_huge_tables(read):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(buffer := io.BytesIO())
    files = {
        "x.xlsx": buffer.getvalue(),
        "x.h5ad": examples.h5ad("csr", lambda file: file["X"].attrs.create("shape", [10**6] * 2)),
        "x.parquet": pd.DataFrame({"a": np.zeros(200_000)}).to_parquet(),
        "y.parquet": pd.DataFrame({"a": pd.Categorical(["w" * 1000] * 5000)}).to_parquet(),
        "x.csv": "a," * 200_000,
        "y.csv": "\n" * 500_000,
    }
    for name, content in files.items():
        with pytest.raises(ValueError, match="more than the limit"):
            read(content, name, max_bytes=10**6)


@pytest.mark.parametrize("name", examples.FILES)
def test_an_absent_file(tmp_path, name):
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / name)
