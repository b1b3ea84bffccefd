import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastforest
from fastforest._cli import predict
from fastforest._command_steps.sheets import write_csv
from fastforest._reader import delimited

SALES = "fit shops.csv --target sales --drop size --out m.ff --top 0"
SIZE = "fit shops.csv --target size --drop sales --out m.ff --top 0"


def test_probabilities_sets_and_kept_columns(command, shops):
    command(SIZE)
    ids = [f"{row:04}" for row in range(120)]
    shops.with_columns(id=pl.Series(ids)).select("town", "id", "area", "noise").write_csv("new.csv")
    ended = command("predict m.ff new.csv --proba --coverage 0.8 --keep id")
    assert ended.out.startswith("prediction,probability_big,probability_small,in_set_big,in_set_small,id\n")
    model, X = fastforest.load("m.ff"), shops.drop("sales", "size")
    assert ended.table["prediction"].to_list() == model.predict(X).tolist()
    np.testing.assert_array_equal(ended.table[:, 1:3], model.predict_proba(X))
    np.testing.assert_array_equal(ended.table[:, 3:5], model.predict_set(X, 0.8))
    assert [line.split(",")[-1] for line in ended.out.splitlines()[1:]] == ids


def test_calibrated_probabilities_and_sets_by_class(command, shops):
    shops = shops.with_columns(size=(pl.col("sales") + 2 * pl.col("town").eq("Ayr").shuffle(0) > 3).cast(int))
    shops.write_csv("shops.csv")
    command(f"{SIZE} --set", "sampling={'0': 30, '1': 1.0}")  # In TOML too, every key is text.
    written = command("predict m.ff shops.csv --proba --calibrated --coverage 0.9 --by-class").table
    model, X = fastforest.load("m.ff"), shops.drop("sales", "size")
    assert model.sampling == {0: 30, 1: 1.0}
    np.testing.assert_array_equal(written[:, 1:3], model.predict_proba(X, calibrated=True))
    np.testing.assert_array_equal(written[:, 3:5], model.predict_set(X, 0.9, by_class=True))
    assert (model.predict_set(X, 0.9, by_class=True) != model.predict_set(X, 0.9)).any()
    assert "needs --proba" in command("predict m.ff shops.csv --calibrated").mistake
    assert "needs --coverage" in command("predict m.ff shops.csv --by-class").mistake
    command(f"{SIZE} --no-targets")
    assert "without --no-targets" in command("predict m.ff shops.csv --proba --calibrated").mistake
    command(SALES)
    assert "needs classes" in command("predict m.ff shops.csv --coverage 0.9 --by-class").mistake


def test_intervals_are_the_same_in_any_chunks(command, shops, monkeypatch):
    command(SALES)
    whole = command("predict m.ff shops.csv --coverage 0.9 --keep town")
    expected = fastforest.load("m.ff").predict_interval(shops.drop("sales", "size"))
    np.testing.assert_array_equal(whole.table["lower", "upper"], expected)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(delimited, "CHARACTERS_A_COLUMN", 0)
    monkeypatch.setattr(predict, "_CELLS_AT_ONCE", 7)
    assert command("predict m.ff shops.csv --coverage 0.9 --keep town") == whole


@pytest.mark.parametrize(("name", "separator"), [("p.csv", ","), ("p.tsv", "\t"), ("p.csv.gz", ",")])
def test_files_in_and_out(command, shops, name, separator):
    command(SALES)
    shops.write_parquet("shops.parquet")
    assert command(f"predict m.ff shops.parquet --keep town --out {name}") == (0, "", "")
    assert pl.read_csv(name, separator=separator).equals(command("predict m.ff shops.csv --keep town").table)


def test_parquet_keeps_types_and_text_as_they_are(command, shops, monkeypatch):
    shops = shops.with_columns(size=(pl.col("size") == "big").cast(int), id=pl.lit("=1"), ids=[1, 2])
    shops.write_parquet("shops.parquet")
    command("fit shops.parquet --target size --drop id --drop ids --out m.ff --top 0")
    monkeypatch.setattr(predict, "_CELLS_AT_ONCE", 20)
    assert command("predict m.ff shops.parquet --proba --keep id --keep ids --out p.parquet") == (0, "", "")
    model, written = fastforest.load("m.ff"), pl.read_parquet("p.parquet")
    X = shops.select(model.feature_names_in_)
    assert written["prediction"].to_list() == model.predict(X).tolist()
    np.testing.assert_array_equal(written[:, 1:3], model.predict_proba(X))
    assert written["id", "ids"].equals(shops["id", "ids"])


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_output_that_cannot_grow_is_an_error(command, shops, pytestconfig, unbuffered):
    command(f"{SALES} --model ridge")
    code = (
        "import resource, sys; from fastforest._cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); sys.exit(main())"
    )
    with open("p.csv", "wb") as out:
        ended = subprocess.run(
            [sys.executable, "-B", "-c", code, "predict", "m.ff", "shops.csv"],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONPATH": str(pytestconfig.rootpath)},
            stdout=out,
            stderr=subprocess.PIPE,
        )
    assert ended.returncode == 2 and b"File too large" in ended.stderr


def test_no_rows_give_only_the_header(command, shops):
    command(SIZE)
    shops.clear().write_csv("none.csv")
    ended = command("predict m.ff none.csv --proba --keep town")
    assert ended == (0, "prediction,probability_big,probability_small,town\n", "")


def test_a_late_mistake_leaves_the_last_output(command, shops, monkeypatch):
    command(SALES)
    Path("p.csv").write_text("prediction\nkept")
    Path("bad.csv").write_text(Path("shops.csv").read_text() + "1,wide,Ayr,1,big\n")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(delimited, "CHARACTERS_A_COLUMN", 0)
    assert "'wide' on line 122" in command("predict m.ff bad.csv --out p.csv").mistake
    assert Path("p.csv").read_text() == "prediction\nkept" and not list(Path().glob(".*"))


def test_a_model_from_python_with_two_targets_and_no_names(command, shops):
    X = shops["noise", "area"]
    X.write_csv("new.csv")
    for model in (fastforest.linear.Ridge(), fastforest.DecisionTreeRegressor(max_depth=2)):
        model.fit(X.to_numpy(), X.to_numpy() ** 2).save("m.ff")
        ended = command("predict m.ff new.csv")
        assert ended.table.columns == ["prediction", "prediction_2"] and not ended.err.count("warning")
        np.testing.assert_allclose(ended.table, model.predict(X.to_numpy()))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.ff shops.csv --proba", "--proba needs classes"),
        ("m.ff shops.csv --coverage 0.9", "out-of-bag"),
        ("m.ff shops.csv --coverage 90", "between 0 and 1"),
        ("m.ff shops.csv --keep id", "no column 'id'"),
        ("m.ff shops.csv --keep prediction", "two columns named 'prediction'"),
        ("shops.csv m.ff", "shops.csv"),
        ("m.ff absent.csv", "absent.csv: No such file"),
    ],
)
def test_mistakes(command, shops, line, message):
    command(f"{SALES} --model tree")
    ended = command(f"predict {line}")
    assert message in ended.mistake and not ended.out


def test_labels_that_look_like_formulas_stay_text(command, shops):
    shops.with_columns(pl.col("size").replace({"big": "=1+1", "small": "@home"})).write_csv("shops.csv")
    command(SIZE)
    assert set(command("predict m.ff shops.csv").table["prediction"]) == {"'=1+1", "'@home"}


def test_only_formulas_get_an_apostrophe():
    safe, risky = ["-1", "+2.5e-3", "-", "<=50K", "a=b", None], ["-1+A1", "+x", " =A1", "\tx", "@a"]
    write_csv(pl.DataFrame({"=name": safe + risky, "n": -1}), stream := io.BytesIO())
    assert pl.read_csv(stream.getvalue())["'=name"].to_list() == safe + [f"'{cell}" for cell in risky]


def test_a_column_that_is_empty_throughout_gets_a_warning(command, shops):
    command(SALES)
    shops.with_columns(area=None).write_csv("new.csv")
    assert "warning: column 'area' has no value in any row" in command("predict m.ff new.csv").err
