"""A forest for each of many targets, all on one encoded table. No tree outlives its batch.

A batch is a range of (target, tree) pairs, so it may hold many small forests or part of a large
one. A target's forest is the one that a plain fit would grow with `target_seeds` as its seed. What
the trees give is added up in fixed point, so the batches make no difference to it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from gpuforest_kernels.criteria import CRITERIA
from gpuforest_kernels.optional_kernels import OptionalKernels
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.randomness import derive
from gpuforest_kernels.structures import WIDE_BITS, Array, Bags, Targets, Trees

from gpuforest.data import Table
from gpuforest.data.capacity import require_memory
from gpuforest.forest.backends.recovery import halving, with_fallback
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.executor import Executor
from gpuforest.forest.fit_data import Response
from gpuforest.forest.growth import GrowthJob, cells_per_tree
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.sampling import Sampler
from gpuforest.forest.storage import is_large
from gpuforest.forest.tasks import Regression

Advance = Callable[[int], object]  #: Is told of each so many trees.
#: Cells in the values of a block of targets, or in their sums for each feature.
_MOST_BLOCK_CELLS = 1 << 21
_LEAF_BYTES = 40  # for each tree and row, while leaves are found and their votes added


class TargetBlock(NamedTuple):
    """Some targets, on the host. Each has a value in at least one row."""

    ids: np.ndarray  # numbers that tell each from all other targets, and so decide its seed
    values: np.ndarray  # [targets, rows]; a row with NaN is left out of that target's forest
    excluded: np.ndarray | None = None  # for each, a feature that its trees may not use
    n_classes: int = 0  # 0 for quantities. Otherwise there is one target, of class numbers.


def target_seeds(seed: int, ids: np.ndarray) -> np.ndarray:
    return derive(derive(np.array([seed], np.uint64), 1), ids)


@dataclass(frozen=True)
class ManyForests:
    """`job` has the features and the plan of sampling. Its own target is only a placeholder."""

    job: GrowthJob
    parameters: Parameters

    @classmethod
    def of(cls, executor: Executor, table: Table, parameters: Parameters, n_targets: int) -> Self:
        """Encode the features, on the best backend for so many. `parameters` must be `seeded`."""
        n_trees = n_targets * parameters.n_estimators
        encoded = executor.encode_features(table, parameters, n_trees, 1, 0)
        data = EncodedData(*encoded, Response(Regression(), np.zeros(table.n_rows)), table.schema)
        if table.is_sparse and not is_large(table):  # so many trees repay 16 bits for each code
            data = with_fallback(data.backend, lambda backend: data.on(backend).take())
        return cls(GrowthJob.of(data, parameters), parameters)

    def on(self, backend: Backend) -> Self:
        return replace(self, job=self.job.on(backend))

    def block_size(self, n_cells: float = math.inf, n_predicted: int = 0) -> int:
        """How many targets to take together, for their trees to visit about `n_cells`."""
        n_rows, n_features = self.job.data.shape
        cells = cells_per_tree(n_rows, self.parameters.mtry(n_features))
        fitting = _MOST_BLOCK_CELLS / max(n_rows, n_features, n_predicted)
        return max(1, int(min(n_cells / cells / self.parameters.n_estimators, fitting)))

    def importances(self, block: TargetBlock, advance: Advance = int) -> np.ndarray:
        """Each feature's share of the decrease in each quantity's variance: [targets, features]."""
        backend = self.job.backend
        with backend.active():
            growth = _BlockGrowth(self, block)
            shape = len(block.ids), self.job.data.shape[1]
            sums = backend.to_host(growth.total(growth.decreases, shape, advance))
        return sums / np.maximum(sums.sum(axis=1, keepdims=True), 1)

    def predict_out_of_bag(self, block: TargetBlock, advance: Advance = int) -> np.ndarray:
        """Each row's mean or commonest class, by the trees that did not draw it: [targets, rows].

        No tree draws a row whose target is NaN. A row that every tree drew gets NaN.
        """
        backend, codes = self.job.backend, self.job.data.codes
        with backend.active():
            growth = _BlockGrowth(self, block)

            def votes(batch: range) -> Array:
                trees, cuts, bags = growth.grow(batch)
                leaves = backend.leaves(backend.load(trees, 0, cuts), codes, bags.counts)
                return growth.votes(batch, trees, leaves)

            return growth.decide(votes, codes.shape[0], advance)

    def predict(
        self, block: TargetBlock, rows: np.ndarray, wanted: np.ndarray, advance: Advance = int
    ) -> np.ndarray:
        """The same for new `rows`, by all the trees. It is NaN where `wanted` is not set."""
        backend = self.job.backend
        with backend.active():
            growth, matrix = _BlockGrowth(self, block), backend.from_host(rows)
            unwanted = backend.from_host((~wanted).astype(np.int32, order="C"))

            def votes(batch: range) -> Array:
                trees, _, bags = growth.grow(batch)
                leaves = backend.leaves(backend.load(trees, 0), matrix, unwanted[bags.target])
                return growth.votes(batch, trees, leaves)

            return growth.decide(votes, len(rows), advance)


class _PairSampler(Sampler):
    """Its trees are numbered through the targets: first all those of one, then of the next."""

    def __init__(self, sampler: Sampler, ids: np.ndarray, n_trees: int) -> None:
        super().__init__(sampler.backend, sampler.plan, sampler.seed)
        self._n_trees, self._forest_keys = n_trees, derive(target_seeds(self.seed, ids), 0)

    def keys(self, trees: range, purpose: int) -> Array:
        xp = self.backend.xp
        pairs = xp.arange(trees.start, trees.stop)
        forest_keys = xp.asarray(self._forest_keys)[pairs // self._n_trees]
        return derive(derive(forest_keys, pairs % self._n_trees), purpose)


class _BlockGrowth:
    """The forests of one block. Use it inside ``backend.active()``."""

    def __init__(self, forests: ManyForests, block: TargetBlock) -> None:
        job, parameters, xp = forests.job, forests.parameters, forests.job.backend.xp
        self._job, self._block, self._n_trees = job, block, parameters.n_estimators
        self._sampler = _PairSampler(job.sampler, block.ids, self._n_trees)
        n_rows, n_features = job.data.shape
        n_features -= block.excluded is not None
        self._tree_parameters = parameters.for_trees(
            (n_rows, n_features), job.data.schema, slice(None)
        )

        values, order = np.array(block.values, np.float64, order="C"), np.arange(n_rows)
        absent, low = np.isnan(values), np.nanmin(values, axis=1, keepdims=True)
        self._present = xp.asarray(~absent) if absent.any() else None
        np.copyto(values, low, where=absent)
        if block.n_classes:
            values, order = values[0], np.argsort(values[0], kind="stable")
            self._tree_parameters = self._tree_parameters._replace(criterion=CRITERIA["gini"])
        else:
            # A power of two changes no split. It brings each range below 1, which bounds the sums.
            self._exponent = np.frexp(values.max(axis=1, keepdims=True) / 2 - low / 2)[1] + 1
            values, self._low = np.ldexp(values, -self._exponent), np.ldexp(low, -self._exponent)
        self._targets = Targets(
            xp.asarray(values + 0.0), xp.asarray(order, np.int32), block.n_classes
        )
        self._decrease_scale = 2.0 ** (WIDE_BITS - (self._n_trees * n_rows).bit_length())
        self._vote_scale = 2.0 ** (WIDE_BITS - self._n_trees.bit_length())

    def total(
        self,
        compute: Callable[[range], Array],
        shape: tuple[int, ...],
        advance: Advance,
        extra_bytes: int = 0,
    ) -> Array:
        """The sum of what `compute` gives, in each batch, for the targets that have trees in it."""
        backend = self._job.backend
        sums = backend.xp.zeros(shape, np.int64)

        def keep(result: tuple[range, Array]) -> None:
            batch, found = result
            sums[self._targets_of(batch)] += found
            advance(len(batch))

        for batch in self._job.batches(range(shape[0] * self._n_trees), extra_bytes):
            halving(backend, batch, lambda some: (some, compute(some)), keep)
        return sums

    def grow(self, batch: range) -> tuple[Trees, Array, Bags]:
        bags, data = self._bags(batch), self._job.data
        return *data.backend.grow(data.features, self._targets, bags, self._tree_parameters), bags

    def decreases(self, batch: range) -> Array:
        """In fixed point, by target and feature."""
        data, backend, own = self._job.data, self._job.backend, self._targets_of(batch)
        xp, of_tree = backend.xp, self._target_of_trees(batch) - np.int32(own.start)
        # As the unit of the weights, the scale multiplies every decrease.
        bags = self._bags(batch)._replace(unit=self._decrease_scale, target=of_tree)
        targets = self._targets._replace(values=self._targets.values[own])
        given = data.features, targets, bags, self._tree_parameters
        sums = xp.zeros((own.stop - own.start, data.shape[1]), np.int64)
        if isinstance(backend, OptionalKernels):
            backend.add_decreases(*given, sums)
            return sums
        trees = backend.grow(*given)[0]
        splits = xp.flatnonzero(trees.decrease > 0)
        target = of_tree[xp.searchsorted(trees.node_start, splits, "right") - 1]
        xp.add.at(sums, (target, trees.feature[splits]), trees.decrease[splits].astype(np.int64))
        return sums

    def votes(self, batch: range, trees: Trees, leaves: Array) -> Array:
        """By target and row: the votes for each class, or the sum of the means and their number."""
        backend, own, n_classes = self._job.backend, self._targets_of(batch), self._block.n_classes
        xp, n_rows = backend.xp, leaves.shape[1]
        sums = xp.zeros((own.stop - own.start, n_rows, n_classes or 2), np.int64)
        target = self._target_of_trees(batch)
        lows = None if n_classes else xp.asarray(self._low)[target]

        def add(rows: slice) -> None:
            voting = leaves[:, rows] >= 0
            values = trees.value.take(trees.node_start[:-1, None] + leaves[:, rows] * voting)
            if n_classes:
                places = values + xp.arange(values.shape[1]) * n_classes
                xp.add.at(sums[0, rows].ravel(), places[voting].astype(np.int64), 1)
                return
            fixed = (xp.where(voting, values - lows, 0) * self._vote_scale).astype(np.int64)
            for at, terms in enumerate((fixed, voting)):
                sums[:, rows, at] = self._sums_by_target(batch, terms)

        step = max(16, backend.tile_cells // len(batch))
        backend.map(add, [slice(first, first + step) for first in range(0, n_rows, step)])
        return sums

    def decide(self, votes: Callable[[range], Array], n_rows: int, advance: Advance) -> np.ndarray:
        """The predictions, from the `votes` of every batch."""
        n_classes = self._block.n_classes
        shape = len(self._block.ids), n_rows, n_classes or 2
        what = f"Predicting {n_classes:,} categories in {n_rows:,} rows"
        require_memory(16 * n_rows * n_classes, what, "If the column names samples, leave it out.")
        sums = self._job.backend.to_host(self.total(votes, shape, advance, _LEAF_BYTES * n_rows))
        if n_classes:
            return np.where(sums.any(axis=2), sums.argmax(axis=2), np.nan)
        means = sums[..., 0] / np.where(sums[..., 1], sums[..., 1] * self._vote_scale, np.nan)
        return np.ldexp(self._low + means, self._exponent)

    def _sums_by_target(self, batch: range, terms: Array) -> Array:
        """From a row for each tree to a row for each target. The first and last may be in part."""
        xp, n_trees = self._job.backend.xp, self._n_trees
        before, after = batch.start % n_trees, -batch.stop % n_trees
        if len(batch) <= n_trees - before:
            return terms.sum(axis=0, keepdims=True)
        if before or after:
            padding = [xp.zeros((size, terms.shape[1]), terms.dtype) for size in (before, after)]
            terms = xp.concatenate([padding[0], terms, padding[1]])
        return terms.reshape(-1, n_trees, terms.shape[1]).sum(axis=1)

    def _targets_of(self, batch: range) -> slice:
        return slice(batch.start // self._n_trees, (batch.stop - 1) // self._n_trees + 1)

    def _target_of_trees(self, batch: range) -> Array:
        return (self._job.backend.xp.arange(batch.start, batch.stop) // self._n_trees).astype("i4")

    def _bags(self, batch: range) -> Bags:
        xp, excluded = self._job.backend.xp, self._block.excluded
        bags, target = self._sampler.bags(batch), self._target_of_trees(batch)
        if self._present is not None:
            present = self._present[target]
            counts = bags.counts * present
            # If a target has very few values, a tree may have drawn none. It then takes them all.
            counts += present & ~counts.any(axis=1, keepdims=True)
            bags = bags._replace(counts=counts)
        excluded = None if excluded is None else xp.asarray(excluded, np.int32)[target]
        return bags._replace(target=target, excluded=excluded)
