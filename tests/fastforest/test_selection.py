import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from fastforest._evaluation.cross_validation import choose, make_folds

X, CLASSES, GROUPS = np.zeros((24, 1)), np.repeat([0, 1], [16, 8]), np.arange(24) // 2


def held_out(cv, **options):
    return [validation.tolist() for _, validation in make_folds(cv, X, CLASSES, **options)]


def test_the_rules():
    assert choose([1.05, 1, 1.08], [0.1] * 3, [0.1, 1, 10], "1se") == 2
    assert choose([1.05, 1, 1.08], [0.1] * 3, [0.1, 1, 10], "min") == 1
    assert choose([1, 1, 2], [0] * 3, [0.1, 1, 10], "min") == 1


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize("stratify", [False, True])
def test_a_number_of_folds_is_a_seeded_partition(groups, stratify):
    first, again, other = (
        held_out(4, groups=groups, stratify=stratify, random_state=seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert sorted(np.concatenate(first)) == list(range(24))
    assert not stratify or all(CLASSES[rows].sum() == 2 for rows in first)
    assert groups is None or all(len(set(groups[rows])) * 2 == len(rows) for rows in first)


def test_splitters_and_masks():
    assert held_out(TimeSeriesSplit(2, test_size=1)) == [[22], [23]]
    assert held_out([(GROUPS > 0, GROUPS == 0)]) == [[0, 1]]


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        (25, "25 rows"),
        (13, "13 groups"),
        (2.5, "must be a number of folds"),
        ([], "no folds"),
        ([[0, 1, 2]], "not a .train, validation. pair"),
        ([([0], [])], "empty"),
        ([([0], [24])], "from 0 to 23"),
        ([([0], [0.5])], "row numbers"),
        ([([0, 2], [2])], "row 2 in both"),
        ([([0], [1])], "splits the group"),
    ],
)
def test_bad_folds_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        held_out(cv, groups=GROUPS)
