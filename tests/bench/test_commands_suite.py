import pytest
from joblib import cpu_count

from fastforest.bench.settings import Settings
from fastforest.bench.suites import commands


@pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")
def test_each_command_is_measured(monkeypatch, capsys):
    """In this process, as starting six others would take most of a minute."""
    ran = []
    monkeypatch.setattr(commands, "_SEEDS", 1)
    monkeypatch.setattr(commands, "_WIDE_SHAPE", (20, 50))
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    monkeypatch.setattr(
        commands, "_command", lambda *words, jobs: ran.append(commands.main(list(map(str, words))))
    )
    monkeypatch.setattr(commands, "run_isolated", lambda function, *args, jobs: function(*args))
    memory, speed, reading = commands.run(Settings(rows=200, trees=3, repeats=1, jobs=2))
    assert ran == [0] * 5 and capsys.readouterr().out.count("4 done, 0 failed") == 3
    assert [row["rows"] for row in memory.rows] == [20, 200]
    assert speed.rows[1]["speedup"] == speed.rows[0]["seconds"] / speed.rows[1]["seconds"]
    (row,) = reading.rows
    assert row["shape"] == "20 x 50" and row["ratio"] == row["seconds"] / row["polars_seconds"]


def test_one_core_is_refused():
    with pytest.raises(ValueError, match="2 or more jobs"):
        commands.run(Settings(jobs=1))
