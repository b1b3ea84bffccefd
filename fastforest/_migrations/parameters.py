"""Parameters whose default does not describe a model that was saved before they existed."""

from typing import Any

_FORMER_DEFAULTS = {"categorical_splits": "exact", "sampling": "uniform"}


def former_defaults(estimator_class: type) -> dict[str, Any]:
    """Return the values that describe the fit of a model that was saved without these parameters."""
    return {name: value for name, value in _FORMER_DEFAULTS.items() if hasattr(estimator_class, name)}
