"""The rows of a text file or a worksheet, of any widths, over one flat array of cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.io.reading.cells import EMPTY, PLAIN, RawCells, matches

_BATCH_CELLS = 2**16  # At most about this many cells are Python strings at one time.
#: The fields of `RaggedRows` that have an entry for each row.
ROW_FIELDS = "lines", "starts", "widths", "filled_widths"


def flatten(rows: Iterable[list[str]]) -> tuple[pa.Array, np.ndarray]:
    """All the cells, trimmed, in one array, and the number of cells in each row."""
    widths, batches, batch = [], [], list[str]()
    for cells in rows:
        widths.append(len(cells))
        batch += cells
        if len(batch) >= _BATCH_CELLS:
            batches.append(pa.array(batch, pa.large_string()))
            batch = []
    text = pa.concat_arrays([*batches, pa.array(batch, pa.large_string())])
    return pc.utf8_trim_whitespace(text), np.array(widths, np.int64)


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
        cls, text: pa.Array, widths: np.ndarray, lines: np.ndarray, missing: Sequence[str] | None
    ) -> Self:
        """From what `flatten` gives, and the line numbers."""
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

    def text(self, i: int, most: float = np.inf) -> list[str]:
        """The cells of a row, or at `most` so many first ones."""
        positions = self.starts[i] + np.arange(min(self.widths[i], most))
        return self.cells.text(positions).to_numpy(zero_copy_only=False).tolist()

    def __getitem__(self, part: slice) -> Self:
        return replace(self, **{name: getattr(self, name)[part] for name in ROW_FIELDS})

    def starting_with(self, pattern: str) -> np.ndarray:
        """Which rows have a first cell that is not a plain number and matches the pattern."""
        found = self.cells.kinds[self.starts] != PLAIN
        found[found] = matches(self.cells.text(self.starts[found]), f"^{pattern}")
        return found
