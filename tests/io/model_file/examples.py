"""A small model of each kind, and further ones for the parts of the format that those lack.

``python -m tests.io.model_file.examples`` adds to `saved` the models that it lacks. The files that
are there must never be written again: they stand for the files that users have.
"""

import json
import pickle
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from gpuforest_kernels.randomness import tree_keys

from gpuforest import load
from gpuforest.forest.depth import DepthScaling
from gpuforest.io.model_file.container import FORMAT
from gpuforest.loading import KINDS as CLASSES

KINDS = {kind.__name__: kind for kind in CLASSES}

FORMATS = {number: Path(__file__).with_name("saved") / f"format-{number}" for number in (1, 2)}
SAVED = FORMATS[FORMAT]

_ROW = np.arange(48)
X = pd.DataFrame(
    {
        "size": np.where(_ROW % 7 == 3, np.nan, _ROW * 29 % 48 / 8),
        "colour": pd.Categorical.from_codes(_ROW * 3 % 5 - 1, ["red", "green", "blue", "grün"]),
        "count": _ROW * _ROW % 11,
    }
)
TARGET = X["size"].fillna(7).to_numpy() + (_ROW * 3 % 5 % 2) * 3 + _ROW % 3 / 4
LABEL = np.array(["low", "mid", "high"])[np.digitize(TARGET, [3, 6])]

PARAMETERS = {
    "RandomForestClassifier": {"min_samples_leaf": 3, "cutoff": {"low": 1, "mid": 2, "high": 1.5}},
    "RandomForestRegressor": {"bias_correction": True},
    "RandomForestQuantileRegressor": {"min_samples_leaf": 3},
    "RandomSurvivalForest": {},
    "ExtraTreesClassifier": {"max_depth": 4},
    "ExtraTreesRegressor": {"max_depth": 4, "bootstrap": True},
    "BaggingClassifier": {"voting": "hard", "costs": {("low", "high"): 4}},
    "BaggingRegressor": {"max_depth": 3, "oob_score": False},
    "DecisionTreeClassifier": {"cv": 3, "prune_on": "cost", "priors": np.array([1, 2, 1])},
    "DecisionTreeRegressor": {},
    "AdaBoostClassifier": {"max_depth": 2},
    "UnsupervisedForest": {"max_depth": 4},
    "ForestImputer": {"max_iter": 2},
}
#: The further models: each one's kind, and its changes to that kind's `PARAMETERS`.
VARIANTS = {
    "kept-targets": (
        "RandomForestRegressor",
        {"bias_correction": False, "keep_targets": True, "criterion": "poisson"},
    ),
    "chosen-candidates": (
        "RandomForestClassifier",
        {"feature_weights": {"size": 3}, "always_split": ["colour"], "oob_score": "accuracy"},
    ),
    "scaled-counts": ("RandomForestClassifier", {}),
    "rough-fill": ("ForestImputer", {"method": "rough"}),
    "nearest-rows": ("ForestImputer", {"method": "proximity", "n_neighbors": 3}),
    "missforest": ("ForestImputer", {}),
}


def target_for(model):
    name = type(model).__name__
    if name == "RandomSurvivalForest":
        return pd.DataFrame({"time": TARGET.round(), "event": _ROW % 4 > 0})
    if name == "ExtraTreesRegressor":
        return np.c_[TARGET, _ROW % 5]
    return TARGET if "Regressor" in name else LABEL


def example(name, **changes):
    """The model of a kind, or one of the `VARIANTS`."""
    kind, own = VARIANTS.get(name, (name, {}))
    model = KINDS[kind](random_state=0, **PARAMETERS[kind] | own)
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=4)
    scaling = DepthScaling.learn(X, ()) if name == "scaled-counts" else None
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.set_params(**changes).fit(scaling.apply(X, name) if scaling else X, target_for(model))
    if scaling:  # as the commands attach it
        model.fitted_forest_ = replace(model.fitted_forest_, depth_scaling=scaling)
    return model


def outputs(model):
    """What the model makes of `X`, as lists."""
    if hasattr(model, "transform"):  # means by proximity agree across machines only to rounding
        return {"transform": model.transform(X).round(9).to_numpy().tolist()}
    methods = (
        "predict",
        "decision_function",
        "apply",
        "predict_cumulative_hazard_function",
    )
    if getattr(model, "keep_targets", True):
        methods += ("predict_interval",)
    if not hasattr(model, "decision_function"):  # a booster's probabilities go through exp
        methods += ("predict_proba",)
    return {
        method: np.asarray(getattr(model, method)(X)).tolist()
        for method in methods
        if hasattr(model, method)
    }


def table_with_holes(n_rows, stream):
    """Columns of many values, of few, and of 3 and 12 levels, with a sixth of the cells missing.

    The numbers depend on no library's generator.
    """
    draws = (tree_keys(stream, 0, n_rows * 12) % np.uint64(3000)).astype(int).reshape(12, n_rows)
    common = draws[0]
    cells = np.c_[
        common + draws[1] // 4,
        draws[2] // 2 - common,
        (common + draws[3]) // 500,
        (common + draws[4] // 3) // 1400,
        (common + draws[5] // 5) // 300 * 5 % 12,
    ]
    return np.where(draws[6:11].T < 500, np.nan, cells).astype(np.float32)


def large_missforest():
    """A missForest imputer grows its forests again for new rows, so its file holds no trees.

    This one's trees have nodes of every size and splits of every kind, so that a change in how any
    of them is found shows in its `large_fills`.
    """
    imputer = KINDS["ForestImputer"](n_estimators=12, categorical_features=[3, 4], random_state=0)
    return imputer.fit(table_with_holes(500, 0))


def large_fills(imputer):
    return imputer.transform(table_with_holes(80, 1)).tolist()


if __name__ == "__main__":
    makers = {name: (partial(example, name), outputs) for name in (*KINDS, *VARIANTS)}
    SAVED.mkdir(exist_ok=True)
    for name, (make, use) in (
        makers | {"large-missforest": (large_missforest, large_fills)}
    ).items():
        if not (path := SAVED / f"{name}.gpf").exists():
            model = make()
            model.save(path)
            path.with_suffix(".json").write_text(json.dumps(use(model)) + "\n")
    if not (path := SAVED / "models.pickle").exists():
        models = {name: load(SAVED / f"{name}.gpf") for name in makers}
        path.write_bytes(pickle.dumps(models))
