"""What the metrics of every task share: named estimates, as attributes, a table and text."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from html import escape
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from gpuforest.data.schema import listed
from gpuforest.forest.metrics.intervals import UNDEFINED, Estimate, Units
from gpuforest.forest.tasks import Task

#: Out of bag, each row also helps to predict the others, so their errors are not independent. On
#: noise that doubles a metric's variance. With this factor, about 94% of simulated studies had the
#: true value in their interval, and without it 86%.
OUT_OF_BAG_DEPENDENCE = 1.7


class Metric(NamedTuple):
    """How a metric is shown."""

    title: str
    write: Callable[[float], str]
    meaning: str


class Predicted(NamedTuple):
    """An item for each row."""

    y: np.ndarray  # as the task has read it
    votes: np.ndarray  # NaN if there are none
    groups: np.ndarray | None


def percent(share: float) -> str:
    return f"{share:.1%}"


def decimals(number: float) -> str:
    return f"{number:.3f}"


def quantity(number: float) -> str:
    """A number in unknown units."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e7 else f"{number:.3g}"


def either(labels: np.ndarray) -> str:
    """Some classes, for a sentence."""
    names = [repr(str(label)[:40]) for label in labels[:5]]
    names += [f"one of {len(labels) - 5:,} more"] if len(labels) > 5 else []
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class Metrics(ABC):
    """How well a forest predicts some rows: out of bag, or in a test set.

    Each metric is an attribute, such as `error`. Every row counts once, and a row with no
    prediction is left out. Print the object, or show it in a notebook, for all the metrics.
    """

    #: The task's metrics, by the names of their attributes. One of them is "error".
    METRICS: ClassVar[dict[str, Metric]]
    #: The one by which a forest is judged better than its baseline or not.
    DECISIVE: ClassVar[str]
    #: What the baseline predicts for every row.
    GUESS: ClassVar[str]

    #: Whether the rows had no part in training, unlike those that are predicted out of bag.
    is_test_set = False

    def __init__(
        self, task: Task, y: np.ndarray, votes: np.ndarray, groups: np.ndarray | None = None
    ) -> None:
        """Nothing is computed until it is asked for."""
        self.task, self.given = task, Predicted(y, votes, groups)

    def of_rows(self, rows: np.ndarray) -> Self:
        """The metrics of some of the rows, such as one site's: by positions or a mask."""
        y, votes, groups = self.given
        part = type(self)(self.task, y[rows], votes[rows], None if groups is None else groups[rows])
        part.is_test_set = self.is_test_set
        return part

    @classmethod
    def restored(cls, task: Task, estimates: dict[str, Estimate]) -> Self:
        """From a model file, which holds the estimates and not the targets."""
        metrics = cls(task, np.empty(0), np.empty((0, task.width)))
        metrics.estimates = estimates
        return metrics

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each metric's `value`, `low`, `high` and `baseline`, by name."""
        found = self._estimate() if self.n_rows else {}
        return {name: Estimate(*map(float, found.get(name, UNDEFINED))) for name in self.METRICS}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each metric: its `value`, the `low` and `high` ends of its 95% interval, and
        the `baseline`, which is its value for the best prediction that ignores the features.
        """
        index = pd.Index(list(self.estimates), name="metric")
        return pd.DataFrame(list(self.estimates.values()), index, list(Estimate._fields))

    def interval(self, metric: str) -> tuple[float, float]:
        """A metric's 95% interval. A group of rows counts as one observation."""
        if metric not in self.METRICS:
            raise ValueError(f"There is no metric {metric!r}; they are {listed(self.METRICS)}.")
        return self.estimates[metric][1:3]

    @property
    def beats_baseline(self) -> bool:
        """Whether the whole interval of the AUC, R² or concordance is above the baseline."""
        estimate = self.estimates[self.DECISIVE]
        return estimate.low > estimate.baseline

    @property
    def n_rows(self) -> int:
        """The rows that have a prediction."""
        return len(self.y)

    @cached_property
    def scored(self) -> np.ndarray:
        """A mask of the given rows that have a prediction."""
        return ~np.isnan(self.given.votes[:, 0])

    @cached_property
    def y(self) -> np.ndarray:
        return self.given.y[self.scored]

    @cached_property
    def votes(self) -> np.ndarray:
        return self.given.votes if self.scored.all() else self.given.votes[self.scored]

    @cached_property
    def units(self) -> Units:
        groups = self.given.groups
        dependence = 1 if self.is_test_set else OUT_OF_BAG_DEPENDENCE
        return Units(self.n_rows, None if groups is None else groups[self.scored], dependence)

    def remarks(self) -> list[str]:
        """Sentences that a reader of the table needs."""
        return [f"The baseline always predicts {self.GUESS}."]

    def verdict(self) -> str:
        """Whether the forest predicts better than the baseline, in words."""
        if math.isnan(self.estimates[self.DECISIVE].value):
            return "The target does not vary among these samples, so chance would do as well."
        how = "clearly better" if self.beats_baseline else "not clearly better"
        return (
            f"The forest's predictions are {how} than chance: the {self.in_words(self.DECISIVE)}."
        )

    def in_words(self, metric: str) -> str:
        """Such as "AUC is 0.760 (0.650 to 0.840)"."""
        title, (value, interval, _) = self.METRICS[metric].title, self.written(metric)
        title = title if title[1:2].isupper() else title[0].lower() + title[1:]
        return f"{title} is {value}" + (f" ({interval})" if interval else "")

    def written(self, metric: str) -> tuple[str, str, str]:
        """A metric's value, interval and baseline as text."""
        write = self.METRICS[metric].write
        value, low, high, baseline = self.estimates[metric]
        if math.isnan(value):
            return "undefined", "", ""
        interval = f"{write(low)} to {write(high)}" if math.isfinite(high - low) else "unknown"
        return write(value), interval, "" if math.isnan(baseline) else write(baseline)

    def __getattr__(self, name: str) -> float:
        if name in self.METRICS:
            return self.estimates[name].value
        raise AttributeError(f"There is no metric {name!r}; they are {listed(self.METRICS)}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.METRICS]

    def __repr__(self) -> str:
        return "\n".join([self._texts().to_string(col_space=9), *self.remarks()])

    def _repr_html_(self) -> str:
        return f"{self._texts().to_html(border=0)}<p>{escape(' '.join(self.remarks()))}</p>"

    def _texts(self) -> pd.DataFrame:
        rows = {metric.title: self.written(name) for name, metric in self.METRICS.items()}
        return pd.DataFrame(list(rows.values()), list(rows), ["value", "95% interval", "baseline"])

    @abstractmethod
    def _estimate(self) -> dict[str, Estimate]:
        """From `y`, `votes` and `units`, of at least one row. An undefined metric is left out."""
