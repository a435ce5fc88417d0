"""Vita (Janitza, Celik and Boulesteix): p-values from the importances that noise gets."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuforest.analysis.significance import FEWEST_FEATURES, LEAST_NULL_SHARE, entropies, p_values
from gpuforest.estimators.forest import BaseForest
from gpuforest.estimators.saving import public
from gpuforest.forest.checks import FLAG, check, count
from gpuforest.forest.folds import deal_folds
from gpuforest.selection.procedure import Advance, Selection
from gpuforest.selection.selector import PROPER_FRACTION, Selector
from gpuforest.selection.trials import Trials, subseed

_HALVING, _GROWING = range(2)


@public
class VitaSelector(Selector):
    """Finds the relevant features of wide data at a chosen false discovery rate (Vita).

    The rows are halved. A forest is grown on each half, and permutation importance is measured on
    the other. The features that score 0 or less show how noise scatters, which gives every feature
    a p-value. So the method needs wide data in which most features are noise.

    Parameters
    ----------
    estimator : a gpuforest forest, optional
        As in `BackwardSelector`. The default has 2,000 trees.
    alpha : float
        The false discovery rate. Features whose adjusted p-value is at most this are selected.
    n_runs : int
        How many times the rows are halved at random. With fewer than 1 / `alpha`, the p-values are
        too coarse for a single relevant feature to pass.
    average : bool
        Score each feature by its mean over all the halvings, and not by the first alone. The
        selection then depends less on the seed, but the p-values are conservative.
    n_resamples, cv, random_state, verbose
        As in `BackwardSelector`, but by default nothing is resampled and there is no `error_`.

    Attributes
    ----------
    support_ : boolean array
        Whether each feature was selected.
    pvalues_, adjusted_pvalues_ : arrays
        Each feature's p-value, and its false discovery rate by Benjamini and Hochberg's method.
    results_ : DataFrame
        A row for each feature, with `selected`, `importance`, `p_value`, `adjusted_p_value` and, if
        there were resamples, `frequency`.
    """

    default_trees = 2000

    def __init__(
        self,
        estimator: BaseForest | None = None,
        *,
        alpha: float = 0.05,
        n_runs: int = 25,
        average: bool = False,
        n_resamples: int = 0,
        cv: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.n_runs = n_runs
        self.average = average
        self.n_resamples = n_resamples
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def _procedure(self, trials: Trials) -> "Vita":
        check("alpha", self.alpha, PROPER_FRACTION)
        check("n_runs", self.n_runs, count(1))
        check("average", self.average, FLAG)
        if not (trials.parameters.feature_weights is trials.parameters.always_split is None):
            raise ValueError(
                "Vita's p-values need every feature to have the same chance of being a candidate. "
                "Leave out feature_weights and always_split, or use BorutaSelector."
            )
        if (n_varying := np.count_nonzero(entropies(trials.data))) < FEWEST_FEATURES:
            warnings.warn(
                f"Vita learns what noise looks like from the features, and the {n_varying} that "
                "vary are too few for reliable p-values. BorutaSelector suits narrow data.",
                stacklevel=3,
            )
        return Vita(self.alpha, int(self.n_runs), bool(self.average))

    def _adopt(self, selection: Selection) -> None:
        self.pvalues_ = selection.evidence["p_value"]
        self.adjusted_pvalues_ = selection.evidence["adjusted_p_value"]
        scores = selection.evidence["importance"]
        scores = scores[scores != 0]  # or constant features would pass for noise
        if len(scores) >= FEWEST_FEATURES and (share := np.mean(scores < 0)) < LEAST_NULL_SHARE:
            warnings.warn(
                f"Only {share:.0%} of the features in use score below 0, too few for reliable "
                "p-values. Either most features matter, or related rows need groups.",
                stacklevel=3,
            )


@dataclass(frozen=True)
class Vita:
    alpha: float
    n_runs: int
    average: bool

    def n_steps(self, n_features: int) -> int:
        return 2 * self.n_runs

    def run(self, trials: Trials, seed: int, advance: Advance = int) -> Selection:
        runs = np.array(
            [hold_out_importance(trials, subseed(seed, run), advance) for run in range(self.n_runs)]
        )
        # The null describes the score of one halving. A mean of several varies less.
        importance = runs.mean(axis=0) if self.average else runs[0].copy()
        p_value, adjusted = p_values(importance, runs, entropies(trials.data))
        evidence = {"importance": importance, "p_value": p_value, "adjusted_p_value": adjusted}
        return Selection(adjusted <= self.alpha, evidence)


def hold_out_importance(trials: Trials, seed: int, advance: Advance = int) -> np.ndarray:
    """Grow a forest on each half of the rows, and permute in the other half."""
    if not trials.response.units.any():  # a resample that drew a single group
        return np.zeros(trials.n_features)
    fold = deal_folds(2, trials.response, subseed(seed, _HALVING))[0]
    halves, total = [trials.rows(rows) for rows in fold], np.zeros(trials.n_features)
    for side, half in enumerate(halves):
        total += half.importance(subseed(seed, _GROWING, side), halves[1 - side]).importance
        advance(1)
    return total / 2
