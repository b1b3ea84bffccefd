from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

import fastforest as ff
from fastforest.bench.datasets import folds, splits
from fastforest.bench.engines import untuned
from fastforest.bench.engines.defaults import DEFAULTS, outcomes
from fastforest.bench.machine import version_of
from fastforest.bench.settings import Settings
from fastforest.bench.suites import accuracy, auto_forest


@pytest.fixture
def folder(tmp_path):
    """The target follows the levels alone, so that any mix-up of rows, columns or labels shows."""
    generator = np.random.default_rng(0)
    level = generator.integers(3, size=300)
    x = pl.Series(generator.uniform(size=300)).scatter([0, 1], None)
    frame = pl.DataFrame({"x": x, "level": np.array(["b", "ç", "a"])[level], "y": 10.0 * level})
    for name in ("casp", "heart"):
        frame.write_csv(tmp_path / f"{name}.csv")
    return tmp_path


@pytest.mark.parametrize(("table", "worst"), [("heart", 0.05), ("casp", 4)])
@pytest.mark.parametrize("package", DEFAULTS)
def test_each_engine_learns_from_levels(package, table, worst, folder):
    if version_of(package) is None:
        pytest.skip(f"{package} is not installed")
    trial = folds.trial(accuracy._SOURCES[table], Settings(data_dir=folder, seeds=(3,), trees=20, jobs=1))
    (error,) = trial.errors([outcome.loss for outcome in outcomes(package, trial)])
    assert error < worst


def test_each_seed_holds_out_each_row_of_a_short_table_once(folder):
    trial = folds.trial(folds.USUAL["heart"], Settings(data_dir=folder, seeds=(0, 1)))
    first, second = np.reshape([fold.held_out for fold in trial.folds], (2, 5, -1))
    assert (first.sum(axis=0) == 1).all() and (second.sum(axis=0) == 1).all()
    assert (first != second).any()


@pytest.mark.filterwarnings("ignore:.*looks like an ID")
def test_gaps_and_the_cost_of_noise(folder, monkeypatch):
    monkeypatch.setattr(accuracy, "run_isolated", lambda function, *args, jobs: function(*args))
    noise = np.random.default_rng(1).normal(size=300)  # Or no engine would have any error.
    pl.read_csv(folder / "casp.csv").with_columns(pl.col("y") + noise).write_csv(folder / "casp.csv")
    tables = ("casp", "casp_noise")
    settings = Settings(
        data_dir=folder, tables=tables, peers=("scikit-learn",), seeds=(0, 1), trees=20, jobs=1
    )
    ours, _, ours_with_noise, peer_with_noise = accuracy.run(replace(settings, variants=("forests",)))[0].rows
    assert (ours["shape"], ours_with_noise["shape"]) == ("300 x 2", "300 x 3")
    assert ours_with_noise["noise_cost"] == ours_with_noise["error"] / ours["error"] - 1
    assert len(ours["out_of_bag_errors"]) == len(peer_with_noise["errors"]) == 2
    assert "gap_text" in peer_with_noise and "gap_text" not in ours


def test_copies_stay_on_one_side_of_a_split(tmp_path):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    pl.concat([rows, rows[:80]]).write_csv(tmp_path / "casp.csv")
    for split in splits.splits("casp", Settings(data_dir=tmp_path, rows=100)):
        assert len(split.table.y) >= 100 and len(split.table.y) + len(split.table.y_test) == 280
        assert not np.isin(split.table.y, split.table.y_test).any()


def test_auto_forest_beside_its_peers(folder, monkeypatch):
    monkeypatch.setattr(auto_forest, "run_isolated", lambda function, *args, jobs: function(*args))
    frame, noise = pl.read_csv(folder / "casp.csv"), 4 * np.random.default_rng(1).normal(size=300)
    frame.with_columns(pl.col("y") + noise).write_csv(folder / "casp.csv")
    frame.with_columns(pl.col("y") + noise > 10).write_csv(folder / "heart.csv")
    options = {
        "tables": ("casp", "heart"),
        "variants": ("auto-forest",),
        "seeds": (0,),
        "trees": 30,
        "jobs": 1,
    }
    each, together = accuracy.run(settings := Settings(data_dir=folder, **options))
    rows = {(row["table"], row["engine"]): row for row in each.rows}
    peers = [peer for peer in untuned.PEERS if version_of(peer)]
    assert [row["engine"] for row in together.rows] == ["random-forest", *peers]
    assert all(3 < row["error"] < 5.5 for row in each.rows if row["table"] == "casp")
    X, y, X_test, y_test = splits.splits("heart", settings)[0].table
    shares = ff.AutoForestClassifier(30, random_state=0).fit(X, y).predict_proba(X_test)[:, 1]
    assert rows["heart", "auto-forest"]["error"] == pytest.approx(brier_score_loss(y_test, shares) ** 0.5)
    ratios = [
        rows[name, "auto-forest"]["error"] / rows[name, "random-forest"]["error"]
        for name in options["tables"]
    ]
    assert together.rows[0]["error"] == pytest.approx(np.prod(ratios) ** 0.5)
    assert together.rows[0]["worst"] == max(ratios) and "intervals cover" in together.to_text()
