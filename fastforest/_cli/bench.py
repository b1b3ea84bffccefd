"""Time fastforest beside other libraries.

With no arguments, runs the quick suite. With files, runs on those tables.
"""

import argparse
from importlib import import_module
from pathlib import Path

from fastforest._cli._common import check_output, count
from fastforest._cli._reading import add_reader_arguments, read_options
from fastforest._plumbing.files import FileKind, atomic_write
from fastforest._reader import ReadOptions
from fastforest.bench.registry import MODELS, OWN_FILES, SUITES, Suite

_OUTPUTS = ("json", "plot")

_FIGURES = FileKind.opening_with("a benchmark's figures", rb'\{\s+"settings": \{.*"hardware"')
_CHART = FileKind.opening_with("a chart", rb"(\x89PNG|<\?xml).*Matplotlib|%PDF-1.4\n%\xac\xdc \xab\xba")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="DATA", help="your own tables: CSV, TSV or Parquet")
    add("--target", metavar="COL", help="the column of DATA to predict")
    add("--task", choices=("classification", "regression"), help="for DATA (default: inferred)")
    add("--drop", action="append", metavar="COL", help="a column of DATA to leave out; may be repeated")
    add("--suite", choices=SUITES, help="what to measure (default: quick)")
    add("--data-dir", type=Path, metavar="DIR", help="the folder that holds a suite's public tables")
    add(
        "--work-dir", type=Path, metavar="DIR", help="for scale: where to work, and to keep its Parquet files"
    )
    add("--tables", type=_names, metavar="A,B", help="only these tables of the suite")
    add(
        "--peers",
        type=_peers,
        metavar="A,B",
        help="only these peers, or none (default: all that are installed)",
    )
    add("--variants", type=_names, metavar="A,B", help="only these cases of a suite that has several")
    add("--seeds", type=_seeds, metavar="A,B", help="the seeds of the accuracy suite (default: 0,1,2)")
    add("--model", choices=MODELS, help="the family to fit (default: random-forest)")
    add("--trees", type=count, metavar="N", help="trees in each forest (default: set for each table)")
    add("--rows", type=count, metavar="N", help="use at most this many rows of each table")
    add("--repeats", type=count, metavar="N", help="runs of each fit (default: 3 in most suites)")
    add(
        "--budget", type=_seconds, metavar="S", help="start no repeat after S seconds (default: 20; quick: 4)"
    )
    add("--jobs", type=count, metavar="N", help="cores for each engine (default: all)")
    add(
        "--against",
        action="append",
        type=Path,
        metavar="PATH",
        help="for versions and startup: another clone or a wheel; startup takes several",
    )
    add("--json", type=Path, metavar="OUT", help="write every figure to this file")
    add("--plot", type=Path, metavar="OUT", help="draw a chart, as PNG, SVG or PDF (needs Matplotlib)")
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from fastforest.bench.report import Report
    from fastforest.bench.settings import Settings

    name, suite = _choose_suite(args)
    options = _options(args, name, suite)
    _check_outputs(args)
    chosen = {option: value for option, value in options.items() if option not in _OUTPUTS}
    settings = Settings(suite=name, files=tuple(args.files), **{**suite.defaults, **chosen})
    module, _, function = suite.entry.partition(":")
    report = Report(settings, getattr(import_module(f"fastforest.bench.{module}"), function)(settings))
    try:
        print(report.to_text(), flush=True)
    finally:  # A closed pipe must not cost a long run its files.
        if args.json:
            with atomic_write(args.json, _FIGURES) as file:
                file.write(report.to_json().encode())
        if args.plot:
            import_module("fastforest.bench.plot").save(report, args.plot)
    return int(any(section.failed for section in report.sections))


def _choose_suite(args: argparse.Namespace) -> tuple[str, Suite]:
    if not args.files:
        name = args.suite or "quick"
        return name, SUITES[name]
    if args.suite:
        raise ValueError("Give files or --suite, not both.")
    if args.target is None:
        raise ValueError("Name the column to predict with --target.")
    return "files", OWN_FILES


def _options(args: argparse.Namespace, name: str, suite: Suite) -> dict:
    """The options that were given. One that would have no effect is an error."""
    known = OWN_FILES.options.union(*(other.options for other in SUITES.values()))
    given = {option: value for option, value in vars(args).items() if option in known and value is not None}
    if (reading := read_options(args)) != ReadOptions():
        given["reading"] = reading
    for option in given:
        if option not in suite.options:
            flag = "An option for reading files" if option == "reading" else f"--{option.replace('_', '-')}"
            raise ValueError(
                f"{flag} does not apply to {'your files' if args.files else f'the {name} suite'}."
            )
    if args.model == "tree" and args.trees is not None:
        raise ValueError("--trees does not apply to --model tree.")
    return given


def _check_outputs(args: argparse.Namespace) -> None:
    taken = list(args.files)
    for path, kind in (args.json, _FIGURES), (args.plot, _CHART):
        if path:
            check_output(path, taken, kind)
            taken.append(path)
    if args.plot:
        if args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"Cannot write {args.plot}: a chart's name must end in .png, .svg or .pdf.")
        try:
            import_module("matplotlib")
        except ImportError as error:
            raise ImportError('--plot needs Matplotlib: in a clone, run pip install ".[plot]".') from error


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip().lower() for name in text.split(","))


def _peers(text: str) -> tuple[str, ...]:
    names = _names(text)
    return () if names == ("none",) else names


def _seeds(text: str) -> tuple[int, ...]:
    if not all(name.isdecimal() and int(name) < 10**9 for name in _names(text)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list of whole numbers below a billion, such as 0,1,2"
        )
    return tuple(dict.fromkeys(map(int, _names(text))))


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)
