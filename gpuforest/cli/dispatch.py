"""From a command's declaration to a function that Typer can call."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from gpuforest.runs.interrupts import exiting_on_ctrl_c


def as_function(command: type) -> Callable[..., None]:
    """A function with a parameter for each option, which imports the command's work and runs it."""
    name = command.__name__.lower()

    def run(**values: Any) -> None:
        with exiting_on_ctrl_c():
            work = import_module(f"gpuforest.cli.{name}")
        work.run(_filled(command, values))

    parameters = list(_parameters(command))
    run.__name__, run.__doc__ = name, command.__doc__
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameters(group: Any) -> Iterator[inspect.Parameter]:
    """The fields of a dataclass, with each dataclass among them replaced by its own fields."""
    for parameter in inspect.signature(group).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _filled(group: Any, values: dict[str, Any]) -> Any:
    """An instance of the dataclass, from a value for each of its `_parameters`."""
    fields = {
        field.name: _filled(field.type, values)
        if dataclasses.is_dataclass(field.type)
        else values[field.name]
        for field in dataclasses.fields(group)
    }
    return group(**fields)
