"""Which rows each tree gets, and what they weigh.

What is drawn is a *unit*: a row or, with groups, a whole group. A tree's sample depends only on
the seed and the tree's number, so it is never stored, and can be drawn again at any time.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.randomness import ROOT, SAMPLE, derive, tree_keys, uniform
from gpuforest_kernels.structures import WIDE_BITS, Array, Bags, Urns
from gpuforest_kernels.trees import starts

from gpuforest.inputs.schema import listed

MAX_DRAWS = 2**31 - 1


class Labelled(NamedTuple):
    """A value for each row, as a number into `labels`."""

    labels: np.ndarray
    codes: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Labelled":
        """Some rows, with only the labels that they have."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.labels)) > 0
        return Labelled(self.labels[present], starts(present)[codes])


class Scheme(NamedTuple):
    """The forest's sampling parameters."""

    bootstrap: bool = True
    max_samples: int | float | None = None
    sampling: str | Mapping[Any, int] = "plain"


@dataclass(frozen=True)
class Plan:
    """A scheme applied to one data set. Made by `plan_sampling`."""

    n_rows: int
    urns: Urns | None  # None if every tree takes every row
    replace: bool
    chance: np.ndarray | None  # of each unit, if they differ
    group: np.ndarray | None  # each row's unit
    weight: np.ndarray | None  # what each draw of a row weighs in gains and leaves
    balanced_class: np.ndarray | None  # each row's class, to give classes equal weight in each tree

    def out_of_bag_chance(self) -> np.ndarray:
        """Each row's chance that a tree leaves it out. With weights and no replacement, a bound."""
        if self.urns is None:
            return np.zeros(self.n_rows)
        units, starts_at = self.urns.units, self.urns.unit_start
        sizes, draws = np.diff(starts_at), np.diff(self.urns.draw_start)
        if self.chance is None:
            left_out = (1 - 1 / sizes) ** draws if self.replace else 1 - draws / sizes
            if len(sizes) == 1:
                return np.broadcast_to(left_out, self.n_rows)
            left_out = left_out.repeat(sizes)
        else:
            mass = self.chance[units]
            share = mass / np.add.reduceat(mass, starts_at[:-1]).repeat(sizes)
            left_out = (1 - share) ** draws.repeat(sizes)
            left_out *= (self.replace | (draws < sizes)).repeat(sizes)
        by_unit = np.empty(len(units))
        by_unit[units] = left_out
        return by_unit if self.group is None else by_unit[self.group]


def plan_sampling(
    n_rows: int,
    scheme: Scheme,
    weight: np.ndarray | None = None,
    groups: Labelled | None = None,
    strata: Labelled | None = None,
    draw_weight: np.ndarray | None = None,
    balanced_class: np.ndarray | None = None,
) -> Plan:
    """`weight`, all above 0, sets the rows' chances, or weighs them if there is no sampling.

    `draw_weight` and `balanced_class` always act on gains and leaves.
    """
    n_units = n_rows if groups is None else len(groups.labels)
    chance, group = weight, None if groups is None else groups.codes
    if weight is not None and group is not None:
        chance = np.bincount(group, weight) / np.bincount(group)
    stratum = np.broadcast_to(0, n_units) if strata is None else _unit_strata(strata, groups)
    sizes = np.array([n_units]) if strata is None else np.bincount(stratum)
    mass = sizes if chance is None else np.bincount(stratum, chance)
    draws = _draws(scheme, sizes, mass, strata)
    if not scheme.bootstrap and (draws == sizes).all():
        return Plan(n_rows, None, False, None, None, _product(weight, draw_weight), balanced_class)

    if weight is not None and chance is not None and group is not None:
        draw_weight = _product(weight / chance[group], draw_weight)
    if chance is not None and (chance == chance[0]).all():
        chance = None
    units = (
        np.arange(n_units, dtype=np.int32) if strata is None else stable_order(stratum, len(sizes))
    )
    unit_start, reach, guide = starts(sizes), np.empty(0), np.empty(0, np.int32)
    if chance is not None and scheme.bootstrap:
        running = [np.cumsum(part) for part in np.split(chance[units], unit_start[1:-1])]
        reach = np.concatenate([part / part[-1] * len(part) for part in running])
        reach += np.repeat(unit_start[:-1], sizes)
        guide = reach.searchsorted(np.arange(n_units), "right").astype(np.int32)
    urns = Urns(units, unit_start, starts(draws), reach, guide)
    return Plan(n_rows, urns, bool(scheme.bootstrap), chance, group, draw_weight, balanced_class)


def stable_order(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """The int32 positions that sort codes below `n_codes`. NumPy makes a pass for each byte."""
    return np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable").astype(np.int32)


def _product(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first * second


def _unit_strata(strata: Labelled, groups: Labelled | None) -> np.ndarray:
    if groups is None:
        return strata.codes
    stratum = np.empty(len(groups.labels), np.int64)
    stratum[groups.codes] = strata.codes
    if len(mixed := np.unique(groups.codes[stratum[groups.codes] != strata.codes])):
        raise ValueError(
            "Whole groups are drawn, so each must lie in one stratum or class. These do not: "
            f"{listed(groups.labels[mixed].tolist())}. Use sampling='plain', or other strata."
        )
    return stratum


def _draws(
    scheme: Scheme, sizes: np.ndarray, mass: np.ndarray, strata: Labelled | None
) -> np.ndarray:
    """How many units to draw from each stratum, which has `sizes` units that weigh `mass`."""
    bootstrap, max_samples, sampling = scheme
    if isinstance(sampling, Mapping):
        assert strata is not None
        draws = _listed_draws(sampling, strata.labels.tolist(), max_samples)
    else:
        balanced = sampling == "balanced"
        total = float(sizes.min() * len(sizes) if balanced else sizes.sum())
        if isinstance(max_samples, Integral):
            total = float(max_samples)
        elif max_samples is not None:
            # As in scikit-learn, weights count as repeated rows when a fraction is drawn.
            total = np.floor(max_samples * (mass.sum() if bootstrap and not balanced else total))
            too_few = total < min(10, np.floor(max_samples * sizes.sum()))
            too_many = max_samples < 1 and total > sizes.sum()
            if (too_few or too_many) and not balanced:
                warnings.warn(
                    f"max_samples={max_samples} of the total weight, {mass.sum():g}, is "
                    f"{'only ' if too_few else ''}{max(total, 1):g} draws for each tree, from "
                    f"{sizes.sum():,} rows or groups. Give max_samples as a count.",
                    stacklevel=2,
                )
        shares = np.ones(len(sizes)) if balanced else mass if bootstrap else sizes
        draws = np.maximum(np.diff(np.rint(np.cumsum(shares) / shares.sum() * total), prepend=0), 1)
    if draws.sum() > MAX_DRAWS:
        raise ValueError(f"Each tree would take {draws.sum():g} draws; the limit is {MAX_DRAWS:,}.")
    if not bootstrap and (draws > sizes).any():
        short = np.argmax(draws > sizes)
        place = "" if strata is None else f" in stratum {strata.labels.tolist()[short]!r}"
        raise ValueError(
            f"With bootstrap=False, {draws[short]:.0f} cannot be drawn from {sizes[short]}{place}."
        )
    return draws.astype(np.int64)


def _listed_draws(sizes: Mapping[Any, int], labels: list[Any], max_samples: Any) -> np.ndarray:
    if max_samples is not None:
        raise ValueError("Give the sample's size through sampling or max_samples, not both.")
    if set(labels) != set(sizes):
        raise ValueError(
            f"sampling must give a size for each of {listed(labels)}; it has {listed(sizes)}."
        )
    draws = [sizes[label] for label in labels]
    if not all(isinstance(size, Integral) and size >= 0 for size in draws) or not any(draws):
        raise ValueError(f"The sizes in sampling must be counts, not all 0; got {listed(draws)}.")
    return np.array(draws, np.float64)


class Sampler:
    """Draws the bags of one forest on one backend. Call it inside ``backend.active()``."""

    def __init__(self, backend: Backend, plan: Plan, seed: int) -> None:
        self.backend, self.plan, self.seed = backend, plan, seed

    def counts(self, trees: range) -> Array:
        """How often each tree draws each row: int32[trees, rows]."""
        xp, plan = self.backend.xp, self.plan
        if plan.urns is None:
            return xp.ones((len(trees), plan.n_rows), np.int32)
        keys = self.keys(trees, SAMPLE)
        counts = self.backend.draw(self._urns, keys) if plan.replace else self._subsample(keys)
        return counts if plan.group is None else xp.take(counts, xp.asarray(plan.group), axis=1)

    def keys(self, trees: range, purpose: int) -> Array:
        return self.backend.xp.asarray(
            derive(tree_keys(self.seed, trees.start, len(trees)), purpose)
        )

    def bags(self, trees: range) -> Bags:
        counts, (factors, unit) = self.counts(trees), self._fixed_weights
        if self.plan.balanced_class is not None:
            factors = self._balanced(counts, factors)
        return Bags(self.keys(trees, ROOT), counts, factors, unit)

    @cached_property
    def _urns(self) -> Urns:
        assert self.plan.urns is not None
        return Urns(*map(self.backend.xp.asarray, self.plan.urns))

    @cached_property
    def _fixed_weights(self) -> tuple[Array, float]:
        """The rows' weights as integers, none 0, in a unit that keeps any tree's sum in range."""
        xp, plan, weight = self.backend.xp, self.plan, self.plan.weight
        if weight is None and plan.balanced_class is None:
            return xp.empty((0, plan.n_rows), np.int64), 1.0
        weight = np.ones(plan.n_rows) if weight is None else weight
        heaviest = weight.sum()
        if plan.urns is not None and plan.replace:
            per_unit = weight if plan.group is None else np.bincount(plan.group, weight)
            heaviest = per_unit.max() * plan.urns.draw_start[-1]
        exponent = int(np.frexp(heaviest)[1]) - WIDE_BITS
        fixed = np.maximum(np.rint(np.ldexp(weight, -exponent)), 1).astype(np.int64)
        return xp.asarray(fixed[None]), 2.0**exponent

    def _balanced(self, counts: Array, fixed: Array) -> Array:
        """Rescale the weights so that, in each tree, every class drawn weighs the same."""
        xp = self.backend.xp
        label = xp.asarray(self.plan.balanced_class)
        sums = xp.zeros((len(counts), int(label.max()) + 1), np.int64)
        xp.add.at(sums, (xp.arange(len(counts))[:, None], label), counts * fixed)
        each = sums.sum(axis=1, keepdims=True) // (sums > 0).sum(axis=1, keepdims=True)
        scaled = xp.take(each / xp.maximum(sums, 1), label, axis=1) * fixed
        return xp.maximum(xp.where(counts > 0, scaled, 1), 1).astype(np.int64)

    def _subsample(self, keys: Array) -> Array:
        """Without replacement: the units with the lowest random tickets, each over its chance."""
        xp, plan, urns = self.backend.xp, self.plan, self.plan.urns
        assert urns is not None
        counts = xp.zeros((len(keys), len(urns.units)), np.int32)
        chance = None if plan.chance is None else xp.asarray(plan.chance / plan.chance.max())
        strata = xp.split(self._urns.units, urns.unit_start[1:-1].tolist())

        def fill(trees: slice) -> None:
            for units, n_draws in zip(strata, np.diff(urns.draw_start).tolist(), strict=True):
                if n_draws:
                    tickets = uniform(derive(keys[trees, None], units))
                    tickets = tickets if chance is None else tickets / chance[units]
                    last = xp.partition(tickets, n_draws - 1, axis=1)[:, n_draws - 1 : n_draws]
                    counts[trees, units] = tickets <= last

        step = max(
            1, self.backend.workspace_bytes() // (1024 * self.backend.parallelism * len(urns.units))
        )
        self.backend.map(fill, [slice(first, first + step) for first in range(0, len(keys), step)])
        return counts
