"""CSV, TSV and Parquet files as Polars frames.

Polars is imported only when a reading function is first asked for, so that `--help` stays instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .options import ReadOptions, add_reader_arguments

if TYPE_CHECKING:
    from .prediction import read_chunks
    from .training import TrainingTable, read_file, read_training_table

__all__ = [
    "ReadOptions",
    "TrainingTable",
    "add_reader_arguments",
    "read_chunks",
    "read_file",
    "read_training_table",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".prediction" if name == "read_chunks" else ".training", __name__), name)
