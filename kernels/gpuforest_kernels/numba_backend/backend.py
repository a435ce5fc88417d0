"""The protocol, as kernels handed pieces of work on threads."""

import threading

import numpy as np

from .. import trees as tree_tools
from ..encoding import code_order
from ..host import HostBackend
from ..structures import (
    Array,
    Bags,
    Encoded,
    Rules,
    Tables,
    Targets,
    Trees,
    Urns,
)
from . import encoding, sampling
from .exceptions import list_exceptions
from .grower import grow_trees
from .harvest import Harvest, Nursery, allocate_nursery
from .importance import ImportanceKernels
from .predicting import PredictionKernels, read_only
from .proximity import ProximityKernels
from .shortcuts import ShortcutKernels
from .workspace import Blueprint, flat

_NO_CODES = np.empty(0, np.uint16)


class NumbaBackend(
    PredictionKernels, ImportanceKernels, ProximityKernels, ShortcutKernels, HostBackend
):
    name = "numba"
    thread_speed = 1e9

    def tree_bytes(self, n_rows: int, n_classes: int) -> int:
        return 8 * n_rows + 16 * n_rows  # counts and leaves; packed nodes

    def allocate_codes(self, n_rows: int, n_features: int) -> Array:
        return np.empty((n_rows, n_features), np.uint16, code_order(n_rows, n_features))

    def encode(self, columns: Array, tables: Tables, codes: Array) -> None:
        encoding.encode(np.require(columns, requirements=["C", "A", "W"]), tables, *flat(codes))

    def cuts(self, trees: Trees, tables: Tables) -> Array:
        cuts = np.zeros(len(trees.feature), np.uint16)

        def locate(piece: range) -> None:
            part = read_only(tree_tools.select(trees, piece.start, piece.stop))
            nodes = slice(trees.node_start[piece.start], trees.node_start[piece.stop])
            encoding.place_thresholds(part, tables, cuts[nodes], _NO_CODES)

        self.map(locate, self.tree_pieces(trees.n_trees, len(cuts)))
        return cuts

    def draw(self, urns: Urns, keys: Array) -> Array:
        counts = np.empty((len(keys), len(urns.units)), np.int32)

        def draw_some(piece: range) -> None:
            trees = slice(piece.start, piece.stop)
            sampling.draw(urns, keys[trees], counts[trees])

        self.map(draw_some, self.tree_pieces(len(keys), counts.size // 8))
        return counts

    def grow(
        self, encoded: Encoded, targets: Targets, bags: Bags, rules: Rules
    ) -> tuple[Trees, Array]:
        n_trees, n_rows = bags.counts.shape
        exceptions = list_exceptions(
            self, encoded, n_trees * rules.max_features * min(rules.max_depth, 10)
        )
        # A piece takes a few milliseconds: long beside the Python that surrounds it, and short
        # enough for the threads to finish together.
        per_piece = max(1, 200_000 // (n_rows * max(rules.max_features, 4)))
        pieces = self.pieces(n_trees, max(1, per_piece // 16), per_piece)
        most_trees = max(map(len, pieces))
        most_nodes = 2 * min(n_rows, 1 << min(rules.max_depth, 31))
        harvest, stop, own = Harvest(n_trees), np.zeros(1, np.uint8), threading.local()
        blueprint = Blueprint(encoded, exceptions, targets, rules)

        def new_nursery(n_entries: int) -> Nursery:
            return allocate_nursery(most_trees * most_nodes, n_entries, most_trees)

        def grow_some(piece: range) -> None:
            if not hasattr(own, "workspace"):
                own.workspace = blueprint.allocate()
            try:
                nursery = harvest.spare.pop()
            except IndexError:
                nursery = new_nursery(2 * most_trees * n_rows)
            while not grow_trees(own.workspace, nursery, targets, bags.some(piece), stop):
                if stop[0]:
                    return
                nursery = new_nursery(4 * len(nursery.items))
            cuts = nursery.cuts[: nursery.trees.node_start.item(len(piece))]
            encoding.place_thresholds(nursery.trees, encoded.tables, cuts, nursery.above)
            harvest.add(piece, nursery)

        # At worst, each level peels off one row after trying every column.
        long = n_rows * min(n_rows, rules.max_depth) * encoded.codes.shape[1] > 500_000_000
        self.map(grow_some, pieces, stop if long else None)
        return harvest.finish(self)
