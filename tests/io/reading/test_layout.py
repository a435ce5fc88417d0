import numpy as np
import pytest

GENES = ",007,7,c\nTP53,1,2,3\nMYC,4,5,6\n"
SAMPLES = ",TP53,MYC\n007,1,4\n7,2,5\nc,3,6\n"
SHEET = "tube,patient,y\nc,p1,None\n7,p2,NA\n007,p1,x\n"
EXPECTED = {"TP53": {"007": 1, "7": 2, "c": 3}, "MYC": {"007": 4, "7": 5, "c": 6}}


@pytest.mark.parametrize("text", [GENES, SAMPLES, GENES[1:], SAMPLES[1:]])
def test_the_sheet_is_joined_by_id_and_settles_the_orientation(read, text):
    data = read(text, sheet=SHEET, target="y", group="patient")
    assert data.X.to_dict() == EXPECTED
    assert data.y.to_dict() == {"007": "x", "7": "NA", "c": "None"}
    assert list(data.groups) == ["p1", "p2", "p1"]


def test_unmatched_ids_are_listed(read):
    sheet = SHEET.replace("007", "07")
    with pytest.raises(ValueError, match=r"not in sheet.csv: '007'.*not in data.csv: '07'"):
        read(GENES, sheet=sheet, target="y")
    for choice in ({"drop_unlabelled": True}, {"ignore": "007"}):
        data = read(GENES, sheet=sheet, target="y", **choice)
        assert data.y.to_dict() == {"7": "NA", "c": "None"}
        assert "'007'" in data.describe()
        assert "'07'" in data.describe()


@pytest.mark.parametrize(
    ("text", "sheet", "message"),
    [
        (GENES, "id,y\nq,a\nr,b\n", "share no sample IDs"),
        (GENES, SHEET + "7,p3,x\n", "line 5.*repeated: '7'"),
        (GENES.replace(",c", ",7"), SHEET, "repeated: '7'"),
        ("id,1,2\n1,5,6\n2,7,8\n", "tube,y\n1,a\n2,b\n", "rows or its columns"),
        (",1,2\ng,5,6\n", "a,b,y\n1,2,u\n2,1,v\n", "could as well be column 'b'"),
    ],
)
def test_a_join_in_doubt_is_refused(read, text, sheet, message):
    with pytest.raises(ValueError, match=message):
        read(text, sheet=sheet, target="y")


def test_row_numbers_in_a_sheet_are_not_its_ids(read):
    data = read(",1,2\ng,5,6\n", sheet=",tube,y\n1,2,b\n2,1,a\n3,9,c\n", target="y")
    assert data.y.to_dict() == {"1": "a", "2": "b"}


def test_ids_that_r_or_a_read_counter_respelt(read):
    data = read("gene,X1.a,out/b.bam\ng,1,2\n", sheet="id,y\nb,v\n1-a,u\n", target="y")
    assert list(data.y) == ["u", "v"]
    assert "matched by spelling: 2" in data.describe()


@pytest.mark.parametrize("sheet", [None, "id,y\nb,1\na,2\n"])
def test_featurecounts_annotations_are_not_samples(read, sheet):
    text = (
        '# Program:featureCounts v2; Command:"featureCounts" "-a"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb\n"
        "g1\t1;1\t5;20\t9;30\t+;+\t14\t1\t2\ng2\t2\t7\t9\t-\t3\t3\t4\n"
    )
    X = read(text, sheet=sheet).X
    assert X.to_dict() == {"g1": {"a": 1, "b": 2}, "g2": {"a": 3, "b": 4}}


def test_repeated_gene_names_are_all_kept_and_found_again(read):
    text = "gene,a,b\nT,1,2\nT,3,4\nT.1,5,6\n__no_feature,7,8\n"
    X = read(text).X
    assert X.loc["a"].to_dict() == {"T": 1, "T.2": 3, "T.1": 5}
    assert read(text, features=X.columns).X.equals(X)


@pytest.mark.parametrize(
    ("text", "way"), [(GENES, "samples-in-columns"), (SAMPLES, "samples-in-rows")]
)
def test_a_bare_matrix_needs_its_orientation_or_features(read, text, way):
    with pytest.raises(ValueError, match="Set orientation"):
        read(text)
    assert read(text, orientation=way).X.to_dict() == EXPECTED
    data = read(text, features=["MYC", "TP53"])
    assert (data.X.to_dict(), data.orientation) == (EXPECTED, way)
    assert list(data.X.columns) == ["MYC", "TP53"]


def test_a_stray_word_in_a_gene_row_is_located_in_the_file(read):
    with pytest.raises(ValueError, match="line 3, column '7': 'oops'"):
        read(GENES.replace("5,6", "oops,6"), sheet=SHEET)


@pytest.mark.parametrize("name", ["", "ID", "Sample ID", "patient_id", "PassengerId", "name"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_numeric_id_is_never_a_feature(read, name, place):
    rows = [["x", "y"], ["1.5", "a"], ["2.5", "b"]]
    for row, cell in zip(rows, [name, "007", "7"], strict=True):
        row.insert(place if name else 0, cell)
    data = read("\n".join(map(",".join, rows)), target="y")
    assert data.X.to_dict() == {"x": {"007": 1.5, "7": 2.5}}


def test_every_column_of_ids_is_left_out_but_genes_named_like_ids_stay(read):
    rows = "".join(f"{i},t{i},{i // 2},{i},{i + 9},w{i},{i % 2}\n" for i in range(12))
    text = ",tube,patient_id,ID1,BID,well,y\n" + rows
    data = read(text, target="y")
    assert (data.id_column, list(data.X)) == ("tube", ["ID1", "BID"])
    data = read(text, target="y", id_column="BID", group="patient_id")
    assert (data.X.index[0], list(data.X), data.groups.nunique()) == ("9", ["ID1"], 6)


def test_repeated_ids_are_refused_unless_they_are_the_groups(read):
    text = "id,x\na,1\nb,2\na,3\n"
    with pytest.raises(ValueError, match=r"line 4.*repeated: 'a'"):
        read(text)
    assert list(read(text, group="id").groups) == ["a", "b", "a"]


def test_numeric_features_are_one_block(read):
    X = read(SAMPLES, sheet=SHEET).X
    assert np.shares_memory(X.to_numpy(), X.to_numpy())


def test_gene_names_need_not_be_the_first_column(read):
    assert read("007,7,c,gene\n1,2,3,TP53\n4,5,6,MYC\n", sheet=SHEET).X.to_dict() == EXPECTED
    with pytest.raises(ValueError, match="no column of feature names"):
        read("007,7,c\n1,2,3\n4,5,6\n", sheet=SHEET)


def test_a_long_matrix_under_a_vague_corner_needs_its_orientation(read):
    rows = "".join(f"KRT{i},1,2\n" for i in range(600))
    with pytest.raises(ValueError, match="Set orientation"):
        read("ID,a,b\n" + rows)
    assert read("patient,a,b\n" + rows).X.shape == (600, 2)


@pytest.mark.parametrize("corner", ["", "X", "Unnamed: 0"])
def test_row_numbers_are_not_numbered_probes(read, corner):
    text = f"{corner},ID_REF,a,b\n1,3,30,31\n2,1,10,11\n3,2,20,21\n"
    for X in (read(text).X, read(text, features=["1", "2", "3"]).X):
        assert list(X.index) == ["a", "b"]
        assert X.loc["a"].to_dict() == {"1": 10, "2": 20, "3": 30}


def test_two_columns_that_name_the_features_differently(read):
    text = "probe,symbol,a,b\np,q,1,2\nq,p,3,4\n"
    with pytest.raises(ValueError, match="both name the features"):
        read(text, features=["p", "q"])
    assert list(read(text, features=["p", "q"], id_column="symbol").X.loc["a"]) == [3, 1]


@pytest.mark.parametrize("rows", ["U,5,6\nT,1,2\nT,3,4\n", "T,1,2\nT,3,4\nT,0,0\nU,5,6\n"])
def test_repeated_names_are_not_matched_in_an_unknown_order(read, rows):
    text, features = "gene,a,b\n" + rows, ["T", "T.1", "U"]
    with pytest.raises(ValueError, match=r"repeats names.*'T'.*repeats_in_order"):
        read(text, features=features)
    assert list(read(text, features=features, repeats_in_order=True).X.loc["a"]) == [1, 3, 5]
    assert list(read(text, features="U").X["U"]) == [5, 6]


@pytest.mark.parametrize("header", ["miRNA,a,b", "Metabolite,a,b", "ID,ctrl_0,treated_0"])
def test_other_assays_have_samples_in_columns(read, header):
    assert list(read(f"{header}\np,1,2\nq,3,4\nr,5,6\n").X) == ["p", "q", "r"]


def test_compounds_may_be_samples_or_features(read):
    with pytest.raises(ValueError, match="Set orientation"):
        read("compound,a,b\np,1,2\nq,3,4\n")


def test_blank_names_and_dates_are_kept_and_noted(read):
    data = read("gene,a,b\nT,1,2\n,3,4\n2-Sep,5,6\n")
    assert data.X.loc["a"].to_dict() == {"T": 1, "unnamed": 3, "2-Sep": 5}
    assert "line 3" in data.notes[0]
    assert "dates" in data.notes[1]


def test_a_row_of_units_is_not_a_gene(read):
    with pytest.raises(ValueError, match=r"line 2.*second header"):
        read("gene,a,b\n,TPM,TPM\nT,1,2\n")


@pytest.mark.parametrize("header", ["sample,s1,s2,s3", "age,bmi,s1,s2"])
def test_features_that_are_named_like_samples_are_not_taken_for_them(read, header):
    text = f"{header}\n7.5,1,2,3\n8.5,4,5,6\n"
    with pytest.raises(ValueError, match="Set orientation"):
        read(text)
    assert list(read(text, orientation="samples-in-rows").X["s2"]) in ([2, 5], [3, 6])


def test_replicates_down_the_side_are_samples(read):
    assert list(read(",a,b\nctrl_1,1,2\nctrl_2,3,4\n").X) == ["a", "b"]


def test_named_ids_come_before_what_is_left_of_the_row_numbers(read):
    data = read(",sample_id,g\n40,a,1\n17,b,2\n")
    assert (list(data.X.index), list(data.set_aside["row_names"])) == (["a", "b"], ["40", "17"])


@pytest.mark.parametrize("corner", ["", "ASV", "ID"])
def test_sample_ids_that_look_like_decimals(read, corner):
    text = f"{corner},103.20,103.1\nBacillus,1,2\nVibrio,4,3\n"
    data = read(text, sheet="id,y\n103.1,a\n103.20,b\n", target="y")
    assert data.y.to_dict() == {"103.20": "b", "103.1": "a"}
