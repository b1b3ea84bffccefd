"""A batch's folder: its models, a record of each finished job, and the results table.

A record is written after its model, and holds the checksums of both the model and its table's file. So a
job counts as finished only if all three still agree, at whatever moment an earlier run was killed.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from fastforest import __version__
from fastforest._batch.job import Job, Outcome, best_jobs
from fastforest._files import atomic_write, is_dataset


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        if is_dataset(path):  # Its header has a digest of all the rest.
            from fastforest._dataset.format import read_identity

            return read_identity(file, str(path))
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self.results = root, root / "results.csv"
        self._models, self._records = root / "models", root / "records"

    def model_path(self, job: Job) -> Path:
        return self._models / f"{job.name}.ff"

    def wrote(self, path: Path) -> bool:
        """Whether a file is the output of an earlier run."""
        path = path.resolve()
        is_inside = path.parent in (self._models.resolve(), self._records.resolve())
        return self._records.is_dir() and (is_inside or path == self.results.resolve())

    def prepare(self) -> None:
        if self.results.exists() and not self._records.is_dir():
            raise ValueError(f"{self.results} is not from a batch, and would be lost. Choose another out.")
        for folder in (self._records, self._models):
            folder.mkdir(parents=True, exist_ok=True)
        for pattern in (".results.csv.*.part", "models/.*.part", "records/.*.part"):  # Left by a kill.
            for partial in self.root.glob(pattern):
                partial.unlink()

    def record(self, job: Job, table_checksum: str, outcome: Outcome) -> None:
        content = {"stamp": self._stamp(job, table_checksum), "outcome": outcome._asdict()}
        with atomic_write(self._records / f"{job.name}.json") as file:
            file.write(json.dumps(content, indent=1).encode())

    def recall(self, job: Job, table_checksum: str) -> Outcome | None:
        """What an earlier run made of the job, if that still holds."""
        try:
            content = json.loads((self._records / f"{job.name}.json").read_bytes())
            is_current = content["stamp"] == self._stamp(job, table_checksum)
            return Outcome(**content["outcome"]) if is_current else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def _stamp(self, job: Job, table_checksum: str) -> dict[str, str]:
        return {"version": __version__, "table": table_checksum, "model": checksum(self.model_path(job))}

    def write_results(self, jobs: Sequence[Job], outcomes: Mapping[str, Outcome]) -> None:
        import polars as pl

        from fastforest._workflow.sheets import write_csv

        names = dict.fromkeys(name for job in jobs for name in job.parameters)
        rows, best = [], best_jobs(jobs, outcomes)
        for job in jobs:
            outcome = outcomes.get(job.name, Outcome())
            file = (
                self.model_path(job).relative_to(self.root).as_posix() if outcome.status == "done" else None
            )
            settings = {name: str(job.parameters[name]) if name in job.parameters else None for name in names}
            rows.append(
                {"table": job.table, "model": job.model, **settings, "seed": job.seed, "file": file}
                | outcome._asdict()
                | {"best": best.get(job.table) is job}
            )
        with atomic_write(self.results) as stream:
            write_csv(pl.DataFrame(rows, infer_schema_length=None), stream)
