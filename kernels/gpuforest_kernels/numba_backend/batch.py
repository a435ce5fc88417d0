"""Sharing the growth of a batch of trees among threads."""

import threading

import numpy as np

from ..host import HostBackend, StoppedError
from ..structures import Array, Bags, Encoded, Rules, Targets, Trees
from .branches import Branch, grow_in_branches
from .exceptions import list_exceptions
from .grafting import graft
from .grower import WHOLE_TREE, grow_trees
from .harvest import Harvest, Nursery, allocate_nursery
from .lanes import LANES
from .predicting import read_only
from .thresholds import place_thresholds
from .workspace import Blueprint, Workspace

#: Rows times candidates in a piece of work. It then takes a few milliseconds: long beside the
#: Python that surrounds it, and short enough for the threads to finish together.
_PIECE_CELLS = 200_000
#: Rows times candidates times levels, up to which a branch is not worth dividing.
_BRANCH_VISITS = 1_500_000


class Batch:
    def __init__(
        self,
        host: HostBackend,
        encoded: Encoded,
        targets: Targets,
        bags: Bags,
        rules: Rules,
        most_leaves: int = 0,
    ) -> None:
        self._host, self._encoded, self._targets = host, encoded, targets
        self._bags, self._rules = bags, rules
        self._most_leaves = min(most_leaves, len(encoded.codes) + 1)
        n_gathers = len(bags.keys) * rules.max_features * min(rules.max_depth, 10)
        exceptions = list_exceptions(host, encoded, n_gathers)
        self._blueprint = Blueprint(encoded, exceptions, targets, rules, self._most_leaves)
        self._own, self._stop = threading.local(), np.zeros(1, np.uint8)

    def grow(self) -> tuple[Trees, Array]:
        host, rules, (n_trees, n_rows) = self._host, self._rules, self._bags.counts.shape
        width = max(rules.max_features, 4)
        # At worst, each level peels off one row after trying every column.
        long = n_rows * min(n_rows, rules.max_depth) * self._encoded.codes.shape[1] > 500_000_000
        stop, harvest = self._stop if long else None, Harvest(n_trees)

        fewest_rows = _BRANCH_VISITS // (width * min(max(rules.max_depth - 4, 1), 16)) + 1
        n_divided = self._count_divided() if n_rows >= 4 * fewest_rows else 0
        n_whole, per_piece = n_trees - n_divided, max(1, _PIECE_CELLS // (n_rows * width))
        pieces = host.pieces(n_whole, max(1, per_piece // 16), per_piece)
        most_trees = max(map(len, pieces))

        def grow_whole(piece: range) -> None:
            try:
                nursery = harvest.spare.pop()
            except IndexError:
                nursery = self._nursery(most_trees, n_rows)
            harvest.add(piece, self._fill(nursery, piece, Branch(piece.start, n_rows, WHOLE_TREE)))

        def grow_branch(branch: Branch) -> tuple[Workspace, Nursery]:
            tree = range(branch.tree, branch.tree + 1)
            nursery = self._fill(self._nursery(1, branch.size), tree, branch)
            return self._own.workspace, nursery

        if n_whole:
            host.map(grow_whole, pieces, stop)
        if n_divided:
            harvest.spare.clear()
            divided = range(n_whole, n_trees)
            trunks = grow_in_branches(host, divided, n_rows, fewest_rows, grow_branch, stop)
            for tree, trunk in zip(divided, trunks, strict=True):
                trees, cuts = graft(host, trunk)
                if n_trees == 1:
                    return trees, cuts
                harvest.add(range(tree, tree + 1), Nursery(read_only(trees), cuts))
        return harvest.finish(host)

    def _count_divided(self) -> int:
        """The trees to grow in branches: those of a last round that would leave threads idle."""
        n_threads, deep = (
            self._host.parallelism,
            self._rules.max_depth > 4 and not self._most_leaves,
        )
        n_rounds, rest = divmod(len(self._bags.keys), n_threads)
        return rest if deep and n_rounds < 8 and 4 * rest <= 3 * n_threads else 0

    def _nursery(self, n_trees: int, n_rows: int) -> Nursery:
        n_nodes = 2 * min(n_rows, 1 << min(self._rules.max_depth, 31), self._most_leaves or n_rows)
        spare = 2 * LANES + 6 * self._most_leaves  # for `twigs` and `best_first`
        n_entries = (2 * n_trees + (self._most_leaves > 0)) * n_rows
        return allocate_nursery(n_trees * n_nodes + spare, n_entries, n_trees)

    def _fill(self, nursery: Nursery, trees: range, branch: Branch) -> Nursery:
        """Grow some trees, or a branch of one, in this nursery or else in a larger one."""
        if not hasattr(self._own, "workspace"):
            self._own.workspace = self._blueprint.allocate()
        ws, bags = self._own.workspace, self._bags.some(trees)
        branch.plant(ws)
        while not grow_trees(ws, nursery, self._targets, bags, branch.stem, self._stop):
            if self._stop[0]:
                raise StoppedError
            most_trees = len(nursery.trees.node_start) - 1
            nursery = allocate_nursery(len(nursery.cuts), 4 * len(nursery.items), most_trees)
            branch.plant(ws)
        cuts = nursery.cuts[: nursery.trees.node_start.item(len(trees))]
        place_thresholds(nursery.trees, self._encoded.tables, cuts, nursery.above)
        return nursery
