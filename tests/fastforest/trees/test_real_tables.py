import numpy as np
import pytest

import fastforest as ff


@pytest.mark.parametrize(
    ("name", "family", "least"),
    [
        ("adult", ff.RandomForestClassifier, 0.85),
        ("ames", ff.RandomForestRegressor, 0.87),
        ("penguins", ff.RandomForestClassifier, 0.97),
    ],
)
@pytest.mark.filterwarnings("error")
def test_frames_fit_as_they_are_read(read_table, name, family, least):
    assert family(50, oob_score=True, random_state=0).fit(*read_table(name)).oob_score_ > least


def test_the_names_and_tickets_of_titanic_do_no_harm(read_table):
    X, y = read_table("titanic")
    with pytest.warns(UserWarning, match="like an ID"):
        shrunk, exact = (
            ff.RandomForestClassifier(oob_score=True, categorical_splits=rule, random_state=0).fit(X, y)
            for rule in ("shrunk", "exact")
        )
    assert exact.oob_score_ < 0.79 < shrunk.oob_score_


def test_letter(read_table):
    X, y = read_table("letter")
    forest = ff.RandomForestClassifier(random_state=0).fit(X[:16_000], y[:16_000])
    assert 1 - forest.score(X[16_000:], y[16_000:]) < 0.04


def test_spam(read_table):
    X, y = read_table("spam")
    is_held = np.random.default_rng(0).random(len(y)) < 1 / 3
    forest, bagged = (
        1 - family(random_state=0).fit(X[~is_held], y[~is_held]).score(X[is_held], y[is_held])
        for family in (ff.RandomForestClassifier, ff.BaggedTreesClassifier)
    )
    assert 0.035 < forest < bagged < 0.075


def test_thousands_of_levels(read_table):
    X, y = read_table("flights")
    forest = ff.RandomForestRegressor(4, max_features=None, max_depth=8, random_state=0).fit(X[::2], y[::2])
    assert len(forest.categories_["tailnum"]) > 3500 and forest.score(X[1::2], y[1::2]) > 0.75
