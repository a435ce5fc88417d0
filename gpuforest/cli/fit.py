"""``gpuforest fit``."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from gpuforest.analysis.conclusions import Conclusions
from gpuforest.cli import options, study
from gpuforest.cli.cluster import client_for
from gpuforest.cli.commands import Fit
from gpuforest.estimators.unsupervised import UnsupervisedForest
from gpuforest.forest.backends.choice import portable
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs.folders import keeping_model, result_folder
from gpuforest.runs.forests import checked_settings, fit_to, make_forest
from gpuforest.runs.results import FILES, FittedRun, with_symbols
from gpuforest.runs.summaries import data_facts, forest_facts, write_summary

_FEATURES_SHOWN = 10


def run(given: Fit) -> None:
    chosen = checked_settings(options.parse_settings(given.settings))
    chosen["n_estimators"] = given.trees if given.trees == "auto" else int(given.trees)
    flags: dict[str, Any] = {
        "trees": given.trees,
        "normalize": None if given.normalize == "auto" else given.normalize,
        "seed": given.seed,
    }
    flags |= {"p_values": given.p_values, "no_p_values": given.p_values is False, "at": given.at}
    words = options.command_line(
        "fit", given.data, given.roles, given.layout, **flags, set=given.settings
    )
    with (
        result_folder(given.out, [given.data, given.roles.samples], given.overwrite) as draft,
        client_for(given.scheduler) as client,
    ):
        where = study.where_to_run(given.compute, here=client is None)
        table, scaling = study.read_scaled(given.data, given.roles, given.layout, given.normalize)
        last = table.y["time"].max() if isinstance(table.y, pd.DataFrame) else None
        times = study.checked_times(given.at, last)
        forest = make_forest(
            table.task, table.y, chosen, intervals=True, random_state=given.seed, **where
        )
        permute = None
        if client is None:
            analyze = fit_to(forest, table)
        elif isinstance(forest, UnsupervisedForest):
            raise ValueError("--scheduler needs --target: unsupervised forests are fitted locally.")
        else:
            from gpuforest import distributed

            distributed.fit(forest, table.X, table.y, client, groups=table.groups)
            permute = partial(
                distributed.permutation_importance,
                copy.copy(forest),  # with the workers' backend
                table.X,
                table.y,
                client,
                groups=table.groups,
            )
            forest.set_params(backend=portable(forest.backend))  # the other analysis is done here
            analyze = partial(forest.analyze, table.X, table.y, groups=table.groups)
        fitted = FittedRun(forest, table, scaling, analyze, permute, given.p_values, times)
        how_run = study.how_run(words, given.roles, given.layout)
        with keeping_model(draft, given.out):
            findings = write_results(fitted, draft, how_run, given.report)
        last_line = study.written(draft, given.out)
    typer.echo(f"{findings}\n\n{last_line}")


def write_results(run: FittedRun, folder: Path, how_run: dict[str, Any], report: bool) -> str:
    """Write the results of a fitted forest, and return the main ones as text.

    Print that once the files are in place, so that a closed pipe cannot cost them.
    """
    facts = data_facts(run.data, run.scaling) | forest_facts(run.forest) | how_run
    outputs = [output for output in FILES if report or output != "report"]
    more, found = run.write(outputs, folder, {"Command": how_run["command"]})
    assert found is not None
    write_summary(facts | more, folder)
    sentences = found.on_accuracy(), found.on_batches(), found.on_trees(), found.on_features()
    parts = str(run.forest.summary()), "\n".join(filter(None, sentences)), _top(found, run.data)
    return "\n\n".join(filter(None, parts))


def _top(found: Conclusions, data: Dataset) -> str | None:
    if not (names := found.best_features(_FEATURES_SHOWN)):
        return None
    table = found.importance.loc[names].iloc[:, :2]
    if found.p_values is not None:
        table = table.assign(adjusted_p=found.p_values["adjusted_p_value"].map("{:.2g}".format))
    if found.directions is not None:
        table = table.assign(high_in=found.directions["high_in"])
    table = with_symbols(table, data).rename_axis(None)
    return "Top features, by the rise in OOB error when each is permuted\n" + table.to_string(
        float_format="{:#.3g}".format, na_rep="", max_colwidth=40
    )
