"""What each subcommand takes. A class's docstring is its help, and its fields are its options.

A field that is itself a dataclass, such as `Roles`, stands for that group's options. The work is
done by `run` in the module of the command's name.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from gpuforest.cli.options import (
    Allowances,
    Compute,
    Data,
    Explain,
    FollowUp,
    Interval,
    Labels,
    Layout,
    Model,
    Normalize,
    OutFolder,
    OutTable,
    Overwrite,
    Report,
    Roles,
    Scheduler,
    Seed,
    Settings,
    Times,
    Trees,
)


def _tree_count(text: str) -> str:
    if text != "auto" and not (text.isdecimal() and int(text)):
        raise typer.BadParameter(f"{text!r} is neither auto nor a whole number from 1.")
    return text


@dataclass(frozen=True, kw_only=True)
class Demo:
    """Fit a forest to the Wisconsin breast cancer data, and write its report."""

    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder gpuforest-demo.")
    ] = None
    compute: Compute


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Fit a forest, rank the features and write a report. With no target it is unsupervised."""

    data: Data
    out: OutFolder
    roles: Roles
    trees: Annotated[
        str,
        typer.Option(
            metavar="N",
            callback=_tree_count,
            help="auto grows 500 trees or more, until the error and the top features settle.",
        ),
    ] = "auto"
    normalize: Normalize = "auto"
    p_values: Annotated[
        bool | None,
        typer.Option(
            "--p-values/--no-p-values",
            help="Test each feature against noise. By default, on wide data where it is quick.",
        ),
    ] = None
    at: Times = None
    seed: Seed = 0
    settings: Settings = None
    report: Report = True
    overwrite: Overwrite = False
    layout: Layout
    compute: Compute
    scheduler: Scheduler = None


@dataclass(frozen=True, kw_only=True)
class Evaluate:
    """Test a saved model on labelled samples that it has not seen, such as a second cohort."""

    model: Model
    data: Data
    out: OutFolder
    labels: Labels
    interval: Interval = None
    at: Times = None
    report: Report = True
    overwrite: Overwrite = False
    allowed: Allowances
    layout: Layout
    compute: Compute


@dataclass(frozen=True, kw_only=True)
class Predict:
    """Predict new samples with a saved model. Features are matched by name."""

    model: Model
    data: Data
    out: OutTable
    explain: Explain = None
    interval: Interval = None
    at: Times = None
    overwrite: Overwrite = False
    allowed: Allowances
    sheet: FollowUp
    layout: Layout
    compute: Compute


@dataclass(frozen=True, kw_only=True)
class Select:
    """Select features, estimate the error of selecting them, and fit a forest to them."""

    data: Data
    out: OutFolder
    roles: Roles
    method: Annotated[
        Literal["backward", "boruta", "vita"],
        typer.Option(help="A small signature, every relevant feature, or p-values."),
    ] = "backward"
    resamples: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Repeats of the whole selection, for its error. 200 for backward, otherwise 0.",
        ),
    ] = None
    cv: Annotated[
        int | None,
        typer.Option(min=2, metavar="FOLDS", help="Cross-validate, in place of the bootstrap."),
    ] = None
    trees: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="In each forest: 2,000; 500 for boruta.")
    ] = None
    normalize: Normalize = "auto"
    seed: Seed = 0
    settings: Settings = None
    report: Report = True
    overwrite: Overwrite = False
    layout: Layout
    compute: Compute
    scheduler: Scheduler = None


@dataclass(frozen=True, kw_only=True)
class Impute:
    """Fill the missing cells, and write the table with a row for each sample."""

    data: Data
    out: OutTable
    roles: Roles
    method: Annotated[
        Literal["missforest", "proximity", "rough"],
        typer.Option(help="A forest for each column, nearby samples, or the median."),
    ] = "missforest"
    use_target: Annotated[
        bool, typer.Option("--use-target", help="Let the target guide the filling.")
    ] = False
    fill_absent: Annotated[
        bool, typer.Option("--fill-absent", help="Also fill features that a whole class lacks.")
    ] = False
    trees: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="In each forest: 100; 300 for proximity.")
    ] = None
    seed: Seed = 0
    overwrite: Overwrite = False
    layout: Layout
    compute: Compute


@dataclass(frozen=True, kw_only=True)
class Network:
    """Infer which genes regulate which, as GENIE3 does. Run it again to resume."""

    data: Data
    out: OutTable
    regulators: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A regulator on each line. By default, every gene."),
    ] = None
    target_genes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A gene to explain on each line. By default, all."),
    ] = None
    max_edges: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only the strongest edges.")
    ] = None
    extra_trees: Annotated[
        bool, typer.Option("--extra-trees", help="Cut at random, and give each tree every sample.")
    ] = False
    trees: Trees = 1000
    seed: Seed = 0
    settings: Settings = None
    overwrite: Overwrite = False
    roles: Roles
    layout: Layout
    compute: Compute
    scheduler: Scheduler = None


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Fit many data sets, targets, parameter grids and seeds. A rerun does only what is left."""

    jobs: Annotated[Path, typer.Argument(metavar="JOBS", help="A TOML file of data and jobs.")]
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, JOBS-results beside the file.")
    ] = None
    check: Annotated[
        bool, typer.Option("--check", help="Read the file and all its data, and fit nothing.")
    ] = False
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the table of another jobs file.")
    ] = False
    compute: Compute
    scheduler: Scheduler = None


@dataclass(frozen=True, kw_only=True)
class Info:
    """Show the versions, which backends can run, and the GPUs."""

    check: Annotated[
        bool, typer.Option("--check", help="Run each backend's self-check now, even if it has run.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class Compile:
    """Compile every kernel now, as for an image or a CI cache, so that no later run waits."""

    compute: Compute
    # How a machine in regular use gets its kernels: on one core, at a low priority.
    background: Annotated[bool, typer.Option("--background", hidden=True)] = False


#: In the order of the help.
COMMANDS = Demo, Fit, Evaluate, Predict, Select, Impute, Network, Batch, Compile, Info
