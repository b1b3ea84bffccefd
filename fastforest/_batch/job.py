"""One fit of a batch, and doing it in whichever process or machine it is sent to."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fastforest._warnings import collect_warnings
from fastforest._workflow.models import build_model
from fastforest._workflow.source import Source

if TYPE_CHECKING:
    from fastforest._workflow.table import Table


class Outcome(NamedTuple):
    status: str = "pending"  # Or "done", or "failed".
    task: str | None = None
    rows: int | None = None
    metric: str | None = None
    score: float | None = None
    message: str | None = None  # The error, or any warnings.

    @classmethod
    def of_error(cls, error: BaseException) -> "Outcome":
        is_clear = isinstance(error, ValueError | OSError)
        return cls("failed", message=str(error) if is_clear else f"{type(error).__name__}: {error}")


@dataclass(frozen=True)
class Job:
    table: str
    source: Source
    model: str
    parameters: dict[str, Any]
    seed: int | None

    @cached_property
    def name(self) -> str:
        """A file name that changes with anything about the job, but for the contents of its table."""
        facts = [self.table, asdict(self.source) | {"path": None}, self.model, self.parameters, self.seed]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()
        table = re.sub(r"[^A-Za-z0-9_]+", "-", self.table)[:60].strip("-") or "table"
        return f"{table}-{self.model}-{digest[:12]}"

    def __str__(self) -> str:
        settings = self.parameters | ({} if self.seed is None else {"seed": self.seed})
        return " ".join([self.table, self.model, *(f"{name}={value}" for name, value in settings.items())])


def fit_job(job: Job, table: "Table", n_threads: int) -> tuple[Any, Outcome]:
    """The fitted model, and its line of the results."""
    with collect_warnings() as notes:
        model = build_model(job.model, table.task, job.parameters, job.seed)
        score = table.fit(model, n_jobs=n_threads)
    task = "classification" if hasattr(model, "classes_") else "regression"
    return model, Outcome("done", task, len(table.y), *score, " ".join(dict.fromkeys(notes)) or None)
