"""One thread's memory for growing trees, and the small tuples that the steps pass around."""

from typing import Any, NamedTuple

import numpy as np

from ...criteria import SQUARES
from ...structures import (
    BUCKET_BITS,
    SMALL_NODE,
    Array,
    EncodedFeatures,
    Targets,
    TreeParameters,
)
from .. import bin_edges, code_matrix
from ..bin_edges import Edges
from ..code_matrix import Codes
from ..compact_codes import Columns
from ..compiling import inline
from ..simd.lanes import LANES
from ..simd.pointers import Pointer

GROUP = LANES  #: Candidates are drawn and gathered this many at a time.
#: A statistic's histogram has room for two buckets code by code, then slots for unwanted rows.
SPARE_SLOT = 2 << BUCKET_BITS
HISTOGRAM_PITCH = SPARE_SLOT + LANES
DRAFT_WORDS = 5
CUT_VECTORS = 4  #: Vectors of 16 cuts that an exact search holds in registers at once.
#: `small_nodes` has queues for 2, 3–4, 5–8 and 9–16 rows. Each node in one is eight int64.
N_QUEUES, QUEUED_WORDS, QUEUE_LENGTH = 4, 8, 4 * LANES
#: Rows that `sparse_search` passes over in the time that one dense or compact cell is gathered.
_ROWS_PER_DENSE_CELL, _ROWS_PER_COMPACT_CELL = 16, 256
_ROUND_ROWS = 2500  # in the trees of a round, which then stay in a core's cache
_LINE = 64  # bytes in a cache line


class Node(NamedTuple):
    start: int  # of its rows in `Workspace.rows`, `wide_weights` and `targets`
    size: int
    depth: int
    key: int
    weight: int  # the sum of its rows' 64-bit weights


STACK_WORDS = 1 + len(Node._fields)  #: A waiting node's number within its tree, then the node.


@inline
def push(top: Pointer, number: int, node: Node) -> None:
    top[0], (top[1], top[2], top[3], top[4], top[5]) = number, node


@inline
def peek(top: Pointer) -> tuple[int, Node]:
    return top[0], Node(top[1], top[2], top[3], top[4], top[5])


class Split(NamedTuple):
    """The best split found so far in one node or, with lanes for numbers, in sixteen."""

    gain: float  # float32, on which it competes; negative if there is no split
    unadjusted_gain: float  # which is larger for a feature of many levels; see `categories`
    draw: int  # the candidate's place in the order of drawing
    feature: int
    choice: int  # twice the cut, plus 1 if missing values go left; `categories` has its own form


class Workspace(NamedTuple):
    # The same for all threads.
    codes: Codes
    sparse: Columns  # from `find_sparse_columns`
    sparse_size: int  # of a node, from which `sparse_search` takes them
    edges: Edges
    categorical: Array
    has_categories: bool
    has_few_codes: bool  # whether any feature has no more codes than there are lanes
    incomplete: bool
    regression: bool  # read only where statistics are made and where a leaf gets its value
    n_outputs: int  # as in `Targets`
    all_targets: Array  # `Targets.values`, as a vector
    nonzero_sides: bool  # whether a side whose values add up to 0 rules a cut out
    parameters: TreeParameters
    n_eligible: int  # the length of `Candidates.features`, or 0 if all have one chance
    most_leaves: int  # in a tree that is grown `best_first`, and otherwise 0
    most_queued_rows: int  # up to which a node is left to `small_nodes`
    most_trees: int  # in a round; see `grower`

    excluded: Array  # one item: the feature that the current tree may not use
    least_decrease: Array  # one item: in impurity, for a split of the current tree to be made
    least_weight: Array  # of a leaf of the current tree, then of a side of the current node

    # These three have two halves. A node's rows are a run in one; `partition` moves them across.
    half: int
    rows: Array
    wide_weights: Array
    targets: Array
    stack: Array  # of nodes that wait to be grown
    drafts: Array  # [word, node]: see `tree_writer`
    draft_pitch: int
    first_draft: Array  # of each tree of the round, then the count of drafts

    # Only for `small_nodes`.
    queues: Array
    queue_lengths: Array
    renumbered: Array  # see `finishing.close_gaps`

    # Only for `best_first`.
    heap: Array
    families: Array  # for each split so far, as on the stack: its node, then its children

    # Only for `sparse_search`. A place is a row's position within the node being searched.
    node_bitmap: Array  # a bit for each row of the table, set if it is in the node
    place_of_row: Array
    run_of_place: Array  # the statistic to which the row adds its weight
    stored_places: Array  # the places of one column's stored cells

    # The node being searched; see `statistics`.
    quantised: Array  # `half` each of 32-bit weights, ones, and each output's weighted targets
    outputs: Array  # if there are several, `half` for each: the rows' values, then their centre
    pairs: Array  # in a large node with one value: each row's value << 32 | weight
    begin: Array
    end: Array
    offset: Array
    totals: Array

    features: Array  # two groups of candidates: the one being searched and the next
    cells: Array  # the node's codes for each candidate of the group, a pitch apart
    missing: Array  # the statistics of the rows in which the candidate is missing
    buckets: Array  # by place
    histogram: Array  # [statistic, bucket], all zero between uses
    pair_histogram: Array  # of `pairs`, likewise
    vector_choices: Array  # see `exact`
    vector_slots: Array
    left: Array  # the statistics on the left of `CUT_VECTORS` vectors of cuts
    left_with_missing: Array
    missing_by_cut: Array
    paired_cells: Array

    # Only for `categories`. Each level that is present in the node has a slot.
    slot_of_level: Array  # all −1 between uses
    levels: Array
    level_sums: Array
    level_keys: Array
    level_order: Array


@inline
def values_of(ws: Workspace, output: int) -> Pointer:
    """The weighted targets of the node being searched."""
    return ws.quantised + (2 + output) * ws.half


@inline
def may_split(ws: Workspace, size: int, depth: int) -> bool:
    """Of one node, or of lanes of them."""
    smallest = max(ws.parameters.min_samples_split, 2 * ws.parameters.min_samples_leaf)
    return (size >= smallest) & (depth < ws.parameters.max_depth)


def _suits_lanes(encoded: EncodedFeatures, targets: Targets, parameters: TreeParameters) -> bool:
    """Whether `small_nodes` can grow these trees."""
    criterion = parameters.criterion
    two_classes = targets.n_classes == 0 or criterion.two_class_formula == SQUARES
    squares = criterion.formula == SQUARES and two_classes and not criterion.positive
    usual = not (criterion.censored or targets.n_outputs or parameters.random_cuts)
    return squares and usual and (targets.n_classes <= 2 or not encoded.n_levels)


def _repays_lanes(targets: Targets, parameters: TreeParameters) -> bool:
    """Classes separate early, and with many candidates their few small nodes gain nothing."""
    return targets.n_classes == 0 or parameters.candidates.max_features < LANES


class WorkspaceLayout:
    """Lays out a workspace once, so that each thread spends little time on its own.

    Its arrays are cut from one block of zeros. Each starts on a cache line, with an item before it
    and room for two vectors after.
    """

    def __init__(
        self,
        encoded: EncodedFeatures,
        sparse: Columns,
        targets: Targets,
        parameters: TreeParameters,
        most_leaves: int,
    ) -> None:
        edges, n_rows = encoded.bin_edges, encoded.codes.shape[0]
        codes = code_matrix.for_kernels(encoded.codes)
        in_lanes = codes.is_small and not most_leaves and _suits_lanes(encoded, targets, parameters)
        in_lanes = in_lanes and _repays_lanes(targets, parameters)
        # The least decrease depends on the tree, which a queued node does not know.
        in_rounds = in_lanes and not parameters.min_impurity_decrease
        most_trees = max(_ROUND_ROWS // n_rows, 1) if in_rounds else 1
        half = (most_trees * n_rows // LANES + 3) * LANES
        # A small node reserves drafts for a leaf to each row. A tree that is grown `best_first` has
        # drafts that it does not keep, and is then moved.
        n_leaves = min(half, most_trees * LANES << min(parameters.max_depth, 31))
        draft_pitch = ((6 * most_leaves or 2 * n_leaves) // LANES + 4 | 1) * LANES
        n_stats = max(min(targets.n_classes, n_rows), targets.n_outputs + 1, 2) + 1
        has_categories = bool(edges.categorical.any())
        n_levels = min(int(edges.n_codes[edges.categorical > 0].max(initial=0)) + 1, n_rows)
        n_levels += LANES
        n_vectors = GROUP * SMALL_NODE // LANES + CUT_VECTORS
        n_places = n_rows if len(sparse.layout) and not parameters.random_cuts else 0
        per_cell = _ROWS_PER_COMPACT_CELL if codes.is_compact else _ROWS_PER_DENSE_CELL
        sparse_size = max(SMALL_NODE + 1, n_rows // per_cell) if n_places else n_rows + 1
        self._shared: dict[str, Any] = {
            "codes": codes,
            "sparse": sparse,
            "sparse_size": sparse_size,
            "edges": bin_edges.for_kernels(edges),
            "categorical": edges.categorical,
            "has_categories": has_categories,
            "has_few_codes": bool((edges.n_codes <= LANES).any()),
            "incomplete": encoded.incomplete,
            "regression": targets.n_classes == 0,
            "n_outputs": targets.n_outputs,
            "all_targets": targets.values,
            "nonzero_sides": parameters.criterion.positive or parameters.criterion.censored,
            "parameters": parameters,
            "n_eligible": len(parameters.candidates.features),
            "most_leaves": most_leaves,
            "most_queued_rows": LANES * in_lanes,
            "most_trees": most_trees,
            "half": half,
            "draft_pitch": draft_pitch,
        }
        own = {
            "excluded": (1, "i4"),
            "least_decrease": (1, "f8"),
            "least_weight": (2, "f8"),
            "rows": (2 * half, "u4"),
            "wide_weights": (2 * half, "i8"),
            "targets": (2 * half, "f8"),
            "drafts": (DRAFT_WORDS * draft_pitch, "i8"),
            "first_draft": (most_trees + 1, "i8"),
            "queues": (N_QUEUES * QUEUED_WORDS * QUEUE_LENGTH, "i8"),
            "queue_lengths": (N_QUEUES, "i4"),
            "renumbered": (draft_pitch, "i4"),
            "heap": (2 * most_leaves + 2, "i8"),
            "families": (2 * most_leaves * 3 * STACK_WORDS, "i8"),
            "node_bitmap": (sparse.bitmap_words, "i8"),
            "place_of_row": (n_places, "u4"),
            "run_of_place": (n_places, "u2"),
            "stored_places": (n_places, "u4"),
            "quantised": ((2 + max(targets.n_outputs, 1)) * half, "i4"),
            "outputs": (targets.n_outputs * half, "f8"),
            "pairs": (0 if targets.n_classes else half, "i8"),
            "begin": (n_stats, "i4"),
            "end": (n_stats, "i4"),
            "offset": (n_stats, "i8"),
            "totals": (n_stats, "i4"),
            "missing": (n_stats, "i4"),
            "features": (2 * GROUP, "i4"),
            "cells": (min(GROUP, parameters.candidates.max_features) * half, "u2"),
            "buckets": (half, "u2"),
            "histogram": (n_stats * HISTOGRAM_PITCH, "i4"),
            "pair_histogram": (HISTOGRAM_PITCH, "i8"),
            "vector_choices": (n_vectors * LANES, "i4"),
            "vector_slots": (n_vectors, "i4"),
            "left": (CUT_VECTORS * n_stats * LANES, "i4"),
            "left_with_missing": (CUT_VECTORS * n_stats * LANES, "i4"),
            "missing_by_cut": (CUT_VECTORS * n_stats * LANES, "i4"),
            "paired_cells": (2 * half if targets.n_classes else 0, "i4"),
            "slot_of_level": (has_categories << 16, "i4"),
            "levels": (n_levels, "i4"),
            "level_sums": (n_stats * n_levels, "i4"),
            "level_keys": (n_levels, "i8"),
            "level_order": (n_levels, "i4"),
        }
        self._parts, self._n_bytes = [], _LINE
        for name, (size, kind) in own.items():
            dtype, padded = np.dtype(kind), size + 2 * LANES
            self._parts.append((name, padded, dtype, self._n_bytes))
            self._n_bytes += -(-padded * dtype.itemsize // _LINE) * _LINE

    def allocate(self) -> Workspace:
        block = np.zeros(self._n_bytes + _LINE, np.uint8)
        block = block[-block.ctypes.data % _LINE :]
        own: dict[str, Any] = {
            name: np.ndarray(size, dtype, block, at) for name, size, dtype, at in self._parts
        }
        # Not zeroed, so that the pages that a shallow tree never touches cost nothing.
        stack = np.empty(STACK_WORDS * (self._shared["codes"].n_rows + 1), np.int64)
        ws = Workspace(**self._shared, **own, stack=stack)
        if ws.has_categories:
            ws.slot_of_level.fill(-1)
        if ws.parameters.min_samples_leaf > 1:
            ws.quantised[ws.half : 2 * ws.half] = 1
        return ws
