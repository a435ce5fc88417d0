"""The one cut of each numeric candidate in extra trees, with a candidate in each lane.

`numpy_backend.grow.random_cuts` defines it. In a large node, the random value is found among the
feature's codes by bisection. That misses the cache at most steps, so a node of few rows instead
looks up the values of its own codes, which its parent has just done too.
"""

from numba import float32, int32, int64, uint64

from ...candidates import RANDOM_CUTS
from ...structures import MISSING
from ..bin_edges import Column, columns_of, lowest_value
from ..compiling import inline, on_demand, routine
from ..randomness import derive, derive_each, uniform
from ..simd.lanes import LANES, Lanes, convert, lane_numbers, splat, where
from ..simd.masks import bits, first_lanes, trailing_zeros
from ..simd.memory import by_lanes, load, load_at, store
from ..simd.pointers import Pointer, scratch
from .exact import SLOT_SHIFT
from .gain import gains, keep_better, no_cuts, winning_cut
from .histogram import code_range
from .statistics import Statistics, sum_between
from .workspace import Node, Workspace

_FEW_ROWS = 24
_FEW_CELLS = _FEW_ROWS * LANES


@inline
def cut_key(node: Node, feature: int) -> int:
    return derive(derive(uint64(node.key), RANDOM_CUTS), feature)


@inline
def place_in_gap(node: Node, feature: int) -> float:
    """How far the winning cut's threshold lies from the last value on its left to the next."""
    return int64(derive(cut_key(node, feature), MISSING + 1) >> uint64(11)) * 2.0**-53


@inline
def _code_ranges(
    ws: Workspace, size: int, slots: int, pitch: int, by_row: Pointer
) -> tuple[Lanes, Lanes, int]:
    """The first and last code of a value in each of `slots`, and which of them have missing cells.

    With few rows, `by_row` gets each row's codes.
    """
    first, last, incomplete = splat(MISSING, int32), splat(-1, int32), 0
    places, lasts = scratch(LANES, int32), scratch(LANES, int32)
    if size <= _FEW_ROWS:
        is_used = splat(slots, int32) >> lane_numbers() & 1 == 1
        store(places, 0, where(is_used, lane_numbers() * pitch, 0))
        for row in range(size):
            codes = by_row[row] = where(
                is_used, convert(load_at(ws.cells + row, places, 0), int32), MISSING
            )
            first, last = min(first, codes), where(codes == MISSING, last, max(last, codes))
            incomplete |= bits(codes == MISSING)
        return first, last, incomplete & slots
    store(places, 0, first)
    store(lasts, 0, last)
    while slots:
        slot, slots = trailing_zeros(slots), slots & slots - 1
        places[slot], lasts[slot], _, missing = code_range(ws.cells + slot * pitch, size)
        incomplete |= missing << slot
    return load(places, 0), load(lasts, 0), incomplete


@inline
def _draw_cuts(
    ws: Workspace, node: Node, features: Lanes, first: Lanes, last: Lanes, by_row: Pointer
) -> Lanes:
    """For features that have these codes in the node."""
    edges, varies, places = ws.edges, first < last, scratch(LANES, int32)
    if not bits(last - first > 1):
        return first
    store(places, 0, where(varies, features, 0))
    start, ranged = columns_of(edges, places)
    column = Column(where(varies, start, 0), ranged)
    cuts, last = where(varies, first, 0), where(varies, last, 0)
    share = uniform(derive_each(derive(uint64(node.key), RANDOM_CUTS), features))
    low, high = lowest_value(edges, column, cuts), lowest_value(edges, column, last)
    threshold, remaining = low * (1 - share) + high * share, last - cuts
    for row in range(node.size if node.size <= _FEW_ROWS else 0):
        codes = where(by_row[row] < last, by_row[row], 0)
        cuts = where(lowest_value(edges, column, codes) <= threshold, max(cuts, codes), cuts)
    while node.size > _FEW_ROWS and bits(remaining > 1):
        half = remaining >> 1
        cuts = where(lowest_value(edges, column, cuts + half) <= threshold, cuts + half, cuts)
        remaining -= half
    return where(varies, cuts, first)


@routine
def _sum_each(
    ws: Workspace,
    stats: Statistics,
    slots: int,
    pitch: int,
    by_row: Pointer,
    codes: tuple[int, Lanes],
    out: Pointer,
) -> None:
    """`sum_between` for each of `slots`, into its lane of `out`. The other lanes mean nothing."""
    low, high = codes
    for stat in range(stats.n_stats if stats.size <= _FEW_ROWS else 0):
        sums, quantised = splat(0, int32), ws.quantised + ws.offset[stat]
        for row in range(ws.begin[stat], ws.end[stat]):
            sums = where((by_row[row] >= low) & (by_row[row] <= high), sums + quantised[row], sums)
        store(out, stat * LANES, sums)
    while slots and stats.size > _FEW_ROWS:
        slot, slots = trailing_zeros(slots), slots & slots - 1
        sum_between(ws, stats, ws.cells + slot * pitch, low, high[slot], out + slot, LANES)


@on_demand
def search_random_cuts(
    ws: Workspace, node: Node, stats: Statistics, features: Pointer, count: int, pitch: int
) -> tuple[float32, int, int]:
    """The gain, slot and choice of the best of the numeric candidates' cuts."""
    by_row, slots = by_lanes(scratch(_FEW_CELLS, int32)), (1 << count) - 1
    for slot in range(count if ws.has_categories else 0):
        slots ^= ws.categorical[features[slot]] << slot
    first, last, incomplete = _code_ranges(ws, stats.size, slots, pitch, by_row)
    slots = bits(first < last) | incomplete & bits(first == last)
    if not slots:
        return no_cuts().gain[0], 0, 0
    cuts = _draw_cuts(
        ws, node, where(first_lanes(count), load(features, 0), 0), first, last, by_row
    )
    is_used, left = splat(slots, int32) >> lane_numbers() & 1 == 1, ws.left
    _sum_each(ws, stats, slots, pitch, by_row, (0, cuts), left)
    gain, choices = where(is_used, gains(ws, stats, left, LANES), -1), lane_numbers() << SLOT_SHIFT
    best_cuts = keep_better(no_cuts(), gain, choices | cuts << 1)
    if incomplete & slots:
        missing, joined = ws.left + stats.n_stats * LANES, ws.left_with_missing
        _sum_each(ws, stats, slots, pitch, by_row, (MISSING, splat(MISSING, int32)), missing)
        for way in range(2):  # the missing values join the left, or are alone on the right
            for stat in range(stats.n_stats):
                whole, own = (
                    ws.totals[stat] if stat < stats.n_sums else stats.size,
                    load(missing, stat * LANES),
                )
                store(joined, stat * LANES, whole - own if way else load(left, stat * LANES) + own)
            gain = where(is_used, gains(ws, stats, joined, LANES), -1)
            best_cuts = keep_better(
                best_cuts, gain, choices | (last << 1 if way else cuts << 1 | 1)
            )
    gain, choice = winning_cut(best_cuts)
    return gain, choice >> SLOT_SHIFT & LANES - 1, choice & ((1 << SLOT_SHIFT) - 1)
