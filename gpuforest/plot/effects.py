"""How the predictions depend on one feature."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpuforest.forest.checks import check, count
from gpuforest.forest.metrics.classification import positive_of_two
from gpuforest.plot import style
from gpuforest.plot.arguments import table_from

_MOST_LEVELS = 20


def class_effect(table: Any, feature: Any = None, *, top: int = 4, ax: Axes | None = None) -> Axes:
    """Draw what a feature adds to each row's votes, against the row's value of the feature.

    A categorical feature gets the mean effect of each level. Rows in which the feature is missing
    are left out. Of two classes only the positive one is drawn, as the other is its mirror image.

    Parameters
    ----------
    table : DataFrame
        The result of ``analysis.class_effect(feature)``.
    feature : str, optional
        The name for the x axis.
    top : int
        How many classes to draw, starting with those of the largest effects.
    """
    check("top", top, count(1))
    table = table_from("class_effect", table, "value")
    values, effects = table["value"], table.drop(columns="value")
    shown = _classes_to_draw((effects**2).mean(), top)
    ax = style.axes(ax)
    ax.axhline(0, color=style.FAINT, lw=0.8, zorder=0)
    if isinstance(values.dtype, pd.CategoricalDtype):
        marks = _draw_levels(ax, effects.groupby(values.array, observed=True).mean(), shown)
    else:
        look = style.dots(len(values) * len(shown))
        marks = [
            ax.scatter(values, effects.iloc[:, number], **style.point(number), **look)
            for number in shown
        ]
    ax.set_xlabel("Value" if feature is None else style.shorten(feature, 40), **style.PLAIN)
    if effects.columns.tolist() == ["effect"]:
        ax.set_ylabel("Effect on the prediction")
    elif effects.columns.name == "output":
        _key(ax, marks, effects.columns, shown)
        ax.set_ylabel("Effect on the prediction")
    elif effects.shape[1] == 2:
        name = style.shorten(effects.columns[shown[0]], 16)
        ax.set_ylabel(f"Effect on votes for {name}", **style.PLAIN)
    else:
        _key(ax, marks, effects.columns, shown, "Votes for")
        ax.set_ylabel("Effect on the vote share")
    return ax


def partial_dependence(table: Any, *, top: int = 6, ax: Axes | None = None) -> Axes:
    """Draw how the average prediction changes with one feature.

    `table` is the result of ``analysis.partial_dependence(feature)``. Of many classes, the `top`
    that vary most are drawn.
    """
    check("top", top, count(1))
    table = table_from("partial_dependence", table)
    shown = _classes_to_draw(table.max() - table.min(), top)
    ax = style.axes(ax)
    if table.index.dtype.kind not in "iufM":
        marks = _draw_levels(ax, table, shown)
    else:
        table = table.sort_index()
        marks = [
            ax.plot(table.index, table.iloc[:, number], marker=".", ms=4, **style.line(number))[0]
            for number in shown
        ]
    ax.set_xlabel(style.shorten(table.index.name or "Value", 40), **style.PLAIN)
    if table.columns.tolist() in (["prediction"], ["risk"]):
        ax.set_ylabel(f"Mean {table.columns[0]}")
    elif table.columns.name == "output":
        _key(ax, marks, table.columns, shown)
        ax.set_ylabel("Mean prediction")
    elif table.shape[1] == 2:
        ax.set_ylabel(f"Mean votes for {style.shorten(table.columns[shown[0]], 16)}", **style.PLAIN)
    else:
        _key(ax, marks, table.columns, shown)
        ax.set_ylabel("Mean vote share")
    return ax


def _classes_to_draw(sizes: pd.Series, top: int) -> list[int]:
    are_two = len(sizes) == 2 and sizes.index.name != "output"
    return [positive_of_two(sizes.index.tolist())] if are_two else _largest(sizes, top)


def _largest(sizes: pd.Series, top: int) -> list[int]:
    return sorted(np.argsort(-sizes.to_numpy(), kind="stable")[:top].tolist())


def _draw_levels(ax: Axes, table: pd.DataFrame, shown: list[int]) -> list[Any]:
    """Points that no line joins, since levels have no order. Of many, the most extreme."""
    if len(table) > _MOST_LEVELS:
        ax.set_title(f"{_MOST_LEVELS} of {len(table):,} levels", loc="right", fontsize=8)
        table = table.iloc[_largest((table - table.median()).abs().max(axis=1), _MOST_LEVELS)]
    places = np.arange(len(table))
    ax.set_xlim(-0.5, max(len(table), 1) - 0.5)
    style.name_columns(ax, places, table.index)
    ax.grid(axis="x", color=style.FAINT, lw=0.4)
    return [
        ax.plot(places, table.iloc[:, number], ls="none", ms=5, **style.point(number))[0]
        for number in shown
    ]


def _key(
    ax: Axes, marks: list[Any], classes: pd.Index, shown: list[int], title: str | None = None
) -> None:
    entries = list(zip(marks, classes[shown], strict=True))
    if len(shown) < len(classes):
        entries.append((ax.plot([], [], ls="none")[0], f"({len(shown)} of {len(classes):,})"))
    style.legend(ax, entries, title)
