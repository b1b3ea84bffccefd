"""How every estimator declares its parameters.

Each is a field of a class marked `@with_parameters`, with a plain default, so that editors and type checkers
see the signature. The class's `_descriptions` give its help and its check. A subclass restates only the
default or the description that differs. `field(default=..., kw_only=False)` makes a parameter positional, and
`field(default=..., init=False)` fixes one that a base class has.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)
Check = Callable[[Any, str], Any]  # Takes a value, and what to call it in a ValueError.


class Description(NamedTuple):
    kind: str
    meaning: str
    check: Check | None = None  # Without one, the fit checks the parameter where it uses it.


def describe(**entries: tuple | None) -> dict[str, Any]:
    """Make a class's `_descriptions`. A name that ends in an underscore is a fitted attribute.

    None takes back an entry of a base class.
    """
    return {name: entry and Description(*entry) for name, entry in entries.items()}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def with_parameters(cls: Class) -> Class:
    """Write `__init__` from the fields of a class and its bases, and describe them in its docstring."""
    summary, _, attributes = inspect.cleandoc(cls.__doc__ or "").partition("\n\nAttributes\n----------\n")
    given = inspect.signature(dataclass(cls, repr=False, eq=False, kw_only=True)).parameters
    described, parameters = _descriptions(cls), ""
    for name in sorted((name for name in described if name in given), key=lambda name: given[name].kind):
        parameters += _entry(name, described[name], f", default={given[name].default!r}".replace("'", '"'))
    attributes += "".join(_entry(name, each) for name, each in described.items() if name.endswith("_"))
    cls.__doc__ = f"{summary}\n\nParameters\n----------\n{parameters}\nAttributes\n----------\n{attributes}"
    return cls


def check_parameters(estimator: Any, subject: str = "{name}") -> None:
    """Refuse a parameter that is wrong whatever the table. `subject` is what the error calls it."""
    for name, check, called in _checks(type(estimator), subject):  # type: ignore[arg-type]
        check(getattr(estimator, name), called)


@functools.cache
def _checks(cls: type, subject: str) -> list[tuple[str, Check, str]]:
    """List a class's checks once, as reading its signature would show in a small fit."""
    described = _descriptions(cls)
    names = sorted(described.keys() & inspect.signature(cls).parameters.keys())
    return [
        (name, check, subject.format(name=name, owner=cls.__name__))
        for name in names
        if (check := described[name].check)
    ]


def _descriptions(cls: type) -> dict[str, Description]:
    tables = (vars(base).get("_descriptions", {}) for base in reversed(cls.__mro__))
    merged = {name: description for table in tables for name, description in table.items()}
    return {name: description for name, description in merged.items() if description is not None}


def _entry(name: str, description: Description, default: str = "") -> str:
    meaning = textwrap.indent(textwrap.fill(description.meaning, 96), "    ")
    return f"{name} : {description.kind}{default}\n{meaning}\n"
