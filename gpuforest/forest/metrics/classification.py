"""The metrics of predicted classes and of their vote shares, and the curves behind them."""

import re
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from gpuforest.data.schema import listed
from gpuforest.forest.checks import check, count
from gpuforest.forest.metrics.base import Metric, Metrics, decimals, either, percent
from gpuforest.forest.metrics.intervals import UNDEFINED, Estimate
from gpuforest.forest.tasks import Classification

#: Names of the class that a study compares its cases with.
_CONTROL = re.compile(
    r"(normal|control|ctrl|healthy|well|benign|negative|neg|no|non|not|untreated|unaffected|placebo"
    r"|vehicle|mock|wild.?type|wt)s?([^a-z]|$)|non(resp|tum|smok)",
    re.IGNORECASE,
)
_LEAST_SHARE = np.finfo(np.float64).eps  # in a logarithm, as in scikit-learn


def positive_of_two(labels: list[Any]) -> int:
    """The position of the second class, unless it alone is named like a control."""
    first, second = (bool(_CONTROL.match(str(label))) for label in labels)
    return 0 if second and not first else 1


class ClassificationMetrics(Metrics):
    """How well a forest predicts classes, out of bag or in a test set.

    Print it to see all the metrics with their intervals. They are as scikit-learn defines them.
    With more than two classes, the AUC, the sensitivity and the specificity are worked out for each
    class that is present against the rest, and averaged.

    Attributes
    ----------
    error, balanced_error : float
        The share of the rows that get a wrong class, and the mean of that share within each class.
    auc : float
        The area under the ROC curve. Guessing gives 0.5.
    sensitivity, specificity : float
        The shares of the `positive` class and of the other class that are predicted correctly.
    brier, log_loss : float
        How far the shares of the votes are from the truth. Lower is better.
    """

    METRICS: ClassVar = {
        "error": Metric("Error", percent, "The share of the samples that are given a wrong class."),
        "balanced_error": Metric(
            "Balanced error", percent, "The mean of the classes' errors, so that each counts alike."
        ),
        "auc": Metric(
            "AUC",
            decimals,
            "How often a class's member gets more of its votes than a non-member does.",
        ),
        "sensitivity": Metric(
            "Sensitivity", percent, "The share of a class's members that are found."
        ),
        "specificity": Metric(
            "Specificity", percent, "The share of the non-members that are not taken for members."
        ),
        "brier": Metric("Brier score", decimals, "The mean squared error of the vote shares."),
        "log_loss": Metric(
            "Log loss", decimals, "Like the Brier score, but harsher on confident mistakes."
        ),
    }
    DECISIVE = "auc"
    GUESS = "the commonest class"
    task: Classification

    @property
    def positive(self) -> Any:
        """Of two classes, the one that sensitivity is about; otherwise None.

        It is the second, unless that alone has a name such as "normal" or "control".
        """
        labels = self.task.classes.tolist()
        return labels[positive_of_two(labels)] if len(labels) == 2 else None

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts, with the true class in rows and the predicted class in columns."""
        n_classes, labels = self.task.n_classes, self.task.classes.tolist()
        cells = np.bincount(self.y * np.int64(n_classes) + self._predicted, minlength=n_classes**2)
        index, columns = pd.Index(labels, name="observed"), pd.Index(labels, name="predicted")
        return pd.DataFrame(cells.reshape(n_classes, n_classes), index, columns)

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """For each class against the rest: `n_rows`, `sensitivity`, `specificity`, `precision` and
        `auc`, with the ends of their intervals in `sensitivity_low` and so on.
        """
        rows = []
        for number, size in enumerate(self._sizes.tolist()):
            members, chosen = self.y == number, self._predicted == number
            found = {
                "sensitivity": self._rate(chosen, among=members),
                "specificity": self._rate(~chosen, among=~members),
                "precision": self._rate(members, among=chosen),
                "auc": self._auc([number]) if 0 < size < self.n_rows else UNDEFINED,
            }
            row = {"n_rows": size}
            for name, (value, low, high, _) in found.items():
                row |= {name: value, f"{name}_low": low, f"{name}_high": high}
            rows.append(row)
        return pd.DataFrame(rows, pd.Index(self.task.classes.tolist(), name="class"))

    def roc_curve(self, label: Any = None) -> pd.DataFrame:
        """`false_positive_rate` and `true_positive_rate` at each `threshold` of a class's share.

        Of two classes, the default `label` is `positive`.
        """
        curve = roc_curve(*self._against_rest(label))
        names = "false_positive_rate", "true_positive_rate", "threshold"
        return pd.DataFrame(dict(zip(names, curve, strict=True)))

    def precision_recall_curve(self, label: Any = None) -> pd.DataFrame:
        """`precision` and `recall` at each `threshold` of a class's share."""
        precision, recall, threshold = precision_recall_curve(*self._against_rest(label))
        columns = {"precision": precision, "recall": recall, "threshold": np.r_[threshold, np.inf]}
        return pd.DataFrame(columns)

    def calibration_curve(self, label: Any = None, n_bins: int = 10) -> pd.DataFrame:
        """For equal ranges of a class's share that hold a row: `n_rows`, their mean `predicted`
        share, and the share of them `observed` to be of the class, between `low` and `high`.
        """
        check("n_bins", n_bins, count(1))
        members, shares = self._against_rest(label)
        bins, rows = np.linspace(0, 1, n_bins + 1)[1:-1].searchsorted(shares), []
        for number in np.unique(bins):
            inside = bins == number
            rows.append((inside.sum(), shares[inside].mean(), *self._rate(members, inside)[:3]))
        return pd.DataFrame(rows, columns=["n_rows", "predicted", "observed", "low", "high"])

    def remarks(self) -> list[str]:
        about = f"Sensitivity and specificity are for {str(self.positive)!r} as the positive class."
        if self.positive is None:
            about = "AUC, sensitivity and specificity are means over the classes."
        return [
            about,
            f"The baseline always predicts {self.GUESS}, and votes by the classes' sizes.",
        ]

    def verdict(self) -> str:
        text = super().verdict()
        found = np.bincount(self.y, self._predicted == self.y, self.task.n_classes)
        if self.beats_baseline and len(missed := np.flatnonzero(2 * found < self._sizes)):
            text += (
                " Yet it misses most of the samples whose class is "
                f"{either(self.task.classes[missed])}, which balanced sampling or another cutoff "
                "may mend."
            )
        return text

    def _estimate(self) -> dict[str, Estimate]:
        n_rows, sizes, wrong = self.n_rows, self._sizes, self._predicted != self.y
        shares, present = sizes / n_rows, np.flatnonzero(sizes)
        own = self.votes[np.arange(n_rows), self.y]
        squares = np.maximum(np.einsum("ik,ik->i", self.votes, self.votes) - 2 * own + 1, 0)
        half = 0.5 if len(sizes) == 2 else 1  # two classes' errors are one error, counted twice
        surprise = -np.log(np.clip(own, _LEAST_SHARE, 1 - _LEAST_SHARE))
        entropy = abs(np.sum(shares[present] * np.log(shares[present])))
        errors = np.bincount(self.y, wrong, len(sizes)) / np.maximum(sizes, 1)
        influence = (wrong - errors[self.y]) / (sizes[self.y] * len(present))
        balanced = self.units.proportion(errors[present].mean(), influence, *self._balanced_sizes)
        found = {
            "error": self.units.rate(wrong)._replace(baseline=1 - shares.max()),
            "balanced_error": balanced._replace(baseline=1 - 1 / len(present)),
            "brier": self.units.mean(squares * half, 2 * half)._replace(
                baseline=half * (1 - np.sum(shares**2))
            ),
            "log_loss": self.units.mean(surprise)._replace(baseline=entropy),
        }
        if len(present) > 1:
            judged = present[1:] if len(sizes) == 2 else present
            found["auc"] = self._auc(judged.tolist())._replace(baseline=0.5)
        if len(sizes) == 2:
            positive = self._number_of(None)
            found["sensitivity"] = self._rate(~wrong, among=self.y == positive)
            found["specificity"] = self._rate(~wrong, among=self.y != positive)
        elif len(present) > 1:
            found["sensitivity"] = Estimate(1 - balanced.value, 1 - balanced.high, 1 - balanced.low)
            found["specificity"] = self._mean_specificity(wrong)
        return found

    def _rate(self, hits: np.ndarray, among: np.ndarray) -> Estimate:
        return self.units.take(among).rate(hits[among])

    def _mean_specificity(self, wrong: np.ndarray) -> Estimate:
        present = self._sizes > 0
        weight = present / (self.n_rows - self._sizes) / present.sum()  # of a false positive
        parts = np.bincount(self._predicted, wrong, len(weight)) * weight
        expected = parts / (self.n_rows - self._sizes)  # of each row of another class
        influence = wrong * weight[self._predicted] - (expected.sum() - expected[self.y])
        others = present.sum() - 1
        sizes = self.units.count * others, self.n_rows * others
        return self.units.proportion(max(1 - parts.sum(), 0), influence, *sizes)

    def _auc(self, numbers: list[int]) -> Estimate:
        """The mean AUC of these classes, with the variance of DeLong and of Obuchowski."""
        total, influence = 0.0, np.zeros(self.n_rows)
        for number in numbers:
            members, shares = self.y == number, self.votes[:, number]
            inside, outside = shares[members], shares[~members]
            # A row's placement is the share of the other side that it is rightly ordered with.
            of_inside, of_outside = _share_below(inside, outside), 1 - _share_below(outside, inside)
            auc = of_inside.mean()
            total += auc
            influence[members] += (of_inside - auc) / len(inside)
            influence[~members] += (of_outside - auc) / len(outside)
        if len(numbers) == 1:
            sizes = _balanced_size(self._counts[:, numbers[0]], self.units.count, self.n_rows)
        else:  # by chance, the AUC of a small class varies a third as much as its sensitivity
            sizes = 3 * self._balanced_sizes
        return self.units.proportion(total / len(numbers), influence / len(numbers), *sizes)

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self.task.decide(self.votes)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self.y, minlength=self.task.n_classes)

    @cached_property
    def _counts(self) -> np.ndarray:
        """The units and the rows of each class: [2, classes]."""
        n_classes, groups = self.task.n_classes, self.units.groups
        if groups is None:
            return np.stack([self._sizes, self._sizes])
        labels = np.unique(groups.astype(np.int64) * n_classes + self.y) % n_classes
        return np.stack([np.bincount(labels, minlength=n_classes), self._sizes])

    @cached_property
    def _balanced_sizes(self) -> np.ndarray:
        """The units, and the rows, in equal classes that would fix a mean over classes as well."""
        counts = self._counts[:, self._sizes > 0]
        return counts.shape[1] ** 2 / (1 / counts).sum(axis=1)

    def _number_of(self, label: Any) -> int:
        labels = self.task.classes.tolist()
        label = self.positive if label is None else label
        if label not in labels:
            raise ValueError(f"label must be one of the classes {listed(labels)}; got {label!r}.")
        return labels.index(label)

    def _against_rest(self, label: Any) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are of a class, and each row's share of the votes for it."""
        number = self._number_of(label)
        if not 0 < self._sizes[number] < self.n_rows:
            name = self.task.classes.tolist()[number]
            raise ValueError(f"A curve needs rows of the class {name!r}, and rows of another.")
        return self.y == number, self.votes[:, number]


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of `others` that are less. A tie counts as half."""
    distinct, counts = np.unique(others, return_counts=True)
    below = np.r_[0, counts.cumsum()]
    places = distinct.searchsorted(values)
    ties = np.r_[counts, 0][places] * (np.r_[distinct, np.inf][places] == values)
    return (below[places] + ties / 2) / len(others)


def _balanced_size(inside: np.ndarray, n_units: int, n_rows: int) -> np.ndarray:
    """`_balanced_sizes` for one class, of so many units and rows, against the rest."""
    units, rows = inside
    outside = max(
        n_units - units, (n_rows - rows) * n_units / n_rows
    )  # a group may be on both sides
    return 4 / (1 / inside + 1 / np.array([outside, n_rows - rows]))
