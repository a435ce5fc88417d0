import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gpuforest_kernels.cuda_backend.backend import CudaBackend

import gpuforest
from tests.cli.conftest import contents
from tests.support.emulation import emulate_cuda

pytestmark = pytest.mark.usefixtures("frame")
QUICK = "--trees 40 --no-report"
FIT = f"fit data.csv --target kind {QUICK}"


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_fit_gives_what_the_library_gives(run):
    printed = run("fit data.csv --target kind --trees 40 --seed 3 --out r").stdout
    data = gpuforest.read_table("data.csv", target="kind")
    forest = gpuforest.RandomForestClassifier(40, random_state=3).fit(data.X, data.y)
    assert data.describe() in printed
    assert str(forest.summary()) in printed
    facts = summary("r")
    assert (facts["n_samples"], facts["n_features"], facts["seed"]) == (40, 10, 3)
    assert facts["oob_error"] == forest.oob_error_
    assert facts["parameters"]["n_estimators"] == 40
    importance = pd.read_csv("r/importance.csv", index_col="feature")["importance"]
    expected = forest.analyze(data.X, data.y).permutation_importance()["importance"]
    assert importance.index[0] == "g0"
    np.testing.assert_allclose(importance[expected.index], expected)
    samples = pd.read_csv("r/samples.csv", index_col="sample")
    assert list(samples.index) == list(data.X.index)
    assert list(samples["oob_prediction"]) == list(forest.oob_prediction_)
    loaded = gpuforest.load("r/model.gpf")
    np.testing.assert_array_equal(loaded.predict_proba(data.X), forest.predict_proba(data.X))
    assert "gpuforest fit data.csv --target kind" in Path("r/report.html").read_text()


def test_regression(run):
    run(f"fit data.csv --target dose {QUICK} --out r")
    assert summary("r")["task"] == "regression"
    assert pd.read_csv("r/importance.csv")["feature"][0] == "g1"


def test_no_target_is_unsupervised(run):
    run(f"fit data.csv {QUICK} --out r")
    assert summary("r")["task"] == "unsupervised"
    assert pd.read_csv("r/samples.csv")[["map_1", "map_2"]].notna().sum().tolist() == [40, 40]
    assert "--target" in run("predict r data.csv --out p.csv", 1).stderr


def test_genes_in_rows_with_a_shuffled_sheet_and_groups(run, frame):
    frame.filter(regex="^g").T.rename_axis("gene").to_csv("matrix.tsv.gz", sep="\t")
    frame[["kind"]].assign(patient=[f"p{i // 2}" for i in range(40)])[::-1].to_csv("sheet.csv")
    run(f"fit matrix.tsv.gz --samples sheet.csv --target kind --group patient {QUICK} --out r")
    samples = pd.read_csv("r/samples.csv", index_col="sample")
    assert samples["observed"].equals(frame["kind"])
    assert samples["group"]["s3"] == "p1"
    assert "--target" in run("fit matrix.tsv.gz --samples sheet.csv --out u", 1).stderr


def test_the_recorded_command_repeats_the_run(run):
    run(f"{FIT} --ignore g5 --ignore dose --seed 7 --set max_features=4 --out a")
    assert (summary("a")["mtry"], summary("a")["n_features"]) == (4, 8)
    run(shlex.join(shlex.split(summary("a")["command"])[1:]) + " --no-report --out b")
    assert list(contents("a").values())
    assert sorted(contents("a").values()) == sorted(contents("b").values())


def test_set_names_classes_that_are_numbers(run, frame):
    frame.assign(kind=(frame.kind == "ill") * 1).to_csv("data.csv")
    run(f"{FIT} --set 'cutoff={{0=0.001, 1=0.999}}' --set max_depth=None --out r")
    assert (pd.read_csv("r/samples.csv")["oob_prediction"] == 0).mean() > 0.75


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("data.csv --target knid", "Did you mean 'kind'?"),
        ("data.csv --task regression", "--task needs --target"),
        ("data.csv --backend gpu", "--backend must be"),
        ("data.csv --set max_feature=2", "Did you mean 'max_features'?"),
        ("data.csv --set max_features=0", "max_features must be"),
        ("data.csv --set max_features", "NAME=VALUE"),
        ("data.csv --set n_estimators=5", "--trees"),
        ("data.csv --set bootstrap=false", "max_samples"),
        ("data.csv --target dose --set voting=hard", "not a parameter of regression"),
        ("data.csv --max-bytes 10", "Raise --max-bytes"),
    ],
)
def test_a_fault_is_one_line_and_leaves_nothing(run, words, message):
    before = contents()
    (line,) = run(f"fit {words} --out deep/r", 1).stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert contents() == before


def test_earlier_results_are_kept_unless_asked(run):
    run(f"{FIT} --out r")
    Path("r/features.csv").write_text("mine")
    Path("r/report.html").write_text("stale")
    before = contents()
    refusal = run("fit absent.csv --out r", 1)  # before the data is even opened
    assert "--overwrite" in refusal.stderr
    run("fit data.csv --target knid --out r --overwrite", 1)
    assert contents() == before
    run(f"{FIT} --seed 1 --out r --overwrite")
    assert summary("r")["seed"] == 1
    assert Path("r/features.csv").read_text() == "mine"
    assert not Path("r/report.html").exists()
    mixed = run("select data.csv --target kind --out r --overwrite", 1)
    assert "another command" in mixed.stderr


def test_an_input_is_never_replaced(run, frame):
    frame[["kind"]].to_csv("samples.csv")
    before = contents()
    assert "is an input" in run(f"{FIT} --samples samples.csv --out . --overwrite", 1).stderr
    assert "is an input" in run("impute data.csv --out data.csv --overwrite", 1).stderr
    assert "must be a folder" in run(f"{FIT} --out data.csv", 1).stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError("Disk full."), 1), (KeyboardInterrupt, 130)]
)
def test_a_late_failure_leaves_the_earlier_run(run, monkeypatch, fault, status):
    run(f"{FIT} --out r")
    before = contents()

    def fail(*_):
        raise fault

    monkeypatch.setattr("gpuforest.cli.fit.write_summary", fail)
    run(f"{FIT} --seed 1 --out r --overwrite", status)
    if status == 1:
        assert gpuforest.load("r/model-2.gpf").seed_ == 1
        Path("r/model-2.gpf").unlink()
    assert contents() == before


def test_a_failure_in_the_analysis_keeps_the_model(run, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("gpuforest.estimators.analysis.Analysis.outliers", fail)
    printed = run(f"{FIT} --out new/r", 1).stderr
    assert f"Its model is in {Path('new/r/model.gpf')}.\nError: There is not enough" in printed
    assert [path.name for path in Path("new/r").iterdir()] == ["model.gpf"]
    run("predict new/r data.csv --out p.csv")


@pytest.mark.parametrize("kernel", ["permuted_losses", "nearest"])
def test_auto_finishes_the_analysis_on_the_cpu_if_the_gpu_runs_out(run, monkeypatch, kernel):
    def full(*_):
        raise MemoryError

    run(f"{FIT} --out cpu --no-report")
    monkeypatch.setattr("gpuforest.forest.backends.choice._gpu_pays", lambda *job: True)
    monkeypatch.setattr(CudaBackend, kernel, full)
    with emulate_cuda():
        assert "cuda backend ran out of memory" in run(f"{FIT} --out gpu --no-report").stderr
    for name in ("importance.csv", "samples.csv"):
        assert Path("gpu", name).read_text() == Path("cpu", name).read_text()


def test_warnings_are_plain_lines(run):
    (line,) = run("fit data.csv --target kind --trees 3 --no-report --out r").stderr.splitlines()
    assert line.startswith("Warning: ")
    assert "never out of bag" in line


def test_demo_twice(run):
    Path("gpuforest-demo").mkdir()
    Path("gpuforest-demo/report.html").write_text("mine")
    printed = run("demo").stdout
    assert all(text in printed for text in ("OOB error", "confusion matrix", "worst area"))
    assert "report.html" in printed.splitlines()[-1]
    assert 0.02 < summary("gpuforest-demo-2")["oob_error"] < 0.06
    assert "worst area" in Path("gpuforest-demo-2/report.html").read_text()
    assert "already exists" in run("demo --out gpuforest-demo", 1).stderr
    assert Path("gpuforest-demo/report.html").read_text() == "mine"


def test_a_real_process_fails_without_a_traceback(tmp_path):
    words = ["fit", str(tmp_path / "absent.csv"), "--out", str(tmp_path / "r")]
    done = subprocess.run(
        [sys.executable, "-m", "gpuforest", *words], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr == f"Error: {tmp_path / 'absent.csv'}: No such file or directory.\n"
