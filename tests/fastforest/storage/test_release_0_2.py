"""The model files and pickles that release 0.2 wrote open whole, and answer as they did.

Beside the specimens, version2/ has three forests whose bags depend on classes or weights.
"""

import gzip
import json
import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest as ff
from fastforest import inspection
from tests.fastforest.storage import release_pickles, specimens

FOLDER = specimens.HERE / "version2"
NAMES = sorted(path.stem for path in FOLDER.glob("*.ff"))


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads(gzip.decompress((FOLDER / "everything.pickle.gz").read_bytes()))


def assert_answers_as_recorded(model, name):
    found = specimens.answers(model)
    for key, value in json.loads((FOLDER / f"{name}.json").read_text()).items():
        if found[key].dtype.kind == "f":
            assert_allclose(found[key], value, rtol=1e-9, atol=1e-12, err_msg=key)
        else:
            assert_array_equal(found[key], value, err_msg=key)


@pytest.mark.parametrize("name", NAMES)
def test_files_and_pickles_answer_as_they_did(pickled, name):
    assert_answers_as_recorded(ff.load(FOLDER / f"{name}.ff"), name)
    assert_answers_as_recorded(pickled[name], name)


@pytest.mark.parametrize("subclass", release_pickles.SUBCLASSES)
def test_a_subclass_that_made_its_own_state_opens(pickled, subclass):
    assert_answers_as_recorded(pickled[subclass.__name__], subclass.__bases__[1].__name__)


def test_results_of_inspection_open(pickled):
    X = specimens.training("RandomForestClassifier")["X"]
    assert_array_equal(pickled["neighbors"].kneighbors(X).indices, pickled["nearest"].indices)
    assert isinstance(pickled["selection"], inspection.Selection)
    assert pickled["tuning"].best_estimator.predict(X).shape == (40,)
