import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastforest as ff
from fastforest import inspection
from fastforest.inspection import _progress

NASTY = "<script>$a$&"
RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"row": RANDOM.normal(size=90), NASTY: RANDOM.choice([NASTY, "b", None], 90)})
y = 25_000 * (X[NASTY] == "b") + X["row"]
LABELS = np.where(y > 9, NASTY, "low")


@pytest.fixture(scope="module")
def forest():
    return ff.RandomForestRegressor(12, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def classifier():
    return ff.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, LABELS)


@pytest.fixture(scope="module")
def results(forest, classifier):
    grid = {"max_features": ["sqrt", 2], "class_weight": [None, {"low": 2}]}
    return [
        inspection.oob_importance(forest, X, y),
        inspection.corrected_importance(forest, X, y, n_rounds=4),
        inspection.select_features(forest, X, y, n_rounds=1),
        inspection.partial_dependence(classifier, X[:9], ["row", NASTY], "both"),
        inspection.shap_values(classifier, X),
        inspection.choose_threshold(classifier, pos_label=NASTY),
        inspection.tune_oob(classifier, X, LABELS, grid),
        inspection.tree_correlation(forest, X, y, n_resamples=1, n_trees=2),
        inspection.ForestNeighbors(forest).fit(X, y).kneighbors(X[:2], 3),
    ]


def test_every_result_is_a_frame_of_pandas_or_else_of_polars(results, monkeypatch):
    frames = [result.to_frame() for result in results]
    monkeypatch.setattr("fastforest.inspection._tables.find_spec", lambda name: None)
    for result, frame in zip(results, frames, strict=True):
        other = result.to_frame()
        assert (type(frame), type(other)) == (pd.DataFrame, pl.DataFrame)
        assert (other.columns, len(other)) == (list(frame), len(frame))
        assert pl.Object not in other.dtypes
        assert_allclose(other[:, -1], frame.iloc[:, -1])


def test_a_notebook_gets_a_short_table_of_escaped_text(results):
    pages = [result._repr_html_() for result in results]
    assert all("<table>" in page and "<script" not in page and "e+0" not in page for page in pages)
    assert all("&lt;script&gt;$a$&amp;" in page for page in pages[:6])
    assert pages[4].count("<tr>") == 31
    assert "all 180 rows and 5 columns" in pages[4]


def test_the_best_come_first(results):
    importances, tuning = results[0], results[6]
    expected = [NASTY, importances.importances_mean[1], importances.importances_std[1]]
    assert importances.to_frame().iloc[0].tolist()[:3] == expected
    assert tuning.to_frame()["oob_error"].tolist() == sorted(tuning.results["oob_error"])


def test_a_line_of_shapley_values_adds_up_to_its_prediction(forest, classifier):
    assert_allclose(inspection.shap_values(forest, X).to_frame().sum(axis=1), forest.predict(X))
    frame = inspection.shap_values(classifier, X).to_frame()
    assert list(frame) == ["row_", "output", "row", NASTY, "base_value"]
    low = frame[frame["output"] == "low"]
    assert_allclose(low.iloc[:, 2:].sum(axis=1), classifier.predict_proba(X)[low["row_"], 1], atol=1e-12)


def test_a_line_of_partial_dependence_is_the_prediction_at_its_point(forest):
    frame = inspection.partial_dependence(forest, X[:9], NASTY, "both").to_frame()
    assert_allclose(
        frame["individual"], forest.predict(X.iloc[frame["row"]].assign(**{NASTY: frame[NASTY].array}))
    )
    assert_allclose(frame["average"], frame.groupby(NASTY, dropna=False)["individual"].transform("mean"))


@pytest.mark.parametrize(
    "call",
    [
        lambda forest: inspection.oob_importance(forest, X, y),
        lambda forest: inspection.select_features(forest, X, y, n_rounds=2),
        lambda forest: inspection.partial_dependence(forest, X, 0),
        lambda forest: inspection.shap_values(forest, X),
    ],
)
def test_only_a_long_call_that_is_watched_shows_one_bar(forest, call, monkeypatch, capsys):
    def shown(seconds, is_terminal):
        monkeypatch.setattr(_progress, "_QUIET_SECONDS", seconds)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
        call(forest)
        return capsys.readouterr().err

    assert shown(np.inf, True) == shown(0, False) == ""
    (line,) = shown(0, True).rstrip("\n").split("\n")
    assert "100%" in line.rpartition("\r")[2]
