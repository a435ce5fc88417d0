"""Adding up the votes of leaves. It is done in tree order, so that every backend rounds alike."""

from typing import NamedTuple

from numba import int32, int64

from ...structures import LEAF, Array, Trees, VoteState
from ..compiling import inline, kernel
from ..simd.lanes import LANES, lane_numbers
from ..simd.masks import bits, popcount
from ..simd.memory import append, load
from ..simd.pointers import Pointer, choose, pointers, prefetch, scratch

_ROWS = 512
_AHEAD = 32  # rows whose leaves are already being loaded


class LeafVotes(NamedTuple):
    """What the leaves of a model vote for."""

    trees: Trees
    first_entry: Array  # by node
    n_classes: int
    mixed: bool  # whether a leaf may divide its vote among classes


@inline
def add_leaf(votes: LeafVotes, leaf: int, sums: Pointer, times: int) -> None:
    """Add a leaf's mean, its class or its shares of the classes to a row's `sums`."""
    trees = votes.trees
    if votes.n_classes == 0:
        sums[0] += trees.value[leaf] * times
    elif votes.mixed and trees.n_entries[leaf]:
        for entry in range(votes.first_entry[leaf], votes.first_entry[leaf + 1]):
            sums[trees.item[entry]] += trees.share[entry] * times
    else:
        sums[int64(trees.value[leaf])] += times


@kernel
def vote(vote_arrays: LeafVotes, leaf_array: Array, first: int, stop: int, out: Array) -> None:
    """Add the votes of trees `first` to `stop`, whose leaves are in `leaf_array`, to `out`."""
    votes, sums, (n_rows, width) = pointers(vote_arrays), pointers(out), out.shape
    for tree in range(first, stop):
        leaves, root = pointers(leaf_array) + (tree - first) * n_rows, votes.trees.node_start[tree]
        for row in range(n_rows):
            prefetch(votes.trees.value, root + leaves[min(row + _AHEAD, n_rows - 1)])
            add_leaf(votes, root + leaves[row], sums + row * width, 1)


@kernel
def tabulate_shares(vote_arrays: LeafVotes, out: Array, first: int, stop: int) -> None:
    """Add each leaf's vote to its row of `out`, for trees `first` to `stop`."""
    votes = pointers(vote_arrays)
    for node in range(votes.trees.node_start[first], votes.trees.node_start[stop]):
        if votes.trees.feature[node] == LEAF:
            add_leaf(votes, node, pointers(out) + node * votes.n_classes, 1)


@kernel
def add_shares(table: Array, roots: Array, leaf_array: Array, out: Array) -> None:
    """`vote` for the trees with these `roots`, from `tabulate_shares`, which needs no branch."""
    n_rows, width = out.shape
    for tree in range(len(roots)):
        leaves, shares = pointers(leaf_array) + tree * n_rows, pointers(table) + roots[tree] * width
        for row in range(n_rows):
            own, sums = shares + leaves[row] * width, pointers(out) + row * width
            sums[0] += own[0]
            sums[1] += own[1]
            for label in range(2, width):
                sums[label] += own[label]


@inline
def _lead(
    leader: int, ours: float, rival: int, sums: Pointer, cutoff: Pointer
) -> tuple[int, float]:
    """The class with the most votes for its cutoff, of `leader` and `rival`, and that ratio."""
    theirs = sums[rival] / cutoff[rival]
    wins = (theirs > ours) | ((theirs == ours) & (rival < leader))
    return choose(wins, rival, leader), max(theirs, ours)


@inline
def _new_leader(votes: LeafVotes, leaf: int, leader: int, sums: Pointer, cutoff: Pointer) -> int:
    """Only a class that has just had a vote can take the lead."""
    trees, best, score = votes.trees, int64(leader), sums[leader] / cutoff[leader]
    if votes.mixed and trees.n_entries[leaf]:
        for entry in range(votes.first_entry[leaf], votes.first_entry[leaf + 1]):
            best, score = _lead(best, score, int64(trees.item[entry]), sums, cutoff)
        return best
    return _lead(best, score, int64(trees.value[leaf]), sums, cutoff)[0]


@kernel
def add_votes(
    vote_arrays: LeafVotes,
    leaf_array: Array,
    target_array: Array,
    state_arrays: VoteState,
    change_array: Array,
    rows: tuple[int, int],
) -> None:
    """Add some rows' votes. `change_array` is [trees, classes, 2]: losses, then first votes."""
    votes, state, targets = pointers(vote_arrays), pointers(state_arrays), pointers(target_array)
    (n_trees, n_rows), width = leaf_array.shape, max(votes.n_classes, 1)
    trees, voted = votes.trees, scratch(_ROWS, int32)
    for tree in range(n_trees):
        leaves, root = pointers(leaf_array) + tree * n_rows, trees.node_start[tree]
        changes = pointers(change_array) + tree * width * 2
        for first in range(rows[0], rows[1], _ROWS):
            count, stop = 0, min(first + _ROWS, rows[1])
            for row in range(first, stop - LANES + 1, LANES):
                voting = load(leaves, row) >= 0
                append(voted, count, lane_numbers() + row, voting)
                count += popcount(bits(voting))
            for row in range(stop - (stop - first) % LANES, stop):
                voted[count] = row
                count += leaves[row] >= 0
            for each in range(count):
                prefetch(trees.value, root + leaves[voted[each]])
            for each in range(count):
                row = voted[each]
                leaf, sums, truth = root + leaves[row], state.sums + row * width, 0
                add_leaf(votes, leaf, sums, 1)
                voters = state.voters[row] = state.voters[row] + 1
                if votes.n_classes:
                    leader = _new_leader(votes, leaf, state.leader[row], sums, state.cutoff)
                    state.leader[row], truth = leader, int64(targets[row])
                    loss = int64(leader != truth)
                else:
                    error = sums[0] / voters - targets[row]
                    loss = int64(error * error * state.scale + 0.5)
                changes[2 * truth] += loss - state.loss[row]
                changes[2 * truth + 1] += voters == 1
                state.loss[row] = loss
