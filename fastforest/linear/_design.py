"""The table column behind each column of a design without gaps."""

from fastforest.linear._input.design import _level_sources as source_columns

__all__ = ["source_columns"]
