"""Breiman's bagging of trees."""

from collections.abc import Callable, Mapping
from typing import Any

from gpuforest.estimators.forest import ForestClassifier, MeanRegressor
from gpuforest.estimators.saving import public


@public
class BaggingClassifier(ForestClassifier):
    """Bagged classification trees: a forest in which every feature is a candidate at every node.

    The parameters are as in `RandomForestClassifier`. Since no candidates are drawn, there is no
    `max_features`, `feature_weights` or `always_split`.
    """

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        priors: Any = None,
        oob_score: bool | str | Callable[..., float] = True,
        voting: str = "soft",
        cutoff: Any = None,
        costs: Any = None,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())


@public
class BaggingRegressor(MeanRegressor):
    """Bagged regression trees: a forest in which every feature is a candidate at every node.

    The parameters are as in `RandomForestRegressor`. Since no candidates are drawn, there is no
    `max_features`, `feature_weights` or `always_split`.
    """

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 5,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        oob_score: bool | str | Callable[..., float] = True,
        bias_correction: bool = False,
        keep_targets: bool = False,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
