"""Columns of text as levels, and levels that differ only in letter case or typing."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuforest.io.reading.names import listing
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import Column

_SHOWN = 12


class TextColumn(NamedTuple):
    """A column of text, as its distinct values and each cell's position among them."""

    levels: tuple[str, ...]  # sorted
    codes: np.ndarray  # −1 where the cell is missing

    @classmethod
    def of(cls, texts: Sequence[str | None], codes: np.ndarray) -> "TextColumn":
        """The cells ``texts[codes]``. Accents get one form, so that what looks equal is equal."""
        texts = [text and unicodedata.normalize("NFC", text) for text in texts]
        levels = tuple(sorted(set(filter(None, texts))))
        numbers: dict[str | None, int] = {level: number for number, level in enumerate(levels)}
        return cls(levels, np.array([numbers.get(text, -1) for text in texts], np.int32)[codes])


class Spellings:
    """Collects the stray spellings of all the columns: "Tumour" may be "tumour", or may not."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._strays: list[tuple[str, str, str]] = []  # the column, the stray and the usual one
        self._first_place = ""

    def unify(self, column: Column, cells: TextColumn) -> TextColumn:
        """The cells with one spelling of each level: a model's own, or else the commonest."""
        known = list(map(str, self._options.levels.get(column.name, ())))
        keys = list(map(_key, cells.levels))
        if len(set(keys)) == len(keys) and not known:
            return cells
        usual = {_key(level): level for level in known}
        merged, exact = list(cells.levels), set(known)
        for code, _ in Counter(cells.codes[cells.codes >= 0].tolist()).most_common():
            level = cells.levels[code]
            if level not in exact and usual.setdefault(keys[code], level) != level:
                merged[code] = usual[keys[code]]
                if not self._strays:
                    row = int((cells.codes == code).argmax())
                    self._first_place = column.table.place(row, column.j)
                self._strays.append((column.name, level, merged[code]))
        return TextColumn.of([*merged, None], cells.codes)

    def settle(self) -> list[str]:
        """A note on what was merged. Raises ValueError unless the user asked for that."""
        if not self._strays:
            return []
        shown = [
            f"{stray[:40]!r} for {usual[:40]!r} in {name!r}"
            for name, stray, usual in self._strays[:_SHOWN]
        ]
        if len(self._strays) > _SHOWN:
            shown.append(f"{len(self._strays) - _SHOWN:,} more")
        if self._options.merge_spellings:
            return [f"Spellings merged: {'; '.join(shown)}."]
        _, stray, usual = self._strays[0]
        also = f" There are also {'; '.join(shown[1:])}." if shown[1:] else ""
        columns = listing(dict.fromkeys(name for name, _, _ in self._strays))
        raise ValueError(
            f"{self._first_place}: {stray!r} differs from {usual!r} only in letter case or typing."
            f"{also} Correct them, set merge_spellings to use the commonest spelling of each, or "
            f"name {columns} in categorical to keep them apart."
        )


def _key(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().removesuffix(".").split())
