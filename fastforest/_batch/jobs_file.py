"""A jobs file, as the list of fits that it stands for."""

import glob
import math
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from fastforest._batch.folder import Folder
from fastforest._batch.job import Job
from fastforest._catalogue import OTHER_ROLES, TASKS
from fastforest._command_steps.models import MODELS, ONLY_TASKS, UNSEEDED, parameter_value, require_known
from fastforest._command_steps.source import Source
from fastforest._plumbing.files import is_dataset
from fastforest._reader import ReadOptions

MAX_JOBS = 100_000

# The type of each key's value. A list of one may be written as its item.
_TOP = {"out": str, "seeds": [int], "tables": [dict], "models": [dict], "training_rows": bool}
_LISTS = {"missing": "missing", "category": "categories", "number": "numbers"}
_LISTS |= {"event_value": "event_values", "censored_value": "censored_values"}
_READING: dict[str, Any] = {key: [str] for key in _LISTS}
_READING |= {"skip_rows": int, "first_year": int}
_READING |= dict.fromkeys(("ignore_case", "no_header", "no_quotes"), bool)
_READING |= dict.fromkeys(("separator", "decimal", "thousands", "encoding", "date_format"), str)
_TABLE = (
    {"drop": [str]}
    | dict.fromkeys(("path", "name", "target", "task", "weights", "groups", "test", "metric"), str)
    | dict.fromkeys((*OTHER_ROLES, "propensity"), str)
    | _READING
)
_MODEL = {"model": str, "tables": [str], "seeds": [int], "set": dict, "grid": dict, "training_rows": bool}
_NOUNS = {str: "text in quotes", int: "a whole number", bool: "true or false", dict: "a table"}
_NOT_PARAMETERS = {"random_state": "use seeds", "n_jobs": "use --jobs", "verbose": "a batch shows its own"}


def read_jobs(path: Path, training_rows: bool = False) -> tuple[Folder, list[Job]]:
    """Where the results go, and the jobs in order of table. Paths start at the file's folder."""
    with naming(path):
        top = _checked(tomllib.loads(path.read_text(encoding="utf-8-sig")), _TOP, ("tables", "models"))
        folder = Folder(path.parent / top.get("out", f"{path.stem}-results"), path)
        sources: dict[str, Source] = {}
        for number, entry in enumerate(top["tables"], 1):
            with naming(f"[[tables]] {number}"):
                for name, source in _sources(entry, path.parent, folder):
                    if sources.setdefault(name, source) is not source:
                        raise ValueError(f"two tables are called {name!r}. Give one a name of its own.")
        jobs: list[Job] = []
        for number, entry in enumerate(top["models"], 1):
            with naming(f"[[models]] {number}"):
                defaults = {"training_rows": training_rows or top.get("training_rows", False)}
                jobs += _jobs(defaults | entry, sources, top.get("seeds", [0]), MAX_JOBS - len(jobs))
        if idle := sources.keys() - {job.table for job in jobs}:
            raise ValueError(f"no model uses the table {min(idle)!r}.")
        jobs = _with_one_task(jobs)
    places = {name: place for place, name in enumerate(sources)}
    return folder, sorted({job.name: job for job in jobs}.values(), key=lambda job: places[job.table])


def _with_one_task(jobs: list[Job]) -> list[Job]:
    """Give each table that names no task that of its models which can do only one, so that scores compare."""
    deciders: dict[str, Job] = {}
    for job in jobs:
        if job.source.task is None and job.model in ONLY_TASKS:
            first = deciders.setdefault(job.table, job).model
            if ONLY_TASKS[first] != ONLY_TASKS[job.model]:
                raise ValueError(
                    f"on the table {job.table!r}, {first} does {ONLY_TASKS[first]} and {job.model} does "
                    f"{ONLY_TASKS[job.model]}, so their scores cannot be compared. List the table twice, "
                    "with a name for each, and give each model its tables."
                )
    sources = {table: replace(job.source, task=ONLY_TASKS[job.model]) for table, job in deciders.items()}
    return [replace(job, source=sources.get(job.table, job.source)) for job in jobs]


@contextmanager
def naming(place: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _checked(entry: dict[str, Any], types: Mapping[str, Any], required: tuple[str, ...]) -> dict[str, Any]:
    values = {}
    for spelling, value in entry.items():
        require_known(key := spelling.replace("-", "_"), types, "a key here")
        is_list = isinstance(types[key], list)
        items = value if is_list and isinstance(value, list) else [value]
        kind = types[key][0] if is_list else types[key]
        for item in items:
            if type(item) is not kind:
                raise ValueError(f"{key} has {item!r} where it needs {_NOUNS[kind]}.")
        if not items and key not in ("drop", "missing", "category", "number"):
            raise ValueError(f"{key} is empty.")
        values[key] = items if is_list else value
    for key in required:
        if key not in values:
            raise ValueError(f"{key} is missing.")
    return values


def _sources(entry: dict[str, Any], base: Path, folder: Folder) -> Iterator[tuple[str, Source]]:
    if type(entry.get("propensity")) in (int, float):  # It may be a number, as well as a column's name.
        entry = entry | {"propensity": repr(entry["propensity"])}
    entry = _checked(entry, _TABLE, ("path",))
    if "task" in entry:
        require_known(entry["task"], TASKS, "a task")
    reading = {key: entry[key] for key in _READING if key in entry}
    for key, option in _LISTS.items():
        reading[option] = tuple(reading.pop(key, ()))
    test = base / entry["test"] if "test" in entry else None
    if test is not None and not test.is_file():
        raise ValueError(f"there is no test table {str(test)!r}.")
    scoring: dict[str, Any] = {"test": test, "metrics": (entry["metric"],) if "metric" in entry else ()}
    paths = [base / entry["path"]]
    if not paths[0].is_file():
        matches = [base / name for name in sorted(glob.glob(entry["path"], root_dir=base, recursive=True))]
        paths = [path for path in matches if path.is_file() and not folder.wrote(path) and path != test]
    if not paths:
        raise ValueError(f"no file matches {str(base / entry['path'])!r}.")
    for path in paths:
        keys = "target", "task", "weights", "groups", "propensity"
        roles: Any = {key: entry[key] for key in keys if key in entry}
        roles["others"] = tuple((role, entry[role]) for role in OTHER_ROLES if role in entry)
        roles.setdefault("target", "")
        source = Source(
            path, drop=tuple(entry.get("drop", ())), reading=ReadOptions(**reading), **roles, **scoring
        )
        if is_dataset(path):
            from fastforest._command_steps.prepared import with_dataset_roles  # Slow to import.

            source = with_dataset_roles(source)
        elif source.lacking:
            raise ValueError(f"{source.lacking[0]} is missing.")
        stem = Path(path.name.removesuffix(".gz")).stem
        if "name" not in entry:
            yield stem, source
        else:
            yield f"{entry['name']}-{stem}" if paths != [base / entry["path"]] else entry["name"], source


def _jobs(entry: dict[str, Any], sources: dict[str, Source], seeds: list[Any], room: int) -> list[Job]:
    entry = _checked(entry, _MODEL, ("model",))
    model, fixed, grid = entry["model"], entry.get("set", {}), entry.get("grid", {})
    require_known(model, MODELS, "a model")
    for table in (tables := entry.get("tables", sources)):
        require_known(table, sources, "a table")
    for seed in (seeds := entry.get("seeds", seeds)):
        if not 0 <= seed < 2**32:
            raise ValueError(f"a seed is from 0 to 2**32 - 1, not {seed}.")
    for name, values in grid.items():
        if not isinstance(values, list) or not values or name in fixed:
            raise ValueError(f"{name} in grid must be a list of one value or more, and not in set too.")
    for name in _NOT_PARAMETERS.keys() & {*fixed, *grid}:
        raise ValueError(f"{name} cannot be set: {_NOT_PARAMETERS[name]}.")
    axes: list[Any] = [tables, *grid.values(), [None] if model in UNSEEDED else seeds]
    if math.prod(map(len, axes)) > room:
        raise ValueError(f"that makes more jobs than the limit of {MAX_JOBS:,}.")
    jobs = []
    for table, *values, seed in product(*axes):
        given = fixed | dict(zip(grid, values, strict=True))
        parameters = {name: parameter_value(name, value) for name, value in given.items()}
        jobs.append(Job(table, sources[table], model, parameters, seed, entry["training_rows"]))
    return jobs
