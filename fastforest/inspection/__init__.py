"""Looking inside a fitted forest."""

import sys

from fastforest.inspection._correlation import TreeCorrelation, tree_correlation
from fastforest.inspection._curve import oob_curve
from fastforest.inspection._dependence import PartialDependence, partial_dependence
from fastforest.inspection._drift import Drift, drift
from fastforest.inspection._effects import (
    Coefficients,
    best_linear_projection,
    calibration_test,
    effect_importance,
)
from fastforest.inspection._importance import boruta as _boruta
from fastforest.inspection._importance.boruta import Selection, select_features
from fastforest.inspection._importance.corrected import CorrectedImportances, corrected_importance
from fastforest.inspection._importance.permutation import Importances, oob_importance
from fastforest.inspection._jackknife import standard_error
from fastforest.inspection._leaf_sharing import proximity
from fastforest.inspection._neighbors import ForestNeighbors, Neighbors
from fastforest.inspection._shapley import ShapleyValues, shap_values
from fastforest.inspection._survival import SurvivalScores, brier_score, survival_scorer, time_dependent_auc
from fastforest.inspection._targeting import TargetingCurve, targeting_curve
from fastforest.inspection._threshold import Threshold, choose_threshold
from fastforest.inspection._tuning import Tuning, tune_oob

__all__ = [
    "Coefficients",
    "CorrectedImportances",
    "Drift",
    "ForestNeighbors",
    "Importances",
    "Neighbors",
    "PartialDependence",
    "Selection",
    "ShapleyValues",
    "SurvivalScores",
    "TargetingCurve",
    "Threshold",
    "TreeCorrelation",
    "Tuning",
    "best_linear_projection",
    "brier_score",
    "calibration_test",
    "choose_threshold",
    "corrected_importance",
    "drift",
    "effect_importance",
    "oob_curve",
    "oob_importance",
    "partial_dependence",
    "proximity",
    "select_features",
    "shap_values",
    "standard_error",
    "survival_scorer",
    "targeting_curve",
    "time_dependent_auc",
    "tree_correlation",
    "tune_oob",
]

# A pickle names a class by its module, so a private one could never move.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
sys.modules[f"{__name__}._shadows"] = _boruta  # Where pickles of release 0.1 look for Selection.
