"""What a training column of text holds. It is a category only if it resembles nothing else."""

import shlex
import unicodedata

import polars as pl

from fastforest._warnings import warn

from .cells import MISSING_MARKERS, PARSERS, complaint, unread
from .files import Places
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
TOTALS = ("total", "totals", "grand total", "sum")


def infer_column(text: pl.Series, places: Places, options: ReadOptions) -> pl.Series:
    """Cleaned text as values of one kind, or as levels."""
    if text.null_count() == len(text):
        return pl.Series(text.name, [None] * len(text), pl.Null)
    distinct = text.drop_nulls().unique(maintain_order=True)
    for parse in PARSERS.values():
        if not any(parse(cells, options).has_nulls() for cells in (distinct[:1], distinct)):
            return parse(text, options)
    _refuse_near_miss(text, places, options)
    markers = text.str.to_lowercase().is_in(MISSING_MARKERS)
    if markers.any():
        flag = f"--missing={shlex.quote(text.filter(markers)[0])}"
        warn(
            f"{places.first(text, markers)}, read as a level. If it means missing, use {flag}.", stacklevel=2
        )
    if (text[-1] or "").lower().rstrip(":") in TOTALS and (is_total := text == text[-1]).sum() == 1:
        message = "read as data. If that row sums up the others, remove it."
        warn(f"{places.first(text, is_total)}, {message}", stacklevel=2)
    return settle_case(text, places, options)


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
    if options.ignore_case:
        return merged
    differs = merged != text
    odd, common = (cells.filter(differs)[0][:60] for cells in (text, merged))
    looks_same = unicodedata.normalize("NFC", odd) == unicodedata.normalize("NFC", common)
    other = f"the same in another Unicode form ({common!a})" if looks_same else repr(common)
    raise ValueError(
        f"{places.first(text, differs)}, and {other} elsewhere. Use --ignore-case "
        f"if they are one level, or --category {shlex.quote(text.name)} if they are two."
    )


def warn_of_thousands(text: pl.Series, places: Places, options: ReadOptions) -> None:
    """Where semicolons separate fields, a column of 3.750 and 950 is more likely thousands than decimals."""
    if options.separator != ";" or options.decimal != "." or options.thousands:
        return
    pointed = text.str.contains(".", literal=True)
    if pointed.any() and text.filter(pointed).str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$").all():
        message = "read as a decimal. If the point marks thousands, use --decimal ',' --thousands '.'."
        warn(f"{places.first(text, pointed)}, {message}", stacklevel=2)


def _refuse_near_miss(text: pl.Series, places: Places, options: ReadOptions) -> None:
    cells = text.filter(~text.str.to_lowercase().is_in(MISSING_MARKERS))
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
        failed = unread(text, PARSERS[kind](text, options))
        if len(odd) <= SLIP_SHARE * len(cells) or (has_few_spellings and (is_most or is_varied)):
            raise ValueError(
                f"{places.first(text, failed)}, {complaint(kind, text.filter(failed)[0], options)} "
                f"If the column is a category, use --category {shlex.quote(text.name)}."
            )
        if is_most:
            message = f"so it is read as a category, though most of its cells look like a {kind}."
            warn(f"{places.first(text, failed)}, {message}", stacklevel=2)


def _share_a_unit(cells: pl.Series) -> pl.Series:
    """A mask of the cells such as "3750 g", if they vary and have the same unit."""
    units = cells.str.extract(r"^[-+]?\d[\d.,]*\s?([^\d\s.,]{1,8})$")
    has_unit = units.is_not_null()
    return has_unit & (
        units.drop_nulls().n_unique() == 1 and cells.filter(has_unit).n_unique() > SLIP_SPELLINGS
    )
