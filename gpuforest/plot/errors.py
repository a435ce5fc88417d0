"""How well a forest predicts: as trees are added, and row by row."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpuforest.data.device import to_host
from gpuforest.forest.checks import check, count
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.survival import Survival
from gpuforest.plot import style
from gpuforest.plot.arguments import Labels, evenly, numbers
from gpuforest.plot.strips import draw_strips

_MOST_NAMED = 6


def error_curve(
    forest: Any, X: Any = None, y: Any = None, *, by_class: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw the error after each tree, to show whether the forest has enough trees.

    Parameters
    ----------
    forest : fitted forest or AdaBoost model
        The model to judge.
    X, y : table, and a target for each row, optional
        Test rows. By default the out-of-bag error is drawn.
    by_class : bool
        Also draw a line for each class. Of many classes, those with the highest errors are named.
    """
    if isinstance(forest, BaseEstimator):
        check_is_fitted(forest)
    fitted = getattr(forest, "fitted_forest_", forest)
    if not isinstance(fitted, FittedForest):
        raise TypeError(f"forest must be a fitted forest, not {type(forest).__name__}.")
    if (X is None) != (y is None):
        raise ValueError("Give both X and y for a test error, or neither for the out-of-bag error.")
    is_rate = fitted.task.classes is not None or isinstance(fitted.task, Survival)
    # An unsupervised forest has no `classes_`: its two are not the user's.
    classes: Any = fitted.task.classes if forest is fitted else getattr(forest, "classes_", None)
    overall, each = _curves(forest, fitted, X, y, by_class and classes is not None)
    trees = np.arange(1, len(overall) + 1)

    ax = style.axes(ax)
    dot = "o" if len(trees) == 1 else ""
    entries = [(ax.plot(trees, overall, dot + "-", color=style.INK, lw=2, zorder=3)[0], "Overall")]
    named = np.sort(np.argsort(-each[-1], kind="stable")[:_MOST_NAMED])
    for number in named:
        (line,) = ax.plot(trees, each[:, number], marker=dot, lw=1.1, **style.line(number))
        entries.append((line, classes[number]))
    if (rest := np.delete(each, named, axis=1)).size:
        lines = ax.plot(trees, rest, color=style.FAINT, lw=0.6, zorder=1, rasterized=True)
        entries.append((lines[0], f"{len(lines):,} more"))
    if len(entries) > 1:
        style.legend(ax, entries)
    what = "error" if is_rate else "mean squared error"
    ax.set(xlabel="Trees", ylabel=f"{'Out-of-bag' if X is None else 'Test'} {what}")
    ax.set_ylim(bottom=0)
    ax.margins(x=0.01)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if is_rate:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
    return ax


def margins(margins: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the result of ``analysis.margins()``, sorted within each of the classes `y`.

    A margin below 0 marks a row for which a wrong class got more votes than the true one.
    """
    values = numbers(margins, "margins")
    labels = Labels.of(y, len(values), allow_quantity=False)
    ax = style.axes(ax)
    draw_strips(ax, values, labels, labels.order(values))
    ax.axhline(0, color=style.MUTED, lw=0.8)
    ax.set(ylabel="Out-of-bag margin", ylim=(-1.05, 1.05))
    return ax


def predictions(y: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a regression's `predicted` values against the observed values `y`.

    A diagonal line marks where perfect predictions would lie.
    """
    observed = numbers(y, "y")
    predicted = numbers(predicted, "predicted", len(observed))
    ax = style.axes(ax, 5, 4.6)
    ax.scatter(observed, predicted, color=style.BLUE, **style.dots(len(observed)))
    ends = [np.nanmin([observed, predicted]), np.nanmax([observed, predicted])]
    ax.plot(ends, ends, color=style.MUTED, lw=0.8, zorder=0)
    ax.locator_params(nbins=6)
    ax.set(xlabel="Observed", ylabel="Predicted")
    return ax


def prediction_intervals(
    y: Any, intervals: Any, *, max_rows: int = 300, ax: Axes | None = None
) -> Axes:
    """Draw each row's prediction interval and observed value, sorted by the intervals' middles.

    Parameters
    ----------
    y : a number for each row
        The observed values.
    intervals : array or DataFrame
        The result of ``forest.predict_interval(X)`` or ``analysis.prediction_intervals()``.
    max_rows : int
        Of more rows than this, an even sample is drawn. The coverage in the title is still that of
        all the rows that have an interval.
    """
    check("max_rows", max_rows, count(1))
    ends = np.asarray(to_host(intervals), float)
    if ends.ndim != 2 or ends.shape[1] != 2:
        raise ValueError(f"intervals must be [rows, 2], not of shape {ends.shape}.")
    observed, (lower, upper) = numbers(y, "y", len(ends)), ends.T
    if not len(known := np.flatnonzero(~np.isnan(lower + upper + observed))):
        raise ValueError("No row has an interval.")
    inside = (lower <= observed) & (observed <= upper)
    rows = evenly(known[np.argsort((lower + upper)[known], kind="stable")], max_rows)
    ax, places = style.axes(ax), np.arange(len(rows))
    width = min(300 / len(rows), 4)
    entries: list[Any] = [
        (ax.vlines(places, lower[rows], upper[rows], color=style.FAINT, lw=width), "Interval")
    ]
    for name, colour, own in (("Inside", style.BLUE, inside), ("Outside", style.RED, ~inside)):
        drawn = places[own[rows]]
        entries.append((ax.scatter(drawn, observed[rows[drawn]], 9, colour, lw=0, zorder=3), name))
    style.legend(ax, entries)
    what = "Samples" if len(rows) == len(ends) else f"{len(rows):,} of {len(ends):,} samples"
    ax.set(xlabel=f"{what}, by the middle of the interval", ylabel="Observed", xticks=[])
    ax.margins(x=0.01)
    ax.set_title(f"{inside[known].mean():.1%} inside", loc="left", fontsize=9)
    return ax


def _curves(
    forest: Any, fitted: FittedForest, X: Any, y: Any, by_class: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The overall curve, and a column for each class that is wanted."""
    if X is not None:
        if not hasattr(forest, "error_curve"):
            raise ValueError(f"A {type(forest).__name__} has no error curve on test rows.")
        overall = forest.error_curve(X, y)
        each = forest.error_curve(X, y, by_class=True) if by_class else None
    elif not isinstance(fitted.oob, str):
        overall = fitted.oob.error_curve
        each = fitted.oob.class_error_curve if by_class else None
    else:
        raise ValueError("This model has no out-of-bag results. Give test rows as X and y.")
    return overall, np.empty((len(overall), 0)) if each is None else each
