"""The compiled ways to read `CompactCodes`, whose module defines the words and the layouts."""

from typing import NamedTuple

import numpy as np
from numba import int32, int64, uint16, uint32

from .. import compact_codes as form
from ..compact_codes import BITS_MASK, DEFAULT_SHIFT, SPARSE, START_SHIFT, CompactCodes
from ..structures import MISSING, Array
from .compiling import inline, on_demand, read_only
from .simd.lanes import LANES, convert, reinterpret, where
from .simd.masks import bits, first_lanes, popcount, trailing_zeros
from .simd.memory import load, load_at, store
from .simd.pointers import Pointer, choose, prefetch, recast, scratch

_LINE = 8  # words in a cache line
_MOST_PREFETCHES = 128  # for one column


class Columns(NamedTuple):
    """`CompactCodes` as kernels take it."""

    layout: Array
    words: Array  # int64
    bitmap_words: int
    head_words: int


class SparseColumn(NamedTuple):
    bitmap: Pointer
    before: Pointer
    stored: Pointer
    default: int


def for_kernels(codes: CompactCodes) -> Columns:
    layout, words = np.ascontiguousarray(codes.layout), codes.words.view(np.int64)
    sizes = form.bitmap_words(codes.n_rows), form.head_words(codes.n_rows)
    return Columns(read_only(layout), read_only(words), *sizes)


NO_COLUMNS = for_kernels(CompactCodes(0, np.empty(0, np.int64), np.empty(0, np.uint64)))


@inline
def is_sparse(columns: Columns, column: int) -> bool:
    return columns.layout[column] & BITS_MASK == SPARSE


@inline
def sparse_column(columns: Columns, column: int) -> SparseColumn:
    layout = columns.layout[column]
    bitmap = columns.words + (layout >> START_SHIFT)
    before = recast(bitmap + columns.bitmap_words, uint32)
    stored = recast(bitmap + columns.head_words, uint16)
    return SparseColumn(bitmap, before, stored, layout >> DEFAULT_SHIFT & 0xFFFF)


@inline
def stored_code(column: SparseColumn, row: int) -> int:
    """The code of a row whose bit is set."""
    up_to_row = popcount(column.bitmap[row >> 6] << (63 - (row & 63)))
    return column.stored[column.before[row >> 6] + up_to_row - 1]


@inline
def at(columns: Columns, row: int, column: int) -> int:
    layout = columns.layout[column]
    width = layout & BITS_MASK
    place, ones = row * width, (1 << width) - 1
    item = columns.words[(layout >> START_SHIFT) + (place >> 6)] >> (place & 63) & ones
    if width != SPARSE:
        return choose(item == ones, MISSING, item)
    own = sparse_column(columns, column)
    return stored_code(own, row) if item else own.default


@on_demand
def gather(columns: Columns, rows: Pointer, size: int, column: int, out: Pointer) -> None:
    """Set ``out[i]`` to the code of ``rows[i]``. Both have room for a last vector to overhang."""
    layout = columns.layout[column]
    items, width = recast(columns.words + (layout >> START_SHIFT), int32), layout & BITS_MASK
    log_width, ones, places = trailing_zeros(width), (1 << width) - 1, scratch(LANES, int32)
    for first in range(0, size, LANES):
        present = first_lanes(size - first)
        some = where(present, reinterpret(load(rows, first), int32), 0)
        store(places, 0, some >> (5 - log_width))
        codes = load_at(items, places, 0) >> (some << log_width & 31) & ones
        if width != SPARSE:
            store(out, first, convert(where(codes == ones, MISSING, codes), uint16))
            continue
        own, stored = sparse_column(columns, column), bits((codes == 1) & present)
        store(out, first, own.default)
        while stored:
            each, stored = first + trailing_zeros(stored), stored & stored - 1
            out[each] = stored_code(own, rows[each])


@on_demand
def prefetch_column(columns: Columns, rows: Pointer, size: int, column: int) -> None:
    """Start loading the first of what `gather` will read."""
    layout = columns.layout[column]
    words, width = columns.words + (layout >> START_SHIFT), layout & BITS_MASK
    n_lines = columns.bitmap_words * width // _LINE + 2
    if n_lines <= size:
        for line in range(min(n_lines, _MOST_PREFETCHES)):
            prefetch(words, line * _LINE)
    else:
        for each in range(min(size, _MOST_PREFETCHES)):
            prefetch(words, int64(rows[each]) * width >> 6)
