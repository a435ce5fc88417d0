"""``gpuforest impute``."""

import warnings

import numpy as np
import pandas as pd
import typer

from gpuforest.cli import study
from gpuforest.cli.commands import Impute
from gpuforest.data.labelled import LabelledMatrix
from gpuforest.data.schema import listed
from gpuforest.data.wording import counted
from gpuforest.imputation import ForestImputer
from gpuforest.imputation.absence import absent_from_a_class
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs.folders import result_file
from gpuforest.runs.tables import check_table_name, write_table

_MANY_HOLES = 0.25  # of a feature's cells, from which a class may well lack it


def run(given: Impute) -> None:
    check_table_name(given.out)
    with result_file(given.out, [given.data, given.roles.samples], given.overwrite) as draft:
        where = study.where_to_run(given.compute)
        table = study.read(given.data, given.roles, given.layout)
        if given.use_target and table.task in (None, "survival"):
            raise ValueError("--use-target needs --target.")
        guide = table.task if given.use_target and table.task else False
        imputer = ForestImputer(
            given.method,
            n_estimators=given.trees or "auto",
            use_target=guide,
            random_state=given.seed,
            **where,
        )
        X = table.X.to_frame() if isinstance(table.X, LabelledMatrix) else table.X
        n_missing = _count_missing(X)
        spared = _absent_features(X, table) if n_missing and not given.fill_absent else []
        filled = imputer.fit_transform(X, table.y) if n_missing else X
        if spared:  # in every class, or the holes that were left would give the class away
            filled = pd.concat([filled.drop(columns=spared), X[spared]], axis=1)[X.columns]
        if given.use_target and n_missing:
            warnings.warn(
                "The target guided the filling, so any error that is estimated from these "
                "samples will be too low.",
                stacklevel=1,
            )
        y = table.y
        if isinstance(y, pd.DataFrame):  # the time and the event, under the file's own names
            y = y.set_axis(table.target_names, axis=1)
        whole = pd.concat([table.set_aside, filled, table.groups, table.batches, y], axis=1)
        name = table.id_column or next(
            name for name in ("sample", "sample_id", "id", "") if name not in whole.columns
        )
        write_table(whole.rename_axis(name), draft, warn=True)
    n_filled = n_missing - _count_missing(filled)
    if n_filled and given.method == "missforest":
        _show_errors(imputer.oob_error_.drop(spared).dropna(), table.categorical)
    typer.echo(f"Filled {n_filled:,} of {n_missing:,} missing cells, and wrote {given.out}")


def _absent_features(X: pd.DataFrame, table: Dataset) -> list[str]:
    """Those that a class lacks, with a warning. With no classes, categorical columns stand in."""
    missing = X.isna()
    missing = missing.loc[:, missing.any()]
    named = table.task == "classification"
    found: dict[str, str] = {}
    columns: list[pd.Series] = [table.y] if named else [X[name] for name in table.categorical]
    for classes in columns:
        for feature, label in absent_from_a_class(missing, classes, sure=not named).items():
            found.setdefault(feature, f"{classes.name} is {label!r}")
    if found:
        first, where = next(iter(found.items()))
        warnings.warn(
            f"Left unfilled: {counted(len(found), 'feature')} that a whole class lacks, perhaps "
            f"for being below detection: {listed(found)}. For example, {first!r} has no value "
            f"where {where}. Filling would give that class the level of the others. The forests "
            "take missing cells as they are; to fill them all the same, add --fill-absent.",
            stacklevel=1,
        )
    elif table.y is None and missing.mean().between(_MANY_HOLES, 1, inclusive="left").any():
        warnings.warn(
            "Some features lack a quarter of their cells or more. If a whole class lacks one, it "
            "is filled to the level of the others. Name the classes with --target to prevent that.",
            stacklevel=1,
        )
    return list(found)


def _show_errors(errors: pd.Series, categorical: list[str]) -> None:
    is_categorical = errors.index.isin(categorical)
    if not is_categorical.all():
        error = np.sqrt(np.mean(errors[~is_categorical] ** 2))
        typer.echo(f"Expected error in numbers: {error:.2f} standard deviations (the mean's is 1)")
    if is_categorical.any():
        typer.echo(f"Expected error in categories: {errors[is_categorical].mean():.1%} wrong")


def _count_missing(X: pd.DataFrame) -> int:
    return int(X.isna().to_numpy().sum())
