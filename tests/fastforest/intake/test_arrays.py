import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastforest._intake import Schema, learn_table, limits, read_table, record_schema

GRID = np.arange(12).reshape(4, 3)


def learn(X, categorical_features="auto"):
    return learn_table(X, categorical_features, owner="Model")


def read(X, schema):
    return read_table(X, schema, owner="Model")


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i2", "f2", "f4", ">f4", "i4", "u4", "i8", "u8", ">f8", "g", "O"]
)
@pytest.mark.parametrize("arrange", [np.asarray, np.asfortranarray, lambda X: X[::-2, ::2], np.ma.array])
def test_any_dtype_and_layout(dtype, arrange):
    X = arrange(GRID.astype(dtype))
    schema, learnt = learn(X)
    for matrix in (learnt, read(X, schema)):
        assert type(matrix) is np.ndarray and matrix.flags.c_contiguous
        assert matrix.dtype == (np.float32 if dtype in ("?", "u1", "i2", "f2", "f4", ">f4") else np.float64)
        assert_array_equal(matrix, X)


def test_mapped_floats_are_not_copied(tmp_path):
    np.save(tmp_path / "X.npy", GRID / 2)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    schema, matrix = learn(X)
    assert type(matrix) is np.ndarray and np.shares_memory(matrix, X)
    assert read(matrix, schema) is matrix


def test_unaligned_floats_are_copied():
    X = np.zeros(49, np.uint8)[1:].view(np.float64).reshape(2, 3)
    assert not X.flags.aligned and read(X, Schema(3)).flags.aligned


def test_missing_and_infinite_values():
    assert_array_equal(learn(np.ma.array([[1, 2**60 + 1]], mask=[[0, 1]]))[1], [[1, np.nan]])
    assert_array_equal(learn([[None, np.inf], [1, np.nan]])[1], [[np.nan, np.inf], [1, np.nan]])


@pytest.mark.parametrize(
    "X",
    [
        np.array([[0, 2**53 + 1]]),
        np.array([[0, 2**63 - 1]]),
        np.array([[0, 2**64 - 1]], np.uint64),
        [[0.5, 2**53 + 1]],
        [[0, 0.5], [0, 2**53 + 1]],
        [[0, 10**400]],
        sparse.csc_array(np.array([[0, 2**53 + 1]])),
    ],
)
def test_nothing_is_rounded(X):
    with pytest.raises(ValueError, match=r"'x1'.*cannot hold exactly"):
        learn(X)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is float64 here")
@pytest.mark.parametrize("dtype", [np.longdouble, object])
def test_long_doubles_are_not_rounded(dtype):
    with pytest.raises(ValueError, match=r"'x0'.*cannot hold exactly"):
        learn(np.array([[np.longdouble(1) / 3]], dtype))


def test_large_integers_pass_when_exact_or_when_levels():
    assert learn(np.array([[2**60, -(2**63)]]))[1].tolist() == [[2**60, -(2**63)]]
    schema, matrix = learn(np.array([[2**60 + 1], [2**60 + 2]]), [0])
    assert matrix.tolist() == [[0], [1]]
    assert read(np.array([[2.0**60]]), schema).tolist() == [[-1]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (np.ones((2, 2, 2)), "3D"),
        (None, "2D table"),
        (np.ones((0, 3)), r"0 sample\(s\)"),
        (np.ones((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is required"),
        (GRID * 1j, "Complex data not supported"),
        (sparse.csr_array(GRID * 1j), "Complex data not supported"),
        ([[1, 2], [3]], "same length"),
        ([[1, "a"]], "'x1' holds text"),
        ([[1, {}]], "'x1' holds dict"),
        (np.broadcast_to(0.0, (limits.MAX_ROWS + 1, 1)), "rows; the limit"),
        (np.broadcast_to(0.0, (1, limits.MAX_COLUMNS + 1)), "columns; the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables(X, message):
    with pytest.raises(ValueError, match=message):
        learn(X)


def test_wrong_column_count():
    with pytest.raises(ValueError, match="X has 3 features, but Model is expecting 2 features as input"):
        read(GRID / 2, Schema(2))


@pytest.mark.parametrize("choice", [[1], np.array([1]), [False, True]])
def test_categories_of_an_array(choice):
    schema, matrix = learn([[0.5, "b"], [1.5, "a"], [2.5, None]], choice)
    assert schema.levels[1].tolist() == ["a", "b"]
    assert_array_equal(matrix, [[0.5, 1], [1.5, 0], [2.5, np.nan]])


@pytest.mark.parametrize("choice", ["all", 1, [3], [-1], [0.5], ["a"], [True], [0, True]])
def test_bad_choice_of_categories(choice):
    with pytest.raises(ValueError, match="categorical_features"):
        learn(GRID, choice)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 3)
    with pytest.raises(ValueError, match="'x0' has 4 levels; the limit is 3"):
        learn(GRID, [0])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
def test_sparse_formats(layout, container):
    _, matrix = learn(container(GRID.astype(np.uint8)).asformat(layout))
    assert type(matrix) is (sparse.csc_array if layout == "csc" else sparse.csr_array)
    assert matrix.dtype == np.float32
    assert_array_equal(matrix.toarray(), GRID)


@pytest.mark.parametrize("width", [np.int32, np.int64])
def test_sparse_is_made_canonical_in_a_copy(width):
    X = sparse.csr_array(([1.0, 2, 4], np.array([2, 0, 2], width), np.array([0, 3], width)), shape=(1, 3))
    X.has_canonical_format = True
    _, matrix = learn(X)
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 2], [2, 5])
    assert (X.indices.tolist(), X.data.tolist()) == ([2, 0, 2], [1, 2, 4])


@pytest.mark.parametrize(
    ("layout", "part", "value"),
    [("csr", "indices", 3), ("csc", "indices", -1), ("csr", "indptr", 99), ("coo", "row", 4)],
)
def test_damaged_sparse(layout, part, value):
    X = sparse.csr_array(GRID).asformat(layout)
    getattr(X, part)[1] = value
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        learn(X)


def test_sparse_has_no_categories():
    with pytest.raises(ValueError, match="cannot be used with sparse"):
        learn(sparse.csr_array(GRID), [0])
    with pytest.raises(ValueError, match=r"cannot be sparse.*'x2'"):
        read(sparse.csr_array(GRID), learn(GRID, [2])[0])


def test_a_refit_forgets_names():
    model = SimpleNamespace()
    record_schema(model, Schema(1, ("a",)))
    assert model.feature_names_in_.dtype == object and model.feature_names_in_.tolist() == ["a"]
    record_schema(model, Schema(2))
    assert vars(model) == {"_schema": Schema(2), "n_features_in_": 2}


def test_arrays_import_no_frame_library(pytestconfig):
    code = (
        "import sys; from fastforest._intake import learn_table; learn_table([[1, None]], owner='');"
        "assert not {'pandas', 'polars'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath).returncode == 0
