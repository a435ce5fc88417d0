"""What the two CPU backends share: host arrays, and threads that Ctrl-C and fork leave sound."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np

from .protocol import Item, Result
from .structures import Array

#: Steps (rows times trees, or nodes) that take about as long as waking a thread.
WORTH_A_THREAD = 20_000


class StoppedError(Exception):
    """Ends an item of `HostBackend.map` that has seen `stop` set. It never reaches the caller."""


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """Threads start on demand and are reused. A forked child has none of its parent's."""
    return ThreadPoolExecutor(4096, "gpuforest")


def meanwhile(function: Callable[[], Result], steps: int) -> Callable[[], Result]:
    """Start `function` on a thread, if its `steps` are worth one. Returns what waits for it."""
    if steps >= 5 * WORTH_A_THREAD:
        return _threads(os.getpid()).submit(function).result
    result = function()
    return lambda: result


class HostBackend:
    """The parts of the protocol that are not kernels."""

    xp: ModuleType = np

    thread_speed: float = 0
    tile_cells = 1 << 17

    def __init__(self, n_threads: int) -> None:
        self.parallelism = n_threads
        self.speed = self.thread_speed * n_threads

    def active(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def to_host(self, array: Array, out: np.ndarray | None = None) -> np.ndarray:
        if out is None:
            return array
        out[...] = array
        return out

    def from_host(self, array: Array) -> Array:
        return array

    def meanwhile(self, function: Callable[[], object]) -> Callable[[], object]:
        return meanwhile(function, steps=0)  # the threads have no time to spare

    def workspace_bytes(self) -> int:
        return self.parallelism * (128 << 20)

    def transpose(self, block: Array) -> Array:
        if block.flags.f_contiguous:
            return block.T
        columns = np.empty(block.shape[::-1], block.dtype)
        # In strips, so that a row's cache line is still there for the next column.
        # Each is long enough to repay letting go of the GIL.
        step = max(512, (1 << 15) // len(columns))
        for first in range(0, len(block), step):
            columns[:, first : first + step] = block[first : first + step].T
        return columns

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        stop: np.ndarray | None = None,
    ) -> list[Result]:
        """Apply `function` to each item, on up to `parallelism` threads.

        On an error or Ctrl-C, ``stop[0]`` is set. A kernel that may run long watches it; the
        calling thread then only waits, as it could not hear Ctrl-C from inside a kernel.
        """
        items = list(items)
        n_threads = min(self.parallelism, len(items)) - (stop is None)
        if n_threads <= 0:
            return [function(item) for item in items]
        flag = np.zeros(1, np.uint8) if stop is None else stop
        results: list[Any] = [None] * len(items)
        errors: dict[int, BaseException] = {}
        tickets = itertools.count()

        def work() -> None:
            while not flag[0] and (index := next(tickets)) < len(items):
                try:
                    results[index] = function(items[index])
                except StoppedError:
                    return
                except BaseException as error:
                    errors[index] = error
                    flag[0] = 1

        try:
            helpers = [_threads(os.getpid()).submit(work) for _ in range(n_threads)]
            if stop is None:
                work()
            while wait(helpers, 0.1).not_done:  # with no timeout, Windows would not deliver Ctrl-C
                pass
        except BaseException:
            flag[0] = 1
            raise
        if errors:
            try:
                raise errors[min(errors)]  # the one that a single thread would have met
            finally:
                errors.clear()  # or their tracebacks, which lead back here, would keep the arrays
        return results

    def pieces(self, count: int, smallest: int = 1, largest: int | None = None) -> list[range]:
        """Split ``range(count)`` evenly into a multiple of the threads, within the given sizes."""
        rounds = 1 if largest is None else -(-count // (largest * self.parallelism))
        n_pieces = max(1, min(rounds * self.parallelism, count // smallest))
        edges = [count * piece // n_pieces for piece in range(n_pieces + 1)]
        return [range(*pair) for pair in itertools.pairwise(edges)]

    def tree_pieces(self, n_trees: int, steps: int) -> list[range]:
        """A piece for each thread that `steps` of work, over all the trees, can keep busy."""
        return self.pieces(n_trees, smallest=max(1, WORTH_A_THREAD * n_trees // max(steps, 1)))
