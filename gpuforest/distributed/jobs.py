"""Sending a forest's job to the workers, and sharing out its trees."""

import copy
import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from distributed import Client
from gpuforest_kernels.numpy_backend.backend import NumpyBackend

from gpuforest.distributed.pool import Pool, share
from gpuforest.forest.backends.choice import choose_backend, portable
from gpuforest.forest.backends.self_check import Check, growing
from gpuforest.forest.growth import GrowthJob, cells_per_tree

#: Trees times rows in one task. A grown tree takes up to about 50 bytes a row to send back.
_MOST_ROWS = 1 << 23


class Worker(NamedTuple):
    """What one worker keeps between tasks."""

    job: GrowthJob  # on its own backend
    turn: AbstractContextManager[Any]  # which a task holds while it runs
    extra: Any


def share_job(
    client: Client, job: GrowthJob, backend: str, n_trees: int, extra: Any = None
) -> AbstractContextManager[Pool]:
    """A pool whose tasks get a `Worker`. Each resolves the setting `backend` for so many trees."""
    job = job.on(NumpyBackend(1))
    job = replace(job, data=replace(job.data, source=None))
    return share(client, (job, backend, n_trees, extra), set_up_worker)


def set_up_worker(payload: tuple[GrowthJob, str, int, Any]) -> Worker:
    job, name, n_trees, extra = payload
    features = job.data.features
    work = n_trees * cells_per_tree(len(job.data.y), job.parameters.candidates.max_features)
    scope = growing(job.data.task.n_classes, features.n_levels > 0)
    check = Check(scope, 8 * features.bin_edges.values.itemsize)
    # One thread, since a worker runs a task on each of its own.
    backend = choose_backend(
        name, 1, work, 2 * features.codes.nbytes, check=check, n_classes=job.data.task.n_classes
    )
    # On a GPU one task fills the workspace.
    return Worker(job.on(backend), nullcontext() if backend.xp is np else threading.Lock(), extra)


def for_client(estimator: Any) -> Any:
    """A copy of `estimator` that does not insist on a GPU, which only the workers need have."""
    local = copy.copy(estimator)
    if isinstance(local.backend, str):  # anything else is refused where a backend is chosen
        local.backend = portable(local.backend)
    return local


def tree_ranges(trees: range, n_threads: int, n_rows: int) -> Iterator[range]:
    """Split `trees` into ranges that shrink, so that all threads finish at about the same time."""
    least = math.ceil(len(trees) / (64 * n_threads))
    while trees:
        size = max(1, min(max(len(trees) // (3 * n_threads), least), _MOST_ROWS // n_rows))
        yield trees[:size]
        trees = trees[size:]
