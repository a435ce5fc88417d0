"""Permutation importance from a job and its trees, with no estimator and no labels.

`loss_increases` gives Breiman's measure, in parts that can be merged.
`row_changes` follows each row instead.

A *set* is an array of distinct columns that are permuted together. Its permutations depend on the
seed, the tree, its lowest column and the repeat, and not on what else is asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gpuforest_kernels.importance import NO_SET, LeafScoring, PermutationJob, Shuffles, TreeLosses
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.randomness import PERMUTATION
from gpuforest_kernels.structures import WIDE_BITS, Array, Trees

from gpuforest.analysis.concordance import concordance_losses, with_ranked_risks
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.growth import GrowthJob
from gpuforest.forest.survival import Survival

_CLASS_SCALE = 2.0**38  # of the per-class sums, which then have room for 2²⁵ trees


class Layer(NamedTuple):
    """Sets that share no column, so that one pass over the trees serves them all."""

    positions: np.ndarray  # of its sets among all that were asked for
    set_of: np.ndarray
    labels: np.ndarray

    def split(self, wanted: np.ndarray, most: int) -> Iterator["Layer"]:
        """The sets that have a column marked in `wanted`, `most` at a time."""
        kept = np.unique(self.set_of[wanted & (self.set_of != NO_SET)])
        for first in range(0, len(kept), most):
            part = kept[first : first + most]
            numbers = np.full(len(self.labels) + 1, NO_SET, np.int32)  # the last is for NO_SET
            numbers[part] = np.arange(len(part))
            yield Layer(self.positions[part], numbers[self.set_of], self.labels[part])


def layers_of(sets: Sequence[np.ndarray] | None, n_features: int) -> list[Layer]:
    """Put each set in the first layer that has all its columns free. None is each column alone."""
    if sets is None:
        columns = np.arange(n_features, dtype=np.int32)
        return [Layer(columns, columns, columns)]
    taken = [0] * n_features  # bit i is set if layer i has the column
    members: list[list[int]] = []
    for position, columns in enumerate(sets):
        closed = 0
        for column in columns.tolist():
            closed |= taken[column]
        layer = (~closed & (closed + 1)).bit_length() - 1
        for column in columns.tolist():
            taken[column] |= 1 << layer
        if layer == len(members):
            members.append([])
        members[layer].append(position)

    def build(positions: list[int]) -> Layer:
        set_of = np.full(n_features, NO_SET, np.int32)
        for number, position in enumerate(positions):
            set_of[sets[position]] = number
        labels = np.array([sets[position].min() for position in positions], np.int32)
        return Layer(np.array(positions), set_of, labels)

    return [build(positions) for positions in members]


@dataclass(frozen=True)
class LossIncreases:
    """How permuting each set raised each tree's error. Ranges of trees can be merged."""

    sets: np.ndarray  # with `increases`: each rise that is not 0, in tree order for any one set
    increases: np.ndarray  # in `unit`s, so that their squares stay finite
    trees: np.ndarray  # the number of the tree that each rise was in
    unit: float
    n_trees: int  # that had a row to judge
    class_sums: np.ndarray  # int64[sets, classes]
    class_trees: np.ndarray  # [classes]: trees that had a row of the class to judge

    @classmethod
    def merge(cls, parts: Sequence["LossIncreases"]) -> "LossIncreases":
        """Join the results for consecutive ranges of trees, given in order."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.sets for part in parts]),
            np.concatenate([part.increases for part in parts]),
            np.concatenate([part.trees for part in parts]),
            parts[0].unit,
            sum(part.n_trees for part in parts),
            np.sum([part.class_sums for part in parts], axis=0),
            np.sum([part.class_trees for part in parts], axis=0),
        )

    @property
    def importance(self) -> np.ndarray:
        """For each set, the mean over the trees of the rise in error rate or mean squared error."""
        return self._mean * self.unit

    @property
    @np.errstate(invalid="ignore", divide="ignore")
    def std_error(self) -> np.ndarray:
        """The standard error of `importance`. It is NaN with only one tree."""
        mean, n_sets = self._mean, len(self.class_sums)
        squares = np.bincount(self.sets, (self.increases - mean[self.sets]) ** 2, n_sets)
        squares = squares + (self.n_trees - np.bincount(self.sets, minlength=n_sets)) * mean**2
        return np.sqrt(squares / (self.n_trees * (self.n_trees - 1))) * self.unit

    @property
    @np.errstate(invalid="ignore")
    def by_class(self) -> np.ndarray:
        """`importance` on each class's rows, [sets, classes]; NaN for a class never judged."""
        return self.class_sums / _CLASS_SCALE / self.class_trees

    @cached_property
    @np.errstate(invalid="ignore")
    def _mean(self) -> np.ndarray:
        return np.bincount(self.sets, self.increases, len(self.class_sums)) / self.n_trees


def loss_increases(
    job: GrowthJob,
    trees: Trees,
    *,
    first: int = 0,
    sets: Sequence[np.ndarray] | None = None,
    n_repeats: int = 1,
    held_out: EncodedData | None = None,
    advance: Callable[[int], object] = int,
) -> LossIncreases:
    """Permute each set in `trees`, which `job` grew and numbered from `first`.

    Each tree is judged on its out-of-bag rows or, if given, on all of `held_out`. That must share
    the job's columns and encoding, as ``whole.take(mask)`` does with ``whole.take(~mask)``.
    """
    if held_out is None:
        require_oob(job)
    task = job.data.task
    method = (
        _in_survival
        if isinstance(task, Survival)
        else _of_outputs
        if task.n_outputs
        else _of_losses
    )
    return method(job, trees, first, sets, n_repeats, held_out, advance)


def _of_outputs(
    job: GrowthJob,
    trees: Trees,
    first: int,
    sets: Sequence[np.ndarray] | None,
    n_repeats: int,
    held_out: EncodedData | None,
    advance: Callable[[int], object],
) -> LossIncreases:
    """Each output is judged alone, under the same permutations, and the rises are averaged."""
    parts, n_outputs = [], job.data.task.n_outputs
    judged = replace(job, data=held_out or job.data).by_output(trees)
    for output, (own_job, own_trees) in enumerate(job.by_output(trees)):
        own_rows = held_out and next(judged)[0].data
        parts.append(_of_losses(own_job, own_trees, first, sets, n_repeats, own_rows, int))
        advance(trees.n_trees * (output + 1) // n_outputs - trees.n_trees * output // n_outputs)
    unit = max(part.unit for part in parts)
    rises = np.concatenate([part.increases * (part.unit / unit / n_outputs) for part in parts])
    whole, n_sets = LossIncreases.merge(parts), len(parts[0].class_sums)
    pairs, place = np.unique(
        whole.trees.astype(np.int64) * n_sets + whole.sets, return_inverse=True
    )
    tree, set_ = np.divmod(pairs, n_sets)
    sums = np.bincount(place, rises, len(pairs))
    return replace(parts[0], sets=set_, increases=sums, trees=tree, unit=unit)


def _in_survival(
    job: GrowthJob,
    trees: Trees,
    first: int,
    sets: Sequence[np.ndarray] | None,
    n_repeats: int,
    held_out: EncodedData | None,
    advance: Callable[[int], object],
) -> LossIncreases:
    """The loss is the tree's 1 − C, which is no sum over its rows."""
    rows = held_out or job.data
    backend, (n_rows, n_features) = rows.backend, rows.shape
    n_sets, layers = n_features if sets is None else len(sets), layers_of(sets, n_features)
    scoring, found, n_trees = LeafScoring(rows.targets.values, True, 1.0), [], 0
    extra_bytes = (16 * min(n_sets, int(np.diff(trees.node_start).max()) // 2) + 48) * n_rows
    with backend.active():
        for batch, model, counts in job.replay(with_ranked_risks(trees), extra_bytes, first):
            drawn = counts if held_out is None else backend.xp.zeros((len(batch), n_rows), np.int32)
            for layer in layers:
                rises = np.zeros(())
                for repeat in range(n_repeats):
                    shuffles = _shuffles(job, batch, layer, range(repeat, repeat + 1))
                    permutation = PermutationJob(model, rows.features, drawn, shuffles, scoring)
                    set_, rise, tree, judged = concordance_losses(backend, permutation, rows)
                    rises = rises + rise / n_repeats
                kept = np.flatnonzero(rises)
                found.append((layer.positions[set_[kept]], rises[kept], tree[kept] + batch.start))
            n_trees += int(judged.sum())
            advance(len(batch))
    set_, increases, tree = map(np.concatenate, zip(*found, strict=True))
    no_classes = np.zeros((n_sets, 0), np.int64)
    return LossIncreases(set_, increases, tree, 1.0, n_trees, no_classes, no_classes[0])


def _of_losses(
    job: GrowthJob,
    trees: Trees,
    first: int,
    sets: Sequence[np.ndarray] | None,
    n_repeats: int,
    held_out: EncodedData | None,
    advance: Callable[[int], object],
) -> LossIncreases:
    """For classes and single quantities, whose losses the kernels add up."""
    rows = job.data if held_out is None else held_out
    backend, (n_rows, n_features), n_classes = rows.backend, rows.shape, rows.task.n_classes
    n_sets = n_features if sets is None else len(sets)
    layers = layers_of(sets, n_features)
    unit = 1.0 if n_classes else _power_above(rows.task.vote_range(job.data.y, rows.y) ** 2)
    fineness = 1.0 if n_classes else 2.0**WIDE_BITS / _power_above(n_rows * n_repeats)
    scoring = LeafScoring(rows.targets.values, True, fineness / unit)
    most_pairs = min(n_sets, job.data.shape[0])
    extra_bytes = 32 * most_pairs * rows.task.width + 24 * n_rows

    found: list[tuple[np.ndarray, ...]] = []
    class_sums, class_trees = np.zeros((n_sets, n_classes), np.int64), np.zeros(n_classes, np.int64)
    n_trees = 0
    with backend.active():
        for batch, model, counts in job.replay(trees, extra_bytes, first, held_out is None):
            drawn = counts
            if held_out is not None:
                drawn = backend.xp.zeros((len(batch), n_rows), np.int32)
            for layer in layers:
                shuffles = _shuffles(job, batch, layer, range(n_repeats))
                permutation = PermutationJob(model, rows.features, drawn, shuffles, scoring)
                losses = backend.permuted_losses(permutation)
                *rises, tree = _summarise(backend, losses, layer, n_repeats * fineness, class_sums)
                found.append((*rises, tree + batch.start))
            sizes = backend.to_host(losses.n_rows)
            n_trees += int(np.count_nonzero(sizes.any(axis=1)))
            class_trees += np.count_nonzero(sizes[:, :n_classes], axis=0)
            advance(len(batch))
    set_, increases, tree = map(np.concatenate, zip(*found, strict=True))
    return LossIncreases(set_, increases, tree, unit, n_trees, class_sums, class_trees)


def _summarise(
    backend: Backend, losses: TreeLosses, layer: Layer, per_row: float, class_sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The set, amount and tree of each rise that is not 0. Adds the classes' to `class_sums`."""
    xp, (tree, set_, rise, sizes), n_classes = backend.xp, losses, class_sums.shape[1]
    tree, set_ = tree.astype(np.int64), set_.astype(np.int64)
    if n_classes:
        cells = xp.flatnonzero(rise != 0)  # NumPy searches a mask many times as fast as integers
        pair = cells // n_classes
        label = cells - pair * n_classes
        rates = rise.take(cells) / (sizes * per_row).take(tree[pair] * n_classes + label)
        sums = xp.zeros(len(layer.labels) * n_classes, np.int64)
        fixed = xp.rint(rates * _CLASS_SCALE).astype(np.int64)
        xp.add.at(sums, set_[pair] * n_classes + label, fixed)
        class_sums[layer.positions] += backend.to_host(sums).reshape(-1, n_classes)
    totals = xp.einsum("ij->i", rise)  # `sum` pays for each row, however short
    kept = xp.flatnonzero(totals != 0)
    increases = totals[kept] / xp.maximum(sizes.sum(axis=1) * per_row, 1)[tree[kept]]
    set_, increases, tree = map(backend.to_host, (set_[kept], increases, tree[kept]))
    return layer.positions[set_], increases, tree


def row_changes(
    job: GrowthJob,
    trees: Trees,
    layer: Layer,
    repeats: range,
    hard: bool,
    as_loss: bool,
    advance: Callable[[int], object] = int,
) -> Array:
    """The mean change, over a row's out-of-bag trees and the repeats, when each set is permuted.

    The result is of the backend: [sets, rows, max(classes, 1)] for the votes, or [sets, rows, 1]
    for the loss; NaN in a row that is never out of bag. Call it inside ``backend.active()``.
    """
    require_oob(job)
    rows, xp = job.data, job.backend.xp
    if rows.task.n_outputs:
        parts = [row_changes(*own, layer, repeats, hard, as_loss) for own in job.by_output(trees)]
        advance(trees.n_trees)
        return sum(parts) / len(parts) if as_loss else xp.concatenate(parts, axis=2)
    n_rows, width = rows.shape[0], rows.task.width
    largest = rows.task.vote_range(rows.y) ** (2 if as_loss else 1)
    scale = 2.0**WIDE_BITS / _power_above(trees.n_trees * len(repeats)) / _power_above(largest)
    scoring = LeafScoring(rows.targets.values, hard, scale)
    sums = xp.zeros((len(layer.labels), n_rows, 1 if as_loss else width), np.int64)
    voters = xp.zeros(n_rows, np.int64)
    for batch, model, counts in job.replay(trees, 24 * n_rows):
        shuffles = _shuffles(job, batch, layer, repeats)
        permutation = PermutationJob(model, rows.features, counts, shuffles, scoring)
        rows.backend.permuted_votes(permutation, sums, as_loss)
        voters += (counts == 0).sum(axis=0)
        advance(len(batch))
    changes = sums / xp.where(voters > 0, voters * float(len(repeats)), np.nan)[:, None]
    changes /= scale
    return changes


def require_oob(job: GrowthJob) -> None:
    if job.takes_all:
        raise ValueError(
            "This needs out-of-bag rows, and with bootstrap=False and no smaller max_samples, "
            "every tree takes every row."
        )


def _shuffles(job: GrowthJob, batch: range, layer: Layer, repeats: range) -> Shuffles:
    xp, keys = job.backend.xp, job.sampler.keys(batch, PERMUTATION)
    set_of, labels = xp.asarray(layer.set_of), xp.asarray(layer.labels)
    return Shuffles(keys, set_of, labels, repeats.start, len(repeats))


def _power_above(bound: float) -> float:
    """A power of two above `bound`, and large enough to divide by."""
    return 2.0 ** max(int(np.frexp(bound)[1]), -950)
