"""What every model made of trees shares: reading its data, predicting, saving and exporting."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import Array
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from gpuforest.data import (
    Schema,
    Table,
    check_row_order,
    class_target,
    conform_table,
    learn_table,
    sample_weights,
)
from gpuforest.data.containers import open_source
from gpuforest.data.device import on_device_of_x, to_host
from gpuforest.data.schema import listed
from gpuforest.estimators.explaining import ShapMethods
from gpuforest.estimators.saving import Saveable, defaults_of
from gpuforest.forest.encoded_data import check_rows
from gpuforest.forest.executor import Executor
from gpuforest.forest.fit_data import FitData, Response
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.tasks import Classification, Regression, Task
from gpuforest.io.model_file.fields import CheckedFields
from gpuforest.io.model_file.sections import Document, describe_forest, rebuild_forest

if TYPE_CHECKING:
    import shap
    import treelite

_WALK_WORK = 4  # what dropping a row down a tree costs, in cells visited while growing


class TreeModel(ShapMethods, Saveable):
    """Once it is fitted, all that it knows is in `fitted_forest_`."""

    task_kind: ClassVar[type[Task]]
    fitted_attributes: ClassVar[tuple[str, ...]] = ("fitted_forest_",)
    random_cuts: ClassVar[bool] = False
    _sections: ClassVar[tuple[str, ...]]  # of its model file, besides the trees

    backend: str
    n_jobs: int | None
    fitted_forest_: FittedForest

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def apply(self, X: Any) -> Array:
        """The number of the leaf that each row of X reaches in each tree, as [rows, trees]."""
        return self._fitted.leaves(*self._accept(X))

    def to_treelite(self) -> "treelite.Model":
        """Convert the model to a ``treelite.Model``, to predict without gpuforest.

        Give that model the matrix from `to_matrix`. It returns what `predict_proba` does or, in
        regression, what `predict` does. This needs the extra ``treelite``.
        """
        from gpuforest.io.export.to_treelite import to_treelite  # which needs Treelite

        return to_treelite(replace(self._fitted, task=self._voting_task()))

    def to_shap(self, background: Any = None) -> "shap.TreeExplainer":
        """A ``shap.TreeExplainer`` for this model, for use with the shap library's plots.

        The explainer takes rows as `predict` does. This needs the extra ``shap``.

        Parameters
        ----------
        background : table, optional
            Rows over which a feature is averaged when it is left out, which gives shap's
            "interventional" values. By default the values are those of `shap_values`.
        """
        from gpuforest.io.export.to_shap import ForestExplainer  # which needs SHAP

        return ForestExplainer(self._tree_shap(), background)

    def to_matrix(self, X: Any) -> np.ndarray:
        """X as the trees see it: an array of floats, with the columns in their training order.

        A category becomes the number of its level. A missing value, or a category that the training
        data did not have, becomes NaN.
        """
        return self._fitted.to_matrix(X, type(self).__name__)

    @property
    def n_features_in_(self) -> int:
        """The number of features in the training data."""
        return self._fitted.schema.n_features

    @property
    def n_outputs_(self) -> int:
        """The number of columns in y. Only a regression forest may have more than one."""
        return self._fitted.task.n_outputs or 1

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the training features. It exists only if the columns had names."""
        return self._fitted.schema.names_in()

    @feature_names_in_.setter
    def feature_names_in_(self, names: Iterable[Any] | None) -> None:
        """SHAP's explainers set None on their copy of a model, and then pass it arrays."""
        self.fitted_forest_ = replace(self._fitted, schema=self._fitted.schema.renamed(names))

    @property
    def seed_(self) -> int:
        """The seed that was used. Give it as `random_state` to grow the same model again."""
        return self._fitted.parameters.random_state

    @property
    def backend_(self) -> str:
        """The name of the backend that grew the trees, such as "numba"."""
        return self._fitted.record.backend

    @property
    def max_features_(self) -> int:
        """The number of features that were drawn as candidates at each node (mtry)."""
        return self._fitted.parameters.mtry(self.n_features_in_)

    @property
    def n_nodes_(self) -> int:
        """The number of nodes in all the trees."""
        return len(self._fitted.trees.feature)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the total decrease in impurity. The shares add up to 1.

        This measure favours features with many distinct values, which permutation importance does
        not. All the shares are 0 if no tree has a split.
        """
        decrease = self._fitted.decrease_by_feature()
        return decrease / (decrease.sum() or 1)

    def checked_parameters(self) -> Parameters:
        return Parameters.of(self.get_params(deep=False), random_cuts=self.random_cuts)

    def local_executor(self) -> Executor:
        return Executor(self.backend, self.n_jobs, vars(self).get("verbose"))

    def read_fit_data(
        self, parameters: Parameters, X: Any, y: Any, *more: Any, schema: Schema | None = None
    ) -> FitData:
        """Check the arguments of `fit`. With a `schema`, X must have those columns."""
        by_name = dict(zip(("sample_weight", "groups", "strata"), more, strict=False))
        check_row_order(X, y=y, **by_name)
        if schema is None:
            table = learn_table(X, parameters.categorical_features, map_=self.local_executor().map)
            check_rows(table.n_rows)  # before y is read
            response = Response.of(self.task_kind, parameters, table.n_rows, y, *more)
            return FitData.of(table, response)
        source = open_source(X)
        response = Response.of(self.task_kind, parameters, source.shape[0], y, *more)
        table = conform_table(source, schema, type(self).__name__, response.weight)
        return FitData.of(table, response, keep_levels=True)

    def fitted_fields(self) -> Document:
        return describe_forest(self._fitted, self._sections, defaults_of(type(self)))

    def restore(self, fields: CheckedFields) -> None:
        self.fitted_forest_ = rebuild_forest(
            fields, self._sections, defaults_of(type(self)), self.random_cuts
        )

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the constructor's signature at each call: a tenth of a tiny fit."""
        return super()._get_param_names()

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @property
    def _fitted(self) -> FittedForest:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fitted_forest_

    def _voting_task(self) -> Task:
        """The task, under the parameters of voting as they now are."""
        return self._fitted.task

    def _accept(self, X: Any) -> tuple[Backend, Table]:
        """New rows, matched to the training columns, and the backend to predict them on."""
        forest, executor = self._fitted, self.local_executor()
        table = forest.conform(X, type(self).__name__, executor.map)
        work = table.n_rows * forest.trees.n_trees * _WALK_WORK
        return executor.backend_for(table, work, n_steps=0), table


class GroupsOnRequest:
    """With metadata routing, `groups` reach `fit` only after ``set_fit_request(groups=True)``.

    scikit-learn would raise until the user chose. Taking them unasked is no safer: a splitter's
    groups may be two or three hospitals, which are too few to sample from.
    """

    __metadata_request__fit: ClassVar = {"groups": False}


class Classifier(ClassifierMixin, TreeModel):
    task_kind = Classification

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the order of the columns of `predict_proba`."""
        return cast(np.ndarray, self._fitted.task.classes)

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return self._fitted.task.n_classes

    @on_device_of_x
    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`, as [rows, classes]."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of the rows of X whose predicted class is the one in y.

        With `sample_weight`, each row counts in proportion to its weight.
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        return accuracy(y, self.predict(X), sample_weight)


class Regressor(RegressorMixin, TreeModel):
    task_kind: ClassVar[type[Task]] = Regression

    @on_device_of_x
    def predict(self, X: Any) -> Array:
        """The predicted value of each row of X: the mean of the leaves that it reaches.

        With several outputs, the result is [rows, outputs].
        """
        return self._fitted.task.decide(self._fitted.mean_votes(*self._accept(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the variance in y that the predictions for X explain.

        With `sample_weight`, each row counts in proportion to its weight.
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        predicted = to_host(self.predict(X))
        weight = sample_weights(sample_weight, len(predicted))
        y = self._fitted.task.read_test(y, len(predicted))
        return float(r2_score(y, predicted, sample_weight=weight))


def accuracy(y: Any, predicted: Array, sample_weight: Any) -> float:
    """A class that the model never saw is a miss."""
    predicted = to_host(predicted)
    classes, codes = class_target(y, len(predicted))
    if isinstance(classes[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y has the classes {listed(classes.tolist())}, which are not of the same type as the "
            f"model's, such as {listed(predicted[:1].tolist())}."
        )
    weight = sample_weights(sample_weight, len(predicted))
    return float(np.average(classes[codes] == predicted, weights=weight))
