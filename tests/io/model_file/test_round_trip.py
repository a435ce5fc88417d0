"""A loaded model is the model that was saved."""

import datetime
import pickle
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import gpuforest
from gpuforest import RandomForestClassifier, RandomForestRegressor, load
from gpuforest.data import Schema
from gpuforest.forest.backends.choice import cuda_problem
from gpuforest.io.model_file import container
from tests.io.model_file.examples import (
    KINDS,
    LABEL,
    SAVED,
    TARGET,
    VARIANTS,
    X,
    example,
    outputs,
)
from tests.support.cases import any_case, assert_same_forest, assert_same_trees, seeds, trees_of
from tests.support.comparison import forecasts, outcome
from tests.support.emulation import emulate_cuda

pytestmark = pytest.mark.filterwarnings("ignore:.*never out of bag")


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.gpf")
        return load(tmp_path / "model.gpf")

    return through_a_file


def assert_identical(found, expected):
    """Equal in type and in value, all the way down."""
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, strict=True)
        assert list(map(type, found.flat)) == list(map(type, expected.flat))
    elif isinstance(expected, pd.Series | pd.DataFrame):
        assert found.equals(expected)
    elif isinstance(expected, dict):
        assert set(map(repr, found)) == set(map(repr, expected))
        for key, value in expected.items():
            assert_identical(found[key], value)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    elif type(expected).__module__.startswith("gpuforest") and not isinstance(expected, Schema):
        assert_identical(vars(found), vars(expected))
    else:
        assert repr(found) == repr(expected)


def test_every_model_with_a_save_method_is_a_kind():
    savers = {name for name in gpuforest.__all__ if hasattr(getattr(gpuforest, name), "save")}
    assert savers <= KINDS.keys()


@pytest.mark.parametrize("name", [*KINDS, *VARIANTS])
def test_every_attribute_comes_back(name, reloaded):
    """This fails when an estimator gains an attribute that the file does not hold."""
    model = example(name)
    # A pickle leaves out what is only a cache.
    assert_identical(*(pickle.loads(pickle.dumps(each)) for each in (reloaded(model), model)))


@pytest.mark.parametrize("seed", seeds(range(60)))
def test_any_forest_comes_back_bit_for_bit(seed, reloaded):
    case = any_case(seed)
    forest = case.fit()
    loaded = reloaded(forest)
    assert_same_forest(loaded, forest, case.X_new)
    assert str(loaded.summary()) == str(forest.summary())
    np.testing.assert_equal(*(outcome(forecasts(each, case)) for each in (loaded, forest)))


def test_a_tree_with_hundreds_of_open_branches_comes_back(reloaded):
    """Each split on the left spine has a split for its right child."""
    row = np.arange(900)
    y = 2.0 ** (row // 3) + (row % 3 == 0) * 2.0 ** (row // 3 - 4)
    tree = gpuforest.DecisionTreeRegressor().fit(row[:, None], y * 4.0 ** (row // 3) / 1e135)
    assert tree.get_depth() > 256
    assert_same_trees(trees_of(reloaded(tree)), trees_of(tree))


def test_a_loaded_forest_is_analysed_and_grown_on(reloaded):
    forest = example("RandomForestClassifier", warm_start=True)
    loaded = reloaded(forest)
    found, expected = (each.analyze(X, LABEL).permutation_importance() for each in (loaded, forest))
    pd.testing.assert_frame_equal(found, expected)
    loaded.set_params(n_estimators=9).fit(X, LABEL)
    assert_same_forest(loaded, example("RandomForestClassifier", n_estimators=9), X)


def test_a_loaded_tree_is_pruned_again(reloaded):
    tree = example("DecisionTreeClassifier")
    loaded = reloaded(tree)
    pd.testing.assert_frame_equal(loaded.pruning_path_, tree.pruning_path_)
    assert reloaded(loaded.prune(0)).rules() == tree.prune(0).rules()


@pytest.mark.parametrize("changes", [{"method": "rough"}, {"use_target": "classification"}])
def test_an_imputer_with_no_forest_or_a_guided_one_comes_back(changes, reloaded):
    imputer = example("ForestImputer", **changes)
    pd.testing.assert_frame_equal(reloaded(imputer).transform(X), imputer.transform(X))


def test_one_tree_of_a_forest_is_saved(reloaded):
    tree = example("RandomForestRegressor").estimators_[2]
    assert outputs(reloaded(tree)) == outputs(tree)


DAYS = pd.date_range("2020-01-01", periods=2)


@pytest.mark.parametrize(
    "labels",
    [
        *(np.array([7, 3], dtype) for dtype in ("i1", ">i4", "u8", "f4", "U9", "S2", "T", "M8[D]")),
        np.array([True, False]),
        np.array([2**70, 1]),
        np.array(["é\n\udc80", ""], object),
        np.array([b"\xff", b"a"], object),
        np.array([Decimal(2), Decimal(1)]),
        DAYS.date,
        DAYS.to_pydatetime(),
        DAYS.tz_localize("UTC"),
        pd.Categorical(["b", "a"]),
        pd.cut([1.0, 2.0], 2),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_classes_keep_their_type(labels, reloaded):
    forest = RandomForestClassifier(2).fit(X, labels[np.arange(48) % 2])
    assert_identical(reloaded(forest).classes_, forest.classes_)


@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": {0: 1.5, np.int64(1): np.float32(2)}, "n_estimators": np.int16(3)},
        {"sampling": {0: 5, 1: 9}, "bootstrap": np.True_, "random_state": 2**70},
        {"cutoff": np.array([0.3, 0.7]), "categorical_features": ("count",)},
        {"cutoff": pd.Series({1: 0.3, 0: 0.7}), "categorical_features": {2}},
        {"costs": {(0, 1): 3.0}, "categorical_features": np.array([False, True, True])},
        {"costs": pd.DataFrame([[0, 2], [1, 0]], [1, 0], [1, 0]), "priors": [0.5, 0.5]},
    ],
)
def test_parameters_keep_their_type(parameters, reloaded):
    forest = RandomForestClassifier(3).set_params(**parameters).fit(X, (TARGET > 5) * 1)
    assert_identical(reloaded(forest).get_params(), forest.get_params())


def test_labels_like_the_formats_own_words_are_only_labels(reloaded):
    y, weights = np.array(["$", "of"] * 24), {"$": 1.0, "of": 2.0}
    forest = RandomForestClassifier(3, class_weight=weights).fit(X.rename(columns={"size": "$"}), y)
    loaded = reloaded(forest)
    assert (loaded.class_weight, loaded.feature_names_in_[0]) == (weights, "$")


def test_code_and_generators_are_replaced_by_their_results(reloaded):
    forest = RandomForestRegressor(
        30, oob_score=lambda truth, guess: 0.25, random_state=np.random.default_rng(0)
    ).fit(X, TARGET)
    loaded = reloaded(forest)
    assert (loaded.oob_score, loaded.oob_score_, loaded.random_state) == (True, 0.25, forest.seed_)
    tree = example("DecisionTreeRegressor", cv=KFold(3))
    assert reloaded(tree).fit(X, TARGET).rules() == tree.rules()


def test_parameters_changed_after_fitting_stay_apart_from_the_fit(reloaded):
    forest = example("RandomForestClassifier").set_params(voting="hard", cutoff=None)
    assert_same_forest(reloaded(forest), forest, X)


def test_a_model_from_a_gpu_predicts_without_one(tmp_path):
    with emulate_cuda() if cuda_problem() else nullcontext():
        example("RandomForestClassifier", backend="cuda").save(tmp_path / "model.gpf")
    loaded = load(tmp_path / "model.gpf")
    assert (loaded.backend, loaded.backend_[:4]) == ("auto", "cuda")
    assert_same_forest(loaded, example("RandomForestClassifier"), X)


def test_a_parameter_newer_than_the_file_takes_its_default(tmp_path):
    document = container.parse(container.read(SAVED / "RandomForestClassifier.gpf"))
    del document["parameters"]["voting"], document["origin"]["parameters"]["costs"]
    container.write(tmp_path / "older.gpf", document)
    assert_same_forest(load(tmp_path / "older.gpf"), load(SAVED / "RandomForestClassifier.gpf"), X)


def test_a_file_is_small_and_the_same_each_time(tmp_path):
    rng = np.random.default_rng(0)
    forest = RandomForestClassifier(50, oob_score=False, random_state=0)
    forest.fit(rng.normal(size=(2000, 9)), rng.integers(0, 3, 2000)).save(tmp_path / "first")
    load(tmp_path / "first").save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (tmp_path / "first").stat().st_size < 14 * forest.n_nodes_


def test_what_cannot_be_saved_is_refused_and_the_earlier_file_kept(tmp_path):
    class Subclass(RandomForestRegressor):
        pass

    (path := tmp_path / "model.gpf").write_bytes(b"earlier")
    times = np.array([datetime.time(1), datetime.time(2)] * 24)
    with pytest.raises(NotFittedError):
        RandomForestRegressor().save(path)
    with pytest.raises(TypeError, match="cannot hold a Subclass"):
        Subclass(2).fit(X, TARGET).save(path)
    with pytest.raises(TypeError, match=r"cannot hold datetime\.time"):
        RandomForestClassifier(2).fit(X, times).save(path)
    with pytest.raises(ValueError, match="voting must be"):
        example("RandomForestClassifier").set_params(voting="loud").save(path)
    assert path.read_bytes() == b"earlier"
