"""Out-of-bag curves, the Brier score, the time-dependent AUC and calibration."""

import pickle
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastforest as ff
from fastforest import inspection, linear, plot
from fastforest._evaluation.censoring import AUC, BRIER, Observed
from fastforest._intake.lifetimes import as_lifetimes
from fastforest._model.curves import usual_horizons
from fastforest.inspection import brier_score, survival_scorer, time_dependent_auc
from fastforest.kernels.explain.permutation import draw_donors
from tests.fastforest.survival import oracles

X, Y = oracles.table(0, 300, n_times=60)
NEW_X, NEW_Y = oracles.table(1, 200, n_times=50)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y))
TIMES = np.array([5, 12.5, 30, 45])


@pytest.fixture(scope="module")
def forest():
    return ff.RandomSurvivalForest(40, oob_score=True, random_state=0).fit(X, Y, WEIGHTS)


def by_definition(y, weights, chances, times, is_of_cause=True):
    """Each time's Brier score and AUC, from the chance of escaping censoring and from every pair."""

    @cache
    def escaping(time):
        chance = 1.0
        for end in np.unique(y["time"][y["time"] <= time]):
            censored = weights[(y["time"] == end) & ~y["event"]].sum()
            chance *= 1 - censored / (censored + weights[y["time"] > end].sum() or 1)
        return chance

    found = []
    for time, own in zip(times, chances.T, strict=True):
        has_failed = y["event"] & (y["time"] <= time)
        is_case = has_failed & is_of_cause
        is_control = (has_failed | (y["time"] > time)) & ~is_case
        shares = weights / [escaping(min(end, time)) for end in y["time"]]
        cases, controls = shares[is_case], shares[is_control]
        brier = (cases @ (1 - own[is_case]) ** 2 + controls @ own[is_control] ** 2) / weights.sum()
        wins = (np.sign((own[is_case, None] - own[is_control]).round(12)) + 1) / 2
        found.append([brier, cases @ wins @ controls / cases.sum() / controls.sum()])
    return np.transpose(found)


def test_out_of_bag_curves_are_those_of_the_trees_that_never_saw_a_row():
    with pytest.warns(UserWarning, match="were in every bag"):
        few = ff.RandomSurvivalForest(4, oob_score=True, random_state=0).fit(X, Y)
    curves = np.ma.array([tree.predict_survival_function(X, [30, 5]) for tree in few], mask=False)
    for own, bag in zip(curves, few.estimators_samples_, strict=True):
        own[bag] = np.ma.masked
    assert_allclose(few.oob_survival_function([30, 5]), curves.mean(axis=0).filled(np.nan), atol=1e-14)
    assert few.oob_survival_function().shape == (len(X), len(few.unique_times_))
    known = ~np.isnan(few.oob_prediction_)
    expected = by_definition(
        Y[known], np.ones(known.sum()), 1 - few.oob_survival_function(TIMES)[known], TIMES
    )
    assert_allclose(brier_score(few, times=TIMES).scores, expected[0])


@pytest.mark.parametrize(("place", "score"), [(0, brier_score), (1, time_dependent_auc)])
def test_scores_follow_their_definitions(forest, place, score, monkeypatch):
    expected = by_definition(Y, WEIGHTS, 1 - forest.oob_survival_function(TIMES), TIMES)
    assert_allclose(score(forest, times=TIMES[::-1]).scores, expected[place])
    weights = WEIGHTS[: len(NEW_Y)]
    expected = by_definition(NEW_Y, weights, 1 - forest.predict_survival_function(NEW_X, TIMES), TIMES)
    monkeypatch.setattr(inspection._survival, "_CELLS_AT_ONCE", 450)
    found = score(forest, NEW_X, NEW_Y, TIMES, sample_weight=weights)
    assert_allclose(found.scores, expected[place])
    repeated = score(forest, NEW_X.repeat(weights, axis=0), NEW_Y.repeat(weights), TIMES)
    assert_allclose(found.integrated, repeated.integrated)
    one_curve = np.tile(
        1 - oracles.curves(NEW_Y[weights > 0], weights[weights > 0], TIMES)[0], (len(NEW_Y), 1)
    )
    assert_allclose(found.reference, by_definition(NEW_Y, weights, one_curve, TIMES)[place])
    assert list(found.to_frame()) == ["time", "score", "reference"]


def test_scores_are_scikit_survival_s(forest):
    theirs = pytest.importorskip("sksurv.metrics")
    survival = forest.predict_survival_function(NEW_X, TIMES)
    ours = brier_score(forest, NEW_X, NEW_Y, TIMES)
    assert_allclose(ours.scores, theirs.brier_score(NEW_Y, NEW_Y, survival, TIMES)[1])
    assert_allclose(ours.integrated, theirs.integrated_brier_score(NEW_Y, NEW_Y, survival, TIMES))
    # It refuses a table in which an event and a censoring share the last time.
    y = oracles.lifetimes(NEW_Y["event"] & (NEW_Y["time"] < 49), NEW_Y["time"])
    ours = time_dependent_auc(forest, NEW_X, y, TIMES)
    assert_allclose(
        [*ours.scores, ours.integrated], np.hstack(theirs.cumulative_dynamic_auc(y, y, 1 - survival, TIMES))
    )


def test_scikit_survival_s_scorers_take_our_models():
    theirs = pytest.importorskip("sksurv.metrics")
    model = ff.RandomSurvivalForest(10, random_state=0)
    scorer = theirs.as_integrated_brier_score_scorer(model, TIMES).fit(X, Y)
    survival = model.predict_survival_function(NEW_X, TIMES)
    assert_allclose(-scorer.score(NEW_X, NEW_Y), theirs.integrated_brier_score(Y, NEW_Y, survival, TIMES))
    scorer = theirs.as_cumulative_dynamic_auc_scorer(model, TIMES).fit(X, Y)
    assert (
        scorer.score(NEW_X, NEW_Y) == theirs.cumulative_dynamic_auc(Y, NEW_Y, model.predict(NEW_X), TIMES)[1]
    )


def test_late_entry_and_censoring_leave_the_scores_of_the_whole_population():
    random, n_rows, times = np.random.default_rng(0), 60_000, np.array([0.5, 1.0])
    rates = np.exp(random.normal(size=n_rows))
    ends, chances = random.exponential(1 / rates), 1 - np.exp(-np.outer(rates, times))
    entries = random.uniform(-0.5, 1.5, n_rows).clip(0)
    exits, seen = entries + random.exponential(2, n_rows), ends > entries
    whole = Observed(as_lifetimes(np.ones(n_rows, bool), ends), None)
    late = as_lifetimes(ends <= exits, np.minimum(ends, exits), entries)[seen]
    for measure in BRIER, AUC:
        expected = measure.by_time(whole, chances, times)
        assert_allclose(measure.by_time(Observed(late, None), chances[seen], times), expected, atol=0.005)
    ignored = BRIER.by_time(Observed(late[["event", "time"]], None), chances[seen], times)
    assert abs(ignored - BRIER.by_time(whole, chances, times)).max() > 0.01


def test_late_entry_by_hand():
    # Two are at risk at time 2, and one fails. The other half is shared by the two at risk after time 3.
    y = as_lifetimes(np.array([True, False, True, False]), np.array([2.0, 5, 6, 9]), np.array([0.0, 1, 2, 7]))
    observed = Observed(y, np.array([1.0, 1, 3, 1]))
    assert_allclose(observed.outcomes(3)[1], [1 / 2, 1 / 8, 3 / 8, 0])
    with pytest.raises(ValueError, match=r"No scored row is at risk at the horizon 6\.5"):
        observed.require_following(np.array([3, 6.5]))


def test_a_forest_with_late_entry_is_scored_with_its_entries():
    y = as_lifetimes(Y["event"], Y["time"] + 1, Y["time"] * (np.arange(len(Y)) % 2) / 2)
    late = ff.RandomSurvivalForest(30, oob_score="neg_brier_score", random_state=0).fit(X, y)
    found = brier_score(late)
    chances = 1 - late.oob_survival_function(found.times)
    assert_allclose(found.scores, BRIER.by_time(Observed(y, None), chances, found.times))
    assert_allclose(late.oob_score_, -found.integrated)


def test_a_cause_s_scores_follow_their_definitions():
    causes, new_causes = (y["event"] * (1 + np.arange(len(y)) % 2) for y in (Y, NEW_Y))
    model = ff.CompetingRisksForest(40, oob_score=True, random_state=0)
    model.fit(X, {"event": causes, "time": Y["time"]}, WEIGHTS)
    expected = by_definition(Y, WEIGHTS, model.oob_cumulative_incidence(TIMES)[:, 1], TIMES, causes == 2)
    assert_allclose(
        [score(model, times=TIMES, cause=2).scores for score in (brier_score, time_dependent_auc)], expected
    )
    new = {"event": new_causes, "time": NEW_Y["time"]}
    chances = model.predict_cumulative_incidence(NEW_X, 30)[:, 0]
    expected = by_definition(NEW_Y, np.ones(len(NEW_Y)), chances, [30], new_causes == 1)
    assert_allclose(survival_scorer(times=30, cause=1)(model, NEW_X, new), -expected[0, 0])
    for cause, message in (None, r"Pass as cause one of \[1, 2\]"), (3, "the cause 3, which has no event"):
        with pytest.raises(ValueError, match=message):
            brier_score(model, cause=cause)


@pytest.mark.parametrize("cause", [None, 2])
@pytest.mark.parametrize(
    ("name", "score"), [("neg_brier_score", brier_score), ("time_dependent_auc", time_dependent_auc)]
)
def test_scoring_takes_one_cause_or_the_mean_of_all(name, score, cause):
    y, new = (
        {"event": own["event"] * (1 + np.arange(len(own)) % 2), "time": own["time"]} for own in (Y, NEW_Y)
    )
    scoring, causes = (name, [1, 2]) if cause is None else (survival_scorer(name, cause=cause), [cause])
    model = ff.CompetingRisksForest(30, oob_score=scoring, random_state=0).fit(X, y)
    expected = np.mean([score(model, cause=each).integrated for each in causes])
    assert_allclose(abs(model.oob_score_), expected)
    loss = inspection.tune_oob(model, X, y, {"min_samples_leaf": [15]}, scoring=scoring).best_error
    assert_allclose(loss, expected if score is brier_score else 1 - expected)
    assert inspection.oob_importance(model, X, y, scoring=scoring).importances_mean.argmax() == 0
    expected = np.mean([score(model, NEW_X, new, cause=each).integrated for each in causes])
    assert_allclose(abs(survival_scorer(name, cause=cause)(model, NEW_X, new)), expected)


def test_many_causes_are_scored_at_fewer_times():
    y = {"event": Y["event"] * (1 + np.arange(len(Y)) % 40), "time": Y["time"]}
    model = ff.CompetingRisksForest(30, oob_score=True, random_state=0).fit(X, y)
    assert 1 <= len(brier_score(model, cause=model.causes_[0]).times) <= 3


@pytest.mark.parametrize("scoring", ["neg_brier_score", survival_scorer()])
def test_a_cox_path_s_folds_refuse_scores_of_curves(scoring):
    with pytest.raises(ValueError, match="cannot score curves here"):
        linear.CoxElasticNetCV(scoring=scoring).fit(X, Y)


def test_a_cox_model_is_scored_as_a_forest_is():
    cox = linear.CoxElasticNet().fit(X, Y)
    expected = by_definition(
        NEW_Y, np.ones(len(NEW_Y)), 1 - cox.predict_survival_function(NEW_X, TIMES), TIMES
    )
    assert_allclose(
        [score(cox, NEW_X, NEW_Y, TIMES).scores for score in (brier_score, time_dependent_auc)], expected
    )
    found = inspection.partial_dependence(cox, X[:1], 0, custom_values={0: X[:1, 0]}, times=TIMES)
    assert_allclose(found.average.T, cox.predict_survival_function(X[:1], TIMES))


def test_the_usual_times_are_round_and_stop_with_the_follow_up(forest):
    assert usual_horizons(np.arange(101) / 31).tolist() == [step / 10 for step in range(4, 30, 2)]
    assert usual_horizons(np.array([7.0])).tolist() == [7]
    early = NEW_Y["time"] <= 20
    times = brier_score(forest).times
    assert_array_equal(brier_score(forest, NEW_X[early], NEW_Y[early]).times, times[times < 20])


def test_refusals(forest):
    for arguments, message in [
        ((None, None, 60), "horizon 60 is past the last follow-up of training, at 59"),
        ((NEW_X, NEW_Y, [5, 49]), "horizon 49 is at or past the last follow-up of the scored rows, at 49"),
        ((NEW_X, NEW_Y, []), "times is empty"),
        ((NEW_X,), "requires y"),
        ((None, Y), "only with X"),
    ]:
        with pytest.raises(ValueError, match=message):
            brier_score(forest, *arguments)
    with pytest.raises(ValueError, match="Fit with oob_score=True"):
        brier_score(ff.RandomSurvivalForest(2).fit(X, Y))
    with pytest.raises(ValueError, match="a SurvivalTree has no out-of-bag rows"):
        time_dependent_auc(forest[0])
    with pytest.raises(ValueError, match="cause is for competing risks"):
        brier_score(forest, cause=1)
    with pytest.raises(TypeError, match="brier_score needs a survival model"):
        brier_score(ff.DecisionTreeRegressor().fit(X, Y["time"]), X, Y)
    with pytest.raises(ValueError, match="name must be 'neg_brier_score' or"):
        survival_scorer("brier")
    with pytest.raises(ValueError, match="does not suit regression"):
        ff.RandomForestRegressor(oob_score=survival_scorer()).fit(X, Y["time"])
    with pytest.raises(ValueError, match="horizon 99 is past the last follow-up"):
        inspection.tune_oob(forest, X, Y, scoring=survival_scorer(times=99))


def test_training_rows_are_never_scored_in_silence(forest):
    table, y = oracles.table(2, 300)
    tree = ff.SurvivalTree().fit(table[:200], y[:200])
    for model, own, truth in (forest, X, Y), (tree, table[199::-1], y[199::-1]), (tree, table[:50], y[:50]):
        with pytest.warns(UserWarning, match="rows that the model was fitted on"):
            brier_score(model, own, truth)
    with warnings.catch_warnings(action="error"):
        brier_score(tree, table[200:], y[200:])
        brier_score(forest, *oracles.table(1, 300, n_times=60))  # The same times, of other rows.


def test_files_pickles_and_merges_keep_the_out_of_bag_curves(forest, tmp_path):
    expected, path = forest.oob_survival_function(TIMES), tmp_path / "m.ff"
    forest.save(path, training_rows=True)
    for twin in ff.load(path), pickle.loads(pickle.dumps(forest)), ff.merge([forest]):
        assert_array_equal(twin.oob_survival_function(TIMES), expected)
    forest.save(path)
    with pytest.raises(ValueError, match="restore_training_rows"):
        brier_score(ff.load(path))
    assert_array_equal(
        ff.load(path).restore_training_rows(X, Y, WEIGHTS).oob_survival_function(TIMES), expected
    )


def test_a_forest_of_an_earlier_release_has_no_leaves_to_offer(forest, tmp_path):
    old = ff.RandomSurvivalForest(40, oob_score=True, random_state=1).fit(X, Y, WEIGHTS)
    old._model = replace(old._model, out_of_bag=replace(old._model.out_of_bag, leaves=None))
    old.save(tmp_path / "rows.ff", training_rows=True)
    old.save(tmp_path / "bare.ff")
    for model in old, ff.load(tmp_path / "rows.ff"), ff.merge([forest, old]):
        with pytest.raises(ValueError, match="an earlier release did not keep"):
            model.oob_survival_function()
    assert ff.load(tmp_path / "bare.ff").oob_score_ == old.oob_score_


@pytest.mark.parametrize("times", [None, TIMES])
@pytest.mark.parametrize(
    ("name", "score"), [("neg_brier_score", brier_score), ("time_dependent_auc", time_dependent_auc)]
)
def test_scoring_is_out_of_bag(forest, name, score, times):
    scoring = name if times is None else survival_scorer(name, times)
    expected = score(forest, times=times).integrated
    loss = expected if score is brier_score else 1 - expected
    assert_allclose(inspection.oob_curve(forest, X, Y, scoring=scoring, sample_weight=WEIGHTS)[-1], loss)
    grid = {"min_samples_leaf": [100, 10], "oob_score": [scoring]}
    tuned = inspection.tune_oob(forest, X, Y, grid, scoring=scoring, sample_weight=WEIGHTS)
    assert_allclose([tuned.best_error, abs(tuned.best_estimator.oob_score_)], [loss, expected])


def test_importance_is_the_rise_in_a_tree_s_brier_score(forest):
    found = inspection.oob_importance(forest, X, Y, scoring=survival_scorer(times=30), sample_weight=WEIGHTS)
    assert found.importances_mean.argmax() == 0
    rows = np.setdiff1d(np.flatnonzero(WEIGHTS), forest.estimators_samples_[3])
    donors, stream = np.empty_like(rows), int(np.random.RandomState(0).randint(2**63, dtype=np.int64))
    draw_donors(forest._model.trees[3].seed ^ stream, rows, donors)
    before, after = (
        by_definition(Y[rows], WEIGHTS[rows], 1 - forest[3].predict_survival_function(x, 30), [30])[0, 0]
        for x in (X[rows], np.column_stack([X[donors, 0], X[rows, 1:]]))
    )
    assert_allclose(found.importances[0, 3], after - before)


def test_the_scorer_serves_scikit_learn():
    pipeline = make_pipeline(StandardScaler(), ff.SurvivalTree(max_depth=2))
    (found,) = cross_val_score(
        pipeline, X, Y, scoring=survival_scorer(times=TIMES), cv=[(np.arange(200), np.arange(200, 300))]
    )
    tree = ff.SurvivalTree(max_depth=2).fit(X[:200], Y[:200])
    assert_allclose(found, -brier_score(tree, X[200:], Y[200:], TIMES).integrated)


def test_partial_dependence_of_survival(forest):
    found = inspection.partial_dependence(
        forest, X[:20], 0, "both", custom_values={0: [-1, 1]}, times=[30, 5]
    )
    assert found.output_names == ["survival at 30", "survival at 5"]
    expected = forest.predict_survival_function(np.column_stack([np.ones(20), X[:20, 1:]]), [30, 5])
    assert_array_equal(found.individual[:, :, 1], expected.T)
    assert_allclose(found.average[:, 1], expected.mean(axis=0))
    with pytest.raises(ValueError, match="horizon 99 is past the last follow-up"):
        inspection.partial_dependence(forest, X, 0, times=99)
    with pytest.raises(TypeError, match="with times needs a survival model"):
        inspection.partial_dependence(ff.DecisionTreeRegressor().fit(X, Y["time"]), X, 0, times=1)


def test_calibration_sets_each_group_s_kaplan_meier_beside_its_chance(forest):
    figure = pytest.importorskip("matplotlib.figure")
    ax = plot.survival_calibration(
        forest, NEW_X, NEW_Y, 20, n_bins=2, label="$a$", ax=figure.Figure().subplots()
    )
    chances = 1 - forest.predict_survival_function(NEW_X, 20)[:, 0]
    halves = chances <= np.median(chances), chances > np.median(chances)
    survival = [oracles.curves(NEW_Y[rows], np.ones(rows.sum()), np.array([20]))[0][0] for rows in halves]
    assert_allclose(
        ax.lines[0].get_data(), [[chances[rows].mean() for rows in halves], 1 - np.array(survival)]
    )
    plot.survival_calibration(forest, horizon=20, ax=ax)
    held_out, out_of_bag = (text.get_text() for text in ax.get_legend().get_texts())
    assert held_out.startswith("$a$, Brier score")
    assert out_of_bag == f"out of bag, Brier score {brier_score(forest, times=20).integrated:.3g}"
    with pytest.raises(ValueError, match="past the last follow-up"):
        plot.survival_calibration(forest, horizon=99)


def test_without_censoring_the_bounds_are_wilson_s():
    from scipy.stats import binomtest

    observed = Observed(oracles.lifetimes(np.ones(40), np.arange(40)), None)
    ((_, observed, *bounds),) = observed.calibration(np.zeros(40), 9.5, 3)
    assert_allclose([observed, *bounds], [0.25, *binomtest(10, 40).proportion_ci(method="wilson")])


@pytest.mark.parametrize(("name", "event"), [("pbc", 2), ("gbsg2", 1), ("flchain", 1)])
def test_out_of_bag_scores_are_near_cross_validated_ones(data_dir, name, event):
    table = pd.read_csv(data_dir / f"{name}.csv.gz")
    time, status = ("time", "status") if name == "pbc" else table.columns[-2:]
    X, y = table.drop(columns=[time, status]), oracles.lifetimes(table[status] == event, table[time])
    forest = ff.RandomSurvivalForest(50, oob_score=True, random_state=0).fit(X, y)
    found, folds = brier_score(forest), KFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(
        forest.set_params(oob_score=False), X, y, scoring=survival_scorer(times=found.times), cv=folds
    )
    assert found.integrated == pytest.approx(-scores.mean(), abs=0.01)
