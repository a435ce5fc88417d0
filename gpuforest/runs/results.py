"""The files that describe a fitted forest: its model, its tables and its report."""

import threading
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from gpuforest_kernels.protocol import Backend

from gpuforest.analysis.conclusions import Conclusions
from gpuforest.analysis.settling import most_trees
from gpuforest.analysis.significance import FEWEST_FEATURES
from gpuforest.estimators.analysis import Analysis
from gpuforest.estimators.forest import RandomForestClassifier
from gpuforest.estimators.unsupervised import UnsupervisedForest
from gpuforest.forest.backends.recovery import with_fallback
from gpuforest.forest.depth import DepthScaling
from gpuforest.forest.parameters import FEWEST_AUTO_TREES
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs.counts import with_scaling
from gpuforest.runs.folders import FIGURES
from gpuforest.runs.forests import Forest
from gpuforest.runs.summaries import conclusion_facts, target_name
from gpuforest.runs.tables import write_table

Output = Literal["model", "importance", "samples", "report"]
FILES: dict[Output, str] = {
    "model": "model.gpf",
    "importance": "importance.csv",
    "samples": "samples.csv",
    "report": "report.html",
}
#: The outputs that rank the features.
RANKED: set[Output] = {"importance", "report"}

_DRAWING = threading.Lock()  # matplotlib's settings are shared by a worker's threads
_SHADOW_SHARE = 0.2  # of the cap on work, that each forest with shadows may take unasked
_MOST_SHADOWED_CELLS = 2e8


@dataclass(frozen=True)
class FittedRun:
    """A forest, with the data as it was fitted: any counts have been through `scaling`."""

    forest: Forest
    data: Dataset
    scaling: DepthScaling | None
    analyze: Callable[[], Analysis]
    permute: Callable[[], pd.DataFrame] | None = None  # the permutation importance, from elsewhere
    p_values: bool | None = None  # None: on wide data, if they cost little
    times: list[float] | None = None  # at which a survival forest's chances are given

    def write(
        self, outputs: Collection[Output], folder: Path, settings: Mapping[str, str]
    ) -> tuple[dict[str, Any], Conclusions | None]:
        """Write the files asked for. `settings` are listed in the report.

        Returns further facts for the summary, and the conclusions if the forest was analysed.
        """
        if "model" in outputs:
            with_scaling(self.forest, self.scaling).save(folder / FILES["model"])
        if not set(outputs) - {"model"} and self.data.batches is None:
            return {}, None
        analysis = self.analyze()

        def write_on(backend: Backend) -> tuple[dict[str, Any], Conclusions]:
            analysis.move_to(backend)
            found = self._write_analysis(analysis, outputs, folder, settings)
            return conclusion_facts(found, not RANKED.isdisjoint(outputs)), found

        return with_fallback(analysis.backend, write_on)

    def _write_analysis(
        self,
        analysis: Analysis,
        outputs: Collection[Output],
        folder: Path,
        settings: Mapping[str, str],
    ) -> Conclusions:
        data, permuted, p_values = self.data, None, None
        if not RANKED.isdisjoint(outputs):
            permuted = (self.permute or analysis.permutation_importance)()
            p_values = self._p_values(analysis)
        batches = data.batches
        if batches is not None and batches.nunique() < 2:
            warnings.warn("Every sample is in one batch, so none can be left out.", stacklevel=2)
            batches = None
        if "report" not in outputs:
            found = Conclusions(analysis, permuted, p_values, batches, self.times)
            self._write_tables(found, outputs, folder)
            return found
        # Imported here, since they load matplotlib.
        from gpuforest.report.findings import Findings
        from gpuforest.report.forest import write_findings

        analysis.fitted = replace(analysis.fitted, depth_scaling=self.scaling)
        found = Findings(analysis, permuted, None, p_values, batches, data.symbols, self.times)
        self._write_tables(found, outputs, folder)
        with _DRAWING:
            path = folder / FILES["report"]
            write_findings(found, path, title_of(data), settings, folder / FIGURES)
        return found

    def _write_tables(self, found: Conclusions, outputs: Collection[Output], folder: Path) -> None:
        if "importance" in outputs:
            write_table(importance_table(found, self.data), folder / FILES["importance"])
        if "samples" in outputs:
            table = _sample_table(self.forest, found, self.data)
            write_table(table, folder / FILES["samples"], warn=True)

    def _p_values(self, analysis: Analysis) -> pd.DataFrame | None:
        if self.p_values is not None:
            return analysis.corrected_importance() if self.p_values else None
        parameters, (n_rows, n_features) = analysis.fitted.parameters, analysis.job.data.shape
        n_trees = min(analysis.trees.n_trees, int(_SHADOW_SHARE * most_trees(analysis.job)))
        is_sound = parameters.feature_weights is parameters.always_split is analysis.real is None
        is_cheap = n_trees >= FEWEST_AUTO_TREES and n_rows * n_features <= _MOST_SHADOWED_CELLS
        is_wanted = is_sound and is_cheap and n_features >= FEWEST_FEATURES
        return analysis.corrected_importance(n_trees) if is_wanted else None


def title_of(data: Dataset) -> str:
    return data.source if data.y is None else f"{target_name(data)} in {data.source}"


def with_symbols(table: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """A table of features, with their gene symbols first if the file had any."""
    if data.symbols is None:
        return table
    return pd.concat([data.symbols.reindex(table.index).rename("symbol"), table], axis=1)


def importance_table(found: Conclusions, data: Dataset) -> pd.DataFrame:
    """Every measure, with the most important feature by permutation first."""
    analysis = found.analysis
    classes: Any = [] if analysis.classes is None else analysis.classes
    names = [*found.importance.columns[:4], *(f"importance_{label}" for label in classes)]
    ranked = found.importance.set_axis(names, axis=1)
    parts = [analysis.impurity_importance().rename(columns={"importance": "impurity"})]
    parts.append(ranked.iloc[:, 4:])
    if found.p_values is not None:
        parts.append(found.p_values.rename(columns={"importance": "corrected_impurity"}))
    if found.directions is not None:
        parts.append(found.directions[["high_in", "low_in"]])
    parts = [part.reindex(ranked.index) for part in parts]
    return with_symbols(pd.concat([ranked.iloc[:, :4], *parts], axis=1), data)


def _sample_table(forest: Forest, found: Conclusions, data: Dataset) -> pd.DataFrame:
    """What the forest makes of each training sample, in the order of the data."""
    columns, outliers = sample_labels(data), found.outliers
    if isinstance(forest, UnsupervisedForest):
        places = found.embedding.to_numpy()
        columns |= {f"map_{at}": place for at, place in enumerate(places.T, 1)}
    elif data.task == "survival":
        columns["oob_risk"] = forest.oob_prediction_
        columns |= {f"oob_{name}": own for name, own in found.forecasts.columns().items()}
    else:
        columns["oob_prediction"] = forest.oob_prediction_
    if isinstance(forest, RandomForestClassifier):
        columns |= probability_columns(forest.classes_, forest.oob_decision_function_)
    columns |= {"outlier_score": outliers["score"], "is_outlier": outliers["is_outlier"]}
    return pd.DataFrame(columns, sample_index(data))


def sample_labels(data: Dataset) -> dict[str, Any]:
    """The columns of what is known of each sample."""
    known = {"group": data.groups, "batch": data.batches}
    known |= dict(data.y.items()) if isinstance(data.y, pd.DataFrame) else {"observed": data.y}
    return {name: values for name, values in known.items() if values is not None}


def probability_columns(classes: Any, shares: Any) -> dict[str, Any]:
    return {f"probability_{label}": share for label, share in zip(classes, shares.T, strict=True)}


def sample_index(data: Dataset) -> pd.Index:
    return data.X.index.rename("sample")
