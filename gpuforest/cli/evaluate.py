"""``gpuforest evaluate``."""

import shlex
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import typer
from sklearn.base import is_classifier

from gpuforest.analysis.batches import batch_table
from gpuforest.analysis.forecasts import COVERAGE
from gpuforest.analysis.uncertainty import has_intervals
from gpuforest.cli import new_samples, options, study
from gpuforest.cli.commands import Evaluate
from gpuforest.cli.options import Labels
from gpuforest.data import label_codes
from gpuforest.data.schema import listed
from gpuforest.estimators.forest import BaseForest
from gpuforest.estimators.summary import confusion_text
from gpuforest.estimators.survival import RandomSurvivalForest
from gpuforest.forest.metrics import Metrics
from gpuforest.forest.sampling_plan import Labelled
from gpuforest.io.reading import Dataset
from gpuforest.runs.folders import EVALUATE_NAMES, FIGURES, result_folder
from gpuforest.runs.results import FILES, sample_index, sample_labels, title_of
from gpuforest.runs.summaries import data_facts, metric_facts, write_summary
from gpuforest.runs.tables import write_table


def run(given: Evaluate) -> None:
    model = new_samples.model_file(given.model)
    flags = {"interval": given.interval, "at": given.at, **vars(given.allowed)}
    words = options.command_line("evaluate", given.data, given.labels, given.layout, **flags)
    command = shlex.join([*words[:2], str(model), *words[2:]])
    inputs = model, given.data, given.labels.samples
    with result_folder(given.out, inputs, given.overwrite, EVALUATE_NAMES) as draft:
        forest = new_samples.open_model(model).set_params(**study.where_to_run(given.compute))
        if not isinstance(forest, BaseForest):
            raise ValueError(
                f"evaluate needs a forest, and {model} holds a {type(forest).__name__}."
            )
        training = new_samples.training_summary(model)
        times = new_samples.check_forecasts(forest, given.at, given.interval)
        interval = given.interval or (COVERAGE if has_intervals(forest.fitted_forest_) else None)
        labels, target = _true_values(forest, training, given.labels)
        samples = new_samples.read_for(
            forest, training, given.data, (labels, given.layout), given.allowed, **target
        )
        cohort = _with_classes_of(forest, samples.data)
        cautions = samples.cautions()
        if overlap := _overlap(model, cohort):
            warnings.warn(overlap, stacklevel=1)
            cautions.append(overlap)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # given by now
            metrics = forest.evaluate(cohort.X, cohort.y, cohort.groups)
        forecasts = samples.forecasts(forest, times, interval)
        intervals = forecasts.interval_facts(metrics.y)
        predictions = samples.predictions(forest, forecasts, metrics.given.votes)
        table = pd.DataFrame(sample_labels(cohort) | predictions, sample_index(cohort))
        write_table(table, draft / "predictions.csv", warn=True)
        by_batch = _by_batch(metrics, cohort)
        if given.report:
            from gpuforest.report.cohort import write_cohort_report  # which loads matplotlib

            write_cohort_report(
                draft / "report.html",
                metrics,
                table,
                title=title_of(cohort),
                forecasts=forecasts,
                out_of_bag=forest.fitted_forest_.oob_metrics,
                by_batch=by_batch,
                cautions=cautions,
                settings={
                    "Command": command,
                    "Model": f"{model}, of {forest.n_estimators_:,} trees",
                },
                figures=draft / FIGURES,
            )
        is_unlike = samples.out_of_range
        facts = data_facts(cohort, forest.fitted_forest_.depth_scaling) | {
            "model": str(model),
            "error": metrics.error,
            "baseline_error": metrics.estimates["error"].baseline,
            **metric_facts(metrics),
            **({"intervals": intervals} if intervals else {}),
            "verdict": metrics.verdict(),
            "cautions": cautions,
            "n_out_of_range": None if is_unlike is None else int(is_unlike.sum()),
            "absent_features": samples.absent.names,
            "absent_importance": samples.absent.importance,
            "command": command,
        }
        write_summary(facts | _tables(metrics, by_batch), draft)
        last_line = study.written(draft, given.out)
    typer.echo(f"Test metrics\n{metrics}\n")
    if (confusion := getattr(metrics, "confusion", None)) is not None:
        typer.echo(f"{confusion_text(confusion, max_rows=30, max_cols=30)}\n")
    if intervals:
        typer.echo(f"The {interval:.0%} intervals hold {intervals['coverage']:.1%} of the targets.")
    typer.echo(f"{metrics.verdict()}\n\n{last_line}")


def _true_values(
    forest: Any, training: dict[str, Any], labels: Labels
) -> tuple[Labels, dict[str, Any]]:
    """The options, by default with the training run's target, and how the reader must take it."""
    if forest.n_outputs_ > 1:
        raise ValueError(
            f"This command reads one target, and the model has {forest.n_outputs_:,} outputs. In "
            "Python, call its evaluate(X, Y)."
        )
    if isinstance(forest, RandomSurvivalForest):
        time, event = labels.time or training.get("time"), labels.event or training.get("event")
        if labels.target or not (time and event):
            raise ValueError("This is a survival forest. Name the columns with --time and --event.")
        labels = replace(labels, time=time, event=event)
        return new_samples.with_training_event(forest, training, labels), {}
    labels = new_samples.with_training_event(forest, training, labels)
    labels = replace(labels, target=labels.target or training.get("target"))
    if labels.target is None and labels.samples is None:
        raise ValueError("Name the column of true values, with --target.")
    if not is_classifier(forest):
        return labels, {"task": "regression"}
    classes = {labels.target: forest.classes_.tolist()} if labels.target else {}
    return labels, {"task": "classification", "categorical": classes}


def _with_classes_of(forest: Any, data: Dataset) -> Dataset:
    """The data with the model's own labels, which a file may have given as text or as numbers."""
    if data.y is None:
        raise ValueError("Name the column of true values, with --target.")
    if not is_classifier(forest):
        return data
    own = {_text(label): label for label in forest.classes_.tolist()}
    texts = data.y.map(_text).astype(object)
    if unknown := sorted(set(texts) - own.keys()):
        raise ValueError(
            f"{data.y.name!r} has classes that the model was not trained on: {listed(unknown)}. "
            f"Its classes are {listed(forest.classes_.tolist())}. Rename these to match, or empty "
            "those cells and add --drop-unlabelled."
        )
    return replace(data, y=texts.map(own))


def _overlap(model: Path, data: Dataset) -> str | None:
    """A sentence on the samples and groups that the table beside the model lists too."""
    try:
        trained = pd.read_csv(model.with_name(FILES["samples"]), dtype=str, keep_default_na=False)
    except (OSError, ValueError):
        return None
    is_numbered = data.id_column is None and data.orientation == "samples-in-rows"
    known = {"sample": None if is_numbered else data.X.index, "group": data.groups}
    for column, labels in known.items():
        if labels is not None and (count := int(labels.isin(trained.get(column, ())).sum())):
            return (
                f"{count:,} of these samples have the {column} name of a training sample. If they "
                f"are the same {column}s, these figures are too good."
            )
    return None


def _text(label: Any) -> str:
    return str(label).removesuffix(".0")


def _by_batch(metrics: Metrics, data: Dataset) -> pd.DataFrame | None:
    if data.batches is None:
        return None
    return batch_table(metrics, Labelled(*label_codes(data.batches, len(data.X), "batches")))


def _tables(metrics: Metrics, by_batch: pd.DataFrame | None) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if (confusion := getattr(metrics, "confusion", None)) is not None:
        facts |= {"classes": confusion.index.tolist(), "confusion": confusion.to_numpy().tolist()}
    if by_batch is not None:
        facts["batches"] = {"table": by_batch.reset_index().to_dict("records")}
    return facts
