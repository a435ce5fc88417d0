"""Finding leaves and adding votes: threads take pieces of the rows."""

import numpy as np

from ..host import WORTH_A_THREAD, HostBackend
from ..structures import Array, Model, Tally, Trees
from . import voting
from .routing import LONG_ROW, Block, Routes


def read_only(trees: Trees) -> Trees:
    """Views that have one Numba type, wherever the arrays came from."""
    views = [np.asarray(field).view() for field in trees]
    for view in views:
        view.flags.writeable = False
    return Trees(*views)


class PredictionKernels(HostBackend):
    def load(self, trees: Trees, n_classes: int, cuts: Array | None = None) -> Model:
        trees = read_only(trees)
        return Model(trees, n_classes, Routes(trees, cuts))

    def leaves(self, model: Model, matrix: Array, counts: Array | None = None) -> Array:
        n_trees, n_rows = model.trees.n_trees, len(matrix)
        leaves = np.empty((n_trees, n_rows), np.int32)
        skipped = np.empty(0, np.int32) if counts is None else counts.ravel()

        def find(piece: range) -> None:
            rows = matrix[piece.start : piece.stop]
            block = Block(self, model.packed, rows, skipped[piece.start :])
            block.find_leaves(range(n_trees), leaves.ravel()[piece.start :], n_rows)

        self.map(find, self._row_pieces(model, *matrix.shape))
        return leaves

    def vote(self, model: Model, matrix: Array, hard: bool) -> Array:
        trees, n_classes, first_entry = model.trees, model.n_classes, model.packed.first_entry
        sums = np.zeros((len(matrix), max(n_classes, 1)))

        def add(piece: range) -> None:
            block = Block(self, model.packed, matrix[piece.start : piece.stop])
            step, own = max(1, self.tile_cells // len(piece)), sums[piece.start : piece.stop]
            leaves = np.empty(min(step, trees.n_trees) * len(piece), np.int32)
            for first in range(0, trees.n_trees, step):
                stop = min(first + step, trees.n_trees)
                block.find_leaves(range(first, stop), leaves, len(piece))
                voting.vote(trees, first_entry, leaves, (first, stop), own, n_classes, hard)

        self.map(add, self._row_pieces(model, *matrix.shape))
        return sums

    def tally(
        self, model: Model, leaves: Array, targets: Array, tally: Tally, hard: bool
    ) -> tuple[Array, Array]:
        n_classes, width = model.n_classes, max(model.n_classes, 1)
        given = model.trees, model.packed.first_entry, leaves, targets, tally

        def add(piece: range) -> np.ndarray:
            changes = np.zeros((len(leaves), width, 2), np.int64)
            voting.tally(*given, changes, (piece.start, piece.stop), n_classes, hard)
            return changes

        changes = np.sum(self.map(add, self._row_pieces(model, leaves.shape[1], width)), axis=0)
        return changes[..., 0], changes[..., 1]

    def _row_pieces(self, model: Model, n_rows: int, width: int) -> list[range]:
        """Blocks of rows that fit the cache, unless the trees are too large to load for so few.

        Each ends soon after Ctrl-C.
        """
        n_trees = model.trees.n_trees
        tree_size = len(model.trees.feature) // n_trees
        largest = max(self.tile_cells // 2 // width, tree_size * (width < LONG_ROW))
        largest = max(
            32 if width >= LONG_ROW else 256,
            min(largest, 20_000_000 // n_trees, (1 << 22) // width),
        )
        return self.pieces(n_rows, min(largest, max(32, WORTH_A_THREAD // n_trees)), largest)
