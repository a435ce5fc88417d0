"""The rows of a text file or a worksheet, of any widths, over one flat array of cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.io.reading.cells import EMPTY, PLAIN, RawCells, matches

_BATCH_CELLS = 2**16  # At most about this many cells are Python strings at one time.
#: The fields of `RaggedRows` that have an entry for each row.
ROW_FIELDS = "lines", "starts", "widths", "filled_widths"


class Row(NamedTuple):
    line: int
    cells: list[str]


def flatten(rows: Iterable[Row]) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """All the cells, trimmed, in one array, with each row's line number and number of cells."""
    lines, widths, batches = [], [], []
    batch: list[str] = []
    for line, cells in rows:
        lines.append(line)
        widths.append(len(cells))
        batch += cells
        if len(batch) >= _BATCH_CELLS:
            batches.append(pa.array(batch, pa.large_string()))
            batch = []
    text = pa.concat_arrays([*batches, pa.array(batch, pa.large_string())])
    return pc.utf8_trim_whitespace(text), np.array(lines, np.int64), np.array(widths, np.int64)


@dataclass(frozen=True)
class RaggedRows:
    """The rows that are not blank. Row i has `widths[i]` of the `cells`, from `starts[i]` on."""

    cells: RawCells
    lines: np.ndarray  # each row's line number in the file
    starts: np.ndarray
    widths: np.ndarray
    filled_widths: np.ndarray  # the widths, less blank cells at the end

    @classmethod
    def of(
        cls, text: pa.Array, lines: np.ndarray, widths: np.ndarray, missing: Sequence[str] | None
    ) -> Self:
        """From what `flatten` gives."""
        ends = np.cumsum(widths)
        starts, filled_widths = ends - widths, widths
        cells = RawCells.from_text(text, missing)
        if (cells.kinds == EMPTY).any():
            filled = np.r_[-1, np.flatnonzero(pc.binary_length(text))]
            filled_widths = filled[filled.searchsorted(ends) - 1] + 1 - starts
        kept = filled_widths > 0
        counts = (each[kept].astype(np.int32) for each in (widths, filled_widths))
        return cls(cells, lines[kept], starts[kept], *counts)

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Row]:
        for line, start, width in zip(self.lines, self.starts, self.widths, strict=True):
            text = self._text(np.arange(start, start + width))
            yield Row(int(line), text.to_numpy(zero_copy_only=False).tolist())

    def __getitem__(self, part: slice) -> Self:
        return replace(self, **{name: getattr(self, name)[part] for name in ROW_FIELDS})

    def cut_to(self, width: int) -> list[Row]:
        """The first cells of each row."""
        return list(replace(self, widths=np.minimum(self.widths, width)))

    def starting_with(self, pattern: str) -> np.ndarray:
        """Which rows have a first cell that is not a plain number and matches the pattern."""
        found = self.cells.kinds[self.starts] != PLAIN
        found[found] = matches(self._text(self.starts[found]), f"^{pattern}")
        return found

    def _text(self, positions: np.ndarray) -> pa.Array:
        assert self.cells.text is not None
        return self.cells.text(positions)
