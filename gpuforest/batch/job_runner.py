"""Running jobs on data that is encoded, and sent to its device, once."""

import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gpuforest_kernels.protocol import Backend
from gpuforest_kernels.structures import EncodedFeatures

from gpuforest.batch.loading import Views
from gpuforest.batch.plan import Job
from gpuforest.data import learn_table
from gpuforest.estimators.analysis import Analysis
from gpuforest.estimators.forest import BaseForest
from gpuforest.forest.depth import DepthScaling
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.fit_data import FitData, Response
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs.errors import explain
from gpuforest.runs.forests import fit_to, make_forest
from gpuforest.runs.results import FittedRun
from gpuforest.runs.summaries import data_facts, forest_facts, write_summary


class BatchSetup(NamedTuple):
    """All that a process needs to run jobs. `n_trees` is their total, to judge the backend by."""

    views: Views
    scaling: DepthScaling | None  # that their counts have been through
    backend: str
    n_jobs: int | None
    n_trees: int
    # What a summary records, so that it is the same wherever the job ran.
    n_jobs_asked: int | None


class JobRunner:
    """Several threads may run jobs on one at once."""

    def __init__(self, setup: BatchSetup) -> None:
        self._setup = setup
        self._table = learn_table(next(iter(setup.views.values())).X, None)
        self._lock = threading.Lock()
        self._encoding: tuple[Backend, EncodedFeatures] | None = None

    def run(self, job: Job, folder: Path) -> dict[str, Any]:
        """Write a job's files in `folder`, and return its summary."""
        views, scaling, backend, n_jobs, _, n_jobs_asked = self._setup
        data = views[job.target]
        where = {"backend": backend, "n_jobs": n_jobs}
        intervals = not {"model", "report"}.isdisjoint(job.outputs)
        forest = make_forest(
            data.task, data.y, job.forest_settings(), intervals, random_state=job.seed, **where
        )
        if isinstance(forest, BaseForest):
            analyze = self._fit(forest, data)
        else:  # its synthetic rows, and so its encoding, differ from seed to seed
            analyze = fit_to(forest, data)
        facts = data_facts(data, scaling) | forest_facts(forest)
        facts["parameters"] = facts["parameters"] | {"n_jobs": n_jobs_asked}
        run = FittedRun(forest, data, scaling, analyze)
        facts |= run.write(job.outputs, folder, {"Batch data set": job.data})[0]
        write_summary(facts, folder)
        return facts

    def run_to_bytes(self, job: Job) -> dict[str, bytes] | str:
        """A job's files by name, or why it failed, for a process with other disks than ours."""
        try:
            with tempfile.TemporaryDirectory() as folder:
                self.run(job, Path(folder))
                files = filter(Path.is_file, Path(folder).rglob("*"))
                return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
        except Exception as error:
            return explain(error)

    def _fit(self, forest: BaseForest, data: Dataset) -> Callable[[], Analysis]:
        """Fit the forest. The function that is returned analyses it."""
        parameters, executor, table = (
            forest.checked_parameters(),
            forest.local_executor(),
            self._table,
        )
        response = Response.of(
            forest.task_kind, parameters, table.n_rows, data.y, groups=data.groups
        )
        rows = FitData.of(table, response)
        if rows.kept is None:
            with self._lock:  # the first job encodes the table for all
                self._encoding = self._encoding or executor.encode_features(
                    table, parameters, self._setup.n_trees, 1, 0
                )
            encoded = EncodedData.of(*self._encoding, rows)
        else:  # a class of weight 0 takes rows out of the encoding
            encoded = executor.encode(rows, parameters)
        forest.fit_encoded(executor, encoded, parameters)
        return partial(Analysis, forest, encoded)
