"""The cache of compiled kernels on disk."""

import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    """Numba's cache, but stale after an edit to anything that the kernel's file imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        versions = f"{numba.__version__} {llvmlite.__version__}".encode()
        stamp = versions + _source_digest(Path(function.__code__.co_filename))
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next run its compiling
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), bool(numba.config.BOUNDSCHECK)


class _CheckedFiles(IndexDataCacheFile):
    """A kernel's code on disk: for each signature and CPU, one file that starts with a checksum.

    The checksum also covers `stamp`, which identifies the source and the compiler. So a file that
    is stale or damaged is never unpickled, and the next compilation replaces it. Numba's own files
    have no checksum, and an index that a failed or concurrent write leaves pointing at other code.
    """

    def __init__(self, folder: str, kernel_name: str, stamp: bytes) -> None:
        super().__init__(folder, kernel_name, stamp)
        self._folder, self._kernel_name, self._stamp = Path(folder), kernel_name, stamp

    def save(self, key: Any, code: Any) -> None:
        path, contents = self._path(key), self._dump((key, code))
        with self._open_for_write(path) as file:  # a temporary file, which is then renamed
            file.write(self._checksum(path, contents) + contents)

    def load(self, key: Any) -> Any:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                checksum, contents = file.read(hashlib.sha256().digest_size), file.read()
        except OSError:
            return None
        if checksum != self._checksum(path, contents):
            return None
        saved_key, code = pickle.loads(contents)
        return code if saved_key == key else None  # different types may print alike

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._folder / f"{self._kernel_name}.{digest[:12]}.nbc"

    def _checksum(self, path: Path, contents: bytes) -> bytes:
        return hashlib.sha256(self._stamp + path.name.encode() + contents).digest()


@functools.cache
def _source_digest(path: Path) -> bytes:
    """Of a file and, in turn, of each module that it imports by a relative name."""
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for dots, module, names in _RELATIVE_IMPORT.findall(source):
        origin = path.parents[len(dots) - 1].joinpath(*module.split("."))
        # From a package, the names that are imported may be modules.
        members = ["__init__", *re.findall(r"\w+", names)] if origin.is_dir() else []
        for each in (origin, *(origin / name for name in members)):
            if (imported := each.with_suffix(".py")).is_file() and imported != path:
                digest.update(_source_digest(imported))
    return digest.digest()
