"""Whether a forest has enough trees: its error has settled, and its top features would recur.

Everything here is worked out on the host from exact sums, so every backend stops at the same tree.
"""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from gpuforest_kernels.structures import Trees
from gpuforest_kernels.trees import select
from scipy.linalg import hadamard

from gpuforest.analysis.permutation import LossIncreases, loss_increases
from gpuforest.forest.evaluation import Evaluator
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.growth import GrowthJob, cells_per_tree
from gpuforest.forest.metrics import metrics_kind

FEW_TREES = 50  #: Below which a curve is too short to be called flat.
ENOUGH_SHARED = 0.8  #: Of the top features, between two halves of a forest.

# The caps of n_estimators="auto": on the trees, on the cells that growing them visits, and on trees
# times rows, which the forest's size follows.
MOST_TREES, _MOST_CELLS, _MOST_ROWS = 64_000, 1e10, 1e7
#: Lower, as a second forest is grown for the baseline, and the map settles long before the ranking.
MOST_UNSUPERVISED_TREES = 4000

_MOST_TOP = 20
_LEAST_PART = 0.05  # of the best feature's importance, below which a feature's place is of no note
_CONTENDERS = 1000  # the best features of the whole forest, which hold the best of any half
#: Seven ways to deal trees into two halves, by their numbers modulo 8: [7, 2, 4].
_HALVINGS = np.argsort(hadamard(8)[1:], kind="stable").reshape(7, 2, 4)


class Repeatability(NamedTuple):
    """How many of their `n_top` best features two halves of a forest share, on average.

    Two whole forests with different seeds would share somewhat more.
    """

    n_top: int
    n_shared: float

    @property
    def is_enough(self) -> bool:
        return self.n_shared >= ENOUGH_SHARED * self.n_top


def repeatability(rises: LossIncreases) -> Repeatability:
    """Of the top 20 by permutation importance, or fewer if fewer are worth listing."""
    importance = np.fmax(rises.importance, 0)  # and 0 for NaN
    n_notable = int(np.count_nonzero(importance > _LEAST_PART * importance.max()))
    n_top = min(_MOST_TOP, len(importance) // 2, n_notable)
    positive = np.flatnonzero(importance > 0)
    best = np.sort(positive[np.argsort(-importance[positive], kind="stable")[:_CONTENDERS]])
    place = np.full(len(importance), len(best))
    place[best] = np.arange(len(best))
    cells = 8 * place.take(rises.sets) + (rises.trees & 7)
    sums = np.bincount(cells, rises.increases, 8 * len(best) + 8).reshape(-1, 8)[:-1]
    by_half = sums.T[_HALVINGS].sum(axis=2)  # [halvings, 2, features]
    ranks = np.argsort(-by_half, kind="stable").argsort()
    is_shared = ((ranks < n_top) & (by_half > 0)).all(axis=1)
    return Repeatability(n_top, int(np.count_nonzero(is_shared)) / len(_HALVINGS))


def has_settled(curve: np.ndarray, std_error: float) -> bool:
    """Whether the curve's last two quarters differ by less than the error's own uncertainty."""
    if len(curve) < FEW_TREES or np.isnan(curve[len(curve) // 2]):
        return False
    third, fourth = (part.mean() for part in np.array_split(curve, 4)[2:])
    tolerance = max(std_error / 2, fourth / 100)
    return bool(-2 * tolerance <= third - fourth <= tolerance)  # a rise is mostly chance


def most_trees(job: GrowthJob, unsupervised: bool = False) -> float:
    """The cap of n_estimators="auto" on these data."""
    n_rows = job.data.shape[0]
    cells = cells_per_tree(n_rows, job.parameters.candidates.max_features)
    most = MOST_UNSUPERVISED_TREES if unsupervised else MOST_TREES
    return min(most, _MOST_CELLS / cells, _MOST_ROWS / n_rows)


class UntilSettled:
    """The stopping rule of one fit with n_estimators="auto": double the forest while it must."""

    def __init__(self, unsupervised: bool = False) -> None:
        self._unsupervised = unsupervised
        self._rises: list[LossIncreases] = []  # of each round so far
        self._n_permuted = 0  # the trees in those rounds

    def __call__(self, job: GrowthJob, rounds: list[Trees], evaluator: Evaluator) -> int:
        sizes = [trees.n_trees for trees in rounds]
        if 2 * (n_trees := sum(sizes)) > most_trees(job, self._unsupervised):
            return n_trees
        scores, response = evaluator.so_far(), job.data.response
        if np.isnan(scores.error):  # no row is ever out of bag, so there is nothing to judge by
            return n_trees
        for number in range(len(self._rises), len(rounds)):
            self._rises.append(loss_increases(job, rounds[number], first=sum(sizes[:number])))
            self._n_permuted += sizes[number]
        # A fit that starts again on another backend has fewer rounds than are known.
        ranking = repeatability(LossIncreases.merge(self._rises[: len(rounds)]))
        if not ranking.is_enough:
            return 2 * n_trees
        kind = metrics_kind(response.task)
        metrics = kind(response.task, response.y, scores.predictions, response.units)
        settled = has_settled(scores.error_curve, metrics.estimates["error"].std_error)
        return n_trees if settled else 2 * n_trees

    def leave_results_with(self, forest: FittedForest) -> None:
        """For `all_loss_increases`, so that its trees need not be permuted a second time."""
        if self._rises and forest.bias_line is None:  # a correction has changed the leaves
            _permuted[forest] = self._rises, self._n_permuted


#: For a forest that grew until it settled: the results of permuting its first trees, and how many.
_permuted: WeakKeyDictionary[FittedForest, tuple[list[LossIncreases], int]] = WeakKeyDictionary()


def all_loss_increases(
    job: GrowthJob, forest: FittedForest, advance: Callable[[int], object] = int
) -> LossIncreases:
    """`loss_increases` of each feature in a forest that `job` grew, reusing any from its fit."""
    parts, first = _permuted.get(forest, ([], 0))
    advance(first)
    if first < forest.trees.n_trees:
        rest = select(forest.trees, first, forest.trees.n_trees)
        parts = [*parts, loss_increases(job, rest, first=first, advance=advance)]
    return LossIncreases.merge(parts)
