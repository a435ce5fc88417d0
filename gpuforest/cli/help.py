"""A command's help as plain text. Typer's boxes would take longer to draw than all the rest."""

from typing import Any

from typer.core import TyperCommand, TyperOption


class SectionedCommand(TyperCommand):
    """Lists each option under its `rich_help_panel`, which Typer's own plain help ignores."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            usual = "Options" if parameter.param_type_name == "option" else "Arguments"
            heading = isinstance(parameter, TyperOption) and parameter.rich_help_panel
            if record := parameter.get_help_record(ctx):
                sections.setdefault(heading or usual, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)
