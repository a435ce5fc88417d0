"""Typing the feature columns, as numbers and categories."""

from functools import cache

import numpy as np
import pandas as pd

from gpuforest.data.labelled import LabelledMatrix
from gpuforest.io.reading.cells import DATE, EMPTY, MARKER, WORD, is_measurement, is_number
from gpuforest.io.reading.decimals import to_numbers
from gpuforest.io.reading.names import find_named
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import Column, RawTable
from gpuforest.io.reading.spellings import Spellings, TextColumn

_BOOLEANS = {"true": "True", "false": "False"}
# Other markers, such as None or ?, may well be the name of a level.
_MISSING_LEVELS = ("NA", "#N/A", "<NA>", "NaN", "nan")
# So many columns are put into a frame one by one, which spares a copy of its numbers.
_MOST_INSERTED = 32


def typed_features(
    table: RawTable, covariates: list[RawTable], spellings: Spellings, options: Options
) -> pd.DataFrame | LabelledMatrix:
    """The table's columns, and then the covariates, each of which is a table of one column."""
    further = {
        each.names[0]: _frame(each, spellings, options).iloc[:, 0].array for each in covariates
    }
    has_categories = bool(find_named(options.categorical, table.names))
    if table.matrix is not None and table.names and not has_categories:
        return table.labelled(pd.DataFrame(further))
    frame = _frame(table.dense(), spellings, options)
    frame = _inserted(frame, dict(enumerate(further.items(), len(table.names))))
    frame.index = table.ids
    return frame


def _frame(table: RawTable, spellings: Spellings, options: Options) -> pd.DataFrame:
    named = find_named(options.categorical, table.names)
    declared = named if options.features is not None else named | table.positions(table.categories)
    categories, dtype_of = {}, cache(lambda levels: pd.CategoricalDtype(list(levels)))
    for j in sorted(declared.union(np.flatnonzero(table.kinds_present & WORD).tolist())):
        if j not in declared:
            if options.features is not None:
                raise not_a_number(table, j, "but the model takes this feature as one")
            check_not_numeric(table, j)
        cells = _levels(table, j)
        by_name = j in named and options.features is None
        if j not in declared or (options.merge_spellings and not by_name):
            cells = spellings.unify(Column(table, j), cells)
        values = pd.Categorical.from_codes(cells.codes, dtype=dtype_of(cells.levels))
        categories[j] = table.names[j], values
    numeric = table.without(categories)
    frame = pd.DataFrame(to_numbers(numeric, options.decimal), columns=numeric.names, copy=False)
    return _inserted(frame, categories)


def _inserted(frame: pd.DataFrame, columns: dict[int, tuple[str, object]]) -> pd.DataFrame:
    """The frame with further named columns, at these rising positions of the result."""
    if len(columns) <= _MOST_INSERTED:
        for position, (name, values) in columns.items():
            frame.insert(position, name, values)
        return frame
    whole = pd.concat([frame, pd.DataFrame(dict(columns.values()))], axis=1)
    own = np.delete(np.arange(whole.shape[1]), list(columns))
    return whole.iloc[:, np.argsort(np.r_[own, list(columns)])]


def _levels(table: RawTable, j: int) -> TextColumn:
    texts, codes = table.distinct(j)
    kinds = _kinds(table, j, texts, codes).tolist()
    markers = () if table.na == "text" else _MISSING_LEVELS
    given = [
        None if kind == EMPTY or (kind == MARKER and text in markers) else text
        for text, kind in zip(texts, kinds, strict=True)
    ]
    # Excel, R and pandas each have their own case for booleans.
    if all(text.lower() in _BOOLEANS for text in given if text):
        given = [text and _BOOLEANS[text.lower()] for text in given]
    return TextColumn.of(given, codes)


def _kinds(table: RawTable, j: int, texts: list[str], codes: np.ndarray) -> np.ndarray:
    """The kind of cell, such as WORD, that each of a column's distinct `texts` is."""
    kinds = np.empty(len(texts), np.uint8)
    kinds[codes] = table.column_kinds(j)
    return kinds


def not_a_number(table: RawTable, j: int, context: str, advice: str = "") -> ValueError:
    i = int((table.column_kinds(j) == (WORD if table.has_words(j) else MARKER)).argmax())
    if table.axis == "row":
        advice = f" If the column {table.ids[i]!r} is not a sample, name it in ignore.{advice}"
    return ValueError(
        f"{table.place(i, j)}: {table.take([i]).text(j)[0][:80]!r} is not a number, {context}. "
        f"Correct it, or list it in missing.{advice}"
    )


def check_not_numeric(table: RawTable, j: int) -> None:
    """Refuse a column with words that is better explained as damaged numbers, or as dates."""
    kinds, name = table.column_kinds(j), f"the {table.axis} {table.names[j]!r}"
    advice = f" If {name} holds categories, name it in categorical."
    texts, codes = table.distinct(j)
    own = _kinds(table, j, texts, codes)
    levels = [texts[k] for k in np.flatnonzero(own == WORD)]
    if is_number(kinds).sum() >= (kinds == WORD).sum() or is_number(own).sum() >= len(levels):
        raise not_a_number(table, j, f"unlike other values of {name}", advice)
    if 2 * sum(map(is_measurement, levels)) > len(levels):
        raise not_a_number(table, j, "though it looks like a quantity", advice)
    if all(map(DATE.fullmatch, levels)):
        raise ValueError(
            f"{table.place(int((kinds == WORD).argmax()), j)}: {levels[0]!r} is a date. "
            f"Turn {name} into numbers, or name it in ignore or in categorical."
        )
