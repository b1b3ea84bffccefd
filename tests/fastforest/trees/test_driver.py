"""Small trees are grown many to a call, and come out just as they would alone."""

import numpy as np
import pytest
from sklearn.base import clone

import fastforest as ff
from fastforest._growth import dispatch
from fastforest.kernels.criteria.squared_error import SquaredError
from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.search.state import Bag, Node, Targets
from tests.fastforest.large.tables import TARGETS, assert_same_fit, frame

TABLE = frame(400)
X, AMOUNT = TABLE.drop(TARGETS), TABLE["amount"].to_numpy()
BOTH = np.column_stack([AMOUNT, AMOUNT**2])
CASES = {
    "numbers": (ff.RandomForestRegressor(), AMOUNT),
    "classes": (ff.RandomForestClassifier(min_samples_leaf=2, categorical_splits="exact"), TABLE["kind"]),
    "two outputs of classes": (ff.ExtraTreesClassifier(), BOTH > 1),
    "medians": (ff.RandomForestRegressor(criterion="absolute_error", max_depth=3), BOTH),
    "best first": (ff.RandomForestRegressor(max_leaf_nodes=9, min_weight_fraction_leaf=0.02), AMOUNT),
    "constrained": (ff.RandomForestRegressor(monotonic_cst={"gappy": 1}), AMOUNT),
    "quantiles": (ff.RandomForestQuantileRegressor(), AMOUNT),
    "survival": (ff.RandomSurvivalForest(), {"event": AMOUNT % 1 < 0.7, "time": np.abs(AMOUNT)}),
    "late competing risks": (
        ff.CompetingRisksForest(min_samples_leaf=5),
        {"event": np.arange(400) % 3, "time": np.abs(AMOUNT) + 1, "entry": np.abs(AMOUNT) * (AMOUNT % 1)},
    ),
}


@pytest.mark.parametrize("weights", [None, np.arange(400) % 5 / 3])
@pytest.mark.parametrize("case", CASES)
def test_trees_grown_together_are_those_grown_alone(case, weights, monkeypatch):
    model, y = CASES[case]
    model = clone(model).set_params(n_estimators=13, random_state=0, n_jobs=1)
    together = clone(model).fit(X, y, weights)
    monkeypatch.setattr(dispatch, "most_together", lambda plan: 1)
    assert_same_fit(together, model.fit(X, y, weights))


class Distances(Struct):
    """Relabels each row by its distance from the node's mean, so that splits follow the spread."""

    bag: Bag
    node: Node
    targets: Targets

    @kernel
    def relabel(self) -> bool:
        start, end, mean = self.node.start, self.node.start + self.node.size, 0.0
        for i in range(start, end):
            mean += self.targets.y[self.bag.rows[i]] / self.node.size
        for i in range(start, end):
            self.bag.targets[i] = abs(self.targets.y[self.bag.rows[i]] - mean)
        return self.node.size > 20


def test_a_criterion_may_relabel_each_node(monkeypatch):
    def search(criterion, shared, with_levels, plain=SquaredError.search):
        distances = Distances(**shared.fields("bag", "node", "targets"))
        return plain(criterion, shared, with_levels)._replace(relabel=distances.relabel)

    table = np.random.default_rng(0).normal(size=(400, 2))
    y = np.where(table[:, 1] > 0, 5, 1) * (-1) ** np.arange(400)
    expected = ff.DecisionTreeRegressor(max_depth=1).fit(table, np.abs(y - y.mean())).tree_
    monkeypatch.setattr(SquaredError, "search", search)
    found = ff.DecisionTreeRegressor().fit(table, y).tree_
    assert (found.feature[0], found.threshold[0]) == (1, expected.threshold[0])
    assert found.n_node_samples[found.children_left >= 0].min() > 20
