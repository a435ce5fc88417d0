"""The task of survival: times to an event, some of them censored.

Its y is [rows, 2]: the time, and 1 for an event. A leaf has an entry for each time at which some of
its draws have an event, whose share is the step in its Nelson–Aalen hazard: their weight over that
of the draws at risk. The leaf's value, and its vote, is its *risk*: that cumulative hazard, summed
over all the training event times.
"""

from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any, Self

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import LEAF, Array, Trees
from gpuforest_kernels.trees import starts

from gpuforest.data.vectors import survival_target
from gpuforest.forest.concordance import errors_of, pairs_by_row, survival_codes
from gpuforest.forest.leaf_entries import Describe, Draws, Entries, item_grid
from gpuforest.forest.tasks import Map, Task

_RECORD = np.dtype([("event", bool), ("time", np.float64)])
_STEP_BITS = 40  # after the point, in the hazard's steps as they are added up into a risk
_MOST_HAZARD = 64  # A leaf's is at most 1 + the logarithm of its weight, which is below 2⁶².
# A risk keeps so many bits, below the highest possible, that 2¹⁶ of them add up exactly.
_RISK_BITS = 37


@dataclass(frozen=True, eq=False)
class Survival(Task):
    """The error is 1 − Harrell's C."""

    criteria = ("logrank",)
    vote_importance = "concordance"
    grows_leaf_values = False

    times: np.ndarray = field(default_factory=lambda: np.empty(0))  # distinct, of all the rows
    items: np.ndarray = field(default_factory=lambda: np.empty(0))  # the times of events

    @property
    def vote_names(self) -> list[Any]:
        return ["risk"]

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, np.ndarray]:
        y = survival_target(y, n_rows)
        return cls().of_rows(y), y

    def read_test(self, y: Any, n_rows: int) -> np.ndarray:
        return survival_target(y, n_rows)

    def of_rows(self, y: np.ndarray) -> Self:
        if not y[:, 1].any():
            raise ValueError("Every row of y is censored. A survival forest needs some events.")
        return replace(self, times=np.unique(y[:, 0]), items=item_grid(y[y[:, 1] > 0, 0]))

    def target_values(self, y: np.ndarray) -> np.ndarray:
        return survival_codes(y)

    def row_order(self, y: np.ndarray) -> np.ndarray:
        return np.argsort(survival_codes(y), kind="stable").astype(np.int32)

    @property
    def _dropped_bits(self) -> int:
        return max(_STEP_BITS + (_MOST_HAZARD * len(self.items)).bit_length() - _RISK_BITS, 0)

    def tree_means(self, backend: Backend, trees: Trees) -> Array:
        """Each tree's risk, averaged over its own draws. Like risks, these add up exactly."""
        xp, unit = backend.xp, 2.0 ** (self._dropped_bits - _STEP_BITS)
        fields = trees.node_start, trees.feature, trees.value, trees.weight
        node_start, feature, value, weight = map(backend.from_host, fields)
        leaves = xp.flatnonzero(feature == LEAF)
        roots = node_start[xp.searchsorted(node_start, leaves, "right") - 1]
        parts = xp.rint(weight[leaves] / weight[roots] * value[leaves] / unit).astype(np.int64)
        return xp.diff(starts(parts, xp)[xp.searchsorted(leaves, node_start)]) * unit

    def leaf_describer(self, xp: ModuleType, y: np.ndarray) -> Describe:
        items = xp.asarray(np.where(y[:, 1] > 0, self.items.searchsorted(y[:, 0]), -1))
        n_items = len(self.items)
        dropped = self._dropped_bits

        def describe(draws: Draws) -> Entries:
            item, leaves = items[draws.row], draws.runs(xp)
            events, before = xp.flatnonzero(item >= 0), starts(draws.weight, xp)
            ties = Draws(*(each[events] for each in draws)).runs(xp, item[events])
            first = events[ties.first]
            owner = leaves.spread(xp.arange(len(leaves.first)))[first]
            at_risk = before[leaves.edges[1:]][owner] - before[first]
            share, item = ties.sum(draws.weight[events]) / at_risk, item[first]
            risks = xp.zeros(len(leaves.first), np.int64)
            xp.add.at(
                risks, owner, xp.rint(share * 2.0**_STEP_BITS).astype(np.int64) * (n_items - item)
            )
            rounded = (risks + (1 << dropped >> 1) >> dropped) * 2.0 ** (dropped - _STEP_BITS)
            return Entries(draws.leaf[first], item, share, rounded)

        return describe

    def decide(self, votes: Array, map_: Map = map) -> Array:
        return votes[:, 0]

    def as_given(self, numbers: Array) -> Array:
        """Targets become scikit-survival's structured array. Risks stay as they are."""
        if numbers.ndim == 1:
            return numbers
        return np.asarray(np.rec.fromarrays([numbers[:, 1] > 0, numbers[:, 0]], _RECORD))

    def losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """1 − C, plus what each row adds to it by its pairs. `predictions` may be [sets, rows]."""
        discordant, comparable = pairs_by_row(y, np.atleast_2d(predictions))
        if not (typical := comparable[0].mean() if len(y) else 0):
            return np.full(predictions.shape, 0.5)
        error = discordant.mean(axis=1, keepdims=True) / typical
        return (error + 2 * (discordant - error * comparable) / typical).reshape(predictions.shape)

    def vote_range(self, *targets: np.ndarray) -> float:
        return float(_MOST_HAZARD * len(self.items))

    def constant_vote(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        times, steps = nelson_aalen_steps(y[:, 0], y[:, 1] > 0, weight)
        return np.array([steps @ (len(self.items) - self.items.searchsorted(times))])

    def errors(
        self, y: np.ndarray, votes: np.ndarray, confusion: np.ndarray
    ) -> tuple[float, float]:
        return errors_of(y, votes.T)[0], 0.5

    def score(self, error: float, baseline: float) -> float:
        return 1 - error

    def error_facts(self, error: float, baseline: float) -> dict[str, str]:
        return {
            "OOB error": f"{error:.2%} of the pairs out of order (Harrell's C {1 - error:.3f})",
            "Baseline": f"{baseline:.2%}, giving every row the same risk",
        }

    def no_information_error(self, y: np.ndarray, predictions: np.ndarray) -> float:
        return 0.5

    def badly_missed(self, y: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """In the wrong order in most of their pairs."""
        known = ~np.isnan(votes[:, 0])
        missed = known.copy()
        missed[known] = pairs_by_row(y[known], votes[known].T).error[0] > 0.5
        return missed

    def curve_trees(self, trees: Trees, times: np.ndarray, survival: bool) -> Trees:
        """Host trees that vote for classes: the steps of their curves up to each of sorted `times`.

        A curve is the cumulative hazard or, if `survival`, 1 less the Kaplan–Meier estimate. One
        further class takes all later steps.
        """
        is_leaf = trees.feature == LEAF
        of_leaf, item, share = is_leaf.repeat(trees.n_entries), trees.item.copy(), trees.share
        item[of_leaf] = times.searchsorted(self.items)[item[of_leaf]]
        if survival:  # only a leaf's last step can be 1
            logs = np.r_[0, np.cumsum(np.log1p(-np.where(share < 1, share, 0)))]
            share = share * np.exp(
                logs[:-1] - logs[starts(trees.n_entries)[:-1]].repeat(trees.n_entries)
            )
        return trees._replace(
            value=np.where(is_leaf, len(times), trees.value), item=item, share=share
        )


def nelson_aalen_steps(
    time: np.ndarray,
    is_event: np.ndarray,
    weight: np.ndarray | None = None,
    events_first: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct times, and at each the weight of its events over that of the rows at risk.

    Unless `events_first`, the other rows of a time have left before its events.
    """
    times, place = np.unique(time, return_inverse=True)
    weight = np.ones(len(time)) if weight is None else weight
    leaving, events = np.bincount(place, weight), np.bincount(place, weight * is_event)
    at_risk = np.cumsum(leaving[::-1])[::-1] - (0 if events_first else leaving - events)
    return times, np.divide(events, at_risk, np.zeros(len(times)), where=events > 0)


def kaplan_meier(
    time: np.ndarray, is_event: np.ndarray, at: np.ndarray, events_first: bool = True
) -> np.ndarray:
    """The estimated chance of having had no event up to and including each of the times `at`."""
    times, steps = nelson_aalen_steps(time, is_event, None, events_first)
    return np.r_[1, np.cumprod(1 - steps)][times.searchsorted(at, "right")]
