"""Splitting sixteen queued nodes, and making a leaf or a queued node of each child."""

from typing import Any, NamedTuple

from numba import float64, int32, int64, uint64

from ....criteria import SQUARES
from ....structures import MISSING, MISSING_LEFT, WIDE_BITS
from ... import code_matrix
from ...compiling import inline, on_demand, routine
from ...randomness import derive
from ...simd.across import highest
from ...simd.lanes import LANES, Lanes, convert, lane_numbers, reinterpret, splat, where
from ...simd.masks import bits, leading_zeros, trailing_zeros
from ...simd.memory import by_lanes, load, store
from ...simd.pointers import Pointer, choose, scratch
from ..gain import impurity_decrease
from ..statistics import scale_for
from ..tree_writer import (
    LEAF_LINK,
    MIDWAY,
    Draft,
    TreeWriter,
    add_entry,
    categorical_detail,
    get_draft,
    make_leaf,
    numeric_detail,
    put_draft,
    write_draft,
)
from ..workspace import DRAFT_WORDS, QUEUE_LENGTH, QUEUED_WORDS, Node, Split, Workspace, may_split
from .queues import QueuedNode, enqueue, get, in_lanes, place_of, put, take
from .rows import LINE_CELLS, LaneRows, are_categorical, rank_levels, read_rows
from .search import best_splits
from .statistics import QUANTISED_CELLS, STAT_CELLS, statistics_in_lanes

MOST_ENTRIES = 2 * LINE_CELLS  #: The entries of sixteen splits and their leaves, at most.
_NODE_CELLS, _DRAFT_CELLS = QUEUED_WORDS * LANES, DRAFT_WORDS * LANES
_LEFT, _RIGHT, _PADDING = range(3)


class LaneSides(NamedTuple):
    """As `grow.partition.Sides`, for each lane."""

    below: Lanes
    above: Lanes
    missing_side: Lanes  # `_PADDING` if no cell is missing
    categorical: Lanes


class Children(NamedTuple):
    nodes: QueuedNode
    value: Lanes  # as leaves, if they are pure or this is regression
    pure: Lanes


@inline
def _assign_sides(
    ws: Workspace, rows: LaneRows, splits: Split, codes: Pointer, sides: Pointer
) -> LaneSides:
    """Fill in each row's code for its node's split, and its side."""
    cut, categorical = splits.choice >> 1, are_categorical(ws, splits.feature)
    code_matrix.gather_in_lanes(ws.codes, rows.located, rows.most, splits.feature, codes)
    for row in range(rows.most):
        sides[row] = codes[row]
    rank_levels(rows, categorical, sides)
    below, above, missing_side = splat(0, int32), splat(MISSING, int32), splat(_PADDING, int32)
    for row in range(rows.most):
        code, present = sides[row], rows.size > row
        below = where((code <= cut) & present, max(below, code), below)
        above = where((code > cut) & present, min(above, code), above)
        side = where(code > cut, splat(_RIGHT, int32), _LEFT)
        side = where(code == MISSING, _RIGHT - (splits.choice & 1), side)
        sides[row] = where(present, side, _PADDING)
        missing_side = where((codes[row] == MISSING) & present, side, missing_side)
    return LaneSides(below, above, missing_side, categorical)


@inline
def _means(
    rows: LaneRows, sides: Pointer, side: int, low: Lanes, high: Lanes, weight: Lanes
) -> Lanes:
    """As `grow.statistics.mean`, for each node's child on one side."""
    total, sums = convert(weight, float64), splat(0, int64)
    scale = scale_for(total * (high - low), WIDE_BITS)
    for row in range(rows.most):
        terms = convert(rows.wide_weights[row], float64) * (rows.targets[row] - low) * scale
        sums = where(sides[row] == side, sums + convert(terms, int64), sums)
    return low + convert(sums, float64) / scale / total


@inline
def _children(
    ws: Workspace, parents: QueuedNode, rows: LaneRows, sides: Pointer, side: int, first: Lanes
) -> Children:
    distances = size = weight = splat(0, int64)
    low, high = splat(1e300, float64), splat(-1e300, float64)
    for row in range(rows.most - 1, -1, -1):
        own, target = sides[row] == side, rows.targets[row]
        distances = where(own, distances << 4 | parents.distances >> 4 * row & 15, distances)
        size = where(own, size + 1, size)
        weight = where(own, weight + rows.wide_weights[row], weight)
        low, high = where(own, min(low, target), low), where(own, max(high, target), high)
    key = reinterpret(derive(reinterpret(parents.key, uint64), side), int64)
    number, depth, value = parents.first + side, parents.depth + 1, low
    if ws.regression and bits(low < high) & ~bits(may_split(ws, size, depth)):
        value = _means(rows, sides, side, low, high, weight)
    nodes = QueuedNode(number, first, parents.start, distances, size, depth, key, weight)
    return Children(nodes, value, low == high)


@routine
def _make_leaf(ws: Workspace, writer: TreeWriter, node: QueuedNode) -> None:
    """`make_leaf`, once the node's rows are copied side by side, past all the others."""
    copied = Node(ws.half - LANES, node.size, node.depth, node.key, node.weight)
    for row in range(node.size):
        ws.wide_weights[copied.start + row] = ws.wide_weights[place_of(node, row)]
        ws.targets[copied.start + row] = ws.targets[place_of(node, row)]
    make_leaf(ws, writer, node.number, copied)


@inline
def _write_drafts(ws: Workspace, numbers: Pointer, drafts: Draft, chosen: int) -> None:
    """Write the draft of each lane whose bit is in `chosen`."""
    words = scratch(_DRAFT_CELLS, int64)
    put_draft(by_lanes(words), 1, drafts)
    while chosen:
        lane, chosen = trailing_zeros(chosen), chosen & chosen - 1
        write_draft(ws, numbers[lane], get_draft(words + lane, LANES))


@inline
def _write_or_queue(ws: Workspace, writer: TreeWriter, children: Children, is_split: int) -> None:
    """Write as a leaf, or queue, each child whose lane has its bit in `is_split`."""
    words, nodes, pure = scratch(_NODE_CELLS, int64), children.nodes, bits(children.pure)
    put(by_lanes(words), 1, nodes)
    growing = is_split & ~pure & bits(may_split(ws, nodes.size, nodes.depth))
    valued = is_split & ~growing if ws.regression else is_split & pure
    mixed = is_split & ~growing & ~valued
    zero, value = splat(0, int64), reinterpret(children.value, int64)
    _write_drafts(ws, words, Draft(zero + LEAF_LINK, zero, nodes.weight, value, zero), valued)
    while growing:
        lane, growing = trailing_zeros(growing), growing & growing - 1
        enqueue(ws, get(words + lane, LANES))
    while mixed:
        lane, mixed = trailing_zeros(mixed), mixed & mixed - 1
        _make_leaf(ws, writer, get(words + lane, LANES))


@routine
def _add_levels(writer: TreeWriter, codes: Pointer, sides: Pointer, size: int, side: int) -> None:
    """Add an entry for each level on one side of one node, whose rows are 16 apart."""
    last = -1
    while True:
        level = MISSING
        for at in range(0, size * LANES, LANES):
            level = choose((sides[at] == side) & (codes[at] > last), min(codes[at], level), level)
        if level == MISSING:
            return
        add_entry(writer, level, 0.0)
        last = level


@inline
def _split_nodes(ws: Workspace, writer: TreeWriter, words: Pointer, count: int) -> None:
    """Make a split or a leaf of each node just taken."""
    width = 1 << 64 - leading_zeros(count - 1)
    nodes = in_lanes(words, width)
    size = where(lane_numbers() & width - 1 < count, convert(nodes.size, int32), 0)
    rows = LaneRows(
        width,
        highest(size),
        size,
        by_lanes(scratch(LINE_CELLS, int32)),
        by_lanes(scratch(LINE_CELLS, int64)),
        by_lanes(scratch(LINE_CELLS, float64)),
        by_lanes(scratch(LINE_CELLS, int32)),
        by_lanes(scratch(QUANTISED_CELLS, int32)),
    )
    read_rows(ws, nodes, rows)
    statistics = statistics_in_lanes(ws, rows, nodes.weight, by_lanes(scratch(STAT_CELLS, int32)))
    splits: Any = best_splits(ws, rows, statistics, nodes.key)

    codes, sides = scratch(LINE_CELLS, int32), scratch(LINE_CELLS, int32)
    measured = _assign_sides(ws, rows, splits, by_lanes(codes), by_lanes(sides))
    left = _children(ws, nodes, rows, by_lanes(sides), _LEFT, nodes.first + 2)
    after_left = nodes.first + 2 * left.nodes.size
    right = _children(ws, nodes, rows, by_lanes(sides), _RIGHT, after_left)
    heavier, known = left.nodes.weight >= right.nodes.weight, measured.missing_side != _PADDING
    missing_left = where(known, measured.missing_side == _LEFT, heavier)

    gain, weight = (
        convert(splits.unadjusted_gain, float64),
        convert(statistics.stats.weight, float64),
    )
    decrease = impurity_decrease(gain, weight, SQUARES, statistics.factor, statistics.scale)
    decrease *= convert(nodes.weight, float64)
    taken = (1 << count) - 1
    is_split = bits((gain >= 0) & (decrease >= ws.least_decrease[0])) & taken
    unsplit, by_levels = taken ^ is_split, bits(measured.categorical) & is_split
    flags, details = where(missing_left, splat(MISSING_LEFT, int64), 0), scratch(LANES, int64)
    below, above = convert(measured.below, int64), convert(measured.above, int64)
    store(details, 0, numeric_detail(flags, below, above))
    while by_levels:
        lane, by_levels = trailing_zeros(by_levels), by_levels & by_levels - 1
        side = choose(flags[lane] > 0, _RIGHT, _LEFT)
        _add_levels(writer, codes + lane, sides + lane, size[lane], side)
        details[lane] = categorical_detail(writer, flags[lane])
    link, midway = nodes.first << 32 | convert(splits.feature, int64), splat(MIDWAY, int64)
    drafts = Draft(link, load(details, 0), nodes.weight, midway, reinterpret(decrease, int64))
    _write_drafts(ws, words, drafts, is_split)
    while unsplit:
        lane, unsplit = trailing_zeros(unsplit), unsplit & unsplit - 1
        _make_leaf(ws, writer, get(words + lane, QUEUE_LENGTH))
    _write_or_queue(ws, writer, left, is_split)
    _write_or_queue(ws, writer, right, is_split)


@on_demand
def grow_small_nodes(ws: Workspace, writer: TreeWriter, fewest: int) -> bool:
    """Split nodes until no queue has `fewest`. Returns False if their entries might not fit."""
    while writer.n_entries[0] + MOST_ENTRIES < writer.room:
        words, count = take(ws, fewest)
        if count == 0:
            return True
        _split_nodes(ws, writer, words, count)
    return False
