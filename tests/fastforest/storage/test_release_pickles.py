"""The pickles of release 0.1 open, and new ones will outlive a move of modules."""

import gzip
import pickle
import pickletools

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastforest import inspection
from tests.fastforest.storage import release_pickles, specimens
from tests.fastforest.storage.release_pickles import saved


@pytest.fixture(scope="module")
def opened():
    return pickle.loads(gzip.decompress(release_pickles.PATH.read_bytes()))


def assert_same_answers(found, expected):
    answers = specimens.answers(found)
    for key, value in specimens.answers(expected).items():
        assert_array_equal(answers[key], value, err_msg=key)


@pytest.mark.parametrize("name", release_pickles.NAMES)
def test_every_estimator_opens(opened, name):
    assert type(opened[name]) is type(saved(name))
    assert_same_answers(opened[name], saved(name))


@pytest.mark.parametrize("subclass", release_pickles.SUBCLASSES)
def test_a_subclass_that_made_its_own_state_opens(opened, subclass):
    assert_same_answers(opened[subclass.__name__], saved(subclass.__bases__[1].__name__))


def test_results_of_inspection_open(opened):
    X = specimens.training("RandomForestClassifier")["X"]
    assert_array_equal(opened["neighbors"].kneighbors(X).indices, opened["nearest"].indices)
    shapley = opened["shapley"]
    total = shapley.base_values + shapley.values.sum(axis=1)
    assert_allclose(total, saved("RandomForestClassifier").predict_proba(X[:3]), atol=1e-12)
    assert isinstance(opened["selection"], inspection.Selection)
    assert opened["tuning"].best_estimator.predict(X).shape == (40,)


def test_the_arrays_of_a_tree_open(opened):
    found, expected = opened["tree_"], saved("DecisionTreeRegressor").tree_
    assert_array_equal(found.value, expected.value)
    assert_array_equal(found.compute_feature_importances(), expected.compute_feature_importances())


@pytest.mark.parametrize("name", release_pickles.NAMES)
def test_a_new_pickle_names_no_private_module(name):
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(saved(name))) if isinstance(word, str)]
    assert {word for word in words if word.startswith("fastforest")} <= {"fastforest", "fastforest.linear"}
