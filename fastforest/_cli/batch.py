"""Fit many models: tables x models x parameter grids x seeds.

Writes each model and one results table. Run again, it fits only what is unfinished or has changed.
"""

import argparse
import os
import sys
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from fastforest._cli._common import check_output, count, printable, say

if TYPE_CHECKING:
    from fastforest._batch.folder import Folder
    from fastforest._batch.job import Job, Outcome
    from fastforest._batch.runner import Runner
    from fastforest._batch.workers import Worker

SOME_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="JOBS.toml", help="its [[tables]] and [[models]]: see docs/batch.md")
    add("--jobs", type=count, metavar="N", help="cores to use, here or on the cluster (default: all)")
    add("--scheduler", metavar="ADDRESS", help="fit on this Dask cluster")
    add("--training-rows", action="store_true", help="as training_rows = true at the top of the file")
    add("--check", action="store_true", help="check the file, list the jobs still to do, and stop")


def run(args: argparse.Namespace) -> int:
    from joblib import cpu_count

    from fastforest._batch.folder import checksum
    from fastforest._batch.jobs_file import naming, read_jobs
    from fastforest._batch.runner import Runner, check_jobs

    folder, jobs = read_jobs(args.file, args.training_rows)
    folder.check_is_own(jobs)
    paths = {job.table: [*filter(None, [job.source.path, job.source.test])] for job in jobs}
    checksums = {table: "".join(map(checksum, files)) for table, files in paths.items()}
    outcomes = {job.name: found for job in jobs if (found := folder.recall(job, checksums[job.table]))}
    waiting = [job for job in jobs if job.name not in outcomes]
    n_cores = min(args.jobs or cpu_count(), cpu_count())
    os.environ.setdefault("POLARS_MAX_THREADS", str(n_cores))
    with ExitStack() as stack:
        workers = [] if args.check or not waiting else _start_workers(stack, args, waiting, n_cores)
        with naming(args.file):
            check_jobs(waiting)
        _progress(f"{len(jobs):,} job(s) on {len(paths):,} table(s); {len(outcomes):,} done before.")
        if args.check:
            sys.stdout.writelines(f"{printable(job)}\n" for job in waiting)
            return 0
        if folder.root.is_dir():
            check_output(folder.results, [args.file, *chain(*paths.values())])
        folder.prepare(waiting)
        if waiting:
            # The last run's results may tell of models that are about to change.
            folder.write_results(jobs, outcomes)
        try:
            if waiting:
                _follow(Runner(waiting, folder, checksums, n_cores, workers), outcomes, len(jobs))
        finally:
            folder.write_results(jobs, outcomes)
    _tell_best(folder, jobs, outcomes)
    n_failed = sum(outcome.status == "failed" for outcome in outcomes.values())
    print(printable(f"{len(jobs) - n_failed:,} done, {n_failed:,} failed. Results are in {folder.results}"))
    return SOME_FAILED if n_failed else 0


def _start_workers(
    stack: ExitStack, args: argparse.Namespace, jobs: list["Job"], n_cores: int
) -> list["Worker"]:
    from fastforest._batch.workers import ClusterWorker, ProcessWorker, Worker, is_small
    from fastforest._command_steps.cluster import connect

    if args.scheduler is not None:
        client = stack.enter_context(connect(args.scheduler))
        # One thread of every machine comes before the second of any.
        threads = sorted((turn, place) for place, n in client.nthreads().items() for turn in range(n))
        return [ClusterWorker(client, place) for _, place in threads[: args.jobs][: len(jobs)]]
    n_workers = min(n_cores, len(jobs))
    n_processes = max(0, min(n_workers, sum(map(is_small, jobs))) - 1)  # This process is a worker too.
    workers = [Worker()] * (n_workers - n_processes)
    for _ in range(n_processes):
        workers.append(ProcessWorker())
        stack.callback(workers[-1].stop)
    return workers


def _score(outcome: "Outcome") -> str:
    from fastforest._model.wording import rounded

    assert outcome.score is not None
    return f"{outcome.metric} {rounded(outcome.score)}"


def _follow(runner: "Runner", outcomes: dict[str, "Outcome"], n_jobs: int) -> None:
    """Tell of each job as it ends, and add it to `outcomes`."""
    for job, outcome in runner:
        outcomes[job.name] = outcome
        while notes := runner.tables[job.table].notes:
            say("warning", f"{job.table}: {notes.pop(0)}")
        score = f"{_score(outcome)}." if outcome.metric else f"{outcome.status.upper()}."
        _progress(f"[{len(outcomes)}/{n_jobs}] {job}: {score} {outcome.message or ''}".rstrip())


def _tell_best(folder: "Folder", jobs: list["Job"], outcomes: dict[str, "Outcome"]) -> None:
    from fastforest._batch.job import best_jobs

    for job in best_jobs(jobs, outcomes).values():
        outcome = outcomes[job.name]
        print(printable(f"Best: {job}: {_score(outcome)}, in {folder.model_path(job)}"))
    if n_flattered := sum(outcome.is_flattered for outcome in outcomes.values()):
        print(f"{n_flattered:,} job(s) have only a training score. To compare them, give a test or a metric.")


def _progress(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
