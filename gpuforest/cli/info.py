"""``gpuforest info``."""

import platform
from importlib.metadata import distributions, version

import typer
from gpuforest_kernels.cuda_backend.runtime import diagnose, open_device
from joblib import cpu_count

from gpuforest.cli.commands import Info
from gpuforest.forest.backends.choice import numba_problem, verdicts
from gpuforest.forest.backends.self_check import Check
from gpuforest.runs.summaries import own_version

_REQUIRED = ("numpy", "scipy", "pandas", "scikit-learn")
_OPTIONAL = ("numba", "cupy", "distributed", "h5py", "bed_reader", "treelite")


def run(given: Info) -> None:
    found = {name: version(name) for name in _REQUIRED}
    # By prefix, since CuPy's packages are named after their CUDA version.
    found |= {d.name: d.version for d in distributions() if (d.name or "").startswith(_OPTIONAL)}
    gpus = _gpus(given.check)
    numba, cuda = numba_problem(), diagnose()
    numba = (
        f"unavailable. {numba} Run pip install numba." if numba else _state("numba", given.check)
    )
    lines = [
        f"gpuforest {own_version()}",
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, "
        f"{cpu_count()} usable cores",
        ", ".join(f"{name} {number}" for name, number in found.items()),
        "",
        "Backends",
        "  numpy  ready",
        f"  numba  {numba}",
        f"  cuda   {f'unavailable. {cuda}' if cuda else _state('cuda', check=False)}",
        "",
        "GPUs" if gpus else "GPUs: none that can be seen",
        *gpus,
    ]
    typer.echo("\n".join(lines))


def _state(name: str, check: bool) -> str:
    known = verdicts(name)
    if check:
        known.forget()
    if failure := known.failure(Check("all") if check else None):
        return f"not used. It {failure}."
    return "ready; " + ("passed its self-check" if known.has_passed else "checked at first use")


def _gpus(check: bool) -> list[str]:
    try:
        import cupy

        count = cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError):  # the line on the backend gives the reason
        return []
    return [
        f"  cuda:{index}  {diagnose(index) or _describe(index, check)}" for index in range(count)
    ]


def _describe(index: int, check: bool) -> str:
    gpu, state = open_device(index), _state(f"cuda:{index}" if index else "cuda", check)
    return (
        f"{gpu.name}, compute capability {gpu.capability[0]}.{gpu.capability[1]}, "
        f"{gpu.free_bytes() / 2**30:.1f} of {gpu.total_bytes / 2**30:.1f} GiB free: {state}"
    )
