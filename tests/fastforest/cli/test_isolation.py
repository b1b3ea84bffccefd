from pathlib import Path

from numpy.testing import assert_array_equal

import fastforest

FIT = "--model isolation-forest --set contamination=0.1 n_estimators=20 --out m.ff"


def test_the_commands_give_what_python_does(command, shops, monkeypatch):
    command("prepare shops.csv --target size --out shops.ffd")
    monkeypatch.delattr("fastforest._fit.training.rank_table")  # No fit may rank the table.
    X = shops.drop("size")
    expected = fastforest.IsolationForest(n_estimators=20, contamination=0.1, random_state=0).fit(X)
    for data in "shops.ffd", "shops.csv --drop size":
        ended = command(f"fit {data} {FIT}")
        assert ended.status == 0, ended.err
        written = command("predict m.ff shops.csv").table
        assert_array_equal(written["score"], expected.score_samples(X))
        assert_array_equal(written["prediction"], expected.predict(X))
    assert command("drift m.ff shops.csv").status == 0
    assert command("report m.ff shops.csv --out page.html").status == 0
    assert "Partial dependence on" in Path("page.html").read_text(encoding="utf-8")
    assert "has no target" in command("score m.ff shops.csv").mistake
    assert "cannot be isolation" in command(f"fit shops.csv --target size {FIT}").mistake
