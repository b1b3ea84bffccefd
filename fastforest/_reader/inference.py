"""What a training column of text holds. It is a category only if it resembles nothing else."""

import shlex

import polars as pl

from fastforest._warnings import warn

from .cells import PARSERS, Places, clean, is_marker, parse_dates, unread
from .options import ReadOptions
from .spellings import complaint, read_dates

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
TOTALS = ("total", "totals", "grand total", "sum")


def infer_column(text: pl.Series, places: Places, options: ReadOptions) -> pl.Series:
    """Cleaned text as values of one kind, or as levels."""
    markers = is_marker(text)
    filled = text.set(markers, None)
    head = filled.drop_nulls()[:1]
    candidates = [parse(filled, options) for parse in PARSERS.values() if parse(head, options).count()]
    if has_date_format(head, options) or head.str.contains(RESEMBLANCES["datetime"]).any():
        candidates.insert(0, read_dates(filled, places, options)[0])
    for values in candidates:
        if values.count() == filled.count():
            spellings = text.filter(markers).unique()
            places.findings.update(f"{cell!r} in {text.name!r} is missing." for cell in spellings)
            return values
    markers |= text.str.to_lowercase().is_in(DASHES).fill_null(False)
    _refuse_near_miss(filled, markers, places, options)
    for marker in map(shlex.quote, text.filter(markers)[:1]):
        warn(f"{places.first(text, markers)}, read as a level. If it means missing, use --missing={marker}.")
    if (text[-1] or "").lower().rstrip(":") in TOTALS and (is_total := text == text[-1]).sum() == 1:
        warn(f"{places.first(text, is_total)}, read as data. If that row sums up the others, remove it.")
    return settle_case(text.str.normalize("NFC"), places, options)


def has_date_format(column: pl.Series, options: ReadOptions) -> bool:
    """Whether its first cells fit --date-format, which then overrules their looking like numbers."""
    if not options.date_format or not (column.dtype == pl.String or column.dtype.is_integer()):
        return False
    head = clean(column[:100], options).drop_nulls()
    return 0 < len(head) == parse_dates(head, options).count()


def fold(text: pl.Series) -> pl.Series:
    """Text with no differences of letter case, spacing, Unicode form or a final full stop."""
    plain = text.str.normalize("NFKC").str.to_lowercase()
    return plain.str.replace_all(r"\p{Cf}|\.$", "").str.replace_all(r"\s+", " ")


def settle_case(text: pl.Series, places: Places, options: ReadOptions) -> pl.Series:
    """Merge levels that `fold` makes equal into the commonest spelling, or refuse to guess."""
    counts = text.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
    counts = counts.with_columns(folded=fold(counts["level"]))
    usual = counts.select(pl.col("level").first().over("folded")).to_series()
    is_free_text = len(counts) > max(FREE_TEXT_LEVELS, len(text) / 2)
    if usual.equals(counts["level"]) or (is_free_text and not options.ignore_case):
        return text
    merged = text.replace(counts["level"], usual)
    differs = merged.str.normalize("NFKC") != text.str.normalize("NFKC")
    if options.ignore_case or not differs.any():
        return merged
    raise ValueError(
        f"{places.first(text, differs)}, and {merged.filter(differs)[0][:60]!r} elsewhere. Use --ignore-case "
        f"if they are one level, or --category {shlex.quote(text.name)} if they are two."
    )


def _refuse_near_miss(text: pl.Series, markers: pl.Series, places: Places, options: ReadOptions) -> None:
    cells = text.filter(~markers).drop_nulls()
    for kind, pattern in RESEMBLANCES.items():
        alike = cells.str.contains(pattern)
        if kind == "number":
            alike |= _share_a_unit(cells)
        if kind == "datetime" and options.date_format:
            alike |= PARSERS[kind](cells, options).is_not_null()
        if not alike.any():
            continue
        odd = cells.filter(~alike)
        is_most = len(odd) <= len(cells) / 2
        has_few_spellings = odd.n_unique() <= SLIP_SPELLINGS
        is_varied = cells.filter(alike).n_unique() > SLIP_SPELLINGS
        values = PARSERS[kind](text, options)
        if len(odd) <= SLIP_SHARE * len(cells) or (has_few_spellings and (is_most or is_varied)):
            hint = f"If the column is a category, use --category {shlex.quote(text.name)}."
            raise ValueError(f"{complaint(kind, text, values, places)} {hint}")
        if is_most:
            message = f"so it is read as a category, though most of its cells look like a {kind}."
            warn(f"{places.first(text, unread(text, values))}, {message}")


def _share_a_unit(cells: pl.Series) -> pl.Series:
    """A mask of the cells such as "3750 g", if they vary and have the same unit."""
    units = cells.str.extract(r"^[-+]?\d[\d.,]*\s?([^\d\s.,]{1,8})$")
    is_varied = cells.filter(units.is_not_null()).n_unique() > SLIP_SPELLINGS
    return units.is_not_null() & (units.drop_nulls().n_unique() == 1 and is_varied)
