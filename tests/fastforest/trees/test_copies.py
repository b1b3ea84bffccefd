"""Copies of a row stay together, and rows that are equal by chance do not."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, GroupKFold

import fastforest as ff
from fastforest._estimators.base import read_training
from fastforest._fit.bags import plan_bags
from fastforest._fit.copies import find_copies
from fastforest._model.fitted import assign_model, fitted_model

X, Y = make_friedman1(4000, noise=1, random_state=0)
TWICE = np.random.default_rng(0).permutation(2000) // 2


def units_of(table, y, weights=None):
    kind = ff.RandomForestRegressor if y.dtype.kind == "f" else ff.RandomForestClassifier
    copies = find_copies(read_training(kind(), table, y, weights))
    return None if copies is None else copies.units


def test_each_row_twice_has_the_out_of_bag_error_of_new_rows():
    forest = ff.RandomForestRegressor(oob_score=True, random_state=0).fit(X[TWICE], Y[TWICE])
    assert forest.oob_score_ == pytest.approx(forest.score(X[1000:], Y[1000:]), abs=0.025)
    low, high = forest.predict_interval(X[1000:]).T
    assert np.mean((low <= Y[1000:]) & (Y[1000:] <= high)) == pytest.approx(0.9, abs=0.03)
    assert forest.fit(X[TWICE], Y[TWICE], groups=np.arange(2000)).oob_score_ > 0.93


@pytest.mark.parametrize("n_columns", [1, 10])
@pytest.mark.parametrize("y", [Y, Y > 15], ids=["numbers", "classes"])
@pytest.mark.parametrize(
    "rows",
    [TWICE, np.arange(2000) // 10, np.random.default_rng(0).integers(900, size=900), np.r_[:500, 7]],
    ids=["twice", "ten times", "resampled", "one"],
)
def test_the_units_are_the_rows_that_were_copied(rows, y, n_columns):
    assert_array_equal(units_of(X[rows, :n_columns], y[rows]), pd.factorize(rows)[0])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_rows", [100, 3000])
def test_rows_that_are_equal_by_chance_stay_apart(seed, n_rows):
    random = np.random.default_rng(seed)
    flags, grid = random.integers(2, size=(n_rows, 10)), random.integers(30, size=(n_rows, 2))
    shop = random.integers(n_rows // 20, size=n_rows)
    redundant, noise = np.column_stack([shop, shop // 2, shop * 0.37]), random.normal(size=n_rows)
    mostly_zero = random.normal(size=(n_rows, 5)) * (noise > 0)[:, None]
    for table, y in [
        (flags[:, :4], flags[:, 0] + noise > 0.5),
        (flags, flags[:, 0] + noise > 0.5),
        (flags, random.poisson(1 + flags[:, 0]) * 1.0),
        (flags, flags[:, 0] ^ flags[:, 1]),
        (grid, grid.sum(axis=1) * 1.0),
        (redundant, noise > 0),
        (redundant, shop % 2),
        (mostly_zero, mostly_zero[:, 0]),
    ]:
        assert units_of(table, y) is None


def test_copies_are_found_among_few_patterns():
    random = np.random.default_rng(0)
    table, rows = random.integers(2, size=(1000, 8)), np.r_[:1000, :700]
    assert_array_equal(units_of(table[rows], Y[rows]), rows)
    units = units_of(table[TWICE], Y[TWICE] > 15)
    assert (np.bincount(units) == 2).all()
    assert len(np.unique(np.column_stack([units, table[TWICE], Y[TWICE] > 15]), axis=0)) == 1000


def test_rows_of_no_weight_are_as_if_absent():
    weights = np.arange(2000) % 5
    kept = weights > 0
    units = units_of(X[TWICE], Y[TWICE], weights)
    assert_array_equal(units[kept], units_of(X[TWICE[kept]], Y[TWICE[kept]]))
    assert (units[~kept] == units[kept].max() + 1).all()


def test_every_form_of_the_table_gives_the_same_bags(tmp_path):
    table = np.where(X > 0.3, np.where(X > 0.9, np.nan, X), 0).astype(np.float32)[TWICE]
    frame = pd.DataFrame(table).add_prefix("x").assign(y=Y[TWICE])
    dataset = ff.Dataset.build(frame, "y", tmp_path / "table.ffd")
    forest = ff.RandomForestRegressor(2, random_state=0)
    expected = fitted_model(forest.fit(table, Y[TWICE])).bags
    assert expected.n_units == 1000
    for given in (table.astype(float), Y[TWICE]), (sparse.csc_array(table), Y[TWICE]), (dataset,):
        assert fitted_model(forest.fit(*given)).bags == expected


@pytest.mark.parametrize(
    "options", [{"max_samples": 1500, "replace": False}, {"sampling": {False: 1000, True: 500}}], ids=str
)
def test_sizes_still_count_rows(options):
    forest = ff.RandomForestClassifier(3, **options).fit(X[TWICE], Y[TWICE] > 15)
    assert {len(rows) for rows in forest.estimators_samples_} == {1500}


def test_oversampling_still_tilts_the_bags_but_not_the_out_of_bag_recall():
    y = np.arange(1000) < 40  # The columns say nothing of it.
    rows = np.r_[np.arange(40).repeat(24), 40:1000]
    forest = ff.RandomForestClassifier(oob_score=True, random_state=0).fit(X[rows], y[rows])
    assert np.mean([np.isin(np.arange(40), bag) for bag in forest.estimators_samples_]) > 0.85
    assert (forest.oob_decision_function_[y[rows], 1] > 0.5).mean() < 0.1


def test_a_pruned_tree_is_not_validated_on_copies():
    noise = np.random.default_rng(0).normal(size=1000)
    assert ff.PrunedTreeRegressor(cv=5, random_state=0).fit(X[TWICE], noise[TWICE]).get_n_leaves() < 5


def test_a_warm_start_keeps_the_bags_of_a_forest_from_before_copies_were_joined():
    forest = ff.RandomForestRegressor(2, warm_start=True, random_state=0)
    model = fitted_model(forest.fit(X[TWICE], Y[TWICE], groups=np.arange(2000)))
    ungrouped = {name: value for name, value in model.fingerprint.items() if name != "groups"}
    assign_model(forest, replace(model, bags=replace(model.bags, units=None), fingerprint=ungrouped))
    forest.set_params(n_estimators=40, oob_score=True).fit(X[TWICE], Y[TWICE])
    assert fitted_model(forest).bags.n_units == 2000


@pytest.mark.parametrize("as_in_0_2", [False, True])
def test_a_saved_forest_draws_its_bags_again_from_the_table(as_in_0_2, monkeypatch, tmp_path):
    monkeypatch.setattr("fastforest._learners.forest.plan_bags", partial(plan_bags, as_in_0_2=as_in_0_2))
    table, y, weights = X[TWICE], Y[TWICE], np.exp(8 * X[TWICE, 0])
    forest = ff.RandomForestRegressor(3, random_state=0).fit(table, y, weights)
    forest.save(tmp_path / "model.ff")
    both = forest, ff.load(tmp_path / "model.ff")
    assert_array_equal(*(ff.inspection.oob_curve(each, table, y, sample_weight=weights) for each in both))


def test_a_search_routes_its_groups_to_the_bags():
    random = np.random.default_rng(0)
    groups = np.arange(400) // 8
    table, y = X[groups] + random.normal(size=(400, 10)) / 1000, random.normal(size=50)[groups]
    forests = ff.RandomForestRegressor(40, oob_score=True, random_state=0), ff.ExtraTreesRegressor(2)
    with sklearn.config_context(enable_metadata_routing=True):
        bagged, whole = (GridSearchCV(f, {}, cv=GroupKFold(2)).fit(table, y, groups=groups) for f in forests)
    assert bagged.best_estimator_.oob_score_ < 0.1 and whole.best_score_ < 0.1
