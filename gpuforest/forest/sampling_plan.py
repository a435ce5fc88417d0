"""How many units each tree draws from each stratum, with what chances, and what a draw weighs.

A *unit* is what is drawn: a row or, with groups, a whole group.

Unless the user sets the number of draws, every unit is out of bag in about a quarter of the trees
or more. That holds when a stratum has two units and none is expected more than once, since
(1 − 1/d)ᵈ ≥ 1/4 for d ≥ 2. So a stratum of one unit joins another, and weights are capped.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from gpuforest_kernels.structures import Strata
from gpuforest_kernels.trees import starts

from gpuforest.data.schema import listed

MAX_DRAWS = 2**31 - 1
_MOST_WILD = 6  # weights in a class that may be extreme without shrinking the sample
_IN_BAG_SHARE = 0.632  # of the units, in a bootstrap sample


class Labelled(NamedTuple):
    """A value for each row, as a number into `labels`."""

    labels: np.ndarray
    codes: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Labelled":
        """Some rows, with only the labels that they have."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.labels)) > 0
        if present.all():
            return Labelled(self.labels, codes)
        return Labelled(self.labels[present], starts(present)[codes])


class SamplingParameters(NamedTuple):
    """The forest's sampling parameters."""

    bootstrap: bool = True
    max_samples: int | float | None = None
    sampling: str | Mapping[Any, int] = "auto"

    @property
    def sets_draws(self) -> bool:
        """Whether the user has said how many units to draw."""
        return self.max_samples is not None or isinstance(self.sampling, Mapping)

    @property
    def takes_all(self) -> bool:
        """Whether every tree takes every row, whatever the data."""
        return not (self.bootstrap or self.sets_draws or self.sampling == "balanced")


@dataclass(frozen=True)
class SamplingPlan:
    """How the trees sample one data set. Made by `plan_sampling`."""

    n_rows: int
    strata: Strata | None  # None if every tree takes every row
    replace: bool
    chance: np.ndarray | None  # of each unit, if they differ
    group: np.ndarray | None  # each row's unit
    weight: np.ndarray | None  # what each draw of a row weighs in gains and leaves
    balanced_class: np.ndarray | None  # each row's class, to give classes equal weight in each tree

    def out_of_bag_chance(self) -> np.ndarray:
        """Each row's chance that a tree leaves it out. With weights and no replacement, a bound."""
        if self.strata is None:
            return np.zeros(self.n_rows)
        units, starts_at = self.strata.units, self.strata.unit_start
        sizes, draws = np.diff(starts_at), np.diff(self.strata.draw_start)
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
    sample: SamplingParameters,
    weight: np.ndarray | None = None,
    groups: Labelled | None = None,
    strata: Labelled | None = None,
    classes: Labelled | None = None,
    draw_weight: np.ndarray | None = None,
    balanced_class: np.ndarray | None = None,
    limit_draws: bool = True,
) -> SamplingPlan:
    """`weight`, all above 0, sets the rows' chances, or weighs them if there is no sampling.

    `draw_weight` and `balanced_class` always act on gains and leaves. Without `limit_draws`, the
    sample has its full size even if some units are then never out of bag.
    """
    whole = SamplingPlan(
        n_rows, None, False, None, None, _product(weight, draw_weight), balanced_class
    )
    if sample.takes_all:
        return whole
    if strata is not None and sample.sampling == "auto":
        sample = sample._replace(sampling="stratified")
    if strata is None and sample.sampling != "plain":
        if classes is None and sample.sampling != "auto":
            raise ValueError(f"In regression, sampling={sample.sampling!r} needs strata in fit.")
        strata = classes
    chance, group = weight, None if groups is None else groups.codes
    if weight is not None and group is not None:
        chance = np.bincount(group, weight) / np.bincount(group)
    units = _Units.of(n_rows, strata, groups)
    if limit_draws and not sample.sets_draws:
        by_class = units if strata is classes else _Units.of(n_rows, classes, groups)
        stratum, chance, draws = _limited_draws(sample, units, chance, by_class.stratum)
    else:
        stratum, draws = _requested_draws(sample, units, chance)
    if not sample.bootstrap and (draws == np.bincount(stratum)).all():
        return whole

    if weight is not None and chance is not None:
        # What a row's chance does not express of its weight acts in gains and leaves.
        rest = weight / (chance if group is None else chance[group])
        draw_weight = _product(None if group is None and (rest == 1).all() else rest, draw_weight)
    if sample.sampling == "balanced" and units.mixed:
        assert strata is not None
        evening = _evening_factors(stratum, chance, draws, group, strata.codes)
        draw_weight = _product(evening, draw_weight)
    if chance is not None and (chance == chance[0]).all():
        chance = None
    to_draw = _strata(stratum, draws, chance if sample.bootstrap else None)
    return SamplingPlan(
        n_rows, to_draw, bool(sample.bootstrap), chance, group, draw_weight, balanced_class
    )


def stable_order(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """The int32 positions that sort codes below `n_codes`. NumPy makes a pass for each byte."""
    return np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable").astype(np.int32)


def _product(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first * second


class _Units(NamedTuple):
    """The units by stratum. A group with rows of several strata counts in the rarest of them."""

    stratum: np.ndarray  # of each unit, as a number into `labels`
    labels: list[Any]
    mixed: list[Any]  # the groups with rows of several strata
    n_groups: np.ndarray | None = None  # that have a row of each stratum, if there are groups

    @property
    def fewest(self) -> int:
        """The units that have a row of any one stratum."""
        return (np.bincount(self.stratum) if self.n_groups is None else self.n_groups).min()

    @classmethod
    def of(cls, n_rows: int, strata: Labelled | None, groups: Labelled | None) -> "_Units":
        n_units = n_rows if groups is None else len(groups.labels)
        if strata is None:
            return cls(np.zeros(n_units, np.uint8), [None], [])
        if groups is None:
            return cls(strata.codes, strata.labels.tolist(), [])
        pairs = np.unique(groups.codes.astype(np.int64) * len(strata.labels) + strata.codes)
        group, stratum = np.divmod(pairs, len(strata.labels))
        n_groups, n_strata = np.bincount(stratum), np.bincount(group)
        rarest = stratum[np.lexsort((n_groups[stratum], group))[starts(n_strata)[:-1]]]
        labels, codes = Labelled(strata.labels, rarest).take(slice(None))
        return cls(codes, labels.tolist(), groups.labels[n_strata > 1].tolist(), n_groups)


def _limited_draws(
    sample: SamplingParameters, units: _Units, weight: np.ndarray | None, unit_class: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The units' strata and chances, and each stratum's draws, so that none is expected twice."""
    stratum, balanced = _without_lone_units(units.stratum), sample.sampling == "balanced"
    draws = np.bincount(stratum)
    if weight is not None:
        label = _without_lone_units(stratum if balanced else unit_class)
        caps = _caps(weight, label)
        weight = np.minimum(weight, caps[label])
        if not balanced:
            once = _weight_drawn_once(caps, weight, label)
            weight = np.minimum(weight, once)
            stratum = _pooled(stratum, np.bincount(stratum, weight) < 1.5 * once)
        heaviest = _second_heaviest(weight, stratum)
        weight = np.minimum(weight, heaviest[stratum])
        mass = np.bincount(stratum, weight)
        draws = np.floor(mass / heaviest + 1e-6)
        draws = draws if balanced else np.clip(np.rint(mass / once), 1, draws)
    if balanced:
        draws = np.minimum(draws, units.fewest if units.mixed else draws.min())
        draws = draws if sample.bootstrap else np.rint(draws * _IN_BAG_SHARE)
    return stratum, weight, draws.astype(np.int64)


def _caps(weight: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each label, the weight from which a unit's chance rises no further.

    That is the 90th percentile, so that a long tail does not shrink the sample, or else as much
    higher as leaves at most a tenth of the weight above it. A handful of wild weights never count.
    """
    caps = []
    for own in np.split(weight[np.lexsort((-weight, label))], np.bincount(label).cumsum()[:-1]):
        n_wild = min(1 + len(own) // 10, _MOST_WILD, len(own) - 1)
        own = np.minimum(own, own[n_wild])
        above = np.cumsum(own) - own * np.arange(1, len(own) + 1)  # were each weight the cap
        caps.append(own[min(np.count_nonzero(above <= own.sum() / 10) - 1, 1 + len(own) // 10)])
    return np.array(caps)


def _weight_drawn_once(caps: np.ndarray, weight: np.ndarray, label: np.ndarray) -> float:
    """The weight of a unit that is expected once. Lighter ones are drawn less often in proportion.

    That is the heaviest class's, unless a very rare class would leave too little of the others. Of
    K classes it shrinks the median one by at most K / (K − 2), and a class keeps at least its
    share, by weight, of 2√n draws.
    A class with under a hundredth of an equal share of the weight is meant to be left out.
    """
    caps = caps[np.bincount(label, weight) >= weight.sum() / (100 * len(caps))]
    n_classes, median = len(caps), np.sort(caps)[len(caps) // 2]
    most = median * n_classes / (n_classes - 2) if n_classes > 2 else median
    return min(caps.max(), most, weight.sum() / (2 * np.sqrt(len(weight))))


def _second_heaviest(weight: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each label, or its only weight."""
    edges = starts(np.bincount(label))
    return weight[np.lexsort((weight, label))[np.maximum(edges[1:] - 2, edges[:-1])]]


def _without_lone_units(stratum: np.ndarray) -> np.ndarray:
    return _pooled(stratum, np.bincount(stratum) < 2)


def _pooled(stratum: np.ndarray, too_small: np.ndarray) -> np.ndarray:
    """The units' strata, once those marked `too_small` have joined the smallest of the others."""
    if not too_small.any():
        return stratum
    host = np.argmin(np.where(too_small, len(stratum), np.bincount(stratum)))
    joined = np.where(too_small, host, np.arange(len(too_small)))
    return np.unique(joined, return_inverse=True)[1][stratum]


def _requested_draws(
    sample: SamplingParameters, units: _Units, chance: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The units' strata and each stratum's draws, for a sample of the size that `sample` says."""
    (bootstrap, max_samples, sampling), stratum = sample, units.stratum
    sizes = np.bincount(stratum)
    if isinstance(sampling, Mapping):
        draws = _listed_draws(sampling, units, max_samples)
    else:
        if sampling == "balanced":
            shares = np.minimum(sizes, units.fewest)
            total = _sample_size(max_samples, shares.sum(), shares.sum())
        else:
            shares = np.bincount(stratum, chance if bootstrap else None)
            total = _sample_size(max_samples, sizes.sum(), shares.sum())
        if sampling == "auto":
            # A class keeps a stratum of its own only if rounding its draws changes little.
            expected = shares / shares.sum() * total
            too_small = (expected < 2) | (sizes < (2 if bootstrap else expected + 1))
            stratum = _pooled(stratum, too_small)
            sizes, shares = (
                np.bincount(stratum),
                np.bincount(stratum, chance if bootstrap else None),
            )
        draws = np.maximum(np.diff(np.rint(np.cumsum(shares) / shares.sum() * total), prepend=0), 1)
    if draws.sum() > MAX_DRAWS:
        raise ValueError(f"Each tree would take {draws.sum():g} draws; the limit is {MAX_DRAWS:,}.")
    if not bootstrap and (draws > sizes).any():
        short = np.argmax(draws > sizes)
        place = "" if len(sizes) == 1 else f" in stratum {units.labels[short]!r}"
        raise ValueError(
            f"With bootstrap=False, {draws[short]:.0f} cannot be drawn from {sizes[short]}{place}."
        )
    return stratum, draws.astype(np.int64)


def _sample_size(max_samples: Any, n_units: int, total_weight: float) -> float:
    """As in scikit-learn, weights count as repeated rows when a fraction is drawn."""
    if max_samples is None or isinstance(max_samples, Integral):
        return float(max_samples or n_units)
    size = np.floor(max_samples * total_weight)
    too_few = size < min(10, np.floor(max_samples * n_units))
    if too_few or (max_samples < 1 and size > n_units):
        warnings.warn(
            f"max_samples={max_samples} of the total weight, {total_weight:g}, is "
            f"{'only ' if too_few else ''}{max(size, 1):g} draws for each tree, from "
            f"{n_units:,} rows or groups. Give max_samples as a count.",
            stacklevel=2,
        )
    return size


def _listed_draws(sizes: Mapping[Any, int], units: _Units, max_samples: Any) -> np.ndarray:
    """A name in `sizes` may be a stratum that these rows lack, as in a fold."""
    if max_samples is not None:
        raise ValueError("Give the sample's size through sampling or max_samples, not both.")
    if units.mixed:
        raise ValueError(
            "The sizes in sampling count whole groups, so each must lie in one stratum or class. "
            f"These do not: {listed(units.mixed)}. Use sampling='balanced', or the default."
        )
    if set(units.labels) - set(sizes):
        raise ValueError(
            f"sampling must give a size for each of {listed(units.labels)}; it has {listed(sizes)}."
        )
    draws = [sizes[label] for label in units.labels]
    if not all(isinstance(size, Integral) and size >= 0 for size in draws) or not any(draws):
        raise ValueError(f"The sizes in sampling must be counts, not all 0; got {listed(draws)}.")
    return np.array(draws, np.float64)


def _evening_factors(
    stratum: np.ndarray,
    chance: np.ndarray | None,
    draws: np.ndarray,
    group: np.ndarray | None,
    label: np.ndarray,
) -> np.ndarray:
    """Row weights that give each `label` the same expected weight, where whole groups cannot."""
    expected = (draws / np.bincount(stratum, chance))[stratum] * (1 if chance is None else chance)
    totals = np.bincount(label, expected[group])
    return (totals.max() / totals)[label]


def _strata(stratum: np.ndarray, draws: np.ndarray, chance: np.ndarray | None) -> Strata:
    sizes = np.bincount(stratum)
    units, unit_start = stable_order(stratum, len(sizes)), starts(sizes)
    reach, guide = np.empty(0), np.empty(0, np.int32)
    if chance is not None:
        running = [np.cumsum(part) for part in np.split(chance[units], unit_start[1:-1])]
        reach = np.concatenate([part / part[-1] * len(part) for part in running])
        reach += np.repeat(unit_start[:-1], sizes)
        guide = reach.searchsorted(np.arange(len(units)), "right").astype(np.int32)
    return Strata(units, unit_start, starts(draws), reach, guide)
