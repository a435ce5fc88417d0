"""The rows of sixteen nodes. A pointer here leads to lanes: its item i is row i of every node.

A node with fewer rows than the largest is padded with rows of no weight, whose codes as cuts can
only tie with a lower one.
"""

import math
from typing import NamedTuple

from numba import float32, int32, int64

from ... import code_matrix
from ...compiling import inline
from ...simd.lanes import LANES, Lanes, convert, reinterpret, splat, where
from ...simd.masks import bits
from ...simd.memory import by_lanes, load_at, store
from ...simd.pointers import Pointer, scratch
from ..workspace import Workspace
from .queues import QueuedNode, place_of

LINE_CELLS = LANES * LANES  #: Room for sixteen rows of sixteen nodes.


class LaneRows(NamedTuple):
    width: int  # lanes, a power of two, after which the nodes repeat
    most: int  # rows in the largest node
    size: Lanes
    located: Pointer  # for `code_matrix.gather_in_lanes`
    wide_weights: Pointer  # 0 in the padding
    targets: Pointer  # the first row's in the padding
    weights: Pointer  # of 32 bits
    quantised: Pointer  # [statistic, row]: what the row adds to it


@inline
def read_rows(ws: Workspace, nodes: QueuedNode, rows: LaneRows) -> None:
    places = scratch(LANES, int64)
    for row in range(rows.most):
        store(places, 0, place_of(nodes, row))
        present, target = rows.size > row, load_at(ws.targets, places, 0)
        rows.located[row] = code_matrix.locate(
            ws.codes, reinterpret(load_at(ws.rows, places, 0), int32)
        )
        rows.wide_weights[row] = where(present, load_at(ws.wide_weights, places, 0), 0)
        rows.targets[row] = where(present, target, rows.targets[0]) if row else target


@inline
def are_categorical(ws: Workspace, feature: Lanes) -> Lanes:
    """The mask of the features that are categorical."""
    places = scratch(LANES, int32)
    store(places, 0, feature)
    return load_at(ws.categorical, places, 0) > 0


@inline
def rank_levels(rows: LaneRows, categorical: Lanes, codes: Pointer) -> Lanes:
    """In the `categorical` lanes, rewrite levels as numbers. Returns how many levels each has.

    In regression, and with two classes, the sets of levels that are tried are the cuts of one
    order. So each row's level is replaced by the number of rows whose levels come before it::

        level   4    9    4    2
        mean    0.5  0.1  0.5  0.5
        rank    2    0    2    1
    """
    n_levels = splat(0, int32)
    if not bits(categorical):
        return n_levels
    levels, means = by_lanes(scratch(LINE_CELLS, int32)), by_lanes(scratch(LINE_CELLS, float32))
    for row in range(rows.most):
        own, sums, weight = codes[row], splat(0, int32), splat(0, int32)
        for other in range(rows.most):
            if other == row:  # it is its level's first row if none so far has added weight
                n_levels = where((rows.size > row) & (weight == 0), n_levels + 1, n_levels)
            sums = where(codes[other] == own, sums + rows.quantised[other], sums)
            weight = where(codes[other] == own, weight + rows.weights[other], weight)
        mean = convert(sums, float32) / convert(weight, float32)
        levels[row], means[row] = own, where(rows.size > row, mean, math.inf)
    for row in range(rows.most):
        level, mean, rank = levels[row], means[row], splat(0, int32)
        for other in range(rows.most):
            after = (mean > means[other]) | ((mean == means[other]) & (level > levels[other]))
            rank = where(after, rank + 1, rank)
        codes[row] = where(categorical, rank, level)
    return where(categorical, n_levels, 0)
