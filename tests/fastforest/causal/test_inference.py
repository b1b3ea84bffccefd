"""Averages, projections, tests and targeting curves, beside their definitions."""

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

import fastforest as ff
from fastforest import inspection, plot
from fastforest._model.least_squares import regress
from fastforest.bench.datasets.treatments import trial

X, Y, W, EFFECTS = trial("nw-b", 0, 600, 5)
PROPENSITY, OUTCOME = 0.5 + 0.2 * np.tanh(X[:, 3]), X[:, 2]
WEIGHTS, GROUPS = 1.0 + np.arange(600) % 4, np.sqrt(np.arange(600) * 8).astype(int)
CENTRED_Y, CENTRED_W, ONES = Y - OUTCOME, W - PROPENSITY, np.ones(600)


def fit(*arguments, **options):
    return ff.CausalForest(60, random_state=0, n_jobs=1).fit(*(arguments or (X, Y, W)), **options)


@pytest.fixture(scope="module")
def forest():
    return fit(sample_weight=WEIGHTS, groups=GROUPS, propensity=PROPENSITY, outcome=OUTCOME)


def scores_of(forest):
    effects = forest.oob_prediction_
    return effects + CENTRED_W * (CENTRED_Y - effects * CENTRED_W) / (PROPENSITY * (1 - PROPENSITY))


def jackknifed(estimate):
    """An estimate under the weights, and the root of its squared changes as each cluster is left out."""
    changes = [estimate(WEIGHTS * (group != GROUPS)) - estimate(WEIGHTS) for group in set(GROUPS)]
    return estimate(WEIGHTS), np.sqrt(np.sum(np.square(changes), axis=0))


def least_squares(columns, y):
    design = np.column_stack(columns)
    return lambda weights: np.linalg.solve(design.T * weights @ design, design.T * weights @ y)


def test_errors_of_single_rows_are_statsmodels_hc3():
    models, design = pytest.importorskip("statsmodels.api"), np.c_[ONES, X]
    expected = models.WLS(Y, design, WEIGHTS).fit(cov_type="HC3")
    assert_allclose(regress(design, Y, WEIGHTS, np.arange(600))[:2], [expected.params, expected.bse])


def test_a_term_that_one_cluster_settles_has_no_finite_error():
    found = regress(np.c_[ONES, GROUPS == 30], Y, ONES, GROUPS).stderrs
    assert np.isfinite(found[0]) and np.isinf(found[1])


@pytest.mark.parametrize("population", ["all", "treated", "control", "overlap"])
def test_average_effects_and_their_errors(forest, population):
    effects = forest.oob_prediction_
    untreated, odds = OUTCOME - PROPENSITY * effects, PROPENSITY / (1 - PROPENSITY)

    def mean(values, weights):
        return np.average(values, weights=weights)

    estimate, stderr = jackknifed(
        {
            "all": lambda u: mean(scores_of(forest), u),
            "treated": lambda u: mean(Y - untreated, u * W) - mean(Y - untreated, u * (1 - W) * odds),
            "control": lambda u: (
                mean(Y - untreated - effects, u * W / odds) - mean(Y - untreated - effects, u * (1 - W))
            ),
            "overlap": lambda u: least_squares([ONES, CENTRED_W], CENTRED_Y)(u)[1],
        }[population]
    )
    found, degrees = forest.average_effect(population), len(set(GROUPS)) - 1 - (population != "all")
    assert_allclose([found.estimate, found.stderr], [estimate, stderr])
    assert_allclose(found.interval, stats.t.interval(0.95, degrees, estimate, stderr))


def test_the_calibration_test(forest):
    mean = np.average(forest.oob_prediction_, weights=WEIGHTS)
    columns = [CENTRED_W * mean, CENTRED_W * (forest.oob_prediction_ - mean)]
    (estimates, stderrs), found = (
        jackknifed(least_squares(columns, CENTRED_Y)),
        inspection.calibration_test(forest),
    )
    p_values = stats.t.sf(estimates / stderrs, len(set(GROUPS)) - 2)
    assert_allclose([found.estimates, found.stderrs, found.p_values], [estimates, stderrs, p_values])
    assert found.names == ["mean", "differential"] and p_values[1] < 0.01


def test_the_projection_takes_numbers_and_levels(forest):
    towns = np.array(["Ayr", "Bath", None])[np.arange(600) % 3]
    table = pl.DataFrame(
        {"age": X[:, 0], "gappy": np.r_[np.nan, X[1:, 1]], "town": towns.tolist(), "one": ONES}
    )
    found = inspection.best_linear_projection(forest, table, ["age", "town"])
    assert found.names == ["intercept", "age", "town=Bath", "town=(missing)"]
    columns = [ONES, X[:, 0], np.arange(600) % 3 == 1, np.arange(600) % 3 == 2]
    estimates, stderrs = jackknifed(least_squares(columns, scores_of(forest)))
    p_values = 2 * stats.t.sf(abs(estimates) / stderrs, len(set(GROUPS)) - 4)
    assert_allclose([found.estimates, found.stderrs, found.p_values], [estimates, stderrs, p_values])
    for features, words in {"gappy": "'gappy' has missing", "one": "'one' is constant"}.items():
        with pytest.raises(ValueError, match=words):
            inspection.best_linear_projection(forest, table, features)


def test_the_training_table_in_another_order_is_refused(forest):
    for call in inspection.best_linear_projection, inspection.effect_importance:
        with pytest.raises(ValueError, match="same order"):
            call(forest, X[::-1])


def test_where_the_propensity_nears_1_only_the_overlap_and_the_controls_have_an_average():
    treatment = np.where(X[:, 0] > 0.5, 1, W)
    forest = fit(X, Y + (treatment - W) * EFFECTS, treatment, propensity=np.where(X[:, 0] > 0.5, 0.995, 0.5))
    calls = [forest.average_effect, lambda: forest.average_effect("treated")]
    for call in *calls, lambda: inspection.best_linear_projection(forest, X):
        with pytest.raises(ValueError, match='"overlap"'):
            call()
    for population in "overlap", "control":
        found = forest.average_effect(population)
        assert abs(found.estimate - EFFECTS[X[:, 0] <= 0.5].mean()) < 3 * found.stderr


@pytest.mark.parametrize("treatment", [X[:, 0] > 0, np.where(X[:, 0] > 0, X[:, 4] + np.sin(99 * Y), 0)])
def test_an_estimated_lack_of_overlap_is_refused_too(treatment):
    with pytest.raises(ValueError, match='"overlap"'):
        fit(X, Y, treatment).average_effect()


def test_a_rare_random_treatment_has_an_average():
    random = np.random.default_rng(0)
    table, treatment = random.normal(size=(4000, 3)), random.random(4000) < 0.02
    low, high = fit(table, treatment + random.normal(size=4000), treatment).average_effect().interval
    assert 0.5 < low < 1 < high < 1.5


def test_the_targeting_curve_and_its_areas(forest):
    priorities, scores = X[:, 0].round(), scores_of(forest)
    found = inspection.targeting_curve(forest, priorities)

    def gains(fractions):
        """Each row is treated with the chance that its turn, shared with its ties, has come."""
        ahead, tied = (
            (compare(priorities, priorities[:, None]) @ WEIGHTS) for compare in (np.greater, np.equal)
        )
        chances = ((fractions[:, None] * WEIGHTS.sum() - ahead) / tied).clip(0, 1)
        return chances @ (WEIGHTS * (scores - np.average(scores, weights=WEIGHTS))) / WEIGHTS.sum()

    assert_allclose([found.qini, found.toc * found.fractions], [gains(found.fractions)] * 2, atol=1e-12)
    fine = (np.arange(5000) + 0.5) / 5000
    assert_allclose(
        [found.toc_area, found.qini_area], [np.mean(gains(fine) / fine), gains(fine).mean()], 1e-4
    )
    assert found.toc_area > 2 * found.toc_area_stderr
    assert inspection.targeting_curve(forest, ONES).toc_area == pytest.approx(0, abs=1e-12)
    assert_allclose(plot.targeting_curve(found, kind="qini").lines[0].get_ydata(), found.qini)
    assert_allclose(plot.effects(forest, X[:9]).lines[0].get_ydata(), np.sort(forest.predict(X[:9])))
    pyplot.close("all")


def test_the_error_of_an_area_is_its_spread_over_random_priorities():
    forest, random = fit(), np.random.default_rng(0)
    curves = [inspection.targeting_curve(forest, random.random(600)) for _ in range(30)]
    assert np.std([curve.qini_area / curve.qini_area_stderr for curve in curves]) == pytest.approx(1, abs=0.3)


def test_priorities_that_the_rows_made_are_refused(forest):
    unseen, seen = forest.oob_prediction_, forest.predict(X)
    coarse = unseen > unseen.mean(), seen > np.median(seen), stats.rankdata(seen) // 60
    for priorities in unseen, seen, stats.rankdata(-seen), *coarse:
        with pytest.raises(ValueError, match="own effects"):
            inspection.targeting_curve(forest, priorities)


def test_a_column_that_makes_the_effects_is_no_leak():
    random = np.random.default_rng(0)
    table, treatment = random.normal(size=(600, 3)), random.random(600) < 0.5
    table[:, 0] = is_helped = table[:, 0] > 0
    forest = fit(table, 5 * is_helped * treatment + random.normal(size=600), treatment)
    assert forest.oob_prediction_[is_helped].min() > forest.oob_prediction_[~is_helped].max()
    for priorities in is_helped, np.where(is_helped, np.inf, 0):
        assert inspection.targeting_curve(forest, priorities).toc_area > 1


def test_an_ordered_category_says_which_arm_is_treated(tmp_path):
    arms = pl.Series(np.where(W, "drug", "placebo"), dtype=pl.Enum(["placebo", "unused", "drug"]))
    fit(X, Y, arms).save(tmp_path / "forest.ff")
    loaded = ff.load(tmp_path / "forest.ff").restore_training_rows(X, Y, arms)
    assert loaded.treatment_values_.tolist() == ["placebo", "drug"]
    assert loaded.average_effect() == fit().average_effect()


def test_importance_goes_to_the_columns_that_change_the_effect_and_not_the_outcome():
    table = trial("nw-b", 0, 2000, 5)
    forest = fit(*table[:3])
    found = inspection.effect_importance(forest, table.X)
    assert (found.importances_mean[:2] > 2 * found.importances_stderr[:2]).all()
    assert abs(found.importances_mean[2:]).max() < found.importances_mean[:2].min() / 3
    assert forest.feature_importances_[:2].sum() > 0.8 and forest.feature_importances_.sum() == pytest.approx(
        1
    )
