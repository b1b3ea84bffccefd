"""Saving, pickling and copying keep everything."""

import copy
import datetime as dt
import json
import pickle
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold

import fastforest as ff
from fastforest import linear
from fastforest._intake import Schema
from fastforest._model.bags import Bags
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import fitted_model
from fastforest._storage import state
from tests.fastforest.storage import specimens

X, Y = specimens.table(60)
FULL = specimens.table(60, has_gaps=False)[0]


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, training_rows=True):
        model.save(tmp_path / "model.ff", training_rows)
        return ff.load(tmp_path / "model.ff")

    return reload


def assert_same(found, expected, place="model"):
    """All the way down, private attributes included."""
    if isinstance(expected, Ensemble):
        assert_same([found.trees, found.cell_starts], [expected.trees, expected.cell_starts], place)
    elif isinstance(expected, np.ndarray):
        is_statistic = place.endswith((".rows", ".weights", ".impurities"))  # One type serves all the trees.
        assert found.dtype == expected.dtype or is_statistic, place
        if expected.size or not place.endswith(".inner"):
            as_bytes = np.uint8 if expected.dtype.names else None
            assert_array_equal(*(a.view(as_bytes) if as_bytes else a for a in (found, expected)), place)
            assert found.shape == expected.shape, place
    elif isinstance(expected, list | tuple):
        assert type(found) is type(expected) and len(found) == len(expected), place
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, place)
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key in expected:
            assert_same(found[key], expected[key], f"{place}.{key}")
    elif isinstance(expected, Schema):  # Without the readers that it prepares when first used.
        assert_same(found.__getstate__(), expected.__getstate__(), place)
    elif isinstance(expected, Bags):  # Without the tables that they cache.
        assert found == expected, place
    elif hasattr(expected, "__dict__"):
        assert type(found) is type(expected), place
        assert_same(vars(found), vars(expected), place)
    else:
        assert found == expected or (found != found and expected != expected), place


def test_every_estimator_has_a_specimen():
    exported = [getattr(package, name) for package in (ff, linear) for name in package.__all__]
    estimators = {
        each.__name__ for each in exported if isinstance(each, type) and issubclass(each, BaseEstimator)
    }
    assert estimators == set(specimens.NAMES) == set(state.KINDS)


@pytest.mark.parametrize("name", specimens.NAMES)
def test_every_attribute_and_answer_is_kept(name, reloaded, tmp_path):
    model = specimens.fitted(name)
    expected = specimens.answers(model)
    joblib.dump(model, tmp_path / "dumped")
    mapped = joblib.load(tmp_path / "dumped", mmap_mode="r")
    for twin in reloaded(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model), mapped:
        assert_same(twin, model)
        assert_same(specimens.answers(twin), expected)
    shared = reloaded(model, training_rows=False)
    assert_same(copy.deepcopy(shared), shared)
    if hasattr(model, "oob_score_"):
        kept = specimens.answers(shared, has_rows=False)
        assert_same(kept, {key: expected[key] for key in kept})
        shared.restore_training_rows(**specimens.training(name))
    assert_same(specimens.answers(shared), expected)
    assert model.__getstate__()["others"].keys() == model.get_params().keys()


@pytest.mark.parametrize("name", specimens.VERSION_1_NAMES)
def test_version_1_files_still_open(name):
    folder = specimens.HERE / "version1"
    model, expected = ff.load(folder / f"{name}.ff"), json.loads((folder / f"{name}.json").read_text())
    found = specimens.answers(model)
    assert type(model).__name__ == name
    for key, value in expected.items():
        is_exact = found[key].dtype.kind != "f" or (
            key.startswith("predict") and not specimens.is_linear(model)
        )
        (assert_array_equal if is_exact else assert_allclose)(found[key], value, err_msg=key)
    if getattr(model, "oob_score", False):  # It still knows its table, and draws its bags as it did.
        model.set_params(warm_start=True, n_estimators=40).fit(**specimens.training(name))
        assert len(model.estimators_samples_) == 40


def test_version_1_pickles_still_open():
    for model in pickle.loads((specimens.HERE / "version1" / "some.pickle").read_bytes()):
        saved = ff.load(specimens.HERE / "version1" / f"{type(model).__name__}.ff")
        assert_same(specimens.answers(model), specimens.answers(saved))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float16),
        np.array([1, 2], ">i4"),
        np.array([1, 2**60], np.longdouble),
        np.array([-1, 2**80], object),
        np.array(["$array", "\N{SNOWMAN}\n"]),
        np.array(["a\0", "\ud800"], object),
        np.array([b"a", b"b"]),
        np.array([b"a", b"b\0"], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.array([1, 2], "m8[ms]"),
        np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        pd.Series([(1, "a"), (2, "b")]),
        pd.Series(["b", "a"], dtype="category"),
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_of_any_type(labels, reloaded):
    model = ff.DecisionTreeClassifier().fit(X, labels.take((Y > 3).astype(int)))
    assert_array_equal(reloaded(model).predict(X), model.predict(X))
    assert reloaded(model).classes_.dtype.newbyteorder("<") == model.classes_.dtype.newbyteorder("<")


def test_labels_that_need_code_are_only_pickled(tmp_path):
    model = ff.DecisionTreeClassifier().fit(X, pd.Series([Band(int(y > 3)) for y in Y], dtype=object))
    with pytest.raises(TypeError, match="Band, which is not plain data"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert_array_equal(copy.deepcopy(model).predict(X), model.predict(X))


class Band(pd.Interval):
    def __init__(self, left, *_):
        super().__init__(left, left + 1)


def test_columns_of_every_kind(reloaded):
    row = np.arange(60)
    frame = pd.DataFrame(
        {
            "$dict": row % 2 == 0,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(row % 5, "D"),
            "wait": pd.to_timedelta(row % 7, "s"),
            "../nothing": None,
            "huge": pd.Series([2**70, 0.5, -np.inf] * 20, dtype=object),
            "": pd.Series([None] * 60, dtype="string"),
        }
    )
    for chosen in "auto", ["$dict", "day", "../nothing", "huge", ""]:
        table = frame.drop(columns="huge") if chosen == "auto" else frame
        model = ff.DecisionTreeRegressor(categorical_features=chosen).fit(table, Y)
        assert_same(reloaded(model), model)


@pytest.mark.filterwarnings("ignore")
def test_whatever_is_grown_passes_the_checks(reloaded, n_trials=60):
    """A check that is too strict would lose a user's model."""
    rng = np.random.default_rng(0)

    def pick(*options):
        return options[rng.integers(len(options))]

    for _ in range(n_trials):
        family, n_rows = pick("RandomForest", "ExtraTrees"), pick(1, 2, 9, 60)
        numbers = rng.choice([-np.inf, -1e300, 0, 1e-320, 0.1, 3, np.inf, np.nan], (n_rows, 2))
        table = X[:n_rows].assign(odd=numbers[:, 0], odd_levels=pd.Categorical(numbers[:, 1]))
        y, weights = rng.integers(1, pick(2, 3, 6), (n_rows, pick(1, 1, 2))), rng.random(n_rows)
        if pick(True, False):
            model = getattr(ff, family + "Regressor")(
                criterion=pick("squared_error", "poisson", "absolute_error")
            )
            y = y * pick(1, 1e-300, 1e149, rng.random(y.shape))
        else:
            model = getattr(ff, family + "Classifier")(criterion=pick("gini", "entropy", "misclassification"))
            model.set_params(class_weight=pick(None, "balanced", "balanced_subsample"))
        model.set_params(n_estimators=3, bootstrap=True, oob_score=True, random_state=rng.integers(99))
        model.set_params(min_samples_leaf=pick(1, 4), ccp_alpha=pick(0.0, 0.01))
        model.fit(
            table, y, pick(None, weights, 1e-25**weights, weights * 1e290, np.arange(1, n_rows + 1) % 2)
        )
        assert_same(reloaded(model), model)
        assert_array_equal(reloaded(model, training_rows=False).predict(table), model.predict(table))


def test_a_chain_a_stump_and_a_sparse_fit(reloaded):
    row = np.arange(3000.0)
    chain = ff.DecisionTreeClassifier().fit(row[:, None], row % 2)
    assert chain.get_depth() > 2000
    wide = sparse.eye_array(60, 2**21, k=2**21 - 60, format="csr")  # Its columns do not fit a packed node.
    for model in chain, ff.DecisionTreeRegressor().fit([[1]], [2]), ff.DecisionTreeRegressor().fit(wide, Y):
        assert_same(reloaded(model), model)


@pytest.mark.parametrize("shape", [(300, 70), (20, 70)])
def test_linear_predictions_keep_their_last_bit(shape, reloaded):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    X[:, 0] = X[:, 1]
    for model in (
        linear.LinearRegression(),
        linear.Lasso(0.1),
        linear.RBFRegression(),
        linear.PolynomialRegression(1),
    ):
        assert_array_equal(reloaded(model.fit(X, y)).predict(X), model.predict(X))
    model = linear.BayesianRidge().fit(X, y[:, 0])
    for rows in X, X[:1]:
        assert_array_equal(
            reloaded(model).predict(rows, return_std=True), model.predict(rows, return_std=True)
        )


def test_plain_parameters_are_kept(reloaded):
    tree = ff.PrunedTreeClassifier(
        class_weight={False: 1, True: np.float32(2)},
        monotonic_cst={"size": 1},
        categorical_features=np.array([False, False, True, True]),
        min_impurity_decrease=np.inf,
        max_depth=np.int64(3),
        cv=[(np.arange(30), np.arange(30, 60))],
    )
    assert_same(reloaded(tree.fit(X, Y > 3)).get_params(), tree.get_params())
    curve = reloaded(
        linear.PolynomialRegression(range(1, 3), categorical_features=X.columns[2:]).fit(FULL, Y)
    )
    assert curve.degree == [1, 2] and list(curve.categorical_features) == ["colour", "grade"]


@pytest.mark.parametrize(
    ("model", "name", "stand_in"),
    [
        (ff.RandomForestRegressor(30, oob_score=mean_absolute_error), "oob_score", True),
        (ff.DecisionTreeRegressor(random_state=np.random.RandomState(0)), "random_state", None),
        (linear.RidgeCV(cv=KFold(3)), "cv", "loo"),
        (linear.RBFRegression(centers=FULL[:5]), "centers", None),
    ],
)
def test_other_parameters_are_only_pickled(model, name, stand_in, reloaded):
    with pytest.warns(UserWarning, match=f"{name}={stand_in!r} instead") as caught:
        loaded = reloaded(model.fit(FULL, Y))
    assert caught[0].filename == __file__
    assert getattr(loaded, name) == stand_in
    assert getattr(loaded, "oob_score_", None) == getattr(model, "oob_score_", None)
    assert_array_equal(loaded.predict(FULL), model.predict(FULL))
    assert type(getattr(pickle.loads(pickle.dumps(model)), name)) is type(getattr(model, name))


class Doubled(ff.RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


class Forgetful(ff.DecisionTreeRegressor):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "cache"}


def test_a_subclass_may_make_its_own_state():
    model = Forgetful().fit(X, Y)
    assert_same(copy.deepcopy(model), model)


def test_a_subclass_is_only_pickled(tmp_path):
    model = Doubled(3).fit(X, Y)
    model.note_ = {"by": Doubled}
    assert_same(copy.deepcopy(model).predict(X), model.predict(X))
    assert copy.deepcopy(model).note_ == model.note_
    with pytest.raises(TypeError, match="subclass Doubled"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize("model", [ff.RandomForestClassifier(max_depth="wrong"), linear.Lasso(alpha=-1)])
def test_an_unfitted_model_is_only_pickled(model, tmp_path):
    for twin in pickle.loads(pickle.dumps(model)), copy.copy(model), clone(model):
        assert vars(twin) == vars(model)
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model")


def test_no_file_is_written_that_would_not_open(tmp_path):
    tree, line = specimens.fitted("DecisionTreeRegressor").set_params(max_depth=0), specimens.fitted("Ridge")
    line.coef_ = line.coef_[:2]
    for model, words in (tree, "max_depth"), (line, "coef"):
        with pytest.raises(ValueError, match=words):
            model.save(tmp_path / "model")
        assert_same(copy.deepcopy(model), model)


def test_a_pickle_gains_parameters_that_are_newer():
    old = specimens.fitted("Ridge").__getstate__()
    del old["others"]["standardize"]
    model = object.__new__(linear.Ridge)
    model.__setstate__(old)
    assert model.standardize is False
    with pytest.raises(ValueError, match="version 99"):
        model.__setstate__(old | {"version": 99})


def test_a_forest_is_a_few_arrays_and_no_larger_than_in_memory(tmp_path):
    forest = ff.RandomForestRegressor(200, random_state=0).fit(X, Y)
    arrays = [
        value
        for tree in fitted_model(forest).trees
        for value in vars(tree).values()
        if hasattr(value, "nbytes")
    ]
    room = (
        sum(array.nbytes for array in arrays) + 41 * 200 + 6000
    )  # For each tree its sizes, seed and criterion.
    room += 2000  # The four arrays of counts for drift.
    for name in "first", "second":
        forest.save(tmp_path / name)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (tmp_path / "first").stat().st_size < room and len(pickle.dumps(forest)) < room
    with zipfile.ZipFile(tmp_path / "first") as archive, np.load(tmp_path / "first") as arrays:
        assert len(archive.namelist()) < 20
        assert_array_equal(arrays["fitted/trees/sizes"][:, 0], [tree.tree_.node_count for tree in forest])
