"""Exact decision trees, random forests and extra trees, as scikit-learn estimators."""

__version__ = "0.1.0"
