"""The first visible sheet of a workbook as one block, in which each typed cell keeps its value."""

import datetime as dt
import io
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from .cells import TYPED_POINT, Blocks, Places, spelled
from .header import SAMPLE_ROWS, column_names, count_title_rows
from .options import ReadOptions

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_FORMULA = re.compile(rb"<c\b([^>]*)>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?")

_Merge = tuple[tuple[int, int], tuple[int, int]]  # The row and column of its first cell, and of its last.


def sheet_blocks(path: Path, options: ReadOptions) -> Blocks:
    name, rows, merges = _first_sheet(path.read_bytes(), path.suffix.lower() != ".ods")
    filled = (
        i for i in range(options.skip_rows or 0, len(rows)) if any(str(cell).strip() for cell in rows[i])
    )
    first = next(filled, len(rows))
    sample = [[_spell(cell, ".") for cell in row] for row in rows[first : first + SAMPLE_ROWS]]
    if not sample:
        raise ValueError(f"it has no header and no rows{' after --skip-rows' * bool(options.skip_rows)}.")
    findings = {f"The table is the first visible sheet, {name!r}."}
    if options.skip_rows is None and not options.no_header and (n_titles := count_title_rows(sample)):
        findings.add(f"The header is row {first + n_titles + 1}, below {''.join(sample[0])[:40]!r}.")
        first, sample = first + n_titles, sample[n_titles:]
    names = column_names(sample, options)
    body = rows[(first := first + (not options.no_header)) :]
    for (top, left), (bottom, _) in merges:
        if top >= first and left < len(names):
            # A cell that is merged down several rows is the value of each, though only the first holds it.
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    block = pl.DataFrame([_column(name, [row[i] for row in body]) for i, name in enumerate(names)])
    yield block, Places("row", pl.int_range(first + 1, len(rows) + 1, eager=True), findings, "", True)


def _first_sheet(content: bytes, lists_merges: bool) -> tuple[str, list[list[Any]], list[_Merge]]:
    """Return its name, rows and merged ranges. The library cannot list those of an OpenDocument file."""
    try:
        import python_calamine as calamine
    except ImportError as error:
        raise ImportError('Workbooks need an extra: in a clone, run pip install ".[xlsx]".') from error
    try:
        book = calamine.load_workbook(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if (sheet.typ, sheet.visible) == (
                calamine.SheetTypeEnum.WorkSheet,
                calamine.SheetVisibleEnum.Visible,
            ):
                _check_formulas(content, sheet.name)
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=lists_merges)
                if rows := cells.to_python(skip_empty_area=False):
                    return sheet.name, rows, cells.merged_cell_ranges if lists_merges else []
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise ValueError(
            f"it is not a whole workbook: {error}. If it is text, end its name in .csv."
        ) from error
    raise ValueError("it has no visible sheet with cells.")


def _check_formulas(content: bytes, sheet: str) -> None:
    """Refuse formulas that were never computed, which the library reads as missing or as 0."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
            return
        book = archive.read("xl/workbook.xml")
        sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
        ids = [entry.attrib.values() for entry in sheets if entry.get("name") == sheet]
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        ends = tuple(link.get("Target", "") for link in links if ids and link.get("Id") in ids[0])
        cells = b"".join(archive.read(name) for name in archive.namelist() if f"/{name}".endswith(ends))
    formulas = _FORMULA.findall(cells) if b"<f" in cells else []
    # A program that writes formulas may store 0 for them all, and ask for them to be computed on opening.
    are_stand_ins = b'fullCalcOnLoad="1"' in book and all(value == b"0" for _, value in formulas)
    for attributes, value in formulas:
        if are_stand_ins or not (value or b't="str"' in attributes):
            cell = b"".join(re.findall(rb'\br="(\w+)"', attributes)).decode()
            raise ValueError(
                f"the formula in cell {cell} of {sheet!r} has no saved value. Open the workbook in a "
                "spreadsheet program, let it calculate, and save it."
            )


def _column(name: str, cells: list[Any]) -> pl.Series:
    """Make a column that is typed if all its cells have one type, and otherwise text."""
    cells = [None if cell == "" else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types and types <= {int, float}:
        numbers = pl.Series(name, cells, pl.Float64, strict=False)
        return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() <= 2**53)).all() else numbers
    if len(types) == 1:
        return pl.Series(name, cells)
    return pl.Series(name, [None if cell is None else _spell(cell, TYPED_POINT) for cell in cells], pl.String)


def _spell(cell: Any, point: str) -> str:
    if isinstance(cell, dt.timedelta):
        return spelled(pl.Series([cell]))[0]
    return repr(cell).removesuffix(".0").replace(".", point) if isinstance(cell, float) else str(cell)
