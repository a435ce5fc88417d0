"""Permutation importance: how votes change when a set of features is permuted among OOB rows.

`gpuforest_kernels.importance` defines the permutation and each row's *donor*. A tree's OOB rows are
dropped down it once, and given *places* in the order of their leaves, so that the rows under any
node are a run of places. For each set, only the runs under its splits are then looked at::

    a split on the set    [ 0  1  2 | 3  4  5  6 ]     each of these rows gets a donor
    a lower one                     [ 3  4 | 5  6 ]     matters to those that have not yet turned

A row *turns* where its donor's cell goes the other way, and `rerouting` walks it on from there.
"""

import threading
from collections.abc import Callable

import numpy as np
from numba import int32, int64, uint32, uint64

from ...host import HostBackend
from ...importance import NO_SET, PermutationJob, TreeChanges, TreeLosses
from ...randomness import FEW
from ...structures import Array
from .. import code_matrix
from ..compiling import kernel, routine
from ..predict.traversal import list_out_of_bag
from ..randomness import derive, permutation_of, shuffle
from ..simd.lanes import LANES, lane_numbers, splat, where
from ..simd.masks import first_lanes
from ..simd.memory import load, load_at, store
from ..simd.pointers import by_reference, choose, is_set, pointers, scratch
from .permutation_state import (
    LOSS_BY_ROW,
    LOSS_BY_TREE,
    NONE,
    VALUES_BY_TREE,
    VOTES_BY_ROW,
    ChangeSums,
    PermutationState,
    Walks,
    allocate_scratch,
)
from .rerouting import (
    FEATURE_SHIFT,
    UNPERMUTED,
    advance,
    children,
    features_of,
    pack_node,
    start_walks,
)
from .vote_changes import loss

_ROWS_PER_PIECE = 100_000  # over its trees: small enough for the threads to finish together


@routine
def _find_leaves(state: PermutationState, root: int, n_nodes: int, n_out: int) -> None:
    """Pack the tree and list its splits. Then fill in the leaf of each rank."""
    own, left, count = state.own, state.packed.trees.left + root, 0
    for node in range(n_nodes):
        own.words[node], own.size[node] = pack_node(state, root, node), 0
        # A leaf's `left` is 0, so it lands in the spare item after the last split.
        own.splits[choose(left[node] == 0, n_nodes, left[node]) >> 1] = node
    for at in range(0, n_out, LANES):
        rows = load(own.rows, at)
        walks = Walks(splat(0, int32), lane_numbers() + at, splat(UNPERMUTED, int32), rows, rows)
        count = start_walks(state, root, count, walks, first_lanes(n_out - at))
    while count:
        count = advance(state, root, count)


@routine
def _place_rows(state: PermutationState, root: int, n_splits: int, n_out: int) -> None:
    """Give the rows their places and the nodes their runs. A child is numbered after its parent."""
    own, first, size = state.own, state.own.first, state.own.size
    for rank in range(n_out):
        size[own.leaves[rank]] += 1
    for split in range(n_splits - 1, -1, -1):
        size[own.splits[split]] = size[2 * split + 1] + size[2 * split + 2]
    first[0] = 0
    for split in range(n_splits):
        first[2 * split + 1] = first[own.splits[split]]
        first[2 * split + 2] = first[2 * split + 1] + size[2 * split + 1]
    for rank in range(n_out):
        row, leaf = own.rows[rank], own.leaves[rank]
        size[leaf] -= 1  # only the sizes of splits are needed from here on
        place, target = first[leaf] + size[leaf], state.scoring.targets[row]
        own.rank_at[place], own.row_at[place], own.leaf_at[place] = rank, row, leaf
        own.target_at[place], own.loss_at[place] = target, loss(state, root + leaf, target)


@routine
def _chain_splits(state: PermutationState, tree: int) -> int:
    """Link each set's splits that some row passes, in preorder. Returns the number of such sets."""
    own, trees, n_used = state.own, state.packed.trees, 0
    root = trees.node_start[tree]
    for split in range(((trees.node_start[tree + 1] - root) >> 1) - 1, -1, -1):
        node = own.splits[split]
        set_ = state.shuffles.set_of[trees.feature[root + node]]
        if (set_ != NO_SET) & (own.size[node] > 0):
            own.used[n_used] = set_
            n_used += own.head[set_] == NONE
            own.later[split], own.head[set_] = own.head[set_], split
    return n_used


@routine
def _draw_donors(state: PermutationState, set_: int, feature: int, key: int, n_out: int) -> int:
    """List the rows that pass a split on the set, with their donors. Returns their number."""
    own, listed, count, end = state.own, state.own.listed, 0, 0
    split = own.head[set_]
    while split != NONE:
        node = own.splits[split]
        first, size = own.first[node], own.size[node]
        if first >= end:  # otherwise it lies below the last split that was listed
            for at in range(0, size, LANES):
                store(listed.place, count + at, lane_numbers() + (first + at))
                store(listed.row, count + at, load(own.row_at, first + at))
                store(listed.donor, count + at, load(own.rank_at, first + at))
            count, end = count + size, first + size
        split = own.later[split]
    permutation = permutation_of(key, n_out, scratch(FEW, uint32))
    for at in range(0, count, LANES):
        ranks = shuffle(load(listed.donor, at), permutation)
        store(listed.donor, at, where(first_lanes(count - at), ranks, 0))
        store(listed.node, at, 0)
    for at in range(0, count, LANES):
        store(listed.donor, at, load_at(own.rows, listed.donor, at))
    for at in range(0, count * state.single_features, LANES):
        donors = load(listed.donor, at)
        store(own.donor_codes, at, code_matrix.at_lanes(state.codes, donors, splat(feature, int32)))
    return count


@routine
def _find_turns(state: PermutationState, root: int, set_: int) -> None:
    """For each listed row, find the highest split at which its donor's cell goes the other way."""
    own, listed = state.own, state.own.listed
    split, count, end = own.head[set_], 0, 0
    while split != NONE:
        node, left = own.splits[split], 2 * split + 1
        first, size = own.first[node], own.size[node]
        if first >= end:
            count, end = count + size, first + size
        start, n_left = count - end + first, own.first[left + 1] - first
        nodes, words = splat(node, int32), splat(own.words[node], int64)
        for at in range(0, size, LANES):
            present, turns = first_lanes(size - at), load(listed.node, start + at)
            codes = load(own.donor_codes, start + at)
            if not state.single_features:
                donors = where(present, load(listed.donor, start + at), 0)
                codes = code_matrix.at_lanes(state.codes, donors, features_of(state, words))
            child = children(state, root, nodes, words, codes)
            is_other_way = (child == left) ^ first_lanes(n_left - at)
            store(
                listed.node, start + at, where(is_other_way & present & (turns == 0), child, turns)
            )
        split = own.later[split]


@routine
def _reroute(state: PermutationState, root: int, mark: int, count: int, n_walks: int) -> int:
    """Put the listed rows that turn into the pool. Returns how many walks it then holds."""
    listed = state.own.listed
    for at in range(0, count, LANES):
        turns, places = load(listed.node, at), load(listed.place, at)
        walks = Walks(
            turns, places, splat(mark, int32), load(listed.row, at), load(listed.donor, at)
        )
        n_walks = start_walks(state, root, n_walks, walks, (turns != 0) & first_lanes(count - at))
    return n_walks


@kernel
def _permute_trees(
    arrays: PermutationState, count_array: Array, trees: tuple[int, int], stop_array: Array
) -> int:
    """Add up the changes in some trees. Returns the number of slots taken."""
    state, stop = by_reference(pointers(arrays)), pointers(stop_array)
    own, changes, shuffles, n_rows = state.own, state.changes, state.shuffles, state.codes.n_rows
    model, width, n_slots = state.packed.trees, max(changes.n_classes, 1), 0
    for tree in range(*trees):
        root, n_nodes = model.node_start[tree], model.node_start[tree + 1] - model.node_start[tree]
        n_out = list_out_of_bag(pointers(count_array) + tree * n_rows, n_rows, own.rows)
        _find_leaves(state, root, n_nodes, n_out)
        _place_rows(state, root, n_nodes >> 1, n_out)
        if changes.kind == LOSS_BY_TREE:
            for place in range(n_out):
                truth = int64(own.target_at[place]) if changes.n_classes else 0
                changes.n_rows[tree * width + truth] += 1

        n_walks = 0
        for each in range(_chain_splits(state, tree)):
            set_ = own.used[each]
            if changes.kind <= VALUES_BY_TREE:
                own.slot[set_] = n_slots
                changes.slot_tree[n_slots], changes.slot_set[n_slots] = tree, set_
                n_slots += 1
            key = derive(uint64(shuffles.keys[tree]), shuffles.labels[set_])
            feature = model.feature[root + own.splits[own.head[set_]]]
            mark = feature if state.single_features else set_
            for repeat in range(shuffles.first_repeat, shuffles.first_repeat + shuffles.n_repeats):
                if is_set(stop):
                    return n_slots
                count = _draw_donors(state, set_, feature, derive(key, repeat), n_out)
                _find_turns(state, root, set_)
                n_walks = _reroute(state, root, mark, count, n_walks)
            own.head[set_] = NONE
        while n_walks:
            n_walks = advance(state, root, n_walks)
    return n_slots


class ImportanceKernels(HostBackend):
    def permuted_losses(self, job: PermutationJob) -> TreeLosses:
        n_rows = np.zeros((len(job.counts), max(job.model.n_classes, 1)), np.int64)
        return TreeLosses(
            *self._by_tree(job, LOSS_BY_TREE, n_rows.shape[1], n_rows.ravel()), n_rows
        )

    def permuted_values(self, job: PermutationJob) -> TreeChanges:
        no_counts = np.empty(0, np.int64)
        return TreeChanges(*self._by_tree(job, VALUES_BY_TREE, job.counts.shape[1], no_counts))

    def _by_tree(
        self, job: PermutationJob, kind: int, width: int, n_rows: Array
    ) -> tuple[Array, Array, Array]:
        """The tree, the set and the `width` sums of each slot."""
        model = job.model
        most_slots = np.minimum(np.diff(model.trees.node_start) // 2, len(job.shuffles.labels))

        def new_changes(piece: range) -> ChangeSums:
            n_slots = most_slots[piece.start : piece.stop].sum()
            sums = np.zeros(n_slots * width, np.int64)
            tree, set_ = np.empty((2, n_slots), np.int32)
            return ChangeSums(kind, model.n_classes, sums, tree, set_, n_rows)

        pieces = self._permute(job, new_changes)
        parts = [(own.slot_tree[:n], own.slot_set[:n], own.sums[: n * width]) for own, n in pieces]
        tree, set_, sums = map(np.concatenate, zip(*parts, strict=True))
        return tree, set_, sums.reshape(-1, width)

    def permuted_votes(self, job: PermutationJob, sums: Array, as_loss: bool) -> None:
        kind, no_slots = LOSS_BY_ROW if as_loss else VOTES_BY_ROW, np.empty(0, np.int32)
        cells = sums.reshape(-1)
        changes = ChangeSums(kind, job.model.n_classes, cells, no_slots, no_slots, cells[:0])
        self._permute(job, lambda _: changes)

    def _permute(
        self, job: PermutationJob, new_changes: Callable[[range], ChangeSums]
    ) -> list[tuple[ChangeSums, int]]:
        """Each piece of the trees' sums, and the number of their slots that were taken."""
        model, encoded, counts, shuffles, scoring = job
        (n_trees, n_rows), n_nodes = counts.shape, 2 * model.packed.most_splits + 1
        feature_bits = encoded.codes.shape[1].bit_length()
        assert FEATURE_SHIFT + feature_bits + n_nodes.bit_length() < 64, (
            "no memory holds such a table"
        )
        given = (
            model.packed.nodes_if_categorical(self),
            model.packed.cuts,
            feature_bits,
            code_matrix.for_kernels(encoded.codes),
            model.packed.numeric and not encoded.incomplete,
            bool(np.bincount(shuffles.set_of[shuffles.set_of != NO_SET]).max(initial=0) <= 1),
            shuffles,
            scoring,
        )
        counts, stop, local = np.ascontiguousarray(counts), np.zeros(1, np.uint8), threading.local()

        def permute_some(piece: range) -> tuple[ChangeSums, int]:
            if not hasattr(local, "own"):
                local.own = allocate_scratch(n_rows, n_nodes, len(shuffles.labels))
            changes = new_changes(piece)
            state = PermutationState(*given, changes, local.own)
            return changes, _permute_trees(state, counts, (piece.start, piece.stop), stop)

        pieces = self.pieces(n_trees, largest=max(1, _ROWS_PER_PIECE // n_rows))
        return self.map(permute_some, pieces, stop)
