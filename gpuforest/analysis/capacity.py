"""Refusing a result that memory cannot hold, before any work is spent on it."""

import os
import re
from contextlib import suppress
from pathlib import Path

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def available_bytes() -> float:
    """The most host memory that this process can hope for; infinite if the system does not say."""
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        if free := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            limits.append(1024 * int(free[1]))
    with suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])  # negative if there is none
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(n_bytes: int, what: str, alternative: str) -> None:
    """Allocating is no test: the system grants more than it has, and kills the process later."""
    if n_bytes > (available := available_bytes()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is available. "
            f"{alternative}"
        )
