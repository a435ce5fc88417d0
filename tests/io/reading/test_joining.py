import numpy as np
import pandas as pd
import pytest

ORDER = np.random.default_rng(0).permutation(30)


def matrix(ids):
    return pd.DataFrame(np.ones((2, len(ids))) / 2, ["A", "B"], ids).to_csv()


def sheet(ids, **columns):
    """Each sample's label is its ID. The row numbers are R's."""
    rows = range(1, len(ids) + 1)
    return pd.DataFrame({**columns, "y": [f"of {i}" for i in ids]}, rows).to_csv()


def assert_own_labels(data):
    assert list(data.y) == [f"of {name}" for name in data.X.index]


@pytest.mark.parametrize("key", ["sample_id", "tube"])
@pytest.mark.parametrize("numbers", ["", "X", "No."])
def test_row_numbers_in_the_data_do_not_beat_its_ids(read, key, numbers):
    ids = [i for i in range(1, 32) if i != 3]
    text = pd.DataFrame({numbers: range(1, 31), "sample_id": ids, "g": 0.5}).to_csv(index=False)
    labels = sheet(range(1, 31), **{key: range(1, 31)})
    data = read(text, sheet=labels, target="y", drop_unlabelled=True)
    assert (data.id_column, list(data.X.index)) == ("sample_id", list(map(str, ids[:-1])))
    assert_own_labels(data)
    assert f"Joined to column {key!r} of sheet.csv." in data.notes


@pytest.mark.parametrize(("first", "other"), [(101, 95 + ORDER), (1, ORDER % 3 + 1)])
def test_numeric_row_names_beat_a_chance_match(read, first, other):
    ids = range(first, first + 30)
    labels = pd.DataFrame({"y": [f"of {i}" for i in ids], "weight": other}, ids).to_csv()
    data = read(matrix(ids), sheet=labels, target="y")
    assert len(data.y) == 30
    assert_own_labels(data)


def test_row_numbers_that_match_better_than_the_ids_need_id_column(read):
    labels = sheet(range(1, 31), sample_id=ORDER + 10)
    with pytest.raises(ValueError, match=r"match the row names.*'sample_id'.*id_column"):
        read(matrix(range(1, 31)), sheet=labels, target="y")
    assert_own_labels(read(matrix(range(1, 31)), sheet=labels, target="y", id_column=""))


def test_a_quantity_does_not_stand_in_for_ids_that_differ(read):
    labels = sheet(ORDER, sample=[f"s{i}" for i in ORDER], weight=95 + ORDER)
    with pytest.raises(ValueError, match="'weight', which may be chance"):
        read(matrix(range(101, 131)), sheet=labels, target="y", drop_unlabelled=True)


def test_text_ids_beat_each_files_own_numbering(read):
    names = np.array([f"s{i}" for i in range(30)])
    text = pd.DataFrame({"id": range(30), "sample": names, "g": 0.5}).to_csv(index=False)
    labels = sheet(names[ORDER], id=range(30), sample=names[ORDER])
    assert list(read(text, sheet=labels, target="y").y) == [f"of {name}" for name in names]


def test_a_numeric_column_that_both_files_name_joins_them(read):
    text = pd.DataFrame({"tube": [f"t{i}" for i in ORDER], "chart": ORDER + 500, "g": 0.5})
    labels = sheet(range(500, 530), chart=range(500, 530))
    data = read(text.to_csv(index=False), sheet=labels, target="y")
    assert list(data.X) == ["g"]
    assert_own_labels(data)


def test_each_file_has_its_own_encoding(read):
    text, labels = "id,g\né,1\nb,2\n", "id,y\nb,u\né,v\n"
    data = read(text.encode("utf-16"), sheet=labels, target="y", encoding="utf-16")
    assert data.y.to_dict() == {"é": "v", "b": "u"}
    with pytest.raises(ValueError, match=r"sheet\.csv.*samples_encoding"):
        read(text, sheet=labels.encode("cp1252"), target="y")
    other = read(text, sheet=labels.encode("cp1252"), target="y", samples_encoding="cp1252")
    assert other.y.equals(data.y)


def test_row_numbers_join_only_a_sheet_that_has_no_ids(read):
    text = pd.DataFrame(
        {"sample": [f"s{i}_L1" for i in range(30)], "g": 0.5}, range(1, 31)
    ).to_csv()
    assert read(text, sheet=sheet(range(30)), target="y").y.iloc[7] == "of 7"
    with pytest.raises(ValueError, match="share no sample IDs"):
        read(text, sheet=sheet(ORDER, library=[f"s{i}" for i in ORDER]), target="y")


@pytest.mark.parametrize("name", ["x.gct", "x.h5ad", "x.bed", "matrix.mtx.gz"])
def test_a_matrix_given_as_the_sheet(read, write, name):
    with pytest.raises(ValueError, match=f"{name} is not a sample sheet"):
        read("id,y\na,u\n", samples=write(b"\0", name))


def test_two_kinds_of_id_must_pair_the_rows_alike(read):
    ids, wells = [f"p{i}" for i in range(30)], np.array([f"w{i}" for i in range(30)])
    text = pd.DataFrame({"patient_id": ids, "well": wells, "g": 0.5}).to_csv(index=False)
    assert read(text, sheet=sheet(ids, barcode=ids, well=wells), target="y").y.iloc[7] == "of p7"
    swapped = sheet(ids, barcode=ids, well=wells[ORDER])
    with pytest.raises(ValueError, match="pair their samples differently"):
        read(text, sheet=swapped, target="y")
    assert_own_labels(read(text, sheet=swapped, target="y", id_column="patient_id"))
