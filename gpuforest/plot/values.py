"""One feature's values, by class or against a quantity."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from gpuforest.plot import style
from gpuforest.plot.arguments import Labels, evenly, numbers

MOST_CLASSES = 20  #: That `feature_values` draws.
_MOST_POINTS = 150  # of one class


def feature_values(values: Any, y: Any, *, log: bool = False, ax: Axes | None = None) -> Axes:
    """Draw one feature's values in each class, with their quartiles, or against a quantity.

    Of many classes, those with the highest and the lowest means are drawn. Of many rows, an even
    sample is drawn.

    Parameters
    ----------
    values : a number for each row
        The feature, such as ``X["CD79A"]``.
    y : a class or a number for each row
        The target.
    log : bool
        Use a scale that suits counts: it is logarithmic above 1, and has a place for 0.
    """
    cells = numbers(values, "values")
    labels, known = Labels.of(y, len(cells)), ~np.isnan(cells)
    if labels.quantity is not None:
        ax = style.axes(ax, 5, 3.6)
        ax.scatter(cells, labels.quantity, color=style.BLUE, **style.dots(len(cells)))
        ax.set_ylabel(style.shorten(labels.name or "y", 40), **style.PLAIN)
    else:
        groups = {
            code: own for code, rows in labels.groups() if len(own := cells[rows][known[rows]])
        }
        ax = style.axes(ax, 5, 1.2 + 0.3 * min(len(groups), MOST_CLASSES))
        _draw_classes(ax, groups, labels)
    if log:
        scale_for_counts(ax, cells)
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(style.shorten(getattr(values, "name", None) or "Value", 40), **style.PLAIN)
    return ax


def scale_for_counts(ax: Axes, values: np.ndarray) -> None:
    """Make the x axis logarithmic above 1, with a place for 0, and with plain numbers as labels."""
    if not len(values := values[~np.isnan(values)]):
        return
    low, high = values.min(), max(values.max(), 1)
    limits, ratio = (low / 1.3 if low > 1 else low - 0.2, high * 1.3), high / max(low, 1)
    steps = [1] if ratio > 200 else [1, 3] if ratio > 10 else [1, 2, 3, 5, 7]
    ticks = np.r_[0, np.outer(10.0 ** np.arange(13), steps).ravel()]
    ax.set_xscale("symlog", linthresh=1, linscale=0.5)
    ax.set(xlim=limits, xticks=ticks[(ticks >= limits[0]) & (ticks <= limits[1])])
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_locator(NullLocator())


def _draw_classes(ax: Axes, groups: dict[int, np.ndarray], labels: Labels) -> None:
    if len(groups) > MOST_CLASSES:
        ax.set_title(f"{MOST_CLASSES} of {len(groups):,} classes", loc="right", fontsize=8)
        ranked = sorted(groups, key=lambda code: groups[code].mean())
        shown = sorted(ranked[: MOST_CLASSES // 2] + ranked[-MOST_CLASSES // 2 :])
        groups = {code: groups[code] for code in shown}
    for place, (code, own) in enumerate(groups.items()):
        points = evenly(own, _MOST_POINTS)
        jitter = (np.arange(len(points)) * 0.618034 % 1 - 0.5) * 0.6
        ax.scatter(points, place + jitter, s=11, alpha=0.6, linewidths=0, **style.point(code))
    if groups:
        low, median, high = np.array(
            [np.percentile(own, (25, 50, 75)) for own in groups.values()]
        ).T
        places = np.arange(len(groups))
        ax.barh(places, high - low, 0.7, low, fill=False, edgecolor=style.INK, lw=0.7)
        ax.vlines(median, places - 0.35, places + 0.35, color=style.INK, lw=1.6)
        ax.use_sticky_edges = False
    style.name_rows(
        ax, range(len(groups)), [labels.label(code) if labels.classes else "" for code in groups]
    )
    ax.set_ylim(max(len(groups), 1) - 0.45, -0.55)
    ax.tick_params(axis="y", length=0)
