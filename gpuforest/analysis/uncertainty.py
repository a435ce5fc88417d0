"""How sure the predictions are: their standard errors, and intervals for the targets."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest.analysis.context import AnalysisContext
from gpuforest.analysis.forecasts import COVERAGE, out_of_bag_quantiles
from gpuforest.analysis.jackknife import prediction_variances
from gpuforest.analysis.permutation import require_oob
from gpuforest.forest.checks import FLAG, NONE, check, count, real
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.quantiles import Quantiles, calibrated_interval


class UncertaintyMethods(AnalysisContext):
    def standard_errors(self, X: Any, calibrate: bool = True) -> pd.Series | pd.DataFrame:
        """How much each row's prediction would vary if the forest had other training samples.

        The method is the infinitesimal jackknife, in which a group of training rows counts as one
        observation. It leaves out the forest's bias and the noise in the target, so use
        ``predict_interval`` for a range that holds the true value.

        Parameters
        ----------
        X : table
            The rows whose predictions are in question.
        calibrate : bool
            With few trees, the raw variances are noisy and may be negative. So by default the rows'
            estimates are shrunk towards one another by empirical Bayes. False gives the raw values,
            with NaN where the variance is negative.

        Returns
        -------
        Series or DataFrame
            The standard error of each row's predicted value or risk. For classes or several
            outputs, there is a column for each.
        """
        check("calibrate", calibrate, FLAG)
        if self.real is not None:
            raise ValueError("An unsupervised forest makes no predictions to give the errors of.")
        require_oob(self.job)
        table = self.fitted.conform(X)
        variances = prediction_variances(self.job, self.fitted, table, calibrate)
        errors = np.sqrt(np.where(variances < 0, np.nan, variances))
        if self.task.n_shares:
            return pd.DataFrame(errors, table.index, self.task.vote_names)
        return pd.Series(errors[:, 0], table.index, name="std_error")

    def prediction_intervals(
        self, coverage: float = COVERAGE, max_rows: int | None = None
    ) -> pd.DataFrame:
        """What ``predict_interval`` gives for each training row, out of bag.

        Parameters
        ----------
        coverage : float
            The share of the rows whose true value should lie within their interval.
        max_rows : int, optional
            Compute intervals for only a random sample of this many rows. The others get NaN.

        Returns
        -------
        DataFrame
            The `lower` and `upper` end of each row's interval.
        """
        check("max_rows", max_rows, count(1), NONE)
        levels, margins = interval_rule(self.fitted, coverage)
        n_rows = len(self.counted_rows)
        rows = np.sort(np.random.default_rng(self.job.sampler.seed).permutation(n_rows)[:max_rows])
        ends = np.full((n_rows, 2), np.nan)
        ends[rows] = out_of_bag_quantiles(self.job, self.trees, rows, levels) + margins
        return self._row_table(ends, ["lower", "upper"])


def has_intervals(forest: FittedForest) -> bool:
    scores = forest.oob
    is_scored = not isinstance(scores, str) and bool(np.isfinite(scores.error))
    return is_scored and isinstance(forest.task, Quantiles)


def interval_rule(forest: FittedForest, coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """The levels of the two quantiles that give this coverage, and what is added to each."""
    check("coverage", coverage, real("a number between 0 and 1", lambda share: 0 < share < 1))
    if not isinstance(forest.task, Quantiles):
        raise ValueError(
            "Intervals need leaves that keep their targets. Fit a RandomForestRegressor with "
            "keep_targets=True, or a RandomForestQuantileRegressor."
        )
    if isinstance(scores := forest.oob, str):
        raise ValueError(
            f"An interval is calibrated out of bag, but {scores}. For plain quantiles, use "
            "RandomForestQuantileRegressor's predict(X, quantiles=[0.05, 0.95])."
        )
    assert scores.nonconformity is not None
    level, margin = calibrated_interval(scores.nonconformity, coverage)
    return np.array([level, 1 - level]), np.array([-margin, margin])
