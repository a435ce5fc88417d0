"""A backend is used only once it has given the known results on this machine."""

import functools
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from gpuforest_kernels.numpy_backend.backend import NumpyBackend
from typer.testing import CliRunner

from gpuforest import RandomForestClassifier
from gpuforest.cli import app
from gpuforest.forest.backends import choice as backends
from gpuforest.forest.backends import self_check
from gpuforest.forest.backends.self_check import CASES, Check, wrong_cases
from gpuforest.forest.backends.verdicts import Verdicts
from tests.support.faulty import Faulty

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

X = np.random.default_rng(0).normal(size=(60, 3))
Y = X[:, 0] > 0
CLASSES = Check("classes")


@pytest.fixture
def machine(tmp_path):
    """Gives the `Verdicts` that a new process would have. `checkers` lists who has grown trees."""
    log = tmp_path / f"{os.getpid()}.log"
    log.touch()

    def verdicts(fault="", target="a CPU", folder=tmp_path):
        return Verdicts(functools.partial(Faulty, fault, log), "numpy_backend", folder, target)

    verdicts.checkers = lambda: set(map(int, log.read_text().split()))
    return verdicts


@pytest.mark.parametrize("bits", [32, 64])
def test_the_stored_digests_are_those_of_numpy(bits):
    backend = NumpyBackend(1)
    digests = self_check.growth_digest, self_check.prediction_digest
    found = {name: tuple(of(case, backend, bits) for of in digests) for name, case in CASES.items()}
    stored = {name: case[:2] for name, case in CASES.items()}
    assert found == stored, f"If the forests were meant to change, store these digests: {found}"


def test_numba_passes():
    assert wrong_cases(backends.choose_backend("numba", 1), Check("all")) == []


def test_a_pass_is_found_in_another_process_and_remembered_for_its_target(machine):
    assert machine().failure(CLASSES) is None
    assert len(machine.checkers() - {os.getpid()}) == 1
    later = machine("wrong")
    assert later.failure(CLASSES) is None
    assert len(machine.checkers()) == 1
    assert machine("wrong", "another CPU").failure(CLASSES)
    assert machine().has_passed
    assert later.failure(Check("classes", 32))  # which has kernels of its own


def test_an_edit_to_the_sources_voids_a_verdict(machine, monkeypatch, tmp_path):
    assert machine("exclusive").failure(CLASSES) is None
    (edited := tmp_path / "edited.py").write_text(Path(self_check.__file__).read_text() + "\n")
    monkeypatch.setattr(self_check, "__file__", str(edited))
    assert not machine().has_passed


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("wrong", "wrong results for classes"), ("SIGSEGV", "with SIGSEGV")],
)
def test_a_wrong_result_or_a_crash_is_remembered_until_it_is_forgotten(machine, fault, reason):
    assert machine(fault).failure(CLASSES).endswith(reason)
    assert machine().failure(Check("prediction")).endswith(reason)
    machine().forget()
    assert machine().failure(CLASSES) is None


@pytest.mark.parametrize(
    ("fault", "reason"), [("SIGINT", "exit status"), ("SIGKILL", "stopped"), ("error", "no room")]
)
def test_an_unfinished_check_is_neither_trusted_nor_remembered(machine, fault, reason):
    known = machine(fault)
    assert "did not finish" in known.failure(CLASSES)
    assert reason in known.failure(CLASSES)
    assert len(machine.checkers()) == 1
    assert (machine().failure(), machine().has_passed) == (None, False)


def test_ctrl_c_while_waiting_leaves_no_verdict(machine, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    known = machine()
    with monkeypatch.context() as patch:
        patch.setattr("pickle.dumps", interrupt)
        with pytest.raises(KeyboardInterrupt):
            known.failure(CLASSES)
    assert not machine().has_passed
    assert (known.failure(CLASSES), machine().has_passed) == (None, True)


@pytest.mark.parametrize("text", ["", '{"classes 64": "', "[]", '{"classes 64": 0}'])
def test_a_damaged_verdict_is_no_verdict(machine, tmp_path, text):
    machine("exclusive").failure(CLASSES)
    next(tmp_path.glob("*.json")).write_text(text)
    assert not machine().has_passed


@pytest.mark.parametrize("obstacle", ["no cache", "no interpreter", "exclusive"])
def test_the_check_runs_here_if_it_cannot_elsewhere(machine, monkeypatch, tmp_path, obstacle):
    if obstacle == "no interpreter":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    known = machine(obstacle, folder=None if obstacle == "no cache" else tmp_path)
    assert (known.failure(CLASSES), machine.checkers()) == (None, {os.getpid()})


def test_a_backend_that_fails_is_passed_over_by_auto_and_refused_by_name(machine, monkeypatch):
    known = machine("wrong", folder=None)
    monkeypatch.setattr(backends, "verdicts", lambda name: known)
    with pytest.warns(RuntimeWarning, match="numba backend failed its self-check.*classes"):
        forest = RandomForestClassifier(30).fit(X, Y)
    assert forest.backend_ == "numpy"
    for method in (forest.set_params(backend="numba").predict, lambda X: forest.fit(X, Y)):
        with pytest.raises(RuntimeError, match="numba backend failed its self-check"):
            method(X)


def test_a_process_that_only_predicts_grows_nothing_on_the_backend(machine, monkeypatch):
    forest, known = RandomForestClassifier(30, backend="numpy").fit(X, Y), machine(folder=None)
    monkeypatch.setattr(backends, "verdicts", lambda name: known)
    forest.set_params(backend="numba").predict(X)
    assert (known.has_passed, machine.checkers()) == (True, set())


def test_info_shows_the_verdict(machine, monkeypatch):
    def info(fault, *flags):
        monkeypatch.setattr("gpuforest.cli.info.verdicts", lambda name: machine(fault))
        return CliRunner().invoke(app, ["info", *flags]).stdout

    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "numba  ready; checked at first use" in info("")
    assert "numba  not used. It failed its self-check" in info("wrong", "--check")
    assert "wrong results for classes" in info("")
    assert "numba  ready; passed its self-check" in info("", "--check")
