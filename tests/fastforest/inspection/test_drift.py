"""Drift is quiet on rows like the training rows, and names the columns that changed."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastforest as ff
from fastforest import linear
from fastforest._estimators.any_model import Subject
from fastforest._intake.baseline import measure_baseline
from fastforest.inspection import drift
from tests.fastforest.storage import specimens
from tests.fastforest.storage.private_table import contents_of
from tests.fastforest.storage.test_damage import packed, unpack

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like an ID")


def table(n_rows, seed):
    random = np.random.default_rng(seed)
    shops = pd.Categorical.from_codes(random.integers(300, size=n_rows), [f"s{i:03}" for i in range(300)])
    return pd.DataFrame(
        {
            "height": random.normal(170, 10, n_rows),
            "pay": np.where(random.random(n_rows) < 0.1, np.nan, random.lognormal(8, 2, n_rows)),
            "gain": (random.random(n_rows) < 0.05) * random.exponential(size=n_rows),
            "dose": random.choice([0.1, 0.7], n_rows),
            "town": pd.Categorical.from_codes(random.integers(-1, 3, n_rows), ["Ayr", "Bath", "Cork"]),
            "size": pd.Categorical.from_codes(random.integers(2, size=n_rows), ["S", "M"], ordered=True),
            "shop": shops,
        }
    )


def fitted(X, seed=0):
    y = np.random.default_rng(0).normal(size=X.shape[0])
    return ff.ExtraTreesRegressor(2, max_depth=4, random_state=seed).fit(X, y)


def named(found):
    return [name for name, has_drifted in zip(found.feature_names, found.drifted, strict=True) if has_drifted]


def reloaded(model, folder):
    model.save(folder / "model.ff")
    return ff.load(folder / "model.ff")


OLD, NEW = table(5000, 0), table(2000, 1)


@pytest.mark.parametrize("n_old", [5, 60, 5000])
def test_like_rows_are_quiet_in_batches_of_any_size(n_old, tmp_path):
    many = table(30_000, 99)
    for seed in range(4):
        model = fitted(table(n_old, seed))
        for each in model, reloaded(model, tmp_path):
            assert [named(drift(each, many[-size:])) for size in (1, 2, 10, 300, 30_000)] == [[]] * 5


def test_a_million_rows_are_quiet_after_a_sorted_and_periodic_table():
    random = np.random.default_rng(0)
    old = np.column_stack([np.sort(random.normal(size=10_240)), np.arange(10_240) % 10])
    new = np.column_stack([random.normal(size=10**6), random.integers(10, size=10**6)])
    found = drift(fitted(old), new)
    assert not found.drifted.any() and found.psi.max() < 0.05 and found.unseen.max() < 0.005


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("height", lambda x: x / 2.54),
        ("height", lambda x: x + 5),
        ("pay", lambda x: x * 100),
        ("pay", lambda x: x.fillna(0)),
        ("gain", lambda x: x * 1000),
        ("gain", lambda x: x / 1000),
        ("dose", lambda x: x.where(x.index % 10 > 0)),
        ("dose", lambda x: x.where(x.index % 10 > 0, np.inf)),
        ("town", lambda x: x.str.upper()),
        ("town", lambda x: x.cat.rename_categories({"Ayr": "Air"})),
        ("size", lambda x: x.cat.rename_categories({"M": "Medium"})),
        ("shop", lambda x: x.str.replace("s", "shop ")),
        ("shop", lambda x: x.where(x.index % 10 > 0, "s007")),
    ],
)
def test_the_column_that_changed_is_named(column, change):
    assert named(drift(fitted(OLD), NEW.assign(**{column: change(NEW[column])}))) == [column]


def test_padding_and_the_type_of_floats_are_no_drift():
    assert not drift(
        fitted(OLD), NEW.astype({"dose": "f4"}).assign(town=NEW["town"].str.ljust(6))
    ).drifted.any()


def test_the_figures_follow_their_definitions():
    old = pd.DataFrame({"level": ["a"] * 60 + ["b"] * 30 + [None] * 10, "number": [0.0] * 70 + [1.0] * 30})
    new = pd.DataFrame({"level": [*"aaabbbbc", None, None], "number": [0, 0, 0, 0, 1, 1, 1, 2, -1, np.nan]})
    found = drift(fitted(old), new)
    shares = [
        ([0.6, 0.3, 0.1, 1e-4], [0.3, 0.4, 0.2, 0.1]),
        ([0.7, 0.3, *[1e-4] * 3], [0.4, 0.3, *[0.1] * 3]),
    ]
    assert_allclose(found.psi, [np.subtract(q, p) @ np.log(np.divide(q, p)) for p, q in shares])
    assert_allclose(
        [found.unseen, found.missing, found.missing_in_training], [[0.1, 0.2], [0.2, 0.1], [0.1, 0]]
    )
    assert found.to_frame().set_index("feature").loc["number", "unseen"] == pytest.approx(0.2)
    assert_allclose(drift(fitted(old), old).psi, 0, atol=1e-12)


def test_the_counts_are_those_of_plain_comparisons():
    X = np.random.default_rng(0).standard_cauchy((200, 400)).round(1).astype(np.float32)
    X[:50, 0], X[:195, 1], X[:, 2], X[:20, 3] = np.nan, np.nan, -0.0, -np.inf
    baseline = measure_baseline(X, {})
    values, edges = X.clip(-1e37, 1e37)[:, :, None], baseline.edges
    is_first = np.diff(edges, prepend=-np.inf) > 0
    assert_array_equal(baseline.below[:, :-1:2][is_first], (values < edges).sum(axis=0)[is_first])
    assert_array_equal(baseline.below[:, 1::2], (values <= edges).sum(axis=0))
    assert not baseline.below[:, 0].any()
    assert_array_equal(baseline.below[:, -2], (~np.isnan(X)).sum(axis=0))


@pytest.mark.parametrize("n_rows", [1, 9, 300])
def test_a_file_holds_no_value_of_a_row(n_rows, tmp_path):
    X = np.random.default_rng(0).lognormal(size=(n_rows, 3))
    linear.Ridge().fit(X, np.arange(n_rows)).save(tmp_path / "model.ff")
    for array in contents_of(tmp_path / "model.ff")[1]:
        assert not np.isin(array.astype(np.float32), X.astype(np.float32)).any()


def test_new_ids_are_no_drift_and_are_not_kept(tmp_path):
    old, new = (
        X.assign(email=[f"{i}@{tag}.example" for i in X.index]) for tag, X in (("a", OLD), ("b", NEW))
    )
    model = ff.RandomForestRegressor(2, max_depth=3, random_state=0).fit(old, old["height"])
    for each in model, reloaded(model, tmp_path):
        found = drift(each, new)
        assert found.unseen[-1] == 1 and not found.drifted.any()
    assert b"example" not in (tmp_path / "model.ff").read_bytes()


@pytest.mark.parametrize("name", specimens.NAMES)
def test_every_kind_of_model_gives_one_answer_by_every_route(name, tmp_path):
    model, X = specimens.fitted(name), specimens.training(name)["X"]
    found = drift(model, changed := X.assign(size=X["size"] + 100))
    assert named(found) == ["size"]
    for twin in reloaded(model, tmp_path), pickle.loads(pickle.dumps(model)):
        assert drift(twin, changed).to_frame().equals(found.to_frame())


def test_a_dataset_gives_what_its_table_does(tmp_path):
    changed = NEW.assign(town=NEW["town"].str.replace("Ayr", "Zug"), height=NEW["height"] / 100)
    old, new = (
        ff.Dataset.build(X.assign(y=X.index % 7), "y", tmp_path / f"{len(X)}.ffd") for X in (OLD, changed)
    )
    expected = drift(fitted(OLD), changed).to_frame()
    model = ff.RandomForestRegressor(2, max_depth=2, n_jobs=2).fit(old)
    assert drift(model, changed).to_frame().equals(expected)
    assert drift(model, new).to_frame().equals(expected)
    with pytest.raises(ValueError, match="'town' of the dataset has another type"):
        drift(fitted(OLD.assign(town=1)), new)


def test_sparse_tables():
    X = sparse.random_array((400, 1500), density=0.002, rng=0).tolil()
    X[:, 7] = np.arange(400)[:, None]
    narrow = X[:, :20].tocsr()
    expected = drift(linear.Ridge().fit(narrow.toarray(), np.arange(400)), 9 * narrow.toarray())
    assert (
        drift(linear.Ridge().fit(narrow, np.arange(400)), 9 * narrow).to_frame().equals(expected.to_frame())
    )
    found = drift(linear.Ridge().fit(X.tocsc(), np.arange(400)), 9 * X.tocsr())
    assert named(found) == ["x7"] and np.isnan(found.psi).sum() == 1499


def test_a_merge_keeps_the_summary_of_one_table_only(tmp_path):
    parts = [fitted(OLD, seed) for seed in (0, 1)]
    assert drift(ff.merge(parts), NEW).to_frame().equals(drift(parts[0], NEW).to_frame())
    merged = ff.merge([reloaded(part, tmp_path) for part in parts])
    assert not drift(reloaded(merged, tmp_path), NEW).drifted.any()
    with pytest.raises(ValueError, match="different tables"):
        drift(ff.merge([parts[0], fitted(NEW)]), NEW)


@pytest.mark.parametrize("version", ["version1", "version2"])
def test_an_old_model_says_what_it_lacks(version):
    model, given = (
        ff.load(specimens.HERE / version / "RandomForestRegressor.ff"),
        specimens.training("RandomForestRegressor"),
    )
    with pytest.raises(ValueError, match=r"0\.1 and 0\.2 have none"):
        drift(model, given["X"])
    assert not drift(model.restore_training_rows(**given), given["X"]).drifted.any()


@pytest.mark.parametrize("key", ["columns", "edges", "below", "levels"])
def test_damaged_counts_are_refused(key, tmp_path):
    assert Subject.of(reloaded(fitted(OLD), tmp_path)).schema.baseline.n_rows == len(OLD)
    document, arrays = unpack("model", tmp_path)
    arrays[f"fitted/columns/baseline/{key}.npy"].flat[0] = 9999
    (tmp_path / "model.ff").write_bytes(packed(document, arrays))
    with pytest.raises(ValueError, match=r"baseline|edges"):
        ff.load(tmp_path / "model.ff")


@pytest.mark.parametrize("name", ["adult", "ames", "heart", "penguins", "spam", "titanic"])
def test_held_out_rows_of_public_tables_are_quiet(name, read_table):
    X = read_table(name)[0].sample(frac=1, random_state=0)
    model, held_out = fitted(X[::2]), X[1::2]
    assert [named(drift(model, held_out[:size])) for size in (1, 30, None)] == [[]] * 3
