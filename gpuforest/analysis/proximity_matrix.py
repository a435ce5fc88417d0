"""A matrix of proximities that is never held whole unless it is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gpuforest_kernels.optional_kernels import OptionalKernels
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.proximity import Queries, square_scale
from gpuforest_kernels.structures import Array

from gpuforest.data.capacity import require_memory
from gpuforest.data.device import array_module, as_cupy, is_device_array, to_host
from gpuforest.data.table import row_positions
from gpuforest.forest.checks import check, count
from gpuforest.forest.encoded_data import on_backend
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.leaf_index import Factors, factor_against
from gpuforest.forest.progress import Progress

_ALTERNATIVE = "neighbors(k), @, outliers(), embedding() and clusters(k) work without it."


class Neighbors(NamedTuple):
    """Each row's nearest training rows, nearest first. Both arrays are [rows, k].

    Where a row shares a leaf with fewer than k others, the rest are −1 with a proximity of 0.
    """

    indices: Array  # positions among the training rows
    proximities: Array


@dataclass(frozen=True, eq=False, repr=False)
class Proximity:
    """A matrix of how alike some rows are to the training rows, from ``analysis.proximity()``.

    It stores only which rows reach which leaves, so its memory grows with rows × trees and not with
    the square of the rows. ``P @ v`` multiplies it by a vector or a matrix that has a row for each
    training row.
    """

    kind: str
    shape: tuple[int, int]
    _backend: Backend
    _forest: FittedForest
    _factor: Callable[[], Factors]  # called on first use, so that a refusal comes before any work
    are_members: bool  # whether row i is training row i
    _on_device: bool = False
    _verbose: int = 0

    def __repr__(self) -> str:
        return f"<Proximity {self.kind!r}, {self.shape[0]:,} × {self.shape[1]:,}>"

    def to_dense(self) -> Array:
        """The whole matrix, as float64. If it cannot fit, MemoryError is raised before any work."""
        backend, n_bytes = self._backend, 8 * self.shape[0] * self.shape[1]
        what = f"A dense matrix of {self.shape[0]:,} × {self.shape[1]:,} proximities"
        xp = backend.xp if self._on_device else np
        if xp is np:
            require_memory(n_bytes, what, _ALTERNATIVE)
        with backend.active():
            try:
                dense = xp.zeros(self.shape)
            except MemoryError:
                message = f"{what} needs {n_bytes / 1e9:,.1f} GB, which is not free. {_ALTERNATIVE}"
                raise MemoryError(message) from None
            if xp is backend.xp:
                for rows, queries in self._blocks():
                    backend.proximities(self._loaded, queries, dense[rows])
            else:
                for rows, block in self._dense_blocks():
                    dense[rows] = backend.to_host(block)
            return self._result(dense)

    def submatrix(self, rows: Any, columns: Any) -> Array:
        """Some `rows` and `columns` of the matrix, each given as positions, a mask or a slice.

        The rest of the matrix is never held in memory.
        """
        backend, xp = self._backend, self._backend.xp
        rows, columns = row_positions(rows, self.shape[0]), row_positions(columns, self.shape[1])
        with backend.active():
            part, wanted = xp.empty((len(rows), len(columns))), xp.asarray(columns)
            for places, block in self._dense_blocks(rows):
                part[places] = block[:, wanted]
            return self._result(part)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_host(self.to_dense()), dtype)

    def neighbors(self, k: int = 10) -> Neighbors:
        """The `k` training rows that are nearest to each row, leaving out the row itself.

        Returns
        -------
        indices, proximities : arrays of [rows, k]
            The neighbours' positions and proximities, nearest first. A tie goes to the earlier row.
            If fewer than `k` rows ever share a leaf with a row, the rest are −1 and 0.
        """
        check("k", k, count(1))
        if k > (most := self.shape[1] - self.are_members):
            raise ValueError(f"k is {k:,}, but there are only {most:,} rows to choose from.")
        require_memory(24 * self.shape[0] * int(k), f"Finding {k:,} neighbours", "Use a smaller k.")
        with self._backend.active():
            indices, proximities, _ = self._survey(int(k), np.empty(0, np.int32))
            return Neighbors(self._result(indices), self._result(proximities))

    def __matmul__(self, other: Any) -> Array:
        """The product with a vector or matrix that has a row for each training row."""
        backend, n_members = self._backend, self.shape[1]
        other = as_cupy(other) if is_device_array(other) else np.asarray(other)
        if other.dtype.kind not in "biuf":
            raise TypeError(f"A proximity multiplies numbers, not {other.dtype}.")
        if other.ndim not in (1, 2) or len(other) != n_members:
            raise ValueError(
                f"A proximity to {n_members:,} training rows multiplies a vector or matrix of as "
                f"many rows, not one of shape {other.shape}."
            )
        with backend.active():
            matrix = on_backend(backend, other if other.ndim == 2 else other[:, None])
            product = self._product(matrix.astype(np.float64, copy=False))
            return self._result(product if other.ndim == 2 else product[:, 0])

    def to(self, X_new: Any) -> "Proximity":
        """The `Proximity` of the rows of `X_new` to the training rows.

        New rows count as out of bag in every tree.
        """
        backend = self._backend
        table = self._forest.conform(X_new, "the forest")
        found = self._forest.leaves(backend, table)

        def factor() -> Factors:
            leaves = backend.xp.ascontiguousarray(on_backend(backend, found).T)
            return factor_against(backend.xp, leaves, self._factors.members)

        shape = table.n_rows, self.shape[1]
        return replace(
            self, shape=shape, _factor=factor, are_members=False, _on_device=table.on_device
        )

    def _square_sums(self, labels: np.ndarray) -> np.ndarray:
        """Each training row's sum of squared proximities to the other rows with its label."""
        backend, labels = self._backend, labels.astype(np.int32)
        with backend.active():
            factors, n_trees = self._factors, self._forest.trees.n_trees
            if self.kind != "all":
                return backend.to_host(self._survey(0, labels)[2]) / square_scale(self.shape[1])
            tallies = None
            if isinstance(backend, OptionalKernels):
                tallies = backend.outlier_sums(factors.members, factors.leaves, labels)
            if tallies is None:
                # Over a power of two nothing is rounded, so that both ways give the same sums.
                power = 2.0 ** n_trees.bit_length()
                exact = factors._replace(divisor=backend.xp.full(self.shape[0], power))
                squares = replace(self, _factor=lambda: exact)._survey(0, labels)[2]
                tallies = backend.to_host(squares) * (power**2 / square_scale(self.shape[1]))
        return tallies / n_trees**2

    def _shared_leaves_product(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix`, multiplied on the host by each pair's number of shared leaves."""
        with self._backend.active():
            return self._backend.to_host(self._tally_product(self._backend.from_host(matrix)))

    def _members_of_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """`LeafIndex.start` and `LeafIndex.rows`, on the host."""
        with self._backend.active():
            index = self._factors.members
            return self._backend.to_host(index.start), self._backend.to_host(index.rows)

    def _trees_of_rows(self) -> np.ndarray:
        """For the kind "oob", the trees that count for each row: bool[rows, trees]."""
        with self._backend.active():
            words = self._backend.to_host(self._factors.trees).astype("<i8").view(np.uint8)
        n_trees = self._forest.trees.n_trees
        return np.unpackbits(words, axis=1, count=n_trees, bitorder="little").view(bool)

    @cached_property
    def _factors(self) -> Factors:
        return self._factor()

    @cached_property
    def _loaded(self) -> Any:
        return self._backend.load_leaf_index(self._factors.members)

    def _product(self, matrix: Array) -> Array:
        if not self._factors.trees.size:
            return self._tally_product(matrix) / self._factors.divisor[:, None]
        # Each pair has its own divisor, so there is no short cut.
        product = self._backend.xp.empty((self.shape[0], matrix.shape[1]))
        for rows, block in self._dense_blocks():
            product[rows] = block @ matrix
        return product

    def _tally_product(self, matrix: Array) -> Array:
        backend, xp, factors = self._backend, self._backend.xp, self._factors
        product = xp.empty((self.shape[0], matrix.shape[1]))
        step = max(1, backend.workspace_bytes() // (32 * len(factors.members.start)))
        for first in range(0, matrix.shape[1], step):
            columns = xp.array(matrix[:, first : first + step], order="C")
            tallies = backend.leaf_product(factors.members, factors.leaves, columns)
            product[:, first : first + step] = tallies
        return product

    def _survey(self, k: int, labels: np.ndarray) -> list[Array]:
        backend = self._backend
        labels = backend.xp.asarray(labels)
        parts = [backend.nearest(self._loaded, queries, k, labels) for _, queries in self._blocks()]
        return [backend.xp.concatenate(field) for field in zip(*parts, strict=True)]

    def _blocks(
        self, row_bytes: int = 0, chosen: np.ndarray | None = None
    ) -> Iterator[tuple[slice, Queries]]:
        """All rows or the `chosen`, some at a time, with their places among those."""
        backend, n_rows = self._backend, self.shape[0] if chosen is None else len(chosen)
        row_bytes += 32 * self._forest.trees.n_trees
        step = max(1, min(backend.workspace_bytes() // (2 * row_bytes), 1 << 14))
        if chosen is not None:  # most of each row is dropped, so it is not worth fresh memory
            step = min(step, backend.parallelism * max(32, backend.tile_cells // self.shape[1]))
        with Progress(n_rows, "Proximities", " rows", self._verbose) as progress:
            for first in range(0, n_rows, step):
                places = slice(first, min(first + step, n_rows))
                rows = places if chosen is None else backend.xp.asarray(chosen[places])
                yield places, self._factors.queries(backend.xp, rows, self.are_members)
                progress.update(places.stop - first)

    def _dense_blocks(self, chosen: np.ndarray | None = None) -> Iterator[tuple[slice, Array]]:
        """Each block is overwritten by the next."""
        room = None
        for rows, queries in self._blocks(8 * self.shape[1], chosen):
            if room is None:
                room = self._backend.xp.empty((len(queries.leaves), self.shape[1]))
            block = room[: len(queries.leaves)]
            block[...] = 0
            self._backend.proximities(self._loaded, queries, block)
            yield rows, block

    def _result(self, values: Array) -> Array:
        return array_module(True).asarray(values) if self._on_device else to_host(values)
