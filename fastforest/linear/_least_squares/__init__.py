"""Least squares and ridge, solved by decomposition or by conjugate gradients."""
