"""Writing a tree's nodes in a nursery."""

from typing import NamedTuple

from ..structures import LEAF
from .channels import mean
from .compiling import inline, routine
from .harvest import Nursery
from .spans import Span
from .workspace import Node, Workspace

GAP = -1  #: `Trees.left` at a number that was set aside for a node, until one is written there.


class Record(NamedTuple):
    """What is written of a node, besides its weight, its decrease and its left child."""

    feature: int
    flags: int
    value: float
    n_entries: int
    below: int
    above: int


class Bed(NamedTuple):
    """Where the current tree goes, and what holds throughout it."""

    out: Nursery
    origin: int  # of its nodes
    room: int  # for its entries
    unit: float  # of the master weights
    least_fall: float


@inline
def write_node(
    bed: Bed, number: int, record: Record, weight: int, fall: float, left: int, n_entries: int
) -> int:
    """Its entries follow the tree's first `n_entries`. Returns how many there now are."""
    out, trees, at = bed.out, bed.out.trees, bed.origin + number
    trees.feature[at], trees.flags[at], trees.left[at] = record.feature, record.flags, left
    trees.value[at], trees.n_entries[at] = record.value, record.n_entries
    trees.weight[at], trees.decrease[at] = weight * bed.unit, fall * bed.unit
    out.cuts[at], out.above[at] = record.below, record.above
    if record.n_entries:
        out.first_entry[at] = n_entries
    return n_entries + record.n_entries


@inline
def move_node(out: Nursery, old: int, new: int, left: int) -> None:
    trees = out.trees
    trees.feature[new], trees.flags[new] = trees.feature[old], trees.flags[old]
    trees.value[new], trees.n_entries[new] = trees.value[old], trees.n_entries[old]
    trees.weight[new], trees.decrease[new] = trees.weight[old], trees.decrease[old]
    out.cuts[new], out.above[new], trees.left[new] = out.cuts[old], out.above[old], left
    out.first_entry[new] = out.first_entry[old]


@routine
def _mixed_leaf(ws: Workspace, node: Node, items: Span, shares: Span) -> tuple[float, int]:
    """List a leaf's classes and shares. Returns its heaviest class and their number."""
    targets, masters = ws.targets + node.start, ws.masters + node.start
    count = weight = most = 0
    heaviest = 0.0
    for row in range(node.size):
        weight += masters[row]
        if row + 1 == node.size or targets[row + 1] != targets[row]:
            items[count], shares[count] = targets[row], weight / node.weight
            if weight > most:
                most, heaviest = weight, targets[row]
            count, weight = count + 1, 0
    return heaviest, count


@inline
def leaf(ws: Workspace, node: Node, low: float, high: float, items: Span, shares: Span) -> Record:
    value, n_entries = low, 0
    if low < high and ws.regression:
        value = mean(ws, node, low, high)
    elif low < high:
        value, n_entries = _mixed_leaf(ws, node, items, shares)
    return Record(LEAF, 0, value, n_entries, 0, 0)


@inline
def file_entries(out: Nursery, origin: int, n_nodes: int, filed: int) -> int:
    """Copy a tree's entries into node order, after those `filed`. Returns how many now are."""
    for node in range(origin, origin + n_nodes):
        first = out.first_entry[node]
        for entry in range(first, first + out.trees.n_entries[node]):
            out.trees.item[filed], out.trees.share[filed] = out.items[entry], out.shares[entry]
            filed += 1
    return filed


@inline
def renumbered(ws: Workspace, number: int) -> int:
    """What `close_gaps` made of a node's number, or of a count of nodes."""
    return number - 2 * ws.gaps_before[(number + 1) >> 1]


@routine
def close_gaps(ws: Workspace, bed: Bed, n_nodes: int) -> int:
    """Drop the pairs of siblings that are marked as `GAP`. Returns how many nodes are left."""
    out, trees, origin = bed.out, bed.out.trees, bed.origin
    n_pairs, n_kept = n_nodes >> 1, 0
    for pair in range(1, n_pairs + 1):
        ws.gaps_before[pair], ws.kept_pairs[n_kept] = pair - 1 - n_kept, pair
        n_kept += trees.left[origin + 2 * pair] != GAP
    ws.gaps_before[n_pairs + 1] = n_pairs - n_kept
    if n_kept == n_pairs:
        return n_nodes
    for number in range(1, 2 * n_kept + 1):
        old = origin + 2 * ws.kept_pairs[(number - 1) >> 1] - (number & 1)
        move_node(out, old, origin + number, renumbered(ws, trees.left[old]))
    return 2 * n_kept + 1
