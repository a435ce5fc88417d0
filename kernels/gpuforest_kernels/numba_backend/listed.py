"""The search of a sparse column in a large node, at the cost of the column's exceptions.

The histogram is the one that `histogram` would fill. Every row starts in the bucket of the usual
code, and the node's exceptions are moved out of it.
"""

from numba import float32, int64

from ..structures import MISSING, SMALL_NODE
from .compiling import inline, routine
from .histogram import best_bucket, code_range
from .lanes import LANES, store
from .spans import Span, choose
from .workspace import HISTOGRAM_PITCH, SPARE_SLOT, Channels, Workspace


@inline
def note_places(ws: Workspace, rows: Span, channels: Channels) -> None:
    """To be called for a node before it is searched."""
    if ws.exceptions.listed and channels.size > SMALL_NODE:
        for at in range(channels.size):
            ws.place_of_row[rows[at]] = at
        for run in range(0 if ws.regression else channels.n_sums):
            for at in range(ws.begin[run], ws.end[run], LANES):
                store(ws.run_of_place, at, run)


@inline
def _list_members(ws: Workspace, rows: Span, size: int, feature: int) -> int:
    """Put the exceptions that are in the node in `ws.members`, and their codes in `ws.buckets`."""
    exceptions, count = ws.exceptions, 0
    place_of_row, members, codes = ws.place_of_row, ws.members, ws.buckets
    for entry in range(exceptions.start[feature], exceptions.start[feature + 1]):
        row = exceptions.row[entry]
        place = min(place_of_row[row], size - 1)  # stale, unless the row is in this node
        members[count], codes[count] = place, exceptions.code[entry]
        count += rows[place] == row
    return count


@routine
def spell_out(ws: Workspace, rows: Span, size: int, feature: int, cells: Span) -> None:
    """What `gather` would write for a column that `searches_list`."""
    for at in range(0, size, LANES):
        store(cells, at, ws.exceptions.usual[feature])
    for each in range(_list_members(ws, rows, size, feature)):
        cells[ws.members[each]] = ws.buckets[each]


@inline
def _slot(code: int, first: int, shift: int) -> int:
    return choose(code == MISSING, SPARE_SLOT, (code - first) >> shift)


@routine
def search_list(ws: Workspace, channels: Channels, rows: Span, feature: int) -> tuple[float, int]:
    """The gain and choice of the best cut between buckets."""
    count, codes = _list_members(ws, rows, channels.size, feature), ws.buckets
    if count == 0:
        return float32(-1), 0
    usual = codes[count] = ws.exceptions.usual[feature]  # which at least half the rows have
    first, last, shift, incomplete = code_range(codes, count + 1)
    if last < first + (not incomplete):
        return float32(-1), 0
    home, n_runs = _slot(usual, first, shift), 0 if ws.regression else channels.n_sums
    for channel in range(channels.n_channels):
        histogram = ws.histogram + channel * HISTOGRAM_PITCH
        histogram[SPARE_SLOT] = 0
        histogram[home] = ws.totals[channel] if channel < channels.n_sums else channels.size
    used = 1 << (home // LANES)
    for each in range(count):
        place, slot = ws.members[each], _slot(codes[each], first, shift)
        used |= 1 << (slot // LANES)
        if n_runs:
            _move(ws, ws.run_of_place[place], ws.amounts[place], home, slot)
        for channel in range(n_runs, channels.n_channels):
            _move(ws, channel, ws.amounts[ws.source[channel] + place], home, slot)
    for channel in range(channels.n_channels):
        ws.missing[channel] = ws.histogram[channel * HISTOGRAM_PITCH + SPARE_SLOT]
    used &= ~(1 << (SPARE_SLOT // LANES))
    return best_bucket(ws, channels, used, int64(0), (first, last, shift, incomplete))


@inline
def _move(ws: Workspace, channel: int, amount: int, origin: int, slot: int) -> None:
    histogram = ws.histogram + channel * HISTOGRAM_PITCH
    histogram[origin] -= amount
    histogram[slot] += amount
