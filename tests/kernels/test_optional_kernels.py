"""Paths that the Numba backend takes only on large or lopsided data, against the NumPy backend."""

import numpy as np
import pytest
from gpuforest_kernels.code_matrix import DenseCodes
from gpuforest_kernels.compact_codes import CompactCodes
from gpuforest_kernels.numba_backend.backend import NumbaBackend
from gpuforest_kernels.numba_backend.grow import node_buffer
from gpuforest_kernels.numba_backend.grow.sparse_columns import find_sparse_columns
from gpuforest_kernels.structures import MISSING

from gpuforest import RandomForestClassifier, RandomForestRegressor
from gpuforest.data import learn_table
from gpuforest.forest.encoded_data import encode_table
from tests.support.cases import assert_same_forest, classes_from

pytestmark = pytest.mark.filterwarnings("ignore:.*never out of bag")


def both(kind, X, y, **parameters):
    return [
        kind(6, random_state=1, backend=name, **parameters).fit(X, y) for name in ("numpy", "numba")
    ]


@pytest.mark.parametrize("n_features", [12, 400])  # laid out by rows, and by columns
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("usual", [0.0, np.nan])
def test_mostly_constant_columns(kind, n_features, usual):
    rng = np.random.default_rng(0)
    density = np.where(np.arange(n_features) % 4, 0.02, 0.2)
    X = np.where(
        rng.random((1200, n_features)) < density, rng.normal(size=(1200, n_features)), usual
    )
    y = np.nan_to_num(X[:, :12]).sum(axis=1) + rng.normal(0, 0.1, 1200)
    y = np.digitize(y, [-0.1, 0.1]) if kind is RandomForestClassifier else y
    forests = both(kind, X, y, max_features=min(n_features, 40), max_depth=12, min_samples_leaf=2)
    assert_same_forest(*forests, X)


@pytest.mark.parametrize("n_classes", [0, 2, 7])
@pytest.mark.parametrize("least", [1, 3])
def test_sparse_columns_with_gaps_many_values_and_weights(n_classes, least):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(6000, 9)) * (rng.random((6000, 9)) < 0.07)  # more values than buckets
    X[:, 1], X[:, 2] = np.abs(X[:, 1]), X[:, 2].round()
    X[:, 3] = np.where(X[:, 3] == 0, np.nan, X[:, 3])
    X[:, 4] = np.where(X[:, 4] == 0, 0, np.nan)
    X[rng.random(6000) < 0.02, 5] = np.nan
    X[:, 8] = np.abs(X[:, 8]).round()
    y = np.nan_to_num(X, nan=2).sum(axis=1) + rng.normal(0, 0.1, 6000)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    y = classes_from(y, n_classes) if n_classes else y
    parameters = {"max_depth": 14, "min_samples_leaf": least, "categorical_features": [8]}
    if n_classes:
        parameters["class_weight"] = "balanced_subsample"
    assert_same_forest(*both(kind, X, y, max_features=3, **parameters), X)


@pytest.mark.parametrize("order", "CF")
def test_stored_cells_rebuild_the_sparse_columns(order):
    rng = np.random.default_rng(0)
    density = np.tile([0.01, 0.7, 0.01, 0, 0.02], 15)
    X = np.where(rng.random((2003, 75)) < density, rng.integers(9, size=(2003, 75)), 4.0)
    backend = NumbaBackend(2)
    encoded = encode_table(backend, learn_table(X, [2]))
    codes = np.asarray(encoded.codes.gather(), order=order)
    found = find_sparse_columns(backend, encoded._replace(codes=DenseCodes(codes)), 100)
    assert np.flatnonzero(found.layout == 0).tolist() == [1, 2, *range(6, 75, 5)]
    columns = np.flatnonzero(found.layout)
    sparse = CompactCodes(2003, found.layout, found.words.view(np.uint64))
    assert np.array_equal(sparse.at(np.arange(2003)[:, None], columns), codes[:, columns])


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("gaps", [0, 0.1, 0.9])
def test_each_way_of_summing_levels(n_classes, gaps):
    rng = np.random.default_rng(n_classes)
    sizes = [2, 8, 9, 15, 16, 32, 255, 256, 257]  # around the masks, the lanes and the buckets
    X = rng.integers(sizes, size=(1500, len(sizes))) * 1.0
    X[rng.random(1500) < 0.85, 5] = 20  # one level crowds the others
    y = np.sin(X).sum(axis=1).round()  # means often tie
    X[rng.random(X.shape) < gaps] = np.nan
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    y = classes_from(y, n_classes) if n_classes else y
    parameters = {"min_samples_split": 2, "min_samples_leaf": 1 + (gaps == 0.1), "max_features": 3}
    forests = both(kind, X, y, categorical_features=range(len(sizes)), **parameters)
    assert_same_forest(*forests, X)


@pytest.mark.parametrize("n_rows", [15, 16, 17, 500])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_with_few_values_get_their_ranks(n_rows, dtype):
    rng = np.random.default_rng(0)
    values = np.r_[-0.0, 0.0, 1e-45, np.nan, rng.normal(size=40)].astype(dtype)
    X = np.stack([rng.choice(values[:count], n_rows) for count in (1, 2, 4, 34, 35)], axis=1)
    codes = encode_table(NumbaBackend(1), learn_table(X)).codes.gather()
    for column, found in zip(X.T, codes.T, strict=True):
        ranks = np.unique(column, return_inverse=True)[1]
        assert np.array_equal(found, np.where(np.isnan(column), MISSING, ranks))


@pytest.mark.parametrize("slack", [0, 0.5, 2])
def test_trees_for_which_too_little_room_was_made(slack, monkeypatch):
    monkeypatch.setattr(node_buffer, "_SLACK", slack)
    rng = np.random.default_rng(0)
    X, y = rng.integers(5, size=(4000, 3)), rng.integers(3, size=4000)  # a tree for each thread
    forests = both(RandomForestClassifier, X, y, categorical_features=[0], n_jobs=6)
    assert_same_forest(*forests, X)


@pytest.mark.parametrize("incomplete", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        np.arange(40.0),  # a value can equal a threshold
        1e9 + np.arange(40) * 1e-3,  # all round to one float32
        np.arange(-20, 20) * 1e300,  # all but 0 overflow it
        np.arange(-20, 20) * 1e-310,  # all vanish in it
    ],
)
def test_values_that_float32_cannot_tell_from_a_threshold(values, incomplete):
    rng = np.random.default_rng(0)
    X, new = rng.choice(values[::2], (300, 3)), rng.choice(values, (500, 3))
    if incomplete:
        X[::7, 0] = new[::5, 0] = new[::3, 1] = np.nan
    oracle, forest = both(RandomForestClassifier, X, rng.integers(3, size=300))
    assert np.array_equal(forest.apply(new), oracle.apply(new))
    assert np.array_equal(forest.apply(new[:1]), oracle.apply(new)[:1])


@pytest.mark.parametrize("n_levels", [2, 30, 31, 64, 65, 300])  # around what fits a word
@pytest.mark.parametrize("first", ["level", "number"])  # leaves read the first column
def test_categories_in_a_large_batch(n_levels, first):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(n_levels, size=600), rng.normal(size=600)]
    X[rng.random(X.shape) < 0.1] = np.nan
    X, column = (X, 0) if first == "level" else (X[:, ::-1], 1)
    forests = both(
        RandomForestClassifier, X, rng.integers(3, size=600), categorical_features=[column]
    )
    assert_same_forest(*forests, X)
