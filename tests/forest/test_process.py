"""Forests in their process: signals, forks, threads, terminals and incomplete installations."""

import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuforest import RandomForestClassifier
from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.growth import GrowthJob
from tests.support.cases import assert_same_forest
from tests.support.threads import no_kernel_runs, wait_until

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, fork or a terminal")

X = np.random.default_rng(0).normal(size=(600, 6))
Y = X[:, 0] + X[:, 1] * X[:, 2] > 0


def fit(seed=0, **parameters):
    return RandomForestClassifier(60, n_jobs=2, random_state=seed, **parameters).fit(X, Y)


def run_python(code, **environment):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@posix_only
@pytest.mark.parametrize("name", ["numpy", "numba"])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_inside_a_tree(name, n_jobs, monkeypatch):
    """Alternating classes are peeled off a row at a time, so one tree would take half a minute."""
    forest = fit(backend=name)
    cells, y = np.repeat(np.arange(60_000.0)[:, None], 20, axis=1), np.arange(60_000) % 2
    grow = GrowthJob.grow

    def grow_until_interrupted(*arguments, **keywords):
        main = threading.main_thread().ident
        threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
        return grow(*arguments, **keywords)

    parameters = forest.get_params()
    forest.set_params(max_features=None, bootstrap=False, n_jobs=n_jobs)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(GrowthJob, "grow", grow_until_interrupted)
        started = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            forest.fit(cells, y)
    signal.signal(signal.SIGINT, handler)
    wait_until(no_kernel_runs)
    assert time.monotonic() - started < 15  # or the tree was finished first
    assert_same_forest(forest.set_params(**parameters), fit(), X)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_and_predicts_while_its_parent_does():
    expected = fit()
    expected.predict(X)

    def child():
        assert_same_forest(fit(), expected, X)

    with ThreadPoolExecutor(1) as pool:
        busy = [pool.submit(fit, seed) for seed in range(5)]
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(120)
    assert process.exitcode == 0
    assert_same_forest(busy[0].result(), expected, X)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_a_model_is_being_packed_can_predict():
    forest, expected = fit(backend="numba"), fit().predict(X)
    routes = forest.fitted_forest_.packed(choose_backend("numba", 1)).packed
    process = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(forest.predict(X), expected), daemon=True
    )
    with routes._lock():
        process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_several_threads_fit_and_predict_at_once(name):
    shared = fit(backend=name)
    with ThreadPoolExecutor(4) as pool:
        predictions = pool.map(shared.predict_proba, [X] * 4)
        forests = list(pool.map(lambda seed: fit(seed, backend=name), range(3)))
    for seed, forest in enumerate(forests):
        assert_same_forest(forest, fit(seed), X)
    for each in predictions:
        assert_array_equal(each, forests[0].predict_proba(X))


def set_clock(monkeypatch, step):
    """Make every fit start a bar, whose clock runs `step` seconds on at each look."""
    monkeypatch.setattr("gpuforest.forest.executor._BRIEF_SECONDS", 0)
    ticks = itertools.count(0, step)
    monkeypatch.setattr("tqdm.std.time", lambda: next(ticks))


def terminal_output(monkeypatch):
    import termios

    screen, keyboard = os.openpty()
    termios.tcsetwinsize(keyboard, (24, 80))
    with open(keyboard, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        fit()
        print("done", file=terminal, flush=True)
        output = b""
        while b"done" not in output:
            output += os.read(screen, 4096)
    os.close(screen)
    return output.decode()


@posix_only
def test_a_long_fit_shows_a_bar_at_a_terminal(monkeypatch):
    fit()
    set_clock(monkeypatch, 2)
    assert "60/60" in terminal_output(monkeypatch)


@posix_only
def test_a_short_fit_shows_no_bar(monkeypatch):
    fit()
    set_clock(monkeypatch, 0)
    assert terminal_output(monkeypatch).strip() == "done"


def test_a_log_gets_a_bar_only_on_request(monkeypatch, capsys):
    set_clock(monkeypatch, 2)
    fit()
    assert "60/60" not in capsys.readouterr().err
    fit(verbose=1)
    assert "60/60" in capsys.readouterr().err


def test_without_numba_the_numpy_backend_takes_over():
    output = run_python("""
import sys
sys.modules["numba"] = sys.modules["llvmlite"] = None
from gpuforest import RandomForestClassifier
X, y = [[0], [1]] * 9, [0, 1] * 9
forest = RandomForestClassifier(30, random_state=0).fit(X, y)
print(forest.backend_, forest.score(X, y))
try:
    forest.set_params(backend="numba").predict(X)
except ImportError as error:
    print(error)
""")
    assert output.startswith("numpy 1.0\nNumba cannot be imported")
    assert "backend='numpy'" in output


def test_kernels_run_where_no_cache_folder_is_writable():
    """Only the smallest kernel is compiled, since all are cached in one way."""
    output = run_python("""
import tempfile
def refuse(*arguments, **keywords):
    print("refused")
    raise PermissionError(13, "Permission denied")
tempfile.TemporaryFile = refuse  # how Numba tries a folder; modes would not stop the superuser
from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.sampling import Sampler
from gpuforest.forest.sampling_plan import SamplingParameters, plan_sampling
plan = plan_sampling(9, SamplingParameters())
print(Sampler(choose_backend("numba", 1), plan, 0).counts(range(2)).sum())
""")
    assert output.startswith("refused")
    assert output.split()[-1] == "18"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_running_out_of_memory_raises_and_leaves_an_earlier_fit_intact():
    output = run_python("""
import resource
import numpy as np
from gpuforest import RandomForestRegressor
X = np.random.default_rng(0).normal(size=(200_000, 2))
forest = RandomForestRegressor(30, n_jobs=2, backend="numba").fit(X[:999], X[:999, 0])
before = forest.predict(X[:9])
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (100 << 20), resource.RLIM_INFINITY))
try:
    forest.set_params(n_estimators=5000).fit(X, X[:, 0])
except MemoryError:
    print("refused")
print((forest.predict(X[:9]) == before).all())
""")
    assert output.split() == ["refused", "True"]
