"""What `predict` and `evaluate` share: opening a model, and reading and checking data for it."""

import json
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import typer
from sklearn.base import is_classifier

from gpuforest.analysis.forecasts import Forecasts, usual_times
from gpuforest.analysis.uncertainty import has_intervals
from gpuforest.cli import study
from gpuforest.cli.options import Allowances, FollowUp, Layout, Sheet
from gpuforest.estimators.forest import ForestClassifier
from gpuforest.estimators.quantiles import RandomForestQuantileRegressor
from gpuforest.estimators.survival import RandomSurvivalForest
from gpuforest.forest.absent import Absent, needed_names, with_absent_features
from gpuforest.forest.fitted import FittedForest
from gpuforest.forest.ranges import describe_out_of_range
from gpuforest.io.reading import Dataset
from gpuforest.io.reading.formats import extension
from gpuforest.io.reading.names import AbsentFeaturesError, AbsentNameError
from gpuforest.loading import load
from gpuforest.runs.counts import looks_logged
from gpuforest.runs.folders import SUMMARY
from gpuforest.runs.results import probability_columns

Group = TypeVar("Group", bound=FollowUp)


@dataclass(frozen=True)
class NewSamples:
    """`data.X` has every column that the model needs, and its counts are still raw."""

    data: Dataset
    absent: Absent
    out_of_range: pd.Series | None  # None if the model holds no ranges

    def cautions(self) -> list[str]:
        """What a reader of the results must know."""
        found = [self.absent.describe()] if self.absent.names else []
        if self.out_of_range is not None and self.out_of_range.any():
            found.append(describe_out_of_range(self.out_of_range.to_numpy()))
        return found

    def forecasts(self, model: Any, times: list[float] | None, coverage: float | None) -> Forecasts:
        """A survival forest's chances, or else any intervals. See `check_forecasts`."""
        X = self.data.X
        if isinstance(model, RandomSurvivalForest):
            at = times or usual_times(model.fitted_forest_.task.items)
            return Forecasts(model.predict_survival_function(X, at).to_frame())
        if coverage is None:
            return Forecasts()
        ends = pd.DataFrame(model.predict_interval(X, coverage), columns=["lower", "upper"])
        return Forecasts(intervals=ends, coverage=coverage)

    def predictions(
        self, model: Any, forecasts: Forecasts, votes: np.ndarray | None = None
    ) -> dict[str, Any]:
        """The columns of the table of predictions. `votes` are a forest's, if they are at hand."""
        X = self.data.X
        name = "risk" if isinstance(model, RandomSurvivalForest) else "prediction"
        if votes is not None and not is_classifier(model):
            columns = {name: votes[:, 0]}
        elif isinstance(model, RandomForestQuantileRegressor):  # as the metrics and reasons are
            columns = {"prediction": model.predict(X, "mean")}
        elif model.n_outputs_ > 1:
            outputs = zip(model.fitted_forest_.task.vote_names, model.predict(X).T, strict=True)
            columns = {f"prediction_{output}": own for output, own in outputs}
        elif not is_classifier(model):
            columns = {name: model.predict(X)}
        else:
            shares = model.predict_proba(X) if votes is None else votes
            # A forest's trees are walked once. The other models have few.
            is_forest = isinstance(model, ForestClassifier)
            columns = {"prediction": model.labels_for(shares) if is_forest else model.predict(X)}
            columns |= probability_columns(model.classes_, shares)
        columns |= forecasts.columns()
        return columns | ({} if self.out_of_range is None else {"out_of_range": self.out_of_range})


def model_file(path: Path) -> Path:
    return path / "model.gpf" if path.is_dir() else path


def open_model(path: Path) -> Any:
    model = load(path)
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{path} predicts nothing: it holds a fitted {type(model).__name__}. "
            "Fit a forest with --target."
        )
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(
            f"{path} was fitted to columns with no names, so they cannot be matched to a file's. "
            "Fit it to a data frame."
        )
    return model


def check_forecasts(
    model: Any, times: list[float] | None, coverage: float | None
) -> list[float] | None:
    """Refuse ``--at`` or ``--interval`` if the model cannot give them. Returns the times."""
    if coverage is not None and not has_intervals(model.fitted_forest_):
        raise ValueError(
            "--interval needs a regression forest that has kept its targets and its out-of-bag "
            "results. Fit one with: gpuforest fit --set keep_targets=true"
        )
    is_survival = isinstance(model, RandomSurvivalForest)
    return study.checked_times(times, model.unique_times_[-1] if is_survival else None)


def with_training_event(model: Any, training: dict[str, Any], given: Group) -> Group:
    """The options, with the training run's ``--event-value`` if they name the same column."""
    if (given.time or given.event) and not isinstance(model, RandomSurvivalForest):
        raise ValueError("--time and --event are for survival forests, and this model is not one.")
    if given.event and given.event == training.get("event") and given.event_value is None:
        return replace(given, event_value=training.get("event_value"))
    return given


def training_summary(model: Path) -> dict[str, Any]:
    """Empty if the model has been parted from its summary."""
    try:
        summary = json.loads(model.with_name(SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}


def read_for(
    model: Any,
    training: dict[str, Any],
    path: Path,
    groups: tuple[Sheet, Layout],
    allowed: Allowances,
    **more: Any,
) -> NewSamples:
    """Read new samples as the `training` run read its own, and warn of how they differ from those.

    Raises ValueError if they differ too much to be predicted.
    """
    forest: FittedForest = model.fitted_forest_
    levels = {forest.schema.labels[at]: own for at, own in forest.schema.levels.items()}
    more |= {
        "features": needed_names(forest),
        "categorical": levels | more.get("categorical", {}),
        "repeats_in_order": allowed.repeats_in_order,
        "allow_absent": allowed.allow_absent,
        "ignore_if_present": training.get("ignored_columns") or (),
    }
    sheet, layout = groups
    # A layer is asked of every file that can have one: X may hold other values, such as logs.
    has_layers = path.is_dir() or extension(path) in (".h5ad", ".mtx")
    layout = replace(
        layout,
        layer=layout.layer or (training.get("layer") if has_layers else None),
        merge_spellings=layout.merge_spellings or bool(training.get("merge_spellings")),
    )
    try:
        data = _read(path, sheet, layout, training.get("id_column"), **more)
    except AbsentFeaturesError as error:
        advice = "Give the covariates in a sheet, with --samples. " * bool(
            training.get("covariates")
        )
        raise ValueError(
            f"{error} {advice}To take a few as missing, add --allow-absent."
        ) from error
    X, absent = with_absent_features(forest, data.X)
    scaling = forest.depth_scaling
    if scaling and not allowed.allow_out_of_range and looks_logged(data.X, scaling.names):
        raise ValueError(
            f"The model takes raw counts, and the values of {data.source} look like logarithms. "
            "Give the counts, or add --allow-out-of-range."
        )
    flags = None if forest.ranges is None else model.out_of_range(X)["out_of_range"]
    if flags is not None and 2 * flags.sum() > len(flags) and not allowed.allow_out_of_range:
        raise ValueError(
            f"{describe_out_of_range(flags.to_numpy())} Prepare the data as the training data was"
            f"{', as raw counts' if scaling else ''}, or add --allow-out-of-range."
        )
    if scaling:
        typer.echo(
            f"Counts: each sample is scaled to {scaling.depth:,.0f} reads, as in training.\n"
        )
    samples = NewSamples(replace(data, X=X), absent, flags)
    for caution in samples.cautions():
        warnings.warn(caution, stacklevel=2)
    return samples


def _read(path: Path, sheet: Sheet, layout: Layout, id_column: str | None, **more: Any) -> Dataset:
    """Read the data by the ID column of the training run, if the file has it."""
    if layout.id_column is None and id_column:
        with suppress(AbsentNameError):
            return study.read(path, sheet, replace(layout, id_column=id_column), **more)
    return study.read(path, sheet, layout, **more)
