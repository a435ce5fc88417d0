"""Reading the columns of the target, the groups and the batches, and deciding the task."""

import numpy as np
import pandas as pd

from gpuforest.data.vectors import MOST_NUMBERED_CLASSES, few_enough_for_classes
from gpuforest.io.reading.cells import EMPTY, MARKER, WORD, is_number, matches
from gpuforest.io.reading.decimals import to_numbers
from gpuforest.io.reading.features import check_not_numeric, not_a_number
from gpuforest.io.reading.names import QUANTITY, find_named, fold, listing
from gpuforest.io.reading.options import Options, TaskName
from gpuforest.io.reading.raw_table import Column
from gpuforest.io.reading.spellings import Spellings, TextColumn

_SET_TASK = "Set task to 'classification' or 'regression'."


def unlabelled(column: Column) -> np.ndarray:
    """Which samples have no value. NA is missing among numbers, but may be a class among words."""
    table, j = column
    kinds = table.column_kinds(j)
    absent = kinds == EMPTY
    if is_number(kinds).any() and not (kinds == WORD).any() and table.na != "text":
        return absent | (kinds == MARKER)
    spellings = ["#N/A", "NA"] if table.na == "missing" else ["#N/A"]
    marked = np.flatnonzero(kinds == MARKER)
    absent[marked] = np.isin(table.take(marked).text(j), spellings)
    return absent


def read_numbers(column: Column, needed_for: str, options: Options) -> np.ndarray:
    table, j = column
    if not is_number(table.column_kinds(j)).all():
        raise not_a_number(table, j, f"as {needed_for} needs")
    return to_numbers(table.select([j]), options.decimal)[:, 0].astype(np.float64)


def read_target(
    column: Column, spellings: Spellings, options: Options
) -> tuple[pd.Series, TaskName]:
    table, j = column
    kinds, name = table.column_kinds(j), column.name
    declared = bool(find_named(options.categorical, [name])) or name in table.categories
    if options.task == "regression" or (
        is_number(kinds).all() and not matches(table.arrow_text(j).unique(), r"^0\d").any()
    ):
        values = read_numbers(column, "regression", options)
        whole = bool(
            (values == np.round(values)).all() and max(-values.min(), values.max()) < 2**53
        )
        task = options.task or ("classification" if declared else _task(column, values, whole))
        if task == "regression":
            return pd.Series(values, name=name, copy=False), task
        if whole:
            return pd.Series(values.astype(np.int64), name=name, copy=False), task
    classes = read_labels(column, spellings, options)
    if not declared and options.task is None:
        if (kinds == WORD).any():
            check_not_numeric(table, j)
        elif classes.nunique() > MOST_NUMBERED_CLASSES:
            raise ValueError(
                f"{table.source}: the target {name!r} may hold codes or quantities. {_SET_TASK}"
            )
    return classes, "classification"


def _task(column: Column, values: np.ndarray, whole: bool) -> TaskName:
    """A few whole numbers are classes, unless they may be days, doses or the like."""
    if not whole or not few_enough_for_classes(len(distinct := pd.unique(values)), len(values)):
        return "regression"
    is_quantity = np.ptp(distinct) > MOST_NUMBERED_CLASSES or QUANTITY.fullmatch(fold(column.name))
    if len(distinct) > 2 and is_quantity:
        shown = listing(np.sort(distinct).astype(int).tolist()).replace("'", "")
        raise ValueError(
            f"{column.table.source}: the target {column.name!r} has the values {shown}, which may "
            f"be classes or a quantity. {_SET_TASK}"
        )
    return "classification"


def read_labels(column: Column, spellings: Spellings, options: Options) -> pd.Series:
    """The column as text. It must have a value for every sample."""
    cells = TextColumn.of(*column.table.distinct(column.j))
    if not find_named(options.categorical, [column.name]):
        cells = spellings.unify(column, cells)
    return pd.Series(pd.Index(cells.levels).take(cells.codes), name=column.name)
