import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuforest
from gpuforest.data.labelled import LabelledMatrix, LazyMatrix

N_ROWS = 40


@pytest.fixture
def genotypes(monkeypatch):
    """As a frame; as a file with a covariate; and the shape of each reading of that file."""
    monkeypatch.setattr("gpuforest.forest.tree_groups._BLOCK_CELLS", 25 * N_ROWS)
    rng, shapes = np.random.default_rng(0), []
    cells = rng.choice([0, 1, 2, np.nan], (N_ROWS, 200), p=[0.4, 0.3, 0.25, 0.05]).astype("f4")
    frame = pd.DataFrame(cells).add_prefix("rs")
    site = pd.DataFrame({"site": pd.Categorical(rng.choice(list("abc"), N_ROWS))})

    def read(rows, columns):
        shapes.append((len(rows), len(columns)))
        return cells[np.ix_(rows, columns)]

    matrix = LazyMatrix(read, *map(np.arange, cells.shape))
    return frame.join(site), LabelledMatrix(matrix, frame.index, frame.columns, site), shapes


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("RandomForestClassifier", "predict_proba"),
        ("RandomForestRegressor", "predict"),
        ("RandomForestQuantileRegressor", "predict"),
        ("RandomSurvivalForest", "predict_survival_function"),
    ],
)
def test_a_file_is_read_by_columns_with_the_same_results(genotypes, backend, kind, method):
    frame, file, shapes = genotypes
    y = 1 + 2 * frame["site"].cat.codes + frame["rs0"].fillna(0)
    y = pd.DataFrame({"event": y.index % 3 > 0, "time": y}) if "Survival" in kind else y
    forest = getattr(gpuforest, kind)(8, oob_score=False, max_features=60, random_state=0)
    forest.fit(frame, y).set_params(backend=backend)
    assert 200 in forest.fitted_forest_.trees.feature
    assert_allclose(getattr(forest, method)(file), getattr(forest, method)(frame), atol=1e-14)
    assert_array_equal(forest.apply(file), forest.apply(frame))
    assert all(n_rows == N_ROWS and n_columns < 50 for n_rows, n_columns in shapes)


def test_trees_with_no_split(genotypes):
    frame, file, _ = genotypes
    forest = gpuforest.RandomForestRegressor(3, oob_score=False).fit(frame, np.full(N_ROWS, 2.0))
    assert_array_equal(forest.predict(file), 2)
