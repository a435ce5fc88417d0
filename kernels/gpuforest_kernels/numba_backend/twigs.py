"""Nodes of up to 16 rows, which wait until sixteen of like size can be split `abreast`.

A *twig* is such a node. Its rows stay where they are, and it lists them, four bits to each. It
sets aside the numbers that it would need for a leaf to each row, so that growth may go on without
it. Those that it leaves unused are gaps, which are closed when the tree is done.
"""

from typing import NamedTuple

from numba import float64, int32, int64, uint64

from ..structures import LEAF, MISSING, MISSING_LEFT
from .abreast import Rows, Splits, best_splits, gather_each
from .channels import target_range
from .compiling import inline, routine
from .gain import decrease
from .lanes import (
    LANES,
    Lanes,
    bits,
    by_lanes,
    convert,
    highest,
    lane_numbers,
    leading_zeros,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    trailing_zeros,
    where,
)
from .picking import pick
from .randomness import derive_each
from .recording import GAP, Plot, Record, leaf, write_node
from .spans import Span, scratch
from .workspace import QUEUE_LENGTH, TWIG_WORDS, Channels, Node, Workspace, may_split

_IN_ORDER = 0xFEDCBA9876543210 - (1 << 64)
_LINE_CELLS, _TWIG_CELLS = LANES * LANES, TWIG_WORDS * LANES


class Twig(NamedTuple):
    """One, or sixteen in lanes."""

    number: int
    first: int  # of the numbers that it has set aside
    start: int
    members: int  # from the lowest bits up, each row's distance from `start`
    size: int
    depth: int
    key: int
    weight: int


@inline
def _put(words: Span, pitch: int, twig: Twig) -> None:
    words[0], words[pitch], words[2 * pitch], words[3 * pitch] = twig[:4]
    words[4 * pitch], words[5 * pitch], words[6 * pitch], words[7 * pitch] = twig[4:]


@inline
def _get(words: Span, pitch: int) -> Twig:
    number, first, start, members = words[0], words[pitch], words[2 * pitch], words[3 * pitch]
    size, depth, key, weight = (
        words[4 * pitch],
        words[5 * pitch],
        words[6 * pitch],
        words[7 * pitch],
    )
    return Twig(number, first, start, members, size, depth, key, weight)


@inline
def _enqueue(ws: Workspace, twig: Twig) -> int:
    """Returns the length of its queue."""
    queue = 63 - leading_zeros(twig.size - 1)
    _put(ws.queues + queue * TWIG_WORDS * QUEUE_LENGTH + ws.queued[queue], QUEUE_LENGTH, twig)
    ws.queued[queue] += 1
    return ws.queued[queue]


@inline
def clear_twigs(ws: Workspace) -> None:
    store(ws.queued, 0, 0)


@inline
def add_twig(ws: Workspace, plot: Plot, number: int, node: Node, first: int) -> bool:
    """For a node that `may_split` and is not pure. Returns whether sixteen are ready."""
    store(plot.out.trees.left, plot.origin + first, GAP)
    store(plot.out.trees.left, plot.origin + first + LANES, GAP)
    twig = Twig(number, first, node.start, _IN_ORDER, node.size, node.depth, node.key, node.weight)
    return _enqueue(ws, twig) >= LANES


@inline
def _repeated(words: Span, width: int) -> Twig:
    """The last `width` twigs of a queue, over and over, in lanes."""
    while width < LANES:
        for at in range(0, TWIG_WORDS * QUEUE_LENGTH, QUEUE_LENGTH):
            store(words, at + width, load(words, at))
        width *= 2
    return _get(by_lanes(words), QUEUE_LENGTH // LANES)


@inline
def _read_rows(ws: Workspace, twigs: Twig, rows: Rows) -> None:
    places = scratch(LANES, int64)
    for row in range(rows.most):
        store(places, 0, twigs.start + (twigs.members >> 4 * row & 15))
        present, target = rows.size > row, pick(ws.targets, places, 0)
        rows.offsets[row] = convert(pick(ws.rows, places, 0), int64) * ws.row_step
        rows.masters[row] = where(present, pick(ws.masters, places, 0), 0)
        rows.targets[row] = where(present, target, rows.targets[0]) if row else target


@inline
def _child(
    twigs: Twig, rows: Rows, sides: Span, side: int, first: Lanes
) -> tuple[Twig, Lanes, int]:
    """The children on one side, the lowest target of each, and a bit for each that is pure."""
    members = size = weight = splat(0, int64)
    low, high = splat(1e300, float64), splat(-1e300, float64)
    for row in range(rows.most - 1, -1, -1):
        own, target = sides[row] == side, rows.targets[row]
        members = where(own, members << 4 | twigs.members >> 4 * row & 15, members)
        size, weight = where(own, size + 1, size), where(own, weight + rows.masters[row], weight)
        low, high = where(own, minimum(low, target), low), where(own, maximum(high, target), high)
    key = reinterpret(derive_each(reinterpret(twigs.key, uint64), side), int64)
    child = Twig(
        twigs.first + side, first, twigs.start, members, size, twigs.depth + 1, key, weight
    )
    return child, low, bits(low == high)


@routine
def _write_mixed_leaf(ws: Workspace, plot: Plot, twig: Twig, n_entries: int) -> int:
    """Its rows are put side by side past all the others. Returns the tree's number of entries."""
    node, out = Node(ws.half - LANES, twig.size, twig.depth, twig.key, twig.weight), plot.out
    for row in range(twig.size):
        place = twig.start + (twig.members >> 4 * row & 15)
        ws.masters[node.start + row], ws.targets[node.start + row] = (
            ws.masters[place],
            ws.targets[place],
        )
    low, high = target_range(ws, node)
    record = leaf(ws, node, low, high, out.items + n_entries, out.shares + n_entries)
    return write_node(plot, twig.number, record, twig.weight, 0.0, 0, n_entries)


@inline
def _place_children(
    ws: Workspace, plot: Plot, children: Twig, low: Lanes, pure: int, born: int, n_entries: int
) -> int:
    """Make a leaf or a twig of each child that has its bit in `born`."""
    words = scratch(_TWIG_CELLS, int64)
    _put(by_lanes(words), 1, children)
    growing = bits(may_split(ws, children.size, children.depth)) & ~pure
    todo = born & pure
    while todo:
        lane, todo = trailing_zeros(todo), todo & todo - 1
        child = _get(words + lane, LANES)
        write_node(plot, child.number, Record(LEAF, 0, low[lane], 0, 0, 0), child.weight, 0.0, 0, 0)
    todo = born & growing
    while todo:
        _enqueue(ws, _get(words + trailing_zeros(todo), LANES))
        todo &= todo - 1
    todo = born & ~pure & ~growing
    while todo:
        n_entries = _write_mixed_leaf(
            ws, plot, _get(words + trailing_zeros(todo), LANES), n_entries
        )
        todo &= todo - 1
    return n_entries


@inline
def _find_sides(
    ws: Workspace, rows: Rows, splits: Splits, sides: Span
) -> tuple[Lanes, Lanes, Lanes]:
    """Set each row's side: 0, 1, or 2 in the padding. Returns the last three of `Sides`."""
    cut, missing_side = splits.choice >> 1, splits.choice & 1 ^ 1
    below, above, lacking = splat(0, int32), splat(MISSING, int32), splat(0, int32)
    gather_each(ws, rows, splits.feature, sides)
    for row in range(rows.most):
        code, present = sides[row], rows.size > row
        below = where((code <= cut) & present, maximum(below, code), below)
        above = where((code > cut) & present, minimum(above, code), above)
        lacking = where((code == MISSING) & present, 1, lacking)
        side = where(code == MISSING, missing_side, where(code > cut, splat(1, int32), 0))
        sides[row] = where(present, side, 2)
    return below, above, lacking != 0


@inline
def _split(ws: Workspace, plot: Plot, words: Span, count: int, n_entries: int) -> int:
    """Make a split or a leaf of `count` twigs from a queue. Returns the count of entries."""
    width = 1 << 64 - leading_zeros(count - 1)
    twigs = _repeated(words, width)
    size = where(lane_numbers() & width - 1 < count, convert(twigs.size, int32), 0)
    offsets, masters = by_lanes(scratch(_LINE_CELLS, int64)), by_lanes(scratch(_LINE_CELLS, int64))
    rows = Rows(
        width, highest(size), size, offsets, masters, by_lanes(scratch(_LINE_CELLS, float64))
    )
    _read_rows(ws, twigs, rows)
    splits = best_splits(ws, rows, twigs.key, twigs.weight)

    sides = by_lanes(scratch(_LINE_CELLS, int32))
    below, above, lacking = _find_sides(ws, rows, splits, sides)
    left, left_low, left_pure = _child(twigs, rows, sides, 0, twigs.first + 2)
    right, right_low, right_pure = _child(twigs, rows, sides, 1, twigs.first + 2 * left.size)
    missing_left = bits(where(lacking, splits.choice & 1 != 0, left.weight >= right.weight))

    born = 0
    for lane in range(count):
        twig, gain = _get(words + lane, QUEUE_LENGTH), splits.gain[lane]
        channels = Channels(
            0, splits.weight[lane], 0, 0, 0, splits.n_terms[lane], ws.rules.criterion
        )
        fall = decrease(gain, channels, splits.scale[lane]) * twig.weight
        if gain >= 0 and fall >= plot.least_fall:
            flags, born = MISSING_LEFT * (missing_left >> lane & 1), born | 1 << lane
            record = Record(splits.feature[lane], flags, 0.0, 0, below[lane], above[lane])
            write_node(plot, twig.number, record, twig.weight, fall, twig.first, 0)
        else:
            n_entries = _write_mixed_leaf(ws, plot, twig, n_entries)
    n_entries = _place_children(ws, plot, left, left_low, left_pure, born, n_entries)
    return _place_children(ws, plot, right, right_low, right_pure, born, n_entries)


@routine
def grow_twigs(ws: Workspace, plot: Plot, n_entries: int, fewest: int) -> int:
    """Go on until no queue has `fewest`. Returns the tree's number of entries."""
    while True:
        lengths = load(ws.queued, 0)
        waiting, full = bits(lengths >= fewest), bits(lengths >= LANES)
        if not waiting:
            return n_entries
        # A full queue of small twigs goes first, lest it overflow. Otherwise large ones fill it.
        queue = trailing_zeros(full) if full else 63 - leading_zeros(waiting)
        count = min(ws.queued[queue], LANES)
        if ws.rules.max_features >= LANES and queue:  # so that no lane is idle in a long search
            count = 1 << 63 - leading_zeros(count)
        ws.queued[queue] -= count
        words = ws.queues + queue * TWIG_WORDS * QUEUE_LENGTH + ws.queued[queue]
        n_entries = _split(ws, plot, words, count, n_entries)
