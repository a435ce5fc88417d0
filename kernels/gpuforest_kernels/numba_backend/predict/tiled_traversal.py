"""The traversal for many rows, which takes them 16 at a time from a tile down `packed_splits`.

Each of a tree's top splits is tried on a *band* of up to 256 rows, and moves those that are at it.
A row that is then short of a leaf joins a queue of *walks*, which all the trees share. In each
round, every walk takes one step, and those that reach a leaf leave the queue. No load in a loop
waits for another, so many cache misses are served at once.

A walk's *place* is the slot of its split or, at a leaf, ``~(2 · slot + went_right)``.

Rounding to float32 keeps the order of numbers, but may make a value equal to a threshold. Then,
and only if the tile has rounded some value, the two are compared in full.

On an AVX2 CPU, predicting 10,000 rows or more by the plain `traversal` takes 1.1 to 1.3 times as
long, and twice as long if cells are missing.
"""

from typing import NamedTuple

from numba import float32, int32, int64, uint32

from ...structures import CATEGORICAL, MISSING_LEFT, Array
from ..compiling import inline, kernel
from ..simd.lanes import LANES, Lanes, convert, lane_numbers, reinterpret, splat, where
from ..simd.masks import bits, first_lanes, leading_zeros, popcount, trailing_zeros
from ..simd.memory import append, load, load_at, store
from ..simd.pointers import Pointer, pointers, prefetch, recast, scratch
from .blocks import CsrBlock, DenseBlock, cell
from .packed_splits import FLAG_BITS, LEFT_LEAF, RIGHT_LEAF, ROUNDED_UP, PackedSplits
from .tiles import Filled, Tile, clear, fill

MOST_TAGS = 1 << 29  #: A tile's rows times the trees of one call.
PREFETCHED_SLOTS = 16  #: For each row of a tile, up to which a tree is loaded whole.
_BAND = 256
_LINE_SLOTS = 8  # in a cache line
_ENOUGH_WALKS = 256  # from which the queue takes no more
_ROOM = _ENOUGH_WALKS + _BAND + LANES
_Cases = tuple[bool, bool, bool]  # as in `Filled`, then whether a split may be categorical


class _TileWalks(NamedTuple):
    """The walks of the rows that are now in the tile."""

    splits: PackedSplits
    tile: Tile
    filled: Filled
    first_row: int
    first_tree: int
    leaves: Pointer  # for the results, as ``[(tree - first_tree) * pitch + row]``
    pitch: int
    band: Pointer  # the places of a band's rows
    # The queue. A tag is ``(tree - first_tree) << row_bits | (row - first_row)``.
    places: Pointer
    tags: Pointer
    row_bits: int


@inline
def _children(splits: PackedSplits, place: Lanes, link: Lanes) -> tuple[Lanes, Lanes]:
    distance = reinterpret(reinterpret(link, uint32) >> (FLAG_BITS + splits.column_bits), int32)
    left = where(link & LEFT_LEAF != 0, -1 - 2 * place, place + 1)
    return left, where(link & RIGHT_LEAF != 0, -2 - 2 * place, place + distance)


@inline
def _step(
    splits: PackedSplits, place: Lanes, slot: tuple[Lanes, Lanes], values: Lanes, cases: _Cases
) -> Lanes:
    """The next places. A walk whose rounded value ties with its limit stays where it is."""
    (link, limit), (incomplete, rounded, by_levels) = slot, cases
    left, right = _children(splits, place, link)
    threshold = reinterpret(limit, float32)
    tied = place if rounded else where(link & ROUNDED_UP != 0, right, left)
    moved = where(values < threshold, left, where(values > threshold, right, tied))
    if incomplete:
        moved = where(values == values, moved, where(link & MISSING_LEFT != 0, left, right))
    if by_levels:
        categorical, words = link & CATEGORICAL != 0, limit
        level = convert(min(where(categorical, values, 0), 32 * splits.level_words - 1), int32)
        if splits.level_words > 1:
            wanted = scratch(LANES, int32)
            store(wanted, 0, where(categorical, limit + (level >> 5), 0))
            words = load_at(splits.levels, wanted, 0)
        moved = where(categorical, where(words >> (level & 31) & 1 != 0, right, left), moved)
    return moved


@inline
def _column(splits: PackedSplits, link: Lanes) -> Lanes:
    return link >> FLAG_BITS & (1 << splits.column_bits) - 1


@inline
def _leaf(splits: PackedSplits, tree: int, place: Lanes) -> Lanes:
    """From the place of a leaf to its number within its tree, or the other way."""
    return -2 - 2 * splits.slot_start[tree] - place


@inline
def _try_split(walks: _TileWalks, slot: int, values: Pointer, count: int, cases: _Cases) -> None:
    splits, here = walks.splits, splat(slot, int32)
    words = splat(splits.slots[2 * slot], int32), splat(splits.slots[2 * slot + 1], int32)
    for row in range(0, count, LANES):
        moved, place = _step(splits, here, words, load(values, row), cases), load(walks.band, row)
        store(walks.band, row, where(place == here, moved, place))


@inline
def _try_top_splits(walks: _TileWalks, tree: int, top: int, count: int) -> None:
    """Set the places of `count` rows from `top` to where they leave the top splits, or tie."""
    splits, tile, spare = walks.splits, walks.tile, walks.splits.slot_start[tree]
    start = spare + 1 if splits.slot_start[tree + 1] > spare + 1 else _leaf(splits, tree, 0)
    for row in range(0, count, LANES):
        store(walks.band, row, start)
    for each in range(spare + 1, spare + 1 + splits.top_splits[spare]):
        slot = splits.top_splits[each]
        link = splits.slots[2 * slot]
        column = _column(splits, link) if splits.column_bits else splits.column[slot]
        values, by_levels = tile.values + column * tile.pitch + top, link & CATEGORICAL != 0
        incomplete, rounded = walks.filled
        if incomplete or by_levels:
            _try_split(walks, slot, values, count, (incomplete, rounded, by_levels))
        else:  # as constants, so that the usual case gets a loop with no branch
            _try_split(walks, slot, values, count, (False, rounded, False))


@inline
def _enter(walks: _TileWalks, tree: int, top: int, count: int, end: int) -> int:
    """Record the rows of a band that are at a leaf, and queue the others. Returns the new end."""
    splits, places = walks.splits, walks.band
    leaves = walks.leaves + (tree - walks.first_tree) * walks.pitch + walks.first_row + top
    tags = lane_numbers() + ((tree - walks.first_tree) << walks.row_bits | top)
    for row in range(0, count, LANES):
        place = load(places, row)
        if row + LANES <= count:
            store(leaves, row, _leaf(splits, tree, place))
        else:
            for each in range(row, count):
                leaves[each] = _leaf(splits, tree, places[each])
        walking = (place >= 0) & first_lanes(count - row)
        append(walks.places, end, place, walking)
        append(walks.tags, end, tags + row, walking)
        end += popcount(bits(walking))
    return end


@inline
def _skip_in_bag(walks: _TileWalks, counts: Pointer, tree: int, count: int) -> None:
    """Give the rows in a tree's bag the place that stands for leaf −1."""
    places, nowhere = walks.band, _leaf(walks.splits, tree, -1)
    for row in range(0, count - LANES + 1, LANES):
        store(places, row, where(load(counts, row) == 0, load(places, row), nowhere))
    for row in range(count - count % LANES, count):
        places[row] = places[row] if counts[row] == 0 else nowhere


@inline
def _break_ties(walks: _TileWalks, block: DenseBlock | CsrBlock, at: int, tied: int) -> Lanes:
    """The mask of those that go right, of the `tied` among sixteen walks."""
    splits, higher = walks.splits, 0
    while tied:
        lane = trailing_zeros(tied)
        tag, tied = walks.tags[at + lane], tied & tied - 1
        root = splits.trees.node_start[walks.first_tree + (tag >> walks.row_bits)]
        node = root + splits.node[walks.places[at + lane]]
        row = walks.first_row + (tag & (1 << walks.row_bits) - 1)
        higher |= (cell(block, row, splits.trees.feature[node]) > splits.trees.value[node]) << lane
    return splat(higher, int32) >> lane_numbers() & 1 != 0


@inline
def _advance(walks: _TileWalks, block: DenseBlock | CsrBlock, end: int) -> int:
    """Move all the walks one step, and return how many remain."""
    links, limits, wanted = scratch(_ROOM, int32), scratch(_ROOM, int32), scratch(_ROOM, int32)
    arrived_places, arrived_tags = scratch(_ROOM, int32), scratch(_ROOM, int32)
    splits, tile, row_mask = walks.splits, walks.tile, (1 << walks.row_bits) - 1
    store(walks.places, end, 0)  # lanes past the end must load from somewhere
    store(walks.tags, end, 0)
    for at in range(0, end, LANES):
        slots = load_at(recast(splits.slots, int64), walks.places, at)
        link = convert(slots, int32)
        in_link = splits.column_bits > 0
        column = _column(splits, link) if in_link else load_at(splits.column, walks.places, at)
        store(links, at, link)
        store(limits, at, convert(slots >> 32, int32))
        store(wanted, at, column * tile.pitch + (load(walks.tags, at) & row_mask))

    remaining = n_arrived = 0
    for at in range(0, end, LANES):
        place, tag, link = load(walks.places, at), load(walks.tags, at), load(links, at)
        values, present = load_at(tile.values, wanted, at), first_lanes(end - at)
        cases = walks.filled.incomplete, walks.filled.rounded, splits.level_words > 0
        moved = _step(splits, place, (link, load(limits, at)), values, cases)
        tied = (moved == place) & present
        if bits(tied):
            left, right = _children(splits, place, link)
            higher = _break_ties(walks, block, at, bits(tied))
            moved = where(tied, where(higher, right, left), moved)
        walking, done = (moved >= 0) & present, (moved < 0) & present
        append(walks.places, remaining, moved, walking)
        append(walks.tags, remaining, tag, walking)
        append(arrived_places, n_arrived, moved, done)
        append(arrived_tags, n_arrived, tag, done)
        remaining, n_arrived = remaining + popcount(bits(walking)), n_arrived + popcount(bits(done))

    for each in range(n_arrived):
        tree, row = arrived_tags[each] >> walks.row_bits, arrived_tags[each] & row_mask
        leaf = _leaf(splits, walks.first_tree + tree, arrived_places[each])
        walks.leaves[tree * walks.pitch + walks.first_row + row] = leaf
    return remaining


@inline
def _prefetch_next_tree(splits: PackedSplits, tree: int, stop: int, top: int, n_rows: int) -> None:
    """Start loading a band's share of its slots. In order they come far sooner than walks ask."""
    if tree + 1 < stop:
        start, end = splits.slot_start[tree + 1], splits.slot_start[tree + 2]
        if _BAND < end - start <= PREFETCHED_SLOTS * n_rows:
            step = (end - start) * _BAND // n_rows + 1
            first = start + top // _BAND * step
            for slot in range(first, min(first + step, end), _LINE_SLOTS):
                prefetch(splits.slots, 2 * slot)


@kernel
def find_leaves_in_tiles(
    split_arrays: PackedSplits,
    tile_arrays: Tile,
    block_arrays: DenseBlock | CsrBlock,
    count_array: Array,
    leaf_array: Array,
    trees: tuple[int, int],
    pitch: int,
) -> None:
    """As `traversal.find_leaves`, for all the rows."""
    splits, tile, block = pointers(split_arrays), pointers(tile_arrays), pointers(block_arrays)
    band, places, tags = scratch(_BAND, int32), scratch(_ROOM, int32), scratch(_ROOM, int32)
    leaves, counts = pointers(leaf_array), pointers(count_array)
    rest = trees[0], leaves, pitch, band, places, tags, 64 - leading_zeros(tile.n_rows)
    for first in range(0, block.n_rows, tile.n_rows):
        n_rows = min(tile.n_rows, block.n_rows - first)
        walks = _TileWalks(splits, tile, fill(tile, splits, block, first, n_rows), first, *rest)
        tree, top, end = trees[0], 0, 0
        while tree < trees[1] or end:
            while tree < trees[1] and end < _ENOUGH_WALKS:
                count = min(_BAND, n_rows - top)
                _prefetch_next_tree(splits, tree, trees[1], top, n_rows)
                _try_top_splits(walks, tree, top, count)
                if len(count_array):
                    _skip_in_bag(walks, counts + tree * pitch + first + top, tree, count)
                end = _enter(walks, tree, top, count, end)
                tree, top = (tree, top + count) if top + count < n_rows else (tree + 1, 0)
            end = _advance(walks, block, end)
        clear(tile, splits, block, first, n_rows)
