"""Parameters whose default does not describe a model that was saved before they existed."""

from typing import Any

_FORMER_DEFAULTS = {"categorical_splits": "exact", "sampling": "uniform"}


def former_defaults(estimator_class: type) -> dict[str, Any]:
    """Return the values that describe the fit of a model that was saved without these parameters."""
    fields = getattr(estimator_class, "__dataclass_fields__", {})
    return {name: value for name, value in _FORMER_DEFAULTS.items() if name in fields and fields[name].init}
