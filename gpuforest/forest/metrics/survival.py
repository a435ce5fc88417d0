"""The metrics of predicted risks and survival curves.

A censored row's fate at a later time is unknown. So at each time the others are weighted by the
inverse of their chance of being uncensored, which is the Kaplan–Meier estimate from the same rows.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gpuforest.forest.metrics.base import Metric, Metrics, decimals, percent
from gpuforest.forest.metrics.intervals import Estimate
from gpuforest.forest.survival import kaplan_meier

_N_TIMES = 17  # every fifth percentile of the event times, from the 10th to the 90th


class RiskMetrics(Metrics):
    """`concordance` (Harrell's C), `error` (1 − C) and `auc`, as scikit-survival defines them."""

    METRICS: ClassVar = {
        "concordance": Metric(
            "Concordance",
            decimals,
            "Harrell's C: of two samples, how often the earlier event has the higher risk.",
        ),
        "error": Metric("Pairs out of order", percent, "1 − C."),
        "auc": Metric(
            "Time-dependent AUC",
            decimals,
            "How well the risk parts those with an event by a time from the rest, over all times.",
        ),
    }
    DECISIVE = "concordance"
    GUESS = "the same risk and the same curve"

    @cached_property
    def times(self) -> np.ndarray:
        """The times over which the AUC and the Brier score are averaged.

        Some rows are still followed after each of them.
        """
        time, events = self.y[:, 0], self.y[self.y[:, 1] > 0, 0]
        levels = np.linspace(0.1, 0.9, _N_TIMES)
        times = np.unique(np.quantile(events, levels, method="lower")) if len(events) else events
        return times[times < time.max()]

    @property
    def by_time(self) -> pd.DataFrame:
        """A row for each of `times`, with the `auc` and any `brier` score at that time."""
        return pd.DataFrame({"auc": self._auc_by_time[0]}, pd.Index(self.times, name="time"))

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows that have had an event by each time, and of those that outlast it."""
        time, is_event, times = self.y[:, 0], self.y[:, 1] > 0, self.times[:, None]
        uncensored = kaplan_meier(time, ~is_event, np.r_[time, self.times], events_first=False)
        inverse = 1 / np.where(uncensored > 0, uncensored, np.inf)
        own, at_times = np.split(inverse, [len(time)])
        return own * (is_event & (time <= times)), at_times[:, None] * (time > times)

    @cached_property
    def _auc_by_time(self) -> tuple[np.ndarray, np.ndarray]:
        """The AUC at each time, and each row's influence on it."""
        rank = np.unique(self.votes[:, 0], return_inverse=True)[1]
        aucs, influence = np.empty(len(self.times)), np.empty((len(self.times), self.n_rows))
        for at, both in enumerate(zip(*self._weights, strict=True)):
            cases, controls = (weights / weights.sum() for weights in both)
            case_rank, control_rank = (np.bincount(rank, each) for each in (cases, controls))
            above_controls = (np.cumsum(control_rank) - control_rank / 2)[rank]
            below_cases = 1 - (np.cumsum(case_rank) - case_rank / 2)[rank]
            aucs[at] = auc = cases @ above_controls
            influence[at] = cases * (above_controls - auc) + controls * (below_cases - auc)
        return aucs.clip(0, 1), influence

    def _estimate(self) -> dict[str, Estimate]:
        n_events, found = int(self.y[:, 1].sum()), dict[str, Estimate]()
        if not len(self.times) and np.isnan(self.task.errors(self.y, self.votes, self.y)[0]):
            return found
        losses = self.task.losses(self.y, self.votes[:, 0])
        value = float(np.clip(losses.mean(), 0, 1))
        error = self.units.proportion(value, (losses - value) / self.n_rows, n_events, np.inf)
        found["error"] = error._replace(baseline=0.5)
        found["concordance"] = Estimate(1 - error.value, 1 - error.high, 1 - error.low, 0.5)
        if len(self.times):
            shares = -np.diff(self._surviving, prepend=1) / (1 - self._surviving[-1])
            auc, influence = (shares @ each for each in self._auc_by_time)
            estimate = self.units.proportion(min(auc, 1.0), influence, n_events, np.inf)
            found["auc"] = estimate._replace(baseline=0.5)
        return found

    @cached_property
    def _surviving(self) -> np.ndarray:
        return kaplan_meier(self.y[:, 0], self.y[:, 1] > 0, self.times)


class SurvivalMetrics(RiskMetrics):
    """How well a forest predicts times to an event, out of bag or in a test set.

    Print it to see all the metrics with their intervals. They are as scikit-survival defines them.

    Attributes
    ----------
    concordance, error : float
        Harrell's C, which is how often the earlier of two events has the higher risk, and 1 − C.
    auc : float
        The time-dependent AUC, averaged over `times`.
    brier : float
        The integrated Brier score of the survival curves. Lower is better.
    """

    METRICS: ClassVar = RiskMetrics.METRICS | {
        "brier": Metric(
            "Integrated Brier score", decimals, "The mean squared miss of the chances of survival."
        ),
    }

    def __init__(self, *given: Any, curves: Callable[[np.ndarray], np.ndarray]) -> None:
        """`curves` gives every row's chance of survival at some times."""
        super().__init__(*given)
        self._chances = np.empty((0, self.n_rows))
        if self.n_rows and len(self.times):
            self._chances = np.asarray(curves(self.times))[self.scored].T

    @property
    def by_time(self) -> pd.DataFrame:
        return super().by_time.assign(brier=self._brier_losses(self._chances).mean(axis=1))

    def of_rows(self, rows: np.ndarray) -> RiskMetrics:  # type: ignore[override]
        """The metrics of some of the rows, given as positions or a mask.

        The result has no Brier score, which would need the curves at other times.
        """
        whole = RiskMetrics(self.task, *self.given)
        whole.is_test_set = self.is_test_set
        return whole.of_rows(rows)

    def _brier_losses(self, chances: np.ndarray) -> np.ndarray:
        failed, surviving = self._weights
        return failed * chances**2 + surviving * (1 - chances) ** 2

    def _estimate(self) -> dict[str, Estimate]:
        found, times = super()._estimate(), self.times

        def over_time(chances: np.ndarray) -> np.ndarray:
            losses = self._brier_losses(chances)
            return (
                np.trapezoid(losses, times, axis=0) / np.ptp(times) if times[1:].size else losses[0]
            )

        if len(times):
            baseline = over_time(self._surviving[:, None]).mean()
            found["brier"] = self.units.mean(over_time(self._chances), 1)._replace(
                baseline=baseline
            )
        return found
