"""gpuforest and its peers behind one interface.

All get the same trees, mtry and threads, and compute OOB predictions. Trees are grown to single
rows in regression too: some libraries count a node's distinct rows and others its bootstrap
copies, so no larger node size means the same to all. A fit starts from the raw matrix, so binning
and sorting are timed. A peer that is absent, or cannot take a workload, is skipped.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble

import gpuforest

OURS = "gpuforest"


class Contender:
    """One library on one workload. `fit` may be called again and again."""

    slow = False
    takes_missing = False

    def __init__(self, workload, threads):
        if workload.incomplete and not self.takes_missing:
            pytest.skip(f"{type(self).__name__} takes no missing values")
        self.workload = workload
        self.X = workload.ordinal
        self.settings = {
            "n_estimators": workload.n_trees,
            "max_features": workload.mtry,
            "max_depth": None,
            "min_samples_split": 2,
            "n_jobs": threads,
            "random_state": 0,
        }

    def fit(self):
        raise NotImplementedError

    def predictor(self, n_rows):
        """A function that predicts so many training rows, recycled if there are fewer.

        It returns the number of predictions.
        """
        rows = self._rows(n_rows)
        return lambda: len(self.forest.predict(rows))

    def quality(self):
        """The OOB error (a rate, or the mean squared error) and the number of nodes."""
        raise NotImplementedError

    def close(self):
        self.forest = None

    def _rows(self, n_rows):
        rows = np.arange(n_rows) % self.X.shape[0]
        return self.X.take(rows) if isinstance(self.X, pd.DataFrame) else self.X[rows]


class ScikitLearn(Contender):
    slow = True
    takes_missing = True
    library = sklearn.ensemble

    def fit(self):
        kind = "RandomForestRegressor" if self.workload.regression else "RandomForestClassifier"
        self.forest = getattr(self.library, kind)(oob_score=True, **self.settings)
        self.forest.fit(self.X, self.workload.y)

    def quality(self):
        if self.workload.regression:
            # A row that was never out of the bag is predicted as exactly zero.
            predicted = self.forest.oob_prediction_
            error = np.mean((predicted - self.workload.y)[predicted != 0] ** 2)
        else:
            error = 1 - self.forest.oob_score_
        nodes = sum(tree.tree_.node_count for tree in self.forest.estimators_)
        return {"OOB error": float(error), "nodes": int(nodes)}


class GpuForest(ScikitLearn):
    slow = False
    library = gpuforest

    def __init__(self, workload, threads, backend="numba"):
        super().__init__(workload, threads)
        self.X = workload.X
        self.settings["backend"] = backend

    def quality(self):
        return {"OOB error": float(self.forest.oob_error_), "nodes": int(self.forest.n_nodes_)}


class OneDal(ScikitLearn):
    """scikit-learn-intelex, which silently hands what it cannot do to scikit-learn."""

    slow = False
    takes_missing = False

    def __init__(self, workload, threads):
        super().__init__(workload, threads)
        self.library = pytest.importorskip("sklearnex.ensemble")

    def fit(self):
        super().fit()
        assert hasattr(self.forest, "_onedal_estimator"), "the fit fell back to scikit-learn"

    def predictor(self, n_rows):
        supported = self.forest._onedal_cpu_supported("predict", self._rows(n_rows))
        assert supported.get_status(), "prediction would fall back to scikit-learn"
        return super().predictor(n_rows)


class Biosphere(Contender):
    """It does not reveal its number of nodes."""

    def __init__(self, workload, threads):
        if not workload.regression:
            pytest.skip("biosphere does regression only")
        super().__init__(workload, threads)
        self.library = pytest.importorskip("biosphere")

    def fit(self):
        self.forest = self.library.RandomForest(**self.settings)
        self.predicted = self.forest.fit_predict_oob(self.X, self.workload.y)

    def quality(self):
        return {"OOB error": float(np.nanmean((self.predicted - self.workload.y) ** 2))}


class Fru(Contender):
    """Its regression trees stop at nodes of four rows, and it does not reveal their size.

    It gets level numbers, since it treats six levels or more as numbers anyway.
    """

    def __init__(self, workload, threads):
        super().__init__(workload, threads)
        self.slow = workload.large
        self.library = pytest.importorskip("pyfru")
        self.X = pd.DataFrame(self.X).rename(columns=str)
        self.y = pd.Series(workload.y, dtype=float if workload.regression else "category")
        if not workload.regression:
            self.y = self.y.cat.rename_categories(str)

    def fit(self, importance=False):
        kind = "RandomForestRegressor" if self.workload.regression else "RandomForestClassifier"
        self.forest = getattr(self.library, kind)(
            trees=self.workload.n_trees,
            tries=self.workload.mtry,
            calculate_importance=importance,
            oob=True,
            seed=0,
            threads=self.settings["n_jobs"],
        )
        self.forest.fit(self.X, self.y)
        self.predicted = self.forest.predict()

    def quality(self):
        if self.workload.regression:
            return {"OOB error": float(np.nanmean((self.predicted - self.workload.y) ** 2))}
        voted = pd.notna(self.predicted)
        return {"OOB error": float(np.mean(self.predicted[voted] != self.y[voted]))}


class RSession:
    """An R script that has loaded some columns, and answers each line sent to it with one line.

    R's start-up and the loading are over before anything is timed.
    """

    def __init__(self, script, columns, *arguments):
        if shutil.which("Rscript") is None:
            pytest.skip("Rscript is not installed")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "data.f64"
            np.vstack(columns, dtype=float).tofile(path)
            self.process = subprocess.Popen(
                ["Rscript", Path(__file__).with_name(script), path, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            if self._reply() == ["absent"]:
                self.close()
                pytest.skip(f"the R package that {script} needs is not installed")

    def ask(self, command):
        print(command, file=self.process.stdin, flush=True)
        return self._reply()

    def close(self):
        self.process.communicate()

    def _reply(self):
        words = self.process.stdout.readline().split()
        assert words, "R stopped; its error is in the captured stderr"
        return words


class Ranger(Contender):
    """ranger orders categories once, by the targets of all rows.

    That flatters its OOB error where the levels are many.
    """

    slow = True

    def __init__(self, workload, threads):
        super().__init__(workload, threads)
        numbers = [*self.X.shape, workload.n_trees, workload.mtry, threads]
        numbers += [int(workload.regression), *workload.categorical]
        self.session = RSession("ranger.R", [self.X.T, workload.y], *numbers)

    def fit(self):
        self.session.ask("fit")

    def predictor(self, n_rows):
        self.session.ask(f"rows {n_rows}")
        return lambda: int(self.session.ask("predict")[0])

    def quality(self):
        error, nodes = self.session.ask("quality")
        return {"OOB error": float(error), "nodes": int(float(nodes))}

    def close(self):
        self.session.close()


PEERS = {
    "onedal": OneDal,
    "biosphere": Biosphere,
    "fru": Fru,
    "sklearn": ScikitLearn,
    "ranger": Ranger,
}
CONTENDERS = {OURS: GpuForest, **PEERS}
