import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastforest as ff

X, y = make_friedman1(120, n_features=5, noise=2, random_state=0)
LOSSES = {
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "poisson": lambda *pair, **options: metrics.mean_poisson_deviance(*pair, **options) / 2,
    "gini": metrics.zero_one_loss,
}


@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks([ff.PrunedTreeClassifier(), ff.PrunedTreeRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("criterion", LOSSES)
def test_results_equal_a_refit_for_each_fold_and_alpha(criterion):
    rng, folds = np.random.default_rng(0), list(KFold(3).split(X))
    table = pd.DataFrame(X).add_prefix("x").assign(kind=rng.choice(list("abcd"), 120))
    table, weights = table.mask(rng.random(table.shape) < 0.1), rng.uniform(0.5, 2, 120)
    target, suffix = (y // 10, "Classifier") if criterion == "gini" else (abs(y), "Regressor")
    parameters = {"criterion": criterion, "min_samples_leaf": 0.06, "random_state": 0}
    model = getattr(ff, "PrunedTree" + suffix)(cv=folds, **parameters).fit(table, target, weights)

    def refit(alpha, train, test):
        plain = getattr(ff, "DecisionTree" + suffix)(ccp_alpha=alpha, **parameters)
        plain.fit(table.iloc[train], target[train], weights[train])
        loss = LOSSES[criterion](target[test], plain.predict(table.iloc[test]), sample_weight=weights[test])
        return loss, plain

    results, every = model.cv_results_, np.arange(120)
    errors = np.array([[refit(alpha, *fold)[0] for alpha in results["ccp_alpha"]] for fold in folds])
    assert_allclose(results["mean_error"], errors.mean(axis=0))
    assert_allclose(results["stderr"], errors.std(axis=0, ddof=1) / np.sqrt(3))
    losses, trees = zip(*(refit(alpha, every, every) for alpha in results["ccp_alpha"]), strict=True)
    assert_allclose(results["train_error"], losses)
    assert_array_equal(results["n_leaves"], [tree.get_n_leaves() for tree in trees])
    assert model.to_text() == refit(model.ccp_alpha_, every, every)[1].to_text()


@pytest.mark.parametrize("cv", [5, [(np.arange(700), np.arange(700, 1000))]], ids=["folds", "validation set"])
def test_the_rules(cv):
    X, y = make_friedman1(1000, n_features=5, noise=2, random_state=0)
    least, simple = (ff.PrunedTreeRegressor(cv=cv, rule=r, random_state=0).fit(X, y) for r in ("min", "1se"))
    mean, stderr, sizes = (least.cv_results_[name] for name in ("mean_error", "stderr", "n_leaves"))
    assert least.get_n_leaves() == sizes[mean <= mean.min() * (1 + 1e-11)].min()
    limit = (mean + stderr)[sizes == least.get_n_leaves()]
    assert simple.get_n_leaves() == sizes[mean <= limit].min() < least.get_n_leaves()


def test_a_validation_sets_standard_error_is_that_of_its_rows():
    model = ff.PrunedTreeRegressor(cv=[(np.arange(80), np.arange(80, 120))]).fit(X, y)
    losses = (y[80:] - y[:80].mean()) ** 2
    assert model.cv_results_["stderr"][-1] == pytest.approx(losses.std() / np.sqrt(40))


def test_groups_stop_copies_of_a_row_from_validating_each_other():
    groups = np.arange(120).repeat(4)
    noise = np.random.default_rng(0).normal(size=120)[groups]
    model = ff.PrunedTreeRegressor(rule="1se", random_state=0)
    assert model.fit(X[groups], noise, groups=np.arange(len(noise))).get_n_leaves() > 50
    assert model.fit(X[groups], noise, groups=groups).get_n_leaves() == 1


def test_pruning_on_misclassification_keeps_no_split_that_changes_no_label():
    rng = np.random.default_rng(0)
    x = rng.random((600, 1))
    labels = rng.random(600) < np.select([x[:, 0] < 0.3, x[:, 0] < 0.6], [0.0, 0.25], 1.0)
    model = ff.PrunedTreeClassifier(prune_on="misclassification", max_depth=2, random_state=0).fit(x, labels)
    assert_array_equal(model.cv_results_["n_leaves"], [3, 2, 1])
    assert model.get_n_leaves() == 2


def test_threads_change_nothing():
    table, target = make_friedman1(1500, random_state=0)
    one, two = (ff.PrunedTreeRegressor(n_jobs=n, random_state=0).fit(table, target) for n in (1, 2))
    np.testing.assert_equal(one.cv_results_, two.cv_results_)
    assert one.to_text(digits=17) == two.to_text(digits=17)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"rule": "best"}, "rule must be"),
        ({"prune_on": "gini"}, "prune_on must be"),
        ({"cv": 1}, "at least 2 folds"),
        ({"cv": [([0, 1], [1, 2])]}, "both training and validation"),
        ({"cv": [([1, 2], [0])]}, "no fold with a positive weight"),
    ],
)
def test_mistakes_are_named(parameters, words):
    with pytest.raises(ValueError, match=words):
        ff.PrunedTreeClassifier(**parameters).fit(X, y > 14, np.arange(120))


def test_the_units_of_y_change_nothing_or_are_refused():
    model = ff.PrunedTreeRegressor(rule="1se", cv=5, random_state=0)
    leaves = model.fit(X, y).apply(X)
    for target in y * 1e-60, y * 1e60, y + 1e6:
        assert_array_equal(model.fit(X, target).apply(X), leaves)
    for target in y * 1e-100, y * 1e100:
        with pytest.raises(ValueError, match="Change its units"):
            model.fit(X, target)


def test_alpha_is_chosen_and_so_is_no_parameter():
    with pytest.raises(ValueError, match="ccp_alpha"):
        ff.PrunedTreeRegressor().set_params(ccp_alpha=0.1)
