"""The search of a categorical candidate, as `numpy_backend.grow.categories` defines it.

"Missing" is one more level. Where all subsets are tried, a `Split.choice` has a bit for each level
present, set if it goes left. Where the levels are sorted and cut, it is the statistic by which they
were sorted, shifted left by 16, plus the rank of the last level on the left.
"""

from numba import float32, float64, int32, int64, uint16, uint64

from ...criteria import POISSON
from ...structures import FREE_LEVELS, MISSING, SMALL_NODE, SUBSET_LEVELS
from ..compiling import inline, on_demand, routine
from ..randomness import derive_each, uniform
from ..simd.across import total
from ..simd.lanes import LANES, convert, lane_numbers, reinterpret, splat, where
from ..simd.masks import bits, first_lanes, popcount
from ..simd.memory import append, load, store, store_selected
from ..simd.pointers import Pointer, choose
from .gain import (
    adjusted,
    deviance,
    gains,
    keep_better,
    left_weight,
    no_cuts,
    row_squares,
    winning_cut,
)
from .histogram import Extent, add_rows, code_range, fill_buckets
from .statistics import Statistics, sum_between
from .workspace import HISTOGRAM_PITCH, Workspace, values_of

_BY_LEVEL = -1  # in place of a statistic to sort by
_MASKED = 8  # levels that are quicker to sum one by one under a mask
_COUNTED = 384  # levels that are quicker to rank by counting than to sort


@inline
def _pitch(n_levels: int) -> int:
    return (n_levels + LANES - 1) & -LANES


@inline
def _sum_few_levels(ws: Workspace, stats: Statistics, cells: Pointer) -> int:
    """`_sum_levels` with a lane for each level, and the last for "missing"."""
    levels = where(first_lanes(LANES - 1), convert(lane_numbers(), uint16), MISSING)
    for stat in range(stats.n_stats):
        sums, quantised = splat(0, int32), ws.quantised + ws.offset[stat]
        for row in range(ws.begin[stat], ws.end[stat]):
            sums += where(levels == cells[row], splat(quantised[row], int32), 0)
        store(ws.level_sums, stat * LANES, sums)
    present = left_weight(stats, ws.level_sums, LANES) > 0
    append(ws.levels, 0, convert(levels, int32), present)
    for at in range(0, stats.n_stats * LANES, LANES):
        append(ws.level_sums, at, load(ws.level_sums, at), present)
    return popcount(bits(present))


@inline
def _sum_many_levels(ws: Workspace, stats: Statistics, cells: Pointer) -> int:
    """`_sum_levels` for any levels, which get slots as they are met."""
    slot_of_level, levels, slots, n_levels = ws.slot_of_level, ws.levels, ws.buckets, 0
    for row in range(stats.size):
        level = cells[row]
        if slot_of_level[level] < 0:
            slot_of_level[level], levels[n_levels] = n_levels, level
            n_levels += 1
        slots[row] = slot_of_level[level]
    for slot in range(n_levels):
        slot_of_level[levels[slot]] = -1
    for at in range(0, stats.n_stats * _pitch(n_levels), LANES):
        store(ws.level_sums, at, 0)
    for stat in range(stats.n_stats):
        quantised, sums = ws.quantised + ws.offset[stat], ws.level_sums + stat * _pitch(n_levels)
        add_rows(sums, slots, quantised, ws.begin[stat], ws.end[stat])
    return n_levels


@inline
def _sum_in_buckets(ws: Workspace, stats: Statistics, cells: Pointer, extent: Extent) -> int:
    """`_sum_levels` with a bucket for each level in the `code_range`, and one for "missing"."""
    first, last, _, incomplete = extent
    histogram, n_buckets, n_levels = ws.histogram, last - first + 1, 0
    if n_buckets > _MASKED:
        fill_buckets(ws, stats, cells, extent, 0)
    for bucket in range(n_buckets if n_buckets > _MASKED else 0, n_buckets + incomplete):
        level = first + bucket if bucket < n_buckets else MISSING
        sum_between(ws, stats, cells, level, level, histogram + bucket, HISTOGRAM_PITCH)
    for at in range(0, n_buckets + incomplete, LANES):
        levels = where(first_lanes(n_buckets - at), lane_numbers() + (first + at), MISSING)
        present = left_weight(stats, histogram + at, HISTOGRAM_PITCH) > 0
        append(ws.levels, n_levels, levels, present)
        n_levels += popcount(bits(present))
    filled, pitch = 0, _pitch(n_levels)
    for at in range(0, n_buckets + incomplete, LANES):
        present = left_weight(stats, histogram + at, HISTOGRAM_PITCH) > 0
        for stat in range(stats.n_stats):
            sums = histogram + stat * HISTOGRAM_PITCH
            store_selected(ws.level_sums, stat * pitch + filled, load(sums, at), present)
            store(sums, at, 0)
        filled += popcount(bits(present))
    return n_levels


@routine
def _sum_levels(ws: Workspace, stats: Statistics, cells: Pointer) -> int:
    """Give each level present a slot in `ws.levels` and `ws.level_sums`. Returns how many."""
    first, last, shift, incomplete = extent = code_range(cells, stats.size)
    if last < first + (not incomplete):
        return 1
    n_buckets = last - first + 1
    if last < LANES - 1 and stats.size <= SMALL_NODE + LANES * n_buckets:
        return _sum_few_levels(ws, stats, cells)
    if shift == 0 and stats.size > max(SMALL_NODE, n_buckets >> 1):
        return _sum_in_buckets(ws, stats, cells, extent)
    return _sum_many_levels(ws, stats, cells)


@inline
def _shell_sort(order: Pointer, keys: Pointer, size: int) -> None:
    for slot in range(size):
        order[slot] = slot
    gap = size
    while gap > 1:
        gap = (gap * 3 // 7) | 1
        for place in range(gap, size):
            slot = order[place]
            while place >= gap and keys[order[place - gap]] > keys[slot]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = slot


@inline
def _is_ascending(keys: Pointer, size: int) -> bool:
    descents = 0
    for at in range(0, size - 1, LANES):
        descents |= bits((load(keys, at) > load(keys, at + 1)) & first_lanes(size - 1 - at))
    return descents == 0


@routine
def _order_levels(ws: Workspace, stats: Statistics, n_levels: int, by: int, cut_key: int) -> None:
    """Sort the slots into `ws.level_order` by statistic `by` per unit weight, then by level.

    With random cuts, the descendants of `cut_key` take the statistic's place.
    """
    keys, pitch = ws.level_keys, _pitch(n_levels)
    for at in range(0, n_levels, LANES):
        key = convert(load(ws.levels, at), int64)
        if by != _BY_LEVEL and ws.parameters.random_cuts:
            key |= reinterpret(derive_each(cut_key, key) >> 33, int64) << 16
        elif by != _BY_LEVEL:
            sums = ws.level_sums + at
            weight = convert(left_weight(stats, sums, pitch), float32)
            word = reinterpret(convert(load(sums, by * pitch), float32) / weight, int32)
            key |= convert(word ^ ((word >> 31) & 0x7FFFFFFF), int64) << 16  # orders as the float
        store(keys, at, where(first_lanes(n_levels - at), key, 2**62))
    if by == _BY_LEVEL and _is_ascending(keys, n_levels):
        for at in range(0, n_levels, LANES):
            store(ws.level_order, at, lane_numbers() + at)
        return
    if n_levels > _COUNTED:
        _shell_sort(ws.level_order, keys, n_levels)
        return
    for at in range(0, n_levels, LANES):
        own, ranks = load(keys, at), splat(0, int64)
        for other in range(0, n_levels, 2):
            ranks = where(own > keys[other], ranks + 1, ranks)
            ranks = where(own > keys[other + 1], ranks + 1, ranks)
        for lane in range(min(LANES, n_levels - at)):
            ws.level_order[ranks[lane]] = at + lane


@inline
def _tries_subsets(ws: Workspace, stats: Statistics, n_levels: int) -> bool:
    if stats.n_sums == 2 or ws.parameters.random_cuts or n_levels > SUBSET_LEVELS + 1:
        return False
    is_missing = (load(ws.levels, 0) == MISSING) & first_lanes(n_levels)
    return n_levels - popcount(bits(is_missing)) <= SUBSET_LEVELS


@inline
def _perfect_gain(ws: Workspace, stats: Statistics) -> float:
    """The gain of a side for each row if there are values, else of one for the heaviest class."""
    if stats.formula == POISSON:
        mean, sums = float32(ws.totals[0]) / float32(stats.weight), splat(0, int64)
        for at in range(0, stats.size, LANES):
            expected = convert(load(ws.quantised, at), float32) * mean
            terms = deviance(convert(load(values_of(ws, 0), at), float32), expected)
            sums += convert(where(first_lanes(stats.size - at), terms, 0), int64)
        return float32(total(sums))
    if stats.n_values:
        censored, error = ws.parameters.criterion.censored, 0.0
        for output in range(stats.n_values):
            squares, summed = splat(0, int64), float64(ws.totals[output])
            for at in range(0, stats.size, LANES):
                weights = splat(1, int32) if censored else load(ws.quantised, at)
                squares += row_squares(load(values_of(ws, output), at), weights)
            count = float64(stats.size if censored else stats.weight)
            error += count * float64(total(squares)) - summed * summed
        return float32(error)
    heaviest = 0
    for stat in range(stats.n_sums):
        heaviest = choose(ws.totals[stat] > ws.totals[heaviest], stat, heaviest)
        store(ws.left, stat * LANES, 0)
    store(ws.left, heaviest * LANES, ws.totals[heaviest])
    store(ws.left, stats.n_sums * LANES, stats.size // 2)  # rows, if they are counted
    return gains(ws, stats, ws.left, LANES)[0]


@on_demand
def search_levels(
    ws: Workspace, stats: Statistics, cells: Pointer, cut_key: int
) -> tuple[float32, float32, int]:
    """The adjusted gain, the gain and the choice of the best set of levels, or of a random one."""
    best_gain, best_choice = float32(-1), 0
    n_levels = _sum_levels(ws, stats, cells)
    if n_levels == 1:
        return best_gain, best_gain, best_choice
    order, left, pitch = ws.level_order, ws.left, _pitch(n_levels)
    subsets = _tries_subsets(ws, stats, n_levels)
    n_choices = 1 << (n_levels - 1) if subsets else n_levels - 1
    is_random, drawn = (
        ws.parameters.random_cuts,
        int64(uniform(splat(cut_key, uint64))[0] * n_choices),
    )
    for by in range(
        1 if subsets or is_random or stats.n_sums == 2 else stats.n_values or stats.n_sums
    ):
        _order_levels(ws, stats, n_levels, _BY_LEVEL if subsets else by, cut_key)
        best_cuts = no_cuts()
        for at in range(0, n_choices, LANES):
            choices = lane_numbers() + at
            for stat in range(stats.n_stats):
                level_sums = ws.level_sums + stat * pitch
                if subsets:
                    sums = splat(0, int32)
                    for rank in range(n_levels - 1):
                        included = (choices & (1 << rank)) != 0
                        sums = where(included, sums + level_sums[order[rank]], sums)
                else:
                    sums = splat(left[(stat + 1) * LANES - 1] if at else 0, int32)
                    for rank in range(at, min(at + LANES, n_levels)):
                        sums = where(choices >= rank, sums + level_sums[order[rank]], sums)
                store(left, stat * LANES, sums)
            found = where((choices == drawn) | (not is_random), gains(ws, stats, left, LANES), -1)
            best_cuts = keep_better(best_cuts, found, choices)
        gain, choice = winning_cut(best_cuts)
        if gain > best_gain:
            best_gain, best_choice = gain, by << 16 | choice
    if n_levels <= FREE_LEVELS or is_random:
        return best_gain, best_gain, best_choice
    levels, rows = splat(n_levels, int32), splat(stats.size, int32)
    perfect = _perfect_gain(ws, stats)
    return adjusted(splat(best_gain, float32), levels, rows, perfect)[0], best_gain, best_choice


@on_demand
def assign_sides(
    ws: Workspace, stats: Statistics, cells: Pointer, choice: int, cut_key: int
) -> tuple[int, bool]:
    """Apply a choice: replace each level in `cells` by 0 for left or 1 for right.

    Leaves ``level << 1 | side`` in `ws.levels`, ascending. Returns how many levels there are, other
    than "missing", and whether that one goes left.
    """
    n_levels = _sum_levels(ws, stats, cells)
    subsets = _tries_subsets(ws, stats, n_levels)
    _order_levels(ws, stats, n_levels, _BY_LEVEL if subsets else choice >> 16, cut_key)
    order, side_of_level = ws.level_order, ws.slot_of_level
    for rank in range(n_levels):
        side = 1 - (choice >> rank & 1) if subsets else int64(rank > choice & 0xFFFF)
        side_of_level[ws.levels[order[rank]]] = side
    for row in range(stats.size):
        cells[row] = choose(cells[row] == MISSING, MISSING, side_of_level[cells[row]])
    _order_levels(ws, stats, n_levels, _BY_LEVEL, cut_key)
    for rank in range(n_levels):
        level = ws.level_keys[order[rank]]
        ws.levels[rank], side_of_level[level] = level << 1 | side_of_level[level], -1
    last = ws.levels[n_levels - 1]
    return n_levels - (last >> 1 == MISSING), last == MISSING << 1
