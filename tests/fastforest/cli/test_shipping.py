"""The commands on a model with a decision: fit, predict, export, and score by group."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import fastforest as ff

FIT = "fit shops.csv --target size --drop sales --drop town --out m.ff --top 0 --set n_estimators=30"


def scores(command, line):
    ended = command(f"score {line} --json")
    assert ended.status == 0, ended.err
    return json.loads(ended.out)


def test_the_commands_follow_the_decision(command, shops):
    onnxruntime = pytest.importorskip("onnxruntime")
    told = command(f"{FIT} calibrated=true threshold=0.97").out
    model, X, y = ff.load("m.ff"), shops["noise", "area"], shops["size"].to_numpy()
    probabilities = model.predict_proba(X, calibrated=True)
    expected = np.where(probabilities[:, 1] >= 0.97, "small", "big")
    assert (expected != y).any()
    assert f"Out-of-bag accuracy: {model.oob_score_:.4g}" in told
    written = command("predict m.ff shops.csv --proba").table
    assert written["prediction"].to_list() == expected.tolist()
    np.testing.assert_array_equal(written[:, 1:], probabilities)
    assert scores(command, "m.ff shops.csv --metric accuracy f1 neg_log_loss") == pytest.approx(
        {
            "accuracy": (expected == y).mean(),
            "f1": metrics.f1_score(y, expected, pos_label="small"),
            "neg_log_loss": -metrics.log_loss(y, probabilities),
        }
    )
    for _ in range(2):  # The second replaces the first.
        assert "Outputs: prediction, probabilities" in command("export m.ff --out m.onnx").out
    served = onnxruntime.InferenceSession("m.onnx").run(None, {"X": X.to_numpy()})
    assert served[0].tolist() == expected.tolist()
    assert command("report m.ff --out m.html").status == 0
    assert f"{model.oob_score_:.2%}" in Path("m.html").read_text(encoding="utf-8")


def test_mistakes(command, shops):
    assert "--no-targets" in command(f"{FIT} calibrated=true --no-targets").mistake
    assert "bootstrap=true" in command(f"{FIT} calibrated=true --model extra-trees").mistake
    command(f"{FIT} --model extra-trees")
    assert "recalibrated" in command("score m.ff shops.csv --coverage 0.9").mistake
    assert "'month'" in command("score m.ff shops.csv --by month").mistake
    assert "is not an ONNX model" in command("export m.ff --out shops.csv").mistake
    assert pl.read_csv("shops.csv").equals(shops)
    pl.concat([shops] * 9).with_row_index().write_csv("long.csv")
    assert "over 1,000 values" in command("score m.ff long.csv --by index").mistake
    command("fit shops.csv --target sales --model ridge --out m.ff")
    assert "this is a Ridge" in command("export m.ff --out m.onnx").mistake
    assert not Path("m.onnx").exists()


@pytest.mark.parametrize("has_names", [True, False])
def test_coverage_by_group(command, shops, has_names):
    X, y = shops["noise", "area"], shops["sales"].to_numpy()
    X = X if has_names else X.to_numpy()
    forest = ff.ExtraTreesRegressor(10, random_state=0).fit(X[:40], y[:40]).recalibrate(X[40:80], y[40:80])
    forest.save("m.ff")
    weeks, weights = np.resize(["10", "9", "", "9"], 120), np.arange(120) % 3 + 1
    shops["noise", "area", "sales"].with_columns(week=weeks, w=weights).write_csv("new.csv")
    line = "m.ff new.csv --target sales --weights w --coverage 0.8 --by week"
    found, (lower, upper) = scores(command, line), forest.predict_interval(X, 0.8).T
    assert [(week, own["rows"]) for week, own in found["by"].items()] == [("9", 60), ("10", 30), ("", 30)]
    for own, counted in (
        (found, weights),
        *((found["by"][x], weights * (weeks == x)) for x in ("9", "10", "")),
    ):
        assert own["coverage"] == pytest.approx(np.average((lower <= y) & (y <= upper), weights=counted))
        assert own["mean_width"] == pytest.approx(np.average(upper - lower, weights=counted))
        assert own["r2"] == pytest.approx(metrics.r2_score(y, forest.predict(X), sample_weight=counted))
    table = command(f"score {line}").out.splitlines()[-4:]
    assert [row.split()[:2] for row in table] == [
        ["week", "rows"],
        ["9", "60"],
        ["10", "30"],
        ["(missing)", "30"],
    ]


def test_sets_by_the_target_itself_with_a_new_class(command, shops):
    command(FIT)
    y = np.where(np.arange(120) < 12, "huge", shops["size"].to_numpy())
    shops.with_columns(size=y).write_parquet("new.parquet")
    found = scores(command, "m.ff new.parquet --coverage 0.9 --by size")
    assert {size: own["coverage"] for size, own in found["by"].items()} == {"big": 1, "huge": 0, "small": 1}
    assert found["coverage"] == pytest.approx(0.9)
    assert found["mean_set_size"] == ff.load("m.ff").predict_set(shops["noise", "area"]).sum(axis=1).mean()
    assert found["by"]["big"]["roc_auc"] is None
    assert scores(command, "m.ff new.parquet --by size --metric roc_auc")["by"]["big"]["roc_auc"] is None
