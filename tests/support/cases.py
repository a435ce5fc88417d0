"""Seeded combinations of options and awkward data, and what it means for two forests to agree."""

import contextlib
import os
import warnings
from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
from gpuforest_kernels import encoding
from gpuforest_kernels.numpy_backend.backend import NumpyBackend
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from gpuforest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestQuantileRegressor,
    RandomForestRegressor,
    RandomSurvivalForest,
)
from gpuforest.data import sources, table
from gpuforest.forest import storage
from gpuforest.forest.sampling import Sampler
from gpuforest.forest.sampling_plan import Labelled, SamplingParameters, plan_sampling

#: Either side of a vector's width, of the exactly searched node, and of the number of buckets.
ROW_COUNTS = (1, 2, 3, 9, 17, 33, 64, 65, 66, 110, 257, 420, 900, 2500, 6000)
OOB_RESULTS = (
    "oob_error_",
    "oob_score_",
    "oob_error_curve_",
    "oob_confusion_",
    "oob_class_error_curve_",
    "oob_decision_function_",
    "oob_prediction_",
)

NUMERIC_COLUMNS = (
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(0, 6, n),
    lambda rng, n: rng.integers(-2, 3, n) * 1.0,
    lambda rng, n: rng.integers(0, 2, n) * 1.0,
    lambda rng, n: rng.integers(0, 300, n) * 1.0,
    lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.1),
    lambda rng, n: np.full(n, 3.0),
    lambda rng, n: np.arange(n) * 1.0,
    lambda rng, n: 1 + rng.integers(0, 9, n) * np.finfo(float).eps,
    lambda rng, n: rng.choice([-3e38, -1e-45, -0.0, 0.0, 1e-45, 3e38, 3.3e38], n),
)


def seeds(usual):
    """A test's `usual` seeds, or for a longer search those of ``GPUFOREST_SEEDS=first:stop``."""
    wanted = os.environ.get("GPUFOREST_SEEDS")
    return range(*map(int, wanted.split(":"))) if wanted else usual


def pick(rng, *options):
    return options[rng.integers(len(options))]


def awkward_matrix(rng, n_rows, n_features):
    """A float64 matrix, and the positions of the columns that hold categories."""
    X, categorical = np.empty((n_rows, n_features)), []
    has_categories, has_gaps = rng.random(2) < 0.5
    for column in range(n_features):
        if has_categories and rng.random() < 0.4:
            categorical.append(column)
            X[:, column] = rng.integers(0, pick(rng, 1, 2, 3, 7, 8, 9, 20, 100, 400), n_rows)
        else:
            X[:, column] = pick(rng, *NUMERIC_COLUMNS)(rng, n_rows)
        if has_gaps:
            X[rng.random(n_rows) < pick(rng, 0, 0, 0.02, 0.3, 0.3, 0.9, 1), column] = np.nan
    return X, categorical


def measurements(rng, n_rows, n_features):
    """As `awkward_matrix`, with nothing awkward. Tables of one kind of column have fast paths."""
    return rng.normal(size=(n_rows, n_features)).round(pick(rng, 1, 2, 17, 17)), []


def genotypes(rng, n_rows, n_features):
    X = rng.binomial(2, rng.uniform(0, 0.6, n_features), (n_rows, n_features)) * 1.0
    X[rng.random(X.shape) < pick(rng, 0, 0, 0.03)] = np.nan
    return X, []


def mostly_zeros(rng, n_rows, n_features):
    shape = n_rows, n_features
    X = pick(rng, np.ones(shape), rng.geometric(0.2, shape) * 1.0, rng.normal(size=shape))
    X = np.where(rng.random(shape) < rng.uniform(0, pick(rng, 0.05, 0.3), n_features), X, 0)
    X[rng.random(shape) < pick(rng, 0, 0, 0.01)] = np.nan
    return X, []


MATRICES = awkward_matrix, awkward_matrix, awkward_matrix, measurements, genotypes, mostly_zeros


@contextlib.contextmanager
def compact_codes():
    """Treat every table as a large one, whose codes are stored in as few bits as they allow."""
    with (
        mock.patch.object(encoding, "MOST_DENSE_CELLS", 0),
        mock.patch.multiple(storage, _FEW_COLUMNS=0, _MOST_BITS=1000),
        mock.patch.object(sources, "_MOST_COPIED", 0),
        mock.patch.object(table, "_BLOCK_STORED", 1000),
    ):
        yield


def signal(rng, X):
    """A noisy function of the first columns' ranks, with about unit spread."""
    ranks = np.argsort(np.argsort(X[:, :3], axis=0, kind="stable"), axis=0) / len(X)
    return np.sin(5 * ranks).sum(axis=1) + rng.normal(0, pick(rng, 0.01, 0.5, 2), len(X))


def classes_from(values, n_classes):
    """Class numbers from 0, of about equal sizes, with none left out."""
    edges = np.quantile(values, np.arange(1, n_classes) / n_classes)
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


@dataclass(frozen=True)
class Case:
    kind: type
    parameters: dict
    X: np.ndarray
    y: np.ndarray
    fit_arguments: dict
    X_new: np.ndarray

    def fit(self, **changes):
        forest = self.kind(**self.parameters | changes)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return forest.fit(self.X, self.y, **self.fit_arguments)


def random_case(seed, most_rows=900, most_trees=7, matrix=awkward_matrix):
    rng = np.random.default_rng(seed)
    n_rows = pick(rng, *(count for count in ROW_COUNTS if count <= most_rows))
    n_features = pick(rng, 1, 2, 3, 5, 9, 17, 70)
    both, categorical = matrix(rng, n_rows + 20, n_features)
    both[n_rows:][rng.random((20, n_features)) < pick(rng, 0, 0.1)] = np.nan
    both = both.astype(pick(rng, np.float32, np.float64), order=pick(rng, "C", "F"))
    X, classify = both[:n_rows], rng.random() < 0.6
    y = signal(rng, X)
    parameters = {
        "n_estimators": int(rng.integers(1, most_trees + 1)),
        "max_features": pick(rng, "sqrt", "sqrt", 1, 0.5, None),
        "max_depth": pick(rng, None, None, None, 1, 4),
        "min_samples_split": pick(rng, 2, 2, 5, 0.2),
        "min_samples_leaf": pick(rng, 1, 1, 1, 3, 0.1),
        "max_leaf_nodes": pick(rng, None, None, None, None, 2, 11),
        "min_impurity_decrease": pick(rng, 0.0, 0.0, 0.0, 0.005),
        "categorical_features": categorical,
        "random_state": int(rng.integers(2**63)),
    }
    if classify:
        y = classes_from(y, pick(rng, 1, 2, 2, 2, 3, 3, 5, 18, 40))
        parameters |= {
            "criterion": pick(rng, "gini", "gini", "entropy", "twoing"),
            "class_weight": pick(rng, None, None, "balanced", "balanced_subsample", {0: 7.5}),
            "voting": pick(rng, "soft", "hard"),
            "cutoff": pick(rng, None, None, rng.uniform(0.1, 1, y.max() + 1)),
        }
    else:
        y = pick(rng, y, y, y.round(), y + 1e9, y * 1e-30, np.exp(5 * y), y * 0)
    # From a generator of their own, so that a seed's other options stay as they are.
    more = np.random.default_rng([seed, 1])
    if more.random() < 0.25 and not classify and y.any():
        y, parameters["criterion"] = (
            pick(more, np.abs(y), np.abs(y) * (y >= np.median(y)) + 0.0),
            "poisson",
        )
        y[np.argmax(y)] += y.max() == 0
    elif more.random() < 0.3 and classify and y.max() <= 1:
        parameters["criterion"] = "hellinger"
    weights = more.integers(0, 4, n_features) ** 3 + np.eye(n_features)[0]
    parameters["feature_weights"] = pick(more, None, None, None, weights)
    parameters["always_split"] = pick(more, None, None, None, more.random(n_features) < 0.2)
    sampling, fit_arguments = _random_sampling(rng, y, classify)
    kind = RandomForestClassifier if classify else RandomForestRegressor
    return Case(kind, parameters | sampling, X, y, fit_arguments, both[n_rows:])


def survival_times(rng, risk):
    """scikit-survival's y, with or without ties, and with few or many rows censored."""
    time = rng.exponential(np.exp(-risk))
    time = pick(rng, time, time.round(1), time.round())
    event = (rng.random(len(time)) < pick(rng, 0.1, 0.6, 1)) | (np.arange(len(time)) == 0)
    return np.asarray(np.rec.fromarrays([event, time], names="event,time"))


VARIANTS = "survival", "outputs", "quantiles", "extra trees"


def variant_case(seed, variant, most_rows=900, most_trees=4, matrix=awkward_matrix):
    """`random_case`, turned into one of another kind of forest."""
    case, rng = random_case(seed, most_rows, most_trees, matrix), np.random.default_rng([seed, 2])
    y, kind = case.y, RandomForestRegressor
    if variant == "extra trees":
        is_regression = case.kind is RandomForestRegressor
        kind = ExtraTreesRegressor if is_regression else ExtraTreesClassifier
        least = {"min_weight_fraction_leaf": pick(rng, 0, 0, 0.01, 0.2)}
        return replace(case, kind=kind, parameters=case.parameters | least)
    if variant == "survival":
        y, kind = survival_times(rng, signal(rng, case.X)), RandomSurvivalForest
    elif variant == "outputs":
        others = [
            signal(rng, case.X[:, ::-1]) * pick(rng, 1, 0, 1e6) for _ in range(pick(rng, 1, 4))
        ]
        y, kind = np.column_stack([y, *others]), pick(rng, kind, kind, ExtraTreesRegressor)
    else:
        y, kind = y + 0.0, RandomForestQuantileRegressor
    known = kind().get_params().keys() - {"criterion", "sampling"}
    if variant == "quantiles" and case.kind is RandomForestRegressor:
        known |= {"criterion"}
    parameters = {name: value for name, value in case.parameters.items() if name in known}
    arguments = case.fit_arguments | {"strata": None}
    return replace(case, kind=kind, parameters=parameters, y=y, fit_arguments=arguments)


def any_case(seed, most_rows=900, most_trees=4):
    """A forest of any kind, on any kind of table."""
    rng = np.random.default_rng([seed, 3])
    matrix, variant = pick(rng, *MATRICES), pick(rng, None, None, None, *VARIANTS)
    if variant is None:
        return random_case(seed, most_rows, most_trees, matrix)
    return variant_case(seed, variant, most_rows, most_trees, matrix)


def _random_sampling(rng, y, classify):
    n_rows = len(y)
    weight = pick(
        rng,
        None,
        None,
        rng.integers(1, 4, n_rows) * 1.0,
        rng.random(n_rows),
        rng.lognormal(0, 8, n_rows),
        rng.random(n_rows) * (np.arange(n_rows) % 3 < 2),
    )
    arguments = {"sample_weight": weight}
    parameters = {
        "bootstrap": pick(rng, True, True, False),
        "sampling": pick(rng, "auto", "plain", "stratified", "balanced"),
    }
    if parameters["sampling"] not in ("auto", "plain") and not (classify and rng.random() < 0.7):
        arguments["strata"] = rng.integers(0, 3, n_rows)
    if rng.random() < 0.25:
        within = arguments.get("strata", y) if rng.random() < 0.5 and classify else 0
        arguments["groups"] = rng.integers(0, n_rows // 3 + 1, n_rows) + n_rows * within
    heavy = weight is not None and weight.max() > 3  # a fraction of their sum is too many draws
    parameters["max_samples"] = None if heavy else pick(rng, None, None, 0.6)
    return parameters, arguments


def trees_of(forest):
    return forest.fitted_forest_.trees


def bootstrap_counts(forest, y):
    """How often each tree of a forest with default sampling drew each row."""
    classes = Labelled(*np.unique(y, return_inverse=True)) if is_classifier(forest) else None
    plan = plan_sampling(len(y), SamplingParameters(), classes=classes)
    return Sampler(NumpyBackend(1), plan, forest.seed_).counts(range(forest.n_estimators))


def assert_same_trees(found, expected):
    for name, field, wanted in zip(expected._fields, found, expected, strict=True):
        assert_array_equal(field, wanted, err_msg=name, strict=True)


def assert_same_forest(found, expected, X, X_for_found=None):
    """The same bits in the trees, in the OOB results, and in leaves and predictions for `X`."""
    X_for_found = X if X_for_found is None else X_for_found
    assert_same_trees(trees_of(found), trees_of(expected))
    for name in OOB_RESULTS:
        assert hasattr(found, name) == hasattr(expected, name), name
        if hasattr(expected, name):
            # As lists, since NaN is unequal to itself inside an array of objects.
            results = (np.asarray(getattr(each, name)).tolist() for each in (found, expected))
            np.testing.assert_equal(*results, err_msg=name)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for name in ("apply", "predict", "predict_proba"):
            if hasattr(expected, name):
                results = getattr(found, name)(X_for_found), getattr(expected, name)(X)
                assert_array_equal(*results, err_msg=name, strict=True)
    assert_allclose(found.feature_importances_, expected.feature_importances_, atol=1e-12)
