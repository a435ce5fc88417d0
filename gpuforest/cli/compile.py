"""``gpuforest compile``."""

import os
import time
from contextlib import suppress

import typer
from filelock import FileLock, Timeout

from gpuforest.cli.commands import Compile
from gpuforest.forest.backends.choice import choose_backend, cuda_problem, verdicts
from gpuforest.forest.backends.first_runs import LOCK_NAME
from gpuforest.precompiling import compile_kernels

_NICENESS = 5  # no lower a priority, since a large job may have to wait for this process


def run(given: Compile) -> None:
    if given.background:
        _compile_unless_another_does()
        return
    names = [given.compute.backend]
    if names == ["auto"]:
        names = ["numba"] if cuda_problem() else ["numba", "cuda"]
    for name in names:
        if choose_backend(name, 1).name == "numpy":
            raise ValueError("The numpy backend has no kernels to compile.")
        if verdicts(name).folder is None:
            variable = "NUMBA_CACHE_DIR" if name == "numba" else "CUPY_CACHE_DIR"
            raise ValueError(f"No folder can keep the kernels. Set {variable} to a writable one.")
        typer.echo(f"Compiling the {name} kernels that are not yet in the cache.", err=True)
        started = time.monotonic()
        compile_kernels(name, given.compute.threads)
        seconds = time.monotonic() - started
        typer.echo(f"The {name} kernels are compiled and checked ({seconds:.0f} s).")


def _compile_unless_another_does() -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    if folder := verdicts("numba").folder:
        with suppress(Timeout), FileLock(folder / LOCK_NAME, timeout=0):
            compile_kernels("numba", 1)
