"""The search of a numeric candidate in a large node: buckets over its own range, then refined."""

from numba import float32, int32, int64, uint16, uint32

from ..structures import BUCKET_BITS, MISSING
from .channels import sum_between
from .compiling import inline, routine
from .exact import VERY_FEW
from .gain import challenge, gains, gains_with_missing, no_leaders, winner
from .lanes import (
    LANES,
    bits,
    convert,
    first_lanes,
    highest,
    lane_numbers,
    leading_zeros,
    load,
    lowest,
    maximum,
    minimum,
    ones,
    prefix_sum,
    repeat_last,
    selected,
    splat,
    store,
    total,
    trailing_zeros,
    where,
)
from .spans import Span, scratch
from .workspace import HISTOGRAM_PITCH, SPARE_SLOT, Channels, Workspace

_CROWD = 12  # rows of 16
_BATCH = 1024


@routine
def code_range(cells: Span, size: int) -> tuple[int, int, int, bool]:
    """The first and last codes of values, the shift that buckets them, and if any is missing."""
    store(cells, size, cells[0])
    low = splat(MISSING, uint16)
    high = after = splat(0, uint16)
    for at in range(0, size, LANES):
        codes = load(cells, at)
        low, high = minimum(low, codes), maximum(high, codes)
        after = maximum(after, codes + 1)  # MISSING wraps to 0
    first, last = lowest(low), highest(after) - 1
    shift = max(0, 64 - leading_zeros(max(last - first, 0)) - BUCKET_BITS)
    return first, last, shift, highest(high) == MISSING


@inline
def add_rows(histogram: Span, slots: Span, amounts: Span, begin: int, end: int) -> None:
    middle = end - ((end - begin) & 3)
    for row in range(begin, middle, 4):
        histogram[slots[row]] += amounts[row]
        histogram[slots[row + 1]] += amounts[row + 1]
        histogram[slots[row + 2]] += amounts[row + 2]
        histogram[slots[row + 3]] += amounts[row + 3]
    for row in range(middle, end):
        histogram[slots[row]] += amounts[row]


@inline
def _fill(ws: Workspace, channels: Channels, n_buckets: int) -> None:
    """Add each row to its bucket in each channel."""
    done = 0
    if ws.regression:  # one addition serves its two channels
        pairs, done = ws.pair_histogram, 2
        add_rows(pairs, ws.buckets, ws.pairs, 0, channels.size)
        for at in range(0, n_buckets, LANES):
            sums = load(pairs, at)
            store(ws.histogram, at, convert(sums >> 32, int32))
            store(ws.histogram, HISTOGRAM_PITCH + at, convert(sums, int32))
            store(pairs, at, 0)
        store(pairs, SPARE_SLOT, 0)
    for channel in range(done, channels.n_channels):
        amounts = ws.amounts + ws.source[channel]
        histogram = ws.histogram + channel * HISTOGRAM_PITCH
        add_rows(histogram, ws.buckets, amounts, ws.begin[channel], ws.end[channel])


@inline
def _crowded_bucket(ws: Workspace, size: int) -> int:
    """A bucket that holds most of a sample of the rows, or −1."""
    middle = size // 2
    for guess in (ws.buckets[middle], ws.buckets[middle + 1]):
        if ones(bits(load(ws.buckets, middle) == guess)) >= _CROWD:
            return guess
    return -1


@routine
def _fill_around(ws: Workspace, channels: Channels, crowded: int) -> None:
    """As `_fill`, when most rows share a bucket. Adding to it one by one would be a long chain."""
    slots, others = scratch(_BATCH, uint32), scratch(_BATCH, int32)
    for channel in range(channels.n_channels):
        amounts, end = ws.amounts + ws.source[channel], ws.end[channel]
        histogram, sums = ws.histogram + channel * HISTOGRAM_PITCH, splat(0, int32)
        for first in range(ws.begin[channel], end, _BATCH):
            count = 0
            for at in range(first, min(first + _BATCH, end), LANES):
                buckets, amount, present = (
                    load(ws.buckets, at),
                    load(amounts, at),
                    first_lanes(end - at),
                )
                apart = (buckets != crowded) & present
                sums = where(apart ^ present, sums + amount, sums)
                store(slots, count, selected(convert(buckets, uint32), apart))
                store(others, count, selected(amount, apart))
                count += ones(bits(apart))
            add_rows(histogram, slots, others, 0, count)
        histogram[crowded] = total(sums)


@routine
def fill_buckets(
    ws: Workspace, channels: Channels, cells: Span, first: int, shift: int, n_buckets: int, run: int
) -> None:
    """Add each row that is not missing to its bucket of `ws.histogram`.

    Each lane has a `run` of buckets, one in each vector. If that is 0 they lie side by side.
    """
    buckets, spare = ws.buckets, convert(lane_numbers(), uint16) + SPARE_SLOT
    reciprocal = -(-4096 // run) if run else 0  # near enough for every bucket
    for at in range(0, channels.size, LANES):
        codes = load(cells, at)
        slot = (codes - first) >> shift
        if run:
            slot = slot * LANES - (slot * reciprocal >> 12) * (run * LANES - 1)
        store(buckets, at, where(codes == MISSING, spare, slot))
    crowded = _crowded_bucket(ws, channels.size)
    if crowded >= 0:
        _fill_around(ws, channels, crowded)
    else:
        _fill(ws, channels, n_buckets)


@inline
def _accumulate_across(histogram: Span, used: int) -> None:
    running = splat(0, int32)
    while used:
        at = trailing_zeros(used) * LANES
        sums = prefix_sum(load(histogram, at))
        store(histogram, at, sums + running)
        running += repeat_last(sums)
        used &= used - 1


@inline
def _accumulate_down(histogram: Span, run: int) -> None:
    """Adding whole vectors takes far fewer steps than adding along each."""
    totals = splat(0, int32)
    for at in range(0, run * LANES, LANES):
        totals += load(histogram, at)
    running = prefix_sum(totals) - totals
    for at in range(0, run * LANES, LANES):
        running += load(histogram, at)
        store(histogram, at, running)


@routine
def _scan(
    ws: Workspace, channels: Channels, used: int, run: int, incomplete: bool
) -> tuple[float, int]:
    """The best cut after a bucket of the histogram, which is left empty.

    Bit v of `used` says that vector v may hold something. `run` is as for `fill_buckets`.
    """
    for channel in range(channels.n_channels):
        if run:
            _accumulate_down(ws.histogram + channel * HISTOGRAM_PITCH, run)
        else:
            _accumulate_across(ws.histogram + channel * HISTOGRAM_PITCH, used)
    leaders, lanes, step = no_leaders(), lane_numbers() * max(run, 1), 1 if run else LANES
    while used:
        vector = trailing_zeros(used)
        left, choices = ws.histogram + vector * LANES, (lanes + vector * step) << 1
        leaders = challenge(leaders, gains(ws, channels, left, HISTOGRAM_PITCH), choices)
        if incomplete:
            gain = gains_with_missing(ws, channels, left, HISTOGRAM_PITCH)
            leaders = challenge(leaders, gain, choices + 1)
        for channel in range(channels.n_channels):
            store(left, channel * HISTOGRAM_PITCH, 0)
        used &= used - 1
    return winner(leaders)


@inline
def best_bucket(
    ws: Workspace, channels: Channels, used: int, run: int, extent: tuple[int, int, int, bool]
) -> tuple[float, int]:
    """`_scan`, with the cut as a code. `extent` is the `code_range` that was bucketed."""
    first, last, shift, incomplete = extent
    gain, choice = _scan(ws, channels, used, run, incomplete)
    cut = min(first + (((choice >> 1) + 1) << shift) - 1, last)
    return gain, cut << 1 | choice & 1


@routine
def search_buckets(ws: Workspace, channels: Channels, cells: Span) -> tuple[float, int]:
    """The gain and choice of the best cut between buckets."""
    first, last, shift, incomplete = code_range(cells, channels.size)
    if last < first + (not incomplete):
        return float32(-1), 0
    if incomplete:
        sum_between(ws, channels, cells, MISSING, MISSING, ws.missing, 1)
    n_buckets = ((last - first) >> shift) + 1
    run = (n_buckets + LANES - 1) // LANES
    if n_buckets <= VERY_FEW:
        # Without missing values, no cut has the last code on its left.
        for code in range(first, last + incomplete):
            sum_between(
                ws, channels, cells, code, code, ws.histogram + (code - first), HISTOGRAM_PITCH
            )
    else:
        fill_buckets(ws, channels, cells, first, shift, n_buckets, run)
    return best_bucket(ws, channels, (1 << run) - 1, run, (first, last, shift, incomplete))


@routine
def refine(
    ws: Workspace, channels: Channels, cells: Span, gain: float, choice: int
) -> tuple[float, int]:
    """The best exact cut within the bucket below a winning cut and the next one that has rows."""
    first, last, shift, incomplete = code_range(cells, channels.size)
    if shift == 0:
        return gain, choice
    cut, width = choice >> 1, 1 << shift
    beyond = splat(MISSING, uint16)
    for at in range(0, channels.size, LANES):
        codes = load(cells, at)
        beyond = minimum(beyond, where(codes > cut, codes, MISSING))
    lower = first + ((cut - first) & -width)
    upper = first + ((min(lowest(beyond), last) - first) & -width)
    top = min(upper + width - 1, last)
    gap = max(upper - lower - width, 0)  # codes between the two buckets, which get no slots

    if incomplete:
        sum_between(ws, channels, cells, MISSING, MISSING, ws.missing, 1)
    sum_between(ws, channels, cells, 0, lower, ws.histogram, HISTOGRAM_PITCH)
    used = 1
    for channel in range(channels.n_channels):
        amounts, end = ws.amounts + ws.source[channel], ws.end[channel]
        histogram = ws.histogram + channel * HISTOGRAM_PITCH
        for at in range(ws.begin[channel], end, LANES):
            codes = load(cells, at)
            inside = bits((codes > lower) & (codes <= top) & first_lanes(end - at))
            while inside:
                row = at + trailing_zeros(inside)
                slot = cells[row] - lower - gap * (cells[row] > cut)
                histogram[slot] += amounts[row]
                used |= 1 << (slot // LANES)
                inside &= inside - 1
    gain, choice = _scan(ws, channels, used, int64(0), incomplete)
    return gain, choice + ((lower + gap * (choice >> 1 >= width)) << 1)
