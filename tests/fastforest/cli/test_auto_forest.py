"""`--model auto-forest` in each command."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastforest as ff

FIT = "fit shops.csv --model auto-forest --set n_estimators=40 --out m.ff --target"


def test_fit_says_what_it_chose_and_predict_gives_sets(command, shops):
    said = command(f"{FIT} size --drop sales").out
    assert f"a blend of {next(iter(ff.load('m.ff').members_))}" in said and "Out-of-bag accuracy" in said
    found = command("predict m.ff shops.csv --proba --calibrated --coverage 0.9").table
    expected = ff.load("m.ff").predict_proba(shops.drop("sales", "size"), calibrated=True)
    np.testing.assert_allclose(found["probability_small"], expected[:, 1])
    assert found.filter(prediction="big")["in_set_big"].all()


def test_without_summaries_it_still_predicts(command, shops):
    assert command(f"{FIT} sales --drop size --no-targets").status == 0
    assert np.corrcoef(command("predict m.ff shops.csv").table["prediction"], shops["sales"])[0, 1] > 0.99
    assert "--no-targets" in command("predict m.ff shops.csv --coverage 0.9").mistake


def test_a_dataset_is_refused(command, shops):
    assert command("prepare shops.csv --target sales --out shops.ffd").status == 0
    assert "needs the table itself" in command("fit shops.ffd --model auto-forest --out m.ff").mistake


@pytest.mark.parametrize(("rows", "measure"), [(120, "some folds of the rows"), (60, "3 shuffles")])
def test_the_report_shows_the_blend(command, shops, rows, measure):
    pytest.importorskip("matplotlib")
    command(f"{FIT} sales --drop size")
    shops.head(rows).write_csv("some.csv")
    assert command("report m.ff some.csv --out r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("The blend", "additive", measure, "Partial dependence on area"))


def test_a_batch_sets_it_beside_a_forest(command, shops):
    jobs = "".join(f'[[models]]\nmodel = "{name}"\n' for name in ("random-forest", "auto-forest"))
    tables = '[[tables]]\npath = "shops.csv"\ntarget = "sales"\ndrop = ["size"]\n'
    Path("jobs.toml").write_text(f'out = "out"\n{tables}{jobs}')
    assert (ended := command("batch jobs.toml")).status == 0, ended.err
    results = pl.read_csv("out/results.csv").sort("score")
    assert results["model"].to_list() == ["random-forest", "auto-forest"]
