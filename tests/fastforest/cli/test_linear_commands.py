"""The logistic and Poisson models, and gaps for linear models, from the command line."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fastforest
from fastforest import linear

SIZE = "fit shops.csv --target size --drop sales --out m.ff"
SALES = "fit shops.csv --target sales --drop size --out m.ff"


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "model", "score"),
    [
        ("logistic", linear.LogisticElasticNet(), "Training accuracy"),
        ("logistic-cv", linear.LogisticElasticNetCV(), "Cross-validated log loss"),
    ],
)
def test_logistic_models_give_what_python_does(command, shops, name, model, score, n_classes):
    size = np.array(["a", "b", "c"])[np.digitize(shops["sales"], [-1, 1][: n_classes - 1])]
    shops.with_columns(size=size).write_csv("shops.csv")
    out = command(f"{SIZE} --model {name}").out
    assert f"as {name} predicts classes" in out and score in out
    assert out.split("Top columns")[1].splitlines()[1].split()[0].rstrip(",") == "area"
    X = shops.drop("sales", "size")
    answers = command("predict m.ff shops.csv --proba").table
    assert_array_equal(answers["prediction"], model.fit(X, size).predict(X))
    assert_array_equal(answers.drop("prediction"), model.predict_proba(X))
    assert command("report m.ff shops.csv --out r.html").status == 0
    assert ("Log-odds of b" if n_classes == 2 else "Class c") in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("name", "model", "score"),
    [
        ("poisson", linear.PoissonElasticNet(), "Training R2"),
        ("poisson-cv", linear.PoissonElasticNetCV(), "Cross-validated Poisson deviance"),
    ],
)
def test_poisson_models_give_what_python_does(command, shops, name, model, score):
    assert "needs counts" in command(f"{SALES} --model {name}").mistake
    counts = (shops["sales"] / 4).exp().round()
    shops.with_columns(sales=counts).write_csv("shops.csv")
    assert score in command(f"{SALES} --model {name}").out
    X = shops.drop("sales", "size")
    assert_array_equal(command("predict m.ff shops.csv").table["prediction"], model.fit(X, counts).predict(X))
    assert command("report m.ff shops.csv --out r.html").status == 0


@pytest.mark.parametrize("name", ["lasso-cv", "ridge", "bayesian-ridge", "rbf-regression", "logistic-cv"])
def test_neither_a_date_nor_units_spoil_a_fit(command, shops, name):
    days = np.datetime64("2020-01-01") + np.arange(120) * 37 % 1000
    shops.with_columns(day=days, area=pl.col("area") / 1e4, noise=pl.col("noise") * 1e6).write_csv(
        "shops.csv"
    )
    command(f"{SIZE if name == 'logistic-cv' else SALES} --model {name} --top 0")
    assert next(iter(json.loads(command("score m.ff shops.csv --json").out).values())) > 0.9


def test_gaps_are_taken_with_an_indicator_but_infinity_is_not(command, shops):
    gappy = shops.with_columns(shops["area"].scatter([5, 50], None), shops["town"].scatter(7, None))
    gappy.write_csv("shops.csv")
    assert "missing=indicator" in command(f"{SALES} --model lasso-cv").mistake
    assert command(f"{SALES} --model lasso-cv --set missing=indicator").status == 0
    X = gappy.drop("sales", "size")
    expected = linear.LassoCV(missing="indicator", standardize=True).fit(X, shops["sales"]).predict(X)
    assert_array_equal(command("predict m.ff shops.csv").table["prediction"], expected)
    assert command("report m.ff shops.csv --out r.html").status == 0
    gappy.with_columns(gappy["noise"].scatter(9, np.inf)).write_csv("shops.csv")
    assert "on line 11" in command("predict m.ff shops.csv").mistake


def test_parameters_that_name_columns_or_classes(command, shops):
    settings = "bounds={'area':(0,0.5)}", "class_weight={'big':2}", "scoring=roc_auc"
    assert "Cross-validated negated roc_auc" in command(f"{SIZE} --model logistic-cv --set", *settings).out
    assert fastforest.load("m.ff").coef_[0, 1] == 0  # A large area argues against the second class, "small".
    assert command(f"{SALES} --model ridge-cv --set store_cv_results=true").status == 0
    assert command("report m.ff shops.csv --out r.html").status == 0
    assert "cannot do regression" in command(f"{SALES} --model logistic --task regression").mistake


def test_a_batch_mixes_logistic_models_and_forests(command, shops):
    shops.with_columns(size=(pl.col("size") == "big").cast(int)).write_csv("shops.csv")
    Path("jobs.toml").write_text("""
        out = "out"
        seeds = [1, 2]
        tables = [{path = "shops.csv", target = "size", drop = "sales"}]
        models = [
            {model = "logistic", set = {class_weight = {1 = 3}}},
            {model = "logistic-cv", set = {alphas = 5}},
            {model = "tree"},
        ]
    """)
    assert command("batch jobs.toml --jobs 1").status == 0
    results = pl.read_csv("out/results.csv")
    assert results["task"].to_list() == ["classification"] * 5
    assert fastforest.load(f"out/{results['file'][0]}").class_weight == {1: 3}


@pytest.fixture
def patients(shops):
    table = shops.select("noise", "area", "town", days=(-shops["sales"] / 4).exp(), died=shops["noise"] < 1)
    table = table.with_columns(since=pl.col("days") * (np.arange(len(table)) % 3) / 4)
    table.write_csv("patients.csv")
    return table.drop("days", "died", "since"), table.select(event="died", time="days", entry="since")


@pytest.mark.parametrize("name", ["cox", "cox-cv"])
def test_cox_models_give_what_python_does(command, patients, name):
    X, y = patients
    fitted = command(f"fit patients.csv --target days --event died --entry since --model {name} --out m.ff")
    assert fitted.status == 0, fitted.err
    assert ("Cross-validated partial likelihood deviance" in fitted.out) == (name == "cox-cv")
    assert fitted.out.split("on the log hazard")[1].splitlines()[1].split()[0] == "area"
    model = (linear.CoxElasticNet() if name == "cox" else linear.CoxElasticNetCV()).fit(X, y)
    answers = command("predict m.ff patients.csv --times 1").table
    assert_array_equal(answers["prediction"], model.predict(X))
    assert_array_equal(answers["survival_1"], model.predict_survival_function(X, 1)[:, 0])
    assert f"{model.score(X, y):.3f}"[:4] in command("score m.ff patients.csv").out.split("Harrell")[1]
    assert command("report m.ff patients.csv --out r.html").status == 0
    assert "hazard ratios" in Path("r.html").read_text()
    assert "this is a CoxElasticNet" in command("export m.ff --out m.onnx").mistake


def test_cox_models_need_events_and_join_a_batch_of_forests(command, patients):
    assert "--event" in command("fit patients.csv --target days --model cox-cv --out m.ff").mistake
    table = '[[tables]]\npath = "patients.csv"\ntarget = "days"\nevent = "died"\nentry = "since"\n'
    models = '[[models]]\nmodel = "cox-cv"\nset.alphas = 5\n[[models]]\nmodel = "random-forest"\n'
    Path("b.toml").write_text(f'out = "out"\n{table}{models}')
    done = command("batch b.toml")
    assert done.status == 0, done.err
    results = pl.read_csv("out/results.csv")
    assert results["metric"].str.contains("concordance").to_list() == [True, True]
    assert results["score"].min() > 0.7
