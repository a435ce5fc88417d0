"""Timing a stage's jobs: warm, from host arrays to results on the host.

A job that would not fit in its share of the stage's time is done in part, such as for fewer trees,
and its time is extrapolated and marked so.
"""

import statistics
import time
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gpuforest_kernels.cuda_backend.runtime import open_device
from joblib import cpu_count

from benchmarks.gpu.jobs import JOBS
from benchmarks.gpu.profiling import show_profile
from benchmarks.gpu.report import Deadline, attempt, headline
from gpuforest.data.device import to_host

MOST_ROUNDS = 5
SPEED_UP_GOAL = 10  #: Over the Numba backend on 16 cores, for the jobs that have a goal.
_ENOUGH_SECONDS = 1.5  # of rounds, or of work to profile
_RUNS = 3  # that a job's time on one backend should have room for


class Timing(NamedTuple):
    seconds: float  # for the whole job
    count: int  # of its units that were done
    result: Any

    def describe(self, job):
        part = f" (extrapolated from {self.count:,} {job.unit})" if self.count < job.size else ""
        return f"{self.seconds:.3g} s{part}"


def time_jobs(stage, scale, deadline):
    """Whether all went through and agreed. Missing a goal is reported, and is not a failure."""
    planned = Deadline(deadline.seconds_left / 2)  # the rest is for what cannot be foreseen
    jobs, on_gpu = list(JOBS[stage](scale)), {}

    def time_gpu(job, seconds):
        timing = measure(job, "cuda", seconds)._replace(result=None)
        on_gpu[job.what] = timing.seconds
        headline(f"{job.what}: {timing.describe(job)}{_verdict(job.goal, timing.seconds, scale)}")
        count = int(job.size * _ENOUGH_SECONDS / timing.seconds)
        count = min(max(count, job.fewest), timing.count)
        print(f"  the profile is of {count:,} of {job.size:,} {job.unit}" * (count < job.size))
        show_profile(lambda: job.run("cuda", count))

    def time_cpu(job, seconds):
        timing = measure(job, "numba", seconds)
        text = f"{job.what.partition(', ')[0]}, by Numba on {cpu_count()} threads: "
        text += timing.describe(job)
        if job.what in on_gpu:
            text += f"; the GPU is {timing.seconds / on_gpu[job.what]:.1f}x as fast"
            text += f" (goal {SPEED_UP_GOAL}x)" if job.goal else ""
        headline(text)
        if not agree(job.run("cuda", timing.count), timing.result, job.is_exact):
            raise AssertionError("the GPU's result is not the CPU's")

    # All the GPU's times come first, so that nothing on the CPU can cost one of them.
    steps, passed = [(step, job) for step in (time_gpu, time_cpu) for job in jobs], []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of too few trees
        for done, (step, job) in enumerate(steps):
            seconds = planned.seconds_left / (len(steps) - done) / _RUNS
            passed.append(attempt(job.what, step, job, seconds))
    if all(passed):
        headline("the two backends' results agree")
    return all(passed)


def _verdict(goal, seconds, scale):
    if goal is None:
        return ""
    outcome = "met" if seconds <= goal else f"missed by {seconds / goal:.1f}x"
    return f"; the goal of {goal} s is {outcome if scale == 1 else 'for the full size'}"


def measure(job, backend, most_seconds):
    """Do more and more of the job, until it is all done or a run nears `most_seconds`."""
    count, runs = min(job.fewest, job.size), []
    first = timed(job.run, backend, count)[0]  # which may compile, or fit what the job needs
    while True:
        seconds, result = timed(job.run, backend, count)
        runs.append((count, seconds))
        if count == job.size or (len(runs) > 1 and 2 * seconds > most_seconds):
            break
        count, result = min(count * max(2, int(most_seconds / seconds)), job.size), None
    rounds = [seconds]
    while len(rounds) < MOST_ROUNDS and sum(rounds) + seconds < min(_ENOUGH_SECONDS, most_seconds):
        rounds.append(timed(job.run, backend, count)[0])
    print(f"  {backend}: first run {first:.2f} s; rounds of {count:,}: {np.round(rounds, 4)}")
    # The first round of a size also fills the memory pool, so later ones count if there are any.
    seconds = statistics.median(rounds[1:] or rounds)
    if count < job.size:  # along the line through the last two sizes, as some costs are fixed
        fewer, quicker = runs[-2]
        seconds += max(seconds - quicker, 0) / (count - fewer) * (job.size - count)
    return Timing(seconds, count, result)


def timed(function, *args):
    """The seconds that a call and its work on the GPU take, and its result."""
    start = time.perf_counter()
    result = function(*args)
    open_device().synchronize()
    return time.perf_counter() - start, result


def agree(found, expected, is_exact):
    """For two forests, two tables or two arrays."""
    if hasattr(expected, "fitted_forest_"):
        pairs = zip(*(_arrays_of(each.fitted_forest_) for each in (found, expected)), strict=True)
        return all(np.array_equal(*pair) for pair in pairs)
    if isinstance(expected, pd.DataFrame):
        return found.equals(expected)
    found, expected = np.asarray(to_host(found)), np.asarray(expected)
    tolerance = 0 if is_exact else 1e-9 * np.abs(expected).max()
    return found.shape == expected.shape and bool(np.abs(found - expected).max() <= tolerance)


def _arrays_of(forest):
    out_of_bag = [] if isinstance(forest.oob, str) else [forest.oob.predictions]
    return [*forest.trees, *(np.nan_to_num(votes, nan=-np.inf) for votes in out_of_bag)]
