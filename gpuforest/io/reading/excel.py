"""Excel workbooks."""

import datetime
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpuforest.io.reading.cells import number_text
from gpuforest.io.reading.files import extension, first_bytes, parsing, read_bytes
from gpuforest.io.reading.header import find_table
from gpuforest.io.reading.names import listing, not_found
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.rows import RaggedRows, flatten

_XLS, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"  # how the old and the new workbooks start
_COPIES = 14  # A cell is held by calamine, as a Python object, as text and as a number.
_COLUMN = re.compile(rb' r="([A-Z]+)')
_ROW = re.compile(rb'row r="(\d+)"')
_EMPTY_ELEMENT = re.compile(rb"<(?:c|row) [^<>]*/>")
_ERROR_CELL = re.compile(rb'<c r="(\w+)"[^<>]* t="e"[^<>]*>(?:<f[^<]*(?:</f>)?)?<v>(?!#N/A)([^<]*)')
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^<>]* t="str")[^<>]*><f[^<]*</f>(?:<v ?/>|<v></v>|</c>)'
)

# XlsxWriter stores 0 for each formula, and asks for all to be calculated when the file is opened.
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')
_PLACEHOLDER = re.compile(rb'<c r="(\w+)"[^<>]*><f[^<]*</f><v>0</v>')


def read_excel(path: Path, options: Options) -> RawTable | None:
    """None for an .xls file that is no workbook: many programs give that name to their text."""
    from python_calamine import CalamineWorkbook

    kind = extension(path)[1:]
    if kind == "xls" and not first_bytes(path, options.limit).startswith((_XLS, _ZIP)):
        return None
    data = read_bytes(path, options.limit)
    with parsing(path, kind):
        fault = None if data.startswith(_XLS) else _inspect(path, data, options)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        }
    if fault:
        raise ValueError(f"{path.name}, {fault}")
    name = options.worksheet
    if name is None:
        tables = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
        tables = tables or [name for name, sheet in sheets.items() if sheet.height]
        if not tables:
            raise ValueError(f"{path.name} is empty.")
        if len(tables) > 1:
            raise ValueError(
                f"{path.name} has tables on the worksheets {listing(tables)}. "
                "Name one with worksheet, or with samples_worksheet for a sample sheet."
            )
        name = tables[0]
    elif name not in sheets:
        raise not_found("worksheet", name, list(sheets), path.name)
    options.limit.check_cells(path, sheets[name].height * sheets[name].width, _COPIES)
    with parsing(path, kind):
        values = sheets[name].to_python(skip_empty_area=False)
    text, widths = flatten(list(map(_text, row)) for row in values)
    rows = RaggedRows.of(text, widths, np.arange(len(values)) + 1, options.missing)
    source = f"{path.name} [{name}]" if len(sheets) > 1 else path.name
    table = find_table(source, rows, options.missing, unit="row")
    return replace(table, stores_numbers=True)


def _inspect(path: Path, data: bytes, options: Options) -> str | None:
    """Check the size of each worksheet, and describe the first cell that calamine would misread.

    Calamine allocates the rectangle around a sheet's cells, and aborts the process if it cannot.
    It reads error values, and formulas with no saved result, as empty cells.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        options.limit.check(path, sum(part.file_size for part in archive.infolist()))
        books = (part for part in archive.namelist() if part.endswith("workbook.xml"))
        stale = any(_RECALCULATE.search(archive.read(part)) for part in books)
        patterns = (_UNCALCULATED, _PLACEHOLDER) if stale else (_UNCALCULATED,)
        for part in archive.namelist():
            xml = archive.read(part)
            if b"sheetData" not in xml:
                continue
            xml = _EMPTY_ELEMENT.sub(b"", xml)
            width = max(map(_column_number, set(_COLUMN.findall(xml))), default=0)
            height = max(map(int, _ROW.findall(xml)), default=0)
            options.limit.check_cells(path, width * height, _COPIES)
            sheet = Path(part).stem
            formulas = (pattern.search(xml) for pattern in patterns if b"<f" in xml)
            if formula := next(filter(None, formulas), None):
                return (
                    f"{sheet}, cell {formula[1].decode()}: the formula has no saved result. "
                    "Open the workbook in Excel and save it."
                )
            for error in _ERROR_CELL.finditer(xml) if b't="e"' in xml else ():
                if (value := error[2].decode()) not in (options.missing or ()):
                    return (
                        f"{sheet}, cell {error[1].decode()} holds the error {value}. "
                        "Correct it, or list it in missing."
                    )
    return None


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters[:8])))


def _text(value: object) -> str:
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, bool):
        return str(value).upper()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
