"""The fitted state of the linear estimators."""

import copy
from typing import Any

import numpy as np

from fastforest._catalogue import KINDS
from fastforest._intake import Schema, record_schema
from fastforest._storage.checks import (
    Field,
    Fields,
    check_fields,
    describe_fields,
    entry,
    require,
    restore_fields,
)
from fastforest._storage.columns import SCHEMA_ATTRIBUTES, describe_columns, restore_classes, restore_columns

# The axes: "targets" is absent if y was a vector. "design" has one place for each number column, level
# and marked column, and "terms" one for each coefficient. Only basis models have other terms than the
# design's. Fields that are new in version 2 may be absent.
_GAPS = {
    "fills": Field("_fills", "columns", may_be_absent=True),
    "marked": Field("_marked", "marked", "i", may_be_absent=True),
}
_COEFFICIENTS = _GAPS | {
    "intercept": Field("intercept_", "*targets"),
    "coef": Field("coef_", "*targets terms"),
    "feature_importances": Field("feature_importances_", "columns", may_be_absent=True),
}
_ALPHA = {"alpha": Field("alpha_", kinds="fi")}
_RIDGE = _COEFFICIENTS | _ALPHA | {"degrees_of_freedom": Field("degrees_of_freedom_", may_be_none=True)}
_RIDGE_BY_TARGET = _COEFFICIENTS | {
    "alpha": Field("alpha_", "*penalties", "fi"),
    "degrees_of_freedom": Field("degrees_of_freedom_", "*penalties", may_be_none=True),
}
_DESCENT = _COEFFICIENTS | _ALPHA
_DESCENT |= {"dual_gap": Field("dual_gap_", "*targets"), "n_iter": Field("n_iter_", "*targets", "i")}
_ERRORS = {
    "cv_mean": Field("cv_mean_", "*candidates"),
    "cv_stderr": Field("cv_stderr_", "*candidates"),
    "train_mean": Field("train_mean_", "*candidates"),
}
_SEARCH = _ERRORS | {"alphas": Field("alphas_", "*candidates")}
_DESCENT_CV = _DESCENT | _SEARCH | {"mse_path": Field("mse_path_", "*candidates folds", may_be_absent=True)}
_LIKELIHOOD = _COEFFICIENTS | _ALPHA | {"dual_gap": Field("dual_gap_"), "n_iter": Field("n_iter_", kinds="i")}
_LIKELIHOOD_CV = _LIKELIHOOD | _SEARCH
_LIKELIHOOD_CV |= {
    "l1_ratio": Field("l1_ratio_"),
    "loss_path": Field("loss_path_", "*candidates folds"),
    "best_score": Field("best_score_"),
}
_BASELINE = {
    "times": Field("unique_times_", "times"),
    "is_event_time": Field("is_event_time_", "times", "b"),
    "log_baseline": Field("_log_baseline", "event_times"),
}
_BASIS = _RIDGE | {key: field._replace(may_be_absent=True) for key, field in _ERRORS.items()}
_BASIS |= {
    "alphas": Field("alphas_", "alphas", may_be_absent=True),
    "basis_coef": Field("_feature_coef", "*targets terms"),
    "basis_intercept": Field("_feature_intercept", "*targets"),
}
FIELDS: dict[str, Fields] = {
    "LinearRegression": _COEFFICIENTS
    | {
        "rank": Field("rank_", kinds="i", may_be_none=True),
        "singular": Field("singular_", "singular", may_be_none=True, may_be_absent=True),
        "coef_stderr": Field("coef_stderr_", "*targets terms", may_be_none=True),
        "intercept_stderr": Field("intercept_stderr_", "*targets", may_be_none=True),
    },
    "Ridge": _RIDGE_BY_TARGET | {"n_iter": Field("n_iter_", "solves", "i", may_be_absent=True)},
    "RidgeCV": _RIDGE_BY_TARGET
    | _SEARCH
    | {
        "best_score": Field("best_score_", "*penalties", may_be_absent=True),
        "cv_results": Field("cv_results_", "rows *targets *candidates", may_be_absent=True),
    },
    "Lasso": _DESCENT,
    "ElasticNet": _DESCENT,
    "LassoCV": _DESCENT_CV,
    "ElasticNetCV": _DESCENT_CV | {"l1_ratio": Field("l1_ratio_")},
    "LogisticElasticNet": _LIKELIHOOD,
    "LogisticElasticNetCV": _LIKELIHOOD_CV,
    "PoissonElasticNet": _LIKELIHOOD,
    "PoissonElasticNetCV": _LIKELIHOOD_CV,
    "CoxElasticNet": _LIKELIHOOD | _BASELINE,
    "CoxElasticNetCV": _LIKELIHOOD_CV | _BASELINE,
    "BayesianRidge": _RIDGE
    | {
        "noise_variance": Field("noise_variance_"),
        "prior_variance": Field("prior_variance_"),
        "log_evidence": Field("log_evidence_"),
        "n_iter": Field("n_iter_", kinds="i", may_be_absent=True),
        "scores": Field("scores_", "steps", may_be_absent=True),
        "means": Field("_means", "design"),
        "units": Field("_units", "design"),
        "axes": Field("_axes", "design rank"),
        "axis_variances": Field("_axis_variances", "rank"),
        "mean_variance": Field("_mean_variance"),
    },
    "PolynomialRegression": _BASIS
    | {
        "degree": Field("degree_", kinds="i"),
        "degrees": Field("degrees_", "degrees", "i", may_be_absent=True),
        "powers": Field("powers_", "terms design", "i"),
        "origin": Field("_origin", "design"),
    },
    "RBFRegression": _BASIS
    | {
        "gamma": Field("gamma_"),
        "gammas": Field("gammas_", "gammas", may_be_absent=True),
        "centers": Field("centers_", "terms design"),
        "units": Field("_units", "design"),
        "center_seed": Field("_seed", kinds="i"),
    },
}

_LONG_LIST = 100  # Levels. Leaving any out changes the length of `coef_`, so a shorter list stays.


def attributes(estimator: Any, kind: str) -> set[str]:
    """The attributes of an estimator that its fitted state stands for."""
    derived = "_factors", "_terms"  # From a polynomial's powers.
    return {
        *SCHEMA_ATTRIBUTES,
        "_flat_target",
        "classes_",
        *derived,
        *(field.attribute for field in FIELDS[kind].values()),
    }


def _has_classes(kind: str) -> bool:
    return not KINDS[kind].task.is_numeric


def shareable(estimator: Any, kind: str) -> Any:
    """A copy without each row's validation errors, or a long list of levels whose coefficients are 0."""
    twin = copy.copy(estimator)
    vars(twin).pop("cv_results_", None)
    by_term = {key for key, field in FIELDS[kind].items() if {"terms", "design"} & set(field.axes.split())}
    if by_term == {"coef"} and any(len(levels) >= _LONG_LIST for levels in twin._schema.levels.values()):
        _withhold_levels(twin)
    return twin


def _withhold_levels(estimator: Any) -> None:
    from fastforest._model.withholding import keep_levels, with_lookalikes  # These bring the trees' kernels.

    schema, coef, sources = estimator._schema, estimator.coef_, estimator._encoding.sources
    is_kept, needed = np.ones(len(sources), bool), {}
    for column, levels in schema.levels.items():
        terms = np.flatnonzero(sources == column)[: len(levels)]  # The indicator of NaN comes later.
        is_needed = with_lookalikes(levels, np.count_nonzero(np.atleast_2d(coef)[:, terms], axis=0) > 0)
        if np.count_nonzero(~is_needed) >= _LONG_LIST:
            is_kept[terms] = needed[column] = is_needed
    if needed:
        estimator._schema, estimator.coef_ = keep_levels(schema, needed), coef[..., is_kept]


def check_has_rows(estimator: Any) -> None:
    """A linear model needs no rows for any call, so it is saved with those that it has."""


def describe(estimator: Any, kind: str) -> dict[str, Any]:
    classes = {"classes": [estimator.classes_]} if _has_classes(kind) else {}
    return classes | {
        "columns": describe_columns(estimator._schema),
        "flat_target": bool(estimator._flat_target),
        "attributes": describe_fields(estimator, FIELDS[kind]),
    }


def check(estimator: Any, kind: str) -> None:
    """What a file must pass. No kernel sees these arrays, so a pickle keeps any that a user has set."""
    section, schema = describe_fields(estimator, FIELDS[kind]), estimator._schema
    axes: dict[str, tuple[int, ...]] = {"columns": (schema.n_columns,)}
    axes["design"] = (_design_width(schema) + np.size(section.get("marked", ())),)
    if "basis_coef" not in FIELDS[kind]:
        axes["terms"] = axes["design"]
    check_fields(section, FIELDS[kind], axes)
    targets = axes["*targets"]
    if _has_classes(kind):
        n_classes = len(estimator.classes_)
        fits = n_classes > 1 and targets == (1 if n_classes == 2 else n_classes,)
    else:
        fits = len(targets) == (0 if estimator._flat_target else 1) and 0 not in targets
    require(fits, "'intercept' has the wrong shape")
    require(axes.get("*penalties", ()) in ((), targets), "'alpha' has the wrong shape")
    require(("fills" in section) == ("marked" in section), "'fills' and 'marked' do not come together")
    if "fills" in section:
        _check_gaps(section["fills"], section["marked"], schema)
    require(estimator._flat_target or estimator._takes_several_targets, f"{kind} has only one target")
    if "log_baseline" in section:
        _check_baseline(section["times"], section["is_event_time"], section["log_baseline"])
        require(np.isfinite(np.append(section["coef"], section["intercept"])).all(), "'coef' is not finite")
    if "powers" in section:
        powers = section["powers"]
        require(((powers >= 0) & (powers <= section["degree"])).all(), "'powers' is out of range")


def _check_gaps(fills: np.ndarray, marked: np.ndarray, schema: Schema) -> None:
    require(np.isfinite(fills).all() and (fills[list(schema.levels)] == -1).all(), "'fills' is out of range")
    require(((marked >= 0) & (marked < schema.n_columns)).all(), "'marked' is out of range")


def _check_baseline(times: np.ndarray, is_event_time: np.ndarray, log_baseline: np.ndarray) -> None:
    require(np.count_nonzero(is_event_time) == len(log_baseline) > 0, "'log_baseline' has the wrong shape")
    require(times[0] >= 0 and np.isfinite(times).all(), "'times' is out of range")
    require((np.diff(times) > 0).all(), "'times' does not ascend")
    ascends = (
        log_baseline[1:] >= log_baseline[:-1]
    ).all()  # It is minus infinity until an event with weight.
    require(ascends and np.isfinite(log_baseline[-1]), "'log_baseline' is out of range")


def _design_width(schema: Schema) -> int:
    return schema.n_columns + sum(len(levels) - 1 for levels in schema.levels.values())


def restore(estimator: Any, kind: str, fitted: dict[str, Any]) -> None:
    record_schema(estimator, restore_columns(entry(fitted, "columns", dict)))
    estimator._flat_target = entry(fitted, "flat_target", bool)
    if _has_classes(kind):
        classes = restore_classes(entry(fitted, "classes", list))
        require(len(classes) == 1, f"{kind} has only one target")
        estimator.classes_ = classes[0]
    restore_fields(estimator, entry(fitted, "attributes", dict), FIELDS[kind])
