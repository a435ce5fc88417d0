"""Checking that the names in the options exist, and will have an effect."""

from collections.abc import Sequence

from gpuforest.io.reading.names import AbsentNameError, find_named, fold, not_found
from gpuforest.io.reading.options import Options
from gpuforest.io.reading.raw_table import RawTable

_TARGET, _IGNORED = "is a target", "is ignored"


def check_known(tables: list[RawTable], options: Options) -> None:
    """Refuse a name that is no column or sample of the tables, of which the data come first."""
    mentions = {
        "ignored name": options.ignore,
        "kept name": options.keep,
        "categorical column": options.categorical if options.features is None else (),
        "ID column": () if options.id_column is None else (options.id_column,),
    }
    if not any(mentions.values()):
        return
    names = [name for table in tables for name in table.names]
    names += [name for table in tables if table.ids is not None for name in table.ids.tolist()]
    names += [table.id_name for table in tables if table.id_name is not None]
    for kind, given in mentions.items():
        known = {fold(names[j]) for j in find_named(given, names)}
        for name in given:
            if fold(name) not in known:
                raise not_found(kind, name, names, tables[0].source)


def check_id_column(stored: RawTable, sheet: RawTable | None, name: str | None) -> None:
    """`id_column` can name a column of the sheet, or of data whose format does not fix the IDs."""
    in_data = stored.find(name) is not None if stored.ids is None else name == stored.id_name
    if name is None or in_data or (sheet is not None and sheet.find(name) is not None):
        return
    reason = "is not in its header" if stored.ids is None else "cannot replace the format's own IDs"
    raise AbsentNameError(f"id_column would have no effect on {stored.source}: {name!r} {reason}.")


def check_effects(
    table: RawTable, sheets: list[RawTable], options: Options, targets: Sequence[str]
) -> None:
    """Refuse a name that is useless. `targets` lists every target of a batch."""
    # A model's categorical features are checked with its other features.
    categorical = options.categorical if options.features is None else ()
    columns = set(table.names if options.keep or categorical or options.covariates else ())
    roles = dict.fromkeys(options.ignore, _IGNORED)
    roles |= {name: f"is the {role}" for role, name in options.roles.items()}
    roles |= {name: _TARGET for name in (*targets, options.target) if name is not None}
    if options.time is not None and fold(options.time) == fold(options.event or ""):
        raise ValueError(f"{options.time!r} cannot be both the time and the event.")
    for name in options.covariates:
        if reason := _role(name, roles, columns):
            raise ValueError(f"{name!r} cannot be a covariate: it {reason}.")
    for name in options.keep:
        if reason := _role(name, roles, columns) or _why_no_feature(name, table, sheets, options):
            raise ValueError(f"Naming {name!r} in keep would have no effect: it {reason}.")
    for name in categorical:
        role = _role(name, roles, columns)
        if role == _TARGET and options.task == "regression":
            raise ValueError(
                f"Naming the target {name!r} in categorical makes it classes, but the task is "
                "regression. Give one or the other."
            )
        if not (role or name in columns) and (
            reason := _why_no_feature(name, table, sheets, options)
        ):
            raise ValueError(f"Naming {name!r} in categorical would have no effect: it {reason}.")


def _role(name: str, roles: dict[str, str], columns: set[str]) -> str | None:
    """What `roles` says of `name`. "Age" counts as "age", unless the data has both columns."""
    for other, role in roles.items():
        if other == name or (fold(other) == fold(name) and not {other, name} <= columns):
            return role
    return None


def _why_no_feature(
    name: str, table: RawTable, sheets: list[RawTable], options: Options
) -> str | None:
    if find_named([name], [*table.names, *options.covariates]):
        return None
    if find_named([name], [table.id_name or ""]):
        return "holds the sample IDs"
    for sheet in sheets:
        if find_named([name], sheet.names):
            return f"annotates the samples in {sheet.source}, and is not named in covariates"
    return f"is not among the features of {table.source}"
