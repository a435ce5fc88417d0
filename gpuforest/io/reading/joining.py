"""Finding where a table and its sample sheet have the same sample IDs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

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


@dataclass(order=True)
class _Link:
    """A way to join the files. The greatest wins, so the earlier evidence counts for more."""

    data_column: int | None = field(compare=False)  # None for the header, or a format's own IDs
    sheet_column: int = field(compare=False)
    are_ids: bool  # The data's names look like IDs, even before they are compared with the sheet.
    are_text: bool  # Text does not match by chance, as whole numbers do.
    same_heading: bool
    n_shared: int
    trust: int


def find_link(table: RawTable, sheet: RawTable, options: Options) -> tuple[int | None, int]:
    """The column of the data (None for its header) and that of the sheet that best share IDs."""
    places = _places_of_ids(table, sheet, options)
    links = list(_links(table, places, sheet, options))
    if not (most := max((link.n_shared for link in links), default=0)):
        seen = "; ".join(listing(_names_at(table, j), 3) for j in places) or "no IDs"
        raise ValueError(
            f"{sheet.source} and {table.source} share no sample IDs. The sheet has "
            f"{listing(sheet.text(0), 3)}, and the data has {seen}. {_ADVICE}"
        )
    close = [link for link in links if 2 * link.n_shared > most or link.same_heading]
    best = max(close)
    if len({link.data_column is None for link in close if link == best}) > 1:
        raise undecided(table, f"The IDs of {sheet.source} match both.")
    _check_rivals(sheet, best, close, links)
    _check_other_ids(table, sheet, best, close)
    return best.data_column, best.sheet_column


def _links(
    table: RawTable, places: dict[int | None, bool], sheet: RawTable, options: Options
) -> Iterator[_Link]:
    """Each of the data's `places`, weighed against each column that may hold the sheet's IDs."""
    named, outcomes = sheet.find(options.id_column), find_named(options.outcomes, sheet.names)
    tried = [k for k in range(len(sheet.names)) if k not in outcomes] if named is None else [named]
    for j, are_ids in places.items():
        names, heading = _names_at(table, j), "" if j is None else table.names[j]
        alike = () if GENERATED_HEADING.fullmatch(heading) else find_named([heading], sheet.names)
        for k in tried:
            keys = sheet.distinct(k)[0]
            shared = [keys[i] for i in pair(keys, names)]
            is_sound = bool(shared) and len(keys) == len(sheet)
            are_text = is_sound and not all(map(str.isdecimal, shared))
            trust = _NAMED_AS_ID if is_id_name(sheet.names[k]) else _ANY_COLUMN
            trust = _ROW_NUMBERS if counts_rows(sheet, k) else trust
            yield _Link(j, k, are_ids, are_text, is_sound and k in alike, len(shared), trust)


def _check_rivals(sheet: RawTable, best: _Link, close: list[_Link], links: list[_Link]) -> None:
    """Refuse a link if another column of the sheet fits as well, or looks more like the IDs."""
    keys = sheet.text(best.sheet_column)
    may_be_chance = not best.same_heading and any(map(str.isdecimal, keys))
    is_weak = best.trust == _ROW_NUMBERS or best.n_shared < len(keys)
    for link in links:
        k, has_claim = link.sheet_column, link in close or (is_weak and link.trust == _NAMED_AS_ID)
        is_as_good = link == best and set(sheet.text(k)) == set(keys)
        is_likelier = may_be_chance and has_claim and link.trust > best.trust
        if (is_as_good or is_likelier) and sheet.is_distinct(k) and sheet.text(k) != keys:
            raise ValueError(
                f"In {sheet.source}, {best.n_shared:,} sample IDs match "
                f"{describe_column(sheet.names[best.sheet_column])}, which may be chance, since "
                f"the IDs could as well be {describe_column(sheet.names[k])}. {_ADVICE}"
            )


def _check_other_ids(table: RawTable, sheet: RawTable, best: _Link, close: list[_Link]) -> None:
    """Refuse if the files share other IDs, such as wells, that pair their rows differently."""

    def rows(link: _Link) -> dict[int, int]:
        return pair(sheet.text(link.sheet_column), _names_at(table, link.data_column))

    for link in close:
        columns = link.data_column, best.data_column
        is_second = None not in columns and len(set(columns)) == 2 and link.are_text
        if is_second and link.sheet_column != best.sheet_column:
            ours, theirs = rows(best), rows(link)
            if any(ours.get(row, other) != other for row, other in theirs.items()):
                names = (describe_column(sheet.names[each.sheet_column]) for each in (best, link))
                raise ValueError(
                    f"{sheet.source} and {table.source} pair their samples differently by "
                    f"{' and by '.join(names)}. Samples may have been swapped. {_ADVICE}"
                )


def _names_at(table: RawTable, j: int | None) -> list[str]:
    if table.ids is not None:
        return table.ids.tolist()
    return table.without(table.positions(table.annotations)).names if j is None else table.text(j)


def _places_of_ids(table: RawTable, sheet: RawTable, options: Options) -> dict[int | None, bool]:
    """Each `_Link.data_column` that is worth trying, and whether it looks like IDs by itself."""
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
