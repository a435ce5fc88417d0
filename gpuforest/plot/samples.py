"""What proximities say of the rows: their map, the outliers, and the prototypes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.data.schema import listed
from gpuforest.forest.checks import NON_NEGATIVE, check, count
from gpuforest.plot import style
from gpuforest.plot.arguments import Labels, table_from
from gpuforest.plot.strips import draw_strips

_MOST_BANDS = 6  # prototypes, beyond which their bands would hide one another
_MOST_FEATURES = 20


def scaling(embedding: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a map of the samples, from the first two columns of ``analysis.embedding()``.

    The points are coloured by `y`, which may hold a class or a number for each row.
    """
    table = table_from("embedding", embedding)
    if table.shape[1] < 2:
        raise ValueError("A map needs an embedding with n_components of at least 2.")
    across, up = table.iloc[:, :2].to_numpy(float).T
    labels, look = Labels.of(y, len(table)), style.dots(len(table))
    ax = style.axes(ax, 6.8 if len(labels.classes) < 15 else 8.4, 5)
    if labels.quantity is not None:
        points = ax.scatter(across, up, c=labels.quantity, cmap="viridis", **look)
        style.colour_bar(ax, points, labels.name or "y")
    else:
        entries = []
        for code, rows in labels.groups():
            points = ax.scatter(across[rows], up[rows], **style.point(code), **look)
            points.set_zorder(2 - len(rows) / len(table))  # a large class must not bury a small
            if labels.classes:
                entries.append((points, labels.label(code)))
        if entries:
            style.legend(ax, entries)
    ax.set(xlabel="Dimension 1", ylabel="Dimension 2")
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def outliers(
    table: Any, y: Any = None, *, threshold: float = 10.0, top: int = 8, ax: Axes | None = None
) -> Axes:
    """Draw the scores from ``analysis.outliers()``, grouped by the classes `y`.

    A line marks the `threshold`, and up to `top` of the highest scores are named.
    """
    check("threshold", threshold, NON_NEGATIVE)
    check("top", top, count(0))
    scores = table_from("outliers", table, "score")["score"].to_numpy(float)
    labels = Labels.of(y, len(scores), allow_quantity=False)
    ax = style.axes(ax)
    places = draw_strips(ax, scores, labels, labels.order())
    ax.axhline(threshold, color=style.MUTED, lw=0.8, ls="--")
    highest = max(np.nanmax(scores, initial=0), threshold, 1)
    ax.set(ylabel="Outlier score", ylim=(-0.03 * highest, 1.06 * highest))
    worst = np.argsort(-scores, kind="stable")[:top]
    worst = worst[scores[worst] > threshold / 3]  # lower names would lie among the points
    style.name_points(ax, places[worst], scores[worst], table.index[worst])
    return ax


def prototypes(table: Any, features: Any = None, *, top: int = 6, ax: Axes | None = None) -> Axes:
    """Draw each prototype as a line across the features, with a band between its quartiles.

    Parameters
    ----------
    table : DataFrame
        The result of ``analysis.prototypes()``.
    features : names, optional
        The features to draw, in order. By default, every numeric feature or, of many, those on
        which the prototypes differ most.
    top : int
        How many of the most distinctive prototypes to colour and name. Any others are grey.
    """
    check("top", top, count(1))
    columns = [f"scaled_{name}" for name in ("lower_quartile", "median", "upper_quartile")]
    table = table_from("prototypes", table, *columns)
    if table.index.names != ["class", "prototype", "feature"]:
        raise ValueError("Keep all three levels of the prototypes' index, as .loc[[label]] does.")
    names = _chosen_features(table["scaled_median"], features)
    keys = table.index.droplevel("feature").unique().tolist()
    classes = table.index.unique("class").tolist()
    wanted = [(*key, name) for key in keys for name in names]
    cells = table[columns].reindex(wanted).to_numpy(float).reshape(len(keys), len(names), 3)
    low, median, high = cells.transpose(2, 0, 1)
    distance = np.nansum((median - np.nanmean(median, axis=0)) ** 2, axis=1)
    named = np.sort(np.argsort(-distance, kind="stable")[:top])
    places, entries = np.arange(len(names)), []

    ax = style.axes(ax, 7.6, 4.6)
    for place in named:
        label, number = keys[place]
        look = style.point(classes.index(label) if len(classes) > 1 else place)
        dashes = ("-", "--", ":", "-.")[(number - 1) % 4 if len(classes) > 1 else 0]
        (line,) = ax.plot(places, median[place], ms=4, ls=dashes, lw=1.4, **look)
        if len(keys) <= _MOST_BANDS:
            ax.fill_between(places, low[place], high[place], color=look["color"], alpha=0.13, lw=0)
        name = label if len(keys) == len(classes) else f"{label} ({number})"
        entries.append((line, f"Prototype {number}" if classes == ["all"] else name))
    if len(rest := np.delete(median, named, axis=0)):
        lines = ax.plot(places, rest.T, color=style.FAINT, lw=0.7, zorder=1)
        entries.append((lines[0], f"{len(lines):,} more"))
    ax.set_xlim(-0.3, len(names) - 0.7)
    style.name_columns(ax, places, names)
    ax.grid(axis="x", color=style.FAINT, lw=0.5)
    ax.set_axisbelow(True)
    ax.set_ylabel("Value (5th percentile 0, 95th 1)")
    style.legend(ax, entries)
    return ax


def _chosen_features(medians: pd.Series, features: Any) -> list[Any]:
    by_feature = medians.groupby(level="feature", sort=False)
    spread = (by_feature.max() - by_feature.min()).dropna()  # a category has no median
    if features is None:
        if spread.empty:
            raise ValueError("These prototypes have no numeric feature to draw.")
        return spread.index[spread.index.isin(spread.nlargest(_MOST_FEATURES).index)].tolist()
    if isinstance(features, str) or not len(features):
        raise ValueError(f"features must be a list of names, not {features!r}.")
    if absent := [name for name in features if name not in spread.index]:
        raise ValueError(f"These prototypes have no numeric feature {listed(absent)}.")
    return list(features)
