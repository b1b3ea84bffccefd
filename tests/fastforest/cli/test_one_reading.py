"""A table gives one model however it is written, and a model gives one answer by every route."""

import datetime as dt
import warnings
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fastforest as ff
from fastforest._intake import Reading, Schema
from fastforest._reader import delimited
from fastforest._storage.columns import describe_columns, restore_columns
from tests.fastforest.large.tables import assert_same_fit

pd = pytest.importorskip("pandas")
xlsxwriter = pytest.importorskip("xlsxwriter")
onnxruntime = pytest.importorskip("onnxruntime")

TREE = "--model tree --top 0 --out m.ff"
START = dt.datetime(2021, 1, 13)
# Each makes a column from whole numbers of 0 to 11.
MAKERS = {
    "ambiguous": lambda k: 1.125 + k / 4,
    "large": lambda k: 1000.5 * k - 2000.25,
    "count": lambda k: 1000 * k,
    "region": lambda k: ["NA", "EU", "Côte d'Azur", "a, b; c", "+ve", 'said "no"'][k // 2],
    "code": lambda k: ["007", "07", "7", "120"][k // 3],
    "flag": lambda k: k > 5,
    "day": lambda k: (START + dt.timedelta(days=31 * k)).date(),
    "instant": lambda k: START + dt.timedelta(seconds=100_001 * k),
    "clock": lambda k: dt.time(2 * k, 30),
    "span": lambda k: dt.timedelta(hours=9 * k, minutes=5),
}
CELL_FORMATS = {"day": "dd/mm/yy", "instant": "yyyy-mm-dd hh:mm:ss", "clock": "hh:mm", "span": "[h]:mm:ss"}


def random_table(rng, names, n_rows=72):
    """It is sorted by one column, so that its first rows say little of the rest."""
    draws = {name: rng.permutation(np.arange(n_rows) % 12) for name in ["large", *names]}
    draws[names[0]].sort()
    cells = {n: [None if rng.random() < 0.1 else MAKERS[n](int(k)) for k in own] for n, own in draws.items()}
    return pl.DataFrame(cells | {"y": sum(draws.values()) + 0.5})


def write_text(table, path, has_commas):
    def spell(cell):
        if isinstance(cell, dt.timedelta):
            return f"{cell // dt.timedelta(hours=1)}:05:00"
        if type(cell) is dt.date and has_commas:
            return cell.strftime("%d.%m.%Y")
        if type(cell) in (int, float) and has_commas:
            return f"{cell:,}".translate(str.maketrans(".,", ",."))
        return None if cell is None else str(cell)

    cells = pl.DataFrame({c.name: pl.Series([*map(spell, c)], dtype=pl.String) for c in table})
    cells.write_csv(path, separator=";" if has_commas else ",")


def write_workbook(table, path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, column in enumerate(table):
            style = book.add_format({"num_format": CELL_FORMATS.get(column.name, "General")})
            sheet.write_column(0, place, [column.name, *column], style)


def onnx_answers(model, X):
    def numbers(column):
        """NumPy divides, as Polars multiplies by a rounded reciprocal and so steps over a threshold."""
        if column.dtype.is_temporal():
            column = column.cast(pl.Datetime) if column.dtype == pl.Date else column
            return column.to_physical().cast(float).to_numpy() / (1e9 if column.dtype == pl.Time else 1e6)
        return column.cast(float).to_numpy()

    feed = {
        "X": np.transpose([numbers(c) for c in X if c.dtype != pl.String]),
        "text": np.array([c.fill_null("").to_list() for c in X if c.dtype == pl.String], object).T,
    }
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return session.run(None, {given.name: feed[given.name] for given in session.get_inputs()})[0]


def fitted(command, line):
    ended = command(f"fit {line} {TREE}")
    assert ended.status == 0, ended.err
    return ff.load("m.ff")


def prepared(command, line):
    ended = command(f"prepare {line} --out t.ffd")
    assert ended.status == 0, ended.err
    return fitted(command, "t.ffd")


def save(**texts):
    for stem, text in texts.items():
        Path(f"{stem}.csv").write_text(text, encoding="utf-8")


@pytest.mark.filterwarnings("ignore:X has ")
@pytest.mark.parametrize("seed", range(4))
def test_every_form_gives_one_model_and_every_route_one_answer(command, monkeypatch, seed):
    rng, has_commas = np.random.default_rng(seed), seed % 2 == 1
    names = [str(name) for name in rng.permutation([name for name in MAKERS if name != "large"])[:7]]
    table, new = random_table(rng, names), random_table(rng, names, 12).drop("y")
    if "region" in names:
        new = new.with_columns(new["region"].scatter([0, 1, 2, 3], ["eu", " EU  ", "Mars", "CÔTE D'AZUR"]))
    expected = ff.DecisionTreeRegressor(random_state=0).fit(table.drop("y"), table["y"])
    answers = expected.predict(new)
    for stem, frame in {"t": table, "new": new}.items():
        write_text(frame, f"{stem}.csv", has_commas)
        write_workbook(frame, f"{stem}.xlsx")
        frame.write_parquet(f"{stem}.parquet")
    cuts = [0, 1, int(rng.integers(2, 70)), len(table)]
    for number in range(3):
        write_text(table[cuts[number] : cuts[number + 1]], f"part{number}.csv", has_commas)
    table[: cuts[2]].write_parquet("head.parquet")
    models = [fitted(command, f"t.{suffix} --target y") for suffix in ("parquet", "xlsx")]
    models += [prepared(command, f"{parts} --target y") for parts in ("part*.csv", "head.parquet part2.csv")]
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(delimited, "CHARACTERS_A_COLUMN", 0)
    models.append(fitted(command, "t.csv --target y"))
    for number, model in enumerate(models):
        assert_same_fit(model, expected)
        for X in new, new.to_pandas(), new.to_dicts():
            assert_array_equal(model.predict(X), answers)
        assert_array_equal(onnx_answers(model, new), answers)
        model.save("m.ff")
        suffix = ("csv", "parquet", "xlsx")[(number + seed) % 3]
        assert_array_equal(command(f"predict m.ff new.{suffix}").table["prediction"], answers)


def test_padding_case_and_missing_words_mean_the_same_by_every_route(command):
    save(t="kind,x,y\nA ,1,1.5\nB,1,2.5\nB,5,3.5\n?,1,4.5\nB,-9,5.5\n")
    model = fitted(command, "t.csv --target y --missing=? --missing=-9")
    answers = [1.5, 2.5, 3.5, 4.5, 5.5]
    with warnings.catch_warnings(action="error"):
        assert model.predict(pd.read_csv("t.csv").drop(columns="y")).tolist() == answers
    X = pl.read_csv("t.csv").drop("y")
    assert onnx_answers(model, X).tolist() == answers
    assert onnx_answers(model, pl.DataFrame({"kind": [" "], "x": [1]})).tolist() == [4.5]
    (X := X.with_columns(X["kind"].str.to_lowercase())).write_csv("new.csv")
    with pytest.warns(UserWarning, match="X has 'a ' in column 'kind', read as 'A'"):
        assert model.predict(X.to_dicts()).tolist() == answers
    ended = command("predict m.ff new.csv")
    assert ended.table["prediction"].to_list() == onnx_answers(model, X).tolist() == answers
    assert ended.err == "fastforest: warning: column 'kind' has 'a ' on line 2, read as 'A'.\n"
    with pytest.warns(UserWarning, match="ONNX cannot follow"):
        assert "mixed case" in {p.key: p.value for p in model.to_onnx().metadata_props}["matching"]


def test_levels_that_differ_only_in_padding_or_case_stay_apart():
    X = pl.DataFrame({"kind": ["a", "a ", "A", "b"]})
    model = ff.DecisionTreeRegressor().fit(X, [1, 2, 3, 4])
    assert model.predict(X).tolist() == onnx_answers(model, X).tolist() == [1, 2, 3, 4]
    with pytest.warns(UserWarning, match="X has 'a.' in column 'kind', a level new to the model"):
        model.predict({"kind": "a."})


def test_python_reports_new_levels_and_empty_columns():
    X = pd.DataFrame({"kind": ["a", "b"] * 10, "x": np.arange(20.0)})
    for model in ff.DecisionTreeRegressor().fit(X, X["x"]), ff.linear.Ridge().fit(X, X["x"]):
        with pytest.warns(UserWarning, match="X has 'c' in column 'kind', a level new to the model"):
            model.predict({"kind": "c", "x": 1})
        with pytest.warns(UserWarning) as caught:
            model.predict([{"kind": f"new {number}", "x": 1} for number in range(200)])
        assert len(caught) == 1
        with warnings.catch_warnings(action="error"):
            model.predict(X.astype({"kind": pd.CategoricalDtype(["a", "b", "unused"])}))
    with pytest.warns(UserWarning, match="no value in any row of column 'x'"):
        ff.DecisionTreeRegressor().fit(X, X["x"]).predict(X.assign(x=np.nan))


@pytest.mark.parametrize(("fitted_type", "asked_type"), [("f4", "f8"), ("f8", "f4")])
def test_a_fraction_is_one_level_in_either_width(fitted_type, asked_type):
    X, asked = (pl.DataFrame({"dose": np.array([0.1, 0.2, 0.3], t)}) for t in (fitted_type, asked_type))
    model = ff.DecisionTreeRegressor(categorical_features=["dose"]).fit(X, [1, 2, 3])
    assert model.predict(asked).tolist() == onnx_answers(model, asked).tolist() == [1, 2, 3]


def test_the_hour_that_autumn_repeats_has_two_instants():
    both = [dt.datetime(2023, 10, 29, 2, tzinfo=ZoneInfo("Europe/Madrid"), fold=fold) for fold in (0, 1)]
    for X in [[instant] for instant in both], pd.DataFrame({"at": pd.Series(both, dtype=object)}):
        assert ff.DecisionTreeRegressor().fit(X, [1, 2]).predict(X).tolist() == [1, 2]


@pytest.mark.parametrize("files", ["a.csv b.csv", "b.csv a.csv"])
def test_one_file_settles_the_marks_and_dates_of_all(command, files):
    save(
        a="x;day;y\n1.234,5;13/01/2024;1,5\n", b="x;day;y\n2.500;01/02/2024;2\n", c="x,day\n2.5,2024-01-13\n"
    )
    model = prepared(command, f"{files} --target y")
    file = ff.Dataset.open("t.ffd")._file
    assert file.table.columns[0].values.tolist() == [1234.5, 2500]
    assert np.ptp(file.table.columns[1].values) == 19 * 86400
    assert command("predict m.ff b.csv").table["prediction"].to_list() == [2]
    assert (
        "'2.5' on line 2" in (mistake := command("predict m.ff c.csv").mistake) and "--decimal '.'" in mistake
    )
    assert command("predict m.ff c.csv --decimal .").table["prediction"].to_list() == [1.5]
    save(d="x;day\n1;01/13/2024\n")
    assert "--date-format '%m/%d/%Y'" in command("predict m.ff d.csv").mistake
    assert model.predict({"x": 2500, "day": dt.date(2024, 2, 1)}) == [2]


def test_files_that_contradict_each_other_or_the_model_are_refused(command):
    save(a="x,y\n$5,1\n$6,2\n", b="x,y\n€5,3\n", c="x,y\n2.5,1\n", d='x,y\n"1,5",1\n')
    assert "plain numbers" in command("prepare a.csv b.csv --target y --out t.ffd").mistake
    assert "one decimal mark" in command("prepare c.csv d.csv --target y --out t.ffd").mistake
    fitted(command, "a.csv --target y")
    assert "'€5' on line 2, but its amounts were in $" in command("predict m.ff b.csv").mistake


def test_na_is_a_label_if_any_file_shows_labels(command):
    save(a="x,y\nNA,NA\nNA,NA\n", b="x,y\nEU,true\nNA,NA\n", c="x,y\nEU,maybe\nEU,maybe\n")
    model = prepared(command, "a.csv b.csv c.csv --target y")
    assert (model.categories_["x"].tolist(), model.classes_.tolist()) == (
        ["EU", "NA"],
        ["NA", "maybe", "true"],
    )


def test_codes_keep_their_spelling(command):
    save(t="zip,y\n007,01\n120,001\n033,020\n")
    model = fitted(command, "t.csv --target y")
    assert model.classes_.tolist() == ["001", "01", "020"]
    assert command("predict m.ff t.csv").out == "prediction\n01\n001\n020\n"
    numbers = pd.read_csv("t.csv")[["zip"]]
    numbers.to_parquet("t.parquet")
    assert (
        model.predict(numbers).tolist()
        == command("predict m.ff t.parquet").out.split()[1:]
        == ["01", "001", "020"]
    )
    model = fitted(command, "t.csv --target y --number zip --task regression")
    assert model.predict(numbers).tolist() == [1, 1, 20] and not model.categories_


def test_parquet_and_its_folders_give_the_model_of_the_frame(command):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["hi", "lo", "top", "lo"] * 3, ["lo", "mid", "hi", "top"], ordered=True),
            "code": ["007", "07", "7"] * 4,
            "digit": ["1", "2"] * 6,
            "shop": pd.Categorical([30, 10, 20] * 4),
            "grade": pd.Categorical([1, 5, 5, 9] * 3, ordered=True),
            "y": np.arange(12) % 5 + 0.5,
            "region": ["a b"] * 5 + ["north"] * 7,
        }
    )
    frame.to_parquet("t.parquet", row_group_size=5)
    frame.to_parquet("parts", partition_cols=["region"])
    expected = ff.DecisionTreeRegressor(random_state=0).fit(frame.drop(columns="y"), frame["y"])
    for data in "t.parquet", "parts":
        assert_same_fit(fitted(command, f"{data} --target y"), expected)
    for data in "parts", "parts/*/*.parquet":
        assert_same_fit(prepared(command, f"{data} --target y"), expected)
    answers = expected.predict(frame.drop(columns="y"))
    assert_array_equal(command("predict m.ff parts").table["prediction"], answers)
    (north,) = Path("parts/region=north").iterdir()
    assert_array_equal(command(f"predict m.ff {north}").table["prediction"], answers[5:])
    assert "digit" not in fitted(command, "t.parquet --target y --number digit").categories_


def test_labels_with_an_apostrophe_are_told_once_and_read_back(command):
    save(t="x,y\n1,+ve\n2,-ve\n")
    fitted(command, "t.csv --target y")
    assert command("predict m.ff t.csv --keep x --out p.csv").err.count("apostrophe") == 1
    assert Path("p.csv").read_text() == "prediction,x\n'+ve,1\n'-ve,2\n"
    assert command("score m.ff p.csv --target prediction --metric accuracy --json")[1:] == (
        '{"accuracy": 1.0}\n',
        "",
    )
    assert fitted(command, "p.csv --target prediction").classes_.tolist() == ["+ve", "-ve"]


@pytest.mark.parametrize(("event", "censored"), [("2", "1"), ("Dead", "Alive")])
def test_any_two_statuses_are_read_and_rows_with_no_time_left_out(command, event, censored):
    rows = [(k % 7, 1 + k, k % 3 > 0) for k in range(30)]
    text = "".join(f"{x},{time},{event if died else censored}\n" for x, time, died in rows)
    save(t=f"x,time,status\n{text}1,,{event}\n1,5,NA\n", odd=f"x,time,status\n1,5,{event}\n1,5,Lost\n")
    x, time, died = map(list, zip(*rows, strict=True))
    expected = ff.SurvivalTree(random_state=0).fit(pl.DataFrame({"x": x}), {"event": died, "time": time})
    roles = "t.csv --target time --event status"
    assert f"--event-value {event}" in command(f"fit {roles} {TREE}").mistake
    assert f"--event-value {event}" in command(f"prepare {roles} --out t.ffd").mistake
    assert "Left out 2 row(s)" in command(f"fit {roles} --event-value {event} {TREE}").out
    for model in ff.load("m.ff"), prepared(command, f"{roles} --event-value {event}"):
        assert_array_equal(model.predict(X := pl.DataFrame({"x": x})), expected.predict(X))
    assert "Scored 30 rows of t.csv. Left out 2" in command("score m.ff t.csv").out
    assert "'Lost' on line 3" in command("score m.ff odd.csv").mistake
    assert "needs --event" in command(f"fit t.csv --target time --event-value {event} {TREE}").mistake


@pytest.mark.parametrize("statuses", [("0", "1", "2"), ("Alive", "Moved", "Dead")])
def test_several_statuses_can_mean_censored(command, statuses):
    first, second, event = statuses
    x, time, codes = [k % 7 for k in range(30)], list(range(1, 31)), [k % 3 for k in range(30)]
    text = "".join(f"{a},{b},{statuses[code]}\n" for a, b, code in zip(x, time, codes, strict=True))
    save(t=f"x,time,status\n{text}", odd=f"x,time,status\n1,5,{event}\n1,5,7\n")
    X, y = pl.DataFrame({"x": x}), {"event": [code == 2 for code in codes], "time": time}
    expected = ff.SurvivalTree(random_state=0).fit(X, y)
    roles = "t.csv --target time --event status"
    flags = f"--event-value {event} --censored-value {first} {second}"

    assert (
        f"--censored-value {first} {second}." in command(f"fit {roles} --event-value {event} {TREE}").mistake
    )
    for model in prepared(command, f"{roles} {flags}"), fitted(command, f"{roles} {flags}"):
        assert_array_equal(model.predict(X), expected.predict(X))
    assert "Scored 30 rows" in command("score m.ff t.csv").out
    assert "'7' on line 3" in command("score m.ff odd.csv").mistake
    assert "Scored 2 rows" in command(f"score m.ff odd.csv --event-value {event} --censored-value 7").out
    assert "cannot both" in command(f"fit {roles} {flags} {event.lower()} {TREE}").mistake
    assert "needs --event-value" in command(f"fit {roles} --censored-value {first} {TREE}").mistake


def test_totals_are_neither_fitted_nor_scored(command):
    save(a="shop,y\nA,1.5\nB,2.5\nTotal,4\n", b="shop,y\nC,3\nD,4\nTotal,7\n", c="shop,y\nC,3\nTotal,4\n")
    assert prepared(command, "a.csv b.csv --target y").categories_["shop"].tolist() == [*"ABCD"]
    assert "Scored 2 rows" in command("score m.ff a.csv").out
    assert len(command("predict m.ff a.csv").table) == 3
    assert "--category shop" in command(f"fit c.csv --target y {TREE}").mistake
    assert "Total" in fitted(command, "c.csv --target y --category shop").categories_["shop"]


def test_a_merged_forest_keeps_the_reading_that_its_parts_agree_on(command):
    save(t="x;y\n1.234,5;1,5\n2.500;2,5\n3;3,5\n", new="x\n2.500\n")
    parts = []
    for seed in 0, 1:
        command(f"fit t.csv --target y {TREE} --model extra-trees --set n_estimators=2 random_state={seed}")
        parts.append(ff.load("m.ff"))
    ff.merge(parts).save("m.ff")
    assert command("predict m.ff new.csv").table["prediction"].to_list() == [2.5]


@pytest.mark.parametrize(
    "fault", [{"decimal": ";"}, {"missing": [1]}, {"currencies": [["x"]]}, {"first_year": 5}]
)
def test_a_saved_reading_is_checked(fault):
    state = describe_columns(Schema(1, ("x",), reading=Reading(",", currencies={"x": "$"})))
    assert restore_columns(state).reading == Reading(",", currencies={"x": "$"})
    with pytest.raises(ValueError, match=f"{next(iter(fault))}|marks"):
        restore_columns(state | {"reading": state["reading"] | fault})
