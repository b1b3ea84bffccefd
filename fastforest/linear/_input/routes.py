"""Parameters with which scikit-learn picks one of several routes to the same optimum."""

from typing import Any

from sklearn.utils import check_random_state

from fastforest._plumbing.parameters import Check
from fastforest.linear._input.checks import check_flag


def route(kind: str, reason: str, check: Check) -> tuple:
    """Describe a parameter that is checked, and that for this reason changes no result."""
    return kind, f"Taken from scikit-learn. The result does not depend on it: {reason}.", check


def _check_seed(value: Any, name: str) -> None:
    try:
        check_random_state(value)
    except ValueError:
        raise ValueError(
            f"{name} must be None, a RandomState or from 0 to 2**32 - 1; got {value!r}."
        ) from None


COPY_ROUTE = route("bool", "X is never changed", check_flag)
SEED_ROUTE = route("int, RandomState or None", "the fit draws nothing", _check_seed)
