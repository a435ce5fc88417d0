"""The search of a numeric candidate in a large node.

The range of the node's codes is divided into up to 256 *buckets*, and the cuts between them are
tried. The winning candidate's cut is then refined among the codes of the two buckets beside it.

Buckets are scanned 16 at a time. With a `run` of 0 they lie in order. Otherwise each lane has a run
of that many, one in each vector, so that a running sum is mostly a sum of whole vectors.
"""

from numba import float32, int32, uint16, uint32

from ...structures import BUCKET_BITS, MISSING
from ..compiling import inline, routine
from ..simd.across import highest, lowest, prefix_sum, repeat_last, total
from ..simd.lanes import LANES, convert, lane_numbers, splat, where
from ..simd.masks import bits, first_lanes, leading_zeros, popcount, trailing_zeros
from ..simd.memory import WIDE_LANES, append, lane_numbers_of, lanes_of, load, store, wide
from ..simd.pointers import Pointer, scratch
from .gain import gains, gains_with_missing, keep_better_of_later, no_cuts_like, winning_cut
from .statistics import Statistics, sum_between
from .workspace import HISTOGRAM_PITCH, SPARE_SLOT, Workspace

VERY_FEW = 3  #: Up to this many codes are quicker to sum one by one, under a mask.
_CROWD = 12  # of 16 rows in one bucket, from which it is summed apart
_BATCH = 1024  # rows
_WIDE_VECTORS = WIDE_LANES // LANES
_WIDE_STARTS = sum(1 << vector for vector in range(0, LANES, _WIDE_VECTORS))
Extent = tuple[int, int, int, bool]  #: What `code_range` returns.


@routine
def code_range(cells: Pointer, size: int) -> Extent:
    """The lowest and highest code of a value, log₂ of a bucket's width, and if any is missing."""
    store(cells, size, cells[0])
    low = splat(MISSING, uint16)
    high = after = splat(0, uint16)
    for at in range(0, size, LANES):
        codes = load(cells, at)
        low, high = min(low, codes), max(high, codes)
        after = max(after, codes + 1)  # MISSING wraps to 0
    first, last = lowest(low), highest(after) - 1
    shift = max(0, 64 - leading_zeros(max(last - first, 0)) - BUCKET_BITS)
    return first, last, shift, highest(high) == MISSING


@inline
def add_rows(histogram: Pointer, slots: Pointer, quantised: Pointer, begin: int, end: int) -> None:
    middle = end - ((end - begin) & 3)
    for row in range(begin, middle, 4):
        histogram[slots[row]] += quantised[row]
        histogram[slots[row + 1]] += quantised[row + 1]
        histogram[slots[row + 2]] += quantised[row + 2]
        histogram[slots[row + 3]] += quantised[row + 3]
    for row in range(middle, end):
        histogram[slots[row]] += quantised[row]


@inline
def _fill(ws: Workspace, stats: Statistics, n_buckets: int) -> None:
    """Add each row to its bucket in each statistic."""
    done = 0
    if stats.n_values == 1:  # one 64-bit addition serves the value and the weight
        pairs, done = ws.pair_histogram, 2
        add_rows(pairs, ws.buckets, ws.pairs, 0, stats.size)
        for at in range(0, n_buckets, LANES):
            sums = load(pairs, at)
            store(ws.histogram, at, convert(sums >> 32, int32))
            store(ws.histogram, HISTOGRAM_PITCH + at, convert(sums, int32))
            store(pairs, at, 0)
        store(pairs, SPARE_SLOT, 0)
    for stat in range(done, stats.n_stats):
        quantised = ws.quantised + ws.offset[stat]
        histogram = ws.histogram + stat * HISTOGRAM_PITCH
        add_rows(histogram, ws.buckets, quantised, ws.begin[stat], ws.end[stat])


@inline
def _crowded_bucket(ws: Workspace, size: int) -> int:
    """A bucket that holds most of a sample of the rows, or −1."""
    middle = size // 2
    for guess in (ws.buckets[middle], ws.buckets[middle + 1]):
        if popcount(bits(load(ws.buckets, middle) == guess)) >= _CROWD:
            return guess
    return -1


@routine
def _fill_around(ws: Workspace, stats: Statistics, crowded: int) -> None:
    """As `_fill`, when most rows share a bucket. Each addition to it would wait for the last."""
    slots, others = scratch(_BATCH, uint32), scratch(_BATCH, int32)
    for stat in range(stats.n_stats):
        quantised, end = ws.quantised + ws.offset[stat], ws.end[stat]
        histogram, sums = ws.histogram + stat * HISTOGRAM_PITCH, splat(0, int32)
        for first in range(ws.begin[stat], end, _BATCH):
            count = 0
            for at in range(first, min(first + _BATCH, end), LANES):
                buckets, value = load(ws.buckets, at), load(quantised, at)
                present = first_lanes(end - at)
                apart = (buckets != crowded) & present
                sums = where(apart ^ present, sums + value, sums)
                append(slots, count, convert(buckets, uint32), apart)
                append(others, count, value, apart)
                count += popcount(bits(apart))
            add_rows(histogram, slots, others, 0, count)
        histogram[crowded] = total(sums)


@routine
def fill_buckets(
    ws: Workspace, stats: Statistics, cells: Pointer, extent: Extent, run: int
) -> None:
    """Add each row that is not missing to its bucket of `ws.histogram`."""
    first, last, shift, _ = extent
    buckets, spare = ws.buckets, convert(lane_numbers(), uint16) + SPARE_SLOT
    reciprocal = -(-4096 // run) if run else 0  # to divide by `run`, exactly for every bucket
    for at in range(0, stats.size, LANES):
        codes = load(cells, at)
        slot = (codes - first) >> shift
        if run:
            slot = slot * LANES - (slot * reciprocal >> 12) * (run * LANES - 1)
        store(buckets, at, where(codes == MISSING, spare, slot))
    crowded = _crowded_bucket(ws, stats.size)
    if crowded >= 0:
        _fill_around(ws, stats, crowded)
    else:
        _fill(ws, stats, run * LANES or ((last - first) >> shift) + 1)


@inline
def _accumulate_across(histogram: Pointer, used: int) -> None:
    """Turn buckets that lie in order into running sums, in the vectors that are `used`."""
    running = splat(0, int32)
    while used:
        at = trailing_zeros(used) * LANES
        sums = prefix_sum(load(histogram, at))
        store(histogram, at, sums + running)
        running += repeat_last(sums)
        used &= used - 1


@inline
def _accumulate_down(histogram: Pointer, run: int, step: int) -> None:
    """Turn buckets that lie in runs into running sums, `step` items at a time."""
    totals = splat(0, int32)
    for first in range(0, run * LANES, step):
        for at in range(0, step, LANES):
            totals += load(histogram, first + at)
    running = prefix_sum(totals) - totals
    for first in range(0, run * LANES, step):
        for at in range(0, step, LANES):
            running += load(histogram, first + at)
            store(histogram, first + at, running)


@routine
def _scan(
    ws: Workspace, stats: Statistics, histogram: Pointer, used: int, run: int, incomplete: bool
) -> tuple[float, int]:
    """The best cut after a bucket of `ws.histogram`, which is left empty.

    Bit v of `used` says that vector v may hold something. `histogram` may be `wide`, and `used`
    then has the first vector of each load.
    """
    for stat in range(stats.n_stats):
        if run:
            _accumulate_down(ws.histogram + stat * HISTOGRAM_PITCH, run, lanes_of(histogram))
        else:
            _accumulate_across(ws.histogram + stat * HISTOGRAM_PITCH, used)
    lanes, step = lane_numbers_of(histogram), 1 if run else LANES
    buckets = (lanes & LANES - 1) * max(run, 1) + (lanes >> trailing_zeros(LANES))
    best_cuts = no_cuts_like(lanes)
    while used:
        vector = trailing_zeros(used)
        left, choices = histogram + vector * LANES, (buckets + vector * step) << 1
        gain = gains(ws, stats, left, HISTOGRAM_PITCH)
        best_cuts = keep_better_of_later(best_cuts, gain, choices)
        if incomplete:
            gain = gains_with_missing(ws, stats, left, HISTOGRAM_PITCH, ws.missing, gain)
            best_cuts = keep_better_of_later(best_cuts, gain, choices + 1)
        for stat in range(stats.n_stats):
            store(left, stat * HISTOGRAM_PITCH, 0)
        used &= used - 1
    return winning_cut(best_cuts)


@inline
def best_bucket(
    ws: Workspace, stats: Statistics, used: int, run: int, extent: Extent
) -> tuple[float, int]:
    """`_scan`, with the cut as a code."""
    first, last, shift, incomplete = extent
    if run >= _WIDE_VECTORS > 1:
        gain, choice = _scan(ws, stats, wide(ws.histogram), used & _WIDE_STARTS, run, incomplete)
    else:
        gain, choice = _scan(ws, stats, ws.histogram, used, run, incomplete)
    cut = min(first + (((choice >> 1) + 1) << shift) - 1, last)
    return gain, cut << 1 | choice & 1


@routine
def search_buckets(ws: Workspace, stats: Statistics, cells: Pointer) -> tuple[float, int]:
    """The gain and choice of the best cut between buckets."""
    first, last, shift, incomplete = extent = code_range(cells, stats.size)
    if last < first + (not incomplete):
        return float32(-1), 0
    if incomplete:
        sum_between(ws, stats, cells, MISSING, MISSING, ws.missing, 1)
    n_buckets = ((last - first) >> shift) + 1
    run = (n_buckets + LANES - 1) // LANES
    if run >= _WIDE_VECTORS - 1:
        run += -run % _WIDE_VECTORS
    if n_buckets <= VERY_FEW:
        # Without missing values, no cut has the last code on its left.
        for code in range(first, last + incomplete):
            bucket = ws.histogram + (code - first)
            sum_between(ws, stats, cells, code, code, bucket, HISTOGRAM_PITCH)
    else:
        fill_buckets(ws, stats, cells, extent, run)
    return best_bucket(ws, stats, (1 << run) - 1, run, extent)


@routine
def refine(
    ws: Workspace, stats: Statistics, cells: Pointer, gain: float, choice: int
) -> tuple[float, int]:
    """The best exact cut within the bucket below a winning cut and the next one that has rows."""
    first, last, shift, incomplete = code_range(cells, stats.size)
    if shift == 0:
        return gain, choice
    cut, width = choice >> 1, 1 << shift
    beyond = splat(MISSING, uint16)
    for at in range(0, stats.size, LANES):
        codes = load(cells, at)
        beyond = min(beyond, where(codes > cut, codes, MISSING))
    lower = first + ((cut - first) & -width)
    upper = first + ((min(lowest(beyond), last) - first) & -width)
    top = min(upper + width - 1, last)
    gap = max(upper - lower - width, 0)  # codes between the two buckets, which get no slots

    if incomplete:
        sum_between(ws, stats, cells, MISSING, MISSING, ws.missing, 1)
    sum_between(ws, stats, cells, 0, lower, ws.histogram, HISTOGRAM_PITCH)
    used = 1
    for stat in range(stats.n_stats):
        quantised, end = ws.quantised + ws.offset[stat], ws.end[stat]
        histogram = ws.histogram + stat * HISTOGRAM_PITCH
        for at in range(ws.begin[stat], end, LANES):
            codes = load(cells, at)
            inside = bits((codes > lower) & (codes <= top) & first_lanes(end - at))
            while inside:
                row = at + trailing_zeros(inside)
                slot = cells[row] - lower - gap * (cells[row] > cut)
                histogram[slot] += quantised[row]
                used |= 1 << (slot // LANES)
                inside &= inside - 1
    gain, choice = _scan(ws, stats, ws.histogram, used, 0, incomplete)
    return gain, choice + ((lower + gap * (choice >> 1 >= width)) << 1)
