"""The status column of a survival table, as whether each row had the event."""

import shlex

import polars as pl

from fastforest._intake.levels import fold

from .cells import Places

_USUAL = ("1", "true"), ("0", "false")
_VALUES_SHOWN = 5


def read_events(
    text: pl.Series, places: Places, events: tuple[str, ...], censored: tuple[str, ...] = ()
) -> tuple[pl.Series, tuple[str, ...]]:
    """Booleans, and the values that mean censored: those given, or else the column's one other value."""
    keys = {cell: fold(cell) for cell in text.drop_nulls().unique(maintain_order=True)}
    ended, others = ([*map(fold, events)], tuple(map(fold, censored))) if events else _USUAL
    for cell in censored:
        if fold(cell) in ended:
            raise ValueError(f"--event-value and --censored-value cannot both name {cell!r}.")
    others = others or tuple(key for key in keys.values() if key not in ended)[:1]
    if odd := [cell for cell, key in keys.items() if key not in (*ended, *others)]:
        start = places.first(text, text == odd[0])
        if events:
            rest = shlex.join([cell for cell, key in keys.items() if key not in ended][:_VALUES_SHOWN])
            raise ValueError(
                f"{start}, but an event is {' or '.join(map(repr, events))}, and "
                f"{' or '.join(map(repr, others))} means censored. Add it to --event-value, or name all that "
                f"are censored: --censored-value {rest}. For competing risks, name the column with --cause."
            )
        uses = ", or ".join(f"--event-value {shlex.quote(cell)}" for cell in [*keys][:_VALUES_SHOWN])
        raise ValueError(
            f"{start}, but an event is 1 or true, and 0 or false if censored. Say which value is an "
            f"event: {uses}." + " For competing risks, name the column with --cause." * (len(keys) > 2)
        )
    is_event = text.is_in([cell for cell, key in keys.items() if key in ended])
    return is_event, tuple(others) if events else ()
