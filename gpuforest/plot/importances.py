"""Importance: of the best features, along an ordered axis, and by one measure against another."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from gpuforest.analysis.importance import best_first
from gpuforest.data.schema import listed
from gpuforest.forest.checks import check, count
from gpuforest.plot import style
from gpuforest.plot.arguments import evenly, numbers, table_from

_MOST_LINEAR_RANKS = 50


def importance(table: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the `top` most important features as bars, best first.

    `table` is the result of ``analysis.permutation_importance()`` or
    ``analysis.impurity_importance()``, or one of its columns, such as a class's. If the table has
    standard errors, each bar shows one on either side.
    """
    check("top", top, count(1))
    whole = _as_table(table)
    best = best_first(whole).head(top)
    places = np.arange(len(best))
    ax = style.axes(ax, height=1.2 + 0.21 * min(len(best), 200))
    ax.barh(
        places,
        best["importance"],
        height=0.7,
        xerr=best.get("std_error"),
        color=style.BLUE,
        alpha=0.85,
        error_kw={"ecolor": style.INK, "elinewidth": 1},
    )
    style.name_rows(ax, places, best.index)
    ax.set_ylim(len(best) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)
    label = "Importance ± standard error" if "std_error" in best else "Importance"
    ax.set_xlabel(label + (f" (top {len(best):,} of {len(whole):,})" if len(whole) > top else ""))
    return ax


def importance_ranks(
    first: Any,
    second: Any,
    *,
    names: tuple[str, str] = ("first measure", "second measure"),
    top: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's rank by one measure of importance against its rank by another.

    The best features are at the top right. Tied features share their mean rank, and with many
    features the axes are logarithmic.

    Parameters
    ----------
    first, second : DataFrame or Series
        Two tables of importance, as for `importance`. Features are matched by name.
    names : pair of str
        What to call the two measures on the axes.
    top : int
        How many of the best features to name, where there is room.
    """
    check("top", top, count(0))
    if isinstance(names, str) or len(names) != 2:
        raise ValueError(f"names must be a pair, one for each importance, not {names!r}.")
    x, y = (_as_table(each)["importance"].rank(ascending=False) for each in (first, second))
    if len(unmatched := x.index.symmetric_difference(y.index, sort=False)):
        raise ValueError(f"Only one of the importances has {listed(unmatched)}.")
    y = y if y.index.equals(x.index) else y.reindex(x.index)

    ax = style.axes(ax, 5.6, 5.2)
    look = style.dots(len(x))
    sizes = np.maximum(look.pop("s"), 28 / np.sqrt(np.maximum(np.minimum(x, y) / 20, 1)))
    ax.scatter(x, y, s=sizes, color=style.BLUE, **look)
    ax.plot([1, len(x)], [1, len(x)], color=style.FAINT, lw=0.8, zorder=0)
    logarithmic = len(x) > _MOST_LINEAR_RANKS
    if logarithmic:
        ax.set(xscale="log", yscale="log")
    limits = (len(x) * 1.3, 0.75) if logarithmic else (len(x) * 1.03 + 0.3, 0.7 - len(x) * 0.03)
    ax.set(xlim=limits, ylim=limits)
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        axis.set_major_locator(LogLocator() if logarithmic else MaxNLocator(6, integer=True))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axis.set_label_text(f"Rank by {name}", **style.PLAIN)
    best = np.argsort((x * y).to_numpy(), kind="stable")[:top]
    style.name_points(ax, x.iloc[best], y.iloc[best], x.index[best])
    return ax


def importance_profile(table: Any, positions: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw importance along an ordered axis, such as wavelength.

    `table` is as for `importance`, and any standard errors are drawn as a band. `positions` has a
    number for each feature. By default the features' names are used if they are all numbers, and
    otherwise their order.
    """
    table = _as_table(table)
    ax = style.axes(ax, height=3.4)
    if positions is not None:
        x = numbers(positions, "positions", len(table))
    else:
        x = np.asarray(pd.to_numeric(table.index, errors="coerce"), float)
    by_name = positions is None and not np.isfinite(x).all()
    x = np.arange(len(table)) if by_name else x
    order = np.argsort(x, kind="stable")
    x, table = x[order], table.iloc[order]
    values = table["importance"].to_numpy()
    ax.axhline(0, color=style.FAINT, lw=0.8)
    ax.plot(x, values, color=style.BLUE, lw=1.4 if len(x) <= 500 else 0.6)
    if "std_error" in table:
        error = table["std_error"].to_numpy()
        band = ax.fill_between(x, values - error, values + error, color=style.BLUE, alpha=0.2, lw=0)
        band.set_rasterized(len(x) > 1000)
    ax.margins(x=0.01)
    if by_name:
        places = evenly(x, 10)
        style.name_columns(ax, places, table.index[places])
    label = getattr(positions, "name", None) or ("Feature" if by_name else "Position")
    ax.set_xlabel(str(label), **style.PLAIN)
    ax.set_ylabel("Importance")
    return ax


def _as_table(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        table = table.to_frame("importance")
    return table_from("permutation_importance or impurity_importance", table, "importance")
