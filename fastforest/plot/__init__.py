"""Pictures of fitted models. Each function takes `ax=None` and returns the Matplotlib axes."""

from fastforest.plot._constraint import constraint_region
from fastforest.plot._linear import coefficient_path, cv_curve, fit_curve

__all__ = ["coefficient_path", "constraint_region", "cv_curve", "fit_curve"]
