"""The queues of small nodes.

A queued node's rows stay where they are, and it lists them, four bits to each. It reserves the node
numbers that it would need for a leaf to each row, so that the tree can grow on without it. Those
that it leaves unused are *gaps*, which are closed when the tree is done.
"""

from typing import NamedTuple

from ...compiling import inline
from ...simd.lanes import LANES
from ...simd.masks import bits, leading_zeros, trailing_zeros
from ...simd.memory import by_lanes, load, store
from ...simd.pointers import Pointer
from ..tree_writer import GAP
from ..workspace import QUEUE_LENGTH, QUEUED_WORDS, Node, Workspace

_IN_ORDER = 0xFEDCBA9876543210 - (1 << 64)


class QueuedNode(NamedTuple):
    """One node or, with lanes for numbers, sixteen."""

    number: int
    first: int  # of the numbers that it has reserved
    start: int
    distances: int  # from the lowest bits up, each row's distance from `start`
    size: int
    depth: int
    key: int
    weight: int


@inline
def put(words: Pointer, pitch: int, node: QueuedNode) -> None:
    words[0], words[pitch], words[2 * pitch], words[3 * pitch] = node[:4]
    words[4 * pitch], words[5 * pitch], words[6 * pitch], words[7 * pitch] = node[4:]


@inline
def get(words: Pointer, pitch: int) -> QueuedNode:
    number, first, start, distances = words[0], words[pitch], words[2 * pitch], words[3 * pitch]
    size, depth, key = words[4 * pitch], words[5 * pitch], words[6 * pitch]
    return QueuedNode(number, first, start, distances, size, depth, key, words[7 * pitch])


@inline
def place_of(node: QueuedNode, row: int) -> int:
    """Where one of its rows is in the workspace."""
    return node.start + (node.distances >> 4 * row & 15)


@inline
def _end(ws: Workspace, queue: int) -> Pointer:
    return ws.queues + queue * QUEUED_WORDS * QUEUE_LENGTH + ws.queue_lengths[queue]


@inline
def enqueue(ws: Workspace, node: QueuedNode) -> int:
    """Returns the new length of its queue."""
    queue = 63 - leading_zeros(node.size - 1)
    put(_end(ws, queue), QUEUE_LENGTH, node)
    ws.queue_lengths[queue] += 1
    return ws.queue_lengths[queue]


@inline
def add_small_node(ws: Workspace, number: int, node: Node, first: int) -> bool:
    """Queue a node that `may_split` and is not pure. Returns whether sixteen are ready."""
    store(ws.drafts, first, GAP)
    store(ws.drafts, first + LANES, GAP)
    own = QueuedNode(number, first, node.start, _IN_ORDER, *node[1:])
    return enqueue(ws, own) >= LANES


@inline
def take(ws: Workspace, fewest: int) -> tuple[Pointer, int]:
    """Up to sixteen nodes from a queue that has `fewest`, and their count, which may be 0."""
    lengths = load(ws.queue_lengths, 0)
    waiting, full = bits(lengths >= fewest), bits(lengths >= LANES)
    if not waiting:
        return ws.queues, 0
    # Children join the queues of smaller nodes. So among full queues the smallest nodes go first,
    # to avoid an overflow. Otherwise the largest do, so that later queues are fuller.
    queue = trailing_zeros(full) if full else 63 - leading_zeros(waiting)
    count = min(ws.queue_lengths[queue], LANES)
    if ws.parameters.candidates.max_features >= LANES and queue:  # a long search idles no lane
        count = 1 << 63 - leading_zeros(count)
    ws.queue_lengths[queue] -= count
    return _end(ws, queue), count


@inline
def in_lanes(words: Pointer, width: int) -> QueuedNode:
    """The first `width` of the nodes just taken, repeated to fill the lanes."""
    while width < LANES:
        for at in range(0, QUEUED_WORDS * QUEUE_LENGTH, QUEUE_LENGTH):
            store(words, at + width, load(words, at))
        width *= 2
    return get(by_lanes(words), QUEUE_LENGTH // LANES)
