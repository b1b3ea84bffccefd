import io
import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastforest
from fastforest._command_steps.models import LINEAR_MODELS, MODELS, TREE_MODELS, UNSEEDED, build_model

SALES = "fit shops.csv --target sales --drop size --out m.ff"
SIZE = "fit shops.csv --target size --drop sales --out m.ff"


def test_every_estimator_has_a_name():
    built = {
        type(build_model(name, task, {})).__name__
        for name in MODELS
        for task in ("classification", "regression")
    }
    trees = {name for name in fastforest.__all__ if name.endswith(("Classifier", "Regressor"))}
    linear = {name for name in fastforest.linear.__all__ if hasattr(getattr(fastforest.linear, name), "fit")}
    assert built == trees | linear | {"CausalForest", "IsolationForest"}
    assert set(UNSEEDED) == {name for name in LINEAR_MODELS if not hasattr(build_model(name, "", {}), "cv")}


@pytest.mark.parametrize(
    "name",
    [name for name in MODELS if not name.startswith(("logistic", "poisson", "cox", "isolation", "causal"))],
)
def test_fit_and_predict_give_what_python_does(command, shops, name):
    parameters = {"n_estimators": 30} if hasattr(build_model(name, "", {}), "n_estimators") else {}
    fitted = command(f"{SALES} --model {name}" + " --set n_estimators=30" * bool(parameters))
    assert fitted.status == 0, fitted.err
    X = shops.drop("sales", "size")
    expected = build_model(name, "regression", parameters).fit(X, shops["sales"]).predict(X)
    np.testing.assert_array_equal(command("predict m.ff shops.csv").table["prediction"], expected)
    if name in TREE_MODELS or not name.startswith(("polynomial", "rbf")):
        assert fitted.out.split("Top columns")[1].splitlines()[1].split()[0] == "area"
    assert ("predicts numbers" in fitted.out) == (name in (*LINEAR_MODELS, "quantile-forest"))


def test_it_says_what_it_read_and_scored(command, shops):
    shops.with_columns(shops["size"].scatter([3, 7], None)).write_csv("shops.csv")
    lines = command(SIZE).out.splitlines()
    assert lines[:4] == [
        "Read 118 rows and 3 columns from shops.csv.",
        "  numbers: noise, area",
        "  categories: town",
        "Left out 2 row(s) with no 'size'.",
    ]
    assert lines[4].startswith("Task: classification, as 'size' has 2 distinct labels")
    assert f"Out-of-bag accuracy: {fastforest.load('m.ff').oob_score_:.4g}" in lines


def test_each_score_says_which_rows_it_is_from(command, shops):
    assert "Training accuracy: 1\n" in command(f"{SIZE} --set oob_score=false").out
    assert "Out-of-bag" in command(f"{SIZE} --model extra-trees --set bootstrap=true").out
    out, model = command(f"{SALES} --model ridge-cv --set rule=1se").out, fastforest.load("m.ff")
    error = model.cv_mean_[list(model.alphas_).index(model.alpha_)]
    assert error > model.cv_mean_.min() and f"Cross-validated mean squared error: {error:.4g}" in out


def test_values_of_parameters(command, shops):
    command(f"{SIZE} --set max_depth=none max_features=0.5 --set criterion=gini", "class_weight={'big': 2}")
    model = fastforest.load("m.ff")
    assert (model.max_depth, model.max_features, model.class_weight) == (None, 0.5, {"big": 2})
    command(f"{SALES} --model ridge-cv --set alphas=1,2.5 standardize=TRUE")
    assert fastforest.load("m.ff").alphas_.tolist() in ([1, 2.5], [2.5, 1])


@pytest.mark.parametrize("name", ["random-forest", "pruned-tree", "ridge-cv"])
def test_weights_and_groups(command, shops, name):
    weights, groups = np.arange(120) % 4, np.arange(120) // 6
    shops.with_columns(w=weights, g=groups).write_csv("shops.csv")
    assert command(f"{SALES} --model {name} --weights w --groups g").status == 0
    X = shops.drop("sales", "size")
    expected = build_model(name, "regression", {}).fit(X, shops["sales"], weights, groups)
    np.testing.assert_array_equal(fastforest.load("m.ff").predict(X), expected.predict(X))


def test_the_task_can_be_chosen(command, shops):
    shops.with_columns(sales=(pl.col("area") > 0) + 0.5).write_csv("shops.csv")
    assert "Regressor" in command(SALES).out
    assert command(f"{SALES} --task classification").status == 0
    assert fastforest.load("m.ff").classes_.tolist() == ["0.5", "1.5"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--set n_estimator=5", "The nearest is 'n_estimators'"),
        ("--set max_depth", "is not NAME=VALUE"),
        ("--set max_depth=deep", "'max_depth' parameter"),
        ("--set criterion=gini", "'criterion' parameter of RandomForestRegressor"),
        ("--set categorical_features=[0]", "--category"),
        ("--model ridge --set alpha=-1", "alpha must be at least 0"),
        ("--model ridge --task classification", "cannot do classification"),
        ("--model pruned-tree --set cv=1", "cv must be"),
        ("--model tree --groups town", "no use for groups"),
        ("--model extra-trees --groups town", "groups needs bags"),
        ("--model tree --scheduler tcp://127.0.0.1:1", "is no forest"),
        ("--weights area", "column 'area' has '-0.132' on line 3, but a weight"),
        ("--weights town", "but a weight is a number"),
        ("--weights w", "no column 'w' to be the weights"),
        ("--weights sales", "only one of"),
        ("--drop sales", "only one of"),
        ("--drop SALES", "no column 'SALES' to drop"),
        ("--groups sales", "only one of"),
        ("--out nowhere/m.ff", "no folder"),
    ],
)
def test_mistakes(command, shops, words, message):
    assert message in command(f"{SALES} {words}").mistake
    assert not Path("m.ff").exists()


def test_a_gap_for_a_linear_model_is_named_by_its_line(command, shops):
    command(f"{SALES} --model ridge")
    shops.with_columns(shops["area"].scatter(50, None), shops["sales"].scatter(3, None)).write_csv(
        "shops.csv"
    )
    for line in (f"{SALES} --model ridge", "predict m.ff shops.csv"):
        assert "column 'area' has no value on line 52" in command(line).mistake


def test_no_input_is_overwritten(command, shops):
    command(SALES)
    os.link("shops.csv", "hard.csv")
    os.symlink("shops.csv", "soft.csv")
    before = Path("shops.csv").read_bytes(), Path("m.ff").read_bytes()
    for out in ("./shops.csv", "hard.csv", "soft.csv"):
        assert "already uses" in command(f"{SALES} --out {out}").mistake
        assert "already uses" in command(f"predict m.ff shops.csv --out {out}").mistake
    assert "already uses" in command("predict m.ff shops.csv --out m.ff").mistake
    assert before == (Path("shops.csv").read_bytes(), Path("m.ff").read_bytes())


def test_a_column_name_cannot_command_the_terminal(command, shops):
    shops.rename({"area": "\x1b[2Jarea"}).write_csv("shops.csv")
    out = command(SALES).out
    assert "\x1b" not in out and r"\x1b[2Jarea" in out


def test_a_cluster_fits_the_same_model(command, shops, cluster):
    command(SIZE)
    n_tasks = cluster.scheduler.n_tasks
    assert command(f"{SIZE} --out far.ff --scheduler {cluster.scheduler_address}").status == 0
    assert cluster.scheduler.n_tasks > n_tasks
    assert Path("far.ff").read_bytes() == Path("m.ff").read_bytes()


def test_it_says_what_it_found(command, shops):
    shops.write_csv("shops.csv", separator=";", decimal_comma=True)
    assert command(SALES).out.splitlines()[3:5] == [
        "Fields are separated by ';'.",
        "The decimal mark is ','.",
    ]


def test_output_in_an_encoding_that_lacks_a_letter(command, shops, monkeypatch):
    shops.rename({"area": "\u0394t"}).write_csv("shops.csv")
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert command(SALES).status == 0 and Path("m.ff").exists()
    assert rb"\u0394t" in out.buffer.getvalue()


def test_the_targets_can_be_left_out_of_the_model(command, shops):
    told, targets = command(f"{SALES} --training-rows").out, shops["sales"].to_numpy().tobytes()
    answers = command("predict m.ff shops.csv")
    assert targets in Path("m.ff").read_bytes()
    for flag, has_summaries in ("", True), ("--no-targets", False):
        assert command(f"{SALES} {flag}").out == told
        assert targets not in Path("m.ff").read_bytes()
        assert (b"calibration" in Path("m.ff").read_bytes()) == has_summaries
        assert command("predict m.ff shops.csv") == answers
    assert "not allowed with" in command(f"{SALES} --no-targets --training-rows").mistake
