"""``gpuforest predict``."""

import pandas as pd
import typer

from gpuforest.cli import new_samples, study
from gpuforest.cli.commands import Predict
from gpuforest.cli.reasons import reason_columns
from gpuforest.data.wording import counted
from gpuforest.runs.folders import result_file
from gpuforest.runs.results import sample_index, sample_labels
from gpuforest.runs.tables import check_table_name, write_table


def run(given: Predict) -> None:
    model = new_samples.model_file(given.model)
    check_table_name(given.out)
    with result_file(given.out, [model, given.data, given.sheet.samples], given.overwrite) as draft:
        forest = new_samples.open_model(model).set_params(**study.where_to_run(given.compute))
        training = new_samples.training_summary(model)
        times = new_samples.check_forecasts(forest, given.at, given.interval)
        sheet = new_samples.with_training_event(forest, training, given.sheet)
        samples = new_samples.read_for(
            forest, training, given.data, (sheet, given.layout), given.allowed
        )
        table = samples.data
        forecasts = samples.forecasts(forest, times, given.interval)
        columns = sample_labels(table) if sheet.time else {}
        columns |= samples.predictions(forest, forecasts)
        columns |= reason_columns(forest, table, given.explain)
        write_table(pd.DataFrame(columns, sample_index(table)), draft, warn=True)
    typer.echo(f"Wrote the predictions for {counted(len(table.X), 'sample')} to {given.out}")
