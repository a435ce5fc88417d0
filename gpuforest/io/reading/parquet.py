"""Parquet files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.data.capacity import address_limit
from gpuforest.io.reading.files import parsing, read_bytes
from gpuforest.io.reading.identifiers import is_id_name
from gpuforest.io.reading.names import fold
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable

_LEAST_WITH_EXPONENT = 1e10  # Arrow prints floats from here up as 1e+10, which would spoil an ID.
_COPIES = 5  # of the table, while Arrow's columns become cells and then a frame


def read_parquet(path: Path, options: Options) -> RawTable:
    import pyarrow.parquet as pq

    data = read_bytes(path, options.limit)
    with parsing(path, "Parquet"):
        metadata = pq.read_metadata(pa.BufferReader(data))
        options.limit.check_cells(path, metadata.num_rows * metadata.num_columns, _COPIES)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        options.limit.check(path, sum(group.total_byte_size for group in groups))
        schema = metadata.schema.to_arrow_schema()
        # Text stays dictionary-encoded until its full size is known.
        texts = [
            column.name
            for column in schema
            if not _is_number(column.type) and not pa.types.is_nested(column.type)
        ]
        # Arrow crashes after failing to start a thread, as it may under a limit on addresses.
        stored = pq.ParquetFile(
            pa.BufferReader(data),
            metadata=metadata,
            read_dictionary=texts,
            pre_buffer=False,  # which takes threads, and the bytes are already in memory
            page_checksum_verification=True,
        ).read(use_threads=address_limit() is None)
        stored.validate(full=True)
        options.limit.check(path, sum(map(_text_bytes, stored.columns)), _COPIES)
        pandas = schema.pandas_metadata or {}
        stored, index = _with_index(stored, pandas.get("index_columns", []))
        names = stored.column_names
        order = sorted(range(len(names)), key=lambda j: names[j] not in index)
        columns = [_cells(names[j], stored.column(j), options) for j in order]
        categories = frozenset(
            [column.name for column in schema if pa.types.is_dictionary(column.type)]
            + [c["name"] for c in pandas.get("columns", []) if c["pandas_type"] == "categorical"]
        )
    if not stored.num_rows or not columns:
        raise ValueError(f"{path.name} has no data.")
    header = ["" if names[j] == "__index_level_0__" else names[j].strip() for j in order]
    named = list(zip(header, columns, strict=True))
    table = RawTable.from_columns(path.name, named, options.missing, na="text", stores_numbers=True)
    if len(index) > 1:
        return replace(table, categories=categories, other_ids=frozenset(header[: len(index)]))
    return replace(table, categories=categories, id_name=header[0] if index else None)


def _with_index(stored: pa.Table, index: list[Any]) -> tuple[pa.Table, list[str]]:
    """The table, and its columns that hold a pandas index. pandas only describes a range."""
    names = stored.column_names
    if len(index) != 1 or isinstance(index[0], str):
        return stored, [name for name in index if name in names]
    name, labels = index[0]["name"], range(*(index[0][key] for key in ("start", "stop", "step")))
    # With no name it may only tell where the rows were in a frame, so a column of IDs comes first.
    mere_positions = name is None and (labels == range(len(labels)) or any(map(is_id_name, names)))
    name = "index" if name is None else str(name)
    if mere_positions or name in names or len(labels) != stored.num_rows:
        return stored, []
    return stored.append_column(name, pa.array(labels)), [name]


def _text_bytes(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type):
        return 0
    total = 0
    for chunk in column.chunks:
        lengths = pc.binary_length(chunk.dictionary.cast(pa.large_string()))
        total += pc.sum(lengths.take(chunk.indices)).as_py() or 0
    return total


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


def _cells(name: str, chunks: pa.ChunkedArray, options: Options) -> np.ndarray | pa.Array:
    """A column as float64, if that keeps how it is written, and otherwise as text."""
    if pa.types.is_nested(chunks.type):
        unused = options.features is not None and fold(name) not in map(fold, options.features)
        if unused or options.is_sheet or fold(name) in map(fold, options.ignore):
            return np.full(len(chunks), np.nan)
        raise ValueError(f"the column {name!r} holds {chunks.type}, not single values. Ignore it.")
    is_float = pa.types.is_floating(chunks.type)
    if _is_number(chunks.type) and not options.missing:
        numbers = chunks.to_numpy().astype(np.float64, copy=False)
        if not (np.abs(numbers) >= (np.inf if is_float else _LEAST_WITH_EXPONENT)).any():
            return numbers
    if is_float:
        chunks = chunks.cast(pa.float64())
        chunks = pc.if_else(pc.is_nan(chunks), None, chunks)
    elif pa.types.is_boolean(chunks.type):
        chunks = pc.if_else(chunks, "True", "False")
    return chunks.cast(pa.large_string()).fill_null("").combine_chunks()
