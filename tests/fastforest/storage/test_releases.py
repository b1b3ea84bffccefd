"""The model files and pickles that releases 0.2 and 0.3 wrote open whole, and answer as they did.

They are in version2/ and version3/. Beside the specimens, each has some forests with other options.
"""

import gzip
import json
import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastforest as ff
from fastforest import inspection
from tests.fastforest.storage import release_pickles, specimens

VERSIONS = "version2", "version3"
FILES = [
    (version, path.stem) for version in VERSIONS for path in sorted((specimens.HERE / version).glob("*.ff"))
]


@pytest.fixture(scope="module")
def pickles():
    paths = {version: specimens.HERE / version / "everything.pickle.gz" for version in VERSIONS}
    return {version: pickle.loads(gzip.decompress(path.read_bytes())) for version, path in paths.items()}


def assert_answers_as_recorded(model, version, name):
    found = specimens.answers(model)
    for key, value in json.loads((specimens.HERE / version / f"{name}.json").read_text()).items():
        if found[key].dtype.kind == "f":
            assert_allclose(found[key], value, rtol=1e-9, atol=1e-12, err_msg=key)
        else:
            assert_array_equal(found[key], value, err_msg=key)


@pytest.mark.parametrize(("version", "name"), FILES)
def test_files_and_pickles_answer_as_they_did(pickles, version, name):
    assert_answers_as_recorded(ff.load(specimens.HERE / version / f"{name}.ff"), version, name)
    assert_answers_as_recorded(pickles[version][name], version, name)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("subclass", release_pickles.SUBCLASSES)
def test_a_subclass_that_made_its_own_state_opens(pickles, version, subclass):
    assert_answers_as_recorded(pickles[version][subclass.__name__], version, subclass.__bases__[1].__name__)


@pytest.mark.parametrize("version", VERSIONS)
def test_results_of_inspection_open(pickles, version):
    pickled = pickles[version]
    X = specimens.training("RandomForestClassifier")["X"]
    assert_array_equal(pickled["neighbors"].kneighbors(X).indices, pickled["nearest"].indices)
    assert isinstance(pickled["selection"], inspection.Selection)
    assert pickled["tuning"].best_estimator.predict(X).shape == (40,)
