"""From parameters and a training set to a fitted model: a tree, a pruned tree or a forest.

`parameters` is an estimator whose parameters have been checked. Only they are read, and nothing is set on it.
"""
