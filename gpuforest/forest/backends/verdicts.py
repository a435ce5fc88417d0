"""Running a backend's self-check once, and saving the verdict in its cache of compiled kernels.

A miscompiled kernel may crash or corrupt memory, so the check has a process of its own. That
process leaves the kernels in the cache, and so they are compiled only once. Where it cannot (no
cache is writable, or no other Python can open the backend) the check runs in this process.

Only a pass, a wrong result or a crash is remembered. A check that was interrupted or raised an
error has shown nothing: this process does without the backend, and the next one tries again.
"""

import faulthandler
import gc
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import get_args

import gpuforest_kernels
from gpuforest_kernels.numpy_backend.backend import NumpyBackend
from gpuforest_kernels.protocol import Backend

from gpuforest.forest.backends import self_check
from gpuforest.forest.backends.self_check import Check, Scope

_NOTICE_SECONDS = 2  # of waiting for another process's check, after which the user is told
_MOST_SECONDS = 1800  # a miscompiled loop may never end
_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from gpuforest.forest.backends.verdicts import _child_main; _child_main()"
)
_OPENED, _VERDICT = "self-check: opened", "self-check: verdict "
_CRASHES = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP")
_WINDOWS_ERRORS, _WINDOWS_CTRL_C = 0xC0000000, 0xC000013A  # exit statuses


class _UnfinishedError(Exception):
    """The check ended for a reason that may not be the kernels' fault."""


class Verdicts:
    """The saved results of one backend's self-checks on this machine.

    `open_backend` makes the backend, and must be picklable. `package` holds its sources, `folder`
    its compiled kernels, and `target` describes the compiler and the hardware. With
    `in_parallel`, which is for a CPU, a second process shares the compiling of the first check.
    """

    def __init__(
        self,
        open_backend: Callable[[], Backend],
        package: str,
        folder: str | None,
        target: object,
        in_parallel: bool = False,
    ) -> None:
        self._open, self._in_parallel = open_backend, in_parallel
        self.folder = Path(folder) if folder else None
        self._path = self.folder and self.folder / f"gpuforest-check-{_key(package, target)}.json"
        self._known = self._read()  # what went wrong in each check, or "" if it passed
        self._unfinished: str | None = None

    @property
    def has_passed(self) -> bool:
        """Whether some check has passed, and none has failed."""
        return bool(self._known) and not self.failure()

    def is_due(self, check: Check) -> bool:
        """Whether `failure` would have to run the check. Another process may just have done so."""
        if self._is_due(check):
            self._known |= self._read()
        return self._is_due(check)

    def failure(self, check: Check | None = None) -> str | None:
        """Why the backend must not be used, or None. Runs `check`, if that is still to do."""
        if check and self._is_due(check):
            with ExitStack() as stack:
                if self._path:  # Processes that start together take turns, and only one compiles.
                    with suppress(OSError, NotImplementedError):
                        stack.enter_context(_acquired(self._path.with_suffix(".lock")))
                if self.is_due(check):
                    self._run(check)
        return self._unfinished or max(self._known.values(), default="") or None

    def forget(self) -> None:
        self._known, self._unfinished = {}, None
        if self._path:
            self._path.unlink(missing_ok=True)

    def _is_due(self, check: Check) -> bool:
        return f"{check.scope} {check.bits}" not in self._known and not self.failure()

    def _run(self, check: Check) -> None:
        can_cache = self._path and os.access(self._path.parent, os.W_OK)
        is_shared = can_cache and self._in_parallel and not self._known
        try:
            with ExitStack() as stack:
                if is_shared and check.scope != "prediction":
                    # It compiles what comes after growing, while the check compiles the grower.
                    second = partial(_without_grower, self._open)
                    stack.enter_context(_child(second, check, subprocess.DEVNULL))
                fault = _check_in_child(self._open, check) if can_cache else None
            fault = _check_here(self._open, check) if fault is None else fault
        except _UnfinishedError as error:
            self._unfinished = f"did not finish its self-check: {error}"
            return
        failure = fault and f"failed its self-check on this machine: {fault}"
        covered = get_args(Scope) if check.scope == "all" else (check.scope,)
        self._known |= {f"{scope} {check.bits}": failure for scope in covered}
        if self._path:
            with suppress(OSError):  # by a rename, so that no process reads half a file
                (draft := self._path.with_suffix(".tmp")).write_text(json.dumps(self._known))
                draft.replace(self._path)

    def _read(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            known = json.loads(self._path.read_bytes()) if self._path else {}
            if isinstance(known, dict) and all(isinstance(text, str) for text in known.values()):
                return known
        return {}


def _key(package: str, target: object) -> str:
    """A hash of all that could change a verdict: the check, the kernels' sources and `target`."""
    kernels = Path(gpuforest_kernels.__file__).parent
    own = [path for pattern in ("*.py", "*.cu*") for path in (kernels / package).rglob(pattern)]
    digest = hashlib.sha256(repr(target).encode())
    for path in [Path(self_check.__file__), *sorted([*kernels.glob("*.py"), *own])]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def _acquired(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        return lock.acquire(timeout=_NOTICE_SECONDS)
    except Timeout:
        print("gpuforest: waiting for another process to compile the kernels.", file=sys.stderr)
        return lock.acquire()


def _without_grower(open_backend: Callable[[], Backend]) -> Backend:
    backend = open_backend()
    backend.grow = NumpyBackend(1).grow  # type: ignore[method-assign]
    return backend


def _check_here(open_backend: Callable[[], Backend], check: Check) -> str:
    """Run the check in this process. Returns what went wrong, or "" if nothing did."""
    try:
        wrong = self_check.wrong_cases(open_backend(), check)
    except Exception as error:
        raise _UnfinishedError(f"it raised {error!r}") from error
    return f"it gave wrong results for {', '.join(wrong)}" if wrong else ""


@contextmanager
def _child(
    open_backend: Callable[[], Backend], check: Check, output: int
) -> Iterator[subprocess.Popen[bytes] | None]:
    """A new process that runs the check and is killed at the end, or None if none can start."""
    child, command = None, [sys.executable, "-P", "-c", _PROGRAM]
    if sys.executable and not getattr(sys, "frozen", False):
        with suppress(OSError):
            pipe, both = subprocess.PIPE, subprocess.STDOUT
            child = subprocess.Popen(command, stdin=pipe, stdout=output, stderr=both)
    if child is None:
        yield None
        return
    with child:
        assert child.stdin
        try:
            with suppress(OSError), child.stdin as stdin:  # it may have ended already
                stdin.write(pickle.dumps(sys.path) + pickle.dumps((open_backend, check)))
            yield child
        finally:
            child.kill()


def _check_in_child(open_backend: Callable[[], Backend], check: Check) -> str | None:
    """Run the check in a new process. Returns None if no such process can open the backend."""
    lines = []
    with _child(open_backend, check, subprocess.PIPE) as child:
        if child is None:
            return None
        assert child.stdout
        for line in child.stdout:
            lines.append(line.decode(errors="replace").strip())
            if lines[-1].startswith("gpuforest:"):  # such as the notice about compiling
                print(lines[-1], file=sys.stderr)
        status = child.wait()
    if _OPENED not in lines:
        return None
    if crash := _crash(status):  # even after right results: a corrupt heap may show only at exit
        return f"it crashed with {crash}"
    verdicts = [line.removeprefix(_VERDICT) for line in lines if line.startswith(_VERDICT)]
    if status or not verdicts:
        said = lines[-1] if status > 0 else "it was stopped"
        raise _UnfinishedError(f"{said} (exit status {status})")
    return verdicts[0].strip('"')


def _crash(status: int) -> str | None:
    """The crash that an exit status stands for, such as SIGSEGV. A kill or Ctrl-C gives None."""
    if status >= _WINDOWS_ERRORS and status != _WINDOWS_CTRL_C:
        return f"status {status:#X}"
    return next((name for name in _CRASHES if getattr(signal, name, None) == -status), None)


def _child_main() -> None:
    """The new process's program: read a check from stdin, run it, and print the verdict."""
    gc.disable()  # which compiling would set off again and again
    faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
    open_backend, check = pickle.load(sys.stdin.buffer)
    open_backend().workspace_bytes()  # which fails on a GPU that admits one process at a time
    print(_OPENED, flush=True)
    try:
        print(f'\n{_VERDICT}"{_check_here(open_backend, check)}"', flush=True)
    except _UnfinishedError as error:
        sys.exit(str(error))
