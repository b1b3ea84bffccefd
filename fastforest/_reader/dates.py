"""Text as dates, times of day and durations. A layout is taken only if no other gives other dates."""

import re
from dataclasses import replace
from itertools import pairwise

import polars as pl

from .cells import Places
from .options import ReadOptions

ISO_TIMES = [gap + time + zone for gap in "T " for time in ("%H:%M:%S%.f", "%H:%M") for zone in ("", "%#z")]
CLOCK_TIMES = [" %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
_ORDERS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d", "%d %B %Y", "%d %B %y"]
DATE_LAYOUTS = [order.replace(" ", mark) for mark in "/-. " for order in _ORDERS] + ["%B %d, %Y", "%d%b%Y"]
FIRST_YEAR = 1970  # Of the hundred that two digits stand for.


def parse_dates(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Instants in UTC, from ISO 8601 or the given format, which a time of day may follow."""
    iso = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
    attempts = [(iso, "%Y-%m-%d" + time) for time in ["", *ISO_TIMES] if iso.count()]
    if layout := options.date_format:
        times = [] if re.search("%.?[HIklRTXrcs+]", layout) else CLOCK_TIMES
        attempts[:0] = [(text, layout + time) for time in ["", *times]]
    dates = pl.repeat(None, len(text), dtype=pl.Datetime("us", "UTC"), eager=True).alias(text.name)
    for cells, layout in attempts:
        found = cells.str.to_datetime(layout, time_unit="us", time_zone="UTC", strict=False)
        if "%y" in layout:
            centuries = ((options.first_year or FIRST_YEAR) + 99 - found.dt.year()) // 100
            found = found.dt.offset_by((centuries * 100).cast(pl.String) + "y")
        is_short = (found.dt.year() < 100) & (cells is not iso)  # Polars reads 23 under %Y as the year 23.
        dates = dates.fill_null(dates.zip_with(is_short.fill_null(True), found))
        if dates.count() == text.count():
            break
    return dates


def parse_times(text: pl.Series, options: ReadOptions) -> pl.Series:
    layouts = [time.strip() for time in CLOCK_TIMES]
    return pl.select(pl.coalesce(text.str.to_time(layout, strict=False) for layout in layouts)).to_series()


def parse_durations(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Hours, minutes and seconds, as a spreadsheet shows them: 36:00:00."""
    parts = text.str.extract_groups(r"^(-?)(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)$").struct.unnest()
    sign, hours, minutes, seconds = parts
    size = (hours.cast(pl.Int64) * 60 + minutes.cast(pl.Int64)) * 60 + seconds.cast(pl.Float64)
    ticks = (size * (1 - 2 * (sign == "-").cast(pl.Int64)) * 1e6).round().cast(pl.Int64)
    return ticks.cast(pl.Duration("us")).alias(text.name)


def date_readings(
    text: pl.Series, first: pl.Series, layouts: list[str], options: ReadOptions
) -> dict[str, pl.Series]:
    """The dates that each layout gives, of those that read the cell `first`."""
    spellings = {layout: replace(options, date_format=layout) for layout in layouts}
    return {key: parse_dates(text, own) for key, own in spellings.items() if parse_dates(first, own).count()}


def read_dates(text: pl.Series, places: Places, options: ReadOptions) -> tuple[pl.Series, str | None]:
    """Dates, null where unread, and their layout: the one that was given, or the only one that fits."""
    dates, layout = parse_dates(text, options), options.date_format
    if dates.count() < text.count():
        # A format that was given speaks for all dates with the same mark between their parts.
        layouts = [other for other in DATE_LAYOUTS if other[2] != (layout or "")[2:3]]
        tried = date_readings(text, text.drop_nulls()[:1], layouts, options)
        whole = {key: values for key, values in tried.items() if values.count() == text.count()}
        if whole and all(one.equals(other) for one, other in pairwise(whole.values())):
            layout, dates = next(iter(whole.items()))
            places.findings.add(f"The dates in {text.name!r} are {layout}.")
            layout = layout if len(whole) == 1 else None
    if layout and "%y" in layout and not options.first_year:
        _check_century(text, dates, places)
    return dates, layout


def _check_century(text: pl.Series, dates: pl.Series, places: Places) -> None:
    """Refuse years of two digits that would lie closer together in other centuries than the usual ones."""
    years = dates.dt.year().set(text.str.contains(r"^\d{4}-").fill_null(True), None)
    gaps = [(late - early, early, late) for early, late in pairwise(years.drop_nulls().unique().sort())]
    if gaps and (widest := max(gaps))[0] >= 100 - (gaps[-1][2] - gaps[0][1]):
        _, early, late = widest
        raise ValueError(
            f"{places.first(text, years == late)}, whose century is not clear. Use --first-year "
            f"{(early + late + 1) // 2 - 100} if the years are from {late - 100} to {early}, or --first-year "
            f"{FIRST_YEAR} if they are from {gaps[0][1]} to {gaps[-1][2]}."
        )
