"""The steps that several commands share, from choosing a backend to the last line printed."""

import shlex
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from gpuforest.choices import Normalize
from gpuforest.cli.messages import with_flags
from gpuforest.cli.options import Compute, Layout, Roles, Sheet
from gpuforest.forest.backends.choice import choose_backend
from gpuforest.forest.depth import DepthScaling
from gpuforest.io.reading import read_table
from gpuforest.io.reading.dataset import Dataset
from gpuforest.runs import counts


def checked_times(times: list[float] | None, last: float | None) -> list[float] | None:
    """The times of ``--at``, in order. `last` is the last training time, or None if none."""
    if not times:
        return None
    if last is None:
        raise ValueError("--at is for survival forests, which are fitted with --time and --event.")
    if max(times) > last:
        warnings.warn(
            f"No training sample was followed beyond the time {last:g}, so the chance at "
            f"{max(times):g} is only that at {last:g}. Are the times in the same unit?",
            stacklevel=2,
        )
    return sorted(set(times))


def where_to_run(compute: Compute, here: bool = True) -> dict[str, Any]:
    """An estimator's arguments. With `here`, raise now if this machine lacks the backend."""
    if here:
        choose_backend(compute.backend, compute.threads)
    return {"backend": compute.backend, "n_jobs": compute.threads}


def read(path: Path, *groups: Sheet | Layout, **more: Any) -> Dataset:
    """Read the data, and say what was read."""
    fields = (field for group in groups for field in vars(group).items())
    given = {name: value for name, value in fields if value not in (None, [])}
    if "target" not in given and "task" in given and "samples" not in given:
        raise ValueError("--task needs --target.")
    data = read_table(path, **given, **more)
    uses_sheet = given.keys() & {"group", "batch", "covariates"} or "features" in more
    if data.y is None and "samples" in given and not uses_sheet:
        raise ValueError(f"Name the column of {given['samples']} to predict, with --target.")
    shown = replace(data, notes=tuple(map(with_flags, data.notes)))
    typer.echo(f"{shown.describe()}\n")
    return data


def read_scaled(
    path: Path, roles: Roles, layout: Layout, normalize: Normalize
) -> tuple[Dataset, DepthScaling | None]:
    """Read the data, scale any counts, and say so."""
    data, scaling = counts.scale_counts(read(path, roles, layout), normalize)
    if scaling:
        typer.echo(f"{counts.describe_scaling(data, scaling)}\n")
    return data, scaling


def how_run(words: list[str], roles: Roles, layout: Layout) -> dict[str, Any]:
    """For the summary: the command, and those of its options that new data must be read with."""
    return {
        "command": shlex.join(words),
        "layer": layout.layer,
        "merge_spellings": layout.merge_spellings,
        **({"event_value": roles.event_value} if roles.event else {}),
    }


def written(draft: Path, out: Path) -> str:
    """The last line of a command. Call it while the draft is whole."""
    names = (path.name + "/" * path.is_dir() for path in sorted(draft.iterdir()))
    return f"Wrote {', '.join(names)} in {out}"
