"""A file to fit on, and the part that each of its columns plays."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fastforest._reader import ReadOptions
from fastforest._reader.options import DROPPED

TASKS = ("classification", "regression")  # Those that can be named. An event column makes it survival.
SURVIVAL = "survival"


@dataclass(frozen=True)
class Source:
    path: Path
    target: str
    task: str | None = None
    drop: tuple[str, ...] = ()
    weights: str | None = None
    groups: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    test: Path | None = None
    metrics: tuple[str, ...] = ()
    event: str | None = None  # With it, the target is a time.

    def __post_init__(self) -> None:
        if self.event is not None:
            if self.task not in (None, SURVIVAL):
                raise ValueError(f"With an event column the task is survival, so it cannot be {self.task}.")
            object.__setattr__(self, "task", SURVIVAL)
        named = [*self.roles.values(), *set(self.drop)]
        for name in named:
            if named.count(name) > 1:
                raise ValueError(
                    f"The column {name!r} can be only one of target, event, weights, groups and dropped."
                )

    @property
    def test_reading(self) -> ReadOptions:
        """The model says what type each of the test table's columns has."""
        return replace(self.reading, categories=(), numbers=())

    @property
    def targets(self) -> list[str]:
        """The columns that make up y."""
        return [self.target] if self.event is None else [self.target, self.event]

    @property
    def quantities(self) -> list[str]:
        """The columns whose part makes them numbers."""
        is_number = self.task in ("regression", SURVIVAL)
        return [*[self.target] * is_number, *filter(None, [self.weights])]

    @property
    def roles(self) -> dict[str, str]:
        roles = {"target": self.target, "event": self.event, "weights": self.weights, "groups": self.groups}
        return {role: name for role, name in roles.items() if name is not None}

    @property
    def wanted(self) -> dict[str, str]:
        """The columns that the file must have, each with its purpose as a message gives it."""
        purposes = {name: f"to be the {role}" for role, name in self.roles.items()}
        return purposes | dict.fromkeys(self.drop, DROPPED)
