"""Splitting a category: the best set of levels, or one by their shrunk means."""
