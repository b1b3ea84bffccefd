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
    """Booleans, and the value that means censored: the one given, or else the column's one other value."""
    keys = {cell: fold(cell) for cell in text.drop_nulls().unique(maintain_order=True)}
    ended, others = ([*map(fold, events)], censored) if events else _USUAL
    others = others or tuple(key for key in keys.values() if key not in ended)[:1]
    if odd := [cell for cell, key in keys.items() if key not in (*ended, *others)]:
        start = places.first(text, text == odd[0])
        if events:
            raise ValueError(
                f"{start}, but an event is {' or '.join(map(repr, events))}, and {others[0]!r} means "
                "censored, as only one value can. Give --event-value all the others, or recode the column."
            )
        uses = ", or ".join(f"--event-value {shlex.quote(cell)}" for cell in [*keys][:_VALUES_SHOWN])
        raise ValueError(
            f"{start}, but an event is 1 or true, and 0 or false if censored. Say which value is an "
            f"event: {uses}." + " For competing risks, name the column with --cause." * (len(keys) > 2)
        )
    is_event = text.is_in([cell for cell, key in keys.items() if key in ended])
    return is_event, tuple(others) if events else ()
