"""The arguments of `read_table`, checked and bundled to pass from step to step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

from gpuforest.choices import Decimal, Orientation, TargetTask
from gpuforest.data.capacity import available_bytes
from gpuforest.io.reading.size import SizeLimit

TaskName = Literal["classification", "regression", "survival"]

_CHOICES = {"task": TargetTask, "orientation": Orientation, "decimal": Decimal}
_LISTS = "ignore", "ignore_if_present", "keep", "categorical", "covariates", "features", "missing"


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`, which documents them."""

    limit: SizeLimit
    target: str | None = None
    time: str | None = None
    event: str | None = None
    event_value: str | None = None
    id_column: str | None = None
    group: str | None = None
    no_group: bool = False
    batch: str | None = None
    covariates: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ignore_if_present: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    task: TargetTask | None = None
    orientation: Orientation | None = None
    layer: str | None = None
    features: tuple[str, ...] | None = None
    allow_absent: bool = False
    repeats_in_order: bool = False
    drop_unlabelled: bool = False
    merge_spellings: bool = False
    missing: tuple[str, ...] | None = None
    decimal: Decimal | None = None
    encoding: str = "utf-8-sig"
    worksheet: str | None = None
    samples_encoding: str = "utf-8-sig"
    samples_worksheet: str | None = None
    # A model's levels, if `categorical` was given as a mapping.
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # Whether the file in hand is the sample sheet, so that a message names the right option.
    is_sheet: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in get_args(choices):
                allowed = " or ".join(map(repr, get_args(choices)))
                raise ValueError(f"{name} must be {allowed}, not {value!r}.")
        for name in ("target", "time", "event", "group", "batch", "id_column"):
            if not isinstance(value := getattr(self, name), str | None):
                raise ValueError(f"{name} must be the name of one column, as text, not {value!r}.")
        if (self.time is None) != (self.event is None):
            raise ValueError("Survival data need both the time and the event. Name the two.")
        if self.time is not None and (self.target is not None or self.task is not None):
            raise ValueError("The time and the event are the target. Give no other, and no task.")
        if self.event is None and self.event_value is not None:
            raise ValueError("event_value has no effect without the time and the event.")
        if self.no_group and self.group is not None:
            raise ValueError("Name a group or set no_group, but not both.")
        if self.id_column in self.outcomes:
            raise ValueError(f"{self.id_column!r} cannot be both the target and the ID column.")

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        """From `read_table`'s arguments, in which a single name may stand for a list of one."""
        given = {key: value for key, value in arguments.items() if key not in ("path", "samples")}
        if (max_bytes := given.pop("max_bytes", None)) is not None and max_bytes < 1:
            raise ValueError(f"max_bytes must be positive, not {max_bytes}.")
        if isinstance(given.get("categorical"), Mapping):
            given["levels"] = given["categorical"]
        if given.get("event_value") is not None:
            given["event_value"] = str(given["event_value"])
        for key in _LISTS:
            if (names := given.get(key)) is not None:
                given[key] = (names,) if isinstance(names, str) else tuple(map(str, names))
        return cls(SizeLimit(max_bytes, available_bytes()), **given)

    def for_sheet(self) -> Self:
        return replace(
            self, encoding=self.samples_encoding, worksheet=self.samples_worksheet, is_sheet=True
        )

    @property
    def roles(self) -> dict[str, str]:
        """The names of the columns that are never features, by the role of each."""
        roles = ("target", "time", "event", "group", "batch")
        return {role: name for role in roles if (name := getattr(self, role)) is not None}

    @property
    def outcomes(self) -> list[str]:
        """The name of the target, or the names of the time and the event."""
        return [name for name in (self.target, self.time, self.event) if name is not None]
