"""Test error on tables as they are: our defaults against each peer's."""

import math
from functools import partial

import numpy as np

from fastforest.bench.datasets import folds, splits
from fastforest.bench.datasets.folds import Trial
from fastforest.bench.engines import BASELINE, OURS, untuned
from fastforest.bench.engines.defaults import DEFAULTS, Outcome, outcomes
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import ratio
from fastforest.bench.report import Column, Row, Section, figure, percent, progress
from fastforest.bench.settings import Settings
from fastforest.bench.suites import auto_forest

_VARIANTS = "auto-forest", "forests"
_FOREST_PEERS = [name for name in DEFAULTS if name != OURS.name]
_SOURCES = folds.USUAL | folds.ON_REQUEST
_COLUMNS = [
    Column("table", "table"),
    Column("shape", "rows x columns"),
    Column("trees", "trees", "{:,}".format),
    Column("engine", "engine"),
    Column("error_text", "test error"),
    Column("gap_text", "ours - peer"),
    Column("error_ratio", "ours / peer", "{:.3f}".format),
    Column("noise_cost", "cost of noise", "{:+.1%}".format),
    Column("out_of_bag_text", "out of bag"),
    Column("fit_seconds", "fit s", figure),
]
_NOTES = [
    "Test error is the share misclassified or the RMSE: mean ± standard deviation over the seeds.",
    "Each seed draws its own folds, the same for every engine. The gap is given ± its standard error.",
    "scikit-learn and ranger get level codes. lightgbm boosts for its default 100 rounds.",
    "Our time is the median for one fit, with the out-of-bag predictions.",
]


def run(settings: Settings) -> list[Section]:
    variants = settings.chosen_variants(_VARIANTS)
    peers = settings.chosen_peers(dict.fromkeys([*untuned.PEERS, *_FOREST_PEERS]))
    blended = splits.table_names(settings) if "auto-forest" in variants else []
    plain = list(_SOURCES if settings.tables else folds.USUAL) if "forests" in variants else []
    names, sections = settings.chosen_tables(dict.fromkeys(blended + plain)), []
    if chosen := [name for name in names if name in blended]:
        sections += auto_forest.run(chosen, peers, settings)
    if chosen := [name for name in names if name in plain]:
        peers = [BASELINE.name, *(peer for peer in peers if peer in _FOREST_PEERS)] if peers else []
        sections.append(_forests(chosen, list(dict.fromkeys(peers)), settings))
    return sections


def _forests(names: list[str], peers: list[str], settings: Settings) -> Section:
    trials = {name: folds.trial(_SOURCES[name], settings) for name in names}
    section = Section(
        f"Random forests at the defaults: seeds {', '.join(map(str, settings.seeds))}", _COLUMNS
    )
    section.notes += _NOTES
    installed = [peer for peer in peers if section.has(peer)]
    isolated = partial(run_isolated, outcomes, jobs=settings.jobs)
    for name, trial in trials.items():
        for engine in [OURS.name, *installed]:
            if found := section.attempt(
                f"{engine} on {name}", isolated, engine, trial, ours=engine == OURS.name
            ):
                section.rows.append({"table": name, "engine": engine} | _figures(trial, found))
                progress(f"  error {section.rows[-1]['error_text']}")
    _compare(section.rows)
    return section


def _figures(trial: Trial, found: list[Outcome]) -> Row:
    losses, out_of_bag_losses, seconds = zip(*found, strict=True)
    errors = trial.errors(losses)
    row = {
        "shape": f"{trial.X.height:,} x {trial.X.width:,}",
        "classify": trial.classify,
        "trees": trial.trees,
        "errors": errors,
        "error": errors.mean(),
        "error_text": _mean_text(errors, trial.classify),
    }
    if None not in out_of_bag_losses:
        row["out_of_bag_errors"] = trial.errors(out_of_bag_losses)
        row["out_of_bag_text"] = _mean_text(row["out_of_bag_errors"], trial.classify)
        row["fit_seconds"] = np.median(seconds)
    return row


def _compare(rows: list[Row]) -> None:
    """Set each peer beside us, and each table with a column of noise beside the table without it."""
    known = {(row["table"], row["engine"]): row for row in rows}
    for (table, engine), row in known.items():
        if engine != OURS.name and (ours := known.get((table, OURS.name))):
            gaps = ours["errors"] - row["errors"]
            row["gap_text"] = _mean_text(gaps, row["classify"], shrink=math.sqrt(len(gaps)))
            row["error_ratio"] = ratio(ours["error"], row["error"])
        clean = known.get((_SOURCES[table].without_noise, engine))
        if clean and clean["error"]:
            row["noise_cost"] = row["error"] / clean["error"] - 1


def _mean_text(values: np.ndarray, classify: bool, shrink: float = 1) -> str:
    """The mean ± the standard deviation over `shrink`."""
    show = percent if classify else figure
    return show(values.mean()) + (f" ± {show(values.std(ddof=1) / shrink)}" if len(values) > 1 else "")
