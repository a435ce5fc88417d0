"""Making a `Table` of X: learning its schema when fitting, or matching one when predicting."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain, compress, repeat
from typing import Any, cast

import numpy as np

from gpuforest.data.cells import CellError, look_up
from gpuforest.data.columns import label_schema, match_columns
from gpuforest.data.containers import open_source
from gpuforest.data.device import array_module, to_host, using_device
from gpuforest.data.levels import same_levels
from gpuforest.data.schema import Level, Schema, level_order, listed
from gpuforest.data.sources import Source
from gpuforest.data.table import MISSING_LEVEL, Table, row_positions
from gpuforest.data.text import holds_categories

_FEW_ROWS = 4  # Up to this many rows, labels are looked up one by one.
# From these many rows, categorical columns are worth a thread each. Learning holds the GIL longer.
_MANY_ROWS, _MANY_TRAINING_ROWS = 20_000, 100_000


def learn_table(
    X: Any,
    categorical_features: Any = None,
    rows: Any = None,
    map_: Callable[..., Iterable[Any]] = map,
) -> Table:
    """Read training data.

    Columns of categories or text are categorical; `categorical_features` (names, positions or a
    mask) adds others. `rows` picks a subset, as `Table.take` does. `map_` may spread the
    categorical columns over threads.
    """
    source = open_source(X)
    xp, n_rows = array_module(source.on_device), source.shape[0]
    named = label_schema(source)
    if rows is not None:
        rows = row_positions(rows, n_rows)
    if categorical_features is None and not source.special.any():
        return Table(source, named, None, rows)

    categorical = source.categorical | column_mask(
        "categorical_features", categorical_features, named
    )
    for column in np.flatnonzero(source.textual & ~categorical).tolist():
        try:
            categorical[column] = holds_categories(source.column(column), named.labels[column])
        except CellError as error:
            raise error.located(source.place(error.position, named.labels[column])) from None

    columns = np.flatnonzero(categorical).tolist()
    shape = len(columns), n_rows if rows is None else len(rows)

    def learn_levels(position: int) -> tuple[Level, ...]:
        """Find one categorical column's levels, and write its level numbers in `codes`."""
        labels, cells = _factorize(source, columns[position], named.labels[columns[position]])
        if rows is not None:
            cells = cells[xp.asarray(rows)]
        seen = sorted(set(_present(labels, cells, xp)), key=level_order)
        # The schema below refuses a column whose numbers would not fit.
        if codes is not None and len(seen) < MISSING_LEVEL:
            numbers = {level: number for number, level in enumerate(seen)}
            codes[position] = _renumber(labels, cells, numbers, xp)
        return tuple(seen)

    many = len(columns) > 1 and n_rows >= _MANY_TRAINING_ROWS and not source.on_device
    with using_device(source.device):
        codes = xp.empty(shape, np.uint16) if columns else None
        found = (map_ if many else map)(learn_levels, range(len(columns)))
        levels = dict(zip(columns, found, strict=True))
    dates = tuple(np.flatnonzero(source.dates & ~categorical).tolist())
    return Table(source, replace(named, levels=levels, dates=dates), codes, rows)


def conform_table(
    X: Any,
    schema: Schema,
    estimator_name: str,
    weight: np.ndarray | None = None,
    map_: Callable[..., Iterable[Any]] = map,
) -> Table:
    """Read data to predict on, with the training columns in the training order.

    A row whose `weight` is 0 may have an unseen category with no warning. `map_` may spread the
    categorical columns over threads.
    """
    source = open_source(X)
    columns = match_columns(source, schema, estimator_name)
    if not schema.levels:
        return Table(source, schema, None, columns=columns)

    xp, n_rows, categorical = array_module(source.on_device), source.shape[0], sorted(schema.levels)
    few = n_rows <= _FEW_ROWS and not source.on_device
    many = n_rows >= _MANY_ROWS and not source.on_device

    def number_levels(position: int) -> str | None:
        """Write one column's level numbers in `codes`. Returns text that lists unseen labels."""
        column = categorical[position]
        label, numbers = schema.labels[column], schema.level_numbers[column]
        given = column if columns is None else int(columns[column])
        if few and (found := look_up(source.column(given), numbers, MISSING_LEVEL)):
            codes[position] = found
            return None
        labels, cells = _factorize(source, given, label)
        if unknown := set(labels).difference(numbers):
            same = same_levels(unknown, numbers)
            labels, unknown = [same.get(each, each) for each in labels], unknown.difference(same)
        codes[position] = _renumber(labels, cells, numbers, xp)
        if not unknown:
            return None
        if weight is not None:
            cells = cells[xp.asarray(np.flatnonzero(weight))]
        new = [each for each in _present(labels, cells, xp) if each not in numbers]
        return f"{listed(sorted(new, key=level_order))} in column {label!r}" if new else None

    with using_device(source.device):
        codes = xp.empty((len(categorical), n_rows), np.uint16)
        unseen = list(filter(None, (map_ if many else map)(number_levels, range(len(codes)))))
    if unseen:
        more = f"; and others in {len(unseen) - 10:,} more columns" if len(unseen) > 10 else ""
        warnings.warn(
            "Categories not seen in training are treated as missing: "
            f"{'; '.join(unseen[:10])}{more}.",
            stacklevel=2,
        )
    return Table(source, schema, codes, columns=columns)


def column_mask(name: str, features: Any, schema: Schema) -> np.ndarray:
    """A mask of the columns that the parameter `name` gives by names, positions or a mask."""
    mask = np.zeros(schema.n_features, bool)
    if features is None:
        return mask
    if isinstance(features, str | bytes) or not isinstance(features, Iterable):
        raise ValueError(
            f"{name} must be None or a list of names, positions or booleans, not {features!r}."
        )
    if isinstance(features, Mapping) or (schema.names and hasattr(features, "keys")):
        labelled = dict(cast(Any, features).items())  # a mask with names, or else a list
        is_mask = all(isinstance(value, bool | np.bool_) for value in labelled.values())
        features = [key for key in labelled if labelled[key]] if is_mask else labelled.values()
    features = list(to_host(features))
    if features and all(isinstance(feature, bool | np.bool_) for feature in features):
        if len(features) != schema.n_features:
            raise ValueError(
                f"{name} is a mask of {len(features)} entries, but X has "
                f"{schema.n_features} columns."
            )
        return np.array(features)
    for feature in features:
        if (column := schema.find(feature)) is None:
            raise ValueError(
                f"{name} lists {feature!r}, which is neither the name nor the "
                f"position of one of the {schema.n_features} columns of X."
            )
        mask[column] = True
    return mask


def _factorize(source: Source, column: int, label: str) -> tuple[list[Level], Any]:
    """The column's labels, and its cells as positions among them, in the type that indexes."""
    try:
        labels, cells = source.factorize(int(column))
    except CellError as error:
        raise error.located(source.place(error.position, label)) from None
    return labels, cells.astype(np.intp, copy=False)


def _present(labels: list[Level], cells: Any, xp: Any) -> Iterable[Level]:
    """The labels that some cell has."""
    is_present = xp.zeros(len(labels) + 1, bool)  # the last is for a missing cell, -1
    is_present[cells] = True
    return compress(labels, is_present.tolist())


def _renumber(labels: list[Level], cells: Any, numbers: dict[Level, int], xp: Any) -> Any:
    # The last entry is where a missing cell, -1, lands.
    lookup = chain(map(numbers.get, labels, repeat(MISSING_LEVEL)), [MISSING_LEVEL])
    return xp.asarray(np.fromiter(lookup, np.uint16, len(labels) + 1)).take(cells)
