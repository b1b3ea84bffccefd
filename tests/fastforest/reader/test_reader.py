import argparse
import csv
import datetime as dt
import gzip
import io
import random
import shlex
import warnings
from collections import namedtuple
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastforest import _intake
from fastforest._cli._reading import add_reader_arguments, read_options
from fastforest._command_steps.source import Source
from fastforest._command_steps.table import Table
from fastforest._reader import ReadOptions, delimited, parquet, prediction, training

pytestmark = pytest.mark.filterwarnings("error")

Chunk = namedtuple("Chunk", "X carried")
CLEAN = "size,colour,day,y\n1234.5,red,2024-02-01,a\n,None,,b\n7,red,2024-12-31,a\n"
DAYS = [dt.datetime(2024, 2, 1, tzinfo=dt.UTC), None, dt.datetime(2024, 12, 31, tzinfo=dt.UTC)]
ROWS = list(zip([1234.5, None, 7], ["red", "None", "red"], DAYS, "aba", strict=True))
SEMICOLONS = CLEAN.replace(",", ";")


def with_days(first, last):
    return CLEAN.replace("2024-02-01", first).replace("2024-12-31", last)


def flags(*words):
    parser = argparse.ArgumentParser()
    add_reader_arguments(parser)
    return read_options(parser.parse_args(words))


def read_file(path, options=None):
    return training.TableReader([path], options or ReadOptions(), {}).whole()[0]


def read_training_table(path, target, **roles):
    return Table(Source(path, target, **roles))


def read_chunks(path, schema, carry=()):
    return [Chunk(*chunk[:2]) for chunk in prediction.read_chunks(path, schema, ReadOptions(), carry)]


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
    monkeypatch.setattr(delimited, "CHARACTERS_A_COLUMN", 0)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 4)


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
        ("t.csv", SEMICOLONS),
        ("t.tsv", SEMICOLONS),
        ("t.tsv", CLEAN),
        ("t.csv", CLEAN.replace("1234.5", '"$1,234.50"').replace("\n7", "\n$7")),
        ("t.csv", SEMICOLONS.replace("1234.5", "1.234,50 €")),
        ("t.txt", CLEAN.replace(",", "\t")),
        ("t.csv", CLEAN.replace(",", "|")),
        ("t.csv", "Report\nMade in May, by hand\n\n" + SEMICOLONS),
        ("t.csv", "Report,,,\n" + CLEAN),
        ("t.csv", "# Made in May, by hand, for Ann, and Bo\n" * 40 + "#\n\n" + CLEAN),
        ("t.csv", CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n")),
        ("t.csv", CLEAN.replace("\n1", '\n"r1",1').replace("\n,", '\n"r2",,').replace("\n7", '\n"r3",7')),
        ("t.csv", CLEAN + "1241.5,Total,,\n,,,\n"),
        ("t.csv", "sep=;\n" + SEMICOLONS.replace("1234.5", "1234,5")),
        ("t.csv", SEMICOLONS.replace("1234.5", "1.234,5")),
        ("t.csv", CLEAN.replace("1234.5", '"1,234.5"')),
        ("t.csv", CLEAN.replace("1234.5", "1\u00a0234.5")),
        ("t.csv", CLEAN.replace("\n,None,,", "\nNA,None,?,")),
        ("t.csv", CLEAN.replace(",red", ', "red"')),
        ("t.csv", with_days("01/02/2024", "31/12/2024")),
        ("t.csv", with_days("2/1/24 12:00 AM", "12/31/24 0:00")),
        ("t.csv", with_days("1 Feb 2024", "31 December 2024")),
        ("t.csv", with_days('"Feb 1, 2024"', '"Dec 31, 2024"')),
        ("t.csv", with_days("2024/02/01", "2024/12/31")),
    ],
)
def test_spellings_that_need_no_flag(save, name, text):
    assert read_file(save(text, name)).rows() == ROWS


@pytest.mark.parametrize(
    ("content", "message", "mend"),
    [
        (CLEAN.encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
        (CLEAN.encode("utf-16-le"), "--encoding", ["--encoding", "utf-16-le"]),
        (CLEAN.replace("\n,", "\n-,"), "'size' has '-' on line 3.*--missing=-", ["--missing=-"]),
        (CLEAN.replace("\n,", f"\n{'#' * 255},"), "--missing='#{255}'", ["--missing=" + "#" * 255]),
        (CLEAN.replace("\n,", "\nlost,"), "--missing=lost", ["--missing=lost"]),
        (
            CLEAN.replace("2024-02-01", "01/02/2024"),
            "'day'.*--date-format '%d/%m/%Y' if it is 2024-02-01.*'%m/%d/%Y' if it is 2024-01-02",
            ["--date-format", "%d/%m/%Y"],
        ),
        (with_days("01-02-24", "31-12-24"), "'day'.*--date-format", ["--date-format", "%d-%m-%y"]),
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
        ("a  b  y\n1  2  3\n", "no column 'y'.*--separator space"),
        ("1.5  2  3\n1  2  3\n", "--separator space --no-header"),
        ("y\n1\n", "no columns left to learn from"),
        ("a,b\n1,2\n", "no column 'y'.*header has 'a', 'b'"),
        ("a,y\n1,\n", "no row has a value for 'y'"),
        ("a,a,y\n1,2,3\n", "2 columns named 'a'"),
        (",a,y\n0,1,2\n", "--drop unnamed_1"),
        ("a,b,y\n1,2,3\n\n1,2\n", "line 4 has 2 field"),
        ('a,b,y\n1,"x\ny",3\n1,2,3,4\n', "line 4 has 4 field"),
        ('a,y\n1,2\n3,"4\n5,6\n', "line 3 has a stray or unclosed quote"),
        ("a,y\n$5,1\n€6,2\n", r"'\$5' on line 2.*plain numbers"),
        ("a,y\n(0.5),1\n0.6,2\n", "on line 2.*plain numbers"),
        ("a,y\n5%,1\n6%,2\n", "on line 2.*plain numbers"),
        ("a,y\n" + "1,1\n" * 9 + "Total,8\n", "'Total' on line 11.*does not hold the sums"),
        ("a;y\n3.750;1\n950;2\n", "--decimal '.' .*if it is 3.75, or --decimal ',' if it is 3750"),
        ("a,y\n" + "".join(f"{i}kg,1\n" for i in range(9)), "'0kg' on line 2"),
        ('a,y\n"1,234",0\n5,1\n', "--thousands ',' if it is 1234, or --decimal ',' if it is 1.234"),
        ('a,b,y\n"1,5",2.5,0\n', "'a' has '1,5' on line 2"),
        ("0.1,20.7,y\n0.3,21,n\n0.2,19,y\n", "looks like data. Use --no-header"),
        ("a,y\n1,12000000000000000001\n2,12000000000000000002\n", "too many digits.*--category y"),
        ('a\tb\ty\n1\t"cut\t0\n2\tx\t1\n3\tpipe 12"\t0\n', "join lines 2 to 4.*--no-quotes"),
        ("+1 1:0.5 2:1\n-1 1:0.7\n", "LIBSVM.*load_svmlight_file"),
        (",a,b,y\n0,1%,01/02/2024,1\n", "3 columns are at fault.*unnamed_1.*'a' has.*'b' has"),
    ],
)
def test_refusals(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_training_table(save(content), "y")


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        ("a,y\nred,1\nNA,2\n", [], "--missing=NA"),
        ('a,y\n1,"x\n2,y"\n', [], "quotes join lines 2 to 3"),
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
    warnings.filterwarnings("ignore", "quotes join lines")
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


def test_a_tsv_of_one_column_keeps_its_commas(save):
    assert read_file(save("note\nx, y\nu, v\n", "t.tsv")).rows() == [("x, y",), ("u, v",)]


def test_amounts_are_read_at_prediction(save):
    ((X, _),) = read_chunks(save('a,b\n"$1,234.50",€2\n'), schema_of(pl.DataFrame({"a": [1.0], "b": [1]})))
    assert X.rows() == [(1234.5, 2)]


def test_a_level_is_known_without_its_spaces_and_in_another_unicode_form(save):
    ((X, _),) = read_chunks(save("a\n\xe9\nx\n"), schema_of(pl.DataFrame({"a": ["e\u0301", " x"]})))
    assert X["a"].to_list() == ["e\u0301", " x"]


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


def test_a_name_may_differ_in_case_and_unicode_form(save):
    with pytest.warns(UserWarning, match="Read the column 'E\u0301' as '\xe9'"):
        assert read_training_table(save("a,E\u0301\n1,2\n"), "\xe9").y.to_list() == [2]


def test_what_was_found_is_told(save):
    text = "Report\n" + with_days("1.2.2024", "31.12.2024").replace(",", ";").replace("1234.5", "1.234,5")
    assert read_training_table(save(text.replace("\n;", "\nNA;")), "y").places.findings == {
        "Fields are separated by ';'.",
        "The header is line 2, below 'Report'.",
        "The decimal mark is ','.",
        "The dates in 'day' are %d.%m.%Y.",
        "'NA' among numbers is missing.",
    }


@pytest.mark.parametrize(
    ("content", "words", "rows"),
    [
        ("1,y\n2,y\n", ["--no-header"], [(1, "y"), (2, "y")]),
        ("2020,2021\n5,6\n", ["--skip-rows", "0"], [(5, 6)]),
        ("0,1\n5,6\n", [], [(5, 6)]),
        ("# One, two\na,b\n5,6\n", [], [(5, 6)]),
        ("# Made\n#a,b\n5,6\n", [], [(5, 6)]),
        ("#a,b\nx,y\n", [], [("x", "y")]),
        ("a\n1,5\n-2,25\n3\n", ["--decimal", ","], [(1.5,), (-2.25,), (3,)]),
        ('a   b\tc\n 1.5  ?\t"x  y" \n2 3 z\n', ["--separator", "space"], [(1.5, None, "x  y"), (2, 3, "z")]),
        ("a,b,c\n007,01.5,0\nNA,2,10\n", [], [("007", 1.5, 0), (None, 2, 10)]),
        ("a,b\nTotal,1\nMen,2\nTotal,3\n", [], [("Total", 1), ("Men", 2), ("Total", 3)]),
        ("a;b\n1,5-;€\n2,5;€\n", [], [(-1.5, "€"), (2.5, "€")]),
        ("a,b,c,d\n-$5,£ 2,1.5-,$\n$-6.5,£3,2,$$\n", [], [(-5, 2, -1.5, "$"), (-6.5, 3, 2, "$$")]),
        ("400.5,401,y\n5,6,7\n", [], [(5, 6, 7)]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [], [(1.5, 2.5), (3.5, 4.5)]),
        ("a;b\n1.001;2,5\n1.002;3\n", [], [(1001, 2.5), (1002, 3)]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", [], [(1, "a;b;c"), (2, "d;e;f")]),
        ("a,b\n" + '1;2;3,"x\ny"\n' * 9, [], [("1;2;3", "x\ny")] * 9),
        ("Sales, May\na;b\n1;2\n3;4\n", [], [(1, 2), (3, 4)]),
        ("a,b\nx\0,\uff11\uff12\nx\0,\u22123\n", [], [("x\0", 12), ("x\0", -3)]),
        ("a,b\nx y,1\nx\xa0y,2\n", [], [("x y", 1), ("x y", 2)]),
        ("a;b\nx;1\n", ["--separator", ","], [("x;1",)]),
        ('a\tb\n"cut\t0\npipe 12"\t1\n', ["--no-quotes"], [('"cut', 0), ('pipe 12"', 1)]),
        ('a, b, c\n0, "nuts", 0.5\n0, "nuts, salted", 1\n', [], [(0, "nuts", 0.5), (0, "nuts, salted", 1)]),
        (f'a,b\n{"x" * 200_000},1\n"p\nq",2\n', [], [("x" * 200_000, 1), ("p\nq", 2)]),
        ("a,b\ne\u0301,1\n\xe9,2\n", [], [("\xe9", 1), ("\xe9", 2)]),
        ("a,b\n-200.0,-200\n1.5,2\n", ["--missing=-200"], [(None, None), (1.5, 2)]),
        ("a,b\n01022024,1\n", ["--date-format", "%d%m%Y"], [(DAYS[0], 1)]),
        ("a,b\nTRUE,1:30 PM\nNA,NA\n", [], [(True, dt.time(13, 30)), (None, None)]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_hard_files(save, content, words, rows):
    assert read_file(save(content), flags(*words)).rows() == rows


@pytest.mark.parametrize("day", ["15/06/23", "06/15/2023"])
def test_a_date_that_does_not_fit_the_flag_is_refused(save, day):
    with pytest.raises(ValueError, match=f"'{day}' on line 2"):
        read_file(save(f"day,y\n{day},1\n"), flags("--date-format", "%d/%m/%Y"))


@pytest.mark.parametrize("labels", ["0 NA 1", "TRUE NA FALSE"])
def test_a_target_marked_na_is_missing(save, labels):
    table = read_training_table(save("a,y\n" + "".join(f"1,{label}\n" for label in labels.split())), "y")
    assert (table.n_left_out, list(map(str, table.y))) == (1, labels.split()[::2])


def test_a_layout_that_one_block_settles_holds_for_the_rest(save, small_blocks):
    text = "day;x\n13/01/2024;1,5\n" + "01/02/2024;1,234\n" * 80
    chunks = list(read_chunks(save(text), schema_of(pl.DataFrame({"day": DAYS, "x": 1.0}))))
    assert len(chunks) > 5 and chunks[-1].X.row(-1) == (DAYS[0], 1.234)


def test_parquet_from_pandas(tmp_path):
    pd = pytest.importorskip("pandas")
    at = pd.to_datetime(["2024-02-01 05:30+05:30"] * 3)
    pd.DataFrame({"at": at, "x": [1, -999, 3]}, index=[7, 2, 5]).to_parquet(path := tmp_path / "t.parquet")
    assert read_file(path, flags("--missing=-999")).rows() == [(DAYS[0], x) for x in (1, None, 3)]
    ((X, _),) = read_chunks(path, schema_of(pl.DataFrame({"__index_level_0__": [1]})))  # A model may need it.
    assert X.to_series().to_list() == [7, 2, 5]


@pytest.mark.skipif(pl.__version__.startswith("1."), reason="Polars cannot open such a file")
def test_parquet_with_decimals_of_256_bits(tmp_path, small_blocks):
    pa, writer = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    x = pa.array([10**45, None, 2], pa.decimal256(50, 2))
    writer.write_table(pa.table({"x": x, "y": [1, 2, 3]}), path := tmp_path / "t.parquet")
    assert read_file(path).rows() == [(pytest.approx(1e45), 1), (None, 2), (2, 3)]


def test_a_workbook(tmp_path, save):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(path := tmp_path / "t.xlsx") as book:
        sheet, as_date = book.add_worksheet(), book.add_format({"num_format": "dd/mm/yy"})
        for place, row in enumerate([["Report"], [], ["x", "n", "day"], [1.25e-12, 3], [0.1, "NA"]]):
            sheet.write_row(place, 0, row)
        sheet.write_datetime(3, 2, dt.date(2024, 2, 1), as_date)
    assert read_file(path).rows() == [(1.25e-12, 3, DAYS[0].date()), (0.1, None, None)]
    with pytest.raises(ValueError, match="not a whole workbook"):
        read_file(save(path.read_bytes()[:-99], "cut.xlsx"))


def test_a_cell_that_is_merged_down_rows_is_the_value_of_each(tmp_path):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:D3", "Report")
        sheet.write_row("B4", ["town", "x", "y"])
        sheet.merge_range("B5:B7", "Ely")
        sheet.merge_range("B8:B20", "Rye")
        sheet.merge_range("C6:C7", 5)
        sheet.merge_range("H5:H30", "")
        sheet.write_column("D5", [1, 2, 3, 4, 5])
    expected = [("Ely", None, 1), ("Ely", 5, 2), ("Ely", 5, 3), ("Rye", None, 4), ("Rye", None, 5)]
    assert read_file(path).rows() == expected


def workbook(path, *rows, hidden=False):
    """A pair is a formula and its saved value."""
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(path) as book:
        notes, sheet = book.add_worksheet("notes"), book.add_worksheet("table")
        notes.write_row(0, 0, ["old", "names"] * hidden)
        sheet.activate()
        if hidden:
            notes.hide()
        for number, row in enumerate(rows):
            for place, cell in enumerate(row):
                if isinstance(cell, tuple):
                    sheet.write_formula(number, place, cell[0], None, cell[1])
                else:
                    is_span = isinstance(cell, dt.timedelta)
                    sheet.write(
                        number, place, cell, book.add_format({"num_format": "[h]:mm:ss"} if is_span else {})
                    )
    return path


@pytest.mark.parametrize("hidden", [False, True])
def test_a_workbook_s_typed_cells_keep_their_values(tmp_path, hidden):
    short, long = dt.timedelta(hours=2), dt.timedelta(hours=36)
    rows = ["abcde", [1.125, "1,5", 1.125, long, ("=1+1", 2)], [2.5, "2.500", "2,5", short, ("=1-1", 0)]]
    table = read_file(workbook(tmp_path / "t.xlsx", *rows, hidden=hidden))
    assert table.rows() == [(1.125, 1.5, 1.125, long, 2), (2.5, 2500, 2.5, short, 0)]


@pytest.mark.parametrize("saved", ["", 0])
def test_a_formula_that_was_never_computed_is_refused(tmp_path, saved):
    with pytest.raises(ValueError, match="cell B2 of 'table' has no saved value"):
        read_file(workbook(tmp_path / "t.xlsx", "ab", [1, ("=1+1", saved)]))


def test_a_misnamed_workbook_is_told_its_name(tmp_path):
    with pytest.raises(ValueError, match="it is a workbook") as caught:
        read_file(path := workbook(tmp_path / "my table.csv", "ab", [1, 2]))
    program, old, new = shlex.split(str(caught.value).rpartition(": ")[2])
    assert (program, old) == ("mv", str(path)) and read_file(path.rename(Path(new))).rows() == [(1, 2)]


def test_years_of_two_digits(save):
    births = save("born,y\n16-Mar-39,1\n22-May-75,2\n")
    with pytest.raises(ValueError, match=r"century.*--first-year 1907 if the years are from 1939 to 1975"):
        read_file(births)
    assert read_file(births, flags("--first-year", "1907"))["born"].dt.year().to_list() == [1939, 1975]
    assert read_file(save("day,y\n16-Mar-98,1\n22-May-04,2\n"))["day"].dt.year().to_list() == [1998, 2004]


@pytest.mark.parametrize(
    ("name", "words", "shape", "cells"),
    [
        ("AmesHousing.txt", [], (2930, 13), {"Neighborhood": "NAmes", "SalePrice": 215000}),
        ("AirQuality_excel.csv", [], (399, 15), {"Date": dt.datetime(2004, 3, 10, tzinfo=dt.UTC)}),
        ("breast-cancer-wisconsin.data", ["--no-header"], (699, 11), {"column_7": 1}),
        ("ENB2012_data.xlsx", [], (768, 10), {"X1": 0.98}),
        ("lung.csv", [], (228, 10), {"status": 2, "wt.loss": None}),
        (
            "auto-mpg.data",
            ["--no-header", "--separator", "space"],
            (398, 9),
            {"column_4": 130, "column_9": "chevrolet chevelle malibu"},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*read as a category")
def test_files_as_people_saved_them(data_dir, name, words, shape, cells):
    if not (path := data_dir.parent / "files" / name).exists():
        pytest.skip("the public files in ../shared/files are absent")
    table = read_file(path, flags(*words))
    assert table.shape == shape and {name: table[name][0] for name in cells} == cells
