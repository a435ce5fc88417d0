"""Find a CUDA device, compile the ``.cu`` files of this package, and launch their kernels.

This is the only module that uses CuPy's device, compiler and launch interfaces. It imports CuPy
on first use, so that `diagnose` can report that it is missing.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import hashlib
import math
import os
import re
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .arguments import ArgumentPacker, PackedArgument, Struct

SOURCES = Path(__file__).parent
MIN_CAPABILITY = (7, 5)

# Every floating-point operation rounds once, as on a CPU. RawKernel and RawModule append
# -ftz=true to whatever they are given and the last option wins, so NVRTC is called directly.
OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")

#: The compute capabilities of the A100, H100, B200 and the like, which drive no display.
_DATA_CENTRE = {(8, 0), (9, 0), (10, 0), (10, 3)}
#: Cells that a multiprocessor of an H200 searches in a second, at best. A workstation card's has
#: less bandwidth and little double precision, and is assumed to manage half as many.
_MULTIPROCESSOR_SPEED = 5e8
_LAUNCH_SECONDS = 0.2  # a tenth of what a display's watchdog allows
#: While this much is free on a card, other processes lose nothing by our idle memory.
_AMPLE_BYTES = 32 << 30

Define = int | str
Extent = int | tuple[int, ...]

_INSTALL = (
    'In a clone of gpuforest, run pip install ".[cuda12]", '
    'or ".[cuda13]" if nvidia-smi shows CUDA 13.'
)
_ERROR_INITIALIZATION, _ERROR_OLD_DRIVER, _ERROR_NO_DEVICE = 3, 35, 100
_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


class CudaUnavailableError(RuntimeError):
    """CUDA was asked for, and something that it needs is missing."""


class CompileError(RuntimeError):
    """NVRTC refused a source file. The message holds its log."""


def diagnose(index: int = 0) -> str | None:
    """Say what keeps device `index` from being used and how to get it, or None if nothing does."""
    try:
        import cupy
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed. {_INSTALL}"
        return f"CuPy is installed but cannot be imported. {_INSTALL} The error was: {error}"

    api = cupy.cuda.runtime
    try:
        driver = api.driverGetVersion()
        if driver == 0:
            return "No NVIDIA driver was found. Install one, and check that nvidia-smi runs."
        count = api.getDeviceCount()
        api.getDevice()  # the count is remembered across a fork, and this is not
    except api.CUDARuntimeError as error:
        if error.status == _ERROR_OLD_DRIVER:
            return (
                "The NVIDIA driver is too old for this build of CuPy. Update the driver, "
                "or install the extra (cuda12 or cuda13) for the version that nvidia-smi shows."
            )
        if error.status == _ERROR_INITIALIZATION:
            return (
                "CUDA could not start in this process. It cannot in a child that was forked after "
                "its parent used CUDA: start such processes with the 'spawn' method."
            )
        if error.status != _ERROR_NO_DEVICE:
            return f"The NVIDIA driver did not start ({error}). Check that nvidia-smi runs."
        count = 0
    if count == 0:
        return "No CUDA device was found. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if not 0 <= index < count:
        return f"There is no CUDA device {index}: the devices are numbered 0 to {count - 1}."

    properties = api.getDeviceProperties(index)
    if (capability := (properties["major"], properties["minor"])) < MIN_CAPABILITY:
        return (
            f"CUDA device {index} has compute capability {capability[0]}.{capability[1]}, "
            f"and {MIN_CAPABILITY[0]}.{MIN_CAPABILITY[1]} or higher is needed."
        )
    try:
        cupy.cuda.nvrtc.getVersion()
    except (RuntimeError, OSError, ImportError) as error:
        return f"NVRTC, the CUDA compiler library, was not found. {_INSTALL} The error was: {error}"
    return None


def open_device(index: int = 0) -> Device:
    """The process's one `Device` of this index, so that each kernel is loaded once."""
    return _device_of(os.getpid(), index)


@functools.cache
def _device_of(process: int, index: int) -> Device:
    return Device(index)


class Device:
    """One GPU and its limits. Inside ``with device:`` this thread's new arrays are made on it.

    `xp` is the CuPy module, and `shared_bytes` the most shared memory that one block can have.
    `speed` is in cells searched in a second. pacing.py explains `launch_steps`.
    """

    def __init__(self, index: int = 0) -> None:
        if problem := diagnose(index):
            raise CudaUnavailableError(problem)
        import cupy

        properties = cupy.cuda.runtime.getDeviceProperties(index)
        self.xp: Any = cupy
        self.index = index
        self.name: str = properties["name"].decode()
        self.capability: tuple[int, int] = properties["major"], properties["minor"]
        self.sm_count: int = properties["multiProcessorCount"]
        self.shared_bytes: int = properties["sharedMemPerBlockOptin"]
        self.total_bytes: int = properties["totalGlobalMem"]
        self.speed = _MULTIPROCESSOR_SPEED * self.sm_count
        self.launch_steps = math.inf
        if self.capability not in _DATA_CENTRE:
            self.speed /= 2
            self.launch_steps = _LAUNCH_SECONDS * self.speed
        self._modules: dict[tuple[Any, ...], Any] = {}
        self._kernels: dict[tuple[Any, ...], Kernel] = {}
        self._thread = threading.local()

    def __enter__(self) -> Device:
        api = self.xp.cuda.runtime
        vars(self._thread).setdefault("outer", []).append(api.getDevice())
        api.setDevice(self.index)
        return self

    def __exit__(self, *exception: object) -> None:
        self.xp.cuda.runtime.setDevice(self._thread.outer.pop())

    @property
    def is_paced(self) -> bool:
        """Whether a launch's work is bounded, as it must be if the card may drive a display."""
        return self.launch_steps < math.inf

    def miniature(self) -> Device:
        """The same GPU, used as a tiny one: small forests then take the paths of large ones."""
        tiny = copy.copy(self)
        tiny.sm_count, tiny.launch_steps = 1, 100_000
        return tiny

    def target(self) -> tuple[Any, ...]:
        """The card, and the versions of all that turns the sources into its code."""
        cuda = self.xp.cuda
        versions = cuda.runtime.driverGetVersion(), cuda.nvrtc.getVersion(), self.xp.__version__
        release = ""  # Linux alone tells apart the drivers of one version of CUDA
        with contextlib.suppress(OSError):
            release = Path("/proc/driver/nvidia/version").read_text(errors="replace")
        return self.name, self.capability, versions, release

    @contextlib.contextmanager
    def job(self) -> Iterator[None]:
        """As ``with device:``, then empties CuPy's pool if other processes may need the memory."""
        with self:
            try:
                yield
            finally:
                pool, api = self.xp.get_default_memory_pool(), self.xp.cuda.runtime
                is_large = pool.free_bytes() > self.total_bytes // 16
                if is_large and len(self._thread.outer) == 1 and api.memGetInfo()[0] < _AMPLE_BYTES:
                    pool.free_all_blocks()

    def free_bytes(self) -> int:
        """What new arrays can take: free memory and CuPy's idle blocks, within CuPy's limit."""
        with self:
            pool = self.xp.get_default_memory_pool()
            free: int = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
            limit = pool.get_limit()
            return max(0, min(free, limit - pool.used_bytes())) if limit else free

    def page_locked(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        """An empty host array that the device copies to directly, from CuPy's pool of them."""
        count = math.prod(shape)
        memory = self.xp.cuda.alloc_pinned_memory(count * dtype.itemsize)
        return np.frombuffer(memory, dtype, count).reshape(shape)

    def structs(self, count: int, n_bytes: int) -> Any:
        """Room for `count` C structs of `n_bytes`, which only kernels read."""
        return self.xp.empty(count * n_bytes, np.uint8)

    def synchronize(self) -> None:
        """Wait for the work queued on this thread's stream."""
        with self:
            self.xp.cuda.get_current_stream().synchronize()

    def bind(self, value: Struct) -> PackedArgument:
        """A struct, packed once for many launches."""
        return PackedArgument(
            value, ArgumentPacker(self.xp, self.index, type(value).__name__).pack(value, 0)
        )

    def kernel(self, file: str | Path, name: str, /, **defines: Define) -> Kernel:
        """The entry point `name` of `file`, compiled once for each set of `defines`."""
        variant = (file, *sorted(defines.items()))
        if (name, variant) not in self._kernels:
            with self:
                if variant not in self._modules:
                    module = self.xp.cuda.Module()
                    module.load(_cached_binary(Program.read(file, defines), self.capability))
                    self._modules[variant] = module
                function = self._modules[variant].get_function(name)
                self._kernels[name, variant] = Kernel(self, name, defines, function)
        return self._kernels[name, variant]


class Kernel:
    """``kernel(grid, block, *args, shared=0)`` queues a launch on the current stream.

    `shared` is the dynamic shared memory in bytes, at most `max_shared`. `defines` are those that
    its file was compiled with.
    """

    def __init__(
        self, device: Device, name: str, defines: Mapping[str, Define], function: Any
    ) -> None:
        driver = device.xp.cuda.driver
        static = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.ptr)
        self.name, self.defines = name, defines
        self.max_shared: int = device.shared_bytes - static
        self._device = device
        self._function = function
        self._packer = ArgumentPacker(device.xp, device.index, name)
        # Above 48 KB a kernel must opt in. This only raises a ceiling: a launch that asks for
        # less takes less.
        driver.funcSetAttribute(
            function.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, self.max_shared
        )

    def resources(self) -> tuple[int, int, int]:
        """A thread's registers and bytes of local memory, and a block's bytes of static shared."""
        driver = self._device.xp.cuda.driver
        registers, local = (
            driver.funcGetAttribute(attribute, self._function.ptr)
            for attribute in (
                driver.CU_FUNC_ATTRIBUTE_NUM_REGS,
                driver.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
            )
        )
        return registers, local, self._device.shared_bytes - self.max_shared

    def __call__(self, grid: Extent, block: Extent, *args: Any, shared: int = 0) -> None:
        grid, block = _extent(grid), _extent(block)
        # CuPy would round an extent of 0 up to 1.
        if min(grid) < 0 or min(block) < 1:
            raise ValueError(f"{self.name}: cannot launch a grid {grid} of blocks {block}")
        if 0 in grid:
            return
        if not 0 <= shared <= self.max_shared:
            raise ValueError(
                f"{self.name} asks for {shared} bytes of dynamic shared memory, "
                f"and {self._device.name} allows it {self.max_shared}"
            )
        packed = tuple([self._packer.pack(value, place) for place, value in enumerate(args)])
        is_current = self._device.xp.cuda.runtime.getDevice() == self._device.index
        with contextlib.nullcontext() if is_current else self._device:
            self._function(grid, block, packed, int(shared))


def _extent(extent: Extent) -> tuple[int, ...]:
    return tuple(map(int, extent)) if isinstance(extent, tuple) else (int(extent),)


@dataclass(frozen=True)
class Program:
    """All the text and options that decide what a source file compiles to."""

    name: str
    source: str
    headers: Mapping[str, str]
    options: tuple[str, ...]

    @classmethod
    def read(cls, file: str | Path, defines: Mapping[str, Define]) -> Program:
        """Read `file` and its includes, named from `SOURCES` or from an absolute file's folder."""
        path = SOURCES / file
        root = path.parent if Path(file).is_absolute() else SOURCES
        source = path.read_text(encoding="utf-8")
        headers: dict[str, str] = {}
        pending = _INCLUDE.findall(source)
        while pending:
            if (name := pending.pop()) not in headers:
                headers[name] = (root / name).read_text(encoding="utf-8")
                pending += _INCLUDE.findall(headers[name])
        flags = [
            f"-D{name}={int(value) if isinstance(value, bool | np.bool_) else value}"
            for name, value in sorted(defines.items())
        ]
        return cls(path.name, source, headers, (*OPTIONS, *flags))

    def compile(self, target: str, *options: str) -> tuple[bytes, bytes, str]:
        """The cubin, PTX and log for ``sm_XY``. The cubin is empty for ``compute_XY``."""
        import cupy

        nvrtc = cupy.cuda.nvrtc
        texts = [text.encode() for text in self.headers.values()]
        names = [name.encode() for name in self.headers]
        handle = nvrtc.createProgram(self.source, self.name, texts, names)
        try:
            nvrtc.compileProgram(handle, (*self.options, f"-arch={target}", *options))
            cubin = nvrtc.getCUBIN(handle) if target.startswith("sm_") else b""
            return cubin, nvrtc.getPTX(handle), nvrtc.getProgramLog(handle)
        except nvrtc.NVRTCError as error:
            log = nvrtc.getProgramLog(handle).rstrip("\0")
            raise CompileError(f"{self.name} does not compile: {error}\n{log}") from None
        finally:
            nvrtc.destroyProgram(handle)


def cache_folder() -> str | None:
    """Where compiled kernels are kept, by CuPy's settings. None if there is no such folder."""
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    if os.environ.get("CUPY_CACHE_IN_MEMORY") == "1":
        return None
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return folder if os.path.isdir(folder) else None


def _cached_binary(program: Program, capability: tuple[int, int]) -> bytes:
    """Compile through a disk cache that follows CuPy's settings and is keyed by content."""
    import cupy

    # A device newer than NVRTC gets PTX, which its driver compiles.
    wanted = 10 * capability[0] + capability[1]
    known = max(arch for arch in cupy.cuda.nvrtc.getSupportedArchs() if arch <= wanted)
    target = f"sm_{known}" if known == wanted else f"compute_{known}"

    key = repr((program, target, cupy.cuda.nvrtc.getVersion()))
    folder = cache_folder()
    path = Path(folder or "", f"gpuforest-{hashlib.sha256(key.encode()).hexdigest()}.bin")
    if folder:
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]

    cubin, ptx, _ = program.compile(target)
    binary = cubin or ptx
    if folder:
        # A read-only home costs a compilation per process and nothing else.
        with contextlib.suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
                partial.write(hashlib.sha256(binary).digest() + binary)
            os.replace(partial.name, path)
    return binary
