"""What the formats that store a matrix of numbers have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuforest.io.reading.cells import blank_out, has_infinity, numbers_among
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable


def matrix_table(
    source: str,
    values: Any,
    ids: list[str],
    names: list[str],
    symbols: Sequence[str] | None,
    options: Options,
    **rest: Any,
) -> RawTable:
    """Take over an array, or a CSR or CSC matrix, of floats with a row per sample."""
    if not isinstance(values, np.ndarray):
        values.sum_duplicates()
        blank_out(values.data, options.missing)
        table = RawTable.from_matrix(source, values, ids, names, symbols, **rest)
        if has_infinity(values.data):
            k = np.isinf(values.data).argmax()
            place = values.indptr.searchsorted(k, "right") - 1, values.indices[k]
            i, j = place if values.format == "csr" else place[::-1]
            raise ValueError(f"{table.take([i]).select([j]).dense().place(0, 0)}: it is infinite.")
        if 0 not in numbers_among(options.missing):
            return table
        values = table.labelled().to_numpy().copy()  # Missing zeros cannot stay unstored.
    blank_out(values, options.missing)
    return RawTable.from_matrix(source, values, ids, names, symbols, **rest)
