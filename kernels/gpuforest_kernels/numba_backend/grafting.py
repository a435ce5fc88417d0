"""Joining the branches of a tree, with the numbers that depth-first growth would have given.

What lies below a node is one run of numbers. It starts at the count of nodes when that node is
reached, so a branch is inserted whole among its parent's nodes, and its root replaces the bud::

    parent   0 1 2 3 4 5 6        3 is a bud, reached when there were 5 nodes
    branch   r a b
    tree     0 1 2 r 4 a b 5 6
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..host import HostBackend
from ..structures import ENTRY_FIELDS, NODE_FIELDS, Array, Trees
from ..trees import starts
from .harvest import empty_fields


class Shoot(NamedTuple):
    """A grown branch, as one tree."""

    trees: Trees
    cuts: Array
    buds: list[int]  # in the order that they were reached
    counts: list[int]  # of the nodes at each such time
    shoots: list["Shoot"]  # one for each bud

    @property
    def n_nodes(self) -> int:
        """With those of the shoots on it."""
        return len(self.cuts) + sum(shoot.n_nodes - 1 for shoot in self.shoots)


def graft(host: HostBackend, trunk: Shoot) -> tuple[Trees, Array]:
    """The whole tree, and its cuts."""
    placed, n_nodes = list(_place(trunk, 0, 1)), trunk.n_nodes
    n_entries = sum(len(shoot.trees.item) for shoot, _ in placed)
    fields, cuts = empty_fields(n_nodes, n_entries), np.empty(n_nodes, np.uint16)

    def move_nodes(job: tuple[Shoot, np.ndarray]) -> None:
        shoot, numbers = job
        left = shoot.trees.left
        trees = shoot.trees._replace(left=np.where(left > 0, numbers[left], 0))
        own = np.delete(np.arange(len(numbers)), shoot.buds) if shoot.buds else slice(None)
        for name in NODE_FIELDS:
            fields[name][numbers[own]] = getattr(trees, name)[own]
        cuts[numbers[own]] = shoot.cuts[own]

    def move_entries(job: tuple[Shoot, np.ndarray]) -> None:
        (trees, *_), numbers = job
        shifts = np.repeat(first_entry[numbers] - starts(trees.n_entries)[:-1], trees.n_entries)
        for name in ENTRY_FIELDS:
            fields[name][shifts + np.arange(len(shifts))] = getattr(trees, name)

    host.map(move_nodes, placed)
    if n_entries:
        first_entry = starts(fields["n_entries"])
        host.map(move_entries, placed)
    return Trees(starts([n_nodes]), entry_start=starts([n_entries]), **fields), cuts


def _place(shoot: Shoot, root: int, second: int) -> Iterator[tuple[Shoot, np.ndarray]]:
    """Each shoot with its nodes' numbers in the tree, given those of this one's first two."""
    inserted = starts([each.n_nodes - 1 for each in shoot.shoots])
    numbers = np.arange(second - 1, second - 1 + len(shoot.cuts))
    if shoot.buds:
        numbers += inserted.repeat(np.diff([0, *shoot.counts, len(numbers)]))
    numbers[0] = root
    yield shoot, numbers
    for each, bud, count, before in zip(
        shoot.shoots, shoot.buds, shoot.counts, inserted.tolist(), strict=False
    ):
        yield from _place(each, numbers.item(bud), second - 1 + count + before)
