"""The forest for a task, from settings that were typed as text, and its fit."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from gpuforest.estimators.analysis import Analysis
from gpuforest.estimators.forest import RandomForestClassifier, RandomForestRegressor
from gpuforest.estimators.survival import RandomSurvivalForest
from gpuforest.estimators.unsupervised import UnsupervisedForest
from gpuforest.forest.checks import check, check_all, named
from gpuforest.forest.sampling_plan import SamplingParameters
from gpuforest.forest.survival import Survival
from gpuforest.forest.tasks import Classification, Regression
from gpuforest.io.reading.dataset import Dataset
from gpuforest.io.reading.names import not_found
from gpuforest.io.reading.options import TaskName

Forest = RandomForestClassifier | RandomForestRegressor | RandomSurvivalForest | UnsupervisedForest

_KINDS: dict[TaskName | None, type[Forest]] = {
    "classification": RandomForestClassifier,
    "regression": RandomForestRegressor,
    "survival": RandomSurvivalForest,
    None: UnsupervisedForest,
}
_CRITERIA = {"regression": Regression.criteria, "survival": Survival.criteria}
_MOST_TARGETS_KEPT = 100_000  # unasked, since each tree holds most of them
#: Parameters that a run decides by other means.
_RESERVED = {
    "random_state",
    "backend",
    "n_jobs",
    "verbose",
    "warm_start",
    "oob_score",
    "categorical_features",
}
_SETTABLE = {task: sorted(kind().get_params().keys() - _RESERVED) for task, kind in _KINDS.items()}
_BY_CLASS = ("class_weight", "priors", "cutoff", "sampling")


def checked_settings(settings: Mapping[str, Any], *tasks: TaskName | None) -> dict[str, Any]:
    """Settings that suit a forest for one of `tasks`, or for any task, with "none" made None."""
    tasks = tasks or tuple(_KINDS)
    known = sorted({name for task in tasks for name in _SETTABLE[task]})
    for name in settings:
        if name in known:
            continue
        if any(name in names for names in _SETTABLE.values()):
            kinds = " or ".join(task or "unsupervised" for task in tasks)
            raise ValueError(f"{name} is not a parameter of {kinds} forests.")
        raise not_found("parameter", name, known, "the forest's settings")
    values = {
        name: None if value in ("none", "None") else value for name, value in settings.items()
    }
    check_all(values)
    if "criterion" in values:
        criteria = {
            name: None
            for task in tasks
            for name in _CRITERIA.get(str(task), Classification.criteria)
        }
        check("criterion", values["criterion"], named(*criteria))
    sampling: dict[str, Any] = {
        name: values[name] for name in SamplingParameters._fields if name in values
    }
    if SamplingParameters(**sampling).takes_all:
        raise ValueError("Without bootstrap, set max_samples, so that some rows are out of bag.")
    return values


def make_forest(
    task: TaskName | None,
    y: pd.Series | pd.DataFrame | None,
    settings: Mapping[str, Any],
    intervals: bool = False,
    **reserved: Any,
) -> Forest:
    """An unfitted forest. With no task it is unsupervised.

    With `intervals`, a regression forest keeps its targets, unless its settings or size forbid.
    """
    values = checked_settings(settings, task)
    if intervals and task == "regression" and y is not None and not values.get("bias_correction"):
        values.setdefault("keep_targets", len(y) <= _MOST_TARGETS_KEPT)
    for name in _BY_CLASS:
        if isinstance(y, pd.Series) and isinstance(values.get(name), Mapping):
            # The keys of a TOML table are text, and the classes may be numbers.
            labels = {str(label): label for label in y.unique().tolist()}
            values[name] = {labels.get(key, key): value for key, value in values[name].items()}
    return _KINDS[task](**values, **reserved)


def fit_to(forest: Forest, data: Dataset) -> Callable[[], Analysis]:
    """Fit the forest. The function that is returned analyses it, without encoding X again."""
    if isinstance(forest, UnsupervisedForest):
        forest.fit(data.X, groups=data.groups)
        return partial(forest.analyze, data.X, groups=data.groups)
    parameters, executor = forest.checked_parameters(), forest.local_executor()
    rows = forest.read_fit_data(parameters, data.X, data.y, None, data.groups)
    encoded = executor.encode(rows, parameters)
    forest.fit_encoded(executor, encoded, parameters)
    return partial(Analysis, forest, encoded)
