"""The accuracy suite's first part: AutoForest beside one forest and boosting, on many tables."""

import statistics
from functools import partial

from fastforest.bench.datasets.splits import TRAINING_ROWS, TRAINING_SHARE, splits
from fastforest.bench.engines.untuned import AUTO, COVERAGE, FOREST, PEERS, measure_splits
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import ratio
from fastforest.bench.report import Column, Row, Section, figure, megabytes, percent, times
from fastforest.bench.settings import Settings

_RATIO = "{:.3f}".format
_MEASURES = {
    "error": ("RMSE", figure, _RATIO),
    "log_loss": ("log loss", figure, _RATIO),
    "error_rate": ("error rate", percent, _RATIO),
    "seconds": ("fit s", figure, times),
    "cpu_seconds": ("CPU s", figure, times),
    "peak_bytes": ("peak MB", megabytes, times),
}
_EACH = [
    Column("table", "table"),
    Column("engine", "engine"),
    *(Column(key, heading, show) for key, (heading, show, _) in _MEASURES.items()),
    Column("error_ratio", "AutoForest / this", _RATIO),
    Column("out_of_bag_ratio", "out of bag / test", _RATIO),
    Column("coverage", "coverage", percent),
]
_TOGETHER = [
    Column("engine", "over"),
    Column("tables", "tables", "{:,}".format),
    Column("wins", "lower RMSE on", "{:,}".format),
    Column("worst", "worst RMSE", _RATIO),
    *(
        Column(key, heading.removesuffix(" s").removesuffix(" MB"), show)
        for key, (heading, _, show) in _MEASURES.items()
    ),
]


def run(names: list[str], peers: list[str], settings: Settings) -> list[Section]:
    each = Section(f"AutoForest and its peers: means of seeds {', '.join(map(str, settings.seeds))}", _EACH)
    each.notes.append(
        f"Each seed trains on {TRAINING_SHARE:.0%} of a table, but at most "
        f"{settings.rows or TRAINING_ROWS:,} rows and their copies. "
        "For classes, the RMSE is of the probabilities."
    )
    tasks, means = [split for name in names for split in splits(name, settings)], {}
    isolated = partial(run_isolated, measure_splits, jobs=settings.jobs)
    for engine in [AUTO, FOREST, *(peer for peer in peers if peer in PEERS and each.has(peer))]:
        if rows := each.attempt(engine, isolated, engine, tasks, settings, ours=engine not in PEERS):
            means[engine] = [_mean([row for row in rows if row["table"] == name]) for name in names]
    each.rows = [row for of_table in zip(*means.values(), strict=True) for row in of_table]
    if (ours := means.pop(AUTO, None)) is None:
        return [each]
    together = Section("AutoForest over each peer: geometric means, and below 1 is better", _TOGETHER)
    together.rows = [_compare(ours, theirs) for theirs in means.values()]
    together.notes += _honesty(ours)
    return [each, together]


def _mean(rows: list[Row]) -> Row:
    """Average one table's seeds, which stay in the JSON."""
    keys = [key for key in (*_MEASURES, "out_of_bag_error", "coverage") if rows[0].get(key) is not None]
    mean: Row = {key: statistics.fmean(row[key] for row in rows) for key in keys}
    mean["out_of_bag_ratio"] = ratio(mean.get("out_of_bag_error"), mean["error"])
    return {"table": rows[0]["table"], "engine": rows[0]["engine"], **mean, "seeds": rows}


def _compare(ours: list[Row], theirs: list[Row]) -> Row:
    """Sum up one peer. A measure that is absent or 0 on a table leaves that table out of its mean."""
    row: Row = {"engine": theirs[0]["engine"], "tables": len(ours)}
    pairs = list(zip(ours, theirs, strict=True))
    for key in _MEASURES:
        ratios = [found for own, other in pairs if (found := ratio(own.get(key), other.get(key)))]
        row[key] = statistics.geometric_mean(ratios) if ratios else None
    for own, other in pairs:
        other["error_ratio"] = ratio(own["error"], other["error"])
    row["wins"] = sum(own["error"] < other["error"] for own, other in pairs)
    return row | {"worst": max((other["error_ratio"] or 0 for other in theirs), default=None)}


def _honesty(ours: list[Row]) -> list[str]:
    notes = []
    if ratios := [row["out_of_bag_ratio"] for row in ours if row["out_of_bag_ratio"]]:
        notes.append(f"Out-of-bag RMSE over test RMSE: {statistics.geometric_mean(ratios):.3f}.")
    if shares := [row["coverage"] for row in ours if "coverage" in row]:
        notes.append(
            f"{COVERAGE:.0%} intervals cover {statistics.fmean(shares):.1%} on average, and from "
            f"{min(shares):.1%} to {max(shares):.1%}."
        )
    return notes
