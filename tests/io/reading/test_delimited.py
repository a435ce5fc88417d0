import pandas as pd
import pytest

CLEAN = "id,a,b,site,y\ns1,1.5,-2000,Zürich,u\ns2,,30,Oslo,v\ns3,0.25,4,,u\n"
HEADER, BODY = CLEAN.split("\n", 1)

SAVED_AS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs, trailing": CLEAN.replace(",", "\t").replace("\n", "\t\t\n"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "grouped digits": CLEAN.replace("-2000", '"−2,000.0"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Results, final\n\n" + CLEAN,
    "padded title": "Results,,,,\nMade by,me,,,\n,,,,\n" + CLEAN,
    "comments": "# a, b, c, d, e\n" * 50 + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n \n"),
    "empty column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("id", "ID").replace(",y", ",Y"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "write.csv": '"","a","b","site","y"\n"s1",1.5,-2000,"Zürich","u"\n'
    '"s2",NA,30,"Oslo","v"\n"s3",0.25,4,NA,"u"\n',
    "write.table": '"a" "b" "site" "y"\n"s1" 1.5 -2000 "Zürich" "u"\n'
    '"s2" NA 30 "Oslo" "v"\n"s3" 0.25 4 NA "u"\n',
    "row numbers": f",{HEADER}\n" + "".join(f"{i},{row}\n" for i, row in enumerate(BODY.split())),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_other_ways_of_saving_give_the_clean_result(read, form):
    clean, data = read(CLEAN, target="y"), read(SAVED_AS[form], target="y")
    assert clean.X.fillna({"a": 9})["a"].to_dict() == {"s1": 1.5, "s2": 9, "s3": 0.25}
    pd.testing.assert_frame_equal(data.X, clean.X, check_names=False)
    assert list(data.y) == ["u", "v", "u"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(ValueError, match=r"line \d: not utf-8.*encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding).X["site"].iloc[0] == "Zürich"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no data below"),
        (CLEAN + "s4,1\n", "line 5 has 2 fields"),
        (CLEAN + "s4,1,5,2,Oslo,v\n", "line 5 has 6 fields"),
        (CLEAN + 's4,"1,2,Oslo,v\n', "line 5.*quotation"),
        (CLEAN + "Total,1.75,34,,\n", "line 5.*totals"),
        (CLEAN.replace(",b,", ",,"), "column 3 has no name"),
        ("1.5,2.5,a\n3.5,4.5,b\n", "line 1 holds numbers"),
        (",2.5,1.5\n3.5,4.5,1\n", "line 1 holds numbers"),
        ("gene1,2.5,1.5\ngene2,4.5,1\n", "line 1 holds numbers"),
        (CLEAN.replace(",b,", ","), "line 2 has 5 fields, but the header on line 1 names 4"),
        ("gene,a,c\nT,1,2,3\nU,4,5,6\n", "line 2 has 4 fields"),
        (CLEAN.replace("30", "failed"), "line 3, column 'b': 'failed' is not a number"),
        (CLEAN.replace("30", "1e999"), "line 3, column 'b'.*infinite"),
        (CLEAN.replace("30", "-Inf"), "line 3, column 'b': '-Inf'"),
        (CLEAN.replace("30", '"3,5"'), "line 3, column 'b': '3,5'"),
        (CLEAN.replace("30", '"3,500"'), "line 3, column 'b': '3,500' may have"),
        ("a;b\n1.234;5\n2.500;6\n", "line 2, column 'a'.*Set decimal"),
        ("a,b\n1.5 kg,1\n2.5 kg,2\n", "line 2, column 'a'.*quantity"),
        ("a,b\n15%,1\n25%,2\n", "line 2, column 'a'.*quantity"),
        ("a,b\n1,2024-01-02\n2,2024-03-04\n", "line 2, column 'b'.*date"),
        (CLEAN + "s4,1,2,Oslo.,v\n", "'Oslo.' differs from 'Oslo'"),
        (CLEAN + "s4,1,2,OSLO,v\n", "line 5, column 'site': 'OSLO' differs from 'Oslo'"),
    ],
)
def test_errors_name_the_cause_and_the_place(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1.234, 5]), (".", [1234, 5])])
def test_decimal_settles_a_doubtful_comma(read, decimal, expected):
    assert list(read("a;b\n1,234;1\n5;2\n", decimal=decimal).X["a"]) == expected


def test_missing_replaces_the_usual_markers(read):
    X = read("a,region\n-999,NA\nfailed,EU\n3,NA\n", missing=["-999", "failed"]).X
    assert list(X["a"].isna()) == [True, True, False]
    assert list(X["region"]) == ["NA", "EU", "NA"]


@pytest.mark.parametrize("header", ["850,852.5,855,857.5,860", "7157,1956,672,1,10", "#a,b,c,d,e"])
def test_unusual_headers(read, header):
    X = read(f"{header}\n1,2,3,4,5\n2,3,4,5,6\n").X
    assert (list(X.columns), len(X)) == (header.split(","), 2)


def test_an_r_header_over_two_columns(read):
    data = read("a\tb\ng1\t1\t2\ng2\t3\t4\n", orientation="samples-in-columns")
    assert data.X.to_dict() == {"g1": {"a": 1, "b": 2}, "g2": {"a": 3, "b": 4}}


@pytest.mark.parametrize("note", ["plain", '"a, b"', '"two\nlines"', '"5"" wide"'])
def test_numbers_are_read_alike_whichever_way_the_text_is_cut(read, note):
    """A separator, a line end or a quote within quotes takes the file to the csv module."""
    cells = ["1.", "+2", "-.5e1", " 7 ", '"8"', "1e-2"]
    rows = "".join(f"{cell},1-2,{note}\n" for cell in cells)
    X = read("a,b,note\n" + rows, categorical="b").X
    assert list(X["a"]) == [1, 2, -5, 7, 8, 0.01]
    assert (set(X["b"]), X["note"].nunique()) == ({"1-2"}, 1)


@pytest.mark.parametrize("text", ["id g\n1 007 1.5\n2 7 2.5\n", "id g\nr s7 1.5\nq s8 2.5\n"])
def test_an_r_header_may_start_with_a_column_of_ids(read, text):
    assert list(read(text).X["g"]) == [1.5, 2.5]
