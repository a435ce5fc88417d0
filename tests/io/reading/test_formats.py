import io
import re
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from gpuforest.io.reading import read_table
from tests.io.reading import examples
from tests.support.shared_data import load_data, shared_path

GCT = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\ng1\t5\t1\t2\t3\ng2\t\t4\t5\t6\n"


@pytest.mark.parametrize("name", examples.FILES)
def test_every_format_gives_the_same_study(read, name):
    data = read(examples.FILES[name](), name, target="status")
    np.testing.assert_array_equal(data.X.to_numpy(), examples.VALUES)
    assert list(data.X.columns) == examples.GENES
    assert list(data.X.index) == list(data.y.index) == examples.IDS
    assert list(data.y) == examples.CLASSES
    assert data.task == "classification"


@pytest.mark.parametrize("name", examples.FILES)
def test_every_format_serves_a_model(read, name):
    data = read(examples.FILES[name](), name, features=["=1+1", "TP53"])
    np.testing.assert_array_equal(data.X.to_numpy(), examples.VALUES[:, [2, 0]])
    assert list(data.X.index) == examples.IDS
    assert data.y is None


@pytest.mark.parametrize(
    "text", [GCT, GCT.replace("Name", "NAME"), GCT.replace("\n", "\t\t\r\n"), "\ufeff" + GCT]
)
@pytest.mark.parametrize("labels", ["B A B", "0 1 0", "x\ty\tx"])
def test_gct_with_cls(write, text, labels):
    cls = write(f"3 2 1\n# B A\n{labels}\n", "labels.cls")
    data = read_table(write(text, "x.gct"), samples=cls)
    assert data.X.to_dict("list") == {"g1": [1, 2, 3], "g2": [4, 5, 6]}
    assert data.y.to_dict() == {"a": "B", "b": "A", "c": "B"}


def test_a_cls_file_of_the_same_name_is_found_and_may_be_numeric(read, write):
    write("#numeric\n#age\n1.5 2 3\n#dose\n4.5 5 6\n", "x.cls")
    data = read(GCT, "x.gct", target="dose")
    assert (list(data.y), data.task) == ([4.5, 5, 6], "regression")


@pytest.mark.parametrize(
    ("gct", "cls", "message"),
    [
        (GCT, "3 2 1\n# B A\n1 0 1\n", "unclear which"),
        (GCT, "2 2 1\n# B A\nB A\n", "2 labels for 3 samples"),
        (GCT, "B A B\n", "not a CLS file"),
        (GCT.replace("2\t3\nN", "9\t3\nN"), "", "declares 9 genes"),
    ],
)
def test_inconsistent_gct_or_cls(read, write, gct, cls, message):
    with pytest.raises(ValueError, match=message):
        read(gct, "x.gct", samples=write(cls, "labels.cls"))


def test_geo_characteristics_are_read_by_key(read):
    data = read(examples.geo(), target="age", task="regression", drop_unlabelled=True)
    assert data.y.to_dict() == {"007": 2, "7": 3, "d": 5}


def test_a_geo_file_serves_as_a_sample_sheet(read):
    data = read("gene,d,c\ng1,1,2\n", sheet=examples.geo(), target="status")
    assert data.y.to_dict() == {"d": "normal", "c": "NA"}


def test_a_geo_file_cut_between_lines_is_refused(read):
    with pytest.raises(ValueError, match="cut short"):
        read(examples.geo().rsplit(b"=1+1", 1)[0])


def test_worksheets(read):
    book = examples.workbook(
        notes=[["Read me"]],
        counts=[["gene", "a"], ["g1", 1]],
        design=[["sample", "y"], [2, True], [1, False]],
    )
    with pytest.raises(ValueError, match="worksheets 'counts', 'design'"):
        read(book, "x.xlsx")
    with pytest.raises(ValueError, match="Did you mean 'counts'"):
        read(book, "x.xlsx", worksheet="count")


def test_data_and_sheet_in_one_workbook(write):
    book = examples.workbook(
        counts=[["A title"], [], [None, "gene", 1, 2], [None, "g1", 0.3, "4"]],
        design=[["sample", "y"], [2, "b"], [1, "a"]],
    )
    path = write(book, "x.xlsx")
    data = read_table(
        path, samples=path, target="y", worksheet="counts", samples_worksheet="design"
    )
    assert data.X["g1"].to_dict() == {"1": 0.3, "2": 4}
    assert list(data.y) == ["a", "b"]


@pytest.mark.parametrize(("cell", "message"), [("#DIV/0!", "error #DIV/0!"), ("=A2", "formula")])
def test_excel_cells_without_a_value_are_not_taken_as_missing(read, cell, message):
    with pytest.raises(ValueError, match=f"cell B3.*{message}"):
        read(examples.workbook(s=[["a", "b"], [1, 2], [3, cell]]), "x.xlsx")


def test_parquet_keeps_its_types_and_its_index(read):
    frame = pd.DataFrame(
        {"x": np.float32([0.1, np.nan]), "k": pd.Categorical([3, 1]), "r": ["NA", "EU"]},
        pd.Index([40, 12], name="tube"),
    )
    X = read(frame.to_parquet(), "x.parquet").X
    np.testing.assert_array_equal(X["x"], frame["x"].astype(float))
    assert list(X.index) == ["40", "12"]
    assert list(X["r"]) == ["NA", "EU"]
    assert list(X["k"].cat.categories) == ["1", "3"]


def test_h5ad_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ValueError, match=r'clone.*pip install "\.\[h5ad\]"'):
        read(b"", "x.h5ad")


@pytest.mark.parametrize("name", ["colon", "credit", "ames", "tecator"])
def test_real_tables_agree_with_pandas(name):
    X, y = load_data(name)
    data = read_table(shared_path(f"data/{name}.csv.gz"), target="target")
    assert data.categorical == list(X.select_dtypes(exclude="number"))
    numeric = X.select_dtypes("number")
    np.testing.assert_allclose(data.X[numeric.columns], numeric, rtol=1e-14)
    for column in data.categorical:
        assert list(data.X[column].astype(object).fillna("")) == list(
            X[column].fillna("").str.strip()
        )
    assert list(data.y) == list(y)


def test_real_gct_and_geo_files():
    data = read_table(
        shared_path("files/leukemia.gct.gz"), samples=shared_path("files/leukemia.cls")
    )
    assert data.X.shape == (48, 12_564)
    assert data.y.value_counts().to_dict() == {"ALL": 24, "AML": 24}
    data = read_table(shared_path("files/GSE285754_series_matrix.txt.gz"), target="ev treatment")
    assert data.X.shape == (18, 757)
    assert data.y.value_counts().to_dict() == {"Yes": 10, "No": 8}
    with pytest.raises(ValueError, match=r"is empty.*supplementary"):
        read_table(shared_path("files/GSE99709_series_matrix.txt.gz"))


def test_the_decimal_option_leaves_stored_numbers_alone(read):
    book = examples.workbook(s=[["a", "b"], [1.234, "1,234"], [2, 3]])
    assert list(read(book, "x.xlsx", decimal=",").X.iloc[0]) == [1.234, 1.234]


def test_a_cls_file_beside_does_not_answer_to_any_target(read, write):
    cls = write("3 2 1\n# B A\nB A B\n", "x.cls")
    assert list(read(GCT, "x.gct", target="class").y) == ["B", "A", "B"]
    for sheet in (None, cls):
        data = read(GCT, "x.gct", target="g2", samples=sheet)
        assert (list(data.X), list(data.y)) == (["g1"], [4, 5, 6])
    with pytest.raises(ValueError, match=r"'survival' is not in.*there are 'class'"):
        read(GCT, "x.gct", target="survival")


def test_parquet_numbers_keep_their_digits_as_ids_and_levels(tmp_path):
    frame = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "dose": [0.1, None], "code": [7, 10**10]})
    frame.to_parquet(path := tmp_path / "data.parquet")
    X = read_table(path, categorical=["dose", "code"]).X
    assert list(X.index) == [str(2**60 + 1), str(2**60 + 2)]
    assert [list(X[name].cat.categories) for name in X] == [["0.1"], ["10000000000", "7"]]
    assert list(X["dose"].isna()) == [False, True]


def test_an_archive_of_several_files_is_refused(read):
    with pytest.raises(ValueError, match="must hold one file, and holds 2"):
        read(examples.zipped({"a.csv": b"a\n1\n", "b.csv": b"b\n2\n"}), "x.zip")


def test_the_null_value_of_gct_is_missing_from_version_1_3(read):
    text = "#1.3\n1\t3\t0\t1\nid\ta\tb\tc\ndose\t-666\t1.5\t2.5\ng1\t1\t-666.0\t3\n"
    data = read(text, "x.gct", target="dose", drop_unlabelled=True)
    assert data.y.to_dict() == {"b": 1.5, "c": 2.5}
    np.testing.assert_array_equal(data.X["g1"], [np.nan, 3])
    assert read(text, "x.gct", missing=()).X["g1"]["b"] == -666
    assert read(GCT.replace("\t6", "\t-666"), "x.gct").X["g2"]["c"] == -666


def test_a_numeric_cls_file_may_have_spaces(read, write):
    cls = write("# Numeric\n# age\n1.5 2 3\n", "labels.cls")
    assert list(read(GCT, "x.gct", samples=cls, target="age").y) == [1.5, 2, 3]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_carriage_return_inside_a_geo_field(read, ending):
    field = b'!Sample_description\t"one\rtwo"' + b'\t"x"' * (len(examples.IDS) - 1) + b"\n"
    text = examples.geo().replace(b"!Sample_", field + b"!Sample_", 1).replace(b"\n", ending)
    assert list(read(text, target="status").y) == examples.CLASSES
    assert read(text, target="description").y.iloc[0] == "one two"


def test_a_parquet_range_index_gives_the_ids(read):
    frame = pd.DataFrame({"x": [0.5, 0.7, 0.1]}, pd.RangeIndex(101, 104))
    X = read(frame.to_parquet(), "x.parquet").X
    assert X.to_dict() == {"x": {"101": 0.5, "102": 0.7, "103": 0.1}}
    named = frame.set_axis(pd.RangeIndex(3, name="tube"))
    assert list(read(named.to_parquet(), "x.parquet").X.index) == ["0", "1", "2"]
    with_ids = frame.assign(sample_id=list("abc"))
    assert list(read(with_ids.to_parquet(), "x.parquet").X.index) == list("abc")


@pytest.mark.parametrize("names", [["herd", "visit"], [None, None]])
def test_the_levels_of_a_parquet_multiindex_are_not_features(read, names):
    index = pd.MultiIndex.from_product([["p", "q"], [1, 2]], names=names)
    stored = pd.DataFrame({"x": [0.5, 0.7, 0.1, 0.2], "y": list("abba")}, index).to_parquet()
    assert list(read(stored, "x.parquet", target="y").X) == ["x"]
    if names[0]:
        data = read(stored, "x.parquet", target="y", group="herd", keep="visit")
        assert (list(data.X), list(data.groups)) == (["visit", "x"], list("ppqq"))


def test_a_parquet_column_of_lists_may_be_left_out(read):
    stored = pd.DataFrame({"x": [0.5, 0.7], "tags": [[1], [2, 3]], "z": [1, 2]}).to_parquet()
    for options in ({"ignore": "Tags"}, {"features": ["x", "z"]}):
        assert list(read(stored, "x.parquet", **options).X) == ["x", "z"]
    with pytest.raises(ValueError, match=r"'tags' holds list.*Ignore it"):
        read(stored, "x.parquet")


def test_a_formula_stored_as_0_until_it_is_calculated_is_refused(read):
    with zipfile.ZipFile(io.BytesIO(examples.workbook(s=[["a", "b"], [1, "=A2"], [2, 3]]))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", parts[sheet])  # as XlsxWriter does
    with pytest.raises(ValueError, match="cell B2: the formula has no saved result"):
        read(examples.zipped(parts), "x.xlsx")
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b'fullCalcOnLoad="1"', b"")
    assert list(read(examples.zipped(parts), "x.xlsx").X["b"]) == [0, 3]


@pytest.mark.parametrize("version", ["0.6", "0.7"])
def test_h5ad_files_of_older_versions(tmp_path, version):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file.update({"X/data": [1.0, 2, 3], "X/indices": [0, 1, 1], "X/indptr": [0, 1, 2, 3]})
        if version == "0.6":
            file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=(3, 2))
            file["obs"] = np.array([("a", 1), ("b", 0), ("c", 1)], [("index", "S1"), ("k", "i1")])
            file["var"] = np.array([("g",), ("h",)], [("index", "S1")])
            file["uns/k_categories"] = [b"B", b"T"]
        else:
            file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": (3, 2)})
            file.update({"obs/i": list("abc"), "obs/k": [1, 0, 1], "var/i": list("gh")})
            file["obs/__categories/k"] = ["B", "T"]
            file["obs/k"].attrs["categories"] = file["obs/__categories/k"].ref
            file["obs"].attrs.update({"_index": "i", "column-order": ["k"]})
            file["var"].attrs.update({"_index": "i", "column-order": []})
    data = read_table(path, target="k")
    assert data.X.to_frame().to_dict("list") == {"g": [1, 0, 0], "h": [0, 2, 3]}
    assert data.y.to_dict() == {"a": "T", "b": "B", "c": "T"}
