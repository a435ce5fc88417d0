"""95% intervals from each row's *influence*: its term in the sum that is an estimate's own error.

The influence of a row on a mean is its deviation over the number of rows. Rows of one group err
together, so their influences are added before they are squared (the cluster-robust variance).
Nothing is resampled, so an interval costs one pass and has no seed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))  #: The standard errors on each side of a 95% interval.
_LEAST_FREEDOM = 6  # with many units: the intervals' own skew already allows for rare mistakes


class Estimate(NamedTuple):
    """A metric, its 95% interval, and its value for the best prediction that ignores X."""

    value: float
    low: float
    high: float
    baseline: float = math.nan

    @property
    def std_error(self) -> float:
        return (self.high - self.low) / (2 * Z)


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


class Units:
    """The independent observations among some rows: each group, or else each row.

    Variances are multiplied by `dependence`, which is above 1 if the units do bear on one another.
    """

    def __init__(
        self, n_rows: int, groups: np.ndarray | None = None, dependence: float = 1
    ) -> None:
        self.n_rows, self.dependence = n_rows, dependence
        self.groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        self.count = n_rows if self.groups is None else int(self.groups.max(initial=-1)) + 1

    def take(self, rows: np.ndarray) -> "Units":
        """Those among the rows in a mask."""
        groups = None if self.groups is None else self.groups[rows]
        return Units(int(np.count_nonzero(rows)), groups, self.dependence)

    def rate(self, hits: np.ndarray) -> Estimate:
        """The share of true values. With no groups the interval is Wilson's."""
        if not len(hits):
            return UNDEFINED
        value = np.count_nonzero(hits) / len(hits)
        return self.proportion(value, (hits - value) / len(hits), self.count, self.n_rows)

    def proportion(
        self, value: float, influence: np.ndarray, n_units: float, n_rows: float
    ) -> Estimate:
        """Wilson's interval, for the number of independent rows that would vary as much.

        That is at most `n_rows`. If no variation is seen, as with no mistakes, it is `n_units`.
        """
        variance, quantile = self._variance(influence)
        size = min(value * (1 - value) / variance, n_rows) if variance > 1e-20 else n_units
        pull = (Z if self.count == self.n_rows else quantile) ** 2 / size
        if not math.isfinite(pull):
            return Estimate(value, 0.0, 1.0)
        middle = (value + pull / 2) / (1 + pull)
        reach = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
        low, high = max(middle - reach, 0.0), min(middle + reach, 1.0)
        return Estimate(value, min(low, value), max(high, value))

    def mean(self, losses: np.ndarray, most: float = math.inf) -> Estimate:
        """The mean of numbers from 0 to `most`."""
        value = float(losses.mean())
        estimate = self.positive(value, (losses / (value or 1) - bool(value)) / len(losses))
        return estimate._replace(high=min(estimate.high, most))

    def positive(self, value: float, influence_on_log: np.ndarray) -> Estimate:
        """An interval that is symmetric on a log scale, as suits losses, which are skewed."""
        if self.count < 2:
            return Estimate(value, 0.0, math.inf)
        variance, quantile = self._variance(influence_on_log)
        factor = math.exp(min(quantile * math.sqrt(variance), 50))
        return Estimate(value, value / factor, value * factor)

    def _variance(self, influence: np.ndarray) -> tuple[float, float]:
        """The variance, and the quantile of Student's t that allows for its own uncertainty.

        The degrees of freedom are Satterthwaite's, which are few if a few units decide the sum.
        """
        is_grouped = self.groups is not None and self.count < self.n_rows
        squares = (
            np.bincount(np.asarray(self.groups), influence) if is_grouped else influence
        ) ** 2
        total, freedom = float(squares.sum()), self.count - 1.0
        if not freedom:
            return total, math.inf
        if (unevenness := float(np.sum((squares / (total or 1)) ** 2)) - 1 / self.count) > 0:
            freedom = min(freedom, max(2 / unevenness, _LEAST_FREEDOM))
        inflation = self.count / (self.count - 1) if is_grouped else 1
        return total * inflation * self.dependence, float(stdtrit(freedom, 0.975))
