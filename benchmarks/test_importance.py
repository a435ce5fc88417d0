"""Permutation importance: with the fit against peers, beside the fit, and by unused columns."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import workloads
from benchmarks.peers import OURS, Fru, GpuForest, Ranger
from gpuforest.analysis.permutation import loss_increases
from gpuforest.forest.backends.choice import cuda_problem

LARGEST = "largest importance"
AGAINST_FRU = ["glass", "tecator", "all", "letter", "friedman", *workloads.NARROW]


def fit_with_importance(model):
    """From the raw matrix to the largest importance, so `analyze` is timed too."""
    if isinstance(model, Ranger):
        model.session.ask("fit permutation")
        return float(model.session.ask("importance")[0])
    if isinstance(model, Fru):
        model.fit(importance=True)
        return float(np.nanmax(model.forest.importance()))  # NaN for an unused feature
    model.fit()
    return model.forest.analyze(model.X, model.workload.y).permutation_importance().importance.max()


def warm_up(name, threads, backend="numba"):
    fit_with_importance(GpuForest(workloads.load(name, 0.001), threads, backend))


@pytest.mark.parametrize(
    ("peer", "name", "contender"),
    [
        (peer, name, each)
        for peer, names in {"ranger": workloads.DENSE, "fru": AGAINST_FRU}.items()
        for name in names
        for each in (OURS, peer)
    ],
)
def test_fit_with_importance(peer, name, contender, workload, threads, enter, measure):
    warm_up(name, threads)
    model, found = enter(contender), []
    if peer == "fru" and workload.regression:
        # Fru splits no node of four draws, which are two or three distinct rows.
        model.settings["min_samples_split"] = 3
    figures = measure(
        f"fit with permutation importance, against {peer}",
        name,
        contender,
        lambda: found.append(fit_with_importance(model)),
        rounds=1 if model.slow else 3 if workload.large else 7,
    )
    model.close()
    figures[LARGEST] = found[-1]
    assert figures[LARGEST] > 0


@pytest.mark.parametrize(
    ("backend", "name", "step"),
    [
        (backend, name, step)
        for backend in ("numba", "cuda")
        for name in ("all", "letter", "friedman", "tall")
        for step in ("importance", "fit")
    ],
)
def test_beside_the_fit(backend, name, step, workload, threads, enter, measure):
    if backend == "cuda" and (problem := cuda_problem()):
        pytest.skip(problem)
    warm_up(name, threads, backend)
    model = enter(backend=backend)
    model.fit()
    analysis = model.forest.analyze(model.X, workload.y)
    function = model.fit if step == "fit" else analysis.permutation_importance
    measure(f"importance beside the fit, {backend}", name, step, function, "importance", rounds=3)
    assert analysis.permutation_importance().importance.max() > 0


@pytest.mark.parametrize("name", ["all"])
@pytest.mark.parametrize("n_unused", [0, 25_000, 100_000])
def test_unused_columns(name, n_unused, workload, threads, enter, measure):
    """The same trees, on a table with more columns."""
    warm_up(name, threads)
    model = enter()
    model.fit()
    analysis, n_features = model.forest.analyze(model.X, workload.y), workload.X.shape[1]
    columns = np.arange(n_features + n_unused) % n_features
    job = replace(analysis.job, data=analysis.job.data.take(columns=columns))
    trees = analysis.trees
    measure(
        "importance by unused columns",
        f"+{n_unused:,}",
        OURS,
        lambda: loss_increases(job, trees),
        rounds=5,
    )
    expected = analysis.permutation_importance().importance
    np.testing.assert_array_equal(loss_increases(job, trees).importance[:n_features], expected)
