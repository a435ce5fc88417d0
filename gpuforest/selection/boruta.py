"""Boruta (Kursa and Rudnicki): every feature that is more important than chance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from gpuforest.estimators.forest import BaseForest
from gpuforest.estimators.saving import public
from gpuforest.forest.checks import check, count
from gpuforest.selection.procedure import Advance, Selection
from gpuforest.selection.selector import PROPER_FRACTION, Selector
from gpuforest.selection.shadows import with_shadows
from gpuforest.selection.trials import Trials, subseed

DECISIONS = ("tentative", "confirmed", "rejected")
_TENTATIVE, _CONFIRMED, _REJECTED = range(3)
_SHUFFLING, _GROWING = range(2)
_FEWEST_SHADOWS = 5  # the best of fewer is too easy to beat


@public
class BorutaSelector(Selector):
    """Finds every relevant feature, by comparing each with shuffled copies (Boruta).

    Each round adds a shuffled copy of every feature, called its shadow, and grows a forest. A
    feature scores a hit if it is more important than the best shadow. It is confirmed once it has
    clearly more hits than tossing a coin would give, and rejected once it has clearly fewer.

    Parameters
    ----------
    estimator : a gpuforest forest, optional
        As in `BackwardSelector`. The default has 500 trees.
    alpha : float
        The significance level of the tests of the hits, before it is divided by the number of
        features.
    max_iter : int
        The most rounds. A feature that is undecided by then is tentative, and is not selected.
    n_resamples, cv, random_state, verbose
        As in `BackwardSelector`, but by default nothing is resampled and there is no `error_`.

    Attributes
    ----------
    support_ : boolean array
        Whether each feature was confirmed.
    results_ : DataFrame
        A row for each feature, with `selected`, the `decision`, its `hits`, the `rounds` that it
        took part in, its mean `importance` in them and, if there were resamples, `frequency`.
    history_ : DataFrame
        A row for each round, with the importance of the `best_shadow` and the count of each
        decision so far.
    n_iter_ : int
        The number of rounds that were run.
    """

    default_trees = 500
    history_: pd.DataFrame

    def __init__(
        self,
        estimator: BaseForest | None = None,
        *,
        alpha: float = 0.01,
        max_iter: int = 100,
        n_resamples: int = 0,
        cv: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.max_iter = max_iter
        self.n_resamples = n_resamples
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def _procedure(self, trials: Trials) -> "Boruta":
        check("alpha", self.alpha, PROPER_FRACTION)
        check("max_iter", self.max_iter, count(1))
        fewest = int(np.log2(trials.n_features) - np.log2(self.alpha)) + 1
        if self.max_iter < fewest:
            raise ValueError(
                f"No feature can be decided in max_iter={self.max_iter} rounds: with "
                f"{trials.n_features:,} features and alpha={self.alpha:g}, that takes {fewest}."
            )
        return Boruta(self.alpha, int(self.max_iter))

    def _adopt(self, selection: Selection) -> None:
        self.history_ = selection.history
        self.n_iter_ = len(self.history_)


@dataclass(frozen=True)
class Boruta:
    alpha: float
    max_iter: int

    def n_steps(self, n_features: int) -> int:
        return self.max_iter

    def run(self, trials: Trials, seed: int, advance: Advance = int) -> Selection:
        n_features, history = trials.n_features, []
        state, hits, rounds = np.zeros((3, n_features), np.int64)
        total, level = np.zeros(n_features), self.alpha / n_features
        # Rejected features keep their shadows. Otherwise the luckiest of thousands of noise
        # features would be left to face a handful of shadows, and would be confirmed.
        copied = np.arange(max(n_features, _FEWEST_SHADOWS)) % n_features
        for done in range(1, self.max_iter + 1):
            alive = np.flatnonzero(state != _REJECTED)
            shadowed = with_shadows(trials, alive, copied, subseed(seed, _SHUFFLING, done))
            importance = shadowed.importance(subseed(seed, _GROWING, done)).importance
            real, best = importance[: len(alive)], importance[len(alive) :].max()
            hits[alive] += real > max(best, 0)
            rounds[alive] += 1
            total[alive] += real

            tested = np.flatnonzero(state == _TENTATIVE)
            unlikely = bdtr(np.arange(done + 1), done, 0.5) < level  # so few heads, or tails
            state[tested[unlikely[done - hits[tested]]]] = _CONFIRMED
            state[tested[unlikely[hits[tested]]]] = _REJECTED
            history.append((best, *np.bincount(state, minlength=len(DECISIONS))))
            advance(1)
            if not (state == _TENTATIVE).any():
                break
        evidence = {
            "decision": np.array(DECISIONS)[state],
            "hits": hits,
            "rounds": rounds,
            "importance": total / rounds,
        }
        index = pd.RangeIndex(1, len(history) + 1, name="round")
        table = pd.DataFrame(history, index, ["best_shadow", *DECISIONS])
        return Selection(state == _CONFIRMED, evidence, table)
