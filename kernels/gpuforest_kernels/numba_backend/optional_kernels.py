"""The `OptionalKernels`, all of which this backend has."""

import itertools
import threading

import numpy as np

from ..host import HostBackend
from ..optional_kernels import OptionalKernels
from ..proximity import LeafIndex
from ..structures import Array, Bags, EncodedFeatures, PackedModel, Targets, TreeParameters, Trees
from .compiling import read_only
from .explain.concordance import count_pairs
from .explain.outlier_sums import add_tree_pairs
from .explain.partial_dependence import FRAME, partial_dependence
from .grow.batch import BatchGrower
from .predict.blocks import dense_block
from .simd.lanes import LANES
from .transpose import transpose_and_hash

# The pieces of `partial_dependence` are fixed, so that its sums do not depend on the threads.
_PIECE_ROWS, _PIECE_TREES = 1 << 14, 16
# What a step of `outlier_sums` costs, and one of `nearest`, against reading a finished tally.
_PAIR_COST = 1.3  # for a row and two trees
_MEMBER_COST = 2.5  # for a row, a tree, and a member of its leaf or a mask's worth of members
_ROWS_PER_MASK_STEP = 256


class NumbaOptionalKernels(OptionalKernels, HostBackend):
    def transpose_and_hash(self, block: Array, keys: Array, sums: Array) -> Array | None:
        in_place = block.flags.f_contiguous and block.flags.aligned
        columns = read_only(block.T if in_place else np.empty(block.shape[::-1], block.dtype))
        finite = transpose_and_hash(dense_block(block), not in_place, columns, keys, sums)
        return columns if finite else None

    def grow_best_first(
        self,
        encoded: EncodedFeatures,
        targets: Targets,
        bags: Bags,
        parameters: TreeParameters,
        n_leaves: int,
    ) -> tuple[Trees, Array]:
        return BatchGrower(self, encoded, targets, bags, parameters, n_leaves).grow()

    def add_decreases(
        self,
        encoded: EncodedFeatures,
        targets: Targets,
        bags: Bags,
        parameters: TreeParameters,
        sums: Array,
    ) -> None:
        BatchGrower(self, encoded, targets, bags, parameters).add_decreases(sums)

    def partial_dependence(
        self, model: PackedModel, matrix: Array, column: int, points: Array, hard: bool
    ) -> Array:
        packed, n_trees = model.packed.nodes(self), model.trees.n_trees
        votes, shape = model.packed.votes(hard), (len(points), max(model.n_classes, 1))
        blocks = np.split(matrix, range(_PIECE_ROWS, len(matrix), _PIECE_ROWS))
        if matrix.shape[1] <= 10 * n_trees:  # each column is then read often enough to repay this
            blocks = [self.transpose(block).T for block in blocks]
        n_frames = np.diff(model.trees.node_start).max() // 2 + 2

        def add(piece: tuple[np.ndarray, int]) -> np.ndarray:
            block, sums = dense_block(piece[0]), np.zeros(shape)
            rows, numbers = (np.arange(size, dtype=np.int32) for size in (block.n_rows, shape[0]))
            scratch = rows, numbers, np.empty(FRAME * n_frames, np.int64)
            trees = piece[1], min(piece[1] + _PIECE_TREES, n_trees)
            partial_dependence(packed, votes, block, column, points, trees, scratch, sums)
            return sums

        return sum(self.map(add, itertools.product(blocks, range(0, n_trees, _PIECE_TREES))))

    def pairs_by_set(self, codes: Array, ranks: Array, sizes: Array) -> Array:
        n_ranks, largest, pairs = LANES, ranks.max(initial=0), np.empty((2, len(sizes)))
        while n_ranks <= largest:
            n_ranks *= LANES
        count_pairs(codes, ranks, sizes, np.empty(3 * n_ranks, np.int32), pairs)
        return pairs

    def outlier_sums(
        self, leaf_index: LeafIndex, leaves: Array, labels: np.ndarray
    ) -> Array | None:
        (n_trees, n_rows), sizes = leaves.shape, np.diff(leaf_index.start).astype(np.float64)
        by_members = _MEMBER_COST * sizes @ np.minimum(sizes, n_rows / _ROWS_PER_MASK_STEP)
        by_members += min(sizes @ sizes, n_rows**2)
        if by_members < _PAIR_COST * n_rows * n_trees**2 or len(sizes) >= 2**31:
            return None
        nodes = np.add(leaves.T, leaf_index.node_start[:-1].astype(np.int32), order="C")
        labelled, n_labels = np.flatnonzero(labels >= 0), labels.max() + 1
        own, totals = threading.local(), []

        def add(tree: int) -> None:
            if not hasattr(own, "sums"):
                own.counts, own.sums = np.zeros(len(sizes), np.int32), np.zeros(n_rows, np.int64)
                totals.append(own.sums)
            groups = leaves[tree, labelled] * np.int64(n_labels) + labels[labelled]
            order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
            edges = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
            add_tree_pairs(nodes, tree, labelled[order], edges, own.counts, own.sums)

        self.map(add, range(n_trees))
        return sum(totals)
