import matplotlib
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn import metrics

import fastforest
from fastforest import RandomForestClassifier, RandomForestRegressor, inspection, plot
from fastforest._oob import probabilities


def forest(n_trees=60, **parameters):
    return RandomForestClassifier(n_trees, random_state=0, **{"oob_score": True} | parameters)


@pytest.mark.parametrize(("sampling", "n_rows"), [("uniform", 4000), ("balanced", 25_000)])
def test_calibrated_probabilities_are_near_the_truth(sampling, n_rows, rare_table):
    (X, y, _), (X_new, y_new, chances) = rare_table(n_rows), rare_table(20_000, seed=1)
    model = forest(sampling=sampling, min_samples_leaf=5).fit(X, y)
    shares, calibrated = model.predict_proba(X_new), model.predict_proba(X_new, calibrated=True)
    assert 0 < calibrated.min() <= calibrated.max() < 1
    np.testing.assert_allclose(calibrated.sum(axis=1), 1)
    assert (np.diff(calibrated[np.argsort(shares[:, 1]), 1]) > -1e-12).all()
    assert calibrated[:, 1].mean() == pytest.approx(chances.mean(), rel=0.12)
    assert metrics.log_loss(y_new, calibrated) < 1.1 * metrics.log_loss(y_new, chances)


def test_separable_classes_several_outputs_and_files(tmp_path):
    X = np.repeat(np.arange(6.0), 30)[:, None]
    y = np.column_stack([X[:, 0] // 2, X[:, 0] > 2])
    model = forest().fit(X, y, groups=np.arange(180) % 45)
    model.save(tmp_path / "model.ff")
    loaded = fastforest.load(tmp_path / "model.ff")
    for output, calibrated in enumerate(model.predict_proba(X, calibrated=True)):
        assert 0.9 < calibrated[np.arange(180), y[:, output].astype(int)].min() <= calibrated.max() < 0.999
        np.testing.assert_array_equal(calibrated, loaded.predict_proba(X, calibrated=True)[output])
        assert (loaded.predict_set(X, by_class=True)[output] == (calibrated > 0.5)).all()


def votes(n_rows, n_classes):
    """Shares of 30 votes, most of them among a row's own class and the next two; and those classes."""
    rng = np.random.default_rng(0)
    codes = np.arange(n_rows) % n_classes
    counts = rng.multinomial(30, rng.dirichlet([2, 1, 0.5], n_rows))
    shares = np.zeros((n_rows, n_classes))
    shares[np.arange(n_rows)[:, None], (codes[:, None] + np.arange(3)) % n_classes] = counts / 30
    return shares, np.where(rng.random(n_rows) < 0.2, (codes + 1) % n_classes, codes)


def test_the_map_minimises_its_penalised_log_loss():
    (shares, codes), weights = votes(300, 5), np.arange(300) % 2 + 0.5
    doubts = 1 / (np.bincount(codes) + 2)[codes, None]
    targets = np.where(np.eye(5)[codes], 1 - doubts, doubts / 4) * weights[:, None]

    def logs(flat):
        a, b, c, d = flat.reshape(4, 5)
        return log_softmax(a * np.log(shares + 0.01) + b * shares - c * np.log(1.01 - shares) + d, axis=1)

    def loss(flat):
        slopes = flat.reshape(4, 5)[:3]
        return 5 * slopes.var(axis=1).sum() + 0.005 * (slopes**2).sum() - (targets * logs(flat)).sum()

    best = minimize(loss, np.ones(20), bounds=[(0, None)] * 15 + [(None, None)] * 5, tol=1e-12).x
    found = probabilities.apply_map(probabilities.fit_map(shares, codes, weights, 0.01), 0.01, shares)
    np.testing.assert_allclose(found, np.exp(logs(best)), atol=2e-3)


def test_the_work_of_a_map_follows_the_votes_and_not_the_classes(monkeypatch):
    visited, evaluate = [], probabilities._LogLoss.__call__
    monkeypatch.setattr(
        probabilities._LogLoss,
        "__call__",
        lambda loss, x: visited.append(loss._entries.nnz) or evaluate(loss, x),
    )
    probabilities.fit_map(*votes(6000, 300), np.ones(6000), 0.01)
    assert max(visited) <= 3 * 6000 and len(visited) < 200


def test_calibration_needs_every_class_out_of_bag(rare_table):
    X, y, _ = rare_table(300)
    with pytest.raises(ValueError, match="oob_score=True"):
        forest(oob_score=False).fit(X, y).predict_proba(X, calibrated=True)
    with pytest.warns(UserWarning, match="in every bag"):
        model = forest(sampling="balanced", replace=False, max_samples=1.0).fit(X, y)
    with pytest.raises(ValueError, match="No row of the class 1 was out of bag"):
        model.predict_proba(X, calibrated=True)


@pytest.mark.parametrize("sampling", ["uniform", "balanced"])
def test_sets_cover_each_class(sampling, rare_table):
    (X, y, _), (X_new, y_new, _) = rare_table(8000), rare_table(20_000, seed=1)
    model = forest(sampling=sampling, min_samples_leaf=10).fit(X, y)
    is_covered = model.predict_set(X_new, 0.95, by_class=True)[np.arange(len(y_new)), y_new]
    assert is_covered[y_new == 1].mean() == pytest.approx(0.95, abs=0.03)
    assert is_covered[y_new == 0].mean() > 0.94


def test_a_class_too_small_for_the_coverage_is_named():
    y = np.repeat(["common", "rare"], [300, 40])
    X = (y == "rare")[:, None]
    model = forest().fit(X, y)
    assert model.predict_set(X, 0.97, by_class=True).sum() == 340
    with pytest.raises(ValueError, match="Too few rows of the class 'rare' for coverage"):
        model.predict_set(X, 0.98, by_class=True)
    with pytest.raises(ValueError, match=r"class 'rare'.*at most 0.8\b"):
        model.fit(X, y, groups=np.arange(340) // 10).predict_set(X, 0.9, by_class=True)


@pytest.mark.parametrize("calibrated", [False, True])
def test_the_threshold_is_the_best_of_all(calibrated, rare_table):
    X, y, _ = rare_table(1000)
    labels, weights = np.array(["ok", "fraud"])[y], 1 + np.arange(1000) % 3
    model = forest(sampling="balanced").fit(X, labels, weights)
    shares = model.oob_decision_function_[:, 0]
    precisions, recalls, _ = metrics.precision_recall_curve(y, shares, sample_weight=weights)

    def choose(*scoring, **limits):
        return inspection.choose_threshold(
            model, *scoring, pos_label="fraud", calibrated=calibrated, **limits
        )

    best = choose()
    assert best.score == pytest.approx((2 * precisions * recalls / (precisions + recalls + 1e-300)).max())
    assert choose(metrics.make_scorer(metrics.f1_score, pos_label="fraud")).threshold == best.threshold
    assert choose(min_recall=0.9).precision == pytest.approx(precisions[recalls >= 0.9].max())
    assert choose(min_precision=0.3).recall == pytest.approx(recalls[precisions >= 0.3].max())
    if not calibrated:
        assert metrics.f1_score(y, shares >= best.threshold, sample_weight=weights) == pytest.approx(
            best.score
        )
    with pytest.raises(ValueError, match="No threshold reaches min_precision"):
        choose(min_recall=1, min_precision=0.9)
    with pytest.raises(ValueError, match="no threshold changes it"):
        choose("roc_auc")


def test_plots_show_scikit_learns_figures(rare_table):
    matplotlib.use("agg")
    (X, y, _), (X_new, y_new, _) = rare_table(500), rare_table(500, seed=1)
    model = forest().fit(X, y)
    shares, weights = model.predict_proba(X_new)[:, 1], np.arange(500) % 3
    for draw, metric, form in (
        (plot.roc, metrics.roc_auc_score, ".3f"),
        (plot.precision_recall, metrics.average_precision_score, ".3f"),
        (plot.reliability, metrics.brier_score_loss, ".3g"),
    ):
        ax = draw(model, X_new, y_new, sample_weight=weights, label="_$new$", ax=draw(model))
        first, second = (text.get_text() for text in ax.get_legend().get_texts())
        assert first.endswith(format(metric(y, model.oob_decision_function_[:, 1]), form))
        assert second.startswith("_$new$")
        assert second.endswith(format(metric(y_new, shares, sample_weight=weights), form))
        matplotlib.pyplot.close(ax.figure)
    with pytest.raises(ValueError, match="both X and y"):
        plot.roc(model, X)
    with pytest.raises(ValueError, match="classifier with one output"):
        plot.roc(RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y))
