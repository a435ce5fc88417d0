"""Whether the results would hold on new samples: the metrics, the batches and the real features."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.analysis import batches as by_batch
from gpuforest.analysis import significance
from gpuforest.analysis.directions import direction_of
from gpuforest.analysis.importance import Feature, ImportanceMethods, is_collection
from gpuforest.analysis.permutation import require_oob
from gpuforest.data import check_row_order, label_codes
from gpuforest.forest.checks import NONE, check, count
from gpuforest.forest.columns import each_column
from gpuforest.forest.curves import Curves, out_of_bag_curves
from gpuforest.forest.metrics import Metrics, full_metrics, metrics_kind
from gpuforest.forest.parameters import FEWEST_AUTO_TREES, Parameters
from gpuforest.forest.sampling_plan import Labelled


class ValidationMethods(ImportanceMethods):
    def metrics(self) -> Metrics:
        """How well the forest predicts its training rows out of bag, with 95% intervals.

        Returns
        -------
        `.ClassificationMetrics`, `.RegressionMetrics` or `.SurvivalMetrics`
            The error and the task's other metrics. Print it to see them all.
        """
        curves = partial(out_of_bag_curves, self.job, self.trees, survival=True)
        return full_metrics(self.task, *self._scored(self._oob_votes), curves)

    def survival_function(self, times: Any = None) -> Curves:
        """In survival, each training row's out-of-bag chance of no event by each of `times`.

        The result is `.Curves`, an array of [rows, times]. By default all the training times are
        used. A row that every tree drew has NaN.
        """
        return self._curves(times, survival=True)

    def cumulative_hazard_function(self, times: Any = None) -> Curves:
        """Like `survival_function`, but each training row's out-of-bag cumulative hazard."""
        return self._curves(times, survival=False)

    def _curves(self, times: Any, survival: bool) -> Curves:
        require_oob(self.job)
        found = out_of_bag_curves(self.job, self.trees, times, survival)
        values = self.every_row(np.asarray(found))
        return Curves.of(values, found.times, float(survival), self.row_labels)

    def corrected_importance(
        self, n_estimators: int | None = None, n_runs: int | None = None
    ) -> pd.DataFrame:
        """Test each feature against noise, and give it a p-value.

        New forests are grown on the features together with a shuffled copy of each. A feature's
        corrected importance is its decrease in impurity per tree, minus that of its copy. So it
        scatters around 0 for noise, however many distinct values the feature has.

        Parameters
        ----------
        n_estimators : int, optional
            The trees in each of those forests. By default, as many as this forest has.
        n_runs : int, optional
            How many forests to average, and to pool the null distribution from. By default there
            are 2, and up to 25 while a larger null could let another feature pass at 5%. If this
            forest is not clearly better than chance, any discovery takes all 25.

        Returns
        -------
        DataFrame
            A row for each feature, with its `importance`, `p_value` and `adjusted_p_value`. The
            last is Benjamini and Hochberg's: keep the features at or below 0.05 for a false
            discovery rate of 5%.
        """
        check("n_estimators", n_estimators, count(1), NONE)
        check("n_runs", n_runs, count(1), NONE)
        parameters = self._with_trees(n_estimators or self.trees.n_trees)
        if not (parameters.feature_weights is parameters.always_split is None):
            raise ValueError(
                "These p-values need every feature to have the same chance of being a candidate. "
                "Fit without feature_weights and always_split."
            )
        total = (n_runs or significance.MOST_RUNS) * parameters.n_estimators
        with self.executor.progress("Growing with shadows", total) as bar:
            found = significance.corrected_importance(
                self.job.data, parameters, n_runs, self._beats_baseline(), bar.update
            )
        columns = found._asdict()
        facts = {"n_runs": columns.pop("n_runs")}
        table = pd.DataFrame(columns, self.feature_labels)
        table.attrs.update(facts)
        return table

    def directions(self, features: Iterable[Feature]) -> pd.DataFrame:
        """Say in which classes each of some features is high, and in which it is low.

        Parameters
        ----------
        features : names or positions
            The features to describe.

        Returns
        -------
        DataFrame
            A row for each feature. `high_in` and `low_in` name the classes, clearest first.
            `auc_CLASS` is the chance that a row of that class has a higher value than a row of
            another class, with all classes counting alike. In regression there is Spearman's
            `correlation` instead, and in survival the `concordance` of the feature taken as a risk
            score. The row of a categorical feature is empty.
        """
        if not is_collection(features):
            raise TypeError(f"features must be a list, such as [{features!r}].")
        if self.real is not None:
            raise ValueError("Directions need a target, and this forest is unsupervised.")
        table, response = self.fit_data.table, self.fit_data.response
        columns = list(dict.fromkeys(map(self.column_of, features)))
        rows = [
            {"high_in": "", "low_in": ""}
            | ({} if at in table.schema.levels else direction_of(values, response))
            for at, values in zip(columns, each_column(table, columns), strict=True)
        ]
        return pd.DataFrame(rows or {"high_in": [], "low_in": []}, self.feature_labels[columns])

    def check_batches(self, batches: Any) -> by_batch.BatchCheck:
        """Check whether the forest has learnt the batches in place of the target.

        Each batch is predicted by a new forest of up to 500 trees that saw none of its rows, nor
        any row that shares a group with one of them. With more than 12 batches, several are left
        out at a time.

        Parameters
        ----------
        batches : a label for each training row
            Its plate, sequencing run, hospital or the like.

        Returns
        -------
        `~gpuforest.analysis.batches.BatchCheck`
            How far batch and target are confounded, and the metrics with each batch left out.
        """
        if self.real is not None:
            raise ValueError("Leaving batches out needs a target, and this forest is unsupervised.")
        check_row_order(pd.DataFrame(index=self.row_labels), batches=batches)
        every = Labelled(*label_codes(batches, len(self.row_labels), "batches"))
        own, data = every.take(self.counted_rows), self.job.data
        if len(own.labels) < 2:
            raise ValueError("Every row is in one batch, so there is none to leave out.")
        parameters = self._with_trees(min(self.trees.n_trees, FEWEST_AUTO_TREES))
        total = min(len(own.labels), by_batch.MOST_FORESTS) * parameters.n_estimators
        with self.executor.progress("Leaving batches out", total) as bar:
            votes = by_batch.votes_left_out(data, parameters, own.codes, bar.update)
        name = getattr(batches, "name", None) or "batch"
        metrics = self._metrics_of(votes)
        return by_batch.BatchCheck(
            by_batch.confounding(data.response, own.codes),
            metrics,
            by_batch.batch_table(metrics, own),
            pd.Series(every.labels[every.codes], self.row_labels, name=name),
        )

    def _beats_baseline(self) -> bool:
        if self.job.takes_all:
            return False
        return self._metrics_of(self._out_of_bag_votes(self.job, self.trees)).beats_baseline

    def _metrics_of(self, votes: np.ndarray) -> Metrics:
        return metrics_kind(self.task)(self.task, *self._scored(votes))

    def _scored(self, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        response = self.job.data.response
        return response.y.copy(), votes, response.groups.codes if response.groups else None

    def _with_trees(self, n_trees: int) -> Parameters:
        return self.fitted.parameters.but(n_estimators=int(n_trees))
