"""Moving a node's rows to its children.

The move is stable, so rows stay in class order, and it goes to the same places in the other half::

    this half    a B c D E f        (capitals go right)
    other half   a c f B D E
"""

from typing import NamedTuple

from numba import int64, uint16

from ...structures import MISSING
from ..compiling import inline
from ..simd.across import highest, lowest, total
from ..simd.lanes import LANES, Lanes, splat, where
from ..simd.masks import bits, first_lanes, popcount
from ..simd.memory import append, load, store_selected
from ..simd.pointers import Pointer
from .workspace import Node, Workspace

_LONG = 128  # rows, from which it pays to store whole vectors while both sides have room


class Sides(NamedTuple):
    n_left: int
    left_weight: int
    below: int  # the last code on the left
    above: int  # the first code on the right
    incomplete: bool


@inline
def _goes_left(codes: Lanes, cut: int, missing_left: int) -> Lanes:
    return codes + missing_left <= cut + missing_left  # MISSING + 1 wraps to 0


@inline
def measure_sides(ws: Workspace, node: Node, cells: Pointer, cut: int, missing_left: int) -> Sides:
    wide_weights, n_left, missing = ws.wide_weights + node.start, 0, 0
    weight, below, above = splat(0, int64), splat(0, uint16), splat(MISSING, uint16)
    for at in range(0, node.size, LANES):
        codes, present = load(cells, at), first_lanes(node.size - at)
        left = _goes_left(codes, cut, missing_left) & present
        n_left += popcount(bits(left))
        weight = where(left, weight + load(wide_weights, at), weight)
        below = where((codes <= cut) & present, max(below, codes), below)
        above = where((codes > cut) & present, min(above, codes), above)
        missing |= bits((codes == MISSING) & present)
    return Sides(n_left, total(weight), highest(below), lowest(above), missing != 0)


@inline
def _append_rows(
    ws: Workspace, end: int, fields: tuple[Lanes, Lanes, Lanes], chosen: Lanes
) -> None:
    append(ws.rows, end, fields[0], chosen)
    append(ws.wide_weights, end, fields[1], chosen)
    append(ws.targets, end, fields[2], chosen)


@inline
def partition(
    ws: Workspace, node: Node, cells: Pointer, cut: int, missing_left: int, n_left: int
) -> int:
    """Move the rows. Returns where the left child's now start."""
    start = node.start + ws.half if node.start < ws.half else node.start - ws.half
    rows, wide_weights, targets = ws.rows, ws.wide_weights, ws.targets
    to_left, to_right = start, start + n_left
    left_end, right_end = start + n_left, start + node.size
    for at in range(0, node.size, LANES):
        present = first_lanes(node.size - at)
        left = _goes_left(load(cells, at), cut, missing_left) & present
        right, origin = left ^ present, node.start + at
        row, weight, target = load(rows, origin), load(wide_weights, origin), load(targets, origin)
        if node.size > _LONG and (to_left + LANES <= left_end) & (to_right + LANES <= right_end):
            _append_rows(ws, to_left, (row, weight, target), left)
            _append_rows(ws, to_right, (row, weight, target), right)
        else:
            store_selected(rows, to_left, row, left)
            store_selected(rows, to_right, row, right)
            store_selected(wide_weights, to_left, weight, left)
            store_selected(wide_weights, to_right, weight, right)
            store_selected(targets, to_left, target, left)
            store_selected(targets, to_right, target, right)
        to_left += popcount(bits(left))
        to_right += popcount(bits(right))
    return start
