"""Levels in a node of up to 16 rows, rewritten as numbers for the exact search.

In regression, and with two classes, the sets of levels that are tried are the cuts of one order.
So each row's level is replaced by the number of rows whose levels come before it::

    level   4    9    4    2
    mean    0.5  0.1  0.5  0.5
    rank    2    0    2    1
"""

from numba import float32, int32, uint16

from .compiling import inline, routine
from .lanes import LANES, convert, first_lanes, load, ones, splat, store, where
from .spans import Span, scratch
from .workspace import GROUP, Channels, Workspace

_CELLS = GROUP * LANES


@inline
def ranks_levels(ws: Workspace, channels: Channels) -> bool:
    """Whether this node's categorical candidates are searched so."""
    return ws.has_categories and channels.size <= LANES and channels.n_sums == 2


@routine
def rank_levels(ws: Workspace, channels: Channels, features: Span, count: int, pitch: int) -> None:
    """Rewrite the cells of a group's categorical candidates."""
    slots, n_slots = scratch(GROUP, int32), 0
    for slot in range(count):
        slots[n_slots] = slot
        n_slots += ws.categorical[features[slot]]
    levels, means = scratch(_CELLS, int32), scratch(_CELLS, float32)
    weights, amounts = ws.amounts, scratch(LANES, int32)
    store(amounts, 0, where(first_lanes(ws.end[0]), load(ws.amounts, ws.source[0]), 0))
    for each in range(n_slots):
        own = convert(load(ws.cells, slots[each] * pitch), int32)
        store(levels, each * LANES, own)
        sums = weight = splat(0, int32)
        for row in range(channels.size):
            same = own == levels[each * LANES + row]
            sums = where(same, sums + amounts[row], sums)
            weight = where(same, weight + weights[row], weight)
        store(means, each * LANES, convert(sums, float32) / convert(weight, float32))
    for each in range(n_slots):
        first, rank = each * LANES, splat(0, int32)
        level, mean = load(levels, first), load(means, first)
        for row in range(first, first + channels.size):
            after = (mean > means[row]) | ((mean == means[row]) & (level > levels[row]))
            rank = where(after, rank + 1, rank)
        store(ws.cells, slots[each] * pitch, convert(rank, uint16))


@inline
def choice_of_levels(ranks: Span, size: int, choice: int) -> int:
    """The exact search's choice, as `categories` would give it."""
    taken = 0
    for row in range(size):
        taken |= 1 << ranks[row]
    return ones(taken & ((2 << (choice >> 1)) - 1)) - 1
