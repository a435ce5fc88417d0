"""Parsing delimited text of any size: a block of lines at a time, on several threads.

A number takes 9 bytes once it is parsed, and its text would take twice as much again. So beyond the
start of a large file the text of numbers is dropped, but for columns that will probably need it.
If it is needed after all, as "007" is for an ID, those blocks are read again. The guess therefore
changes only how long the reading takes.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.data.capacity import address_limit
from gpuforest.io.reading.cells import PLAIN, RawCells, among, matches
from gpuforest.io.reading.files import Block
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.rows import ROW_FIELDS, RaggedRows
from gpuforest.io.reading.splitting import QuoteError, Split, split

_HEAD_BYTES = 2**22  # All the text is kept of this much of a file.
_WIDE, _LEADING = 2048, 256  # And of so many first cells of wide rows, to find the header by.
_MOST_THREADS = 8
_LARGE_WRITE_BYTES = 2**19
_MOST_PASSES = 4  # After reading the file again this often, keep all of its text.
_LIKE_IDS = r"(?i)(id|name|sample|subject|patient|donor)s?$"
# What a table takes in memory: each cell's kind, its number and a copy of that; each line's place
# and its ID; and the text that is kept, with the copies that are made to convert it.
_BYTES_PER_CELL, _BYTES_PER_LINE, _TEXT_COPIES = 17, 128, 3


class _Piece(NamedTuple):
    """A parsed block, or several if a quoted cell runs across their ends."""

    rows: RaggedRows
    n_lines: int
    kept: np.ndarray  # the positions of the cells whose text is kept
    text: pa.Array
    is_head: bool


def parse_rows(
    path: Path,
    blocks: Callable[[], Iterator[Block]],
    separator: str,
    options: Options,
    escaped: bool = False,
) -> RaggedRows:
    """Cut lines into cells. `blocks` may be called again later. `escaped` is as in `split`."""
    cut = partial(split, separator=separator, escaped=escaped)
    text, texts = _Text(path, blocks, cut), []
    n_lines = text_bytes = end = 0
    parse = _Parser(cut, options, options.is_sheet or separator == ";" or options.decimal == ",")
    # Under a limit on addresses, a further thread may fail to start.
    n_threads = 1 if address_limit() else min(joblib.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(n_threads) as pool:
        arrays = [_GrowingArray(pool) for _ in range(3 + len(ROW_FIELDS))]
        for piece, n_blocks, share in _pieces(path, blocks(), parse, pool, 2 * n_threads):
            rows, start, end = piece.rows, end, end + len(piece.rows.cells.kinds)
            rows = replace(rows, lines=rows.lines + n_lines, starts=rows.starts + start)
            n_lines += piece.n_lines
            if not piece.is_head:
                text_bytes += _TEXT_COPIES * (piece.text.nbytes + piece.kept.nbytes)
            memory = end * _BYTES_PER_CELL + n_lines * _BYTES_PER_LINE + text_bytes
            options.limit.check_cells(path, max(end, 0.9 * end / share), copies=0)
            options.limit.check_memory(path, memory / share)
            parts = [piece.kept + start, rows.cells.kinds, rows.cells.numbers]
            parts += [getattr(rows, name) for name in ROW_FIELDS]
            for array, part in zip(arrays, parts, strict=True):
                array.append(part, share)
            texts.append(piece.text)
            text.pieces.append((n_blocks, start, end))
    if not texts:
        raise ValueError(f"{path.name} is empty.")
    text.positions, kinds, numbers, *fields = (array.finish() for array in arrays)
    text.text = pa.concat_arrays(texts)
    take = text.text.take if len(text.text) == end else text
    return RaggedRows(RawCells(take, kinds, numbers), *fields)


class _GrowingArray:
    """An array of unknown length that is never held twice."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._array: np.ndarray = np.empty(0)
        self._pool, self._size = pool, 0
        self._writes: list[Future[None]] = []

    def append(self, values: np.ndarray, share: float) -> None:
        """With these values, the array has about this share of its final length."""
        if not self._size:
            self._array = np.empty(0, values.dtype)
        start, self._size = self._size, self._size + len(values)
        if self._size > len(self._array):
            self._grow(start, int(self._size / share))
        if share == 1 or values.nbytes < _LARGE_WRITE_BYTES:
            self._write(start, values)
        else:  # The first touch of new memory takes about as long as the parsing.
            self._writes.append(self._pool.submit(self._write, start, values))

    def finish(self) -> np.ndarray:
        self._wait()
        self._array.resize(self._size, refcheck=False)
        return self._array

    def _write(self, start: int, values: np.ndarray) -> None:
        self._array[start : start + len(values)] = values

    def _wait(self) -> None:
        while self._writes:
            self._writes.pop().result()

    def _grow(self, used: int, expected: int) -> None:
        self._wait()
        if 4 * used > expected:  # `resize` has the system move pages, and a copy would double them.
            self._array.resize(int(1.05 * expected), refcheck=False)
        else:  # Pages that stay untouched cost nothing.
            earlier, self._array = self._array, np.empty(int(1.25 * expected), self._array.dtype)
            self._write(0, earlier[:used])


@dataclass
class _Parser:
    cut: Callable[[bytes], Split]
    options: Options
    keeps_all: bool
    columns: np.ndarray | None = None  # whose text is kept, as chosen from the first block

    def __call__(self, data: bytes, is_head: bool) -> _Piece:
        text, widths, lines, n_lines = self.cut(data)
        rows = RaggedRows.of(text, widths, lines, self.options.missing)
        if is_head or self.keeps_all:
            return _Piece(rows, n_lines, np.arange(len(text)), text, is_head)
        keep = rows.cells.kinds != PLAIN
        for column in () if self.columns is None else self.columns:
            keep[rows.starts[rows.widths > column] + column] = True
        keep[rows.starts[rows.widths > _WIDE, None] + np.arange(_LEADING)] = True
        kept = np.flatnonzero(keep)
        return _Piece(rows, n_lines, kept, text.take(kept), is_head)

    def choose_columns(self, head: _Piece) -> None:
        """Those that the user names or that may hold IDs. The header is not yet known."""
        options, rows = self.options, head.rows
        if not len(rows):
            return
        named = [*options.roles.values(), *options.categorical, options.id_column or "id"]
        found = among(pc.utf8_lower(head.text), [name.lower() for name in named])
        words = np.flatnonzero(rows.cells.kinds != PLAIN)
        found[words[matches(head.text.take(words), _LIKE_IDS)]] = True
        row = rows.starts.searchsorted(positions := np.flatnonzero(found), "right") - 1
        lacks_corner = rows.widths[row] == rows.widths[-1] - 1
        first = [] if np.modf(rows.cells.numbers[rows.starts[-1]])[0] > 0 else [0]
        self.columns = np.unique(np.r_[first, positions - rows.starts[row] + lacks_corner]).astype(
            int
        )


def _pieces(
    path: Path, blocks: Iterable[Block], parse: _Parser, pool: ThreadPoolExecutor, n_ahead: int
) -> Iterator[tuple[_Piece, int, float]]:
    """Each piece in order, with its number of blocks and the share of the file up to its end."""
    n_lines, unclosed, first = 0, list[bytes](), None

    def started() -> Iterator[tuple[Block, Future[_Piece] | None]]:
        """The head, unparsed, and then blocks whose parsing began some blocks ahead."""
        size, ahead = 0, deque[tuple[Block, Future[_Piece]]]()
        for block in blocks:
            if size < _HEAD_BYTES:
                size += len(block.data)
                yield block, None
                continue
            if parse.columns is None and first is not None:
                parse.choose_columns(first)
            ahead.append((block, pool.submit(parse, block.data, False)))
            if len(ahead) > n_ahead:
                yield ahead.popleft()
        yield from ahead

    for block, future in started():
        data = [*unclosed, block.data]
        try:
            if future is None or unclosed:
                piece = parse(b"".join(data), is_head=future is None or first is None)
            else:
                piece = future.result()
        except QuoteError as error:
            fault, unclosed = error, data
            if not error.is_unclosed:
                break
            continue
        yield piece, len(data), block.share
        n_lines, unclosed, first = n_lines + piece.n_lines, [], first or piece
    if unclosed:
        raise ValueError(
            f"{path.name}, line {n_lines + fault.args[0]}: {fault.args[1]}. "
            "Look for a stray or unclosed quotation mark."
        )


@dataclass
class _Text:
    """The text of the cells at `positions`. Any other is read from the file again."""

    path: Path
    blocks: Callable[[], Iterator[Block]]
    cut: Callable[[bytes], Split]
    pieces: list[tuple[int, int, int]] = field(default_factory=list)  # blocks, first cell, end
    positions: np.ndarray = field(init=False)
    text: pa.Array = field(init=False)
    n_passes: int = 0

    def __call__(self, positions: np.ndarray) -> pa.Array:
        found = self.positions.searchsorted(positions)
        if len(self.positions) == 0 or (self.positions.take(found, mode="clip") != positions).any():
            self.n_passes += 1
            wanted = positions if self.n_passes <= _MOST_PASSES else np.arange(self.pieces[-1][2])
            self._read_again(np.setdiff1d(wanted, self.positions, assume_unique=True))
            found = self.positions.searchsorted(positions)
        return self.text.take(found)

    def _read_again(self, positions: np.ndarray) -> None:
        blocks, texts, positions = self.blocks(), [self.text], np.sort(positions)
        for n_blocks, start, end in self.pieces:
            if not len(positions) or start > positions[-1]:
                break
            data = b"".join(block.data for block in islice(blocks, n_blocks))
            if len(inside := positions[slice(*positions.searchsorted([start, end]))]):
                if len(text := self.cut(data).text) != end - start:
                    raise ValueError(f"{self.path.name} changed while it was being read.")
                texts.append(text.take(inside - start))
        positions = np.concatenate([self.positions, positions])
        order = positions.argsort(kind="stable")
        self.positions, self.text = positions[order], pa.concat_arrays(texts).take(order)
