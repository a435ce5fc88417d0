"""Whether predicted risks and chances of survival bear out."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gpuforest.data.device import to_host
from gpuforest.data.vectors import survival_target
from gpuforest.forest.checks import NON_NEGATIVE, NONE, check, count
from gpuforest.forest.curves import Curves
from gpuforest.forest.metrics.intervals import Z
from gpuforest.forest.survival import nelson_aalen_steps
from gpuforest.plot import style
from gpuforest.plot.accuracy import unit_square
from gpuforest.plot.arguments import evenly, numbers

_MOST_STEPS, _MOST_MARKS = 600, 100  # that are drawn of one curve
_LINE_POINTS = 12  # of the table of numbers at risk
_NAMES = {1: ["All"], 2: ["Low risk", "High risk"], 3: ["Low risk", "Middle", "High risk"]}
_COLOURS = {2: [style.BLUE, style.RED], 3: [style.BLUE, style.MUTED, style.RED]}


class _Curve(NamedTuple):
    """A Kaplan–Meier estimate from time 0, with Greenwood's 95% band on the log–log scale."""

    times: np.ndarray
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def of(cls, y: np.ndarray) -> "_Curve":
        times, steps = nelson_aalen_steps(y[:, 0], y[:, 1] > 0)
        value = np.r_[1, np.cumprod(1 - steps)]
        variance = np.r_[0, np.cumsum(steps / (1 - steps) / _n_at_risk(y, times))]
        power = np.exp(Z * np.sqrt(variance) / -np.log(value))
        power = np.where((value > 0) & (value < 1), power, 1)
        return cls(np.r_[0, times], value, value**power, value ** (1 / power))

    def at(self, times: Any) -> "_Curve":
        places = self.times.searchsorted(times, "right") - 1
        return _Curve(times, *(each[places] for each in self[1:]))


def kaplan_meier(y: Any, risk: Any, *, n_groups: int = 3, ax: Axes | None = None) -> Axes:
    """Draw Kaplan–Meier curves for groups of low to high predicted risk.

    The curves have 95% bands, ticks for censored samples, and a table of the numbers at risk.

    Parameters
    ----------
    y : DataFrame or structured array
        Each row's time and event.
    risk : a number for each row
        ``forest.oob_prediction_``, or the predictions for a test set. Predictions for the training
        rows would exaggerate the gaps. Rows with NaN are left out.
    n_groups : int
        How many groups of equal size to form. Rows with the same risk share a group.
    """
    check("n_groups", n_groups, count(1))
    groups = [rows for _, rows in _grouped(y, numbers(risk, "risk"), n_groups)]
    names = _NAMES.get(len(groups)) or [f"Risk group {at + 1}" for at in range(len(groups))]
    colours = _COLOURS.get(len(groups)) or list(map(style.colour, range(len(groups))))
    ax = style.axes(ax, 6.8, 4.2 + 0.17 * len(groups))
    last = max(rows[:, 0].max() for rows in groups) or 1
    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, last))
    ticks, entries = ticks[(ticks >= 0) & (ticks <= last)], []

    def write(line: int, text: str, time: float | None = None, **look: Any) -> None:
        """In the table below the axes. With no time, it is the line's heading."""
        place = (0, "axes fraction", -20, "right") if time is None else (time, "data", 0, "center")
        ax.annotate(
            text,
            (place[0], 0),
            (place[2], -42 - _LINE_POINTS * line),
            xycoords=(place[1], "axes fraction"),
            textcoords="offset points",
            ha=place[3],
            annotation_clip=False,
            fontsize=8,
            **look,
        )

    write(0, "At risk", fontweight="bold")
    for line, (rows, name, colour) in enumerate(zip(groups, names, colours, strict=True), 1):
        whole = _Curve.of(rows)
        kept = evenly(np.arange(len(whole.times)), _MOST_STEPS)
        times, value, low, high = (each[kept] for each in whole)
        entries.append((ax.step(times, value, where="post", color=colour, lw=1.6)[0], name))
        ax.fill_between(times, low, high, step="post", color=colour, alpha=0.13, lw=0)
        censored = whole.at(evenly(np.unique(rows[rows[:, 1] == 0, 0]), _MOST_MARKS))
        ax.plot(censored.times, censored.value, "|", color=colour, ms=4, mew=0.6)
        write(line, name, color=colour)
        for time, n_rows in zip(ticks, _n_at_risk(rows, ticks), strict=True):
            write(line, f"{n_rows:,}", time, color=colour)
    ax.set(xlim=(0, 1.02 * last), ylim=(0, 1.02), xticks=ticks)
    ax.set(xlabel="Time", ylabel="Share with no event")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    style.legend(ax, entries)
    return ax


def survival_calibration(
    y: Any, chances: Any, time: float, *, n_bins: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the observed survival at one time against the predicted chance of it.

    The rows are put in bins of equal size by their predicted chance, and each bin's survival is its
    Kaplan–Meier estimate. A bin whose follow-up ends in censoring before `time` is left out.

    Parameters
    ----------
    y : DataFrame or structured array
        Each row's time and event.
    chances : Curves, or a number for each row
        Predicted survival curves that include `time`, or each row's chance at that time.
    time : float
        The time at which to compare them.
    n_bins : int, optional
        By default from 3 to 10, depending on the number of rows.
    """
    check("time", time, NON_NEGATIVE)
    check("n_bins", n_bins, count(1), NONE)
    if isinstance(chances, Curves):
        if time not in chances.times:
            raise ValueError(f"These curves lack the time {time:g}. Predict them at it.")
        chances = chances(time)
    chances = numbers(chances, "chances")
    if (chances < 0).any() or (chances > 1).any():
        raise ValueError("chances must be from 0 to 1. A risk is not a chance of survival.")
    bins = _grouped(y, chances, n_bins or int(np.clip(len(chances) // 60, 3, 10)))
    found = [(own.mean(), *_Curve.of(rows).at(time)[1:], rows[:, 0].max()) for own, rows in bins]
    predicted, observed, low, high, last = np.array(found).T
    known = (last >= time) | (observed == 0)
    ax = unit_square(ax, 1)
    ax.plot([0, 1], [0, 1], color=style.MUTED, lw=0.8, ls="--")
    ax.plot(predicted[known], observed[known], "o-", color=style.BLUE, ms=4, lw=1.2, clip_on=False)
    ax.vlines(predicted[known], low[known], high[known], color=style.BLUE, lw=0.8)
    ax.set(xlabel="Predicted chance of no event", ylabel="Observed (Kaplan–Meier)")
    ax.set_title(f"At time {time:,.6g}", loc="left", fontsize=9)
    return ax


def _grouped(y: Any, values: np.ndarray, n_groups: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The values and the targets of up to `n_groups` groups, from the lowest values up."""
    y, known = survival_target(to_host(y), len(values)), ~np.isnan(values)
    if not known.any():
        raise ValueError("No row has a prediction.")
    y, values = y[known], values[known]
    group = np.quantile(values, np.arange(1, n_groups) / n_groups).searchsorted(values)
    return [(values[group == number], y[group == number]) for number in np.unique(group)]


def _n_at_risk(y: np.ndarray, times: np.ndarray) -> np.ndarray:
    return len(y) - np.sort(y[:, 0]).searchsorted(times)
