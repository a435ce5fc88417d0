"""Copying some rows into a *tile*: float32, by columns, with NaN for a missing cell.

A tile has only the columns that the model uses. For sparse rows it is all zeros between uses, so
that filling and clearing it cost only as much as the stored cells.
"""

import math
from typing import Any, NamedTuple

from numba import float32, float64, int64
from numba.core import types

from ...structures import MISSING, Array
from ..compiling import by_type, inline
from ..simd.lanes import LANES, convert, splat, where
from ..simd.masks import bits
from ..simd.memory import load, load_at, store
from ..simd.pointers import Pointer, scratch
from .blocks import CsrBlock


class Tile(NamedTuple):
    values: Array  # float32[columns + 1, pitch]
    pitch: int
    n_rows: int  # that it takes at a time
    n_columns: int
    n_features: int  # no feature from this one on is used


class Filled(NamedTuple):
    incomplete: bool  # whether any cell may be missing
    rounded: bool  # whether any differs from the value that it stands for


@by_type
def _rounded_lanes(cells: Any, values: Any) -> Any:
    """A bit for each of the `cells` that its float32 differs from. NaN differs from nothing."""
    if cells.dtype != float64:
        return lambda cells, values: 0
    return lambda cells, values: bits(convert(values, float64) != cells)


@by_type
def _as_float32(values: Any) -> Any:
    if isinstance(values.dtype, types.Integer):
        return lambda values: where(values == MISSING, math.nan, convert(values, float32))
    return lambda values: convert(values, float32)


@by_type
def fill(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> Any:
    """Copy the rows from `first` into the tile, and return what `Filled` says of them."""

    def dense(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> Filled:
        # Lanes past the last row repeat it. Their offsets are the second sixteen.
        offsets, whole = scratch(32, int64), n_rows - n_rows % LANES
        for lane in range(LANES):
            offsets[lane] = lane * block.row_step
            offsets[LANES + lane] = min(lane, n_rows - whole - 1) * block.row_step
        band, total = n_rows if block.row_step < block.column_step else LANES, splat(0, float32)
        rounded = 0
        for top in range(0, n_rows, band):
            for column in range(tile.n_columns):
                source = block.values + splits.feature_of[column] * block.column_step
                for row in range(top, top + band, LANES):
                    start = source + (first + row) * block.row_step
                    if block.row_step == 1 and row < whole:
                        cells = load(start, 0)
                    else:
                        cells = load_at(start, offsets, LANES * (row == whole))
                    values = _as_float32(cells)
                    rounded |= _rounded_lanes(cells, values)
                    store(tile.values, column * tile.pitch + row, values)
                    total += values
        return Filled(bits(total == total) != (1 << LANES) - 1, rounded != 0)

    def sparse(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> Filled:
        return _scatter(tile, splits.column_of, block, first, n_rows, True)

    return sparse if block.instance_class is CsrBlock else dense


@by_type
def clear(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> Any:
    """Make the tile ready for the next `fill`."""

    def sparse(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> None:
        size = (tile.n_columns + 1) * tile.pitch
        if size > LANES * (block.row_start[first + n_rows] - block.row_start[first]):
            _scatter(tile, splits.column_of, block, first, n_rows, False)
            return
        for each in range(0, size, LANES):
            store(tile.values, each, 0)

    def dense(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> None:
        pass

    return sparse if block.instance_class is CsrBlock else dense


@inline
def _scatter(
    tile: Tile, column_of: Pointer, block: CsrBlock, first: int, n_rows: int, filling: bool
) -> Filled:
    """Write the stored cells, or else zeros in their places."""
    incomplete = rounded = False
    for row in range(n_rows):
        for each in range(block.row_start[first + row], block.row_start[first + row + 1]):
            value = block.values[each] if filling else 0.0
            column = column_of[min(block.feature[each], tile.n_features)]
            tile.values[column * tile.pitch + row] = value
            incomplete |= value != value
            rounded |= abs(float32(value) - value) > 0
    return Filled(incomplete, rounded)
