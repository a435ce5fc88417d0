"""A fitted model's SHAP values and interactions. `gpuforest_kernels.shap` has the method.

Rows are taken a block at a time, and only the columns that the trees use. So the work follows the
nodes, and the memory the result.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from gpuforest_kernels.protocol import Backend, Result
from gpuforest_kernels.shap import OutputTrees, ShapTables, Splits
from gpuforest_kernels.shap_tables import conditioned, tabulate
from gpuforest_kernels.structures import LEAF, Array
from gpuforest_kernels.subnormals import comparable
from scipy import sparse

from gpuforest.data import Table
from gpuforest.data.capacity import require_memory
from gpuforest.data.device import array_module, to_host, using_device
from gpuforest.forest.backends.recovery import halving, with_fallback
from gpuforest.forest.encoded_data import on_backend
from gpuforest.forest.executor import Executor
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.leaf_outputs import leaf_outputs
from gpuforest.forest.progress import Progress
from gpuforest.forest.tasks import Task
from gpuforest.forest.weighted_voting import decision_scores

_NODE_WORK = 0.5  # what a node costs for each row, in cells visited while growing
_VISIT_STEPS = 3  # what a row's visit to a split costs, in units of `Backend.speed`
_BLOCK_SECONDS = 0.5
_BLOCK_BYTES = 512 << 20
_READ_AHEAD_CELLS = 1 << 26
_TILE = 32  # rows, of which the kernels best take a multiple

#: Takes some rows and their values, which are [outputs, rows, `TreeShap.features`].
Keep = Callable[[slice, Array], None]


class _Terms:
    """A model's output as a constant plus a sum over trees, and the kernels' tables of that sum."""

    def __init__(self, forest: FittedForest, task: Task) -> None:
        trees, boosting = forest.trees, forest.boosting
        votes = leaf_outputs(forest, task)
        n_leaves = (np.diff(trees.node_start) + 1) // 2
        weight = np.ones(trees.n_trees) if boosting is None else boosting.weight
        votes.data *= (weight / weight.sum()).repeat(n_leaves)[votes.indices]
        roots = trees.weight[trees.node_start[:-1]].repeat(n_leaves)
        weighted = votes.data * (trees.weight[trees.feature == LEAF] / roots)[votes.indices]
        # NumPy adds in pairs, where a sparse product would lose digits over millions of leaves.
        self.expected = np.array([own.sum() for own in np.split(weighted, votes.indptr[1:-1])])
        if boosting is not None:  # whose scores are linear in the shares of the vote
            votes.data *= np.ptp(decision_scores(np.eye(task.width)))
            scores = decision_scores(self.expected[None]).ravel()
            self.expected = np.append(-scores, scores) if task.width == 2 else scores

        # The classes' outputs have a constant sum, so the dearest one follows from the others.
        self.implied = None if task.classes is None else int(np.diff(votes.indptr).argmax())
        if self.implied is not None:
            votes.data[votes.indptr[self.implied] : votes.indptr[self.implied + 1]] = 0
            votes.eliminate_zeros()
        self._trees, self._votes = trees, votes
        self._loaded: dict[str, ShapTables] = {}

    @cached_property
    def tabulated(self) -> tuple[np.ndarray, ShapTables, OutputTrees]:
        return tabulate(self._trees, self._votes)

    def tables(self, backend: Backend) -> ShapTables:
        """Call it inside ``backend.active()``."""
        if backend.name not in self._loaded:
            splits, *arrays, n_levels, n_outputs = self.tabulated[1]
            moved = [Splits(*map(backend.from_host, splits)), *map(backend.from_host, arrays)]
            self._loaded[backend.name] = ShapTables._make([*moved, n_levels, n_outputs])
        return self._loaded[backend.name]


#: Each model's terms, under soft and hard voting, are kept as long as it is.
_terms: WeakKeyDictionary[FittedForest, dict[bool, _Terms]] = WeakKeyDictionary()


class TreeShap:
    """Explains `forest` as it votes under `task`. With `n_trees`, only its first trees count.

    The outputs are a regression's predictions, the classes' shares of the vote, or AdaBoost's
    score for each class.
    """

    def __init__(
        self, forest: FittedForest, task: Task, executor: Executor, n_trees: int | None = None
    ) -> None:
        self.forest, self.task, self.executor, self._n_trees = forest, task, executor, n_trees

    @property
    def _terms(self) -> _Terms:
        kept = _terms.setdefault(self.forest, {})
        if self.task.hard not in kept:
            kept[self.task.hard] = _Terms(self.forest, self.task)
        return kept[self.task.hard]

    @property
    def features(self) -> np.ndarray:
        """The columns that the trees use, ascending. All others have values of 0."""
        return self._terms.tabulated[0]

    @property
    def expected_outputs(self) -> np.ndarray:
        """Each output with no feature known: its mean over the rows that the trees drew."""
        return self._terms.expected.copy()

    @property
    def expected_value(self) -> Any:
        """`expected_outputs`, in the shape of one row's prediction."""
        expected = self.expected_outputs
        return float(expected[-1]) if self._is_scalar else expected

    def values(self, table: Table) -> Array:
        """As [rows, features], and × outputs unless the prediction is one number."""

        def compute(backend: Backend, bar: Progress) -> Array:
            advice = "Take fewer rows at a time, or call the model's shap_values with sparse=True."
            values = self._zeros(backend, table, (table.n_features,), advice)
            xp = array_module(not isinstance(values, np.ndarray))
            features = xp.asarray(self.features)

            def keep(rows: slice, sums: Array) -> None:
                sums = backend.to_host(sums) if xp is np else sums
                for output, own in enumerate(sums[self._outputs]):
                    values[rows, features, output] = own

            self._add_up(backend, table, self._terms.tables(backend), self._trees, keep, bar)
            return values[..., 0] if self._is_scalar else values

        return self._run(table, compute)

    def sparse_values(self, table: Table) -> sparse.csr_array | list[sparse.csr_array]:
        """As CSR arrays of [rows, features]: one, or a list with one for each output."""
        n_rows, features = table.n_rows, self.features
        outputs, n_cells = range(self.task.width)[self._outputs], n_rows * len(features)
        index = np.dtype(np.int32 if n_cells < 2**31 else np.int64)
        require_memory(
            len(outputs) * n_cells * (8 + index.itemsize),
            f"Explaining {n_rows:,} rows by the {len(features):,} features that the trees use",
            "Take fewer rows at a time, or call strongest_reasons.",
        )
        stored = [np.zeros((n_rows, len(features))) for _ in outputs]

        def keep(rows: slice, sums: np.ndarray) -> None:
            for own, output in zip(stored, outputs, strict=True):
                own[rows] = sums[output]

        self.by_blocks(table, keep)
        matrices = []
        for own in stored:
            columns = np.tile(features.astype(index), n_rows)
            cells = own.ravel(), columns, np.arange(n_rows + 1, dtype=index) * len(features)
            matrices.append(sparse.csr_array(cells, (n_rows, table.n_features)))
            matrices[-1].eliminate_zeros()
        return matrices[0] if self._is_scalar else matrices

    def by_blocks(self, table: Table, keep: Keep) -> None:
        """Hand `keep` the values, on the host. If a CPU takes over from a GPU, rows come again."""

        def compute(backend: Backend, bar: Progress) -> None:
            def keep_on_host(rows: slice, sums: Array) -> None:
                keep(rows, backend.to_host(sums))

            tables = self._terms.tables(backend)
            self._add_up(backend, table, tables, self._trees, keep_on_host, bar)

        self._run(table, compute)

    def interactions(self, table: Table, chosen: np.ndarray) -> Array:
        """Among distinct `chosen` columns: [rows, chosen, chosen], and × outputs as in `values`.

        A pair's value is half of what knowing one feature changes the other's SHAP value by. On
        the diagonal is what remains of a SHAP value after its pairs with all other features.
        """
        places, columns = self.among_used(chosen)

        def compute(backend: Backend, bar: Progress) -> Array:
            pairs = self._zeros(backend, table, (len(chosen),) * 2, "Choose fewer features.")
            xp = array_module(not isinstance(pairs, np.ndarray))
            tables, at, used = self._terms.tables(backend), xp.asarray(places), xp.asarray(columns)

            def by_row(sums: Array) -> Array:
                sums = backend.to_host(sums) if xp is np else sums
                return sums[self._outputs].transpose(1, 2, 0)

            def keep_diagonal(rows: slice, sums: Array) -> None:
                pairs[rows, at, at] = by_row(sums)[:, used]

            def add_pairs(place: int, half: float) -> Keep:
                def keep(rows: slice, sums: Array) -> None:
                    values = half * by_row(sums)
                    pairs[rows, place][:, at] += values[:, used]
                    pairs[rows, place, place] -= values.sum(axis=1)

                return keep

            self._add_up(backend, table, tables, self._trees_using(columns), keep_diagonal, bar)
            for place, column in zip(places.tolist(), columns.tolist(), strict=True):
                trees = self._trees_using(np.array([column]))
                for known, half in ((True, 0.5), (False, -0.5)):
                    given = conditioned(backend.xp, tables, column, known)
                    self._add_up(backend, table, given, trees, add_pairs(place, half), bar)
            return pairs[..., 0] if self._is_scalar else pairs

        return self._run(table, compute, n_passes=1 + 2 * len(columns))

    def among_used(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the `chosen` columns that the trees use, the positions there and in `features`."""
        places = np.flatnonzero(np.isin(chosen, self.features))
        return places, self.features.searchsorted(chosen[places])

    def predicted_classes(self, table: Table) -> np.ndarray:
        """Each row's, as a position in the classes."""
        work = table.n_rows * self.forest.trees.n_trees
        backend = self.executor.backend_for(table, work, n_steps=0)
        with using_device(table.device):
            return to_host(self.task.decide(self.forest.mean_votes(backend, table, self.task.hard)))

    @property
    def _is_scalar(self) -> bool:
        """AdaBoost's `decision_function` of two classes is the second one's score."""
        if self.task.classes is None:
            return self.task.width == 1
        return self.forest.boosting is not None and self.task.width == 2

    @property
    def _outputs(self) -> slice:
        return slice(-1, None) if self._is_scalar else slice(None)

    @property
    def _trees(self) -> OutputTrees:
        trees = self._terms.tabulated[2]
        return trees if self._n_trees is None else trees.take(trees.tree < self._n_trees)

    def _trees_using(self, columns: np.ndarray) -> OutputTrees:
        splits, forest, trees = self._terms.tabulated[1].splits, self.forest.trees, self._trees
        nodes = splits.node[np.isin(splits.column, columns)]
        return trees.take(np.isin(trees.tree, forest.node_start.searchsorted(nodes, "right") - 1))

    def _zeros(self, backend: Backend, table: Table, shape: tuple[int, ...], advice: str) -> Array:
        """A result: on the table's device, if it has one and so has the backend."""
        shape = table.n_rows, *shape, len(range(self.task.width)[self._outputs])
        if table.on_device and backend.xp is not np:
            return backend.xp.zeros(shape)
        sizes = " × ".join(f"{size:,}" for size in shape[: -1 if self._is_scalar else None])
        require_memory(8 * math.prod(shape), f"An array of {sizes} SHAP values", advice)
        return np.zeros(shape)

    def _run(
        self, table: Table, compute: Callable[[Backend, Progress], Result], n_passes: int = 1
    ) -> Result:
        def attempt(backend: Backend) -> Result:
            bar = self.executor.progress("Explaining", n_passes * table.n_rows, " rows")
            with bar, backend.active():
                return compute(backend, bar)

        work = _NODE_WORK * n_passes * table.n_rows * len(self.forest.trees.feature)
        return with_fallback(self.executor.backend_for(table, work, n_steps=0), attempt)

    def _add_up(
        self,
        backend: Backend,
        table: Table,
        tables: ShapTables,
        trees: OutputTrees,
        keep: Keep,
        bar: Progress,
    ) -> None:
        """Hand `keep` the sums of some trees' values, on the backend."""
        xp, features, implied = backend.xp, self.features, self._terms.implied
        step = self._block_rows(backend, table, trees)
        read = _reader_of(table, features, step)

        def compute(block: range) -> tuple[slice, Array]:
            rows = slice(block.start, block.stop)
            cells = on_backend(backend, read(rows))
            if not len(trees.tree):
                return rows, xp.zeros((tables.n_outputs, *cells.shape))
            cells = comparable(xp, cells).astype(np.float64, copy=False)
            sums = backend.shap_sums(self.forest.packed(backend), tables, trees, cells)
            if implied is not None:
                xp.negative(sums.sum(axis=0), out=sums[implied])
            return rows, sums

        for first in range(0, table.n_rows, step):
            block = range(table.n_rows)[first : first + step]
            halving(backend, block, compute, lambda found: keep(*found))
            bar.update(len(block))

    def _block_rows(self, backend: Backend, table: Table, trees: OutputTrees) -> int:
        """Few enough that progress shows and memory lasts, in whole tiles for every thread."""
        row_cells = table.row_cells if table.in_memory else 0  # see `_reader_of`
        row_bytes = 8 * (row_cells + 3 * len(self.features) * (1 + self.task.width)) + 1
        fitting = int(min(backend.workspace_bytes() / 2, _BLOCK_BYTES) / row_bytes)
        brief = int(_BLOCK_SECONDS * backend.speed / (_VISIT_STEPS * trees.n_visits + 1))
        tiles = _TILE * backend.parallelism
        n_rows = min(fitting, max(brief, tiles))
        return max(1, n_rows - n_rows % tiles if n_rows > tiles else n_rows)


def _reader_of(table: Table, columns: np.ndarray, step: int) -> Callable[[slice], Array]:
    """`read_columns`, for rows that lie within one block of `step` rows.

    Reading a few rows of a file takes nearly as long as reading many, so it is read well ahead.
    """
    if table.in_memory:
        return lambda rows: read_columns(table, rows, columns)
    n_rows = step * max(1, _READ_AHEAD_CELLS // (step * len(columns) + 1))

    @lru_cache(1)
    def rows_from(first: int) -> np.ndarray:
        return read_columns(table, slice(first, first + n_rows), columns)

    def read(rows: slice) -> np.ndarray:
        first = rows.start - rows.start % n_rows
        return rows_from(first)[rows.start - first : rows.stop - first]

    return read


def read_columns(table: Table, rows: slice, columns: np.ndarray) -> Array:
    """Cells in the table's dtype, and on its device. Of sparse rows only these are made dense."""
    if table.on_device:
        with using_device(table.device):
            return table.block(rows)[:, array_module(True).asarray(columns)]
    if not table.in_memory:
        return table.select(columns).block(rows)
    reader = table.reader(rows)
    block = reader.read(slice(None))
    if reader.sparse:
        return block[:, columns].toarray()
    return block.take(columns, axis=1) if block.flags.c_contiguous else block[:, columns]
