"""Between a split's threshold, which is a value, and its *cut*, the last code that goes left."""

import math

from numba import float64, int32, int64

from ..structures import CATEGORICAL, LEAF, MISSING, Array, Trees
from .bin_edges import Edges, prefetch_value, value_at
from .compiling import inline, kernel, routine
from .simd.pointers import Pointer, choose, pointers, scratch

_NODES = 256  # whose searches advance together, a step each, so that their cache misses overlap


@inline
def _search(
    edges: Edges, places: Pointer, widths: Pointer, shifts: Pointer, wanted: Pointer, count: int
) -> None:
    """Bisect the bin edges for `count` values at once.

    Each place moves on, by less than its width in codes, to the last code at or below its value.
    """
    open_searches, n_open = scratch(_NODES, int32), count
    for each in range(count):
        open_searches[each] = each
    while n_open:
        count, n_open = n_open, 0
        for turn in range(count):
            each = open_searches[n_open] = open_searches[turn]
            half, shift = widths[each] >> 1, shifts[each]
            further = places[each] + (half << shift)
            is_below = value_at(edges, further) <= wanted[each]
            place = places[each] = choose(is_below, further, places[each])
            width = widths[each] = widths[each] - half
            prefetch_value(edges, place + (width >> 1 << shift))
            n_open += width > 1


@routine
def place_thresholds(
    trees: Trees, edges: Edges, cuts: Pointer, above: Pointer, n_nodes: int, is_new: bool
) -> None:
    """Give each numeric split its threshold and the cut that matches it.

    On entry a split's cut is the last code on its left, and `above` has the first on its right.
    Its value says how far across that gap the threshold is to lie. Unless `is_new`, the thresholds
    are already there and only the cuts are found.
    """
    splits, places = scratch(_NODES, int64), scratch(_NODES, int64)
    widths, shifts = scratch(_NODES, int32), scratch(_NODES, int32)
    wanted = scratch(_NODES, float64)
    for first in range(0, n_nodes, _NODES):
        count = 0
        for node in range(first, min(first + _NODES, n_nodes)):
            splits[count] = node
            count += (trees.feature[node] != LEAF) & (trees.flags[node] & CATEGORICAL == 0)
        for each in range(count):
            node = splits[each]
            column = trees.feature[node]
            shift = shifts[each] = edges.ranged[column]
            place = places[each] = edges.start[column] + (cuts[node] << shift)
            end = min(above[node] if is_new else MISSING, edges.n_codes[column])
            width = widths[each] = end - cuts[node]
            for distance in (0, width >> 1, width):
                prefetch_value(edges, place + (distance << shift))
        for each in range(count):
            node, place, shift = splits[each], places[each], shifts[each]
            if not is_new:
                wanted[each] = trees.value[node]
            elif above[node] == MISSING:
                wanted[each] = math.inf
            else:
                low = value_at(edges, place + shift)
                high = value_at(edges, place + (widths[each] << shift))
                middle = low * (1 - trees.value[node]) + high * trees.value[node]
                wanted[each] = middle if low < middle < high else low
        _search(edges, places, widths, shifts, wanted, count)
        for each in range(count):
            node, place, shift = splits[each], places[each], shifts[each]
            cuts[node] = (place - edges.start[trees.feature[node]]) >> shift
            if is_new:  # a threshold may not separate the values of one code
                trees.value[node] = max(wanted[each], value_at(edges, place + shift))


@kernel
def find_cuts(tree_arrays: Trees, edge_arrays: Edges, cut_array: Array) -> None:
    """Fill in the cuts, which start as zeros, of trees that have their thresholds."""
    cuts = pointers(cut_array)
    place_thresholds(
        pointers(tree_arrays), pointers(edge_arrays), cuts, cuts, len(cut_array), False
    )
