import contextlib
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastforest
from fastforest._batch import workers
from fastforest._batch.folder import Folder
from fastforest._batch.jobs_file import read_jobs
from fastforest._command_steps import table as table_module
from fastforest._fit import training
from fastforest._plumbing.warnings import collect_warnings, warn

TABLE = '[[tables]]\npath = "shops.csv"\ntarget = "sales"\ndrop = "size"\n'
FORESTS = '[[models]]\nmodel = "random-forest"\nset.n_estimators = 30\ngrid.max_depth = [2, "none"]\n'
JOBS = f'out = "out"\nseeds = [1, 2]\n{TABLE}{FORESTS}[[models]]\nmodel = "ridge"\n'


@pytest.fixture
def batch(command, shops):
    def run(text=JOBS, flags="--jobs 1"):
        Path("jobs.toml").write_text(text)
        return command(f"batch jobs.toml {flags}")

    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_each_model_is_the_one_that_python_fits(batch, shops):
    assert batch().status == 0
    results, X = pl.read_csv("out/results.csv"), shops.drop("sales", "size")
    assert results["max_depth", "seed"].rows() == [("2", 1), ("2", 2), ("None", 1), ("None", 2), (None, None)]
    for row in results[:4].iter_rows(named=True):
        depth = None if row["max_depth"] == "None" else 2
        forest = fastforest.RandomForestRegressor(
            30, max_depth=depth, random_state=row["seed"], oob_score=True
        )
        expected = forest.fit(X, shops["sales"]).predict(X)
        np.testing.assert_array_equal(fastforest.load(f"out/{row['file']}").predict(X), expected)
        assert (row["metric"], row["score"]) == ("out-of-bag R2", pytest.approx(forest.oob_score_))


@pytest.mark.parametrize("flags", ["--jobs 1", "--jobs 2"])
def test_a_table_is_read_and_ranked_once(batch, monkeypatch, flags):
    calls = []
    monkeypatch.setattr(workers, "SMALL_FILE_BYTES", 0)  # Threads, as for a large table.
    for module, name in [(table_module, "TableReader"), (training, "rank_table")]:
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, real=real: calls.append(real) or real(*args))
    assert batch(JOBS + '[[models]]\nmodel = "pruned-tree"', flags).status == 0
    assert len(calls) == len(set(calls)) == 2


def test_only_what_changed_is_done_again(batch, shops):
    batch()
    first = contents("out")
    assert "5 done before" in batch().err and contents("out") == first
    models = sorted(Path("out/models").iterdir())
    models[0].unlink()
    models[1].write_bytes(b"damaged")
    Path("out/records", f"{models[2].stem}.json").write_text("{")
    assert "2 done before" in batch().err and contents("out") == first
    assert batch(JOBS.replace("[2, ", "[3, 2, "), "--check").out.splitlines() == [
        f"shops random-forest n_estimators=30 max_depth=3 seed={seed}" for seed in (1, 2)
    ]
    assert "0 done before" in batch(JOBS.replace('"size"', '["size", "noise"]'), "--check").err
    shops[1:].write_csv("shops.csv")
    assert "0 done before" in batch().err
    assert set(pl.read_csv("out/results.csv")["rows"]) == {119}


def test_a_failed_job_is_reported_and_the_rest_go_on(batch, shops):
    shops.with_columns(shops["area"].scatter(5, None)).write_csv("shops_gap.csv")
    Path("shops_bad.csv").write_text(Path("shops.csv").read_text() + "1,lost,Ayr,1,big\n")
    ended = batch(JOBS.replace("shops.csv", "**/*.csv"))
    assert ended.status == 1 and "9 done, 6 failed" in ended.out
    failed = pl.read_csv("out/results.csv").filter(status="failed")
    assert "--missing=lost" in failed["message"][0] and "no value on line 7" in failed["message"][-1]
    assert "3 table(s); 9 done before" in batch(JOBS.replace("shops.csv", "**/*.csv")).err


def test_a_table_has_one_metric_and_a_best_model(batch, shops):
    ended = batch(JOBS + '[[models]]\nmodel = "ridge-cv"\n[[models]]\nmodel = "tree"')
    results = pl.read_csv("out/results.csv")
    assert set(results["metric"]) == {"out-of-bag R2", "cross-validated R2", "training R2"}
    (best,) = results.filter("best").iter_rows(named=True)
    assert best["model"] == "ridge-cv" and "Best: shops ridge-cv" in ended.out
    error = fastforest.load(f"out/{best['file']}").cv_mean_.min()
    assert best["score"] == pytest.approx(1 - error / shops["sales"].var(ddof=0))
    batch(JOBS.replace("drop =", 'metric = "neg_mean_absolute_error"\ndrop ='))
    results = pl.read_csv("out/results.csv")
    assert results.filter("best")["metric"].to_list() == ["cross-validated neg_mean_absolute_error"]


def test_a_test_table_scores_every_model(batch, shops):
    jobs, held = JOBS.replace("drop =", 'test = "held.csv"\ndrop ='), shops.with_columns(pl.col("area") * 2)
    held.write_csv("held.csv")
    batch(jobs)
    results = pl.read_csv("out/results.csv")
    assert set(results["metric"]) == {"test R2"} and results["score"].arg_max() == results["best"].arg_max()
    for file, score in results["file", "score"].rows():
        model = fastforest.load(f"out/{file}")
        assert score == pytest.approx(model.score(held.drop("sales", "size"), held["sales"]))
    held[1:].write_csv("held.csv")
    assert "0 done before" in batch(jobs, "--check").err


def test_a_warning_goes_with_its_job(batch):
    batch(f'out = "out"\n{TABLE}[[models]]\nmodel = "random-forest"\ngrid.n_estimators = [2, 60, 3]')
    assert pl.read_csv("out/results.csv")["message"].str.contains("every bag").to_list() == [True, None, True]


def test_warnings_are_collected_for_one_thread_alone():
    with pytest.warns(UserWarning, match="theirs"), ThreadPoolExecutor(1) as pool:
        shows = warnings.showwarning
        with collect_warnings() as messages:
            warn("mine")
            pool.submit(warn, "theirs").result()
            assert warnings.showwarning is shows
    assert messages == ["mine"]


def test_class_weights_name_number_classes(batch, shops):
    shops.with_columns(sales=(pl.col("sales") > 0).cast(int)).write_csv("shops.csv")
    assert batch(f'out = "out"\n{TABLE}[[models]]\nmodel = "tree"\nset.class_weight = {{1 = 5}}').status == 0
    assert fastforest.load(next(Path("out/models").iterdir())).class_weight == {1: 5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds =", "seeds", "line 2"),
        ("seeds =", "seed =", "The nearest is 'seeds'"),
        ("[1, 2]", "[1, -2]", "a seed is from 0"),
        ("[1, 2]", "[true]", "a whole number"),
        ("[1, 2]", str(list(range(60_000))), "limit of 100,000"),
        ("shops.csv", "*.tsv", "no file matches"),
        ('target = "sales"', "", "[[tables]] 1: target is missing"),
        ('"sales"', '"sale"', "no column 'sale' to be the target"),
        ('drop = "size"', 'decimal = ";"', "--decimal must be"),
        ('drop = "size"', 'groups = "town"', "ridge on shops: ridge holds no rows out"),
        ('drop = "size"', f"\n{TABLE}", "two tables are called 'shops'"),
        ('drop = "size"', 'metric = "rmse"', "Try 'neg_root_mean_squared_error'"),
        ('drop = "size"', 'test = "absent.csv"', "no test table"),
        ('"ridge"', '"rige"', "[[models]] 2: 'rige' is not a model"),
        ('"ridge"', '"ridge"\ntables = ["other"]', "'other' is not a table"),
        ('"ridge"', '"ridge"\ngrid.alpha = [1, -1]', "alpha must be at least 0"),
        ('"ridge"', '"ridge"\ngrid.alpha = 1', "must be a list"),
        ('"none"', "0", "'max_depth' parameter"),
        ("n_estimators", "random_state", "use seeds"),
    ],
    ids=lambda text: text[:20],
)
def test_the_whole_file_is_checked_first(batch, old, new, message):
    assert message in batch(JOBS.replace(old, new)).mistake
    assert not Path("out").exists()


def test_a_file_of_the_users_is_not_taken_for_the_results(batch):
    Path("results.csv").write_text("mine")
    assert "not from a batch" in batch(JOBS.replace('"out"', '"."')).mistake
    assert Path("results.csv").read_text() == "mine"
    batch()
    Path("out/results.csv").write_text("mine")
    assert "not from a batch" in batch().mistake and Path("out/results.csv").read_text() == "mine"


def test_the_results_of_another_batch_are_kept(batch, command):
    batch()
    first = Path("out/results.csv").read_bytes()
    Path("other.toml").write_text(JOBS.replace('"sales"', '"area"'))
    assert "jobs.toml, which would be lost" in command("batch other.toml --jobs 1").mistake
    Path("jobs.toml").rename("renamed.toml")
    Path("other.toml").write_text(JOBS.replace("[2, ", "[3, "))
    assert "would be lost" in command("batch other.toml --jobs 1").mistake
    assert "5 done before" in command("batch renamed.toml --jobs 1").err
    assert Path("out/results.csv").read_bytes() == first


def test_a_model_of_counts_makes_the_whole_table_one_of_numbers(batch, shops):
    forests, poisson = f'out = "out"\n{TABLE}{FORESTS}', '[[models]]\nmodel = "poisson-cv"\nset.alphas = 5\n'
    batch(forests)
    assert "2 done before" in batch(forests + poisson, "--check").err  # Its task was that already.
    shops.with_columns(sales=pl.col("area").abs().round().cast(int)).write_csv("shops.csv")
    for jobs, expected in [
        (forests, {"out-of-bag accuracy"}),
        (forests + poisson, {"out-of-bag R2", "cross-validated R2"}),
        (forests, {"out-of-bag accuracy"}),
    ]:
        assert batch(jobs).status == 0
        results = pl.read_csv("out/results.csv")
        assert set(results["metric"]) == expected and results["best"].arg_max() == results["score"].arg_max()
    assert "cannot be compared" in batch(f'{forests}{poisson}[[models]]\nmodel = "logistic"').mistake


def test_a_worker_process_gives_the_same_model_and_its_death_costs_one_job(batch, tmp_path):
    batch()
    folder, jobs = read_jobs(tmp_path / "jobs.toml")
    table = table_module.Table(jobs[0].source)
    worker, path = workers.ProcessWorker(), tmp_path / "m.ff"
    try:
        assert worker.wait_until_ready()
        os.kill(worker.pid.result(), signal.SIGTERM)
        assert "Its process ended" in worker.fit(jobs[0], table, 1, path).message
        for job in jobs[3:]:
            assert worker.wait_until_ready() and worker.fit(job, table, 1, path).status == "done"
            assert path.read_bytes() == folder.model_path(job).read_bytes()
    finally:
        worker.stop()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_a_killed_batch_leaves_no_broken_file_and_finishes_the_same(batch, pytestconfig, signal_name):
    jobs = JOBS.replace("[1, 2]", str(list(range(15))))
    batch(jobs.replace('"out"', '"whole"'))
    Path("jobs.toml").write_text(jobs)
    with subprocess.Popen(
        [sys.executable, "-m", "fastforest", "batch", "jobs.toml", "--jobs", "2"],
        env=os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as process:
        next(line for line in process.stderr if line.startswith("[3/"))
        process.send_signal(getattr(signal, signal_name))
        last_words = process.stderr.read()  # They end when the workers have ended too.
    assert "Traceback" not in last_words and "leaked" not in last_words
    assert not list(Path("/dev/shm").glob(f"sem.loky-{process.pid}-*"))
    assert "pending" in pl.read_csv("out/results.csv")["status"]
    assert len([fastforest.load(path) for path in Path("out/models").glob("*.ff")]) >= 3
    Path("out/models/.cut-short.0123456789ab.part").touch()
    ended = batch(jobs)
    assert ended.status == 0 and "; 0 done before" not in ended.err
    assert contents("out") == contents("whole")


def test_a_cluster_gives_the_same_files_though_a_worker_is_lost(batch, cluster, monkeypatch):
    batch(JOBS.replace('"out"', '"near"'))
    n_tasks, doomed, record = cluster.scheduler.n_tasks, [cluster.workers[0].pid], Folder.record

    def record_and_kill(*args):
        record(*args)
        with contextlib.suppress(IndexError):
            os.kill(doomed.pop(), signal.SIGTERM)

    monkeypatch.setattr(Folder, "record", record_and_kill)
    assert batch(flags=f"--scheduler {cluster.scheduler_address}").status == 0
    assert cluster.scheduler.n_tasks - n_tasks >= 1 + 5 and not doomed  # The table, and the jobs.
    assert contents("out") == contents("near")


def test_the_manuals_example(batch, shops, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "batch.md").read_text(encoding="utf-8")
    Path("shops").mkdir()
    shops.with_row_index("id").write_csv("shops/north.csv")
    assert len(batch(page.split("```toml")[1].split("```")[0], "--check").out.splitlines()) == 15
