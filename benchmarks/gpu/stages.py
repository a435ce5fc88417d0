"""The stages of the check, each kind in the order of its importance."""

import contextlib
from typing import NamedTuple

from benchmarks.gpu.report import Deadline

SANITIZERS = ("memcheck", "racecheck", "synccheck")
#: The stages that are not timed, with the processes that each is divided among. They mostly wait
#: for compilers, so they run side by side.
CHECKS = {
    "kernels": 3,
    "self-check": 1,
    "memcheck": 1,
    "racecheck": 2,
    "synccheck": 1,
    "tests": 6,
}
#: The timed stages, which have the machine to themselves, with their weights in sharing out the
#: time. A weight is a guess at the seconds that the stage needs on an H100 with 16 cores.
TIMED = {
    "all": 10,
    "wide": 12,
    "tall": 20,
    "covertype": 15,
    "friedman": 35,
    "survival": 12,
    "shap": 25,
    "network": 45,
    "variants": 40,
    "compact": 25,
    "missforest": 12,
    "proximities": 10,
    "crossover": 20,
    "peers": 30,
}
STAGES = ("compile", "compile-numba", *CHECKS, *TIMED)


class Part(NamedTuple):
    """One of the processes that share a stage's work."""

    number: int = 0
    count: int = 1


def run_stage(name, part, scale, deadline: Deadline):
    """Whether the stage passed. Imports wait until here, so that a broken one fails one stage."""
    from benchmarks.gpu import checks
    from tests.support.emulation import without_self_check

    # A failed self-check would stop every stage, and they are what could show the cause.
    with contextlib.nullcontext() if name == "self-check" else without_self_check():
        if name == "device":
            return checks.describe_device()
        if name == "compile":
            return checks.compile_builds()
        if name in ("self-check", "compile-numba"):
            return checks.precompile("cuda" if name == "self-check" else "numba")
        if name in CHECKS:
            return checks.run_tests(name, part, deadline)
        from benchmarks.gpu import crossover, peers, timing

        if name == "crossover":
            return crossover.crossover(scale, deadline)
        if name == "peers":
            return peers.time_peers(scale, deadline)
        return timing.time_jobs(name, scale, deadline)
