"""Growing a tree best-first, until it has `Workspace.most_leaves`.

A node is searched and partitioned as usual, but its split then waits in a heap. Only when it is
taken from there are its children searched. Meanwhile its own rows stay where they were, so that it
can still become a leaf. Nodes are numbered as they are found, and again when the tree is done.

Each place of the heap has two words. From place 1 they are the bits of a split's decrease and its
left child's number. Place 0 has the heap's length and the number of splits taken.

On an AVX2 CPU, growing too much and trimming, as other backends do, makes a fit with 32 to 1,000
leaves take 1.4 to 2.7 times as long.
"""

from numba import int64

from ..compiling import inline, on_demand
from ..simd.lanes import reinterpret
from ..simd.pointers import Pointer
from .tree_writer import TreeWriter, get_draft, make_leaf, put_draft
from .workspace import STACK_WORDS, Node, Workspace, peek, push


@inline
def _goes_before(heap: Pointer, place: int, decrease: int, left: int) -> bool:
    """Whether the split at `place` is taken before another. Of equals, the first found is."""
    own = heap[2 * place]
    return own > decrease or (own == decrease and heap[2 * place + 1] < left)


@inline
def _sift_up(heap: Pointer, place: int, decrease: int, left: int) -> None:
    while place > 1 and not _goes_before(heap, place >> 1, decrease, left):
        heap[2 * place], heap[2 * place + 1] = heap[place & -2], heap[place | 1]
        place >>= 1
    heap[2 * place], heap[2 * place + 1] = decrease, left


@on_demand
def hold_split(
    ws: Workspace, number: int, first: int, nodes: tuple[Node, Node, Node], decrease: float
) -> None:
    """Put a split in the heap. `nodes` are its own and its children, numbered from `first`."""
    family = ws.families + (first >> 1) * 3 * STACK_WORDS
    push(family, number, nodes[0])
    push(family + STACK_WORDS, first, nodes[1])
    push(family + 2 * STACK_WORDS, first + 1, nodes[2])
    ws.heap[0] += 1
    _sift_up(ws.heap, ws.heap[0], reinterpret(decrease, int64), first)


@on_demand
def release_best(ws: Workspace) -> int:
    """Put the best split's children on the empty stack, if more are wanted. Returns its height."""
    heap, length = ws.heap, ws.heap[0]
    if length == 0 or heap[1] == ws.most_leaves - 1:
        return 0
    family, place = ws.families + (heap[3] >> 1) * 3 * STACK_WORDS, 1
    while 2 * place < length:
        child = 2 * place
        child += _goes_before(heap, child + 1, heap[2 * child], heap[2 * child + 1])
        heap[2 * place], heap[2 * place + 1], place = heap[2 * child], heap[2 * child + 1], child
    if place < length:
        _sift_up(heap, place, heap[2 * length], heap[2 * length + 1])
    heap[0], heap[1] = length - 1, heap[1] + 1
    last = heap[1] == ws.most_leaves - 1  # its children are not searched, as if they were too deep
    for side in range(2):
        number, (start, size, depth, key, weight) = peek(family + (2 - side) * STACK_WORDS)
        node = Node(start, size, ws.parameters.max_depth if last else depth, key, weight)
        push(ws.stack + side * STACK_WORDS, number, node)
    return 2


@on_demand
def finish_best_first(ws: Workspace, writer: TreeWriter) -> None:
    """Make leaves of the waiting splits, and move `ws.first_draft` to the renumbered tree."""
    for place in range(1, ws.heap[0] + 1):
        number, node = peek(ws.families + (ws.heap[2 * place + 1] >> 1) * 3 * STACK_WORDS)
        make_leaf(ws, writer, number, node)
    stack, height, n_nodes, start = ws.stack, 1, 1, ws.first_draft[1]
    stack[0] = stack[1] = 0  # pairs of an old number and a new one
    while height:
        height -= 1
        top = stack + 2 * height
        draft, new = get_draft(ws.drafts + top[0], ws.draft_pitch), ws.drafts + start + top[1]
        put_draft(new, ws.draft_pitch, draft)
        left = draft.link >> 32
        if left:
            new[0] += (n_nodes - left) << 32
            top[0], top[1], top[2], top[3] = left + 1, n_nodes + 1, left, n_nodes
            n_nodes, height = n_nodes + 2, height + 2
    ws.first_draft[0], ws.first_draft[1] = start, start + n_nodes
