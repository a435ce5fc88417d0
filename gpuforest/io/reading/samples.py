"""Loading a data file and its sample sheets as tables with the same samples in the same rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from gpuforest.io.reading import formats
from gpuforest.io.reading.files import extension
from gpuforest.io.reading.gct import read_cls
from gpuforest.io.reading.identifiers import index_by_id, with_ids
from gpuforest.io.reading.joining import find_link
from gpuforest.io.reading.layout import orientation_without_sheet, samples_from_columns
from gpuforest.io.reading.name_checks import check_id_column, check_known
from gpuforest.io.reading.names import (
    describe_column,
    find_named,
    listing,
    not_found,
    pair,
    spelling_notes,
)
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import Column, Positions, RawTable


class Samples(NamedTuple):
    table: RawTable
    sheets: list[RawTable]  # annotations of the samples, in which to look for the target first
    ignored_columns: tuple[str, ...] = ()  # as in `Dataset`

    def has(self, name: str) -> bool:
        return any(table.find(name) is not None for table in (*self.sheets, self.table))

    def locate(self, role: str, name: str) -> Column:
        tables = [*self.sheets, self.table]
        for table in tables:
            if (j := table.find(name)) is not None:
                return Column(table.select([j]).dense(), 0)
        names = [other for table in tables for other in table.names]
        raise not_found(role, name, names, " or ".join(dict.fromkeys(t.source for t in tables)))

    def take(self, rows: Positions, *notes: str) -> Self:
        sheets = [sheet.take(rows) for sheet in self.sheets]
        return self._replace(table=self.table.take(rows).with_notes(*notes), sheets=sheets)


def load_samples(
    path: Path, sheet_path: Path | None, targets: Sequence[str], options: Options
) -> Samples:
    stored, annotations = formats.load(path, options)
    sheet, id_column, orientation = None, stored.find(options.id_column), stored.orientation
    if sheet_path is not None and extension(sheet_path) == ".cls":
        orientation = orientation or "samples-in-columns"  # by convention, as CLS has no IDs
    elif sheet_path is not None:
        sheet, _ = formats.load(sheet_path, options.for_sheet())
        id_column, k = find_link(stored, sheet, options)
        sheet = with_ids(sheet, k)
        orientation = "samples-in-columns" if id_column is None else "samples-in-rows"

    table, listed = stored, [] if sheet is None else sheet.ids.tolist()
    if stored.ids is None:
        orientation = options.orientation or orientation
        if (orientation or orientation_without_sheet(stored, options)) == "samples-in-rows":
            table = index_by_id(stored, id_column, options)
        else:
            table = samples_from_columns(stored, set(listed), options)
    loaded = Samples(table, [] if annotations is None else [annotations])
    if sheet is None:
        loaded = _with_cls_labels(loaded, path, sheet_path, targets, options)
    check_known([stored, table, *loaded.sheets, *filter(None, [sheet])], options)
    check_id_column(stored, sheet, options.id_column)

    loaded, ignored = _without_ignored(loaded, options)
    # A format that fixes the IDs has nothing but samples there, and so has a sheet.
    if stored.ids is None and table.axis == "row":
        unlisted = np.delete(ignored, list(pair(ignored, listed))).tolist()
        loaded = loaded._replace(ignored_columns=tuple(unlisted))
    return loaded if sheet is None else _joined(loaded, sheet, options)


def _with_cls_labels(
    loaded: Samples, path: Path, given: Path | None, targets: Sequence[str], options: Options
) -> Samples:
    """Add the labels of the CLS file that is `given`, or of one beside data that lack a target."""
    absent = [name for name in targets if not loaded.has(name)]
    if not (found := given or (absent and not loaded.sheets and formats.find_cls_file(path))):
        return loaded
    # The labels take the target's name only if the user named the CLS file too.
    name = absent[0] if absent and given else "class"
    labels = read_cls(found, len(loaded.table), name, options.for_sheet())
    note = f"Labels are from {found.name}, in the order of the samples."
    return Samples(loaded.table.with_notes(note), [labels, *loaded.sheets])


def _without_ignored(loaded: Samples, options: Options) -> tuple[Samples, list[str]]:
    """The samples that are left, and the IDs of the others. A feature's name means the feature."""
    table, in_columns = loaded.table, loaded.table.axis == "row"
    if not (wanted := {*options.ignore, *options.ignore_if_present * in_columns}):
        return loaded, []
    others = wanted.difference(table.names)
    named = [name for name in others if name in table.ids or not find_named([name], table.names)]
    if not (rows := sorted(find_named(named, table.ids.tolist()))):
        return loaded, []
    ignored = table.ids[rows].tolist()
    note = f"Ignored {'columns' if in_columns else 'samples'}: {listing(ignored)}."
    return loaded.take(np.delete(np.arange(len(table)), rows), note), ignored


def _joined(loaded: Samples, sheet: RawTable, options: Options) -> Samples:
    """The samples that the sheet lists, with its rows in their order."""
    table, ids, keys = loaded.table, loaded.table.ids.tolist(), sheet.ids.tolist()
    pairs = pair(ids, keys)
    where = "the header of " if table.axis == "row" and table.id_name is None else ""
    notes = [f"Joined to {describe_column(sheet.id_name or '')} of {sheet.source}."]
    if unlisted := table.ids.delete(list(pairs)).tolist():
        notes.append(
            f"In {where}{table.source} but not in {sheet.source}: {listing(unlisted, 10)}."
        )
    if unused := sheet.ids.delete(list(pairs.values())).tolist():
        notes.append(f"In {sheet.source} but not in {table.source}: {listing(unused, 10)}.")
    if unlisted and not (options.drop_unlabelled and pairs):
        raise ValueError(
            f"Sample IDs do not match. {' '.join(notes)} Correct them, name them in ignore, "
            "or set drop_unlabelled to go on without these samples."
        )
    loaded = loaded.take(sorted(pairs), *notes, *spelling_notes(ids, keys, pairs))
    return loaded._replace(sheets=[sheet.take([pairs[i] for i in sorted(pairs)]), *loaded.sheets])
