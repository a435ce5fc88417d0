"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from collections.abc import Callable, Mapping
from typing import Any

from gpuforest.estimators.forest import ForestClassifier, ForestRegressor
from gpuforest.estimators.saving import public


@public
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees that predict a class.

    A random forest searches each candidate feature for its best threshold. Here each candidate gets
    one threshold at random, and the best of those splits is taken.

    Parameters that are not listed here are as in `RandomForestClassifier`.

    Parameters
    ----------
    bootstrap : bool
        False by default, so that every tree gets every row. Out-of-bag results, and the analyses
        that rest on them, need True or a `max_samples`.
    min_weight_fraction_leaf : float
        The smallest share of a tree's total weight that a leaf may have. With no sampling, weights
        change little unless the leaves are kept from becoming pure in this or another way.
    """

    random_cuts = True

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "gini",
        max_features: str | int | float | None = "sqrt",
        feature_weights: Any = None,
        always_split: Any = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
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
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees that predict one quantity or several.

    The method, `bootstrap` and `min_weight_fraction_leaf` are as in `ExtraTreesClassifier`, and the
    other parameters are as in `RandomForestRegressor`. By default every feature is a candidate at
    each node, and the trees are grown in full on every row.
    """

    random_cuts = True

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "squared_error",
        max_features: str | int | float | None = 1.0,
        feature_weights: Any = None,
        always_split: Any = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        oob_score: bool | str | Callable[..., float] = True,
        bias_correction: bool = False,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
