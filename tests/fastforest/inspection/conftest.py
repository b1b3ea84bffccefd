from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import fastforest as ff

CASES = [
    "numbers",
    "classes",
    "hard votes",
    "mixed",
    "grouped",
    "outputs",
    "labels",
    "sparse",
    "close values",
]


def _case(name):
    rng = np.random.default_rng(len(name))
    X = rng.normal(size=(900, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, len(X))
    kind, parameters, extras = ff.RandomForestRegressor, {}, {}
    if name in ("classes", "hard votes"):
        kind, y = ff.RandomForestClassifier, np.digitize(y, [-1, 0, 1])
        parameters = {"min_samples_leaf": 3, "voting": "soft" if name == "classes" else "hard"}
    elif name == "mixed":
        X[:, 1] = np.floor(3 * X[:, 1])
        X[rng.random(X.shape) < 0.1] = np.nan
        parameters = {"categorical_features": [1]}
    elif name == "grouped":
        extras = {"sample_weight": rng.integers(0, 4, len(X)) / 3, "groups": rng.integers(0, 60, len(X))}
    elif name == "outputs":
        y = np.column_stack([y, X[:, 3]])
    elif name == "labels":
        kind, y = ff.RandomForestClassifier, np.column_stack([np.digitize(y, [-1, 1]), X[:, 3] > 0])
    elif name == "sparse":
        X = sparse.csc_array(X * (np.abs(X) > 0.8))
    elif name == "close values":
        X[:, 0] = 1 + 1e-10 * X[:, 0]
    forest = kind(7, random_state=0, **parameters).fit(X, y, **extras)
    return SimpleNamespace(
        forest=forest,
        X=X,
        y=y,
        extras=extras,
        dense=X.toarray() if name == "sparse" else X,
        weights=extras.get("sample_weight", np.ones(len(y))),
        has_classes=kind is ff.RandomForestClassifier,
    )


@pytest.fixture(scope="session", params=CASES)
def case(request):
    """A small fitted forest with its table, for each kind of input."""
    return _case(request.param)
