"""Keeping the rows of a call's arguments together when some of the arguments are lazy.

A Dask shuffle or a DuckDB GROUP BY gives its rows in another order at each run. X and y that are computed
apart then pair each row with another row's target. So lazy arguments are computed in one run, or refused.

The methods of every estimator get this from `align_methods`. A public function is marked `@aligned`.
"""

import functools
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeVar, cast

import narwhals.dependencies as libraries

Function = TypeVar("Function", bound=Callable[..., Any])

# The names of the parameters that have a value for each row.
ROW_ARGUMENTS = ("X", "y", "sample_weight", "groups", "offset", "treatment", "propensity", "outcome")

_DASK_SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle|shuffle-transfer|hash-?join")
_DUCKDB_SORTS = {"ORDER_BY", "TOP_N"}
_DUCKDB_KEEPERS = {"PROJECTION", "FILTER", "LIMIT", "STREAMING_LIMIT", "STREAMING_WINDOW", "UNION", "UNNEST"}


def pairs_rows(function: Callable[..., Any]) -> bool:
    """Tell whether a function has several parameters whose rows belong together."""
    return len(inspect.signature(function).parameters.keys() & ROW_ARGUMENTS) > 1


def aligned(function: Function) -> Function:
    """Make a function receive its lazy row arguments computed, with their rows in one order."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not any(map(_holds_lazy, (*arguments, *keywords.values()))):
            return function(*arguments, **keywords)
        bound = signature.bind(*arguments, **keywords)
        bound.arguments.update(_computed({name: bound.arguments.get(name) for name in ROW_ARGUMENTS}))
        return function(*bound.args, **bound.kwargs)

    call.is_aligned = True  # type: ignore[attr-defined]
    return cast(Function, call)


def align_methods(cls: type) -> None:
    """Apply `aligned` to each public method that pairs rows, those from scikit-learn's mixins too."""
    for name in dir(cls):
        method = inspect.getattr_static(cls, name, None)
        kind = type(method) if isinstance(method, classmethod | staticmethod) else None
        function = getattr(method, "__func__", method)
        is_open = inspect.isfunction(function) and not hasattr(function, "is_aligned")
        if is_open and not name.startswith("_") and pairs_rows(function):
            setattr(cls, name, aligned(function) if kind is None else kind(aligned(function)))


def _is_dask(data: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def _holds_lazy(data: Any) -> bool:
    """Whether an argument is lazy, or is a dict with lazy columns, as a survival target may be."""
    parts = data.values() if isinstance(data, Mapping) else (data,)
    return any(_is_dask(part) or libraries.is_duckdb_relation(part) for part in parts)


def _computed(given: dict[str, Any]) -> dict[str, Any]:
    """Return what is to replace the lazy arguments. One that is alone stays lazy."""
    parts: dict[tuple[Any, ...], Any] = {}
    for name, data in given.items():
        if isinstance(data, Mapping) and _holds_lazy(data):
            parts |= {(name, key): column for key, column in data.items()}
        elif data is not None and not isinstance(data, Real):
            parts[(name,)] = data
    if len(parts) < 2:
        return {}
    parts |= _compute_dask(parts)
    found: dict[str, Any] = {}
    for (name, *key), data in parts.items():
        data = _run_relation(data, name) if libraries.is_duckdb_relation(data) else data
        found[name] = found.get(name, {}) | {key[0]: data} if key else data
    return found


def _compute_dask(parts: dict[tuple[Any, ...], Any]) -> dict[tuple[Any, ...], Any]:
    lazy = {place: data for place, data in parts.items() if _is_dask(data)}
    if not lazy:
        return {}
    import dask

    shuffles = {place: _shuffles(data) if place in lazy else set() for place, data in parts.items()}
    shuffled = next((place for place in parts if shuffles[place]), None)
    if shuffled is None:
        return dict(zip(lazy, dask.compute(*lazy.values()), strict=True))
    for place, data in parts.items():
        if shuffles[place] != shuffles[shuffled] or not hasattr(data, "expr"):
            other = next(name for name, *_ in (place, *parts) if name != shuffled[0] or len(shuffled) > 1)
            raise ValueError(
                f"{shuffled[0]} comes from a Dask merge, shuffle or sort, whose order of rows can change at "
                f"each run, so its rows cannot be paired with those of {other}. Pass columns of one Dask "
                "frame for all the arguments, or call compute() once and pass columns of the result."
            )
    from dask.dataframe.dispatch import concat

    # The optimiser would give each argument a shuffle of its own, of only the columns that it needs.
    partitions = dask.compute(*(data.to_delayed(optimize_graph=False) for data in lazy.values()))
    return dict(zip(lazy, map(concat, partitions), strict=True))


def _shuffles(collection: Any) -> set[str]:
    """Return the names of the steps of a Dask collection that move rows between partitions."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    return set(filter(_DASK_SHUFFLE.search, names))


def _run_relation(relation: Any, name: str) -> Any:
    """Return a DuckDB relation as a frame. Two cannot share a run, so each must promise its order."""
    import polars as pl
    from polars.testing import assert_frame_equal

    cure = "Fetch the rows once, as with relation.pl() or relation.df(), and pass columns of that frame."
    steps = _last_reorderings(relation)
    if unordered := sorted(steps - _DUCKDB_SORTS):
        raise ValueError(
            f"{name} is a DuckDB relation that promises no order of rows ({unordered[0]}), so its rows "
            f"cannot be paired with those of the other arguments. {cure}"
        )
    frame = pl.DataFrame(relation)
    if steps:
        try:
            assert_frame_equal(frame, pl.DataFrame(relation))
        except AssertionError:
            raise ValueError(
                f"{name} is a DuckDB relation whose rows differ from run to run, as when its ORDER BY has "
                f"ties. {cure}"
            ) from None
    return frame


def _last_reorderings(relation: Any) -> set[str]:
    """Return the operators of a relation's plan that decide its order. A plain scan has none."""
    try:
        found, nodes = set(), json.loads(relation.explain(format="json"))
    except TypeError:
        return {"this DuckDB is too old to show its plan"}
    while nodes:
        node = nodes.pop()
        if node["extra_info"].get("Join Type") == "MARK":  # A filter by a list of values.
            nodes.append(node["children"][0])
        elif node["name"] in _DUCKDB_KEEPERS or not node["children"]:
            nodes += node["children"]
        else:
            found.add(node["name"])
    setting = relation.limit(1).select("current_setting('preserve_insertion_order')")
    return found or ({"preserve_insertion_order is off"} if setting.fetchall() == [(False,)] else set())
