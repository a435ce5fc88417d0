"""Growing trees, one to a thread and depth first, so that a subtree's rows stay in cache.

Depth first is also the order in which `Trees` numbers nodes. Nodes that are left to `small_nodes`,
and all those of a tree that is grown `best_first`, come in another order and are renumbered.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64, int64, uint32, uint64

from ...structures import MISSING_LEFT, Array, Bags, Targets
from ..compiling import inline, kernel
from ..randomness import derive
from ..simd.lanes import LANES, convert, reinterpret
from ..simd.masks import bits, popcount
from ..simd.memory import append, load, load_at, store
from ..simd.pointers import Pointer, by_reference, is_set, pointers, scratch
from .best_first import finish_best_first, hold_split, release_best
from .categories import assign_sides
from .finishing import add_decreases, close_gaps, write_entries, write_nodes
from .gain import impurity_decrease
from .node_buffer import NodeBuffer
from .partition import measure_sides, partition
from .random_cuts import cut_key, place_in_gap
from .search import best_split, draw_group
from .small_nodes.partition import grow_small_nodes
from .small_nodes.queues import add_small_node
from .statistics import statistics_of, target_range
from .tree_writer import (
    LEAF_LINK,
    MIDWAY,
    Draft,
    TreeWriter,
    add_entry,
    categorical_detail,
    make_leaf,
    numeric_detail,
    write_draft,
)
from .workspace import STACK_WORDS, Node, Workspace, may_split, peek, push


class SubtreeRoot(NamedTuple):
    """Where growth starts, and which nodes it defers to other threads. See `subtrees`."""

    # A node whose rows are at the start of the workspace. With size 0, it is the root of a bag.
    size: int
    depth: int
    key: int
    weight: int
    tree_weight: int
    least: int  # rows in a node that is deferred
    most: int
    deferred: Array  # for each: its number, its `Node`, the count of nodes then, `tree_weight`


DEFERRED_WORDS = STACK_WORDS + 2
WHOLE_TREE = SubtreeRoot(0, 0, 0, 0, 0, 1, 0, np.zeros((0, DEFERRED_WORDS), np.int64))


@inline
def _read_bag(ws: Workspace, order: Pointer, targets: Pointer, counts: Pointer, n_rows: int) -> int:
    """List a bag's rows in `order`, with their counts and targets. Returns how many."""
    rows, wide_weights, values, size = ws.rows, ws.wide_weights, ws.targets, 0
    for at in range(0, n_rows - LANES + 1, LANES):
        drawn = load_at(counts, order, at)
        append(rows, size, reinterpret(load(order, at), uint32), drawn > 0)
        append(wide_weights, size, convert(drawn, int64), drawn > 0)
        append(values, size, load_at(targets, order, at), drawn > 0)
        size += popcount(bits(drawn > 0))
    for place in range(n_rows - n_rows % LANES, n_rows):
        row = order[place]
        rows[size], wide_weights[size], values[size] = row, counts[row], targets[row]
        size += counts[row] > 0
    return size


@inline
def _split(
    ws: Workspace, writer: TreeWriter, number: int, node: Node, first: int, extremes: Any
) -> tuple[float, Node, Node]:
    """Search a node whose `target_range` is `extremes`, partition its rows, and write the split.

    Returns the impurity decrease, or −1 if there is no split to make, and the children, which are
    numbered from `first`.
    """
    draw_group(ws, node, 0)
    stats, factor, scale = statistics_of(ws, node, extremes[0], extremes[1])
    split, cells = best_split(ws, node, stats)
    gain, categorical = float64(split.unadjusted_gain), ws.categorical[split.feature]
    decrease = impurity_decrease(gain, stats.weight, stats.formula, factor, scale) * node.weight
    if not (split.gain >= 0 and decrease >= writer.least_decrease):
        return -1.0, node, node

    cut, missing_left, n_levels = split.choice >> 1, split.choice & 1 == 1, 0
    if categorical:
        levels_key = cut_key(node, split.feature)
        cut, (n_levels, missing_left) = 0, assign_sides(ws, stats, cells, split.choice, levels_key)
    sides = measure_sides(ws, node, cells, cut, int64(missing_left))
    start = partition(ws, node, cells, cut, int64(missing_left), sides.n_left)
    n_left, depth, right_weight = sides.n_left, node.depth + 1, node.weight - sides.left_weight
    if not sides.incomplete:
        missing_left = sides.left_weight >= right_weight
    for rank in range(n_levels):
        if (ws.levels[rank] & 1) == missing_left:  # it goes the opposite way to missing values
            add_entry(writer, ws.levels[rank] >> 1, 0.0)
    flags, key = MISSING_LEFT * missing_left, uint64(node.key)
    detail, place = numeric_detail(flags, sides.below, sides.above), MIDWAY
    if categorical:
        detail = categorical_detail(writer, flags)
    elif ws.parameters.random_cuts:
        place = reinterpret(place_in_gap(node, split.feature), int64)
    link = first << 32 | split.feature
    write_draft(ws, number, Draft(link, detail, node.weight, place, reinterpret(decrease, int64)))
    left = Node(start, n_left, depth, int64(derive(key, 0)), sides.left_weight)
    right = Node(start + n_left, node.size - n_left, depth, int64(derive(key, 1)), right_weight)
    return decrease, left, right


@inline
def _grow_tree(ws: Workspace, writer: TreeWriter, root: SubtreeRoot, stop: Pointer) -> int:
    """Write a tree's nodes. Returns how many, or 0 if stopped or if the entries might not fit."""
    n_nodes, height, n_deferred = 1, 1, 0
    push(ws.stack, 0, Node(0, root.size, root.depth, root.key, root.weight))
    store(ws.queue_lengths, 0, 0)
    ws.heap[0] = ws.heap[1] = writer.n_entries[0] = writer.n_entries[1] = 0
    while height:
        height -= 1
        top = ws.stack + height * STACK_WORDS
        number, node = peek(top)
        if writer.n_entries[0] + node.size >= writer.room or is_set(stop):
            return 0
        if node.size <= root.most and node.size >= root.least and number:
            words, n_deferred = root.deferred + n_deferred * DEFERRED_WORDS, n_deferred + 1
            push(words, number, node)
            words[STACK_WORDS], words[STACK_WORDS + 1] = n_nodes, root.tree_weight
            write_draft(ws, number, Draft(LEAF_LINK, 0, 0, 0, 0))  # no weight marks it as deferred
            continue
        extremes, decrease, left, right = target_range(ws, node), -1.0, node, node
        if extremes[0] < extremes[1] and may_split(ws, node.size, node.depth):
            if node.size <= ws.most_queued_rows:
                full = add_small_node(ws, number, node, n_nodes)
                if full and not grow_small_nodes(ws, writer, LANES):
                    return 0
                n_nodes += 2 * node.size - 2
                continue
            decrease, left, right = _split(ws, writer, number, node, n_nodes, extremes)
        if decrease < 0:
            make_leaf(ws, writer, number, node)
        elif ws.most_leaves:
            hold_split(ws, number, n_nodes, (node, left, right), decrease)
            n_nodes += 2
        else:
            push(top, n_nodes + 1, right)
            push(top + STACK_WORDS, n_nodes, left)
            n_nodes, height = n_nodes + 2, height + 2
        if height == 0 and ws.most_leaves:
            height = release_best(ws)
    if not ws.most_queued_rows:
        return n_nodes
    if not grow_small_nodes(ws, writer, 1):
        return 0
    n_nodes = close_gaps(ws, n_nodes)
    for each in range(n_deferred):
        words = root.deferred + each * DEFERRED_WORDS
        words[0], words[STACK_WORDS] = ws.renumbered[words[0]], ws.renumbered[words[STACK_WORDS]]
    return n_nodes


@kernel
def grow_trees(
    workspace: Workspace,
    buffer: NodeBuffer,
    target_arrays: Targets,
    bag_arrays: Bags,
    root_arrays: SubtreeRoot,
    stop: Array,
) -> bool:
    """Grow a tree or subtree for each bag. Returns False if stopped or out of room for entries."""
    ws, out = by_reference(pointers(workspace)), by_reference(pointers(buffer))
    targets, bags, trees = pointers(target_arrays), pointers(bag_arrays), out.trees
    (n_trees, n_rows), n_factors = bag_arrays.counts.shape, len(bag_arrays.factors)
    for tree in range(n_trees):
        root, ws.excluded[0] = pointers(root_arrays), bags.excluded[tree]
        if root.size == 0:
            own, counts = targets.values + bags.target[tree] * n_rows, bags.counts + tree * n_rows
            size, weight = _read_bag(ws, targets.order, own, counts, n_rows), 0
            factors = bags.factors + (tree * n_rows if n_factors > 1 else 0)
            for at in range(size):
                if n_factors:
                    ws.wide_weights[at] *= factors[ws.rows[at]]
                weight += ws.wide_weights[at]
            key = int64(bags.keys[tree])
            root = SubtreeRoot(size, 0, key, weight, weight, root.least, root.most, root.deferred)
        origin, n_sorted = trees.node_start[tree], trees.entry_start[tree]
        # The leaves that `finish_best_first` makes need an entry for each row at most.
        room = len(buffer.items) - n_sorted - n_rows * (ws.most_leaves > 0)
        least_decrease = ws.parameters.min_impurity_decrease * root.tree_weight
        ws.least_weight[0] = ws.parameters.min_weight_fraction_leaf * root.tree_weight
        writer = TreeWriter(out, room, scratch(2, int64), bags.unit, least_decrease)
        n_nodes = _grow_tree(ws, writer, root, pointers(stop))
        if n_nodes == 0:
            return False
        drafts = ws.drafts + 4 * ws.most_leaves
        if ws.most_leaves:
            n_nodes = finish_best_first(ws, writer, drafts)
        if len(buffer.decrease_sums):
            sums = out.decrease_sums + bags.target[tree] * buffer.decrease_sums.shape[1]
            add_decreases(ws, writer, drafts, n_nodes, sums)
            n_nodes = 0
        write_nodes(ws, writer, drafts, n_nodes, origin)
        if writer.n_entries[0]:
            n_sorted = write_entries(ws, writer, drafts, n_nodes, n_sorted)
        trees.node_start[tree + 1], trees.entry_start[tree + 1] = origin + n_nodes, n_sorted
    return True
