import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.metrics import recall_score

import fastforest
from fastforest import RandomForestClassifier, RandomForestRegressor, inspection
from fastforest._model.bags import StratifiedBags, WeightedBags
from fastforest._model.fitted import assign_model, fitted_model

N_ROWS = 600
SAMPLINGS = [
    {"sampling": "balanced"},
    {"sampling": "balanced", "replace": False, "class_weight": {0: 3, 1: 1}},
    {"sampling": {0: 100, 1: 0.5}, "class_weight": "balanced_subsample"},
    {"sampling": "weighted", "class_weight": "balanced", "max_samples": 60},
    {"sampling": "weighted", "class_weight": {0: 1, 1: 2}, "replace": False, "max_samples": 0.3},
]


def bag_counts(forest, n_rows):
    return np.array([np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_])


def fit_arguments(kind, y):
    rows = np.arange(len(y))
    return {
        "plain": {},
        "weights": {"sample_weight": rows % 3},
        "pure groups": {"groups": 2 * (rows // 30) + y},
        "mixed groups": {"groups": rows // 10, "sample_weight": rows % 4},
    }[kind]


@pytest.mark.parametrize("kind", ["plain", "weights", "pure groups", "mixed groups"])
@pytest.mark.parametrize("parameters", SAMPLINGS, ids=str)
def test_everything_agrees_with_the_bags(parameters, kind, rare_table, tmp_path):
    X, y, _ = rare_table(N_ROWS)
    given = fit_arguments(kind, y)
    if "groups" in given and parameters.get("max_samples") == 60:
        parameters = parameters | {"max_samples": 15}
    if kind == "pure groups" and isinstance(parameters["sampling"], dict):
        parameters = parameters | {"sampling": {0: 10, 1: 0.5}}

    def forest(n_trees, **others):
        return RandomForestClassifier(n_trees, **{"random_state": 0} | parameters | others)

    whole = forest(40, oob_score=True).fit(X, y, **given)
    groups = given.get("groups", np.arange(N_ROWS))
    is_out = np.array([np.bincount(groups, counts)[groups] == 0 for counts in bag_counts(whole, N_ROWS)])
    shares = np.array([tree.predict_proba(X)[:, 1] for tree in whole.estimators_])
    expected = (shares * is_out).sum(axis=0) / is_out.sum(axis=0)
    np.testing.assert_allclose(whole.oob_decision_function_[:, 1], expected)
    assert inspection.oob_curve(whole, X, y, **given)[-1] == pytest.approx(1 - whole.oob_score_)
    assert inspection.oob_importance(whole, X, y, **given).importances_mean.argmax() in (0, 1)
    neighbors = inspection.ForestNeighbors(whole).fit(X, y, **given)
    np.testing.assert_allclose(neighbors.weights(X[:20]) @ y, whole.predict_proba(X[:20])[:, 1], atol=1e-12)

    forest(15, warm_start=True, n_jobs=1).fit(X, y, **given).save(tmp_path / "model.ff")
    resumed = fastforest.load(tmp_path / "model.ff").set_params(n_estimators=40, oob_score=True)
    resumed = pickle.loads(pickle.dumps(resumed.fit(X, y, **given)))
    np.testing.assert_array_equal(resumed.oob_decision_function_, whole.oob_decision_function_)
    np.testing.assert_array_equal(bag_counts(resumed, N_ROWS), bag_counts(whole, N_ROWS))
    merged = fastforest.merge([whole, forest(40, oob_score=True, random_state=1).fit(X, y, **given)])
    assert inspection.oob_curve(merged, X, y, **given)[-1] == pytest.approx(1 - merged.oob_score_)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"sampling": "balanced"}, [10, 10, 10]),
        ({"sampling": "balanced", "replace": False}, [6, 6, 6]),
        ({"sampling": "balanced", "replace": False, "max_samples": 1.0}, [10, 10, 10]),
        ({"sampling": "balanced", "max_samples": 90}, [30, 30, 30]),
        ({"sampling": {"a": 7, "b": 0.5, "c": 2.0}}, [7, 15, 20]),
        ({"sampling": {"a": 8, "b": 0.5, "c": 4}, "replace": False, "max_samples": 0.5}, [4, 7, 2]),
    ],
)
def test_each_class_gets_its_draws_and_its_rows_equal_chances(parameters, expected):
    codes = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [60, 30, 10]))
    forest = RandomForestClassifier(500, random_state=0, **parameters)
    counts = bag_counts(forest.fit(np.arange(100)[:, None], np.array(list("abc"))[codes]), 100)
    assert (counts @ np.eye(3)[codes] == expected).all()
    assert parameters.get("replace", True) or counts.max() == 1
    means = 500 * (expected / np.bincount(codes))[codes]
    assert (np.abs(counts.sum(axis=0) - means) < 4.5 * np.sqrt(means)).all()
    root = forest.estimators_[0].tree_
    np.testing.assert_allclose(root.value[0, 0] * root.weighted_n_node_samples[0], expected)


def test_groups_that_mix_classes_still_give_balanced_bags(rare_table):
    X, y, _ = rare_table(N_ROWS)
    forest = RandomForestClassifier(20, sampling="balanced", random_state=0)
    forest.fit(X, y, groups=np.arange(N_ROWS) // 50)
    assert (bag_counts(forest, N_ROWS) @ np.eye(2)[y] == y.sum()).all()


@pytest.mark.parametrize(("with_replacement", "n_draws"), [(True, 20), (False, 1)])
def test_weights_are_chances_and_are_not_used_twice(with_replacement, n_draws):
    weights, X = np.array([0, 1, 7, 0, 3, 0.5, 0]), np.arange(7.0)[:, None]
    forest = RandomForestRegressor(
        1000, sampling="weighted", replace=with_replacement, max_samples=n_draws, random_state=0
    )
    counts = bag_counts(forest.fit(X, X[:, 0], weights), 7)
    means = 1000 * n_draws * weights / weights.sum()
    assert (np.abs(counts.sum(axis=0) - means) <= 4 * np.sqrt(means)).all()
    assert forest.estimators_[0].tree_.value[0, 0, 0] == pytest.approx(counts[0] @ X[:, 0] / n_draws)


def test_weighted_bags_match_scikit_learns_recall(rare_table):
    (X, y, _), (X_new, y_new, _) = rare_table(3000), rare_table(6000, seed=1)
    options = {"n_estimators": 60, "class_weight": "balanced", "max_samples": 200, "random_state": 0}
    forests = (
        RandomForestClassifier(sampling="weighted", **options),
        ensemble.RandomForestClassifier(**options),
    )
    ours, theirs = (recall_score(y_new, forest.fit(X, y).predict(X_new)) for forest in forests)
    assert ours == pytest.approx(theirs, abs=0.04)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"sampling": "even"}, "'sampling' parameter"),
        ({"sampling": {0: 0, 1: 5}}, "'sampling' parameter"),
        ({"sampling": {0: 5, "1": 5}}, r"lacks \[1\]"),
        ({"sampling": {0: 5, 1: 500}, "replace": False}, "500 rows of the class 1"),
        ({"sampling": {0: 2**31 - 1, 1: 5}}, "at most 2,147,483,647"),
        ({"sampling": "balanced", "bootstrap": False}, "sampling needs bags"),
    ],
)
def test_refusals(parameters, words, rare_table):
    with pytest.raises(ValueError, match=words):
        RandomForestClassifier(2, **parameters).fit(*rare_table(200)[:2])


def test_balance_needs_one_output_of_classes(rare_table):
    X, y, _ = rare_table(200)
    for kind, targets in (RandomForestRegressor, y), (RandomForestClassifier, np.column_stack([y, y])):
        with pytest.raises(ValueError, match="one output of classes"):
            kind(2, sampling="balanced").fit(X, targets)


@pytest.mark.parametrize(
    ("sampling", "name", "spoil"),
    [
        ("weighted", "chances", lambda chances: chances * np.nan),
        ("weighted", "chances", lambda chances: chances[1:]),
        ("balanced", "strata", lambda strata: strata + 1),
        ("balanced", "stratum_draws", lambda draws: draws + 1),
        ("balanced", "mixed_groups", lambda _: np.full(200, 200, np.uint8)),
    ],
)
def test_a_file_with_impossible_bags_is_refused(sampling, name, spoil, rare_table, tmp_path):
    forest = RandomForestClassifier(2, sampling=sampling, class_weight="balanced").fit(*rare_table(200)[:2])
    model = fitted_model(forest)
    assign_model(forest, replace(model, bags=replace(model.bags, **{name: spoil(getattr(model.bags, name))})))
    forest.save(tmp_path / "model.ff", training_rows=True)
    with pytest.raises(ValueError, match=name):
        fastforest.load(tmp_path / "model.ff")


def test_the_bag_of_a_seed_never_changes():
    """Model files hold only the seeds."""
    strata, groups = np.arange(8, dtype=np.uint8) % 2, np.arange(8, dtype=np.uint8) // 2
    found = [
        "".join(map(str, bags.counts(7)))
        for again in (True, False)
        for bags in (
            WeightedBags(8, 8, 5, again, None, np.arange(1.0, 9)),
            StratifiedBags(8, 8, 5, again, None, strata, np.array([2, 3]), None),
            StratifiedBags(8, 8, 5, again, None, strata, np.array([2, 3]), groups),
        )
    ]
    assert found == ["10001201", "10110101", "21000002", "01001111", "10110101", "00001111"]
