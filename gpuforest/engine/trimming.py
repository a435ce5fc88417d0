"""Cutting grown trees back to `max_leaf_nodes`."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import pairwise
from typing import Any

import numpy as np
from gpuforest_kernels import trees as tree_tools
from gpuforest_kernels.structures import Trees

_PIECE_NODES = 1 << 17  # which stay in a core's cache


def trim(trees: Trees, n_leaves: int, n_classes: int, map_: Callable[..., Any]) -> Trees:
    """Host trees, as if each had been grown best-first to at most `n_leaves`.

    `map_` may spread the work over threads.
    """

    def trim_some(numbers: tuple[int, int]) -> Trees:
        some = tree_tools.select(trees, *numbers)
        return tree_tools.collapse(some, _best_first(some, n_leaves - 1), n_classes)

    step = max(1, _PIECE_NODES * trees.n_trees // len(trees.feature))
    pieces = pairwise([*range(0, trees.n_trees, step), trees.n_trees])
    return tree_tools.join(list(map_(trim_some, pieces)))


def _best_first(trees: Trees, n_splits: int) -> np.ndarray:
    """Mark the splits that are made if each tree always takes the largest decrease next."""
    sizes = np.diff(trees.node_start)
    too_large = sizes > 2 * n_splits + 1
    marks = np.repeat(~too_large, sizes)
    # Single items are quickest through these. Only a split has a left child.
    marked, lefts, decreases = marks.data, trees.left.data, trees.decrease.data
    for root in trees.node_start[:-1][too_large].tolist():
        heap = [(0.0, root)]
        for _ in range(n_splits):
            node = heappop(heap)[1]
            marked[node], left = True, root + lefts[node]
            for child in (left, left + 1):
                if lefts[child]:
                    heappush(heap, (-decreases[child], child))
    return marks
