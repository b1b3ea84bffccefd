import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import fastforest as ff
from fastforest import linear
from fastforest._cli import main
from fastforest._estimators.any_model import Subject
from fastforest._reader import ReadOptions
from fastforest._report.reading import read_data
from fastforest.inspection._dependence import measure_dependence


def make_table(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"noise": rng.integers(0, 99, n_rows), "size": rng.integers(0, 40, n_rows) / 4})
    X["town"] = rng.choice(["a", "b", "c"], n_rows)
    return X, (X["size"] + 2 * (X["town"] == "b") + rng.integers(0, 8, n_rows) / 4).rename("price")


X, y = make_table(0)
NEW_X, NEW_Y = make_table(1)
TRAIN, NEW = X.join(y), NEW_X.join(NEW_Y)


class Page(HTMLParser):
    """The pieces of text under each heading, the pictures, and every tag."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.pictures, self.sections, self.words = [], [], {}, []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "h2":
            self.words = []
        if tag == "img":
            self.pictures.append(
                base64.b64decode(dict(attributes)["src"].partition("base64,")[2], validate=True)
            )

    def handle_endtag(self, tag):
        if tag == "h2":
            self.sections["".join(self.words)] = self.words

    def handle_data(self, data):
        self.words.append(data)

    def after(self, section, word):
        return self.sections[section][self.sections[section].index(word) + 1]


@pytest.fixture
def run(tmp_path):
    def report(model, table=None, *flags):
        model.save(tmp_path / "model.ff")
        data = [] if table is None else [str(tmp_path / "t.csv")]
        if data:
            table.to_csv(data[0], index=False)
        status = main(
            ["report", str(tmp_path / "model.ff"), *data, "--out", str(tmp_path / "r.html"), *flags]
        )
        return status or Page((tmp_path / "r.html").read_text(encoding="utf-8"))

    return report


@pytest.fixture(scope="module")
def forest():
    return ff.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)


def test_a_forest_alone(run, forest):
    page = run(forest)
    assert page.after("Error out-of-bag", "R²") == f"{forest.oob_score_:.4f}"
    assert "Importance training" in page.sections


def test_a_forest_on_its_training_table_shows_no_training_error(run, forest):
    page = run(forest, pd.concat([TRAIN, NEW_X[:3]]).iloc[:, ::-1])
    assert list(page.sections) == [
        "In brief",
        "Error out-of-bag",
        "Importance out-of-bag",
        "Partial dependence",
        "What was fitted",
    ]
    assert page.after("Error out-of-bag", "R²") == f"{forest.oob_score_:.4f}"
    assert "As trees are added" in page.sections["Error out-of-bag"]
    expected = ff.inspection.oob_importance(forest, X, y).importances_mean[1]
    assert float(page.after("Importance out-of-bag", "size")) == pytest.approx(expected, rel=1e-3)


def test_another_table_is_held_out_only_if_declared(run, forest):
    assert "Error on t.csv not known to be held-out" in run(forest, TRAIN[:100]).sections
    page = run(forest, NEW, "--held-out")
    assert page.after("Error on t.csv held-out", "R²") == f"{forest.score(NEW_X, NEW_Y):.4f}"
    assert page.after("Importance held-out", "±") == "size"


@pytest.mark.parametrize(
    "model",
    [ff.DecisionTreeRegressor(), ff.ExtraTreesRegressor(3), linear.LassoCV(), linear.PolynomialRegression(2)],
    ids=lambda model: type(model).__name__,
)
def test_training_rows_are_known_in_any_order(run, model, capsys):
    model.fit(X, y)
    assert run(model, TRAIN[::-1]).after("Error on t.csv training", "R²") == f"{model.score(X, y):.4f}"
    assert run(model, TRAIN, "--held-out") == 2
    assert "--held-out is wrong" in capsys.readouterr().err


@pytest.mark.parametrize(
    "model",
    [ff.DecisionTreeClassifier(ccp_alpha=9), ff.DecisionTreeRegressor(ccp_alpha=9), linear.Lasso(99)],
    ids=lambda model: type(model).__name__,
)
def test_a_constant_model_cannot_know_a_table_by_its_length_and_mean(run, model):
    halves = np.arange(150) % 2
    page = run(model.fit(X, halves), NEW_X.assign(label=halves), "--held-out")
    assert "Error on t.csv held-out" in page.sections


def test_a_root_knows_its_table_by_its_error(run):
    root = ff.DecisionTreeRegressor(ccp_alpha=99).fit(X, y)
    assert run(root, TRAIN[::-1], "--held-out") == 2
    assert (
        run(root, NEW, "--held-out").after("Error on t.csv held-out", "R²")
        == f"{root.score(NEW_X, NEW_Y):.4f}"
    )


def test_weights_and_groups_need_not_be_given_again(run):
    weights = np.arange(150) % 3
    model = ff.RandomForestRegressor(30, oob_score=True, random_state=0).fit(
        X, y, weights, np.arange(150) // 5
    )
    page = run(model, TRAIN.assign(w=weights), "--target", "price")
    assert page.after("Error out-of-bag", "R²") == f"{model.oob_score_:.4f}"


@pytest.mark.parametrize("labels", [("cheap", "dear", "free"), (3, 7, 9)])
def test_the_confusion_matrix_counts_a_new_class_as_wrong(run, labels):
    model = ff.PrunedTreeClassifier(cv=3, random_state=0).fit(X, np.where(y > 6, labels[1], labels[0]))
    truth = np.array(labels)[np.where(NEW_Y < 2, 2, NEW_Y > 6)]
    page = run(model, NEW_X.assign(id=np.arange(150) + 100, label=truth), "--held-out")
    assert page.after("Error on t.csv held-out", "Accuracy") == f"{model.score(NEW_X, truth):.2%}"
    words = page.sections["Error on t.csv held-out"]
    shown = np.reshape(words[words.index("recall") + 1 :][:12], (3, 4))[:, 1:3].astype(int)
    assert_allclose(shown, metrics.confusion_matrix(truth, model.predict(NEW_X))[:, :2])
    assert {"Error cross-validated", "The tree"} <= page.sections.keys()


def test_coefficients(run):
    model = linear.LinearRegression().fit(X[["noise", "size"]], y)
    page = run(model)
    assert page.after("Coefficients", "size") == f"{model.coef_[1]:.4g}"
    assert "Partial dependence" in run(model, NEW_X[["noise", "size"]]).sections


@pytest.mark.parametrize(
    "model", [linear.Ridge(), ff.DecisionTreeRegressor(max_depth=4)], ids=["linear", "tree"]
)
def test_partial_dependence_is_the_mean_prediction(tmp_path, model):
    model.fit(X, y)
    NEW.to_csv(tmp_path / "t.csv", index=False)
    data = read_data(tmp_path / "t.csv", Subject.of(model), [], None, ReadOptions())
    expected = [model.predict(NEW_X.assign(town=town)).mean() for town in "abc"]
    found = measure_dependence(Subject.of(model), data.matrix, None, {2: np.arange(3.0)})
    assert_allclose(found.average[0], expected)


def test_several_targets_and_no_column_names(run):
    table = np.column_stack([X["size"], y > 5, y > 8])
    model = ff.RandomForestClassifier(20, random_state=0).fit(table[:, :1], table[:, 1:].astype(int))
    assert run(model, pd.DataFrame(table)).sections["Error out-of-bag"].count("Confusion matrix") == 2


def test_dates_booleans_and_gaps(run):
    table = pd.DataFrame(
        {"day": pd.Timestamp("2020") + pd.to_timedelta(X["size"] * 4, "D"), "b": X["town"] == "b"}
    )
    table["day"] = table["day"].mask(X["noise"] < 9)
    model = ff.RandomForestClassifier(30, oob_score=True, random_state=0).fit(table, y > 6)
    page = run(model, table.assign(dear=y > 6))
    assert page.after("Error out-of-bag", "Accuracy") == f"{model.oob_score_:.2%}"
    assert len(page.pictures) == 6


def test_a_model_that_learned_nothing(run):
    page = run(ff.PrunedTreeRegressor(cv=2).fit(X, 0 * y), X.assign(price=0))
    assert page.after("Error on t.csv training", "R²") == "undefined"


def test_names_stay_text_and_the_page_needs_no_other_file(run, tmp_path):
    nasty = '<script>"$x^$&lt;</pre>'
    table = pd.DataFrame({nasty: X["size"], "t": X["town"] + nasty, "y": np.digitize(y, [4, 8]).astype(str)})
    table["y"] += nasty
    page = run(ff.DecisionTreeClassifier(max_depth=3).fit(table[[nasty, "t"]], table["y"]), table)
    assert "script" not in page.tags
    assert nasty in page.sections["Importance training"]
    assert all(ElementTree.fromstring(svg).find(".//{*}script") is None for svg in page.pictures)
    assert any(nasty in "".join(ElementTree.fromstring(svg).itertext()) for svg in page.pictures)
    assert not re.search(r'href=|url\(|src="(?!data:)', (tmp_path / "r.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        (None, ["--held-out"], "need DATA"),
        (NEW.rename(columns={"price": "cost"}).assign(id=1), [], "Say which with --target"),
        (NEW, ["--target", "prize"], "no column 'prize'"),
        (NEW, ["--target", "size"], "none that the model uses"),
        (NEW.drop(columns="town"), [], "no column 'town'"),
        (NEW[:0], [], "no rows"),
        (NEW.assign(price="dear"), ["--target", "price"], "line 2"),
        (TRAIN.assign(price=1), [], "not the target that it was fitted to"),
        (TRAIN.assign(w=2), ["--weights", "w"], "did not have these weights"),
    ],
)
def test_a_mistake_is_one_line_and_keeps_the_old_page(run, forest, tmp_path, capsys, table, flags, words):
    (tmp_path / "r.html").write_text(old := "<!doctype html>\ndescribed by fastforest 0.2")
    assert run(forest, table, *flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert (tmp_path / "r.html").read_text() == old
