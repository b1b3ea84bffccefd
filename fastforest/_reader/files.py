"""Any supported file as blocks of rows, and errors that say where they arose."""

import gzip
import os
import shlex
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from fastforest._intake.levels import fold
from fastforest._plumbing.files import is_dataset
from fastforest._plumbing.warnings import warn

from . import parquet, workbooks
from .cells import Blocks
from .delimited import text_blocks
from .options import ReadOptions

NAMES_SHOWN = 12
# How the files that are not text begin, with what each is and how its name should end.
_SIGNATURES = {
    b"PK\x03\x04": ("a workbook, or another zip file", ".xlsx"),
    b"\xd0\xcf\x11\xe0": ("a workbook", ".xls"),
    b"PAR1\x15": ("Parquet", ".parquet"),
    b"\x1f\x8b": ("compressed", ".gz"),
}


def read_blocks(
    path: Path, options: ReadOptions, wanted: Mapping[str, str], n_cells: int = 0, root: Path | None = None
) -> Blocks:
    """The rows in order, in one block or more. `wanted` has each needed column, with its purpose."""
    typed = dict.fromkeys(options.categories, "to read as a category")
    wanted = typed | dict.fromkeys(options.numbers, "to read as numbers") | dict(wanted)
    for number, (block, places) in enumerate(_blocks(path, options, wanted, n_cells, root or path)):
        if absent := wanted.keys() - set(block.columns):
            spare = {fold(name): name for name in block.columns if name not in wanted}
            renamed = {spare[fold(name)]: name for name in absent if fold(name) in spare}
            if renamed and number == 0:
                warn(f"Read the column {_listed([*renamed])} as {_listed([*renamed.values()])}.")
            block = block.rename(renamed)
            places = places._replace(declared={renamed.get(k, k): v for k, v in places.declared.items()})
            advice = " If not, see --skip-rows, --no-header and --separator."
            if places.separator and block.width <= 2:
                advice = " If spaces separate its columns, use --separator space."
            require_columns(wanted, block.columns, advice)
        yield block, places


def common_folder(paths: Sequence[Path]) -> Path:
    """The folder below which names such as region=north are columns."""
    return Path(os.path.commonpath([path.absolute() for path in paths]))


def _blocks(path: Path, options: ReadOptions, wanted: Collection[str], n_cells: int, root: Path) -> Blocks:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if is_dataset(path):
        raise ValueError("it is a dataset, which can only be fitted on. Give the CSV or Parquet file here.")
    if suffix == ".arff":
        raise ValueError("it is in Weka's ARFF format. Convert it with scipy.io.arff.loadarff, or in Weka.")
    if path.is_dir():
        n_rows = 0
        for part in parquet.folder_parts(path):
            needed = dict.fromkeys(wanted, f"in {part}")
            for block, places in read_blocks(part, options, needed, n_cells, root):
                yield block, places._replace(numbers=pl.int_range(len(block), eager=True) + n_rows + 1)
                n_rows += len(block)
    elif suffix in parquet.SUFFIXES:
        if options.separator or options.skip_rows or options.no_header or options.encoding != "utf-8":
            raise ValueError("--separator, --skip-rows, --no-header and --encoding do not apply to Parquet.")
        yield from parquet.parquet_blocks(path, root, wanted, n_cells)
    elif suffix in workbooks.SUFFIXES:
        if options.separator or options.no_quotes or options.encoding != "utf-8":
            raise ValueError("--separator, --no-quotes and --encoding do not apply to a workbook.")
        yield from workbooks.sheet_blocks(path, options)
    else:
        _refuse_misnamed(path)
        try:
            with (gzip.open if name.endswith(".gz") else open)(path, "rt", encoding=options.encoding) as text:
                yield from text_blocks(text, options, n_cells, is_tsv=suffix in (".tsv", ".tab"))
        except UnicodeError as error:
            hint = "If it is CSV or TSV, give its --encoding, such as cp1252 or utf-16."
            raise ValueError(f"it is not {options.encoding} text. {hint}") from error
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"it is not a whole gzip file: {error}.") from error


def _refuse_misnamed(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(8)
        for signature, (noun, suffix) in _SIGNATURES.items():
            if start.startswith(signature) and not path.name.lower().endswith(suffix):
                command = shlex.join(["mv", str(path), f"{path}{suffix}"])
                raise ValueError(f"it is {noun}, so its name must end in {suffix}. Rename it: {command}")


@contextmanager
def naming_file(path: Path, unless: bool = False) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError((f"{path}: " * (not unless) + str(error)).partition("\n")[0]) from error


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
