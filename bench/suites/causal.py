"""Causal forests: their splits, their errors and speed beside grf and EconML, inference, and scale."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import ndtri

from fastforest import CausalForest, inspection
from fastforest.bench.causal_oracle import node_scores
from fastforest.bench.datasets.treatments import DESIGNS, trial
from fastforest.bench.engines.base import pickled_size
from fastforest.bench.engines.causal import OURS, PEERS, Case, Outcome
from fastforest.bench.measure import PeakMemory, ratio, timed
from fastforest.bench.report import Column, Row, Section, figure, megabytes, percent, times
from fastforest.bench.settings import Settings

_REACH = ndtri(0.975)
_TREES, _DESIGN_ROWS, _TEST_ROWS = 500, 4000, 1000
_FRESH_TREES, _FRESH_ROWS, _FRESH_COLUMNS = 200, 500, 5
_SCALE_ROWS, _SCALE_COLUMNS = 1_000_000, 25
_WARM_UP_ROWS = 100_000  # Enough distinct values to need the widest ranks.
_NSW_BY_GRF = {"all": "1,587 (670)", "treated": "1,808 (690)"}
_THOUSANDTHS = "{:.3f}".format


def run(settings: Settings) -> list[Section]:
    parts = {"splits": _splits, "designs": _designs, "fresh": _fresh, "scale": _scale}
    if settings.data_dir or settings.variants:
        parts |= {"nsw": _nsw, "hillstrom": _hillstrom}
    return [parts[name](settings) for name in settings.chosen_variants(parts)]


def _splits(settings: Settings) -> Section:
    columns = [Column("table", "table"), Column("nodes", "nodes", "{:,}".format)]
    section = Section(
        "Splits beside brute force", [*columns, Column("at_best", "at its best score", percent)]
    )
    for design in settings.chosen_tables(DESIGNS):
        X, y, treatment, _ = trial(design, 0, min(settings.rows or 1000, 1000))
        found, best = node_scores(CausalForest(), X, y, treatment).T
        at_best = float(np.isclose(found, best, 1e-9, 1e-12).mean())
        section.rows.append({"table": design, "nodes": len(best), "at_best": at_best})
    return section


def _each_engine(
    section: Section, peers: list[str], cases: list[Case], trees: int, jobs: int
) -> Iterator[tuple[str, list[Outcome]]]:
    """Yield the outcomes of each engine that ran, ours first. If ours fails, there are none."""
    for name, engine in (
        {"fastforest": OURS} | {name: PEERS[name] for name in peers if section.has(name)}
    ).items():
        if outcomes := section.attempt(name, engine, cases, trees, jobs, ours=engine is OURS):
            yield name, outcomes
        elif engine is OURS:
            return


def _designs(settings: Settings) -> Section:
    columns = [
        Column("table", "table"),
        Column("engine", "engine"),
        Column("rmse", "RMSE", _THOUSANDTHS),
        Column("coverage", "95% covers", percent),
        Column("width", "width", _THOUSANDTHS),
        Column("average_error", "error of average", _THOUSANDTHS),
        Column("seconds", "fit s", figure),
        Column("speedup", "/ ours", times),
        Column("cpu_seconds", "CPU s", figure),
        Column("cpu_ratio", "/ ours", times),
        Column("model_bytes", "model MB", megabytes),
        Column("size_ratio", "/ ours", times),
    ]
    n_rows, trees = settings.rows or _DESIGN_ROWS, settings.trees or _TREES
    section = Section(f"Known effects: {n_rows:,} rows, {trees:,} trees, means over the seeds", columns)
    for design in settings.chosen_tables(DESIGNS):
        trials = [trial(design, seed, n_rows + _TEST_ROWS) for seed in settings.seeds]
        cases = [Case(own.take(slice(n_rows)), own.X[n_rows:]) for own in trials]
        first = len(section.rows)
        for name, outcomes in _each_engine(
            section, settings.chosen_peers(PEERS), cases, trees, settings.jobs
        ):
            found = [
                _judge(each, own.effects[:n_rows], own.effects[n_rows:])
                for each, own in zip(outcomes, trials, strict=True)
            ]
            row: Row = {key: float(np.mean([each[key] for each in found])) for key in found[0]}
            section.rows.append(row)
            ratios = {"speedup": "seconds", "cpu_ratio": "cpu_seconds", "size_ratio": "model_bytes"}
            row |= {key: ratio(row[of], section.rows[first][of]) for key, of in ratios.items()}
            row |= {"table": design, "engine": name}
    section.notes.append(
        "A fit includes its centring. EconML centres on two folds, and averages its effects."
    )
    return section


def _judge(outcome: Outcome, of_training: np.ndarray, of_test: np.ndarray) -> Row:
    errors = outcome.effects - of_test
    return {
        "rmse": np.sqrt(np.mean(errors**2)),
        "coverage": np.mean(np.abs(errors) <= _REACH * outcome.stderrs),
        "width": 2 * _REACH * outcome.stderrs.mean(),
        "average_error": abs(outcome.average - of_training.mean()),
    } | {key: getattr(outcome, key) for key in ("seconds", "cpu_seconds", "model_bytes")}


def _fresh(settings: Settings) -> Section:
    columns = [
        Column("table", "effects"),
        Column("engine", "engine"),
        Column("coverage", "95% of the average covers", percent),
        Column("stderr", "its mean error", _THOUSANDTHS),
        Column("rejected", "calibration test rejects at 5%", percent),
    ]
    n_rows, trees = settings.rows or _FRESH_ROWS, settings.trees or _FRESH_TREES
    section = Section(
        f"{settings.repeats:,} fresh tables of design wa: {n_rows:,} rows, {trees:,} trees", columns
    )
    peers = [name for name in settings.chosen_peers(PEERS) if name == "grf"]  # EconML has no such test.
    for label, strength in ("as designed", 1.0), ("none", 0.0):
        truth = trial("wa", 0, 1_000_000, _FRESH_COLUMNS, strength).effects.mean()
        trials = [trial("wa", seed + 1, n_rows, _FRESH_COLUMNS, strength) for seed in range(settings.repeats)]
        cases = [Case(own, own.X[:2]) for own in trials]
        for name, outcomes in _each_engine(section, peers, cases, trees, settings.jobs):
            averages, stderrs, p_values = np.array([each[3:6] for each in outcomes]).T
            found = {
                "coverage": abs(averages - truth) <= _REACH * stderrs,
                "stderr": stderrs,
                "rejected": p_values < 0.05,
            }
            section.rows.append(
                {"table": label, "engine": name} | {k: float(v.mean()) for k, v in found.items()}
            )
    return section


def _nsw(settings: Settings) -> Section:
    columns = [Column("population", "population"), Column("estimate", "effect", "{:,.0f}".format)]
    section = Section("nsw: the effect on earnings", [*columns, Column("stderr", "error", "{:,.0f}".format)])
    section.columns.append(Column("known", "grf 2.6"))
    table = settings.data_frame("nsw")
    forest = CausalForest(settings.trees or 2000, n_jobs=settings.jobs, random_state=0)
    forest.fit(table.drop("treat", "re78"), table["re78"], table["treat"])
    for population, known in _NSW_BY_GRF.items():
        found = forest.average_effect(population)
        section.rows.append(
            {"population": population, "estimate": found.estimate, "stderr": found.stderr, "known": known}
        )
    return section


def _hillstrom(settings: Settings) -> Section:
    columns = [Column("what", "rise in visits"), Column("estimate", "estimate", "{:.4f}".format)]
    section = Section(
        "hillstrom: the women's e-mail, on held-out rows",
        [*columns, Column("stderr", "error", "{:.4f}".format)],
    )
    table = settings.data_frame("hillstrom").filter(pl.col("segment") != "Mens E-Mail")[: settings.rows]
    halves = [
        (half.drop("segment", "visit", "conversion", "spend"), half["visit"], half["segment"])
        for half in (table[::2], table[1::2])
    ]
    first, second = (
        CausalForest(settings.trees or _TREES, n_jobs=settings.jobs, random_state=0).fit(
            *half, propensity=0.5
        )
        for half in halves
    )
    curve, average = inspection.targeting_curve(second, first.predict(halves[1][0])), second.average_effect()
    found = {"average": (average.estimate, average.stderr)}
    for place in 4, 12, 24, 36:
        found[f"top {curve.fractions[place]:.0%}, less the average"] = (
            curve.toc[place],
            curve.toc_stderr[place],
        )
    found |= {
        "TOC area": (curve.toc_area, curve.toc_area_stderr),
        "Qini area": (curve.qini_area, curve.qini_area_stderr),
    }
    section.rows += [
        {"what": what, "estimate": float(a), "stderr": float(b)} for what, (a, b) in found.items()
    ]
    return section


def _scale(settings: Settings) -> Section:
    columns = [
        Column("rows", "rows", "{:,}".format),
        Column("trees", "trees", "{:,}".format),
        Column("fit_seconds", "fit s", figure),
        Column("model_bytes", "model MB", megabytes),
        Column("peak_bytes", "peak MB", megabytes),
        Column("rmse", "out-of-bag RMSE", _THOUSANDTHS),
    ]
    section = Section(f"Scale: design nw-b with {_SCALE_COLUMNS} columns", columns)
    section.measure("scale", settings.jobs, _fit_large, settings)
    section.notes.append(
        "One fit, with its centring and out-of-bag effects. Peak memory is beyond the input."
    )
    return section


def _fit_large(settings: Settings) -> Row:
    table, trees = trial("nw-b", 0, settings.rows or _SCALE_ROWS, _SCALE_COLUMNS), settings.trees or _TREES
    warm_up = CausalForest(60, max_samples=100, n_jobs=settings.jobs)
    warm_up.fit(*table.take(slice(_WARM_UP_ROWS))[:3])
    forest = CausalForest(trees, n_jobs=settings.jobs, random_state=0)
    with PeakMemory() as peak:
        seconds, _ = timed(forest.fit, *table[:3])
    error = float(np.sqrt(np.nanmean((forest.oob_prediction_ - table.effects) ** 2)))
    sizes = {"model_bytes": pickled_size(forest), "peak_bytes": peak.bytes, "rmse": error}
    return {"rows": len(table.y), "trees": trees, "fit_seconds": seconds} | sizes
