"""The command for a real GPU, at a tiny scale and with its stages run in this process."""

import contextlib
import io
import re
import sys
import time
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import sklearn.ensemble

from benchmarks import workloads
from benchmarks.gpu import checks, crossover, jobs, peers, runner, stages, timing
from benchmarks.gpu.report import Deadline, headline
from gpuforest import precompiling
from tests.support.emulation import emulate_cuda

pytestmark = pytest.mark.filterwarnings("ignore:.*never out of bag", "ignore:.*OOB scores")


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the command. Returns its status, the file that it wrote, and the stages' commands.

    In place of the suite, which has run already, it has two tests that do nothing.
    """
    commands, tests = [], tmp_path / "tests"

    def execute(command, seconds):
        commands.append(command)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = runner.main(command[command.index("benchmarks.gpu") + 1 :])
        return status == 0, output.getvalue()

    def run(*arguments):
        out = tmp_path / "results.txt"
        status = runner.main(["--scale=1e-9", "--seconds=1e5", f"--out={out}", *arguments])
        return status, out.read_text(), commands

    tests.mkdir()
    (tests / "conftest.py").write_text("import pytest\n@pytest.fixture\ndef cuda(): pass")
    for name in ("kernels", "others"):
        (tests / f"test_{name}.py").write_text("def test_it(cuda): pass\ndef test_other(): 1 / 0")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--import-mode=importlib")
    monkeypatch.setattr(checks, "TESTS", tests)
    monkeypatch.setattr(checks, "KERNEL_TESTS", [tests / "test_kernels.py"])
    monkeypatch.setattr(checks, "COMPILERS_AT_ONCE", 1)
    monkeypatch.setattr(precompiling, "ROUNDS", [[lambda backend: headline(f"on {backend}")]])
    monkeypatch.setattr(runner, "CHECKS", dict.fromkeys(stages.CHECKS, 1))
    monkeypatch.setattr(runner, "execute", execute)
    monkeypatch.setattr(runner, "find_sanitizer", lambda: "compute-sanitizer")
    monkeypatch.setattr(runner, "PROCESSES_AT_ONCE", 1)
    monkeypatch.setattr(timing, "MOST_ROUNDS", 1)
    monkeypatch.setattr(crossover, "ROWS", crossover.ROWS[:1])
    monkeypatch.setattr(workloads, "SHARED", tmp_path)
    return run


def test_the_whole_check_runs_and_times_every_goal(check, emulated_cuda):
    status, text, commands = check()
    details, summary = text.split("==== summary")
    assert status == 0, text
    assert set(re.findall(r"^(\S+): ok", summary, re.MULTILINE)) == {"device", *stages.STAGES}
    goals = [float(goal) for goal in re.findall(r"the goal of (\S+) s is for the full", summary)]
    assert goals == [0.015, 0.07, 0.08, 0.02, 0.11, 0.5, 0.1, 3, 10]
    assert summary.count("(goal 10x)") == len(goals)
    assert re.search(
        r"self-check: ok.*\n  on cuda\n(.*\n)*compile-numba: ok.*\n  on numba", summary
    )
    assert summary.count("results agree") == len(jobs.JOBS)
    assert summary.count("by scikit-learn: fit") == len(jobs.FITS)
    assert len(re.findall(r"GPU .* ms, one thread .* ms", summary)) == 2
    assert re.search(r"ms +1 x grow_subtrees \(small nodes, ALL_OPTIONS\)", details)
    tools = [command[2] for command in commands if command[0] == "compute-sanitizer"]
    assert tools == list(stages.SANITIZERS)


def test_the_kernels_tests_are_there():
    assert all(path.exists() for path in checks.KERNEL_TESTS)


def test_a_wrong_result_or_an_error_fails_its_stage_and_stops_nothing(
    check, emulated_cuda, monkeypatch
):
    def some_jobs(scale):
        yield jobs.Job("broken", lambda backend, count: 1 / 0)
        yield jobs.Job("wrong", lambda backend, count: np.array([1 + 1e-15 * (backend == "cuda")]))
        yield jobs.Job("right", lambda backend, count: np.ones(1))

    monkeypatch.setitem(jobs.JOBS, "tall", some_jobs)
    status, text, _ = check("--only", "tall", "proximities")
    summary = text.split("==== summary")[1]
    assert re.findall(r"(\w+): FAILED with (\w+)", summary) == [
        *[("broken", "ZeroDivisionError")] * 2,
        ("wrong", "AssertionError"),
    ]
    assert "right, by Numba" in summary
    assert "proximities: ok" in summary
    assert (status, summary.splitlines()[-1]) == (1, "Failed: tall.")


def test_a_job_too_long_for_its_time_is_done_in_part_and_extrapolated(monkeypatch):
    counts = []

    def pretended(run, backend, count):
        counts.append(count)
        return 2 + count / 10, None

    monkeypatch.setattr(timing, "timed", pretended)
    found = timing.measure(jobs.Job("slow", None, size=1000, fewest=10), "cuda", most_seconds=10)
    assert counts == [10, 10, 30, 60]
    assert found.seconds == pytest.approx(102)


def test_peers_are_cut_down_and_a_failing_one_stops_nothing(check, emulated_cuda, monkeypatch):
    cuml = SimpleNamespace(__spec__=ModuleSpec("cuml", None), ensemble=sklearn.ensemble)
    monkeypatch.setitem(sys.modules, "cuml", cuml)
    monkeypatch.setattr(
        peers, "PEERS", (peers.Peer("broken", "sklearn", None, 1, 1), peers.PEERS[0])
    )
    monkeypatch.setattr(peers, "FITS", ["tall"])
    monkeypatch.setattr(peers, "SECONDS", 1e-9)
    status, text, _ = check("--only", "peers")
    assert status == 1
    assert re.search(r"broken: FAILED.*\n  tall by cuML: fit.*predict.*from .* on 20 rows", text)


def test_a_test_that_lacks_a_package_is_left_out_and_one_that_fails_is_named(check, emulated_cuda):
    (checks.TESTS / "test_absent.py").write_text("import an_absent_package")
    (checks.TESTS / "test_late.py").write_text("def test_it(cuda): import another")
    status, text, _ = check("--only", "tests")
    assert status == 0
    assert re.search(r"1 passed, 2 skipped\n.* installed: an_absent_package, another", text)
    (checks.TESTS / "test_wrong.py").write_text("def test_it(cuda): assert 0")
    assert re.search(r"tests: FAILED.*\n  FAILED .*test_wrong.py", check("--only", "tests")[1])


@pytest.mark.parametrize(("stage", "passes"), [("tests", True), ("kernels", False)])
def test_tests_stop_before_their_deadline(stage, passes, check, emulated_cuda, capsys):
    assert checks.run_tests(stage, stages.Part(), Deadline(1)) == passes
    assert "1 skipped (1 for lack of time)" in capsys.readouterr().out


def test_what_is_missing_is_reported(check, monkeypatch):
    with emulate_cuda(device_count=0):
        status, text, commands = check()
    assert (status, len(commands)) == (1, 1)
    assert re.search(r"device: FAILED.*\n  No CUDA device", text)
    assert "no time was left" in check("--seconds=0")[1]
    with emulate_cuda():
        monkeypatch.setattr(runner, "find_sanitizer", lambda: None)
        assert "\n  compute-sanitizer, of the CUDA Toolkit, was" in check("--only", "memcheck")[1]


def test_a_process_that_fails_or_hangs_is_reported_and_leaves_no_child():
    def python(code, seconds=60):
        return runner.execute([sys.executable, "-S", "-c", code], seconds)

    assert python("import gpuforest_kernels; print('found')") == (True, "found\n")
    assert python("print('half'); raise SystemExit('way')") == (False, "half\nway\n")
    passed, output = python("import os, time; print(os.fork() or ''); time.sleep(60)", 0.5)
    assert not passed
    assert "killed after" in output
    with contextlib.suppress(psutil.NoSuchProcess):
        for child in map(psutil.Process, map(int, re.findall(r"^\d+", output, re.MULTILINE))):
            time.sleep(0.1)
            assert child.status() == psutil.STATUS_ZOMBIE
