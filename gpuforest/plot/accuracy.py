"""The curves and the confusion matrix of a classifier's metrics."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import ScaledTranslation

from gpuforest.forest.checks import NONE, check, count
from gpuforest.forest.metrics import ClassificationMetrics
from gpuforest.plot import style
from gpuforest.plot.arguments import evenly

MOST_CURVES = 10  #: The largest classes, which get a curve.
_MOST_POINTS = 600  # on one curve
_MOST_COUNTED = 20  # classes, up to which a confusion matrix shows its counts


def roc_curve(metrics: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curve: sensitivity against the false positive rate, at every threshold.

    `metrics` is the result of ``analysis.metrics()`` or ``forest.evaluate(X, y)``. With two classes
    the positive one is drawn, and with more, each of the ten largest against the rest.
    """
    numbers = _classes(metrics)
    ax = unit_square(ax, len(numbers))
    ax.plot([0, 1], [0, 1], color=style.MUTED, lw=0.8, ls="--")
    entries = []
    for number, label in numbers.items():
        curve = metrics.roc_curve(label)
        across, up = curve["false_positive_rate"].to_numpy(), curve["true_positive_rate"].to_numpy()
        kept = _thinned(across + up)
        (line,) = ax.plot(across[kept], up[kept], lw=1.6, clip_on=False, **style.line(number))
        entries.append((line, label, f"AUC {np.trapezoid(up, across):.3f}"))
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")
    return _named(ax, entries)


def precision_recall_curve(metrics: Any, *, ax: Axes | None = None) -> Axes:
    """Draw precision against recall, and give the average precision (AP) in the key.

    `metrics` is as in `roc_curve`. A dashed line marks the class's share of the samples, which is
    the precision of guessing.
    """
    numbers = _classes(metrics)
    ax = unit_square(ax, len(numbers))
    entries = []
    for number, label in numbers.items():
        curve = metrics.precision_recall_curve(label)
        recall, precision = curve["recall"].to_numpy(), curve["precision"].to_numpy()
        kept, look = _thinned(np.arange(len(recall))), style.line(number)
        (line,) = ax.plot(
            recall[kept], precision[kept], drawstyle="steps-post", lw=1.6, clip_on=False, **look
        )
        entries.append((line, label, f"AP {-np.sum(np.diff(recall) * precision[:-1]):.3f}"))
        if len(numbers) == 1:
            ax.axhline(precision[0], color=style.MUTED, lw=0.8, ls="--")
    ax.set(xlabel="Recall (sensitivity)", ylabel="Precision")
    return _named(ax, entries)


def calibration_curve(metrics: Any, *, n_bins: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw how often a class is the true one, against the share of the votes that it got.

    Points on the diagonal mean that the shares can be read as probabilities. `metrics` is as in
    `roc_curve`. The rows are put in `n_bins` bins: by default from 4 to 10, depending on their
    number. If there is only one curve, it has 95% intervals.
    """
    check("n_bins", n_bins, count(1), NONE)
    numbers = _classes(metrics)
    ax = unit_square(ax, len(numbers))
    ax.plot([0, 1], [0, 1], color=style.MUTED, lw=0.8, ls="--")
    n_bins = n_bins or int(np.clip(metrics.n_rows // (25 * len(numbers)), 4, 10))
    entries = []
    for number, label in numbers.items():
        bins, look = metrics.calibration_curve(label, n_bins), style.point(number)
        (line,) = ax.plot(bins["predicted"], bins["observed"], ms=4, lw=1.2, clip_on=False, **look)
        entries.append((line, label, ""))
        if len(numbers) == 1:
            ax.vlines(bins["predicted"], bins["low"], bins["high"], color=look["color"], lw=0.8)
    ax.set(xlabel="Share of the votes", ylabel="Share that are of the class")
    return _named(ax, entries)


def confusion_matrix(metrics: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how many samples of each true class were predicted as each class.

    `metrics` is as in `roc_curve`. Each cell is shaded by its share of the true class.
    """
    table = _checked(metrics).confusion
    counts, size = table.to_numpy(), 2.8 + 0.3 * min(len(table), _MOST_COUNTED)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = style.axes(ax, size + 0.8, size)
    image = ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    style.colour_bar(ax, image, "Share of the true class")
    for row, column in np.argwhere(counts) if len(table) <= _MOST_COUNTED else ():
        ink = "white" if shares[row, column] > 0.55 else style.INK
        text = str(counts[row, column])
        ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=8)
    places = evenly(np.arange(len(table)), 40)
    style.name_rows(ax, places, table.index[places])
    style.name_columns(ax, places, table.columns[places])
    ax.set(xlabel="Predicted class", ylabel="True class")
    return ax


def _checked(metrics: Any) -> ClassificationMetrics:
    if not isinstance(metrics, ClassificationMetrics):
        raise TypeError(
            "Expected what a classifier's evaluate or analyze(...).metrics() returns, not "
            f"{type(metrics).__name__}."
        )
    return metrics


def _classes(metrics: Any) -> dict[int, Any]:
    """The numbers and labels of the classes to draw. Of two, one says it all."""
    labels = _checked(metrics).task.classes.tolist()
    sizes = np.bincount(metrics.y, minlength=len(labels))
    if np.count_nonzero(sizes) < 2:
        raise ValueError("A curve needs rows of at least two classes.")
    if len(labels) == 2:
        return {labels.index(metrics.positive): metrics.positive}
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CURVES])
    return {number: labels[number] for number in largest.tolist() if sizes[number]}


def unit_square(ax: Axes | None, n_curves: int) -> Axes:
    """Axes of shares from 0 to 100%, with room for a key of so many curves."""
    ax = style.axes(ax, 4, 4 + (0.16 * n_curves if n_curves > 1 else 0))
    ax.set(xlim=(-0.015, 1), ylim=(-0.015, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(1, 0))
    return ax


def _thinned(progress: np.ndarray) -> np.ndarray:
    """The positions of points that are evenly spread along a rising measure of the curve."""
    if len(progress) <= _MOST_POINTS:
        return np.arange(len(progress))
    return np.unique(progress.searchsorted(np.linspace(0, progress[-1], _MOST_POINTS)))


def _named(ax: Axes, entries: list[tuple[Any, Any, str]]) -> Axes:
    """One curve is named above the axes, and several in a key below."""
    if len(entries) == 1:
        _, label, figure = entries[0]
        title = ", ".join(filter(None, [style.shorten(label), figure]))
        ax.set_title(title, loc="left", fontsize=9, **style.PLAIN)
    else:
        names = [
            f"{style.shorten(label, 22)}, {figure}".rstrip(", ") for _, label, figure in entries
        ]
        look: dict[str, Any] = {
            "frameon": False,
            "fontsize": 8,
            "handlelength": 1.2,
            "labelspacing": 0.25,
        }
        below = ax.transAxes + ScaledTranslation(-0.5, -0.47, ax.figure.dpi_scale_trans)
        look |= {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": below}
        # The names are set afterwards, since `legend` may drop one that starts with an underscore.
        key = ax.legend([entry[0] for entry in entries], [" "] * len(names), **look)
        for text, name in zip(key.get_texts(), names, strict=True):
            text.set(text=name, **style.PLAIN)
    return ax
