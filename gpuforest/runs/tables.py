"""Writing tables, with names that a spreadsheet takes as text and never as a formula."""

import gzip
import warnings
from pathlib import Path

import pandas as pd

from gpuforest.io.atomic import atomic_write
from gpuforest.io.reading.formats import extension
from gpuforest.io.reading.formulas import escape_formula

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
#: A long table is written in parts, since as text it takes many times its own memory.
_PART_CELLS, _FEWEST_ROWS = 1 << 21, 10_000


def check_table_name(path: Path) -> None:
    if extension(path) not in _SEPARATORS and path.suffix.lower() != ".parquet":
        raise ValueError(f"{path} must end in .csv or .tsv, with or without .gz, or in .parquet.")


def write_table(frame: pd.DataFrame, path: Path, warn: bool = False) -> None:
    """Write a frame and its index, in the format that the name of `path` gives.

    In a text file, cells that look like formulas gain an apostrophe. `warn` tells the user so.
    """
    check_table_name(path)
    with atomic_write(path) as file:
        if path.suffix.lower() == ".parquet":
            file.write(frame.to_parquet())
            return
        escaped, step = False, max(_FEWEST_ROWS, _PART_CELLS // (frame.shape[1] + 1))
        for first in range(0, max(len(frame), 1), step):
            safe = _escape_formulas(part := frame.iloc[first : first + step])
            escaped = escaped or (warn and safe is not part)
            # A spreadsheet ends a row at a bare carriage return, and the csv module quotes a field
            # only for the characters of the line ending.
            form = {"sep": _SEPARATORS[extension(path)], "lineterminator": "\r\n"}
            text = safe.to_csv(header=not first, **form).encode()
            file.write(gzip.compress(text, mtime=0) if path.suffix.lower() == ".gz" else text)
    if escaped:
        warnings.warn(
            f"In {path.name}, text that a spreadsheet would run as a formula has gained a "
            "leading apostrophe, which gpuforest takes off when it reads the file.",
            stacklevel=2,
        )


def _escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame itself, if it has none."""
    texts = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    marked = [at for at in texts if _has_formula(frame.iloc[:, at])]
    labels = frame.index, frame.columns, pd.Index([frame.index.name])
    if not (marked or any(map(_has_formula, labels))):
        return frame
    safe = frame.rename(index=escape_formula, columns=escape_formula)
    for at in marked:
        safe.isetitem(at, list(map(escape_formula, frame.iloc[:, at].tolist())))
    return safe.rename_axis(escape_formula(frame.index.name))


def _has_formula(cells: pd.Series | pd.Index) -> bool:
    return any(escape_formula(cell) is not cell for cell in cells.unique().tolist())
