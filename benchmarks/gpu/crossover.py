"""Where the GPU overtakes the CPU, which is what ``backend="auto"`` must know."""

import statistics
import time

from gpuforest_kernels.cuda_backend.runtime import open_device
from joblib import cpu_count

from benchmarks import workloads
from benchmarks.gpu import timing
from benchmarks.gpu.jobs import scaled
from benchmarks.gpu.report import headline
from benchmarks.peers import GpuForest
from gpuforest.forest.growth import cells_per_tree

N_TREES = 96  # which most numbers of cores share evenly
ROWS = (100, 1_000, 10_000, 100_000)  # of the tall problem
_SECONDS_PER_ROW = 2e-4  # a generous guess, for all the rounds of one size


def crossover(scale, deadline):
    """The process must not have used CUDA yet."""
    started = time.perf_counter()
    open_device().xp.zeros(1).get()
    headline(f"importing CuPy and opening the GPU: {time.perf_counter() - started:.2f} s")
    for n_rows in ROWS:
        if deadline.seconds_left < _SECONDS_PER_ROW * n_rows:
            headline(f"{n_rows:,} rows: no time was left")
            break
        X, y = workloads._tall(scaled(n_rows, scale, 40))
        workload = workloads.Workload("tall", X, y, scaled(N_TREES, scale, 2), False)
        models = {
            "GPU": GpuForest(workload, -1, "cuda"),
            f"{cpu_count()} threads": GpuForest(workload, -1),
            "one thread": GpuForest(workload, 1),
        }
        work = workload.n_trees * cells_per_tree(len(X), workload.mtry)
        _compare(f"fit {len(X):,} rows ({work:.1g} cells)", {k: m.fit for k, m in models.items()})
        _compare("  predict them", {k: m.predictor(len(X)) for k, m in models.items()})
    return True


def _compare(what, functions):
    def warm_seconds(function):
        n_rounds = timing.MOST_ROUNDS if timing.timed(function)[0] < 1 else 1
        return statistics.median(timing.timed(function)[0] for _ in range(n_rounds))

    times = (f"{name} {1e3 * warm_seconds(each):,.1f} ms" for name, each in functions.items())
    headline(f"{what}: {', '.join(times)}")
