"""With an empty cache, a small job does not wait for the compiler, and regular use fills it."""

import functools
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from gpuforest_kernels.numpy_backend.backend import NumpyBackend

from gpuforest import RandomForestClassifier
from gpuforest.forest.backends import choice, first_runs
from gpuforest.forest.backends.first_runs import NUMPY_SPEED, FirstRuns
from gpuforest.forest.backends.self_check import Check
from gpuforest.forest.backends.verdicts import Verdicts
from tests.forest.test_process import run_python

X = np.random.default_rng(0).normal(size=(60, 3))
Y = X[:, 0] > 0
ONE_SECOND, USUAL_LIMIT = NUMPY_SPEED, first_runs.SMALL_JOB_SECONDS


@pytest.fixture
def started(monkeypatch):
    """The usual limits, and a list that grows whenever compiling would start in the background."""
    calls = []
    monkeypatch.setattr(first_runs, "SMALL_JOB_SECONDS", USUAL_LIMIT)
    monkeypatch.setattr(first_runs, "compile_in_background", calls.append)
    return calls


def test_a_first_script_compiles_nothing(tmp_path):
    script = """
from sklearn.datasets import load_breast_cancer
from gpuforest import RandomForestClassifier
X, y = load_breast_cancer(return_X_y=True)
forest = RandomForestClassifier(500, random_state=0).fit(X, y)
forest.predict(X), forest.analyze(X, y).permutation_importance()
print(forest.backend_)
"""
    assert run_python(script, NUMBA_CACHE_DIR=str(tmp_path)) == "numpy\n"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files] == ["gpuforest-numpy-seconds.txt"]
    assert float(files[0].read_text()) > 0, "it would be 0 had compiling started"


def test_a_large_job_waits_for_the_compiler(started, tmp_path):
    assert not FirstRuns(tmp_path).leaves_to_numpy(3 * ONE_SECOND)
    assert not FirstRuns(tmp_path).leaves_to_numpy(ONE_SECOND, n_classes=20)
    assert not started


@pytest.mark.parametrize("has_cache", [True, False])
def test_small_jobs_add_up_in_a_process(started, tmp_path, has_cache):
    process = FirstRuns(tmp_path if has_cache else None)
    found = [process.leaves_to_numpy(2 * ONE_SECOND) for _ in range(9)]
    assert found == [True] * 7 + [False] * 2
    assert len(started) == has_cache


def test_regular_use_starts_the_compiler_and_starts_it_again_if_need_be(started, tmp_path):
    counts = []
    for _ in range(6):
        assert FirstRuns(tmp_path).leaves_to_numpy(0.9 * ONE_SECOND)
        counts.append(len(started))
    assert counts == [0, 0, 1, 1, 1, 2]


def test_a_damaged_or_unwritable_count_costs_no_job(started, tmp_path):
    (tmp_path / "gpuforest-numpy-seconds.txt").write_bytes(b"\xff?")
    assert FirstRuns(tmp_path).leaves_to_numpy(ONE_SECOND)
    assert FirstRuns(tmp_path / "absent").leaves_to_numpy(2 * ONE_SECOND)
    assert not started


def test_a_running_process_takes_up_kernels_that_another_has_compiled(
    started, tmp_path, monkeypatch
):
    def process():
        return Verdicts(functools.partial(NumpyBackend, 1), "numpy_backend", tmp_path, "a CPU")

    ours = process()
    monkeypatch.setattr(choice, "verdicts", lambda name: ours)
    assert RandomForestClassifier(30).fit(X, Y).backend_ == "numpy"
    assert process().failure(Check("classes")) is None
    assert RandomForestClassifier(30).fit(X, Y).backend_ == "numba"


def test_the_background_process_compiles_and_holds_no_stream(monkeypatch, tmp_path):
    children, popen = [], subprocess.Popen
    monkeypatch.setattr(first_runs, "SMALL_JOB_SECONDS", USUAL_LIMIT)

    def note(command, **options):
        assert command[:1] + command[-2:] == [sys.executable, "compile", "--background"]
        assert {options[name] for name in ("stdin", "stdout", "stderr")} == {subprocess.DEVNULL}
        children.append(popen([*command, "--help"], **options))
        return children[-1]

    monkeypatch.setattr(subprocess, "Popen", note)
    with FileLock(tmp_path / first_runs.LOCK_NAME):  # another is at work
        assert FirstRuns(tmp_path).leaves_to_numpy(2 * ONE_SECOND)
    assert not children
    first_runs.compile_in_background(tmp_path)
    assert children[0].wait(60) == 0
