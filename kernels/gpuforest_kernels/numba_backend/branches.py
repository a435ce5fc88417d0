"""Growing a tree on several threads.

A subtree depends only on its root's rows, depth and key. So a *branch* may leave some nodes as
*buds*, and each bud starts another branch, on any thread.
"""

from typing import Any, NamedTuple

import numpy as np

from ..structures import Array, Trees
from .compiling import kernel
from .grafting import Shoot
from .grower import BUD_WORDS, Stem
from .spans import copy, spans
from .workspace import STACK_WORDS, Node, Workspace

_SHRINK = 0.4  # the largest bud, as a share of its branch's rows
_PER_THREAD = 4  # branches that are grown to their leaves, so that threads finish together


class Branch(NamedTuple):
    trees: range  # one, unless they are grown whole
    size: int  # its rows, or more
    stem: Stem
    rows: tuple[Array, ...] = ()  # with their weights and targets; a trunk's come from its bag

    def plant(self, ws: Workspace) -> None:
        """Put the rows where `grow_trees` expects them."""
        if self.rows:
            _copy_rows(self.rows, 0, _row_arrays(ws), self.size)


class Task(NamedTuple):
    branch: Branch
    limit: int  # rows, up to which a branch has no buds
    home: list[Any]  # where its shoot goes
    place: int

    @property
    def shoot(self) -> Shoot:
        return self.home[self.place]


def start_trunks(trees: range, n_rows: int, fewest_rows: int, n_threads: int) -> list[Task]:
    """A task for each tree. A branch of up to `fewest_rows` is not worth dividing."""
    limit = max(fewest_rows, n_rows * len(trees) // (_PER_THREAD * n_threads))
    stems = [Stem(0, 0, 0, 0, 0, *_budding(n_rows, limit)) for _ in trees]
    return [
        Task(Branch(trees[at : at + 1], n_rows, stem), limit, [None], 0)
        for at, stem in enumerate(stems)
    ]


def finish_branch(task: Task, ws: Workspace, grown: Trees, cuts: Array) -> list[Task]:
    """Keep a branch that has just been grown. Returns the tasks for its buds, largest first."""
    buds, following = task.branch.stem.buds[task.branch.stem.buds[:, 0] > 0], []
    shoots: list[Any] = [None] * len(buds)
    task.home[task.place] = Shoot(grown, cuts, buds[:, 0], buds[:, STACK_WORDS].copy(), shoots)
    for place, (_, *fields, _, tree_weight) in enumerate(buds.tolist()):
        node = Node(*fields)
        stem = Stem(*node[1:], tree_weight, *_budding(node.size, task.limit))
        rows = tuple(np.empty(node.size, each.dtype) for each in _row_arrays(ws))
        _copy_rows(_row_arrays(ws), node.start, rows, node.size)
        branch = Branch(task.branch.trees, node.size, stem, rows)
        following.append(Task(branch, task.limit, shoots, place))
    return sorted(following, key=lambda each: -each.branch.size)


@kernel
def _copy_rows(
    sources: tuple[Array, ...], start: int, targets: tuple[Array, ...], size: int
) -> None:
    copy(spans(targets[0]), spans(sources[0]) + start, size)
    copy(spans(targets[1]), spans(sources[1]) + start, size)
    copy(spans(targets[2]), spans(sources[2]) + start, size)


def _row_arrays(ws: Workspace) -> tuple[Array, ...]:
    return ws.rows, ws.masters, ws.targets


def _budding(size: int, limit: int) -> tuple[int, int, Array]:
    """The least and most rows of a branch's buds, and room for them. Up to `limit` it has none."""
    least = limit // 16 + 1  # a smaller one would not repay the move
    most = max(int(size * _SHRINK), limit) if size > limit else 0
    return least, most, np.zeros((size // least, BUD_WORDS), np.int64)
