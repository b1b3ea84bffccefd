"""Looking inside a fitted forest."""

from fastforest.inspection._boruta import Selection, select_features
from fastforest.inspection._correlation import TreeCorrelation, tree_correlation
from fastforest.inspection._curve import oob_curve
from fastforest.inspection._importance import Importances, oob_importance
from fastforest.inspection._leaf_sharing import proximity
from fastforest.inspection._neighbors import ForestNeighbors, Neighbors
from fastforest.inspection._shapley import shap_values
from fastforest.inspection._tuning import Tuning, tune_oob

__all__ = [
    "ForestNeighbors",
    "Importances",
    "Neighbors",
    "Selection",
    "TreeCorrelation",
    "Tuning",
    "oob_curve",
    "oob_importance",
    "proximity",
    "select_features",
    "shap_values",
    "tree_correlation",
    "tune_oob",
]
