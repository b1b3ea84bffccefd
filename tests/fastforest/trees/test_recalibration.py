import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastforest as ff
from fastforest import inspection


def numbers(n_rows, seed, noise=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return X, 2 * X[:, 0] + noise * random.normal(size=n_rows)


def classes(n_rows, seed, cut=0.0):
    X, y = numbers(n_rows, seed)
    return X, np.where(y > cut, "up", "down")


def coverage(forest, X, y):
    lower, upper = forest.predict_interval(X).T
    return ((lower <= y) & (y <= upper)).mean()


FORESTS = {
    "bags": lambda: ff.RandomForestRegressor(30, oob_score=True, random_state=0).fit(*numbers(600, 0)),
    "no bags": lambda: ff.ExtraTreesRegressor(20, random_state=0).fit(*numbers(600, 0)),
    "quantiles": lambda: ff.RandomForestQuantileRegressor(20, random_state=0).fit(*numbers(600, 0)),
    "merged": lambda: ff.merge(
        [ff.RandomForestRegressor(10, random_state=seed).fit(*numbers(300, seed)) for seed in (0, 5)]
    ),
}


@pytest.mark.parametrize("kind", FORESTS)
def test_intervals_cover_the_new_noise_by_every_route(kind, tmp_path):
    forest, later = FORESTS[kind](), numbers(4000, 2, noise=3)
    before = forest.predict(later[0])
    assert kind != "bags" or coverage(forest, *later) < 0.6
    assert forest.recalibrate(*numbers(3000, 1, noise=3)) is forest
    assert coverage(forest, *later) == pytest.approx(0.9, abs=0.02)
    assert_array_equal(forest.predict(later[0]), before)
    forest.save(tmp_path / "m.ff")
    forest.save(tmp_path / "rows.ff", training_rows=True)
    for each in ff.load(tmp_path / "m.ff"), ff.load(tmp_path / "rows.ff"), pickle.loads(pickle.dumps(forest)):
        assert_array_equal(each.predict_interval(later[0]), forest.predict_interval(later[0]))


def test_the_limit_is_that_of_split_conformal_prediction():
    recent = numbers(199, 1)
    assert coverage(FORESTS["no bags"]().recalibrate(*recent), *recent) * 199 in map(
        pytest.approx, (179, 180)
    )


def test_weights_say_whose_coverage_counts():
    (X, y), (noisy_X, noisy_y) = numbers(1500, 1), numbers(1500, 2, noise=4)
    forest = FORESTS["bags"]().recalibrate(
        np.vstack([X, noisy_X]), np.append(y, noisy_y), np.repeat([0, 1], 1500)
    )
    expected = FORESTS["bags"]().recalibrate(noisy_X, noisy_y)
    assert_array_equal(forest.predict_interval(X), expected.predict_interval(X))


@pytest.mark.parametrize("bootstrap", [False, True])
def test_probabilities_sets_and_thresholds_follow_the_new_rows(bootstrap, tmp_path):
    forest = ff.ExtraTreesClassifier(40, bootstrap=bootstrap, calibrated=True, random_state=0)
    forest.fit(*classes(600, 0)).recalibrate(*classes(3000, 1, cut=2)).save(tmp_path / "m.ff")
    X, y = classes(4000, 2, cut=2)
    assert forest.predict_proba(X)[:, 1].mean() == pytest.approx((y == "up").mean(), abs=0.015)
    assert forest.predict_proba(X, calibrated=False)[:, 1].mean() > 0.4
    assert forest.predict_set(X, by_class=True)[y == "down", 0].mean() == pytest.approx(0.93, abs=0.05)
    chosen, loaded = inspection.choose_threshold(forest, min_precision=0.7), ff.load(tmp_path / "m.ff")
    assert vars(inspection.choose_threshold(loaded, min_precision=0.7)) == vars(chosen)
    X, y = classes(3000, 1, cut=2)
    is_called = loaded.set_params(threshold=chosen.threshold).predict(X) == "up"
    assert (y[is_called] == "up").mean() == pytest.approx(chosen.precision)


@pytest.mark.parametrize(
    ("kind", "table"), [(ff.ExtraTreesRegressor, numbers), (ff.ExtraTreesClassifier, classes)]
)
def test_nothing_is_kept_for_each_row(kind, table, tmp_path):
    forest, sizes = kind(10, random_state=0).fit(*table(100, 0)), []
    for n_rows in 5000, 20_000:
        forest.recalibrate(*table(n_rows, 1)).save(tmp_path / "m.ff")
        with zipfile.ZipFile(tmp_path / "m.ff") as file:
            sizes.append((sum(entry.file_size for entry in file.infolist()), len(pickle.dumps(forest))))
    assert np.ptp(sizes, axis=0).max() < 1000


def test_a_fit_ends_it_and_restoring_the_rows_does_not():
    X, y = numbers(600, 0)
    forest = FORESTS["bags"]()
    first, second = forest.predict_interval(X), forest.recalibrate(*numbers(500, 1, 3)).predict_interval(X)
    assert_array_equal(forest.restore_training_rows(X, y).predict_interval(X), second)
    assert_array_equal(forest.fit(X, y).predict_interval(X), first)


def test_bad_rows_are_refused_and_change_nothing():
    forest = ff.RandomForestClassifier(30, calibrated=True, random_state=0).fit(*classes(200, 0))
    X, y = classes(50, 1)
    before = forest.predict_proba(X)
    for arguments, words in [
        (classes(200, 0), "its training table"),
        ((X[:9], y[:9]), "at least 10 rows"),
        ((X, np.where(y == "up", "UP", y)), "the class 'UP'"),
        ((X, y, y == "up"), "none of 'down'"),
        ((X, np.column_stack([y, y])), "2 output"),
        ((X, y[1:]), "Inconsistent"),
        ((X[:, :2], y), "features"),
    ]:
        with pytest.raises(ValueError, match=words):
            forest.recalibrate(*arguments)
    assert_array_equal(forest.predict_proba(X), before)
    with pytest.raises(ValueError, match="at least 3 trees"):
        ff.ExtraTreesClassifier(2).fit(X, y).recalibrate(*classes(50, 2))


def test_an_absent_class_keeps_the_others_in_their_places():
    (X, y), (recent, later) = numbers(600, 0), numbers(600, 1)
    forest = ff.ExtraTreesClassifier(20, calibrated=True, random_state=0).fit(X, np.digitize(y, [-1, 1]))
    with pytest.warns(UserWarning, match=r"no row of the classes \[0\]"):
        forest.recalibrate(recent, 1 + (later > 1))
    assert forest.predict_proba(recent).mean(axis=0) == pytest.approx(
        [0, (later <= 1).mean(), (later > 1).mean()], abs=0.01
    )
