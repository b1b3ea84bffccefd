import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import estimator_checks

from fastforest import _intake
from fastforest._intake import read_groups, read_labels, read_numbers, read_weights

VECTORS = [
    list,
    np.array,
    pd.Series,
    pd.Categorical,
    pd.array,
    pl.Series,
    pa.array,
    lambda v: pa.chunked_array([v]),
]


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize("labels", [["b", "a", "b"], [7, -2, 7], [True, False, True], [3.0, 1.0, 3.0]])
def test_labels_and_groups_of_any_type(vector, labels):
    (classes,), codes = read_labels(vector(labels), 3, owner="Model")
    assert classes.tolist() == labels[1:] and type(classes.tolist()[0]) is type(labels[0])
    assert codes.dtype == np.int32 and codes.tolist() == [[1], [0], [1]]
    groups, n_groups = read_groups(vector(labels), 3)
    assert (groups.tolist(), n_groups) == ([1, 0, 1], 2)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i8", "u8", "f2", ">i4", "M8[D]", "S4"])
def test_labels_match_numpy(dtype):
    y = np.random.default_rng(0).integers(-128, 128, 3000).astype(dtype)
    (classes,), codes = read_labels(y, len(y), owner="Model")
    assert_array_equal(classes, np.unique(y), strict=True)
    assert_array_equal(classes[codes[:, 0]], y)


def test_enum_labels_stay_themselves():
    Colour = enum.IntEnum("Colour", "RED BLUE")
    assert read_labels(pd.Series(list(Colour), dtype=object), 2, owner="Model")[0][0].tolist() == list(Colour)


def test_several_outputs():
    classes, codes = read_labels(pd.DataFrame({"a": ["y", "x"], "b": [1, 5]}), 2, owner="Model")
    assert [labels.tolist() for labels in classes] == [["x", "y"], [1, 5]]
    assert codes.tolist() == [[1, 0], [0, 1]]
    numbers = read_numbers(pl.DataFrame({"a": [1, 2], "b": [0.1, 0.2]}), 2, owner="Model")
    assert numbers.flags.c_contiguous and numbers.tolist() == [[1, 0.1], [2, 0.2]]


@pytest.mark.parametrize(
    ("read", "y", "message"),
    [
        (read_labels, [0, 0.5], "continuous.*row 1"),
        (read_labels, [0, np.inf], "infinity.*row 1"),
        (read_labels, ["a", None], "NaN.*row 1"),
        (read_labels, ["a", np.nan], "NaN.*row 1"),
        (read_labels, ["a", 1], "Unknown label type.*int and str"),
        (read_labels, pd.Series([[1], [2]]), "Unknown label type.*list"),
        (read_numbers, [0, np.nan], "NaN.*row 1"),
        (read_numbers, [0, -np.inf], "infinity.*row 1"),
        (read_numbers, [0, -1e151], "row 1; the limit"),
        (read_numbers, [0, "a"], "row 1 is 'a'"),
        (read_numbers, [0, 1, 2], "X has 2 rows and y has 3"),
        (read_numbers, np.ones((2, 0)), "y has shape"),
        (read_numbers, None, "requires y"),
    ],
)
def test_bad_targets(read, y, message):
    with pytest.raises(ValueError, match=message):
        read(y, 2, owner="Model")


def test_too_many_classes():
    with pytest.warns(UserWarning, match="use a regressor"):
        read_labels(np.arange(10_000), 10_000, owner="Model")
    with pytest.raises(ValueError, match="10,001 classes"):
        read_labels(np.arange(10_001), 10_001, owner="Model")


def test_weights():
    weights = np.array([0.0, 2.0])
    assert read_weights(None, 2) is None
    assert read_weights(3, 2).tolist() == [3, 3]
    assert read_weights(weights, 2).tolist() == [0, 2]
    assert not np.shares_memory(read_weights(weights, 2), weights)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "row 1"),
        ([1, None], "row 1"),
        ([1, np.inf], "row 1"),
        ([0, 0], "zero"),
        ([[1], [1]], "shape"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        read_weights(weights, 2)


def test_missing_group():
    with pytest.raises(ValueError, match=r"groups.*row 1"):
        read_groups(["a", None], 2)


class FirstClass(ClassifierMixin, BaseEstimator):
    """The intake and nothing else."""

    def fit(self, X, y, sample_weight=None):
        schema, matrix = _intake.learn_table(X, owner="FirstClass")
        (self.classes_, *_), _ = read_labels(y, matrix.shape[0], owner="FirstClass")
        read_weights(sample_weight, matrix.shape[0])
        _intake.record_schema(self, schema)
        return self

    def predict(self, X):
        return self.classes_[:1].repeat(_intake.read_table(X, self._schema, owner="FirstClass").shape[0])


@pytest.mark.parametrize(
    "check",
    [
        "all_zero_sample_weights_error",
        "classifier_data_not_an_array",
        "classifiers_regression_target",
        "complex_data",
        "dataframe_column_names_consistency",
        "dtype_object",
        "estimators_dtypes",
        "estimators_empty_data_messages",
        "fit1d",
        "fit2d_predict1d",
        "n_features_in_after_fitting",
        "requires_y_none",
        "sample_weights_not_an_array",
        "sample_weights_pandas_series",
        "sample_weights_shape",
        "supervised_y_no_nan",
    ],
)
def test_scikit_learn_accepts_the_errors(check):
    if check == "all_zero_sample_weights_error" and not hasattr(estimator_checks, f"check_{check}"):
        pytest.skip("this scikit-learn is older than the check")
    getattr(estimator_checks, f"check_{check}")("FirstClass", FirstClass())
