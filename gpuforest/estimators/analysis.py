"""The object that `analyze` returns."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from gpuforest.analysis import ForestAnalysis
from gpuforest.analysis.context import RealRows
from gpuforest.estimators.base import TreeModel
from gpuforest.forest.encoded_data import EncodedData


class Analysis(ForestAnalysis):
    """A fitted forest together with its training data. Get one from ``forest.analyze(X, y)``.

    Its methods say how well the forest predicts, which features matter and which samples are alike.
    Many use out-of-bag predictions, in which each training row is predicted by only the trees that
    did not draw it.

    A feature is given by its name or its position. Tables are returned as pandas objects, in the
    order of your rows or columns. Matrices are NumPy arrays, or CuPy arrays if X was one.
    """

    def __init__(self, forest: TreeModel, data: EncodedData, real: RealRows | None = None) -> None:
        super().__init__(forest.fitted_forest_, data, forest.local_executor(), real)
        self.forest = forest

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        settings: Mapping[str, Any] | None = None,
        importance: pd.DataFrame | None = None,
        outliers: pd.DataFrame | None = None,
        p_values: pd.DataFrame | None = None,
        batches: Any = None,
        symbols: Mapping[str, str] | pd.Series | None = None,
        times: Any = None,
        figures: str | os.PathLike[str] | None = None,
    ) -> None:
        """Write the analysis as one HTML file, which needs no other file and no network.

        Parameters
        ----------
        path : path
            The file to write. An existing file is replaced.
        title : str, optional
            The page's heading.
        settings : mapping, optional
            Names and texts to list beside the forest's own settings, such as the data's source.
        importance : DataFrame, optional
            A whole table from `permutation_importance` or `impurity_importance`, to show in place
            of the default or to save computing it again.
        outliers : DataFrame, optional
            Likewise, the table from `outliers`.
        p_values : DataFrame, optional
            The table from `corrected_importance`, to show beside the ranking.
        batches : a label for each row, or the result of `check_batches`, optional
            Adds a section on whether the forest has learnt the batches.
        symbols : mapping or Series, optional
            A second name to show beside each feature's own, such as a gene's symbol.
        times : list of numbers, optional
            In survival, the times at which calibration is shown. By default, the quartiles of the
            event times.
        figures : path, optional
            A folder in which to write each figure as a PDF as well.
        """
        from gpuforest.report import write_report  # only now, since it loads matplotlib

        tables = {"importance": importance, "outliers": outliers, "p_values": p_values}
        more = {"batches": batches, "symbols": symbols, "times": times, "figures": figures}
        write_report(self, path, title=title, settings=settings, **tables, **more)

    def __repr__(self) -> str:
        n_rows, n_features = self.fit_data.given.n_rows, self.fit_data.table.n_features
        return (
            f"<Analysis of {self.trees.n_trees:,} trees "
            f"on {n_rows:,} rows and {n_features:,} features>"
        )
