"""Survival targets: each row's time, how it ended, and perhaps when the row came under observation.

*Lifetimes* are a structured array with the fields "event" and "time", and "entry" if the user gave one.
A row is at risk at the times after its entry, up to and including its own time.
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fastforest._intake.columns import Column
from fastforest._intake.schema import Schema
from fastforest._intake.sources import open_source
from fastforest._intake.targets import read_column, to_floats

MOST_CAUSES = 100
# In a column of causes, these mean what 0 does.
CENSORED_WORDS = (
    "0",
    *(case(word) for word in ("censor", "censored", "false") for case in (str.lower, str.title, str.upper)),
)
_FIELDS = ("event", "time", "entry")


def read_lifetimes(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """Check a user's `y` in any of its forms, and return lifetimes whose events are booleans."""
    event_column, *time_columns = lifetime_columns(y, n_rows, owner)
    events = _numbers(event_column, "event")
    if (is_other := (events != 0) & (events != 1)).any():
        row = is_other.argmax()
        raise ValueError(
            f"The event must be 0 (censored) or 1, but it is {events[row]:g} in row {row}. "
            "For a status with other codes, pass a comparison, such as status == 2. For several causes, "
            "use CompetingRisksForest, or --cause in a command."
        )
    return as_lifetimes(events == 1, *read_times(*time_columns))


def read_causes(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Return the causes' labels, ascending, and each row's place among them, or -1 if it is censored.

    The labels are int64, or text. All that a category declares are among them, whether or not a row has them.
    """
    if (absent := column.absent()).any():
        raise ValueError(f"The event is missing in row {absent.argmax()}.")
    if column.codes is None and column.kind not in ("number", "boolean", "text"):
        raise ValueError(f"The event must hold numbers or text, not {column.contents()}.")
    values, codes = column.distinct() if column.codes is None else (column.values, column.codes)
    found = [_cause(value) for value in values[: 2 * MOST_CAUSES].tolist()]
    if len(labels := set(found) - {0}) > MOST_CAUSES:
        raise ValueError(f"The event has over {MOST_CAUSES} causes, which is the limit. Is it the time?")
    if len(kinds := set(map(type, labels))) > 1:
        raise ValueError("The event's causes must be all numbers or all text.")
    causes = sorted(labels)
    places = np.array([-1 if label == 0 else causes.index(label) for label in found])
    return np.array(causes, object if kinds == {str} else np.int64), places[codes]


def _cause(value: Any) -> Any:
    if isinstance(value, str):
        return 0 if value in CENSORED_WORDS else str(value)
    if isinstance(value, Real) and 0 <= float(value) < 2**53 and float(value).is_integer():
        return int(float(value))
    raise ValueError(
        f"The event must be 0 (censored), or a cause as text or a whole number above 0, "
        f"but one is {value!r:.60}."
    )


def as_lifetimes(events: np.ndarray, times: np.ndarray, entries: np.ndarray | None = None) -> np.ndarray:
    """Join checked columns into lifetimes."""
    columns = [events, times] if entries is None else [events, times, entries]
    lifetimes = np.empty(len(times), [(name, own.dtype) for name, own in zip(_FIELDS, columns, strict=False)])
    for name, own in zip(_FIELDS, columns, strict=False):
        lifetimes[name] = own
    return lifetimes


def entries_of(lifetimes: np.ndarray) -> np.ndarray | None:
    """Return each row's entry, or None if every row is at risk from the start, at time 0 too."""
    return lifetimes["entry"] if "entry" in (lifetimes.dtype.names or ()) else None


def require_events(is_event: np.ndarray, weights: np.ndarray | None) -> None:
    """Refuse training rows from which no hazard can be learnt."""
    if not is_event.any():
        raise ValueError(f"y has no event: all {len(is_event):,} rows are censored.")
    if weights is not None and not weights[is_event].any():
        raise ValueError("y has no event of positive weight: sample_weight is 0 wherever there is one.")


def with_time_first(schema: Schema) -> Schema:
    """Put the names of a user's columns in the order of the commands' roles: time, event and entry."""
    names = ("time", "event", "entry")[: len(schema.targets or ())]
    return replace(schema, targets=names) if names and set(names) == set(schema.targets or ()) else schema


def read_times(time_column: Column, entry_column: Column | None = None) -> list[np.ndarray]:
    """Check the times, and the entries if there are any. Returns one array for each."""
    times = _moments(time_column, "time")
    if entry_column is None:
        return [times]
    entries = _moments(entry_column, "entry")
    if (is_late := entries >= times).any():
        row = is_late.argmax()
        raise ValueError(
            f"The entry must be before the time, but row {row} has the entry {entries[row]:g} and the time "
            f"{times[row]:g}. Such a row is never at risk: leave it out."
        )
    return [times, entries]


def lifetime_columns(y: Any, n_rows: int, owner: str) -> list[Column]:
    """Find the column of events, that of times, and that of entries if there is one."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and (fields := y.dtype.names):
        # scikit-survival's two fields have any names, with booleans first.
        if not (len(fields) == 2 and y.dtype[0].kind == "b" and set(fields) != set(_FIELDS[:2])):
            fields = _in_order(fields, owner)
        return [read_column(y[name], "y", n_rows) for name in fields]
    if isinstance(y, Mapping):
        return [read_column(y[name], "y", n_rows) for name in _in_order(tuple(y), owner)]
    source = open_source(y, "y")
    names = source.names or ()
    wanted = _in_order(names, owner)
    if source.shape[0] != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows} rows and y has {source.shape[0]}.")
    return [source.column(names.index(name)) for name in wanted]


def _in_order(names: tuple[Any, ...], owner: str) -> tuple[str, ...]:
    if len(names) not in (2, 3) or set(names) != set(_FIELDS[: len(names)]):
        found = f"has the columns {list(names)!s:.200}" if names else "has no column names"
        raise ValueError(
            f"{owner} needs y as two columns named 'event' and 'time', and 'entry' for late entry, in a data "
            f"frame or a dict, or as scikit-survival's structured array. This y {found}."
        )
    return _FIELDS[: len(names)]


def _numbers(column: Column, name: str) -> np.ndarray:
    values = to_floats(column, f"The {name}")
    if (is_missing := np.isnan(values)).any():
        raise ValueError(f"The {name} is missing in row {is_missing.argmax()}.")
    return values


def _moments(column: Column, name: str) -> np.ndarray:
    values = _numbers(column, name)
    if (is_outside := (values < 0) | np.isinf(values)).any():
        row = is_outside.argmax()
        raise ValueError(
            f"The {name} must be finite and not negative, but it is {values[row]:g} in row {row}."
        )
    return np.abs(values, dtype=np.float64)  # The sign of -0 would mark a row as censored.
