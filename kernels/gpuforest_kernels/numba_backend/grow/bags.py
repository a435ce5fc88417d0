"""From a tree's bag to the rows of its root."""

from typing import Any

from numba import int64, uint32

from ...structures import Targets
from ..compiling import routine
from ..simd.across import total
from ..simd.lanes import LANES, convert, reinterpret, splat, where
from ..simd.masks import bits, first_lanes, popcount
from ..simd.memory import append, load, load_at
from .workspace import Node, Workspace


@routine
def read_bag(
    ws: Workspace, targets: Targets, bags: Any, n_factors: int, tree: int, start: int
) -> Node:
    """List the rows that a tree drew, in `Targets.order`, from `start` in the workspace.

    `bags` are `Bags` with a `target`, and `n_factors` is the length of their `factors`.
    """
    n_rows, order, end = ws.codes.n_rows, targets.order, start
    counts, values = bags.counts + tree * n_rows, targets.values + bags.target[tree] * n_rows
    for at in range(0, n_rows - LANES + 1, LANES):
        drawn = load_at(counts, order, at)
        append(ws.rows, end, reinterpret(load(order, at), uint32), drawn > 0)
        append(ws.wide_weights, end, convert(drawn, int64), drawn > 0)
        append(ws.targets, end, load_at(values, order, at), drawn > 0)
        end += popcount(bits(drawn > 0))
    for place in range(n_rows - n_rows % LANES, n_rows):
        row = order[place]
        ws.rows[end], ws.wide_weights[end], ws.targets[end] = row, counts[row], values[row]
        end += counts[row] > 0
    factors, weights = bags.factors + (tree * n_rows if n_factors > 1 else 0), splat(0, int64)
    for at in range(start, end if n_factors else 0):
        ws.wide_weights[at] *= factors[ws.rows[at]]
    for at in range(start, end, LANES):
        weights += where(first_lanes(end - at), load(ws.wide_weights, at), 0)
    return Node(start, end - start, 0, int64(bags.keys[tree]), total(weights))
