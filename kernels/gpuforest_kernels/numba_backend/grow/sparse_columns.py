"""The columns that `sparse_search` can take: those in which most rows have one *default* code.

Compact codes already hold them in the form that it needs. Among dense codes they are found here,
and copied into that form.
"""

import numpy as np
from numba import int32, uint16, uint32

from ...compact_codes import (
    SPARE_WORDS,
    SPARSE,
    START_SHIFT,
    CompactCodes,
    layout_of,
    sparse_words,
)
from ...host import HostBackend
from ...structures import Array, EncodedFeatures
from ...trees import starts
from ..compact_codes import NO_COLUMNS, Columns, for_kernels
from ..compiling import kernel
from ..simd.lanes import LANES, convert
from ..simd.masks import bits, trailing_zeros
from ..simd.memory import load
from ..simd.pointers import flat, pointers, recast

_SAMPLE = 128  # rows, from which sparse columns are recognised
_FEW_STORED = 16  # of those rows, in most columns of a table that is worth it
_MOST_STORED = 40  # in any column that is then taken
_SCANS_PER_GATHER = 4  # Copying a column takes a fraction of the time of gathering it.


def find_sparse_columns(host: HostBackend, encoded: EncodedFeatures, n_gathers: int) -> Columns:
    """For growth that will read about `n_gathers` whole columns' worth of cells.

    Only the sparse columns of the result may be read. If there are none, it is `NO_COLUMNS`.
    """
    codes = encoded.codes
    if isinstance(codes, CompactCodes):
        return for_kernels(codes)
    n_rows, n_features = codes.shape
    if n_rows < 8 * _SAMPLE or _SCANS_PER_GATHER * n_gathers < n_features:
        return NO_COLUMNS
    sample = codes.gather(slice(None, None, n_rows // _SAMPLE))[:_SAMPLE]
    middle = np.sort(sample[:: _SAMPLE // 4 - 1], axis=0)[2].astype(np.int32)
    n_stored = (sample != middle).sum(axis=0, dtype=np.uint8)
    is_sparse = (n_stored <= _MOST_STORED) & (encoded.bin_edges.categorical == 0)
    # Unless most columns are sparse, the others' cache lines are loaded anyway.
    if 2 * np.count_nonzero(is_sparse & (n_stored <= _FEW_STORED)) <= n_features:
        return NO_COLUMNS
    default = np.where(is_sparse, middle, -1)

    def scan(into: Columns) -> np.ndarray:
        def scan_some(piece: range) -> None:
            own = slice(piece.start, piece.stop)
            block, part = codes.gather(columns=own), into._replace(layout=into.layout[own])
            _scan(*flat(block), block.shape, default[own], part, sizes[own])

        sizes = np.zeros(n_features, np.int64)
        host.map(scan_some, host.pieces(n_features, 2 * LANES))
        return sizes

    start = starts(sparse_words(n_rows, scan(NO_COLUMNS)) * is_sparse)
    layout = layout_of(start[:-1], SPARSE, middle) * is_sparse
    found = for_kernels(CompactCodes(n_rows, layout, np.zeros(start[-1] + SPARE_WORDS, np.uint64)))
    scan(found)
    return found


@kernel
def _scan(
    code_array: Array,
    row_step: int,
    column_step: int,
    shape: tuple[int, int],
    default_array: Array,
    column_arrays: Columns,
    size_array: Array,
) -> None:
    """Count the cells to store in each column whose default is not −1. Given words, store them.

    The block is read in lines: its rows or its columns, whichever are contiguous.
    """
    defaults, into, sizes = pointers(default_array), pointers(column_arrays), pointers(size_array)
    by_rows = column_step == 1
    (n_lines, stop), step = (shape, row_step) if by_rows else ((shape[1], shape[0]), column_step)
    for line in range(n_lines):
        codes = pointers(code_array) + line * step
        if not by_rows and defaults[line] < 0:
            continue
        for at in range(0, stop, LANES):
            stored = (1 << min(stop - at, LANES)) - 1
            if at + LANES <= stop and by_rows:
                default = load(defaults, at)
                stored = bits((convert(load(codes, at), int32) != default) & (default >= 0))
            elif at + LANES <= stop:
                stored = bits(load(codes, at) != defaults[line])
            while stored:
                place = at + trailing_zeros(stored)
                row, column = (line, place) if by_rows else (place, line)
                stored &= stored - 1
                if defaults[column] < 0 or codes[place] == defaults[column]:
                    continue
                if into.head_words:
                    bitmap = into.words + (into.layout[column] >> START_SHIFT)
                    if bitmap[row >> 6] == 0:  # an empty word's count is never read
                        recast(bitmap + into.bitmap_words, uint32)[row >> 6] = sizes[column]
                    bitmap[row >> 6] |= 1 << (row & 63)
                    recast(bitmap + into.head_words, uint16)[sizes[column]] = codes[place]
                sizes[column] += 1
