"""Any supported file as blocks of rows, and errors that say where they arose."""

import csv
import gzip
import io
import json
import os
import unicodedata
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

import polars as pl

from fastforest._files import is_dataset
from fastforest._warnings import warn

from .cells import Places
from .delimited import Blocks, text_blocks
from .options import ReadOptions

BLOCK_CELLS = 2**21  # For Parquet.
PARQUET_SUFFIXES = (".parquet", ".pq")
NAMES_SHOWN = 12


def read_blocks(path: Path, options: ReadOptions, wanted: Mapping[str, str], n_cells: int = 0) -> Blocks:
    """The rows in order, in one block or more. `wanted` has each needed column, with its purpose."""
    wanted = dict.fromkeys(options.categories, "to read as a category") | dict(wanted)
    for number, (block, places) in enumerate(_blocks(path, options, wanted, n_cells)):
        if absent := wanted.keys() - set(block.columns):
            spare = {_folded(name): name for name in block.columns if name not in wanted}
            renamed = {spare[_folded(name)]: name for name in absent if _folded(name) in spare}
            if renamed and number == 0:
                warn(f"Read the column {_listed([*renamed])} as {_listed([*renamed.values()])}.")
            block = block.rename(renamed)
            require_columns(wanted, block.columns, " If not, see --skip-rows, --no-header and --separator.")
        yield block, places


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _blocks(path: Path, options: ReadOptions, wanted: Collection[str], n_cells: int) -> Blocks:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if is_dataset(path):
        raise ValueError("it is a dataset, which can only be fitted on. Give the CSV or Parquet file here.")
    if suffix == ".arff":
        raise ValueError("it is in Weka's ARFF format. Convert it with scipy.io.arff.loadarff, or in Weka.")
    if suffix in PARQUET_SUFFIXES:
        if options.separator or options.skip_rows or options.no_header or options.encoding != "utf-8":
            raise ValueError("--separator, --skip-rows, --no-header and --encoding do not apply to Parquet.")
        yield from _parquet_blocks(path, wanted, n_cells)
    elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        if options.separator or options.no_quotes or options.encoding != "utf-8":
            raise ValueError("--separator, --no-quotes and --encoding do not apply to a workbook.")
        yield from _sheet_blocks(path, replace(options, separator=","))
    else:
        try:
            with (gzip.open if name.endswith(".gz") else open)(path, "rt", encoding=options.encoding) as text:
                yield from text_blocks(text, options, n_cells, is_tsv=suffix in (".tsv", ".tab"))
        except UnicodeError as error:
            hint = "If it is CSV or TSV, give its --encoding, such as cp1252 or utf-16."
            raise ValueError(f"it is not {options.encoding} text. {hint}") from error
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"it is not a whole gzip file: {error}.") from error


def _parquet_blocks(path: Path, wanted: Collection[str], n_cells: int) -> Blocks:
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # Or it panics at a zone such as +05:30.
    with path.open("rb") as file:  # Python's errors are the clearer, and Polars would read a whole folder.
        stored = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("index_columns", [])
    index = [name for name in stored if isinstance(name, str) and name not in wanted]
    table = pl.scan_parquet(path.resolve(), glob=False)
    schema = {name: dtype for name, dtype in table.collect_schema().items() if name not in index}
    long = [name for name, dtype in schema.items() if isinstance(dtype, pl.Decimal) and dtype.precision > 38]
    beyond_polars = import_module("pyarrow.parquet").read_table(path, columns=long) if long else {}
    table = table.drop(long).with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))
    findings = {f"{name!r} is pandas' index, and no column." for name in index}
    step = max(1, (n_cells or BLOCK_CELLS) // max(1, len(schema)))
    for start in range(0, max(table.select(pl.len()).collect().item(), 1), step):
        decimals = [pl.Series(name, beyond_polars[name].slice(start, step).cast("double")) for name in long]
        block = table.slice(start, step).collect().hstack(decimals)[[*schema]]
        yield block, Places("row", pl.int_range(start + 1, start + 1 + len(block), eager=True), findings)


def _sheet_blocks(path: Path, options: ReadOptions) -> Blocks:
    """The first sheet, read as the CSV that it would be saved as."""
    try:
        from python_calamine import CalamineError, load_workbook
    except ImportError as error:
        raise ImportError('Workbooks need an extra: in a clone, run pip install ".[xlsx]".') from error
    try:
        sheet = load_workbook(io.BytesIO(path.read_bytes())).get_sheet_by_index(0)
    except CalamineError as error:
        raise ValueError(f"it is not a whole workbook: {error}") from error
    text = io.StringIO(newline=None)
    for row in sheet.to_python(skip_empty_area=False):
        csv.writer(text).writerow(repr(c).removesuffix(".0") if type(c) is float else c for c in row)
    text.seek(0)
    for block, places in text_blocks(text, options):
        places.findings.add(f"The table is the first sheet, {sheet.name!r}.")
        yield block, places


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{path}: {error}".partition("\n")[0]) from error


def refuse(faults: dict[str, str]) -> None:
    """Raise one error for all the columns at fault, if there are any."""
    told = [f"({number}) {fault}" for number, fault in enumerate([*faults.values()][:NAMES_SHOWN], 1)]
    told += [f"The others are {[*faults][NAMES_SHOWN:]}."] * (len(faults) > NAMES_SHOWN)
    summary = f"{len(faults)} columns are at fault. {' '.join(told)}"
    if faults:
        raise ValueError(summary if len(faults) > 1 else next(iter(faults.values())))


def require_columns(wanted: Mapping[str, str], present: list[str], advice: str = "") -> None:
    """Refuse a file that lacks a wanted column, and suggest the nearest name."""
    known = set(present)
    if absent := [name for name in wanted if name not in known]:
        hint = f"Its header has {_listed(present)}.{advice}"
        if close := get_close_matches(absent[0], present, n=1, cutoff=0.8):
            hint = f"The nearest name is {close[0]!r}."
        alike = [name for name in absent if wanted[name] == wanted[absent[0]]]
        raise ValueError(f"it has no column {_listed(alike)} {wanted[absent[0]]}. {hint}")


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)
