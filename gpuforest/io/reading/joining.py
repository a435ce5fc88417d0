"""Finding where a table and its sample sheet have the same sample IDs."""

from typing import NamedTuple

from gpuforest.io.reading.identifiers import (
    GENERATED_HEADING,
    IdKind,
    counts_rows,
    holds_serials,
    id_columns,
    is_id_name,
)
from gpuforest.io.reading.layout import undecided
from gpuforest.io.reading.names import describe_column, find_named, listing, pair
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable

# How far a column of the sheet is to be trusted as its IDs, before any are compared.
_ROW_NUMBERS, _ANY_COLUMN, _NAMED_AS_ID = range(3)
_FAR_LONGER = 100
_ADVICE = "Name the column of IDs with id_column; '' names the row names."


class Link(NamedTuple):
    """Where the data's IDs may be, and a column of the sheet that may have the same IDs."""

    data_column: int | None  # None for the header, or for the IDs that a format fixes
    sheet_column: int


class _Evidence(NamedTuple):
    """How well a `Link` is supported. The greatest tuple wins, so earlier fields count for more."""

    are_ids: bool  # The data's names look like IDs, even before they are compared with the sheet.
    are_text: bool  # Text does not match by chance, as whole numbers do.
    same_heading: bool
    n_shared: int
    trust: int


def find_link(table: RawTable, sheet: RawTable, options: Options) -> Link:
    """Find the column or header of the data, and the column of the sheet, that best share IDs."""
    places = _places_of_ids(table, sheet, options)
    keyed = set(range(len(sheet.names))) - find_named(options.outcomes, sheet.names)
    if (named := sheet.find(options.id_column)) is not None:
        keyed = {named}
    weighed: dict[Link, _Evidence] = {}
    for j, are_ids in places.items():
        names, heading = _names_at(table, j), "" if j is None else table.names[j]
        weighed |= {Link(j, k): _weigh(names, heading, are_ids, sheet, k) for k in sorted(keyed)}
    if not (most := max((each.n_shared for each in weighed.values()), default=0)):
        seen = "; ".join(listing(_names_at(table, j), 3) for j in places) or "no IDs"
        raise ValueError(
            f"{sheet.source} and {table.source} share no sample IDs. The sheet has "
            f"{listing(sheet.text(0), 3)}, and the data has {seen}. {_ADVICE}"
        )
    close = [link for link, e in weighed.items() if 2 * e.n_shared > most or e.same_heading]
    chosen = max(close, key=weighed.__getitem__)
    if len({link.data_column is None for link in close if weighed[link] == weighed[chosen]}) > 1:
        raise undecided(table, f"The IDs of {sheet.source} match both.")
    _check_rivals(sheet, chosen, close, weighed)
    return chosen


def _weigh(names: list[str], heading: str, are_ids: bool, sheet: RawTable, k: int) -> _Evidence:
    keys = sheet.distinct(k)[0]
    shared = [keys[i] for i in pair(keys, names)]
    is_sound = bool(shared) and len(keys) == len(sheet)
    are_text = is_sound and not all(map(str.isdecimal, shared))
    same_heading = not GENERATED_HEADING.fullmatch(heading) and k in find_named(
        [heading], sheet.names
    )
    trust = _NAMED_AS_ID if is_id_name(sheet.names[k]) else _ANY_COLUMN
    trust = _ROW_NUMBERS if counts_rows(sheet, k) else trust
    return _Evidence(are_ids, are_text, is_sound and same_heading, len(shared), trust)


def _check_rivals(
    sheet: RawTable, chosen: Link, close: list[Link], weighed: dict[Link, _Evidence]
) -> None:
    """Refuse a link if another column of the sheet fits as well, or looks more like the IDs."""
    best, keys = weighed[chosen], sheet.text(chosen.sheet_column)
    may_be_chance = not best.same_heading and any(map(str.isdecimal, keys))
    is_weak = best.trust == _ROW_NUMBERS or best.n_shared < len(keys)
    for link, other in weighed.items():
        k, has_claim = link.sheet_column, link in close or (is_weak and other.trust == _NAMED_AS_ID)
        is_as_good = other == best and set(sheet.text(k)) == set(keys)
        is_likelier = may_be_chance and has_claim and other.trust > best.trust
        if (is_as_good or is_likelier) and sheet.is_distinct(k) and sheet.text(k) != keys:
            raise ValueError(
                f"In {sheet.source}, {best.n_shared:,} sample IDs match "
                f"{describe_column(sheet.names[chosen.sheet_column])}, which may be chance, since "
                f"the IDs could as well be {describe_column(sheet.names[k])}. {_ADVICE}"
            )


def _names_at(table: RawTable, j: int | None) -> list[str]:
    if table.ids is not None:
        return table.ids.tolist()
    return table.without(table.positions(table.annotations)).names if j is None else table.text(j)


def _places_of_ids(table: RawTable, sheet: RawTable, options: Options) -> dict[int | None, bool]:
    """Each `Link.data_column` that is worth trying, and whether it looks like IDs by itself."""
    header: dict[int | None, bool] = {None: True}
    if table.ids is not None or options.orientation == "samples-in-columns":
        return header
    if options.orientation == "samples-in-rows":
        header = {}
    elif len(table) > _FAR_LONGER * len(table.names) and _lists_most(sheet, table.names):
        return header
    elif len(table.names) > _FAR_LONGER * len(table) and _lists_most(sheet, table.text(0)):
        header = {}
    if (named := table.find(options.id_column)) is not None:
        return header | {named: True}
    found = id_columns(table, options)
    proper = {j: True for j, kind in found.items() if kind < IdKind.ROW_NUMBERS}
    spare = set() if proper else set(filter(table.is_distinct, found or [0]))
    taken = find_named((*options.roles.values(), *options.covariates, *options.keep), table.names)
    spare |= {j for j in find_named(sheet.names, table.names) - taken if holds_serials(table, j)}
    # Row numbers must not stand in for IDs that both files have, and that fail to match.
    numbering = {j for j in spare if proper and found.get(j) == IdKind.ROW_NUMBERS}
    if numbering and not all(counts_rows(sheet, k) for k in id_columns(sheet, options)):
        spare -= numbering
    return header | dict.fromkeys(sorted(spare), False) | proper


def _lists_most(sheet: RawTable, names: list[str]) -> bool:
    """Asking this of a table's short side spares comparing a million probes with the sheet."""
    texts = (sheet.text(k) for k in range(len(sheet.names)) if sheet.has_words(k))
    return any(2 * len(pair(names, keys)) > len(names) for keys in texts)
