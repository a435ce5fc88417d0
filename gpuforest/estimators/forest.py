"""Breiman's random forests, for classification and regression."""

import copy
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from gpuforest_kernels.structures import Array
from sklearn.utils import Tags

from gpuforest.analysis.settling import UntilSettled
from gpuforest.analysis.uncertainty import interval_rule
from gpuforest.data import check_row_order, label_codes
from gpuforest.data.containers import detached
from gpuforest.data.device import on_device_of_x, to_host
from gpuforest.estimators.analysis import Analysis
from gpuforest.estimators.base import Classifier, GroupsOnRequest, Regressor
from gpuforest.estimators.ensemble import BaseEnsemble
from gpuforest.estimators.saving import public
from gpuforest.estimators.summary import Summary, summarise
from gpuforest.forest.absent import with_absent_features
from gpuforest.forest.bias import Line
from gpuforest.forest.checks import FLAG, check
from gpuforest.forest.curves import predict_curves
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.executor import Executor
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.metrics import Metrics, full_metrics
from gpuforest.forest.outputs import SeveralOutputs
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.quantiles import Quantiles
from gpuforest.forest.ranges import describe_out_of_range
from gpuforest.forest.tasks import Task
from gpuforest.forest.trainer import train


class BaseForest(GroupsOnRequest, BaseEnsemble):
    """Independently sampled trees. Subclasses hold the parameters and give the predictions."""

    warm_start: bool

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, strata: Any = None
    ) -> Self:
        """Grow the forest on training data. If this fails, an earlier fit is left as it was.

        Parameters
        ----------
        X : array, pandas or polars frame, sparse matrix, AnnData, LabelledMatrix or CUDA array
            The features, with a row for each sample. NaN, None and null are missing values. Columns
            of text or of categorical dtype are treated as categories.
        y : array, list or Series
            The target of each row: its class, its value, or its survival time and event.
        sample_weight : a number from 0 upwards for each row, optional
            A heavier row is drawn more often for the trees' samples. Where that would leave it out
            of bag too seldom, or no rows are drawn, it counts for more in the splits and the leaves
            instead. A row of weight 0 is left out.
        groups : a label for each row, optional
            Marks rows that are not independent, such as the samples of one patient. A tree draws
            whole groups, so that out-of-bag results are not flattered by a row's relatives.
        strata : a label for each row, optional
            The subsets within which `sampling` draws. By default these are the classes.

        Returns
        -------
        self
            The fitted forest.
        """
        return self.fit_with(self.local_executor(), X, y, sample_weight, groups, strata)

    def fit_with(
        self,
        executor: Executor,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
        rule: UntilSettled | None = None,
    ) -> Self:
        """`fit`, with the trees grown wherever `executor` grows them. See `fit_encoded`."""
        parameters = self.checked_parameters()
        earlier = vars(self).get("fitted_forest_") if self.warm_start else None
        schema = earlier.schema if earlier else None
        X = earlier.scaled(X, type(self).__name__) if earlier else X
        rows = self.read_fit_data(parameters, X, y, sample_weight, groups, strata, schema=schema)
        data = executor.encode(rows, parameters)
        return self.fit_encoded(executor, data, parameters, earlier, rule)

    def fit_encoded(
        self,
        executor: Executor,
        data: EncodedData,
        parameters: Parameters,
        earlier: FittedForest | None = None,
        rule: UntilSettled | None = None,
    ) -> Self:
        """The rest of `fit_with`, once the rows are encoded and the parameters checked.

        With ``n_estimators="auto"``, `rule` replaces the usual rule for when to stop.
        """
        seeded = parameters.seeded(earlier.parameters.random_state if earlier else None)
        rule = (rule or UntilSettled()) if parameters.until_settled else None
        self.fitted_forest_ = train(data, seeded, executor, earlier, rule)
        if rule:
            rule.leave_results_with(self.fitted_forest_)
        return self

    def analyze(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, strata: Any = None
    ) -> Analysis:
        """Pair the forest with its training data, to get importance, proximities or a report.

        The forest does not keep its training rows, so give exactly the arguments that `fit` was
        given, with the rows in the same order. Any other data raises ValueError.

        Returns
        -------
        `~gpuforest.estimators.analysis.Analysis`
            An object whose methods compute each result.
        """
        X = self._fitted.scaled(detached(X), type(self).__name__)
        data = self._encode_again("analyze", X, y, sample_weight, groups, strata)
        # A copy, so that fitting this forest again does not change the analysis.
        return Analysis(copy.copy(self), data)

    @on_device_of_x
    def evaluate(self, X: Any, y: Any, groups: Any = None, allow_absent: bool = False) -> Metrics:
        """Test the forest on samples that it was not trained on.

        A warning is given if most of the rows are `out_of_range`.

        Parameters
        ----------
        X, y : table, and a target for each row
            The test samples, in any form that `fit` takes.
        groups : a label for each row, optional
            Marks related rows, which count as one observation in the confidence intervals.
        allow_absent : bool
            Treat features that X lacks as missing values, and warn of their share of the
            importance. If that share is above a quarter, X is still refused.

        Returns
        -------
        `.ClassificationMetrics`, `.RegressionMetrics` or `.SurvivalMetrics`
            The error and the task's other metrics, with 95% intervals. Print it to see them all.
        """
        check_row_order(X, y=y, groups=groups)
        forest, task = self._fitted, self._voting_task()
        if allow_absent:
            X, absent = with_absent_features(forest, X)
            if absent.names:
                warnings.warn(absent.describe(), stacklevel=3)
        backend, table = self._accept(X)
        y = task.read_test(y, table.n_rows).copy()
        codes = None if groups is None else label_codes(groups, table.n_rows, "groups")[1]
        if forest.ranges and 2 * (flags := forest.ranges.compare(table).out_of_range).sum() > len(
            y
        ):
            warnings.warn(describe_out_of_range(flags), stacklevel=3)
        votes = to_host(forest.mean_votes(backend, table, task.hard))
        curves = partial(predict_curves, forest, backend, table, survival=True)
        metrics = full_metrics(task, y, votes, codes, curves)
        metrics.is_test_set = True
        return metrics

    @on_device_of_x
    def out_of_range(self, X: Any) -> pd.DataFrame:
        """Check whether the rows of X are on the same scale as the training data.

        The check looks at up to 64 of the numeric features that the forest relies on most.

        Returns
        -------
        DataFrame
            A row for each row of X. `share_outside` is the share of those features, weighted by
            importance, whose value lies outside the training range. `mean_rank` is the mean place
            of the row's values among the training values, from 0 (lowest) to 1 (highest).
            ``out_of_range`` is True if either is too extreme.
        """
        forest = self._fitted
        if forest.ranges is None:
            raise ValueError(
                "This model has no ranges to compare with. They need ten training rows and a split "
                "on a numeric feature, and files of format 1 do not hold them."
            )
        table = forest.conform(X, type(self).__name__)
        return pd.DataFrame(forest.ranges.compare(table)._asdict(), table.index)

    def summary(self) -> Summary:
        """The forest's size and its out-of-bag results, to print or to show in a notebook."""
        return summarise(self._fitted, type(self).__name__)

    @property
    def n_estimators_(self) -> int:
        """The number of trees that were grown."""
        return self._fitted.trees.n_trees

    @property
    def oob_error_(self) -> float:
        """The out-of-bag error: the error rate, the mean squared error or, in survival, 1 − C.

        Each training row is predicted by the trees that did not draw it, so this estimates the
        error on new samples.
        """
        return self._fitted.scores.error

    @property
    def oob_error_curve_(self) -> np.ndarray:
        """`oob_error_` after each tree, over the rows that have been out of bag so far."""
        return self._fitted.scores.error_curve

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy, R² or concordance, unless `oob_score` named another score."""
        forest, scores = self._fitted, self._fitted.scores
        usual = forest.task.score(scores.error, scores.baseline_error)
        return usual if forest.custom_oob_score is None else forest.custom_oob_score

    @property
    def oob_prediction_(self) -> np.ndarray:
        """Each training row's prediction by the trees that did not draw it, or NaN if all did."""
        return self._fitted.oob_predictions

    def _encode_again(self, caller: str, *given: Any) -> EncodedData:
        """The training rows, from all that `fit` was given."""
        forest = self._fitted
        if forest.record.fingerprint is None:
            raise ValueError("This forest cannot be analysed: warm_start mixed data or sampling.")
        rows = self.read_fit_data(forest.parameters, *given, schema=forest.schema)
        data = self.local_executor().encode(rows, forest.parameters)  # which hashes X too
        if rows.fingerprint() != forest.record.fingerprint:
            raise ValueError(
                f"{caller} needs the data that this forest was fitted to: the same X and y, with "
                "the rows in the same order, and the same sample_weight, groups and strata."
            )
        return data


class ForestClassifier(Classifier, BaseForest):
    """`voting`, `cutoff` and `costs` may be changed after fitting; OOB results stay as fitted."""

    _sections = "classes", "oob"
    voting: str
    cutoff: Any
    costs: Any

    @on_device_of_x
    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes for each row of X, as [rows, classes].

        The columns are in the order of `classes_`, and each row adds up to 1.
        """
        check("voting", self.voting)
        return self._fitted.mean_votes(*self._accept(X), hard=self.voting == "hard")

    @on_device_of_x
    def predict(self, X: Any) -> Array:
        """The predicted class of each row of X: by default, the class with the most votes.

        `cutoff` and `costs` change that rule. A tie goes to the class that comes first in
        `classes_`.
        """
        return self.labels_for(self.predict_proba(X))

    def labels_for(self, shares: Array) -> Array:
        """`predict`, from the result of `predict_proba`."""
        task = self._voting_task()
        return task.as_given(task.decide(shares, self.local_executor().map))

    @on_device_of_x
    def vote_counts(self, X: Any) -> Array:
        """How many trees vote for each class, for each row of X, as [rows, classes]."""
        return self._fitted.votes(*self._accept(X), hard=True).astype(np.int64)

    def oob_vote_counts(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, strata: Any = None
    ) -> np.ndarray:
        """`vote_counts` for the training rows, from only the trees that did not draw each row.

        Give exactly the arguments that `fit` was given.
        """
        X = self._fitted.scaled(X, type(self).__name__)
        data = self._encode_again("oob_vote_counts", X, y, sample_weight, groups, strata)
        return Analysis(self, data).count_oob_votes()

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """`predict_proba` for the training rows, out of bag. A row that all trees drew has NaN."""
        return self._fitted.scores.predictions

    @property
    def oob_confusion_(self) -> np.ndarray:
        """The out-of-bag confusion matrix, with true classes in rows and predictions in columns."""
        return self._fitted.scores.confusion

    @property
    def oob_class_error_(self) -> np.ndarray:
        """The out-of-bag error rate within each class."""
        return self._fitted.scores.class_error_curve[-1]

    @property
    def oob_class_error_curve_(self) -> np.ndarray:
        """`oob_class_error_` after each tree, as [trees, classes]."""
        return self._fitted.scores.class_error_curve

    def _voting_task(self) -> Task:
        return self._fitted.task.voting_by(self.voting, self.cutoff, self.costs)


class ForestRegressor(Regressor, BaseForest):
    task_kind: ClassVar[type[Task]] = SeveralOutputs  # or one
    _sections: ClassVar[tuple[str, ...]] = "oob", "bias"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.task_kind is SeveralOutputs
        return tags

    @property
    def bias_line_(self) -> Line | None:
        """The `intercept` and `slope` that `bias_correction` applied, or None without it."""
        return self._fitted.bias_line


class IntervalRegressor(ForestRegressor):
    """A regression forest whose leaves may keep their training targets."""

    @on_device_of_x
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """For each row of X, a range that is likely to hold its true value.

        The range lies between two quantiles of the training targets in the row's leaves. These are
        moved inwards or outwards until such ranges have the requested coverage on the training
        rows, out of bag. The forest must have been fitted with ``keep_targets=True``, or be a
        `RandomForestQuantileRegressor`.

        Parameters
        ----------
        X : table
            The rows to predict.
        coverage : float
            The share of new samples whose true value should lie within their range.

        Returns
        -------
        array of [rows, 2]
            The lower and the upper end of each range.
        """
        levels, margins = interval_rule(self._fitted, coverage)
        ends = self._fitted.quantiles(*self._accept(X), levels)
        for end, margin in enumerate(margins.tolist()):
            ends[:, end] += margin
        return ends


class MeanRegressor(IntervalRegressor):
    """A forest that predicts the mean, and whose leaves keep their targets only if asked to."""

    _sections = "quantiles", "oob", "bias"
    keep_targets: bool

    @property
    def task_kind(self) -> type[Task]:  # type: ignore[override]
        return Quantiles if self.keep_targets else SeveralOutputs

    def checked_parameters(self) -> Parameters:
        check("keep_targets", self.keep_targets, FLAG)
        parameters = super().checked_parameters()
        if self.keep_targets and parameters.bias_correction:
            raise ValueError(
                "bias_correction moves the predictions away from the leaves' targets, which "
                "keep_targets makes intervals from. Set one of them."
            )
        return parameters


@public
class RandomForestClassifier(ForestClassifier):
    """A random forest that predicts a class.

    Each tree is grown on a random draw of the training rows, and chooses each split among a random
    subset of the features. The forest predicts by the trees' votes. The rows that a tree did not
    draw are "out of bag" for it, and give an estimate of the error without a test set.

    `voting`, `cutoff` and `costs` may be changed after fitting. That changes new predictions, and
    leaves the out-of-bag results as they were.

    Parameters
    ----------
    n_estimators : int or "auto"
        The number of trees. "auto" grows 500, and doubles them until the out-of-bag error and the
        list of top features stop changing, or a cap on the work is reached. `n_estimators_` is the
        number that were grown.
    criterion : "gini", "entropy", "log_loss", "twoing" or "hellinger"
        How a split is scored. "log_loss" is another name for "entropy". "twoing" is meant for many
        classes, and "hellinger" is for two classes of unequal size.
    max_features : "sqrt", "log2", int, float or None
        How many features are drawn as candidates for the split at each node (mtry): the square root
        or the logarithm of their number, a count, a fraction of them, or None for all. If none of
        the candidates can split the node, more are drawn.
    feature_weights : sequence or mapping, optional
        Makes some features more likely to be candidates, in proportion to their weights. Give a
        number for each feature, or a mapping from names in which all other features weigh 1.
    always_split : names, positions or a boolean mask, optional
        Features that are candidates at every node, in addition to those that are drawn.
    max_depth : int, optional
        The most splits between a tree's root and any leaf. By default there is no limit.
    min_samples_split : int or float
        The fewest rows that a node needs in order to be split, as a count or as a fraction of the
        training rows. A row that was drawn twice counts once.
    min_samples_leaf : int or float
        The fewest rows that a leaf may have, counted in the same way.
    max_leaf_nodes : int, optional
        The most leaves in a tree. The splits that lower the impurity most are made first.
    min_impurity_decrease : float
        A split is made only if its decrease in impurity, multiplied by the node's share of the
        total weight, is at least this.
    bootstrap : bool
        Whether each tree's rows are drawn with replacement. If False, `max_samples` rows are drawn
        without replacement. If that is None too, every tree gets every row, and there are no
        out-of-bag results.
    max_samples : int or float, optional
        How many rows each tree draws, as a count or a fraction. By default, as many as there are.
    sampling : "auto", "plain", "stratified", "balanced" or mapping
        How the draws are shared among the classes, or among the `strata` given to `fit`. "auto" and
        "stratified" draw from each in proportion to its size, "balanced" draws equally many from
        each, and "plain" takes no notice of them. A mapping such as ``{"a": 50, "b": 20}`` gives
        the numbers.
    class_weight : mapping, "balanced" or "balanced_subsample", optional
        A weight for each class, which multiplies `sample_weight`. "balanced" gives every class the
        same total weight. "balanced_subsample" does so within each tree, and leaves the draws
        alone.
    priors : mapping or sequence, optional
        The share of each class in the population that you will predict. Splits and leaves then
        weigh the classes by these shares, and not by their shares of the training rows.
    oob_score : bool, str or function
        False skips the out-of-bag results, which saves a little time. The name of a scikit-learn
        scorer, such as "roc_auc", or a function of y and the predictions, sets what `oob_score_`
        measures.
    voting : "soft" or "hard"
        "soft" averages the class shares of the leaves that a row reaches. "hard" gives each tree
        one vote, for the largest class in its leaf.
    cutoff : mapping or sequence, optional
        A number for each class. The predicted class is the one whose share of the votes, divided by
        its cutoff, is largest. So a class with a low cutoff is predicted more readily.
    costs : matrix, DataFrame or mapping, optional
        The cost of each kind of mistake, with the true classes in rows, or as ``{(true, predicted):
        cost}``. The class with the lowest expected cost is predicted. Give `costs` or `cutoff`, and
        not both.
    categorical_features : names, positions or a boolean mask, optional
        Columns of numbers to treat as categories. Columns of text or of categorical dtype always
        are.
    backend : "auto", "numba", "numpy", "cuda", or a GPU such as "cuda:1"
        Where the computing is done. Every backend grows the same forest, and you may change the
        backend after fitting.
    n_jobs : int, optional
        The number of CPU threads. By default every usable core is used, within any limit that
        OpenMP or joblib sets.
    random_state : int or NumPy generator, optional
        The seed of all random choices. By default one is drawn, and kept as `seed_`.
    warm_start : bool
        If True, `fit` keeps the trees that were already grown, and adds more up to `n_estimators`.
    verbose : int
        1 always shows a progress bar. By default it appears only for a long fit at a terminal.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gpuforest import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> forest.predict(X[:2])
    array([0, 0])
    """

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "gini",
        max_features: str | int | float | None = "sqrt",
        feature_weights: Any = None,
        always_split: Any = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        priors: Any = None,
        oob_score: bool | str | Callable[..., float] = True,
        voting: str = "soft",
        cutoff: Any = None,
        costs: Any = None,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())


@public
class RandomForestRegressor(MeanRegressor):
    """A random forest that predicts a quantity.

    y may have several columns, which are then predicted together. Their squared errors are added as
    they are, so put them on one scale first.

    Parameters that are not listed here are as in `RandomForestClassifier`.

    Parameters
    ----------
    criterion : "squared_error" or "poisson"
        How a split is scored. "poisson" suits counts and rates, which must not be negative.
    max_features : "sqrt", "log2", int, float or None
        How many features are candidates at each node (mtry). By default, a third of them.
    min_samples_split : int or float
        The fewest distinct rows that a node needs in order to be split. By default, five.
    bias_correction : bool
        A forest pulls its predictions towards the mean. If True, a straight line is fitted from the
        out-of-bag predictions to y, and is applied to every leaf. It is kept as `bias_line_`.
    keep_targets : bool
        If True, each leaf also keeps its training targets, which `predict_interval` needs. The
        trees and the predictions stay the same. This needs a y of one column, and cannot be
        combined with `bias_correction`.
    """

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "squared_error",
        max_features: str | int | float | None = 1 / 3,
        feature_weights: Any = None,
        always_split: Any = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 5,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        sampling: str | Mapping[Any, int] = "auto",
        oob_score: bool | str | Callable[..., float] = True,
        bias_correction: bool = False,
        keep_targets: bool = False,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
