import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error

import fastforest as ff

random = np.random.default_rng(0)
X = random.normal(size=(400, 5))
NUMBERS = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=400)
LABELS = np.array(["low", "middle", "top"])[np.digitize(NUMBERS, [-0.5, 1.0])]
WEIGHTS = random.uniform(0.5, 2, 400) * (np.arange(400) % 10 > 0)
del random  # A test that drew from it would depend on the tests before it.


def bag_counts(forest):
    return np.array([np.bincount(rows, minlength=len(X)) for rows in forest.estimators_samples_])


def test_each_tree_is_the_best_tree_of_its_bag():
    forest = ff.BaggedTreesRegressor(4, max_depth=3, sampling="uniform", random_state=0).fit(
        X, NUMBERS, WEIGHTS
    )
    for member, counts in zip(forest, bag_counts(forest), strict=True):
        assert counts.sum() == 360 and not counts[WEIGHTS == 0].any()
        alone = ff.DecisionTreeRegressor(max_depth=3, min_samples_split=5).fit(X, NUMBERS, counts * WEIGHTS)
        assert_allclose(member.predict(X[counts > 0]), alone.predict(X[counts > 0]))


@pytest.mark.parametrize("n_rows", [1, 7, 400])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_prediction_equals_a_plain_walk_of_the_arrays(n_rows, dtype):
    close = X.copy()
    close[:, 0] = 1 + 1e-9 * close[:, 0]  # Thresholds that float32 cannot hold.
    forest = ff.RandomForestRegressor(9, random_state=0).fit(close, NUMBERS)
    rows = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, close)[:n_rows].astype(dtype)
    leaves = np.zeros((n_rows, 9), int)
    for (row, index), node in np.ndenumerate(leaves):
        nodes = forest[index].tree_
        while nodes.children_left[node] >= 0:
            value = float(rows[row, nodes.feature[node]])
            is_left = nodes.missing_go_to_left[node] if np.isnan(value) else value <= nodes.threshold[node]
            node = (nodes.children_left if is_left else nodes.children_right)[node]
        leaves[row, index] = node
    assert_array_equal(forest.apply(rows), leaves)
    values = [tree.tree_.value[nodes, 0, 0] for tree, nodes in zip(forest, leaves.T, strict=True)]
    assert_allclose(forest.predict(rows), np.mean(values, axis=0))
    paths, starts = forest.decision_path(rows)
    assert paths.toarray()[np.arange(n_rows)[:, None], starts[:-1] + leaves].all()


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_votes_and_out_of_bag_shares(voting):
    forest = ff.RandomForestClassifier(40, min_samples_leaf=5, voting=voting, oob_score=True, random_state=0)
    forest.fit(X, LABELS, WEIGHTS)
    shares = np.array([tree.predict_proba(X) for tree in forest])
    if voting == "hard":
        shares = np.eye(3)[shares.argmax(axis=2)]
    assert_allclose(forest.predict_proba(X), shares.mean(axis=0))
    assert_allclose(np.exp(forest.predict_log_proba(X)), shares.mean(axis=0))
    is_out = bag_counts(forest)[:, :, None] == 0
    assert_allclose(forest.oob_decision_function_, shares.mean(axis=0, where=is_out))
    is_right = forest.classes_[forest.oob_decision_function_.argmax(axis=1)] == LABELS
    assert_allclose(forest.oob_score_, np.average(is_right, weights=WEIGHTS))


def test_a_callable_scores_the_out_of_bag_predictions():
    forest = ff.RandomForestRegressor(150, oob_score=mean_absolute_error, random_state=0).fit(X, NUMBERS)
    expected = np.mean([tree.predict(X) for tree in forest], axis=0, where=bag_counts(forest) == 0)
    assert_allclose(forest.oob_prediction_, expected)
    assert_allclose(forest.oob_score_, np.abs(expected - NUMBERS).mean())
    assert not hasattr(forest.set_params(oob_score=False).fit(X, NUMBERS), "oob_score_")


@pytest.mark.parametrize(
    ("options", "size"),
    [({"max_samples": 50}, 50), ({"max_samples": 0.25, "replace": False}, 100), ({"replace": False}, 252)],
)
def test_bag_sizes(options, size):
    counts = bag_counts(ff.RandomForestRegressor(200, max_depth=1, random_state=0, **options).fit(X, NUMBERS))
    assert (counts.sum(axis=1) == size).all() and (counts.max() > 1) == options.get("replace", True)
    assert_allclose(counts.reshape(200, 4, 100).sum(axis=2).mean(axis=0), size / 4, rtol=0.06)


def test_a_callable_gets_the_weights_if_it_takes_them():
    forest = ff.RandomForestRegressor(40, oob_score=mean_absolute_error, random_state=0).fit(
        X, NUMBERS, WEIGHTS
    )
    errors = np.abs(forest.oob_prediction_ - NUMBERS)
    assert_allclose(forest.oob_score_, np.average(errors, weights=WEIGHTS))
    forest.set_params(oob_score=lambda truth, guess: np.abs(truth - guess).max()).fit(X, NUMBERS, WEIGHTS)
    assert forest.oob_score_ == errors[WEIGHTS > 0].max()


def test_voting_is_checked_when_it_is_used():
    with pytest.raises(ValueError, match="voting"):
        ff.RandomForestClassifier(2).fit(X, LABELS).set_params(voting="Hard").predict(X)


def test_whole_groups_are_in_or_out():
    groups = np.arange(400) // 4
    twins, y = X[groups], np.random.default_rng(2).normal(size=100)[groups]
    forest = ff.RandomForestRegressor(oob_score=True, random_state=0)
    assert forest.fit(twins, y, groups=np.arange(400)).oob_score_ > 0.5
    assert forest.fit(twins, y, groups=groups.astype(str)).oob_score_ < 0.1
    assert not np.ptp(bag_counts(forest).reshape(100, 100, 4), axis=2).any()


def test_balanced_classes():
    forest = ff.RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, LABELS, WEIGHTS)
    tree = ff.DecisionTreeClassifier(class_weight="balanced").fit(X, LABELS, WEIGHTS)
    assert_allclose([member.tree_.value[0, 0] for member in (*forest, tree)], 1 / 3)


def test_a_warm_start_gives_the_forest_of_one_fit():
    whole = ff.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, NUMBERS)
    warm = ff.RandomForestRegressor(10, warm_start=True, random_state=0).fit(X, NUMBERS)
    warm.set_params(n_estimators=40, oob_score=True).fit(X, NUMBERS)
    assert_array_equal(warm.predict(X), whole.predict(X))
    assert_array_equal(warm.oob_prediction_, whole.oob_prediction_)
    with pytest.raises(ValueError, match="less than the 40 trees"):
        warm.set_params(n_estimators=5).fit(X, NUMBERS)
    with pytest.raises(ValueError, match="the table, weights and bags of the first fit"):
        warm.set_params(n_estimators=50).fit(X[1:], NUMBERS[1:])
    with pytest.raises(ValueError, match="the columns, levels"):
        warm.fit(X[:, 1:], NUMBERS)


def test_verbose_shows_progress(capsys):
    ff.RandomForestRegressor(7, verbose=1).fit(X, NUMBERS)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["predict", "predict_proba", "apply", "decision_path"])
def test_predicting_needs_a_fit_and_its_columns(name):
    forest = ff.ExtraTreesClassifier(2)
    with pytest.raises(NotFittedError):
        getattr(forest, name)(X)
    with pytest.raises(ValueError, match="4 features"):
        getattr(forest.fit(X, LABELS), name)(X[:, :4])
