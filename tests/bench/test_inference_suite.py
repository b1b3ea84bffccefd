from fastforest.bench.settings import Settings
from fastforest.bench.suites import inference


def test_the_simulations_find_the_truth(monkeypatch):
    monkeypatch.setattr(inference, "_NOISE_TREES", 4)
    settings = Settings(tables=("plane", "few-columns"), rows=100, trees=500, repeats=2, jobs=1)
    spreads, noise = (section.rows for section in inference.run(settings))
    assert 2 / 3 < spreads[0]["ratio"] < 4 / 3
    rows = {row["column"]: row for row in noise}
    assert rows["strong"]["significant"] == 1
    assert abs(rows["all noise"]["corrected"]) < rows["all noise"]["plain"] / 10
