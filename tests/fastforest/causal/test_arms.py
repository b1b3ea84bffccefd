"""The treated value is the one that was named, or that a usual word shows. It is never guessed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastforest as ff
from fastforest.bench.datasets.treatments import trial

X, Y, W, _ = trial("nw-b", 0, 200, 5)


def fit(treatment, treated=None):
    forest = ff.CausalForest(40, treated=treated, random_state=0, n_jobs=1)
    return forest.fit(X, Y, treatment, propensity=0.45)


@pytest.fixture(scope="module")
def expected():
    return fit(W)


@pytest.mark.parametrize(
    ("control", "treated", "name"),
    [
        ("placebo", "drug", None),
        ("None", "mail", None),
        ("CONTROL", "variant", None),
        ("No E-Mail", "Mens E-Mail", None),
        ("no_offer", "discount", None),
        ("waiting", "Treated", None),
        ("0", "1", None),
        (1, 2, None),
        ("b", "a", "a"),
        ("a", "b", np.str_("b")),
        ("drug", "placebo", "placebo"),
        (1, 0, 0),
        (True, False, False),
    ],
)
def test_effects_are_those_of_the_treated_value(expected, control, treated, name):
    arms = np.where(W, treated, control)
    for treatment in arms, pd.Categorical(arms):
        forest = fit(treatment, name)
        assert forest.treatment_values_.tolist() == [control, treated]
        assert_array_equal(forest.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "values", [("A", "B"), ("none", "placebo"), ("treated", "yes"), ("north", "south"), ("1", "2")]
)
def test_texts_that_settle_nothing_are_refused(values):
    with pytest.raises(ValueError, match=f"'{values[0]}' and '{values[1]}'.*parameter treated"):
        fit(np.where(W, *values))


@pytest.mark.parametrize(
    ("treatment", "name", "words"),
    [
        (np.where(W, "a", "b"), "c", "treated is 'c', but the treatment's values are 'a' and 'b'"),
        (W, "c", "treated is 'c', but the treatment's values are 0.0 and 1.0"),
        (X[:, 0], 1, "treated is 1, but the treatment has more than two values"),
        (W, [1], "treated.*It may be"),
    ],
)
def test_a_wrong_treated_value_is_refused(treatment, name, words):
    with pytest.raises(ValueError, match=words):
        fit(treatment, name)


def test_a_treatment_that_is_read_again_has_the_arms_of_the_fit(expected, tmp_path):
    arms = np.where(W, "a", "b")
    fit(arms, arms[W == 1][0]).save(tmp_path / "forest.ff")
    loaded = ff.load(tmp_path / "forest.ff").set_params(treated="b")
    for treatment in arms, pd.Categorical(arms, ["a", "b"], ordered=True):
        assert loaded.score(X, Y, treatment, propensity=0.45) == expected.score(X, Y, W, propensity=0.45)
    loaded.restore_training_rows(X, Y, arms, propensity=0.45)
    assert_array_equal(loaded.oob_prediction_, expected.oob_prediction_)
    with pytest.raises(ValueError, match="same two values"):
        loaded.score(X, Y, np.where(W, "a", "c"))
