"""Backward elimination (Díaz-Uriarte and Alvarez de Andrés): a small set that predicts well."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.estimators.forest import BaseForest
from gpuforest.estimators.saving import public
from gpuforest.forest.checks import NON_NEGATIVE, NONE, check, count
from gpuforest.selection.procedure import Advance, Selection
from gpuforest.selection.selector import PROPER_FRACTION, Selector
from gpuforest.selection.trials import Trials, subseed

_RANKING, _REFITTING = range(2)


@public
class BackwardSelector(Selector):
    """Finds a small set of features that predicts well, by backward elimination.

    One forest ranks the features by permutation importance. Each round then drops the weakest and
    grows a new forest. The smallest set that predicts about as well as the best is kept.

    Parameters
    ----------
    estimator : a gpuforest forest, optional
        Gives the parameters, including the number of trees, of every forest that is grown. It is
        not itself fitted or changed. The default has 2,000 trees, and suits the kind of y.
    n_ranking_trees : int, optional
        The trees of the forest that ranks the features. By default, 2.5 times the estimator's.
    drop : float
        The share of the remaining features that each round drops.
    min_features : int
        The size of the smallest set to try.
    n_std_errors : float
        Keep the smallest set whose out-of-bag error is within this many standard errors of the
        lowest. In classification the tolerance is widened if the lowest error is far below the
        error with all the features.
    n_resamples : int
        How many times to repeat the whole selection, in order to estimate `error_`. 0 skips that,
        unless `cv` is set.
    cv : int, optional
        Estimate the error by repeated cross-validation with this many folds. By default it is
        estimated by the .632+ bootstrap.
    random_state : int or NumPy generator, optional
        The seed. By default, the estimator's.
    verbose : int
        1 always shows a progress bar. By default it appears only for a long fit at a terminal.

    Attributes
    ----------
    support_ : boolean array
        Whether each feature was selected.
    results_ : DataFrame
        A row for each feature, with `selected`, `importance`, `rank` and, if there were resamples,
        the `frequency` with which they selected it.
    path_ : DataFrame
        A row for each round, with `n_features`, `oob_error`, `std_error` and `chosen`. These errors
        are too low, because the ranking saw the same rows. Report `error_`.
    seed_ : int
        The seed that was used.
    """

    default_trees = 2000
    path_: pd.DataFrame

    def __init__(
        self,
        estimator: BaseForest | None = None,
        *,
        n_ranking_trees: int | None = None,
        drop: float = 0.2,
        min_features: int = 2,
        n_std_errors: float = 1.0,
        n_resamples: int = 200,
        cv: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_ranking_trees = n_ranking_trees
        self.drop = drop
        self.min_features = min_features
        self.n_std_errors = n_std_errors
        self.n_resamples = n_resamples
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def _procedure(self, trials: Trials) -> "Elimination":
        check("n_ranking_trees", self.n_ranking_trees, count(1), NONE)
        check("drop", self.drop, PROPER_FRACTION)
        check("min_features", self.min_features, count(1))
        check("n_std_errors", self.n_std_errors, NON_NEGATIVE)
        n_trees = self.n_ranking_trees or int(trials.parameters.n_estimators) * 5 // 2
        return Elimination(int(n_trees), self.drop, int(self.min_features), self.n_std_errors)

    def _adopt(self, selection: Selection) -> None:
        self.path_ = selection.history


@dataclass(frozen=True)
class Elimination:
    n_ranking_trees: int
    drop: float
    min_features: int
    n_std_errors: float

    def sizes(self, n_features: int) -> list[int]:
        sizes = [n_features]
        while (size := sizes[-1]) > self.min_features:
            sizes.append(max(self.min_features, size - max(1, round(size * self.drop))))
        return sizes

    def n_steps(self, n_features: int) -> int:
        return 1 + len(self.sizes(n_features))

    def run(self, trials: Trials, seed: int, advance: Advance = int) -> Selection:
        ranking, usable = trials.but(n_estimators=self.n_ranking_trees), trials.usable
        importance = ranking.importance(subseed(seed, _RANKING)).importance
        order = np.lexsort((-importance, ~usable))
        advance(1)
        sizes, estimates = self.sizes(int(usable.sum())), []
        for size in sizes:
            # Every round has the same bags, so that its error differs only through its features.
            estimates.append(trials.columns(order[:size]).oob_error(subseed(seed, _REFITTING)))
            advance(1)
        error, std_error = np.array(estimates).T
        best = np.flatnonzero(error == error.min())[-1]
        uncertainty = std_error[best]
        if trials.response.task.n_classes:
            # Noise features often bring the rate, and so its standard error, down to 0. The rate
            # with all the features is free of that bias. So its standard error is used instead, as
            # far as a large fall from it suggests that the least rate is too low.
            uncertainty = max(uncertainty, min(std_error[0], (error[0] - error[best]) / 4))
        last = np.flatnonzero(error <= error[best] + self.n_std_errors * uncertainty)[-1]
        path = pd.DataFrame({"n_features": sizes, "oob_error": error, "std_error": std_error})
        path["chosen"] = path.index == last
        rank = np.argsort(order) + 1
        return Selection(rank <= sizes[last], {"importance": importance, "rank": rank}, path)
