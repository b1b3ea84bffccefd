import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastforest import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor, merge
from fastforest._estimators.base import read_training
from fastforest._model.fitted import fitted_model
from fastforest._model.out_of_bag import OutOfBag
from fastforest._oob.sums import measure_out_of_bag
from fastforest._oob.widths import Widths


def uneven(n_rows, seed):
    """The noise is five times as large where the second column is above a half."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    return X, 3 * X[:, 0] + rng.normal(size=n_rows) * np.where(X[:, 1] > 0.5, 2, 0.4)


def classes(n_rows, seed):
    X, y = uneven(n_rows, seed)
    return X, np.digitize(y, [0, 1, 2, 3])


def regressor(n_trees=100, **options):
    return RandomForestRegressor(n_trees, **{"oob_score": True, "random_state": 0} | options)


def classifier(n_trees=100, **options):
    return RandomForestClassifier(n_trees, **{"oob_score": True, "random_state": 0} | options)


def holds(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def widths(bounds):
    return bounds[..., 1] - bounds[..., 0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples_leaf": 30},
        {"criterion": "absolute_error", "min_samples_leaf": 30},
        {"replace": False},
    ],
    ids=str,
)
def test_intervals_cover_and_follow_the_noise(options):
    forest, (X, y) = regressor(**options).fit(*uneven(3000, 0)), uneven(5000, 1)
    bounds, is_noisy = forest.predict_interval(X), X[:, 1] > 0.5
    assert holds(bounds, y).mean() == pytest.approx(0.9, abs=0.025)
    assert holds(bounds, y)[is_noisy].mean() > 0.82
    assert widths(bounds)[is_noisy].mean() > 2.2 * widths(bounds)[~is_noisy].mean()
    np.testing.assert_allclose(bounds.mean(axis=1), forest.predict(X), atol=1e-12)
    narrow = forest.predict_interval(X, coverage=0.5)
    assert holds(narrow, y).mean() == pytest.approx(0.5, abs=0.04)
    assert (widths(narrow) < widths(bounds)).all()


def test_even_noise_gets_even_widths():
    X, noise = uneven(3000, 0)[0], np.random.default_rng(1).normal(size=3000)
    found = widths(regressor().fit(X, X[:, 0] + noise).predict_interval(uneven(500, 2)[0]))
    np.testing.assert_allclose(np.quantile(found, [0.1, 0.9]), 2 * 1.645, rtol=0.15)


def test_counts_get_wider_intervals_as_they_grow():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    y = rng.poisson(2 + 50 * X[:, 0])
    bounds = (
        regressor(50, criterion="poisson", min_samples_leaf=20, max_features=2)
        .fit(X[:2000], y[:2000])
        .predict_interval(X)
    )
    assert holds(bounds, y)[2000:].mean() == pytest.approx(0.9, abs=0.03)
    assert widths(bounds)[X[:, 0] > 0.8].mean() > 1.5 * widths(bounds)[X[:, 0] < 0.2].mean()


def test_the_record_is_what_each_rows_out_of_bag_trees_say():
    X, y = uneven(150, 0)
    forest = regressor(140).fit(X, y)  # More trees than are walked at once.
    is_in = np.array([np.isin(np.arange(150), rows) for rows in forest.estimators_samples_])
    values = np.ma.array([tree.predict(X) for tree in forest], mask=is_in)
    noise = np.ma.array([tree.tree_.impurity[tree.apply(X)] for tree in forest], mask=is_in)
    record = fitted_model(forest).out_of_bag
    np.testing.assert_array_equal(record.counts, (~is_in).sum(axis=0))
    np.testing.assert_allclose(record.means[:, 0], values.mean(axis=0))
    np.testing.assert_allclose(record.spreads[:, 0], values.var(axis=0))
    np.testing.assert_allclose(record.noise[:, 0], noise.mean(axis=0))


@pytest.mark.filterwarnings("ignore:.*in every bag")
def test_pooled_records_are_those_of_all_the_trees():
    X, y = uneven(100, 0)
    parts = [regressor(n_trees, random_state=n_trees).fit(X, y) for n_trees in (2, 20)]
    whole = measure_out_of_bag(fitted_model(merge(parts)), read_training(parts[0], X, y))
    pooled = OutOfBag.pool([fitted_model(part).out_of_bag for part in parts])
    for name in "means", "counts", "spreads", "noise":
        np.testing.assert_allclose(getattr(pooled, name), getattr(whole, name), atol=1e-12, err_msg=name)


def test_no_rows_own_error_sets_its_width():
    rng = np.random.default_rng(0)
    scales, errors = rng.random((2, 1000))
    before = Widths(scales, errors).of_training_rows
    for row in range(10):
        after = Widths(scales, errors + 100 * (np.arange(1000) == row)).of_training_rows
        assert after[row] == before[row]
        assert errors[row] > 0.8 or (after != before).any()
    X, y = uneven(200, 0)
    first, second = (
        fitted_model(regressor(30).fit(X, np.r_[target, y[1:]])).out_of_bag for target in (0, 1000)
    )
    assert (first.spreads[0], first.noise[0]) == (second.spreads[0], second.noise[0])


@pytest.mark.parametrize(("factor", "offset"), [(2.0**-40, 0), (2.0**400, 0), (1, 2.0**30)])
def test_widths_follow_the_units_of_y(factor, offset):
    X, y = uneven(500, 0)
    y = np.round(y * 64) / 64
    expected = widths(regressor(30).fit(X, y).predict_interval(X))
    found = widths(regressor(30).fit(X, y * factor + offset).predict_interval(X))
    np.testing.assert_allclose(found / factor, expected, rtol=1e-3)


@pytest.mark.parametrize("n_rows", [50, 1000])
def test_a_constant_target_is_inside_its_interval(n_rows):
    X, _ = uneven(n_rows, 0)
    bounds = regressor().fit(X, np.full(n_rows, 0.1)).predict_interval(X)
    assert holds(bounds, 0.1).all()
    assert widths(bounds).max() < 1e-12


def test_each_output_has_its_own_intervals():
    (X, y), (X_new, y_new) = uneven(2000, 0), uneven(3000, 1)
    forest = regressor().fit(X, np.column_stack([y, y / 1000]))
    bounds = forest.predict_interval(X_new)
    assert bounds.shape == (3000, 2, 2)
    assert holds(bounds[:, 0], y_new).mean() == pytest.approx(0.9, abs=0.03)
    np.testing.assert_allclose(bounds[:, 1] * 1000, bounds[:, 0], atol=1e-6)


def test_jobs_sparsity_warm_starts_and_pickling_change_nothing():
    X, y = uneven(1500, 0)
    forest = regressor(60, n_jobs=1).fit(X, y)
    expected = forest.predict_interval(X)
    warm = regressor(30, warm_start=True).fit(X, y)
    assert (warm.predict_interval(X) != expected).any()
    for other in (
        regressor(60, n_jobs=2).fit(X, y),
        pickle.loads(pickle.dumps(forest)),
        warm.set_params(n_estimators=60).fit(X, y),
    ):
        np.testing.assert_array_equal(other.predict_interval(X), expected)
    np.testing.assert_array_equal(forest.predict_interval(sparse.csr_array(X)), expected)
    np.testing.assert_array_equal(forest.predict_interval(X[:1]), expected[:1])


def test_a_noisy_level_and_noisy_missing_values_get_wider_intervals():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(["a", "b", None], 1500), "x": rng.random(1500)})
    y = rng.normal(size=1500) * np.where(X["site"] == "a", 1, 6)
    new = pd.DataFrame({"site": ["a", "b", None], "x": 0.5})
    quiet, noisy, missing = widths(regressor(min_samples_leaf=20).fit(X, y).predict_interval(new))
    assert min(noisy, missing) > 3 * quiet


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("coverage", [0.3, 0.8, 0.9])
def test_sets_are_those_of_the_plain_rule(voting, coverage):
    (X, y), (X_new, y_new) = classes(3999, 0), classes(4000, 1)
    forest = classifier(min_samples_leaf=3, voting=voting).fit(X, y)
    shares = [
        1 if row.argmax() == c else row[c] for row, c in zip(forest.oob_decision_function_, y, strict=True)
    ]
    least = sorted(shares, reverse=True)[round(4000 * coverage) - 1]
    expected = (forest.predict_proba(X_new) >= least) | (forest.classes_ == forest.predict(X_new)[:, None])
    sets = forest.predict_set(X_new, coverage)
    assert sets.dtype == bool
    np.testing.assert_array_equal(sets, expected)
    covered = sets[np.arange(4000), y_new].mean()
    assert covered == pytest.approx(max(coverage, forest.score(X_new, y_new)), abs=0.03)


def test_each_output_has_its_own_sets():
    (X, y), (X_new, y_new) = classes(4000, 0), classes(3000, 1)
    first, second = classifier().fit(X, np.column_stack([y, y > 2])).predict_set(X_new)
    assert (first.shape, second.shape) == ((3000, 5), (3000, 2))
    for sets, truth in [(first, y_new), (second, 1 * (y_new > 2))]:
        assert 0.88 < sets[np.arange(3000), truth].mean() < 0.95  # Pure leaves give coarse shares.


def test_sets_that_say_nothing_come_with_a_warning():
    X = np.arange(300.0)[:, None]
    forest = classifier().fit(X, np.arange(300) % 20)
    with pytest.warns(UserWarning, match="every set holds every class"):
        assert forest.predict_set(X).all()


def test_coverage_is_a_share_of_the_weight():
    """The noise depends on the weight alone, which the trees cannot see."""
    rng = np.random.default_rng(0)
    X, kind = rng.random((6000, 2)), np.arange(6000) % 3
    y, weights = rng.normal(size=6000) * np.array([1, 5, 1e6])[kind], np.array([1, 20, 0])[kind]
    forest = regressor(50, min_samples_leaf=20).fit(X[:3000], y[:3000], weights[:3000])
    covered = holds(forest.predict_interval(X[3000:]), y[3000:])
    assert np.average(covered, weights=weights[3000:]) == pytest.approx(0.9, abs=0.03)


def test_with_groups_it_is_new_groups_that_are_covered():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(2500), 5)
    X, y = rng.random((2500, 3))[groups], rng.normal(size=2500)[groups] + rng.normal(size=12500) / 10
    forest = regressor().fit(X[:2500], y[:2500], groups=groups[:2500])
    assert holds(forest.predict_interval(X[2500:]), y[2500:]).mean() == pytest.approx(0.9, abs=0.04)
    with pytest.raises(ValueError, match="Too few rows"):
        forest.predict_interval(X, coverage=0.999)


@pytest.mark.parametrize("weight", [None, 0.1])
def test_ninety_percent_needs_nine_rows(weight):
    X, y = uneven(9, 0)
    assert np.isfinite(regressor().fit(X, y, weight).predict_interval(X)).all()
    with pytest.raises(ValueError, match=r"Too few rows.*needs 9 rows.*at most 0.888888"):
        regressor().fit(X[:8], y[:8], weight).predict_interval(X)
    with pytest.raises(ValueError, match="Too few rows"):
        classifier().fit(X[:8], y[:8] > 1, weight).predict_set(X)


@pytest.mark.filterwarnings("ignore:.*in every bag")
@pytest.mark.parametrize("n_trees", [1, 2, 8])
def test_too_few_trees(n_trees):
    X, y = classes(500, 0)
    for method in (regressor(n_trees).fit(X, y).predict_interval, classifier(n_trees).fit(X, y).predict_set):
        with pytest.raises(ValueError, match=r"Too few trees.*n_estimators"):
            method(X)


def test_rows_that_were_never_out_of_bag_are_left_out():
    with pytest.warns(UserWarning, match="in every bag"):
        forest = regressor(14).fit(*uneven(4000, 0))
    X, y = uneven(3000, 1)
    assert 0.89 < holds(forest.predict_interval(X), y).mean() < 0.96


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, np.nan, "0.9", None, True, [0.9]])
def test_a_coverage_is_between_zero_and_one(coverage):
    X, y = uneven(50, 0)
    with pytest.raises(ValueError, match="between 0 and 1"):
        regressor(40).fit(X, y).predict_interval(X, coverage)


def test_it_needs_the_out_of_bag_results_of_these_trees():
    X, y = classes(100, 0)
    with pytest.raises(NotFittedError):
        regressor().predict_interval(X)
    with pytest.raises(ValueError, match="oob_score=True and bootstrap=True"):
        ExtraTreesRegressor(5).fit(X, y).predict_interval(X)
    forest = classifier().fit(X, y)
    with pytest.raises(ValueError, match="voting was changed"):
        forest.set_params(voting="hard").predict_set(X)
    with pytest.raises(ValueError, match="oob_score=True"):
        forest.set_params(oob_score=False).fit(X, y).predict_set(X)


def test_casp(read_table):
    X, y = read_table("casp")
    is_new = np.random.default_rng(0).random(len(y)) < 0.2
    bounds = regressor().fit(X[~is_new], y[~is_new]).predict_interval(X[is_new])
    assert holds(bounds, y[is_new]).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("coverage", [0.9, 0.99])
def test_letter(coverage, read_table):
    X, y = read_table("letter")
    forest = classifier().fit(X[:16000], y[:16000])
    sets = forest.predict_set(X[16000:], coverage)
    assert sets[np.arange(4000), np.searchsorted(forest.classes_, y[16000:])].mean() > coverage - 0.01
    assert sets.sum(axis=1).mean() < 1.5
