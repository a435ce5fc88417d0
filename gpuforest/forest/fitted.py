"""A fitted model as plain data. Prediction, analysis, reports, exports and files all take it."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import LEAF, Array, PackedModel, Trees
from gpuforest_kernels.trees import select, splits_by_depth

from gpuforest.data import Schema, Table, conform_table
from gpuforest.data.device import array_module, is_device_array, to_host, using_device
from gpuforest.forest.backends.recovery import halving, with_fallback
from gpuforest.forest.bias import Line
from gpuforest.forest.depth import DepthScaling
from gpuforest.forest.encoded_data import read_rows
from gpuforest.forest.evaluation import Scores
from gpuforest.forest.evaluators import evaluator_for
from gpuforest.forest.fit_data import Response
from gpuforest.forest.leaf_entries import without_entries
from gpuforest.forest.metrics import Metrics
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.pruning.validation import Pruning
from gpuforest.forest.quantiles import needed_shares
from gpuforest.forest.ranges import Ranges, TrainingSummary
from gpuforest.forest.tasks import Map, Regression, Task, row_parts
from gpuforest.forest.tree_groups import is_quicker_by_groups, tree_groups
from gpuforest.forest.weighted_voting import with_tree_weights

#: Not the backend's own budget, so that every backend adds the same blocks and rounds alike.
_BLOCK_BYTES = 256 << 20
_Kernel = Callable[[Backend, PackedModel, Array], Array]


class FitRecord(NamedTuple):
    """How a model was grown. With its training rows, that is enough to draw every bag again."""

    parameters: Parameters  # as they were at `fit`, and seeded
    n_rows: int
    backend: str
    fingerprint: str | None = None  # None if there are no bags, or warm starts mixed data


class Boosting(NamedTuple):
    """An item for each tree."""

    weight: np.ndarray  # in the vote
    error: np.ndarray  # weighted, when it was grown


@dataclass(frozen=True, eq=False, repr=False)
class FittedForest:
    """One tree or many. Each backend's form of the trees is kept after its first use."""

    schema: Schema
    trees: Trees
    task: Task  # which votes as it did at `fit`
    record: FitRecord
    oob: Scores | str = "this model does not sample its rows"  # or why there are none
    custom_oob_score: float | None = None
    bias_line: Line | None = None
    boosting: Boosting | None = None
    pruning: Pruning | None = None
    oob_metrics: Metrics | None = None
    depth_scaling: DepthScaling | None = None  # which new rows go through first
    training_summary: TrainingSummary | Ranges | None = None
    _packed: dict[str, PackedModel] = field(default_factory=dict, init=False)
    _members: dict[int, "FittedForest"] = field(default_factory=dict, init=False)

    @property
    def parameters(self) -> Parameters:
        return self.record.parameters

    @property
    def scores(self) -> Scores:
        """`oob`. Raises AttributeError if there are none, as estimators' properties should."""
        if isinstance(self.oob, str):
            raise AttributeError(f"There are no out-of-bag results: {self.oob}.")
        return self.oob

    @property
    def oob_predictions(self) -> np.ndarray:
        """In the form of the user's y. If a row has none, labels are objects, and it has NaN."""
        votes = self.scores.predictions
        found, unscored = self.task.as_given(self.task.decide(votes)), np.isnan(votes[:, 0])
        if self.task.classes is None or not unscored.any():
            return found
        return np.where(unscored, np.nan, found.astype(object))

    @property
    def ranges(self) -> Ranges | None:
        """Of the training data. Single and boosted trees, and files of format 1, have none."""
        summary = self.training_summary
        return summary.ranges if isinstance(summary, TrainingSummary) else summary

    @cached_property
    def depth(self) -> int:
        """The most splits on the way to a leaf."""
        return len(splits_by_depth(self.trees))

    def packed(self, backend: Backend) -> PackedModel:
        """The trees, ready to walk values. Call it inside ``backend.active()``."""
        if backend.name not in self._packed:
            trees = self.trees
            trees = with_tree_weights(trees, self.boosting.weight) if self.boosting else trees
            self._packed[backend.name] = backend.load(trees, self.task.n_shares)
        return self._packed[backend.name]

    def member(self, number: int) -> "FittedForest":
        """One of the trees, as a view. It has no costs, survival curves or quantiles."""
        if number not in self._members:
            tree = select(self.trees, number, number + 1)
            tree = tree if self.task.items is None else without_entries(tree)
            self._members[number] = FittedForest(
                self.schema, tree, *self._member_settings, depth_scaling=self.depth_scaling
            )
        return self._members[number]

    @cached_property
    def _member_settings(self) -> tuple[Task, FitRecord]:
        parameters = self.parameters.but(costs=None)
        task = self.task.voting_by() if self.task.items is None else Regression()
        return task, self.record._replace(parameters=parameters, fingerprint=None)

    def scaled(self, X: Any, name: str = "the model") -> Any:
        """A user's rows, with any counts scaled for depth. `name` is for messages."""
        return X if self.depth_scaling is None else self.depth_scaling.apply(X, name)

    def conform(self, X: Any, name: str = "the model", map_: Map = map) -> Table:
        """A user's new rows, `scaled` and matched to the training columns."""
        return conform_table(self.scaled(X, name), self.schema, name, map_=map_)

    def to_matrix(self, X: Any, name: str = "the model") -> np.ndarray:
        """A user's rows as the trees see them, on the host. `name` is for messages."""
        return np.array(to_host(self.conform(X, name).block()), order="C")

    def votes(self, backend: Backend, table: Table, hard: bool = False) -> Array:
        """The sum over the trees of each row's vote: [rows, `Task.width`]."""
        width, kernel = self.task.width, lambda on, *args: on.vote(*args, hard=hard)
        parts = (part._predict(backend, own, width, kernel) for part, own in self._parts(table))
        return reduce(operator.add, parts)

    def mean_votes(self, backend: Backend, table: Table, hard: bool = False) -> Array:
        """`votes` over the number of trees. If the table is on a GPU, that must be current."""

        def divide(part: Array) -> None:
            part /= self.trees.n_trees

        sums = self.votes(backend, table, hard)
        backend.map(divide, row_parts(sums))
        return sums

    def leaves(self, backend: Backend, table: Table) -> Array:
        """Each row's leaf in each tree: [rows, trees]."""
        parts = [
            part._predict(backend, own, part.trees.n_trees, lambda on, *args: on.leaves(*args).T)
            for part, own in self._parts(table)
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def quantiles(self, backend: Backend, table: Table, levels: np.ndarray) -> Array:
        """Of a quantile forest: [rows, levels]. If the table is on a GPU, that must be current."""
        needed, place = np.unique(needed_shares(levels, self.trees.n_trees), return_inverse=True)

        def find(on: Backend, model: PackedModel, rows: Array) -> Array:
            return on.quantiles(model, on.leaves(model, rows), on.xp.asarray(needed))

        def find_in_file(on: Backend) -> np.ndarray:
            leaves = np.ascontiguousarray(self.leaves(on, table).T)
            with on.active():
                given = self.packed(on), on.from_host(leaves), on.xp.asarray(needed)
                return on.to_host(on.quantiles(*given))

        if is_quicker_by_groups(self.trees, table):
            items = with_fallback(backend, find_in_file)
        else:
            items = self._predict(backend, table, self.trees.n_trees + len(needed), find)
        xp = array_module(is_device_array(items))
        return xp.asarray(self.task.items)[items[:, xp.asarray(place)]]

    def error_curve(
        self, backend: Backend, table: Table, response: Response, by_class: bool
    ) -> np.ndarray:
        """The error on test rows after each tree, or within each class as [trees, classes]."""
        trees, n_classes = self.trees, self.task.n_classes
        leaf_values = trees.share if self.task.n_outputs else trees.value[trees.feature == LEAF]
        step = max(1, _BLOCK_BYTES // (8 * table.n_features + 4 * trees.n_trees + 32 * n_classes))
        if self.parameters.criterion == "logrank":  # its error is not a sum over the rows
            return self._whole_error_curve(backend, table, response)
        losses: Any = 0.0
        for first in range(0, table.n_rows, step):
            rows = slice(first, first + step)
            evaluator = evaluator_for(
                backend, Response(response.task, response.y[rows]), leaf_values
            )
            with backend.active():
                evaluator.add(self.packed(backend), read_rows(backend, table, rows))
            scores = evaluator.finish()
            if by_class:
                losses += np.nan_to_num(scores.class_error_curve) * scores.confusion.sum(axis=1)
            else:
                losses += scores.error_curve * len(scores.predictions)
        sizes = np.bincount(response.y, minlength=n_classes) if by_class else table.n_rows
        with np.errstate(invalid="ignore"):
            return (np.rint(losses) if n_classes else losses) / sizes

    def _whole_error_curve(self, backend: Backend, table: Table, response: Response) -> np.ndarray:
        leaves, evaluator = to_host(self.leaves(backend, table)).T, evaluator_for(backend, response)
        with backend.active():
            evaluator.add_leaves(self.packed(backend), backend.from_host(leaves))
        return evaluator.finish().error_curve

    def decrease_by_feature(self) -> np.ndarray:
        """The mean over the trees of the total decrease in impurity at each feature's splits.

        A boosted tree's decreases are scaled to add up to its weight.
        """
        trees, decrease = self.trees, self.trees.decrease
        if self.boosting:
            totals = np.add.reduceat(decrease, trees.node_start[:-1])
            factors = self.boosting.weight / np.where(totals > 0, totals, np.inf)
            decrease = decrease * factors.repeat(np.diff(trees.node_start))
        sums = np.bincount(trees.feature - LEAF, decrease, self.schema.n_features + 1)
        return sums[1:] / trees.n_trees

    def _parts(self, table: Table) -> Iterator[tuple["FittedForest", Table]]:
        """The forest and the table or, if that saves reading a file many times, parts of both."""
        if self.boosting or not is_quicker_by_groups(self.trees, table):
            yield self, table
            return
        for trees, columns in tree_groups(self.trees, table):
            yield FittedForest(columns.schema, trees, self.task, self.record), columns

    def _predict(self, backend: Backend, table: Table, width: int, kernel: _Kernel) -> Array:
        return with_fallback(backend, lambda chosen: self._by_blocks(chosen, table, width, kernel))

    def _by_blocks(self, backend: Backend, table: Table, width: int, kernel: _Kernel) -> Array:
        """Results are on the table's device, if it has one and so has the backend."""
        with backend.active():
            model = self.packed(backend)
            on_host = backend.xp is np and not table.on_device
            read = table.reader if on_host else partial(read_rows, backend, table)
            row_cells = math.ceil(table.row_cells) if on_host else table.n_features
            row_bytes = row_cells * (table.dtype.itemsize + 1) + 8 * width
            step = max(1, backend.workspace_bytes() // row_bytes) if table.n_rows > 1 else 1
            parts: list[Array] = []

            def compute(rows: range) -> Array:
                part = kernel(backend, model, read(slice(rows.start, rows.stop)))
                return part if table.on_device else backend.to_host(part)

            for first in range(0, table.n_rows, step):
                halving(backend, range(table.n_rows)[first : first + step], compute, parts.append)
            whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
        with using_device(table.device):
            return backend.xp.asarray(whole) if is_device_array(whole) else whole
