"""Growing only down to a floor gives the tree that trimming a full one does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuforest import RandomForestClassifier, RandomForestRegressor
from gpuforest.engine import trimming
from gpuforest.engine.growing import Job
from tests.engine.cases import assert_same_trees, trees_of

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=400)


@pytest.mark.parametrize(
    ("kind", "y", "more"),
    [
        (RandomForestRegressor, SCORE, {}),
        (RandomForestRegressor, SCORE, {"min_impurity_decrease": 0.02}),
        (
            RandomForestClassifier,
            SCORE > 0,
            {"class_weight": "balanced_subsample", "max_leaf_nodes": 9},
        ),
    ],
)
def test_floors_change_no_split(kind, y, more, backend, monkeypatch):
    def fit():
        settings = {"max_leaf_nodes": 10, "random_state": 0, "oob_score": False} | more
        return trees_of(kind(8, backend=backend, **settings).fit(X, y))

    sizes, trim = [], trimming._trim
    monkeypatch.setattr(trimming, "_trim", lambda *a: sizes.append(a[0].n_trees) or trim(*a))
    monkeypatch.setattr(trimming, "_FLOOR_STEP", 2)
    found = fit()
    assert len(set(sizes)) > 1  # some trees, and not all, were grown again
    monkeypatch.setattr(Job, "batches", lambda _, trees: [trees[:3], trees[3:]])
    assert_same_trees(fit(), found)

    monkeypatch.setattr(trimming, "_FLOOR_STEP", 1000)
    expected = fit()
    for name in ("node_start", "feature", "left", "weight", "decrease", "item"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert_allclose(found.value, expected.value)
    assert_allclose(found.share, expected.share)
