"""The options that several commands share, declared once. Nothing slow is imported here."""

import dataclasses
import functools
import math
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuforest import choices
from gpuforest.choices import Decimal, Orientation, TargetTask


def _option(panel: str, text: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **more)


_role = functools.partial(_option, "What the columns are")
_file = functools.partial(_option, "How the file is read")
_compute = functools.partial(_option, "Where it runs")

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, Excel, Parquet, GCT, a GEO series matrix, h5ad, a 10x folder or .bed.",
    ),
]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
OutTable = Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .tsv or .parquet file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
Trees = Annotated[int, typer.Option(min=1, metavar="N", help="The number of trees.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="A forest parameter, as max_features=50. Repeatable."
    ),
]
Scheduler = Annotated[
    str | None, _compute("Share the work among a Dask scheduler's workers.", "ADDRESS")
]


Normalize = Annotated[
    choices.Normalize,
    typer.Option(help="Scale each sample's counts for its depth. auto does if they look raw."),
]
Report = Annotated[bool, typer.Option(help="Write report.html, and its figures as PDF files.")]


def _times(times: list[float] | None) -> list[float] | None:
    if not all(0 <= time < math.inf for time in times or ()):
        raise typer.BadParameter("A time must be a number from 0.")
    return times


Times = Annotated[
    list[float] | None,
    typer.Option(
        "--at",
        metavar="TIME",
        callback=_times,
        help="Give the chance of survival at this time. Repeatable. By default, at three.",
    ),
]


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gpf, or its folder.")]


def _coverage(share: float | None) -> float | None:
    if share is not None and not 0 < share < 1:
        raise typer.BadParameter(f"{share:g} is not between 0 and 1. For 90%, give 0.9.")
    return share


Interval = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        callback=_coverage,
        help="In regression, add intervals that should hold this share of the targets, as 0.9.",
    ),
]


Explain = Annotated[
    int | None,
    typer.Option(
        "--explain",
        metavar="N",
        min=1,
        help="Add each sample's N strongest reasons: the features, their values and SHAP values.",
    ),
]


@dataclass(frozen=True)
class Sheet:
    """The arguments of `read_table` that give a sample sheet, from which covariates may come."""

    samples: Annotated[Path | None, _role("A sample sheet or a CLS file.", "SHEET")] = None
    samples_encoding: Annotated[str, _file("The sample sheet's encoding.", "NAME")] = "utf-8-sig"
    samples_worksheet: Annotated[str | None, _file("The sample sheet's worksheet.", "NAME")] = None


@dataclass(frozen=True)
class FollowUp(Sheet):
    """Those, and the arguments that give survival times."""

    time: Annotated[str | None, _role("The survival time. It needs --event.", "NAME")] = None
    event: Annotated[str | None, _role("Whether the time ended in the event.", "NAME")] = None
    event_value: Annotated[
        str | None, _role("The value of --event that marks one, unless it is 1 or true.", "TEXT")
    ] = None


@dataclass(frozen=True)
class Labels(FollowUp):
    """Those, and the arguments that any command takes which reads a target."""

    target: Annotated[str | None, _role("The column to predict.", "NAME")] = None
    group: Annotated[str | None, _role("Marks related samples, such as a patient's.", "NAME")] = (
        None
    )
    batch: Annotated[str | None, _role("Marks batches. Never a feature.", "NAME")] = None
    drop_unlabelled: Annotated[
        bool, _role("Leave out samples with no target.", None, "--drop-unlabelled")
    ] = False


@dataclass(frozen=True)
class Roles(Labels):
    """Those, and the arguments that only a command which fits a forest takes."""

    no_group: Annotated[
        bool, _role("The samples are independent, though they look repeated.", None, "--no-group")
    ] = False
    covariates: Annotated[
        list[str] | None,
        _role("A column of the sheet to use as a feature. Repeatable.", "NAME", "--covariate"),
    ] = None
    task: Annotated[TargetTask | None, _role("By default, judged from the target.")] = None
    categorical: Annotated[list[str] | None, _role("A column of codes. Repeatable.", "NAME")] = None
    keep: Annotated[
        list[str] | None,
        _role("A feature that looks like an ID or the target. Repeatable.", "NAME"),
    ] = None


@dataclass(frozen=True)
class Layout:
    """The arguments of `read_table` that every command which reads data takes."""

    id_column: Annotated[str | None, _role("The column of IDs.", "NAME")] = None
    ignore: Annotated[
        list[str] | None, _role("A feature or sample to leave out. Repeatable.", "NAME")
    ] = None
    orientation: Annotated[
        Orientation | None, _file("samples-in-rows or samples-in-columns.", "WAY")
    ] = None
    missing: Annotated[
        list[str] | None, _file("Means missing, in place of NA and the like. Repeatable.", "TEXT")
    ] = None
    decimal: Annotated[Decimal | None, _file("The decimal mark.")] = None
    encoding: Annotated[str, _file("Such as cp1252 or utf-16.", "NAME")] = "utf-8-sig"
    worksheet: Annotated[str | None, _file("The data's worksheet.", "NAME")] = None
    layer: Annotated[
        str | None, _file("An h5ad file's layer, or raw; or a 10x type of feature.", "NAME")
    ] = None
    merge_spellings: Annotated[
        bool, _file("Take Negative and negative as one level.", None, "--merge-spellings")
    ] = False
    max_bytes: Annotated[
        int | None, _file("The size limit. By default, what the free memory holds.", "N", min=1)
    ] = None


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="How the data may differ from the model's")


@dataclass(frozen=True)
class Allowances:
    allow_absent: Annotated[
        bool, _flag("--allow-absent", "Take a few features that the file lacks as missing.")
    ] = False
    allow_out_of_range: Annotated[
        bool, _flag("--allow-out-of-range", "Go on though most samples are unlike the training's.")
    ] = False
    repeats_in_order: Annotated[
        bool, _flag("--repeats-in-order", "Features that share a name are in the training order.")
    ] = False


@dataclass(frozen=True)
class Compute:
    backend: Annotated[str, _compute("auto, numba, numpy, cuda or cuda:1.", "NAME")] = "auto"
    threads: Annotated[int | None, _compute("By default, every core.", "N", min=1)] = None


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """The values of ``--set NAME=VALUE``, by name. Each is read as TOML, or else kept as text."""
    settings: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {pair!r}.")
        if flag := {"n_estimators": "--trees", "random_state": "--seed"}.get(name):
            raise ValueError(f"Use {flag} to set {name}.")
        try:
            written = text.lower() if text in ("True", "False") else text
            value = tomllib.loads(f"value = {written}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        # The types count: max_features=1 is one feature, and 1.0 is all of them.
        earlier = settings.setdefault(name, value)
        if earlier is not value and (earlier != value or type(earlier) is not type(value)):
            raise ValueError(
                f"--set {name} takes one value, but was given {earlier!r} and {value!r}."
            )
    return settings


def command_line(name: str, data: Path, *groups: Sheet | Layout, **flags: Any) -> list[str]:
    """The command that would repeat a run, as words, leaving out options at their defaults."""
    for group in reversed(groups):
        changed = (f.name for f in dataclasses.fields(group) if vars(group)[f.name] != f.default)
        flags = {field: vars(group)[field] for field in changed} | flags
    words = ["gpuforest", name, str(data)]
    for field, value in flags.items():
        flag = "--covariate" if field == "covariates" else "--" + field.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False:
                words += [flag] if each is True else [flag, str(each)]
    return words
