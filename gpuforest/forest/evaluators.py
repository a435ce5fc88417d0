"""The `Evaluator` for each task. That class itself serves classes and single quantities."""

from dataclasses import replace
from typing import cast

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import SHARE_SCALE, Array, PackedModel
from gpuforest_kernels.trees import starts

from gpuforest.forest.concordance import errors_of
from gpuforest.forest.evaluation import Evaluator, Scores
from gpuforest.forest.fit_data import Response
from gpuforest.forest.leaf_entries import MOST_ITEMS
from gpuforest.forest.outputs import SeveralOutputs, trees_by_output
from gpuforest.forest.quantiles import Quantiles
from gpuforest.forest.survival import Survival
from gpuforest.forest.tasks import Regression

_NO_CONFUSION = np.empty((0, 0), np.int64)


class SurvivalEvaluator(Evaluator):
    """C is not a sum over rows, so it is worked out only after 1, 2, 4 … trees and after the last.

    The trees that leave out a row with an early event have drawn a healthier cohort, and give every
    row a lower risk. That would put the out-of-bag C of a small study far too low. So a row's risk
    is scaled by the mean risk of all the trees, over that of the trees that voted on it.

    Risks add up exactly in any order.
    """

    def __init__(self, backend: Backend, response: Response, *_: object) -> None:
        self._backend, self._y, self._n_trees = backend, response.y, 0
        self._survival, self._expected_of_all = cast(Survival, response.task), 0.0
        self._means: dict[int, np.ndarray] = {}  # by the number of trees
        with backend.active():
            self._sums, self._expected, self._voters = backend.xp.zeros((3, len(response.y)))

    def add_leaves(self, model: PackedModel, leaves: Array) -> None:
        backend, done = self._backend, 0
        value, roots = map(
            backend.from_host, (model.trees.value, model.trees.node_start[:-1, None])
        )
        tree_means = self._survival.tree_means(backend, model.trees)
        while done < len(leaves):
            checkpoint = 1 << self._n_trees.bit_length()
            count = min(checkpoint - self._n_trees, max(1, backend.tile_cells // len(self._y)))
            some = leaves[done : done + count]
            voting = some >= 0
            self._sums += (value.take(some + roots[done : done + count]) * voting).sum(axis=0)
            self._voters += voting.sum(axis=0, dtype=np.int32)
            self._expected += (tree_means[done : done + count, None] * voting).sum(axis=0)
            self._expected_of_all += tree_means[done : done + count].sum()
            done, self._n_trees = done + len(some), self._n_trees + len(some)
            if self._n_trees == checkpoint:
                self._means[checkpoint] = self._mean_risks()

    def so_far(self) -> Scores:
        return self.finish()

    def finish(self) -> Scores:
        with self._backend.active():
            means = self._means | {self._n_trees: self._mean_risks()}
        errors = errors_of(self._y, np.array(list(means.values())))
        curve = np.interp(np.log2(np.arange(self._n_trees) + 1), np.log2(list(means)), errors)
        curve[-1] = errors[-1]
        no_classes = np.empty((len(curve), 0))
        return Scores(means[self._n_trees][:, None], curve, no_classes, _NO_CONFUSION, 0.5)

    @np.errstate(invalid="ignore", divide="ignore")
    def _mean_risks(self) -> np.ndarray:
        fields = self._sums, self._expected, self._voters
        sums, expected, voters = map(self._backend.to_host, fields)
        relative = np.where(expected > 0, sums / expected, 1)  # trees with no event know nothing
        scaled = relative * (float(self._expected_of_all) / self._n_trees)
        return np.where((voters > 0) & (voters < self._n_trees), scaled, sums / voters)


class OutputsEvaluator(Evaluator):
    """Each output is scored as a regression, and their errors are averaged."""

    def __init__(
        self, backend: Backend, response: Response, leaf_values: np.ndarray | None = None
    ) -> None:
        self._backend = backend
        self._parts = [
            Evaluator(backend, Response(Regression(), np.ascontiguousarray(y)), leaf_values)
            for y in response.y.T
        ]

    def add_leaves(self, model: PackedModel, leaves: Array) -> None:
        backend = self._backend
        by_output = trees_by_output(backend.xp, model.trees, len(self._parts))
        for part, trees in zip(self._parts, by_output, strict=True):
            part.add_leaves(backend.load(trees, 0), leaves)

    def so_far(self) -> Scores:
        return self._joined([part.so_far() for part in self._parts])

    def finish(self) -> Scores:
        return self._joined([part.finish() for part in self._parts])

    @staticmethod
    def _joined(parts: list[Scores]) -> Scores:
        return replace(
            parts[0],
            predictions=np.hstack([part.predictions for part in parts]),
            error_curve=np.mean([part.error_curve for part in parts], axis=0),
            baseline_error=float(np.mean([part.baseline_error for part in parts])),
        )


class QuantileEvaluator(Evaluator):
    """Also finds where each row's target lies in its distribution: see `calibrated_interval`."""

    def __init__(
        self, backend: Backend, response: Response, leaf_values: np.ndarray | None = None
    ) -> None:
        super().__init__(backend, response, leaf_values)
        xp, self._items, n_rows = backend.xp, response.task.items, len(response.y)
        with backend.active():
            self._own_item = xp.asarray(self._items.searchsorted(response.y))
            # The shares of the items below the row's own and up to it, and its lowest and highest.
            self._below, self._through = xp.zeros((2, n_rows), np.int64)
            self._lowest, self._highest = xp.full(n_rows, MOST_ITEMS, "i4"), xp.zeros(n_rows, "i4")

    def add_leaves(self, model: PackedModel, leaves: Array) -> None:
        super().add_leaves(model, leaves)
        backend, trees, xp = self._backend, model.trees, self._backend.xp
        first_entry, item = starts(trees.n_entries, xp), trees.item.astype(np.int32)
        before = starts(xp.rint(trees.share * SHARE_SCALE).astype(np.int64), xp)

        def add(rows: slice) -> None:
            tree, row = xp.nonzero(leaves[:, rows] >= 0)
            row += rows.start
            leaf = trees.node_start[tree] + leaves[tree, row]
            first, last, own = first_entry[leaf], first_entry[leaf + 1] - 1, self._own_item[row]
            place, remaining = first.copy(), last - first + 1
            for _ in range(int(remaining.max() - 1).bit_length() if len(row) else 0):
                half = remaining >> 1  # bisect for the last item that is not above the row's
                place += half * (item[place + half] <= own)
                remaining -= half
            found = item[place]
            xp.add.at(self._below, row, before[place + (found < own)] - before[first])
            xp.add.at(self._through, row, before[place + (found <= own)] - before[first])
            xp.minimum.at(self._lowest, row, item[first])
            xp.maximum.at(self._highest, row, item[last])

        step = max(256, backend.tile_cells // len(leaves))
        backend.map(add, [slice(first, first + step) for first in range(0, len(self._y), step)])

    @np.errstate(invalid="ignore", divide="ignore")
    def finish(self) -> Scores:
        with self._backend.active():
            fields = self._below, self._through, self._lowest, self._highest, self._votes.voters
            below, through, lowest, highest, voters = map(self._backend.to_host, fields)
        low, high = self._items.take([lowest, highest], mode="clip")
        beyond = np.maximum(low - self._y, self._y - high)
        in_tail = np.minimum(through, voters * SHARE_SCALE - below) / (voters * SHARE_SCALE)
        nonconformity = np.where((beyond > 0) & (voters > 0), beyond, -in_tail)
        return replace(super().finish(), nonconformity=nonconformity)


_KINDS = {
    Survival: SurvivalEvaluator,
    SeveralOutputs: OutputsEvaluator,
    Quantiles: QuantileEvaluator,
}


def evaluator_for(
    backend: Backend, response: Response, leaf_values: np.ndarray | None = None
) -> Evaluator:
    return _KINDS.get(type(response.task), Evaluator)(backend, response, leaf_values)
