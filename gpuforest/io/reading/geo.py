"""GEO series matrices."""

import re
from collections.abc import Iterator

import pandas as pd

from gpuforest.io.reading.files import Block, TextFile
from gpuforest.io.reading.header import build_table
from gpuforest.io.reading.layout import transpose
from gpuforest.io.reading.names import fold
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.text_rows import parse_rows

FIRST_LINE = re.compile(r'\s*"?!(Series|Sample)_')
_BEGIN, _END = (
    re.compile(rb'^["\t ]*!series_matrix_table_%s["\t ]*$' % mark, re.I | re.M)
    for mark in (b"begin", b"end")
)
_OTHER_LINE = re.compile(rb'^(?!"?!Sample_).+', re.M)


def read_geo(file: TextFile, options: Options) -> tuple[RawTable, RawTable | None]:
    """The values and the annotations, each with a row per sample. A sheet is only the latter."""
    if options.is_sheet:
        return _read_samples(file, options), None
    table, sheet = _read_matrix(file, options), _read_samples(file, options)
    if not sheet.ids.equals(table.ids):
        raise ValueError(f"{sheet.source}: its table and its annotations list different samples.")
    return table, sheet


def _read_matrix(file: TextFile, options: Options) -> RawTable:
    name = file.path.name

    def blocks() -> Iterator[Block]:
        """Blank lines stand in for those above the table, to keep the line numbers."""
        has_begun = False
        for data, share in _blocks(file):
            if not has_begun:
                begin = _BEGIN.search(data)
                start, has_begun = begin.end() if begin else len(data), bool(begin)
                data = b"\n" * data.count(b"\n", 0, start) + data[start:]
            if end := b"!" in data and _END.search(data):
                yield Block(data[: end.start()], share)
                return
            yield Block(data, share)
        raise ValueError(f"{name} is cut short: it has no !series_matrix_table_end line.")

    if len(rows := parse_rows(file.path, blocks, "\t", options)) < 2:
        raise ValueError(
            f"The expression table in {name} is empty, as is usual for RNA-seq. Download the "
            "counts from the series' supplementary files, and give this file as the sample sheet."
        )
    table = build_table(name, rows)
    return transpose(table, 0, range(1, len(table.names)))


def _read_samples(file: TextFile, options: Options) -> RawTable:
    """The !Sample_ lines as a sample sheet, with a column for each field and characteristic."""

    def blocks() -> Iterator[Block]:
        for data, _ in _blocks(file):
            yield Block(_OTHER_LINE.sub(b"", data), 1)
            if _BEGIN.search(data):
                return

    path, parsed = file.path, parse_rows(file.path, blocks, "\t", options.for_sheet())
    rows = [parsed.text(i) for i in range(len(parsed))]
    accessions = next((row for row in rows if row[0] == "!Sample_geo_accession"), [])
    ids = list(filter(None, accessions[1:]))
    if not ids:
        raise ValueError(f"{path.name} has no !Sample_geo_accession line.")
    columns: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for line, (label, *values) in zip(parsed.lines, rows, strict=True):
        if len(values) < len(ids) or any(values[len(ids) :]):
            raise ValueError(
                f"{path.name}, line {line} has {len(values):,} values for {len(ids):,} samples."
            )
        field = label.removeprefix("!Sample_")
        for i, cell in enumerate(values[: len(ids)]):
            key, value = _entry(field, cell)
            if not value:
                continue
            key = spellings.setdefault(fold(key), key)
            if key not in columns:
                options.limit.check_cells(path, (len(columns) + 1) * len(ids), copies=8)
                columns[key] = [""] * len(ids)
            earlier = columns[key][i]
            columns[key][i] = f"{earlier}; {value}" if earlier not in ("", value) else value
    return RawTable.from_columns(path.name, columns.items(), options.missing, ids=pd.Index(ids))


def _blocks(file: TextFile) -> Iterator[Block]:
    """GEO ends lines with LF, and keeps any CR that a submitter typed inside a field."""
    for data, share in file.blocks():
        if b"\r" in data:
            inner = b" " if b"\n" in data else b"\n"
            data = re.sub(rb"\r+\n", b"\n", data).replace(b"\r", inner)
        yield Block(data, share)


def _entry(field: str, cell: str) -> tuple[str, str]:
    """A cell's column and value. A characteristic, such as "age: 42", names its own column."""
    key, colon, value = cell.partition(":")
    if not (field.startswith("characteristics_") and colon):
        return field, cell
    channel = field.removeprefix("characteristics_")
    return key.strip() + ("" if channel == "ch1" else f":{channel}"), value.strip()
