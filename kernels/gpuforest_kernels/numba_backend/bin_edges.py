"""`BinEdges` in one Numba type whatever the table's floats are, so that kernels compile once."""

from typing import NamedTuple

import numpy as np
from numba import float64, int64

from ..structures import Array, BinEdges
from .compiling import inline
from .simd.lanes import LANES, Lanes, convert
from .simd.memory import load_at, store
from .simd.pointers import Pointer, scratch

_NO_NARROW, _NO_WIDE = np.empty(0, np.float32), np.empty(0)


class Edges(NamedTuple):
    narrow: Array  # the values if they are float32, and otherwise empty
    wide: Array
    is_wide: bool
    start: Array
    n_codes: Array
    ranged: Array


def for_kernels(edges: BinEdges) -> Edges:
    is_wide = edges.values.dtype == np.float64
    narrow, wide = (_NO_NARROW, edges.values) if is_wide else (edges.values, _NO_WIDE)
    return Edges(narrow, wide, is_wide, edges.start, edges.n_codes, edges.ranged)


class Column(NamedTuple):
    """Where the edges of each lane's feature are. Both are int64."""

    start: Lanes
    ranged: Lanes


@inline
def columns_of(edges: Edges, features: Pointer) -> Column:
    """For sixteen features."""
    ranged = convert(load_at(edges.ranged, features, 0), int64)
    return Column(load_at(edges.start, features, 0), ranged)


@inline
def lowest_value(edges: Edges, column: Column, codes: Lanes) -> Lanes:
    """The value at which each lane's code starts, as float64."""
    places = scratch(LANES, int64)
    store(places, 0, column.start + (convert(codes, int64) << column.ranged))
    if edges.is_wide:
        return load_at(edges.wide, places, 0)
    return convert(load_at(edges.narrow, places, 0), float64)


@inline
def highest_value(edges: Edges, column: Column, codes: Lanes) -> Lanes:
    return lowest_value(edges, Column(column.start + column.ranged, column.ranged), codes)
