"""Copying a node's codes for its candidates into `Workspace.cells`, a pitch apart."""

from numba import int32

from ..structures import SMALL_NODE
from .compiling import inline, routine
from .lanes import LANES, lane_numbers, store
from .spans import Span, prefetch, scratch
from .workspace import GROUP, Workspace

_LINE = 32  # codes in a cache line
_ROWS_IN_L1 = 64  # whose cache lines wait there for the next candidates
_ROWS_IN_L2 = 2048


@inline
def pitch_for(size: int) -> int:
    """Room for a node's codes, and a vector more."""
    return (size + 2 * LANES - 1) & -LANES


@inline
def _prefetch_rows(ws: Workspace, rows: Span, begin: int, end: int) -> None:
    """In a matrix laid out by rows, start loading some, if they are short."""
    codes, length = ws.codes, ws.row_step
    if length > 4 * _LINE:
        return
    for column in range(0, length + _LINE - 1, _LINE):
        for at in range(begin, end):
            prefetch(codes, rows[at] * length + min(column, length - 1))


@inline
def prefetch_column(ws: Workspace, rows: Span, size: int, feature: int) -> None:
    """In a matrix laid out by columns, start loading a node's part of one."""
    column = ws.codes + feature * ws.column_step
    if ws.n_rows < size * _LINE:
        for row in range(0, ws.n_rows + _LINE - 1, _LINE):
            prefetch(column, row)
    else:
        for at in range(size):
            prefetch(column, rows[at])


@inline
def searches_list(ws: Workspace, size: int, feature: int) -> bool:
    """Whether a candidate is searched from its exceptions, and so is not gathered."""
    exceptions = ws.exceptions
    if not exceptions.listed or size <= SMALL_NODE or exceptions.usual[feature] < 0:
        return False
    return 2 * (exceptions.start[feature + 1] - exceptions.start[feature]) <= size


@routine
def gather(ws: Workspace, rows: Span, size: int, features: Span, count: int) -> None:
    codes, row_step, column_step, pitch = ws.codes, ws.row_step, ws.column_step, pitch_for(size)
    slots = scratch(GROUP, int32)
    store(slots, 0, lane_numbers())
    if ws.exceptions.listed and size > SMALL_NODE:
        n_candidates, count = count, 0
        for slot in range(n_candidates):
            slots[count] = slot
            count += not searches_list(ws, size, features[slot])

    for first in range(0, size if count else 0, _ROWS_IN_L1):
        stop = min(first + _ROWS_IN_L1, size)
        if ws.far and row_step > column_step and size > _ROWS_IN_L2:
            _prefetch_rows(ws, rows, stop, min(stop + _ROWS_IN_L1, size))
        for each in range(0, count - 3, 4):
            a, b, c, d = slots[each], slots[each + 1], slots[each + 2], slots[each + 3]
            cells_a, column_a = ws.cells + a * pitch, codes + features[a] * column_step
            cells_b, column_b = ws.cells + b * pitch, codes + features[b] * column_step
            cells_c, column_c = ws.cells + c * pitch, codes + features[c] * column_step
            cells_d, column_d = ws.cells + d * pitch, codes + features[d] * column_step
            for at in range(first, stop):
                row = rows[at] * row_step
                cells_a[at], cells_b[at] = column_a[row], column_b[row]
                cells_c[at], cells_d[at] = column_c[row], column_d[row]
        for each in range(count & -4, count):
            a = slots[each]
            cells_a, column_a = ws.cells + a * pitch, codes + features[a] * column_step
            for at in range(first, stop):
                cells_a[at] = column_a[rows[at] * row_step]
