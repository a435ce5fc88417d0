"""``gpuforest select``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from gpuforest.analysis.importance import best_first
from gpuforest.cli import options, study
from gpuforest.cli.cluster import client_for
from gpuforest.cli.commands import Select
from gpuforest.data import Schema
from gpuforest.estimators.analysis import Analysis
from gpuforest.forest.backends.choice import portable
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs.counts import with_scaling
from gpuforest.runs.folders import FIGURES, SELECT_NAMES, result_folder
from gpuforest.runs.forests import Forest, checked_settings, make_forest
from gpuforest.runs.results import title_of, with_symbols
from gpuforest.runs.summaries import data_facts, write_summary
from gpuforest.runs.tables import write_table
from gpuforest.selection import BackwardSelector, BorutaSelector, VitaSelector
from gpuforest.selection.resampling import baseline_error
from gpuforest.selection.selector import Selector

_SELECTORS: dict[str, Any] = {
    "backward": BackwardSelector,
    "boruta": BorutaSelector,
    "vita": VitaSelector,
}
#: Parameters of a selector that `--set` does not reach.
_RESERVED = {"estimator", "n_resamples", "cv", "random_state", "verbose"}
#: How each task's error is written: see `SelectionResults`.
_ERRORS: dict[str, dict[str, Any]] = {
    "classification": {"is_rate": True, "error_kind": "", "guess": "the commonest class"},
    "regression": {"is_rate": False, "error_kind": "mean squared", "guess": "the mean"},
    "survival": {"is_rate": True, "error_kind": "1 − Harrell's C", "guess": "the same risk"},
}
_FEATURES_SHOWN = 30
_LITTLE_GAIN = 0.8  # of the baseline error, above which a selection has shown little


def run(given: Select) -> None:
    selector = _SELECTORS[given.method](cv=given.cv, random_state=given.seed)
    chosen = options.parse_settings(given.settings)
    own = {name: chosen.pop(name) for name in _own_parameters(selector) if name in chosen}
    if given.resamples is not None:
        own["n_resamples"] = given.resamples
    selector.set_params(**own)
    chosen = checked_settings(chosen) | {"n_estimators": given.trees or selector.default_trees}
    flags: dict[str, Any] = {
        "method": given.method,
        "resamples": given.resamples,
        "cv": given.cv,
        "trees": given.trees,
        "seed": given.seed,
    }
    flags["normalize"] = None if given.normalize == "auto" else given.normalize
    words = options.command_line(
        "select", given.data, given.roles, given.layout, **flags, set=given.settings
    )
    inputs = given.data, given.roles.samples
    with (
        result_folder(given.out, inputs, given.overwrite, SELECT_NAMES) as draft,
        client_for(given.scheduler) as client,
    ):
        where = study.where_to_run(given.compute, here=client is None)
        table, scaling = study.read_scaled(given.data, given.roles, given.layout, given.normalize)
        if table.y is None:
            raise ValueError("Selection needs --target, or --time and --event.")
        forest = make_forest(table.task, table.y, chosen, random_state=given.seed, **where)
        selector.set_params(estimator=forest)
        selector.fit(table.X, table.y, groups=table.groups, client=client)
        facts = data_facts(table, scaling) | _facts(selector, forest, table)
        facts |= {"method": given.method} | study.how_run(words, given.roles, given.layout)
        analysis = None
        if facts["n_selected"]:
            # Its out-of-bag error would be too low, so none is computed that could be quoted.
            schema = Schema(table.X.shape[1], tuple(table.X.columns))
            by_feature = forest.checked_parameters().by_feature(schema, selector.support_)
            forest.set_params(oob_score=False, **by_feature)
            if client is not None:
                forest.set_params(backend=portable(forest.backend))
            X = selector.transform(table.X)
            forest.fit(X, table.y, groups=table.groups)
            with_scaling(forest, scaling).save(draft / "model.gpf")
            analysis = forest.analyze(X, table.y, groups=table.groups)
            analysis.fitted = replace(analysis.fitted, depth_scaling=scaling)
        signature = _write_tables(selector, analysis, table, draft)
        if given.report:
            _write_report(selector, analysis, signature, table, facts, draft)
        write_summary(facts, draft)
        last_line = study.written(draft, given.out)
    _show(signature, facts)
    typer.echo(f"\n{last_line}")


def _own_parameters(selector: Selector) -> dict[str, Any]:
    return {k: v for k, v in selector.get_params(deep=False).items() if k not in _RESERVED}


def _facts(selector: Any, forest: Forest, data: Dataset) -> dict[str, Any]:
    return {
        "n_selected": int(selector.support_.sum()),
        "error": getattr(selector, "error_", None),
        "baseline_error": baseline_error(*forest.task_kind.read(data.y, len(data.X))),
        "n_resamples": len(getattr(selector, "resample_sizes_", ())),
        "cv": selector.cv,
        "seed": selector.seed_,
        "backend": selector.backend_,
        "parameters": _own_parameters(selector) | selector.estimator.get_params(),
    }


def _write_tables(
    selector: Selector, analysis: Analysis | None, data: Dataset, folder: Path
) -> pd.DataFrame:
    """Returns the signature."""
    ranked = best_first(selector.results_).sort_values("selected", ascending=False, kind="stable")
    features = with_symbols(ranked, data)
    signature = features[features["selected"]].drop(columns="selected")
    if analysis is not None:
        signature = signature.join(analysis.directions(signature.index)[["high_in", "low_in"]])
    write_table(features, folder / "features.csv")
    write_table(signature, folder / "signature.csv")
    if isinstance(selector, BackwardSelector):
        write_table(selector.path_.set_index("n_features"), folder / "path.csv")
    return signature


def _write_report(
    selector: Selector,
    analysis: Analysis | None,
    signature: pd.DataFrame,
    data: Dataset,
    facts: dict[str, Any],
    folder: Path,
) -> None:
    # Imported here, since they load matplotlib.
    from gpuforest.report.findings import Findings
    from gpuforest.report.signature import SelectionResults, write_selection_report

    results = SelectionResults(
        signature,
        n_rows=data.X.shape[0],
        n_features=data.X.shape[1],
        **_ERRORS[facts["task"]],
        error=facts["error"],
        baseline_error=facts["baseline_error"],
        verdict=_verdict(facts),
        path=getattr(selector, "path_", None),
    )
    # Every selected feature is shown, in the signature's order, whatever its importance.
    order = pd.DataFrame({"importance": range(len(signature), 0, -1)}, signature.index)
    findings = Findings(analysis, order, None, symbols=data.symbols) if analysis else None
    settings = {"Command": facts["command"], "Method": facts["method"], "Seed": facts["seed"]}
    settings["Software"] = f"gpuforest {facts['version']}"
    write_selection_report(
        folder / "report.html",
        results,
        findings,
        title=title_of(data),
        settings=settings,
        figures=folder / FIGURES,
    )


def _verdict(facts: dict[str, Any]) -> str:
    if facts["error"] is None:
        return "No error was estimated. For one, add --resamples or --cv."
    how = f"{facts['cv']}-fold cross-validation" if facts["cv"] else "the .632+ bootstrap"
    text = f"The error is by {how}, selecting anew in each of {facts['n_resamples']:,} resamples."
    if facts["error"] > _LITTLE_GAIN * facts["baseline_error"]:
        text += " It is near the baseline or above it, so the features may be a chance pick."
    return text


def _show(signature: pd.DataFrame, facts: dict[str, Any]) -> None:
    typer.echo(f"Selected {len(signature):,} of {facts['n_features']:,} features")
    if len(signature):
        shown = signature.drop(columns="low_in").head(_FEATURES_SHOWN).rename_axis(None)
        typer.echo(shown.to_string(float_format="{:#.3g}".format, na_rep="", max_colwidth=40))
    if len(signature) > _FEATURES_SHOWN:
        typer.echo(f"and {len(signature) - _FEATURES_SHOWN:,} more")
    if facts["error"] is not None:
        is_rate, kind, guess = _ERRORS[facts["task"]].values()
        form = ("{:.2%}" if is_rate else "{:.4g}") + (kind and f" ({kind})")
        typer.echo(f"\nError     {form.format(facts['error'])}")
        typer.echo(f"Baseline  {form.format(facts['baseline_error'])}, always predicting {guess}")
    typer.echo(f"\n{_verdict(facts)}")
