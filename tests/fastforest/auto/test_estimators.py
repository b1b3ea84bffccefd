"""AutoForest beats a forest, tells the truth about its error, and gives one answer by every route."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastforest as ff
from fastforest import inspection
from fastforest._auto import learner
from fastforest._fit import training
from fastforest._model.blend import MEMBERS
from fastforest._model.fitted import fitted_model
from tests.fastforest.storage import private_table

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like an ID", "ignore:.*were in every bag")
TARGETS = {"numbers": lambda y: y, "two": lambda y: y > 17, "four": lambda y: np.digitize(y, [12, 16, 20])}


def table(n_rows, seed):
    numbers, y = make_friedman1(n_rows, 6, noise=1, random_state=seed)
    random = np.random.default_rng(seed)
    X = pd.DataFrame(numbers, columns=["a", "b", "c", "d", "e", "noise"])
    X["town"] = random.choice(np.array(["Ayr", "Bath", "Cork", None]), n_rows)
    X.loc[random.random(n_rows) < 0.05, "e"] = np.nan
    return X, y + 4 * (X["town"] == "Bath").to_numpy()


X, Y = table(600, 0)
NEW, NEW_Y = table(2000, 1)


def auto(target, n_trees=50, **options):
    kind = ff.AutoForestRegressor if target == "numbers" else ff.AutoForestClassifier
    return kind(n_trees, **{"random_state": 0} | options)


def cells(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def rmse(model, predictions, y):
    truth = y[:, None] == model.classes_ if hasattr(model, "classes_") else y
    return np.sqrt(np.mean((predictions - truth) ** 2))


def honest(model):
    return model.oob_decision_function_ if hasattr(model, "classes_") else model.oob_prediction_


@pytest.fixture(scope="module", params=TARGETS)
def case(request):
    """A fitted model, with its targets for X and for NEW."""
    make = TARGETS[request.param]
    return auto(request.param).fit(X, make(Y)), make(Y), make(NEW_Y)


def waived(_):
    reason = "A bag drawn from repeated rows is not a bag drawn from weighted ones."
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@parametrize_with_checks(
    [ff.AutoForestClassifier(8), ff.AutoForestRegressor(8)], expected_failed_checks=waived
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_has_no_parameter_that_it_ignores():
    followed = {"n_estimators", "categorical_features", "n_jobs", "verbose", "random_state"}
    assert ff.AutoForestRegressor().get_params().keys() == followed
    assert ff.AutoForestClassifier().get_params().keys() == followed | {"calibrated", "threshold"}


def test_it_beats_the_forest_and_knows_its_error(case):
    model, y, new_y = case
    forest = getattr(ff, type(model).__name__.replace("Auto", "Random"))(random_state=0).fit(X, y)
    error = rmse(model, cells(model, NEW), new_y)
    assert error < (0.99 if hasattr(model, "classes_") else 0.9) * rmse(forest, cells(forest, NEW), new_y)
    assert rmse(model, honest(model), y) == pytest.approx(error, rel=0.1)
    assert model.members_.keys() <= MEMBERS.keys() and min(model.members_.values()) >= 0.02
    if hasattr(model, "classes_"):
        assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)
        covered = model.predict_set(NEW, 0.95)[np.arange(len(NEW)), new_y.astype(int)]
        assert covered.mean() == pytest.approx(0.95, abs=0.03)
    else:
        lower, upper = model.predict_interval(NEW).T
        assert_allclose((lower + upper) / 2, model.predict(NEW))
        assert np.mean((lower <= new_y) & (new_y <= upper)) == pytest.approx(0.9, abs=0.04)


def test_every_route_gives_one_answer(case, tmp_path):
    model, y, _ = case
    expected = cells(model, NEW)
    model.save(tmp_path / "model.ff")
    loaded = ff.load(tmp_path / "model.ff")
    for twin in (
        loaded,
        pickle.loads(pickle.dumps(model)),
        type(model)(50, n_jobs=1, random_state=0).fit(X, y),
    ):
        assert_array_equal(cells(twin, NEW), expected)
        assert (twin.members_, twin.oob_score_) == (model.members_, model.oob_score_)
    assert_array_equal(honest(loaded.restore_training_rows(X, y)), honest(model))
    assert_array_equal(cells(model, NEW[:5].to_dict("records")), expected[:5])


def test_it_recalibrates_and_follows_a_decision(tmp_path):
    lower, upper = auto("numbers").fit(X, Y).recalibrate(NEW[:1000], NEW_Y[:1000] + 3).predict_interval(NEW).T
    assert np.mean(((lower <= NEW_Y + 3) & (upper >= NEW_Y + 3))[1000:]) == pytest.approx(0.9, abs=0.04)
    model = auto("two", calibrated=True).fit(X, Y > 17)
    chosen = inspection.choose_threshold(model, min_recall=0.97).threshold
    model.set_params(threshold=chosen).save(tmp_path / "model.ff")
    assert_array_equal(ff.load(tmp_path / "model.ff").predict(NEW), model.predict_proba(NEW)[:, 1] >= chosen)
    assert model.predict(NEW)[NEW_Y > 17].mean() == pytest.approx(0.97, abs=0.03)
    with pytest.raises(ValueError, match="threshold"):
        model.fit(X, TARGETS["four"](Y))


def test_onnx_agrees(case):
    pytest.importorskip("onnxruntime")
    from tests.fastforest.test_onnx import feed, serve

    model, new = case[0], NEW.replace("Ayr", "Oban")
    found = serve(exported := model.to_onnx(), feed(exported, new))
    assert_allclose(found[-1], cells(model, new), rtol=1e-12)
    assert_allclose(found[0].astype(float), model.predict(new), rtol=1e-12)


def test_shapley_values_add_up_on_their_scale(case):
    model, found = case[0], inspection.shap_values(case[0], NEW[:40])
    sums = found.base_values + found.values.sum(axis=1)
    assert found.scale == ("score" if hasattr(model, "classes_") else "prediction")
    if found.scale == "score":
        sums = (sums.clip(0, 1) + model.sharpening_["floor"]) ** model.sharpening_["power"]
        sums /= sums.sum(axis=1, keepdims=True)
    assert_allclose(sums, cells(model, NEW[:40]), atol=1e-10)


def test_shapley_values_are_those_of_the_definition():
    model = auto("numbers", 12).fit(X[["a", "b", "d"]][:80], Y[:80])
    fitted, row = fitted_model(model), NEW[["a", "b", "d"]][:1]

    def expectation(tree, known, node=0):
        if (left := tree.children_left[node]) < 0:
            return tree.value[node, 0, 0]
        if tree.feature[node] in known:
            return expectation(tree, known, left + (row.iloc[0, tree.feature[node]] > tree.threshold[node]))
        weights = tree.weighted_n_node_samples
        return sum(weights[c] / weights[node] * expectation(tree, known, c) for c in (left, left + 1))

    expected = np.zeros(3)
    for name, weight in fitted.ensemble.weights.items():
        part = fitted.part(name)
        for tree in map(part.structure, range(len(part.trees))):
            for order, place in itertools.product(itertools.permutations(range(3)), range(3)):
                gain = expectation(tree, order[: place + 1]) - expectation(tree, order[:place])
                expected[order[place]] += weight * gain / len(part.trees) / math.factorial(3)
    assert "additive" in fitted.ensemble.parts
    assert_allclose(inspection.shap_values(model, row).values[0], expected)


def test_importance_and_dependence(case):
    model, y, _ = case
    found = dict(zip(X, inspection.oob_importance(model, X, y).importances_mean, strict=True))
    assert min(found["a"], found["b"], found["d"]) > 4 * abs(found["noise"])
    assert model.feature_importances_.argmax() in (0, 1, 3)
    curve = inspection.partial_dependence(model, X[:50], "d", custom_values={"d": [0.1, 0.9]}).average[-1]
    assert_allclose(
        curve, [cells(model, X[:50].assign(d=d)).reshape(50, -1)[:, -1].mean() for d in (0.1, 0.9)]
    )


def test_importance_is_the_rise_on_new_rows():
    model = auto("numbers").fit(X, Y)
    shuffled = NEW.assign(d=NEW["d"].to_numpy()[::-1])
    rise = np.mean((model.predict(shuffled) - NEW_Y) ** 2 - (model.predict(NEW) - NEW_Y) ** 2)
    found = inspection.oob_importance(model, X, Y, {"d": ["d"]}).importances_mean[0]
    assert found == pytest.approx(rise, rel=0.2)


@pytest.mark.parametrize("kind", ["groups", "copies"])
def test_a_target_of_noise_for_each_unit_scores_nothing(kind):
    random = np.random.default_rng(0)
    units = np.arange(480) // 6
    X = pd.DataFrame(random.normal(size=(80, 8))[units]).add_prefix("x").assign(home=pd.Categorical(units))
    y, groups = random.normal(size=80)[units], None
    if kind == "groups":
        X["x0"], y, groups = random.normal(size=480), y + random.normal(size=480) / 10, units
    assert auto("numbers").fit(X, y, groups=groups).oob_score_ < 0.1


def test_weights_count_and_rows_of_no_weight_do_not():
    weights = np.arange(600) % 3 * 1e6
    model, spoilt = (auto("numbers").fit(X, y, weights) for y in (Y, np.where(weights, Y, 1e3)))
    assert_allclose(spoilt.predict(NEW), model.predict(NEW), rtol=1e-6)
    is_heavy = np.arange(600) % 2
    shifted = auto("numbers").fit(X, Y + 10 * is_heavy, 1 + 8 * is_heavy)
    assert np.mean(shifted.predict(NEW) - NEW_Y) == pytest.approx(9, abs=0.7)


def test_a_tally_keeps_each_patterns_rate():
    rates = np.random.default_rng(0).uniform(0.1, 0.9, 30)
    shops = pd.DataFrame({"shop": pd.Categorical(np.arange(60) // 2)})
    model = auto("two").fit(shops, np.arange(60) % 2, (500 * np.column_stack([1 - rates, rates])).ravel())
    assert model.members_ == {"random forest": 1.0}
    assert np.corrcoef(model.predict_proba(shops[::2])[:, 1], rates)[0, 1] > 0.95


def test_nothing_changes_beyond_the_training_range():
    model = auto("numbers").fit(X, Y)
    assert_array_equal(*(model.predict(NEW.assign(d=far)) for far in (X["d"].max(), 1e30)))


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_do_not_matter(unit):
    model = auto("numbers", 20).fit(X.assign(d=X["d"] * unit), Y * unit)
    assert model.score(NEW.assign(d=NEW["d"] * unit), NEW_Y * unit) > 0.85


def test_sparse_rows_give_what_dense_ones_do():
    dense = X.drop(columns="town").fillna(0).to_numpy().round(1) * (X[["a"]].to_numpy() > 0.3)
    model = auto("numbers", 20).fit(sparse.csr_array(dense), Y)
    assert_array_equal(model.predict(sparse.csr_array(dense)), model.predict(dense))
    assert inspection.oob_importance(model, sparse.csr_array(dense), Y).importances_mean.argmin() in (2, 4, 5)


@pytest.mark.parametrize("n_rows", [1, 2, 19, 30])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.filterwarnings("ignore:R\\^2 score")
def test_tiny_tables(target, n_rows):
    model = auto(target, 30).fit(X[:n_rows], TARGETS[target](Y[:n_rows]))
    assert np.isfinite(cells(model, NEW[:50])).all()
    assert (model.members_ == {"random forest": 1.0}) == (n_rows < 20)


def test_many_classes_and_a_rare_one():
    many = auto("many", 30).fit(X, Y.argsort().argsort() // 5)
    assert many.predict_proba(NEW[:9]).shape == (9, 120)
    is_rare = np.quantile(NEW_Y, 0.99) < NEW_Y
    rare = auto("two", 30).fit(NEW, is_rare).oob_decision_function_[:, 1]
    assert np.nanmean(rare) == pytest.approx(0.01, rel=0.4)
    assert np.nanmean(rare[is_rare]) > 20 * np.nanmean(rare[~is_rare])


def test_the_table_is_ranked_once_and_a_useless_member_stops_early(monkeypatch, capsys):
    ranked, grown, rank_table, grow_trees = [], [], training.rank_table, learner.grow_trees
    monkeypatch.setattr(training, "rank_table", lambda *given: ranked.append(1) or rank_table(*given))
    monkeypatch.setattr(
        learner, "grow_trees", lambda *given: grown.append(len(given[1])) or grow_trees(*given)
    )
    y = 3 * X["d"] + np.random.default_rng(0).normal(size=600)
    model = auto("numbers", 100, verbose=1).fit(X, y)
    assert len(ranked) == 1 and sum(grown) <= 240
    assert next(iter(model.members_)) == "additive"
    assert "400/400" in (shown := capsys.readouterr().err) and "Chose: additive" in shown


@pytest.mark.parametrize("target", ["pay", "band"])
def test_a_file_lists_no_row(target, tmp_path):
    rows = private_table.TABLE
    model = auto("numbers" if target == "pay" else "two")
    model.fit(private_table.X, rows[target], rows["weight"], rows["home"]).save(tmp_path / "model.ff")
    # As in any forest, a leaf of one row has that row's target and weight.
    leaves = [f"fitted/parts/{part}/{key}" for part in ("forest", "extra") for key in ("values", "weights")]
    assert private_table.leaks(*private_table.contents_of(tmp_path / "model.ff", leaves)) == []
    assert_array_equal(cells(ff.load(tmp_path / "model.ff"), private_table.X), cells(model, private_table.X))


def test_refusals_give_the_reason(tmp_path):
    model = auto("numbers", 10).fit(X, Y)
    for call in [
        lambda: model.apply(X),
        lambda: model.decision_path(X),
        lambda: model.estimators_,
        lambda: ff.merge([model, model]),
        lambda: inspection.oob_curve(model, X, Y),
        lambda: inspection.tune_oob(model, X, Y),
        lambda: inspection.standard_error(model, X),
        lambda: inspection.proximity(model, X),
    ]:
        with pytest.raises((TypeError, AttributeError), match="weighted blend"):
            call()
    with pytest.raises(ValueError, match="one target, but y has 2"):
        model.fit(X, np.column_stack([Y, Y]))
    with pytest.raises(ValueError, match=r"n_estimators.*whole number"):
        auto("numbers", "auto").fit(X, Y)
    with pytest.raises(ValueError, match="needs the table in memory"):
        model.fit(ff.Dataset.build(X.drop(columns="town").assign(y=Y), "y", tmp_path / "rows.ffd"))
