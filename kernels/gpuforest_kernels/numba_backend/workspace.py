"""One thread's memory for growing trees, and the small records that the steps pass around.

A search never asks what the task is. It adds up *channels*: channel c is the sum of
``amounts[source[c] + i]`` over the node's rows i from ``begin[c]`` to ``end[c]``::

    classification   a channel for each class present: its run of rows, adding weights
    regression       channel 0 adds weighted targets, and channel 1 weights

With ``min_samples_leaf`` above 1, one more channel counts rows.
"""

from typing import NamedTuple

import numpy as np

from ..structures import BUCKET_BITS, SMALL_NODE, Array, Encoded, Rules, Targets
from .exceptions import Exceptions
from .lanes import LANES

GROUP = LANES  #: Candidates are drawn and gathered this many at a time.
#: A channel's histogram holds two buckets at full resolution, then slots for unwanted rows.
SPARE_SLOT = 2 << BUCKET_BITS
HISTOGRAM_PITCH = SPARE_SLOT + LANES
UNITS = 4  #: Vectors of thresholds that the exact search holds in registers at once.


class Node(NamedTuple):
    start: int  # of its rows in `Workspace.rows`, `masters` and `targets`
    size: int
    depth: int
    key: int
    weight: int  # the sum of its master weights


STACK_WORDS = 1 + len(Node._fields)  #: A waiting node's number within its tree, then the node.


class Channels(NamedTuple):
    """What a node's search adds up. The rest is in the workspace."""

    size: int  # rows
    weight: int  # the sum of the 32-bit weights
    n_channels: int
    first_weight: int  # channels from here to `n_sums` add up to the weight
    n_sums: int  # channels other than the count of rows
    n_terms: int  # channels that enter the gain
    criterion: int


class Split(NamedTuple):
    gain: float  # float32; negative if there is no split
    draw: int  # the candidate's place in the order of drawing
    feature: int
    choice: int  # twice the cut, plus 1 if missing values go left; see `categories` for levels


class Workspace(NamedTuple):
    codes: Array
    row_step: int
    column_step: int
    n_rows: int
    n_features: int
    far: bool  # whether the codes are too many to stay in a core's cache
    exceptions: Exceptions
    n_codes: Array
    categorical: Array
    has_categories: bool
    incomplete: bool
    regression: bool
    rules: Rules

    # A node's rows lie side by side, in one half or the other, and a split moves them across.
    half: int
    rows: Array
    masters: Array
    targets: Array
    stack: Array

    # Only if there are exceptions. A place is a row's position within the node being searched.
    place_of_row: Array
    run_of_place: Array
    members: Array  # the places of one column's exceptions

    amounts: Array  # a half each of 32-bit weights, weighted targets and ones
    pairs: Array  # in a large regression node, each row's target << 32 | weight
    begin: Array
    end: Array
    source: Array
    totals: Array
    missing: Array  # the channels of the rows that lack the candidate

    features: Array  # this group of candidates and the next, turn about
    cells: Array  # the node's codes for each candidate of the group
    buckets: Array
    histogram: Array  # all zero between uses
    pair_histogram: Array  # likewise
    unit_cuts: Array
    unit_slots: Array
    left: Array  # the channels on the left of 16 cuts, `UNITS` times
    left_with_missing: Array

    slot_of_level: Array  # all −1 between uses
    levels: Array
    level_sums: Array
    level_keys: Array
    level_order: Array


def flat(matrix: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A matrix's memory as a vector, and its steps along rows and columns."""
    if min(matrix.strides) < 0 or not matrix.flags.aligned:
        matrix = matrix.copy()
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    size = (matrix.shape[0] - 1) * row_step + (matrix.shape[1] - 1) * column_step + 1
    vector = np.lib.stride_tricks.as_strided(matrix, (size,), (matrix.itemsize,))
    return vector, row_step, column_step


def _zeros(size: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, with an item before them and room for a vector after."""
    block: np.ndarray = np.zeros(size + 2 * LANES + 64, dtype)
    return block[(64 - block.ctypes.data % 64) // block.itemsize :]


def allocate(encoded: Encoded, exceptions: Exceptions, targets: Targets, rules: Rules) -> Workspace:
    tables, n_rows = encoded.tables, len(encoded.codes)
    half = (n_rows // LANES + 3) * LANES
    n_channels = max(min(targets.n_classes, n_rows), 2) + 1
    has_categories = bool(tables.categorical.any())
    n_levels = min(int(tables.n_codes[tables.categorical > 0].max(initial=0)) + 1, n_rows)
    n_levels += LANES
    amounts = _zeros(3 * half, np.int32)
    if rules.min_samples_leaf > 1:
        amounts[2 * half :] = 1
    n_units = GROUP * SMALL_NODE // LANES + UNITS
    codes, row_step, column_step = flat(encoded.codes)
    return Workspace(
        codes=codes,
        row_step=row_step,
        column_step=column_step,
        n_rows=n_rows,
        n_features=encoded.codes.shape[1],
        far=encoded.codes.nbytes > 1 << 20,
        exceptions=exceptions,
        n_codes=tables.n_codes,
        categorical=tables.categorical,
        has_categories=has_categories,
        incomplete=encoded.incomplete,
        regression=targets.n_classes == 0,
        rules=rules,
        half=half,
        rows=_zeros(2 * half, np.uint32),
        masters=_zeros(2 * half, np.int64),
        targets=_zeros(2 * half, np.float64),
        stack=np.empty(STACK_WORDS * (n_rows + 1), np.int64),
        place_of_row=_zeros(n_rows * exceptions.listed, np.uint32),
        run_of_place=_zeros(n_rows * exceptions.listed, np.uint16),
        members=_zeros(n_rows * exceptions.listed, np.uint32),
        amounts=amounts,
        pairs=_zeros(0 if targets.n_classes else half, np.int64),
        begin=_zeros(n_channels, np.int32),
        end=_zeros(n_channels, np.int32),
        source=_zeros(n_channels, np.int64),
        totals=_zeros(n_channels, np.int32),
        missing=_zeros(n_channels, np.int32),
        features=_zeros(2 * GROUP, np.int32),
        cells=_zeros(min(GROUP, rules.max_features) * half, np.uint16),
        buckets=_zeros(half, np.uint16),
        histogram=_zeros(n_channels * HISTOGRAM_PITCH, np.int32),
        pair_histogram=_zeros(HISTOGRAM_PITCH, np.int64),
        unit_cuts=_zeros(n_units * LANES, np.uint32),
        unit_slots=_zeros(n_units, np.int32),
        left=_zeros(UNITS * n_channels * LANES, np.int32),
        left_with_missing=_zeros(n_channels * LANES, np.int32),
        slot_of_level=np.full(1 << 16 if has_categories else 0, -1, np.int32),
        levels=_zeros(n_levels, np.int32),
        level_sums=_zeros(n_channels * n_levels, np.int32),
        level_keys=_zeros(n_levels, np.int64),
        level_order=_zeros(n_levels, np.int32),
    )
