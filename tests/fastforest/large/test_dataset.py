"""A dataset gives the model that its table in memory gives, or is refused."""

import datetime as dt
import hashlib
import multiprocessing
import pickle
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import fastforest as ff
from fastforest import Dataset, inspection
from fastforest._dataset import format as file_format
from fastforest._dataset.file import DatasetFile
from fastforest._reader import ReadOptions
from fastforest._reader.training import TableReader
from tests.fastforest.large.tables import TARGETS, assert_same_fit, frame, removes_a_mapped_file

pytestmark = pytest.mark.filterwarnings("ignore:.*were in every bag")
TABLE, SMALL = frame(12_000), frame(200)
FOREST = ff.RandomForestRegressor(2, oob_score=True, random_state=0)
CLASSIFIER = ff.RandomForestClassifier(2, oob_score=True, random_state=0)
VERSION_1 = Path(__file__).with_name("version1.ffd")
VERSION_2 = Path(__file__).with_name("version2.ffd")


def build(source, folder, target="amount", **options):
    others = [name for name in TARGETS if name not in np.atleast_1d(target)]
    return Dataset.build(source, target, folder / "table.ffd", **{"drop": others} | options)


def assert_fits_as(dataset, table, model=FOREST, **arguments):
    target = dataset.target if isinstance(dataset.target, str) else list(dataset.target)
    in_memory = clone(model).fit(table.select(dataset.feature_names), table[target], **arguments)
    assert_same_fit(clone(model).fit(dataset), in_memory)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return build(TABLE, tmp_path_factory.mktemp("built"), memory_limit="2MB")


@pytest.mark.parametrize("limit", [None, "5MB"])
@pytest.mark.parametrize(
    "model",
    [FOREST, ff.ExtraTreesRegressor(2, random_state=0), ff.DecisionTreeRegressor(random_state=0, n_jobs=2)],
)
def test_a_dataset_gives_the_model_of_its_table(dataset, model, limit):
    in_memory = clone(model).fit(TABLE.drop(TARGETS), TABLE["amount"])
    assert_same_fit(clone(model).set_params(memory_limit=limit).fit(Dataset.open(dataset.path)), in_memory)


@pytest.mark.parametrize(
    "model",
    [
        ff.PrunedTreeRegressor(cv=2, random_state=0),
        ff.RandomForestQuantileRegressor(3, oob_score=True, random_state=0),
        ff.RandomForestRegressor("auto", max_depth=1, oob_score=True, random_state=0),
    ],
)
def test_pruning_quantiles_and_early_stopping_take_a_dataset(model, tmp_path):
    assert_fits_as(build(SMALL, tmp_path), SMALL, model)


@pytest.mark.parametrize("target", ["flag", "kind", "count", "size", ["flag", "kind"]])
def test_classes_keep_their_type(target, tmp_path):
    assert_fits_as(build(SMALL, tmp_path, target), SMALL, CLASSIFIER)


def test_a_survival_target_is_two_columns(tmp_path):
    table = SMALL.with_columns(event=pl.col("count") > 1, time=pl.col("amount").exp())
    assert_fits_as(
        build(table, tmp_path, ["event", "time"]), table, ff.RandomSurvivalForest(2, random_state=0)
    )


def test_weights_groups_and_chosen_categories(tmp_path):
    table = SMALL.with_columns(w=pl.col("count") / 2, shop=(pl.int_range(200) * 7 % 31).cast(pl.String))
    chosen = ["count", "town", "colour", "size", "rare"]
    dataset = build(table, tmp_path, weights="w", groups="shop", categorical_features=chosen)
    assert (dataset.weights, dataset.groups, set(dataset.categories)) == ("w", "shop", set(chosen))
    X, model = table.select(dataset.feature_names), clone(FOREST).set_params(categorical_features=chosen)
    assert_same_fit(clone(FOREST).fit(dataset), model.fit(X, table["amount"], table["w"], table["shop"]))


@pytest.mark.parametrize("form", ["lazy", "pandas", "arrow", "dask", "duckdb", "parquet", "pattern", "csv"])
def test_every_source_gives_the_same_table(form, tmp_path):
    table = TABLE.sort("town").drop("size")  # Later blocks bring new levels, and the first has only gaps.
    paths = [tmp_path / f"part {number}.{'csv' if form == 'csv' else 'parquet'}" for number in range(3)]
    if form == "csv":
        table = table.with_columns(pl.col("narrow").cast(pl.Float64))
    for path, part in zip(paths, [table[:100], table[100:7000], table[7000:]], strict=True):
        getattr(part, f"write_{path.suffix[1:]}")(path)
    sources = {
        "lazy": table.lazy,
        "pandas": table.to_pandas,
        "arrow": table.to_arrow,
        "dask": lambda: pytest.importorskip("dask.dataframe").from_pandas(table.to_pandas(), npartitions=3),
        "duckdb": lambda: pytest.importorskip("duckdb").from_arrow(table.to_arrow()),
        "pattern": lambda: str(tmp_path / "part *.parquet"),
    }
    assert_fits_as(build(sources.get(form, lambda: paths)(), tmp_path, memory_limit="2MB"), table)


@pytest.mark.filterwarnings("ignore:column 'late text'")
def test_text_has_the_types_that_the_command_line_reads(tmp_path):
    rows = range(6000)
    columns = {
        "day": [str(dt.date(2024, 1, 1) + dt.timedelta(row % 400)) for row in rows],
        "late text": [str(row % 3) if row < 3000 else "abcdefg"[row % 7] for row in rows],
        "late fraction": [str(row % 5) if row < 5000 else f"{row % 5},5" for row in rows],
        "marked": ["NA" if row % 11 == 0 else str(row % 17) for row in rows],
        "truth": [["true", "FALSE", "NA"][row % 3] for row in rows],
        "nothing": [None] * 6000,
        "y": ["" if row % 100 == 0 else str(row % 13) for row in rows],
    }
    pl.DataFrame(columns).write_csv(path := tmp_path / "table.csv", separator=";")
    with pytest.warns(UserWarning, match=r"Left out 60 row\(s\) with no value for 'y'"):
        dataset = Dataset.build(path, "y", tmp_path / "table.ffd", memory_limit="2MB", decimal=",")
    assert list(dataset.categories) == ["late text"]
    assert_fits_as(dataset, TableReader([path], ReadOptions(decimal=","), {}, ["y"]).whole()[0])


@pytest.mark.parametrize("has_gaps", [False, True])
def test_building_keeps_to_its_limit(has_gaps, tmp_path):
    rng = np.random.default_rng(0)
    close = 1.7e9 + rng.integers(10**5, size=600_000) * 1e-5
    close[:: 3 if has_gaps else None] *= np.nan if has_gaps else 1
    table = pl.DataFrame({"close": close, "x": rng.normal(size=600_000), "y": rng.integers(2, size=600_000)})
    Dataset.build(table[:100], "y", tmp_path / "first.ffd")  # Loads the kernels.
    tracemalloc.start()
    dataset = Dataset.build(table, "y", tmp_path / "table.ffd", memory_limit="4MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6
    column, (values, ranks) = dataset._file.table.columns[0], np.unique(close, return_inverse=True)
    np.testing.assert_array_equal(column.values, values)
    np.testing.assert_array_equal(column.ranks[:600_000], ranks)


def test_inspection_takes_a_dataset(tmp_path, tmp_path_factory):
    dataset, X, y = build(SMALL, tmp_path), SMALL.drop(TARGETS), SMALL["amount"]
    unfitted = ff.RandomForestRegressor(20, random_state=0)
    forest = clone(unfitted).fit(dataset)
    calls = [
        lambda *table: inspection.oob_importance(forest, *table, random_state=0).importances_mean,
        lambda *table: inspection.oob_curve(forest, *table),
        lambda *table: inspection.ForestNeighbors(forest).fit(*table).weights(X[:3]).toarray(),
        lambda *table: inspection.tune_oob(unfitted, *table).best_params,
        lambda *table: inspection.select_features(unfitted, *table, n_rounds=2).wins,
        lambda *table: inspection.corrected_importance(unfitted, *table, n_rounds=4).importances_mean,
        lambda *table: inspection.tree_correlation(unfitted, *table, n_resamples=1).sigma2,
    ]
    for call in calls:
        np.testing.assert_equal(call(dataset), call(X, y))
    with pytest.raises(ValueError, match="X differs"):
        inspection.oob_curve(forest, build(SMALL.reverse(), tmp_path_factory.mktemp("other")))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "amout"}, "no column 'amout' to be the target. The nearest name is 'amount'"),
        ({}, {"weights": "amount"}, "only one of"),
        ({}, {"weights": "narrow"}, r"Weights must be finite .* column 'narrow' on row 1 of the frame"),
        ({}, {"groups": "town"}, "groups need a value in every row"),
        ({}, {"memory_limit": 1000}, "memory_limit is 1 kB; a dataset needs 2 MB"),
        ({}, {"memory_limit": "much"}, "memory_limit is 'much'"),
        ({}, {"separator": ";"}, "do not apply to a frame"),
        ({}, {"categorical_features": None}, "'town' holds text"),
        ({"amount": pl.lit(np.inf)}, {}, "target must be finite"),
        ({"amount": pl.lit(None, pl.Float64)}, {}, "No row has a value for 'amount'"),
        ({"id": pl.int_range(12_000).cast(pl.String)}, {"memory_limit": "2MB"}, "'id' has over .* Drop it"),
    ],
)
def test_a_failed_build_names_its_cause_and_keeps_the_old_dataset(change, options, message, tmp_path):
    before = Path(build(SMALL, tmp_path).path).read_bytes()
    with pytest.raises(ValueError, match=message):
        build(TABLE.with_columns(**change), tmp_path, **{"drop": []} | options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_files_that_cannot_be_used_are_named(tmp_path, monkeypatch):
    first, second = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_text("x,y\n1,2\n")
    second.write_text("z,y\n1,2\n")
    with pytest.raises(ValueError, match=r"b\.csv: its columns are not those of .*a\.csv: only one has 'x'"):
        Dataset.build([first, second], "y", tmp_path / "out")
    with pytest.raises(FileNotFoundError, match="No file matches"):
        Dataset.build(tmp_path / "*.tsv", "y", tmp_path / "out")
    with pytest.raises(FileExistsError, match="is not a dataset, so it is not replaced"):
        Dataset.build(first, "y", first)
    with pytest.raises(ValueError, match="is not a dataset"):
        Dataset.open(first)
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(OSError, match="too little disk"):
        build(TABLE, tmp_path)
    assert sorted(tmp_path.iterdir()) == [first, second]


def test_what_a_dataset_settles_cannot_be_given_again(dataset):
    with pytest.raises(ValueError, match="y must be left out"):
        clone(FOREST).fit(dataset, TABLE["amount"])
    with pytest.raises(ValueError, match=r"Give categorical_features to Dataset\.build"):
        clone(FOREST).set_params(categorical_features=["count"]).fit(dataset)
    with pytest.raises(ValueError, match="Unknown label type: continuous"):
        clone(CLASSIFIER).fit(dataset)
    with pytest.raises(TypeError, match="Pass a frame or an array"):
        clone(FOREST).fit(dataset).predict(dataset)
    assert len(pickled := pickle.dumps(dataset)) < 1000 and pickle.loads(pickled).shape == (12_000, 9)


def test_any_changed_byte_or_cut_is_refused(tmp_path):
    content = VERSION_1.read_bytes()
    for place in [*range(64), *range(64, len(content), 41)]:
        for damaged in content[:place], content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]:
            path = tmp_path / f"{place} of {len(damaged)}.ffd"  # The last one may still be mapped.
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"is damaged|not a dataset|format version"):
                Dataset.open(path)


@pytest.mark.parametrize("fault", ["top", "rows", "kind", "order"])
def test_a_file_whose_checksums_agree_is_still_checked(fault, tmp_path):
    file = DatasetFile(VERSION_1)
    about, extents = file.description, list(file.description.extents)
    content = bytearray(file.content[: extents[-1].offset + sum(extents[-1].sizes(about.n_rows))])
    start, end = extents[0].offset, extents[1].offset
    content[start] = 255 if fault == "top" else content[start]
    values = start + extents[0].sizes(about.n_rows)[0]
    content[values : values + 4] = (
        np.float32(9).tobytes() if fault == "order" else content[values : values + 4]
    )
    extents[0] = extents[0]._replace(crc=file_format.zlib.crc32(content[start:end]))
    extents[0] = extents[0]._replace(value_bytes=0) if fault == "kind" else extents[0]
    with (tmp_path / "wrong.ffd").open("wb") as out:
        out.write(content)
        file_format.finish_file(
            out, about._replace(extents=extents, n_rows=about.n_rows + 900 * (fault == "rows"))
        )
    with pytest.raises(ValueError, match="is damaged"):
        Dataset.open(tmp_path / "wrong.ffd")


@removes_a_mapped_file
def test_a_dataset_that_is_written_over_is_refused_but_one_that_is_replaced_is_not(tmp_path):
    first = build(SMALL, tmp_path)
    second = build(SMALL[:50], tmp_path)
    assert_fits_as(first, SMALL)
    with open(second.path, "ab") as file:
        file.write(b"more")
    with pytest.raises(ValueError, match="has changed since it was opened"):
        clone(FOREST).fit(second)


@removes_a_mapped_file
def test_a_pickle_refuses_another_dataset_at_its_path(tmp_path):
    pickled = pickle.dumps(build(SMALL, tmp_path))
    build(SMALL, tmp_path)
    assert_fits_as(pickle.loads(pickled), SMALL)
    build(SMALL.reverse(), tmp_path)
    with pytest.raises(ValueError, match="not the dataset that was pickled"):
        pickle.loads(pickled)


@pytest.mark.parametrize("form", ["frame", "csv", "unsigned"])
def test_groups_and_classes_may_be_integers_that_no_float_holds(form, tmp_path):
    rows = np.arange(12_000)
    large = (rows > 7000) * np.array(
        2**63 if form == "unsigned" else 2**60, np.uint64
    )  # Not in the first block.
    columns = {"shop": large + (rows % 31).astype(np.uint64), "y": large + (rows % 2).astype(np.uint64)}
    table = (
        pl.DataFrame(columns).cast(pl.UInt64 if form == "unsigned" else pl.Int64).with_columns(x=rows % 14)
    )
    table.write_csv(path := tmp_path / "table.csv")
    source = path if form == "csv" else table
    Dataset.build(source, "y", tmp_path / "table.ffd", groups="shop", memory_limit="2MB")
    dataset = Dataset.open(tmp_path / "table.ffd")
    assert_fits_as(dataset, table, CLASSIFIER, groups=table["shop"])
    assert clone(CLASSIFIER).fit(dataset).classes_.tolist() == sorted(set(table["y"]))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_builds_from_pandas_and_otherwise_names_spawn(tmp_path):
    SMALL.write_csv(path := tmp_path / "table.csv")
    build(path, tmp_path)
    in_pandas = SMALL[:50].to_pandas()

    def in_child():
        for source in path, SMALL:
            with pytest.raises(RuntimeError, match="spawn"):
                build(source, tmp_path)
        build(in_pandas, tmp_path)

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0 and len(Dataset.open(tmp_path / "table.ffd")) == 50


def version_1_table():
    """Whole numbers and their quotients, so that it is the same on any machine."""
    row = pl.int_range(40, eager=True)
    columns = {
        "narrow": (row * 7 % 13).cast(pl.Float32) / 4,
        "gappy": (row * 5 % 17 / 8).scatter([3, 9], None),
        "town": ("town " + (row % 6).cast(pl.String)).scatter([4], None),
        "size": pl.Series(["small", "large"] * 20, dtype=pl.Enum(["small", "middling", "large"])),
    }
    return pl.DataFrame(columns | {"y": row * row % 3, "w": row % 4 + 1, "shop": row // 3})


def test_a_dataset_of_version_1_opens():
    """The file is `version_1_table`, as release 0.2 builds it. It must never be made again."""
    assert hashlib.sha256(VERSION_1.read_bytes()).hexdigest().startswith("4cf2b37f8791b56b")
    table = version_1_table()
    assert_fits_as(Dataset.open(VERSION_1), table, CLASSIFIER, sample_weight=table["w"], groups=table["shop"])


def test_a_dataset_of_version_2_opens_with_its_reading():
    """Release 0.3 built it from `version_1_table` as a CSV file. It must never be made again."""
    assert hashlib.sha256(VERSION_2.read_bytes()).hexdigest().startswith("49fd5a9e88b4dd41")
    table = version_1_table().cast({"narrow": pl.Float64, "size": pl.String})
    dataset = Dataset.open(VERSION_2)
    assert_fits_as(dataset, table, CLASSIFIER, sample_weight=table["w"], groups=table["shop"])
    reading = dataset._file.description.schema.reading
    assert (reading.decimal, reading.missing) == (",", ("unknown",))
