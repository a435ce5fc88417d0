"""Sharing the growth of a batch of trees among threads."""

import threading
from collections import deque

import numpy as np

from ...candidates import NO_FEATURE
from ...host import HostBackend
from ...structures import Array, Bags, EncodedFeatures, Targets, TreeParameters, Trees
from ...threads import StoppedError
from ..compiling import read_only
from ..simd.lanes import LANES
from .grower import WHOLE_TREE, SubtreeRoot, grow_trees
from .node_buffer import BatchCollector, NodeBuffer, allocate_buffer
from .small_nodes.partition import MOST_ENTRIES
from .sparse_columns import find_sparse_columns
from .subtrees import Subtree, merge_subtrees, row_arrays
from .workspace import WorkspaceLayout

#: Rows times candidates in the last pieces of work. These take a millisecond or so: long beside
#: the Python that surrounds them, and short enough for the threads to finish together.
_PIECE_CELLS = 200_000
_BUFFER_ROWS = 50_000  #: Rows times trees, up to which a piece's nodes stay in cache.
#: Rows times candidates times depth, up to which a subtree is not worth dividing.
_SUBTREE_CELLS = 1_500_000
_SUBTREES_PER_THREAD = 4  # that are grown to their leaves, so that threads finish together


class BatchGrower:
    def __init__(
        self,
        host: HostBackend,
        encoded: EncodedFeatures,
        targets: Targets,
        bags: Bags,
        parameters: TreeParameters,
        most_leaves: int = 0,
    ) -> None:
        # One compiled kernel serves any shape of the targets, and bags with any of their options.
        targets, n_trees = targets._replace(values=targets.values.ravel()), len(bags.keys)
        if bags.target is None:
            bags = bags._replace(target=np.zeros(n_trees, np.int32))
        if bags.excluded is None:
            bags = bags._replace(excluded=np.full(n_trees, NO_FEATURE, np.int32))
        self._host, self._encoded, self._targets = host, encoded, targets
        self._bags, self._parameters = bags, parameters
        self._room_for_leaves = min(encoded.codes.shape[0], 1 << min(parameters.max_depth, 31))
        self._most_leaves = most_leaves if most_leaves < self._room_for_leaves else 0
        n_gathers = parameters.candidates.max_features * min(parameters.max_depth, 10)
        sparse = find_sparse_columns(host, encoded, len(bags.keys) * n_gathers)
        self._layout = WorkspaceLayout(encoded, sparse, targets, parameters, self._most_leaves)
        self._own, self._stop = threading.local(), np.zeros(1, np.uint8)
        self._collector, self._queue = BatchCollector(len(bags.keys)), deque[Subtree | range]()
        self._most_trees = 1  # in a buffer

    def grow(self) -> tuple[Trees, Array]:
        host, parameters, (n_trees, n_rows) = self._host, self._parameters, self._bags.counts.shape
        width = max(parameters.candidates.max_features, 4)
        fewest_rows = _SUBTREE_CELLS // (width * min(max(parameters.max_depth - 4, 1), 16)) + 1
        n_whole = n_trees - (self._count_divided() if n_rows >= 4 * fewest_rows else 0)
        share = n_rows * (n_trees - n_whole) // (_SUBTREES_PER_THREAD * host.parallelism)
        limit = max(fewest_rows, share)
        divided = [Subtree(tree, n_rows, limit) for tree in range(n_whole, n_trees)]
        self._queue += divided
        if n_whole:
            last = max(1, _PIECE_CELLS // (n_rows * width))
            largest = max(1, min(_BUFFER_ROWS // n_rows, 64 * last))
            self._queue += (pieces := host.tapering(n_whole, max(1, last // 16), last, largest))
            self._most_trees = max(map(len, pieces))

        host.drain(self._grow_piece, self._queue, self._stop_if_long())
        self._own = threading.local()  # which frees the workspaces
        if len(divided) == n_trees == 1:
            return merge_subtrees(host, divided[0])

        def add_merged(top: Subtree) -> None:
            trees, cuts = merge_subtrees(HostBackend(host.parallelism // len(divided)), top)
            buffer = NodeBuffer(Trees(*map(read_only, trees)), cuts)
            self._collector.add(range(top.tree, top.tree + 1), buffer)

        host.map(add_merged, divided)
        return self._collector.finish(host)

    def add_decreases(self, sums: Array) -> None:
        """See `OptionalKernels`."""
        (n_trees, n_rows), lock = self._bags.counts.shape, threading.Lock()
        last = max(1, _PIECE_CELLS // (n_rows * max(self._parameters.candidates.max_features, 4)))
        pieces = self._host.tapering(n_trees, 1, last, 64 * last)
        self._most_trees = max(map(len, pieces))

        def add(trees: range) -> None:
            buffer = allocate_buffer(
                0, self._room(len(trees), n_rows)[1], self._most_trees, sums.shape
            )
            found = self._fill(buffer, trees, WHOLE_TREE, []).decrease_sums
            with lock:
                np.add(sums, found, out=sums)

        self._host.map(add, pieces, self._stop_if_long())

    def _stop_if_long(self) -> Array | None:
        """Only a batch that may run long watches for Ctrl-C. At worst a split removes one row."""
        n_rows, n_features = self._encoded.codes.shape
        most_cells = n_rows * min(n_rows, self._parameters.max_depth) * n_features
        return self._stop if most_cells > 500_000_000 else None

    def _count_divided(self) -> int:
        """How many trees to grow as subtrees: those of a last round that would idle threads."""
        n_threads = self._host.parallelism
        divisible = self._parameters.max_depth > 4 and not self._most_leaves
        n_rounds, rest = divmod(len(self._bags.keys), n_threads)
        return rest if divisible and n_rounds < 8 and 4 * rest <= 3 * n_threads else 0

    def _grow_piece(self, piece: Subtree | range) -> None:
        """Grow a subtree, or a range of whole trees."""
        if isinstance(piece, range):
            buffer = self._buffer(self._most_trees, self._encoded.codes.shape[0])
            self._collector.add(piece, self._fill(buffer, piece, WHOLE_TREE, []))
            return
        buffer = self._buffer(1, max(piece.size, piece.limit))
        buffer = self._fill(buffer, range(piece.tree, piece.tree + 1), piece.root, piece.rows)
        piece.finish(self._own.workspace, *self._collector.copy_out(buffer))
        for child in sorted(piece.children, key=lambda child: -child.size):
            if child.size > child.limit:  # it will defer nodes, for which threads may be waiting
                self._queue.appendleft(child)
            else:
                self._queue.append(child)

    def _buffer(self, n_trees: int, n_rows: int) -> NodeBuffer:
        """A buffer for so many trees of so many rows: a spare one if possible."""
        n_nodes, n_entries = self._room(n_trees, n_rows)
        spare = self._collector.spare_buffer(n_nodes)
        return spare or allocate_buffer(n_nodes, n_entries, self._most_trees)

    def _room(self, n_trees: int, n_rows: int) -> tuple[int, int]:
        """The nodes that so many trees of so many rows may have, and the entries to allow them."""
        most_leaves = self._most_leaves
        n_nodes = 2 * n_trees * min(most_leaves or n_rows, self._room_for_leaves)
        return n_nodes + LANES, (2 * n_trees + (most_leaves > 0)) * n_rows + MOST_ENTRIES

    def _fill(
        self, buffer: NodeBuffer, trees: range, root: SubtreeRoot, rows: list[Array]
    ) -> NodeBuffer:
        """Grow from `root` in this buffer or, if the entries do not fit, in a larger one."""
        if not hasattr(self._own, "workspace"):
            self._own.workspace = self._layout.allocate()
        ws, bags = self._own.workspace, self._bags.some(trees)
        given = self._targets, bags, root, self._stop
        while True:
            for array, own in zip(row_arrays(ws), rows, strict=False):
                array[: len(own)] = own
            if grow_trees(ws, buffer, *given):
                return buffer
            if self._stop[0]:
                raise StoppedError
            room = len(buffer.cuts), 4 * len(buffer.items), self._most_trees
            buffer = allocate_buffer(*room, buffer.decrease_sums.shape)
