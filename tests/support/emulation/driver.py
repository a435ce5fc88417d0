"""The stand-in for ``cupy.cuda``: devices, streams, NVRTC, modules and launches."""

import contextlib
import ctypes
import json
import math
import os
import time
from types import SimpleNamespace

import numpy as np

from . import arguments, compiler
from .machine import POISON, KernelError, OutOfMemoryError, active

DEFAULT_SHARED_BYTES = 48 * 1024
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_ARGUMENT_BYTES = 4096
SHARED_SIZE, LOCAL_SIZE, NUM_REGS, MAX_DYNAMIC_SHARED_SIZE = 1, 3, 4, 8


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA runtime error {status}")
        self.status = status


class NVRTCError(RuntimeError):
    """Never raised: g++ runs, and reports, when a module is loaded."""


def _device_count():
    if active().process != os.getpid():
        raise CUDARuntimeError(3)
    if active().driver_version < 12000:
        raise CUDARuntimeError(35)
    if active().device_count == 0:
        raise CUDARuntimeError(100)
    return active().device_count


def _existing(index):
    if not 0 <= index < _device_count():
        raise CUDARuntimeError(101)
    return index


def _set_device(index):
    active().thread.device = _existing(index)


def _properties(index):
    machine = active()
    return {
        "name": f"Emulated GPU {_existing(index)}".encode(),
        "major": machine.capability[0],
        "minor": machine.capability[1],
        "multiProcessorCount": machine.sm_count,
        "sharedMemPerBlockOptin": machine.shared_bytes,
        "totalGlobalMem": machine.memory_bytes,
    }


def _synchronize():
    active().synchronizations += 1


class Device:
    synchronize = staticmethod(_synchronize)

    def __init__(self, device=None):
        self.id = active().current_device if device is None else int(device)
        self._outer = []

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def __enter__(self):
        self._outer.append(active().current_device)
        _set_device(self.id)
        return self

    def __exit__(self, *exception):
        _set_device(self._outer.pop())


class Event:
    synchronize = staticmethod(_synchronize)

    def record(self, stream=None):
        self._time = time.perf_counter()


class MemoryPool:
    """Freed memory stays in the pool, and any of it can serve any array."""

    def free_bytes(self):
        return min(active().idle_bytes[active().current_device], max(active().free_bytes, 0))

    def used_bytes(self):
        return active().used_bytes[active().current_device]

    def total_bytes(self):
        return self.used_bytes() + self.free_bytes()

    def get_limit(self):
        return active().pool_limit

    def set_limit(self, size=None):
        active().pool_limit = size or 0

    def free_all_blocks(self, stream=None):
        active().idle_bytes[active().current_device] = 0
        _synchronize()


def _nvrtc_version():
    if not active().has_nvrtc:
        raise RuntimeError("libnvrtc cannot be loaded")
    return 0, 0


def _create_program(src, name, headers, include_names):
    files = {key.decode(): text.decode() for key, text in zip(include_names, headers, strict=True)}
    return {"name": name, "files": {**files, name: src}}


def _compile_program(prog, options):
    prog["defines"] = [option for option in options if option.startswith("-D")]


def _binary(prog):
    return json.dumps(prog).encode()


class Module:
    def load(self, cubin):
        program = json.loads(cubin)
        self._library = compiler.load(**program)
        self._source = "\n".join(program["files"].values())
        self._device = active().current_device

    def get_function(self, name):
        return Function(self, name)


class Function:
    def __init__(self, module, funcname):
        if not hasattr(module._library, f"emu_call_{funcname}"):
            raise KernelError(f'there is no extern "C" __global__ function {funcname}')
        describe = module._library[f"emu_signature_{funcname}"]
        describe.restype = ctypes.c_char_p
        self.module = module
        self.ptr = SimpleNamespace(max_dynamic=DEFAULT_SHARED_BYTES)
        self._name = funcname
        self._signature = json.loads(describe())
        self._call = ctypes.cast(module._library[f"emu_call_{funcname}"], ctypes.c_void_p)

    def __call__(self, grid, block, args, shared_mem=0):
        try:
            self._launch((*grid, 1, 1)[:3], (*block, 1, 1)[:3], args, shared_mem)
        except KernelError as error:
            raise KernelError(f"{self._name}: {error}") from None
        finally:
            active().end_launch()

    def _launch(self, grid, block, args, shared):
        machine = active()
        values = [np.array(value) for value in args]
        values = [v.view(v.dtype.metadata["struct"]) if v.dtype.metadata else v for v in values]
        self._check_limits(grid, block, values, shared)
        reached = arguments.check(self._signature["parameters"], values, self.module._source)
        machine.launches[self._name] += 1
        problem = compiler.scheduler().emu_launch(
            self._call,
            (ctypes.c_void_p * len(values))(*[value.ctypes.data for value in values]),
            (ctypes.c_uint * 6)(*grid, *block),
            shared,
            self.ptr.max_dynamic,
            machine.next_order(),
        )
        if problem:
            raise KernelError(problem.decode())
        for label, allocation in reached:
            if not allocation.is_intact():
                raise KernelError(f"out-of-bounds write next to {label}")

    def _check_limits(self, grid, block, values, shared):
        if self.module._device != active().current_device:
            raise KernelError(f"loaded on device {self.module._device}, which is not current")
        if any(n > most for n, most in zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True)):
            raise KernelError(f"a grid {grid} of blocks {block} is beyond CUDA's limits")
        if math.prod(block) > (most := min(1024, self._signature["max_threads"])):
            raise KernelError(f"a block {block} is beyond the limit of {most} threads")
        if shared > self.ptr.max_dynamic:
            raise KernelError(f"{shared} bytes of dynamic shared memory without opting in")
        if any(value.size != 1 for value in values):
            raise TypeError("only NumPy arrays of size one can be passed by value")
        if sum(value.nbytes for value in values) > MAX_ARGUMENT_BYTES:
            raise KernelError(f"the arguments are beyond the limit of {MAX_ARGUMENT_BYTES} bytes")


def _get_attribute(attribute, f):
    # Static shared memory is known only once a kernel runs. The scheduler checks the total then.
    unknown = dict.fromkeys((SHARED_SIZE, LOCAL_SIZE, NUM_REGS), 0)
    return (unknown | {MAX_DYNAMIC_SHARED_SIZE: f.max_dynamic})[attribute]


def _set_attribute(f, attribute, value):
    if attribute != MAX_DYNAMIC_SHARED_SIZE or value > active().shared_bytes:
        raise KernelError(f"function attribute {attribute} cannot be {value}")
    f.max_dynamic = value


cuda = SimpleNamespace(
    Device=Device,
    Event=Event,
    Function=Function,
    MemoryPool=MemoryPool,
    Module=Module,
    Stream=lambda non_blocking: contextlib.nullcontext(),
    alloc_pinned_memory=lambda size: bytearray(POISON * size),
    set_allocator=lambda allocator: None,
    get_current_stream=lambda: SimpleNamespace(ptr=0, synchronize=_synchronize),
    get_elapsed_time=lambda start_event, end_event: 1e3 * (end_event._time - start_event._time),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        deviceSynchronize=_synchronize,
        driverGetVersion=lambda: active().driver_version,
        runtimeGetVersion=lambda: 12090,
        getDevice=lambda: active().current_device,
        getDeviceCount=_device_count,
        getDeviceProperties=_properties,
        memGetInfo=lambda: (active().free_bytes - MemoryPool().free_bytes(), active().memory_bytes),
        setDevice=_set_device,
    ),
    driver=SimpleNamespace(
        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES=SHARED_SIZE,
        CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES=LOCAL_SIZE,
        CU_FUNC_ATTRIBUTE_NUM_REGS=NUM_REGS,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=MAX_DYNAMIC_SHARED_SIZE,
        funcGetAttribute=_get_attribute,
        funcSetAttribute=_set_attribute,
    ),
    # A program is a dict and its binary is that dict as JSON.
    nvrtc=SimpleNamespace(
        NVRTCError=NVRTCError,
        getVersion=_nvrtc_version,
        getSupportedArchs=lambda: (75, 80, 86, 89, 90),
        createProgram=_create_program,
        compileProgram=_compile_program,
        getCUBIN=_binary,
        getPTX=_binary,
        getProgramLog=lambda prog: "",
        destroyProgram=dict.clear,
    ),
)
