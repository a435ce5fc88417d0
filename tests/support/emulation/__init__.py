"""Run the CUDA backend's real kernels and launch code on the host. For tests only.

``emulate_cuda`` puts a stand-in in the place of ``cupy``. Its arrays are NumPy arrays that the
host may not touch, and its NVRTC is g++, with one fiber for each thread of a block.

    namespace, arrays, surface   the stand-in's functions and arrays, held to real CuPy's
    driver, arguments, machine   devices, launches, argument checks, guarded memory, counters
    compiler, *.h, scheduler.cpp the kernels' build and execution
    nvrtc                        the real compiler, for register reports and PTX

A fiber is switched only where it waits. So a race shows only if it changes a result in some order
of threads: a lost update from a plain ``+=`` does not, and a thread cannot spin on another's write.
"""

import contextlib
import os
import platform
import shutil
import sys
from unittest import mock

import pytest

from .machine import KernelError, Machine, machines

__all__ = ["KernelError", "Machine", "emulate_cuda", "emulated_cuda", "without_self_check"]


@contextlib.contextmanager
def emulate_cuda(self_check=False, **settings):
    """Make ``import cupy`` give the stand-in. Takes the settings of the `Machine` it yields.

    The backend's self-check, which is slow here, runs only with `self_check`.
    """
    if shutil.which("g++") is None:
        pytest.skip("the CUDA emulation needs g++")
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("the CUDA emulation needs Linux on x86-64 or AArch64")
    from .namespace import cupy

    outer = sys.modules.get("cupy")
    machines.append(Machine(**settings))
    _replace_cupy(outer, cupy)
    try:
        # The stand-in's binaries must stay out of the real cache.
        with (
            mock.patch.dict(os.environ, CUPY_CACHE_IN_MEMORY="1"),
            contextlib.nullcontext() if self_check else without_self_check(),
        ):
            yield machines[-1]
    finally:
        _replace_cupy(cupy, outer)
        machines.pop()


def without_self_check():
    """A context in which the CUDA backend is used without passing its self-check first."""
    from gpuforest.forest.backends import choice as backends

    def passes(name, check, required, checked=backends._passes):
        return checked(name, check if name == "numba" else None, required)

    return mock.patch.object(backends, "_passes", passes)


@pytest.fixture
def emulated_cuda():
    """`emulate_cuda` for the length of a test."""
    with emulate_cuda() as machine:
        yield machine


def _replace_cupy(old, new):
    """Swap the module wherever the library holds it, and forget devices opened through the old."""
    if new is None:
        del sys.modules["cupy"]
    else:
        sys.modules["cupy"] = new
    for name, module in list(sys.modules.items()):
        if not name.startswith("gpuforest") or "numba" in name or module is None:
            continue
        for key, value in list(vars(module).items()):
            if value is old and old is not None and new is not None:
                setattr(module, key, new)
            elif hasattr(type(value), "cache_clear") and value.__module__ == name:
                value.cache_clear()
