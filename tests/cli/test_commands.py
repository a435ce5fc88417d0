"""predict, select, impute and info, and what importing the package loads."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuforest

pytestmark = pytest.mark.usefixtures("frame")


def test_predict_matches_features_by_name(run, frame):
    run("fit data.csv --target kind --trees 30 --no-report --out r")
    frame.iloc[:5, ::-1].assign(extra=1.5).to_csv("new.tsv", sep="\t")
    run("predict r/model.gpf new.tsv --out p.csv")
    found = pd.read_csv("p.csv", index_col="sample")
    forest, X = gpuforest.load("r/model.gpf"), frame.drop(columns="kind")[:5]
    assert list(found.index) == list(X.index)
    assert list(found["prediction"]) == list(forest.predict(X))
    np.testing.assert_allclose(found.filter(like="probability"), forest.predict_proba(X))

    assert "--overwrite" in run("predict r data.csv --out p.csv", 1).stderr
    frame.drop(columns=["g2", "g4"]).to_csv("short.csv")
    assert "'g2', 'g4'" in run("predict r short.csv --out p.csv --overwrite", 1).stderr
    assert len(pd.read_csv("p.csv")) == 5
    assert "must end in" in run("predict r data.csv --out p.xlsx", 1).stderr
    assert "model file" in run("predict data.csv data.csv --out q.csv", 1).stderr


def test_predict_with_models_saved_from_python(run, frame):
    X = frame[["g1"]].assign(code=pd.Categorical(np.arange(40) % 3))
    forest = gpuforest.RandomForestRegressor(30, random_state=0).fit(X, X.code.astype(float))
    forest.save("m.gpf")
    X.to_csv("new.csv")
    run("predict m.gpf new.csv --out p.parquet")
    np.testing.assert_array_equal(pd.read_parquet("p.parquet")["prediction"], forest.predict(X))
    forest.fit(X.to_numpy(float), frame.dose).save("m.gpf")
    assert "no names" in run("predict m.gpf new.csv --out p.csv", 1).stderr


def test_impute_fills_the_holes_and_nothing_else(run, frame):
    holed = frame.copy()
    holed.loc["s3", "g1"] = holed.loc["s5", "site"] = np.nan
    holed.to_csv("holed.csv")
    assert "Filled 2 of 2" in run("impute holed.csv --target kind --trees 30 --out f.csv.gz").stdout
    filled = pd.read_csv("f.csv.gz", index_col="sample")[frame.columns]
    assert filled.notna().all(axis=None)
    assert filled.mask(holed.isna()).equals(holed)
    data = gpuforest.read_table("holed.csv", target="kind")
    expected = gpuforest.ForestImputer(n_estimators=30, random_state=0).fit_transform(data.X)
    assert filled.loc["s3", "g1"] == pytest.approx(expected.loc["s3", "g1"])
    guided = run("impute holed.csv --target kind --use-target --method rough --out g.csv")
    assert "too low" in guided.stderr
    assert "needs --target" in run("impute holed.csv --use-target --out h.csv", 1).stderr


def test_select_reports_the_resampled_error(run):
    printed = run("select data.csv --target kind --trees 30 --resamples 4 --set drop=0.5 --out s")
    data = gpuforest.read_table("data.csv", target="kind")
    forest = gpuforest.RandomForestClassifier(30)
    selector = gpuforest.BackwardSelector(forest, drop=0.5, n_resamples=4, random_state=0)
    selector.fit(data.X, data.y)
    facts = json.loads(Path("s/summary.json").read_text())
    assert facts["error"] == selector.error_
    assert f"{selector.error_:.2%}" in printed.stdout
    assert "oob_error" not in facts
    signature = pd.read_csv("s/signature.csv", index_col="feature")
    assert set(signature.index) == set(selector.get_feature_names_out())
    assert signature.loc["g0", "frequency"] == 1
    assert list(pd.read_csv("s/path.csv")["n_features"]) == list(selector.path_["n_features"])
    run("predict s data.csv --out p.csv")
    assert (pd.read_csv("p.csv")["prediction"] == data.y.to_numpy()).mean() > 0.9


@pytest.mark.parametrize(("method", "column"), [("boruta", "hits"), ("vita", "adjusted_p_value")])
def test_the_other_methods(run, method, column):
    printed = run(
        f"select data.csv --target dose --method {method} --trees 40 --no-report --out s"
    ).stdout
    assert "No error was estimated" in printed
    features = pd.read_csv("s/features.csv", index_col="feature")
    assert features.index[0] == "g1"
    assert column in features


def test_an_empty_selection_has_no_model(run):
    line = "select data.csv --target kind --method vita --trees 20 --set alpha=1e-9 --out s"
    assert "Selected 0 of 10" in run(line).stdout
    assert not Path("s/model.gpf").exists()
    assert "needs --target" in run("select data.csv --out t", 1).stderr


def test_info_says_what_is_missing(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    printed = run("info").stdout
    assert f"numpy {np.__version__}" in printed
    assert "numpy  ready" in printed
    assert "cuda   unavailable. CuPy is not installed." in printed
    assert "pip install" in printed


@pytest.mark.usefixtures("cuda")
def test_info_lists_the_gpus(run):
    printed = run("info").stdout
    assert "cuda   ready" in printed
    assert "cuda:0" in printed
    assert "GiB free" in printed


def test_importing_loads_nothing_heavy():
    code = "import sys, gpuforest, gpuforest.cli.fit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "dask", "distributed", "numba", "cupy", "pydantic"} & set(loaded)


USAGE = """
import sys
from typer.testing import CliRunner
from gpuforest.cli import COMMANDS, app

for line in ["-h", "--version", *(f"{each.__name__.lower()} --help" for each in COMMANDS)]:
    assert CliRunner().invoke(app, line).exit_code == 0, line
for line in sys.argv[1:]:
    assert CliRunner().invoke(app, line).exit_code == 2, line
print(*sys.modules)
"""


def test_help_and_usage_errors_import_none_of_the_work():
    faults = ["", "fti", "fit d.csv", "fit d.csv --tres 5", "predict m d --out p --interval 90"]
    for fault in ("--trees 0", "--task x", "--at -1", "--seed 1 --seed 2"):
        faults.append(f"fit d.csv --out r {fault}")
    loaded = subprocess.check_output([sys.executable, "-c", USAGE, *faults], text=True).split()
    assert "gpuforest.cli.commands" in loaded
    assert not {"numpy", "pandas", "sklearn", "rich", "gpuforest_kernels"} & set(loaded)


def test_help_lists_the_options_under_their_headings(run):
    sections = {text.split(":")[0]: text for text in run("fit --help").stdout.split("\n\n")}
    assert "DATA" in sections["Arguments"]
    assert "--trees N" in sections["Options"]
    assert "--target NAME" in sections["What the columns are"]
    assert "..." not in run("--help").stdout.partition("Commands:")[2]


def test_every_public_name_exists():
    assert all(hasattr(gpuforest, name) for name in gpuforest.__all__)
    assert callable(gpuforest.plot.importance)
    assert not hasattr(gpuforest, "nothing")


@pytest.mark.parametrize("name", ["f.csv", "f.tsv.gz", "f.parquet"])
def test_what_impute_writes_reads_back_unchanged(run, frame, name):
    frame = frame.rename(columns={"g0": "-logP", "g1": "=1+1"}, index={"s0": "@s"})
    frame = frame.replace({"north": "-/-", "south": "+/-", "ill": "+ve", "well": "-ve"})
    frame.assign(patient_id=[f"p{i // 2}" for i in range(40)]).to_csv("data.csv")
    assert "with --group" in run(f"impute data.csv --target kind --out {name}").stdout
    before, after = (
        gpuforest.read_table(path, target="kind", group="patient_id") for path in ("data.csv", name)
    )
    pd.testing.assert_frame_equal(after.X, before.X)
    assert after.y.equals(before.y)
    assert after.groups.equals(before.groups)


def test_predict_uses_the_id_column_of_the_training_run(run, frame):
    charts = np.arange(40) * 37 % 101
    frame.assign(chart=charts).to_csv("data.csv", index=False)
    run("fit data.csv --target kind --id-column chart --trees 30 --no-report --out r")
    run("predict r data.csv --out p.csv")
    assert list(pd.read_csv("p.csv")["sample"]) == list(charts)
    frame[:1].to_csv("one.csv")
    assert "for 1 sample to" in run("predict r one.csv --out q.csv").stdout
    Path("r/summary.json").unlink()
    assert "with --id-column" in run("predict r data.csv --out s.csv").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C is not a POSIX signal there")
@pytest.mark.parametrize("library", ["typer", "numpy"])
def test_ctrl_c_while_the_libraries_load_is_quiet(library):
    code = (
        "import runpy, signal, sys\n"
        f"sys.addaudithook(lambda event, args: event == 'import' and args[0] == {library!r}"
        " and signal.raise_signal(signal.SIGINT))\n"
        "runpy.run_module('gpuforest', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", code, "info"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
