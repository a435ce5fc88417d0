"""The p-values of the corrected importance and of Vita, where features differ in kind."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from gpuforest import RandomForestClassifier, VitaSelector
from gpuforest.analysis import significance
from gpuforest.analysis.significance import entropies, mirrored_p_values, p_values
from gpuforest.selection.preparation import prepare_trials


def corrected(X, y):
    analysis = RandomForestClassifier(300, random_state=0).fit(X, y).analyze(X, y)
    return analysis.corrected_importance(n_runs=2)["p_value"].to_numpy()


def vita(X, y):
    selector = VitaSelector(RandomForestClassifier(300), n_runs=2, random_state=0)
    return selector.fit(X, y).pvalues_


def test_mirrored_p_values():
    pool = np.array([[-2.0, 0.0, 9.0], [-1.0, 1.5, 5.0]])  # the null is −2, −1, 0, 1, 2
    scores = np.array([9, 2, 1.5, 0, -3])
    assert_allclose(mirrored_p_values(scores, pool), np.array([1, 2, 2, 4, 6]) / 6)
    assert_allclose(mirrored_p_values(scores, pool, 99), [0.01, 0.2, 0.2, 0.6, 1])
    assert mirrored_p_values(np.ones(1), np.ones(3)) == 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_entropies_are_scipys(form, monkeypatch):
    monkeypatch.setattr(significance, "_CELLS_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    X = np.c_[np.zeros(30), rng.normal(size=30), rng.poisson(np.geomspace(0.01, 3, 20), (30, 20))]
    found = entropies(prepare_trials(None, 30, 1, form(X), np.arange(30) % 2, None, None).data)
    expected = [stats.entropy(np.unique(column, return_counts=True)[1]) for column in X.T]
    assert_allclose(found, expected)


def test_features_that_are_alike_get_janitzas_p_values():
    pool = np.random.default_rng(0).normal(size=(2, 200)) + 4 * (np.arange(200) < 30)
    expected = mirrored_p_values(pool[0], pool)
    found = p_values(pool[0], pool, np.linspace(3, 4, 200))
    assert_array_equal(found[0], expected)
    assert_allclose(found[1], stats.false_discovery_control(expected))


def test_a_feature_that_is_like_no_other_can_be_found():
    pool, is_first = np.random.default_rng(0).normal(size=(25, 200)), np.arange(200) == 0
    pool += 20 * is_first
    assert_array_equal(p_values(pool[0], pool, 1 + 4 * is_first)[1] <= 0.05, is_first)


@pytest.mark.parametrize("method", [corrected, vita])
def test_well_expressed_noise_does_not_stand_out_among_sparse_counts(method):
    """Against the null of all the genes together, about a fifth of them would."""
    means, y = np.r_[np.full(300, 5), np.geomspace(0.002, 0.1, 2700)], np.arange(80) % 2
    X = np.random.default_rng(0).poisson(means, (80, 3000))
    X[:, 0] += 6 * y
    p_value = method(X, y)
    assert p_value[0] < 0.01
    assert 0.01 < np.mean(p_value[1:300] <= 0.05) < 0.08


def test_constant_features_are_no_part_of_vitas_null():
    X = np.c_[np.random.default_rng(0).normal(size=(40, 120)), np.zeros((40, 1200))]
    p_value = vita(X, np.arange(40) % 2)
    assert np.mean(p_value[:120] <= 0.05) < 0.1
    assert (p_value[120:] == 1).all()
    with pytest.warns(UserWarning, match="the 20 that vary are too few"):
        vita(X[:, 100:], np.arange(40) % 2)
