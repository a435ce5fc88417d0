"""Quantile regression forests (Meinshausen, 2006), and prediction intervals from them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gpuforest_kernels.structures import Array

from gpuforest.data.device import on_device_of_x, to_host
from gpuforest.estimators.forest import IntervalRegressor
from gpuforest.estimators.saving import public
from gpuforest.forest.quantiles import Quantiles


@public
class RandomForestQuantileRegressor(IntervalRegressor):
    """A random forest that predicts the median of y, or any other quantile.

    Each leaf keeps its training targets, which together give the distribution of y for a new row.
    The out-of-bag results and the analyses are those of the mean, as in `RandomForestRegressor`.

    The parameters are also as in `RandomForestRegressor`, with two other defaults that give sharper
    quantiles: 70% of the features are candidates at each node, and a node needs only three distinct
    rows to be split.
    """

    task_kind = Quantiles
    _sections = "quantiles", "oob"

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "squared_error",
        max_features: str | int | float | None = 0.7,
        feature_weights: Any = None,
        always_split: Any = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 3,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        oob_score: bool | str | Callable[..., float] = True,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    @on_device_of_x
    def predict(self, X: Any, quantiles: Any = 0.5) -> Array:
        """The predicted median, or other quantiles, of each row's target.

        A quantile is always one of the training targets: the first at which the row's cumulative
        distribution reaches the level.

        Parameters
        ----------
        X : table
            The rows to predict.
        quantiles : float, list of floats, or "mean"
            Levels from 0 to 1, such as ``[0.1, 0.5, 0.9]``. "mean" gives the mean, as
            `RandomForestRegressor` would.

        Returns
        -------
        array of [rows] or, for a list of levels, of [rows, quantiles]
            The predictions.
        """
        if isinstance(quantiles, str) and quantiles == "mean":
            return super().predict(X)
        try:
            levels = np.array(to_host(quantiles), np.float64)
        except (TypeError, ValueError):
            levels = np.empty(0)
        if levels.ndim > 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(
                f"quantiles must be from 0 to 1, a list of such, or 'mean'; got {quantiles!r}."
            )
        found = self._fitted.quantiles(*self._accept(X), levels.ravel())
        return found if levels.ndim else found[:, 0]
