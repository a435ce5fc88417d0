"""Many small tasks over one large payload.

    with share(client, table, prepare=encode) as pool:
        for result in pool.map(fit_one, seeds, progress.update):  # fit_one(encoded, seed)
            ...

A worker runs as many tasks at once as it has threads, all on the same prepared payload. So a task
should use one thread, and leave the payload as it is. A task whose worker dies is run again.
"""

import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, as_completed

from gpuforest.distributed.broadcast import broadcast, prepared_payload
from gpuforest.distributed.connection import usable

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool:
    """The workers of a cluster, each of which holds the same data. Get one from `share`."""

    def __init__(self, client: Client, chunks: list[str]) -> None:
        self._client, self._chunks = client, chunks
        self._open: dict[Any, Future] = {}

    @property
    def n_threads(self) -> int:
        """How many tasks the cluster can run at once just now. It is at least 1."""
        return max(1, sum(self._client.nthreads().values()))

    def map(
        self,
        function: Callable[[Any, Item], Result],
        tasks: Iterable[Item],
        advance: Callable[[int], object] = int,
    ) -> Iterator[Result]:
        """Run ``function(data, task)`` on the workers for each task, and yield results in order.

        `data` is what `share` sent, and must be left unchanged. ``advance(1)`` is called for each
        finished task, as for a progress bar. An error in a task is raised here.
        """
        for future in self._submit(function, tasks):
            result = self._collect(future)
            advance(1)
            yield result

    def as_completed(
        self,
        function: Callable[[Any, Item], Result],
        tasks: Iterable[Item],
        advance: Callable[[int], object] = int,
        if_fatal: Callable[[Item, Exception], Result] | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        """Like `map`, but yield each ``(task, result)`` pair as soon as it is ready.

        Dask gives up on a task that has killed several workers. For such a task, ``if_fatal(task,
        error)`` supplies the result. Without `if_fatal`, the error is raised.
        """
        task_of = self._submit(function, tasks)
        for future in as_completed(list(task_of), loop=self._client.loop):
            task = task_of.pop(future)
            try:
                result = self._collect(future)
            except KilledWorker as error:
                if if_fatal is None:
                    raise
                result = if_fatal(task, error)
            advance(1)
            yield task, result

    def _submit(self, function: Callable[..., Any], tasks: Iterable[Item]) -> dict[Future, Item]:
        label, task_of = f"gpuforest-{uuid.uuid4().hex}", {}
        for number, task in enumerate(tasks):
            # Passed as an argument, a list or tuple would be searched by Dask for tasks of its own.
            call = partial(_run, self._chunks, function, task)
            future = self._client.submit(call, key=(label, number), priority=-number)
            self._open[future.key], task_of[future] = future, task
        return task_of

    def _collect(self, future: Future) -> Any:
        try:
            return future.result()
        finally:
            self._open.pop(future.key).release()

    def _cancel(self) -> None:
        while self._open:
            self._open.popitem()[1].release()


def _run(chunks: list[str], function: Callable[..., Any], task: Any) -> Any:
    return function(prepared_payload(chunks), task)


def _unchanged(payload: Any) -> Any:
    return payload


@contextmanager
def share(
    client: Client | None, payload: Any, prepare: Callable[[Any], Any] = _unchanged
) -> Iterator[Pool]:
    """Send data to each worker once, in order to run many tasks of your own on it.

    Use it as ``with share(client, payload) as pool``. Leaving the block cancels any remaining
    tasks, and frees the data on every worker.

    Parameters
    ----------
    client : dask.distributed.Client or None
        None is Dask's current client.
    payload : any object that can be pickled
        The data.
    prepare : function, optional
        Called once on each worker with the payload. The tasks then get its result.

    Yields
    ------
    Pool
        The workers, on which `Pool.map` runs the tasks.
    """
    client = usable(client)
    if not client.nthreads():
        warnings.warn("The Dask cluster has no workers yet. Waiting for one.", stacklevel=3)
    with broadcast(client, payload, prepare) as chunks:
        pool = Pool(client, chunks)
        try:
            yield pool
        finally:
            pool._cancel()
