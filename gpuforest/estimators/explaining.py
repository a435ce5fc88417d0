"""The methods by which every model of trees explains its predictions."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from gpuforest_kernels.structures import Array

from gpuforest.analysis.explanation import Explanation, columns_of, explain, strongest_reasons
from gpuforest.data import Table
from gpuforest.forest.executor import Executor
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.tasks import Task
from gpuforest.forest.tree_shap import TreeShap


class ShapMethods:
    """A part of `TreeModel`."""

    _voting_task: Callable[..., Task]
    local_executor: Callable[..., Executor]

    @property
    def _fitted(self) -> FittedForest:
        raise NotImplementedError

    def shap_values(self, X: Any, *, sparse: bool = False) -> Any:
        """How much each feature moved each row's prediction away from `expected_value_`.

        A row's values and `expected_value_` add up to its `predict_proba`, to its `predict` in
        regression and survival, or to AdaBoost's `decision_function`.

        Parameters
        ----------
        X : table
            The rows to explain.
        sparse : bool
            Return a SciPy CSR array, or a list with one for each class or output. Features that no
            tree uses then take no memory.

        Returns
        -------
        array of [rows, features], or of [rows, features, classes or outputs]
            The features are in the order of the training columns.
        """
        shap, table = self._tree_shap(), self._rows_to_explain(X)
        return shap.sparse_values(table) if sparse else shap.values(table)

    @property
    def expected_value_(self) -> Any:
        """The prediction from which SHAP values start: the mean over the rows the trees drew."""
        return self._tree_shap().expected_value

    def shap_interactions(self, X: Any, features: Iterable[Any]) -> Array:
        """SHAP interaction values: how pairs of features act together on each prediction.

        Parameters
        ----------
        X : table
            The rows to explain.
        features : names or positions
            The features whose pairs are wanted.

        Returns
        -------
        array of [rows, features, features], with a last axis for any classes or outputs
            A pair's joint effect is split equally between the cells [i, j] and [j, i]. The diagonal
            holds a feature's SHAP value minus its pairs with all other features, including those
            that were not asked for.
        """
        columns = columns_of(self._fitted.schema, features)
        return self._tree_shap().interactions(self._rows_to_explain(X), columns)

    def explain(
        self, X: Any, output: Any = None, features: Iterable[Any] | None = None
    ) -> Explanation:
        """Labelled SHAP values of one class or output, for `plot.beeswarm` and `plot.waterfall`.

        Parameters
        ----------
        X : table
            The rows to explain.
        output : class label, or position of an output, optional
            What to explain. By default it is the second of two classes or, with more classes, each
            row's predicted class.
        features : names or positions, optional
            The features to keep. By default, all that some tree splits on.

        Returns
        -------
        `~gpuforest.analysis.explanation.Explanation`
            The SHAP values, together with the rows' own values and predictions.
        """
        return explain(self._tree_shap(), self._rows_to_explain(X), [output], features)[0]

    def strongest_reasons(self, X: Any, n: int = 5, output: Any = None) -> pd.DataFrame:
        """For each row, the features that moved its prediction most, in either direction.

        Parameters
        ----------
        X : table
            The rows to explain.
        n : int
            How many features to give for each row.
        output : class label, or position of an output, optional
            What to explain. By default, each row's predicted class.

        Returns
        -------
        DataFrame
            A row for each row of X. After `expected_value` come `reason_1` (the strongest feature),
            `value_1` (the row's value of it) and `shap_1` (its SHAP value), then `reason_2` and so
            on.
        """
        return strongest_reasons(self._tree_shap(), self._rows_to_explain(X), n, output)

    def _tree_shap(self) -> TreeShap:
        return TreeShap(self._fitted, self._voting_task(), self.local_executor())

    def _rows_to_explain(self, X: Any) -> Table:
        return self._fitted.conform(X, type(self).__name__, self.local_executor().map)
