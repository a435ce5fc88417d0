"""The `Backend` protocol: each method divides its work into pieces, and runs kernels on threads."""

import numpy as np

from .. import trees as tree_tools
from ..code_matrix import code_order
from ..host import HostBackend
from ..structures import (
    Array,
    Bags,
    BinEdges,
    EncodedFeatures,
    Strata,
    Targets,
    TreeParameters,
    Trees,
)
from .bin_edges import for_kernels
from .compiling import read_only
from .encode import encode
from .explain.importance import ImportanceKernels
from .explain.proximity import ProximityKernels
from .explain.shap import ShapKernels
from .grow import sampling
from .grow.batch import BatchGrower
from .optional_kernels import NumbaOptionalKernels
from .predict.dispatch import PredictionKernels
from .thresholds import find_cuts_of_trees


class NumbaBackend(
    PredictionKernels,
    ImportanceKernels,
    ProximityKernels,
    ShapKernels,
    NumbaOptionalKernels,
    HostBackend,
):
    name = "numba"
    thread_speed = 1e9

    def tree_bytes(self, n_rows: int, n_classes: int) -> int:
        return 8 * n_rows + 16 * n_rows  # counts and leaves; packed nodes

    def allocate_codes(self, n_rows: int, n_features: int) -> Array:
        return np.empty((n_rows, n_features), np.uint16, code_order(n_rows, n_features))

    def encode(
        self, columns: Array, categorical: np.ndarray, codes: Array
    ) -> tuple[BinEdges, bool]:
        return encode(columns, categorical, codes)

    def cuts(self, trees: Trees, bin_edges: BinEdges) -> Array:
        cuts, edges = np.zeros(len(trees.feature), np.uint16), for_kernels(bin_edges)

        def locate(piece: range) -> None:
            part = Trees(*map(read_only, tree_tools.select(trees, piece.start, piece.stop)))
            nodes = slice(trees.node_start[piece.start], trees.node_start[piece.stop])
            find_cuts_of_trees(part, edges, cuts[nodes])

        self.map(locate, self.tree_pieces(trees.n_trees, len(cuts)))
        return cuts

    def draw(self, strata: Strata, keys: Array) -> Array:
        counts = np.empty((len(keys), len(strata.units)), np.int32)

        def draw_some(piece: range) -> None:
            trees = slice(piece.start, piece.stop)
            sampling.draw(strata, keys[trees], counts[trees])

        self.map(draw_some, self.tree_pieces(len(keys), counts.size // 8))
        return counts

    def grow(
        self, encoded: EncodedFeatures, targets: Targets, bags: Bags, parameters: TreeParameters
    ) -> tuple[Trees, Array]:
        return BatchGrower(self, encoded, targets, bags, parameters).grow()
