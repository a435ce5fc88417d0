"""Reading a file's bytes or text, while holding it to the limit on size."""

import bz2
import codecs
import gzip
import lzma
import re
import textwrap
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from gpuforest.io.reading.options import Options
from gpuforest.io.reading.size import SizeLimit, TooLargeError

_BLOCK_BYTES = 2**21
# Until this much is read, the share of a compressed file that it came from is not reliable.
_BYTES_TO_JUDGE = 2**24
# The memory that a text takes once it is cut into Python's strings, as a multiple of its size.
_TEXT_COPIES = 16


class Block(NamedTuple):
    data: bytes
    share: float  # of the file that has been read so far; 1 if that cannot be told


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    # macOS adds hidden files of its own.
    names = [name for name in archive.namelist() if not re.search(r"(^|/)\.[^/]*$|/$", name)]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it must hold one file, and holds {len(names):,}")
    return archive.open(names[0])


_UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def extension(path: Path) -> str:
    """In lower case, and before that of any compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in _UNPACK else name.suffix


def _unpacked_blocks(path: Path, limit: SizeLimit) -> Iterator[Block]:
    """The file's bytes. Only a limit that the user set applies, since none of them is kept."""
    limit.check(path, stored := path.stat().st_size, copies=0)
    unpack, size = _UNPACK.get(path.suffix.lower(), nullcontext), 0
    with (
        path.open("rb") as packed,
        parsing(path, path.suffix[1:] or "text"),
        unpack(packed) as file,
    ):
        while data := file.read(_BLOCK_BYTES):
            size += len(data)
            limit.check(path, size, copies=0)
            is_known = size >= _BYTES_TO_JUDGE and stored and packed.seekable()
            yield Block(data, packed.tell() / stored if is_known else 1)


def text_blocks(path: Path, options: Options) -> Iterator[Block]:
    """The file as UTF-8, in blocks of whole lines."""
    try:
        "".encode(options.encoding)
    except LookupError as error:
        raise ValueError(f"{options.encoding!r} is not a text encoding.") from error
    decoder = codecs.getincrementaldecoder(options.encoding)()
    line, pending = 1, list[bytes]()
    for raw, share in chain(_unpacked_blocks(path, options.limit), [Block(b"", 1)]):
        try:
            data = decoder.decode(raw, final=not raw).encode()
        except UnicodeError as error:
            sound = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise _not_text(path, line + sound.count(b"\n"), options) from error
        if (nul := data.find(b"\0")) >= 0:
            raise _not_text(path, line + data.count(b"\n", 0, nul), options, "a NUL byte, so ")
        line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        # A CR at the very end may be the first half of CRLF.
        if end := (data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1):
            yield Block(b"".join([*pending, memoryview(data)[:end]]), share)
            pending.clear()
        pending.append(data[end:])
        options.limit.check(path, sum(map(len, pending)), _TEXT_COPIES)
    if rest := b"".join(pending):
        yield Block(rest, 1)


def _not_text(path: Path, line: int, options: Options, cause: str = "") -> ValueError:
    option = "samples_encoding" if options.is_sheet else "encoding"
    return ValueError(
        f"{path.name}, line {line}: {cause}not {options.encoding.removesuffix('-sig')} text. "
        f"Save it as UTF-8, or give its {option}, such as 'cp1252' or 'utf-16'."
    )


class TextFile:
    """A text file whose blocks can be read more than once. Those of a pipe are kept for that."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self._options = path, options
        self._kept = None if path.is_file() else [Block(read_text(path, options).encode(), 1)]
        #: The first letters, to tell the format by.
        self.start = next(self.blocks(), Block(b"", 1)).data[:4096].decode(errors="ignore")

    def blocks(self) -> Iterator[Block]:
        return text_blocks(self.path, self._options) if self._kept is None else iter(self._kept)


def _whole(path: Path, blocks: Iterator[Block], limit: SizeLimit, copies: float) -> bytes:
    parts, size = [], 0
    for data, share in blocks:
        parts.append(data)
        size += len(data)
        limit.check(path, size / share, copies)
    return b"".join(parts)


def read_bytes(path: Path, limit: SizeLimit) -> bytes:
    return _whole(path, _unpacked_blocks(path, limit), limit, copies=2)


def first_bytes(path: Path, limit: SizeLimit) -> bytes:
    return next(_unpacked_blocks(path, limit), Block(b"", 1)).data


def read_text(path: Path, options: Options) -> str:
    return _whole(path, text_blocks(path, options), options.limit, _TEXT_COPIES).decode()


def require_extra(path: Path, module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ValueError(
            f"Reading {path.name} needs the {extra} extra. "
            f'In a clone of gpuforest, run pip install ".[{extra}]".'
        )


@contextmanager
def parsing(path: Path, kind: str, passing: type[Exception] = MemoryError) -> Iterator[None]:
    """Report whatever a parser raises, but for `passing`, as damage to the file."""
    try:
        yield
    except (passing, TooLargeError, MemoryError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a Rust parser is not an Exception.
        # A library's message may quote a good part of the file.
        reason = textwrap.shorten(str(error), 300) or type(error).__name__
        raise ValueError(f"{path.name} is not a readable {kind} file: {reason}") from error
