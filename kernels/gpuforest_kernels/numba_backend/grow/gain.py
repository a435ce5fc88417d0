"""The gain of 16 cuts at once, and the best cut so far in each lane.

`numpy_backend.grow.gain` defines the formulas, which are repeated here operation for operation.
The statistics on the left of the cuts are passed as `left`, with statistic s at ``s * pitch``.
"""

import math
from typing import NamedTuple

from numba import float32, float64, int32, int64

from ...arithmetic import LOG2_E, LOG2_SERIES, MANTISSA_START
from ...criteria import HELLINGER, POISSON, SQUARES, TWOING
from ...structures import CHANCE_PERCENT, FREE_LEVELS
from ..compiling import inline, on_demand
from ..simd.across import highest, lowest
from ..simd.lanes import (
    Lanes,
    SameLanes,
    convert,
    reinterpret,
    splat,
    sqrt,
    where,
    zeros_like,
)
from ..simd.memory import lanes_of, like, load, store
from ..simd.pointers import Pointer
from .statistics import Statistics
from .workspace import Workspace

_NO_CHOICE = 2**31 - 1


class BestCuts(NamedTuple):
    gain: Lanes
    choice: Lanes  # of equal gains, the lowest choice wins


@inline
def no_cuts() -> BestCuts:
    return BestCuts(splat(-1, float32), splat(0, int32))


@inline
def no_cuts_like(choices: Lanes) -> BestCuts:
    return BestCuts(convert(zeros_like(choices), float32) - 1, zeros_like(choices))


@inline
def keep_better(best: BestCuts, gain: Lanes, choice: Lanes) -> BestCuts:
    better = (gain > best.gain) | ((gain == best.gain) & (choice < best.choice))
    return BestCuts(max(gain, best.gain), where(better, choice, best.choice))


@inline
def keep_better_of_later(best: BestCuts, gain: Lanes, choice: Lanes) -> BestCuts:
    """`keep_better`, if each lane's choices only rise."""
    return BestCuts(max(gain, best.gain), where(gain > best.gain, choice, best.choice))


@inline
def winning_cut(best: BestCuts) -> tuple[float, int]:
    gain = highest(best.gain)
    return gain, lowest(where(best.gain == gain, best.choice, _NO_CHOICE))


@inline
def _log2(ratio: Lanes) -> Lanes:
    word = reinterpret(ratio, int32)
    exponent = (word - MANTISSA_START) >> 23
    mantissa = reinterpret(word - (exponent << 23), float32)
    t = (mantissa - 1) / (mantissa + 1)
    series = zeros_like(t)
    for coefficient in LOG2_SERIES:
        series = series * (t * t) + coefficient
    return convert(exponent, float32) + series * t


@inline
def deviance(observed: Lanes, expected: Lanes) -> Lanes:
    """Half the Poisson deviance of a sum of targets, in bits."""
    ratio = observed / expected
    return observed * _log2(ratio) - (ratio - 1) * expected * LOG2_E


@on_demand
def _other_gains(
    ws: Workspace, stats: Statistics, left: Pointer, pitch: int, on_left: SameLanes, on_right: Lanes
) -> SameLanes:
    """The formulas other than SQUARES, which are too long to compile into every search."""
    score = zeros_like(on_left)
    for stat in range(stats.n_terms):
        sums, total = load(left, stat * pitch), ws.totals[stat]
        here, there = convert(sums, float32), convert(total - sums, float32)
        if stats.formula == TWOING:
            contrast = here * on_right - there * on_left
            score += max(contrast, 0 - contrast)
        elif stats.formula == POISSON:
            mean = float32(total) / float32(stats.weight)
            score += deviance(here, on_left * mean) + deviance(there, on_right * mean)
        elif stats.formula == HELLINGER:  # the one term is the first of two classes
            others, first, second = load(left, pitch), float32(total), float32(ws.totals[1])
            at_left = sqrt(here * second) - sqrt(convert(others, float32) * first)
            at_right = sqrt(there * second) - sqrt(convert(ws.totals[1] - others, float32) * first)
            score += (at_left * at_left + at_right * at_right) / math.sqrt(first * second)
        else:
            rarity = float32(stats.weight) / float32(total)
            from_left = here * _log2(here / on_left * rarity)
            score += from_left + there * _log2(there / on_right * rarity)
    return score * score / (on_left * on_right) if stats.formula == TWOING else max(score, 0)


@inline
def left_weight(stats: Statistics, left: Pointer, pitch: int) -> Lanes:
    weight = load(left, stats.n_values * pitch)
    for stat in range(stats.n_values + 1, stats.n_sums):
        weight += load(left, stat * pitch)
    return weight


@inline
def weigh_sides(
    ws: Workspace, stats: Statistics, left: Pointer, pitch: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Which cuts are allowed, and the weights on their left and on their right."""
    weight = left_weight(stats, left, pitch)
    allowed = (weight > 0) & (weight < stats.weight)
    if stats.n_stats > stats.n_sums:
        rows, least = load(left, stats.n_sums * pitch), ws.parameters.min_samples_leaf
        allowed &= (rows >= least) & (rows <= stats.size - least)
    return allowed, convert(weight, float32), convert(stats.weight - weight, float32)


@inline
def squares_gains(
    totals: Pointer, stats: Statistics, left: Pointer, pitch: int, on_left: Lanes, on_right: Lanes
) -> Lanes:
    score = zeros_like(on_left)
    for stat in range(stats.n_terms):
        sums = load(left, stat * pitch)
        here, there = convert(sums, float32), convert(totals[stat] - sums, float32)
        contrast = here * on_right - there * on_left
        score += contrast * contrast
    return score / (on_left * on_right)


@inline
def gains(ws: Workspace, stats: Statistics, left: Pointer, pitch: int) -> Lanes:
    """The gains of 16 cuts; −1 where one is not allowed."""
    allowed, on_left, on_right = weigh_sides(ws, stats, left, pitch)
    if ws.nonzero_sides:
        allowed &= (load(left, 0) != 0) & (load(left, 0) != ws.totals[0])
    if ws.parameters.min_weight_fraction_leaf:
        weight = left_weight(stats, left, pitch)
        allowed &= convert(min(weight, stats.weight - weight), float64) >= ws.least_weight[1]
    if stats.formula != SQUARES:
        return where(allowed, _other_gains(ws, stats, left, pitch, on_left, on_right), -1)
    return where(allowed, squares_gains(ws.totals, stats, left, pitch, on_left, on_right), -1)


@on_demand
def gains_with_missing(
    ws: Workspace, stats: Statistics, left: Pointer, pitch: int, missing: Pointer, gain: SameLanes
) -> SameLanes:
    """For cuts that have `gain`, that which they would have if the `missing` joined the left."""
    joined = like(ws.left_with_missing, left)
    for stat in range(stats.n_stats):
        store(joined, stat * lanes_of(left), load(left, stat * pitch) + missing[stat])
    gain = gains(ws, stats, joined, lanes_of(left))
    return where(left_weight(stats, left, pitch) > 0, gain, -1)


@inline
def adjusted(gain: Lanes, n_levels: Lanes, n_rows: Lanes, perfect_gain: Lanes) -> Lanes:
    """The gain of a set of levels, less what so many levels would gain by chance."""
    extra_levels = convert(max(n_levels - FREE_LEVELS, 0), float32)
    extra_rows = convert(max(n_rows - FREE_LEVELS, 1), float32)
    by_chance = extra_levels * (CHANCE_PERCENT / 100) / extra_rows
    return where(gain < 0, gain, max(gain - by_chance * perfect_gain, 0))


@inline
def row_squares(quantised: Lanes, weights: Lanes) -> Lanes:
    """From each row's weighted target to its weight times its squared target, as an integer."""
    value = convert(quantised, float32)
    return convert(value * value / convert(max(weights, 1), float32), int64)


@inline
def impurity_decrease(
    gain: float, weight: float, formula: int, factor: float, scale: float
) -> float:
    """A float64 gain, or lanes of them, as the decrease in impurity per unit of weight."""
    per_weight = gain / weight
    if formula in (SQUARES, TWOING):
        return per_weight / weight * factor / scale / scale
    return per_weight * factor / scale
