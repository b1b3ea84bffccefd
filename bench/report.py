"""Results as text and as JSON. A suite is a function from `Settings` to a list of `Section`."""

import dataclasses
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastforest.bench import machine
from fastforest.bench.isolate import Failed, run_isolated
from fastforest.bench.settings import Settings

Row = dict[str, Any]


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def repeats_note(settings: Settings) -> str:
    if settings.repeats == 1:
        return "Each fit ran once."
    return (
        f"Times are medians of up to {settings.repeats} runs; no repeat starts after {settings.budget:g} s."
    )


def figure(value: float) -> str:
    """Show a number with three significant digits, and no exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(float(f'{value:.3g}')))))}f}"


def times(value: float) -> str:
    return f"{figure(value)}x"


def percent(value: float) -> str:
    return f"{figure(100 * value)}%"


def milliseconds(seconds: float) -> str:
    return figure(1e3 * seconds)


def megabytes(size: float) -> str:
    return figure(size / 1e6)


class Column(NamedTuple):
    """Shows `row[key]`. Columns shown with `str` are set to the left, the rest to the right."""

    key: str
    heading: str
    show: Callable[[Any], str] = str


@dataclass
class Section:
    """One table of results, in seconds and bytes. A key with no column goes to the JSON only."""

    title: str
    columns: list[Column]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)  # Of the peers that ran.
    failed: bool = False  # Whether fastforest itself did.

    def attempt(self, label: str, function: Callable[..., Any], *args: Any, ours: bool = True) -> Any:
        """`function(*args)`; or `None`, and a note, if the process that it starts fails."""
        progress(f"{label} ...")
        try:
            return function(*args)
        except Failed as error:
            progress(f"  failed: {error}")
            self.notes.append(f"{label} failed: {error}")
            self.failed |= ours
            return None

    def measure(self, label: str, jobs: int, function: Callable[..., Row], *args: Any) -> Row | None:
        """Add and return the row that `function(*args)` gives in a process of its own, unless that fails."""
        if row := self.attempt(label, lambda: run_isolated(function, *args, jobs=jobs)):
            self.rows.append(row)
        return row

    def has(self, package: str, find_version: Callable[[], str | None] | None = None) -> bool:
        """Whether a package is installed. Records its version, or one note of its absence."""
        absent = f"{package} skipped: it is not installed."
        if package not in self.versions and absent not in self.notes:
            if version := find_version() if find_version else machine.version_of(package):
                self.versions[package] = version
            else:
                self.notes.append(absent)
        return package in self.versions

    def to_text(self) -> str:
        padded = [_padded(column, self.rows) for column in self.columns]
        lines = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)] if self.rows else []
        return "\n".join([self.title, *lines, *self.notes])


def _padded(column: Column, rows: list[Row]) -> list[str]:
    cells = ["-" if row.get(column.key) is None else column.show(row[column.key]) for row in rows]
    width = max(len(cell) for cell in [column.heading, *cells])
    pad = str.ljust if column.show is str else str.rjust
    return [pad(cell, width) for cell in [column.heading, "-" * width, *cells]]


class Report:
    """A suite's sections, with the settings, hardware and versions behind them."""

    def __init__(self, settings: Settings, sections: list[Section]) -> None:
        self.settings = settings
        self.sections = sections
        self.hardware = machine.hardware()
        self.versions = machine.versions()
        for section in sections:
            self.versions |= section.versions

    def describe_hardware(self) -> str:
        hardware = self.hardware
        memory = f", {hardware['memory_bytes'] / 1e9:.0f} GB" if hardware["memory_bytes"] else ""
        cores = f"{self.settings.jobs} of {hardware['cores']} cores"
        return f"{hardware['processor']}, {cores}{memory}, {hardware['system']}"

    def to_text(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        footer = f"{self.describe_hardware()}\n{versions}"
        return "\n\n".join([*(section.to_text() for section in self.sections), footer])

    def to_json(self) -> str:
        content = {
            "settings": dataclasses.asdict(self.settings),
            "hardware": self.hardware,
            "versions": self.versions,
            "sections": [{"title": s.title, "rows": s.rows, "notes": s.notes} for s in self.sections],
        }
        return json.dumps(content, indent=2, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, and paths as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
