"""The search of a sparse column in a large node, in time proportional to its stored cells.

Those are found by intersecting the column's bitmap with the node's. The histogram is the one that
`histogram` would fill. Every row starts in the bucket of the default code, and those with a stored
cell are moved out of it.
"""

from numba import float32, uint32

from ...structures import MISSING
from ..compact_codes import is_sparse, sparse_column, stored_code
from ..compiling import inline, on_demand, routine
from ..simd.lanes import LANES, lane_numbers, reinterpret
from ..simd.masks import bits, popcount, trailing_zeros
from ..simd.memory import append, load, store
from ..simd.pointers import Pointer, choose
from .histogram import best_bucket, code_range
from .statistics import Statistics
from .workspace import HISTOGRAM_PITCH, SPARE_SLOT, Workspace


@inline
def searches_sparsely(ws: Workspace, size: int, feature: int) -> bool:
    """Whether a candidate is searched from its stored cells, and so is not gathered."""
    if size < ws.sparse_size or (ws.has_categories and ws.categorical[feature]):
        return False
    return is_sparse(ws.sparse, feature)


@inline
def _note_place(ws: Workspace, rows: Pointer, place: int) -> None:
    row = rows[place]
    ws.node_bitmap[row >> 6] |= 1 << (row & 63)
    ws.place_of_row[row] = place


@on_demand
def note_places(ws: Workspace, rows: Pointer, stats: Statistics) -> None:
    """Fill `ws.node_bitmap`, `ws.place_of_row` and `ws.run_of_place`, before a node is searched."""
    for word in range(0, ws.sparse.bitmap_words, LANES):
        store(ws.node_bitmap, word, 0)
    quarter, last = (stats.size + 3) >> 2, stats.size - 1
    for at in range(quarter):  # from afar, since setting bits of one word would wait in turn
        _note_place(ws, rows, at)
        _note_place(ws, rows, at + quarter)
        _note_place(ws, rows, at + 2 * quarter)
        _note_place(ws, rows, min(at + 3 * quarter, last))
    for run in range(0 if stats.n_values else stats.n_sums):
        for at in range(ws.begin[run], ws.end[run], LANES):
            store(ws.run_of_place, at, run)


@routine
def _find_stored(ws: Workspace, feature: int) -> int:
    """List the node's stored cells in `ws.stored_places` and `ws.buckets`. Returns how many.

    So that no branch depends on the bits, the list is first a queue of rows from which to look: the
    first of each word that has a cell, and then the row after each cell that has more in its word.
    """
    column, in_node, count = sparse_column(ws.sparse, feature), ws.node_bitmap, 0
    place_of_row, queue, codes = ws.place_of_row, ws.stored_places, ws.buckets
    for word in range(0, ws.sparse.bitmap_words, LANES):
        with_cells = load(column.bitmap, word) & load(in_node, word) != 0
        append(queue, count, reinterpret(lane_numbers() + word << 6, uint32), with_cells)
        count += popcount(bits(with_cells))
    done = 0
    while done < count:
        first, done = done, count
        for at in range(first, done):
            word, skipped = queue[at] >> 6, queue[at] & 63
            cells = column.bitmap[word] & in_node[word] & -1 << skipped
            row = word << 6 | trailing_zeros(cells)
            queue[count] = row + 1
            count += cells & cells - 1 != 0
            queue[at], codes[at] = place_of_row[row], stored_code(column, row)
    return count


@on_demand
def gather_sparse(ws: Workspace, size: int, feature: int, cells: Pointer) -> None:
    """What `code_matrix.gather` would write for a sparse column."""
    default = sparse_column(ws.sparse, feature).default
    for at in range(0, size, LANES):
        store(cells, at, default)
    for each in range(_find_stored(ws, feature)):
        cells[ws.stored_places[each]] = ws.buckets[each]


@inline
def _slot(code: int, first: int, shift: int) -> int:
    return choose(code == MISSING, SPARE_SLOT, (code - first) >> shift)


@on_demand
def search_sparse(ws: Workspace, stats: Statistics, feature: int) -> tuple[float32, int]:
    """The gain and choice of the best cut between buckets."""
    count, codes = _find_stored(ws, feature), ws.buckets
    if count == 0:
        return float32(-1), 0
    # If no row here has the default, any code will do, since every row is moved.
    default = sparse_column(ws.sparse, feature).default if count < stats.size else codes[0]
    codes[count] = default
    first, last, shift, incomplete = extent = code_range(codes, count + 1)
    if last < first + (not incomplete):
        return float32(-1), 0
    default_slot, n_runs = _slot(default, first, shift), 0 if stats.n_values else stats.n_sums
    for stat in range(stats.n_stats):
        histogram = ws.histogram + stat * HISTOGRAM_PITCH
        histogram[SPARE_SLOT] = 0
        histogram[default_slot] = ws.totals[stat] if stat < stats.n_sums else stats.size
    used = 1 << (default_slot // LANES)
    for each in range(count):
        place, slot = ws.stored_places[each], _slot(codes[each], first, shift)
        used |= 1 << (slot // LANES)
        if n_runs:
            _move(ws, ws.run_of_place[place], ws.quantised[place], default_slot, slot)
        for stat in range(n_runs, stats.n_stats):
            _move(ws, stat, ws.quantised[ws.offset[stat] + place], default_slot, slot)
    for stat in range(stats.n_stats):
        ws.missing[stat] = ws.histogram[stat * HISTOGRAM_PITCH + SPARE_SLOT]
    used &= ~(1 << (SPARE_SLOT // LANES))
    return best_bucket(ws, stats, used, 0, extent)


@inline
def _move(ws: Workspace, stat: int, value: int, origin: int, slot: int) -> None:
    histogram = ws.histogram + stat * HISTOGRAM_PITCH
    histogram[origin] -= value
    histogram[slot] += value
