"""Growing trees, one to a thread and depth first, so that a subtree's rows stay in cache.

Depth first is also the order in which `Trees` numbers nodes.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..structures import (
    CATEGORICAL,
    LEAF,
    MISSING_LEFT,
    Array,
    Bags,
    Targets,
)
from .categories import assign_sides
from .channels import class_channels, mean, target_channels, target_range
from .compiling import inline, kernel, merged, routine
from .gain import decrease
from .harvest import Nursery
from .partition import measure_sides, partition
from .randomness import derive
from .search import best_split, draw_group
from .spans import Span, is_set, share, spans
from .workspace import STACK_WORDS, Channels, Node, Split, Workspace


class Record(NamedTuple):
    """What is written of a node, besides its weight, its decrease and its left child."""

    feature: int
    flags: int
    value: float
    n_entries: int
    below: int
    above: int


class Stem(NamedTuple):
    """Where growth starts, and which nodes it leaves as buds. See `branches`."""

    # The root, whose rows lead the workspace. If it has none, each tree starts from its bag.
    size: int
    depth: int
    key: int
    weight: int
    tree_weight: int
    least: int  # rows in a bud
    most: int
    buds: Array  # for each: its number, its node, the count of nodes so far, and the tree's weight


BUD_WORDS = STACK_WORDS + 2
WHOLE_TREE = Stem(0, 0, 0, 0, 0, 1, 0, np.zeros((0, BUD_WORDS), np.int64))


@inline
def _plant(ws: Workspace, targets: Targets, counts: Span, n_rows: int) -> int:
    """List a bag's rows in class order, with their counts and targets. Returns how many."""
    rows, masters, values, size = ws.rows, ws.masters, ws.targets, 0
    for place in range(n_rows):
        row = targets.order[place]
        rows[size], masters[size], values[size] = row, counts[row], targets.values[row]
        size += counts[row] > 0
    return size


@inline
def _push(top: Span, number: int, node: Node) -> None:
    top[0], (top[1], top[2], top[3], top[4], top[5]) = number, node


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
def _leaf(ws: Workspace, node: Node, low: float, high: float, items: Span, shares: Span) -> Record:
    value, n_entries = low, 0
    if low < high and ws.regression:
        value = mean(ws, node, low, high)
    elif low < high:
        value, n_entries = _mixed_leaf(ws, node, items, shares)
    return Record(LEAF, 0, value, n_entries, 0, 0)


@inline
def _list_levels(
    ws: Workspace, n_levels: int, missing_left: bool, items: Span, shares: Span
) -> int:
    """List the levels that go the opposite way to missing values. Returns how many."""
    count = 0
    for rank in range(n_levels):
        items[count], shares[count] = ws.levels[rank] >> 1, 0.0
        count += (ws.levels[rank] & 1) == missing_left
    return count


@merged
def _divide(
    ws: Workspace,
    node: Node,
    channels: Channels,
    split: Split,
    cells: Span,
    items: Span,
    shares: Span,
) -> tuple[Record, Node, Node]:
    """Send the rows to the children."""
    categorical = ws.categorical[split.feature]
    cut, missing_left, n_levels = split.choice >> 1, split.choice & 1 == 1, 0
    if categorical:
        cut, (n_levels, missing_left) = 0, assign_sides(ws, channels, cells, split.choice)
    sides = measure_sides(ws, node, cells, cut, int64(missing_left))
    start = partition(ws, node, cells, cut, int64(missing_left), sides.n_left)
    n_left, depth, right_weight = sides.n_left, node.depth + 1, node.weight - sides.left_weight
    if not sides.incomplete:
        missing_left = sides.left_weight >= right_weight
    flags = MISSING_LEFT * missing_left + CATEGORICAL * categorical
    n_entries = _list_levels(ws, n_levels, missing_left, items, shares)
    return (
        Record(split.feature, flags, 0.0, n_entries, sides.below, sides.above),
        Node(start, n_left, depth, int64(derive(node.key, 0)), sides.left_weight),
        Node(start + n_left, node.size - n_left, depth, int64(derive(node.key, 1)), right_weight),
    )


@merged
def _finish(
    ws: Workspace, node: Node, least_fall: float, items: Span, shares: Span
) -> tuple[Record, float, Node, Node]:
    """Make a node a split or a leaf. Returns its record, its fall in impurity, and any children."""
    rules, (low, high) = ws.rules, target_range(ws, node)
    smallest = max(rules.min_samples_split, 2 * rules.min_samples_leaf)
    if low < high and node.size >= smallest and node.depth < rules.max_depth:
        draw_group(ws, node, 0)
        if ws.regression:
            channels, scale = target_channels(ws, node, low, high)
        else:
            channels, scale = class_channels(ws, node), 1.0
        split, cells = best_split(ws, node, channels)
        fall = decrease(split.gain, channels, scale) * node.weight
        if split.gain >= 0 and fall >= least_fall:
            record, left, right = _divide(ws, node, channels, split, cells, items, shares)
            return record, fall, left, right
    return _leaf(ws, node, low, high, items, shares), 0.0, node, node


@routine
def _grow_tree(
    ws: Workspace, out: Nursery, stem: Stem, unit: float, origin: int, room: int, stop: Span
) -> tuple[int, int]:
    """Write a tree's nodes from `origin` on. Returns the numbers of nodes and entries.

    It gives up, with 0 nodes, if told to stop or if the entries might pass `room`.
    """
    trees, least_fall = out.trees, ws.rules.min_impurity_decrease * stem.tree_weight
    n_nodes, n_entries, height, bud = 1, 0, 1, stem.buds
    _push(ws.stack, 0, Node(0, stem.size, stem.depth, stem.key, stem.weight))
    while height:
        height -= 1
        top = ws.stack + height * STACK_WORDS
        number, node = top[0], Node(top[1], top[2], top[3], top[4], top[5])
        if n_entries + node.size >= room or is_set(stop):
            return 0, 0
        items, shares, at = out.items + n_entries, out.shares + n_entries, origin + number
        if node.size <= stem.most and node.size >= stem.least and number:
            _push(bud, number, node)
            bud[STACK_WORDS], bud[STACK_WORDS + 1] = n_nodes, stem.tree_weight
            bud = bud + BUD_WORDS
            trees.feature[at], trees.n_entries[at], trees.left[at] = LEAF, 0, 0
            continue
        record, fall, left, right = _finish(ws, node, least_fall, items, shares)
        trees.feature[at], trees.flags[at] = record.feature, record.flags
        trees.value[at], trees.n_entries[at] = record.value, record.n_entries
        trees.weight[at], trees.decrease[at], trees.left[at] = node.weight * unit, fall * unit, 0
        out.cuts[at], out.above[at] = record.below, record.above
        if record.n_entries:
            out.first_entry[number] = n_entries
            n_entries += record.n_entries
        if record.feature != LEAF:
            trees.left[at] = n_nodes
            _push(top, n_nodes + 1, right)
            _push(top + STACK_WORDS, n_nodes, left)
            n_nodes, height = n_nodes + 2, height + 2
    return n_nodes, n_entries


@inline
def _file_entries(out: Nursery, origin: int, n_nodes: int, filed: int) -> None:
    """Copy a tree's entries into node order."""
    for node in range(n_nodes):
        first = out.first_entry[node]
        for entry in range(first, first + out.trees.n_entries[origin + node]):
            out.trees.item[filed], out.trees.share[filed] = out.items[entry], out.shares[entry]
            filed += 1


@kernel
def grow_trees(
    workspace: Workspace,
    nursery: Nursery,
    target_arrays: Targets,
    bag_arrays: Bags,
    stem_arrays: Stem,
    stop: Array,
) -> bool:
    """Grow a tree or a branch for each bag. Returns False if stopped or out of room for entries."""
    ws, out = share(spans(workspace)), share(spans(nursery))
    targets, bags, trees = spans(target_arrays), spans(bag_arrays), out.trees
    (n_trees, n_rows), n_factors = bag_arrays.counts.shape, len(bag_arrays.factors)
    for tree in range(n_trees):
        stem = spans(stem_arrays)
        if stem.size == 0:
            size, weight = _plant(ws, targets, bags.counts + tree * n_rows, n_rows), 0
            factors = bags.factors + (tree * n_rows if n_factors > 1 else 0)
            for at in range(size):
                if n_factors:
                    ws.masters[at] *= factors[ws.rows[at]]
                weight += ws.masters[at]
            key = int64(bags.keys[tree])
            stem = Stem(size, 0, key, weight, weight, stem.least, stem.most, stem.buds)
        origin, filed = trees.node_start[tree], trees.entry_start[tree]
        room = len(nursery.items) - filed
        n_nodes, n_entries = _grow_tree(ws, out, stem, bags.unit, origin, room, spans(stop))
        if n_nodes == 0:
            return False
        if n_entries:
            _file_entries(out, origin, n_nodes, filed)
        trees.node_start[tree + 1] = origin + n_nodes
        trees.entry_start[tree + 1] = filed + n_entries
    return True
