"""Coordinate descent for the linear models."""
