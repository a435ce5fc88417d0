"""The limits of docs/limits.md on rows, classes, levels and weights."""

import numpy as np
import pytest

import gpuforest


@pytest.mark.parametrize(
    ("kind", "most"),
    [
        ("RandomForestClassifier", 2**29),
        ("DecisionTreeRegressor", 2**29),
        ("UnsupervisedForest", 2**28),
        ("ForestImputer", 2**28),
    ],
)
def test_too_many_rows_are_refused_unread(kind, most):
    """Reading them would be refused in other words: every cell is infinite."""
    X = np.broadcast_to(np.float32(np.inf), (most + 1, 1))
    with pytest.raises(ValueError, match=f"{most + 1:,} rows; the limit is {most:,}"):
        getattr(gpuforest, kind)().fit(X, X[:, 0])


@pytest.mark.parametrize("largest", [1e-140, 1e20])
def test_the_largest_weight_may_be_at_either_limit(largest):
    tree = gpuforest.DecisionTreeRegressor().fit(
        [[0], [0], [1]], [0, 4, 9], largest / np.r_[1, 3, 2]
    )
    assert tree.predict([[0], [1]]) == pytest.approx([1, 9])


def test_classes_and_levels():
    numbers = np.arange(65_536)
    with pytest.raises(ValueError, match="65,536 classes; the limit is 65,535"):
        gpuforest.DecisionTreeClassifier().fit(numbers[:, None], numbers)
    with pytest.raises(ValueError, match="65,535 categories, and at most 65,534"):
        gpuforest.DecisionTreeRegressor(categorical_features=[0]).fit(
            numbers[1:, None], numbers[1:]
        )
