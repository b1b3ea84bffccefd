"""The state of a model's columns and classes."""

from dataclasses import asdict, replace
from numbers import Real
from typing import Any, get_args

import numpy as np

from fastforest._intake import Kind, Reading, Schema, limits
from fastforest._storage.baseline import describe_baseline, restore_baseline
from fastforest._storage.checks import entry, integer, require

SCHEMA_ATTRIBUTES = ("_schema", "n_features_in_", "feature_names_in_")


def describe_columns(schema: Schema) -> dict[str, Any]:
    withheld = dict(schema.withheld)
    section = {
        "count": schema.n_columns,
        "names": None if schema.names is None else list(schema.names),
        "targets": None if schema.targets is None else list(schema.targets),
        "typed": [
            {"column": int(column), "kind": schema.kind(column), "levels": schema.levels.get(column)}
            | ({"ordered": True} if column in schema.ordered else {})
            | ({"withheld": withheld[column]} if column in withheld else {})
            for column in sorted({*schema.kinds, *schema.levels})
        ],
    } | ({} if schema.reading == Reading() else {"reading": _describe_reading(schema.reading)})
    return section | ({} if schema.baseline is None else {"baseline": describe_baseline(schema.baseline)})


def _describe_reading(reading: Reading) -> dict[str, Any]:
    return {
        name: [*map(list, value.items())]
        if isinstance(value, dict)
        else [*value]
        if isinstance(value, tuple)
        else value
        for name, value in asdict(reading).items()
    }


def _restore_reading(section: Any) -> Reading:
    def items(name: str, item_type: type) -> Any:
        found = entry(section, name, list)
        require(all(isinstance(item, item_type) for item in found), f"{name!r} holds a value of another type")
        return tuple(found)

    def by_column(name: str) -> dict[str, str]:
        pairs = items(name, list)
        require(all([*map(type, pair)] == [str, str] for pair in pairs), f"{name!r} is not pairs of texts")
        return dict(pairs)

    decimal, thousands = entry(section, "decimal", str | None), entry(section, "thousands", str | None)
    require(decimal in (None, ".", ",") and len(thousands or "") <= 1, "the marks in numbers are unknown")
    has_year = entry(section, "first_year", int | None) is not None
    return Reading(
        decimal=decimal,
        thousands=thousands,
        missing=items("missing", str),
        missing_numbers=items("missing_numbers", float),
        currencies=by_column("currencies"),
        date_formats=by_column("date_formats"),
        first_year=integer(section, "first_year", 100, 9900) if has_year else None,
        event_values=items("event_values", str),
        censored_values=items("censored_values", str),
        ignore_case=entry(section, "ignore_case", bool),
    )


def restore_columns(section: Any) -> Schema:
    n_columns, names = integer(section, "count", 1, limits.MAX_COLUMNS), entry(section, "names", list | None)
    if names is not None:
        require(all(isinstance(name, str) for name in names), "a column's name is not text")
        require(len(set(names)) == len(names) == n_columns, "the columns do not have one name each")
    schema, column = Schema(n_columns, None if names is None else tuple(names)), -1
    ordered, withheld = set(), []
    for typed in entry(section, "typed", list):
        column = integer(typed, "column", column + 1, n_columns - 1)
        kind, levels = entry(typed, "kind", str), entry(typed, "levels", np.ndarray | None)
        require(kind in get_args(Kind), f"column {column} is of the unknown kind {kind!r:.40}")
        require(kind != "text" or levels is not None, f"column {column} is text, but has no levels")
        if kind != "number":
            schema.kinds[column] = kind
        if "ordered" in typed and entry(typed, "ordered", bool):
            require(levels is not None, f"column {column} is ordered, but has no levels")
            ordered.add(column)
        if levels is not None:
            _check_levels(levels, kind, column in ordered, f"the levels of column {column}")
            schema.levels[column] = levels
            if "withheld" in typed:
                withheld.append((column, integer(typed, "withheld", 1, limits.MAX_LEVELS)))
    schema = replace(schema, withheld=tuple(withheld))
    targets = entry(section, "targets", list | None) if "targets" in section else None  # Not in version 1.
    require(all(isinstance(name, str) for name in targets or ()), "a target's name is not text")
    if "reading" in section:
        schema = replace(schema, reading=_restore_reading(entry(section, "reading", dict)))
    if "baseline" in section:
        schema = replace(schema, baseline=restore_baseline(entry(section, "baseline", dict), schema))
    return replace(schema, ordered=frozenset(ordered), targets=tuple(targets) if targets else None)


def _check_levels(levels: np.ndarray, kind: str, is_ordered: bool, subject: str) -> None:
    if levels.dtype == object:
        level_type = str if kind == "text" else Real
        is_of_kind = all(issubclass(found, level_type) for found in set(map(type, levels.ravel())))
    else:
        is_of_kind = kind != "text" and levels.dtype.kind in "biuf"
    require(is_of_kind, f"{subject} are not of its kind")
    _check_ascending(
        np.sort(levels) if is_ordered and levels.ndim == 1 else levels, 0, limits.MAX_LEVELS, subject
    )


def restore_classes(classes: list[Any]) -> list[np.ndarray]:
    for labels in classes:
        require(isinstance(labels, np.ndarray), "the classes are not arrays")
        _check_ascending(labels, 1, limits.MAX_CLASSES, "the classes")
    return classes


def _check_ascending(values: np.ndarray, least: int, most: int, subject: str) -> None:
    require(values.ndim == 1 and least <= len(values) <= most, f"{subject} have the shape {values.shape}")
    is_ascending = (values[:-1] < values[1:]).all() and (values == values).all()
    require(is_ascending, f"{subject} are not distinct and ascending")
