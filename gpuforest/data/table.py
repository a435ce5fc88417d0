"""A checked view of a user's X that hands out blocks of floats.

Numeric cells stay in the user's container until a block is asked for. Categorical columns are
encoded once, at two bytes a cell.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from gpuforest_kernels.row_reader import RowReader
from scipy import sparse

from gpuforest.data.cells import CellError, as_numbers
from gpuforest.data.device import array_module, is_device_array, on_device_of, to_host, using_device
from gpuforest.data.fingerprint import Checksums, tiles
from gpuforest.data.schema import Schema
from gpuforest.data.sources import Selection, Source, canonical, count, row_range

MISSING_LEVEL = np.iinfo(np.uint16).max
_BLOCK_STORED = 1 << 25  # cells in one of `Table.stored_blocks`


class Table:
    """Some rows and columns of a `Source`, as numbers. Made by `learn_table` or `conform_table`.

    `codes` has a row of level numbers for each categorical column, in column order, or is None if
    there is none. `rows` and `columns` are positions in the source; None means all, in order.
    """

    def __init__(
        self,
        source: Source,
        schema: Schema,
        codes: Any,
        rows: np.ndarray | None = None,
        columns: np.ndarray | None = None,
    ) -> None:
        self.schema = schema
        self.n_rows = source.shape[0] if rows is None else len(rows)
        self.n_features = schema.n_features
        self.on_device, self.device = source.on_device, source.device
        self._fingerprint: str | None = None
        self._source, self._codes, self._rows, self._columns = source, codes, rows, columns
        self._xp = array_module(source.on_device)

        used = slice(None) if columns is None else columns
        self._categorical = np.zeros(self.n_features, bool)
        if schema.levels:
            self._categorical[list(schema.levels)] = True
            self._code_row = np.cumsum(self._categorical) - 1
        self._plain = ~(source.special[used] | self._categorical)
        narrow = (source.narrow[used] | self._categorical).all()
        self.dtype: np.dtype = np.dtype(np.float32 if narrow else np.float64)

    @property
    def index(self) -> pd.Index | None:
        """The row labels of a pandas frame."""
        index = self._source.index
        return index if index is None or self._rows is None else index[self._rows]

    @property
    def columns(self) -> Selection:
        """Which of the user's columns these are."""
        return slice(None) if self._columns is None else self._columns

    def block(
        self,
        rows: slice = slice(None),
        columns: slice = slice(None),
        move: Callable[[Any], Any] = lambda block: block,
    ) -> Any:
        """Cells as a 2-D array of `dtype`: level numbers for categories, NaN where missing.

        The result may be a view of the user's data, in any memory order: do not write to it.
        `move` may copy the cells to a GPU, where the check for infinities is then faster.
        """
        return self._checked(move(self.unchecked(rows, columns)), rows, columns)

    def unchecked(self, rows: slice, columns: slice) -> Any:
        """`block`, for a caller that looks for infinities itself."""
        with using_device(self.device):
            return self._read(rows, columns)

    @property
    def is_sparse(self) -> bool:
        """Whether the cells are from a sparse matrix, apart from any covariates."""
        return self._source.sparse_part is not None

    @property
    def in_memory(self) -> bool:
        """False if the cells stay in a file."""
        return self._source.in_memory

    @property
    def row_cells(self) -> float:
        """How many cells a row stores, on average. All of them, unless the table `is_sparse`."""
        if (part := self._source.sparse_part) is None:
            return self.n_features
        n_cells = part.n_stored / part.shape[0] + self._source.shape[1] - part.shape[1]
        return n_cells * self.n_features / self._source.shape[1] + len(self.schema.levels)

    def stored(self, rows: slice, columns: slice, form: str) -> Any:
        """`block` for a table that `is_sparse`, as "csr" or "csc", with no cell stored twice."""
        return self._checked_stored(self._stored(rows, columns).asformat(form), rows, columns)

    def stored_blocks(self, form: str) -> Iterator[tuple[slice, slice, Any]]:
        """All of `stored`, with places: by blocks of rows for "csr", or of columns for "csc"."""
        total = self.n_rows if form == "csr" else self.n_features
        step = -(-total // int(self.n_rows * self.row_cells // _BLOCK_STORED + 1))
        for first in range(0, total, step):
            part, whole = slice(first, min(first + step, total)), slice(None)
            rows, columns = (part, whole) if form == "csr" else (whole, part)
            yield rows, columns, self.stored(rows, columns, form)

    def reader(self, rows: slice) -> RowReader:
        """Consecutive rows of a table on the host, for a CPU backend to take a block at a time."""
        numbers, everything = range(self.n_rows)[rows], slice(None)
        if self.is_sparse:
            whole = self._stored(rows, everything).tocsr()
        else:
            whole = None if self._source.cheap_slices else self._read(rows, everything)

        def read(part: slice) -> Any:
            own = slice(numbers[part].start, numbers[part].stop)
            if self.is_sparse:
                return self._checked_stored(row_range(whole, part), own, everything)
            return self.block(own) if whole is None else self._checked(whole[part], own, everything)

        return RowReader((len(numbers), self.n_features), read, self.row_cells, self.is_sparse)

    def select(self, columns: np.ndarray) -> "Table":
        """Some distinct columns, by position. They keep their labels."""
        places = dict(zip(columns.tolist(), range(len(columns)), strict=True))
        categorical = [column for column in places if column in self.schema.levels]
        schema = Schema(
            len(columns),
            tuple(self.schema.labels[column] for column in places),
            {places[column]: self.schema.levels[column] for column in categorical},
            dates=tuple(places[column] for column in self.schema.dates if column in places),
        )
        codes = None
        if categorical:
            with using_device(self.device):
                codes = self._codes[self._xp.asarray(self._code_row[categorical])]
        in_source = columns if self._columns is None else self._columns[columns]
        return Table(self._source, schema, codes, self._rows, in_source)

    def take(self, rows: Any, schema: Schema | None = None) -> "Table":
        """Some rows (positions, a mask or a slice), with only the levels that they have.

        If `schema` is given, they get its levels instead, which are among this table's.
        """
        rows = row_positions(rows, self.n_rows)
        with using_device(self.device):
            levels, codes = ({}, None) if self._codes is None else self._take_levels(rows, schema)
        in_source = rows if self._rows is None else self._rows[rows]
        schema = replace(self.schema, levels=levels)
        return Table(self._source, schema, codes, in_source, self._columns)

    def fingerprint(self) -> str:
        """A hash of every cell: equal for equal values in any container, dtype or memory order.

        It costs nothing once the table has been encoded.
        """
        return self._fingerprint or self.current_fingerprint()

    def current_fingerprint(self) -> str:
        """`fingerprint` from a new reading, since the user may have written to the cells."""
        if self._fingerprint and not self.in_memory:
            return self._fingerprint
        shape, by_rows = (self.n_rows, self.n_features), self._source.row_major
        with using_device(self.device):
            checksums = Checksums(self._xp, self.n_rows, self.schema)
            if self.is_sparse:
                for rows, columns, block in self.stored_blocks("csr" if by_rows else "csc"):
                    checksums.add_stored(block, rows, columns)
            else:
                for rows, columns in tiles(self._xp, shape, by_rows):
                    checksums.add(self._read(rows, columns), rows, columns)
            return checksums.fingerprint()

    def keep_fingerprint(self, checksums: Checksums) -> None:
        """Remember the fingerprint, from a caller that has added every cell to `checksums`."""
        self._fingerprint = checksums.fingerprint()

    def _checked(self, block: Any, rows: slice, columns: slice) -> Any:
        with on_device_of(block):
            xp = array_module(is_device_array(block))
            infinite = xp.isinf(block)
            if infinite.any():
                row, column = to_host(xp.argwhere(infinite)[0])
                feature = range(self.n_features)[columns][column]
                raise self._located(CellError(row, np.inf), rows, feature)
        return block

    def _checked_stored(self, block: Any, rows: slice, columns: slice) -> Any:
        block = canonical(block).astype(self.dtype, copy=False)
        infinite = np.isinf(block.data)
        if infinite.any():
            cell = infinite.argmax()
            major, minor = block.indptr.searchsorted(cell, "right") - 1, block.indices[cell]
            row, column = (major, minor) if block.format == "csr" else (minor, major)
            feature = range(self.n_features)[columns][column]
            raise self._located(CellError(row, np.inf), rows, feature)
        return block

    def _stored(self, rows: slice, columns: slice) -> Any:
        part = self._source.sparse_part
        assert part is not None
        source_rows: Selection = rows if self._rows is None else self._rows[rows]
        source_columns: Selection = columns if self._columns is None else self._columns[columns]
        if part is self._source and self._codes is None:
            return part.stored(source_rows, source_columns)
        # Categories and covariates are read one by one, and then put in their places.
        features = np.arange(self.n_features)[columns]
        positions = np.arange(self._source.shape[1])[source_columns]
        apart = self._categorical[columns] | (positions >= part.shape[1])
        matrix = part.stored(source_rows, positions[~apart]).astype(self.dtype, copy=False)
        others = [self._read(rows, slice(at, at + 1)) for at in features[apart].tolist()]
        blocks = [matrix, *(type(matrix)(each) for each in others)]
        joined, order = sparse.hstack(blocks, matrix.format), np.argsort(apart, kind="stable")
        return joined if (np.diff(order) > 0).all() else joined[:, np.argsort(order)]

    def _take_levels(self, rows: np.ndarray, schema: Schema | None) -> tuple[dict[int, Any], Any]:
        xp, levels = self._xp, {}
        codes = xp.take(self._codes, xp.asarray(rows), axis=1)
        for position, column in enumerate(sorted(self.schema.levels)):
            known = self.schema.levels[column]
            cells = xp.minimum(codes[position], len(known))
            if schema is None:
                sizes = to_host(xp.bincount(cells, minlength=len(known) + 1))
                kept = np.flatnonzero(sizes[:-1]).tolist()
            else:
                kept = [self.schema.level_numbers[column][each] for each in schema.levels[column]]
            numbers = np.full(len(known) + 1, MISSING_LEVEL, np.uint16)
            numbers[kept] = np.arange(len(kept))
            codes[position] = xp.asarray(numbers)[cells]
            levels[column] = tuple(known[number] for number in kept)
        return levels, codes

    def _read(self, rows: slice, columns: slice) -> Any:
        xp, source = self._xp, self._source
        source_rows: Selection = rows if self._rows is None else self._rows[rows]
        source_columns: Selection = columns if self._columns is None else self._columns[columns]
        plain = self._plain[columns]
        shape = count(rows, self.n_rows), len(plain)
        if 0 in shape:
            return xp.empty(shape, self.dtype)
        if plain.all():
            return source.read(source_rows, source_columns, self.dtype)

        by_column = xp.empty(shape[::-1], self.dtype)
        features = np.arange(*columns.indices(self.n_features))
        positions = features if self._columns is None else self._columns[columns]
        categorical = self._categorical[columns]
        if plain.any():
            cells = source.read(source_rows, positions[plain], self.dtype)
            by_column[xp.asarray(np.flatnonzero(plain))] = cells.T
        if categorical.any():
            codes = self._codes[xp.asarray(self._code_row[features[categorical]]), rows]
            cells = codes.astype(np.float32)
            xp.copyto(cells, np.nan, where=codes == MISSING_LEVEL)
            if categorical.all():
                return cells.astype(self.dtype, copy=False).T
            by_column[xp.asarray(np.flatnonzero(categorical))] = cells
        for offset in np.flatnonzero(~(plain | categorical)).tolist():
            try:
                by_column[offset] = as_numbers(source.column(int(positions[offset]))[source_rows])
            except CellError as error:
                raise self._located(error, rows, features[offset]) from None
        return by_column.T

    def _located(self, error: CellError, rows: slice, feature: int) -> Exception:
        row = range(self.n_rows)[rows][error.position]
        if self._rows is not None:
            row = int(self._rows[row])
        return error.located(self._source.place(row, self.schema.labels[feature]))


def row_positions(rows: Any, n_rows: int) -> np.ndarray:
    """Positions, a mask or a slice, as non-negative positions."""
    if not isinstance(rows, slice):
        rows = np.asarray(to_host(rows))
        rows = rows if rows.size else slice(0)
    positions = np.arange(n_rows)[rows]
    if positions.ndim != 1 or len(positions) == 0:
        raise ValueError("A subset of rows must be 1-D and hold at least one row.")
    return positions
