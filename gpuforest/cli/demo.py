"""``gpuforest demo``."""

import itertools
from functools import partial
from pathlib import Path

import pandas as pd
import typer
from sklearn.datasets import load_breast_cancer

from gpuforest.cli import study
from gpuforest.cli.commands import Demo
from gpuforest.cli.fit import write_results
from gpuforest.estimators.forest import RandomForestClassifier
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs.folders import result_folder
from gpuforest.runs.results import FittedRun


def run(given: Demo) -> None:
    out = given.out or _unused_folder()
    with result_folder(out, [], overwrite=None) as draft:
        data = _breast_cancer()
        typer.echo(f"{data.describe()}\n")
        forest = RandomForestClassifier("auto", random_state=0, **study.where_to_run(given.compute))
        forest.fit(data.X, data.y)
        fitted = FittedRun(forest, data, None, partial(forest.analyze, data.X, data.y))
        findings = write_results(fitted, draft, {"command": "gpuforest demo"}, report=True)
    typer.echo(f"{findings}\n\nThe results are in {out}. Open {out / 'report.html'} in a browser.")


def _unused_folder() -> Path:
    names = (f"gpuforest-demo-{n}" if n > 1 else "gpuforest-demo" for n in itertools.count(1))
    return next(path for path in map(Path, names) if not (path.exists() or path.is_symlink()))


def _breast_cancer() -> Dataset:
    bunch = load_breast_cancer()
    index = pd.RangeIndex(1, len(bunch.data) + 1).astype(str)
    X = pd.DataFrame(bunch.data, index, bunch.feature_names.tolist())
    y = pd.Series(bunch.target_names[bunch.target], index, name="diagnosis")
    source = "Wisconsin breast cancer"
    return Dataset(X, y, None, "classification", source, "samples-in-rows", None, ())
