"""A small fitted model of each kind, and all that it can be asked.

Run as a script, it writes the files that versionN/ lacks, with their answers, and a pickle of them all.
Files that are there stay: they stand for the models that users have saved.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastforest as ff
from fastforest import linear
from fastforest._storage.state import VERSION

HERE = Path(__file__).parent


def table(n_rows, *, is_new=False, has_gaps=True):
    """No random stream is used, so every NumPy gives this table. A new one has levels that training lacks."""
    row = np.arange(n_rows) + 1000 * is_new
    frame = pd.DataFrame(
        {
            "size": row * 37 % 41 / 8,
            "close": 1 + row * 11 % 7 * 2.0**-40,  # Its thresholds need float64.
            "colour": np.array(["red", "green", "blue", "ünseen"])[row * 5 % 13 % (3 + is_new)],
            "grade": pd.Categorical(row * 3 % 11 % (3 + is_new) * 10),
        }
    )
    y = (
        frame["size"] / 4
        + row * 11 % 7 / 2
        + 2 * (frame["colour"] == "red")
        + (frame["grade"] == 10)
        + row % 3 / 4
    )
    if has_gaps:
        frame.loc[row % 9 == 0, "size"] = np.nan
        frame.loc[row % 10 == 1, "colour"] = None
    return frame, y.to_numpy()


def _recipes():
    """name -> (estimator, y, other arguments of fit)"""
    y = table(40)[1]
    both, labels = np.column_stack([y, y**2]), np.array(["low", "mid", "top"])[np.digitize(y, [2.5, 4])]
    weights, groups = {"sample_weight": np.arange(40) % 4 / 2}, {"groups": np.arange(40) // 2}
    tree = {"random_state": 0, "max_depth": 4}
    forest = tree | {"n_estimators": 16, "max_depth": 2, "bootstrap": True, "oob_score": True, "n_jobs": 1}
    lifetimes = {"event": np.arange(40) % 4 != 2, "time": y}
    causes = {"event": np.array(["0", "relapse", "death"])[np.arange(40) % 3], "time": y + 1, "entry": y / 2}
    folds = {"cv": 3, "n_jobs": 1}
    recipes = [
        (ff.DecisionTreeClassifier(class_weight={0: 1, 1: 2.5}, **tree), (y > 3).astype(int), {}),
        (ff.DecisionTreeRegressor(criterion="absolute_error", **tree), both, weights),
        (ff.ExtraTreeClassifier(criterion="entropy", **tree), y > 3, {}),
        (ff.ExtraTreeRegressor(criterion="poisson", **tree), y, {}),
        (ff.PrunedTreeClassifier(**folds, **tree), labels, {}),
        (ff.PrunedTreeRegressor(**folds, **tree), y, {}),
        (ff.BaggedTreesClassifier(voting="hard", replace=False, **forest), labels.astype(object), groups),
        (ff.BaggedTreesRegressor(**forest), both, {}),
        (ff.RandomForestClassifier(**forest), labels, {}),
        (ff.RandomForestRegressor(**forest), y, weights),
        (ff.ExtraTreesClassifier(**forest), np.column_stack([y > 3, y // 2]), {}),
        (ff.ExtraTreesRegressor(3, **tree), y, {}),
        (ff.AutoForestClassifier(16, n_jobs=1, random_state=0), labels, groups),
        (ff.AutoForestRegressor(16, n_jobs=1, random_state=0), y, weights),
        (ff.RandomForestQuantileRegressor(**forest), both, weights),
        (ff.SurvivalTree(**tree), lifetimes, weights),
        (ff.RandomSurvivalForest(min_samples_leaf=2, **forest), lifetimes, groups),
        (ff.ExtraSurvivalTrees(3, **tree), lifetimes, {}),
        (ff.CompetingRisksTree(**tree), {"event": np.arange(40) % 3, "time": y}, weights),
        (ff.CompetingRisksForest(min_samples_leaf=2, cause_weights={"death": 0.5}, **forest), causes, groups),
        (ff.IsolationForest(n_estimators=4, contamination=0.2, max_features=3, random_state=0), None, {}),
        (ff.CausalForest(40, min_samples_leaf=1, random_state=0), y, groups | {"treatment": labels == "mid"}),
        (linear.LinearRegression(), both, weights),
        (linear.Ridge(budget=2.0), y, {}),
        (linear.RidgeCV(alphas=(0.1, 1.0)), both, {}),
        (linear.Lasso(0.05), both, {}),
        (linear.ElasticNet(0.05), y, {}),
        (linear.LassoCV(alphas=np.array([0.1, 0.01]), **folds), y, {}),
        (linear.ElasticNetCV(l1_ratio=[0.5, 1], alphas=4, **folds), y, {}),
        (linear.LogisticElasticNet(missing="indicator"), y > 3, weights),
        (linear.LogisticElasticNetCV(4, l1_ratio=[0.5, 1], **folds), labels, {}),
        (linear.PoissonElasticNet(bounds={"size": (0, 0.05)}), y, {"offset": np.arange(40) % 3 / 4}),
        (linear.PoissonElasticNetCV(4, missing="indicator", **folds), y, groups),
        (linear.CoxElasticNet(ties="breslow", missing="indicator"), lifetimes | {"entry": y // 2}, weights),
        (linear.CoxElasticNetCV(4, **folds), lifetimes, groups),
        (linear.BayesianRidge(), y, {}),
        (linear.PolynomialRegression([1, 2], [0.1, 1], **folds), y, {}),
        (linear.RBFRegression([0.1, 1], centers=6, **folds), both, {}),
    ]
    return {type(recipe[0]).__name__: recipe for recipe in recipes}


NAMES = list(_recipes())
VERSION_1_NAMES = sorted(path.stem for path in (HERE / "version1").glob("*.ff"))


def is_linear(model):
    return type(model).__module__.startswith("fastforest.linear")


def takes_gaps(model):
    return getattr(model, "missing", None) != "error"


def training(name):
    """The arguments of a specimen's fit."""
    model, y, options = _recipes()[name]
    return {"X": table(40, has_gaps=takes_gaps(model))[0], "y": y} | options


def fitted(name):
    with warnings.catch_warnings(action="ignore"):  # About rows that were in every bag.
        return _recipes()[name][0].fit(**training(name))


def answers(model, has_rows=True):
    """What a model says of new rows and of itself, by name. Some answers need its training rows."""
    X = table(12, is_new=True, has_gaps=takes_gaps(model))[0]
    found = {"predict": model.predict(X)}
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X)
        found["predict_proba"] = np.hstack(shares) if isinstance(shares, list) else shares
    if isinstance(model, linear.BayesianRidge):
        found["std"] = model.predict(X, return_std=True)[1]
    if not is_linear(model):
        found["importances"] = model.feature_importances_
    if not is_linear(model) and not hasattr(model, "members_"):
        found["apply"] = model.apply(X)
    if hasattr(model, "score_samples"):
        found["scores"] = model.decision_function(X)
    if hasattr(model, "causes_"):
        found["incidence"] = model.predict_cumulative_incidence(X)
    elif hasattr(model, "unique_times_"):
        found["survival"] = model.predict_survival_function(X)
    if hasattr(model, "oob_quantiles"):
        found["quantiles"] = model.predict(X, [0, 0.3, 1])
    if hasattr(model, "oob_quantiles") and has_rows:
        found["oob_quantiles"] = model.oob_quantiles([0, 0.3])
    if hasattr(model, "estimators_samples_"):
        found["last_bag"] = model.estimators_samples_[-1]
    if hasattr(model, "oob_score_"):
        found["oob_score"] = np.array(model.oob_score_)
    if hasattr(model, "effect_interval"):
        found["region"] = model.effect_interval(X)
        found["average"] = np.array(model.average_effect("overlap").interval)
    elif hasattr(model, "oob_score_") and not hasattr(model, "unique_times_"):
        with warnings.catch_warnings(action="ignore"):  # About sets that hold every class.
            region = (model.predict_set if hasattr(model, "classes_") else model.predict_interval)(X, 0.6)
        found["region"] = np.hstack(region) if isinstance(region, list) else region
    return found


def _variants():
    """Fit the models whose files hold something that no specimen's does."""
    X, y = table(40)
    forest = {"n_estimators": 16, "max_depth": 2, "oob_score": True, "n_jobs": 1, "random_state": 0}
    late = {"event": np.arange(40) % 4 != 2, "time": y + 1, "entry": y / 2}
    later, outcomes = table(60, is_new=True)
    deciding = ff.RandomForestClassifier(threshold=0.3, calibrated=True, **forest)
    causal = ff.CausalForest(40, treated="a", min_samples_leaf=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # About rows that were in every bag.
        return {
            "HonestForest": ff.RandomForestRegressor(honest=True, **forest).fit(X, y),
            "LateEntry": ff.RandomSurvivalForest(min_samples_leaf=2, **forest).fit(X, late),
            "Recalibrated": deciding.fit(X, y > 3).recalibrate(later, outcomes > 3),
            "NamedArms": causal.fit(X, y, np.where(np.arange(40) % 2, "a", "b")),
            "BalancedBags": ff.RandomForestClassifier(sampling="balanced", **forest).fit(X, y > 4),
            "WeightedBags": ff.RandomForestRegressor(sampling="weighted", **forest).fit(X, y, 1 + y),
        }


def _freeze(model, path, training_rows):
    if not path.exists():
        model.save(path, training_rows=training_rows)
        found = answers(model if training_rows else ff.load(path))
        expected = {key: value.tolist() for key, value in found.items()}
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    from tests.fastforest.storage import release_pickles

    folder = HERE / f"version{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, model in ({name: fitted(name) for name in NAMES} | _variants()).items():
        _freeze(model, folder / f"{name}.ff", training_rows=True)
    for name in "RandomForestRegressor", "RandomForestClassifier", "RandomSurvivalForest", "CausalForest":
        _freeze(fitted(name), folder / f"{name}WithoutRows.ff", training_rows=False)
    release_pickles.write(folder)
