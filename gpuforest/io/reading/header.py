"""Finding the header among the rows of a text file or worksheet, and the table below it."""

import re
import statistics
from collections.abc import Sequence

import numpy as np

from gpuforest.io.reading.cells import EMPTY, LOCAL_NUMBER, MARKERS, PLAIN_NUMBER, WORD
from gpuforest.io.reading.identifiers import is_id_name
from gpuforest.io.reading.layout import FEATURE_HEADING
from gpuforest.io.reading.names import fold, repeated
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.rows import RaggedRows
from gpuforest.io.reading.tools import describe, recognise

_PROBE_ROWS = 32
_PROBE_CELLS = 200
_COMMENTS_AT_ONCE = 4096
_NUMBER = re.compile(f"{PLAIN_NUMBER}|{LOCAL_NUMBER}")
_CORNER = re.compile(rf"(?!.*entrez)({FEATURE_HEADING.pattern})|id|sample ?(id|name)?s?")
_TOTAL = re.compile(r"(grand )?totals?:?", re.I)


def find_table(
    source: str, rows: RaggedRows, missing: Sequence[str] | None, unit: str = "line"
) -> RawTable:
    """The table in rows that may start with titles and comments."""
    if known := recognise(rows):
        tool, rows = known
        return describe(build_table(source, rows, unit), tool, missing is not None)
    # Only the last of the leading comments can be a header.
    while len(rows) > 1 and (comments := rows[:_COMMENTS_AT_ONCE].starting_with("#"))[:2].all():
        rows = rows[int(np.r_[comments, False].argmin()) - 1 :]
    if not len(rows):
        raise ValueError(f"{source} is empty.")
    start = _header_position(rows[:_PROBE_ROWS])
    line, probe = rows.lines[start], rows[start:_PROBE_ROWS]
    if _is_data(_first_cells(probe, 0)) and not _heads_names(probe):
        raise ValueError(
            f"{source}, {unit} {line} holds numbers where column names are expected. Add a header."
        )
    table = build_table(source, rows[start:], unit, _lacks_corner(probe))
    if (last := table.take([-1])).has_words(0):
        name = last.text(0)[0]
        if _TOTAL.fullmatch(name) and table.text(0).count(name) == 1:
            raise ValueError(
                f"{table.place(-1, 0)}: {name!r} looks like a row of totals. "
                "Delete the row, or rename it if it is data."
            )
    note = f"{source}: the header is {unit} {line}; all above is skipped."
    return table.with_notes(note) if start else table


def build_table(
    source: str, rows: RaggedRows, unit: str = "line", lacks_corner: bool = False
) -> RawTable:
    """The table whose header is the first of the rows."""
    names, body = [""] * lacks_corner + rows.text(0, rows.filled_widths[0]), rows[1:]
    width, lines, offsets = len(names), body.lines, body.starts
    if (misfits := (body.widths < width) | (body.filled_widths > width)).any():
        i = misfits.argmax()
        count = body.widths[i] if body.widths[i] < width else body.filled_widths[i]
        raise ValueError(
            f"{source}, {unit} {lines[i]} has {count:,} fields, "
            f"but the header on {unit} {rows.lines[0]} names {width:,}."
        )
    if not len(body):
        raise ValueError(f"{source} has no data below its header.")

    def locate(position: int) -> str:
        i = offsets.searchsorted(position, "right") - 1
        j = position - offsets[i]
        return f"{source}, {unit} {lines[i]}, column {repr(names[j]) if names[j] else j + 1}"

    table = RawTable(source, names, body.cells, offsets, np.arange(width), locate)
    if all(names):
        return table
    used = [j for j, name in enumerate(names) if name or (table.column_kinds(j) != EMPTY).any()]
    for j in used[1:]:
        if not names[j]:
            raise ValueError(f"{source}, {unit} {rows.lines[0]}: column {j + 1} has no name.")
    return table.select(used)


def _header_position(rows: RaggedRows) -> int:
    """Which of a file's first rows is the header. Any above it are titles or comments."""
    probe = [_first_cells(rows, i) for i in range(len(rows))]
    filled = list(map(len, probe))
    typical = statistics.median_high(filled[len(filled) // 2 :])
    start = 0
    if len(probe) > 1 and rows.starting_with("#")[0]:
        start = int(filled[0] < typical or _is_names(probe[1]))
    candidates = range(start, len(probe))
    # A header may be one short, having no name for the row names. Titles are far shorter.
    enough = typical - 1 if typical > 3 else typical
    full = next((i for i in candidates if filled[i] >= enough), start)
    if _is_names(probe[full]) and not all(map(_is_names, probe[full + 1 :])):
        return full
    return next((i for i in candidates if 2 * filled[i] >= typical), start)


def _lacks_corner(rows: RaggedRows) -> bool:
    """Whether the first row is R's header, which has no field above the row names."""
    if not len(body := rows[1:]) or body.widths.min() <= rows.widths[0]:
        return False
    names = body.cells.text(body.starts).to_pylist()
    are_names = not all(map(_NUMBER.match, names)) or not repeated(names)
    if not are_names or body.filled_widths.max() != rows.filled_widths[0] + 1:
        return False
    # "gene" heads the names and not the numbers after them, so then the header has lost a name.
    has_words = body.cells.kinds[body.starts[:, None] + [0, 1]] == WORD
    is_corner = _CORNER.fullmatch(fold(rows.text(0, 1)[0]))
    return not (is_corner and has_words[:, 0].all() and not has_words[:, 1].any())


def _first_cells(rows: RaggedRows, i: int) -> list[str]:
    return list(filter(None, rows.text(i, _PROBE_CELLS)))


def _is_names(cells: list[str]) -> bool:
    markers = sum(cell.lower() in MARKERS for cell in cells)
    return 2 * markers < len(cells) and not any(map(_NUMBER.match, cells))


def _is_data(cells: list[str]) -> bool:
    """Whether a row is data. A header may hold numbers that are IDs, or sorted wavelengths."""
    numbers = [cell for cell in cells if _NUMBER.match(cell)]
    if 2 * len(numbers) <= len(cells):
        return False
    if len(numbers) - len(set(numbers)) > max(1, len(numbers) // 10):
        return True
    if all(map(str.isdigit, numbers)):
        return False
    pointed = (cell.replace(",", ".") for cell in numbers)
    values = [float(cell) for cell in pointed if re.match(PLAIN_NUMBER, cell)]
    return len(values) < 5 or sorted(values) not in (values, values[::-1])


def _heads_names(rows: RaggedRows) -> bool:
    """Whether the first row starts as only a header does. Its numbers are then IDs, as 103.042."""
    if corner := rows.text(0, 1)[0]:
        return is_id_name(corner) or bool(FEATURE_HEADING.fullmatch(fold(corner)))
    return bool((rows.cells.kinds[rows.starts[1:]] == WORD).all())
