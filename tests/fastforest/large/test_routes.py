"""One seed gives one tree: in one thread, in several, or on disk."""

import os
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import fastforest as ff
from fastforest._growth import branches, growing, on_disk, routes
from fastforest.kernels.levels import left_levels
from tests.fastforest.large.tables import TARGETS, assert_same_fit, frame

pytestmark = pytest.mark.filterwarnings("ignore:.*were in every bag")
TABLE = frame(30_000)
X, N_ROWS, TINY = TABLE.drop(TARGETS), len(TABLE), "8MB"
WEIGHTS, GROUPS = np.random.default_rng(1).exponential(size=N_ROWS) + 0.1, np.arange(N_ROWS) // 7
CASES = {
    "squared error": (ff.RandomForestRegressor(1, oob_score=True), "amount", {}),
    "gini": (ff.RandomForestClassifier(1, oob_score=True), "flag", {}),
    "classes": (ff.RandomForestClassifier(1, min_samples_leaf=5, voting="hard", oob_score=True), "kind", {}),
    "entropy": (ff.RandomForestClassifier(1, criterion="entropy"), "kind", {}),
    "exact levels": (ff.DecisionTreeRegressor(min_impurity_decrease=1e-4), "amount", {}),
    "shallow": (ff.DecisionTreeClassifier(max_depth=2), "kind", {}),
    "extra": (ff.ExtraTreesRegressor(1, count_constant_features=True), "amount", {}),
    "weights": (
        ff.RandomForestRegressor(1, min_weight_fraction_leaf=1e-3),
        "amount",
        {"sample_weight": WEIGHTS},
    ),
    "groups": (ff.RandomForestClassifier(1, oob_score=True), "flag", {"groups": GROUPS}),
    "balanced": (ff.RandomForestClassifier(1, sampling="balanced"), "flag", {}),
    "monotonic": (ff.DecisionTreeRegressor(monotonic_cst={"narrow": 1}, max_features=3), "amount", {}),
    "chosen columns": (
        ff.RandomForestRegressor(
            1, feature_weights={"count": 9, "gappy": 0}, always_features="rare", count_constant_features=True
        ),
        "amount",
        {},
    ),
    "outputs": (ff.RandomForestRegressor(1, oob_score=True), ["amount", "flag"], {}),
}


@pytest.fixture
def splices(monkeypatch):
    """Each tree that was joined from branches. Any table is worth dividing, among three threads."""
    seen = []
    monkeypatch.setattr(routes, "_WORTH_DIVIDING", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    for module in (branches, on_disk):

        def splice(top, n_pure, module=module, plain=module.splice):
            seen.append((module, top))
            return plain(top, n_pure)

        monkeypatch.setattr(module, "splice", splice)
    return seen


def fitted(model, X, y, arguments=None, **parameters):
    return clone(model).set_params(random_state=3, **parameters).fit(X, y, **arguments or {})


@pytest.mark.parametrize("case", CASES)
def test_every_route_grows_the_same_tree(case, splices):
    model, target, arguments = CASES[case]
    plain = fitted(model, X, TABLE[target], arguments, n_jobs=1)
    assert not splices
    for n_jobs, limit in [(3, None), (1, TINY), (3, "20MB")]:
        assert_same_fit(fitted(model, X, TABLE[target], arguments, n_jobs=n_jobs, memory_limit=limit), plain)
    assert [module for module, _ in splices] == [branches, on_disk, on_disk]
    assert all(top.children for _, top in splices[:2])


NUMBERS = X["narrow", "gappy", "count", "rare"].to_numpy().astype(float)
LIFETIMES = {"event": WEIGHTS < 1.5, "time": np.exp(TABLE["amount"].to_numpy()).round(1)}
IN_MEMORY_ONLY = {
    "a sparse X": (ff.RandomForestRegressor(1), sparse.random_array((N_ROWS, 40), density=0.05, rng=0), None),
    "survival": (ff.RandomSurvivalForest(1), NUMBERS, LIFETIMES),
    "pruning": (ff.DecisionTreeRegressor(ccp_alpha=1e-4), NUMBERS, None),
    "pruning needs": (
        ff.PrunedTreeRegressor(cv=[(np.arange(20_000), np.arange(20_000, N_ROWS))]),
        NUMBERS,
        None,
    ),
    "max_leaf_nodes": (ff.DecisionTreeRegressor(max_leaf_nodes=50), NUMBERS, None),
    "absolute_error": (ff.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), NUMBERS, None),
}


@pytest.mark.parametrize("reason", IN_MEMORY_ONLY)
def test_what_cannot_go_to_disk_is_refused_unless_it_fits(reason, splices):
    model, table, y = IN_MEMORY_ONLY[reason]
    y = y or TABLE["amount"]
    with pytest.raises(ValueError, match=f"memory_limit is 8 MB, but .*{reason}.* takes about .* MB"):
        fitted(model, table, y, memory_limit=TINY)
    plain = fitted(model, table, y, n_jobs=1)
    assert_same_fit(fitted(model, table, y, n_jobs=3), plain)
    assert bool(splices) == (reason not in ("max_leaf_nodes", "absolute_error"))
    assert_same_fit(fitted(model, table, y, memory_limit="1GB"), plain)


@pytest.mark.parametrize("parameters", [{"n_jobs": 3}, {"memory_limit": TINY}])
def test_a_tree_that_lists_too_many_levels_is_grown_again(parameters, splices, monkeypatch):
    model, table = ff.DecisionTreeRegressor(categorical_splits="exact"), X["town", "narrow"]
    plain = fitted(model, table, TABLE["amount"])
    monkeypatch.setattr(left_levels, "_LEVELS_PER_ROW", 0)
    assert_same_fit(fitted(model, table, TABLE["amount"], **parameters), plain)


def test_whole_weights_and_repeated_rows_grow_one_large_tree():
    counts, y = np.arange(6000) % 3 + 1, TABLE["flag"].to_numpy()[:6000]
    model = ff.DecisionTreeClassifier(max_features=2)
    weighted = fitted(model, NUMBERS[:6000], y, {"sample_weight": counts})
    repeated = fitted(model, NUMBERS[:6000].repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_array_equal(weighted.apply(NUMBERS), repeated.apply(NUMBERS))


def test_the_limit_that_a_refusal_names_is_enough():
    model, y = ff.RandomForestRegressor(1), TABLE["amount"]
    with pytest.raises(ValueError, match="memory_limit is 1 kB, but this fit takes about") as refusal:
        fitted(model, X, y, memory_limit=1000)
    needed = str(refusal.value).split("about ")[1].split(" on")[0]
    assert_same_fit(fitted(model, X, y, memory_limit=needed), fitted(model, X, y))


@pytest.mark.parametrize("limit", ["lots", "4 parsecs", 0, -1, True, float("nan"), "GB"])
def test_a_limit_that_is_no_size_is_refused(limit):
    with pytest.raises(ValueError, match=r"'memory_limit' parameter .* such as \"4GB\""):
        ff.DecisionTreeRegressor(memory_limit=limit).fit([[0], [1]], [0, 1])


def test_too_little_disk_is_refused_and_a_small_bag_needs_less(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 4_000_000}))
    forest = ff.RandomForestRegressor(1, memory_limit=TINY, n_jobs=1)
    with pytest.raises(OSError, match=r"too little disk: .* which has 4 MB free. Set TMPDIR"):
        forest.fit(NUMBERS, TABLE["amount"])
    assert len(forest.set_params(max_samples=0.05).fit(NUMBERS, TABLE["amount"])) == 1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_memory_stays_under_the_limit(criterion, traceable_scratch):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300_000, 12)).astype(np.float32)
    y = table[:, 0] + table[:, 1] > 0
    forest = ff.RandomForestClassifier(1, criterion=criterion, memory_limit="12MB")
    forest.fit(table[:50_000], y[:50_000])  # Loads the kernels.
    tracemalloc.start()
    forest.fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6 < table.nbytes


@pytest.mark.parametrize("parameters", [{}, {"n_jobs": 3}, {"memory_limit": TINY}])
def test_progress_moves_inside_a_tree(parameters, splices, monkeypatch, capsys):
    shares = []
    monkeypatch.setattr(growing, "VALUES_A_CALL", 50_000)
    monkeypatch.setattr(
        "tqdm.std.tqdm.update", lambda bar, n: shares.append(n) or setattr(bar, "n", bar.n + n)
    )
    fitted(ff.DecisionTreeRegressor(verbose=1), X, TABLE["amount"], **parameters)
    assert len(shares) > 10 and min(shares) > -1e-9 and max(shares) < 0.5
    assert "1/1" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It sends a POSIX signal.")
@pytest.mark.parametrize("parameters", [{"n_jobs": 1}, {"n_jobs": 3}, {"memory_limit": TINY}])
@pytest.mark.parametrize("n_trees", [1, 6])
def test_ctrl_c_does_not_wait_for_a_node(n_trees, parameters, splices, monkeypatch):
    """The first search is held, as a long one in compiled code would be, until the fit has returned."""
    has_returned, searches, before = threading.Event(), [], set(threading.enumerate())

    def held(*arguments, plain=growing._plant):
        searches.append(threading.current_thread())
        if searches[0] is threading.current_thread() and not has_returned.is_set():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert has_returned.wait(60)
        plain(*arguments)

    monkeypatch.setattr(growing, "_plant", held)
    monkeypatch.setattr(routes, "VALUES_A_CALL", 0)
    forest = ff.RandomForestRegressor(n_trees, **parameters)
    with pytest.raises(KeyboardInterrupt):
        forest.fit(X, TABLE["amount"])
    has_returned.set()
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("ThreadPoolExecutor"):
            thread.join()
    assert len(searches) <= 3 and not hasattr(forest, "n_estimators_")


@pytest.mark.filterwarnings("ignore")
def test_the_sums_of_many_levels_and_classes_count_toward_the_limit():
    rows = np.arange(40_000)
    stump = ff.DecisionTreeClassifier(max_depth=1, categorical_features=[0], memory_limit="100MB")
    with pytest.raises(ValueError, match="memory_limit is 100 MB, but this fit takes about"):
        stump.fit(rows[:, None] % 20_000, rows % 1000)


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="It needs a folder in memory.")
def test_scratch_files_are_not_put_in_memory(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/dev/shm")
    with pytest.raises(OSError, match="/dev/shm, which is held in memory"):
        fitted(ff.DecisionTreeRegressor(), X, TABLE["amount"], memory_limit=TINY)
