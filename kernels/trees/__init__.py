"""Grown trees: their nodes, prediction, statistics, pruning and validation."""
