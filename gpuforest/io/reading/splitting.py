"""Cutting a block of delimited lines into cells."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.io.reading.cells import matches
from gpuforest.io.reading.formulas import unescape_formula
from gpuforest.io.reading.rows import flatten

_NEWLINE, _SPACE, _QUOTE = b'\n "'


class QuoteError(Exception):
    """The csv module refused a row. The arguments are its line in the block, and the reason."""

    @property
    def is_unclosed(self) -> bool:
        """Whether the block ended inside quotes, which the next block may close."""
        return "unexpected end of data" in self.args[1]


class Split(NamedTuple):
    text: pa.Array  # every cell, trimmed
    widths: np.ndarray
    lines: np.ndarray  # on which the rows start, counting from 1
    n_lines: int


def split(data: bytes, separator: str, escaped: bool) -> Split:
    """With `escaped`, undo `escape_formula` on each cell."""
    cells = _cut(data, separator) or _parse(data, separator)
    if not escaped or b"'" not in data:
        return cells
    marked = pc.starts_with(cells.text, "'")
    bare = [unescape_formula(cell).strip() for cell in cells.text.filter(marked).to_pylist()]
    text = pc.replace_with_mask(cells.text, marked, pa.array(bare, pa.large_string()))
    return cells._replace(text=text)


def _cut(data: bytes, separator: str) -> Split | None:
    """Cut at every separator, which is quick. None where the csv module would do otherwise."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    letters = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    if not separator.isascii():
        return None
    is_newline = letters == _NEWLINE
    cuts = np.flatnonzero((letters == ord(separator)) | is_newline)
    offsets = np.zeros(len(cuts) + 1, np.int64)
    np.subtract(cuts, np.arange(len(cuts)), out=offsets[1:])
    ends_line = is_newline.take(cuts)
    if separator == " " and ((np.diff(offsets) == 0) & ~ends_line).any():
        return None  # Several spaces in a row count as one separator.
    content = np.frombuffer(data.translate(None, separator.encode() + b"\n"), np.uint8)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    text = pa.Array.from_buffers(pa.large_string(), len(cuts), buffers)
    if b'"' in data:
        holders = offsets.searchsorted(np.flatnonzero(content == _QUOTE), "right") - 1
        quoted = text.take(holders[np.diff(holders, prepend=-1) > 0])
        if not matches(quoted, '^ *"[^"]*"$').all():
            return None
        text = pc.ascii_trim(text, ' "')
    if (content.view(np.int8) <= _SPACE).any():  # which takes in all that is not ASCII
        text = pc.utf8_trim_whitespace(text)
    widths = np.diff(np.flatnonzero(ends_line), prepend=-1)
    return Split(text, widths, np.arange(len(widths)) + 1, len(widths))


def _parse(data: bytes, separator: str) -> Split:
    text = map(bytes.decode, data.splitlines(keepends=True))  # Bytes break only at CR and LF.
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    lines = [1]

    def rows() -> Iterator[list[str]]:
        for cells in reader:
            yield cells
            lines.append(reader.line_num + 1)

    try:
        return Split(*flatten(rows()), np.array(lines[:-1], np.int64), reader.line_num)
    except csv.Error as error:
        raise QuoteError(lines[-1], str(error)) from error
