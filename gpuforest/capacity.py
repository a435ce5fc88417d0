"""The memory that this process may have, and refusing a result that would not fit in it."""

import os
import re
from contextlib import suppress
from pathlib import Path

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def address_limit() -> int | None:
    """The bytes that ``ulimit -v`` allows this process, if it is limited."""
    try:
        import resource
    except ImportError:
        return None
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def available_bytes() -> float:
    """The most host memory that this process can hope for; infinite if the system does not say."""
    limits = [address_limit() or float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        if free := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            limits.append(1024 * int(free[1]))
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
