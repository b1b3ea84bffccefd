"""Late entry and competing risks, through every command."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest as ff
from fastforest._tasks.competing_risks import _aalen_johansen
from tests.fastforest.survival import oracles

X, Y = oracles.varied_table(0, 200, n_times=50, n_causes=2)
FEATURES = pl.DataFrame(X, ["age", "stage", "smokes"])
WORDS = np.array(["censored", "<death>", "relapse"])[Y["event"]]
CASES = {
    "late": ("event", np.sign(Y["event"]), ff.RandomSurvivalForest),
    "numbers": ("cause", Y["event"], ff.CompetingRisksForest),
    "words": ("cause", WORDS, ff.CompetingRisksForest),
}


def write(events):
    table = FEATURES.with_columns(days=Y["time"], end=events, joined=Y["entry"])
    table.write_csv("patients.csv")
    return table


@pytest.mark.parametrize("case", CASES)
def test_the_commands_give_python_s_model(command, case):
    role, events, kind = CASES[case]
    write(events)
    y, flags = {"event": events, "time": Y["time"], "entry": Y["entry"]}, f"--{role} end --entry joined"
    forest = kind(oob_score=True, random_state=0).fit(FEATURES, y)
    assert command(f"prepare patients.csv --target days {flags} --out patients.ffd").status == 0
    for source in f"patients.ffd --{role} end", f"patients.csv --target days {flags}":
        fitted = command(f"fit {source} --out m.ff")
        assert fitted.status == 0, fitted.err
        assert_array_equal(ff.load("m.ff").predict(FEATURES), forest.predict(FEATURES))
        scored = command("score m.ff patients.csv --metric concordance --json")
        assert_allclose(json.loads(scored.out)["concordance"], forest.score(FEATURES, y))
    Path("jobs.toml").write_text(
        f'[[tables]]\npath = "patients.csv"\ntarget = "days"\n{role} = "end"\nentry = "joined"\n'
        '[[models]]\nmodel = "random-forest"\n'
    )
    assert command("batch jobs.toml --jobs 1").status == 0
    assert_allclose(pl.read_csv("jobs-results/results.csv")["score"], [forest.oob_score_])


def test_predict_writes_each_cause_s_risk_and_incidences(command):
    write(Y["event"])
    fitted = command("fit patients.csv --target days --cause end --drop joined --model tree --out m.ff")
    assert (
        "Task: competing_risks, as 'end' has {} censored rows, {} of cause 1, {} of cause 2".format(
            *np.bincount(Y["event"])
        )
        in fitted.out
    )
    command("predict m.ff patients.csv --times 30 2.5 --out out.csv")
    table, model = pl.read_csv("out.csv"), ff.load("m.ff")
    assert_allclose(table["prediction_1", "prediction_2"], model.predict(FEATURES))
    incidences = model.predict_cumulative_incidence(FEATURES, [30, 2.5])
    assert_allclose(table["incidence_2_30", "incidence_2_2.5"], incidences[:, 1])
    scored = json.loads(command("score m.ff patients.csv --json").out)
    assert_allclose(scored["concordance"], model.score(FEATURES, Y[["event", "time"]]))


@pytest.mark.parametrize(
    ("case", "data"), [("late", "patients.csv"), ("words", "patients.csv"), ("words", "")]
)
def test_the_report(command, case, data):
    pytest.importorskip("matplotlib")
    role, events, _ = CASES[case]
    write(events)
    command(f"fit patients.csv --target days --{role} end --entry joined --set n_estimators=30 --out m.ff")
    reported = command(f"report m.ff {data} --out page.html")
    assert reported.status == 0, reported.err
    page, y = Path("page.html").read_text(), oracles.lifetimes(events != 0, Y["time"], Y["entry"])
    given = {"event": events, "time": Y["time"], "entry": Y["entry"]}
    risks = ff.load("m.ff").restore_training_rows(FEATURES, given).oob_prediction_
    if case == "words":
        y, risks = Y, risks[:, 0]
        assert "cause &lt;death&gt;" in page
        assert "<death>" not in page
    assert f"<dd>{oracles.concordance(y, risks, np.ones(len(y))):.4f}</dd>" in page


def test_each_cause_s_curves_are_scored(command):
    write(WORDS)
    y = {"event": WORDS, "time": Y["time"], "entry": Y["entry"]}
    forest = ff.CompetingRisksForest(30, oob_score=True, random_state=0).fit(FEATURES, y)
    fit = "fit patients.csv --target days --cause end --entry joined --out m.ff"
    assert "Cross-validated AUC of cause relapse at 20" in command(f"{fit} --model tree --times 10 20").out
    brier = ff.inspection.brier_score(forest, cause="relapse").integrated
    assert (
        f"Out-of-bag Brier score of cause relapse: {brier:.4g}" in command(f"{fit} --set n_estimators=30").out
    )
    scored = command("score m.ff patients.csv --times 10 20 --json --by smokes")
    with pytest.warns(UserWarning, match="fitted on"):
        each = [ff.inspection.brier_score(forest, FEATURES, y, [10, 20], cause=own) for own in forest.causes_]
    found = json.loads(scored.out)
    assert "rows that the model was fitted on" in scored.err
    assert_allclose(-found["neg_brier_score"], np.mean([own.integrated for own in each]))
    assert_allclose(-found["neg_brier_score_of_relapse_at_20"], each[1].scores[1])
    pytest.importorskip("matplotlib")
    assert f"Integrated Brier score</dt><dd>{brier:.4f}" in ff.report(ff.load("m.ff")).html


def test_the_report_s_curves_are_aalen_johansen_s():
    times = np.arange(50.0)
    assert_allclose(_aalen_johansen(Y, times), oracles.incidences(Y, np.ones(len(Y)), times, [1, 2])[0])


def test_refusals(command):
    table, fit = write(Y["event"]), "fit patients.csv --target days --entry joined --out m.ff"
    assert "name the column with --cause" in command(f"{fit} --event end").mistake
    assert "required: --event" in command(fit).mistake
    assert "cannot do competing_risks" in command(f"{fit} --cause end --model extra-trees").mistake
    command(f"{fit} --cause end --model tree")
    table.with_columns(table["end"].clone().scatter(3, 5)).write_csv("patients.csv")
    assert "the cause 5, which has no event in training" in command("score m.ff patients.csv").mistake
    table.with_columns(table["joined"].clone().scatter(3, Y["time"][3])).write_csv("patients.csv")
    for line in "score m.ff patients.csv", f"{fit} --cause end":
        assert "line 5" in (mistake := command(line).mistake)
        assert "an entry must be before its time" in mistake
    write(0)
    assert "'end' has no event" in command(f"{fit} --cause end").mistake
