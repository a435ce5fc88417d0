"""Growing a forest on a cluster.

The estimator is fitted on the client, with an executor that replaces only the growing. Workers grow
ranges of trees and drop the out-of-bag rows down them. The client adds those votes in tree order,
as a local fit does, so that every sum rounds the same way.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from distributed import Client
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import Trees

from gpuforest.data import Table
from gpuforest.distributed.connection import usable
from gpuforest.distributed.jobs import Worker, for_client, share_job, tree_ranges
from gpuforest.estimators.forest import BaseForest
from gpuforest.forest.collector import Collector
from gpuforest.forest.evaluation import Evaluator
from gpuforest.forest.executor import Executor
from gpuforest.forest.growth import GrowthJob

Forest = TypeVar("Forest", bound=BaseForest)


def fit(
    estimator: Forest, X: Any, y: Any, client: Client | None = None, **fit_params: Any
) -> Forest:
    """Fit a random forest or a bagging model on a Dask cluster.

    The result is exactly that of ``estimator.fit(X, y, **fit_params)``.

    Parameters
    ----------
    estimator : a gpuforest forest
        The model to fit, in place. Each worker follows its `backend`, on the worker's own GPU or
        threads.
    X, y : table, and a target for each row
        The training data.
    client : dask.distributed.Client, optional
        By default, Dask's current client.
    **fit_params
        Any of `sample_weight`, `groups` and `strata`.

    Returns
    -------
    estimator
        The same object, now fitted.
    """
    if not isinstance(estimator, BaseForest):
        raise TypeError(
            "A cluster can fit RandomForestClassifier, RandomForestRegressor, BaggingClassifier "
            f"and BaggingRegressor, not {type(estimator).__name__}. Use its own fit method."
        )
    executor = ClusterExecutor(**vars(estimator.local_executor()), client=usable(client))
    return estimator.fit_with(executor, X, y, **fit_params)


@dataclass
class ClusterExecutor(Executor):
    client: Client = field(kw_only=True)

    def backend_for(
        self, table: Table, work: float, n_steps: int = 1, n_classes: int = 0
    ) -> Backend:
        """The client only encodes and adds up, so it needs no GPU and takes none from a worker."""
        return Executor.backend_for(for_client(self), table, 0, 1, n_classes)

    def grow(self, job: GrowthJob, trees: range, evaluator: Evaluator | None) -> tuple[Trees, str]:
        backend, forest, grown_by = job.backend, Collector(job.backend, len(trees)), []
        with (
            self.progress("Growing", len(trees)) as bar,
            share_job(self.client, job, self.backend, len(trees)) as pool,
        ):
            ranges = tree_ranges(trees, pool.n_threads, len(job.data.y))
            for part, leaves, name in pool.map(partial(_grow, oob=evaluator is not None), ranges):
                part = Trees(*map(_ordinary, part))
                with backend.active():
                    if evaluator is not None:
                        model = backend.load(part, job.data.task.n_shares)
                        evaluator.add_leaves(model, backend.xp.asarray(_ordinary(leaves)))
                    forest.add(part)
                grown_by.append(name)
                bar.update(part.n_trees)
        return forest.finish(), grown_by[0]


def _grow(worker: Worker, numbers: range, oob: bool) -> tuple[Trees, np.ndarray | None, str]:
    """Some trees, with each row's leaf in them (−1 in the bag), and the backend's name."""
    job, backend = worker.job, worker.job.backend
    with worker.turn, backend.active():
        trees = job.grow(numbers)
        batches = job.replay(trees, 4 * len(job.data.y), numbers.start) if oob else ()
        parts = [
            backend.to_host(backend.leaves(model, job.data.codes, bag)) for _, model, bag in batches
        ]
    return trees, np.concatenate(parts) if oob else None, backend.name


def _ordinary(array: Any) -> np.ndarray:
    """An array from a message may be read-only or unaligned, which kernels do not expect."""
    return np.require(array, requirements=["C", "ALIGNED", "WRITEABLE"])
