import pytest

from fastforest.bench.engines import causal as engines
from fastforest.bench.settings import Settings
from fastforest.bench.suites import causal


def test_each_part_gives_its_figures(monkeypatch):
    monkeypatch.setattr(engines, "run_isolated", lambda engine, *arguments, jobs: engine(*arguments))
    chosen = {"variants": ("splits", "designs", "fresh"), "tables": ("nw-b",), "peers": (), "seeds": (0,)}
    splits, designs, fresh = causal.run(Settings(rows=400, trees=60, repeats=2, jobs=1, **chosen))
    assert splits.rows[0]["at_best"] == 1
    assert designs.rows[0]["rmse"] < 0.9 and designs.rows[0]["speedup"] == 1
    assert [row["stderr"] for row in fresh.rows] == pytest.approx([0.12, 0.12], abs=0.04)


def test_a_forest_finds_whom_to_mail_on_held_out_rows(data_dir):
    (section,) = causal.run(Settings(variants=("hillstrom",), data_dir=data_dir, trees=60, jobs=1))
    assert section.rows[-1]["estimate"] > 2 * section.rows[-1]["stderr"]
