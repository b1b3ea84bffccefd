import argparse
import csv
import datetime as dt
import gzip
import io
import random

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastforest import _intake
from fastforest._reader import (
    ReadOptions,
    add_reader_arguments,
    delimited,
    files,
    read_chunks,
    read_file,
    read_training_table,
)

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "size,colour,day,y\n1234.5,red,2024-02-01,a\n,None,,b\n7,red,2024-12-31,a\n"
DAYS = [dt.datetime(2024, 2, 1, tzinfo=dt.UTC), None, dt.datetime(2024, 12, 31, tzinfo=dt.UTC)]
ROWS = list(zip([1234.5, None, 7], ["red", "None", "red"], DAYS, "aba", strict=True))
SEMICOLONS = CLEAN.replace(",", ";")


def flags(*words):
    parser = argparse.ArgumentParser()
    add_reader_arguments(parser)
    return ReadOptions.from_args(parser.parse_args(words))


def schema_of(X):
    return _intake.learn_table(X, owner="Model")[0]


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 40)
    monkeypatch.setattr(files, "BLOCK_CELLS", 4)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", CLEAN),
        ("t.csv", CLEAN.strip()),
        ("t.TSV.gz", CLEAN.replace(",", "\t")),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", "\n" + CLEAN.replace("\n", "\n\n,,,\n \n")),
        ("t.csv", CLEAN.replace(",", " , ")),
        ("t.csv", CLEAN.replace("\n", ",,\n")),
        ("t.csv", '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1]),
        ("t.csv", CLEAN.replace("2024-02-01", "2024-02-01T01:00:00+01:00").replace("-31", "-31T00:00:00Z")),
    ],
)
def test_spellings_that_need_no_flag(save, name, text):
    assert read_file(save(text, name)).rows() == ROWS


@pytest.mark.parametrize(
    ("content", "message", "mend"),
    [
        (SEMICOLONS, "--separator ';'", ["--separator", ";"]),
        (CLEAN.replace(",", "\t"), "--separator tab", ["--separator", "tab"]),
        ("Report\n\n" + CLEAN, "--skip-rows 2", ["--skip-rows", "2"]),
        ("Report,,,\n" + CLEAN, "--skip-rows 1", ["--skip-rows", "1"]),
        (CLEAN.encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
        (CLEAN.encode("utf-16-le"), "--encoding", ["--encoding", "utf-16-le"]),
        (
            CLEAN.replace("1234.5", '"1234,5"'),
            "'size' has '1234,5' on line 2.*--decimal ','",
            ["--decimal", ","],
        ),
        (CLEAN.replace("1234.5", '"1,234.5"'), "--thousands ','", ["--thousands", ","]),
        (CLEAN.replace("1234.5", "1\u00a0234.5"), "--thousands ' '", ["--thousands", " "]),
        (
            CLEAN.replace("1234.5", '"1.234,5"'),
            "--decimal ',' --thousands '.'",
            ["--decimal", ",", "--thousands", "."],
        ),
        (CLEAN.replace("\n,", "\nNA,"), "'size' has 'NA' on line 3.*--missing=NA", ["--missing=NA"]),
        (CLEAN.replace("\n,", "\nlost,"), "--missing=lost", ["--missing=lost"]),
        (CLEAN.replace("2024-02-01", "01/02/2024"), "'day'.*--date-format", ["--date-format", "%d/%m/%Y"]),
        (CLEAN.replace("2024-02-01", "01-02-24"), "'day'.*--date-format", ["--date-format", "%d-%m-%y"]),
        (CLEAN.replace("2024-02-01", "1 Feb 2024"), "'day'.*--date-format", ["--date-format", "%d %b %Y"]),
        (CLEAN.replace("7,red", "7,Red"), "'colour'.*--ignore-case", ["--ignore-case"]),
    ],
)
def test_the_message_names_the_flag_that_mends_it(save, content, message, mend):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read_file(save(content))
    table = read_file(save(content), flags(*mend))
    assert table.with_columns(pl.col("colour").replace("Red", "red")).rows() == ROWS
    assert table["colour"].n_unique() == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("a,y\n", "no rows"),
        ("y\n1\n", "no columns to learn from"),
        ("a,Y\n1,2\n", "no column 'y'.*nearest name is 'Y'"),
        ("a,y\n1,\n", "no row has a value for 'y'"),
        ("a,a,y\n1,2,3\n", "2 columns named 'a'"),
        (",a,y\n0,1,2\n", "--drop unnamed_1"),
        ("a,b,y\n1,2,3\n\n1,2\n", "line 4 has 2 field"),
        ('a,b,y\n1,"x\ny",3\n1,2,3,4\n', "line 4 has 4 field"),
        ('a,y\n1,2\n3,"4\n5,6\n', "line 3 has a stray or unclosed quote"),
        ("a,y\n$5,1\n$6,2\n", r"'\$5' on line 2"),
        ("a,y\n" + "".join(f"{i}kg,1\n" for i in range(9)), "'0kg' on line 2"),
        ("a,y\n" + "NA,1\n" * 50 + "1.5,2\n", "--missing=NA"),
        ("a,y\n1,0\n2,1\n3,NA\n", "'y' has 'NA' on line 4"),
    ],
)
def test_refusals(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_training_table(save(content), "y")


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        ("a,y\nred,1\nNA,2\n", [], "--missing=NA"),
        ("a,y\nred,1\nblue,2\nTotal,3\n", [], "'Total' on line 4"),
        ("a;y\n3.750;1\n950;2\n", ["--separator", ";"], "--thousands"),
    ],
)
def test_doubts_are_voiced(save, content, words, message):
    with pytest.warns(UserWarning, match=message):
        read_file(save(content), flags(*words))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet"])
def test_truncated_files(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(ValueError, match=name):
        read_file(tmp_path / name)


@pytest.mark.parametrize(
    "words",
    [["--separator", "ab"], ["--decimal", ";"], ["--thousands", "."], ["--skip-rows=-1"], ["--encoding=x"]],
)
def test_bad_flags(words):
    with pytest.raises(ValueError, match=words[0].partition("=")[0]):
        flags(*words)


@pytest.mark.parametrize(
    ("labels", "task", "first"),
    [
        (["a", "b"], "classification", "a"),
        (["True", "False"], "classification", "True"),
        ([0.0, 1.0], "classification", 0),
        ([0.5, 1], "regression", 0.5),
        (range(50), "regression", 0),
    ],
)
def test_task_and_rows_left_out(save, labels, task, first):
    path = save("id,a,y\n" + "".join(f"x,1,{label}\n" for label in labels) + "x,junk,\n,,\n")
    table = read_training_table(path, "y", drop=["id"])
    assert (table.task, table.n_left_out, table.X.schema) == (task, 1, {"a": pl.Int64})
    assert repr(table.y[0]) == repr(first) and "'y'" in table.reason


def test_the_task_can_be_given(save):
    assert read_training_table(save("a,y\n1,0\n2,1\n"), "y", task="regression").task == "regression"
    with pytest.raises(ValueError, match="regression needs numbers"):
        read_training_table(save(CLEAN), "y", task="regression")


def test_types_come_from_the_whole_file(save, small_blocks):
    text = "late,code\n" + "1,007\n" * 60 + "1.5,007\n" + "".join(f"1,k{i % 9}\n" for i in range(90))
    table = read_file(save(text))
    assert (table["late"].sum(), table["code"][0]) == (151.5, "007")
    with pytest.raises(ValueError, match="'late' has 'oops' on line 153"):
        read_file(save(text + "oops,k1\n"))


@pytest.mark.parametrize("seed", range(8))
def test_carried_cells_match_the_standard_library(save, small_blocks, seed):
    rng = random.Random(seed)
    pieces = ["007", " ", "é", "=1", "\ufeff", "x^", ",", '"', "\n", ""][: 10 - seed // 2]
    ids = ["".join(rng.choices(pieces, k=2)) for _ in range(120)]
    text = io.StringIO()
    csv.writer(text).writerows([("id", "a"), *zip(ids, range(120), strict=True)])
    schema = schema_of(pl.DataFrame({"a": [1]}))
    chunks = list(read_chunks(save(text.getvalue(), "t.csv.gz"), schema, carry=["id"]))
    assert len(chunks) > 5
    assert pl.concat(chunk.X for chunk in chunks)["a"].to_list() == list(range(120))
    assert pl.concat(chunk.carried for chunk in chunks)["id"].fill_null("").to_list() == ids


def test_prediction_uses_the_types_of_training(save):
    training = "zip,flag,at,gap\n007,true,10:30,\n12,false,11:00:05,\n"
    schema = schema_of(read_file(save(training), flags("--category", "zip")))
    with pytest.warns(UserWarning, match="line 3 has no value"):
        ((X, _),) = read_chunks(
            save("other,gap,at,flag,zip\n?,x,00:01,1, 12.0\n,,,,\n?,,,FALSE,007\n"), schema
        )
    assert X.rows() == [("12", True, dt.time(0, 1), None), (None,) * 4, ("007", False, None, None)]


def test_prediction_complains_by_column(save, small_blocks):
    schema = schema_of(pl.DataFrame({"size": [1], "colour": ["red"]}))
    with pytest.warns(UserWarning) as caught:
        chunks = list(read_chunks(save("size,colour\n" + "1,RED\n2,mauve\n" * 40), schema))
    assert [str(warning.message) for warning in caught] == [
        "column 'colour' has 'RED' on line 2, read as 'red'.",
        "column 'colour' has 'mauve' on line 3, a level new to the model.",
    ]
    assert chunks[-1].X["colour"][-1] == "mauve" and chunks[0].X["colour"][0] == "red"
    with pytest.raises(ValueError, match="'size' has 'big' on line 2"):
        list(read_chunks(save("size,colour\nbig,red\n"), schema))
    with pytest.raises(ValueError, match="no column 'colour'"):
        list(read_chunks(save("size\n1\n"), schema))


def test_a_blank_line_is_a_row_of_a_one_column_file(save):
    with pytest.warns(UserWarning, match="line 3 has no value"):
        ((X, _),) = read_chunks(save("a\n1\n\n2\n"), schema_of(pl.DataFrame({"a": [1]})))
    assert X["a"].to_list() == [1, None, 2]


def test_parquet_and_csv_agree(save, tmp_path, small_blocks):
    path = tmp_path / "t[1].parquet"
    read_file(save(CLEAN)).write_parquet(path)
    table = read_training_table(path, "y")
    assert table.X.with_columns(table.y).rows() == ROWS
    schema, matrix = _intake.learn_table(table.X, owner="Model")
    for source in (path, save(CLEAN)):
        X = pl.concat(chunk.X for chunk in read_chunks(source, schema))
        assert_array_equal(_intake.read_table(X, schema, owner="Model"), matrix)
    with pytest.raises(ValueError, match="do not apply to Parquet"):
        read_file(path, flags("--skip-rows", "1"))


@pytest.mark.parametrize("name", ["adult", "ames", "heart", "penguins"])
def test_public_tables_match_pandas(data_dir, read_table, name):
    X, y = read_table(name)
    X = X.apply(lambda column: column.str.strip() if column.dtype.kind == "O" else column)
    ours = _intake.learn_table(read_training_table(data_dir / f"{name}.csv.gz", y.name).X, owner="Model")
    theirs = _intake.learn_table(X, owner="Model")
    assert ours[0] == theirs[0]
    assert_array_equal(ours[1], theirs[1])
