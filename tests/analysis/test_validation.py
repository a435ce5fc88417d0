"""Corrected importance, directions and batches, on data in which the truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from gpuforest import RandomForestClassifier, RandomForestRegressor
from gpuforest.analysis.batches import confounding


def analyse(X, y, n_trees=200, seed=0, groups=None, kind=RandomForestClassifier, **parameters):
    forest = kind(n_trees, random_state=seed, **parameters)
    return forest.fit(X, y, groups=groups).analyze(X, y, groups=groups)


def found(table):
    return set(np.flatnonzero(table["adjusted_p_value"] <= 0.05))


@pytest.mark.parametrize(("n_features", "n_strong"), [(1000, 5), (300, 1), (8, 1), (4, 4)])
def test_a_few_strong_features_are_found(n_features, n_strong):
    X, y = np.random.default_rng(0).normal(size=(80, n_features)), np.arange(80) % 2
    X[:, :n_strong] += 2.5 * y[:, None]
    table = analyse(X, y).corrected_importance()
    assert found(table) == set(range(n_strong))
    assert table["p_value"].min() > 0


@pytest.mark.parametrize("copies", [1, 4])
def test_noise_is_seldom_found(copies):
    """With `copies`, each subject gives several samples that are nearly the same."""
    groups, n_found = np.arange(30).repeat(copies), 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 150))[groups] + 0.2 * rng.normal(size=(len(groups), 150))
        n_found += bool(found(analyse(X, groups % 3 == 0, 60, seed, groups).corrected_importance()))
    assert n_found <= 3


def test_constant_features_do_not_make_the_others_look_significant():
    X = np.c_[np.random.default_rng(0).normal(size=(40, 120)), np.zeros((40, 1200))]
    table = analyse(X, np.arange(40) % 2).corrected_importance(n_runs=2)
    assert np.mean(table["p_value"][:120] <= 0.05) < 0.1
    assert (table[["p_value", "adjusted_p_value"]][120:] == 1).all(axis=None)
    assert not found(analyse(X[:, -3:], np.arange(40) % 2, 20).corrected_importance())


def test_many_values_give_no_advantage():
    """Plain impurity importance ranks the noise above the binary feature that matters."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    X[:, 0] = rng.integers(2, size=500)
    analysis = analyse(X, rng.random(500) < 0.35 + 0.3 * X[:, 0], 100)
    assert analysis.impurity_importance()["importance"].idxmin() == "x0"
    assert analysis.corrected_importance(n_runs=4)["importance"].idxmax() == "x0"


def test_corrected_importance_is_the_same_on_another_backend():
    X, y = np.random.default_rng(0).normal(size=(20, 6)), np.arange(20) % 2
    tables = (
        analyse(X, y, 20, backend=name).corrected_importance(5, 2) for name in ("numpy", "numba")
    )
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    with pytest.raises(ValueError, match="same chance"):
        analyse(X, y, 20, always_split=[0]).corrected_importance()


def test_directions_name_the_classes():
    rng, y = np.random.default_rng(0), np.repeat(["B", "T", "mono", "myeloid"], [15, 15, 20, 100])
    X = pd.DataFrame(rng.poisson(1.0, (150, 3)), columns=["CD79A", "LYZ", "noise"], dtype=float)
    X["CD79A"] += 8 * (y == "B")
    X["LYZ"] += 8 * (y == "mono") + 20 * (y == "myeloid")
    X["site"], X.loc[0, "noise"] = pd.Categorical(y == "T"), np.nan
    table = analyse(X, y, 30).directions(X.columns)
    assert table["high_in"].tolist() == ["B", "myeloid; mono", "", ""]
    assert set(table.loc["LYZ", "low_in"].split("; ")) == {"B", "T"}
    pairs = (np.isin(y, ["mono", other]) for other in ("B", "T", "myeloid"))
    expected = np.mean([roc_auc_score(y[rows] == "mono", X["LYZ"][rows]) for rows in pairs])
    assert table.loc["LYZ", "auc_mono"] == pytest.approx(expected)


def test_directions_in_regression():
    X = np.random.default_rng(0).normal(size=(50, 2))
    y = X[:, 0] - X[:, 1]
    table = analyse(X, y, 30, kind=RandomForestRegressor).directions([0, 1])
    assert table["high_in"].tolist() == ["high target", "low target"]
    assert_allclose(table["correlation"], [spearmanr(column, y)[0] for column in X.T])


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.filterwarnings("ignore:.*never out of bag")
def test_a_subject_counts_once_in_directions_and_in_confounding(kind):
    """Counted by rows, most of these features would have a direction, and batches explain 25%."""
    groups, named, explained = np.arange(12).repeat(20), [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(12, 6))[groups] + 0.3 * rng.normal(size=(240, 6))
        y = rng.permutation(np.arange(12) % 2)[groups]
        X[:, 0] += 6 * y
        analysis = analyse(X, y, 2, groups=groups, kind=kind)
        named.append(analysis.directions(range(6))["high_in"] != "")
        explained.append(confounding(analysis.job.data.response, groups % 4))
    shares = np.mean(named, axis=0)
    assert shares[0] == 1
    assert shares[1:].mean() < 0.1
    assert np.median(explained) < 0.1
    for batch in (y, groups):
        assert confounding(analysis.job.data.response, batch) == pytest.approx(1)


def test_pairs_of_samples_show_a_direction_that_the_subjects_differences_hide():
    rng, groups, y = np.random.default_rng(0), np.arange(20).repeat(2), np.arange(40) % 2
    X = (rng.normal(0, 3, 20)[groups] + y + rng.normal(0, 0.1, 40))[:, None]
    assert analyse(X, y, 30, groups=groups).directions([0])["high_in"].item() == "1"


def test_a_batch_is_predicted_by_a_forest_that_saw_none_of_it_or_its_groups():
    rng, batch, groups = np.random.default_rng(0), np.arange(60) // 20, (np.arange(60) + 2) // 4
    X = rng.integers(2, size=(60, 4))  # so that a subset has the same thresholds
    y = X[:, 0] + rng.normal(size=60)
    check = analyse(X, y, 30, groups=groups, kind=RandomForestRegressor).check_batches(batch)
    for number in range(3):
        rows, others = batch == number, ~np.isin(groups, groups[batch == number])
        forest = RandomForestRegressor(30, random_state=0)
        forest.fit(X[others], y[others], groups=groups[others])
        assert check.table["error"][number] == pytest.approx(
            forest.evaluate(X[rows], y[rows]).error
        )
    assert check.metrics.error == pytest.approx(check.table["error"].mean())


@pytest.mark.parametrize("sampling", ["auto", {0: 20, 1: 20}])
def test_a_forest_that_has_learnt_the_batches_is_exposed(sampling):
    rng, batch = np.random.default_rng(0), np.arange(80) // 5
    X, y = rng.normal(size=(16, 30))[batch] + 0.2 * rng.normal(size=(80, 30)), batch % 2
    analysis = analyse(X, y, 40, sampling=sampling)
    check = analysis.check_batches(batch)
    assert analysis.metrics().error < 0.05 < 0.3 < check.metrics.error
    assert check.confounding == 1
    assert analysis.check_batches(np.arange(80) % 5).confounding == 0
    with pytest.raises(ValueError, match="one batch"):
        analysis.check_batches(np.zeros(80))


def test_correlated_noise_is_seldom_found():
    """All the features follow a few factors, and so fit y by chance together."""
    n_found = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 4)).repeat(30, axis=1) + 0.3 * rng.normal(size=(30, 120))
        n_found += bool(found(analyse(X, np.arange(30) % 2, 100, seed).corrected_importance()))
    assert n_found <= 2
