"""What "auto" does while the Numba kernels are not yet compiled on this machine.

NumPy gives the same results, so a small job runs there at once. A large one waits for the compiler,
and so does a process whose small jobs have added up to as long as compiling takes. Once NumPy has
cost the machine a few seconds, in any processes, ``gpuforest compile`` starts in the background.
So one brief script compiles nothing, and a machine in regular use soon has every kernel.
"""

import functools
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

NUMPY_SPEED = 2e7  #: Cells that NumPy visits in a second.
CALL_SECONDS = 0.002  #: What it takes for even the smallest job.
#: Far below the time to compile, since a job may take several times its estimate, as with analyses.
SMALL_JOB_SECONDS = 2.5
COMPILING_SECONDS = 15.0
REGULAR_USE_SECONDS = 2.0
LOCK_NAME = "gpuforest-compile.lock"  #: In the cache, while the background process runs.


class FirstRuns:
    """The time that has gone on NumPy. `folder` is the cache of kernels, if any is writable."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / "gpuforest-numpy-seconds.txt"
        self._seconds_here, self._has_started = 0.0, False

    def leaves_to_numpy(self, work: float, n_classes: int = 0) -> bool:
        """Whether a job that visits `work` cells had better not wait for the compiler."""
        seconds = CALL_SECONDS + work * max(n_classes / 4, 1) / NUMPY_SPEED
        if seconds > SMALL_JOB_SECONDS or self._seconds_here + seconds > COMPILING_SECONDS:
            return False
        self._seconds_here += seconds
        if self._path and not self._has_started:
            with suppress(OSError, NotImplementedError):  # the job goes on, even on a full disk
                self._add_to_machine(self._path, seconds)
        return True

    def _add_to_machine(self, path: Path, seconds: float) -> None:
        with suppress(OSError, ValueError):
            seconds += float(path.read_text())
        self._has_started = seconds >= REGULAR_USE_SECONDS
        # The count starts again, so that compiling is tried again if that process is killed.
        path.write_text(str(0 if self._has_started else seconds))
        if self._has_started:
            compile_in_background(path.parent)


first_runs = functools.cache(FirstRuns)


def compile_in_background(folder: Path) -> None:
    """The process holds none of this one's files or its terminal, and may outlive it."""
    from filelock import FileLock

    if getattr(sys, "frozen", False) or not sys.executable:
        return
    with FileLock(folder / LOCK_NAME, timeout=0):  # which raises an OSError if one is running
        pass
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    if cache := os.environ.get("NUMBA_CACHE_DIR"):
        paths["NUMBA_CACHE_DIR"] = os.path.abspath(cache)
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "gpuforest", "compile", "--background"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        env=os.environ | paths,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # a console of its own on Windows
    )
    threading.Thread(target=child.wait, daemon=True).start()
