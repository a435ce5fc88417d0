"""Between a split's threshold, which is a value, and its *cut*, the last code that goes left.

Cuts are found among the bin edges by interpolation, sixteen in a vector. Many vectors advance in
turn, so that their cache misses overlap.
"""

import math
from typing import NamedTuple

from numba import float64, int32, int64

from ..structures import CATEGORICAL, LEAF, MISSING, Array, Trees
from .bin_edges import Column, Edges, columns_of, highest_value, lowest_value
from .compiling import inline, kernel, routine
from .simd.lanes import LANES, convert, splat, where
from .simd.masks import bits, trailing_zeros
from .simd.memory import by_lanes, load_at, store
from .simd.pointers import Pointer, pointers, recast, scratch

MOST_SPLITS = 256
_ROOM = MOST_SPLITS + LANES
SPLIT_WORDS = 6 * _ROOM
_INTERPOLATIONS = 6  # after which every other step bisects, which bounds the worst case


class NumericSplits(NamedTuple):
    """Up to `MOST_SPLITS`. All but `value` are int32."""

    node: Pointer
    feature: Pointer
    below: Pointer  # a code that goes left, and in the end the cut
    above: Pointer  # a code that goes right, or `MISSING`
    value: Pointer  # the threshold


@inline
def numeric_splits(room: Pointer) -> NumericSplits:
    """In `SPLIT_WORDS` of int32."""
    node, feature, below = room, room + _ROOM, room + 2 * _ROOM
    return NumericSplits(node, feature, below, room + 3 * _ROOM, recast(room + 4 * _ROOM, float64))


@routine
def find_cuts(edges: Edges, splits: NumericSplits, count: int, is_new: bool) -> None:
    """Move each split's `below` up to the last code that starts at or below its threshold.

    If `is_new`, `below` and `above` are the codes beside the gap that the split lies in, and
    `value` says how far across that gap. It is then replaced by the threshold.
    """
    if count == 0:
        return
    store(splits.feature, count, splits.feature[0])  # lanes past the last split repeat the first
    store(splits.below, count, splits.below[0])
    store(splits.above, count, splits.above[0])
    store(splits.value, count, splits.value[0])
    below, above, wanted = by_lanes(splits.below), by_lanes(splits.above), by_lanes(splits.value)
    starts, ranged = by_lanes(scratch(_ROOM, int64)), by_lanes(scratch(_ROOM, int64))
    lows, highs = by_lanes(scratch(_ROOM, float64)), by_lanes(scratch(_ROOM, float64))
    n_vectors, unfinished = (count + LANES - 1) // LANES, 0
    for at in range(n_vectors):
        starts[at], ranged[at] = column = columns_of(edges, splits.feature + at * LANES)
        is_open, last = above[at] == MISSING, above[at]
        if bits(is_open):
            above[at] = min(above[at], load_at(edges.n_codes, splits.feature, at * LANES))
            last = where(is_open, above[at] - 1, last)
        low = lows[at] = highest_value(edges, column, below[at])
        high = highs[at] = lowest_value(edges, column, last)
        if is_new:
            middle = low * (1 - wanted[at]) + high * wanted[at]
            wanted[at] = where(
                is_open, math.inf, where((low < middle) & (middle < high), middle, low)
            )
        unfinished |= (bits(above[at] - below[at] > 1) != 0) << at

    n_steps = 0
    while unfinished:
        rest, n_steps = unfinished, n_steps + 1
        while rest:
            at, rest = trailing_zeros(rest), rest & rest - 1
            share = max(min((wanted[at] - lows[at]) / (highs[at] - lows[at]), 1), 0)
            if n_steps > _INTERPOLATIONS and n_steps & 1:
                share = splat(0.5, float64)
            width = above[at] - below[at]
            code = below[at] + min(
                max(convert(share * convert(width, float64), int32), 1), width - 1
            )
            found = lowest_value(edges, Column(starts[at], ranged[at]), code)
            left = (found <= wanted[at]) | (width == 1)
            below[at], lows[at] = where(left, code, below[at]), where(left, found, lows[at])
            above[at], highs[at] = where(left, above[at], code), where(left, highs[at], found)
            unfinished ^= (bits(above[at] - below[at] > 1) == 0) << at

    for at in range(n_vectors * is_new):
        if bits(ranged[at] != 0):  # a threshold may not separate the values of one code
            top = highest_value(edges, Column(starts[at], ranged[at]), below[at])
            wanted[at] = max(top, wanted[at])


@kernel
def find_cuts_of_trees(tree_arrays: Trees, edge_arrays: Edges, cut_array: Array) -> None:
    """Fill in the cuts of the numeric splits, which already have their thresholds."""
    trees, cuts = pointers(tree_arrays), pointers(cut_array)
    splits = numeric_splits(scratch(SPLIT_WORDS, int32))
    for first in range(0, len(cut_array), MOST_SPLITS):
        count = 0
        for node in range(first, min(first + MOST_SPLITS, len(cut_array))):
            splits.node[count], splits.feature[count] = node - first, trees.feature[node]
            splits.below[count], splits.above[count] = 0, MISSING
            splits.value[count] = trees.value[node]
            count += (trees.feature[node] != LEAF) & (trees.flags[node] & CATEGORICAL == 0)
        find_cuts(pointers(edge_arrays), splits, count, False)
        for each in range(count):
            cuts[first + splits.node[each]] = splits.below[each]
