"""Looking inside a fitted forest."""

from fastforest.inspection._curve import oob_curve
from fastforest.inspection._importance import Importances, oob_importance
from fastforest.inspection._shapley import shap_values

__all__ = [
    "Importances",
    "oob_curve",
    "oob_importance",
    "shap_values",
]
