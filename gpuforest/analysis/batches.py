"""Batches, such as sites or sequencing runs: has a forest learnt them, and not the target?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd

from gpuforest.analysis.directions import excess_events
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.evaluators import evaluator_for
from gpuforest.forest.fit_data import Response
from gpuforest.forest.growth import GrowthJob
from gpuforest.forest.metrics import Metrics
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.sampling_plan import Labelled
from gpuforest.forest.survival import Survival

MOST_FORESTS = 12  #: With more batches than this, several are left out together.


@dataclass(frozen=True, repr=False)
class BatchCheck:
    """What `Analysis.check_batches` finds.

    Attributes
    ----------
    confounding : float
        The share of the target's variance, or Gini impurity, that the batch explains beyond chance:
        0 if the batches have the same mix, and 1 if the batch gives the target away.
    metrics : Metrics
        Of all the rows, each predicted by a forest that saw none of its batch.
    table : DataFrame
        A row for each batch: `n_rows`; its `error` when left out, between `low` and `high`; and
        its number of rows in each class as `n_CLASS`, its `mean` target, or its `n_events`.
    batches : Series
        Each row's batch.
    """

    confounding: float
    metrics: Metrics
    table: pd.DataFrame
    batches: pd.Series

    def __repr__(self) -> str:
        return (
            f"The batch explains {self.confounding:.0%} of the variation in the target.\n"
            f"With each batch left out in turn:\n{self.metrics}"
        )


def confounding(response: Response, batch: np.ndarray) -> float:
    """ε² of one-way analysis of variance or, summed over the classes, Goodman and Kruskal's τ.

    In survival it is of the rows' `excess_events`. Several outputs count alike. With groups, chance
    explains more, since a group's rows tend to share both their target and their batch.
    """
    n_rows, units, sizes = len(batch), response.units, np.bincount(batch)
    total, between = _sums_of_squares(response, batch)
    if total <= 0 or len(sizes) == n_rows:
        return 0.0
    pairs, together = np.unique(units.astype(np.int64) * len(sizes) + batch, return_counts=True)
    unit_sizes, by_chance = np.bincount(units), total * (len(sizes) - 1) / (n_rows - 1)
    # If no batch has two groups, the groups cannot show what chance would do.
    if 1 < len(unit_sizes) < n_rows and len(pairs) > len(sizes):
        # As in a model of random effects, a row's variance is its own and that of its group.
        overlap = np.sum(unit_sizes**2.0) / n_rows
        within = (total - _sums_of_squares(response, units)[1]) / (n_rows - len(unit_sizes))
        of_rows = min(within, total / (n_rows - 1))
        of_units = (total - of_rows * (n_rows - 1)) / (n_rows - overlap)
        shared = np.sum(together**2.0 / sizes[pairs % len(sizes)]) - overlap
        by_chance = of_rows * (len(sizes) - 1) + of_units * shared
    return float(np.clip((between - by_chance) / max(total - by_chance, 1e-9 * total), 0, 1))


def _sums_of_squares(response: Response, labels: np.ndarray) -> tuple[float, float]:
    """The target's variation in all, and the part of it that lies between these sets of rows."""
    y, sizes = response.y, np.bincount(labels)
    if response.task.classes is not None:
        counts = _class_counts(response, labels)
        pooled = np.sum(counts.sum(axis=0) ** 2.0) / len(y)
        return len(y) - pooled, np.sum(counts**2.0 / sizes[:, None]) - pooled
    columns = (excess_events(y) if isinstance(response.task, Survival) else y).reshape(len(y), -1)
    spread = np.where(np.ptp(columns, 0), columns.std(0), np.inf)
    centred = (columns - columns.mean(axis=0)) / spread
    between = sum(np.sum(np.bincount(labels, each) ** 2 / sizes) for each in centred.T)
    return np.sum(centred**2), between


def votes_left_out(
    data: EncodedData, parameters: Parameters, batch: np.ndarray, advance: Callable[[int], object]
) -> np.ndarray:
    """Each row's votes from a forest that saw neither its batch nor its group; NaN if none can."""
    fold, units = batch % MOST_FORESTS, data.response.units
    votes = np.full((len(batch), data.task.width), np.nan)
    for number in range(fold.max() + 1):
        tested = fold == number
        if len(rows := np.flatnonzero(~np.isin(units, units[tested]))):
            part = data.take(rows)
            job = GrowthJob.of(part, _for_part(parameters, data.response, part.response))
            trees = job.grow(range(parameters.n_estimators), advance=advance)
            evaluator = evaluator_for(job.backend, data.response)
            replace(job, data=data).score(trees, evaluator, out_of_bag=False)
            votes[tested] = evaluator.finish().predictions[tested]
    return votes


def batch_table(metrics: Metrics, batches: Labelled) -> pd.DataFrame:
    """`BatchCheck.table`. `batches` are of all the rows that `metrics` was given."""
    response, batch, errors = Response(metrics.task, metrics.given.y), batches.codes, []
    for rows in np.split(np.argsort(batch, kind="stable"), np.bincount(batch).cumsum()[:-1]):
        errors.append((len(rows), *metrics.of_rows(rows).estimates["error"][:3]))
    index = pd.Index(batches.labels, name="batch")
    table = pd.DataFrame(errors, index, ["n_rows", "error", "low", "high"])
    if isinstance(task := metrics.task, Survival):
        return table.assign(n_events=np.bincount(batch, response.y[:, 1]).astype(np.int64))
    if task.n_outputs:
        means = pd.DataFrame(response.y, columns=task.vote_names).groupby(batch).mean()
        return pd.concat([table, means.set_axis(index).add_prefix("mean_")], axis=1)
    if (classes := task.classes) is None:
        return table.assign(mean=np.bincount(batch, response.y) / table["n_rows"])
    names = [f"n_{label}" for label in classes]
    return pd.concat([table, pd.DataFrame(_class_counts(response, batch), index, names)], axis=1)


def _class_counts(response: Response, batch: np.ndarray) -> np.ndarray:
    shape = batch.max() + 1, response.task.n_classes
    cells = np.ravel_multi_index((batch, response.y), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _for_part(parameters: Parameters, whole: Response, part: Response) -> Parameters:
    """Sizes that were given as counts shrink with the rows, and lose any absent stratum."""
    share, sampling = len(part.y) / len(whole.y), parameters.sampling
    if isinstance(parameters.max_samples, Integral):
        return parameters.but(max_samples=max(1, int(int(parameters.max_samples) * share)))
    strata = part.strata or part.task.strata(part.y)
    if not isinstance(sampling, Mapping) or strata is None:
        return parameters
    sizes = {label: max(1, int(sampling[label] * share)) for label in strata.labels.tolist()}
    return parameters.but(sampling=sizes)
