"""What forests and boosters share: their trees one by one, and the error as trees are added."""

import copy
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from gpuforest_kernels.structures import Array
from sklearn.base import is_classifier

from gpuforest.data import check_row_order
from gpuforest.data.device import array_module, is_device_array, on_device_of_x
from gpuforest.estimators.base import TreeModel
from gpuforest.estimators.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from gpuforest.forest.fit_data import Response
from gpuforest.forest.outputs import trees_by_output


class Members(Sequence[DecisionTree]):
    """The trees of a model, each made into an estimator only when it is asked for."""

    def __init__(self, model: TreeModel) -> None:
        # None of these is changed by a later fit.
        self._forest, self._kind = model._fitted, type(model).__name__
        tree = DecisionTreeClassifier() if is_classifier(model) else DecisionTreeRegressor()
        arguments = self._forest.parameters.arguments
        names = tree.get_params().keys() & arguments.keys() - {"costs"}  # which act on the vote
        tree.set_params(**{name: arguments[name] for name in names})
        self._unfitted = tree.set_params(backend=model.backend, n_jobs=model.n_jobs)

    def __len__(self) -> int:
        return self._forest.trees.n_trees

    @overload
    def __getitem__(self, index: int) -> DecisionTree: ...
    @overload
    def __getitem__(self, index: slice) -> list[DecisionTree]: ...
    def __getitem__(self, index: int | slice) -> DecisionTree | list[DecisionTree]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no tree {index}: the model has {len(self):,}.")
        tree = copy.copy(self._unfitted)
        tree.fitted_forest_ = self._forest.member(index % len(self))
        return tree

    def __reduce__(self) -> tuple[type, tuple[list[DecisionTree]]]:
        return list, (list(self),)  # so that a pickle names only public classes

    def __repr__(self) -> str:
        return f"<{len(self):,} trees of a {self._kind}>"


class BaseEnsemble(TreeModel):
    """A model of many trees."""

    @property
    def estimators_(self) -> Members:
        """The trees, each as a fitted decision tree that you can print, draw or predict with."""
        return Members(self)

    @on_device_of_x
    def predict_trees(self, X: Any) -> Array:
        """What each tree predicts for each row of X, as [rows, trees].

        That is the largest class in the row's leaf, the leaf's mean or, in survival, its risk. With
        several outputs the result is [rows, trees, outputs].
        """
        leaves, trees, task = self.apply(X), self._fitted.trees, self._fitted.task
        xp, values = array_module(is_device_array(leaves)), trees.value
        if task.n_outputs:
            values = np.column_stack(
                [each.value for each in trees_by_output(np, trees, task.width)]
            )
        values = xp.asarray(values)[leaves + xp.asarray(trees.node_start[:-1])]
        return task.as_given(values) if task.n_classes else values

    def error_curve(self, X: Any, y: Any, by_class: bool = False) -> np.ndarray:
        """The error on test rows after each tree, to show whether more trees would help.

        Parameters
        ----------
        X, y : table, and a target for each row
            The test samples.
        by_class : bool
            Give the error rate within each class. A class that y lacks gets NaN.

        Returns
        -------
        array of [trees], or of [trees, classes]
            The error rate or the mean squared error of the first tree, the first two, and so on.
        """
        (backend, table), task = self._accept(X), self._voting_task()
        if by_class and task.classes is None:
            raise ValueError("by_class needs a classifier.")
        check_row_order(X, y=y)
        response = Response.held_out(task, table.n_rows, y)
        return self._fitted.error_curve(backend, table, response, by_class)
