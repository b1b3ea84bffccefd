"""A batch's folder: its models, a record of each finished job, and the results table.

A record is written after its model, and holds the checksums of both the model and its table's file. So a
job counts as finished only if all three still agree, at whatever moment an earlier run was killed.
"""

import csv
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from fastforest import __version__
from fastforest._batch.job import Job, Outcome, best_jobs
from fastforest._plumbing.files import MODEL, FileKind, atomic_write, is_dataset, remove_abandoned

_LAST_COLUMNS = ",".join(["seed", "file", *Outcome._fields, "best"])
_RESULTS = FileKind.opening_with("from a batch", rf"table,model,([^\n]*,)?{_LAST_COLUMNS}\n".encode())


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        if is_dataset(path):  # Its header has a digest of all the rest.
            from fastforest._dataset.format import read_identity

            return read_identity(file, str(path))
        return hashlib.file_digest(file, "sha256").hexdigest()


def _settings(job: Job) -> dict[str, object]:
    return {"table": job.table, "model": job.model, **job.parameters, "seed": job.seed}


def _path_from(start: Path, path: Path) -> str:
    return os.path.relpath(path, start) if path.drive == start.drive else str(path)


class Folder:
    def __init__(self, root: Path, jobs_file: Path) -> None:
        self.root, self.results, self._jobs_file = root, root / "results.csv", jobs_file
        self._models, self._records = root / "models", root / "records"
        # This holds the jobs file's path from the root, so that the two can move together.
        self._owner = self._records / "jobs-file"

    def model_path(self, job: Job) -> Path:
        return self._models / f"{job.name}.ff"

    def wrote(self, path: Path) -> bool:
        """Whether a file is the output of an earlier run."""
        path = path.resolve()
        is_inside = path.parent in (self._models.resolve(), self._records.resolve())
        return self._records.is_dir() and (is_inside or path == self.results.resolve())

    def check_is_own(self, jobs: Sequence[Job]) -> None:
        """Refuse a folder whose results are the user's own, or another batch's."""
        _RESULTS.check_replaces(self.results)
        if not self.results.is_file():
            return
        owner = self.root.resolve() / os.fsdecode(self._owner.read_bytes()) if self._owner.exists() else None
        if not (self._jobs_file.samefile(owner) if owner and owner.exists() else self._lists_only(jobs)):
            whose = os.path.normpath(owner) if owner else "another batch"
            raise ValueError(
                f"{self.results} holds the results of {whose}, which would be lost. Choose another out, or "
                "move that file away."
            )

    def _lists_only(self, jobs: Sequence[Job]) -> bool:
        """Whether each line of the results is one of these jobs, as after the jobs file was renamed."""
        own = {
            frozenset(
                (key, str(value))
                for key, value in _settings(job).items()
                if key != "seed" or value is not None
            )
            for job in jobs
        }
        others = {"file", *Outcome._fields, "best"}
        with self.results.open(encoding="utf-8", newline="") as file:
            return all(
                frozenset((key, value) for key, value in row.items() if value and key not in others) in own
                for row in csv.DictReader(file)
            )

    def prepare(self, waiting: Sequence[Job]) -> None:
        for folder in (self._records, self._models, self.root):
            folder.mkdir(parents=True, exist_ok=True)
            remove_abandoned(folder)
        with atomic_write(self._owner, None) as file:
            file.write(os.fsencode(_path_from(self.root.resolve(), self._jobs_file.resolve())))
        for path in map(self.model_path, waiting):
            if path.is_file() and not MODEL.matches(path):  # Its name is the job's own, so it is damaged.
                path.unlink()

    def record(self, job: Job, table_checksum: str, outcome: Outcome) -> None:
        content = {
            "stamp": self._stamp(job, table_checksum),
            "task": job.source.task,
            "outcome": outcome._asdict(),
        }
        with atomic_write(self._records / f"{job.name}.json", None) as file:
            file.write(json.dumps(content, indent=1).encode())

    def recall(self, job: Job, table_checksum: str) -> Outcome | None:
        """What an earlier run made of the job, if that still holds."""
        try:
            content = json.loads((self._records / f"{job.name}.json").read_bytes())
            is_current = content["stamp"] == self._stamp(job, table_checksum)
            outcome = Outcome(**content["outcome"])
            # To ask for the task that was inferred before is no change.
            return outcome if is_current and job.source.task in (content["task"], outcome.task) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def _stamp(self, job: Job, table_checksum: str) -> dict[str, str]:
        stamp = {"version": __version__, "table": table_checksum, "model": checksum(self.model_path(job))}
        return stamp | {"saved": "with rows" if job.training_rows else "without rows"}

    def write_results(self, jobs: Sequence[Job], outcomes: Mapping[str, Outcome]) -> None:
        import polars as pl

        from fastforest._command_steps.sheets import write_csv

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
        with atomic_write(self.results, _RESULTS) as stream:
            write_csv(pl.DataFrame(rows, infer_schema_length=None), stream)
