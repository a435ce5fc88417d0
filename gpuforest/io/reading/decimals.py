"""Turning cells into numbers, which means deciding whether "1,234" has a decimal comma."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.io.reading.cells import GROUPING, LOCAL, NUMBER, has_infinity, is_number, matches
from gpuforest.io.reading.options import Decimal
from gpuforest.io.reading.raw_table import RawTable

_THOUSANDS: dict[Decimal, Decimal] = {".": ",", ",": "."}


def to_numbers(table: RawTable, decimal: Decimal | None) -> np.ndarray:
    """A matrix of floats, with NaN where a cell is not a number. It may be a view of the cells."""
    values = table.gather(table.cells.numbers)
    in_doubt = decimal == "," or (decimal is None and table.semicolons)
    written = LOCAL if table.stores_numbers else NUMBER  # the kinds that a mark can apply to
    if (table.kinds_present & (written if in_doubt else LOCAL)).any():
        chosen, values = table.gather(table.cells.kinds) & written > 0, values.copy()
        values[chosen] = _convert(table, (table.rows[:, None] + table.columns)[chosen], decimal)
    if has_infinity(values):
        place = table.place(*np.argwhere(np.isinf(values))[0])
        raise ValueError(f"{place}: the number is infinite.")
    return values


def _convert(table: RawTable, positions: np.ndarray, decimal: Decimal | None) -> np.ndarray:
    """The values of the cells at `positions`. Each distinct text is looked at once."""
    cells = table.cells.text(positions)
    coded = cells.dictionary_encode()
    codes, text = coded.indices.to_numpy(), pc.replace_substring(coded.dictionary, "−", "-")
    if matches(text, f"[{GROUPING}]").any():
        text = pc.replace_substring_regex(text, f"[{GROUPING}]", "")

    def first(chosen: np.ndarray) -> str:
        k = int(chosen[codes].argmax())
        return f"{table.locate(int(positions[k]))}: {cells[k].as_py()!r}"

    valid, has_marks = _validity(text), matches(text, "[.,]")
    votes = _votes(valid, np.bincount(codes))
    if len(table.names) == 1 and decimal is None and has_marks.any() and not any(votes.values()):
        # A target's "1,234" is settled by a feature's "0,5".
        others = table.cells.text(np.flatnonzero(is_number(table.cells.kinds))).drop_null()
        votes = _votes(_validity(others), np.ones(len(others)))
    mark: Decimal = decimal or ("," if votes[","] > votes["."] else ".")
    if not valid[mark].all():
        raise ValueError(
            f"{first(~valid[mark])} is not a number where the decimal mark is {mark!r}. "
            f"Correct it, or name its {table.axis} in categorical."
        )
    if decimal is None:
        grouped = matches(text, f"[{_THOUSANDS[mark]}]")
        doubtful = valid[_THOUSANDS[mark]] & has_marks
        if votes[mark] or not (table.semicolons or grouped.any()):
            # Next to 5.6, 1,234 may be a typing error, unless a cell like 1,234.5 shows grouping.
            doubtful = doubtful & grouped & ~(grouped & ~doubtful).any()
        if doubtful.any():
            raise ValueError(
                f"{first(doubtful)} may have decimals or grouped thousands. "
                "Set decimal to '.' or ','."
            )
    text = pc.replace_substring(pc.replace_substring(text, _THOUSANDS[mark], ""), mark, ".")
    return np.asarray(pc.cast(text, pa.float64()))[codes]


def _validity(text: pa.Array) -> dict[Decimal, np.ndarray]:
    """For each decimal mark, which cells are numbers under it."""
    number = r"^[+-]?([1-9]\d{0,2}([%s]\d{3})+|\d*)([%s]\d*)?([eE][+-]?\d+)?$"
    return {mark: matches(text, number % (other, mark)) for mark, other in _THOUSANDS.items()}


def _votes(valid: dict[Decimal, np.ndarray], counts: np.ndarray) -> dict[Decimal, int]:
    """Cells that are numbers under one mark alone are the evidence for it."""
    return {mark: counts[valid[mark] & ~valid[other]].sum() for mark, other in _THOUSANDS.items()}
