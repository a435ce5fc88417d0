"""The metrics of predicted quantities."""

import math
from typing import ClassVar

import numpy as np

from gpuforest.forest.metrics.base import Metric, Metrics, percent, quantity
from gpuforest.forest.metrics.intervals import Estimate


class RegressionMetrics(Metrics):
    """How well a forest predicts a quantity, out of bag or in a test set.

    Print it to see all the metrics with their intervals. They are as scikit-learn defines them.
    With several outputs each is the mean over the outputs, and `rmse` is the root of that `error`.

    Attributes
    ----------
    error, rmse : float
        The mean squared error, and its square root.
    mae : float
        The mean absolute error.
    r2 : float
        R², the share of the target's variance that is explained.
    """

    METRICS: ClassVar = {
        "error": Metric("Mean squared error", quantity, "The mean of the squared misses."),
        "rmse": Metric(
            "Root mean squared error", quantity, "A typical miss, in the target's units."
        ),
        "mae": Metric("Mean absolute error", quantity, "The mean miss, less swayed by large ones."),
        "r2": Metric("Variance explained", percent, "R²: the part of the baseline's error saved."),
    }
    DECISIVE = "r2"
    GUESS = "the mean"

    def _estimate(self) -> dict[str, Estimate]:
        y = self.y.reshape(self.votes.shape)
        misses, shifted = self.votes - y, y - y[0]
        deviations = shifted - shifted.mean(axis=0)  # exactly 0 for a constant
        losses, spread = misses**2, deviations**2
        error = self.units.mean(losses.mean(axis=1))._replace(baseline=spread.mean())
        mae = self.units.mean(np.abs(misses).mean(axis=1))
        found = {
            "error": error,
            "rmse": Estimate(*map(math.sqrt, error)),
            "mae": mae._replace(baseline=np.abs(deviations).mean()),
        }
        if (variances := spread.mean(axis=0)).all():
            left_by_output = losses.mean(axis=0) / variances
            terms = ((losses - left_by_output * spread) / variances).mean(axis=1)
            value = left_by_output.mean()
            left = self.units.positive(value, terms / (value or 1) / self.n_rows)
            found["r2"] = Estimate(1 - left.value, 1 - left.high, 1 - left.low, 0.0)
        return found
