"""What the sections of a report share, each thing worked out once."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.analysis import ForestAnalysis
from gpuforest.analysis.conclusions import Conclusions
from gpuforest.data.wording import counted
from gpuforest.forest.columns import each_column
from gpuforest.plot.arguments import table_from
from gpuforest.report.names import FeatureNames
from gpuforest.report.tasks import sections_for

#: Rows beyond which the report prefers methods whose cost does not grow with the number of pairs.
MANY_ROWS = 3000
MOST_DRAWN = 25  #: The top features whose values are shown.


class Findings(Conclusions):
    """What the report shows of an analysis. Vectors have an item for each of the user's rows."""

    analysis: ForestAnalysis

    def __init__(
        self,
        analysis: ForestAnalysis,
        importance: pd.DataFrame | None,
        outliers: pd.DataFrame | None,
        p_values: pd.DataFrame | None = None,
        batches: Any = None,
        symbols: Mapping[str, str] | pd.Series | None = None,
        times: Any = None,
    ) -> None:
        _check("importance", importance, analysis.feature_labels, "importance")
        _check("p_values", p_values, analysis.feature_labels, "adjusted_p_value")
        _check("outliers", outliers, analysis.row_labels, "score", "is_outlier")
        super().__init__(analysis, importance, p_values, batches, times)
        if outliers is not None:
            self.outliers = outliers
        self.names = FeatureNames(symbols)
        self.task_sections = sections_for(analysis.task)
        self.regression = analysis.classes is None
        self.classes: list[Any] = []
        if analysis.classes is not None and not self.unsupervised:
            self.classes = analysis.classes.tolist()
        self.n_rows, self.n_features = len(analysis.counted_rows), len(analysis.feature_labels)

    def description(self) -> str:
        task = "Unsupervised" if self.unsupervised else self.task_sections.description
        sizes = (self.n_rows, "sample"), (self.n_features, "feature"), (self.n_trees, "tree")
        scaled = ["counts scaled for depth"] if self.fitted.depth_scaling else []
        return " · ".join([task, *(counted(*size) for size in sizes), *scaled])

    @cached_property
    def y(self) -> pd.Series | None:
        """The class or the quantity by which each row is coloured and sorted."""
        if self.unsupervised:
            return None
        known = self.task_sections.observed(self.analysis.fit_data.response.y)
        rows = self.analysis.counted_rows
        return known.set_axis(rows).reindex(range(len(self.analysis.row_labels)))

    @property
    def y_classes(self) -> list[Any]:
        """Those of `y`. In survival they are not the forest's, which has none."""
        is_classes = self.y is not None and self.y.dtype == "category"
        return self.y.cat.categories.tolist() if self.y is not None and is_classes else []

    def values(self, feature: str) -> np.ndarray:
        """Of one of the `MOST_DRAWN` best numeric features."""
        return self._values[feature]

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        names = self.best_features(MOST_DRAWN, numeric=True)
        columns = [self.analysis.column_of(name) for name in names]
        return dict(zip(names, each_column(self.analysis.fit_data.given, columns), strict=True))

    def is_categorical(self, feature: str) -> bool:
        return self.analysis.column_of(feature) in self.analysis.fit_data.table.schema.levels

    def is_count(self, feature: str) -> bool:
        """Whether it was scaled for depth, or else looks like a count that spans a wide range."""
        if self.is_categorical(feature):
            return False
        if feature in self._scaled_names:
            return True
        values = self.values(feature)
        values = values[~np.isnan(values)]
        is_whole = len(values) and values.min() >= 0 and not (values % 1).any()
        return bool(is_whole and values.max() > 30 * max(np.quantile(values, 0.25), 1))

    @cached_property
    def _scaled_names(self) -> set[str]:
        return set(self.fitted.depth_scaling.names if self.fitted.depth_scaling else ())


def _check(name: str, table: Any, index: pd.Index, *columns: str) -> None:
    if table is None:
        return
    given = table_from(name, table, *columns).index
    # Rows are matched by position, as their labels may repeat. Features may come in any order.
    if given.equals(index):
        return
    if name == "outliers" or len(given) != len(index) or not index.isin(given).all():
        raise ValueError(f"{name} must be the whole table that this analysis gives.")
