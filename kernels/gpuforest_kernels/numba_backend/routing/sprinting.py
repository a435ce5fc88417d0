"""A quicker walk, for many rows: sixteen at a time, from a `tiling` tile down a `track`.

Each split of a tree's crown is tried on a whole band of rows, and moves those that are at it. Rows
that are then short of a leaf join a queue, which any trees may share. In each round, everyone in
the queue takes one step, and those that arrive leave. No load in a loop waits for another, so
many cache misses are served at once.

A walker's *place* is a slot of the track. On arrival it is ``~(2 · slot + went_right)``.

Rounding to float32 keeps the order of numbers, but may make a value equal to a threshold. Then,
and only then, the two are compared in full.
"""

from typing import NamedTuple

from numba import float32, int32, int64, uint32

from ...structures import CATEGORICAL, MISSING_LEFT, Array
from ..compiling import inline, kernel
from ..lanes import (
    LANES,
    Lanes,
    bits,
    convert,
    first_lanes,
    lane_numbers,
    leading_zeros,
    load,
    minimum,
    ones,
    reinterpret,
    splat,
    store,
    trailing_zeros,
    where,
)
from ..picking import append, pick
from ..spans import Span, recast, scratch, spans
from ..walking import Cells
from .tiling import Stored, Tile, cell, clear, fill
from .track import FLAG_BITS, LEFT_LEAF, RIGHT_LEAF, Track

MOST_TAGS = 1 << 29  #: A tile's rows times the trees of one call.
_BAND = 256
_BUSY = 256  # walkers, from which the queue takes no more
_ROOM = _BUSY + _BAND + LANES


class _Queue(NamedTuple):
    place: Span
    tag: Span  # the tree's number among those of the call, then the row's in the tile


class _Lap(NamedTuple):
    """One filling of the tile, and where its results go."""

    first_row: int
    n_rows: int
    row_bits: int  # of a tag
    incomplete: bool
    first_tree: int
    leaves: Span
    pitch: int


@inline
def _children(track: Track, place: Lanes, link: Lanes) -> tuple[Lanes, Lanes]:
    distance = reinterpret(reinterpret(link, uint32) >> (FLAG_BITS + track.column_bits), int32)
    left = where(link & LEFT_LEAF != 0, -1 - 2 * place, place + 1)
    return left, where(link & RIGHT_LEAF != 0, -2 - 2 * place, place + distance)


@inline
def _step(
    track: Track,
    place: Lanes,
    link: Lanes,
    limit: Lanes,
    values: Lanes,
    incomplete: bool,
    by_levels: bool,
) -> Lanes:
    """The next places. A walker whose value ties with its limit stays where it is."""
    left, right = _children(track, place, link)
    threshold = reinterpret(limit, float32)
    moved = where(values < threshold, left, where(values > threshold, right, place))
    if incomplete:
        moved = where(values == values, moved, where(link & MISSING_LEFT != 0, left, right))
    if by_levels:
        categorical, words = link & CATEGORICAL != 0, limit
        level = convert(minimum(where(categorical, values, 0), 32 * track.level_words - 1), int32)
        if track.level_words > 1:
            wanted = scratch(LANES, int32)
            store(wanted, 0, where(categorical, limit + (level >> 5), 0))
            words = pick(track.levels, wanted, 0)
        moved = where(categorical, where(words >> (level & 31) & 1 != 0, right, left), moved)
    return moved


@inline
def _column(track: Track, link: Lanes) -> Lanes:
    return link >> FLAG_BITS & (1 << track.column_bits) - 1


@inline
def _leaf(track: Track, tree: int, place: Lanes) -> Lanes:
    """The node of an arrival, within its tree; or, from a node, the place of an arrival there."""
    return -2 - 2 * track.slot_start[tree] - place


@inline
def _try_split(
    track: Track, slot: int, values: Span, count: int, places: Span, incomplete: bool, levels: bool
) -> None:
    here = splat(slot, int32)
    link, limit = splat(track.slots[2 * slot], int32), splat(track.slots[2 * slot + 1], int32)
    for row in range(0, count, LANES):
        moved = _step(track, here, link, limit, load(values, row), incomplete, levels)
        place = load(places, row)
        store(places, row, where(place == here, moved, place))


@inline
def _cross_crown(
    track: Track, tile: Tile, lap: _Lap, tree: int, top: int, count: int, places: Span
) -> None:
    """Set the places of `count` rows from `top` to where they leave a tree's crown, or tie."""
    spare = track.slot_start[tree]
    start = spare + 1 if track.slot_start[tree + 1] > spare + 1 else _leaf(track, tree, 0)
    for row in range(0, count, LANES):
        store(places, row, start)
    for each in range(spare + 1, spare + 1 + track.crown[spare]):
        slot = track.crown[each]
        link = track.slots[2 * slot]
        column = _column(track, link) if track.column_bits else track.column[slot]
        values, by_levels = tile.values + column * tile.pitch + top, link & CATEGORICAL != 0
        if lap.incomplete or by_levels:
            _try_split(track, slot, values, count, places, lap.incomplete, by_levels)
        else:  # as constants, so that the usual case gets a loop with no branch
            _try_split(track, slot, values, count, places, False, False)


@inline
def _enter(
    track: Track, lap: _Lap, tree: int, top: int, count: int, places: Span, queue: _Queue, end: int
) -> int:
    """Record the rows of a band that have arrived, and queue the others. Returns the new end."""
    leaves = lap.leaves + (tree - lap.first_tree) * lap.pitch + lap.first_row + top
    tags = lane_numbers() + ((tree - lap.first_tree) << lap.row_bits | top)
    for row in range(0, count, LANES):
        place = load(places, row)
        if row + LANES <= count:
            store(leaves, row, _leaf(track, tree, place))
        else:
            for each in range(row, count):
                leaves[each] = _leaf(track, tree, places[each])
        walking = (place >= 0) & first_lanes(count - row)
        append(queue.place, end, place, walking)
        append(queue.tag, end, tags + row, walking)
        end += ones(bits(walking))
    return end


@inline
def _skip(track: Track, counts: Span, tree: int, count: int, places: Span) -> None:
    """Give the rows that a tree drew the place that stands for leaf −1."""
    nowhere = _leaf(track, tree, -1)
    for row in range(0, count - LANES + 1, LANES):
        store(places, row, where(load(counts, row) == 0, load(places, row), nowhere))
    for row in range(count - count % LANES, count):
        places[row] = places[row] if counts[row] == 0 else nowhere


@inline
def _break_ties(
    track: Track, cells: Cells | Stored, lap: _Lap, queue: _Queue, at: int, tied: int
) -> Lanes:
    """The mask of those that go right, of the `tied` among sixteen walkers."""
    higher = 0
    while tied:
        lane = trailing_zeros(tied)
        tag, tied = queue.tag[at + lane], tied & tied - 1
        root = track.trees.node_start[lap.first_tree + (tag >> lap.row_bits)]
        node = root + track.node[queue.place[at + lane]]
        row = lap.first_row + (tag & (1 << lap.row_bits) - 1)
        higher |= (cell(cells, row, track.trees.feature[node]) > track.trees.value[node]) << lane
    return splat(higher, int32) >> lane_numbers() & 1 != 0


@inline
def _advance(
    track: Track, tile: Tile, cells: Cells | Stored, lap: _Lap, queue: _Queue, end: int
) -> int:
    """Move all the walkers one step, and return how many remain."""
    links, limits, wanted = scratch(_ROOM, int32), scratch(_ROOM, int32), scratch(_ROOM, int32)
    arrived = _Queue(scratch(_ROOM, int32), scratch(_ROOM, int32))
    row_mask = (1 << lap.row_bits) - 1
    store(queue.place, end, 0)  # lanes past the end must load from somewhere
    store(queue.tag, end, 0)
    for at in range(0, end, LANES):
        slots = pick(recast(track.slots, int64), queue.place, at)
        link = convert(slots, int32)
        column = _column(track, link) if track.column_bits else pick(track.column, queue.place, at)
        store(links, at, link)
        store(limits, at, convert(slots >> 32, int32))
        store(wanted, at, column * tile.pitch + (load(queue.tag, at) & row_mask))

    remaining = n_arrived = 0
    for at in range(0, end, LANES):
        place, tag, link = load(queue.place, at), load(queue.tag, at), load(links, at)
        values, present = pick(tile.values, wanted, at), first_lanes(end - at)
        by_levels = track.level_words > 0
        moved = _step(track, place, link, load(limits, at), values, lap.incomplete, by_levels)
        tied = (moved == place) & present
        if bits(tied):
            left, right = _children(track, place, link)
            higher = _break_ties(track, cells, lap, queue, at, bits(tied))
            moved = where(tied, where(higher, right, left), moved)
        walking, done = (moved >= 0) & present, (moved < 0) & present
        append(queue.place, remaining, moved, walking)
        append(queue.tag, remaining, tag, walking)
        append(arrived.place, n_arrived, moved, done)
        append(arrived.tag, n_arrived, tag, done)
        remaining, n_arrived = remaining + ones(bits(walking)), n_arrived + ones(bits(done))

    for each in range(n_arrived):
        tree, row = arrived.tag[each] >> lap.row_bits, arrived.tag[each] & row_mask
        leaf = _leaf(track, lap.first_tree + tree, arrived.place[each])
        lap.leaves[tree * lap.pitch + lap.first_row + row] = leaf
    return remaining


@kernel
def find_leaves(
    track_arrays: Track,
    tile_arrays: Tile,
    cell_arrays: Cells | Stored,
    count_array: Array,
    leaf_array: Array,
    trees: tuple[int, int],
    pitch: int,
) -> None:
    """As `walking.find_leaves`, for all the rows."""
    track, tile, cells = spans(track_arrays), spans(tile_arrays), spans(cell_arrays)
    queue, places = _Queue(scratch(_ROOM, int32), scratch(_ROOM, int32)), scratch(_BAND, int32)
    row_bits = 64 - leading_zeros(tile.n_rows)
    for first in range(0, cells.n_rows, tile.n_rows):
        n_rows = min(tile.n_rows, cells.n_rows - first)
        incomplete = fill(tile, track, cells, first, n_rows)
        lap = _Lap(first, n_rows, row_bits, incomplete, trees[0], spans(leaf_array), pitch)
        tree, top, end = trees[0], 0, 0
        while tree < trees[1] or end:
            while tree < trees[1] and end < _BUSY:
                count = min(_BAND, n_rows - top)
                _cross_crown(track, tile, lap, tree, top, count, places)
                if len(count_array):
                    counts = spans(count_array) + tree * pitch + first + top
                    _skip(track, counts, tree, count, places)
                end = _enter(track, lap, tree, top, count, places, queue, end)
                tree, top = (tree, top + count) if top + count < n_rows else (tree + 1, 0)
            end = _advance(track, tile, cells, lap, queue, end)
        clear(tile, track, cells, first, n_rows)
