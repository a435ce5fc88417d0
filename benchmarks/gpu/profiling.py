"""Where a job's time goes: in our kernels, by CUDA events, and in Python functions."""

import cProfile
import pstats
import sys
import time
from collections import Counter
from unittest import mock

from gpuforest_kernels.cuda_backend.runtime import Kernel, open_device

from tests.kernels.cuda_backend.builds import label


def show_profile(function):
    """The time outside our kernels is that of CuPy's own operations, of copies, and of the host.

    A Python function's time includes any waiting for work that others had queued on the GPU.
    """
    device, launch, spans = open_device(), Kernel.__call__, []

    def between_events(kernel, *args, **options):
        start, end = device.xp.cuda.Event(), device.xp.cuda.Event()
        start.record()
        launch(kernel, *args, **options)
        end.record()
        spans.append((kernel, start, end))

    began = time.perf_counter()
    with mock.patch.object(Kernel, "__call__", between_events), cProfile.Profile() as profile:
        function()
        device.synchronize()
    in_all, milliseconds, counts = 1e3 * (time.perf_counter() - began), Counter(), Counter()
    for kernel, start, end in spans:
        name = label(kernel.name, kernel.defines)
        milliseconds[name] += device.xp.cuda.get_elapsed_time(start, end)
        counts[name] += 1
    print(f"  our kernels took {milliseconds.total():.1f} of {in_all:.1f} ms:")
    for name, total in milliseconds.most_common():
        print(f"  {total:10.2f} ms {counts[name]:6} x {name}")
    pstats.Stats(profile, stream=sys.stdout).strip_dirs().sort_stats("tottime").print_stats(10)
