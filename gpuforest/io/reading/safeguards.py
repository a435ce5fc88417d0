"""Putting a `Dataset` through the checks for `leaks` and for repeated `subjects`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuforest.data.labelled import LabelledMatrix
from gpuforest.io.reading.dataset import Dataset
from gpuforest.io.reading.leaks import check_serials, copies_of_target, dense_part
from gpuforest.io.reading.names import find_named, listing
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import Column
from gpuforest.io.reading.samples import Samples
from gpuforest.io.reading.subjects import MANY_LEVELS, check_subjects, is_subject_name

# Among more features than this, only those that hold text are tried as possible subjects.
_MOST_NAMES_TRIED = 100_000


def without_leaks(data: Dataset, loaded: Samples, options: Options) -> Dataset:
    """Set copies of the target aside, and refuse all else that would make the error too low."""
    X, y, notes = data.X, data.y, list(data.notes)
    assert y is not None
    main = y["time"] if data.task == "survival" else y
    if data.groups is None and not options.no_group:
        batch = None if data.batches is None else str(data.batches.name)
        columns = (
            c for c in _possible_subjects(data, loaded, options) if c.name not in data.target_names
        )
        is_classes, stop = data.task == "classification", options.features is None
        notes += check_subjects(columns, main, is_classes, batch, stop)
        notes = list(dict.fromkeys(notes))
    if options.features is not None:
        return replace(data, notes=tuple(notes))

    # A matrix of a format that holds nothing but numbers, or with genes in rows beside a sheet.
    has_target = loaded.table.find(data.target_names[0]) is not None
    is_assay = loaded.table.is_matrix or (
        data.orientation == "samples-in-columns" and not has_target
    )
    names = X.columns.tolist() if options.keep else []
    kept = {names[j] for j in find_named(options.keep, names)}
    n_own = X.shape[1] - len(data.covariates)
    if copies := copies_of_target(X, y, kept, list(data.target_names), n_own * is_assay):
        if len(copies) == X.shape[1]:
            raise ValueError(f"{data.source} has no features but copies of the target.")
        notes.append(f"Not features, being copies of the target: {listing(copies)}.")
        data = _setting_aside(data, X.columns.isin(copies))
    n_own = data.X.shape[1] - len(data.covariates)
    notes += check_serials(data.X, main, kept, n_own * (data.orientation != "samples-in-rows"))
    return replace(data, notes=tuple(notes))


def _setting_aside(data: Dataset, chosen: np.ndarray) -> Dataset:
    X = data.X
    aside = pd.concat([data.set_aside, dense_part(X, slice(None), np.flatnonzero(chosen))], axis=1)
    X = X[:, ~chosen] if isinstance(X, LabelledMatrix) else X.loc[:, ~chosen]
    covariates = tuple(name for name in data.covariates if name in X.columns)
    symbols = None if data.symbols is None else data.symbols[~chosen]
    return replace(data, X=X, set_aside=aside, covariates=covariates, symbols=symbols)


def _possible_subjects(data: Dataset, loaded: Samples, options: Options) -> Iterator[Column]:
    table = loaded.table
    for sheet in loaded.sheets:
        yield from (
            Column(sheet, j) for j, name in enumerate(sheet.names) if name not in sheet.annotations
        )
    if table.is_matrix or isinstance(data.X, LabelledMatrix):
        return
    dtypes = data.X.select_dtypes("category").dtypes
    varied = [name for name, dtype in dtypes.items() if len(dtype.categories) >= MANY_LEVELS]
    named = filter(is_subject_name, table.names if len(table.names) <= _MOST_NAMES_TRIED else ())
    ignored = filter(table.has_words, find_named(options.ignore, table.names))
    for j in sorted(table.positions({*table.other_ids, *varied, *named}).union(ignored)):
        yield Column(table, j)
