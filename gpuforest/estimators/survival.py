"""Random survival forests (Ishwaran, Kogalur, Blackstone and Lauer, 2008)."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from gpuforest_kernels.structures import Array
from sklearn.utils import Tags

from gpuforest.data import check_row_order
from gpuforest.data.device import on_device_of_x, to_host
from gpuforest.estimators.forest import BaseForest
from gpuforest.estimators.saving import public
from gpuforest.forest.concordance import errors_of
from gpuforest.forest.curves import Curves, predict_curves
from gpuforest.forest.survival import Survival


@public
class RandomSurvivalForest(BaseForest):
    """A random forest that predicts the time to an event, when some times are censored.

    y is a frame with the columns `time` and `event`, or scikit-survival's structured array. `event`
    is True if the event was seen at that time, and False if follow-up ended without it.

    Splits maximise the log-rank statistic, and each leaf holds a Kaplan–Meier and a Nelson–Aalen
    curve. `oob_score_` is Harrell's concordance index C, and `oob_error_` is 1 − C.

    The parameters are as in `RandomForestClassifier`, except that the only `criterion` is
    "logrank". By default a node needs six distinct rows to be split, and a leaf needs three.
    """

    task_kind = Survival
    _sections = "survival", "oob"

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "logrank",
        max_features: str | int | float | None = "sqrt",
        feature_weights: Any = None,
        always_split: Any = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 6,
        min_samples_leaf: int | float = 3,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        oob_score: bool | Callable[..., float] = True,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @on_device_of_x
    def predict(self, X: Any) -> Array:
        """A risk score for each row of X. A higher risk means an earlier event.

        It is the row's cumulative hazard, summed over the training event times. Use it to rank
        rows, and do not compare it between models.
        """
        return self._fitted.mean_votes(*self._accept(X))[:, 0]

    @on_device_of_x
    def predict_survival_function(self, X: Any, times: Any = None) -> Curves:
        """Each row's chance of having had no event by each of `times`.

        The result is `.Curves`, an array of [rows, times]. The default times are `unique_times_`.
        """
        return predict_curves(self._fitted, *self._accept(X), times, survival=True)

    @on_device_of_x
    def predict_cumulative_hazard_function(self, X: Any, times: Any = None) -> Curves:
        """Each row's cumulative hazard at each of `times`.

        The result is `.Curves`, an array of [rows, times]. The default times are `unique_times_`.
        """
        return predict_curves(self._fitted, *self._accept(X), times, survival=False)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C: how often, of two rows, the one with the earlier event has the higher risk.

        It is NaN if censoring leaves no two rows that can be compared.
        """
        check_row_order(X, y=y)
        risks = to_host(self.predict(X))
        return float(1 - errors_of(self._fitted.task.read_test(y, len(risks)), risks[None])[0])

    @property
    def unique_times_(self) -> np.ndarray:
        """The distinct times in the training data, both of events and of censoring."""
        return cast(Survival, self._fitted.task).times

    @property
    def is_event_time_(self) -> np.ndarray:
        """Whether the curves may step at each of `unique_times_`."""
        return np.isin(self.unique_times_, self._fitted.task.items)
