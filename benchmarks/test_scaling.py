"""What would hold back many cores, measured without them.

The work is divided as for 16 threads, and then done on one. A stage can be no shorter than a
sixteenth of its items' time, nor than its longest item. Waking threads, their turns at the
interpreter's lock, and memory's bandwidth can only add to that.
"""

import time

import pytest
from gpuforest_kernels.host import HostBackend

from benchmarks.peers import OURS
from benchmarks.workloads import AWKWARD, DENSE

THREADS = 16


@pytest.fixture
def stages(monkeypatch):
    """The time of each item, for each stage that threads would share."""
    found, within = [], []

    def drain(self, function, queue, stop=None):
        times = []
        within.append(times)
        while queue:
            start = time.perf_counter()
            function(queue.popleft())
            times.append(time.perf_counter() - start)
        within.pop()
        if times and not within:
            found.append(times)

    monkeypatch.setattr(HostBackend, "drain", drain)
    return found


@pytest.mark.parametrize("name", DENSE + AWKWARD)
def test_serial_share(name, enter, measure, stages):
    model, rounds = enter(threads=THREADS), []

    def fit():
        stages.clear()
        start = time.perf_counter()
        model.fit()
        whole = time.perf_counter() - start
        serial = whole - sum(map(sum, stages))
        shortest = serial + sum(max(sum(times) / THREADS, *times) for times in stages)
        rounds.append((100 * serial / whole, whole / shortest))

    figures = measure("fit as for 16 threads", name, OURS, fit, rounds=5)
    assert stages
    figures["serial, %"], figures["most speed-up"] = sorted(rounds)[len(rounds) // 2]
