import json
from pathlib import Path

import polars as pl

import fastforest

FIT = "fit shops.csv --target sales --drop size --out m.ff --top 0 --no-targets --set n_estimators=20"


def test_the_status_and_the_figures_are_those_of_python(command, shops):
    command(FIT)
    assert command("drift m.ff shops.csv")[:2] == (
        0,
        "Drifted: 0 of 3 columns, in 120 row(s) of shops.csv.\n",
    )
    changed = shops.with_columns(pl.col("area") * 100, pl.col("town").str.to_uppercase())
    changed.write_csv("new.csv")
    ended = command("drift m.ff new.csv")
    assert ended.status == 1 and {line.split()[0] for line in ended.out.splitlines()[2:]} == {"area", "town"}
    ended = command("drift m.ff new.csv --json")
    found = json.loads(ended.out)
    assert (ended.status, found["rows"], found["drifted"]) == (1, 120, ["area", "town"])
    expected = fastforest.inspection.drift(fastforest.load("m.ff"), changed.drop("sales", "size"))
    assert [column["psi"] for column in found["columns"]] == expected.psi.tolist()
    assert json.loads(command("drift m.ff new.csv --json --ignore-case").out)["drifted"] == ["area"]
    command("prepare new.csv --target sales --drop size --out new.ffd")
    assert json.loads(command("drift m.ff new.ffd --json").out) == found


def test_a_mistake_is_not_taken_for_drift(command, shops):
    command(FIT)
    shops.head(0).write_csv("empty.csv")
    shops.drop("area").write_csv("narrow.csv")
    assert "no rows" in command("drift m.ff empty.csv").mistake
    assert "'area'" in command("drift m.ff narrow.csv").mistake
    old = Path(__file__).parents[1] / "storage" / "version1" / "Ridge.ff"
    assert "fit it again" in command("drift", str(old), "shops.csv").mistake
