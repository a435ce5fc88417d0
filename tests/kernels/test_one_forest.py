"""One seed gives one forest, whatever the backend, the threads, the batches and the storage.

For a longer search: ``GPUFOREST_SEEDS=5000:6000 pytest tests/kernels/test_one_forest.py -k agree``
"""

import numpy as np
import pytest
from gpuforest_kernels import trees as tree_tools
from gpuforest_kernels.host import HostBackend

from gpuforest import RandomForestClassifier, RandomForestRegressor
from tests.kernels.cuda_backend.cases import shrink_node_sizes
from tests.support.cases import (
    Case,
    assert_same_forest,
    assert_same_trees,
    awkward_matrix,
    classes_from,
    random_case,
    seeds,
    signal,
    trees_of,
)
from tests.support.comparison import compare_forests, compare_many_targets

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_agrees_with_numpy(case, **changes):
    expected = case.fit(backend="numpy", n_jobs=1)
    assert_same_forest(case.fit(**changes), expected, np.concatenate([case.X, case.X_new]))


@pytest.mark.parametrize("seed", seeds(range(200)))
def test_numba_agrees_with_numpy(seed):
    compare_forests(seed, "numba", (1, 2 + seed % 2), most_rows=6000 if seed % 25 == 24 else 900)


@pytest.mark.parametrize("seed", seeds(range(1000, 1036)))
def test_cuda_agrees_with_numpy(cuda, seed, monkeypatch):
    shrink_node_sizes(monkeypatch)
    compare_forests(seed, "cuda", most_rows=420, most_trees=2)


@pytest.mark.parametrize("seed", seeds(range(3000, 3010)))
def test_numpy_agrees_with_itself_on_any_form_of_table(seed):
    compare_forests(seed, "numpy", (2,), most_rows=257)


@pytest.mark.parametrize("seed", seeds(range(24)))
def test_many_targets_agree_on_numba(seed):
    compare_many_targets(seed, "numba", n_jobs=1 + seed % 2)


@pytest.mark.parametrize("seed", seeds(range(1000, 1006)))
def test_many_targets_agree_on_cuda(cuda, seed):
    compare_many_targets(seed, "cuda", most_rows=110)


@pytest.mark.parametrize("name", ["numpy", "numba"])
@pytest.mark.parametrize("seed", range(2000, 2012))
def test_threads_and_batches_change_nothing(name, seed, monkeypatch):
    case = random_case(seed, most_rows=257)
    expected = case.fit(backend=name, n_jobs=1, n_estimators=7)
    # A batch is then one tree for each thread, and a block of predictions is a few rows.
    monkeypatch.setattr(HostBackend, "workspace_bytes", lambda self: 2000)
    monkeypatch.setattr(HostBackend, "tile_cells", 100)
    for n_jobs in (1, 3):
        found = case.fit(backend=name, n_jobs=n_jobs, n_estimators=7)
        assert_same_forest(found, expected, case.X_new)


@pytest.mark.parametrize(("n_classes", "seed"), [(0, 1), (0, 4), (2, 2), (2, 8), (5, 3)])
def test_data_large_enough_to_be_shared_among_threads(n_classes, seed):
    rng = np.random.default_rng(seed)
    X, categorical = awkward_matrix(rng, 7000, 8)
    y = classes_from(signal(rng, X), n_classes) if n_classes else signal(rng, X)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    parameters = {"n_estimators": 6, "categorical_features": categorical, "random_state": seed}
    case = Case(kind, parameters | {"max_depth": 12}, X, y, {}, X[:1])
    assert_agrees_with_numpy(case, backend="numba", n_jobs=3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_with_more_values_than_codes(dtype):
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(0, 2, 80_000), rng.normal(size=80_000)].astype(dtype)
    X[::50, 1] = np.nan
    parameters = {"n_estimators": 2, "max_samples": 3000, "random_state": 0}
    case = Case(RandomForestRegressor, parameters, X, signal(rng, X), {}, X[:1])
    assert_agrees_with_numpy(case, backend="numba", n_jobs=2)


def test_a_tree_is_the_same_in_a_forest_of_any_size(backend):
    case = random_case(7, most_rows=66)
    small, large = (trees_of(case.fit(backend=backend, n_estimators=n)) for n in (2, 5))
    assert_same_trees(tree_tools.select(large, 0, 2), small)


def test_the_backend_may_be_changed_after_fitting(backend):
    case = random_case(11, most_rows=110)
    moved = case.fit(backend="numpy").set_params(backend=backend)
    assert_same_forest(moved, case.fit(backend="numpy"), case.X_new)


def test_the_reported_seed_grows_the_forest_again():
    X = np.random.default_rng(0).normal(size=(50, 4))
    first, second = (RandomForestRegressor(30).fit(X, X[:, 0]) for _ in range(2))
    assert not np.array_equal(first.predict(X), second.predict(X))
    again = RandomForestRegressor(30, random_state=first.seed_).fit(X, X[:, 0])
    assert_same_forest(again, first, X)
