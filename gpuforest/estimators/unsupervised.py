"""A forest without labels: it learns to tell the real rows from rows with independent columns."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from gpuforest_kernels.structures import Array
from sklearn.utils.validation import check_is_fitted

from gpuforest.analysis.context import RealRows
from gpuforest.analysis.settling import UntilSettled
from gpuforest.data import check_row_order, conform_table, learn_table, sample_weights
from gpuforest.data.containers import detached, open_source
from gpuforest.data.device import on_device_of_x
from gpuforest.estimators.analysis import Analysis
from gpuforest.estimators.base import GroupsOnRequest, TreeModel
from gpuforest.estimators.forest import RandomForestClassifier
from gpuforest.estimators.saving import from_document, public, to_document
from gpuforest.estimators.summary import Summary
from gpuforest.forest.checks import FLAG, check, draw_seed
from gpuforest.forest.contrast import cells_of, contrast, shuffled
from gpuforest.forest.encoded_data import MAX_ROWS, check_rows
from gpuforest.forest.fitted import FittedForest
from gpuforest.io.model_file.fields import CheckedFields
from gpuforest.io.model_file.sections import Document

MOST_REAL_ROWS = MAX_ROWS // 2  # as each gets a twin


@public
class UnsupervisedForest(GroupsOnRequest, TreeModel):
    """A random forest for data with no target, to map and cluster the samples.

    It makes a synthetic copy of the data, in which each column is resampled on its own, and learns
    to tell the real rows from the synthetic ones. It can do so only by finding features that vary
    together. Call `analyze` for the maps, clusters and outliers that follow.

    The parameters are as in `RandomForestClassifier`. ``oob_score=False`` also skips the second
    forest, which gives `baseline_error_`.

    Attributes
    ----------
    forest_ : RandomForestClassifier
        The underlying forest, whose classes are "real" and "synthetic".
    """

    def __init__(
        self,
        n_estimators: int | str = 500,
        *,
        criterion: str = "gini",
        max_features: str | int | float | None = "sqrt",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = True,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    fitted_attributes = "forest_", "_baseline_error"
    forest_: RandomForestClassifier
    _baseline_error: float | None

    @on_device_of_x
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest. `y` is ignored, and the rest are as in `RandomForestClassifier.fit`."""
        parameters = dict(self.checked_parameters().arguments)
        check("oob_score", parameters["oob_score"], FLAG)
        check_row_order(X, sample_weight=sample_weight, groups=groups)
        table = learn_table(X, parameters["categorical_features"])
        check_rows(table.n_rows, MOST_REAL_ROWS)
        cells, schema = cells_of(table), table.schema
        weight = sample_weights(sample_weight, table.n_rows)
        seed = draw_seed(parameters["random_state"])
        # By name, since a position may be another column's label.
        categorical = [schema.names[at] if schema.names else at for at in schema.levels]
        parameters.update(random_state=seed, categorical_features=categorical)

        def grow(real: Array) -> RandomForestClassifier:
            data = contrast(real, schema, seed, weight, groups)
            forest, rule = RandomForestClassifier(**parameters), UntilSettled(unsupervised=True)
            return forest.fit_with(forest.local_executor(), *data, rule=rule)

        forest, baseline = grow(cells), None
        if hasattr(forest, "oob_error_"):
            parameters["n_estimators"] = forest.n_estimators_
            baseline = grow(shuffled(cells, seed, weight)).oob_error_
        # The forest saw decoded cells, which no longer show a frame's numbering or dates.
        fitted = forest.fitted_forest_
        known = replace(fitted.schema, numbered=schema.numbered, dates=schema.dates)
        forest.fitted_forest_ = replace(fitted, schema=known)
        self.forest_, self._baseline_error = forest, baseline
        return self

    @on_device_of_x
    def analyze(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Analysis:
        """Pair the forest with its training data, to get maps, clusters, outliers or a report.

        Give exactly the arguments that `fit` was given. The result is an
        `~gpuforest.estimators.analysis.Analysis`, whose tables cover the real rows only.
        """
        schema, X = self._fitted.schema, self._fitted.scaled(X, type(self).__name__)
        check_row_order(X, sample_weight=sample_weight, groups=groups)
        weight = sample_weights(sample_weight, open_source(X).shape[0])
        table = conform_table(detached(X), schema, type(self).__name__, weight)
        forest = copy.copy(self.forest_).set_params(backend=self.backend, n_jobs=self.n_jobs)
        given = contrast(cells_of(table), table.schema, self.seed_, weight, groups)
        data = forest._encode_again("analyze", *given)
        return Analysis(copy.copy(self), data, RealRows(table, self._baseline_error))

    def summary(self) -> Summary:
        """The forest's size, and its out-of-bag error beside that on shuffled columns."""
        check_is_fitted(self)
        facts = dict(self.forest_.summary().facts)
        n_real = self._fitted.record.n_rows // 2
        facts["Data"] = f"{n_real:,} rows and as many synthetic, {self.n_features_in_:,} features"
        if self._baseline_error is not None:
            facts["OOB error"] += ", telling real rows from synthetic"
            facts.pop("Baseline", None)  # the constant guess of the forest of two classes
            facts["Shuffled"] = f"{self._baseline_error:.2%}, with each column shuffled"
        return Summary(type(self).__name__, facts, None)

    def fitted_fields(self) -> Document:
        return {"forest": to_document(self.forest_), "baseline_error": self._baseline_error}

    def restore(self, fields: CheckedFields) -> None:
        self.forest_ = from_document(fields.section("forest"), [RandomForestClassifier])
        classes = self.forest_.classes_.tolist()
        fields.check("forest", classes == ["real", "synthetic"], "of real and synthetic rows")
        self._baseline_error = fields.get("baseline_error", float, None)

    @property
    def fitted_forest_(self) -> FittedForest:
        return self.forest_.fitted_forest_

    @fitted_forest_.setter
    def fitted_forest_(self, fitted: FittedForest) -> None:
        self.forest_ = copy.copy(self.forest_)
        self.forest_.fitted_forest_ = fitted

    @property
    def n_estimators_(self) -> int:
        """The number of trees that were grown."""
        return self._fitted.trees.n_trees

    @property
    def oob_error_(self) -> float:
        """The out-of-bag error in telling real rows from synthetic ones."""
        return self._fitted.scores.error

    @property
    def oob_error_curve_(self) -> np.ndarray:
        """`oob_error_` after each tree."""
        return self._fitted.scores.error_curve

    @property
    def baseline_error_(self) -> float:
        """The error of a second forest, grown on the same data with each column shuffled.

        The data has structure only if `oob_error_` is well below this.
        """
        check_is_fitted(self)
        if self._baseline_error is None:
            raise AttributeError("There is no baseline, as there are no out-of-bag results.")
        return self._baseline_error
