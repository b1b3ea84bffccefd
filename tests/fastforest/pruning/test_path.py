import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import entr, xlogy
from sklearn import tree as reference
from sklearn.base import clone
from sklearn.datasets import make_friedman1

import fastforest as ff
from fastforest._model.fitted import fitted_model
from fastforest.kernels.trees import pruning as kernels

CLASS_CRITERIA = ["gini", "entropy", "misclassification"]
CRITERIA = ["squared_error", "poisson", "absolute_error", *CLASS_CRITERIA]


def make_tree(criterion, **parameters):
    kind = ff.DecisionTreeClassifier if criterion in CLASS_CRITERIA else ff.DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **parameters)


def mixed_table(criterion, seed, n_rows=60, n_outputs=1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.choice(list("pqrst"), n_rows)})
    X = X.mask(rng.random(X.shape) < 0.1)
    y = rng.integers(1, 4 if criterion in CLASS_CRITERIA else 9, (n_rows, n_outputs))
    return X, y, rng.integers(1, 4, n_rows) * (1.0 if seed % 2 else rng.random(n_rows))


def cost_of_rows(criterion, y, weights):
    if criterion in CLASS_CRITERIA:
        shares = np.bincount(y, weights) / weights.sum()
        impurities = 1 - shares @ shares, entr(shares).sum() / np.log(2), 1 - shares.max()
        return weights.sum() * impurities[CLASS_CRITERIA.index(criterion)]
    if criterion == "absolute_error":
        return min(weights @ abs(y - middle) for middle in y)
    mean = np.average(y, weights=weights)
    return weights @ (xlogy(y, y / mean) if criterion == "poisson" else (y - mean) ** 2)


def node_costs(model, criterion, X, y, weights):
    """From the rows themselves."""
    members = model.decision_path(X).toarray().T > 0
    costs = [[cost_of_rows(criterion, output[rows], weights[rows]) for output in y.T] for rows in members]
    return np.mean(costs, axis=1) / weights.sum()


def every_subtree(tree, costs, node=0):
    """The cost and the number of leaves of each way to prune."""
    if tree.children_left[node] < 0:
        return [(costs[node], 1)]
    left, right = (
        every_subtree(tree, costs, side[node]) for side in (tree.children_left, tree.children_right)
    )
    return [(costs[node], 1)] + [(a + b, m + n) for a, m in left for b, n in right]


def lower_hull(subtrees):
    """The alphas at which the best subtree changes, by trying all of them."""
    costs, sizes = np.array(subtrees).T
    steps = [(0.0, costs[-1], sizes[-1])]
    while steps[-1][2] > 1:
        smaller = np.flatnonzero(sizes < steps[-1][2])
        slopes = (costs[smaller] - steps[-1][1]) / (steps[-1][2] - sizes[smaller])
        best = min(smaller[slopes <= slopes.min() + 1e-12], key=lambda i: sizes[i])
        steps.append((slopes.min(), costs[best], sizes[best]))
    return np.array(steps).T


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_path_equals_a_search_of_all_subtrees(criterion, n_outputs, seed):
    X, y, weights = mixed_table(criterion, seed, n_outputs=n_outputs)
    model = make_tree(criterion, max_leaf_nodes=14).fit(X, y, weights)
    alphas, costs, sizes = lower_hull(every_subtree(model.tree_, node_costs(model, criterion, X, y, weights)))
    path = model.cost_complexity_pruning_path(X, y, weights)
    assert_array_equal(path.n_leaves, sizes)
    assert_allclose([path.ccp_alphas, path.impurities], [alphas, costs], atol=1e-12)
    assert (np.diff(path.ccp_alphas) > 0).all()
    for alpha, cost, size in zip(path.ccp_alphas, costs, sizes, strict=True):
        pruned = clone(model).set_params(ccp_alpha=alpha).fit(X, y, weights)
        tree, own_costs = pruned.tree_, node_costs(pruned, criterion, X, y, weights)
        assert pruned.get_n_leaves() == size
        assert own_costs[tree.children_left < 0].sum() == pytest.approx(cost)
        assert_allclose(tree.impurity * tree.weighted_n_node_samples / weights.sum(), own_costs, atol=1e-12)
        assert_array_equal(tree.n_node_samples, pruned.decision_path(X).toarray().sum(axis=0))


@pytest.mark.parametrize("seed", range(4))
def test_path_on_misclassification_equals_a_search_of_all_subtrees(seed):
    X, y, weights = mixed_table("gini", seed)
    grown = make_tree("gini", max_leaf_nodes=14).fit(X, y, weights)
    hull = lower_hull(every_subtree(grown.tree_, node_costs(grown, "misclassification", X, y, weights)))
    model = ff.PrunedTreeClassifier(prune_on="misclassification", max_leaf_nodes=14, random_state=0)
    path = model.cost_complexity_pruning_path(X, y, weights)
    assert_allclose([path.ccp_alphas, path.impurities, path.n_leaves], hull, atol=1e-12)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_path_and_trees_equal_scikit_learns_on_untied_data(criterion):
    X, y = make_friedman1(400, random_state=0)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, 400)
    if criterion in CLASS_CRITERIA:
        y = np.random.default_rng(1).binomial(2, y / y.max())
    ours = make_tree(criterion, min_samples_leaf=12)
    theirs = getattr(reference, type(ours).__name__)(criterion=criterion, min_samples_leaf=12)
    path, expected = (model.cost_complexity_pruning_path(X, y, weights) for model in (ours, theirs))
    assert_allclose([path.ccp_alphas, path.impurities], [expected.ccp_alphas, expected.impurities])
    for model in ours, theirs:
        model.set_params(ccp_alpha=1.01 * path.ccp_alphas[-6]).fit(X, y, weights)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_the_hitters_tree(read_table):
    X, y = read_table("hitters")
    X, y = X.loc[y.notna(), ["Years", "Hits"]], np.log(y.dropna())
    path = ff.DecisionTreeRegressor(random_state=0).cost_complexity_pruning_path(X, y)
    (alpha,) = path.ccp_alphas[path.n_leaves == 3]
    tree = ff.DecisionTreeRegressor(ccp_alpha=alpha, random_state=0).fit(X, y).tree_
    assert_array_equal([tree.feature[[0, 2]], tree.threshold[[0, 2]]], [[0, 1], [4.5, 117.5]])
    assert_allclose(tree.value[[1, 3, 4], 0, 0], [5.106790, 5.998380, 6.739687], atol=5e-7)
    assert_array_equal(tree.n_node_samples[[1, 3, 4]], [90, 90, 83])


def test_a_split_that_gains_nothing_goes_at_any_alpha_above_zero():
    X, y = [[0], [0], [1], [1]], [0, 1, 0, 1]
    path = make_tree("gini").cost_complexity_pruning_path(X, y)
    assert [make_tree("gini", ccp_alpha=a).fit(X, y).get_n_leaves() for a in path.ccp_alphas] == [2, 1]


def test_a_small_gain_is_not_lost_beside_a_large_one():
    path = make_tree("squared_error").cost_complexity_pruning_path(np.arange(4)[:, None], [1e16, 1, 2, 4])
    assert_allclose(path.ccp_alphas[:3], [0, 0.5 / 4, 25 / 6 / 4])


def test_a_tree_of_one_leaf():
    model = make_tree("squared_error", ccp_alpha=1.0).fit([[0], [1]], [5, 5])
    assert model.predict([[3]]) == 5
    assert_array_equal(list(model.cost_complexity_pruning_path([[0], [1]], [5, 5]).values()), [[0], [0], [1]])


def test_pooled_classes_that_tie_stay_tied():
    rng = np.random.default_rng(0)
    for size in range(5, 40):
        X, y = rng.normal(size=(2 * size, 1)), np.arange(2 * size) % 2
        assert_array_equal(make_tree("gini", ccp_alpha=np.inf).fit(X, y).predict_proba(X[:1]), [[0.5, 0.5]])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "gini"])
def test_every_subtree_keeps_a_monotonic_constraint(criterion):
    rng = np.random.default_rng(0)
    X = rng.random((150, 2))
    y = X[:, 0] + np.sin(9 * X[:, 1]) + rng.normal(0, 0.5, 150)
    y = y > 0.5 if criterion == "gini" else y
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 30)] * 2), axis=-1).reshape(-1, 2)
    model = make_tree(criterion, monotonic_cst=[1, 0])
    for alpha in model.cost_complexity_pruning_path(X, y).ccp_alphas:
        predictions = fitted_model(model.set_params(ccp_alpha=alpha).fit(X, y)).predict_cells(grid)[:, -1]
        assert (np.diff(predictions.reshape(30, 30)) >= 0).all()


def test_a_forests_trees_are_pruned_as_their_bags_alone_would_be():
    X, y = make_friedman1(200, random_state=0)
    parameters = {"ccp_alpha": 1.5, "min_samples_split": 20}
    forest = ff.BaggedTreesRegressor(4, random_state=0, **parameters).fit(X, y)
    for member, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        alone = ff.DecisionTreeRegressor(**parameters).fit(X, y, np.bincount(rows, minlength=200))
        assert_allclose(member.predict(X[rows]), alone.predict(X[rows]))
    assert len(forest[0].tree_.value) < len(forest.set_params(ccp_alpha=0).fit(X, y)[0].tree_.value)


def test_sparse_input_gives_the_dense_path():
    X, y = make_friedman1(100, random_state=0)
    X[X < 0.5] = 0
    model = make_tree("squared_error", min_samples_leaf=8)
    dense, stored = (model.cost_complexity_pruning_path(table, y) for table in (X, sparse.csr_array(X)))
    assert_allclose(stored.ccp_alphas, dense.ccp_alphas)


def test_a_chain_thousands_deep():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = make_tree("gini")
    path = model.cost_complexity_pruning_path(X, y)
    assert model.fit(X, y).get_depth() == 2999
    assert_allclose(path.impurities[[0, -1]], [0, 0.5])
    kept = model.set_params(ccp_alpha=path.ccp_alphas[1] / 2).fit(X, y)
    assert_array_equal(kept.predict(X), y)
    assert kept.to_text().count("\n") == 5999
    assert kept.to_dot().count("->") == 5998


def weakest_links(children, gains):
    alphas = np.empty(len(children))
    kernels.weakest_links(children, gains, np.empty(len(children), kernels.LINK), alphas)
    return alphas


def test_a_chain_of_a_million_steps_is_not_quadratic():
    nodes = np.arange(2_000_001)
    children = np.where((nodes % 2 == 0) & (nodes < nodes[-1]), nodes + 1, 0)
    gains = (children > 0) / (1.0 + nodes)
    assert_array_equal(weakest_links(children, gains), gains)


@pytest.mark.parametrize("seed", range(5))
def test_the_heaps_equal_pruning_one_link_at_a_time(seed):
    rng, children, leaves = np.random.default_rng(seed), np.zeros(301, np.int64), [0]
    for child in range(1, 301, 2):
        children[leaves.pop(rng.integers(len(leaves)))] = child
        leaves += [child, child + 1]
    gains, below = rng.exponential(size=301) ** 3, np.eye(301, dtype=bool)
    for node in np.flatnonzero(children)[::-1]:
        below[node] |= below[children[node]] | below[children[node] + 1]
    is_split, expected = children > 0, np.zeros(301)
    while is_split.any():
        left = below[is_split] & is_split
        links = left @ gains / left.sum(axis=1)
        expected[left[links.argmin()]] = links.min()
        is_split &= ~left[links.argmin()]
    assert_allclose(weakest_links(children, gains), expected)
