"""The AdaBoost estimator."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from gpuforest_kernels.structures import Array

from gpuforest.data import check_row_order
from gpuforest.data.device import (
    array_module,
    is_device_array,
    on_device_of,
    on_device_of_x,
    to_host,
)
from gpuforest.estimators.base import Classifier, accuracy
from gpuforest.estimators.ensemble import BaseEnsemble
from gpuforest.estimators.saving import public
from gpuforest.forest.backends.recovery import with_fallback
from gpuforest.forest.boosting import boost
from gpuforest.forest.fitted import Boosting
from gpuforest.forest.weighted_voting import class_margins, decision_scores


@public
class AdaBoostClassifier(Classifier, BaseEnsemble):
    """AdaBoost: small trees in sequence, each of which concentrates on the last one's mistakes.

    With three classes or more, the method is SAMME. Parameters that are not listed here are as in
    `RandomForestClassifier`.

    Parameters
    ----------
    n_estimators : int
        The most trees. Boosting ends early at a tree that makes no mistakes, or at one that is no
        better than guessing.
    learning_rate : float
        Multiplies each tree's weight in the vote. A lower rate needs more trees.
    max_depth : int or None
        The depth of each tree. The default of 1 gives trees of a single split, called stumps.
    """

    _sections = "classes", "rounds"

    def __init__(
        self,
        n_estimators: int = 50,
        *,
        learning_rate: float = 1.0,
        criterion: str = "gini",
        max_features: str | int | float | None = None,
        max_depth: int | None = 1,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. If this fails, an earlier fit is left as it was.

        X and y are as in `RandomForestClassifier.fit`. `sample_weight` gives the rows' weights for
        the first tree, which are equal by default. Returns the fitted model.
        """
        parameters, executor = self.checked_parameters(), self.local_executor()
        rows = self.read_fit_data(parameters, X, y, sample_weight)
        data = executor.encode(rows, parameters, n_steps=parameters.n_estimators)
        seeded = parameters.seeded()
        self.fitted_forest_ = with_fallback(
            data.backend, lambda on: boost(data.on(on), seeded, executor)
        )
        return self

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each tree's weight in the vote."""
        return self._boosting.weight.copy()

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each tree's weighted error when it was grown."""
        return self._boosting.error

    @on_device_of_x
    def predict(self, X: Any) -> Array:
        """The class that wins each row's weighted vote. A tie goes to the first in `classes_`."""
        return self._labels(self._shares(X))

    @on_device_of_x
    def decision_function(self, X: Any) -> Array:
        """Each class's share of the weighted vote, minus the mean share of the other classes.

        The result is [rows, classes]. With two classes it is one number for each row, from −2 to 2,
        which is positive if the second class wins.
        """
        return decision_scores(self._shares(X))

    @on_device_of_x
    def predict_proba(self, X: Any) -> Array:
        """A score from 0 to 1 for each class, as [rows, classes].

        It is a softmax of the votes, as in scikit-learn. It ranks the rows well, but should not be
        read as a calibrated probability.
        """
        return _probabilities(self._shares(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield the result of `predict` after the first tree, the first two, and so on."""
        return self._stages(X, self._labels)

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Yield the result of `decision_function` after each tree."""
        return self._stages(X, decision_scores)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yield the result of `predict_proba` after each tree."""
        return self._stages(X, _probabilities)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy after each tree. Without weights, `error_curve` is much faster."""
        check_row_order(X, y=y, sample_weight=sample_weight)
        for labels in self.staged_predict(X):
            yield accuracy(y, labels, sample_weight)

    @property
    def _boosting(self) -> Boosting:
        assert self._fitted.boosting is not None
        return self._fitted.boosting

    def _shares(self, X: Any) -> Array:
        return self._fitted.votes(*self._accept(X)) / self._boosting.weight.cumsum()[-1]

    def _labels(self, shares: Array) -> Array:
        return self._fitted.task.as_given(shares.argmax(axis=1))

    def _stages(self, X: Any, finish: Callable[[Array], Array]) -> Iterator[Array]:
        """`finish` of the shares after each tree. The caller's device is current at each yield."""
        leaves, trees, weights = self.apply(X), self._fitted.trees, self._boosting.weight
        xp = array_module(is_device_array(leaves))
        with on_device_of(leaves):
            votes, rows = xp.zeros((len(leaves), self.n_classes_)), xp.arange(len(leaves))
            values = xp.asarray(trees.value)
        for tree, total in enumerate(weights.cumsum().tolist()):
            with on_device_of(leaves):
                chosen = values[int(trees.node_start[tree]) :][leaves[:, tree]].astype(np.int64)
                votes[rows, chosen] += float(weights[tree])
                stage = finish(votes / total)
            yield stage


def _probabilities(shares: Array) -> Array:
    # On the host, since each library's exponential rounds in its own way.
    odds = np.exp(class_margins(to_host(shares)) / max(shares.shape[1] - 1, 1))
    return array_module(is_device_array(shares)).asarray(odds / odds.sum(axis=1, keepdims=True))
