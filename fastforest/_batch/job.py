"""One fit of a batch, and doing it in whichever process or machine it is sent to."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fastforest._command_steps.models import build_model
from fastforest._command_steps.source import Source
from fastforest._plumbing.warnings import collect_warnings

if TYPE_CHECKING:
    from fastforest._command_steps.assessment import Assessment
    from fastforest._command_steps.table import Table


class Outcome(NamedTuple):
    status: str = "pending"  # Or "done", or "failed".
    task: str | None = None
    rows: int | None = None
    metric: str | None = None
    score: float | None = None
    message: str | None = None  # The error, or any warnings.

    @property
    def is_flattered(self) -> bool:
        """Whether its score is from the rows that the model was fitted on."""
        return str(self.metric).startswith("training")

    def with_score(self, scored: "Assessment | None", notes: list[str]) -> "Outcome":
        noted = self._replace(message=" ".join(dict.fromkeys(filter(None, [self.message, *notes]))) or None)
        if scored is None:
            return noted
        return noted._replace(metric=f"{scored.basis} {scored.scores[0].title}", score=scored.scores[0].value)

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
    training_rows: bool = False  # No part of its name, so that a model with the rows is replaced, not left.

    @cached_property
    def name(self) -> str:
        """A file name that changes with anything about the job, but for its task and its tables' contents."""
        source = asdict(self.source) | {"path": None, "task": None, "test": self.source.test is not None}
        facts = [self.table, source, self.model, self.parameters, self.seed]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()
        table = re.sub(r"[^A-Za-z0-9_]+", "-", self.table)[:60].strip("-") or "table"
        return f"{table}-{self.model}-{digest[:12]}"

    def __str__(self) -> str:
        settings = self.parameters | ({} if self.seed is None else {"seed": self.seed})
        return " ".join([self.table, self.model, *(f"{name}={value}" for name, value in settings.items())])


def fit_job(job: Job, table: "Table", n_threads: int) -> tuple[Any, Outcome]:
    """The fitted model, and its line of the results. With a test table, that has no score yet."""
    from fastforest._command_steps import assessment
    from fastforest._command_steps.table import for_now
    from fastforest._estimators.any_model import Subject

    model = build_model(job.model, table.task, job.parameters, job.seed)
    metrics, scored = job.source.metrics, None
    with collect_warnings() as notes, for_now(model, n_jobs=n_threads):
        assessment.check_metrics(metrics, table)
        table.fit(model)
        if job.source.test is None and metrics:
            scored = assessment.score_fit(model, table, metrics, may_refit=True)
        elif job.source.test is None and job.source.targets:
            scored = assessment.main_score(model, table)
    return model, Outcome("done", Subject.of(model).task.name, table.n_rows).with_score(scored, notes)


def with_test_score(job: Job, model: Any, outcome: Outcome, n_threads: int) -> Outcome:
    """Score a fitted job on its test table. This runs here, as a cluster may not have that table."""
    from fastforest._command_steps.assessment import main_test_score
    from fastforest._command_steps.table import for_now

    if job.source.test is None:
        return outcome
    with collect_warnings() as notes, for_now(model, n_jobs=n_threads):
        return outcome.with_score(main_test_score(model, job.source), notes)


def best_jobs(jobs: Sequence[Job], outcomes: Mapping[str, Outcome]) -> dict[str, Job]:
    """For each table, the first job with the highest score on rows that it was not fitted on."""
    done = [(job, outcomes[job.name]) for job in jobs if outcomes.get(job.name, Outcome()).status == "done"]
    best: dict[str, Job] = {}
    highest: dict[str, float] = {}
    for job, outcome in done:
        score = math.nan if outcome.score is None or outcome.is_flattered else outcome.score
        if score > highest.get(job.table, -math.inf):
            best[job.table], highest[job.table] = job, score
    return best
