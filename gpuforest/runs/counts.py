"""Recognising a matrix of raw counts, and scaling it for sequencing depth before a fit."""

import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gpuforest.choices import Normalize
from gpuforest.data.labelled import LabelledMatrix, LazyMatrix
from gpuforest.data.schema import listed
from gpuforest.estimators.base import TreeModel
from gpuforest.forest.depth import DepthScaling
from gpuforest.io.reading.dataset import Dataset

Model = TypeVar("Model", bound=TreeModel)

_FEWEST_COLUMNS = 30
_MOST_OTHERS = 10  # columns that are not counts, such as a weight, in a table of counts
_ROWS_JUDGED, _COLUMNS_JUDGED = 500, 4000
_ROWS_TOTALLED = 50
_LARGEST_LOG = 30  # of a count, to any base
_LARGEST_CODE = 5  # of genotypes, copy numbers and short rating scales


def scale_counts(data: Dataset, how: Normalize) -> tuple[Dataset, DepthScaling | None]:
    """The data with any counts scaled, and the scaling that new data must go through too."""
    if how == "none":
        return data, None
    others = [*data.covariates, *_measurements(data)]
    if how == "auto" and not looks_like_counts(_some_cells(data.X, others)):
        return data, None
    try:
        scaling = DepthScaling.learn(data.X, others)
    except ValueError:
        if how == "auto":  # a negative value, outside the cells that were judged
            return data, None
        raise
    return replace(data, X=scaling.apply(data.X)), scaling


def describe_scaling(data: Dataset, scaling: DepthScaling) -> str:
    text = (
        f"Counts: each sample is scaled to the median depth, {scaling.depth:,.0f} reads, and the "
        "model does the same to new ones. If these are not raw counts, add --normalize none."
    )
    others = data.X.columns.delete(scaling.columns).tolist()
    return f"{text} Left as they are: {listed(others)}." if others else text


def with_scaling(model: Model, scaling: DepthScaling | None) -> Model:
    """A model that was fitted to scaled counts, as one that takes raw ones."""
    twin = copy.copy(model)
    twin.fitted_forest_ = replace(model.fitted_forest_, depth_scaling=scaling)
    return twin


def looks_like_counts(cells: np.ndarray) -> bool:
    """Whether these are counts of reads, and not genotypes, scores, pixels or measurements.

    Counts are whole numbers from 0, though tools that share a read among genes make some
    fractional. They have no ceiling, and vary at least as much as Poisson noise. They differ
    widely between columns or between samples, or are mostly 0.
    """
    cells = cells[:, ~np.isnan(cells).all(axis=0)]
    positive = cells[cells > 0]
    if cells.shape[1] < _FEWEST_COLUMNS or len(cells) < 2 or (cells < 0).any() or not positive.size:
        return False
    highest, means = np.nanmax(cells, axis=0), np.nanmean(cells, axis=0)
    is_used = means > 0
    has_ceiling = np.sum(highest == highest.max()) > max(2, is_used.sum() / 20)
    if np.mean(positive % 1 == 0) < 0.5 or highest.max() <= _LARGEST_CODE or has_ceiling:
        return False
    if np.median(np.nanvar(cells[:, is_used], axis=0) / means[is_used]) < 0.75:
        return False
    (low, high), (shallow, deep) = (
        np.quantile(each, [0.1, 0.9]) for each in (means, np.nansum(cells, axis=1))
    )
    return bool(high > 3 * low or deep > 1.5 * shallow or 2 * positive.size < cells.size)


def looks_logged(X: pd.DataFrame | LabelledMatrix, counts: list[str]) -> bool:
    """Whether the columns that should be `counts` hold logarithms, which scaling would not mend.

    Those are small fractions. So are proportions, which scale as counts do, but add up alike.
    """
    part = X.iloc[:_ROWS_TOTALLED] if isinstance(X, pd.DataFrame) else X[:_ROWS_TOTALLED].to_frame()
    cells = part.loc[:, part.columns.isin(counts)].to_numpy(np.float64)
    positive, totals = cells[cells > 0], np.nansum(cells, axis=1)
    if not positive.size or np.mean(positive % 1 == 0) > 0.5 or positive.max() > _LARGEST_LOG:
        return False
    return not (totals.max() < 1.01 or np.allclose(totals, 100, 0.01))


def _measurements(data: Dataset) -> list[Any]:
    """The few columns that have fractions or negative values, in a table of whole numbers."""
    if not isinstance(data.X, pd.DataFrame) or data.orientation == "samples-in-columns":
        return []
    numeric = data.X.iloc[:: len(data.X) // 50 + 1].select_dtypes("number")
    cells = numeric.to_numpy()
    odd = ((cells < 0) | (cells % 1 > 0)).any(axis=0)
    return numeric.columns[odd].tolist() if odd.sum() <= min(_MOST_OTHERS, len(odd) / 10) else []


def _some_cells(X: pd.DataFrame | LabelledMatrix, left_out: list[Any]) -> np.ndarray:
    """An even sample of the numeric cells. It is empty if X cannot be a matrix of counts."""
    rows = slice(None, None, len(X) // _ROWS_JUDGED + 1)
    if isinstance(X, LabelledMatrix):
        if isinstance(X.values, LazyMatrix):
            return np.empty((0, 0))
        step = X.values.shape[1] // _COLUMNS_JUDGED + 1
        return X[rows].values[:, ::step].toarray().astype(np.float64)
    part = X.iloc[rows, :: X.shape[1] // _COLUMNS_JUDGED + 1].drop(
        columns=left_out, errors="ignore"
    )
    numeric = part.select_dtypes("number")
    is_matrix = part.shape[1] - numeric.shape[1] <= _MOST_OTHERS
    return numeric.to_numpy(np.float64) if is_matrix else np.empty((0, 0))
