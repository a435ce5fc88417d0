"""Sorting the columns into target, groups and features, and building the `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpuforest.io.reading.cells import MARKER
from gpuforest.io.reading.covariates import split_covariates
from gpuforest.io.reading.dataset import Dataset
from gpuforest.io.reading.feature_columns import feature_columns
from gpuforest.io.reading.features import typed_features
from gpuforest.io.reading.files import extension
from gpuforest.io.reading.name_checks import check_effects
from gpuforest.io.reading.names import listing, repeated
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable
from gpuforest.io.reading.safeguards import without_leaks
from gpuforest.io.reading.samples import Samples, load_samples
from gpuforest.io.reading.spellings import Spellings
from gpuforest.io.reading.subjects import shared_values_note
from gpuforest.io.reading.survival import read_survival
from gpuforest.io.reading.symbols import symbols_of
from gpuforest.io.reading.target import read_labels, read_target, unlabelled


class DatasetReader:
    """Reads a data file and its sample sheet once, then gives a `Dataset` for any of `targets`."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        samples: str | os.PathLike[str] | None,
        targets: Sequence[str],
        options: Options,
    ) -> None:
        sheet = None if samples is None else Path(samples)
        self._targets, self._options = targets, replace(options, target=next(iter(targets), None))
        self._loaded = load_samples(Path(path), sheet, targets, self._options)
        self._is_cls = sheet is not None and extension(sheet) == ".cls"
        self.n_samples = len(self._loaded.table)

    def dataset(self, target: str | None) -> Dataset:
        """The data for one target. None of the targets is a feature for another."""
        if target is None and self._is_cls and self._options.time is None:
            target = self._loaded.sheets[0].names[0]
        table = self._loaded.table
        others = [name for name in self._targets if name != target and table.find(name) is not None]
        options = replace(self._options, target=target)
        check_effects(table, self._loaded.sheets, options, self._targets)
        options = replace(options, ignore=(*options.ignore, *others))
        loaded = _labelled(self._loaded, options)
        data = _assemble(loaded, options)
        return data if data.y is None else without_leaks(data, loaded, options)


def _labelled(loaded: Samples, options: Options) -> Samples:
    """The samples that have a target. Any other is refused, unless the user would drop it."""
    for role, name in options.roles.items():
        column = loaded.locate(role, name)
        absent, is_outcome = unlabelled(column), role not in ("group", "batch")
        if role in ("time", "event"):
            absent |= column.table.column_kinds(column.j) == MARKER
        if not absent.any():
            continue
        place = column.table.place(int(absent.argmax()), column.j)
        if not is_outcome:
            raise ValueError(f"{place}: the sample has no {role}.")
        lacking = listing(loaded.table.ids[absent])
        if not options.drop_unlabelled or absent.all():
            raise ValueError(
                f"{place}: the {role} is missing for the samples {lacking}. "
                "Fill it in, or set drop_unlabelled to go on without them."
            )
        loaded = loaded.take(
            np.flatnonzero(~absent), f"Left out, having no {role} value: {lacking}."
        )
    if not len(loaded.table):
        raise ValueError(f"{loaded.table.source} has no samples left.")
    return loaded


def _assemble(loaded: Samples, options: Options) -> Dataset:
    roles = {role: loaded.locate(role, name) for role, name in options.roles.items()}
    table, covariates = split_covariates(loaded, options)
    covariate_names = [each.names[0] for each in covariates]
    table = feature_columns(table, covariate_names, options)
    set_aside, notes = _other_ids(loaded.table, options)
    spellings, notes = Spellings(options), [*table.notes, *notes]
    X = typed_features(table, covariates, spellings, options)
    y = task = None
    if "target" in roles:
        y, task = read_target(roles["target"], spellings, options)
        if markers := sorted(set(y[roles["target"].table.column_kinds(0) == MARKER])):
            notes.append(f"Kept as classes, not taken as missing: {listing(markers)}.")
    elif "time" in roles:
        y, more = read_survival(roles["time"], roles["event"], options)
        task, notes = "survival", notes + more
    groups, batches = (
        read_labels(roles[role], spellings, options).set_axis(X.index) if role in roles else None
        for role in ("group", "batch")
    )
    return Dataset(
        X,
        None if y is None else y.set_axis(X.index),
        groups,
        task,
        table.source,
        table.orientation or "samples-in-rows",
        table.id_name,
        (*notes, *spellings.settle(), *(note for sheet in loaded.sheets for note in sheet.notes)),
        set_aside,
        batches=batches,
        covariates=tuple(covariate_names),
        symbols=symbols_of(table, X.columns),
        target_names=tuple(roles[role].name for role in roles if role not in ("group", "batch")),
        ignored_columns=loaded.ignored_columns,
    )


def _other_ids(table: RawTable, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The further columns of IDs, and notes on them."""
    columns = sorted(table.positions(table.other_ids.difference(options.outcomes)))
    texts = {table.names[j] or "row_names": table.text(j) for j in columns}
    notes = [f"Not features, since they identify samples: {listing(texts)}."] if texts else []
    if options.group is None and options.features is None and not options.no_group:
        shared = (name for name, cells in texts.items() if repeated(list(filter(None, cells))))
        notes += map(shared_values_note, shared)
    return pd.DataFrame(texts, table.ids), notes
