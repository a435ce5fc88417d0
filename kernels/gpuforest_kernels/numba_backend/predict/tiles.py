"""Copying some rows into a *tile*: float32, by columns, with NaN for a missing cell.

A tile has only the columns that the model uses. For sparse rows it is all zeros between uses, so
that filling and clearing it cost only as much as the stored cells.
"""

import math
from typing import Any, NamedTuple

from numba import float32, int64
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


@by_type
def _as_float32(values: Any) -> Any:
    if isinstance(values.dtype, types.Integer):
        return lambda values: where(values == MISSING, math.nan, convert(values, float32))
    return lambda values: convert(values, float32)


@by_type
def fill(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> Any:
    """Copy the rows from `first` into the tile, and return whether any cell may be missing."""

    def dense(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> bool:
        # Lanes past the last row repeat it. Their offsets are the second sixteen.
        offsets, whole = scratch(32, int64), n_rows - n_rows % LANES
        for lane in range(LANES):
            offsets[lane] = lane * block.row_step
            offsets[LANES + lane] = min(lane, n_rows - whole - 1) * block.row_step
        band, total = n_rows if block.row_step < block.column_step else LANES, splat(0, float32)
        for top in range(0, n_rows, band):
            for column in range(tile.n_columns):
                source = block.values + splits.feature_of[column] * block.column_step
                for row in range(top, top + band, LANES):
                    start = source + (first + row) * block.row_step
                    if block.row_step == 1 and row < whole:
                        values = _as_float32(load(start, 0))
                    else:
                        values = _as_float32(load_at(start, offsets, LANES * (row == whole)))
                    store(tile.values, column * tile.pitch + row, values)
                    total += values
        return bits(total == total) != (1 << LANES) - 1

    def sparse(tile: Any, splits: Any, block: Any, first: Any, n_rows: Any) -> bool:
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
) -> bool:
    """Write the stored cells, or else zeros in their places. Returns whether any is missing."""
    incomplete = False
    for row in range(n_rows):
        for each in range(block.row_start[first + row], block.row_start[first + row + 1]):
            value = block.values[each] if filling else 0.0
            column = column_of[min(block.feature[each], tile.n_features)]
            tile.values[column * tile.pitch + row] = value
            incomplete |= value != value
    return incomplete
