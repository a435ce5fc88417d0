"""Compact codes give the results of dense ones, and are made with no dense table on the way."""

import contextlib
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from gpuforest_kernels import encoding
from gpuforest_kernels.code_matrix import DenseCodes
from gpuforest_kernels.compact_codes import CompactCodes
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from gpuforest import (
    BorutaSelector,
    LabelledMatrix,
    RandomForestClassifier,
    RandomForestRegressor,
    UnsupervisedForest,
)
from gpuforest.data import learn_table
from gpuforest.data.labelled import LazyMatrix
from gpuforest.forest import storage
from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.encoded_data import encode_table
from tests.support.cases import assert_same_forest, compact_codes


@pytest.fixture
def make_compact():
    """Call it to treat every table as a large one."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(compact_codes())


def study(n_rows=400):
    """Genotypes, scores, measurements and counts, with gaps, and then two covariates."""
    rng = np.random.default_rng(0)
    X = rng.integers([3] * 4 + [40] * 2 + [5000] * 7, size=(n_rows, 13)).astype(np.float32)
    X[:, 8:] *= rng.random((n_rows, 5)) < [0.02, 0.05, 0.1, 0.3, 0]
    X[:, 9] *= -1
    X[rng.random(X.shape) < [0.1, 0, 0, 0, 0.1, 0, 0.1, 0, 0.02, 0, 0, 0, 0]] = np.nan
    frame = pd.DataFrame(X, [f"s{row}" for row in range(n_rows)]).add_prefix("g")
    frame["site"] = pd.Categorical(rng.choice(list("abcdefg"), n_rows, p=[0.94, *[0.01] * 6]))
    frame["age"] = rng.normal(50, 9, n_rows)
    score = np.nansum(X[:, [0, 1]], axis=1) + (X[:, 9:12] != 0).sum(axis=1) + rng.random(n_rows)
    return frame, score


def held_as(form, frame):
    if form == "frame":
        return frame
    cells, covariates = frame.iloc[:, :-2], frame.iloc[:, -2:]
    values = cells.to_numpy()
    if form == "file":
        matrix = LazyMatrix(lambda r, c: values[np.ix_(r, c)], *map(np.arange, values.shape))
    else:
        matrix = sparse.csr_array(values).asformat(form)
    return LabelledMatrix(matrix, cells.index, cells.columns, covariates)


@pytest.mark.parametrize("form", ["frame", "csr"])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_the_forest_and_its_importance_are_the_dense_ones(backend, form, kind, make_compact):
    frame, score = study()
    y = score if kind is RandomForestRegressor else score.astype(int) % 3
    settings = {"max_features": 5, "random_state": 0, "oob_score": False}
    expected = kind(2, backend="numpy", **settings).fit(frame, y)
    importance = expected.analyze(frame, y).permutation_importance()
    make_compact()
    X = held_as(form, frame)
    found = kind(2, backend=backend, **settings).fit(X, y)
    assert_same_forest(found, expected, X)
    analysis = found.analyze(X, y)
    assert isinstance(analysis.job.data.codes, CompactCodes)
    assert_frame_equal(analysis.permutation_importance(), importance)


@pytest.mark.filterwarnings("ignore:Categories not seen")
@pytest.mark.parametrize("form", ["frame", "csr", "csc", "file"])
def test_all_that_follows_from_a_forest(form, make_compact):
    frame, score = study(150)
    y, weight = score > 3, np.arange(150) % 7

    def results(X):
        forest = RandomForestClassifier(30, random_state=0).fit(X, y, weight)
        analysis = forest.analyze(X, y, weight)
        selector = BorutaSelector(RandomForestClassifier(30), max_iter=11, random_state=0).fit(X, y)
        unsupervised = UnsupervisedForest(30, random_state=0).fit(X)
        return [
            forest.oob_decision_function_,
            forest.predict_proba(X),
            analysis.outliers(),
            analysis.prototypes(),
            analysis.partial_dependence("g9", max_rows=20),
            selector.results_,
            selector.transform(X).to_numpy(),
            [unsupervised.oob_error_, unsupervised.baseline_error_],
            unsupervised.analyze(X).outliers(),
        ]

    expected = results(frame)
    make_compact()
    for found, wanted in zip(results(held_as(form, frame)), expected, strict=True):
        assert_frame_equal(pd.DataFrame(found), pd.DataFrame(wanted), check_dtype=False)


@pytest.mark.parametrize("most_dense", [0, 10**6])
def test_parts_of_compact_codes(backend, most_dense, make_compact):
    make_compact()
    backend = choose_backend(backend, 2)
    encoded = encode_table(backend, learn_table(study(200)[0]))
    rows, columns = np.arange(300) * 7 % 200, np.array([9, 0, 14, 9, 4])
    with mock.patch.object(encoding, "MOST_DENSE_CELLS", most_dense), backend.active():
        whole = backend.to_host(encoded.codes.gather())
        for some_rows, some_columns in ((rows, None), (None, columns), (rows, columns)):
            part = encoding.take(backend, encoded, some_rows, some_columns).codes
            assert isinstance(part, DenseCodes if most_dense else CompactCodes)
            wanted = whole if some_rows is None else whole[rows]
            wanted = wanted if some_columns is None else wanted[:, columns]
            assert_array_equal(backend.to_host(part.gather()), wanted)


def test_only_wide_tables_of_few_values_are_made_compact(monkeypatch):
    monkeypatch.setattr(encoding, "MOST_DENSE_CELLS", 100_000)
    rng = np.random.default_rng(0)
    genotypes = rng.integers(3, size=(1000, 200), dtype=np.int8)
    assert 1 <= storage.compact_words(learn_table(genotypes)) * 32 / genotypes.size < 1.4
    for X in (genotypes[:400], genotypes.reshape(-1, 20), rng.random((1000, 200))):
        assert storage.compact_words(learn_table(X)) == 0


def test_a_sparse_matrix_is_never_dense():
    X = sparse.random_array((20_000, 5000), density=0.002, format="csr", random_state=0)
    y, forest = (
        np.arange(20_000) % 2,
        RandomForestClassifier(2, max_depth=8, oob_score=False, backend="numpy"),
    )
    tracemalloc.start()
    forest.fit(X, y).analyze(X, y).permutation_importance()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 5000  # a byte for each cell


def test_a_file_is_read_ahead_for_shap_values(monkeypatch):
    frame, score = study(150)
    forest = RandomForestRegressor(3, oob_score=False, random_state=0).fit(frame, score)
    values, reasons = forest.shap_values(frame), forest.strongest_reasons(frame, 2)
    monkeypatch.setattr("gpuforest.forest.tree_shap.TreeShap._block_rows", lambda *_: 16)
    monkeypatch.setattr("gpuforest.forest.tree_shap._READ_AHEAD_CELLS", 70 * frame.shape[1])
    X, sizes, read = held_as("file", frame), [], LazyMatrix.toarray
    monkeypatch.setattr(LazyMatrix, "toarray", lambda own: sizes.append(len(own.rows)) or read(own))
    np.testing.assert_allclose(forest.shap_values(X), values, atol=1e-12)
    assert len(sizes) <= 3
    assert sum(sizes) == 150
    assert_frame_equal(forest.strongest_reasons(X, 2), reasons)
