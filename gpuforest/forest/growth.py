"""Growing a forest, a batch of trees at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from gpuforest_kernels import trees as tree_tools
from gpuforest_kernels.protocol import CUT_FIELDS, Backend
from gpuforest_kernels.structures import Array, Bags, PackedModel, TreeParameters, Trees

from gpuforest.forest.backends.recovery import halving
from gpuforest.forest.best_first import grow_best_first
from gpuforest.forest.collector import Collector
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.evaluation import Evaluator
from gpuforest.forest.leaf_entries import with_entries
from gpuforest.forest.outputs import trees_by_output
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.sampling import Sampler
from gpuforest.forest.tasks import Regression

_BATCH_SECONDS = 1.5


def cells_per_tree(n_rows: int, max_features: int) -> float:
    """About how many cells are visited in growing one tree."""
    return n_rows * (max_features + 2) * math.log2(n_rows + 1)


@dataclass(frozen=True)
class GrowthJob:
    """All that decides a forest's trees. Tree t is the same whichever others are grown."""

    data: EncodedData
    sampler: Sampler
    parameters: TreeParameters
    max_leaf_nodes: int | None = None

    @classmethod
    def of(cls, data: EncodedData, parameters: Parameters) -> "GrowthJob":
        """`parameters` must be `seeded`."""
        data.task.check_criterion(parameters.criterion, data.y)
        columns = slice(None) if data.columns is None else data.columns
        for_trees = parameters.for_trees(data.shape, data.schema, columns)
        sampler = Sampler(data.backend, data.response.plan(parameters), parameters.random_state)
        return cls(data, sampler, for_trees, parameters.max_leaf_nodes)

    @property
    def backend(self) -> Backend:
        return self.data.backend

    @property
    def takes_all(self) -> bool:
        """Whether every tree takes every row, so that none is ever out of bag."""
        return self.sampler.plan.strata is None

    @property
    def tree_seconds(self) -> float:
        """About what each further tree adds to the time of growing."""
        cells = cells_per_tree(self.data.shape[0], self.parameters.candidates.max_features)
        return cells * max(self.data.task.n_outputs, 1) / self.backend.speed

    def on(self, backend: Backend) -> "GrowthJob":
        """The same job, on another backend."""
        if backend is self.backend:
            return self
        sampler = Sampler(backend, self.sampler.plan, self.sampler.seed)
        return replace(self, data=self.data.on(backend), sampler=sampler)

    def batches(self, trees: range, extra_bytes: int = 0) -> Iterator[range]:
        """Split `trees` evenly into batches that fit in memory, with `extra_bytes` a tree."""
        backend, n_rows = self.backend, self.data.shape[0]
        n_bytes = backend.tree_bytes(n_rows, self.data.task.n_classes)
        n_bytes += extra_bytes + 32 * n_rows * (self.sampler.plan.balanced_class is not None)
        n_bytes += 48 * n_rows * (self.data.task.n_outputs + (self.data.task.items is not None))
        paced = _BATCH_SECONDS / self.tree_seconds
        most = max(1, int(min(backend.workspace_bytes() / n_bytes, paced)) // backend.parallelism)
        rounds = math.ceil(len(trees) / backend.parallelism)
        size = math.ceil(rounds / max(1, math.ceil(rounds / most))) * backend.parallelism
        return (trees[first : first + size] for first in range(0, len(trees), max(size, 1)))

    def grow(
        self,
        trees: range,
        evaluator: Evaluator | None = None,
        advance: Callable[[int], object] = int,
    ) -> Trees:
        """Grow the trees with these numbers, as host arrays. `evaluator` gets their OOB votes."""
        backend = self.backend
        forest, data = Collector(backend, len(trees)), self.data
        with backend.active():
            describe = data.task.leaf_describer(backend.xp, data.y)

        def grow_batch(batch: range) -> tuple[Trees, tuple[PackedModel, Array] | None]:
            bags = self.sampler.bags(batch)
            grown, cuts = self._grow_bags(bags)
            if evaluator is None and describe is None:
                return grown, None
            if describe is None:
                model = self._load(grown, cuts)
                return grown, (model, backend.leaves(model, data.codes, bags.counts))
            leaves = backend.leaves(backend.load(grown, 0, cuts), data.codes)
            grown = with_entries(backend, grown, leaves, bags, data.targets.order, describe)
            if evaluator is None:
                return grown, None
            return grown, (self._load(grown, cuts), backend.xp.where(bags.counts > 0, -1, leaves))

        def keep(result: tuple[Trees, tuple[PackedModel, Array] | None]) -> None:
            grown, votes = result
            if evaluator is not None and votes is not None:
                evaluator.add_leaves(*votes)
            forest.add(grown)
            advance(grown.n_trees)

        with backend.active():
            for batch in self.batches(trees):
                halving(backend, batch, grow_batch, keep)
        return forest.finish()

    def replay(
        self, trees: Trees, extra_bytes: int = 0, first: int = 0, with_counts: bool = True
    ) -> Iterator[tuple[range, PackedModel, Array]]:
        """Go through trees that this job grew, numbered from `first`, a batch at a time.

        Yields their numbers, the trees packed to walk the training codes, and how often each drew
        each row (None without `with_counts`). Call it inside ``backend.active()``.
        """
        self.check_trees(trees)
        for batch in self.batches(range(first, first + trees.n_trees), extra_bytes):
            part = tree_tools.select(trees, batch.start - first, batch.stop - first)
            yield batch, self._load(part), self.sampler.counts(batch) if with_counts else None

    def score(self, trees: Trees, evaluator: Evaluator, out_of_bag: bool = True) -> Evaluator:
        """Add the votes of trees that were grown earlier: out of bag, or on all this job's rows."""
        with self.backend.active():
            for _, model, counts in self.replay(trees, with_counts=out_of_bag):
                evaluator.add(model, self.data.codes, counts)
        return evaluator

    def by_output(self, trees: Trees) -> Iterator[tuple["GrowthJob", Trees]]:
        """For each of several outputs, a job and host trees that see it as a single quantity."""
        response = self.data.response
        by_output = trees_by_output(np, trees, response.task.n_outputs)
        for y, own in zip(response.y.T, by_output, strict=True):
            data = replace(self.data, response=replace(response, task=Regression(), y=y.copy()))
            yield replace(self, data=data), own

    def _grow_bags(self, bags: Bags) -> tuple[Trees, Array]:
        data = self.data
        if self.max_leaf_nodes:
            return grow_best_first(data, bags, self.parameters, self.max_leaf_nodes)
        return data.backend.grow(data.features, data.targets, bags, self.parameters)

    def check_trees(self, trees: Trees) -> None:
        """Refuse trees, as from an edited file, that would lead a kernel out of bounds."""
        data = self.data
        empty = np.flatnonzero(data.backend.to_host(data.features.bin_edges.n_codes) == 0)
        too_large = np.diff(trees.node_start).max() >= 2 * data.shape[0]
        if too_large or (len(empty) and np.isin(trees.feature, empty).any()):
            raise ValueError("These trees cannot have been grown on these rows.")

    def _load(self, trees: Trees, cuts: Array | None = None) -> PackedModel:
        backend = self.backend
        if cuts is None:
            # `cuts` and `load` both read these, so they cross to a device once, here.
            shared = {name: backend.from_host(getattr(trees, name)) for name in CUT_FIELDS}
            trees = trees._replace(**shared)
            cuts = backend.cuts(trees, self.data.features.bin_edges)
        return backend.load(trees, self.data.task.n_shares, cuts)
