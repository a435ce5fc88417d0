"""Survival forests against the textbook estimators, written out pair by pair and time by time."""

import pickle

import numpy as np
import pandas as pd
import pytest
from gpuforest_kernels.numba_backend.backend import NumbaBackend
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from gpuforest import BackwardSelector, RandomSurvivalForest
from gpuforest.forest import leaf_entries
from gpuforest.forest.concordance import errors_of, pairs_by_row, pairs_by_set
from tests.support.cases import assert_same_trees, bootstrap_counts, trees_of

pytestmark = pytest.mark.filterwarnings("ignore:.*never out of bag")


def cohort(n_rows=200, n_features=5, effect=1.0, seed=0):
    """With tied times, and events and censoring at time 0. The first feature raises the hazard."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_features))).add_prefix("g")
    event, censoring = rng.exponential([np.exp(-effect * X["g0"]), np.full(n_rows, 2)])
    return X, pd.DataFrame(
        {"time": np.minimum(event, censoring).round(1), "event": event < censoring}
    )


def pairs(y, risk):
    """Which pairs of an earlier and a later row are comparable, and how discordant each is."""
    time, event = y["time"].to_numpy(), y["event"].to_numpy()
    comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    return comparable, comparable * ((risk[:, None] < risk) + (risk[:, None] == risk) / 2)


def harrell(y, risk):
    comparable, discordant = pairs(y, risk)
    return 1 - discordant.sum() / comparable.sum()


def curves(y, weight, times, censoring=False):
    """Nelson–Aalen and Kaplan–Meier: of the events or, after those of each time, of censoring."""
    time, event, hazard, survival = y["time"].to_numpy(), y["event"].to_numpy(), 0.0, 1.0
    found = np.tile([[0.0], [1.0]], len(times))
    for now in np.unique(time[(event != censoring) & (weight > 0)]):
        at_risk = weight @ ((time >= now) & ~(censoring & event & (time == now)))
        step = weight @ ((time == now) & (event != censoring)) / at_risk
        hazard, survival = hazard + step, survival * (1 - step)
        found[:, times >= now] = [[hazard], [survival]]
    return found


@pytest.fixture(scope="module")
def fitted():
    X, y = cohort()
    forest = RandomSurvivalForest(60, random_state=0).fit(X, y)
    return forest, forest.analyze(X, y), X, y


@pytest.mark.parametrize("seed", range(6))
def test_concordance_counts_every_pair(seed):
    y, rng = cohort(5 + 20 * seed, seed=seed)[1], np.random.default_rng(seed)
    risks = rng.integers(2**seed + 1, size=(3, len(y))) / 4
    assert_allclose(1 - errors_of(y.to_numpy(float), risks), [harrell(y, each) for each in risks])
    found = pairs_by_row(y.to_numpy(float), risks)
    for ours, theirs in zip(found, pairs(y, risks[2])[::-1], strict=True):
        assert_allclose(ours[2], theirs.sum(axis=0) + theirs.sum(axis=1))


@pytest.mark.parametrize("n_ranks", [1, 16, 17, 5000])
def test_the_kernel_counts_the_same_pairs(n_ranks):
    rng, sizes = np.random.default_rng(n_ranks), np.array([0, 1, 300, 0, 40, 2])
    codes = np.concatenate([np.sort(rng.integers(1, 30, size, np.int32)) for size in sizes])
    given = codes, rng.integers(n_ranks, size=len(codes), dtype=np.int32), sizes
    assert_array_equal(NumbaBackend(1).pairs_by_set(*given), pairs_by_set(*given))


def test_curves_are_the_means_of_the_leaves_own(backend):
    (X, y), times = cohort(70), np.array([0.35, 0, 99, 0.1, 0.3, 1.0])
    forest = RandomSurvivalForest(3, min_samples_leaf=8, backend=backend, random_state=1).fit(X, y)
    counts, leaves = bootstrap_counts(forest, y), forest.apply(X).T
    each = np.array(
        [
            [curves(y, own * (leaf == at), times) for at in leaf]
            for own, leaf in zip(counts, leaves, strict=True)
        ]
    )
    assert_allclose(forest.predict_cumulative_hazard_function(X, times), each[:, :, 0].mean(0))
    assert_allclose(forest.predict_survival_function(X, times), each[:, :, 1].mean(0), atol=1e-12)
    hazards = forest.predict_cumulative_hazard_function(X)
    assert_array_equal(hazards.times, np.unique(y["time"]))
    assert_allclose(forest.predict(X), hazards[:, forest.is_event_time_].sum(axis=1), 1e-8)
    is_out = (counts == 0)[..., None]
    with np.errstate(invalid="ignore"):
        expected = (each[:, :, 1] * is_out).sum(axis=0) / is_out.sum(axis=0)
    assert_allclose(forest.analyze(X, y).survival_function(times), expected, atol=1e-12)


def test_a_curve_is_an_array_whose_rows_can_be_called(fitted):
    forest, _, X, _ = fitted
    found, times = forest.predict_survival_function(X[5:9]), [0.05, 0.7, 50]
    assert_allclose(
        [curve(times) for curve in found], forest.predict_survival_function(X[5:9], times)
    )
    assert found[1:].to_frame().index.tolist() == [6, 7, 8]
    assert {
        type(each) for each in (1 - found, found[:, :2], pickle.loads(pickle.dumps(found)))
    } == {np.ndarray}


def test_the_scores_are_harrells_c(fitted):
    forest, _, X, y = fitted
    assert forest.oob_score_ == pytest.approx(harrell(y, forest.oob_prediction_))
    assert forest.score(X, y) == pytest.approx(harrell(y, forest.predict(X)))
    assert 1 - forest.error_curve(X, y)[-1] == pytest.approx(forest.score(X, y))
    fewer = RandomSurvivalForest(16, random_state=0).fit(X, y)
    assert forest.oob_error_curve_[15] == pytest.approx(fewer.oob_error_)
    assert abs(forest.oob_score_ - forest.score(*cohort(2000, seed=1))) < 0.05


def test_an_out_of_bag_risk_is_relative_to_what_its_trees_give_their_own_draws(backend):
    X, y = cohort(30)
    forest = RandomSurvivalForest(20, backend=backend, random_state=0).fit(X, y)
    counts, risks = bootstrap_counts(forest, y), forest.predict_trees(X).T
    means, is_out = np.average(risks, axis=1, weights=counts), counts == 0
    expected = (risks * is_out).sum(axis=0) / (means @ is_out) * means.mean()
    assert_allclose(forest.oob_prediction_, expected, 1e-6)
    assert forest.set_params(min_samples_split=99).fit(X, y).oob_score_ == 0.5


def test_the_out_of_bag_c_of_a_tiny_study_of_noise_is_a_half():
    """Plain means of the trees' risks would give about 0.25."""
    forest = RandomSurvivalForest(100, random_state=0)
    studies = (cohort(12, 50, effect=0, seed=seed) for seed in range(60))
    scores = [forest.fit(X.to_numpy(), y).oob_score_ for X, y in studies]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)


def test_the_brier_score_and_the_auc_weigh_by_the_chance_of_being_uncensored(fitted):
    forest, analysis, _, y = fitted
    metrics, risk, ones = analysis.metrics(), forest.oob_prediction_, np.ones(len(y))
    time, times = y["time"].to_numpy(), metrics.times
    own, at_times = (curves(y, ones, at, censoring=True)[1] for at in (time, times))
    brier, auc = [], []
    for now, uncensored, chance in zip(
        times, at_times, np.asarray(analysis.survival_function(times)).T, strict=True
    ):
        cases, later = (y["event"].to_numpy() & (time <= now)) / np.where(own, own, 1), time > now
        brier.append(np.mean(cases * chance**2 + later * (1 - chance) ** 2 / uncensored))
        ordered = (risk[:, None] > risk) + (risk[:, None] == risk) / 2
        auc.append(cases @ ordered @ later / cases.sum() / later.sum())
    assert_allclose(metrics.by_time, np.c_[auc, brier])
    assert metrics.brier == pytest.approx(np.trapezoid(brier, times) / np.ptp(times))
    failing = -np.diff(curves(y, ones, times)[1], prepend=1)
    assert metrics.auc == pytest.approx(np.average(auc, weights=failing))
    assert metrics.beats_baseline


def test_importance_is_the_fall_in_each_trees_c():
    """With one binary feature there are two risks, so a permutation leaves a C of about a half."""
    X, y = cohort(400, 1, effect=2)
    X = X > 0
    forest = RandomSurvivalForest(40, random_state=0).fit(X, y)
    is_out, risks = bootstrap_counts(forest, y) == 0, forest.predict_trees(X).T
    expected = np.mean(
        [harrell(y[out], own[out]) - 0.5 for out, own in zip(is_out, risks, strict=True)]
    )
    found = forest.analyze(X, y).permutation_importance(n_repeats=5)["importance"]
    assert found.item() == pytest.approx(expected, abs=0.01)


def test_the_analyses_find_the_feature_that_matters(fitted):
    forest, analysis, X, _ = fitted
    tables = [analysis.permutation_importance(measure) for measure in ("error", "concordance")]
    for table in (*tables, analysis.corrected_importance(100, 2), analysis.impurity_importance()):
        assert table["importance"].idxmax() == "g0"
    assert_allclose(analysis.local_importance().mean(), tables[1]["importance"])
    assert analysis.partial_dependence("g0", [-1, 0, 1])["risk"].is_monotonic_increasing
    assert_allclose(forest.shap_values(X).sum(axis=1) + forest.expected_value_, forest.predict(X))
    assert analysis.outliers()["is_outlier"].mean() < 0.05


def test_noise_and_repeated_subjects_show_nothing():
    X, y = cohort(60, 200, effect=0)
    selector = BackwardSelector(RandomSurvivalForest(40), n_resamples=8, random_state=0).fit(X, y)
    assert selector.error_ > 0.42
    subject = np.arange(60).repeat(4)
    forest = RandomSurvivalForest(100, random_state=0)
    assert forest.fit(X.iloc[subject], y.iloc[subject]).oob_score_ > 0.85
    forest.fit(X.iloc[subject], y.iloc[subject], groups=subject)
    assert not forest.summary().metrics.beats_baseline


def test_forms_of_y_and_rows_of_no_weight(fitted):
    X, y = cohort(80)
    expected = RandomSurvivalForest(5, random_state=0).fit(X[:60], y[:60])
    records = np.array(
        list(zip(y["event"], y["time"], strict=True)), [("cens", "?"), ("days", "f8")]
    )
    for given in (records, y.astype(float).rename(columns=str.title)):
        found = RandomSurvivalForest(5, random_state=0).fit(X, given, np.arange(80) < 60)
        assert_same_trees(trees_of(found), trees_of(expected))
    search = GridSearchCV(RandomSurvivalForest(10), {"min_samples_leaf": [3, 500]}, cv=2)
    assert search.fit(*fitted[2:]).best_params_ == {"min_samples_leaf": 3}


def test_more_event_times_than_entries_can_name(monkeypatch):
    X, y = cohort()
    exact = RandomSurvivalForest(5, random_state=0).fit(X, y)
    monkeypatch.setattr(leaf_entries, "MOST_ITEMS", 8)
    coarse = RandomSurvivalForest(5, random_state=0).fit(X, y)
    assert coarse.is_event_time_.sum() == 8
    assert_array_equal(coarse.apply(X), exact.apply(X))
    assert np.corrcoef(coarse.predict(X), exact.predict(X))[0, 1] > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.assign(event=False), "Every row of y is censored"),
        (lambda y: y.assign(time=y["time"] - 1), "time is negative in row"),
        (lambda y: y.assign(event=y["event"] + 1), "event is 2 in row"),
        (lambda y: y.assign(time=np.nan), "time is missing"),
        (lambda y: y["time"], "columns 'time' and 'event'"),
    ],
)
def test_a_bad_y_is_named(change, message):
    X, y = cohort(30)
    with pytest.raises(ValueError, match=message):
        RandomSurvivalForest(2).fit(X, change(y))
