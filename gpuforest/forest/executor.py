"""Where a model's work runs. A cluster replaces parts of this; see `gpuforest.distributed`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import EncodedFeatures, Trees

from gpuforest.data import Table
from gpuforest.forest.backends.choice import choose_backend, fallback_of
from gpuforest.forest.backends.recovery import with_fallback
from gpuforest.forest.backends.self_check import Check, growing
from gpuforest.forest.checks import check
from gpuforest.forest.encoded_data import EncodedData, encode_table
from gpuforest.forest.evaluation import Evaluator
from gpuforest.forest.fit_data import FitData
from gpuforest.forest.growth import GrowthJob, cells_per_tree
from gpuforest.forest.parameters import Parameters
from gpuforest.forest.progress import Progress
from gpuforest.forest.storage import dense_bytes, encoded_bytes

_ENCODING_WORK = 8  # what encoding a cell costs, in cells visited while growing
_BRIEF_SECONDS = 0.01


@dataclass
class Executor:
    """This process, with an estimator's settings. If `verbose` is None, it shows no progress."""

    backend: str = "auto"
    n_jobs: int | None = None
    verbose: int | None = None

    def backend_for(
        self, table: Table, work: float, n_steps: int = 1, n_classes: int = 0
    ) -> Backend:
        """For a job that visits `work` cells to grow `n_steps` forests in turn, or 0 to predict."""
        check("n_jobs", self.n_jobs)
        scope = growing(n_classes, bool(table.schema.levels)) if n_steps else "prediction"
        needed = Check(scope, 8 * table.dtype.itemsize)
        n_bytes = encoded_bytes(table) if n_steps else dense_bytes(table)
        job = work, n_bytes, table.device, max(n_steps, 1), needed, n_classes
        return choose_backend(self.backend, self.n_jobs, *job)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """On the host's threads, whatever the backend."""
        check("n_jobs", self.n_jobs)
        return choose_backend("numpy", self.n_jobs).map(function, items)

    def encode(
        self, rows: FitData, parameters: Parameters, n_forests: int = 1, n_steps: int = 1
    ) -> EncodedData:
        """Encode the rows, on the best backend for growing `n_forests` in `n_steps` steps."""
        task = rows.response.task
        n_trees = n_forests * parameters.n_estimators * max(task.n_outputs, 1)  # of the same work
        encoded = self.encode_features(rows.table, parameters, n_trees, n_steps, task.n_classes)
        return EncodedData.of(*encoded, rows)

    def encode_features(
        self, table: Table, parameters: Parameters, n_trees: int, n_steps: int, n_classes: int
    ) -> tuple[Backend, EncodedFeatures]:
        """The part of `encode` that needs only X."""
        work = n_trees * cells_per_tree(table.n_rows, parameters.mtry(table.n_features))
        work += _ENCODING_WORK * table.n_rows * table.row_cells
        chosen = with_room(self.backend_for(table, work, n_steps, n_classes), table, n_classes)
        return with_fallback(chosen, lambda backend: (backend, encode_table(backend, table)))

    def grow(self, job: GrowthJob, trees: range, evaluator: Evaluator | None) -> tuple[Trees, str]:
        """As `GrowthJob.grow`. Also returns the name of the backend that grew the trees."""
        if self.verbose is None or self.needs_no_bar(job, len(trees)):
            return job.grow(trees, evaluator), job.backend.name
        with self.progress("Growing", len(trees)) as bar:
            return job.grow(trees, evaluator, bar.update), job.backend.name

    def needs_no_bar(self, job: GrowthJob, n_trees: int) -> bool:
        """Whether one pass over so many trees will be over long before a bar would appear."""
        return not self.verbose and n_trees * job.tree_seconds < _BRIEF_SECONDS

    def progress(self, description: str, total: int, unit: str = " trees") -> Progress:
        return Progress(total, description, unit, self.verbose or 0)


def with_room(backend: Backend, table: Table, n_classes: int) -> Backend:
    """`backend`, unless "auto" chose a GPU whose workspace cannot hold all that one tree needs."""
    by_row = 40 + 8 * max(n_classes, 1)  # the targets, the sampling plan and the out-of-bag votes
    n_bytes = table.n_rows * by_row + backend.tree_bytes(table.n_rows, n_classes)
    n_bytes += 2 * table.n_rows * table.n_features if table.on_device else encoded_bytes(table)
    fits = backend.xp is np or n_bytes < backend.workspace_bytes()
    return backend if fits else fallback_of(backend) or backend
