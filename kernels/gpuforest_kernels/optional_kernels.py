"""Kernels that a backend may lack. Each is only a faster way to what the required ones give."""

from abc import ABC, abstractmethod

import numpy as np

from .proximity import LeafIndex
from .structures import Array, Bags, EncodedFeatures, PackedModel, Targets, TreeParameters, Trees


class OptionalKernels(ABC):
    @abstractmethod
    def transpose_and_hash(self, block: Array, keys: Array, sums: Array) -> Array | None:
        """`Backend.transpose`, or None if a cell is infinite. Adds the checksums to `sums`.

        A column's is the sum of each cell's folded float64 bits times its row's key, as uint64.
        """

    @abstractmethod
    def grow_best_first(
        self,
        encoded: EncodedFeatures,
        targets: Targets,
        bags: Bags,
        parameters: TreeParameters,
        n_leaves: int,
    ) -> tuple[Trees, Array]:
        """As `Backend.grow`, but only until a tree has `n_leaves`.

        The split with the largest decrease is made next or, of equals, the one found first.
        """

    @abstractmethod
    def add_decreases(
        self,
        encoded: EncodedFeatures,
        targets: Targets,
        bags: Bags,
        parameters: TreeParameters,
        sums: Array,
    ) -> None:
        """Grow the trees of `Backend.grow`, but keep only the sums of their decreases.

        The whole part of each split's is added to `sums`, int64[targets, p], at the tree's target
        and the split's feature.
        """

    @abstractmethod
    def partial_dependence(
        self, model: PackedModel, matrix: Array, column: int, points: Array, hard: bool
    ) -> Array:
        """The sum of `vote` over the rows, with `column` set to each point: [points, width].

        `matrix` and `points` are float64. The sums are added in another order than `vote`'s.
        """

    @abstractmethod
    def pairs_by_set(self, codes: Array, ranks: Array, sizes: Array) -> Array:
        """The discordant and the comparable pairs of Harrell's C, as float64[2, sets].

        The sets' rows follow one another. Their int32 `codes` ascend with time, and are even for an
        event. Their risks are int32 `ranks` from 0.
        """

    @abstractmethod
    def outlier_sums(
        self, leaf_index: LeafIndex, leaves: Array, labels: np.ndarray
    ) -> Array | None:
        """Each member's sum of squared tallies over the others with its label, as int64[n].

        `leaves` is int32[trees, n], and a row that has a label, from 0, is in every tree. The
        result is None if `nearest` would be quicker.
        """
