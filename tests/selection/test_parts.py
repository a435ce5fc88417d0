"""The formulas and the resamples, against plain statements of them."""

import pickle

import numpy as np
import pytest
from scipy.stats import binom

from gpuforest import RandomForestClassifier, RandomForestRegressor
from gpuforest.forest import executor
from gpuforest.forest.tasks import Classification, Regression
from gpuforest.selection import BackwardSelector, BorutaSelector, VitaSelector, tune_max_features
from gpuforest.selection.backward import Elimination
from gpuforest.selection.preparation import prepare_trials
from gpuforest.selection.resampling import Resampling, error_632_plus
from gpuforest.selection.shadows import with_shadows
from tests.selection.data import genes, quantities, subjects


def trials_of(X, y, groups=None):
    return prepare_trials(None, 30, 1, X, y, None, groups)


def test_632_plus():
    assert error_632_plus(0, 0.5, 0.5) == pytest.approx(0.5)
    assert error_632_plus(0, 0, 0.5) == 0
    assert error_632_plus(0.3, 0.3, 0.3) == pytest.approx(0.3)
    weight = 0.632 / (1 - 0.368 * (0.2 - 0.05) / (0.45 - 0.05))
    assert error_632_plus(0.05, 0.2, 0.45) == pytest.approx((1 - weight) * 0.05 + weight * 0.2)


def test_the_no_information_error_is_the_mean_over_all_pairs():
    y, said = np.random.default_rng(0).integers(3, size=(2, 20))
    assert Classification(np.arange(3)).no_information_error(y, said) == pytest.approx(
        np.mean(y[:, None] != said)
    )
    assert Regression().no_information_error(y, said) == pytest.approx(
        np.mean((y[:, None] - said) ** 2)
    )


@pytest.mark.parametrize("make", [lambda: genes(50, 20, 2, 1), lambda: quantities(50, 20)])
def test_a_study_grows_and_predicts_as_the_estimator_does(make):
    X, y = make()
    trials, columns, rows = trials_of(X, y), np.array([7, 0, 1]), np.r_[0:30, 0:10]
    forest = (RandomForestClassifier if trials.response.task.n_classes else RandomForestRegressor)(
        30, random_state=5
    )
    estimate = trials.columns(columns).oob_error(5)
    assert estimate.error == pytest.approx(forest.fit(X[:, columns], y).oob_error_)
    losses = trials.data.task.losses(trials.data.y, forest.oob_prediction_)
    assert estimate.std_error == pytest.approx(losses.std() / np.sqrt(50))
    forest.fit(X[rows][:, columns], y[rows])
    np.testing.assert_array_equal(trials.predict(rows, columns, 5), forest.predict(X[:, columns]))


def test_backward_keeps_the_smallest_set_within_a_standard_error():
    forest = RandomForestClassifier(50, random_state=0)
    selector = BackwardSelector(forest, n_resamples=0).fit(*genes(60, 25, 8, 0.8))
    path = selector.path_
    assert path["n_features"].tolist() == [25, 20, 16, 13, 10, 8, 6, 5, 4, 3, 2]
    least = path["oob_error"].min()
    size = path["n_features"][path["oob_error"] <= least + np.sqrt(least * (1 - least) / 60)].min()
    assert path["n_features"][path["chosen"]].tolist() == [size]
    top = selector.results_["importance"].nlargest(size).index
    assert set(selector.get_feature_names_out()) == set(top)


def test_boruta_decides_by_the_corrected_binomial_test():
    forest = RandomForestClassifier(40, random_state=0)
    selector = BorutaSelector(forest, max_iter=15).fit(*genes(60, 30, 10, 1))
    results = selector.results_
    many = binom.sf(results["hits"] - 1, results["rounds"], 0.5) < 0.01 / 30
    few = binom.cdf(results["hits"], results["rounds"], 0.5) < 0.01 / 30
    assert results["selected"][many].all()
    assert (few == (results["decision"] == "rejected")).all()
    counts = results["decision"].value_counts()
    assert len(counts) == 3
    assert (selector.history_.iloc[-1][counts.index] == counts).all()


def test_shadows_are_independent_shuffles_that_share_the_tables():
    X, y = genes(50, 3)
    X[:5, 1] = np.nan
    trials = trials_of(X, y)
    codes = trials.data.codes.gather().copy()
    shadowed = with_shadows(trials, np.array([2]), np.array([0, 1, 1]), 0).data.features
    assert shadowed.bin_edges.values is trials.data.features.bin_edges.values
    np.testing.assert_array_equal(trials.data.codes.gather(), codes)
    np.testing.assert_array_equal(shadowed.codes.gather()[:, 0], codes[:, 2])
    np.testing.assert_array_equal(
        np.sort(shadowed.codes.gather(), 0), np.sort(codes[:, [2, 0, 1, 1]], 0)
    )
    assert np.mean(shadowed.codes.gather()[:, 1:3] == codes[:, :2]) < 0.2
    assert np.mean(shadowed.codes.gather()[:, 2] == shadowed.codes.gather()[:, 3]) < 0.2


def test_a_group_takes_its_shadow_from_one_other_group():
    _, y, groups = subjects(20, 1)
    trials = trials_of(groups[:, None], y, groups)
    shadow = with_shadows(trials, np.array([0]), np.array([0]), 0).data.codes.gather()[:, 1]
    assert len(set(zip(groups, shadow, strict=True))) == len(set(shadow)) == 20
    assert np.mean(shadow == groups) < 0.3


@pytest.mark.parametrize("n_folds", [None, 4])
def test_a_resample_is_a_picklable_function_of_its_number(n_folds):
    X, y, groups = subjects(20, 10)
    trials, resampling = trials_of(X, y, groups), Resampling(Elimination(30, 0.5, 2, 1), 0, n_folds)
    outcomes = [resampling.run(trials, number) for number in range(4)]
    np.testing.assert_equal(pickle.loads(pickle.dumps(resampling.run))(trials, 2), outcomes[2])
    for number, outcome in enumerate(outcomes):
        assert not set(groups[outcome.tested]) & set(groups[resampling.rows(trials, number)])
    if n_folds:
        assert sorted(np.concatenate([each.tested for each in outcomes])) == list(range(len(y)))
        assert len(resampling.numbers(9)) == 12


@pytest.mark.parametrize("kind", [BackwardSelector, BorutaSelector, VitaSelector, None])
def test_the_data_is_encoded_once(kind, monkeypatch):
    calls, encode = [], executor.encode_table
    monkeypatch.setattr(executor, "encode_table", lambda *given: calls.append(1) or encode(*given))
    forest, (X, y) = RandomForestClassifier(10, random_state=0), genes(30, 100, 3)
    if kind is None:
        tune_max_features(X, y, estimator=forest)
    else:
        kind(forest, n_resamples=1).fit(X, y)
    assert len(calls) == 1
