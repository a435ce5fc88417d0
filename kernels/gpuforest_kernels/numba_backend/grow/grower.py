"""Growing trees, one to a thread and depth first, so that a subtree's rows stay in cache.

Depth first is also the order in which `Trees` numbers nodes. Nodes that are left to `small_nodes`,
and all those of a tree that is grown `best_first`, come in another order and are renumbered.
Small trees are grown in *rounds*, side by side in the workspace, so that together they have enough
small nodes to fill the lanes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64, int64, uint64

from ...structures import MISSING_LEFT, Array, Bags, Targets
from ..compiling import inline, kernel
from ..randomness import derive
from ..simd.lanes import LANES, reinterpret
from ..simd.memory import store
from ..simd.pointers import Pointer, by_reference, is_set, pointers, scratch
from .bags import read_bag
from .best_first import finish_best_first, hold_split, release_best
from .categories import assign_sides
from .finishing import add_decreases, close_gaps, write_tree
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
    if not (split.gain >= 0 and decrease >= ws.least_decrease[0]):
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
def _grow_tree(
    ws: Workspace, writer: TreeWriter, root: Node, n_nodes: int, subtree: SubtreeRoot, stop: Pointer
) -> int:
    """Write a tree's drafts after `n_nodes` others, leaving its last small nodes in their queues.

    Returns the new count, or 0 if stopped or if the entries might not fit.
    """
    tree_weight = subtree.tree_weight or root.weight
    ws.least_decrease[0] = ws.parameters.min_impurity_decrease * tree_weight
    ws.least_weight[0] = ws.parameters.min_weight_fraction_leaf * tree_weight
    push(ws.stack, n_nodes, root)
    n_nodes, height, words = n_nodes + 1, 1, subtree.deferred
    ws.heap[0] = ws.heap[1] = 0
    while height:
        height -= 1
        top = ws.stack + height * STACK_WORDS
        number, node = peek(top)
        if writer.n_entries[0] + node.size >= writer.room or is_set(stop):
            return 0
        if node.size <= subtree.most and node.size >= subtree.least and number:
            push(words, number, node)
            words[STACK_WORDS], words[STACK_WORDS + 1] = n_nodes, tree_weight
            words = words + DEFERRED_WORDS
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
    return n_nodes


@inline
def _round_size(ws: Workspace, excluded: Pointer, n_left: int) -> int:
    """How many of the next trees can share the queues: those that may use the same features."""
    count = 1
    while count < min(ws.most_trees, n_left) and excluded[count] == excluded[0]:
        count += 1
    return count


@inline
def _renumber(ws: Workspace, n_trees: int, deferred: Pointer, n_deferred: int) -> None:
    """Close the gaps that `small_nodes` has left among the drafts of a round."""
    close_gaps(ws, ws.first_draft[n_trees])
    for tree in range(n_trees + 1):
        ws.first_draft[tree] = ws.renumbered[ws.first_draft[tree]]
    for each in range(n_deferred):
        words = deferred + each * DEFERRED_WORDS
        words[0], words[STACK_WORDS] = ws.renumbered[words[0]], ws.renumbered[words[STACK_WORDS]]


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
    targets, bags, subtree = pointers(target_arrays), pointers(bag_arrays), pointers(root_arrays)
    done, n_trees, n_entries = 0, len(bag_arrays.keys), scratch(2, int64)
    while done < n_trees:
        count = _round_size(ws, bags.excluded + done, n_trees - done)
        # The leaves that `finish_best_first` makes need an entry for each row at most.
        n_taken = out.trees.entry_start[done] + ws.codes.n_rows * (ws.most_leaves > 0)
        writer = TreeWriter(out, len(buffer.items) - n_taken, n_entries, bags.unit)
        ws.excluded[0], start = bags.excluded[done], 0
        n_entries[0] = n_entries[1] = ws.first_draft[0] = 0
        store(ws.queue_lengths, 0, 0)
        for each in range(count):
            root = Node(0, subtree.size, subtree.depth, subtree.key, subtree.weight)
            if subtree.size == 0:
                root = read_bag(ws, targets, bags, len(bag_arrays.factors), done + each, start)
            n_drafts = _grow_tree(ws, writer, root, ws.first_draft[each], subtree, pointers(stop))
            if n_drafts == 0:
                return False
            ws.first_draft[each + 1], start = n_drafts, start + root.size

        if ws.most_queued_rows:
            if not grow_small_nodes(ws, writer, 1):
                return False
            _renumber(ws, count, subtree.deferred, len(root_arrays.deferred))
        elif ws.most_leaves:
            finish_best_first(ws, writer)
        for each in range(count):
            first, stop_draft, tree = ws.first_draft[each], ws.first_draft[each + 1], done + each
            if len(buffer.decrease_sums):
                sums = out.decrease_sums + bags.target[tree] * buffer.decrease_sums.shape[1]
                add_decreases(ws, writer, first, stop_draft, sums)
            else:
                write_tree(ws, writer, first, stop_draft, tree)
        done += count
    return True
