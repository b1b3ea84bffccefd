"""Looking inside a fitted forest."""

from fastforest.inspection._shapley import shap_values

__all__ = [
    "shap_values",
]
