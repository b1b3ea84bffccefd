"""Isolation forests, by their definition and beside scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastforest as ff
from fastforest import inspection
from fastforest._model.fitted import fitted_model
from fastforest._model.small_trees import mean_of_small_trees

X = np.random.default_rng(0).standard_t(4, size=(1200, 4))
FRAME = pd.DataFrame(X, columns=[*"abcd"]).assign(
    b=np.where(X[:, 1] > 1, np.nan, X[:, 1]), town=[f"t{row * row % 41}" for row in range(1200)]
)
_DRAWN = "A weight is a chance of being drawn, so a seed draws other rows than with repeats."


def forest(**parameters):
    return ff.IsolationForest(**{"n_estimators": 20, "random_state": 0} | parameters)


def usual(n):
    return n - 1 if n <= 2 else 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n


@parametrize_with_checks(
    [forest()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": _DRAWN for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"bootstrap": True, "max_samples": 0.05, "max_features": 3}])
def test_scores_follow_from_each_tree_s_own_rows(options):
    model, lengths = forest(**options).fit(FRAME), []
    for tree, rows, columns in zip(model, model.estimators_samples_, model.estimators_features_, strict=True):
        nodes, leaves = tree.tree_, tree.apply(FRAME)
        sizes, is_leaf = np.bincount(leaves[np.unique(rows)], minlength=nodes.node_count), nodes.feature < 0
        assert len(rows) == model.max_samples_ and set(nodes.feature[~is_leaf]) <= set(columns)
        assert_array_equal(sizes[is_leaf], nodes.n_node_samples[is_leaf])
        assert sizes[is_leaf].min() > 0 and nodes.max_depth == np.ceil(np.log2(len(rows)))
        lengths.append(nodes.depth[leaves] + np.array([usual(size) for size in sizes])[leaves])
    assert_allclose(model.score_samples(FRAME), -(2 ** (-np.mean(lengths, 0) / usual(len(rows)))), rtol=1e-6)


def test_scores_are_near_scikit_learn_s():
    assert forest().get_params().keys() == {*ensemble.IsolationForest().get_params(), "categorical_features"}
    ours = forest(n_estimators=600).fit(X).score_samples(X)
    theirs = ensemble.IsolationForest(n_estimators=200, random_state=0).fit(X).score_samples(X)
    assert abs(ours - theirs).mean() < 0.01 and np.corrcoef(ours, theirs)[0, 1] > 0.99


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_sum_of_small_trees_is_that_of_the_walk(dtype):
    table = np.column_stack([X, np.sign(X[:, 0]) * 5e-324, 1.1 + (X[:, 1] > 1) * 1e-12])
    model = fitted_model(forest(n_estimators=60, max_features=1).fit(table))
    cuts = np.concatenate([tree.splits()["threshold"] for tree in model.trees])
    values = np.concatenate(
        [cuts, np.nextafter(cuts, 9), np.nextafter(cuts, -9), [0, -0.0, np.inf, -np.inf] * 50]
    )
    rows = np.random.default_rng(0).choice(np.append(values, [np.nan] * 99), (30_001, 6)).astype(dtype)
    for n_jobs in 1, 2:
        assert_array_equal(mean_of_small_trees(model.ensemble, rows, n_jobs), model.predict_cells(rows)[:, 0])
    assert None not in model.ensemble.views["small trees"]


def test_rare_levels_new_levels_and_missing_values_are_odd():
    table = pd.DataFrame(
        {"x": X[:, 0], "kind": ["rare" if row % 60 == 0 else "usual" for row in range(1200)]}
    )
    new = pd.DataFrame(
        {"x": [0, 0, 0, 0, np.nan, np.inf], "kind": ["usual", "rare", "new", None, "usual", "usual"]}
    )
    plain, *odd = forest(n_estimators=100).fit(table).score_samples(new)
    assert plain > -0.5 and max(odd) < plain - 0.1


def test_every_form_of_a_table_gives_one_forest(tmp_path):
    expected = forest(contamination=0.1).fit(FRAME).decision_function(FRAME)
    assert (expected < 0).sum() == 120
    dataset = ff.Dataset.build(FRAME.assign(y=1), "y", tmp_path / "t.ffd")
    assert_array_equal(forest(contamination=0.1).fit(dataset).decision_function(FRAME), expected)
    forest(n_estimators=7).fit(FRAME).save(tmp_path / "m.ff")
    grown = ff.load(tmp_path / "m.ff").set_params(warm_start=True, n_estimators=20, contamination=0.1)
    assert_array_equal(grown.fit(FRAME).decision_function(FRAME), expected)
    thin = X * (abs(X) > 3) * [1, 0, 1, 1]
    assert_array_equal(*(forest().fit(t).score_samples(t) for t in (thin, sparse.csc_array(thin))))
    long = np.tile(X, (3, 1))
    assert_array_equal(*(forest(max_samples=1.0, n_jobs=n).fit(long).score_samples(X) for n in (1, 2)))


@pytest.mark.parametrize("bootstrap", [False, True])
def test_rows_are_drawn_by_weight(bootstrap):
    x = np.repeat([0.0, 1.0, 50.0], 3000)[:, None]
    model = forest(bootstrap=bootstrap).fit(x, sample_weight=np.repeat([9, 1, 0], 3000))
    assert {tree.tree_.node_count for tree in model} == {3}
    assert np.mean([tree.tree_.n_node_samples[2] for tree in model]) == pytest.approx(25.6, abs=4)
    assert not hasattr(model, "estimators_samples_")


def test_one_row_and_constant_or_infinite_columns():
    assert_array_equal(forest().fit(X[:1]).score_samples(X[:2]), -0.5)
    for n_rows in 3, 10, 100, 300:
        assert_array_equal(forest().fit(np.ones((n_rows, 2))).predict(X[:, :2]), 1)
    assert_array_equal(forest().fit(np.zeros((10, 4))).predict(X), 1)
    table = np.append(X[:100, :1], [[np.inf], [-np.inf]], axis=0)
    assert set(forest().fit(table).score_samples(table).argsort()[:2]) == {100, 101}


@pytest.mark.filterwarnings("ignore:.*looks like an ID")
def test_a_file_holds_no_id(tmp_path):
    forest().fit(FRAME.assign(email=[f"{row}@example.org" for row in FRAME.index])).save(tmp_path / "m.ff")
    assert b"@example" not in (tmp_path / "m.ff").read_bytes()


def test_shapley_values_explain_the_path_length():
    model, row = forest().fit(FRAME), FRAME[:1].assign(c=40.0)
    found = inspection.shap_values(model, row)
    length = found.base_values + found.values.sum()
    assert_allclose(-(2 ** (-length / usual(256))), model.score_samples(row), rtol=1e-6)
    assert found.values.argmin() == 2


def test_what_does_not_apply_is_refused_with_the_reason():
    model = forest().fit(X)
    for words, call in [
        ("has none", lambda: inspection.oob_importance(model, X, X[:, 0])),
        ("cannot be merged", lambda: ff.merge([model, model])),
        ("cannot be converted", model.to_sklearn),
        ("'contamination'", lambda: forest(contamination=0.6).fit(X)),
        ("more than the 4 columns", lambda: forest(max_features=5).fit(X)),
        ("needs max_samples=256", lambda: model.set_params(warm_start=True, n_estimators=30).fit(X[:99])),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            call()
    with pytest.warns(UserWarning, match="more than the 50 rows"):
        assert forest(max_samples=99).fit(X[:50]).max_samples_ == 50


@pytest.mark.parametrize(("name", "known"), [("suite/mammography", 0.859), ("kdd04_protein", 0.879)])
def test_the_known_aucs(name, known, read_table):
    table, y = read_table(name)
    scores = (ff.IsolationForest(random_state=seed).fit(table).score_samples(table) for seed in range(3))
    aucs = [roc_auc_score(y == y.value_counts().idxmin(), -own) for own in scores]
    assert np.mean(aucs) == pytest.approx(known, abs=0.02)
