"""A tree or forest as scikit-learn's own classes, for the tools that take no others.

scikit-learn rounds X to float32 before it compares. All the values that round to one float32, its *bucket*,
then go one way, and a threshold of ours can lie inside a bucket. That bucket is sent where its likeliest
value goes: one of a table that was given, or else the shortest decimal, such as 0.7.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.tree._tree import NODE_DTYPE, Tree

from fastforest._intake import Matrix, Schema
from fastforest._model.blend import BlendedModel, not_one_forest
from fastforest._model.fitted import FittedModel
from fastforest._model.nodes.structure import Structure
from fastforest._plumbing.warnings import warn

# With any other, some versions of scikit-learn refuse to predict for rows with NaN.
_SHARED_CRITERIA = ("gini", "entropy", "log_loss", "squared_error", "poisson")
# A large table has a few values that are close by chance. More mean that a column needs its digits.
_MOST_FINE_SHARE = 0.01
_NAMES_SHOWN = 10
_FLOAT32_CURE = "Subtract an offset from large values, or fit on X as float32."


def to_sklearn(estimator: Any, model: FittedModel, X: Any) -> Any:
    _check_model(model)
    _check_columns(model.schema)
    _check_precision(model)
    matrix = None if X is None else model.read(X)
    values_of = cache(lambda column: _distinct_values(matrix, column))
    is_float32 = matrix is not None and matrix.dtype == np.float32
    is_random, role = estimator.splitter == "random", "Classifier" if model.task.classes else "Regressor"
    tree_class = getattr(tree, ("ExtraTree" if is_random else "DecisionTree") + role)
    parameters: dict[str, Any] = {"max_features": model.max_features}
    if estimator.criterion in _SHARED_CRITERIA:
        parameters["criterion"] = estimator.criterion
    members = []
    for index in range(len(model.trees)):
        nodes, member = model.structure(index), tree_class(**parameters)
        thresholds = _thresholds(nodes, values_of, is_float32)
        member.tree_ = _filled_tree(nodes, thresholds, _votes(nodes) if model.votes_hard else nodes.value)
        member.max_features_ = model.max_features
        members.append(_describe(member, model, is_member=model.is_forest))
        if matrix is not None:
            _check_leaves(model.member(index), nodes, member, matrix)
    if not model.is_forest:
        return members[0]
    forest_class = getattr(ensemble, ("ExtraTrees" if is_random else "RandomForest") + role)
    forest = forest_class(len(members), bootstrap=bool(estimator.bootstrap), **parameters)
    forest.estimator_, forest.estimators_ = tree_class(), members
    return _describe(forest, model, is_member=False)


def _check_model(model: FittedModel) -> None:
    if isinstance(model, BlendedModel):
        raise ValueError(not_one_forest("to_sklearn"))
    if not model.task.is_exportable:
        raise ValueError(
            f"A {model.usage.owner} cannot be converted: scikit-learn's trees give only the mean of the "
            "leaves' values, and it predicts more than that. Use save() and fastforest.load()."
        )
    if model.is_calibrated:
        raise ValueError(
            "scikit-learn's forests cannot hold a calibration, so the probabilities would differ. to_onnx() "
            "and save() keep it. For the trees alone, first call set_params(calibrated=False)."
        )
    if model.usage.threshold is not None:
        raise ValueError(
            "scikit-learn's forests cannot hold a threshold, so the decisions would differ. to_onnx() and "
            "save() keep it. For the trees alone, first call set_params(threshold=None)."
        )


def _check_columns(schema: Schema) -> None:
    faults = [
        f"{schema.label(column)!r} ({'categories' if column in schema.levels else schema.kind(column)})"
        for column in range(schema.n_columns)
        if column in schema.levels or schema.kind(column) not in ("number", "boolean", "empty")
    ]
    if faults:
        raise ValueError(
            f"scikit-learn's trees take only numbers, so they cannot hold {_listed(faults)}. Encode those "
            "columns as numbers and fit again, or use to_onnx(), which keeps categories."
        )


def _check_precision(model: FittedModel) -> None:
    """Refuse columns whose splits often part values that float32 cannot. Warn of those that seldom do."""
    n_splits, n_fine = Counter[int](), Counter[int]()
    for splits in (each.splits() for each in model.trees):
        splits = splits[splits["child"] > 0]
        n_splits.update(splits["column"].tolist())
        n_fine.update(splits["column"][_rounded(splits["threshold"]) != splits["threshold"]].tolist())
    fault = "scikit-learn rounds X to float32, which may not tell apart values that the trees split in"
    names = {column: repr(model.schema.label(column)) for column in sorted(n_fine)}
    if often := [name for c, name in names.items() if n_fine[c] > _MOST_FINE_SHARE * n_splits[c]]:
        raise ValueError(f"{fault} {_listed(often)}. {_FLOAT32_CURE}")
    if names:
        warn(
            f"{fault} {_listed(list(names.values()))}, at {n_fine.total():,} of {n_splits.total():,} splits. "
            f"A row with such a value may go the other way there. {_FLOAT32_CURE}"
        )


def _check_leaves(ours: FittedModel, nodes: Structure, theirs: Any, X: Matrix) -> None:
    """Refuse a tree that sends a row to another leaf, and name the column at which the two ways part."""
    rounded = _rounded(X) if isinstance(X, np.ndarray) else X.tocsr().astype(np.float32)
    own, other = ours.leaves(X)[:, 0], theirs.tree_.apply(rounded)
    if (differs := own != other).any():
        row = differs.argmax()
        pair = {own[row], other[row]}
        while len(pair) > 1:  # Children come after their parent, so the later node is never the fork.
            pair = {min(pair), nodes.parent[max(pair)]}
        raise ValueError(
            f"scikit-learn rounds X to float32, which would send row {row} the other way at a split on "
            f"{ours.schema.label(nodes.feature[pair.pop()])!r}. {_FLOAT32_CURE}"
        )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
    return f"column{'s' * (len(names) > 1)} {', '.join(names[:_NAMES_SHOWN])}{more}"


def _rounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _distinct_values(X: Matrix | None, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's distinct values, ascending, and the bucket of each."""
    if X is None:
        return np.empty(0), np.empty(0, np.float32)
    values = np.unique(X[:, column] if isinstance(X, np.ndarray) else X[:, [column]].toarray())
    return values, _rounded(values)


def _thresholds(nodes: Structure, values_of: Callable[[int], Any], is_float32: bool) -> np.ndarray:
    """Return for each split the highest float32 that is to go left."""
    inner = np.flatnonzero(nodes.children_left >= 0)
    exact, columns = nodes.threshold[inner], nodes.feature[inner]
    buckets = _rounded(exact)
    likeliest = (buckets if is_float32 else buckets.astype(str)).astype(np.float64)
    for column in np.unique(columns).tolist():
        values, their_buckets = values_of(column)
        if len(values):
            own = np.flatnonzero(columns == column)
            places = np.searchsorted(their_buckets, buckets[own]).clip(max=len(values) - 1)
            is_seen = their_buckets[places] == buckets[own]
            likeliest[own[is_seen]] = values[places[is_seen]]
    thresholds = nodes.threshold.copy()
    thresholds[inner] = np.where(likeliest <= exact, buckets, np.nextafter(buckets, np.float32(-np.inf)))
    return thresholds


def _votes(nodes: Structure) -> np.ndarray:
    """Return values whose mean is the share of the votes. An inner node has the mean of its leaves'."""
    votes = (nodes.likeliest[0][:, :, None] == np.arange(nodes.max_n_classes)).astype(np.float64)
    weights = nodes.weighted_n_node_samples[:, None, None]
    for depth in reversed(range(nodes.max_depth)):
        inner = np.flatnonzero((nodes.depth == depth) & (nodes.children_left >= 0))
        sides = nodes.children_left[inner], nodes.children_right[inner]
        votes[inner] = sum(votes[side] * weights[side] for side in sides) / weights[inner]
    return votes


def _filled_tree(nodes: Structure, thresholds: np.ndarray, values: np.ndarray) -> Any:
    """Make scikit-learn's `Tree` in the way that unpickling does, since it has no public constructor."""
    records = np.zeros(nodes.node_count, NODE_DTYPE)
    records["left_child"], records["right_child"] = nodes.children_left, nodes.children_right
    records["threshold"] = thresholds
    for name in "feature", "impurity", "n_node_samples", "weighted_n_node_samples", "missing_go_to_left":
        records[name] = getattr(nodes, name)
    filled = Tree(nodes.n_features, nodes.n_classes.astype(np.intp), nodes.n_outputs)
    sizes = {"max_depth": nodes.max_depth, "node_count": nodes.node_count}
    filled.__setstate__(sizes | {"nodes": records, "values": np.array(values, order="C")})
    return filled


def _describe(estimator: Any, model: FittedModel, is_member: bool) -> Any:
    """Set the fitted attributes. A forest's own trees know no names, and their classes only by place."""
    vars(estimator).update((model.task.unlabelled() if is_member else model.task).attributes())
    estimator.n_features_in_ = model.schema.n_columns
    if model.schema.names is not None and not is_member:
        estimator.feature_names_in_ = np.array(model.schema.names, object)
    return estimator
