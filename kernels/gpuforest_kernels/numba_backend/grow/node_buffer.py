"""The buffers in which threads write trees, and their collection into one batch."""

import threading
from typing import NamedTuple

import numpy as np

from ...host import HostBackend
from ...structures import ENTRY_FIELDS, NODE_FIELDS, Array, Trees
from ...trees import starts
from ..compiling import kernel, read_only
from ..simd.pointers import copy, pointers

#: The batch gets this many times the room that its first trees suggest. Untouched pages are free.
_SLACK = 2


class NodeBuffer(NamedTuple):
    """Where a thread's trees are written."""

    trees: Trees  # marked read-only, to have the Numba type that all other kernels take
    cuts: Array
    # Only growth needs the rest.
    # The entries of the trees being grown, in the order of visiting.
    items: Array = None
    shares: Array = None
    # int64[targets, p], or empty. If it is not, each tree is added to it, and is not kept.
    decrease_sums: Array = None


def _empty_fields(n_nodes: int, n_entries: int) -> dict[str, Array]:
    nodes = {name: np.empty(n_nodes, dtype) for name, dtype in NODE_FIELDS.items()}
    return nodes | {name: np.empty(n_entries, dtype) for name, dtype in ENTRY_FIELDS.items()}


def empty_tree(n_nodes: int, n_entries: int) -> tuple[Trees, Array]:
    """Room for one tree of just this size, and for its cuts."""
    fields = _empty_fields(n_nodes, n_entries)
    tree = Trees(starts([n_nodes]), entry_start=starts([n_entries]), **fields)
    return tree, np.empty(n_nodes, np.uint16)


def allocate_buffer(
    n_nodes: int, n_entries: int, n_trees: int, sums_shape: tuple[int, int] = (0, 0)
) -> NodeBuffer:
    node_start, entry_start = np.zeros((2, n_trees + 1), np.int64)
    trees = Trees(node_start, entry_start=entry_start, **_empty_fields(n_nodes, n_entries))
    items, shares = np.empty(n_entries, np.uint16), np.empty(n_entries)
    trees, sums = Trees(*map(read_only, trees)), np.zeros(sums_shape, np.int64)
    return NodeBuffer(trees, np.empty(n_nodes, np.uint16), items, shares, sums)


class BatchCollector:
    """Takes full buffers in any order, and copies each into the batch once all before it have come.

    Only a buffer's place in the batch is settled under the lock, so threads copy side by side.
    Fresh memory is slow to touch, so emptied buffers are kept as spares.
    """

    def __init__(self, n_trees: int) -> None:
        self._spare: list[NodeBuffer] = []
        self._n_trees, self._n_placed = n_trees, 0
        self._node_start, self._entry_start = np.zeros((2, n_trees + 1), np.int64)
        self._waiting: dict[int, tuple[range, NodeBuffer]] = {}
        self._late: list[tuple[range, NodeBuffer]] = []  # those for which there is no room yet
        self._lock = threading.Lock()

    def spare_buffer(self, n_nodes: int) -> NodeBuffer | None:
        """The most recently emptied buffer with room for so many nodes, if any."""
        with self._lock:
            fitting = [at for at, each in enumerate(self._spare) if len(each.cuts) >= n_nodes]
            return self._spare.pop(fitting[-1]) if fitting else None

    def copy_out(self, buffer: NodeBuffer) -> tuple[Trees, Array]:
        """A buffer's one tree and its cuts, which do not join the batch. It is then a spare."""
        own = buffer.trees
        tree, cuts = empty_tree(own.node_start.item(1), own.entry_start.item(1))
        _copy_trees(own, buffer.cuts, tree, cuts, 0, 1)
        self._spare.append(buffer)
        return tree, cuts

    def add(self, numbers: range, buffer: NodeBuffer) -> None:
        ready: list[tuple[range, NodeBuffer]] = []
        with self._lock:
            self._waiting[numbers.start] = numbers, buffer
            while piece := self._waiting.pop(self._n_placed, None):
                (ready if self._place(*piece) else self._late).append(piece)
        for piece in ready:
            self._empty(piece)

    def finish(self, host: HostBackend) -> tuple[Trees, Array]:
        for name in NODE_FIELDS | ENTRY_FIELDS:
            edges = self._entry_start if name in ENTRY_FIELDS else self._node_start
            getattr(self._trees, name).resize(edges[-1], refcheck=False)
        self._cuts.resize(self._node_start[-1], refcheck=False)
        host.map(self._empty, self._late)
        return self._trees, self._cuts

    def _place(self, numbers: range, buffer: NodeBuffer) -> bool:
        """Note where some trees end in the batch. Returns whether there is room for them."""
        first, self._n_placed, own = numbers.start, numbers.stop, buffer.trees
        n_nodes = self._node_start.item(first) + own.node_start.item(len(numbers))
        n_entries = self._entry_start.item(first) + own.entry_start.item(len(numbers))
        self._node_start[numbers.stop], self._entry_start[numbers.stop] = n_nodes, n_entries
        if first == 0:
            factor = _SLACK * self._n_trees / len(numbers)
            fields = _empty_fields(int(factor * n_nodes), int(factor * (n_entries + n_nodes / 16)))
            self._trees = Trees(self._node_start, entry_start=self._entry_start, **fields)
            self._cuts = np.empty(len(self._trees.feature), np.uint16)
        return n_nodes <= len(self._cuts) and n_entries <= len(self._trees.item)

    def _empty(self, piece: tuple[range, NodeBuffer]) -> None:
        numbers, buffer = piece
        _copy_trees(buffer.trees, buffer.cuts, self._trees, self._cuts, numbers.start, len(numbers))
        self._spare.append(buffer)


@kernel
def _copy_trees(
    own_arrays: Trees, own_cuts: Array, batch_arrays: Trees, cuts: Array, first: int, n_trees: int
) -> None:
    """Copy a buffer's trees into the batch, where the start of the first is already set."""
    own, batch = pointers(own_arrays), pointers(batch_arrays)
    node, entry = batch.node_start[first], batch.entry_start[first]
    for tree in range(1, n_trees):
        batch.node_start[first + tree] = node + own.node_start[tree]
        batch.entry_start[first + tree] = entry + own.entry_start[tree]
    n_nodes, n_entries = own.node_start[n_trees], own.entry_start[n_trees]
    copy(batch.feature + node, own.feature, n_nodes)
    copy(batch.left + node, own.left, n_nodes)
    copy(batch.flags + node, own.flags, n_nodes)
    copy(batch.value + node, own.value, n_nodes)
    copy(batch.weight + node, own.weight, n_nodes)
    copy(batch.decrease + node, own.decrease, n_nodes)
    copy(batch.n_entries + node, own.n_entries, n_nodes)
    copy(pointers(cuts) + node, pointers(own_cuts), n_nodes)
    copy(batch.item + entry, own.item, n_entries)
    copy(batch.share + entry, own.share, n_entries)
