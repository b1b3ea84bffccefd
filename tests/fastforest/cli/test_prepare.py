"""A dataset from the command prepare gives fit and batch the models that its table gives."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastforest as ff
from tests.fastforest.large.tables import assert_same_fit

JOBS = """
out = "{out}"
[[tables]]
name = "shops"
{table}
[[models]]
model = "random-forest"
set = {{n_estimators = 20}}
grid = {{min_samples_leaf = [1, 5]}}
[[models]]
model = "pruned-tree"
"""


def scores(ended):
    assert ended.status == 0, ended.err
    return [line for line in ended.out.splitlines() if line.startswith(("Out-of", "Cross", "Test", "Train"))]


@pytest.mark.parametrize(
    ("roles", "flags"),
    [
        ("--target sales --drop size", "--test shops.csv"),
        ("--target size --drop sales --weights w --groups g", "--metric roc_auc"),
        ("--target g", "--model tree --metric accuracy"),
        ("--target w --event e", "--test shops.csv"),
    ],
)
def test_a_dataset_gives_the_model_and_the_scores_of_its_table(command, shops, roles, flags):
    row = pl.int_range(120)
    table = shops.with_columns(w=row % 7 + 0.5, g=row % 10, e=(row % 3 > 0).cast(pl.Int8))
    table.write_csv("shops.csv"), table[:50].write_csv("a.csv"), table[50:].write_csv("b.csv")
    prepared = command(f"prepare a.csv b.csv {roles} --out shops.ffd --memory-limit 10MB")
    assert prepared.status == 0 and "Read 120 rows" in prepared.out and "categories: town" in prepared.out
    expected = scores(command(f"fit shops.csv {roles} {flags} --out plain.ff"))
    assert scores(command(f"fit shops.ffd {flags} --out prepared.ff --memory-limit 1GB")) == expected != []
    assert_same_fit(ff.load("prepared.ff"), ff.load("plain.ff"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit shops.ffd --out m --target area", "it has 'sales' as its target, not 'area'"),
        ("fit shops.ffd --out m --weights area", "it has no weights, not 'area'"),
        ("fit shops.ffd --out m --drop area", "no column can be dropped"),
        ("fit shops.ffd --out m --decimal ,", "apply only to a test table"),
        ("fit shops.ffd --out m --model ridge", "Only trees and forests take a dataset"),
        ("fit shops.ffd --out m --memory-limit 1kB", "memory_limit is 1 kB"),
        ("fit shops.ffd --out m --memory-limit much", "'much' is not a size"),
        ("fit shops.ffd --out m --test shops.ffd", "it is a dataset, which can only be fitted on"),
        ("fit shops.csv --out m", "required: --target"),
        ("fit shops.csv --out m --target sales --model ridge --memory-limit 1GB", "for trees and forests"),
        ("fit cut.ffd --out m", "is damaged"),
        ("prepare shops.csv --target sales --out shops.csv", "already uses that file"),
        ("prepare shops.csv --target sale --out m", "The nearest name is 'sales'"),
    ],
)
def test_mistakes_are_named(command, shops, line, message):
    command("prepare shops.csv --target sales --out shops.ffd")
    Path("cut.ffd").write_bytes(Path("shops.ffd").read_bytes()[:-1])
    assert message in command(line).mistake and not Path("m").exists()


@pytest.mark.parametrize("place", ["here", "on a cluster"])
def test_fit_and_batch_take_a_dataset(command, shops, place, request):
    flags = "" if place == "here" else f"--scheduler {request.getfixturevalue('cluster').scheduler_address}"
    command("prepare shops.csv --target sales --out shops.ffd")
    Path("plain.toml").write_text(JOBS.format(out="plain", table='path = "shops.csv"\ntarget = "sales"'))
    Path("jobs.toml").write_text(JOBS.format(out="prepared", table='path = "shops.ffd"'))
    assert command("batch plain.toml --jobs 1").status == 0
    assert command(f"batch jobs.toml {flags or '--jobs 1'}").status == 0
    results, expected = (pl.read_csv(f"{out}/results.csv") for out in ("prepared", "plain"))
    np.testing.assert_array_equal(results["score"], expected["score"])
    for file, other in zip(results["file"], expected["file"], strict=True):
        assert_same_fit(ff.load(f"prepared/{file}"), ff.load(f"plain/{other}"))
    assert "3 done before" in command("batch jobs.toml").err
    assert scores(command(f"fit shops.ffd --out m.ff {flags}")) == scores(
        command("fit shops.csv --out n.ff --target sales")
    )
    assert_same_fit(ff.load("m.ff"), ff.load("n.ff"))
