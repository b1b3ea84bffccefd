"""Taking entries out of a state that nothing vouches for. A fault is a ValueError that names the entry."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int | None, ...]  # None stands for any length.


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def entry(section: Any, key: str, kind: Any) -> Any:
    require(isinstance(section, dict) and key in section, f"{key!r} is missing")
    require(isinstance(section[key], kind), f"{key!r} is a {type(section[key]).__name__}")
    return section[key]


def integer(section: Any, key: str, least: int, most: int) -> int:
    value = entry(section, key, int)
    require(type(value) is int and least <= value <= most, f"{key!r} is not from {least:,} to {most:,}")
    return value


def array(section: Any, key: str, types: str, shape: Shape) -> np.ndarray:
    """An array as kernels need it. `types` lists those that it may have, such as "u1 u2"."""
    found = entry(section, key, np.ndarray)
    require(found.dtype in map(np.dtype, types.split()), f"{key!r} has the type {found.dtype}")
    _check_shape(key, found.shape, shape)
    return np.require(found, requirements=["C", "A", "E"])


def _check_shape(key: str, found: tuple[int, ...], shape: Shape) -> None:
    fits = len(found) == len(shape) and all(b in (a, None) for a, b in zip(found, shape, strict=True))
    require(fits, f"{key!r} has the shape {found}, which does not fit the rest of the model")


class Field(NamedTuple):
    """A fitted attribute that is a number or an array of numbers.

    Each word of `axes` names a run of axes, which must be the same wherever the word appears. A word that
    nothing has fixed yet is one axis, or all of them if it starts with "*".
    """

    attribute: str
    axes: str = ""
    kinds: str = "f"  # As in `dtype.kind`.
    may_be_none: bool = False
    may_be_absent: bool = False


Fields = Mapping[str, Field]  # By their names in the state, which are fixed for ever.


def describe_fields(estimator: Any, fields: Fields) -> dict[str, Any]:
    kept = vars(estimator)
    return {key: kept[field.attribute] for key, field in fields.items() if field.attribute in kept}


def check_fields(section: dict[str, Any], fields: Fields, axes: dict[str, tuple[int, ...]]) -> None:
    """Check the fields' shapes. `axes` has the sizes that are known, and gains the others."""
    for key, field in fields.items():
        if (field.may_be_absent and key not in section) or (
            field.may_be_none and section.get(key, 0) is None
        ):
            continue
        value = np.asarray(entry(section, key, int | float | np.number | np.ndarray))
        require(value.dtype.kind in field.kinds, f"{key!r} has the type {value.dtype}")
        shape: tuple[int, ...] = ()
        for word in field.axes.split():
            rest = value.shape[len(shape) :]
            shape += axes.setdefault(word, rest if word.startswith("*") else rest[:1] or (-1,))
        _check_shape(key, value.shape, shape)


def restore_fields(estimator: Any, section: dict[str, Any], fields: Fields) -> None:
    for key, value in section.items():
        require(key in fields, f"it has the unknown attribute {key!r:.60}")
        setattr(estimator, fields[key].attribute, value)
