"""Between values and codes: encoding cells, and placing the thresholds of new splits."""

import math

from numba import float64, int32, int64

from ..structures import CATEGORICAL, LEAF, MISSING, Array, Tables, Trees
from .compiling import inline, kernel
from .lanes import LANES, load, splat, store, where
from .spans import Span, choose, prefetch, scratch, spans

# Searches advance together, a step each, so that their cache misses overlap.
_SEARCHES = 64
_NODES = 256
_GRID = 16_384
_FEW_CODES = 32


@inline
def _grid_cell(value: float, lowest: float, scale: float) -> int:
    """It never falls as the value rises. A missing value gets cell 0."""
    place = (value - lowest) * scale
    return int64(place if place > 0 else 0.0)


@inline
def _lay_grid(table: Span, n_codes: int, ranged: int, first_code: Span) -> tuple[float, float]:
    """Spread even cells over a column's values, and note the first code that starts in or after
    each. Returns the lowest value, and the cells to a unit of value.
    """
    n_cells = min(n_codes >> 1, _GRID - 3)
    lowest, highest = float64(table[0]), float64(table[(n_codes << ranged) - 1])
    scale = n_cells / (highest - lowest) if 1e-300 < highest - lowest < 1e300 else 0.0
    lowest = lowest if scale else 0.0
    for cell in range(n_cells + 3):
        first_code[cell] = n_codes
    for code in range(n_codes - 1, -1, -1):
        first_code[_grid_cell(table[code << ranged], lowest, scale)] = code
    for cell in range(n_cells, -1, -1):
        first_code[cell] = min(first_code[cell], first_code[cell + 1])
    return lowest, scale


@inline
def _count_codes(
    values: Span, n_rows: int, table: Span, n_codes: int, codes: Span, row_step: int
) -> None:
    """Encode at least 16 values of a column with few codes, by comparing them with every one."""
    found = scratch(LANES, int32)
    for first in range(0, n_rows, LANES):
        first = min(first, n_rows - LANES)
        some, code = load(values, first), splat(0, int32)
        for each in range(1, n_codes):
            code = where(some >= table[each], code + 1, code)
        store(found, 0, where(some == some, code, MISSING))
        for each in range(LANES):
            codes[(first + each) * row_step] = found[each]


@kernel
def encode(
    column_array: Array, table_arrays: Tables, code_array: Array, row_step: int, column_step: int
) -> None:
    """A grid narrows each value down to a few codes, and bisection does the rest."""
    tables, (n_columns, n_rows) = spans(table_arrays), column_array.shape
    found, first_code = scratch(_SEARCHES, int64), scratch(_GRID, int32)
    for column in range(n_columns):
        table, ranged = tables.values + tables.start[column], tables.ranged[column]
        values, codes = (
            spans(column_array) + column * n_rows,
            spans(code_array) + column * column_step,
        )
        n_codes = tables.n_codes[column]
        if tables.categorical[column] or n_codes == 0:
            for row in range(n_rows):
                codes[row * row_step] = choose(
                    values[row] != values[row], MISSING, int64(values[row])
                )
            continue
        if n_codes <= _FEW_CODES and n_rows >= LANES:
            _count_codes(values, n_rows, table, n_codes, codes, row_step)
            continue
        lowest, scale = _lay_grid(table, n_codes, ranged, first_code)
        for first in range(0, n_rows, _SEARCHES):
            some, count, remaining = values + first, min(_SEARCHES, n_rows - first), 1
            for each in range(count):
                cell = _grid_cell(some[each], lowest, scale)
                code = found[each] = max(first_code[cell] - ranged, 0)
                remaining = max(remaining, first_code[cell + 1] - code)
            for each in range(count):  # so that the widest search stays within the table
                found[each] = min(found[each], n_codes - remaining) << ranged
            while remaining > 1:
                stride = (remaining >> 1) << ranged
                for each in range(count):
                    at = found[each]
                    found[each] = choose(table[at + stride] <= some[each], at + stride, at)
                remaining -= remaining >> 1
            for each in range(count):
                code = choose(some[each] != some[each], MISSING, found[each] >> ranged)
                codes[(first + each) * row_step] = code


@inline
def _search(
    values: Span, places: Span, widths: Span, shifts: Span, wanted: Span, count: int
) -> None:
    """Advance each place, within its width of codes, to the last code at or below its value."""
    open_searches, n_open = scratch(_NODES, int32), count
    for each in range(count):
        open_searches[each] = each
    while n_open:
        count, n_open = n_open, 0
        for turn in range(count):
            each = open_searches[n_open] = open_searches[turn]
            half, shift = widths[each] >> 1, shifts[each]
            further = places[each] + (half << shift)
            place = places[each] = choose(values[further] <= wanted[each], further, places[each])
            width = widths[each] = widths[each] - half
            prefetch(values, place + (width >> 1 << shift))
            n_open += width > 1


@kernel
def place_thresholds(
    tree_arrays: Trees, table_arrays: Tables, cut_array: Array, above_array: Array
) -> None:
    """Give each numeric split its threshold and the cut that matches it.

    On entry a split's cut is the last code on its left, and `above_array` has the first on its
    right. If that is empty, the thresholds are already there and only the cuts are found.
    """
    trees, tables = spans(tree_arrays), spans(table_arrays)
    cuts, above, values = spans(cut_array), spans(above_array), tables.values
    splits, places = scratch(_NODES, int64), scratch(_NODES, int64)
    widths, shifts, wanted = (
        scratch(_NODES, int32),
        scratch(_NODES, int32),
        scratch(_NODES, float64),
    )
    fresh = len(above_array) > 0
    for first in range(0, len(cut_array), _NODES):
        count = 0
        for node in range(first, min(first + _NODES, len(cut_array))):
            splits[count] = node
            count += (trees.feature[node] != LEAF) & (trees.flags[node] & CATEGORICAL == 0)
        for each in range(count):
            node = splits[each]
            column = trees.feature[node]
            shift = shifts[each] = tables.ranged[column]
            place = places[each] = tables.start[column] + (cuts[node] << shift)
            end = min(above[node] if fresh else MISSING, tables.n_codes[column])
            width = widths[each] = end - cuts[node]
            for distance in (0, width >> 1, width):
                prefetch(values, place + (distance << shift))
        for each in range(count):
            node, place, shift = splits[each], places[each], shifts[each]
            if not fresh:
                wanted[each] = trees.value[node]
            elif above[node] == MISSING:
                wanted[each] = math.inf
            else:
                low = float64(values[place + shift])
                high = float64(values[place + (widths[each] << shift)])
                middle = low * 0.5 + high * 0.5
                wanted[each] = middle if low < middle < high else low
        _search(values, places, widths, shifts, wanted, count)
        for each in range(count):
            node, place, shift = splits[each], places[each], shifts[each]
            cuts[node] = (place - tables.start[trees.feature[node]]) >> shift
            if fresh:  # a threshold may not part the values of one code
                trees.value[node] = max(wanted[each], float64(values[place + shift]))
