"""Copying some rows into a *tile*: float32, by columns, with NaN for a missing cell.

A tile has only the columns that the model uses. For sparse rows it is all zeros between uses, so
that filling and clearing it cost only as much as the stored cells.
"""

import math
from typing import Any, NamedTuple

from numba import float32, int64, types
from numba.extending import overload

from ...structures import MISSING, Array
from ..compiling import inline
from ..lanes import LANES, Lanes, bits, convert, load, splat, store, where
from ..picking import pick
from ..spans import Span, scratch
from ..walking import Cells
from .track import Track

_INLINE = {"forceinline": True, "_nrt": False, "error_model": "numpy"}


class Stored(NamedTuple):
    """Some rows of a sparse matrix, in which no cell is stored twice."""

    values: Array  # float64[cells]
    feature: Array  # uint32[cells]
    row_start: Array  # int64[n_rows + 1]
    n_rows: int


class Tile(NamedTuple):
    values: Array  # float32[columns + 1, pitch]
    pitch: int
    n_rows: int  # that it takes at a time
    n_columns: int
    n_features: int  # from which no column is used


def fill(tile: Tile, track: Track, cells: Cells | Stored, first: int, n_rows: int) -> bool:
    """Compiled only. Copy the rows from `first`, and say whether any cell may be missing."""
    raise NotImplementedError


def clear(tile: Tile, track: Track, cells: Cells | Stored, first: int, n_rows: int) -> None:
    """Compiled only. Make the tile ready for the next `fill`."""
    raise NotImplementedError


def cell(cells: Cells | Stored, row: int, feature: int) -> float:
    """Compiled only. One cell, in full."""
    raise NotImplementedError


def _narrowed(values: Lanes) -> Lanes:
    """Compiled only, for codes or numbers."""
    raise NotImplementedError


@overload(_narrowed, jit_options=_INLINE)
def _compile_narrowed(values: Any) -> Any:
    def of_codes(values: Any) -> Lanes:
        return where(values == MISSING, math.nan, convert(values, float32))

    def of_numbers(values: Any) -> Lanes:
        return convert(values, float32)

    return of_codes if isinstance(values.dtype, types.Integer) else of_numbers


@overload(fill, jit_options=_INLINE)
def _compile_fill(tile: Any, track: Any, cells: Any, first: Any, n_rows: Any) -> Any:
    def dense(tile: Any, track: Any, cells: Any, first: Any, n_rows: Any) -> bool:
        # Lanes past the last row repeat it. Their offsets are the second sixteen.
        offsets, whole = scratch(32, int64), n_rows - n_rows % LANES
        for lane in range(LANES):
            offsets[lane] = lane * cells.row_step
            offsets[LANES + lane] = min(lane, n_rows - whole - 1) * cells.row_step
        band, total = n_rows if cells.row_step < cells.column_step else LANES, splat(0, float32)
        for top in range(0, n_rows, band):
            for column in range(tile.n_columns):
                source = cells.values + track.feature_of[column] * cells.column_step
                for row in range(top, top + band, LANES):
                    start = source + (first + row) * cells.row_step
                    if cells.row_step == 1 and row < whole:
                        values = _narrowed(load(start, 0))
                    else:
                        values = _narrowed(pick(start, offsets, LANES * (row == whole)))
                    store(tile.values, column * tile.pitch + row, values)
                    total += values
        return bits(total == total) != (1 << LANES) - 1

    def sparse(tile: Any, track: Any, cells: Any, first: Any, n_rows: Any) -> bool:
        return _scatter(tile, track.column_of, cells, first, n_rows, True)

    return sparse if cells.instance_class is Stored else dense


@overload(clear, jit_options=_INLINE)
def _compile_clear(tile: Any, track: Any, cells: Any, first: Any, n_rows: Any) -> Any:
    def dense(tile: Any, track: Any, cells: Any, first: Any, n_rows: Any) -> None:
        pass

    def sparse(tile: Any, track: Any, cells: Any, first: Any, n_rows: Any) -> None:
        size = (tile.n_columns + 1) * tile.pitch
        if size > LANES * (cells.row_start[first + n_rows] - cells.row_start[first]):
            _scatter(tile, track.column_of, cells, first, n_rows, False)
            return
        for each in range(0, size, LANES):
            store(tile.values, each, 0)

    return sparse if cells.instance_class is Stored else dense


@overload(cell, jit_options=_INLINE)
def _compile_cell(cells: Any, row: Any, feature: Any) -> Any:
    def dense(cells: Any, row: Any, feature: Any) -> float:
        return cells.values[row * cells.row_step + feature * cells.column_step]

    def sparse(cells: Any, row: Any, feature: Any) -> float:
        for each in range(cells.row_start[row], cells.row_start[row + 1]):
            if cells.feature[each] == feature:
                return cells.values[each]
        return 0.0

    return sparse if cells.instance_class is Stored else dense


@inline
def _scatter(
    tile: Tile, column_of: Span, cells: Stored, first: int, n_rows: int, filling: bool
) -> bool:
    incomplete = False
    for row in range(n_rows):
        for each in range(cells.row_start[first + row], cells.row_start[first + row + 1]):
            value = cells.values[each] if filling else 0.0
            column = column_of[min(cells.feature[each], tile.n_features)]
            tile.values[column * tile.pitch + row] = value
            incomplete |= value != value
    return incomplete
