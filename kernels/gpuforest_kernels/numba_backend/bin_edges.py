"""`BinEdges` in one Numba type whatever the table's floats are, so that kernels compile once."""

from typing import NamedTuple

import numpy as np
from numba import float64

from ..structures import Array, BinEdges
from .compiling import inline
from .simd.lanes import Lanes, convert
from .simd.memory import load_at
from .simd.pointers import Pointer, prefetch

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


@inline
def value_at(edges: Edges, place: int) -> float:
    return edges.wide[place] if edges.is_wide else float64(edges.narrow[place])


@inline
def values_at(edges: Edges, places: Pointer) -> Lanes:
    """At sixteen places."""
    if edges.is_wide:
        return load_at(edges.wide, places, 0)
    return convert(load_at(edges.narrow, places, 0), float64)


@inline
def prefetch_value(edges: Edges, place: int) -> None:
    if edges.is_wide:
        prefetch(edges.wide, place)
    else:
        prefetch(edges.narrow, place)
