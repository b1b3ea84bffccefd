"""What a table's text was found to mean. A model keeps it, and reads new rows by it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Reading:
    """How all the files and blocks of one table are read. A frame's is the default: it settles nothing.

    Attributes
    ----------
    decimal, thousands
        The marks in numbers. None if neither a flag nor a cell showed them.
    missing, missing_numbers
        The user's words for a missing value, and those of them that are numbers.
    currencies, date_formats
        By column name.
    first_year
        The earliest year that two digits stand for.
    event_values, censored_values
        What the event column of a survival table holds, if not 1 and 0.
    ignore_case
        Whether the user said that letter case means nothing.
    """

    decimal: str | None = None
    thousands: str | None = None
    missing: tuple[str, ...] = ()
    missing_numbers: tuple[float, ...] = ()
    currencies: dict[str, str] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)
    first_year: int | None = None
    event_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] = ()
    ignore_case: bool = False


def common_reading(readings: Sequence[Reading]) -> Reading:
    """The reading of a merged model: each part on which all that settled it agree."""
    agreed: dict[str, Any] = {}
    for part in fields(Reading):
        settled = [value for reading in readings if (value := getattr(reading, part.name))]
        if settled and all(value == settled[0] for value in settled):
            agreed[part.name] = settled[0]
    return Reading(**agreed)
