"""Joining the branches of a tree, with the numbers that depth-first growth would have given.

What lies below a node is one run of numbers. It starts at the count of nodes when that node is
reached, so a branch is inserted whole among its parent's nodes, and its root replaces the bud::

    parent   0 1 2 3 4 5 6        3 is a bud, reached when there were 5 nodes
    branch   r a b
    tree     0 1 2 r 4 a b 5 6
"""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..host import HostBackend
from ..structures import Array, Trees
from ..trees import starts
from .compiling import kernel
from .harvest import empty_tree
from .spans import choose, spans


class Shoot(NamedTuple):
    """A grown branch, as one tree."""

    trees: Trees
    cuts: Array
    buds: Array  # in the order that they were reached
    counts: Array  # of the nodes at each such time
    shoots: list["Shoot"]  # one for each bud

    @property
    def n_nodes(self) -> int:
        """With those of the shoots on it."""
        return len(self.cuts) + sum(shoot.n_nodes - 1 for shoot in self.shoots)


def graft(host: HostBackend, trunk: Shoot) -> tuple[Trees, Array]:
    """The whole tree, and its cuts."""
    placed, n_nodes = list(_number(trunk, 0, 1)), trunk.n_nodes
    n_entries = sum(len(shoot.trees.item) for shoot, *_ in placed)
    tree, cuts = empty_tree(n_nodes, n_entries)

    def move_nodes(job: tuple[Shoot, int, int, Array]) -> Array:
        shoot, root, second, inserted = job
        numbers = np.empty(len(shoot.cuts), np.int64)
        _move_nodes(
            shoot.trees, shoot.cuts, shoot.counts, root, second, inserted, numbers, tree, cuts
        )
        return numbers

    numbers = host.map(move_nodes, placed)
    if n_entries:
        first_entry = starts(tree.n_entries)
        host.map(
            lambda at: _move_entries(placed[at][0].trees, numbers[at], first_entry, tree),
            range(len(placed)),
        )
    return tree, cuts


def _number(shoot: Shoot, root: int, second: int) -> Iterator[tuple[Shoot, int, int, Array]]:
    """Each shoot, its first two numbers in the tree, and the nodes inserted before each bud's."""
    inserted = starts([each.n_nodes - 1 for each in shoot.shoots])
    yield shoot, root, second, inserted
    counts, shifts = shoot.counts.tolist(), (second - 1 + inserted).tolist()
    for each, bud, count, shift in zip(
        shoot.shoots, shoot.buds.tolist(), counts, shifts, strict=False
    ):
        yield from _number(each, bud + shifts[bisect_right(counts, bud)], count + shift)


@kernel
def _move_nodes(
    own_arrays: Trees,
    own_cuts: Array,
    count_array: Array,
    root: int,
    second: int,
    inserted: Array,
    number_array: Array,
    tree_arrays: Trees,
    cut_array: Array,
) -> None:
    """Copy a shoot's nodes into the tree, and note their numbers there. A bud has no weight."""
    own, tree, numbers, n_before = spans(own_arrays), spans(tree_arrays), spans(number_array), 0
    for node in range(len(own_cuts)):
        while n_before < len(count_array) and count_array[n_before] <= node:
            n_before += 1
        numbers[node] = second - 1 + node + inserted[n_before] if node else root
    for node in range(len(own_cuts)):
        at = numbers[node]
        if own.weight[node] > 0:
            tree.left[at] = choose(own.left[node] > 0, numbers[own.left[node]], 0)
            tree.feature[at], tree.flags[at] = own.feature[node], own.flags[node]
            tree.value[at], tree.n_entries[at] = own.value[node], own.n_entries[node]
            tree.weight[at], tree.decrease[at] = own.weight[node], own.decrease[node]
            spans(cut_array)[at] = own_cuts[node]


@kernel
def _move_entries(
    own_arrays: Trees, numbers: Array, first_entry: Array, tree_arrays: Trees
) -> None:
    own, tree, entry = spans(own_arrays), spans(tree_arrays), 0
    for node in range(len(numbers)):
        at = first_entry[numbers[node]]
        for each in range(own.n_entries[node]):
            tree.item[at + each], tree.share[at + each] = own.item[entry], own.share[entry]
            entry += 1
