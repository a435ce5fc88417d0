"""Noise is reported as noise, and planted features are found."""

import numpy as np
import pytest

from gpuforest import RandomForestClassifier, RandomForestRegressor
from gpuforest.selection import BackwardSelector, BorutaSelector, VitaSelector, tune_max_features
from tests.selection.data import genes, quantities, subjects


def classifier(n_trees, **parameters):
    return RandomForestClassifier(n_trees, random_state=0, **parameters)


@pytest.mark.parametrize("cv", [None, 5])
def test_the_error_on_noise_is_near_a_half_though_the_path_is_far_below(cv):
    selector = BackwardSelector(classifier(100), drop=0.5, n_resamples=20, cv=cv)
    fits = [
        (selector.fit(*genes(40, 1000, seed=seed)).error_, selector.path_["oob_error"].min())
        for seed in range(3)
    ]
    reported, biased = np.mean(fits, axis=0)
    assert reported == pytest.approx(0.5, abs=0.08)
    assert biased < 0.25


def test_the_error_on_a_noisy_quantity_is_no_better_than_its_variance():
    X, y = genes(40, 300)[0], np.random.default_rng(1).standard_normal(40)
    selector = BackwardSelector(RandomForestRegressor(50), drop=0.5, n_resamples=20, random_state=0)
    assert selector.fit(X, y).error_ > y.var() > selector.path_["oob_error"].min()


def test_groups_stay_whole_in_the_resamples():
    X, y, groups = subjects(40, 100)
    selector = BackwardSelector(classifier(60), drop=0.5, n_resamples=20)
    assert selector.fit(X, y).error_ < 0.15
    assert selector.fit(X, y, groups=groups).error_ > 0.38
    assert selector.set_params(cv=5).fit(X, y, groups=groups).error_ > 0.38


def test_copies_of_a_subject_are_no_evidence_to_boruta():
    X, y, groups = subjects(30, 200)
    selector = BorutaSelector(classifier(200), max_iter=30)
    assert selector.fit(X, y, groups=groups).support_.sum() <= 1
    assert selector.fit(X, y).support_.sum() > 10


def test_copies_of_a_subject_are_no_evidence_to_vita():
    X, y, groups = subjects(30, 200)
    selector = VitaSelector(classifier(2000), n_runs=2)
    assert np.mean(selector.fit(X, y, groups=groups).pvalues_ <= 0.05) < 0.12
    with pytest.warns(UserWarning, match="score below 0"):
        selector.fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_backward_keeps_only_strong_genes_if_they_suffice(seed):
    selector = BackwardSelector(classifier(300), n_resamples=0)
    support = selector.fit(*genes(80, 500, 5, shift=4, seed=seed)).support_
    assert support[:5].sum() >= 2
    assert not support[5:].any()


def test_frequencies_tell_planted_genes_from_lucky_ones():
    selector = BackwardSelector(classifier(200), drop=0.4, n_resamples=20).fit(*genes(80, 500, 5))
    assert selector.frequency_[:5].mean() > 0.4 > selector.frequency_[5:].max()
    assert selector.frequency_.sum() == pytest.approx(selector.resample_sizes_.mean())
    assert selector.error_ < 0.15
    assert selector.baseline_error_ == pytest.approx(0.5)


@pytest.mark.parametrize(
    "selector",
    [
        BorutaSelector(max_iter=30, random_state=0),
        VitaSelector(random_state=0),
        VitaSelector(classifier(500), average=True),
    ],
    ids=["Boruta", "Vita", "Vita, averaged"],
)
def test_five_strong_genes_among_ten_thousand(selector):
    support = selector.fit(*genes(100, 10_000, 5)).support_
    assert support[:5].all()
    assert support[5:].sum() <= 2


@pytest.mark.parametrize(
    "selector",
    [
        BackwardSelector(RandomForestRegressor(100), n_resamples=0),
        BorutaSelector(RandomForestRegressor(100), max_iter=30),
        VitaSelector(RandomForestRegressor(50)),
    ],
    ids=["backward", "Boruta", "Vita"],
)
def test_the_terms_of_a_sum_are_found(selector):
    support = selector.set_params(random_state=0).fit(*quantities(200, 100)).support_
    assert support[:3].all()
    assert support[3:].sum() <= 2


def test_boruta_confirms_next_to_nothing_in_noise():
    selector = BorutaSelector(classifier(300), max_iter=40)
    assert sum(selector.fit(*genes(40, 1000, seed=seed)).support_.sum() for seed in range(3)) <= 2


def test_p_values_are_calibrated_under_the_null():
    fits = [
        VitaSelector(classifier(500), n_runs=4).fit(*genes(60, 500, seed=seed)) for seed in range(8)
    ]
    p_values = np.concatenate([fit.pvalues_ for fit in fits])
    for level, tolerance in [(0.01, 0.006), (0.05, 0.015), (0.2, 0.04)]:
        assert np.mean(p_values <= level) == pytest.approx(level, abs=tolerance)
    assert 0 < p_values.min() < p_values.max() <= 1
    assert sum(fit.support_.sum() for fit in fits) <= 1


def test_an_empty_selection_is_judged_as_a_guess():
    X, y = genes(60, 100)[0], np.arange(60) < 15
    selector = VitaSelector(classifier(20), n_runs=1, alpha=1e-6, n_resamples=20).fit(X, y)
    assert not selector.frequency_.any()
    assert selector.error_ == pytest.approx(0.25, abs=0.01)


def test_tuning_finds_that_sparse_signal_wants_many_candidates():
    X, y = quantities(150, 48)
    best, table = tune_max_features(X, y, estimator=RandomForestRegressor(50), random_state=0)
    assert table.index.tolist() == [2, 4, 8, 16, 32, 48]
    assert best == table["oob_error"].idxmin() >= 16
    assert (table[["std_error", "spread"]] > 0).all(axis=None)


def test_tuning_honours_groups_and_breaks_ties_towards_the_default():
    X, y, groups = subjects(60, 9)
    best, table = tune_max_features(X, y, values=[1, 2, "sqrt"], n_repeats=1, random_state=0)
    assert (best, table["oob_error"].max()) == (3, 0)
    grouped = tune_max_features(X, y, groups=groups, estimator=classifier(50), n_repeats=1).table
    assert grouped.index.tolist() == list(range(1, 10))
    assert grouped["oob_error"].min() > 0.3


def test_backward_drops_the_noise_that_brings_the_oob_error_to_zero():
    selector = BackwardSelector(classifier(500), n_resamples=0)
    supports = [
        selector.fit(*genes(80, 2000, 5, shift=1.5, seed=seed)).support_ for seed in range(7)
    ]
    assert np.median([support[5:].sum() for support in supports]) <= 30
    assert np.mean([support[:5].sum() for support in supports]) >= 4
