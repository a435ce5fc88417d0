"""A table whose cells have no type yet.

A `RawTable` is a view of a file's `RawCells`: its cell (i, j) is at `rows[i] + columns[j]`.
Selecting and transposing therefore copy no cells, and any cell can still say where in the file it
came from. A sparse matrix, or genotypes left in their file, are a view of `matrix` instead, in
which that cell is at `rows[i], columns[j]`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.data.labelled import LabelledMatrix
from gpuforest.io.reading.cells import BLOCK_CELLS, EMPTY, WORD, RawCells
from gpuforest.io.reading.names import find_named, listing, repeated
from gpuforest.io.reading.options import Orientation

Positions = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class RawTable:
    source: str  # the file's name, for messages
    names: list[str]  # of the columns
    cells: RawCells
    rows: np.ndarray
    columns: np.ndarray
    locate: Callable[[int], str]  # from a position in `cells` to "data.csv, line 3, column 'age'"
    matrix: Any = None  # a SciPy sparse matrix or a LazyMatrix, in place of `cells`
    is_matrix: bool = False  # The format holds nothing but numbers.
    ids: Any = None  # a pandas index of the samples, once the table has a row per sample
    id_name: str | None = None  # the column that `ids` came from
    symbols: pd.Series | None = None  # of the genes, indexed by the values of `columns`
    other_ids: frozenset[str] = frozenset()  # further columns of IDs, such as patients' numbers
    annotations: frozenset[str] = frozenset()  # columns that are neither features nor samples
    orientation: Orientation | None = None  # of the file, if known
    categories: frozenset[str] = frozenset()  # columns that the file declares to be categorical
    na: Literal["missing", "text", "unknown"] = "unknown"  # what the text NA means in this file
    semicolons: bool = False  # as separators, which suggest a locale where 1.234 means 1234
    stores_numbers: bool = False  # PLAIN cells were binary, so no decimal mark applies to them
    notes: list[str] = field(default_factory=list)  # for the user, on what was skipped or guessed

    @classmethod
    def from_columns(
        cls,
        source: str,
        named: Collection[tuple[str, Any]],
        missing: Sequence[str] | None,
        **rest: Any,
    ) -> Self:
        """From pairs of a name and an array of floats, or a list or an Arrow array of text."""
        names, arrays = [name for name, _ in named], [column for _, column in named]
        cells = RawCells.from_columns(arrays or [np.empty(0)], missing)
        height = len(cells.kinds) // max(len(names), 1)

        def locate(position: int) -> str:
            return f"{source}, row {position % height + 1}, column {names[position // height]!r}"

        rows, columns = np.arange(height), np.arange(len(names)) * height
        return cls(source, names, cells, rows, columns, locate, **rest)

    @classmethod
    def from_matrix(
        cls,
        source: str,
        values: Any,
        ids: Sequence[str],
        names: list[str],
        symbols: Sequence[str] | None = None,
        **rest: Any,
    ) -> Self:
        """From a matrix with a row per sample: an array of floats, or what `matrix` may be."""
        width, is_array = len(names), isinstance(values, np.ndarray)

        def locate(position: int) -> str:
            i, j = divmod(position, width)
            return f"{source}, sample {ids[i]!r}, feature {names[j]!r}"

        cells = RawCells.from_numbers(values.ravel() if is_array else np.empty(0))
        rows, columns = np.arange(len(ids)) * (width if is_array else 1), np.arange(width)
        rest["symbols"] = None if symbols is None else pd.Series(symbols)
        rest["ids"] = _sample_index(source, ids).rename(rest.get("id_name") or None)
        rest |= {"is_matrix": True, "stores_numbers": True}
        return cls(
            source, names, cells, rows, columns, locate, None if is_array else values, **rest
        )

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str | None) -> int | None:
        """The column that the user means by `name`, if a name is given and there is one."""
        found = find_named([] if name is None else [name], self.names)
        if len(found) > 1:
            raise ValueError(
                f"{self.source} has {len(found)} entries called {name!r}. Rename all but one."
            )
        return min(found, default=None)

    def positions(self, names: Collection[str | None]) -> set[int]:
        """The columns that have exactly one of these names."""
        return {j for j, name in enumerate(self.names if names else ()) if name in names}

    @property
    def axis(self) -> str:
        """What a column of this table is in the file."""
        is_transposed = self.orientation == "samples-in-columns" and self.ids is not None
        return "row" if is_transposed else "column"

    def gather(self, flat: np.ndarray) -> np.ndarray:
        """This table's part of one of the arrays of `cells`, as a matrix. It may be a view."""
        steps = _step(self.rows), _step(self.columns)
        # A view of a small part would keep all the rest in memory.
        if min(steps) > 0 and 2 * len(self) * len(self.columns) > len(flat):
            first, shape = self.rows[0] + self.columns[0], (len(self), len(self.columns))
            strides = [step * flat.itemsize for step in steps]
            return np.lib.stride_tricks.as_strided(flat[first:], shape, strides)
        # Copy in the order in which the cells are stored.
        turned = _spread(self.rows) < _spread(self.columns)
        outer, inner = (self.columns, self.rows) if turned else (self.rows, self.columns)
        copy = np.empty((len(outer), len(inner)), flat.dtype)
        count = max(1, BLOCK_CELLS // max(len(inner), 1))
        for start in range(0, len(outer), count):
            copy[start : start + count] = flat[outer[start : start + count, None] + inner]
        return copy.T if turned else copy

    @cached_property
    def kinds_present(self) -> np.ndarray:
        """For each column, the bits of all the kinds of cell that it has."""
        return np.bitwise_or.reduce(self.gather(self.cells.kinds), axis=0)

    def column_kinds(self, j: int) -> np.ndarray:
        return self.cells.kinds[self.rows + self.columns[j]]

    def column_numbers(self, j: int) -> np.ndarray:
        return self.cells.numbers[self.rows + self.columns[j]]

    def is_distinct(self, j: int) -> bool:
        """Whether every cell of a column is filled, and no two are equal."""
        return EMPTY not in self.column_kinds(j) and len(self.arrow_text(j).unique()) == len(self)

    def has_words(self, j: int) -> bool:
        return bool((self.column_kinds(j) == WORD).any())

    def text(self, j: int) -> list[str]:
        return self.arrow_text(j).to_numpy(zero_copy_only=False).tolist()

    def distinct(self, j: int) -> tuple[list[str], np.ndarray]:
        """A column's texts in the order in which they first appear, and which each cell has."""
        coded = self.arrow_text(j).dictionary_encode()
        return coded.dictionary.to_numpy(zero_copy_only=False).tolist(), coded.indices.to_numpy()

    def arrow_text(self, j: int) -> pa.Array:
        positions = self.rows + self.columns[j]
        text = self.cells.text(positions)
        if not text.null_count:
            return text
        # Arrow prints a float64 with the digits that read back as the same float64.
        numbers = pa.array(self.cells.numbers[positions], from_pandas=True)
        return pc.coalesce(text, numbers.cast(text.type)).fill_null("")

    def place(self, i: int, j: int) -> str:
        return self.locate(int(self.rows[i] + self.columns[j]))

    def labelled(self, covariates: pd.DataFrame | None = None) -> LabelledMatrix:
        """This table's part of `matrix`, which is not copied if that is all of it."""
        values, (height, width) = self.matrix, self.matrix.shape
        if not np.array_equal(self.columns, np.arange(width)):
            values = values[:, self.columns]
        if not np.array_equal(self.rows, np.arange(height)):
            values = values[self.rows, :]
        if hasattr(values, "sort_indices"):
            values.sort_indices()
        return LabelledMatrix(values, self.ids, self.names, covariates)

    def dense(self) -> Self:
        """The table with `cells` in place of any `matrix`."""
        if self.matrix is None:
            return self
        new = self.from_matrix(self.source, self.labelled().to_numpy().copy(), self.ids, self.names)
        parts = {name: getattr(new, name) for name in ("cells", "rows", "columns", "locate")}
        if self.symbols is not None:
            parts["symbols"] = self.symbols.reindex(self.columns).reset_index(drop=True)
        return replace(self, matrix=None, **parts)

    def select(self, columns: Positions) -> Self:
        columns = np.asarray(columns, np.intp)
        names = list(map(self.names.__getitem__, columns.tolist()))
        return replace(self, names=names, columns=self.columns[columns])

    def without(self, columns: Iterable[int | None]) -> Self:
        dropped = [j for j in columns if j is not None]
        return self.select(np.delete(np.arange(len(self.names)), dropped)) if dropped else self

    def take(self, rows: Positions) -> Self:
        rows = np.asarray(rows, np.intp)
        return replace(self, rows=self.rows[rows], ids=None if self.ids is None else self.ids[rows])

    def transposed(self, names: list[str]) -> Self:
        """Swap the axes: the header becomes the IDs, and `names` becomes the header."""
        ids, none = _sample_index(self.source, self.names), frozenset[str]()
        turned = replace(self, names=names, rows=self.columns, columns=self.rows, ids=ids)
        turned = replace(turned, id_name=None, other_ids=none, annotations=none, categories=none)
        return replace(turned, orientation="samples-in-columns")

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])

    def noting(self, fact: str, names: Collection[str]) -> Self:
        """With a note that lists the names for which a fact holds, if there are any."""
        return self.with_notes(f"{fact}: {listing(names)}.") if len(names) else self


class Column(NamedTuple):
    """One column of a table."""

    table: RawTable
    j: int

    @property
    def name(self) -> str:
        return self.table.names[self.j]


def _sample_index(source: str, ids: Sequence[str]) -> pd.Index:
    if repeats := repeated(ids):
        raise ValueError(f"{source}: sample IDs are repeated: {listing(repeats)}.")
    return pd.Index(ids)


def _step(offsets: np.ndarray) -> int:
    """The distance between evenly spaced offsets, and otherwise 0."""
    if len(offsets) < 2:
        return len(offsets)
    steps = np.diff(offsets)
    return int(steps[0]) if (steps == steps[0]).all() else 0


def _spread(offsets: np.ndarray) -> float:
    return np.ptp(offsets) / len(offsets) if len(offsets) else 0
