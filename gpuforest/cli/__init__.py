"""The ``gpuforest`` command, over the Python API.

`commands` and `options` declare what may be typed, and import nothing slow, so that help and usage
errors appear at once. A module for each subcommand does its work, and is imported when it runs.
"""

from typing import Annotated

import typer

from gpuforest.cli.commands import COMMANDS
from gpuforest.cli.dispatch import as_function
from gpuforest.cli.help import SectionedCommand
from gpuforest.cli.messages import reporting
from gpuforest.cli.repeats import SingleValueCommand


class _Command(SectionedCommand, SingleValueCommand):
    pass


app = typer.Typer(
    help="Random forests, from a data file to an error estimate, ranked features and a report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in COMMANDS:
    app.command(cls=_Command, short_help=_command.__doc__)(reporting(as_function(_command)))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"gpuforest {version('gpuforest')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
