"""The cells of a file in flat arrays: the kind of each, its value as a number, and its text."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# The kinds of cell, a bit each. A MARKER, such as NA, usually means missing. PLAIN is a number like
# -1234.5. LOCAL is one like −1.234,5, whose value depends on the decimal mark. WORD is other text.
EMPTY, MARKER, PLAIN, LOCAL, WORD = (1 << bit for bit in range(5))
NUMBER = PLAIN | LOCAL

MARKERS = ("na", "n/a", "nan", "-nan", "null", "#n/a", "<na>", "?", ".")
PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
GROUPING = " '’\u00a0\u202f\u2009"
LOCAL_NUMBER = (
    rf"^[+\-−]?([0-9]{{1,3}}([.,{GROUPING}][0-9]{{3}})+|[0-9]+)([.,][0-9]+)?([eE][+\-−]?[0-9]+)?$"
)
DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([T ]\d.*)?")
_MEASUREMENT = re.compile(
    r"[-+−–(<>≤≥~$€£' ]{0,4}(?:[\d.,]*\d[\d'’\s]*(?:[.,]\d*)?(?:[eE][-+]?\d+)?|[Ii]nf(?:inity)?)"
    r"\s?(?P<unit>[-%)€$£*]?|[^\W\d_°]{1,6}(?:/\w{1,4})?|°[CF]?)"
)

#: Large arrays are worked on in blocks of this many cells, so that temporary ones stay small.
BLOCK_CELLS = 2**18


class RawCells(NamedTuple):
    #: Gives the text at some positions. Among columns of text, a stored number gives a null.
    text: Callable[[np.ndarray], pa.Array]
    kinds: np.ndarray
    numbers: np.ndarray  # NaN unless the cell is PLAIN.

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, missing: Sequence[str] | None = None) -> Self:
        """Take over an array of floats. Those in `missing` become NaN."""
        blank_out(numbers, missing)
        kinds = np.full(len(numbers), PLAIN, np.uint8)
        kinds[np.isnan(numbers)] = EMPTY

        def text(positions: np.ndarray) -> pa.Array:
            return pa.array(map(number_text, numbers[positions].tolist()), pa.large_string())

        return cls(text, kinds, numbers)

    @classmethod
    def from_text(cls, text: pa.Array, missing: Sequence[str] | None) -> Self:
        """Classify trimmed cells. Those in `missing` are EMPTY, and then no cell is a MARKER."""
        numbers = _plain_numbers(text)
        for value in numbers_among(missing):
            same = np.flatnonzero(numbers == value)
            numbers[same[among(text.take(same), missing or ())]] = np.nan
        kinds = np.full(len(text), PLAIN, np.uint8)
        if len(others := np.flatnonzero(np.isnan(numbers))):
            coded = text.take(others).dictionary_encode()
            rest = coded.dictionary
            own = np.where(matches(rest, LOCAL_NUMBER), LOCAL, WORD)
            if missing is None:
                own[among(pc.utf8_lower(rest), MARKERS)] = MARKER
            own[among(rest, ["", *(missing or ())])] = EMPTY
            kinds[others] = own[coded.indices.to_numpy()]
        return cls(text.take, kinds, numbers)

    @classmethod
    def from_columns(cls, columns: Sequence[Any], missing: Sequence[str] | None) -> Self:
        """Arrays of floats, and lists or Arrow arrays of text, one after another."""
        columns = [
            c
            if isinstance(c, np.ndarray)
            else pc.utf8_trim_whitespace(pa.array(c, pa.large_string()))
            for c in columns
        ]
        parts = [
            cls.from_numbers(np.concatenate(list(run)), missing)
            if is_numeric
            else cls.from_text(pa.concat_arrays(list(run)), missing)
            for is_numeric, run in groupby(columns, lambda column: isinstance(column, np.ndarray))
        ]
        if len(parts) == 1:
            return parts[0]
        nulls = pa.nulls(len(columns[0]), pa.large_string())
        text = pa.concat_arrays([nulls if isinstance(c, np.ndarray) else c for c in columns])
        kinds = np.concatenate([part.kinds for part in parts])
        return cls(text.take, kinds, np.concatenate([part.numbers for part in parts]))

    def blank(self, chosen: np.ndarray) -> None:
        """Make some cells EMPTY, given as positions or as a mask."""
        self.kinds[chosen], self.numbers[chosen] = EMPTY, np.nan


def _plain_numbers(text: pa.Array) -> np.ndarray:
    """The value of each cell that matches PLAIN_NUMBER, and otherwise NaN."""
    _, offsets, content = text.buffers()
    edges = np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1] if len(text) else None
    if edges is None or edges[0] == edges[-1]:
        return np.full(len(text), np.nan)
    # Converting is quicker than matching, so it is tried first on cells that look numeric.
    letters = np.frombuffer(content, np.uint8)
    first, last = letters.take(edges[:-1], mode="clip"), letters.take(edges[1:] - 1, mode="clip")
    opens = (first >= ord("+")) & (first <= ord("9")) & (edges[1:] > edges[:-1])
    likely = opens & (last >= ord("0")) & (last <= ord("9"))
    valid = None if likely.all() else pa.py_buffer(np.packbits(likely, bitorder="little"))
    tried = pa.Array.from_buffers(text.type, len(text), [valid, pa.py_buffer(edges), content])
    try:
        tried[:1000].cast(pa.float64())  # A failing cast is slow, so try a few cells first.
        values = tried.cast(pa.float64()).buffers()[1]
        numbers = np.frombuffer(values, np.float64, len(text))
        numbers[~likely] = np.nan
        opens &= ~likely
    except pa.ArrowInvalid:
        numbers = np.full(len(text), np.nan)
    if opens.any():
        opens[opens] = matches(text.filter(opens), PLAIN_NUMBER)
        numbers[opens] = text.filter(opens).cast(pa.float64())
    return numbers


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))


def among(text: pa.Array, values: Sequence[str]) -> np.ndarray:
    return np.asarray(pc.is_in(text, pa.array(values, pa.large_string())))


def is_number(kinds: np.ndarray) -> np.ndarray:
    return kinds & NUMBER > 0


def is_measurement(value: str) -> bool:
    """Whether text is a number with a sign, bracket or unit that keeps it from being read."""
    found = _MEASUREMENT.fullmatch(value) if len(value) < 40 else None
    # 12a and 3rd are names. 12 g, 12kg and 1.5x are quantities.
    return bool(
        found
        and found["unit"] not in ("st", "nd", "rd", "th")
        and not re.fullmatch(r"\d+([A-Za-z]|[A-Z]+)", value)
    )


def number_text(value: float) -> str:
    return "" if value != value else repr(value).removesuffix(".0")


def numbers_among(texts: Sequence[str] | None) -> list[float]:
    return [float(text) for text in texts or () if re.match(PLAIN_NUMBER, text)]


def blank_out(numbers: np.ndarray, missing: Sequence[str] | None) -> None:
    """Put NaN in place of the stored numbers that `missing` lists."""
    for value in numbers_among(missing):
        numbers[numbers == value] = np.nan


def has_infinity(numbers: np.ndarray) -> bool:
    """For a vector or a matrix, in any order of storage."""
    numbers = numbers if numbers.strides[0] >= numbers.strides[-1] else numbers.T
    step = max(1, BLOCK_CELLS * len(numbers) // max(numbers.size, 1))
    return any(
        np.isinf(numbers[start : start + step]).any() for start in range(0, len(numbers), step)
    )
