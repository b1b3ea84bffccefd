"""A survival model's curves in the commands and the report: their scores, medians and means."""

import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest
from fastforest.inspection import brier_score, time_dependent_auc
from tests.fastforest.survival import oracles

(X, Y), (NEW_X, NEW_Y) = oracles.table(0, 200, n_times=50), oracles.table(1, 150, n_times=40)
FEATURES, NEW = (pl.DataFrame(each, ["age", "stage", "smokes"]) for each in (X, NEW_X))
FIT = "fit patients.csv --target days --event died --out m.ff"


@pytest.fixture(autouse=True)
def patients(tmp_path):
    FEATURES.with_columns(days=Y["time"], died=Y["event"]).write_csv(tmp_path / "patients.csv")
    NEW.with_columns(days=NEW_Y["time"], died=NEW_Y["event"]).write_csv(tmp_path / "new.csv")


@pytest.fixture(scope="module")
def forest():
    return fastforest.RandomSurvivalForest(oob_score=True, random_state=0).fit(FEATURES, Y)


def test_fit_scores_out_of_bag(command, forest):
    fitted, brier = command(FIT), brier_score(forest)
    assert f"Out-of-bag integrated Brier score: {brier.integrated:.4g}" in fitted.out
    assert f"Out-of-bag time-dependent AUC: {time_dependent_auc(forest).integrated:.4g}" in fitted.out
    assert f"at {len(brier.times)} times from {brier.times[0]:g} to {brier.times[-1]:g}." in fitted.out
    out = command(f"{FIT} --times 10 20 --test new.csv").out
    assert f"Out-of-bag Brier score at 20: {brier_score(forest, times=20).integrated:.4g}" in out
    assert f"Test AUC at 10: {time_dependent_auc(forest, NEW, NEW_Y, 10).integrated:.4g}" in out
    assert "Cross-validated Brier score at 20" in command(f"{FIT} --times 10 20 --model tree").out
    assert "Cross-validated integrated Brier score" in command(f"{FIT} --model cox-cv").out


@pytest.mark.parametrize("times", [None, [10, 2.5]])
def test_score_gives_what_python_does(command, forest, times):
    forest.save("m.ff")
    scored = command(
        "score m.ff new.csv --target days --event died --json --by smokes" + " --times 10 2.5" * bool(times)
    )
    found, brier = json.loads(scored.out), brier_score(forest, NEW, NEW_Y, times)
    assert not scored.err
    assert_allclose(-found["neg_brier_score"], brier.integrated)
    assert_allclose(found["time_dependent_auc"], time_dependent_auc(forest, NEW, NEW_Y, times).integrated)
    if times:
        assert_allclose([-found["neg_brier_score_at_2.5"], -found["neg_brier_score_at_10"]], brier.scores)
    rows = NEW_X[:, 2] == 1
    expected = brier_score(forest, NEW.filter(rows), NEW_Y[rows], times).integrated
    assert_allclose(-found["by"]["1.0"]["neg_brier_score"], expected)


def test_warnings_and_refusals(command):
    assert "horizon 99 is past the last follow-up of training" in command(f"{FIT} --times 99").mistake
    assert not Path("m.ff").exists()
    command(FIT)
    assert "rows that the model was fitted on" in command("score m.ff patients.csv").err
    assert "last follow-up of the scored rows, at 39" in command("score m.ff new.csv --times 45").mistake
    assert "--times needs the metric" in command("score m.ff new.csv --times 5 --metric concordance").mistake
    assert "past the last follow-up" in command("predict m.ff new.csv --restricted-mean 99").mistake
    command("fit patients.csv --target days --model tree --out m.ff")
    assert "--times needs a survival model" in command("score m.ff new.csv --times 1").mistake
    assert "--median needs a survival model" in command("predict m.ff new.csv --median").mistake


def test_predict_adds_medians_and_restricted_means(command, forest):
    forest.save("m.ff")
    table = command("predict m.ff new.csv --median --restricted-mean 30").table
    assert table.columns == ["prediction", "median_time", "restricted_mean_30"]
    assert_array_equal(table["median_time"].cast(float), forest.predict_time(NEW))
    assert_array_equal(table["restricted_mean_30"], forest.predict_restricted_mean(NEW, 30))


@pytest.mark.parametrize("data", ["", "patients.csv"])
def test_the_report_scores_out_of_bag(command, forest, data):
    pytest.importorskip("matplotlib")
    command(FIT)
    assert command(f"report m.ff {data} --out page.html").status == 0
    page = Path("page.html").read_text()
    assert f"Integrated Brier score</dt><dd>{brier_score(forest).integrated:.4f}" in page
    assert f"Time-dependent AUC</dt><dd>{time_dependent_auc(forest).integrated:.4f}" in page
    assert "Scores over time" in page and "Calibration at time" in page
    assert ("Its median time" in page) == bool(data)


def test_the_report_knows_training_rows_in_another_order(command):
    pytest.importorskip("matplotlib")
    table = FEATURES.with_columns(days=oracles.table(0, 200)[1]["time"], died=Y["event"])
    table.write_csv("patients.csv")
    table.reverse().write_csv("new.csv")
    command(f"{FIT} --set n_estimators=20")
    assert "Rows: training" in command("report m.ff new.csv --out page.html").err
