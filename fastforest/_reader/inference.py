"""What a training column of text holds. It is a category only if it resembles nothing else."""

import shlex

import polars as pl

from fastforest._intake.levels import GUARD, fold
from fastforest._plumbing.warnings import warn

from .cells import Places, as_shown, is_marker, unread
from .complaints import PARSERS, complaint
from .dates import parse_dates, read_dates
from .options import ReadOptions

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
# Wider than what the parsers read. Dates come first, as 01.02.2024 also resembles a number.
RESEMBLANCES = {
    "datetime": (
        r"(?i)^(?:[a-z]+,? )?(?:\d{1,4}[-/]\d{1,2}[-/]\d{1,4}|\d{1,4}\. ?\d{1,2}\. ?\d{2,4}"
        rf"|\d{{1,2}}\.?[-/ ]?{MONTH}[-/ ,]*\d{{2,4}}|{MONTH} \d{{1,2}}\w*,? \d{{2,4}})(?:[T, ].*)?$"
    ),
    "time": r"(?i)^\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?$",
    "number": r"""(?i)^[-+\u2212(<>~='"\p{Sc}\s]*[.,]?\d[\d.,'\u2019\s]*(?:e[-+]?\d+)?[-%)"\p{Sc}\s]*$""",
    "boolean": r"(?i)^(?:true|false)$",
}
# Odd cells are slips in a column of another kind, and not levels, up to this share or this many spellings.
SLIP_SHARE = 0.2
SLIP_SPELLINGS = 5
FREE_TEXT_LEVELS = 20  # Above this, a column of mostly distinct cells may well differ in case alone.
DASHES = ["nil", "-", "--", "\u2014"]  # They may mean missing, or zero.


def infer_column(
    text: pl.Series, counts: pl.Series, places: Places, options: ReadOptions
) -> tuple[pl.Series, str | None]:
    """Distinct cells, which occur so often, as values of one kind or as levels; and the layout of dates."""
    markers = is_marker(text)
    filled = text.set(markers, None)
    may_be_values = markers.all() or text.str.contains(r"(?i)\d|^(?:true|false)$").any()
    if may_be_values and (found := _as_values(filled, places, options)):
        places.findings.update(f"{cell!r} in {text.name!r} is missing." for cell in text.filter(markers))
        return found
    markers |= text.str.to_lowercase().is_in(DASHES)
    if may_be_values:
        _refuse_near_miss(filled, counts.set(markers, 0), places, options)
    for marker in map(shlex.quote, text.filter(markers)[:1]):
        warn(f"{places.first(text, markers)}, read as a level. If it means missing, use --missing={marker}.")
    levels = as_shown(text).str.replace(GUARD, "$1").str.normalize("NFC")
    return settle_case(levels, counts, places, options), None


def _as_values(text: pl.Series, places: Places, options: ReadOptions) -> tuple[pl.Series, str | None] | None:
    """The values of the first kind that reads every cell, and the layout of dates."""
    if (head := text.drop_nulls()[:1]).is_empty():
        return pl.Series(text.name, dtype=pl.Null).clear(len(text)), None
    has_format = options.date_format and parse_dates(head, options).count()
    if has_format or head.str.contains(RESEMBLANCES["datetime"]).any():
        dates, layout = read_dates(text, places, options)
        if dates.count() == text.count():
            return dates, layout
    for kind in ("time", "duration") if ":" in head[0] else ("number", "boolean"):
        if (values := PARSERS[kind](text, options)).count() == text.count():
            return values, None
    return None


def note_text_of_values(text: pl.Series) -> None:
    """Warn of a file's own text that is a category, though it spells many numbers or dates."""
    for kind, flag in {"datetime": "--date-format", "number": f"--number {shlex.quote(text.name)}"}.items():
        if len(text) > FREE_TEXT_LEVELS and text.str.contains(RESEMBLANCES[kind]).all():
            warn(f"column {text.name!r} is stored as text, so it is a category. {flag} reads its values.")
            return


def settle_case(text: pl.Series, counts: pl.Series, places: Places, options: ReadOptions) -> pl.Series:
    """Merge levels that `fold` makes equal into the commonest spelling, or refuse to guess."""
    if len(text) > max(FREE_TEXT_LEVELS, int(counts.sum()) / 2) and not options.ignore_case:
        return text
    cells, usual = text.to_list(), dict[str, str]()
    folded = list(map(fold, cells))
    for _, cell, key in sorted(zip(-counts, cells, folded, strict=True)):
        usual.setdefault(key, cell)
    merged = pl.Series(text.name, [usual[key] for key in folded])
    differs = merged.str.normalize("NFKC") != text.str.normalize("NFKC")
    if options.ignore_case or not differs.any():
        return merged
    raise ValueError(
        f"{places.first(text, differs)}, and {merged.filter(differs)[0][:60]!r} elsewhere. Use --ignore-case "
        f"if they are one level, or --category {shlex.quote(text.name)} if they are two."
    )


def _refuse_near_miss(text: pl.Series, counts: pl.Series, places: Places, options: ReadOptions) -> None:
    cells, counts = as_shown(text.filter(counts > 0)), counts.filter(counts > 0)
    for kind, pattern in RESEMBLANCES.items():
        alike = cells.str.contains(pattern)
        if kind == "number":
            alike |= _share_a_unit(cells)
        if kind == "datetime" and options.date_format:
            alike |= PARSERS[kind](cells, options).is_not_null()
        if not alike.any():
            continue
        odd_share = int(counts.filter(~alike).sum()) / int(counts.sum())
        has_few_spellings, is_varied = (~alike).sum() <= SLIP_SPELLINGS, alike.sum() > SLIP_SPELLINGS
        values = PARSERS[kind](text, options)
        if odd_share <= SLIP_SHARE or (has_few_spellings and (odd_share <= 0.5 or is_varied)):
            hint = f"If the column is a category, use --category {shlex.quote(text.name)}."
            raise ValueError(f"{complaint(kind, text, values, places, options)} {hint}")
        if odd_share <= 0.5:
            message = f"so it is read as a category, though most of its cells look like a {kind}."
            warn(f"{places.first(text, unread(text, values))}, {message}")


def _share_a_unit(cells: pl.Series) -> pl.Series:
    """A mask of the cells such as "3750 g", if they vary and have the same unit."""
    units = cells.str.extract(r"^[-+]?\d[\d.,]*\s?([^\d\s.,]{1,8})$")
    return units.is_not_null() & (units.drop_nulls().n_unique() == 1 and units.count() > SLIP_SPELLINGS)
