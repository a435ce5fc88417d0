"""The work that is timed, stage by stage, with the seconds that it should take on an H100.

All data is generated here, so the check needs no file and no network.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from gpuforest_kernels.cuda_backend.runtime import open_device
from joblib import cpu_count
from sklearn.datasets import make_classification, make_friedman1

import gpuforest
from benchmarks import workloads
from benchmarks.expression import microarrays
from benchmarks.gpu.report import headline
from gpuforest import RandomForestClassifier, RandomForestRegressor
from tests.support.cases import compact_codes


class Job(NamedTuple):
    what: str
    run: Callable[[str, int], Any]  # given a backend and how many `unit`s to do, returns a result
    goal: float | None = None
    size: int = 1
    unit: str = "trees"
    fewest: int = cpu_count()  # units that keep every core busy
    is_exact: bool = True  # or else the backends' results agree only to rounding


class Fit(NamedTuple):
    n_rows: int
    n_features: int
    n_trees: int
    goal: float


FITS = {
    "all": Fit(126, 12_625, 10_000, 0.015),
    "wide": Fit(1_000, 20_000, 5_000, 0.07),
    "tall": Fit(500_000, 28, 100, 0.08),
    "covertype": Fit(464_809, 54, 100, 0.11),
    "friedman": Fit(1_000_000, 100, 100, 0.5),
}


def scaled(count, scale, fewest):
    return max(round(count * scale), min(count, fewest))


class Forest:
    """A model and its data, and the jobs that can be made of them."""

    def __init__(self, kind, X, y, n_trees, **settings):
        self.X, self.y, self.n_trees = X, y, n_trees
        self._make = partial(kind, n_jobs=-1, random_state=0, **settings)
        self._fitted = None

    @classmethod
    def of(cls, workload):
        """With the settings that the peers get: see benchmarks/peers.py."""
        kind = RandomForestRegressor if workload.regression else RandomForestClassifier
        settings = {"max_features": workload.mtry, "min_samples_split": 2}
        return cls(kind, workload.X, workload.y, workload.n_trees, **settings)

    def fit(self, backend, n_trees):
        return self._make(n_trees, backend=backend).fit(self.X, self.y)

    def on(self, backend):
        """The whole forest, which the first backend to ask for it grows."""
        if self._fitted is None:
            self._fitted = self.fit(backend, self.n_trees)
        return self._fitted.set_params(backend=backend)

    def fitting(self, what="fit", goal=None):
        shape = f"{self.X.shape[0]:,} x {self.X.shape[1]:,}"
        return Job(f"{what}, {shape}, {self.n_trees:,} trees", self.fit, goal, self.n_trees)

    def predicting(self, what, n_rows, method="predict", goal=None, **options):
        rows = self.X[np.arange(n_rows) % len(self.X)]

        def run(backend, count):
            return getattr(self.on(backend), method)(rows[:count], **options)

        return Job(f"{what} {n_rows:,} rows", run, goal, n_rows, "rows", 32 * cpu_count())

    def analysing(self, what, method):
        analysis = cache(lambda backend: self.on(backend).analyze(self.X, self.y))
        return Job(what, lambda backend, _: method(analysis(backend)), is_exact=False)

    def permuting(self):
        what = f"permutation importance, {self.n_trees:,} trees"
        return self.analysing(what, lambda analysis: analysis.permutation_importance().importance)


def workload(name, scale):
    """The data of one of the `FITS`."""
    n_rows, n_features, n_trees, _ = FITS[name]
    n_rows, n_features = scaled(n_rows, scale, 40), scaled(n_features, scale, 10)
    makers = {
        "all": _leukaemia,
        "wide": workloads._wide,
        "tall": workloads._tall,
        "covertype": _covertype,
        "friedman": lambda n_rows: make_friedman1(n_rows, n_features, noise=1, random_state=0),
    }
    X, y = makers[name](n_rows)
    X, regression = np.ascontiguousarray(X[:, :n_features]), name == "friedman"
    y = y if regression else np.unique(y, return_inverse=True)[1]
    return workloads.Workload(name, X, y, scaled(n_trees, scale, 2), regression)


def plain_fit(name, scale):
    forest = Forest.of(workload(name, scale))
    yield forest.fitting(goal=FITS[name].goal)
    if name == "tall":
        yield forest.predicting("predict", scaled(1_000_000, scale, 40), goal=0.02)
    yield forest.permuting()


def survival(scale):
    shape = scaled(400, scale, 40), scaled(20_000, scale, 10)
    X = np.random.default_rng(0).standard_normal(shape)
    y = _survival_times(X[:, :10].sum(axis=1) / 3)
    forest = Forest(gpuforest.RandomSurvivalForest, X, y, scaled(5_000, scale, 2))
    yield forest.fitting(goal=0.1)
    yield forest.predicting("survival curves of", len(X), "predict_survival_function")
    smaller = Forest(gpuforest.RandomSurvivalForest, X, y, scaled(500, scale, 2))
    yield smaller.permuting()


def shap(scale):
    forest, n_rows = Forest.of(workload("tall", scale)), scaled(10_000, scale, 40)
    job = forest.predicting("SHAP values on tall for", n_rows, "shap_values", goal=3)
    yield job._replace(is_exact=False)


def network(scale):
    n_genes, n_trees = scaled(1_643, scale, 4), scaled(1_000, scale, 2)
    X, regulators = microarrays(scaled(805, scale, 40), n_genes), range(scaled(195, scale, 3))

    def run(backend, n_targets):
        settings = {"backend": backend, "n_jobs": -1, "random_state": 0}
        return gpuforest.infer_network(X, regulators, range(n_targets), n_trees, **settings)

    shape = f"{len(X):,} samples, {n_genes:,} genes, {len(regulators)} regulators"
    yield Job(f"network, {shape}, {n_trees:,} trees a gene", run, 10, n_genes, "genes", 4)


def variants(scale):
    """The other tasks and criteria, on enough rows for nodes of every size."""
    n_rows, n_trees = scaled(100_000, scale, 40), scaled(48, scale, 2)
    X, y = make_friedman1(n_rows, 12, noise=1, random_state=0)
    classes, counts = np.digitize(y, [10, 14, 18]), np.random.default_rng(0).poisson(abs(y) / 10)
    quantiles = Forest(gpuforest.RandomForestQuantileRegressor, X, y, n_trees)
    forests = {
        "entropy": Forest(RandomForestClassifier, X, classes, n_trees, criterion="entropy"),
        "Hellinger": Forest(RandomForestClassifier, X, y > 20, n_trees, criterion="hellinger"),
        "Poisson": Forest(RandomForestRegressor, X, counts, n_trees, criterion="poisson"),
        "categories": Forest(RandomForestClassifier, *workloads._categories(n_rows), n_trees),
        "extra trees": Forest(gpuforest.ExtraTreesRegressor, X, y, n_trees),
        "three outputs": Forest(RandomForestRegressor, X, np.c_[y, classes, counts], n_trees),
        "survival": Forest(gpuforest.RandomSurvivalForest, X, _survival_times(y / 5), n_trees),
        "quantile forest": quantiles,
    }
    yield from (forest.fitting(what) for what, forest in forests.items())
    yield quantiles.predicting("three quantiles of", n_rows, quantiles=[0.05, 0.5, 0.95])


def compact(scale):
    """Tables whose codes are compact, as they are made to be at any scale."""
    n_rows, n_trees = scaled(20_000, scale, 40), scaled(96, scale, 2)
    X = np.random.default_rng(0).integers(3, size=(n_rows, scaled(5_000, scale, 10)), dtype=np.int8)
    genotypes = Forest(RandomForestClassifier, X, X[:, :10].sum(axis=1) > 10, n_trees)
    X, y = workloads._scattered(n_rows)
    counts = Forest(RandomForestClassifier, X[:, : scaled(5_000, scale, 200)], y, n_trees)

    def with_shadows(analysis):
        return analysis.corrected_importance(n_runs=1).importance

    for job in (
        genotypes.fitting("genotypes"),
        genotypes.analysing("their corrected importance, with shadows", with_shadows),
        counts.fitting("a sparse matrix"),
    ):
        yield job._replace(run=compact_codes()(job.run))


def missforest(scale):
    X, n_trees = microarrays(scaled(1_000, scale, 40), scaled(200, scale, 3)), scaled(100, scale, 2)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan

    def run(backend, n_trees):
        settings = {"n_estimators": n_trees, "backend": backend, "n_jobs": -1, "random_state": 0}
        return gpuforest.ForestImputer(max_iter=2, **settings).fit_transform(X)

    what = f"two rounds, {len(X):,} x {X.shape[1]} with a tenth missing, {n_trees} trees a column"
    yield Job(what, run, size=n_trees, fewest=10)


def proximities(scale):
    X, y = workloads._tall(scaled(20_000, scale, 40))
    forest = Forest(RandomForestClassifier, X, y, scaled(500, scale, 2))
    table = cache(lambda backend: open_device().xp.asarray(X) if backend == "cuda" else X)

    def run(backend, _):
        # An analysis keeps its index of the leaves, so each round needs a new one.
        matrix = forest.on(backend).analyze(table(backend), y).proximity().to_dense()
        return matrix[:: math.isqrt(len(X))].copy()  # some rows to compare

    what = f"dense, left where it is made, {len(X):,} rows, {forest.n_trees} trees"
    yield Job(what, run, is_exact=False)


#: For each stage, what gives its jobs at a scale.
JOBS = {name: partial(plain_fit, name) for name in FITS} | {
    stage.__name__: stage
    for stage in (survival, shap, network, variants, compact, missforest, proximities)
}


def _survival_times(risk):
    """About a third are censored."""
    rng = np.random.default_rng(1)
    time, end = rng.exponential(np.exp(risk.mean() - risk)), rng.exponential(2, len(risk))
    return np.asarray(np.rec.fromarrays([time <= end, np.minimum(time, end)], names="event,time"))


def _leukaemia(n_rows):
    """The real expression data if it is beside the checkout, or noise of its shape with signal."""
    if (workloads.SHARED / "data" / "all.csv.gz").exists():
        real = workloads.load("all")
        return real.X[:n_rows], real.y[:n_rows]
    headline("the data set of leukaemias is absent, so this is synthetic data of its shape")
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 4
    X = rng.standard_normal((n_rows, FITS["all"].n_features))
    X[:, :300] += 0.7 * rng.standard_normal((4, 300))[y]
    return X, y


def _covertype(n_rows):
    """Covertype's shape: ten real columns, and two more turned into 4 and 40 indicators."""

    X, y = make_classification(
        n_rows,
        12,
        n_informative=12,
        n_redundant=0,
        n_classes=7,
        n_clusters_per_class=8,
        flip_y=0.05,
        random_state=0,
    )
    ranks = X[:, 10:].argsort(axis=0).argsort(axis=0)
    indicators = [np.eye(n)[rank * n // n_rows] for rank, n in zip(ranks.T, (4, 40), strict=True)]
    return np.hstack([X[:, :10], *indicators]), y
