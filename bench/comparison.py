"""Engines side by side: their figures on each table, and the ratios to ours."""

import statistics
from collections import defaultdict
from dataclasses import asdict

from fastforest.bench.engines import BASELINE, OURS
from fastforest.bench.engines.base import Engine, Task
from fastforest.bench.measure import geometric_mean, ratio
from fastforest.bench.report import (
    Column,
    Row,
    Section,
    figure,
    megabytes,
    milliseconds,
    percent,
    progress,
    repeats_note,
    times,
)
from fastforest.bench.settings import Settings

MEAN = "geometric mean"
_FEWEST_LEAVES = 2 / 3  # As a share of ours. A peer with fewer has stopped early, and done less work.

_FIGURES = [
    Column("table", "table"),
    Column("shape", "rows x columns"),
    Column("trees", "trees", "{:,}".format),
    Column("engine", "engine"),
    Column("splits", "splits"),
    Column("fits", "fits", "{:d}".format),
    Column("fit_seconds", "fit s", figure),
    Column("predict_seconds", "predict ms", milliseconds),
    Column("one_row_seconds", "one row ms", milliseconds),
    Column("peak_bytes", "peak MB", megabytes),
    Column("model_bytes", "model MB", megabytes),
    Column("leaves", "leaves", "{:,}".format),
    Column("error_text", "test error"),
    Column("mark", ""),
]
_RATIOS = {
    "fit_seconds": "fit",
    "predict_seconds": "predict",
    "one_row_seconds": "one row",
    "peak_bytes": "peak memory",
    "model_bytes": "model size",
    "error": "test error",
}


class Comparison:
    """Collects measurements. An engine that is absent, unable or broken gets a note, and the rest go on."""

    def __init__(self, settings: Settings, variant: str | None = None) -> None:
        self.settings = settings
        subject = f"{settings.model}, {variant}" if variant else settings.model
        self.figures = Section(f"Measurements: {subject}", list(_FIGURES))
        self._tables: dict[str, None] = {}  # In the order first seen.

    def add(self, engine: Engine, task: Task) -> None:
        name = task.table.name
        self._tables[name] = None
        if not self.figures.has(engine.package, engine.version):
            return
        if objection := engine.objection(task):
            self.figures.notes.append(f"{engine.name} skipped on {name}: {objection}.")
        elif row := self.figures.attempt(f"{engine.name} on {name}", _row, engine, task, ours=engine is OURS):
            self.figures.rows.append(row)
            fit = f"fit {figure(row['fit_seconds'])} s, " if row["fit_seconds"] else ""
            progress(f"  {fit}predict {milliseconds(row['predict_seconds'])} ms, error {row['error_text']}")

    def sections(self) -> list[Section]:
        figures, tables = self.figures, list(self._tables)
        figures.rows.sort(key=lambda row: tables.index(row["table"]))
        compile_seconds = sum(row["compile_seconds"] or 0 for row in figures.rows)
        figures.notes[:0] = [
            repeats_note(self.settings),
            "Test error is the share misclassified or the RMSE: mean ± standard deviation over the seeds.",
            f"fastforest compiled for {compile_seconds:.1f} s, which no figure includes.",
        ]
        if any(row["engine"] == "ydf" for row in figures.rows):
            figures.notes.append("ydf's model size is after its own compression.")
        figures.notes += mark_other_trees(figures.rows)
        return [figures, ratios(figures.rows)] if self.settings.peers != () else [figures]


def mark_other_trees(rows: list[Row]) -> list[str]:
    """Mark each row of a peer whose trees are unlike ours, and return notes that say how."""
    ours = {row["table"]: row["leaves"] for row in rows if row["engine"] == OURS.name}
    tables = defaultdict(list)
    for row in rows:
        share = ratio(row["leaves"], ours.get(row["table"]))
        if not row["other_trees"] and share and share < _FEWEST_LEAVES and row["engine"] != BASELINE.name:
            row["other_trees"] = f"it has {share:.0%} of our leaves"
        row["mark"] = "other trees" if row["other_trees"] else ""
        if row["other_trees"]:
            tables[row["engine"], row["other_trees"]].append(row["table"])
    return [
        f"{engine} on {', '.join(names)} is left out of the mean: {reason}."
        for (engine, reason), names in tables.items()
    ]


def _row(engine: Engine, task: Task) -> Row:
    found, table = engine.measure(task), task.table
    error = statistics.mean(found.errors)
    spread = statistics.stdev(found.errors) if len(found.errors) > 1 else None
    show = percent if table.classify else figure
    return {
        "table": table.name,
        "rows": table.rows,
        "columns": table.columns,
        "shape": f"{table.rows:,} x {table.columns:,}",
        "trees": task.trees,
        "max_features": task.max_features,
        "engine": engine.name,
        "splits": "random" if task.random_cuts and engine.splits == "exact" else engine.splits,
        "other_trees": engine.other_trees(task),
        "fits": len(found.fits_seconds) or None,
        "fit_seconds": statistics.median(found.fits_seconds) if found.fits_seconds else None,
        "error": error,
        "error_spread": spread,
        "error_text": show(error) + (f" ± {show(spread)}" if spread is not None else ""),
        **asdict(found),
    }


def ratios(rows: list[Row]) -> Section:
    """Each peer's figures over ours, for each table and as geometric means."""
    keys = {key: key.removesuffix("_seconds").removesuffix("_bytes") + "_ratio" for key in _RATIOS}
    columns = [Column(keys[key], heading, times) for key, heading in _RATIOS.items()]
    section = Section(
        "Peer / fastforest (above 1, fastforest is ahead)",
        [Column("engine", "engine"), Column("table", "table"), *columns, Column("mark", "")],
    )
    ours = {row["table"]: row for row in rows if row["engine"] == OURS.name}
    for peer in dict.fromkeys(row["engine"] for row in rows if row["engine"] != OURS.name):
        found = [
            {"engine": peer, "table": row["table"], "mark": row.get("mark", "")}
            | {keys[key]: ratio(row[key], ours[row["table"]][key]) for key in _RATIOS}
            for row in rows
            if row["engine"] == peer and row["table"] in ours
        ]
        section.rows += found
        alike = [row for row in found if not row["mark"]]
        if len(alike) > 1:
            label = MEAN if len(alike) == len(ours) else f"{MEAN} of {len(alike)}"
            means = {key: geometric_mean(row[key] for row in alike) for key in keys.values()}
            section.rows.append({"engine": peer, "table": label, "mark": ""} | means)
    return section


def memory(rows: list[Row]) -> Section:
    """Our peak beside scikit-learn's plus one float32 copy of the table, which is about what ranks take."""
    columns = [
        Column("table", "table"),
        Column("peak_bytes", "ours MB", megabytes),
        Column("baseline_bytes", "scikit-learn MB", megabytes),
        Column("copy_bytes", "float32 copy MB", megabytes),
        Column("share", "ours / their sum", times),
    ]
    section = Section("Peak memory of a fit (below 1, fastforest is within the sum)", columns)
    theirs = {row["table"]: row["peak_bytes"] for row in rows if row["engine"] == BASELINE.name}
    for row in rows:
        if row["engine"] == OURS.name and (baseline := theirs.get(row["table"])) is not None:
            copy = 4 * row["rows"] * row["columns"]
            sizes = {"peak_bytes": row["peak_bytes"], "baseline_bytes": baseline, "copy_bytes": copy}
            section.rows.append(
                {"table": row["table"], **sizes, "share": ratio(row["peak_bytes"], baseline + copy)}
            )
    return section
