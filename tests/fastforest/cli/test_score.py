import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import fastforest
from fastforest._command_steps.tally import Tally
from fastforest._evaluation.metrics import Metric, metric_names
from fastforest._reader import delimited
from fastforest._tasks.classification import Classification
from fastforest._tasks.regression import Regression

SALES = "fit shops.csv --target sales --drop size --out m.ff --top 0"
SIZE = "fit shops.csv --target size --drop sales --out m.ff --top 0"
FEATURES = ["noise", "area", "town"]
IN_BLOCKS = ("r2", "f1", "accuracy", "neg_log_loss", "neg_root_mean_squared_error")


@pytest.fixture
def held(shops, tmp_path, monkeypatch):
    """test.csv: noisier shops, sorted by class and read in many blocks."""
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(delimited, "CHARACTERS_A_COLUMN", 0)
    table = shops.with_columns(area=pl.col("area") + pl.col("noise"), w=np.arange(120) % 3).sort("size")
    table.write_csv(tmp_path / "test.csv")
    return table


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("fit", "target", "names"),
    [
        (SIZE, "size", "accuracy roc_auc neg_log_loss f1_macro matthews_corrcoef balanced_accuracy"),
        (SALES, "sales", "r2 neg_root_mean_squared_error neg_mean_absolute_error explained_variance"),
        (f"{SALES} --model ridge", "sales", "r2 neg_mean_squared_error"),
    ],
)
def test_scores_agree_with_scikit_learn(command, held, fit, target, names, weights):
    command(fit)
    ended = command(f"score m.ff test.csv --json --metric {names}" + " --weights w" * bool(weights))
    model, options = fastforest.load("m.ff"), {"sample_weight": held["w"].to_numpy()} if weights else {}
    X, y = held[FEATURES], held[target].to_numpy()
    expected = {name: metrics.get_scorer(name)(model, X, y, **options) for name in names.split()}
    assert json.loads(ended.out) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_every_metric_is_the_same_in_blocks(n_classes):
    random = np.random.default_rng(n_classes)
    if n_classes:
        task, y = Classification([np.arange(n_classes)]), np.sort(random.integers(n_classes, size=60))
        cells = random.dirichlet(np.ones(n_classes), 60)
    else:
        task, y, cells = Regression(1), 1e9 + random.random(60), 1e9 + random.random((60, 1))
    y, n_checked = y[:, None].astype(float), 0
    for name in metric_names(task.name):
        try:
            expected = Metric.of(name, task).score(cells, y)
        except ValueError:
            continue
        tally = Tally(task, [name])
        for rows in np.split(np.arange(60), [1, 25]):
            tally.add(cells[rows], y[rows], np.ones(len(rows)))
        assert tally.scores()[0].value == pytest.approx(expected, rel=1e-5), name
        assert not (tally._rows and name.startswith(IN_BLOCKS))
        n_checked += 1
    assert n_checked > 10


def test_fit_gives_the_usual_scores_out_of_bag_and_on_a_test_table(command, shops, held):
    lines = command(f"{SIZE} --training-rows --test test.csv").out.splitlines()
    model = fastforest.load("m.ff")
    for basis, table, shares in [
        ("Out-of-bag", shops, model.oob_decision_function_),
        ("Test", held, model.predict_proba(held[FEATURES])),
    ]:
        y = table["size"].to_numpy()
        recall = metrics.recall_score(y, model.classes_[shares.argmax(axis=1)], pos_label="big")
        assert f"{basis} AUC: {metrics.roc_auc_score(y, shares[:, 1]):.4g}" in lines
        assert f"{basis} log loss: {metrics.log_loss(y, shares):.4g}" in lines
        assert f"{basis} recall of big: {recall:.4g}" in lines
    tested = [line.removeprefix("Test ") for line in lines[-6:]]
    assert command("score m.ff test.csv").out.splitlines() == tested


@pytest.mark.parametrize(
    ("name", "model"), [("ridge", fastforest.linear.Ridge(standardize=True)), ("tree", None)]
)
def test_a_metric_is_cross_validated_for_a_model_with_no_bags(command, shops, name, model):
    out = command(f"{SALES} --drop town --drop noise --model {name} --metric r2").out
    model = model or fastforest.DecisionTreeRegressor()
    X, y = shops[["area"]].to_numpy(), shops["sales"].to_numpy()
    predicted = cross_val_predict(model, X, y, cv=KFold(5, shuffle=True, random_state=0))
    assert f"Cross-validated r2: {metrics.r2_score(y, predicted):.4g}" in out


def test_new_classes_absent_classes_and_missing_targets(command, shops):
    command(f"{SIZE} --model tree")
    big = shops.filter(size="big")[:10]
    big.with_columns(big["size"].scatter([0, 1, 2], ["huge", None, None])).write_csv("test.csv")
    ended = command("score m.ff test.csv --json")
    found = json.loads(ended.out)
    assert (found["accuracy"], found["roc_auc"], found["recall_of_big"]) == (7 / 8, None, 1)
    assert "1 row(s) have a class that the model never saw" in ended.err
    assert "Scored 8 rows of test.csv. Left out 2" in command("score m.ff test.csv").out


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("known", [["a", "b"], ["a", "b", "c"]])
def test_classes_that_training_lacked_count_as_wrong_in_every_metric(command, held, known):
    X = held["area", "noise"]
    y = np.array(known)[np.digitize(X["area"], [0, 1][: len(known) - 1])]
    model = fastforest.linear.LogisticElasticNet().fit(X, pl.Series("y", y))
    model.save("m.ff")
    truth, weights = np.select([np.arange(120) % 4 == 0, np.arange(120) % 4 == 1], ["x", "z"], y), held["w"]
    X.with_columns(weights, y=truth).write_csv("test.csv")
    predicted, shares = model.predict(X), np.pad(model.predict_proba(X), [(0, 0), (0, 2)])
    options = {"sample_weight": weights.to_numpy()}
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted, **options),
        "f1_micro": metrics.f1_score(truth, predicted, average="micro", **options),
        "f1_macro": metrics.f1_score(truth, predicted, average="macro", **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, **options),
        "matthews_corrcoef": metrics.matthews_corrcoef(truth, predicted, **options),
        "neg_log_loss": -metrics.log_loss(truth, shares, **options),
        "roc_auc_ovr": metrics.roc_auc_score(truth, shares, multi_class="ovr", **options),
    }
    if len(known) == 2:
        is_b = np.where(np.isin(truth, known), truth == "b", predicted == "a")
        expected["f1"] = metrics.f1_score(is_b, predicted == "b", **options)
        squares = (shares - (truth[:, None] == np.unique(truth))) ** 2
        expected["neg_brier_score"] = -np.average(squares.sum(axis=1), weights=weights) / 2
    found = command("score m.ff test.csv --json --weights w --metric", *expected).out
    assert json.loads(found) == pytest.approx(expected) and expected["f1_micro"] < 0.55


@pytest.mark.parametrize("model", [fastforest.DecisionTreeRegressor(max_depth=2), fastforest.linear.Ridge()])
def test_a_model_from_python_remembers_its_targets(command, shops, model):
    X, y = shops[["noise"]], shops["sales", "area"]
    model.fit(X, y).save("m.ff")
    assert json.loads(command("score m.ff shops.csv --json").out)["r2"] == pytest.approx(model.score(X, y))
    model.fit(X.to_numpy(), y["area"].to_numpy()).save("m.ff")
    assert "--target" in command("score m.ff shops.csv").mistake
    shops["noise", "area"].write_csv("two.csv")
    found = json.loads(command("score m.ff two.csv --json --target area").out)
    assert found["r2"] == pytest.approx(model.score(X.to_numpy(), y["area"]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--metric auc", "Try 'roc_auc'"),
        ("--metric r2", "is for regression"),
        ("--test absent.csv", "No such file"),
        ("--test narrow.csv", "narrow.csv: it has no column 'area'"),
        ("--test narrow.csv --out narrow.csv", "already uses"),
    ],
)
def test_fit_refuses_before_it_fits(command, shops, words, message):
    shops.drop("area").write_csv("narrow.csv")
    assert message in command(f"{SIZE} {words}").mistake
    assert not Path("m.ff").exists()


def test_mistakes_in_the_table(command, shops):
    command(f"{SIZE} --model tree")
    shops.drop("size").write_csv("bare.csv")
    assert "no column 'size'" in command("score m.ff bare.csv").mistake
    assert "none that the model uses" in command("score m.ff shops.csv --target town").mistake
    assert "none of the model's classes" in command("score m.ff shops.csv --target sales").mistake
    assert "a weight is a number, 0 or more" in command("score m.ff shops.csv --weights sales").mistake


@pytest.mark.parametrize(
    ("fit", "loss"),
    [
        (f"{SIZE} --model pruned-tree --set criterion=entropy", "error rate"),
        (f"{SALES} --model pruned-tree --set criterion=absolute_error", "mean absolute error"),
        (f"{SALES} --model ridge-cv", "mean squared error"),
        (f"{SALES} --model ridge-cv --set scoring=neg_mean_absolute_error", "mean_absolute_error"),
    ],
)
def test_a_models_own_validation_is_named_by_its_loss(command, shops, fit, loss):
    assert f"Cross-validated {loss}: " in command(fit).out
