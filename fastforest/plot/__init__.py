"""Pictures of fitted models. Each function takes `ax=None` and returns the Matplotlib axes."""

from fastforest.plot._classification import precision_recall, reliability, roc
from fastforest.plot._constraint import constraint_region
from fastforest.plot._dependence import partial_dependence
from fastforest.plot._effects import effects, targeting_curve
from fastforest.plot._incidence import cumulative_incidence
from fastforest.plot._linear import coefficient_path, cv_curve, fit_curve
from fastforest.plot._out_of_bag import importance, oob_curve
from fastforest.plot._partition import partition
from fastforest.plot._survival import survival_calibration, survival_curves
from fastforest.plot._tree import pruning, tree

__all__ = [
    "coefficient_path",
    "constraint_region",
    "cumulative_incidence",
    "cv_curve",
    "effects",
    "fit_curve",
    "importance",
    "oob_curve",
    "partial_dependence",
    "partition",
    "precision_recall",
    "pruning",
    "reliability",
    "roc",
    "survival_calibration",
    "survival_curves",
    "targeting_curve",
    "tree",
]
