"""Finding leaves and adding votes: the choice of a traversal, and pieces of rows for threads."""

import threading
from typing import Any

import numpy as np

from ...compact_codes import CompactCodes
from ...host import WORTH_A_THREAD, HostBackend
from ...row_reader import RowReader
from ...structures import MISSING, Array, PackedModel, Trees, VoteState
from .. import code_matrix
from ..compiling import read_only
from ..simd.lanes import LANES
from . import voting
from .blocks import csr_block, dense_block
from .packed_trees import PackedTrees
from .quantiles import BLOCK_BITS, N_ITEMS, find_quantiles
from .tiled_traversal import MOST_TAGS, PREFETCHED_SLOTS, find_leaves_in_tiles
from .tiles import Tile
from .traversal import find_leaves

_MOST_LEAVES = 1 << 22  # that a thread finds before it adds their votes
# Steps in a piece: long beside the Python that surrounds it, and over soon after Ctrl-C.
_SHORT_PIECE, _LONG_PIECE = 4_000_000, 400_000_000
_STEPS_PER_VOTE = 10  # that take as long as one tree's vote on one row
_NO_COUNTS = np.empty(0, np.int32)
_FEW_ROWS = 8
_LONG_ROW = 2048  # cells, from which the rows of a block no longer stay in cache
_MOST_CELLS = 1 << 22  # in a tile, or in the rows of one plain traversal
_CELLS_PER_STEP = 16  # that can be tiled in the time that tiling saves on one step


class PredictionKernels(HostBackend):
    def load(self, trees: Trees, n_classes: int, cuts: Array | None = None) -> PackedModel:
        trees = Trees(*map(read_only, trees))
        return PackedModel(trees, n_classes, PackedTrees(self, trees, n_classes, cuts))

    def leaves(self, model: PackedModel, matrix: Array, counts: Array | None = None) -> Array:
        if isinstance(matrix, CompactCodes):
            return self._leaves_in_place(model, matrix, counts)
        reader, n_trees = RowReader.of(matrix), model.trees.n_trees
        n_rows, n_walks = reader.shape[0], n_trees if counts is None else n_trees / 3
        traversal = _choose_traversal(self, model.packed, reader, n_walks)
        leaves = np.empty((n_trees, n_rows), np.int32)
        skipped = _NO_COUNTS if counts is None else counts.ravel()

        def find(rows: slice) -> None:
            own, drawn = leaves.ravel()[rows.start :], skipped[rows.start :]
            traversal.find_leaves(reader.read(rows), range(n_trees), own, n_rows, drawn)

        steps = n_walks * model.packed.depth + reader.row_cells
        self.map(find, self._row_pieces(n_rows, steps, traversal.cached_rows))
        return leaves

    def _leaves_in_place(
        self, model: PackedModel, matrix: CompactCodes, counts: Array | None
    ) -> Array:
        """`leaves`, reading only the cells on each row's way. Whole rows would take far longer."""
        (n_rows, _), n_trees = matrix.shape, model.trees.n_trees
        packed, codes = model.packed.nodes(self), code_matrix.for_kernels(matrix)
        leaves = np.empty((n_trees, n_rows), np.int32)
        skipped = _NO_COUNTS if counts is None else counts.ravel()

        def find(trees: range) -> None:
            arrays = skipped, leaves[trees.start :].ravel(), np.arange(n_rows, dtype=np.int32)
            find_leaves(packed, codes, *arrays, (trees.start, trees.stop), n_rows, False, False)

        self.map(find, self.pieces(n_trees, largest=max(1, _MOST_LEAVES // n_rows)))
        return leaves

    def vote(self, model: PackedModel, matrix: Array, hard: bool) -> Array:
        trees, votes, reader = model.trees, model.packed.votes(hard), RowReader.of(matrix)
        traversal = _choose_traversal(self, model.packed, reader, trees.n_trees)
        sums = np.zeros((reader.shape[0], max(model.n_classes, 1)))
        shares = None if hard else model.packed.shares(self, len(sums))

        def add(rows: slice) -> None:
            block, own = reader.read(rows), sums[rows]
            step = max(1, _MOST_LEAVES // len(own))
            leaves = np.empty(min(step, trees.n_trees) * len(own), np.int32)
            for first in range(0, trees.n_trees, step):
                stop = min(first + step, trees.n_trees)
                traversal.find_leaves(block, range(first, stop), leaves, len(own), _NO_COUNTS)
                if shares is None:
                    voting.vote(votes, leaves, first, stop, own)
                else:
                    voting.add_shares(shares, trees.node_start[first:stop], leaves, own)

        steps = trees.n_trees * model.packed.depth + reader.row_cells
        self.map(add, self._row_pieces(len(sums), steps, traversal.cached_rows))
        return sums

    def quantiles(self, model: PackedModel, leaves: Array, needed: Array) -> Array:
        (n_trees, n_rows), votes = leaves.shape, model.packed.votes(hard=False)
        found = np.empty((n_rows, len(needed)), np.int32)

        def find(rows: slice) -> None:
            by_item, by_block = np.zeros(N_ITEMS, "i8"), np.zeros(N_ITEMS >> BLOCK_BITS, "i8")
            scratch = by_item, by_block, np.empty(2 * n_trees, np.int64)
            find_quantiles(votes, leaves, (rows.start, rows.stop), needed, scratch, found)

        steps = _STEPS_PER_VOTE * n_trees * len(model.trees.item) / len(model.trees.feature)
        self.map(find, self._row_pieces(n_rows, steps, 1024))
        return found

    def add_votes(
        self, model: PackedModel, leaves: Array, targets: Array, state: VoteState, hard: bool
    ) -> tuple[Array, Array]:
        votes, width = model.packed.votes(hard), max(model.n_classes, 1)

        def add(rows: slice) -> np.ndarray:
            changes = np.zeros((len(leaves), width, 2), np.int64)
            voting.add_votes(votes, leaves, targets, state, changes, (rows.start, rows.stop))
            return changes

        # A piece's sums stay in cache, unless the trees are too large to load for so few rows.
        n_trees, n_rows = leaves.shape
        cached_rows = max(self.tile_cells // 2 // width, 2 * model.packed.most_splits, 256)
        pieces = self._row_pieces(n_rows, _STEPS_PER_VOTE * n_trees, cached_rows)
        changes = np.sum(self.map(add, pieces), axis=0)
        return changes[..., 0], changes[..., 1]

    def _row_pieces(self, n_rows: int, steps: float, cached_rows: int) -> list[slice]:
        """For rows that take so many `steps` each, and of which `cached_rows` stay in cache."""
        largest = max(32, int(min(max(cached_rows, _SHORT_PIECE / steps), _LONG_PIECE / steps)))
        smallest = min(largest, max(32, int(_STEPS_PER_VOTE * WORTH_A_THREAD / steps)))
        return [slice(piece.start, piece.stop) for piece in self.pieces(n_rows, smallest, largest)]


def _choose_traversal(
    host: HostBackend, packed: PackedTrees, reader: RowReader, n_walks: float
) -> "_TiledTraversal | _PlainTraversal":
    """The quicker one for rows that each go down `n_walks` of the trees.

    It serves one matrix, from any number of threads. Its `find_leaves` is that of `traversal`, for
    all the rows of a block, and its `cached_rows` is how many rows are best taken together.
    """
    n_rows, steps = reader.shape[0], n_walks * packed.depth
    repays_tile = n_rows >= _FEW_ROWS and steps * _CELLS_PER_STEP >= packed.n_columns
    if (reader.sparse or repays_tile) and packed.can_pack_splits():
        return _TiledTraversal(host, packed, reader)
    return _PlainTraversal(host, packed, reader, steps)


class _TiledTraversal:
    def __init__(self, host: HostBackend, packed: PackedTrees, reader: RowReader) -> None:
        self._splits, self._sparse = packed.splits(host), reader.sparse
        self._own = threading.local()
        self._tile_rows = min(_tile_rows(packed, host.tile_cells), reader.shape[0])
        self.cached_rows = max(self._tile_rows, 2 * packed.most_splits)

    def find_leaves(self, block: Any, trees: range, out: Array, pitch: int, counts: Array) -> None:
        if not hasattr(self._own, "tile"):
            self._own.tile = self._new_tile()
        own = csr_block(block) if self._sparse else dense_block(block)
        numbers = trees.start, trees.stop
        find_leaves_in_tiles(self._splits, self._own.tile, own, counts, out, numbers, pitch)

    def _new_tile(self) -> Tile:
        # An odd number of cache lines, or the columns would compete for a few places in the cache.
        pitch, n_columns = (-(-self._tile_rows // LANES) | 1) * LANES, len(self._splits.feature_of)
        room = (np.zeros if self._sparse else np.empty)((n_columns + 1) * pitch + LANES, np.float32)
        aligned = room[-room.ctypes.data % 64 // room.itemsize :]
        return Tile(aligned, pitch, self._tile_rows, n_columns, len(self._splits.column_of) - 1)


def _tile_rows(packed: PackedTrees, cache_cells: int) -> int:
    """As many as fit the cache. More, if splits would be tried on too few, or loaded too often."""
    width, n_nodes = packed.n_columns + 1, len(packed.trees.feature)
    for_top_splits = max(64, min(256, 8 * cache_cells // width))
    for_large_model = min(n_nodes // 8 // width, 2 * packed.most_splits)
    if PREFETCHED_SLOTS * (cache_cells // width) >= packed.most_splits:
        for_large_model = 0
    rows = max(cache_cells // width, for_top_splits, for_large_model)
    rows = min(rows, _MOST_CELLS // width, MOST_TAGS // packed.trees.n_trees)
    return max(rows - rows % LANES, LANES)


class _PlainTraversal:
    def __init__(
        self, host: HostBackend, packed: PackedTrees, reader: RowReader, steps: float
    ) -> None:
        self._packed, self._sparse, width = packed.nodes(host), reader.sparse, reader.shape[1]
        # Rows that are mostly never read are not worth looking through for missing cells.
        self._may_be_plain = packed.numeric and steps >= width / 8
        rows = max(host.tile_cells // 2 // width, 2 * packed.most_splits * (width < _LONG_ROW))
        self.cached_rows = max(32 if width >= _LONG_ROW else 256, min(rows, _MOST_CELLS // width))

    def find_leaves(self, block: Any, trees: range, out: Array, pitch: int, counts: Array) -> None:
        numbers = trees.start, trees.stop
        for first in range(0, block.shape[0], self.cached_rows):
            part = block[first : first + self.cached_rows]
            part = part.toarray() if self._sparse else part
            plain, own = self._may_be_plain and not _has_missing(part), dense_block(part)
            long_rows = part.shape[1] >= _LONG_ROW and own.column_step < own.row_step
            by_rows = long_rows or len(part) < _FEW_ROWS
            arrays = counts[first:], out[first:], np.arange(len(part), dtype=np.int32)
            find_leaves(self._packed, own, *arrays, numbers, pitch, plain, by_rows)


def _has_missing(matrix: np.ndarray) -> bool:
    highest = matrix.max()
    return bool(highest == MISSING if matrix.dtype == np.uint16 else np.isnan(highest))
