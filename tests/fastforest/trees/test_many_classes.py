"""With thousands of classes, no step holds a row of shares for every node, or for every row of X."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastforest as ff

pytestmark = pytest.mark.filterwarnings("ignore:y has .* classes")


def table(n_rows, n_classes):
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    return rng.normal(size=(n_classes, 3))[y] + 0.05 * rng.normal(size=(n_rows, 3)), y


def all_it_says(parameters):
    X, y = table(400, 40)
    weights = 1 + np.arange(400) % 3
    tree = ff.DecisionTreeClassifier(random_state=0, **parameters).fit(X, y, weights)
    path = tree.cost_complexity_pruning_path(X, y, weights)
    said = [tree.tree_.value, tree.tree_.impurity, tree.feature_importances_, tree.to_text(), *path.values()]
    said += [tree.predict(X + 0.1), tree.predict(sparse.csc_array(X + 0.1))]
    tree.set_params(ccp_alpha=np.median(path.ccp_alphas)).fit(X, y, weights)
    pruned = ff.PrunedTreeClassifier(cv=2, prune_on="misclassification", random_state=0, **parameters).fit(
        X, y
    )
    return [*said, tree.predict_proba(X), pruned.predict_proba(X), *pruned.cv_results_.values()]


@pytest.mark.parametrize("parameters", [{}, {"criterion": "entropy"}, {"max_leaf_nodes": 70}])
@pytest.mark.parametrize("n_cells", [1, 600])
def test_pieces_give_every_bit_of_the_whole(parameters, n_cells, monkeypatch):
    expected = all_it_says(parameters)
    for module in "nodes.pooling", "fitted":
        monkeypatch.setattr(f"fastforest._model.{module}._CELLS_AT_ONCE", n_cells)
    for pair in zip(all_it_says(parameters), expected, strict=True):
        assert_array_equal(*pair)


@pytest.mark.usefixtures("traceable_scratch")
def test_memory_is_like_the_models_and_the_answers(monkeypatch):
    for module in "nodes.pooling", "fitted":
        monkeypatch.setattr(f"fastforest._model.{module}._CELLS_AT_ONCE", 1 << 15)
    X, y = table(3000, 1000)
    tree, pruned = (ff.DecisionTreeClassifier(random_state=0, ccp_alpha=alpha) for alpha in (0.0, 1e-9))

    def use():
        tree.fit(X, y).to_text(max_depth=3)
        assert_allclose(tree.feature_importances_.sum(), 1)
        assert tree.get_depth() == pruned.fit(X, y).get_depth()
        assert_array_equal(tree.predict(X), y)

    use()  # Compiling takes memory too.
    tracemalloc.start()
    try:
        use()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(X) * 1000 / 2  # Half of one row of shares for each row of X.
