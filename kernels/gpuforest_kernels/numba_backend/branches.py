"""Growing a tree on several threads.

A subtree depends only on its root's rows, depth and key. So a *branch* may leave some nodes as
*buds*, and each bud starts a branch of the next round, on any thread.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import trees as tree_tools
from ..host import HostBackend
from ..structures import Array
from .grafting import Shoot
from .grower import BUD_WORDS, Stem
from .harvest import Nursery
from .workspace import Node, Workspace

_SHRINK = 0.4  # the largest bud, as a share of its branch's rows
_PER_THREAD = 4  # branches that are grown to their leaves, so that threads finish together


class Branch(NamedTuple):
    tree: int
    size: int  # its rows, or more
    stem: Stem
    rows: tuple[Array, ...] = ()  # with their weights and targets; a trunk's come from its bag

    def plant(self, ws: Workspace) -> None:
        """Put the rows where `grow_trees` expects them."""
        for target, source in zip(_row_arrays(ws), self.rows, strict=False):
            target[: len(source)] = source


def grow_in_branches(
    host: HostBackend,
    trees: range,
    n_rows: int,
    fewest_rows: int,
    grow: Callable[[Branch], tuple[Workspace, Nursery]],
    stop: Array | None,
) -> list[Shoot]:
    """The trunk of each tree. A branch of up to `fewest_rows` is not worth dividing."""
    limit = max(fewest_rows, n_rows * len(trees) // (_PER_THREAD * host.parallelism))

    def grow_branch(branch: Branch) -> tuple[Shoot, list[Branch]]:
        ws, nursery = grow(branch)
        grown = tree_tools.select(nursery.trees, 0, 1)
        shoot, following = Shoot(grown, nursery.cuts[: len(grown.left)], [], [], []), []
        buds = branch.stem.buds
        for number, *fields, count, tree_weight in buds[buds[:, 0] > 0].tolist():
            node = Node(*fields)
            stem = Stem(*node[1:], tree_weight, *_budding(node.size, limit))
            rows = tuple(each[node.start :][: node.size].copy() for each in _row_arrays(ws))
            following.append(Branch(branch.tree, node.size, stem, rows))
            shoot.buds.append(number)
            shoot.counts.append(count)
        return shoot, following

    stems = (Stem(0, 0, 0, 0, 0, *_budding(n_rows, limit)) for _ in trees)
    trunks: list[Shoot] = []
    # Each branch of a round, with the list that its shoot joins.
    waiting = [
        (Branch(tree, n_rows, stem), trunks) for tree, stem in zip(trees, stems, strict=True)
    ]
    while waiting:
        (branches, homes), waiting = zip(*waiting, strict=True), []
        order = np.argsort([-branch.size for branch in branches], kind="stable")
        results = host.map(grow_branch, [branches[each] for each in order], stop)
        for home, place in zip(homes, np.argsort(order), strict=True):
            shoot, following = results[place]
            home.append(shoot)
            waiting += [(branch, shoot.shoots) for branch in following]
    return trunks


def _row_arrays(ws: Workspace) -> tuple[Array, ...]:
    return ws.rows, ws.masters, ws.targets


def _budding(size: int, limit: int) -> tuple[int, int, Array]:
    """The least and most rows of a branch's buds, and room for them. Up to `limit` it has none."""
    least = limit // 16 + 1  # a smaller one would not repay the move
    most = max(int(size * _SHRINK), limit) if size > limit else 0
    return least, most, np.zeros((size // least, BUD_WORDS), np.int64)
