"""Trees packed for `tiled_traversal`: the splits alone, each in a *slot* of 8 bytes.

A tree has a spare slot, then one for each split in preorder. So if the split in slot q of its tree
has a split for its left child, that is in the next slot, and its children are nodes 2q − 1 and 2q.

A slot holds a *link* and a *limit*. From its highest bits down, the link has the distance to the
right child's slot, the tile's column, and five flags. The limit is the threshold as a float32.

A categorical split has a bit for each level, set if it goes right. The last bit serves for all
higher levels and for missing cells. If one word has room for the model's levels, it is the limit.
Otherwise the limit says where the words are.

A tree's *top splits* are those that so many rows reach that it pays to try them on every row.
"""

from typing import NamedTuple

from numba import float32, int32

from ...structures import CATEGORICAL, MISSING_LEFT, Array, Trees
from ..compiling import inline, kernel
from ..simd.lanes import reinterpret
from ..simd.pointers import Pointer, choose, pointers

#: A link's flags, beside those of `Trees.flags`. With the last, the limit exceeds the threshold.
LEFT_LEAF, RIGHT_LEAF, ROUNDED_UP = 4, 8, 16
FLAG_BITS = 5
# Trying a split on every row costs as much as a step by one row in so many.
_STEP_COST = 12
_SMALL_TREE = 96  # splits, up to which all are top splits, so that no walk is queued


class PackedSplits(NamedTuple):
    slots: Array  # int32[2 · slots]
    slot_start: Array  # int64[trees + 1]
    node: Array  # int32[slots]: the split's number within its tree
    column: Array  # int32[slots] if a link has no room for it, and otherwise empty
    column_bits: int  # in a link
    level_words: int  # for each categorical split; 0 if there is none
    levels: Array  # int32[categorical splits · level_words], or empty if that is one word or none
    level_start: Array  # int64[trees + 1]
    top_splits: Array  # int32[slots]: for each tree, a count, then their slots, parents first
    feature_of: Array  # int32[columns of a tile]: only the features that the model uses
    column_of: Array  # int32[the last such feature + 2]: for the others, a spare column
    trees: Trees


class TreeSummary(NamedTuple):
    """What it takes to size the packed forms of some trees. All the arrays start as zeros."""

    used: Array  # uint8[the last feature used + 2]: for leaves, then for each feature
    first_entry: Array  # int64[nodes + 1], or empty if there are no entries
    n_sets: Array  # int64[trees]: categorical splits
    n_levels: Array  # int64[trees]: one more than the highest level listed


@kernel
def summarise_trees(tree_arrays: Trees, summary_arrays: TreeSummary, first: int, stop: int) -> None:
    """Fill in what concerns trees `first` to `stop`."""
    trees, summary = pointers(tree_arrays), pointers(summary_arrays)
    for tree in range(first, stop):
        entry, n_sets, n_levels = trees.entry_start[tree], 0, 0
        for node in range(trees.node_start[tree], trees.node_start[tree + 1]):
            if not summary.used[trees.feature[node] + 1]:  # threads that only read share the cache
                summary.used[trees.feature[node] + 1] = 1
            if len(summary_arrays.first_entry):
                entry = summary.first_entry[node + 1] = entry + trees.n_entries[node]
                is_set = trees.flags[node] & CATEGORICAL != 0
                n_levels = max(n_levels, choose(is_set, trees.item[max(entry - 1, 0)] + 1, 0))
                n_sets += is_set
        summary.n_sets[tree], summary.n_levels[tree] = n_sets, n_levels


@inline
def _pack_levels(
    trees: Trees, first_entry: Pointer, node: int, words: Pointer, n_words: int
) -> None:
    for word in range(n_words):
        words[word] = (trees.flags[node] & MISSING_LEFT) - 1
    for entry in range(first_entry[node], first_entry[node + 1]):
        words[trees.item[entry] >> 5] ^= 1 << (trees.item[entry] & 31)


@inline
def _slot(trees: Trees, node: int) -> int:
    """Within its tree. A leaf's is the spare one."""
    return (trees.left[node] + 1) >> 1


@kernel
def pack_splits(
    split_arrays: PackedSplits, cut_array: Array, entry_array: Array, first: int, stop: int
) -> None:
    """Pack trees `first` to `stop`: for codes if there are cuts, else for values."""
    splits, cuts, first_entry = pointers(split_arrays), pointers(cut_array), pointers(entry_array)
    trees, n_words = splits.trees, splits.level_words
    thinning = 3 if len(cut_array) else 1  # codes are mostly walked out of bag: one row in three
    for tree in range(first, stop):
        root, spare = trees.node_start[tree], splits.slot_start[tree]
        first_word = splits.level_start[tree]
        n_splits, n_top = splits.slot_start[tree + 1] - spare - 1, 0
        least = trees.weight[root] * thinning / _STEP_COST * (n_splits * thinning > _SMALL_TREE)
        for node in range(2 * n_splits + 1):
            splits.node[spare + _slot(trees, root + node)] = node
        splits.slots[2 * spare] = splits.slots[2 * spare + 1] = 0
        if len(split_arrays.column):
            splits.column[spare] = 0
        for own in range(1, n_splits + 1):
            slot, node = spare + own, root + splits.node[spare + own]
            left, right = _slot(trees, root + 2 * own - 1), _slot(trees, root + 2 * own)
            column = splits.column_of[trees.feature[node]]
            if len(split_arrays.column):
                splits.column[slot], column = column, 0
            flags = trees.flags[node] | (left == 0) * LEFT_LEAF | (right == 0) * RIGHT_LEAF
            link = choose(right == 0, 0, right - own) << splits.column_bits | column
            limit = cuts[node] + 0.5 if len(cut_array) else trees.value[node]
            flags |= (float32(limit) > limit) * ROUNDED_UP
            splits.slots[2 * slot] = link << FLAG_BITS | flags
            splits.slots[2 * slot + 1] = reinterpret(float32(limit), int32)
            if flags & CATEGORICAL:
                words = splits.slots + 2 * slot + 1
                if n_words > 1:
                    words[0] = first_word
                    words, first_word = splits.levels + first_word, first_word + n_words
                _pack_levels(trees, first_entry, node, words, n_words)
            if trees.weight[node] >= least:
                n_top += 1
                splits.top_splits[spare + n_top] = slot
        splits.top_splits[spare] = n_top
