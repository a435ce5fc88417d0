"""Choosing a backend."""

import contextlib
import copy
import functools
import os
import re
import warnings
from collections.abc import Callable
from weakref import WeakKeyDictionary

from gpuforest_kernels.numpy_backend.backend import NumpyBackend
from gpuforest_kernels.protocol import Backend

from gpuforest.forest.backends.first_runs import first_runs
from gpuforest.forest.backends.self_check import Check
from gpuforest.forest.backends.threads import thread_count, usable_cores
from gpuforest.forest.backends.verdicts import Verdicts

# What "auto" goes by. docs/gpu.md has the measurements.
THREAD_SPEED = 4e8  #: Cells that one CPU thread visits in a second.
GPU_EFFICIENCY = 0.5  #: The share of its best speed that a GPU keeps up over a whole job.
BUS_SPEED = 1e10  #: Bytes that cross to a GPU in a second.
STEP_SECONDS = 0.01  #: That a GPU takes for the least of forests.
START_SECONDS = 1.0  #: That importing CuPy and opening a GPU take, once in a process.

_NAME = re.compile(r"auto|numba|numpy|cuda(?::(\d+))?")
#: For each GPU backend that "auto" has handed out, what gives the CPU backend in its place.
_fallbacks: WeakKeyDictionary[Backend, Callable[[], Backend]] = WeakKeyDictionary()


def choose_backend(
    name: str,
    n_jobs: int | None,
    work: float = 0,
    n_bytes: int = 0,
    device: int | None = None,
    n_steps: int = 1,
    check: Check | None = None,
    n_classes: int = 0,
) -> Backend:
    """The backend for a job that visits `work` cells and keeps `n_bytes` of data.

    `device` is the GPU that the data is on, if any. The job grows `n_steps` forests in turn. The
    backend must pass `check`: by default, if there is any work, that of growing a classifier.
    """
    match = _NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None:
        raise ValueError(
            f"backend must be 'auto', 'numba', 'numpy', 'cuda' or such as 'cuda:1', not {name!r}."
        )
    check = check or (Check("classes") if work else None)
    if name.startswith("cuda"):
        gpu = _cuda(int(match[1] or device or 0))
        _passes(gpu.name, check, required=True)
        return gpu
    threads = thread_count(n_jobs)
    if name == "auto" and (device is not None or _gpu_pays(threads, work, n_bytes, n_steps)):
        gpu = copy.copy(_cuda(device or 0))
        if _passes(gpu.name, check, required=False):
            _fallbacks[gpu] = functools.partial(cpu_backend, name, threads, check)
            return gpu
    if name == "auto" and work and check and _is_sooner_uncompiled(work, n_classes, check):
        return NumpyBackend(threads)
    return cpu_backend(name, threads, check)


def cpu_backend(name: str, n_jobs: int | None, check: Check | None) -> Backend:
    """The one that is named, or for "auto" the fastest that can run and passes `check`."""
    if name == "numba" and (problem := numba_problem()):
        raise ImportError(f"{problem} Install it, or use backend='numpy'.")
    if name == "numpy" or numba_problem() or not _passes("numba", check, name == "numba"):
        return NumpyBackend(thread_count(n_jobs))
    from gpuforest_kernels.numba_backend.backend import NumbaBackend

    return NumbaBackend(thread_count(n_jobs))


def fallback_of(backend: Backend) -> Backend | None:
    """The CPU backend that may take over the job, if "auto" gave it to this GPU."""
    return _fallbacks[backend]() if backend in _fallbacks else None


def _is_sooner_uncompiled(work: float, n_classes: int, check: Check) -> bool:
    """Whether the job's Numba kernels are still to be compiled, and NumPy should take it."""
    if numba_problem() or not (known := verdicts("numba")).is_due(check):
        return False
    return first_runs(known.folder).leaves_to_numpy(work, n_classes)


def _gpu_pays(threads: int, work: float, n_bytes: int, n_steps: int) -> bool:
    """Whether GPU 0 would finish sooner than the threads, and has room for the data."""
    on_cpu = work / THREAD_SPEED / min(threads, usable_cores()) ** 0.75
    saved = on_cpu - n_steps * STEP_SECONDS - n_bytes / BUS_SPEED
    if saved > 0 and _start().is_repaid(saved) and cuda_problem() is None:
        with contextlib.suppress(RuntimeError):  # other programs may have filled or locked it
            gpu = _cuda(0)
            return work / (GPU_EFFICIENCY * gpu.speed) < saved and n_bytes < gpu.workspace_bytes()
    return False


def _passes(name: str, check: Check | None, required: bool) -> bool:
    """Whether the backend passes its self-check. If not, say why: as an error, if `required`."""
    if (failure := verdicts(name).failure(check)) is None:
        return True
    message = f"The {name} backend {failure}. `gpuforest info --check` checks it again."
    if required:
        raise RuntimeError(f"{message} Another backend gives the same forests.")
    warnings.warn(f"{message} A slower backend is used.", RuntimeWarning, stacklevel=2)
    return False


@functools.cache
def verdicts(name: str) -> Verdicts:
    """The self-checks of "numba", "cuda" or such as "cuda:1", which must be able to run here."""
    if name != "numba":
        from gpuforest_kernels.cuda_backend import runtime
        from gpuforest_kernels.cuda_backend.backend import CudaBackend

        index = int(name.partition(":")[2] or 0)
        open_gpu = functools.partial(CudaBackend, index, miniature=True)
        target = runtime.open_device(index).target()
        return Verdicts(open_gpu, "cuda_backend", runtime.cache_folder(), target)
    import llvmlite.binding
    import numba
    from gpuforest_kernels.numba_backend import backend
    from gpuforest_kernels.numba_backend.grow import sampling
    from numba.core.registry import cpu_target

    cpu = cpu_target.target_context.codegen().magic_tuple()  # as Numba's own cache is keyed
    compiler = numba.__version__, llvmlite.__version__, llvmlite.binding.llvm_version_info
    options = int(numba.config.OPT), numba.config.BOUNDSCHECK
    folder = sampling.draw.stats.cache_path  # type: ignore[attr-defined]
    open_cpu = functools.partial(backend.NumbaBackend, 1)
    return Verdicts(open_cpu, "numba_backend", folder, (cpu, compiler, options), usable_cores() > 1)


class _Start:
    """What a GPU would so far have saved this process."""

    forgone = 0.0

    def is_repaid(self, saved: float) -> bool:
        self.forgone += saved
        return self.forgone >= START_SECONDS or _cuda.cache_info().currsize > 0


_start = functools.cache(_Start)


def portable(name: str) -> str:
    """The name for another machine, which may lack the GPU that `name` insists on."""
    return "auto" if name.startswith("cuda") else name


@functools.cache
def numba_problem() -> str | None:
    """Why the Numba backend cannot run here, or None."""
    try:
        import numba  # noqa: F401
    except (ImportError, OSError) as error:
        return f"Numba cannot be imported ({error})."
    return None


@functools.cache
def cuda_problem() -> str | None:
    """Why the CUDA backend cannot run here and how to mend that, or None."""
    from gpuforest_kernels.cuda_backend.runtime import diagnose

    return diagnose()


@functools.cache
def _cuda(index: int) -> Backend:
    from gpuforest_kernels.cuda_backend.backend import CudaBackend

    return CudaBackend(index)


def _forget_cuda() -> None:
    """A child cannot use the CUDA that its parent started, so it must find that out for itself."""
    for cached in (cuda_problem, _cuda, _start, verdicts):
        cached.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_cuda)
