"""Causal forests: the estimator, its fit, and the variance of its effects.

Its criterion is `kernels.criteria.effects`, its task `_tasks.causal`, and its averages `_model.effects`.
"""
