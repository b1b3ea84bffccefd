import numpy as np
import polars as pl
import pytest

from fastforest.bench.settings import Settings
from fastforest.bench.suites import imbalance


def test_the_peer_has_a_like_recall_and_each_class_is_covered(tmp_path):
    pytest.importorskip("imblearn")
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = 3 * X[:, 0] - 5 > random.logistic(size=3000)
    pl.DataFrame(X).with_columns(target=y.astype(int)).write_csv(tmp_path / "kdd04_protein.csv")
    chosen = {"tables": ("kdd04_protein",), "peers": ("imbalanced-learn",), "seeds": (0,)}
    settings = Settings(data_dir=tmp_path, variants=("balanced", "calibration"), repeats=1, jobs=1, **chosen)
    bags, sets, losses = imbalance.run(settings)
    ours, theirs = bags.rows
    assert theirs["recall"] == pytest.approx(ours["recall"], abs=0.06)
    assert theirs["auc"] == pytest.approx(ours["auc"], abs=0.01)
    assert all(row["covered"] > row["asked"] - 3 * row["standard_error"] for row in sets.rows)
    assert all(row["calibrated"] < row["shares"] for row in losses.rows)
