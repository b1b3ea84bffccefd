"""What the user asked the benchmark for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from joblib import cpu_count

from fastforest._reader import ReadOptions


@dataclass(frozen=True)
class Settings:
    """The options of one run. `None` leaves a choice to the suite."""

    suite: str = "quick"
    data_dir: Path | None = None
    work_dir: Path | None = None  # For the large files that a suite makes.
    tables: tuple[str, ...] | None = None
    peers: tuple[str, ...] | None = None
    variants: tuple[str, ...] | None = None
    model: str = "random-forest"
    trees: int | None = None
    rows: int | None = None  # A cap on the rows of each table.
    repeats: int = 3
    seeds: tuple[int, ...] = (0, 1, 2)
    budget: float = 20.0  # Seconds after which a measurement is not repeated again.
    jobs: int = field(default_factory=cpu_count)
    against: Sequence[Path] = ()  # Other versions of fastforest: clones or wheels.
    files: tuple[Path, ...] = ()  # The user's own tables, and how to read them.
    target: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    reading: ReadOptions | None = None

    def chosen_tables(self, known: Iterable[str]) -> list[str]:
        return _choose("table", self.tables, list(known))

    def chosen_peers(self, known: Iterable[str]) -> list[str]:
        return _choose("peer", self.peers, list(known))

    def chosen_variants(self, known: Iterable[str]) -> list[str]:
        return _choose("variant", self.variants, list(known))

    def peers_beside(self, baseline: str, known: Iterable[str]) -> list[str]:
        """The chosen peers, led by `baseline` unless there are none."""
        chosen = self.chosen_peers(known)
        return list(dict.fromkeys([baseline, *chosen])) if chosen else []

    def data_file(self, table: str) -> Path:
        """The file in `data_dir` that holds a public table."""
        if self.data_dir is None:
            raise ValueError(f"The table {table} is read from a file: name its folder with --data-dir.")
        names = [f"{table}{ending}" for ending in (".csv.gz", ".csv", ".parquet")]
        for name in names:
            if (self.data_dir / name).is_file():
                return self.data_dir / name
        raise ValueError(f"{self.data_dir} holds none of {', '.join(names)}.")

    def data_frame(self, table: str) -> pl.DataFrame:
        if (path := self.data_file(table)).suffix == ".parquet":
            return pl.read_parquet(path)
        return pl.read_csv(path, infer_schema_length=None)


def _choose(kind: str, asked: tuple[str, ...] | None, known: list[str]) -> list[str]:
    if asked is None:
        return known
    for name in asked:
        if name not in known:
            raise ValueError(f"This suite has no {kind} {name!r}. Choose from: {', '.join(known)}.")
    return list(dict.fromkeys(asked))
