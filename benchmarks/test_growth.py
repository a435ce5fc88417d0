"""Every call but a forest's fit and predict, at one size and with ten times as much of one thing.

A ratio near 10 is linear growth, and with rows a little more, as trees deepen. docs/limits.md lists
the calls that grow with the pairs of rows.
"""

import contextlib
import io
import pickle
import time
import timeit
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpuforest
from benchmarks.peers import OURS
from benchmarks.summary import SECONDS
from gpuforest import plot
from gpuforest.cli import app

TIMES = [0.1, 0.5, 1]


class Size(NamedTuple):
    rows: int = 4000
    columns: int = 20
    trees: int = 40
    classes: int = 3
    levels: int = 10  # of the one categorical column


class Case:
    """Data of one size, and what the calls start from, each made when it is first needed."""

    def __init__(self, size, threads, folder):
        self.size, self.folder = size, folder
        self.where = {"backend": "numba", "n_jobs": threads, "random_state": 0}
        random = np.random.default_rng(0)
        cells = random.normal(size=(size.rows, size.columns)).round(4)
        level = random.integers(size.levels, size=size.rows)
        self.quantity = cells[:, :4].sum(axis=1) + level % 2 + random.normal(size=size.rows)
        self.y = np.argsort(np.argsort(self.quantity)) * size.classes // size.rows
        self.numbers = pd.DataFrame(cells).add_prefix("x")
        self.X = self.numbers.assign(kind=pd.Categorical([f"level {each}" for each in level]))
        self.holed = self.X.mask(random.random(self.X.shape) < 0.05)
        self.batches = random.integers(4, size=size.rows)
        self.counts = pd.DataFrame(random.poisson(np.exp(cells))).add_prefix("x")
        death, end = (
            random.exponential(np.exp(-self.quantity / 2)),
            random.exponential(size=size.rows),
        )
        self.follow_up = pd.DataFrame({"event": death < end, "time": np.minimum(death, end)})

    def make(self, kind="RandomForestClassifier", **more):
        return getattr(gpuforest, kind)(n_estimators=self.size.trees, **self.where, **more)

    def analyze(self):
        """A new one for each call, since an analysis keeps what it has worked out."""
        return self.forest.analyze(self.X, self.y)

    def file(self, name):
        """A table whose target is a class or, if it is so named, a quantity or a survival time."""
        path = self.folder / name
        if path.suffix == ".gpf":
            self.forest.save(path)
        elif not path.exists():
            targets = {"quantity": {"y": self.quantity}, "survival": self.follow_up}
            target = targets.get(path.stem, {"y": [f"class {y}" for y in self.y]})
            table = self.holed.assign(**target)
            writers = {".csv": table.to_csv, ".parquet": table.to_parquet}
            writers[path.suffix](path, index=False)
        return path

    def study(self, target):
        """The words that give a command the table of this name, its target and the trees."""
        roles = (
            ["--time", "time", "--event", "event"] if target == "survival" else ["--target", "y"]
        )
        return self.file(f"{target}.csv"), *roles, "--trees", self.size.trees

    def model_and_data(self, target):
        """The folder that ``gpuforest fit`` writes for the table of this name, and that table."""
        if not (folder := self.folder / f"fit-{target}").exists():
            self.command("fit", *self.study(target), "--no-report", out=target)
        return folder, self.file(f"{target}.csv")

    def command(self, name, *words, out="out"):
        words = [name, *words, "--out", self.folder / f"{name}-{out}", "--overwrite"]
        words += ["--backend", "numba", "--threads", self.where["n_jobs"]]
        with contextlib.redirect_stdout(io.StringIO()):
            assert not app(list(map(str, words)), standalone_mode=False)

    @cached_property
    def few_rows(self):
        self.holed[:100].to_csv(path := self.folder / "few.csv", index=False)
        return path

    @cached_property
    def genes(self):
        """The words for a network of five target genes."""
        self.numbers.to_csv(path := self.folder / "genes.csv", index=False)
        (targets := self.folder / "targets.txt").write_text("\n".join(self.numbers.columns[:5]))
        return path, "--target-genes", targets, "--trees", self.size.trees

    @cached_property
    def jobs(self):
        data = f"[data.d]\npath = '{self.file('data.csv')}'\ntarget = 'y'\n"
        jobs = f"[[jobs]]\nn_seeds = 3\nparameters.n_estimators = {self.size.trees}\n"
        (path := self.folder / "jobs.toml").write_text(data + jobs)
        return path

    @cached_property
    def forest(self):
        return self.make().fit(self.X, self.y)

    @cached_property
    def separated(self):
        """Its classes part cleanly, so that its leaves are huge."""
        y = self.X.x0 > 0
        return self.make().fit(self.X, y), y

    @cached_property
    def regressor(self):
        return self.make("RandomForestRegressor").fit(self.X, self.quantity)

    @cached_property
    def quantiles(self):
        return self.make("RandomForestQuantileRegressor").fit(self.X, self.quantity)

    @cached_property
    def survival(self):
        return self.make("RandomSurvivalForest").fit(self.X, self.follow_up)

    @cached_property
    def outputs(self):
        """As many quantities as there are classes."""
        return self.quantity[:, None] + (self.y[:, None] == np.arange(self.size.classes))

    @cached_property
    def explanation(self):
        return self.regressor.explain(self.X[:100])

    @cached_property
    def tree(self):
        return gpuforest.DecisionTreeClassifier(**self.where).fit(self.X, self.y)

    @cached_property
    def booster(self):
        return self.make("AdaBoostClassifier", max_depth=3).fit(self.X, self.y)

    @cached_property
    def imputer(self):
        return self.make("ForestImputer", max_iter=2).fit(self.holed)

    @cached_property
    def pickled(self):
        return pickle.dumps(self.forest)


def call(function, *arguments, **more):
    return lambda: function(*arguments, **more)


def analysis(method, *arguments, **more):
    return lambda c: call(getattr(c.analyze(), method), *arguments, **more)


def survival_analysis(method, *arguments):
    return lambda c: call(getattr(c.survival.analyze(c.X, c.follow_up), method), *arguments)


def estimates(find, *arguments):
    """Metrics are worked out only when they are read."""
    return lambda: find(*arguments).table


def fitting(name, target, *words):
    return lambda c: call(c.command, name, *c.study(target), *words)


def applying(name, target, *words):
    out = "table.csv" if name == "predict" else "out"
    return lambda c: call(c.command, name, *c.model_and_data(target), *words, out=out)


def proximity(use, kind="all"):
    return lambda c: call(use, c.analyze().proximity(kind), c)


def selector(kind, **more):
    return lambda c: call(getattr(gpuforest, kind)(c.make(), **more).fit, c.X, c.y)


def drawing(function, arguments):
    def draw(*given):
        figure = Figure()
        function(*given, ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png")

    return lambda c: call(draw, *arguments(c.analyze(), c))


#: Each takes a case, prepares what is not to be timed, and returns the call.
CALLS = {
    "analyze": lambda c: call(c.forest.analyze, c.X, c.y),
    "summary": lambda c: call(lambda forest: repr(forest.summary()), c.forest),
    "permutation importance": analysis("permutation_importance"),
    "margin importance": analysis("permutation_importance", "margin"),
    "rmse importance": lambda c: call(
        c.regressor.analyze(c.X, c.quantity).permutation_importance, "rmse"
    ),
    "impurity importance": analysis("impurity_importance"),
    "local importance": analysis("local_importance"),
    "class effect": analysis("class_effect", "x0"),
    "partial dependence": analysis("partial_dependence", "x0"),
    "partial dependence, levels": analysis("partial_dependence", "kind"),
    "margins": analysis("margins"),
    "inbag": analysis("inbag"),
    "outliers": analysis("outliers"),
    "outliers, huge leaves": lambda c: c.separated[0].analyze(c.X, c.separated[1]).outliers,
    "outliers, oob": analysis("outliers", "oob"),
    "prototypes": analysis("prototypes"),
    "prototypes, probability": analysis("prototypes", "probability", threshold=0.2),
    "embedding": analysis("embedding"),
    "embedding, oob": analysis("embedding", kind="oob"),
    "clusters": analysis("clusters", 4),
    "neighbors": proximity(lambda near, c: near.neighbors()),
    "neighbors, gap": proximity(lambda near, c: near.neighbors(), "gap"),
    "neighbors of new rows": proximity(lambda near, c: near.to(c.X).neighbors()),
    "proximity product": proximity(lambda near, c: near @ c.quantity),
    "proximity submatrix": proximity(lambda near, c: near.submatrix(slice(400), slice(400))),
    "report": lambda c: call(c.analyze().report, c.folder / "report.html"),
    "backward": selector("BackwardSelector", n_resamples=0),
    "backward, resampled": selector("BackwardSelector", n_resamples=2, drop=0.5),
    "boruta": selector("BorutaSelector", max_iter=8, alpha=0.99),
    "vita": selector("VitaSelector", n_runs=3),
    "tuning": lambda c: call(
        gpuforest.tune_max_features, c.X, c.y, estimator=c.make(), n_repeats=1
    ),
    "impute": lambda c: call(c.make("ForestImputer", max_iter=2).fit_transform, c.holed),
    "impute, proximity": lambda c: call(
        c.make("ForestImputer", max_iter=2, method="proximity").fit_transform, c.holed
    ),
    "impute, rough": lambda c: call(gpuforest.ForestImputer("rough").fit_transform, c.holed),
    "impute new rows": lambda c: call(c.imputer.transform, c.holed),
    "impute one row": lambda c: call(c.imputer.transform, c.holed[c.holed.x0.isna()][:1]),
    "unsupervised": lambda c: call(c.make("UnsupervisedForest").fit, c.X),
    "derivatives": lambda c: call(gpuforest.CurveDerivatives().fit_transform, c.numbers),
    "tree": lambda c: call(gpuforest.DecisionTreeClassifier(**c.where).fit, c.X, c.y),
    "tree, cv": lambda c: call(gpuforest.DecisionTreeClassifier(cv=5, **c.where).fit, c.X, c.y),
    "pruning path": lambda c: call(getattr, c.tree, "pruning_path_"),
    "prune by test": lambda c: call(c.tree.prune_by_test, c.X, c.y),
    "rules": lambda c: c.tree.rules,
    "every member": lambda c: call(list, c.forest.estimators_),
    "error curve": lambda c: call(c.forest.error_curve, c.X, c.y),
    "bagging": lambda c: call(c.make("BaggingClassifier").fit, c.X, c.y),
    "boosting": lambda c: call(c.make("AdaBoostClassifier").fit, c.X, c.y),
    "boosting, predict": lambda c: call(c.booster.predict_proba, c.X),
    "boosting, stages": lambda c: call(list, c.booster.staged_score(c.X, c.y)),
    "save": lambda c: call(c.forest.save, c.folder / "saved.gpf"),
    "load": lambda c: call(gpuforest.load, c.file("model.gpf")),
    "pickle": lambda c: call(pickle.dumps, c.forest),
    "unpickle": lambda c: call(pickle.loads, c.pickled),
    "to_treelite": lambda c: c.forest.to_treelite,
    "to_shap": lambda c: c.forest.to_shap,
    "to_shap, values": lambda c: call(c.forest.to_shap().shap_values, c.X[:3]),
    "shap values": lambda c: call(c.forest.shap_values, c.X[:100]),
    "shap values, sparse": lambda c: call(c.forest.shap_values, c.X[:100], sparse=True),
    "shap interactions": lambda c: call(c.forest.shap_interactions, c.X[:100], ["x0", "x1"]),
    "explain": lambda c: call(c.forest.explain, c.X[:100]),
    "strongest reasons": lambda c: call(c.forest.strongest_reasons, c.X[:100]),
    "metrics": lambda c: estimates(c.analyze().metrics),
    "metrics by class": lambda c: call(getattr, c.analyze().metrics(), "by_class"),
    "evaluate": lambda c: estimates(c.forest.evaluate, c.X, c.y),
    "evaluate, groups": lambda c: estimates(c.forest.evaluate, c.X, c.y, c.X.index // 3),
    "evaluate, regression": lambda c: estimates(c.regressor.evaluate, c.X, c.quantity),
    "out of range": lambda c: call(c.forest.out_of_range, c.X),
    "check batches": lambda c: call(c.analyze().check_batches, c.batches),
    "corrected importance": analysis("corrected_importance", n_runs=2),
    "directions": lambda c: call(c.analyze().directions, c.X.columns),
    "standard errors": lambda c: call(
        c.regressor.analyze(c.X, c.quantity).standard_errors, c.X[:500]
    ),
    "extra trees": lambda c: call(c.make("ExtraTreesClassifier").fit, c.X, c.y),
    "several outputs": lambda c: call(c.make("RandomForestRegressor").fit, c.X, c.outputs),
    "quantile forest": lambda c: call(c.make("RandomForestQuantileRegressor").fit, c.X, c.quantity),
    "quantiles": lambda c: call(c.quantiles.predict, c.X, [0.1, 0.5, 0.9]),
    "intervals": lambda c: call(c.quantiles.predict_interval, c.X),
    "intervals, oob": lambda c: c.quantiles.analyze(c.X, c.quantity).prediction_intervals,
    "survival forest": lambda c: call(c.make("RandomSurvivalForest").fit, c.X, c.follow_up),
    "survival curves": lambda c: call(c.survival.predict_survival_function, c.X, TIMES),
    "survival curves, all times": lambda c: call(c.survival.predict_survival_function, c.X[:100]),
    "survival hazards": lambda c: call(c.survival.predict_cumulative_hazard_function, c.X, TIMES),
    "survival curves, oob": survival_analysis("survival_function", TIMES),
    "survival hazards, oob": survival_analysis("cumulative_hazard_function", TIMES),
    "survival importance": survival_analysis("permutation_importance"),
    "survival importance, forest's C": survival_analysis("permutation_importance", "concordance"),
    "survival local importance": survival_analysis("local_importance"),
    "survival evaluate": lambda c: estimates(c.survival.evaluate, c.X, c.follow_up),
    "depth": lambda c: call(gpuforest.DepthNormalizer().fit_transform, c.counts),
    "network": lambda c: call(
        gpuforest.infer_network, c.numbers, None, c.numbers.columns[:5], c.size.trees, **c.where
    ),
    "plot tree": drawing(lambda tree, ax: tree.plot(ax=ax), lambda a, c: [c.tree]),
    "plot beeswarm": drawing(plot.beeswarm, lambda a, c: [c.explanation]),
    "plot waterfall": drawing(plot.waterfall, lambda a, c: [c.explanation, 0]),
    "plot calibration_curve": drawing(plot.calibration_curve, lambda a, c: [a.metrics()]),
    "plot confusion_matrix": drawing(plot.confusion_matrix, lambda a, c: [a.metrics()]),
    "plot precision_recall_curve": drawing(plot.precision_recall_curve, lambda a, c: [a.metrics()]),
    "plot roc_curve": drawing(plot.roc_curve, lambda a, c: [a.metrics()]),
    "plot feature_values": drawing(plot.feature_values, lambda a, c: [c.X.x0, pd.Categorical(c.y)]),
    "plot kaplan_meier": drawing(plot.kaplan_meier, lambda a, c: [c.follow_up, c.quantity]),
    "plot survival_calibration": drawing(
        plot.survival_calibration, lambda a, c: [c.follow_up, 1 / (1 + np.exp(c.quantity)), 0.5]
    ),
    "plot prediction_intervals": drawing(
        plot.prediction_intervals, lambda a, c: [c.quantity, c.quantiles.predict_interval(c.X)]
    ),
    "plot class_effect": drawing(plot.class_effect, lambda a, c: [a.class_effect("x0")]),
    "plot error_curve": drawing(plot.error_curve, lambda a, c: [c.forest]),
    "plot feature_heatmap": drawing(plot.feature_heatmap, lambda a, c: [c.numbers, c.y]),
    "plot importance": drawing(plot.importance, lambda a, c: [a.impurity_importance()]),
    "plot importance_profile": drawing(
        plot.importance_profile, lambda a, c: [a.impurity_importance()]
    ),
    "plot importance_ranks": drawing(
        plot.importance_ranks, lambda a, c: [a.impurity_importance()] * 2
    ),
    "plot margins": drawing(plot.margins, lambda a, c: [a.margins(), c.y]),
    "plot outliers": drawing(plot.outliers, lambda a, c: [a.outliers(), c.y]),
    "plot partial_dependence": drawing(
        plot.partial_dependence, lambda a, c: [a.partial_dependence("kind", max_rows=50)]
    ),
    "plot predictions": drawing(plot.predictions, lambda a, c: [c.quantity, c.y]),
    "plot probability_heatmap": drawing(
        plot.probability_heatmap, lambda a, c: [c.forest.oob_decision_function_, c.y]
    ),
    "plot prototypes": drawing(plot.prototypes, lambda a, c: [a.prototypes()]),
    "plot proximity_heatmap": drawing(plot.proximity_heatmap, lambda a, c: [a.proximity(), c.y]),
    "plot scaling": drawing(plot.scaling, lambda a, c: [a.embedding(), pd.Categorical(c.y)]),
    "read csv": lambda c: call(gpuforest.read_table, c.file("data.csv"), target="y"),
    "read parquet": lambda c: call(gpuforest.read_table, c.file("data.parquet"), target="y"),
    "gpuforest fit": fitting("fit", "data", "--no-report"),
    "gpuforest fit, intervals and report": fitting("fit", "quantity"),
    "gpuforest fit, survival and report": fitting("fit", "survival"),
    "gpuforest predict": applying("predict", "data"),
    "gpuforest predict, intervals": applying("predict", "quantity", "--interval", 0.9),
    "gpuforest predict, survival": applying("predict", "survival"),
    "gpuforest predict, reasons": lambda c: call(
        c.command, "predict", c.file("model.gpf"), c.few_rows, "--explain", 3, out="table.csv"
    ),
    "gpuforest evaluate": applying("evaluate", "data"),
    "gpuforest evaluate, intervals": applying("evaluate", "quantity"),
    "gpuforest evaluate, survival": applying("evaluate", "survival"),
    "gpuforest select": fitting("select", "data", "--resamples", 0),
    "gpuforest select, survival": fitting("select", "survival", "--resamples", 0),
    "gpuforest network": lambda c: call(c.command, "network", *c.genes, out="table.csv"),
    "gpuforest impute": lambda c: call(c.command, "impute", *c.study("data"), out="table.csv"),
    "gpuforest batch": lambda c: call(c.command, "batch", c.jobs, out=time.monotonic_ns()),
}


@pytest.fixture(scope="module")
def cases(threads, pytestconfig, tmp_path_factory):
    """The usual size under None, and under each field of `Size` ten times as much of it."""
    scale, usual = pytestconfig.getoption("scale"), Size()
    usual = usual._replace(rows=max(400, int(usual.rows * scale)))
    sizes = {axis: usual._replace(**{axis: 10 * n}) for axis, n in usual._asdict().items()}
    return {
        axis: Case(size, threads, tmp_path_factory.mktemp("growth"))
        for axis, size in {None: usual, **sizes}.items()
    }


def seconds(prepare, case):
    """The least of up to three runs, as many as fit in a third of a second."""
    times = []
    while len(times) < 3 and sum(times) < 0.3:
        times.append(timeit.timeit(prepare(case), number=1))
    return min(times)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", CALLS)
def test_growth(task, cases, measure):
    prepare = CALLS[task]
    prepare(cases[None])()  # compiles and imports
    figures = measure(
        "growth: seconds, and their ratio with ten times the ...",
        task,
        OURS,
        lambda run: run(),
        setup=lambda: ([prepare(cases[None])], {}),
    )
    figures[SECONDS] = usual = seconds(prepare, cases[None])
    for axis in Size._fields:
        figures[axis] = round(seconds(prepare, cases[axis]) / usual, 1)
