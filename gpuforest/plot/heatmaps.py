"""Matrices as colours, with the samples arranged by class, by quantity or by likeness."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist

from gpuforest.analysis.proximity_matrix import Proximity
from gpuforest.data.device import to_host
from gpuforest.data.schema import listed
from gpuforest.forest.checks import check, count
from gpuforest.plot import style
from gpuforest.plot.arguments import Labels, evenly, numbers, vector

_MOST_NAMES = 40  # along the y axis


def proximity_heatmap(
    proximity: Any, y: Any = None, *, max_rows: int = 400, ax: Axes | None = None
) -> Axes:
    """Draw how alike each pair of samples is, with similar samples side by side.

    Parameters
    ----------
    proximity : Proximity or square array
        Such as ``analysis.proximity("oob")``.
    y : a class or a number for each row, optional
        The samples are arranged by it.
    max_rows : int
        Of more rows than this, an even sample is drawn. The whole matrix is never formed.
    """
    check("max_rows", max_rows, count(1))
    if not isinstance(proximity, Proximity):
        proximity = np.asarray(to_host(proximity), float)
    shape = proximity.shape
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"proximity must be square, of the training rows, not of shape {shape}.")
    labels = Labels.of(y, shape[0])
    rows = evenly(labels.order(), max_rows)
    cells = _among(proximity, rows)
    order = _by_likeness(cells, labels, rows)
    cells, rows = cells[np.ix_(order, order)], rows[order]

    ax = style.axes(ax, 6.4, 5.4)
    # A row's proximity to itself would use up the scale, which is bent if the rest are small.
    largest = cells[~np.eye(len(rows), dtype=bool)].max(initial=0) or 1
    power = 0.5 if np.median(cells) < largest / 8 else 1
    _draw(ax, cells, "Blues", PowerNorm(power, 0, largest), "Proximity")
    _arrange_samples(ax, labels, rows)
    edges, middles, names = labels.spans(rows)
    ax.hlines(edges, *ax.get_xlim(), **_rule(len(edges)))
    style.name_rows(ax, middles, names)
    return ax


def probability_heatmap(
    probabilities: Any,
    y: Any,
    classes: Any = None,
    *,
    max_rows: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Draw each sample's share of the votes for each class, grouped by its true class.

    Parameters
    ----------
    probabilities : array of [rows, classes]
        ``forest.oob_decision_function_``, or the result of ``forest.predict_proba(X)``.
    y : a class for each row
        The true classes.
    classes : sequence, optional
        The names of the columns, such as ``forest.classes_``. It is needed if y lacks a class.
    max_rows : int
        Of more rows than this, an even sample is drawn.
    """
    check("max_rows", max_rows, count(1))
    shares = np.asarray(to_host(probabilities), float)
    if shares.ndim != 2:
        raise ValueError(f"probabilities must be [rows, classes], not of shape {shares.shape}.")
    truth = vector(y, "y", len(shares))
    names = pd.Index(sorted(truth.dropna().unique()) if classes is None else classes)
    if len(names) != shares.shape[1]:
        raise ValueError(
            f"probabilities has {shares.shape[1]:,} columns, but there are {len(names):,} classes. "
            "Give the forest's classes_ as classes."
        )
    codes = names.get_indexer(truth)
    if (unknown := (codes < 0) & truth.notna()).any():
        raise ValueError(
            f"y has labels that are not in classes: {listed(truth[unknown].unique())}."
        )
    labels = Labels(codes, names.tolist())
    rows = evenly(labels.order(-shares[np.arange(len(codes)), codes]), max_rows)

    ax = style.axes(ax, 7.6, 2 + 0.16 * min(len(names), _MOST_NAMES))
    _draw(ax, shares[rows].T, "Blues", Normalize(0, 1), "Vote share")
    _arrange_samples(ax, labels, rows)
    _name_some_rows(ax, names)
    ax.set_ylabel("Votes for")
    return ax


def feature_heatmap(X: Any, y: Any = None, *, max_rows: int = 400, ax: Axes | None = None) -> Axes:
    """Draw the standardised values of some features, with similar features side by side.

    Parameters
    ----------
    X : table
        Up to 1,000 numeric features, with a row for each sample. Missing cells are drawn grey.
    y : a class or a number for each row, optional
        The samples are arranged by it.
    max_rows : int
        Of more rows than this, an even sample is drawn.
    """
    check("max_rows", max_rows, count(1))
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(to_host(X)).add_prefix("x")
    if not 0 < frame.shape[1] <= 1000:
        raise ValueError(f"X has {frame.shape[1]:,} columns. Choose from 1 to 1,000 to draw.")
    values = pd.DataFrame(
        np.column_stack([numbers(cells, f"Column {name!r}") for name, cells in frame.items()])
    )
    labels = Labels.of(y, len(values))
    rows = evenly(labels.order(), max_rows)
    cells = ((values - values.mean()) / values.std(ddof=0).replace(0, 1)).to_numpy()[rows]
    order, features = _by_likeness(cells, labels, rows), _leaf_order(cells.T)

    ax = style.axes(ax, 7.6, 2 + 0.15 * min(len(features), _MOST_NAMES))
    cells = cells[np.ix_(order, features)].T
    _draw(ax, cells, "RdBu_r", Normalize(-2.5, 2.5), "SD from the mean")
    _arrange_samples(ax, labels, rows[order])
    _name_some_rows(ax, frame.columns[features])
    return ax


def _among(proximity: Proximity | np.ndarray, rows: np.ndarray) -> np.ndarray:
    if isinstance(proximity, Proximity):
        return to_host(proximity.submatrix(rows, rows))
    return proximity[np.ix_(rows, rows)]


def _by_likeness(cells: np.ndarray, labels: Labels, rows: np.ndarray) -> np.ndarray:
    """An order of `rows`, which are sorted by label, that moves them only within their classes."""
    if labels.quantity is not None:
        return np.arange(len(rows))
    return np.lexsort([np.argsort(_leaf_order(cells)), labels.codes[rows]])


def _leaf_order(cells: np.ndarray) -> np.ndarray:
    if len(cells) < 3:
        return np.arange(len(cells))
    return leaves_list(linkage(pdist(np.nan_to_num(cells)), "ward"))


def _draw(ax: Axes, cells: np.ndarray, colours: str, norm: Normalize, label: str) -> None:
    shades = colormaps[colours].with_extremes(bad=style.MUTED)
    image = ax.imshow(cells, shades, norm, aspect="auto", interpolation="none")
    style.colour_bar(ax, image, label)
    ax.spines[:].set(visible=True, color=style.FAINT)
    ax.tick_params(length=0)


def _arrange_samples(ax: Axes, labels: Labels, rows: np.ndarray) -> None:
    edges, middles, names = labels.spans(rows)
    ax.vlines(edges, *ax.get_ylim(), **_rule(len(edges)))
    by = "class" if names else "likeness"
    if labels.quantity is not None:
        middles = evenly(np.arange(len(rows)), 5)
        names = [style.rounded(value) for value in labels.quantity[rows[middles]]]
        by = style.shorten(labels.name or "y")
    style.name_columns(ax, middles, names)
    total = len(labels.codes)
    what = "Samples" if len(rows) == total else f"{len(rows):,} of {total:,} samples"
    ax.set_xlabel(f"{what}, by {by}", **style.PLAIN)


def _rule(n_edges: int) -> dict[str, Any]:
    """Lines between classes, fainter if there are enough to hide the cells."""
    return {"color": style.INK, "lw": 0.5, "alpha": min(1, 5 / max(n_edges, 1))}


def _name_some_rows(ax: Axes, names: pd.Index) -> None:
    places = np.arange(0, len(names), -(-len(names) // _MOST_NAMES))
    style.name_rows(ax, places, names[places])
