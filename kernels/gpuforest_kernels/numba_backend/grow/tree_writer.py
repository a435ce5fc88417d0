"""Writing a tree's nodes as they are found, as *drafts*, which `finishing` turns into `Trees`.

Nodes are found one at a time and out of order, so each field costs a store. A draft has fewer
fields than a node, and is unpacked later, sixteen at a time.
"""

from typing import NamedTuple

from numba import int64

from ...structures import CATEGORICAL, LEAF
from ..compiling import inline, routine
from ..simd.lanes import reinterpret
from ..simd.pointers import Pointer
from .node_buffer import NodeBuffer
from .statistics import mean, target_range
from .workspace import Node, Workspace

GAP = -1  #: `Draft.link` at a number that `small_nodes` has reserved, until a node is written.
LEAF_LINK = LEAF & 0xFFFFFFFF
FLAGS_SHIFT, COUNT_SHIFT = 40, 48
MIDWAY = 0x3FE0000000000000  #: 0.5 as a `Draft.value`.


class Draft(NamedTuple):
    """One node or, with lanes for numbers, sixteen. The floats are held as their bits."""

    link: int  # the left child's number << 32 | the feature
    # The count of entries << 48 | the flags << 40 | where the entries begin. In place of the last,
    # a numeric split has the first code on its right << 16 | the last code on its left.
    detail: int
    weight: int  # in `TreeWriter.unit`s, as is the decrease
    value: int  # a leaf's, or how far across the gap between its codes a split's threshold lies
    decrease: int


class TreeWriter(NamedTuple):
    """Where the entries of the current trees go."""

    out: NodeBuffer
    room: int  # for those entries
    n_entries: Pointer  # two counts: those added so far, and those of the nodes written so far
    unit: float  # of the 64-bit weights


@inline
def put_draft(words: Pointer, pitch: int, draft: Draft) -> None:
    words[0], words[pitch], words[2 * pitch], words[3 * pitch], words[4 * pitch] = draft


@inline
def get_draft(words: Pointer, pitch: int) -> Draft:
    return Draft(words[0], words[pitch], words[2 * pitch], words[3 * pitch], words[4 * pitch])


@inline
def write_draft(ws: Workspace, number: int, draft: Draft) -> None:
    put_draft(ws.drafts + number, ws.draft_pitch, draft)


@inline
def numeric_detail(flags: int, below: int, above: int) -> int:
    """Of one split, or of lanes of them."""
    return flags << FLAGS_SHIFT | above << 16 | below


@inline
def add_entry(writer: TreeWriter, item: int, share: float) -> None:
    """Add a level or a class to the node that will be written next."""
    count = writer.n_entries[0]
    writer.out.items[count], writer.out.shares[count], writer.n_entries[0] = item, share, count + 1


@inline
def _claim_entries(writer: TreeWriter) -> int:
    """The `Draft.detail` of a node that has the entries just added."""
    first, writer.n_entries[1] = writer.n_entries[1], writer.n_entries[0]
    return (writer.n_entries[0] - first) << COUNT_SHIFT | first


@inline
def categorical_detail(writer: TreeWriter, flags: int) -> int:
    return (flags | CATEGORICAL) << FLAGS_SHIFT | _claim_entries(writer)


@routine
def make_leaf(ws: Workspace, writer: TreeWriter, number: int, node: Node) -> None:
    """Write a node as a leaf, with its mean target, or with its heaviest class and any others."""
    value, high = target_range(ws, node)
    if value < high and ws.regression:
        value = mean(ws, node, value, high)
    elif value < high:
        targets, weight, most = ws.targets + node.start, 0, 0
        for row in range(node.size):
            weight += ws.wide_weights[node.start + row]
            if row + 1 == node.size or targets[row + 1] != targets[row]:
                add_entry(writer, int64(targets[row]), weight / node.weight)
                if weight > most:
                    most, value = weight, targets[row]
                weight = 0
    detail = _claim_entries(writer)
    write_draft(ws, number, Draft(LEAF_LINK, detail, node.weight, reinterpret(value, int64), 0))
