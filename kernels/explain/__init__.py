"""Shapley values, permutation importance, the out-of-bag curve and forest weights."""
