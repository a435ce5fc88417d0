"""From a node's rows to its *split statistics*: the 32-bit integers that a search adds up.

This is the one step of a search that knows the task. Statistic s is the sum of
``ws.quantised[ws.offset[s] + i]`` over the node's rows i from ``ws.begin[s]`` to ``ws.end[s]``, and
``ws.totals[s]`` is that sum for the whole node::

    classification   one for each class present: the weights of its run of rows
    regression       the weighted targets of all the rows, then their weights
    several outputs  one for each, then the weights
    survival         observed less expected events, then expected events

With ``min_samples_leaf`` above 1, a last statistic counts rows. `numpy_backend.grow.statistics`
defines the scaling to integers.
"""

import math
from typing import NamedTuple

from numba import float64, int32, int64

from ...criteria import NO_FORMULA
from ...structures import HAZARD_UNIT, NARROW_BITS, SMALL_NODE, WIDE_BITS
from ..compiling import inline, on_demand, routine
from ..simd.across import highest, lowest, prefix_sum, repeat_last, total
from ..simd.lanes import LANES, Lanes, convert, lane_numbers, reinterpret, splat, where
from ..simd.masks import bits, first_lanes, leading_zeros, popcount
from ..simd.memory import load, store, store_selected
from ..simd.pointers import Pointer
from .workspace import Node, Workspace, values_of

_LONG_RUNS = 256  # rows in a node, from which most of its vectors hold one class


class Statistics(NamedTuple):
    """The shape of a node's statistics: first any values, then weights, then any count of rows."""

    size: int  # rows
    weight: int  # the sum of their 32-bit weights
    n_values: int
    n_sums: int  # values and weights
    n_stats: int  # all of them
    n_terms: int  # the first so many enter the gain; none if there is nothing to split
    formula: int


class _Values(NamedTuple):
    """What a task reports, once it has written a node's weights and values, and their totals."""

    weight: int
    n_terms: int
    scale: float


@inline
def scale_for(bound: float, n_bits: int) -> float:
    """The largest power of two, up to 2¹⁰⁰⁰, that keeps `bound` below 2 ** `n_bits`.

    Of one bound, or of lanes of them.
    """
    exponent = (reinterpret(bound, int64) >> 52) - 1022
    return reinterpret((min(n_bits - exponent, 1000) + 1023) << 52, float64)


@inline
def _range_of(targets: Pointer, size: int) -> tuple[float, float]:
    low = high = splat(targets[0], float64)
    for at in range(0, size, LANES):
        values = where(first_lanes(size - at), load(targets, at), targets[0])
        low, high = min(low, values), max(high, values)
    return lowest(low), highest(high)


@inline
def target_range(ws: Workspace, node: Node) -> tuple[float, float]:
    targets = ws.targets + node.start
    if not ws.regression:  # rows are in class order
        return targets[0], targets[node.size - 1]
    return _range_of(targets, node.size)


@inline
def deviations(
    weights: Pointer, targets: Pointer, size: int, centre: float, scale: float
) -> tuple[float, float]:
    """Σ w·(y − centre) and Σ |w·(y − centre)|, added as integers in units of 1 / `scale`."""
    signed = absolute = splat(0, int64)
    for at in range(0, size, LANES):
        terms = convert(load(weights, at), float64) * (load(targets, at) - centre) * scale
        rounded = where(first_lanes(size - at), convert(terms, int64), 0)
        signed += rounded
        absolute += max(rounded, 0 - rounded)
    return total(signed) / scale, total(absolute) / scale


@inline
def mean(ws: Workspace, node: Node, low: float, high: float) -> float:
    scale = scale_for(node.weight * (high - low), WIDE_BITS)
    wide_weights, targets = ws.wide_weights + node.start, ws.targets + node.start
    return low + deviations(wide_weights, targets, node.size, low, scale)[0] / node.weight


@inline
def narrowing_shift(weight: int) -> int:
    return max(0, 64 - leading_zeros(weight) - NARROW_BITS)


@inline
def narrowed(wide_weights: Lanes, shift: int | Lanes) -> Lanes:
    """From 64-bit weights to 32-bit ones, none of which is 0."""
    return max(convert(wide_weights >> shift, int32), 1)


@inline
def _narrow_weights(ws: Workspace, node: Node, at: int) -> Lanes:
    weights = narrowed(load(ws.wide_weights, node.start + at), narrowing_shift(node.weight))
    weights = where(first_lanes(node.size - at), weights, 0)
    store(ws.quantised, at, weights)
    return weights


@inline
def _with_count(ws: Workspace, size: int, n_sums: int) -> int:
    """Add the statistic that counts rows, if it is needed. Returns the number of statistics."""
    if ws.parameters.min_samples_leaf == 1:
        return n_sums
    ws.begin[n_sums], ws.end[n_sums], ws.offset[n_sums] = 0, size, ws.half
    return n_sums + 1


@inline
def _of_classes(ws: Workspace, node: Node) -> tuple[Statistics, float, float]:
    targets, n_runs = ws.targets + node.start, 0
    running = passed = splat(0, int32)
    for at in range(0, node.size, LANES):
        weights = _narrow_weights(ws, node, at)
        if node.size > _LONG_RUNS:
            if at + LANES < node.size and targets[at] == targets[at + LANES]:  # no run ends here
                passed += weights
                continue
            running, passed = running + total(passed), splat(0, int32)
        running = prefix_sum(weights) + repeat_last(running)
        after = lane_numbers() + (at + 1)
        changes = load(targets, at) != load(targets, at + 1)
        last_of_run = (changes & (after < node.size)) | (after == node.size)
        store_selected(ws.end, n_runs, after, last_of_run)
        store_selected(ws.totals, n_runs, running, last_of_run)
        n_runs += popcount(bits(last_of_run))
    weight = begin = 0
    for run in range(n_runs):
        ws.totals[run] -= weight
        weight += ws.totals[run]
        ws.begin[run], ws.offset[run] = begin, 0
        begin = ws.end[run]
    criterion, n_stats = ws.parameters.criterion, _with_count(ws, node.size, n_runs)
    formula, factor, n_terms = criterion.formula, criterion.factor, n_runs
    if n_runs == 2 and criterion.two_class_formula != NO_FORMULA:
        formula, factor, n_terms = criterion.two_class_formula, criterion.two_class_factor, 1
    return Statistics(node.size, weight, 0, n_runs, n_stats, n_terms, formula), factor, 1.0


@inline
def _total_narrow_weight(ws: Workspace, node: Node) -> int:
    sums = splat(0, int32)
    for at in range(0, node.size, LANES):
        sums += _narrow_weights(ws, node, at)
    return total(sums)


@inline
def _centre_and_spread(
    ws: Workspace, targets: Pointer, size: int, weight: int, low: float, high: float
) -> tuple[float, float]:
    centre = 0.0 if ws.parameters.criterion.positive else low
    spread = weight * (high - centre)
    if size > SMALL_NODE:
        fine = scale_for(spread, WIDE_BITS)
        if not ws.parameters.criterion.positive:
            centre += deviations(ws.quantised, targets, size, low, fine)[0] / weight
        spread = deviations(ws.quantised, targets, size, centre, fine)[1]
    return centre, spread


@inline
def _quantise(
    ws: Workspace, output: int, targets: Pointer, size: int, centre: float, scale: float
) -> None:
    values, sums = values_of(ws, output), splat(0, int32)
    for at in range(0, size, LANES):
        terms = convert(load(ws.quantised, at), float64) * (load(targets, at) - centre) * scale
        if ws.parameters.criterion.positive:
            terms = where(load(targets, at) > 0, max(terms, 1), terms)
        rounded = where(first_lanes(size - at), convert(terms, int32), 0)
        store(values, at, rounded)
        sums += rounded
    ws.totals[output] = total(sums)


@inline
def _with_values(ws: Workspace, size: int, weight: int, n_values: int, n_terms: int) -> Statistics:
    """Finish the statistics of a node whose values and their totals are in place."""
    for stat in range(n_values):
        ws.end[stat], ws.offset[stat] = size, (2 + stat) * ws.half
    ws.totals[n_values], ws.end[n_values] = weight, size
    for at in range(0, size if size > SMALL_NODE and n_values == 1 else 0, LANES):
        values, weights = load(values_of(ws, 0), at), load(ws.quantised, at)
        store(ws.pairs, at, (convert(values, int64) << 32) | convert(weights, int64))
    n_stats, formula = _with_count(ws, size, n_values + 1), ws.parameters.criterion.formula
    return Statistics(size, weight, n_values, n_values + 1, n_stats, n_terms, formula)


@on_demand
def _of_targets(ws: Workspace, node: Node, low: float, high: float) -> _Values:
    targets, weight = ws.targets + node.start, _total_narrow_weight(ws, node)
    centre, spread = _centre_and_spread(ws, targets, node.size, weight, low, high)
    scale = scale_for(spread, NARROW_BITS)
    _quantise(ws, 0, targets, node.size, centre, scale)
    return _Values(weight, 1, scale)


@on_demand
def _of_outputs(ws: Workspace, node: Node) -> _Values:
    rows, size, weight = ws.rows + node.start, node.size, _total_narrow_weight(ws, node)
    all_spreads = 0.0
    for output in range(ws.n_outputs):
        column, own = ws.all_targets + (1 + output) * ws.codes.n_rows, ws.outputs + output * ws.half
        for at in range(size):
            own[at] = column[rows[at]]
        low, high = _range_of(own, size)
        own[size], spread = _centre_and_spread(ws, own, size, weight, low, high)
        all_spreads += spread
    scale = scale_for(all_spreads, NARROW_BITS)
    for output in range(ws.n_outputs):
        own = ws.outputs + output * ws.half
        _quantise(ws, output, own, size, own[size], scale)
    return _Values(weight, ws.n_outputs, scale)


@on_demand
def _of_survival(ws: Workspace, node: Node) -> _Values:
    targets, weights, values, size = (
        ws.targets + node.start,
        ws.quantised,
        values_of(ws, 0),
        node.size,
    )
    weight = at_risk = _total_narrow_weight(ws, node)
    # Until its value is known, the first row of a time holds the weight of its events.
    tied = n_events = 0
    for row in range(size - 1, -1, -1):
        own = weights[row] * (1 - int64(targets[row]) & 1)
        opens = (row == 0) | (targets[row] != targets[max(row - 1, 0)])
        tied, n_events = tied + own, n_events + own
        values[row], tied = tied * opens, tied * (not opens)
    scale = scale_for(float64(max(n_events, 1)), NARROW_BITS)
    steps = sums = expected = varies = splat(0, int32)
    for at in range(0, size, LANES):
        present, own_weights = first_lanes(size - at), load(weights, at)
        through = prefix_sum(own_weights)
        risk_set, at_risk = max(at_risk - through + own_weights, 1), at_risk - through[LANES - 1]
        step = convert(load(values, at), float64) / convert(risk_set, float64) / HAZARD_UNIT
        steps = prefix_sum(where(present, convert(step, int32), 0)) + repeat_last(steps)
        hazard, real = convert(steps, float64) * HAZARD_UNIT, convert(own_weights, float64)
        is_event = convert(1 - convert(load(targets, at), int32) & 1, float64)
        own_weights = where(present, max(convert(real * hazard * scale, int32), 1), 0)
        own_values = where(present, convert(real * (is_event - hazard) * scale, int32), 0)
        store(weights, at, own_weights)
        store(values, at, own_values)
        expected, sums, varies = expected + own_weights, sums + own_values, varies | own_values
    ws.totals[0] = total(sums)
    n_terms, all_expected = int64(bits(varies != 0) != 0), total(expected)
    return _Values(all_expected, n_terms, math.sqrt(scale * weight / all_expected))


@inline
def statistics_of(
    ws: Workspace, node: Node, low: float, high: float
) -> tuple[Statistics, float, float]:
    """Given the node's `target_range`. Also returns `Criterion.factor` and the values' scale."""
    if not ws.regression:
        return _of_classes(ws, node)
    if ws.parameters.criterion.censored:
        found = _of_survival(ws, node)
    else:
        found = _of_outputs(ws, node) if ws.n_outputs else _of_targets(ws, node, low, high)
    stats = _with_values(ws, node.size, found.weight, max(ws.n_outputs, 1), found.n_terms)
    return stats, ws.parameters.criterion.factor, found.scale


@routine
def sum_between(
    ws: Workspace, stats: Statistics, cells: Pointer, low: int, high: int, out: Pointer, pitch: int
) -> None:
    """Set ``out[s * pitch]`` to statistic s of the rows whose code is from `low` to `high`."""
    for stat in range(stats.n_stats):
        quantised, end = ws.quantised + ws.offset[stat], ws.end[stat]
        sums = splat(0, int32)
        for at in range(ws.begin[stat], end, LANES):
            inside = (load(cells, at) - low <= high - low) & first_lanes(end - at)
            sums = where(inside, sums + load(quantised, at), sums)
        out[stat * pitch] = total(sums)
