import html
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.calibration import calibration_curve

import fastforest as ff
from fastforest import linear
from fastforest._cli import main
from fastforest._estimators.any_model import Subject
from fastforest._estimators.base import read_training
from fastforest._model.fitted import fitted_model
from fastforest._model.wording import rounded
from fastforest._oob.operating_points import Curve
from fastforest._report.curves import observed_shares
from fastforest._report.example import shapley_parts, typical_row
from fastforest._report.given import read_arguments
from fastforest.inspection._importance.bounded import bounded_importances
from fastforest.plot._axes import get_axes
from tests.fastforest.cli.test_report import NEW_X, NEW_Y, Page, X
from tests.fastforest.cli.test_report import y as small_y

y = small_y * 40_000


@pytest.fixture(scope="module")
def forest():
    return ff.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)


def brief(report):
    return " ".join(Page(report.html).sections["In brief"])


def test_python_a_dataset_and_the_command_give_one_page(forest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = ff.Dataset.build(X.join(y), "price", "t.ffd")
    made = ff.report(forest, X, y, "python.html")
    forest.save("m.ff")
    assert main(["report", "m.ff", "t.ffd", "--out", "command.html"]) == 0
    assert main(["report", "m.ff", "t.ffd", "--out", "command.html", "--target", "size"]) == 2
    assert (tmp_path / "python.html").read_text(encoding="utf-8") == made.html
    pages = [
        made.html,
        ff.report(forest, dataset).html,
        (tmp_path / "command.html").read_text(encoding="utf-8"),
    ]
    first, *others = map(Page, pages)
    for name in "In brief", "Error out-of-bag", "Importance out-of-bag":
        assert [page.sections[name] for page in others] == [first.sections[name]] * 2
    assert f"price are off by {abs(forest.oob_prediction_ - y).mean():,.0f} on average" in brief(made)
    assert first.after("In brief", "share of importance") == "size"
    assert not re.search(r"\de\+\d", " ".join(word for words in first.sections.values() for word in words))
    assert (
        html.unescape(re.search(r'<iframe sandbox .*srcdoc="([^"<]*)"', made._repr_html_())[1]) == made.html
    )


def test_a_held_out_dataset_has_other_levels_and_classes(tmp_path):
    labels, new_labels = np.where(small_y > 6, "dear", "cheap"), np.where(NEW_Y > 6, "dear", "bargain")
    model = ff.RandomForestClassifier(10, random_state=0).fit(X, labels)
    rows = NEW_X.assign(town=NEW_X["town"].replace("a", "z").mask(NEW_X["noise"] < 9))
    dataset = ff.Dataset.build(rows.assign(label=new_labels), "label", tmp_path / "t.ffd")
    for report in ff.report(model, dataset, held_out=True), ff.report(model, rows, new_labels, held_out=True):
        assert f"right in {model.score(rows, new_labels):.1%} of rows" in brief(report)


@pytest.mark.filterwarnings("ignore:.*looks like an ID")
def test_a_loaded_forest_takes_its_weights_groups_and_levels_from_the_arguments(tmp_path):
    table, rows = X.assign(email=[f"p{i}@x.org" for i in range(150)]), np.arange(150)
    extras = {"sample_weight": 1 + rows % 3, "groups": rows // 5}
    ff.RandomForestRegressor(20, random_state=0).fit(table, y, **extras).save(tmp_path / "m.ff")
    text = ff.report(ff.load(tmp_path / "m.ff"), table, y, **extras).html
    assert "Importance out-of-bag" in Page(text).sections and "@x.org" not in text


def test_a_classifier_has_its_three_curves_with_or_without_its_rows(tmp_path):
    model = ff.RandomForestClassifier(20, oob_score=True, random_state=0).fit(X, np.digitize(small_y, [4, 8]))
    model.save(tmp_path / "m.ff")
    for each in model, ff.load(tmp_path / "m.ff"):
        titles = re.findall(r'alt="(.*?) curve"', ff.report(each).html)
        assert titles == ["ROC", "Precision and recall", "Reliability"]


def test_reliability_is_scikit_learns():
    random = np.random.default_rng(0)
    shares = random.random(2000)
    truth = (random.random(2000) < shares**2).astype(int)
    curve = Curve.of(np.arange(2), None, np.c_[1 - shares, shares], truth, np.ones(2000))
    assert_allclose(observed_shares(curve)[::-1], calibration_curve(truth, shares, n_bins=10))


def test_the_parts_of_a_linear_model_are_its_terms():
    table = np.random.default_rng(0).normal(size=(40, 4))
    model = Subject.of(linear.LinearRegression().fit(table, table @ [1, -2, 3, 4]))
    data, row = read_arguments(model, table, None, None, None), np.array([1.0, 2, 3, 4])
    base, parts = shapley_parts(model, row, [2, 0], data, 0)
    terms = model.estimator.coef_ * (row - table.mean(axis=0))
    assert_allclose(parts, [terms[2], terms[0], terms[1] + terms[3]])
    assert_allclose(base + parts.sum(), model.estimator.predict([row])[0])


def test_the_explained_row_is_nobodys_own():
    table = np.random.default_rng(0).normal(50, 9, size=(200, 3))
    tree = ff.DecisionTreeRegressor().fit(table, table[:, 0])
    row = typical_row(fitted_model(tree).schema, table[:21], table, set())
    assert_allclose(row, np.median(table[:21], axis=0), atol=0.5)
    assert not np.isin(row, table).any()
    assert "would give them away" in brief(ff.report(tree, sparse.csr_array(table)))


def test_a_typical_row_that_is_real_by_chance_is_not_shown():
    table = np.arange(20.0)[:, None]
    model = ff.ExtraTreesRegressor(3, random_state=0).fit(table, 1000.0 + table[:, 0])
    assert "by chance a real one" in brief(ff.report(model, table))


def test_mistakes(forest, tmp_path):
    (tmp_path / "t.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="not a report"):
        ff.report(forest, path=tmp_path / "t.csv")
    for arguments, words in [
        ({"y": y}, "need X"),
        ({"X": X, "y": y, "held_out": True}, "held_out=True is wrong"),
        ({"X": X, "y": -y}, "not the target that it was fitted to.$"),
        ({"X": X, "y": np.c_[y, y]}, "1 target"),
    ]:
        with pytest.raises(ValueError, match=words):
            ff.report(forest, **arguments)


def test_fit_ranks_a_dataset_by_permutation_and_prints_no_exponent(forest, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ff.Dataset.build(X.join(y), "price", "t.ffd")
    assert main(["fit", "t.ffd", "--out", "m.ff", "--set", "n_estimators=30", "oob_score=false"]) == 0
    out, expected = capsys.readouterr().out, ff.inspection.oob_importance(forest, X, y).importances_mean[1]
    assert out.split("when shuffled:")[1].split()[:2] == ["size", f"{expected:,.0f}"]
    assert "e+" not in out


def test_ranking_keeps_to_the_memory_limit(tmp_path, traceable_scratch):
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 20))).add_prefix("c")
    dataset = ff.Dataset.build(table.assign(y=table["c7"]), "y", tmp_path / "t.ffd")
    model = ff.RandomForestRegressor(3, max_depth=4, random_state=0).fit(dataset)
    training = read_training(model, dataset, None)
    training = replace(training, memory_limit=4_000_000)
    bounded_importances(fitted_model(model), training)
    tracemalloc.start()
    found, n_rows = bounded_importances(fitted_model(model), training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_rows < 10_000 and peak < 4_000_000
    whole = ff.inspection.oob_importance(model, dataset).importances_mean
    assert_allclose(found.importances_mean, whole, atol=0.1 * whole[7])


def test_large_numbers_are_written_out():
    assert [rounded(x, 3) for x in (24_900.0, 999.7, 0.12345)] == ["24,900", "1,000", "0.123"]
    ax = get_axes()
    ax.plot([2000, 2020], [0, 3e6])
    ax.figure.canvas.draw()
    assert "2,000,000" in [label.get_text() for label in ax.get_yticklabels()]
    assert ax.yaxis.get_offset_text().get_text() == ""
    assert not any("," in label.get_text() for label in ax.get_xticklabels())
