"""From the drafts of a grown tree to its nodes and entries in a `NodeBuffer`."""

from numba import float64, int32, int64, uint8, uint16

from ...structures import CATEGORICAL, LEAF
from ..compiling import inline, routine
from ..simd.across import prefix_sum
from ..simd.lanes import LANES, convert, lane_numbers, reinterpret, splat, where
from ..simd.masks import bits, first_lanes, popcount
from ..simd.memory import append, by_lanes, load, load_at, store
from ..simd.pointers import Pointer, scratch
from ..thresholds import MOST_SPLITS, SPLIT_WORDS, find_cuts, numeric_splits
from .tree_writer import COUNT_SHIFT, FLAGS_SHIFT, GAP, TreeWriter, get_draft
from .workspace import DRAFT_WORDS, Workspace


@routine
def close_gaps(ws: Workspace, n_nodes: int) -> None:
    """Drop the drafts that are marked as `GAP`.

    `ws.renumbered` gets the new form of each node's number, and of each count of nodes. The drafts'
    links keep the old numbers.
    """
    count = 0
    for at in range(0, n_nodes + 1, LANES):
        is_kept = (load(ws.drafts, at) != GAP) & first_lanes(n_nodes - at)
        ones = where(is_kept, splat(1, int32), 0)
        store(ws.renumbered, at, prefix_sum(ones) - ones + count)
        for word in range(DRAFT_WORDS):
            words = ws.drafts + word * ws.draft_pitch
            append(words, count, load(words, at), is_kept)
        count += popcount(bits(is_kept))


@inline
def _write_nodes(ws: Workspace, writer: TreeWriter, root: int, n_nodes: int, origin: int) -> None:
    """Write the drafts from `root` on, with their splits' thresholds, from node `origin` on."""
    trees, cuts = writer.out.trees, writer.out.cuts
    splits = numeric_splits(scratch(SPLIT_WORDS, int32))
    lefts, count = scratch(LANES, int32), 0
    for first in range(0, n_nodes, LANES):
        draft = get_draft(by_lanes(ws.drafts + root + first), ws.draft_pitch // LANES)
        present, at = first_lanes(n_nodes - first), origin + first
        feature, flags = convert(draft.link, int32), convert(draft.detail >> FLAGS_SHIFT, uint8)
        store(lefts, 0, where(present, convert(draft.link >> 32, int32), 0))
        if ws.most_queued_rows:
            store(lefts, 0, max(load_at(ws.renumbered, lefts, 0) - root, 0))
        store(trees.left, at, load(lefts, 0))
        store(trees.feature, at, feature)
        store(trees.flags, at, flags)
        store(trees.n_entries, at, convert(draft.detail >> COUNT_SHIFT, uint16))
        store(trees.weight, at, convert(draft.weight, float64) * writer.unit)
        store(trees.value, at, where(feature == LEAF, reinterpret(draft.value, float64), 0))
        store(trees.decrease, at, reinterpret(draft.decrease, float64) * writer.unit)
        store(cuts, at, 0)

        is_numeric = (feature != LEAF) & (flags < CATEGORICAL) & present
        codes = convert(draft.detail, int32)
        append(splits.node, count, lane_numbers() + first, is_numeric)
        append(splits.feature, count, feature, is_numeric)
        append(splits.below, count, codes & 0xFFFF, is_numeric)
        append(splits.above, count, codes >> 16 & 0xFFFF, is_numeric)
        append(splits.value, count, reinterpret(draft.value, float64), is_numeric)
        count += popcount(bits(is_numeric))
        if count > MOST_SPLITS - LANES or first + LANES >= n_nodes:
            find_cuts(ws.edges, splits, count, True)
            own_values, own_cuts = trees.value + origin, cuts + origin
            for each in range(count):
                node = splits.node[each]
                own_values[node], own_cuts[node] = splits.value[each], splits.below[each]
            count = 0


@inline
def _write_entries(ws: Workspace, writer: TreeWriter, root: int, n_nodes: int, end: int) -> int:
    """Copy a tree's entries into node order, from `end` on. Returns where they now end."""
    out = writer.out
    for node in range(root, root + n_nodes):
        detail = get_draft(ws.drafts + node, ws.draft_pitch).detail
        first = detail & (1 << FLAGS_SHIFT) - 1
        for entry in range(first, first + (detail >> COUNT_SHIFT & 0xFFFF)):
            out.trees.item[end], out.trees.share[end] = out.items[entry], out.shares[entry]
            end += 1
    return end


@routine
def write_tree(ws: Workspace, writer: TreeWriter, root: int, stop: int, tree: int) -> None:
    """Make the buffer's next tree of the drafts from `root` to `stop`."""
    trees, n_nodes = writer.out.trees, stop - root
    origin, end = trees.node_start[tree], trees.entry_start[tree]
    _write_nodes(ws, writer, root, n_nodes, origin)
    if writer.n_entries[0]:
        end = _write_entries(ws, writer, root, n_nodes, end)
    trees.node_start[tree + 1], trees.entry_start[tree + 1] = origin + n_nodes, end


@inline
def add_decreases(ws: Workspace, writer: TreeWriter, root: int, stop: int, sums: Pointer) -> None:
    """Add the whole part of each split's decrease to its feature's sum. A leaf adds 0."""
    for node in range(root, stop):
        draft = get_draft(ws.drafts + node, ws.draft_pitch)
        sums[max(int32(draft.link), 0)] += int64(reinterpret(draft.decrease, float64) * writer.unit)
