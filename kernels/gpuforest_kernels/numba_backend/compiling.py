"""How kernels are compiled and cached."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they run without Numba's reference counting.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """A step that is compiled into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def merged(function: Function) -> Function:
    """A step with one caller and much beneath it, whose source is pasted into that caller.

    Otherwise Numba would optimise all that lies beneath it once more, at each level of calls.
    """
    return numba.njit(inline="always", no_cpython_wrapper=True, **_OPTIONS)(function)


def routine(function: Function) -> Function:
    """A larger step, called only by other compiled code."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """An entry point from Python, cached on disk if any cache folder is writable."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):
    """Numba's cache, but stale after an edit to anything that the kernel's file imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _source_digest(Path(function.__code__.co_filename))

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next run its compiling
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), bool(numba.config.BOUNDSCHECK)


@functools.cache
def _source_digest(path: Path) -> bytes:
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for dots, module in re.findall(rb"^from (\.+)(\w[\w.]*) import", source, re.MULTILINE):
        imported = path.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        digest.update(_source_digest(imported.with_suffix(".py")))
    return digest.digest()


@functools.cache
def announce_compiling() -> None:
    """Say, once, why the program is about to wait."""
    print(
        "gpuforest: compiling kernels for this CPU. This takes about half a minute, "
        "and later runs reuse them.",
        file=sys.stderr,
    )
