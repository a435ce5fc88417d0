"""The plain traversal, which reads each cell from where it lies. It serves any model and any rows.

A packed node is 16 bytes: its left child, its feature, and its *limit*, the threshold or cut above
which a row goes right. A leaf is its own left child and has an infinite limit, so a step from it
goes nowhere. A *walk* is one row on its way down one tree. Many walks step in turn, with no branch
to mispredict, and those that have reached a leaf make room for new ones.

It is the quicker for few rows: on an AVX2 CPU, `tiled_traversal` takes 1.1 times as long for one
row of 28 features, and twice as long for one of 5,000.
"""

import math
from typing import Any, NamedTuple

from numba import int32, int64
from numba.core import types

from ...structures import CATEGORICAL, LEAF, MISSING, MISSING_LEFT, Array, Trees
from ..code_matrix import Codes
from ..compiling import by_type, inline, kernel, routine
from ..simd.lanes import LANES, lane_numbers, reinterpret
from ..simd.masks import bits, popcount
from ..simd.memory import append, load
from ..simd.pointers import Pointer, by_reference, choose, pointers, recast, scratch
from .blocks import DenseBlock, cell

_WALKS = 128
_STEPS = 4  # between checks for walks that have reached a leaf
# A categorical split's limit is the levels in its entries, as 64 bits, except with these flags.
_BITSET = 4  # The set is in `bitsets`. The limit is its start there << 16 | its last level.
_LIST = 8  # A bitset would take more words than there are entries, so those are bisected.


class PackedNodes(NamedTuple):
    nodes: Array  # int64[2 · nodes] for walking codes, float64 for values: the type of the limit
    flags: Array
    first_entry: Array  # int64[nodes + 1], or empty if there are no entries
    bitsets: Array  # int64[entries], or empty if no split is categorical
    trees: Trees


@inline
def _pack_levels(levels: Pointer, count: int, bitsets: Pointer, entry: int) -> tuple[int, int]:
    """The limit and the further flags of a categorical split."""
    last = levels[count - 1]
    if last >= 64 * count:
        return 0, _LIST
    for word in range(last // 64 + 1):
        bitsets[entry + word] = 0
    for each in range(count):
        bitsets[entry + levels[each] // 64] |= 1 << (levels[each] & 63)
    return (bitsets[entry], 0) if last < 64 else (entry << 16 | last, _BITSET)


@kernel
def pack_nodes(packed_arrays: PackedNodes, cut_array: Array, first: int, stop: int) -> None:
    """Pack trees `first` to `stop`: for codes if there are cuts, else for values."""
    (words, flags, _, bitsets, trees), cuts = pointers(packed_arrays), pointers(cut_array)
    entry = trees.entry_start[first]
    for tree in range(first, stop):
        root = trees.node_start[tree]
        for node in range(root, trees.node_start[tree + 1]):
            is_leaf, flag = trees.feature[node] == LEAF, trees.flags[node]
            limit = cuts[node] if len(cut_array) else reinterpret(trees.value[node], int64)
            if flag & CATEGORICAL:
                count = trees.n_entries[node]
                limit, further = _pack_levels(trees.item + entry, count, bitsets, entry)
                flag |= further
            entry += trees.n_entries[node]
            link = trees.left[node] | trees.feature[node] << 32
            words[2 * node] = choose(is_leaf, node - root, link)
            words[2 * node + 1] = choose(is_leaf, reinterpret(math.inf, int64), limit)
            flags[node] = choose(is_leaf, MISSING_LEFT, flag)


@by_type
def _is_missing(value: Any) -> Any:
    if isinstance(value, types.Integer):
        return lambda value: value == MISSING
    return lambda value: value != value


@inline
def _is_in_entries(packed: PackedNodes, node: int, level: int) -> bool:
    first, remaining = packed.first_entry[node], packed.trees.n_entries[node]
    while remaining > 1:
        half = remaining >> 1
        first = choose(packed.trees.item[first + half] <= level, first + half, first)
        remaining -= half
    return packed.trees.item[first] == level


@inline
def goes_right(packed: PackedNodes, node: int, value: float) -> bool:
    """Whether a cell goes right at a node, which is numbered within the whole model."""
    flag, missing = packed.flags[node], _is_missing(value)
    level = choose(missing, MISSING, int64(value))
    word, last = recast(packed.nodes, int64)[2 * node + 1], 63
    if flag & _BITSET:
        last = word & 0xFFFF
        word = packed.bitsets[(word >> 16) + min(level, last) // 64]
    in_set = (word >> (level & 63) & (level <= last)) != 0
    if flag & _LIST:
        in_set = _is_in_entries(packed, node, level)
    by_level = missing | (flag & CATEGORICAL != 0)
    right = in_set == (flag & MISSING_LEFT != 0)
    return choose(by_level, right, value > packed.nodes[2 * node + 1]) != 0


@routine
def _walk(
    packed: PackedNodes,
    trees: tuple[int, int],
    block: DenseBlock | Codes,
    plain: bool,
    rows: Pointer,
    count: int,
    leaves: Pointer,
    pitch: int,
) -> None:
    """Set ``leaves[i * pitch + row]`` for the i-th of a range of trees, and `count` of `rows`.

    A row starts down all the trees before the next row starts. `plain` promises that no cell is
    missing and no split is categorical.
    """
    limits, links = packed.nodes + 1, recast(packed.nodes, int32)
    results, own_rows = scratch(_WALKS, int64), scratch(_WALKS, int64)
    roots, nodes = scratch(_WALKS, int64), scratch(_WALKS, int64)
    n_walking, started, tree = 0, 0, trees[0]
    while started < count or n_walking:
        while started < count and n_walking < _WALKS:
            row = rows[started]
            results[n_walking] = (tree - trees[0]) * pitch + row
            own_rows[n_walking] = row
            roots[n_walking] = nodes[n_walking] = packed.trees.node_start[tree]
            n_walking, last = n_walking + 1, tree + 1 == trees[1]
            started, tree = started + last, choose(last, trees[0], tree + 1)

        for _ in range(_STEPS):
            for each in range(n_walking):
                node = nodes[each]
                value = cell(block, own_rows[each], links[4 * node + 1])
                right = value > limits[2 * node] if plain else goes_right(packed, node, value)
                nodes[each] = roots[each] + links[4 * node] + right

        remaining = 0
        for each in range(n_walking):
            root, node, result = roots[each], nodes[each], results[each]
            leaves[result] = node - root
            results[remaining], own_rows[remaining] = result, own_rows[each]
            roots[remaining], nodes[remaining] = root, node
            remaining += links[4 * node] != node - root
        n_walking = remaining


@inline
def list_out_of_bag(counts: Pointer, n_rows: int, rows: Pointer) -> int:
    """List the rows whose count is 0, and return how many."""
    n_out = 0
    for first in range(0, n_rows - LANES + 1, LANES):
        is_out = load(counts, first) == 0
        append(rows, n_out, lane_numbers() + first, is_out)
        n_out += popcount(bits(is_out))
    for row in range(n_rows - n_rows % LANES, n_rows):
        rows[n_out] = row
        n_out += counts[row] == 0
    return n_out


@kernel
def find_leaves(
    packed_arrays: PackedNodes,
    block_arrays: DenseBlock | Codes,
    count_array: Array,
    leaf_array: Array,
    row_array: Array,
    trees: tuple[int, int],
    pitch: int,
    plain: bool,
    by_rows: bool,
) -> None:
    """Fill ``leaf_array[i * pitch + row]`` for the i-th of a range of trees and each listed row.

    If there are counts, at ``count_array[tree * pitch + row]``, each tree takes the rows whose
    count is 0, and `row_array` is scratch. `by_rows` keeps a row in cache, rather than a tree.
    """
    packed = by_reference(pointers(packed_arrays))
    block, rows, counts = pointers(block_arrays), pointers(row_array), pointers(count_array)
    if by_rows and not len(count_array):
        _walk(packed, trees, block, plain, rows, len(row_array), pointers(leaf_array), pitch)
        return
    for tree in range(*trees):
        leaves, count = pointers(leaf_array) + (tree - trees[0]) * pitch, len(row_array)
        if len(count_array):
            count = list_out_of_bag(counts + tree * pitch, block.n_rows, rows)
            for row in range(block.n_rows):
                leaves[row] = -1
        _walk(packed, (tree, tree + 1), block, plain, rows, count, leaves, 0)
