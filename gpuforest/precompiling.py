"""Compiling every kernel ahead of its use, by running small jobs that between them need them all.

The jobs go through the public API, so the kernels are compiled for just the types that users' calls
will have. `tests/test_precompiling.py` checks that none is left out.
"""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse

import gpuforest
from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.backends.self_check import Check
from gpuforest.forest.backends.threads import thread_count

_N_ROWS, _N_FEATURES, _N_TREES = 1100, 6, 12
_FLOATS = np.float64, np.float32


def compile_kernels(backend: str, n_jobs: int | None) -> None:
    """Compile and check the kernels of "numba" or of a GPU, in up to `n_jobs` processes."""
    # The jobs of a round share few kernels, so two processes seldom compile the same one.
    n_processes = min(thread_count(n_jobs), max(map(len, ROUNDS)))
    with Parallel(n_processes, batch_size=1) as parallel:
        for jobs in ROUNDS:
            parallel(delayed(_run)(job, backend) for job in jobs)


def _run(job: Callable[[str], None], backend: str) -> None:
    """Without the warnings about so few trees, or each process's notice that it is compiling."""
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        job(backend)


def _table(n_rows: int = _N_ROWS) -> tuple[np.ndarray, np.ndarray]:
    """Columns of numbers, and a quantity that depends on them."""
    X = np.random.default_rng(0).normal(size=(n_rows, _N_FEATURES))
    return X, X[:, 0] + X[:, 1] * X[:, 2]


def _with_levels(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"number": X[:, 0], "level": pd.Categorical(X[:, 1].round())})


def _forest(kind: str, backend: str, n_trees: int = _N_TREES, **parameters: Any) -> Any:
    parameters = {"backend": backend, "n_jobs": 1, "random_state": 0} | parameters
    return getattr(gpuforest, kind)(n_trees, **parameters)


def _check(scope: Any, backend: str) -> None:
    for dtype in _FLOATS:
        choose_backend(backend, 1, check=Check(scope, np.finfo(dtype).bits))


def _grow(backend: str) -> None:
    _check("classes", backend)
    _check("regression", backend)


def _predict(backend: str) -> None:
    """Many rows and one, in each form, with leaves of one class and of several."""
    _check("prediction", backend)
    X, y = _table()
    for leaf_size in (1, 20):
        forest = _forest("RandomForestClassifier", "numpy", min_samples_leaf=leaf_size)
        forest.fit(X, y > 0).set_params(backend=backend)
        for rows in (X, X[:1]):
            for form in (*map(rows.astype, _FLOATS), sparse.csr_array(rows)):
                forest.predict(form)
    forest = _forest("RandomForestQuantileRegressor", "numpy").fit(X, y)
    forest.set_params(backend=backend).predict(X)


def _explain_predictions(backend: str) -> None:
    X, y = _table(100)
    forest = _forest("RandomForestRegressor", "numpy").fit(X, y).set_params(backend=backend)
    for dtype in _FLOATS:
        forest.shap_values(X.astype(dtype))
        forest.shap_values(X.astype(dtype), sparse=True)
        forest.shap_interactions(X.astype(dtype), [0, 1])


def _grow_other_forests(backend: str) -> None:
    _check("all", backend)
    X, y = _table()
    survival = pd.DataFrame({"event": X[:, 3] > 0, "time": np.exp(y)})
    _forest("ExtraTreesRegressor", backend).fit(_with_levels(X), y)
    forest = _forest("RandomSurvivalForest", backend).fit(X, survival)
    forest.predict(X), forest.analyze(X, survival).permutation_importance()
    _forest("RandomForestRegressor", backend).fit(X, np.c_[y, y]).predict(X)
    with_gaps = np.where(X > 2, np.nan, X)
    _forest("RandomForestClassifier", backend, criterion="entropy").fit(with_gaps, y > 0)
    _forest("RandomForestRegressor", backend, max_leaf_nodes=8).fit(X, y)
    _forest("RandomForestRegressor", backend, always_split=[0]).fit(X, y)


def _grow_on_other_tables(backend: str) -> None:
    """Mostly zeros, in each form, and tables so large that they have their own kernels."""
    X, y = _table()
    X = np.tile(X * (X > 1.7), 100)
    for dtype in _FLOATS:
        for form in (X.astype(dtype), sparse.csr_array(X.astype(dtype))):
            _forest("RandomForestClassifier", backend).fit(form, y > 0)
    X, y = _table(200_000)
    too_large_for_cache = sparse.random_array((len(y), 100), density=0.001, format="csr")
    forest = _forest("RandomForestClassifier", backend, 1, max_features=20, max_depth=1)
    forest.fit(too_large_for_cache, y > 0)
    for dtype in _FLOATS:
        forest = _forest("RandomForestClassifier", backend, 1, n_jobs=2, min_samples_leaf=500)
        forest.fit(X.astype(dtype), y > 0)


def _analyze(backend: str) -> None:
    X, y = _table()
    for dtype in _FLOATS:
        forest = _forest("RandomForestClassifier", backend).fit(X.astype(dtype), y > 0)
        analysis = forest.analyze(X.astype(dtype), y > 0)
        analysis.permutation_importance()
        analysis.local_importance()
        analysis.partial_dependence(0)
    for form in (_with_levels(X), sparse.csr_array(X * (X > 1.7))):
        forest = _forest("RandomForestRegressor", backend).fit(form, y)
        forest.analyze(form, y).permutation_importance()


def _find_proximities(backend: str) -> None:
    X, y = _table()
    for labels in (y > 0, X[:, 0] > 0):  # the second gives huge leaves, which have their own ways
        forest = _forest("RandomForestClassifier", backend, 3, max_features=_N_FEATURES)
        analysis = forest.fit(X, labels).analyze(X, labels)
        for kind in ("all", "oob", "gap"):
            proximity = analysis.proximity(kind)
            proximity.to_dense(), proximity.neighbors(3), proximity @ y, proximity.to(X[:9]) @ y
        analysis.outliers()


#: The jobs, each of which takes the backend's name. A round builds on the one before.
ROUNDS = (
    (_grow, _predict, _explain_predictions),
    (_grow_other_forests, _analyze, _find_proximities, _grow_on_other_tables),
)
