"""CSV, TSV, Parquet and Excel files as Polars frames. Polars is not imported here, so `--help` is instant."""

from .options import ReadOptions as ReadOptions
