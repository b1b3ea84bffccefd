import numpy as np
import pytest

from fastforest.bench import linear
from fastforest.bench.linear_engines import Case
from fastforest.bench.settings import Settings


def test_the_gap_is_zero_only_at_the_solution():
    case = Case(np.eye(2), np.array([3.0, 0.5]), np.array([0.5]))
    assert linear.worst_gap(case, np.array([[2.0], [0.0]])) == pytest.approx(0)
    assert linear.worst_gap(case, np.zeros((2, 1))) == pytest.approx(4 / 9)


def test_engines_are_compared_at_the_target_gap():
    (section,) = linear.run(Settings(tables=("sparse",), peers=("scikit-learn",), rows=100, repeats=1))
    assert [row["engine"] for row in section.rows] == ["fastforest", "scikit-learn"]
    assert all(row["gap"] <= linear.TARGET_GAP for row in section.rows)
    assert section.rows[1]["speedup"] == section.rows[1]["seconds"] / section.rows[0]["seconds"]


def test_the_public_table_needs_its_folder():
    with pytest.raises(ValueError, match="--data-dir"):
        linear.run(Settings(tables=("kdd04_protein",)))
