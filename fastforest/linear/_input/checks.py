"""Checks of the linear models' parameters."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastforest._plumbing.checks import check_count


def check_number(value: Any, name: str, *, positive: bool = False, at_most: float = np.inf) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not np.isfinite(number := float(value)):
        raise ValueError(f"{name} must be a finite number; got {value!r}.")
    if number < 0 or (positive and number == 0):
        raise ValueError(f"{name} must be {'above' if positive else 'at least'} 0; got {value!r}.")
    if number > at_most:
        raise ValueError(f"{name} must be at most {at_most:g}; got {value!r}.")
    return number


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_positive(value: Any, name: str) -> float:
    return check_number(value, name, positive=True)


def check_share(value: Any, name: str) -> float:
    return check_number(value, name, at_most=1)


def check_verbose(value: Any, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        check_count(value, name, 0)


def check_jobs(value: Any, name: str) -> None:
    if value is not None and (not isinstance(value, Integral) or value == 0):
        raise ValueError(f"{name} must be None or a whole number other than 0; got {value!r}.")


def one_of(*options: str | None) -> Callable[[Any, str], None]:
    def check(value: Any, name: str) -> None:
        if not (isinstance(value, str | None) and value in options):
            raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")

    return check


def optional(check: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda value, name: value is None or check(value, name)


def is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def as_list(value: Any, name: str) -> list:
    values = list(value) if is_list(value) else [value]
    if not values:
        raise ValueError(f"{name} is empty: give at least one value.")
    return values


def check_numbers(values: Any, name: str, **limits: Any) -> np.ndarray:
    return np.array([check_number(value, name, **limits) for value in as_list(values, name)])


def check_alphas(alphas: Any) -> np.ndarray | int:
    """The alphas, or how many to choose."""
    if alphas is None:
        return 100
    return check_count(alphas, "alphas") if isinstance(alphas, Integral) else check_numbers(alphas, "alphas")


def check_budget(budget: Any, alpha: Any) -> float | None:
    if budget is None:
        return None
    if np.any(alpha != 1.0):
        raise ValueError(f"Give alpha or budget, not both; got alpha={alpha!r} and budget={budget!r}.")
    return check_number(budget, "budget")
