"""The one way in for users' tables, targets, weights and groups: checked, then plain arrays."""

from .reading import Reading
from .schema import Kind, Schema, record_schema
from .table import Matrix, learn_table, read_table
from .targets import read_groups, read_labels, read_numbers, read_weights

__all__ = [
    "Kind",
    "Matrix",
    "Reading",
    "Schema",
    "learn_table",
    "read_groups",
    "read_labels",
    "read_numbers",
    "read_table",
    "read_weights",
    "record_schema",
]
