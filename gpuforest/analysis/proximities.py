"""Proximities between the training rows, and all that Breiman builds on them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import Trees

from gpuforest.analysis import scaling
from gpuforest.analysis.context import AnalysisContext
from gpuforest.analysis.prototypes import Prototype, densest_neighborhoods, describe
from gpuforest.analysis.proximity_matrix import Proximity
from gpuforest.data.device import to_host
from gpuforest.forest.checks import NON_NEGATIVE, NONE, check, count, named, real
from gpuforest.forest.growth import GrowthJob
from gpuforest.forest.leaf_index import factor_training_rows, job_for_index
from gpuforest.forest.sampling_plan import SamplingParameters
from gpuforest.forest.unscored import seldom_out_of_bag

_MAD_TO_SD = 1.4826
_SYMMETRIC = named("all", "oob")


class ProximityMethods(AnalysisContext):
    def proximity(self, kind: str = "all") -> Proximity:
        """How alike the forest finds each pair of training rows.

        Parameters
        ----------
        kind : "all", "oob" or "gap"
            "all" is the share of the trees in which two rows reach the same leaf. "oob" counts only
            the trees that drew neither row. In "gap", entry (i, j) is row j's weight in row i's
            out-of-bag prediction.

        Returns
        -------
        `~gpuforest.analysis.proximity_matrix.Proximity`
            The matrix of [rows, rows] in a compact form. Its `to_dense` gives a plain array.
        """
        check("kind", kind, named("all", "oob", "gap"))
        if kind != "all" and self.job.takes_all:
            raise ValueError(
                f"kind={kind!r} needs out-of-bag rows, but with bootstrap=False and no smaller "
                "max_samples every tree takes every row. Use kind='all'."
            )
        return self._proximity(kind, self.job, self.trees)

    def outliers(self, kind: str = "all", threshold: float = 10.0) -> pd.DataFrame:
        """Find the training rows that are unlike the rest of their class.

        If there are no classes, each row is compared with all the rows.

        Parameters
        ----------
        kind : "all" or "oob"
            The `proximity` to use.
        threshold : float
            The score above which a row may be marked as an outlier.

        Returns
        -------
        DataFrame
            A row for each training row. `score` is how far it lies from its class, in robust
            standard deviations above the class's median. `is_outlier` marks a row that is above
            `threshold` and is also predicted badly out of bag: as another class, or with a miss of
            over three times the root mean squared error. With no target, the score alone decides.
        """
        check("kind", kind, _SYMMETRIC)
        check("threshold", threshold, NON_NEGATIVE)
        labels = np.full(len(self.row_labels), -1)
        for number, (_, rows) in enumerate(self._compared_classes()):
            labels[rows] = number
        squares = 1 + self.proximity(kind)._square_sums(labels)  # 1 is the row's own proximity
        score = np.full(len(labels), np.nan)
        for _, rows in self._compared_classes():
            raw = len(rows) / squares[rows]
            median = np.median(raw)
            spread = max(_MAD_TO_SD * np.median(np.abs(raw - median)), median / 10)
            score[rows] = np.maximum(raw - median, 0) / spread
        is_outlier = score > threshold
        if self.real is None and is_outlier.any():
            # A score alone also marks the many rows that merely lie near another class.
            votes = self._out_of_bag_votes(*self._sampled_forest)
            is_outlier[self.counted_rows] &= self.task.badly_missed(self.job.data.y, votes)
        return pd.DataFrame({"score": score, "is_outlier": is_outlier}, self.row_labels)

    def prototypes(
        self,
        method: str = "proximity",
        *,
        n_prototypes: int = 1,
        k: int = 20,
        kind: str = "all",
        threshold: float = 0.75,
        features: Iterable[Hashable] | None = None,
    ) -> pd.DataFrame:
        """Describe a typical member of each class, feature by feature.

        Parameters
        ----------
        method : "proximity" or "probability"
            Which rows count as typical. "proximity" takes the row that has the most members of its
            class among its nearest neighbours, together with those neighbours. "probability" takes
            the rows that the forest classifies confidently, and leaves out a class that has none.
        n_prototypes : int
            For "proximity", the most prototypes for each class. Each further one leaves out the
            rows that were already used.
        k : int
            For "proximity", the number of neighbours.
        kind : "all", "oob" or "gap"
            For "proximity", the kind of `proximity` to use.
        threshold : float
            For "probability", a row's own class must get more than this share of its out-of-bag
            votes.
        features : names or positions, optional
            The features to describe. By default, all of them.

        Returns
        -------
        DataFrame
            A row for each class, prototype and feature. With no classes, the class is "all". A
            numeric feature has its `lower_quartile`, `median` and `upper_quartile`, which are
            repeated as `scaled_median` and so on with the feature's 5th percentile at 0 and its
            95th at 1. A categorical feature has its commonest `level`. `n_rows` counts the rows
            that were summarised.
        """
        check("method", method, named("proximity", "probability"))
        check("n_prototypes", n_prototypes, count(1))
        check("k", k, count(1))
        check("threshold", threshold, real("a number from 0 to below 1", lambda x: 0 <= x < 1))
        if method == "probability":
            chosen = self._probable_rows(threshold)
        else:
            chosen = self._central_rows(self.proximity(kind), n_prototypes, k)
        self._require_unchanged()
        table = self.fit_data.table.take(slice(len(self.counted_rows)), self.fit_data.table.schema)
        if features is not None:
            if not (columns := list(dict.fromkeys(map(self.column_of, features)))):
                raise ValueError("features is empty.")
            table = table.select(np.array(columns))
        found = [each._replace(rows=self.counted_rows.searchsorted(each.rows)) for each in chosen]
        return describe(found, table)

    def embedding(
        self, n_components: int = 2, method: str = "classical", kind: str | None = None
    ) -> pd.DataFrame:
        """A map of the training rows, on which rows of high proximity lie close together.

        Parameters
        ----------
        n_components : int
            The number of axes.
        method : "classical" or "nonmetric"
            The kind of multidimensional scaling. "classical" takes 1 − proximity as the squared
            distance. "nonmetric" keeps only the order of the proximities, and needs the whole
            matrix in memory.
        kind : "all" or "oob", optional
            The `proximity` to use. The default is "oob", because under "all" even random labels
            would form separate clusters. An unsupervised forest has no labels, so its default is
            "all".

        Returns
        -------
        DataFrame
            Each row's coordinates. The table's `attrs` hold the ``"eigenvalues"`` of classical
            scaling, or the ``"stress"`` of non-metric scaling.
        """
        check("method", method, named("classical", "nonmetric"))
        self._check_count("n_components", n_components)
        cells, facts = np.full((len(self.row_labels), n_components), np.nan), {}
        if method == "classical":
            cells[self.counted_rows], values = scaling.classical_scaling(
                self._product_for_maps(kind), len(self.counted_rows), int(n_components)
            )
            facts["eigenvalues"] = values.tolist()
        else:
            cells[self.counted_rows], facts["stress"] = scaling.nonmetric_scaling(
                self.proximity_for_maps(kind), self.counted_rows, int(n_components)
            )
        columns = [f"dimension_{number + 1}" for number in range(n_components)]
        frame = pd.DataFrame(cells, self.row_labels, columns)
        frame.attrs.update(facts)
        return frame

    def clusters(self, k: int, kind: str | None = None) -> pd.Series:
        """Divide the training rows into clusters, by spectral clustering of their proximities.

        Parameters
        ----------
        k : int
            The number of clusters.
        kind : "all" or "oob", optional
            The `proximity` to use, with the same default as in `embedding`.

        Returns
        -------
        Series
            Each row's cluster, from 0 to ``k − 1``.
        """
        self._check_count("k", k)
        labels = np.full(len(self.row_labels), -1)
        labels[self.counted_rows] = scaling.spectral_clusters(
            self._product_for_maps(kind), len(self.counted_rows), int(k), self.job.sampler.seed
        )
        return pd.Series(labels, self.row_labels, name="cluster")

    def proximity_for_maps(self, kind: str | None = None) -> Proximity:
        """The proximity of this kind or, by default, one in which random labels do not separate."""
        check("kind", kind, _SYMMETRIC, NONE)
        if kind is None and self.real is None:
            return self._proximity("oob", *self._sampled_forest)
        return self.proximity(kind or "all")

    def _product_for_maps(self, kind: str | None) -> scaling.Product:
        proximity, job = self.proximity_for_maps(kind), self.job
        job = self._sampled_forest[0] if kind is None and self.real is None else job
        group = job.sampler.plan.group
        group = None if group is None else group[: len(self.counted_rows)]
        return scaling.product_among(proximity, self.counted_rows, group, self.executor.map)

    def move_to(self, backend: Backend) -> None:
        """Go on with this backend, without what was kept on another."""
        if backend is not self.backend:
            self.job = self.job.on(backend)
            for name in ("_proximities", "_sampled_forest"):
                vars(self).pop(name, None)

    def _proximity(self, kind: str, job: GrowthJob, trees: Trees) -> Proximity:
        if (key := (kind, trees is self.trees)) not in self._proximities:
            n_rows = len(self.row_labels)
            job = job_for_index(job, trees, kind, n_rows, self.executor.n_jobs)
            self._proximities[key] = Proximity(
                kind,
                (n_rows, n_rows),
                job.backend,
                self.fitted if trees is self.trees else replace(self.fitted, trees=trees),
                partial(factor_training_rows, job, trees, kind, self.counted_rows, n_rows),
                are_members=True,
                _on_device=self.fit_data.given.on_device,
                _verbose=self.executor.verbose or 0,
            )
        return self._proximities[key]

    @cached_property
    def _sampled_forest(self) -> tuple[GrowthJob, Trees]:
        """This forest or, if some rows are seldom out of bag together in it, one in which they are.

        That has the same settings, but default sampling. Of two groups in a stratum one is always
        drawn, which would set them apart on a map. So with so few groups it draws rows.
        """
        data, usual = self.job.data, self.fitted.parameters.but(**SamplingParameters()._asdict())
        job, usual = self.job, replace(usual, limit_draws=True)
        if seldom_out_of_bag(job.sampler.plan).any():
            job = GrowthJob.of(data, usual)
        plan = job.sampler.plan
        if plan.group is not None and plan.strata is not None:
            n_groups = np.diff(plan.strata.unit_start)
            if n_groups.min() < 3 and n_groups.sum() < 6:
                job = GrowthJob.of(
                    replace(data, response=replace(data.response, groups=None)), usual
                )
        return job, self.trees if job is self.job else job.grow(range(self.trees.n_trees))

    @cached_property
    def _proximities(self) -> dict[tuple[str, bool], Proximity]:
        return {}

    def _compared_classes(self) -> list[tuple[Any, np.ndarray]]:
        """The label of each class that has rows, and their positions."""
        if self.classes is None or self.real is not None:
            return [("all", self.counted_rows)]
        y = self.fit_data.response.y
        parts = np.split(self.counted_rows[np.argsort(y, kind="stable")], np.bincount(y).cumsum())
        return [pair for pair in zip(self.classes.tolist(), parts, strict=False) if len(pair[1])]

    def _check_count(self, name: str, value: int) -> None:
        check(name, value, count(1))
        if value > len(self.counted_rows):
            raise ValueError(f"{name} is {value:,}, but there are {len(self.counted_rows):,} rows.")

    def _central_rows(self, proximity: Proximity, n_prototypes: int, k: int) -> Iterator[Prototype]:
        n_rows = proximity.shape[0]
        neighbors, values = np.empty((1, 0), np.int32), np.empty((1, 0))
        if n_rows > 1:
            neighbors, values = map(to_host, proximity.neighbors(min(k, n_rows - 1)))
        for label, rows in self._compared_classes():
            found = islice(densest_neighborhoods(rows, neighbors, values, n_rows), n_prototypes)
            yield from (Prototype(label, number, rows) for number, rows in enumerate(found, 1))

    def _probable_rows(self, threshold: float) -> Iterator[Prototype]:
        if self.classes is None or self.real is not None:
            raise ValueError("Prototypes by probability need classes. Use method='proximity'.")
        if isinstance(scores := self.fitted.oob, str):
            raise ValueError(f"Prototypes by probability need out-of-bag results, but {scores}.")
        own = np.zeros(len(scores.predictions))
        own[self.counted_rows] = scores.predictions[self.counted_rows, self.fit_data.response.y]
        for label, rows in self._compared_classes():
            if len(sure := rows[own[rows] > threshold]):
                yield Prototype(label, 1, sure)
