"""GCT expression matrices, versions 1.2 and 1.3, and their CLS label files."""

import re
from pathlib import Path

from gpuforest.io.reading.files import TextFile, read_text
from gpuforest.io.reading.header import build_table
from gpuforest.io.reading.layout import transpose
from gpuforest.io.reading.names import listing
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.text_rows import parse_rows

VERSION = re.compile(r'"?#1\.[23]"?[ \t]*[\r\n]')
_NULL = -666  # in version 1.3. Files of 1.2 may hold array intensities, which can be negative.


def read_gct(file: TextFile, options: Options) -> tuple[RawTable, RawTable | None]:
    """The matrix and any sample annotations, each with a row per sample."""
    path, rows = file.path, parse_rows(file.path, file.blocks, "\t", options)
    counts = " ".join(rows.text(1)).split() if len(rows) > 2 else []
    if not VERSION.match(file.start) or not _are_counts(counts, (2, 4)):
        raise ValueError(
            f"{path.name} does not start as a GCT file does: #1.2 or #1.3, "
            "a line with the numbers of genes and samples, then the header."
        )
    n_genes, n_samples, n_descriptions, n_annotations = map(int, [*counts, "1", "0"][:4])
    table = build_table(path.name, rows[2:])
    found = len(table) - n_annotations, len(table.names) - 1 - n_descriptions
    if found != (n_genes, n_samples) or 0 in found:
        raise ValueError(
            f"{path.name}, line 2 declares {n_genes:,} genes and {n_samples:,} samples, "
            f"but the file holds {found[0]:,} and {found[1]:,}."
        )
    if len(counts) == 4 and options.missing is None:
        table.cells.blank(table.cells.numbers == _NULL)
    samples = range(1 + n_descriptions, len(table.names))
    matrix = transpose(table.take(range(n_annotations, len(table))), 0, samples)
    annotations = table.take(range(n_annotations))
    return matrix, transpose(annotations, 0, samples) if n_annotations else None


def read_cls(path: Path, n_samples: int, name: str, options: Options) -> RawTable:
    """The labels of a CLS file, in sample order. The file has no heading, so `name` gives one."""
    text = read_text(path, options)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numeric = bool(lines) and "".join(lines[0].lower().split()) == "#numeric"
    if numeric:
        blocks = [block.partition("\n") for block in "\n".join(lines[1:]).split("#")[1:]]
        columns = {name.strip(): values.split() for name, _, values in blocks}
    else:
        columns = {name: _classes(path, lines)}
    for labels in list(columns.values()) or [[]]:
        if len(labels) != n_samples:
            raise ValueError(f"{path.name} has {len(labels):,} labels for {n_samples:,} samples.")
    categories = frozenset(() if numeric else columns)
    return RawTable.from_columns(path.name, columns.items(), options.missing, categories=categories)


def _classes(path: Path, lines: list[str]) -> list[str]:
    if len(lines) < 3 or not _are_counts(lines[0].split(), (2, 3)) or lines[1][0] != "#":
        raise ValueError(
            f"{path.name} is not a CLS file: a line with the numbers of samples and classes, "
            "a line of class names after #, then the labels."
        )
    n_samples, n_classes = map(int, lines[0].split()[:2])
    names, labels = lines[1][1:].split(), " ".join(lines[2:]).split()
    if (len(labels), len(names)) != (n_samples, n_classes):
        raise ValueError(
            f"{path.name}, line 1 declares {n_samples:,} samples and {n_classes:,} classes, "
            f"but the file holds {len(labels):,} and {len(names):,}."
        )
    codes = list(dict.fromkeys(labels))
    if set(codes) <= set(names):
        return labels
    # GenePattern takes a code as a position among the names, and GSEA goes by first appearance.
    # Codes are read only where the two cannot disagree.
    if all(map(str.isdecimal, codes)):
        settled = codes == sorted(codes, key=lambda code: (len(code), code))
    else:
        spelt = {name.casefold(): i for i, name in enumerate(names)}
        settled = all(spelt.get(code.casefold(), i) == i for i, code in enumerate(codes))
    if len(codes) != n_classes or not settled:
        raise ValueError(
            f"{path.name}, line 3: it is unclear which of {listing(names)} the labels "
            f"{listing(codes)} stand for. Write the class names as the labels."
        )
    meaning = dict(zip(codes, names, strict=True))
    return [meaning[label] for label in labels]


def _are_counts(words: list[str], lengths: tuple[int, ...]) -> bool:
    return len(words) in lengths and all(word.isdecimal() and len(word) < 19 for word in words)
