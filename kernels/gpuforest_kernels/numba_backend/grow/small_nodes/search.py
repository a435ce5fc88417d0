"""The best splits of sixteen nodes. With fewer, each has *copies* in several lanes."""

from numba import float32, int32, uint32, uint64

from ....randomness import FEW
from ....structures import MISSING
from ... import code_matrix
from ...compiling import inline
from ...randomness import permutations_of
from ...simd.across import rotated
from ...simd.lanes import LANES, Lanes, lane_numbers, reinterpret, splat, where
from ...simd.masks import bits, trailing_zeros
from ...simd.memory import by_lanes
from ...simd.pointers import Pointer, scratch
from ..candidates import candidate, n_permuted
from ..exact import add_where
from ..gain import BestCuts, adjusted, keep_better, no_cuts, squares_gains, weigh_sides
from ..statistics import Statistics
from ..workspace import CUT_VECTORS, Split, Workspace
from .rows import LINE_CELLS, LaneRows, are_categorical, rank_levels
from .statistics import STAT_CELLS, LaneStatistics

_LEFT_CELLS = CUT_VECTORS * STAT_CELLS
_DRAWN_TOGETHER = 4  # since each draw has a long latency
_HASH_CELLS, _FEATURE_CELLS = FEW * LANES, _DRAWN_TOGETHER * LANES


@inline
def _sum_left(rows: LaneRows, stats: Statistics, codes: Pointer, first: int, left: Pointer) -> None:
    """Fill ``left[stat, vector]`` for the cuts at four rows' codes."""
    cuts = codes[first], codes[first + 1], codes[first + 2], codes[first + 3]
    zero = splat(0, int32)
    for stat in range(stats.n_stats):
        sums = zero, zero, zero, zero
        for row in range(rows.most):
            code = codes[row]
            masks = cuts[0] >= code, cuts[1] >= code, cuts[2] >= code, cuts[3] >= code
            sums = add_where(sums, masks, rows.quantised[stat * LANES + row])
        own = left + stat * CUT_VECTORS
        own[0], own[1], own[2], own[3] = sums


@inline
def _gains(ws: Workspace, stats: Statistics, totals: Pointer, left: Pointer) -> Lanes:
    pitch = CUT_VECTORS * LANES
    allowed, on_left, on_right = weigh_sides(ws, stats, left, pitch)
    return where(allowed, squares_gains(totals, stats, left, pitch, on_left, on_right), -1)


@inline
def _best_cuts(
    ws: Workspace, rows: LaneRows, stats: Statistics, totals: Pointer, codes: Pointer
) -> BestCuts:
    left, missing = scratch(_LEFT_CELLS, int32), by_lanes(scratch(STAT_CELLS, int32))
    best_cuts = no_cuts()
    for stat in range(stats.n_stats * ws.incomplete):
        sums = splat(0, int32)
        for row in range(rows.most):
            sums = where(codes[row] == MISSING, sums + rows.quantised[stat * LANES + row], sums)
        missing[stat] = sums
    for first in range(0, rows.most, CUT_VECTORS):
        _sum_left(rows, stats, codes, first, by_lanes(left))
        for row in range(first, min(first + CUT_VECTORS, rows.most)):
            own, choice = left + (row - first) * LANES, codes[row] << 1
            best_cuts = keep_better(best_cuts, _gains(ws, stats, totals, own), choice)
            if ws.incomplete:
                for stat in range(stats.n_stats):
                    by_lanes(own)[stat * CUT_VECTORS] += missing[stat]
                gain = where(rows.size > row, _gains(ws, stats, totals, own), -1)
                best_cuts = keep_better(best_cuts, gain, choice + 1)
    return best_cuts


@inline
def _better(ours: Split, theirs: Split, wins: Lanes) -> Split:
    return Split(
        where(wins, theirs.gain, ours.gain),
        where(wins, theirs.unadjusted_gain, ours.unadjusted_gain),
        where(wins, theirs.draw, ours.draw),
        where(wins, theirs.feature, ours.feature),
        where(wins, theirs.choice, ours.choice),
    )


@inline
def _merge_copies(best: Split, width: int) -> Split:
    """Give all the copies of a node the best of their splits."""
    while width < LANES:
        gain, draw = rotated(best.gain, width), rotated(best.draw, width)
        feature, choice = rotated(best.feature, width), rotated(best.choice, width)
        other = Split(gain, rotated(best.unadjusted_gain, width), draw, feature, choice)
        best = _better(best, other, (gain > best.gain) | ((gain == best.gain) & (draw < best.draw)))
        width *= 2
    return best


@inline
def _in_every_copy(lanes: int, width: int) -> int:
    """From a bit for each lane to a bit for each node, set if it is set in all its copies."""
    while width < LANES:
        lanes, width = lanes & lanes >> width, 2 * width
    return lanes


@inline
def best_splits(ws: Workspace, rows: LaneRows, statistics: LaneStatistics, key: Lanes) -> Split:
    """The best of `max_features` candidates, or else the first that can split.

    The copies of a node share out the first `max_features` draws, and all try the same later ones.
    """
    room, codes = by_lanes(scratch(_HASH_CELLS, uint32)), by_lanes(scratch(LINE_CELLS, int32))
    permutations = permutations_of(reinterpret(key, uint64), n_permuted(ws), room)
    features, zero = by_lanes(scratch(_FEATURE_CELLS, int32)), splat(0, int32)
    best = Split(splat(-1, float32), splat(-1, float32), zero, zero, zero)
    stats, totals, _, _, perfect, enough = statistics
    max_features, n_draws = ws.parameters.candidates.max_features, ws.parameters.candidates.n_draws
    wanted, n_copies = 1 if rows.most == 2 else max_features, LANES // rows.width
    copy, searching, drawn = lane_numbers() >> trailing_zeros(rows.width), rows.size > 0, 0
    while drawn < n_draws and _in_every_copy(bits(searching), rows.width):
        spare = drawn >= wanted
        n_turns = 1 if spare else min(-((drawn - wanted) // n_copies), _DRAWN_TOGETHER)
        draws = zero + drawn if spare else min(copy + drawn, wanted - 1)
        for turn in range(n_turns):
            own = min(draws + turn * n_copies, max(wanted - 1, drawn))
            features[turn] = candidate(ws, own, permutations)
        for turn in range(n_turns):
            code_matrix.gather_in_lanes(ws.codes, rows.located, rows.most, features[turn], codes)
            n_levels = zero
            if ws.has_categories:
                n_levels = rank_levels(rows, are_categorical(ws, features[turn]), codes)
            unadjusted, choice = _best_cuts(ws, rows, stats, totals, codes)
            gain = unadjusted
            if ws.has_categories:
                gain = adjusted(gain, n_levels, rows.size, perfect)
            found = Split(gain, unadjusted, draws + turn * n_copies, features[turn], choice)
            best = _better(best, found, searching & (gain > best.gain))
        drawn = drawn + 1 if spare else min(drawn + n_turns * n_copies, wanted)
        if drawn >= wanted:
            best = _merge_copies(best, LANES if spare else rows.width)
        searching &= best.gain < (enough if drawn < wanted else splat(0, float32))
    return _merge_copies(best, rows.width) if drawn < wanted else best
