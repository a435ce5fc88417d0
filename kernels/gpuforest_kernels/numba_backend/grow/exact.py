"""The search of numeric candidates with no histogram and no sort.

A *vector* is 16 cuts of one candidate: a small node's own codes or, in a node of any size, all the
codes of a feature that has few. Each row adds to the statistics of the lanes whose cut is at or
above its code. That is quadratic in a small node, but has no branch to mispredict.
"""

from typing import Any

from numba import int32, uint32

from ...structures import MISSING, SMALL_NODE
from ..compiling import inline, routine
from ..simd.lanes import LANES, convert, lane_numbers, reinterpret, splat, where
from ..simd.masks import bits, first_lanes
from ..simd.memory import by_lanes, load, store
from ..simd.pointers import Pointer, word_ending_at
from .gain import gains, gains_with_missing, keep_better, no_cuts, winning_cut
from .histogram import VERY_FEW
from .sparse_search import searches_sparsely
from .statistics import Statistics, sum_between
from .workspace import CUT_VECTORS, Workspace, values_of

Four = tuple[Any, Any, Any, Any]  # one for each of `CUT_VECTORS`
SLOT_SHIFT = 17  # a choice fits below this, so that candidates drawn first win ties


@inline
def searches_exactly(ws: Workspace, stats: Statistics, feature: int) -> bool:
    if ws.has_categories and ws.categorical[feature]:
        return False
    if stats.size <= SMALL_NODE:
        return True
    if searches_sparsely(ws, stats.size, feature):
        return False
    n_codes, short_runs = ws.edges.n_codes[feature], stats.size < 2 * LANES * stats.n_stats
    return n_codes <= LANES and (n_codes > VERY_FEW or short_runs)


@inline
def _list_vectors(
    ws: Workspace, stats: Statistics, features: Pointer, count: int, pitch: int
) -> tuple[int, int]:
    """List the cuts and the slot of each vector, leaving out constant candidates.

    Returns the number of vectors, and a bit for each candidate with missing values.
    """
    size, cuts, slots, n_vectors, incomplete = stats.size, ws.vector_cuts, ws.vector_slots, 0, 0
    for slot in range(count):
        if not searches_exactly(ws, stats, features[slot]):
            continue
        cells, varies, missing = ws.cells + slot * pitch, 0, 0
        for at in range(0, size, LANES):
            codes, present = load(cells, at), first_lanes(size - at)
            varies |= bits((codes != cells[0]) & present)
            missing |= bits((codes == MISSING) & present)
        incomplete |= (missing != 0) << slot
        if size > LANES and ws.edges.n_codes[features[slot]] <= LANES:
            store(cuts, n_vectors * LANES, (reinterpret(lane_numbers(), uint32) << 16) | 0xFFFF)
            slots[n_vectors] = slot
            n_vectors += varies != 0
        else:
            for at in range(0, size, LANES):
                store(cuts, n_vectors * LANES, (convert(load(cells, at), uint32) << 16) | 0xFFFF)
                slots[n_vectors] = slot
                n_vectors += varies != 0
    for spare in range(CUT_VECTORS - 1):  # these are summed but not looked at
        slots[n_vectors + spare] = 0
    return n_vectors, incomplete


@inline
def _store_vectors(ws: Workspace, stat: int, sums: Four) -> None:
    left = by_lanes(ws.left) + stat * CUT_VECTORS
    left[0], left[1], left[2], left[3] = sums


@inline
def add_where(sums: Four, masks: Four, value: int) -> Four:
    return (
        where(masks[0], sums[0] + value, sums[0]),
        where(masks[1], sums[1] + value, sums[1]),
        where(masks[2], sums[2] + value, sums[2]),
        where(masks[3], sums[3] + value, sums[3]),
    )


@inline
def _on_left(cuts: Four, cells: Four, row: int) -> Four:
    """The masks of the cuts that send a row left.

    A CPU broadcasts 32 bits from memory for free, but not 16. So the row's code is read as the high
    half of a word, and compared with cuts whose low halves are all ones.
    """
    return (
        cuts[0] >= word_ending_at(cells[0], row),
        cuts[1] >= word_ending_at(cells[1], row),
        cuts[2] >= word_ending_at(cells[2], row),
        cuts[3] >= word_ending_at(cells[3], row),
    )


@inline
def _sum_left(ws: Workspace, stats: Statistics, first: int, pitch: int) -> None:
    """Fill ``ws.left[stat, vector, lane]`` for four vectors."""
    own, slots, codes = ws.vector_cuts + first * LANES, ws.vector_slots + first, ws.cells
    cuts = load(own, 0), load(own, LANES), load(own, 2 * LANES), load(own, 3 * LANES)
    cells = (
        codes + slots[0] * pitch,
        codes + slots[1] * pitch,
        codes + slots[2] * pitch,
        codes + slots[3] * pitch,
    )
    zero, done = splat(0, int32), 0
    if stats.n_values == 1:  # the value and the weight share their comparisons
        sums = weights = zero, zero, zero, zero
        quantised, targets, done = ws.quantised, values_of(ws, 0), 2
        for row in range(stats.size):
            masks = _on_left(cuts, cells, row)
            sums = add_where(sums, masks, targets[row])
            weights = add_where(weights, masks, quantised[row])
        _store_vectors(ws, 0, sums)
        _store_vectors(ws, 1, weights)
    for stat in range(done, stats.n_stats):
        sums, quantised = (zero, zero, zero, zero), ws.quantised + ws.offset[stat]
        for row in range(ws.begin[stat], ws.end[stat]):
            sums = add_where(sums, _on_left(cuts, cells, row), quantised[row])
        _store_vectors(ws, stat, sums)


@routine
def search_exactly(
    ws: Workspace, stats: Statistics, features: Pointer, count: int, pitch: int
) -> tuple[float, int, int]:
    """The gain, slot and choice of the best cut among the candidates that are searched this way.

    Lanes past the node's last row hold stale codes. As cuts these can only tie with a lower one.
    """
    n_vectors, incomplete = _list_vectors(ws, stats, features, count, pitch)
    best_cuts, summed_slot = no_cuts(), -1
    for first in range(0, n_vectors, CUT_VECTORS):
        _sum_left(ws, stats, first, pitch)
        for vector in range(first, min(first + CUT_VECTORS, n_vectors)):
            left, slot = ws.left + (vector - first) * LANES, ws.vector_slots[vector]
            cuts = reinterpret(load(ws.vector_cuts, vector * LANES) >> 16, int32)
            choices = (cuts << 1) | (slot << SLOT_SHIFT)
            best_cuts = keep_better(best_cuts, gains(ws, stats, left, CUT_VECTORS * LANES), choices)
            if incomplete >> slot & 1:
                if slot != summed_slot:
                    cells, summed_slot = ws.cells + slot * pitch, slot
                    sum_between(ws, stats, cells, MISSING, MISSING, ws.missing, 1)
                gain = gains_with_missing(ws, stats, left, CUT_VECTORS * LANES)
                best_cuts = keep_better(best_cuts, gain, choices + 1)
    gain, choice = winning_cut(best_cuts)
    return gain, choice >> SLOT_SHIFT, choice & ((1 << SLOT_SHIFT) - 1)
