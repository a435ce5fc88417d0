"""Reading a saved model of any kind."""

import os
from typing import Any

from gpuforest.estimators.bagging import BaggingClassifier, BaggingRegressor
from gpuforest.estimators.boosting import AdaBoostClassifier
from gpuforest.estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from gpuforest.estimators.forest import RandomForestClassifier, RandomForestRegressor
from gpuforest.estimators.quantiles import RandomForestQuantileRegressor
from gpuforest.estimators.saving import Saveable, from_document
from gpuforest.estimators.survival import RandomSurvivalForest
from gpuforest.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from gpuforest.estimators.unsupervised import UnsupervisedForest
from gpuforest.imputation import ForestImputer
from gpuforest.io.model_file import container
from gpuforest.io.model_file.fields import CheckedFields

#: The kinds of model that a file may hold. Their names are part of the format.
KINDS: tuple[type[Saveable], ...] = (
    RandomForestClassifier,
    RandomForestRegressor,
    RandomForestQuantileRegressor,
    RandomSurvivalForest,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    BaggingClassifier,
    BaggingRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    AdaBoostClassifier,
    UnsupervisedForest,
    ForestImputer,
)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that was written by its `save` method, or by a command.

    Unlike a pickle, the file cannot run code when it is opened.

    Parameters
    ----------
    path : path
        The model file, such as ``results/model.gpf``.

    Returns
    -------
    estimator
        The fitted model, of the class that was saved.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or needs a newer gpuforest.
    """
    contents = container.read(path)
    try:
        return from_document(CheckedFields(container.parse(contents)), KINDS)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{os.fspath(path)} is not a valid model file: {error}") from error
