"""Which way a feature points: the classes, or the end of the target, in which it is high or low."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from gpuforest.forest.concordance import errors_of
from gpuforest.forest.fit_data import Response
from gpuforest.forest.outputs import SeveralOutputs
from gpuforest.forest.survival import Survival, nelson_aalen_steps
from gpuforest.forest.tasks import Classification, Regression

_LEAST_Z = 2.0  # standard errors, within which a difference is not named
_CLEAR_SHIFT = 0.1  # of a class's AUC from 0.5; or else it needs half of the feature's largest

Groups = np.ndarray | None  # each row's, if the forest had any


def direction_of(values: np.ndarray, response: Response) -> dict[str, Any]:
    """One numeric feature's row of `Analysis.directions`. Missing values are left out."""
    known = ~np.isnan(values)
    describe = next(filter(None, map(_BY_TASK.get, type(response.task).__mro__)), None)
    if describe is None or not known.any():
        return {}
    groups = response.groups.codes[known] if response.groups else None
    return describe(values[known], response.y[known], response.task, groups)


def excess_events(y: np.ndarray) -> np.ndarray:
    """Each row's events less those expected of all rows by its time: its martingale residual."""
    times, steps = nelson_aalen_steps(y[:, 0], y[:, 1] > 0)
    return y[:, 1] - steps.cumsum()[times.searchsorted(y[:, 0])]


def _by_class(
    values: np.ndarray, y: np.ndarray, task: Classification, groups: Groups
) -> dict[str, Any]:
    """Each class's mean AUC against each other class, so that a large class hides none."""
    classes = task.classes
    sizes = np.bincount(y, minlength=len(classes))
    n_others, inverse = np.count_nonzero(sizes) - 1, (sizes > 0) / np.maximum(sizes, 1)
    weight, numbers = inverse[y] / (n_others + 1), np.unique(values, return_inverse=True)[1]
    mass = np.bincount(numbers, weight)
    ranks = (mass.cumsum() - mass / 2)[numbers] - 0.5  # as if the classes were of one size
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = np.bincount(y, ranks, len(classes)) / sizes * (n_others + 1) / n_others
        variance = np.sum(weight * ranks**2) * (inverse + (inverse.sum() - inverse) / n_others**2)
        z = shift / np.sqrt(variance) * (len(mass) > 1)
    if groups is not None and n_others:
        for number in np.flatnonzero(sizes):
            contrast = np.where(y == number, 1, -1 / n_others) * inverse[y]
            z[number] = _z_of(contrast * ranks, groups) * (len(mass) > 1)
    size = np.nan_to_num(np.abs(shift))
    order = np.argsort(-size, kind="stable")
    named = order[((np.abs(z) >= _LEAST_Z) & (size >= min(_CLEAR_SHIFT, size.max() / 2)))[order]]
    row: dict[str, Any] = {
        "high_in": "; ".join(map(str, classes[named[shift[named] > 0]].tolist())),
        "low_in": "; ".join(map(str, classes[named[shift[named] < 0]].tolist())),
    }
    return row | {f"auc_{label}": 0.5 + own for label, own in zip(classes, shift, strict=True)}


def _by_quantity(
    values: np.ndarray, y: np.ndarray, task: Regression, groups: Groups
) -> dict[str, Any]:
    """Spearman's correlation."""
    correlation, ends = _trend(values, rankdata(y), "target", groups)
    return ends | {"correlation": correlation}


def _by_output(
    values: np.ndarray, y: np.ndarray, task: SeveralOutputs, groups: Groups
) -> dict[str, Any]:
    trends = [
        _trend(values, rankdata(own), name, groups)
        for name, own in zip(task.names, y.T, strict=True)
    ]
    row: dict[str, Any] = {
        end: "; ".join(filter(None, (ends[end] for _, ends in trends))) for end in trends[0][1]
    }
    return row | {
        f"correlation_{name}": own[0] for name, own in zip(task.names, trends, strict=True)
    }


def _by_risk(values: np.ndarray, y: np.ndarray, task: Survival, groups: Groups) -> dict[str, Any]:
    """The direction is by the log-rank test for a trend in the feature's ranks."""
    ends = _trend(values, excess_events(y), "risk", groups)[1]
    return ends | {"concordance": 1 - float(errors_of(y, values[None])[0])}


def _trend(
    values: np.ndarray, scores: np.ndarray, noun: str, groups: Groups
) -> tuple[float, dict[str, Any]]:
    """The correlation of the values' ranks with some scores, and its direction if that is clear."""
    across, up = (each - each.mean() for each in (rankdata(values), scores))
    scale = np.sqrt(np.sum(across**2) * np.sum(up**2))
    correlation = float(np.sum(across * up) / scale) if scale else np.nan
    ends = [f"high {noun}", f"low {noun}"][:: 1 if correlation > 0 else -1]
    z = correlation * np.sqrt(len(values) - 1) if groups is None else _z_of(across * up, groups)
    high, low = ends if abs(z) >= _LEAST_Z else ("", "")
    return correlation, {"high_in": high, "low_in": low}


def _z_of(terms: np.ndarray, groups: np.ndarray) -> float:
    """A sum over its standard error, if by chance it is 0 and each group is one observation."""
    sums = np.bincount(groups, terms)
    return float(sums.sum() / (np.sqrt(np.sum(sums**2)) or 1))


#: A task with no entry has that of its base class, or no directions.
_BY_TASK: dict[type, Any] = {
    Classification: _by_class,
    Regression: _by_quantity,
    SeveralOutputs: _by_output,
    Survival: _by_risk,
}
