"""The search of numeric candidates with no histogram and no sort.

A *vector* is 16 cuts of one candidate: a small node's own codes or, in a node of any size, all the
codes of a feature that has few. Each row adds to the statistics of the lanes whose cut is at or
above its code. That is quadratic in a small node, but has no branch to mispredict.
"""

from typing import Any

from numba import int16, int32, int64, uint32

from ...structures import MISSING, SMALL_NODE
from ..compiling import inline, routine
from ..simd.lanes import LANES, Lanes, convert, lane_numbers, reinterpret, splat, where, zeros_like
from ..simd.masks import bits, first_lanes
from ..simd.memory import WIDE_LANES, by_lanes, load, store, wide
from ..simd.pointers import Pointer, word_ending_at
from .gain import gains, gains_with_missing, keep_better, no_cuts_like, winning_cut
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
    if not ws.has_few_codes or searches_sparsely(ws, stats.size, feature):
        return False
    n_codes, short_runs = ws.edges.n_codes[feature], stats.size < 2 * LANES * stats.n_stats
    return n_codes <= LANES and (n_codes > VERY_FEW or short_runs)


@inline
def _list_vectors(
    ws: Workspace, stats: Statistics, features: Pointer, count: int, pitch: int
) -> tuple[int, bool]:
    """List the choices and the slot of each vector, leaving out a small node's constant candidates.

    Returns the number of vectors, and whether any cell is missing.
    """
    choices, slots = by_lanes(ws.vector_choices), ws.vector_slots
    size, n_vectors, missing = stats.size, 0, 0
    for slot in range(count):
        if not searches_exactly(ws, stats, features[slot]):
            continue
        cells, varies = ws.cells + slot * pitch, int64(size > SMALL_NODE)
        for at in range(0, size if size <= SMALL_NODE or ws.incomplete else 0, LANES):
            codes, present = load(cells, at), first_lanes(size - at)
            varies |= bits((codes != cells[0]) & present)
            missing |= bits((codes == MISSING) & present)
        if size > LANES and ws.has_few_codes and ws.edges.n_codes[features[slot]] <= LANES:
            choices[n_vectors], slots[n_vectors] = lane_numbers() << 1 | slot << SLOT_SHIFT, slot
            n_vectors += varies != 0
        else:
            for at in range(0, size, LANES):
                choices[n_vectors] = convert(load(cells, at), int32) << 1 | slot << SLOT_SHIFT
                slots[n_vectors] = slot
                n_vectors += varies != 0
    for spare in range(n_vectors, n_vectors + CUT_VECTORS - 1):
        choices[spare], slots[spare] = choices[0], slots[0]
    return n_vectors, missing != 0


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
def _sum_left(ws: Workspace, stats: Statistics, choices: Pointer, cells: Four) -> None:
    """Fill ``ws.left[stat, vector, lane]`` for four vectors."""
    cuts = (
        reinterpret(choices[0] << 15, uint32) | 0xFFFF,
        reinterpret(choices[1] << 15, uint32) | 0xFFFF,
        reinterpret(choices[2] << 15, uint32) | 0xFFFF,
        reinterpret(choices[3] << 15, uint32) | 0xFFFF,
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


@inline
def _paired(low: Lanes, high: Lanes) -> Lanes:
    """Two codes in each int32, as int16 of the same order, which every CPU can compare."""
    return (low & 0xFFFF | high << 16) ^ -0x7FFF8000


@inline
def _sum_left_in_halves(ws: Workspace, stats: Statistics, choices: Pointer, cells: Four) -> None:
    """`_sum_left` for sums that fit in 16 bits. Two vectors then share the halves of one."""
    words, more_words = ws.paired_cells, ws.paired_cells + ws.half
    for at in range(0, stats.size, LANES):
        first, second = convert(load(cells[0], at), int32), convert(load(cells[1], at), int32)
        third, fourth = convert(load(cells[2], at), int32), convert(load(cells[3], at), int32)
        store(words, at, _paired(first, second))
        store(more_words, at, _paired(third, fourth))
    cuts = reinterpret(_paired(choices[0] >> 1, choices[1] >> 1), int16)
    more_cuts = reinterpret(_paired(choices[2] >> 1, choices[3] >> 1), int16)
    for stat in range(stats.n_stats):
        sums = more_sums = zeros_like(cuts)
        quantised = ws.quantised + ws.offset[stat]
        for row in range(ws.begin[stat], ws.end[stat]):
            codes = reinterpret(splat(words[row], int32), int16)
            more_codes = reinterpret(splat(more_words[row], int32), int16)
            sums = where(codes > cuts, sums, sums + quantised[row])
            more_sums = where(more_codes > more_cuts, more_sums, more_sums + quantised[row])
        both, more = reinterpret(sums, int32), reinterpret(more_sums, int32)
        _store_vectors(ws, stat, (both & 0xFFFF, both >> 16, more & 0xFFFF, more >> 16))


@inline
def _sum_missing(ws: Workspace, stats: Statistics, slots: Pointer, pitch: int) -> None:
    """Fill `ws.missing_by_cut` for the next wide vector, whose candidates are in `slots`."""
    for vector in range(WIDE_LANES // LANES):
        if vector == 0 or slots[vector] != slots[vector - 1]:
            cells = ws.cells + slots[vector] * pitch
            sum_between(ws, stats, cells, MISSING, MISSING, ws.missing, 1)
        for stat in range(stats.n_stats):
            store(ws.missing_by_cut, stat * WIDE_LANES + vector * LANES, ws.missing[stat])


@routine
def search_exactly(
    ws: Workspace, stats: Statistics, features: Pointer, count: int, pitch: int
) -> tuple[float, int, int]:
    """The gain, slot and choice of the best cut among the candidates that are searched this way.

    Lanes past the node's last row hold stale codes. As cuts these can only tie with a lower one.
    """
    n_vectors, incomplete = _list_vectors(ws, stats, features, count, pitch)
    all_choices, left_pitch = wide(ws.vector_choices), CUT_VECTORS * LANES
    best_cuts = no_cuts_like(load(all_choices, 0))
    for first in range(0, n_vectors, CUT_VECTORS):
        own, slots, codes = by_lanes(ws.vector_choices) + first, ws.vector_slots + first, ws.cells
        cells = (
            codes + slots[0] * pitch,
            codes + slots[1] * pitch,
            codes + slots[2] * pitch,
            codes + slots[3] * pitch,
        )
        if stats.n_values == 0 and stats.weight < 1 << 15:
            _sum_left_in_halves(ws, stats, own, cells)
        else:
            _sum_left(ws, stats, own, cells)
        for vector in range(0, min(CUT_VECTORS, n_vectors - first), WIDE_LANES // LANES):
            left = wide(ws.left) + vector * LANES
            gain, choices = (
                gains(ws, stats, left, left_pitch),
                load(all_choices, (first + vector) * LANES),
            )
            best_cuts = keep_better(best_cuts, gain, choices)
            if incomplete:
                _sum_missing(ws, stats, slots + vector, pitch)
                missing = by_lanes(wide(ws.missing_by_cut))
                gain = gains_with_missing(ws, stats, left, left_pitch, missing, gain)
                best_cuts = keep_better(best_cuts, gain, choices + 1)
    gain, choice = winning_cut(best_cuts)
    return gain, choice >> SLOT_SHIFT, choice & ((1 << SLOT_SHIFT) - 1)
