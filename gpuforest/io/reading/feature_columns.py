"""Choosing the columns that are features: all that have no other role, or those of a model."""

import re
from dataclasses import replace

import numpy as np

from gpuforest.io.reading.cells import DATE
from gpuforest.io.reading.identifiers import ENOUGH_TO_JUDGE
from gpuforest.io.reading.names import (
    AbsentFeaturesError,
    find_named,
    listing,
    make_unique,
    pair,
    repeated,
    spelling_notes,
)
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable

_EXCEL_DATE = re.compile(rf"{DATE.pattern}|\d\d?-(Mar|Sept?|Oct|Dec)|(Mar|Sep|Oct|Dec)-\d\d")


def feature_columns(table: RawTable, covariates: list[str], options: Options) -> RawTable:
    """The data's features, under distinct names. The `covariates` are already taken care of."""
    # Even if the target came from the sheet, a column of its name in the data is not a feature.
    dropped = set(map(table.find, options.roles.values())) | table.positions(table.other_ids)
    ignored = find_named(options.ignore, table.names)
    unwanted = table.positions(table.annotations if options.features is None else ())
    unwanted -= find_named((*options.keep, *options.categorical), table.names) | dropped | ignored
    table = table.noting("Ignored", table.select(sorted(ignored)).names)
    table = table.noting("Not features, unless named in keep", table.select(sorted(unwanted)).names)
    table = table.without(dropped | ignored | unwanted)
    if not table.names and not covariates:
        raise ValueError(f"{table.source} has no features.")
    if 2 * len(dates := list(filter(_EXCEL_DATE.fullmatch, table.names))) < len(table.names):
        table = table.noting("Names that look like dates, as Excel makes of SEPT2 or MARCH1", dates)
    table = table.noting("Repeated names, numbered .1, .2, ...", repeats := repeated(table.names))
    numbered = replace(table, names=make_unique(table.names)) if repeats else table
    if options.features is None:
        return numbered
    return _match_features(numbered, table.names, covariates, options)


def _match_features(
    table: RawTable, as_written: list[str], covariates: list[str], options: Options
) -> RawTable:
    model = options.features or ()
    features = [name for name in model if name not in covariates]
    pairs = pair(features, table.names)
    absent = [name for i, name in enumerate(features) if i not in pairs]
    if absent and not (options.allow_absent and len(absent) < len(model)):
        raise AbsentFeaturesError(
            f"{table.source} lacks {len(absent):,} of the model's {len(model):,} features: "
            f"{listing(absent)}."
        )
    found = sorted(pairs)
    used = [pairs[i] for i in found]
    if not options.repeats_in_order:
        _check_repeats(table.source, as_written, used)
    table = table.with_notes(*spelling_notes(features, table.names, pairs))
    if unused := table.without(used).names:
        axis = table.axis.capitalize()
        table = table.with_notes(f"{axis}s that the model does not use: {listing(unused, 5)}.")
        if table.id_name is None and table.orientation != "samples-in-columns":
            table = table.with_notes("If one of them holds the sample IDs, name it with id_column.")
    return replace(table.select(used), names=[features[i] for i in found])


def _check_repeats(source: str, names: list[str], used: list[int]) -> None:
    """Refuse repeated names, unless the file clearly has its features in the model's order."""
    if not (in_doubt := set(repeated(names)).intersection(names[j] for j in used)):
        return
    all_used = all(names[j] not in in_doubt for j in np.delete(np.arange(len(names)), used))
    telling = len(used) >= ENOUGH_TO_JUDGE or 2 * len(used) > len(names)
    if not (all_used and telling and used == sorted(used)):
        raise ValueError(
            f"{source} repeats names that the model uses: {listing(sorted(in_doubt))}. Only their "
            "order tells them apart, and the file's features are not the model's in its order. "
            "If the repeats are in the order of the training file, set repeats_in_order."
        )
