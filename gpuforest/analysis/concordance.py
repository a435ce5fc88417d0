"""Permutation importance in survival: how far each tree's 1 − C rises."""

import numpy as np
from gpuforest_kernels.importance import PermutationJob
from gpuforest_kernels.optional_kernels import OptionalKernels
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import LEAF, Trees
from gpuforest_kernels.trees import starts

from gpuforest.forest.concordance import Pairs, pairs_by_set
from gpuforest.forest.encoded_data import EncodedData

_MOST_CELLS = 1 << 19  # pairs of a tree and a set, times rows, that a thread takes at once


def with_ranked_risks(trees: Trees) -> Trees:
    """Host trees whose leaves' values are their risks' places among those of their own tree."""
    leaves = np.flatnonzero(trees.feature == LEAF)
    sizes = (np.diff(trees.node_start) + 1) // 2
    leaves = leaves[np.lexsort((trees.value[leaves], np.arange(len(sizes)).repeat(sizes)))]
    ranks, value = np.cumsum(np.diff(trees.value[leaves], prepend=0) != 0), trees.value.copy()
    value[leaves] = ranks - ranks[np.cumsum(sizes) - sizes].repeat(sizes)
    return trees._replace(value=value)


def concordance_losses(
    backend: Backend, job: PermutationJob, rows: EncodedData
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For pairs of a tree and a set: the set, the rise and the tree. Then which trees had a C.

    The trees are `with_ranked_risks`, and `job` has one repeat.
    """
    model, order = job.model, backend.to_host(rows.targets.order)
    leaves = backend.leaves(model, rows.codes, job.counts)
    ranks = model.trees.value[leaves + model.trees.node_start[:-1, None]]
    is_out, ranks = (backend.to_host(each)[:, order] for each in (leaves >= 0, ranks.astype("i4")))
    tree, set_, change = map(backend.to_host, backend.permuted_values(job))
    # The out-of-bag rows of one tree after another, each tree's in order of time.
    sizes, out = np.count_nonzero(is_out, axis=1), np.flatnonzero(is_out)
    first_out, row, ranks = starts(sizes), order[out % len(order)], ranks.take(out)
    codes = backend.to_host(rows.targets.values).astype(np.int32)[row]
    count = backend.pairs_by_set if isinstance(backend, OptionalKernels) else pairs_by_set

    def after(pairs: slice) -> np.ndarray:
        own = sizes[tree[pairs]]
        at = np.arange(own.sum()) + (first_out[tree[pairs]] - starts(own)[:-1]).repeat(own)
        moved = change[pairs].take(row[at] + (np.arange(len(own)) * len(order)).repeat(own))
        return Pairs(*count(codes[at], ranks[at] + moved.astype(np.int32), own)).error

    before, step = Pairs(*count(codes, ranks, sizes)).error, max(1, _MOST_CELLS // len(order))
    parts = backend.map(after, [slice(first, first + step) for first in range(0, len(tree), step)])
    rise = np.nan_to_num(np.concatenate([np.empty(0), *parts]) - before[tree])
    return set_, rise, tree, ~np.isnan(before)
