"""Small nodes that the Numba backend splits sixteen at once are split as NumPy splits them."""

from dataclasses import replace

import numpy as np
import pytest
from gpuforest_kernels.numba_backend.grow import batch, workspace
from gpuforest_kernels.numba_backend.grow.small_nodes import partition

from gpuforest import RandomForestClassifier, RandomForestRegressor
from tests.kernels.test_one_forest import assert_agrees_with_numpy
from tests.support.cases import Case, pick, random_case


@pytest.fixture(autouse=True)
def small_nodes_in_any_tree(monkeypatch):
    monkeypatch.setattr(workspace, "_repays_lanes", lambda *_: True)


@pytest.mark.parametrize("seed", range(4000, 4100))
def test_random_options(seed, monkeypatch):
    case, rng = random_case(seed, most_trees=4), np.random.default_rng(seed)
    changes = {"max_leaf_nodes": None}
    if case.kind is RandomForestClassifier and case.y.max() > 1:
        changes["categorical_features"] = None
    changes["max_depth"] = pick(rng, None, None, 10)
    changes["min_samples_split"] = pick(rng, 2, 2, 3, 6)
    changes["min_samples_leaf"] = pick(rng, 1, 1, 1, 2, 4)
    changes["criterion"] = "gini" if case.kind is RandomForestClassifier else "squared_error"
    monkeypatch.setattr(batch, "_SUBTREE_CELLS", 160)  # so that deferred nodes are renumbered too
    case = replace(case, parameters=case.parameters | changes)
    assert_agrees_with_numpy(case, backend="numba", n_jobs=pick(rng, 1, 4))


@pytest.mark.parametrize("max_features", [1, 5, 16, 37])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_spare_candidates_and_rows_that_cannot_be_separated(kind, max_features):
    rng = np.random.default_rng(max_features)
    X = (rng.random((300, 90)) < 0.03)[rng.integers(300, size=600)] * 1.0
    parameters = {"n_estimators": 2, "max_features": max_features, "min_samples_split": 2}
    case = Case(kind, parameters | {"random_state": 0}, X, rng.integers(6, size=600), {}, X[:1])
    assert_agrees_with_numpy(case, backend="numba")


def test_nodes_that_outgrow_their_room_for_levels():
    rng = np.random.default_rng(0)
    X, y = rng.integers(60_000, size=(900, 2)), rng.normal(size=900)
    parameters = {"n_estimators": 1, "categorical_features": [0, 1], "min_samples_split": 2}
    case = Case(
        RandomForestRegressor, parameters | {"bootstrap": False, "random_state": 0}, X, y, {}, X
    )
    assert len(case.fit().fitted_forest_.trees.item) > 2 * len(X) + partition.MOST_ENTRIES
    assert_agrees_with_numpy(case, backend="numba")
