"""Which columns of a table with a row per sample identify the samples."""

import re
from dataclasses import replace
from enum import IntEnum, auto

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuforest.io.reading.cells import EMPTY, WORD, is_measurement, matches
from gpuforest.io.reading.names import find_named, fold, listing
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable

#: What R, readr and pandas call the row numbers of a file that they read and write again.
GENERATED_HEADING = re.compile(r"|X(\.\d+)?|\.\.\.\d+|Unnamed: \d+(\.\d+)*|level_\d|index")
# These match headings as `names.fold` gives them: in lower case, with spaces for _ . and -.
_COUNTER = re.compile(r"x|v1|1|#|index|row|no|nr|obs|order|case|record")
_SAMPLE_ID = re.compile(r"|unnamed: 0|row ?names?|id|sample ?(id|name)s?|geo accession")
SUBJECT = "patient|subject|subj|participant|donor|person|individual|animal|mouse|rat"
_SERIAL = "(id|no|nr|num|number|#)"
_SUBJECT_ID = re.compile(rf"({SUBJECT}) ?{_SERIAL}|usubjid|mrn")
_ANY_ID = re.compile(
    rf"{_SAMPLE_ID.pattern}|{_SUBJECT_ID.pattern}|{SUBJECT}|samples?|specimen|name|barcode|array"
    rf"|accession|identifier|uuid|pid|eid|.+ id|id \D.*"
    rf"|(sample|specimen|case|record|row|study|serial) ?{_SERIAL}"
)
# No heading above is like these, which spares trying each pattern on a million probes.
_GENE_LIKE = r"(?i)^[a-z]{2,8}_?\d{2,}(_[a-z0-9]|\.\d+)?$"
# A column such as `donor` with fewer distinct codes than this may be a category, not IDs.
_MANY_SUBJECTS = 6
#: With fewer samples than this, a real feature's values may all differ by chance, as IDs do.
ENOUGH_TO_JUDGE = 10


class IdKind(IntEnum):
    """The kinds of ID column, from the best choice for the samples' IDs to one that is none."""

    NAMED = auto()  # as the samples' IDs
    DISTINCT = auto()
    ROW_NUMBERS = auto()
    SHARED = auto()  # by several samples, as a patient's number is


def is_id_name(name: str) -> bool:
    return bool(_ANY_ID.fullmatch(fold(name)) or re.fullmatch(r".*[a-z]I[dD]", name))


def holds_serials(table: RawTable, j: int) -> bool:
    """Whether a column's cells are whole numbers that are unpadded and all different."""
    return bool(matches(table.arrow_text(j), r"^(0|[1-9]\d*)$").all()) and table.is_distinct(j)


def has_generated_numbers(table: RawTable, j: int) -> bool:
    return bool(GENERATED_HEADING.fullmatch(table.names[j])) and holds_serials(table, j)


def counts_rows(table: RawTable, j: int) -> bool:
    """Whether a column numbers the rows, of which some may since have been moved or removed."""
    name = table.names[j]
    if not (GENERATED_HEADING.fullmatch(name) or _COUNTER.fullmatch(fold(name))):
        return False
    slack = 2 if len(table) >= ENOUGH_TO_JUDGE else 1
    return holds_serials(table, j) and table.column_numbers(j).max() <= slack * len(table)


def id_columns(table: RawTable, options: Options) -> dict[int, IdKind]:
    """Every column that identifies samples, the best choice for their IDs first."""
    features = *options.covariates, *options.keep, *(options.features or options.categorical)
    not_ids = find_named((*options.roles.values(), *features), table.names)
    not_ids |= table.positions(table.annotations)
    may_be_ids = (table.kinds_present & WORD > 0) | ~matches(pa.array(table.names), _GENE_LIKE)
    tried = set(np.flatnonzero(may_be_ids).tolist())
    tried |= table.positions({table.id_name, *table.other_ids})
    found = [(kind, j) for j in tried - not_ids if (kind := _kind(table, j))]
    return {j: kind for kind, j in sorted(found)}


def _kind(table: RawTable, j: int) -> IdKind | None:
    name, has_words = table.names[j], table.kinds_present[j] & WORD > 0
    if _are_row_numbers(table, j):
        return IdKind.ROW_NUMBERS
    if name == table.id_name:
        return IdKind.NAMED
    is_named = name in table.other_ids or is_id_name(name)
    if not (is_named or has_words):
        return None
    key, (values, codes) = fold(name), table.distinct(j)
    given = list(filter(None, values))
    by_values = IdKind.DISTINCT if len(given) == len(table) else IdKind.SHARED
    # With no heading, numbers may be the row numbers of several tables, one below the other.
    if name in table.other_ids or _names_subjects(key, given) or not (name or has_words):
        return by_values
    if _SAMPLE_ID.fullmatch(key) or (key == "sample" and 2 * len(values) > len(table)):
        return IdKind.NAMED
    if not has_words:
        n_given = np.count_nonzero(table.column_kinds(j) != EMPTY)
        return by_values if len(given) == n_given > 0 and all(map(str.isdecimal, given)) else None
    if len(values) < 0.9 * len(table) or not (is_named or j == 0 or len(table) >= ENOUGH_TO_JUDGE):
        return None
    # Measurements with a unit or a stray word are distinct too. They are refused later, as numbers.
    if not is_named and np.mean([is_measurement(values[k]) for k in codes[:1000]]) >= 0.5:
        return None
    return IdKind.DISTINCT if j == 0 else by_values


def _are_row_numbers(table: RawTable, j: int) -> bool:
    """As `counts_rows`, but also true for a few rows that were taken from a far longer table."""
    name = table.names[j]
    is_coordinate = name == "X" and "Y" in table.names
    are_enough = name != "" and not is_coordinate and len(table) >= ENOUGH_TO_JUDGE
    are_generated = are_enough and has_generated_numbers(table, j)
    return len(table.names) > 2 and (are_generated or counts_rows(table, j))


def _names_subjects(key: str, values: list[str]) -> bool:
    """Whether a column is headed `patient_id`, or `patient` above many codes such as 17 or P17."""
    if re.fullmatch(SUBJECT, key) and len(values) >= _MANY_SUBJECTS:
        return all(re.fullmatch(r"\d+|[^\W\d].*\d.*", value) for value in values)
    return bool(_SUBJECT_ID.fullmatch(key))


def index_by_id(table: RawTable, chosen: int | None, options: Options) -> RawTable:
    """The table with `ids`, from the column `chosen` or the best one, and with its `other_ids`."""
    ignored = find_named(options.ignore, table.names)
    found = {j: kind for j, kind in id_columns(table, options).items() if j not in ignored}
    if chosen is None:
        chosen = next((j for j, kind in found.items() if kind != IdKind.SHARED), None)
    others = [j for j in found if j != chosen]
    unnamed = [j for j in others if not table.names[j] and found[j] == IdKind.ROW_NUMBERS]
    if unnamed:
        table = table.with_notes("The row numbers are not a feature.")
    if chosen is None:
        numbers = pa.array(np.arange(1, len(table) + 1)).cast(pa.large_string())
        table = replace(table, ids=pd.Index(numbers.to_pandas()), id_name=None)
    else:
        table = with_ids(table, chosen)
    table = replace(
        table, other_ids=frozenset(table.names[j] for j in others), orientation="samples-in-rows"
    )
    return table.without({chosen, *unnamed} - {table.find(options.group)})


def with_ids(table: RawTable, j: int) -> RawTable:
    """The table with column `j` as its `ids`. Every row must have an ID of its own."""
    if (empty := table.column_kinds(j) == EMPTY).any():
        raise ValueError(f"{table.place(int(empty.argmax()), j)}: the sample has no ID.")
    ids = pd.Index(table.arrow_text(j).to_pandas(), name=table.names[j] or None)
    if (again := ids.duplicated()).any():
        raise ValueError(
            f"{table.place(int(again.argmax()), j)}: sample IDs are repeated: "
            f"{listing(ids[again].unique())}. If the column marks related samples, name it as the "
            "group; otherwise correct or ignore it."
        )
    return replace(table, ids=ids, id_name=table.names[j])
