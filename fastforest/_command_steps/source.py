"""A file to fit on, and the part that each of its columns plays."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fastforest._catalogue import OTHER_ROLES, TASKS
from fastforest._reader import ReadOptions
from fastforest._reader.options import DROPPED

UNSCORABLE = (
    "No row's own effect is ever seen, so a table cannot score a causal forest row by row. See its report, "
    "or in Python its method score and inspection.targeting_curve."
)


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
    times: tuple[float, ...] = ()  # At which to score survival curves.
    others: tuple[tuple[str, str], ...] = ()  # Each role beside the target, such as "event", and its column.
    propensity: str | None = None  # Of a causal forest: a number for every row, or else a column's name.

    def __post_init__(self) -> None:
        if self.others and self.task is None:
            object.__setattr__(self, "task", OTHER_ROLES[self.others[0][0]].name)
        if self.propensity is not None and not (self.task and TASKS[self.task].assigned_roles):
            raise ValueError("A propensity is for a causal forest, so it needs a column for the treatment.")
        for role in self.roles.keys() - {*self._allowed, "weights", "groups", "propensity"}:
            raise ValueError(f"With a column for the {role}, the task cannot be {self.task}.")
        if not self._needed and (self.test or self.metrics or self.times):
            raise ValueError(f"The task {self.task} has no target, so it takes no test table and no metric.")
        if self.task and self.test and not TASKS[self.task].is_scorable:
            raise ValueError(UNSCORABLE)
        named = [*self.roles.values(), *set(self.drop)]
        for name in named:
            if named.count(name) > 1:
                given = [role for role in (*self._allowed, "propensity") if role in self.roles]
                roles = ", ".join([*given, "weights", "groups"])
                raise ValueError(f"The column {name!r} can be only one of {roles} and dropped.")

    @property
    def test_reading(self) -> ReadOptions:
        """The model says what type each of the test table's columns has."""
        return replace(self.reading, categories=(), numbers=())

    @property
    def _needed(self) -> list[str]:
        return list(TASKS[self.task].roles) if self.task else ["target"]

    @property
    def _allowed(self) -> list[str]:
        return list(TASKS[self.task].all_roles) if self.task else ["target"]

    @property
    def lacking(self) -> list[str]:
        """The roles that its task has, and that no column has been given."""
        return [role for role in self._needed if role not in self.roles]

    @property
    def targets(self) -> list[str]:
        """The columns that make up y."""
        return [self.roles[role] for role in self._allowed if role in self.roles]

    @property
    def measured(self) -> list[str]:
        """The targets that were not assigned. A row that lacks one is left out."""
        assigned = [self.roles[role] for role in TASKS[self.task].assigned_roles] if self.task else []
        return [name for name in self.targets if name not in assigned]

    @property
    def quantities(self) -> list[str]:
        """The columns whose part makes them numbers."""
        is_number = self.task is not None and TASKS[self.task].is_numeric
        return [*self.measured * is_number, *filter(None, [self.weights, self.roles.get("propensity")])]

    @property
    def one_propensity(self) -> float | None:
        """The propensity of every row, if it was given as a number."""
        try:
            return float(self.propensity or "")
        except ValueError:
            return None

    @property
    def roles(self) -> dict[str, str]:
        roles = {"target": self.target or None, **dict(self.others)}
        roles |= {"weights": self.weights, "groups": self.groups}
        roles["propensity"] = self.propensity if self.one_propensity is None else None
        return {role: name for role, name in roles.items() if name is not None}

    @property
    def wanted(self) -> dict[str, str]:
        """The columns that the file must have, each with its purpose as a message gives it."""
        purposes = {name: f"to be the {role}" for role, name in self.roles.items()}
        return purposes | dict.fromkeys(self.drop, DROPPED)
