from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuforest import (
    AdaBoostClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    UnsupervisedForest,
)
from gpuforest.analysis import settling
from gpuforest.analysis.conclusions import Conclusions


def wide(n_rows=40, n_features=300):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    X = rng.normal(size=(n_rows, n_features))
    X[:, :30] += y[:, None] * np.linspace(1.5, 0.3, 30)[:n_features]
    return X, y


def top(forest, X, y):
    return set(forest.analyze(X, y).permutation_importance()["importance"].nlargest(20).index)


def test_auto_grows_until_seeds_agree_and_equals_a_plain_fit():
    X, y = wide()
    first, second = (RandomForestClassifier("auto", random_state=s).fit(X, y) for s in (0, 1))
    assert 500 < first.n_estimators_ < settling.MOST_TREES
    assert len(top(first, X, y) & top(second, X, y)) >= 16
    plain = RandomForestClassifier(first.n_estimators_, random_state=0).fit(X, y)
    for own, other in zip(first.fitted_forest_.trees, plain.fitted_forest_.trees, strict=True):
        assert_array_equal(own, other)
    assert_array_equal(first.oob_error_curve_, plain.oob_error_curve_)
    assert first.get_params()["n_estimators"] == "auto"


def test_every_way_of_growing_stops_at_the_same_tree(monkeypatch):
    monkeypatch.setattr("gpuforest.forest.parameters.FEWEST_AUTO_TREES", 32)
    X, y = wide(24, 12)
    ways = [{"backend": "numpy"}, {"n_jobs": 1}, {"n_jobs": 3, "oob_score": False}]
    forests = [RandomForestRegressor("auto", random_state=0, **way).fit(X, y) for way in ways]
    warm = RandomForestRegressor(32, random_state=0, warm_start=True).fit(X, y)
    forests.append(warm.set_params(n_estimators="auto").fit(X, y))
    (count,) = {forest.n_estimators_ for forest in forests}
    assert count > 32


def test_the_cap_is_in_work(monkeypatch):
    X, y = wide()
    monkeypatch.setattr(settling, "_MOST_CELLS", 1200 * 40 * 19 * np.log2(41))
    assert RandomForestClassifier("auto", random_state=0).fit(X, y).n_estimators_ == 1000


def test_with_nothing_to_settle_there_are_500():
    assert RandomForestClassifier("auto").fit(np.ones((8, 3)), [0, 1] * 4).n_estimators_ == 500


@pytest.mark.parametrize(
    "model", [RandomForestClassifier("auto", bootstrap=False), AdaBoostClassifier("auto")]
)
def test_auto_needs_out_of_bag_rows(model):
    with pytest.raises(ValueError, match="needs out-of-bag rows"):
        model.fit(*wide())


def test_repeatability_is_that_of_forests_half_the_size():
    X, y = wide()
    halves = [top(RandomForestClassifier(150, random_state=s).fit(X, y), X, y) for s in range(6)]
    shared = np.mean([len(a & b) for a in halves for b in halves if a is not b])
    forest = RandomForestClassifier(300, random_state=9).fit(X, y)
    facts = forest.analyze(X, y).permutation_importance().attrs
    assert facts == {"n_top": 20, "n_shared": pytest.approx(shared, abs=2)}


def test_only_a_flat_curve_has_settled():
    assert settling.has_settled(0.1 + np.exp(-np.arange(200.0)), 0.01)
    assert not settling.has_settled(np.linspace(0.4, 0.1, 200), 0.01)


def test_an_unsupervised_forest_has_a_lower_cap(monkeypatch):
    monkeypatch.setattr(settling, "MOST_UNSUPERVISED_TREES", 1000)
    X = wide(20, 300)[0] + 2 * np.arange(20)[:, None] % 7
    forest = UnsupervisedForest("auto", random_state=0).fit(X)
    assert forest.n_estimators_ == 1000
    assert "stopped at its cap" in Conclusions(forest.analyze(X)).on_trees()


@pytest.mark.parametrize(
    ("most", "more", "n_again"),
    [(64_000, {}, 0), (128, {}, 64), (128, {"bias_correction": True}, 128)],
)
def test_the_trees_that_the_fit_permuted_are_not_permuted_again(monkeypatch, most, more, n_again):
    monkeypatch.setattr("gpuforest.forest.parameters.FEWEST_AUTO_TREES", 32)
    monkeypatch.setattr(settling, "MOST_TREES", most)
    X, y = wide(24, 12 if most > 128 else 300)
    forest = RandomForestRegressor("auto", random_state=0, **more).fit(X, y)
    plain = RandomForestRegressor(forest.n_estimators_, random_state=0, **more).fit(X, y)
    expected = plain.analyze(X, y).permutation_importance()
    monkeypatch.setattr(settling, "loss_increases", spy := Mock(wraps=settling.loss_increases))
    found = forest.analyze(X, y).permutation_importance()
    assert found.equals(expected)
    assert found.attrs == expected.attrs
    assert sum(call.args[1].n_trees for call in spy.call_args_list) == n_again
