"""Gene symbols, which are kept beside the features' own names for the results."""

import re

import numpy as np
import pandas as pd

from gpuforest.io.reading.cells import WORD
from gpuforest.io.reading.names import find_named
from gpuforest.io.reading.raw_table import RawTable

#: The heading of gene symbols, as it is written. GCT's "Description" often holds them too.
SYMBOL_COLUMN = re.compile(
    r"(?i)((pr.)?(gene|hgnc|hugo|mgi).?)?symbols?|(external.)?(gene|feature).?(short.)?names?|genes?"
)
_LONGEST_SYMBOL = 30


def find_symbols(annotations: RawTable) -> pd.Series | None:
    """`RawTable.symbols`, if one of the columns that describe the genes has them."""
    named = [j for j, name in enumerate(annotations.names) if SYMBOL_COLUMN.fullmatch(name)]
    for j in [*named, *find_named(["description"], annotations.names)]:
        words = np.flatnonzero(annotations.column_kinds(j) == WORD)
        symbols = pd.Series(annotations.take(words).text(j), annotations.rows[words])
        if len(words) and symbols.str.len().median() <= _LONGEST_SYMBOL:
            return symbols
    return None


def symbols_of(table: RawTable, features: pd.Index) -> pd.Series | None:
    """`Dataset.symbols`. The `features` are the table's columns, and then any covariates."""
    if table.symbols is None:
        return None
    symbols = table.symbols.reindex(table.columns).set_axis(features[: len(table.names)])
    symbols = symbols.where((symbols != "") & (symbols != symbols.index)).rename("symbol")
    return None if symbols.isna().all() else symbols.reindex(features)
