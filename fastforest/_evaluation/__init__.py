"""Metrics and cross-validation, for any kind of model."""
