"""Cutting grown trees back to `max_leaf_nodes`."""

import heapq

import numpy as np
from gpuforest_kernels.structures import LEAF, Trees
from gpuforest_kernels.trees import collapse


def trim(trees: Trees, n_leaves: int, n_classes: int) -> Trees:
    """Host trees, as if each had been grown best-first to at most `n_leaves`."""
    return collapse(trees, _best_first(trees, n_leaves - 1), n_classes)


def _best_first(trees: Trees, n_splits: int) -> np.ndarray:
    """Mark the splits that are made if each tree always takes the largest decrease next."""
    kept = np.zeros(len(trees.feature), bool)
    for root in trees.node_start[:-1].tolist():
        heap = [(0.0, root)] if trees.feature[root] != LEAF else []
        for _ in range(n_splits):
            if not heap:
                break
            node = heapq.heappop(heap)[1]
            kept[node], left = True, root + trees.left.item(node)
            for child in (left, left + 1):
                if trees.feature.item(child) != LEAF:
                    heapq.heappush(heap, (-trees.decrease.item(child), child))
    return kept
