"""Dividing work among launches, since a display's watchdog ends one that runs for about 2 s.

Work is counted in steps: a cell that is searched, or a node that a row passes. One launch may take
`Device.launch_steps` of them. No result depends on how the work is divided.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .runtime import Define, Device

THREADS = 256  #: In a block of a kernel that has a thread for each item.
MOST_BLOCKS = 2**31 - 1  #: In a launch, by CUDA's own limit.


def launch_slices(
    device: Device, count: int, steps: float | np.ndarray, least: int = 1
) -> Iterator[slice]:
    """Runs of `count` items that take `steps` each, with `least` items or more before the last."""
    through = np.cumsum(steps, dtype=np.float64) if isinstance(steps, np.ndarray) else None
    first = 0
    while first < count:
        if through is None:
            stop = first + int(min(device.launch_steps / steps, count, MOST_BLOCKS))
        else:
            done = through[first - 1] if first else 0
            stop = int(through.searchsorted(done + device.launch_steps, "right"))
        stop = min(max(stop, first + least), count)
        yield slice(first, stop)
        if (first := stop) < count:
            device.synchronize()  # Windows may time launches that it has queued together as one


def for_each(
    device: Device, file: str, name: str, count: int, steps: float, *args: Any, **defines: Define
) -> None:
    """Launch a kernel with a thread for each of `count` items, which take `steps` each.

    The kernel's first parameter is the item of the launch's first thread.
    """
    kernel = device.kernel(file, name, **defines)
    for blocks in launch_slices(device, -(-count // THREADS), THREADS * max(steps, 1)):
        kernel(blocks.stop - blocks.start, THREADS, blocks.start * THREADS, *args)
