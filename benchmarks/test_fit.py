"""Fitting with OOB predictions: against the peers, on the NumPy backend, and by thread count."""

import math

import pytest

from benchmarks.peers import CONTENDERS, OURS
from benchmarks.workloads import AWKWARD, DENSE, MICROARRAYS, NARROW


def check(figures, workload):
    """A time counts only if a whole forest was grown and scored."""
    assert math.isfinite(figures["OOB error"])
    assert figures.get("nodes", math.inf) > workload.n_trees


# The contender varies fastest, so that the times in a ratio are taken moments apart.
@pytest.mark.parametrize(
    ("name", "contender"),
    [(name, each) for name in DENSE + NARROW + AWKWARD for each in CONTENDERS],
)
def test_fit(name, contender, workload, enter, measure, fitted):
    model = fitted[name, contender] = enter(contender)
    # A short fit needs many rounds, since the system may run both threads on one core for it.
    rounds = 1 if model.slow else 3 if workload.large else 11
    figures = measure("fit", name, contender, model.fit, rounds=rounds)
    figures.update(model.quality())
    check(figures, workload)


OTHERS = [("iris", None), ("friedman", 32), ("letter", 32)]


@pytest.mark.parametrize("contender", [OURS, "onedal"])
@pytest.mark.parametrize(("name", "n_leaves"), OTHERS)
def test_little_search(name, n_leaves, contender, workload, enter, measure):
    """Fits that are mostly fixed costs: of a call, of a node, or of growing best-first."""
    model, case = enter(contender), f"{name}, {n_leaves} leaves" if n_leaves else name
    model.settings["max_leaf_nodes"] = n_leaves
    figures = measure("fit, little search", case, contender, model.fit, rounds=11)
    figures.update(model.quality())
    check(figures, workload)


@pytest.mark.parametrize(("name", "contender"), [("scattered", OURS), ("scattered", "sklearn")])
def test_sparse(name, contender, workload, enter, measure):
    model = enter(contender)
    figures = measure("fit, sparse", name, contender, model.fit, rounds=3)
    figures.update(model.quality())
    check(figures, workload)


@pytest.mark.parametrize(
    ("name", "contender"), [(name, each) for name in MICROARRAYS for each in (OURS, "sklearn")]
)
def test_numpy_backend(name, contender, workload, enter, measure):
    model = enter(OURS, backend="numpy") if contender == OURS else enter(contender)
    figures = measure("fit, NumPy backend", name, contender, model.fit)
    figures.update(model.quality())
    check(figures, workload)


@pytest.mark.parametrize(
    ("name", "n_threads"), [(name, n) for name in ("all", "letter", "friedman") for n in (2, 1)]
)
def test_threads(name, n_threads, workload, enter, measure):
    model = enter(threads=n_threads)
    measure("fit by threads", name, f"n_jobs={n_threads}", model.fit, "n_jobs=2", rounds=15)
    check(model.quality(), workload)
