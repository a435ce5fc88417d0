"""The compiled ways to read a `CodeMatrix`. Compact ones are left to `compact_codes`."""

from typing import NamedTuple

import numpy as np
from numba import int32

from ..code_matrix import CodeMatrix
from ..compact_codes import CompactCodes
from ..structures import Array
from . import compact_codes
from .compact_codes import NO_COLUMNS, Columns
from .compiling import inline, on_demand, read_only
from .simd.lanes import LANES, Lanes, SameLanes, convert
from .simd.masks import popcount, trailing_zeros
from .simd.memory import load, load_at, store
from .simd.pointers import Pointer, flat, prefetch, scratch

_LINE = 32  # codes in a cache line
_ROWS_IN_L1 = 64  # rows whose cache lines stay there from one column to the next
_ROWS_IN_L2 = 2048
_CACHE_BYTES = 1 << 20
_NO_CODES = read_only(np.empty(0, np.uint16))


class Codes(NamedTuple):
    """A `CodeMatrix` as kernels take it."""

    is_compact: bool
    compact: Columns
    dense: Array
    row_step: int
    column_step: int
    n_rows: int
    is_small: bool  # whether it is dense, and 32 bits can number its cells
    # One of these is set if the matrix is too large to stay in a core's cache.
    prefetch_rows: bool
    prefetch_columns: bool


def for_kernels(matrix: CodeMatrix) -> Codes:
    n_rows, large = matrix.shape[0], matrix.nbytes > _CACHE_BYTES
    if isinstance(matrix, CompactCodes):
        return Codes(
            True, compact_codes.for_kernels(matrix), _NO_CODES, 1, 0, n_rows, False, False, large
        )
    dense, row_step, column_step = flat(matrix.gather())
    is_small, short_rows = len(dense) < 2**31, column_step < row_step <= 4 * _LINE
    prefetching = large and short_rows, large and row_step == 1
    return Codes(False, NO_COLUMNS, dense, row_step, column_step, n_rows, is_small, *prefetching)


@inline
def locate(codes: Codes, row: int) -> int:
    """A row, or lanes of rows, in the form that `at` and `gather_in_lanes` take."""
    return row * codes.row_step


@inline
def at(codes: Codes, located_row: int, column: int) -> int:
    if codes.is_compact:
        return compact_codes.at(codes.compact, located_row, column)
    return codes.dense[located_row + column * codes.column_step]


@on_demand
def _at_each(codes: Codes, rows: SameLanes, columns: Lanes) -> SameLanes:
    found = scratch(LANES, int32)
    for lane in range(LANES):
        found[lane] = at(codes, locate(codes, rows[lane]), columns[lane])
    return load(found, 0)


@inline
def at_lanes(codes: Codes, rows: Lanes, columns: Lanes) -> Lanes:
    """The code of a cell in each lane. All are int32."""
    if not codes.is_small:
        return _at_each(codes, rows, columns)
    places = scratch(LANES, int32)
    store(places, 0, rows * codes.row_step + columns * codes.column_step)
    return convert(load_at(codes.dense, places, 0), int32)


@inline
def prefetch_column(codes: Codes, rows: Pointer, size: int, column: int) -> None:
    """Start loading what `gather` will read of a column, if `Codes.prefetch_columns`."""
    own = codes.dense + column * codes.column_step
    if codes.is_compact:
        compact_codes.prefetch_column(codes.compact, rows, size, column)
    elif codes.n_rows < size * _LINE:
        for row in range(0, codes.n_rows + _LINE - 1, _LINE):
            prefetch(own, row)
    else:
        for each in range(size):
            prefetch(own, rows[each])


@inline
def gather(
    codes: Codes, rows: Pointer, size: int, columns: Pointer, slots: int, out: Pointer, pitch: int
) -> None:
    """Set ``out[s * pitch + i]`` to the code of ``rows[i]`` in ``columns[s]``.

    This is done for each i below `size`, and each s whose bit is set in `slots`.
    """
    while codes.is_compact and slots:
        slot, slots = trailing_zeros(slots), slots & slots - 1
        compact_codes.gather(codes.compact, rows, size, columns[slot], out + slot * pitch)
    dense, row_step, column_step = codes.dense, codes.row_step, codes.column_step
    for first in range(0, size if slots else 0, _ROWS_IN_L1):
        stop = min(first + _ROWS_IN_L1, size)
        if codes.prefetch_rows and size > _ROWS_IN_L2:
            for column in range(0, row_step + _LINE - 1, _LINE):
                for each in range(stop, min(stop + _ROWS_IN_L1, size)):
                    prefetch(dense, rows[each] * row_step + min(column, row_step - 1))
        rest = slots
        for _ in range(popcount(slots) >> 2):  # four columns share the work of finding a row
            a, rest = trailing_zeros(rest), rest & rest - 1
            b, rest = trailing_zeros(rest), rest & rest - 1
            c, rest = trailing_zeros(rest), rest & rest - 1
            d, rest = trailing_zeros(rest), rest & rest - 1
            out_a, column_a = out + a * pitch, dense + columns[a] * column_step
            out_b, column_b = out + b * pitch, dense + columns[b] * column_step
            out_c, column_c = out + c * pitch, dense + columns[c] * column_step
            out_d, column_d = out + d * pitch, dense + columns[d] * column_step
            for each in range(first, stop):
                row = rows[each] * row_step
                out_a[each], out_b[each] = column_a[row], column_b[row]
                out_c[each], out_d[each] = column_c[row], column_d[row]
        while rest:
            a, rest = trailing_zeros(rest), rest & rest - 1
            out_a, column_a = out + a * pitch, dense + columns[a] * column_step
            for each in range(first, stop):
                out_a[each] = column_a[rows[each] * row_step]


@inline
def gather_in_lanes(codes: Codes, rows: Pointer, size: int, columns: Lanes, out: Pointer) -> None:
    """A `gather` of `is_small` codes, as int32, with located rows and a column for each lane."""
    column, places = columns * codes.column_step, scratch(LANES, int32)
    for each in range(size):
        store(places, 0, rows[each] + column)
        out[each] = convert(load_at(codes.dense, places, 0), int32)
