"""Declaring a parameter once: its default, its help and its check."""

import dataclasses
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

from sklearn.utils import check_random_state

from fastforest.linear._input.checks import check_flag

Check = Callable[[Any, str], Any]
Class = TypeVar("Class", bound=type)

_ATTRIBUTES = "Attributes\n"


def parameter(
    kind: str, meaning: str, check: Check | None = None, *, default: Any, kw_only: bool = True
) -> Any:
    """A field of a class `with_parameters`. Without a `check`, the fit checks it where it is used."""
    metadata = {"kind": kind, "meaning": meaning, "check": check}
    return dataclasses.field(default=default, kw_only=kw_only, metadata=metadata)


def route(kind: str, reason: str, check: Check, *, default: Any) -> Any:
    """A parameter with which scikit-learn picks one of several routes to the same optimum."""
    meaning = f"Taken from scikit-learn. The result does not depend on it: {reason}."
    return parameter(kind, meaning, check, default=default)


def copy_route() -> Any:
    return route("bool", "X is never changed", check_flag, default=True)


def seed_route() -> Any:
    return route("int, RandomState or None", "the fit draws nothing", _check_seed, default=None)


def _check_seed(value: Any, name: str) -> None:
    try:
        check_random_state(value)
    except ValueError:
        raise ValueError(
            f"{name} must be None, a RandomState or from 0 to 2**32 - 1; got {value!r}."
        ) from None


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter, route))
def with_parameters(cls: Class) -> Class:
    """Write `__init__` from the parameters of a class and its bases, and list them in its docstring."""
    dataclasses.dataclass(cls, repr=False, eq=False, kw_only=True)
    summary, heading, attributes = _dedented(cls.__doc__ or "").partition(_ATTRIBUTES)
    fields = sorted(dataclasses.fields(cls), key=lambda field: bool(field.kw_only))
    entries = "".join(map(_entry, fields))
    cls.__doc__ = f"{summary.rstrip()}\n\nParameters\n----------\n{entries}\n{heading}{attributes}"
    return cls


def _dedented(text: str) -> str:
    first, _, rest = text.partition("\n")
    return f"{first}\n{textwrap.dedent(rest)}"


def _entry(field: dataclasses.Field) -> str:
    meaning = textwrap.fill(field.metadata["meaning"], 100, initial_indent="    ", subsequent_indent="    ")
    return f"{field.name} : {field.metadata['kind']}, default={field.default!r}\n{meaning}\n"


def check_parameters(estimator: Any) -> None:
    """Refuse a parameter that is wrong whatever the table."""
    for field in dataclasses.fields(estimator):
        if check := field.metadata.get("check"):
            check(getattr(estimator, field.name), field.name)
