"""Permutation importance on a cluster.

Breiman's measure is a mean over trees, so workers take ranges of trees. The margin and the RMSE
are of the whole forest's vote, so there they take sets of features.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client
from gpuforest_kernels import trees as tree_tools

from gpuforest.analysis.importance import Features, ImportanceMethods
from gpuforest.analysis.margins import ForestImportance, forest_importance
from gpuforest.analysis.permutation import Layer, LossIncreases, loss_increases, require_oob
from gpuforest.distributed.connection import usable
from gpuforest.distributed.jobs import Worker, for_client, share_job, tree_ranges
from gpuforest.distributed.pool import Pool

Sets = list[np.ndarray] | None


def permutation_importance(
    forest: Any,
    X: Any,
    y: Any = None,
    client: Client | None = None,
    *,
    measure: str = "error",
    n_repeats: int = 1,
    features: Features | None = None,
    **fit_params: Any,
) -> pd.DataFrame:
    """Compute a fitted forest's permutation importance on a Dask cluster.

    The result is the table that ``forest.analyze(X, y, **fit_params).permutation_importance()``
    gives, with the same `measure`, `n_repeats` and `features`. X, y and `fit_params` must be what
    the forest was fitted to. `client` is by default Dask's current one.
    """
    if not hasattr(forest, "analyze"):
        raise TypeError(f"Permutation importance needs a forest, not {type(forest).__name__}.")
    client = usable(client)
    analysis = for_client(forest).analyze(X, y, **fit_params)
    remote = _ClusterImportance(analysis, client, forest.backend)
    return remote.permutation_importance(measure, n_repeats, features)


class _ClusterImportance(ImportanceMethods):
    """The local checks and table, around figures that come from the workers."""

    def __init__(self, analysis: ImportanceMethods, client: Client, backend: str) -> None:
        super().__init__(analysis.fitted, analysis.job.data, analysis.executor, analysis.real)
        self._client, self._backend_name = client, backend

    def loss_increases_of(self, sets: Sets, n_repeats: int) -> LossIncreases:
        require_oob(self.job)
        trees, parts = range(self.trees.n_trees), []
        with self.executor.progress("Permuting", len(trees)) as bar, self._pool(sets) as pool:
            ranges = list(tree_ranges(trees, pool.n_threads, self.job.data.shape[0]))
            results = pool.map(partial(_increases, n_repeats=n_repeats), ranges)
            for numbers, part in zip(ranges, results, strict=True):
                parts.append(part)
                bar.update(len(numbers))
        return LossIncreases.merge(parts)

    def layer_importances(
        self, layers: list[Layer], votes: np.ndarray, n_repeats: int
    ) -> Iterator[tuple[Layer, ForestImportance]]:
        every = np.ones(self.job.data.shape[1], bool)
        with self._pool(None, votes) as pool:
            most = math.ceil(sum(len(layer.labels) for layer in layers) / pool.n_threads)
            layers = [part for layer in layers for part in layer.split(every, most)]
            task = partial(_importance, n_repeats=n_repeats, hard=self.task.hard)
            with self.executor.progress("Permuting", len(layers), " passes") as bar:
                yield from pool.as_completed(task, layers, bar.update)

    def _pool(self, sets: Sets, votes: np.ndarray | None = None) -> AbstractContextManager[Pool]:
        extra = self.trees, sets, votes
        return share_job(self._client, self.job, self._backend_name, self.trees.n_trees, extra)


def _increases(worker: Worker, numbers: range, n_repeats: int) -> LossIncreases:
    trees, sets, _ = worker.extra
    trees = tree_tools.select(trees, numbers.start, numbers.stop)
    with worker.turn:
        return loss_increases(
            worker.job, trees, first=numbers.start, sets=sets, n_repeats=n_repeats
        )


def _importance(worker: Worker, layer: Layer, n_repeats: int, hard: bool) -> ForestImportance:
    trees, _, votes = worker.extra
    with worker.turn:
        return forest_importance(worker.job, trees, votes, layer, n_repeats, hard)
