"""The metrics against scikit-learn's, and their intervals against the truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, norm
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

import gpuforest
from gpuforest import RandomForestClassifier, RandomForestRegressor
from gpuforest.forest.metrics import ClassificationMetrics, RegressionMetrics
from gpuforest.forest.tasks import Classification, Regression

TWO = Classification(np.array([0, 1]))


def sample(n_classes, n_rows=90, seed=0):
    rng = np.random.default_rng(seed)
    y = np.minimum(rng.geometric(0.55, n_rows) - 1, n_classes - 1)
    return rng.normal(size=(n_rows, 4)) + y[:, None] * [1, 0.5, 0, 0], y


def of_scores(y, scores, groups=None):
    return on_a_test_set(ClassificationMetrics(TWO, y, np.c_[1 - scores, scores], groups))


def on_a_test_set(metrics):
    metrics.is_test_set = True
    return metrics


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classification_equals_scikit_learn(n_classes):
    (X, y), (X_new, y_new) = sample(n_classes), sample(n_classes, seed=1)
    forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    for found, truth, shares in (
        (forest.analyze(X, y).metrics(), y, forest.oob_decision_function_),
        (forest.summary().metrics, y, forest.oob_decision_function_),
        (forest.evaluate(X_new, y_new), y_new, forest.predict_proba(X_new)),
    ):
        predicted, members = shares.argmax(axis=1), np.eye(n_classes)[truth]
        each = [1] if n_classes == 2 else list(range(n_classes))
        (negatives, false_positives), _ = peer.multilabel_confusion_matrix(
            truth, predicted
        ).transpose(1, 2, 0)
        expected = {
            "error": 1 - peer.accuracy_score(truth, predicted),
            "balanced_error": 1 - peer.balanced_accuracy_score(truth, predicted),
            "auc": peer.roc_auc_score(members, shares),
            "sensitivity": peer.recall_score(truth, predicted, labels=each, average="macro"),
            "specificity": (negatives / (negatives + false_positives))[each].mean(),
            "brier": sum(peer.brier_score_loss(members[:, k], shares[:, k]) for k in each),
            "log_loss": peer.log_loss(truth, shares),
        }
        assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)
        table = found.table
        assert ((table["low"] <= table["value"]) & (table["value"] <= table["high"])).all()
        assert_allclose(found.confusion, peer.confusion_matrix(truth, predicted))
        assert_allclose(
            found.by_class["precision"], peer.precision_score(truth, predicted, average=None)
        )
        assert_allclose(found.by_class["auc"], peer.roc_auc_score(members, shares, average=None))
        bins = found.calibration_curve(1, 5)
        assert_allclose(
            bins[["observed", "predicted"]].T, calibration_curve(truth == 1, shares[:, 1], n_bins=5)
        )
        roc = found.roc_curve(1)
        area = np.trapezoid(roc["true_positive_rate"], roc["false_positive_rate"])
        assert area == pytest.approx(found.by_class["auc"][1])


def test_regression_equals_scikit_learn():
    X, _ = sample(3)
    y = X[:, 0] * 3 + X[:, 2]
    forest = RandomForestRegressor(30, random_state=0).fit(X[:60], y[:60])
    found, pair = forest.evaluate(X[60:], y[60:]), (y[60:], forest.predict(X[60:]))
    assert found.error == pytest.approx(peer.mean_squared_error(*pair))
    assert found.rmse == pytest.approx(peer.root_mean_squared_error(*pair))
    assert found.mae == pytest.approx(peer.mean_absolute_error(*pair))
    assert found.r2 == pytest.approx(peer.r2_score(*pair))
    assert found.beats_baseline
    assert forest.summary().metrics.r2 == pytest.approx(forest.oob_score_)
    with pytest.raises(AttributeError, match="no metric 'auc'"):
        _ = found.auc


def test_a_rate_has_wilson_s_interval():
    y = np.arange(60) % 2
    for n_wrong in (0, 7):
        found = of_scores(y, np.where(np.arange(60) < n_wrong, 1 - y, y) + 0.0)
        assert_allclose(
            found.interval("error"),
            binomtest(n_wrong, 60).proportion_ci(0.95, "wilson"),
            atol=1e-12,
        )


@pytest.mark.parametrize("copies", [1, 5])
def test_intervals_cover_the_truth(copies):
    """Unequal classes, and subjects whose samples are near-copies."""
    rng, covered = np.random.default_rng(0), []
    y, groups = np.repeat([0] * 40 + [1] * 12, copies), np.arange(52).repeat(copies)
    truth = {"auc": norm.cdf(1.2 / np.sqrt(2)), "balanced_error": norm.cdf(-0.6), "r2": 0.5}
    for _ in range(150):
        noise = 0.96 * rng.normal(size=52)[groups] + 0.28 * rng.normal(size=len(y))
        guess = rng.normal(size=52)[groups]
        found = of_scores(y, norm.cdf(1.2 * y + noise - 0.6), groups).estimates
        of_guesses = RegressionMetrics(Regression(), guess + noise, guess[:, None], groups)
        found |= on_a_test_set(of_guesses).estimates
        covered.append(
            [found[name].low <= value <= found[name].high for name, value in truth.items()]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.045)


def test_out_of_bag_intervals_cover_the_truth_too():
    """On noise every forest's true AUC is 0.5. Taken as independent, 82% of these hold it."""
    covered = []
    for seed in range(200):
        X = np.random.default_rng(seed).normal(size=(40, 20))
        forest = RandomForestClassifier(100, random_state=seed, backend="numba", n_jobs=1)
        metrics = forest.fit(X, np.arange(40) % 2).fitted_forest_.oob_metrics
        low, high = metrics.interval("auc")
        assert metrics.beats_baseline == (low > 0.5)
        covered.append(low <= 0.5 <= high)
    assert 0.9 <= np.mean(covered) <= 0.98


def test_a_perfect_score_on_few_subjects_is_not_certain():
    y = np.arange(200) // 100
    assert of_scores(y, y + 0.0).interval("auc")[0] > 0.97
    assert not of_scores(y, y + 0.0, np.arange(200) // 50).beats_baseline


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["cancer", "normal"], "cancer"),
        (["benign", "malignant"], "malignant"),
        (["MDD", "control"], "MDD"),
        (["ductal", "nodular"], "nodular"),
        ([0, 1], 1),
    ],
)
def test_a_control_is_not_the_positive_class(labels, positive):
    votes = np.array([[1.0, 0], [0, 1], [0, 1], [0, 1]])
    found = ClassificationMetrics(Classification(np.array(labels)), np.array([0, 0, 1, 1]), votes)
    assert found.positive == positive
    assert found.sensitivity == found.by_class.loc[positive, "sensitivity"]
    assert f"{str(positive)!r} as the positive class" in repr(found)


@pytest.mark.filterwarnings("error")
def test_a_test_set_of_one_class_or_one_row():
    X, y = sample(3)
    forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    for rows in (y == 0, [0]):
        found = forest.evaluate(X[rows], y[rows])
        assert found.error == pytest.approx(1 - forest.score(X[rows], y[rows]))
        assert np.isnan(found.auc)
        assert "undefined" in repr(found)
        assert found.by_class["auc"].isna().all()
    with pytest.raises(ValueError, match="classes that the training rows lacked"):
        forest.evaluate(X, y + 1)


def test_the_summary_survives_saving_and_the_targets_do_not(tmp_path):
    X, y = sample(2)
    forest = RandomForestClassifier(30, random_state=0).fit(X, y, groups=np.arange(90) // 3)
    forest.save(tmp_path / "model.gpf")
    for twin in (gpuforest.load(tmp_path / "model.gpf"), pickle.loads(pickle.dumps(forest))):
        assert str(twin.summary()) == str(forest.summary())
        pd.testing.assert_frame_equal(twin.summary().metrics.table, forest.summary().metrics.table)
        assert twin.summary().metrics.n_rows == 0
    assert "AUC" in str(forest.summary())


def test_oob_score_takes_a_scorer_s_name():
    X, y = sample(2)
    y = np.array(["a", "b"])[y]
    forest = RandomForestClassifier(30, oob_score="roc_auc", random_state=0).fit(X, y)
    shares = forest.oob_decision_function_
    assert forest.oob_score_ == pytest.approx(peer.roc_auc_score(y, shares[:, 1]))
    forest.set_params(oob_score="neg_log_loss").fit(X, y)
    assert forest.oob_score_ == pytest.approx(-peer.log_loss(y, shares))
    line = RandomForestRegressor(30, oob_score="neg_mean_absolute_error").fit(X, X[:, 0])
    assert line.oob_score_ == pytest.approx(-line.summary().metrics.mae)
    for estimator, target, name, message in (
        (forest, y, "rocauc", "name of one of scikit-learn's scorers"),
        (forest, sample(3)[1], "roc_auc", "roc_auc_ovr"),
        (line, X[:, 0], "roc_auc", "does not suit"),
    ):
        with pytest.raises(ValueError, match=message):
            estimator.set_params(oob_score=name).fit(X, target)
