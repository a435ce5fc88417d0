"""SHAP values: of many rows as a beeswarm, and of one as a waterfall."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize

from gpuforest.analysis.explanation import Explanation
from gpuforest.forest.checks import check, count
from gpuforest.plot import style
from gpuforest.plot.arguments import evenly

_MOST_ROWS = 2000  # that a beeswarm draws
_BINS = 90  # across a beeswarm: the points within one are stacked
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [style.BLUE, "#9a6fb0", style.RED])


def beeswarm(explanation: Explanation, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw a point for each row at its SHAP value, for the features that matter most.

    `explanation` is the result of ``model.explain(X)``. The `top` features with the largest mean
    absolute SHAP value are drawn. A point's colour shows the row's own value of the feature, and is
    grey for a category or a missing value.
    """
    check("top", top, count(1))
    values = _checked(explanation).values
    best = np.argsort(-values.abs().mean().to_numpy(), kind="stable")[:top]
    # Shuffled, so that neither a stack nor what is drawn on top follows the order of the rows.
    rows = np.random.default_rng(0).permutation(evenly(np.arange(len(values)), _MOST_ROWS))
    x = values.iloc[rows, best].to_numpy()
    bins = np.rint(x * _BINS / (np.ptp(x) or 1)) if x.size else x
    y, shades = np.empty(x.shape), np.empty(x.shape)
    for place, column in enumerate(best):
        y[:, place] = place + _stacked(bins[:, place])
        shades[:, place] = _shades(explanation.data.iloc[rows, column])

    ax = style.axes(ax, height=1.3 + 0.32 * min(len(best), 120))
    ax.axvline(0, color=style.FAINT, lw=0.8, zorder=0)
    look, grey = style.dots(x.size), np.isnan(shades)
    look["alpha"], look["s"] = 0.8, min(look["s"] * 1.5, 22)
    ax.scatter(x[grey], y[grey], color=style.MUTED, **look)
    ax.scatter(x[~grey], y[~grey], c=shades[~grey], cmap=_LOW_TO_HIGH, vmin=0, vmax=1, **look)
    style.name_rows(ax, np.arange(len(best)), values.columns[best])
    ax.set_ylim(max(len(best), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(f"SHAP value: change in the\n{_output_name(explanation, rows)}", **style.PLAIN)
    key = ScalarMappable(Normalize(0, 1), _LOW_TO_HIGH)
    style.colour_bar(ax, key, "Feature's value")
    assert key.colorbar is not None
    key.colorbar.set_ticks([0, 1], labels=["low", "high"])
    return ax


def waterfall(
    explanation: Explanation, row: Any = None, *, top: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the steps by which one row's features lead from the average to its prediction.

    Parameters
    ----------
    explanation : Explanation
        The result of ``model.explain(X)``.
    row : label or position, optional
        A label in X's index. A position also works, unless the labels are integers. It is not
        needed if X had only one row.
    top : int
        How many features get a step of their own. All the others share one.
    """
    check("top", top, count(1))
    at = _position(_checked(explanation).values.index, row)
    values = explanation.values.iloc[at].to_numpy()
    start, end = explanation.expected_value.iloc[at], explanation.prediction.iloc[at]
    best = np.argsort(-np.abs(values), kind="stable")[:top]
    steps = values[best].tolist()
    names = [
        f"{style.shorten(explanation.data.columns[column])} = "
        f"{_cell_text(explanation.data.iat[at, column])}"
        for column in best
    ]
    rest = end - start - sum(steps)
    if len(values) > top or abs(rest) > 1e-9 * max(abs(start), abs(end)):
        steps.append(rest)
        names.append("all other features")
    # From the bottom up, so that the strongest reason makes the last step.
    places, edges = np.arange(len(steps)), end - np.cumsum([0, *steps])

    ax = style.axes(ax, height=1.7 + 0.3 * min(len(steps), 120))
    colours = [style.RED if step > 0 else style.BLUE for step in steps]
    ax.barh(places, steps, 0.66, edges[1:], color=colours)
    ax.vlines(edges[1:-1], places[:-1] - 0.33, places[1:] + 0.33, color=style.MUTED, lw=0.6)
    for place, step, right in zip(places, steps, np.maximum(edges[:-1], edges[1:]), strict=True):
        text = ("+" if step > 0 else "−" if step else "") + style.rounded(abs(step), 3)
        _note(ax, text, (right, place), (4, 0), ha="left", va="center")
    bottom = len(steps) - 0.3
    ax.vlines([end, start], [-0.7, bottom - 0.7], [0, bottom], color=style.INK, lw=0.8)
    _note(ax, f"this row: {style.rounded(end)}", (end, -0.7), (0, 2), ha="center", va="bottom")
    _note(ax, f"mean: {style.rounded(start)}", (start, bottom), (0, -2), ha="center", va="top")
    ax.set_yticks(places, names, fontsize=9, **style.PLAIN)
    span = np.ptp(edges) or abs(end) or 1
    ax.set(xlim=(edges.min() - 0.16 * span, edges.max() + 0.2 * span), ylim=(bottom + 0.8, -1.5))
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    output = _output_name(explanation, np.array([at]))
    ax.set_xlabel(output[0].upper() + output[1:], **style.PLAIN)
    return ax


def _checked(explanation: Any) -> Explanation:
    if not isinstance(explanation, Explanation):
        given = f"{type(explanation).__module__.partition('.')[0]}'s {type(explanation).__name__}"
        raise TypeError(f"Expected what a model's explain(X) returns, not {given}.")
    return explanation


def _output_name(explanation: Explanation, rows: np.ndarray) -> str:
    if explanation.output is None:
        return explanation.quantity
    outputs = explanation.output.iloc[rows].unique()
    if len(outputs) > 1:
        return f"{explanation.quantity} of the predicted class"
    kind = "output " if explanation.quantity == "prediction" else ""
    return f"{explanation.quantity} of {kind}{style.shorten(outputs[0], 20)}"


def _stacked(bins: np.ndarray) -> np.ndarray:
    """Offsets that pile the points of each bin to either side in turn, within ±0.4."""
    rank = pd.Series(bins).groupby(bins).cumcount().to_numpy()
    layers = (rank + 1) // 2 * np.where(rank % 2, 1, -1)
    return 0.4 * layers / max(np.abs(layers).max(), 5)


def _shades(cells: pd.Series) -> np.ndarray:
    """From 0 to 1 over the middle 90% of the values, or over all if most are equal. NaN is grey."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.isna().all():
        return np.full(len(cells), np.nan)
    if cells.dtype.kind == "M":
        cells = (cells - cells.min()).dt.total_seconds()
    numbers = cells.to_numpy(float)
    low, high = np.nanquantile(numbers, [0.05, 0.95])
    if low == high:
        low, high = np.nanmin(numbers), np.nanmax(numbers)
    return np.clip((numbers - low) / ((high - low) or 1), 0, 1)


def _position(labels: pd.Index, row: Any) -> int:
    if row is None and len(labels) == 1:
        return 0
    if isinstance(row, Integral) and labels.dtype.kind not in "iu":
        found = np.arange(len(labels))[row : row + 1 or None]
    else:
        found = np.flatnonzero(labels.isin([row]))
    if len(found) != 1:
        raise ValueError(
            f"row must pick one of the {len(labels):,} rows, such as {labels[:1].tolist()[0]!r}; "
            f"{row!r} picks {len(found):,}."
        )
    return int(found[0])


def _cell_text(cell: Any) -> str:
    if pd.isna(cell):
        return "missing"
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    is_number = isinstance(cell, Real) and not isinstance(cell, Integral)
    return style.rounded(cell) if is_number else style.shorten(cell, 16)


def _note(ax: Axes, text: str, point: Any, offset: tuple[int, int], **alignment: Any) -> None:
    ax.annotate(text, point, offset, textcoords="offset points", size=8, c=style.INK, **alignment)
