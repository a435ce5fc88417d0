"""The pages' examples, run as written on what each page takes for granted."""

import doctest
import json
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import gpuforest
from gpuforest.cli import app

ROOT = Path(__file__).parents[2]


def blocks(page, language="python"):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text("utf-8"), re.M | re.S)
    return [block for own, block in found if own == language]


def run_page(page, swaps=(), **names):
    """The names that the page leaves. `swaps` are pairs of its text and what to run instead."""
    code = "\n".join(blocks(page))
    for written, run in swaps:
        assert written in code
        code = code.replace(written, run)
    exec(code, names)
    plt.close("all")
    return names


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, unrendered):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def given():
    """X, y and a forest. The category `site` and `g0` decide the class."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 3)).round(3), [f"s{row}" for row in range(40)])
    X = X.add_prefix("g").assign(site=pd.Categorical(rng.choice(["north", "south"], 40)))
    y = pd.Series(np.where(X.g0 + (X.site == "north") > 0.5, "ill", "well"), X.index)
    forest = gpuforest.RandomForestClassifier(30, random_state=0).fit(X, y)
    return {"X": X, "y": y, "forest": forest}


@pytest.fixture
def files(given):
    X, y = given["X"], given["y"]
    X.drop(columns="site").T.rename_axis("gene").to_csv("counts.tsv.gz", sep="\t")
    sheet = pd.DataFrame({"diagnosis": y, "age": X.g1.round(1) + 50, "patient": np.arange(40) // 2})
    for name in ("samples.csv", "sheet.csv"):
        sheet.rename_axis("sample").to_csv(name)
    X.assign(relapse=y).rename_axis("sample").to_csv("clinical.csv")


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("README.md", "analysis"),
        ("docs/usage.md", "search"),
        ("docs/migrating.md", "analysis"),
        ("docs/family.md", "booster"),
        ("docs/imputation.md", "filled"),
        ("docs/networks.md", "edges"),
        ("docs/plots.md", "figure"),
        ("docs/report.md", "analysis"),
    ],
)
def test_pages_that_bring_their_own_data(page, made):
    assert made in run_page(page)


def test_what_the_pages_claim_in_comments():
    cells = run_page("docs/single-cells.md")
    assert cells["misleading"] < 0.1
    assert cells["honest"] == pytest.approx(0.5, abs=0.1)
    assert run_page("docs/proximities.md")["suspects"].index[0] == 10
    assert run_page("docs/sampling.md")["draws"][80:, 0].sum() == 20


def test_clustering(capsys):
    names = run_page("docs/clustering.md")
    assert blocks("docs/clustering.md", "text")[0] in capsys.readouterr().out
    assert pd.crosstab(names["clusters"], names["variety"]).max().sum() == 170


@pytest.mark.filterwarnings("ignore")
def test_export(given):
    for library in ("treelite", "shap"):
        pytest.importorskip(library)
    names, expected = run_page("docs/export.md", **given), given["forest"].predict_proba(given["X"])
    assert_array_equal(names["shares"], expected)
    explanation = names["explanation"]
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, expected, atol=1e-12)


@pytest.mark.parametrize("page", ["files", "file-rules", "file-checks", "formats", "read-table"])
def test_the_example_files_are_read_as_shown(page):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    for name, content in re.findall(r"`([\w.]+)`[^`]*:\n\n```text\n(.*?)^```", text, re.M | re.S):
        Path(name).write_text(content, "utf-8")
    session = "\n".join(blocks(f"docs/{page}.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(session, {}, page, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert (failed, tried) == (0, text.count(">>> "))


@pytest.mark.usefixtures("files")
def test_batches():
    (jobs,), (commands,) = blocks("docs/batch.md", "toml"), blocks("docs/batch.md", "")
    Path("jobs.toml").write_text(jobs.replace("n_estimators = 1000", "n_estimators = 5"), "utf-8")
    for line in commands.splitlines():
        result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, result.output
    table = pd.read_csv("jobs-results/results.csv")
    assert list(table["status"]) == ["done"] * (3 * 6 * 10 + 1)
    last = Path("jobs-results", table["folder"].iloc[-1])
    assert json.loads((last / "summary.json").read_text())["group"] == "patient"
    assert len(list(last.iterdir())) == 6
    Path("jobs-results").rename("results")
    assert run_page("docs/batch.md")["outcome"].n_kept == len(table)


def test_clusters(given):
    pytest.importorskip("distributed")
    from tests.distributed.cluster import local_cluster

    with local_cluster(1) as cluster:
        swaps = [
            ("tcp://node1:8786", cluster.scheduler_address),
            ('(5000, backend="cuda")', "(30)"),
            ("(5000,", "(30,"),
            ("range(100)", "range(2)"),
        ]
        names = run_page("docs/distributed.md", swaps, **given)
        names["client"].close()
    X, y, forest = given.values()
    expected = forest.analyze(X, y).permutation_importance()
    pd.testing.assert_frame_equal(names["importance"], expected)
    assert (
        names["errors"][1] == gpuforest.RandomForestClassifier(random_state=1).fit(X, y).oob_error_
    )
