"""No value on a command line is dropped without a word."""

from pathlib import Path

import pytest

FIT = "fit data.csv --trees 20 --no-report --out r"


def message(result):
    """Without the frame and the line breaks that Typer puts round it."""
    return " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            f"{FIT} --target kind --target dose",
            "--target takes one value, but was given 'kind' and",
        ),
        (f"{FIT} --group=site --group=g0", "--group takes one value"),
        (f"{FIT} --report", "--report or --no-report, not both"),
        ("select data.csv --out r --method vita --method boruta", "--method takes one value"),
        ("impute data.csv --out r.csv --seed 1 --seed 2", "--seed takes one value"),
        ("predict m data.csv --out r.csv --id-column a --id-column b", "--id-column takes one"),
        ("batch jobs.toml --out r --out s", "--out takes one value"),
        ("demo --threads 1 --threads 2", "--threads takes one value"),
    ],
)
def test_two_values_are_refused_before_any_work(run, frame, line, expected):
    assert expected in message(run(line, 2))
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


@pytest.mark.parametrize("command", ["fit", "select"])
def test_a_setting_takes_one_value(run, frame, command):
    result = run(f"{command} data.csv --out r --set max_features=1 --set max_features=1.0", 1)
    assert "--set max_features takes one value, but was given 1 and 1.0" in result.stderr


def test_equal_values_and_repeatable_options_pass(run, frame):
    twice = "--target kind --set max_depth=3 --no-report " * 2
    assert "Ignored: 'g7', 'dose'" in run(f"{FIT} {twice} --ignore dose --ignore g7").stdout


@pytest.mark.parametrize("command", ["fit --out r", "select --out r", "impute --out r.csv"])
@pytest.mark.parametrize("flag", ["--keep", "--categorical"])
def test_a_sheets_column_is_not_passed_over(run, frame, command, flag):
    frame[["kind"]].assign(age=range(40)).to_csv("sheet.csv")
    result = run(f"{command} data.csv --samples sheet.csv --target kind {flag} age", 1)
    assert f"'age' in {flag} would have no effect" in result.stderr


def test_a_batch_cannot_keep_one_target_as_a_feature_for_another(run, frame):
    Path("jobs.toml").write_text(
        "[data.a]\npath = 'data.csv'\ntarget = ['kind', 'dose']\nkeep = 'dose'\n[[jobs]]\n"
    )
    assert "would have no effect: it is a target" in run("batch jobs.toml --check", 1).stderr
