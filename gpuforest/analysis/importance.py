"""Which features matter, for which rows, and in what way."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from gpuforest_kernels.structures import LEAF, Array

from gpuforest.analysis.context import AnalysisContext
from gpuforest.analysis.dependence import column_values, make_grid, mean_predictions
from gpuforest.analysis.margins import ForestImportance, forest_importance, margins_of, row_terms
from gpuforest.analysis.permutation import (
    Layer,
    LossIncreases,
    layers_of,
    loss_increases,
    require_oob,
    row_changes,
)
from gpuforest.analysis.settling import all_loss_increases, repeatability
from gpuforest.data.cells import as_dates
from gpuforest.forest.checks import NONE, check, count, named
from gpuforest.forest.evaluation import Evaluator
from gpuforest.forest.fit_data import Response
from gpuforest.forest.survival import Survival
from gpuforest.forest.trainer import with_absent_rows

Feature = Hashable  # a column's label or position
Features = Mapping[Any, Feature | Iterable[Feature]] | Iterable[Feature | Iterable[Feature]]

_NEVER_OUT = "No row was ever out of bag. Use more trees, or a smaller max_samples."


class ImportanceMethods(AnalysisContext):
    """Every row of weight above 0 counts once in these results, as it does in `oob_error_`."""

    def permutation_importance(
        self, measure: str = "error", n_repeats: int = 1, features: Features | None = None
    ) -> pd.DataFrame:
        """How much worse the out-of-bag predictions get when each feature is shuffled.

        Parameters
        ----------
        measure : "error", "margin", "rmse" or "concordance"
            "error" is the rise in each tree's error rate, mean squared error or 1 − C, averaged
            over the trees. The others judge the whole forest: "margin" (classification) is the fall
            in its mean margin, "rmse" (regression) is the rise in its root mean squared error, and
            "concordance" (survival) is the fall in its C.
        n_repeats : int
            How many shuffles to average in each tree.
        features : list or mapping, optional
            The features to score, by name or position. An item may itself be a list of features,
            such as a pathway, which are then shuffled together. A mapping gives such sets names,
            and the sets may overlap. By default each feature is scored alone.

        Returns
        -------
        DataFrame
            A row for each feature or set, with its `importance`, the `std_error` of that, their
            ratio `z`, `percent_of_max`, and for each class the importance among that class's rows.
            For "error", the table's `attrs` say how repeatable the ranking is: two halves of the
            forest share `n_shared` of their `n_top` best features, on average.
        """
        check("measure", measure, named("error", self.task.vote_importance))
        check("n_repeats", n_repeats, count(1))
        labels, sets = self._sets(features)
        facts = {}
        if measure == "error":
            increases = self.loss_increases_of(sets, int(n_repeats))
            if not increases.n_trees:
                raise ValueError(_NEVER_OUT)
            importance, std_error, by_class = (
                increases.importance,
                increases.std_error,
                increases.by_class,
            )
            facts = repeatability(increases)._asdict()
        else:
            importance, std_error, by_class = self._forest_importance(sets, int(n_repeats))

        with np.errstate(invalid="ignore", divide="ignore"):
            z = np.where(importance == 0, 0, importance / std_error)
        percent = importance / largest * 100 if (largest := importance.max()) > 0 else np.nan * z
        columns = self._with_classes("importance", "std_error", "z", "percent_of_max")
        cells = np.column_stack([importance, std_error, z, percent, by_class])
        table = pd.DataFrame(cells, labels, columns, copy=False)
        table.attrs.update(facts)
        return table

    def impurity_importance(self) -> pd.DataFrame:
        """How much the splits on each feature lower the impurity of the training rows.

        This favours features with many distinct values, which `permutation_importance` does not.

        Returns
        -------
        DataFrame
            A row for each feature. `importance` is its decrease in impurity per tree, and
            `split_count` is the number of splits on it in the forest.
        """
        splits = np.bincount(self.trees.feature - LEAF, minlength=len(self.feature_labels) + 1)
        decrease = self.fitted.decrease_by_feature()
        return pd.DataFrame(
            {"importance": decrease, "split_count": splits[1:]}, self.feature_labels
        )

    def local_importance(
        self, n_repeats: int = 1, features: Features | None = None
    ) -> pd.DataFrame:
        """How much each feature matters to the prediction of each training row.

        In classification, it is the fall in the true class's share of the row's out-of-bag votes
        when the feature is shuffled. In regression, it is the mean rise in those trees' squared
        errors. In survival, it is the row's part in the fall of the forest's C. `n_repeats` and
        `features` are as in `permutation_importance`.

        Returns
        -------
        DataFrame
            A row for each training row, and a column for each feature or set. A row that is never
            out of bag has NaN.
        """
        check("n_repeats", n_repeats, count(1))
        labels, sets = self._sets(features)
        values = np.zeros((len(labels), self.job.data.shape[0]))
        values[:, np.isnan(self._oob_votes[:, 0])] = np.nan
        layers, repeats = self._layers(sets, 1), range(n_repeats)
        bar = self.executor.progress("Permuting", len(layers) * self.trees.n_trees)
        with bar, self.backend.active():
            for layer in layers:
                if isinstance(self.task, Survival):
                    given = self._oob_votes, layer, n_repeats, False, bar.update
                    cells = np.ix_(layer.positions, ~np.isnan(self._oob_votes[:, 0]))
                    values[cells] = row_terms(self.job, self.trees, *given)
                    continue
                rise = row_changes(
                    self.job, self.trees, layer, repeats, self.task.hard, True, bar.update
                )
                values[layer.positions] = self.backend.to_host(rise)[..., 0]
        return self._row_table(values.T, labels)

    def class_effect(self, feature: Feature, n_repeats: int = 1) -> pd.DataFrame:
        """What one feature adds to each training row's out-of-bag prediction.

        Parameters
        ----------
        feature : name or position
            The feature to look at.
        n_repeats : int
            How many shuffles to average in each tree.

        Returns
        -------
        DataFrame
            A row for each training row. `value` is its value of the feature. Each class's column is
            that class's share of the votes, minus its share with the feature shuffled. In
            regression, the column `effect` holds the same difference for the prediction.
        """
        check("n_repeats", n_repeats, count(1))
        column, table = self.column_of(feature), self.fit_data.table
        self._require_unchanged()
        (layer,), repeats = layers_of([np.array([column])], table.n_features), range(n_repeats)
        with self.executor.progress("Permuting", self.trees.n_trees) as bar, self.backend.active():
            change = row_changes(
                self.job, self.trees, layer, repeats, self.task.hard, False, bar.update
            )
            change = self.backend.to_host(change)[0]
        names = (
            ["effect"]
            if self.task.width == 1 and self.classes is None
            else self._with_classes("value")[1:]
        )
        effects = self._row_table(0 - change, names or self.task.vote_names)
        values = column_values(self.fit_data.given, column)
        if (levels := self.fit_data.given.schema.levels.get(column)) is not None:
            values = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), levels)
        elif column in table.schema.dates:
            values = as_dates(values)
        effects.insert(0, "value", values)
        return effects.rename_axis(columns=self._outputs_name)

    def partial_dependence(
        self, feature: Feature, grid: Any = 50, max_rows: int | None = None
    ) -> pd.DataFrame:
        """How the average prediction changes with one feature.

        The feature is set to the same value in every training row, and the predictions are
        averaged. This is repeated for each value of a grid.

        Parameters
        ----------
        feature : name or position
            The feature to vary.
        grid : int or list
            The values to try, or the most values to try. A number gives all the distinct values of
            a numeric feature if they are that few, and otherwise evenly spaced quantiles. It gives
            every level of a categorical feature.
        max_rows : int, optional
            Average over a random sample of this many rows, to save time.

        Returns
        -------
        DataFrame
            A row for each value. There is a column for each class's share of the votes, or for each
            output, or one column named `prediction` or `risk`. For a categorical feature the index
            is categorical, even if the levels are numbers.
        """
        check("max_rows", max_rows, count(1), NONE)
        column, table = self.column_of(feature), self.fit_data.table
        self._require_unchanged()
        labels, points = make_grid(table, column, grid)
        if max_rows is not None and max_rows < table.n_rows:
            rows = np.random.default_rng(self.job.sampler.seed).permutation(table.n_rows)[:max_rows]
            table = table.take(np.sort(rows), table.schema)
        with self.executor.progress("Predicting", table.n_rows * len(points), " rows") as bar:
            means = mean_predictions(
                self.backend, self.fitted, table, column, points, self.task.hard, bar.update
            )
        columns = self.task.vote_names
        index = pd.Index(labels, name=self.feature_labels[column])
        if (levels := table.schema.levels.get(column)) is not None:
            index = pd.CategoricalIndex(labels, levels, name=index.name)
        return pd.DataFrame(means, index, columns).rename_axis(columns=self._outputs_name)

    @property
    def _outputs_name(self) -> str | None:
        """For the columns of a table, so that a plot can tell outputs from classes."""
        return "output" if self.task.n_outputs else None

    def margins(self) -> pd.Series:
        """How clearly each training row is classified correctly, as a Series from −1 to 1.

        A margin is the true class's share of the row's out-of-bag votes, minus the largest share of
        any other class. Below 0, another class got more votes.
        """
        if self.classes is None:
            raise ValueError("Margins are for classification. In regression, see oob_prediction_.")
        margins = margins_of(np, self._oob_votes.copy(), self.job.data.y)
        return self._row_series(margins, "margin")

    def inbag(self) -> Array:
        """How many times each tree drew each training row, as [rows, trees]. 0 is out of bag."""
        xp, n_trees = self.backend.xp, self.trees.n_trees
        with self.backend.active():
            counts = xp.empty((n_trees, self.job.data.shape[0]), np.int32)
            for batch in self.job.batches(range(n_trees)):
                counts[batch.start : batch.stop] = self.job.sampler.counts(batch)
            return self.every_row(self._matrix(counts).T, 0)

    def count_oob_votes(self) -> np.ndarray:
        """How many of the trees that did not draw each row vote for each class."""
        job, backend, n_trees = self.job, self.backend, self.trees.n_trees
        if job.takes_all:
            raise ValueError("There are no out-of-bag votes: every tree took every row.")
        evaluator = Evaluator(backend, Response(self.task.voting_by("hard"), job.data.y))
        voters = np.zeros(len(job.data.y), np.int64)
        with backend.active():
            for _, model, counts in job.replay(self.trees):
                evaluator.add(model, job.data.codes, counts)
                voters += backend.to_host((counts == 0).sum(axis=0))
        shares = evaluator.finish().predictions * (voters / n_trees)[:, None]
        if self.fit_data.kept is not None:
            shares = with_absent_rows(shares, self.fitted, self.fit_data, backend, hard=True)
        return np.rint(np.nan_to_num(shares) * n_trees).astype(np.int64)

    @cached_property
    def _oob_votes(self) -> np.ndarray:
        """The out-of-bag shares or means of the rows that count, even with oob_score=False."""
        require_oob(self.job)
        votes = self._out_of_bag_votes(self.job, self.trees)
        if np.isnan(votes[:, 0]).all():
            raise ValueError(_NEVER_OUT)
        return votes

    def loss_increases_of(self, sets: list[np.ndarray] | None, n_repeats: int) -> LossIncreases:
        """The work of the measure "error". A subclass may do it elsewhere."""
        is_usual = sets is None and n_repeats == 1
        if is_usual and self.executor.needs_no_bar(self.job, self.trees.n_trees):
            return all_loss_increases(self.job, self.fitted)
        with self.executor.progress("Permuting", self.trees.n_trees) as bar:
            if is_usual:
                return all_loss_increases(self.job, self.fitted, bar.update)
            return loss_increases(
                self.job, self.trees, sets=sets, n_repeats=n_repeats, advance=bar.update
            )

    def layer_importances(
        self, layers: list[Layer], votes: np.ndarray, n_repeats: int
    ) -> Iterator[tuple[Layer, ForestImportance]]:
        """The work of the other measures, in any order. A subclass may do it elsewhere."""
        with self.executor.progress(
            "Permuting", len(layers) * n_repeats * self.trees.n_trees
        ) as bar:
            for layer in layers:
                importance = forest_importance(
                    self.job, self.trees, votes, layer, n_repeats, self.task.hard, bar.update
                )
                yield layer, importance

    def _forest_importance(self, sets: list[np.ndarray] | None, n_repeats: int) -> ForestImportance:
        votes, data = self._oob_votes, self.job.data
        n_sets, n_classes = (data.shape[1] if sets is None else len(sets), data.task.n_classes)
        whole = ForestImportance(np.zeros(n_sets), np.zeros(n_sets), np.zeros((n_sets, n_classes)))
        judged = data.y[~np.isnan(votes[:, 0])]
        whole.by_class[:, ~np.isin(np.arange(n_classes), judged)] = np.nan
        for layer, part in self.layer_importances(
            self._layers(sets, votes.shape[1]), votes, n_repeats
        ):
            for field, values in zip(whole, part, strict=True):
                field[layer.positions] = values
        return whole

    def _layers(self, sets: list[np.ndarray] | None, width: int) -> list[Layer]:
        """The sets that some tree splits on, in layers whose votes for every row fit in memory."""
        n_rows, n_features = self.job.data.shape
        used = np.bincount(self.trees.feature - LEAF, minlength=n_features + 1)[1:] > 0
        with self.backend.active():
            most = max(1, self.backend.workspace_bytes() // (16 * n_rows * (width + 1)))
        return [part for layer in layers_of(sets, n_features) for part in layer.split(used, most)]

    def _sets(self, features: Features | None) -> tuple[pd.Index, list[np.ndarray] | None]:
        """The label and the columns of each set that `features` asks for."""
        if features is None:
            return self.feature_labels, None
        if not is_collection(features):
            raise TypeError(f"features must be a list or a mapping, such as [{features!r}].")
        schema, sets = self.fit_data.table.schema, []
        for given in features.values() if isinstance(features, Mapping) else features:
            is_label = isinstance(given, tuple) and schema.find(given) is not None
            members: Any = given if is_collection(given) and not is_label else [given]
            sets.append(np.unique(np.array([self.column_of(each) for each in members], np.int64)))
        labels = (
            list(features)
            if isinstance(features, Mapping)
            else ["+".join(schema.labels[column] for column in columns) for columns in sets]
        )
        if not sets:
            raise ValueError("features is empty.")
        for label, columns in zip(labels, sets, strict=True):
            if not len(columns):
                raise ValueError(f"The set {label!r} in features is empty.")
        return pd.Index(labels, name="feature", tupleize_cols=False), sets

    def _with_classes(self, *names: str) -> list[Any]:
        """`names`, then the classes. If a class has one of these names, all get a prefix."""
        labels = [] if self.classes is None else self.classes.tolist()
        if set(names) & set(labels):
            labels = [f"class {label}" for label in labels]
        return [*names, *labels]


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    """A table of importance in the order of every output: tied features keep the table's order."""
    return table.sort_values("importance", ascending=False, kind="stable")


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
