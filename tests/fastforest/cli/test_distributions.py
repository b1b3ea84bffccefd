"""Survival and quantile forests, through every command."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest
from fastforest._tasks.survival import kaplan_meier
from tests.fastforest.survival import oracles

X, Y = oracles.table(0, 200, n_times=50)
FEATURES = pl.DataFrame(X, ["age", "stage", "smokes"])
PATIENTS = FEATURES.with_columns(days=Y["time"], died=Y["event"].astype(int))
FIT = "fit patients.csv --target days --event died --out m.ff"


@pytest.fixture(autouse=True)
def patients(tmp_path):
    PATIENTS.write_csv(tmp_path / "patients.csv")
    PATIENTS[:80].with_columns(pl.col("died") == 1, pl.col("age") + 0.3).write_csv(tmp_path / "new.csv")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("random-forest", fastforest.RandomSurvivalForest),
        ("extra-trees", fastforest.ExtraSurvivalTrees),
        ("tree", fastforest.SurvivalTree),
    ],
)
def test_fit_predict_and_score_give_what_python_does(command, name, kind):
    fitted = command(f"{FIT} --model {name} --test new.csv")
    assert f"Task: survival, as 'died' marks {Y['event'].sum()} events" in fitted.out, fitted.err
    assert fitted.out.split("Top columns")[1].splitlines()[1].split()[0] == "age"
    model = kind(random_state=0).fit(FEATURES, Y)
    table = command("predict m.ff patients.csv --times 10 2.5").table
    assert_array_equal(table["prediction"], model.predict(FEATURES))
    assert_array_equal(
        table["survival_10", "survival_2.5"], model.predict_survival_function(FEATURES, [10, 2.5])
    )
    concordance = model.score(pl.read_csv("new.csv")[FEATURES.columns], Y[:80])
    assert json.loads(command("score m.ff new.csv --json").out)["concordance"] == concordance
    assert f"Test concordance (Harrell's C): {concordance:.4g}" in fitted.out


def test_a_model_from_python_is_scored_by_the_names_of_its_columns(command):
    y = pl.DataFrame({"event": Y["event"], "time": Y["time"]})
    model = fastforest.SurvivalTree().fit(FEATURES, y)
    model.save("m.ff")
    FEATURES.hstack(y).write_csv("own.csv")
    for rest in "own.csv", "patients.csv --target days --event died":
        assert json.loads(command(f"score m.ff {rest} --json").out)["concordance"] == model.score(FEATURES, y)
    model.fit(FEATURES, Y).save("m.ff")
    assert "one --target for the time, and one --event" in command("score m.ff own.csv --target time").mistake


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("days", -1, "on line 5, but a time is a number, 0 or more"),
        ("died", 2, "column 'died' has '2"),
    ],
)
def test_a_bad_cell_is_named(command, column, value, message):
    command(f"{FIT} --model tree")
    PATIENTS.with_columns(PATIENTS[column].clone().scatter(3, value)).write_csv("patients.csv")
    assert message in command("score m.ff patients.csv").mistake
    assert message in command(FIT).mistake


def test_refusals(command):
    assert "ridge cannot do survival. Choose from: random-forest" in command(f"{FIT} --model ridge").mistake
    assert "cannot be regression" in command(f"{FIT} --task regression").mistake
    assert "Choose from: concordance" in command(f"{FIT} --metric r2").mistake
    command(FIT)
    assert "Use --times" in command("predict m.ff new.csv --coverage 0.9").mistake
    assert "--model quantile-forest" in command("predict m.ff new.csv --quantiles 0.9").mistake
    command("fit patients.csv --target days --model tree --out m.ff")
    assert "--times needs a survival model" in command("predict m.ff new.csv --times 1").mistake
    assert "--event needs a survival model" in command("score m.ff new.csv --event died").mistake
    PATIENTS.with_columns(died=0).write_csv("patients.csv")
    assert "'died' has no event: all 200 rows are censored" in command(FIT).mistake


def test_a_batch_ranks_by_concordance(command):
    Path("jobs.toml").write_text(
        '[[tables]]\npath = "patients.csv"\ntarget = "days"\nevent = "died"\n'
        '[[models]]\nmodel = "random-forest"\ngrid = { min_samples_leaf = [10, 200] }\n'
    )
    assert command("batch jobs.toml --jobs 1").status == 0
    results = pl.read_csv("jobs-results/results.csv")
    forest = fastforest.RandomSurvivalForest(oob_score=True, random_state=0).fit(FEATURES, Y)
    assert_allclose(results["score"].max(), forest.oob_score_)
    assert set(results["task"]) == {"survival"}


@pytest.mark.parametrize(
    ("name", "data"), [("random-forest", "patients.csv"), ("random-forest", ""), ("tree", "new.csv")]
)
def test_the_report(command, name, data):
    pytest.importorskip("matplotlib")
    command(f"{FIT} --model {name}")
    reported = command(f"report m.ff {data} --out page.html")
    assert reported.status == 0, reported.err
    model, page = fastforest.load("m.ff"), Path("page.html").read_text()
    concordance = (
        model.score(pl.read_csv(data)[FEATURES.columns], Y[:80]) if name == "tree" else model.oob_score_
    )
    assert f"<dd>{concordance:.4f}</dd>" in page
    assert "Survival by predicted risk" in page
    assert ("discordance" in page and "Partial dependence on age" in page) == bool(data)


def test_the_report_s_curves_are_kaplan_meier_s():
    times = np.arange(-1.0, 50)
    assert_allclose(kaplan_meier(Y, times), oracles.curves(Y, np.ones(len(Y)), times)[0])


def test_a_quantile_forest_is_scored_by_the_median_that_it_predicts(command):
    fitted = command("fit patients.csv --target days --drop died --model quantile-forest --out m.ff")
    model = fastforest.RandomForestQuantileRegressor(oob_score=True, random_state=0).fit(FEATURES, Y["time"])
    error = abs(model.oob_quantiles(0.5) - Y["time"]).mean()
    assert f"Out-of-bag mean absolute error: {error:.4g}" in fitted.out
    table = command("predict m.ff patients.csv --quantiles 0.9 0.1").table
    assert table.columns == ["prediction", "quantile_0.9", "quantile_0.1"]
    assert_array_equal(table, model.predict(FEATURES, [0.5, 0.9, 0.1]))
    scores = json.loads(command("score m.ff patients.csv --json").out)
    assert_allclose(scores["r2"], model.score(FEATURES, Y["time"]))
    pytest.importorskip("matplotlib")
    assert command("report m.ff patients.csv --out page.html").status == 0
    assert f"<dd>{error:.4g}</dd>" in Path("page.html").read_text()
