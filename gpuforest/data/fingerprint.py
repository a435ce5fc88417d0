"""A hash of a table's cells, in integer arithmetic that NumPy and CuPy do alike.

A column's checksum is the sum, modulo 2**64, of each cell's float64 bits times an odd key for its
row. Sums can be taken tile by tile in any order, and changing one cell always changes its sum.
Only the checksums leave the device. It guards against mix-ups, not against forgery.
"""

import hashlib
import json
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from gpuforest_kernels.subnormals import comparable

from gpuforest.data.device import to_host
from gpuforest.data.schema import Schema

# Cells in a tile: within a core's cache on the host, enough to fill the card on a device.
HOST_TILE = 1 << 17
DEVICE_TILE = 1 << 23


def _row_keys(n_rows: int) -> np.ndarray:
    # NumPy keeps a bit generator's raw stream the same from release to release.
    keys = np.random.PCG64(0).random_raw(n_rows)
    keys |= np.uint64(1)
    return keys


_FIRST_KEYS = _row_keys(1 << 12)  # for a small table, seeding would take longer than hashing


class Checksums:
    """A checksum for each column. Add every cell once; threads must add different columns."""

    def __init__(self, xp: ModuleType, n_rows: int, schema: Schema) -> None:
        self._xp, self._schema = xp, schema
        few = n_rows <= len(_FIRST_KEYS)
        self.keys = xp.asarray(_FIRST_KEYS[:n_rows] if few else _row_keys(n_rows))
        self.sums = xp.zeros(schema.n_features, np.uint64)

    def add(self, block: Any, rows: slice, columns: slice) -> None:
        """`block` has the cells at these rows and columns of the table."""
        xp, keys, sums = self._xp, self.keys[rows], self.sums[columns]
        for down, across in tiles(xp, block.shape, not block.flags.f_contiguous):
            tile = block[down, across]
            if xp is np:
                sums[across] += np.einsum("ij,i->j", _canonical_bits(np, tile), keys[down])
            else:  # CuPy sums quickly only along the last axis
                sums[across] += (_canonical_bits(xp, tile.T) * keys[down]).sum(axis=1)

    def add_stored(self, matrix: Any, rows: slice, columns: slice) -> None:
        """`add`, for CSR or CSC on the host, with no cell stored twice. A zero adds nothing."""
        keys, sums, lines = self.keys[rows], self.sums[columns], matrix.indptr
        step = max(1, HOST_TILE * len(lines) // max(matrix.nnz, 1))
        for first in range(0, len(lines) - 1, step):
            edges = lines[first : first + step + 1]
            cells = slice(edges[0], edges[-1])
            major = np.arange(first, first + len(edges) - 1).repeat(np.diff(edges))
            minor = matrix.indices[cells]
            row, column = (major, minor) if matrix.format == "csr" else (minor, major)
            np.add.at(sums, column, _canonical_bits(np, matrix.data[cells]) * keys[row])

    def fingerprint(self) -> str:
        digest = hashlib.blake2b(to_host(self.sums).astype("<u8").tobytes(), digest_size=16)
        digest.update(json.dumps([len(self.keys), sorted(self._schema.levels.items())]).encode())
        return digest.hexdigest()


def tiles(xp: ModuleType, shape: tuple[int, int], row_major: bool) -> Iterator[tuple[slice, slice]]:
    """The row and column slices of tiles that cover a matrix, following its memory order."""
    (n_rows, n_columns), cells = shape, HOST_TILE if xp is np else DEVICE_TILE
    if row_major:
        width = min(n_columns, cells)
        height = cells // width
    else:
        height = min(n_rows, cells)
        width = cells // height
    for top in range(0, n_rows, height):
        for left in range(0, n_columns, width):
            yield slice(top, top + height), slice(left, left + width)


def _canonical_bits(xp: ModuleType, block: Any) -> Any:
    values = xp.add(comparable(xp, block), 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    missing = xp.isnan(block)
    if xp is not np or missing.any():  # on a GPU, `any` would make the host wait
        xp.copyto(values, np.nan, where=missing)  # NaNs differ in sign and payload
    bits = values.view(np.uint64)
    # Round numbers end in many zero bits, and so would their products. Mix the high bits in.
    bits ^= bits >> np.uint64(32)
    return bits
