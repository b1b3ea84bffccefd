"""A damaged file gives a ValueError or a valid model."""

import contextlib
import io
import json
import pickle
import struct
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest

import fastforest as ff
from fastforest._model.fitted import fitted_model
from fastforest.kernels.trees.nodes import PACKED, PAYLOAD_BASE, SPECIAL, SPLIT
from tests.fastforest.storage import specimens

# They have no decision_path.
PATHLESS = ff.AutoForestClassifier, ff.AutoForestRegressor, ff.CausalForest, ff.IsolationForest
FOLDER = specimens.HERE / "version1"
ROWS = {has_gaps: specimens.table(30, is_new=True, has_gaps=has_gaps)[0] for has_gaps in (False, True)}
ODD_NUMBERS = [0, 1, -1, 2, 3, 7, 255, 2**30, 2**31 - 1, -(2**31), 2**32, 2**63 - 1]
ODD_JSON = [*ODD_NUMBERS, 10**30, 0.5, None, True, "", "text", [], [[]], {}, {"$float": "nan"}, {"$x": 1}]


def unpack(name, folder=FOLDER):
    with np.load(folder / f"{name}.ff") as members:
        arrays = {f"{key}.npy": members[key] for key in members if key != "model.json"}
        return json.loads(members["model.json"]), arrays


def packed(document, arrays, compression=zipfile.ZIP_STORED):
    """A well-formed container, written by other code than the product's."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("model.json", document if isinstance(document, str) else json.dumps(document))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                member.write(array) if isinstance(array, bytes) else np.save(member, array)
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load_bytes(contents):
        (tmp_path / "model.ff").write_bytes(contents)
        return ff.load(tmp_path / "model.ff")

    return load_bytes


def assert_valid(model):
    """The trees are checked here in plain Python, and then everything that reaches a kernel is run."""
    is_linear = specimens.is_linear(model)
    for tree in (
        [] if is_linear else map(fitted_model(model).structure, range(len(fitted_model(model).trees)))
    ):
        inner = np.flatnonzero(tree.children_left >= 0)
        assert sorted([*tree.children_left[inner], *tree.children_right[inner]]) == [
            *range(1, tree.node_count)
        ]
        assert (tree.children_left[inner] > inner).all() and np.isfinite(
            tree.value[tree.children_left < 0]
        ).all()
        assert ((tree.feature[inner] >= 0) & (tree.feature[inner] < model.n_features_in_)).all()
        for node in np.flatnonzero(tree.is_categorical):
            assert set(tree.left_levels(node)) <= set(
                range(len(fitted_model(model).schema.levels[tree.feature[node]]))
            )
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):  # Of other columns, say.
        rows = ROWS[not is_linear]
        assert len(model.predict(rows)) == len(rows)
        if not is_linear:
            assert isinstance(model, PATHLESS) or model.decision_path(rows) is not None
            assert len(model.feature_importances_) == rows.shape[1]
        if hasattr(model, "causes_"):
            assert (np.diff(model.predict_cumulative_incidence(rows), prepend=0, append=1) >= 0).all()
        elif hasattr(model, "unique_times_"):
            assert (np.diff(model.predict_survival_function(rows), prepend=1) <= 0).all()
        elif hasattr(model, "effect_interval"):
            assert model.effect_interval(rows).shape == (len(rows), 2) and model.average_effect("overlap")
        elif hasattr(model, "oob_score_"):
            if fitted_model(model).bags.n_draws < 1000 and hasattr(model, "estimators_samples_"):
                assert len(model.estimators_samples_) == len(model)
            (model.predict_set if hasattr(model, "classes_") else model.predict_interval)(rows, 0.5)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RBFRegression"])
def test_damaged_bytes_are_refused_or_change_nothing(name, load):
    whole, rng = (FOLDER / f"{name}.ff").read_bytes(), np.random.default_rng(0)
    expected, n_refused = pickle.dumps(load(whole)), 0
    for trial in range(600):
        start, size = rng.integers(len(whole)), rng.choice([1, 1, 2, 8, 200])
        end = [start + size, start + size, start, len(whole)][trial % 4]  # Replace, remove, insert, or cut.
        try:
            model = load(whole[:start] + rng.bytes(size * (trial % 2 == 0)) + whole[end:])
        except ValueError as error:
            n_refused += "model.ff is not a valid fastforest model: " in str(error)
        else:
            assert pickle.dumps(model) == expected  # It hit a date, or the like.
    assert n_refused > 500


def damage_array(array, rng):
    way = rng.integers(10)
    if way == 0:
        return array[: rng.integers(len(array) + 1)]
    if way == 1:
        return rng.choice([np.ravel, np.transpose, np.atleast_3d, rng.permutation, np.size])(array)
    if way == 2:
        return np.zeros(
            array.shape, rng.choice(["?", "u1", "i4", "i8", "f4", "f8", "U2", "M8[s]", ">i8", "c16"])
        )
    array = array.copy(order="C")
    words = array.reshape(-1).view("i4" if array.itemsize % 4 == 0 else "i1")
    if len(words):
        place, change = rng.integers(len(words)), np.int64(1) << rng.integers(8 * words.itemsize)
        options = [
            words[place] ^ change,
            words[place] + rng.integers(-2, 3),
            rng.choice(words),
            rng.choice(ODD_NUMBERS),
        ]
        words[place] = options[way % 4].astype(words.dtype)
    return array


def damage_json(document, rng):
    places, sections = [], [document]
    for section in sections:
        for key in section if isinstance(section, dict) else range(len(section)):
            places.append((section, key))
            sections += [section[key]] * isinstance(section[key], dict | list)
    (section, key), (other, other_key) = (places[i] for i in rng.integers(len(places), size=2))
    way = rng.integers(5)
    if way == 0:
        del section[key]
    else:
        section[key] = json.loads(
            json.dumps(other[other_key] if way == 1 else ODD_JSON[rng.integers(len(ODD_JSON))])
        )


@pytest.mark.parametrize(
    ("name", "training_rows"),
    [
        *((name, True) for name in specimens.NAMES),
        *((name, False) for name in ("BaggedTreesClassifier", "RandomForestRegressor")),
    ],
)
def test_altered_contents_are_refused_or_valid(name, training_rows, load, tmp_path, n_trials=70, seed=0):
    folder = FOLDER if name in specimens.VERSION_1_NAMES and training_rows else tmp_path
    if folder == tmp_path:
        specimens.fitted(name).save(folder / f"{name}.ff", training_rows)
    rng, (whole, originals), n_refused = np.random.default_rng(seed), unpack(name, folder), 0
    shapers = [key for key in originals if key.endswith(("nodes.npy", "specials.npy", "sizes.npy"))]
    for trial in range(n_trials):
        document, arrays = json.loads(json.dumps(whole)), dict(originals)
        if trial % 3:
            key = rng.choice([*arrays, *shapers * 4])
            arrays[key] = damage_array(arrays[key], rng)
        else:
            damage_json(document, rng)
        try:
            model = load(packed(document, arrays))
        except ValueError:
            n_refused += 1
        else:
            assert_valid(model)
    assert 0 < n_refused < n_trials


def _first(mask):
    return int(np.flatnonzero(mask)[0])


@pytest.mark.parametrize(
    ("part", "field", "value", "words"),
    [
        ("plain", "tag", 4, "malformed node"),
        ("plain", "tag", 1, "do not form a tree"),  # Its own child.
        ("plain", "tag", 2**32 - 15, "do not form a tree"),
        ("plain", "threshold", np.nan, "does not suit"),
        ("leaf", "payload", PAYLOAD_BASE - 1, "values"),
        ("leaf", "payload", PAYLOAD_BASE + 1, "values"),
        ("special", "payload", PAYLOAD_BASE + 10**6, "special nodes"),
        ("category", "child", 0, "do not form a tree"),
        ("category", "child", -5, "do not form a tree"),
        ("category", "column", 4, "column that does not exist"),
        ("category", "column", -1, "column that does not exist"),
        ("category", "column", 0, "does not suit"),
        ("category", "threshold", 0.5, "does not suit"),
        ("category", "first_level", -1, "levels"),
        ("category", "end_level", 10**6, "levels"),
        ("category", "missing_right", 2, "malformed node"),
    ],
)
def test_each_fault_in_a_node_is_named(part, field, value, words, load):
    document, arrays = unpack("ExtraTreesRegressor")
    nodes, specials = (
        arrays["fitted/trees/nodes.npy"].view(PACKED),
        arrays["fitted/trees/specials.npy"].view(SPLIT),
    )
    records, mask = {
        "plain": (nodes, nodes["tag"] & 1),
        "leaf": (nodes, nodes["tag"] == 0),
        "special": (nodes, nodes["tag"] == SPECIAL),
        "category": (specials, np.isnan(specials["threshold"])),
    }[part]
    records[field][_first(mask)] = value
    with pytest.raises(ValueError, match=f"tree . .*{words}"):
        load(packed(document, arrays))


@pytest.mark.parametrize(
    ("member", "value"),
    [
        ("trees/levels", 3),
        ("trees/sizes", 2**62 + 1),
        ("trees/criteria", 0),
        ("trees/values", np.nan),
        ("trees/rows", 0),
        ("bags/units", 255),
        ("out_of_bag/targets", 3),
        ("out_of_bag/counts", -1),
    ],
)
def test_numbers_out_of_range(member, value, load):
    document, arrays = unpack("BaggedTreesClassifier")
    arrays[f"fitted/{member}.npy"].flat[0] = value
    with pytest.raises(ValueError, match=f"{member.split('/')[1][:7]}"):
        load(packed(document, arrays))


def test_files_that_are_not_ours(load, tmp_path):
    document, arrays = unpack("Ridge")
    marker = tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    for contents, words in [
        (b"", "empty"),
        (b"a,b\n1,2\n", "does not start as one"),
        (pickle.dumps(Touch()), "a pickle"),
        (packed(document, arrays)[:-30], "cut short"),
        (packed(document, dict.fromkeys(arrays, np.array([Touch()]))), "not an array of plain data"),
        (packed(document | {"estimator": "load"}, arrays), "unknown estimator 'load'"),
        (packed(document | {"parameters": {"speed": 1}}, arrays), "no parameter 'speed'"),
        (packed(document | {"format": "other"}, arrays), "another format"),
        (packed({"format": "fastforest", "version": 9, "written_by": "9.0"}, {}), "version 9.*9.0.*upgrade"),
        (packed(document, {}), "missing"),
        (packed("[" * 10**5, {}), "recursion|Expecting"),
    ]:
        with pytest.raises(ValueError, match=words):
            load(contents)
    assert not marker.exists()
    with pytest.raises(FileNotFoundError):
        ff.load(tmp_path / "absent")


def test_oversized_files_are_refused_before_memory_is_taken(load):
    document, arrays = unpack("Ridge")
    name, header = "fitted/attributes/coef.npy", io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)})
    lying_directory = bytearray(packed(document, arrays))
    struct.pack_into("<II", lying_directory, lying_directory.rfind(b"PK\1\2") + 20, 2**31, 2**31)
    repeats = document | {"parameters": {"alpha": [{"$array": name}] * 1000}}
    cases = [
        (packed(document, arrays | {name: np.zeros(10**6)}, zipfile.ZIP_DEFLATED), "compressed"),
        (packed(document, arrays | {name: header.getvalue()}), "not of its stated size"),
        (bytes(lying_directory), "claim more"),
        (packed(repeats, arrays | {name: np.zeros(10**4)}), "used twice"),
    ]
    tracemalloc.start()
    try:
        for contents, words in cases:
            with pytest.raises(ValueError, match=words):
                load(contents)
        assert tracemalloc.get_traced_memory()[1] < 2 * 10**6
    finally:
        tracemalloc.stop()
