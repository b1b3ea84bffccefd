"""The fitted state of the linear estimators."""

from typing import Any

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
from fastforest._storage.columns import SCHEMA_ATTRIBUTES, describe_columns, restore_columns

# The axes: "targets" is absent if y was a vector. "design" has one place for each number column and each
# level, and "terms" one for each coefficient. Only basis models have other terms than the design's.
_COEFFICIENTS = {"intercept": Field("intercept_", "*targets"), "coef": Field("coef_", "*targets terms")}
_ALPHA = {"alpha": Field("alpha_", kinds="fi")}
_RIDGE = _COEFFICIENTS | _ALPHA | {"degrees_of_freedom": Field("degrees_of_freedom_", may_be_none=True)}
_DESCENT = _COEFFICIENTS | _ALPHA
_DESCENT |= {"dual_gap": Field("dual_gap_", "*targets"), "n_iter": Field("n_iter_", "*targets", "i")}
_ERRORS = {
    "cv_mean": Field("cv_mean_", "*candidates"),
    "cv_stderr": Field("cv_stderr_", "*candidates"),
    "train_mean": Field("train_mean_", "*candidates"),
}
_SEARCH = _ERRORS | {"alphas": Field("alphas_", "*candidates")}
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
        "coef_stderr": Field("coef_stderr_", "*targets terms", may_be_none=True),
        "intercept_stderr": Field("intercept_stderr_", "*targets", may_be_none=True),
    },
    "Ridge": _RIDGE,
    "RidgeCV": _RIDGE | _SEARCH,
    "Lasso": _DESCENT,
    "ElasticNet": _DESCENT,
    "LassoCV": _DESCENT | _SEARCH,
    "ElasticNetCV": _DESCENT | _SEARCH | {"l1_ratio": Field("l1_ratio_")},
    "BayesianRidge": _RIDGE
    | {
        "noise_variance": Field("noise_variance_"),
        "prior_variance": Field("prior_variance_"),
        "log_evidence": Field("log_evidence_"),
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


def attributes(estimator: Any, kind: str) -> set[str]:
    """Those of an estimator that its fitted state stands for."""
    return {*SCHEMA_ATTRIBUTES, "_flat_target", *(field.attribute for field in FIELDS[kind].values())}


def describe(estimator: Any, kind: str) -> dict[str, Any]:
    return {
        "columns": describe_columns(estimator._schema),
        "flat_target": bool(estimator._flat_target),
        "attributes": describe_fields(estimator, FIELDS[kind]),
    }


def check(estimator: Any, kind: str) -> None:
    """What a file must pass. No kernel sees these arrays, so a pickle keeps any that a user has set."""
    section, schema = describe_fields(estimator, FIELDS[kind]), estimator._schema
    axes: dict[str, tuple[int, ...]] = {"design": (_design_width(schema),)}
    if "basis_coef" not in FIELDS[kind]:
        axes["terms"] = axes["design"]
    check_fields(section, FIELDS[kind], axes)
    n_axes = 0 if estimator._flat_target else 1
    require(len(axes["*targets"]) == n_axes and 0 not in axes["*targets"], "'intercept' has the wrong shape")
    require(estimator._flat_target or estimator._takes_several_targets, f"{kind} has only one target")
    if "powers" in section:
        powers = section["powers"]
        require(((powers >= 0) & (powers <= section["degree"])).all(), "'powers' is out of range")


def _design_width(schema: Schema) -> int:
    return schema.n_columns + sum(len(levels) - 1 for levels in schema.levels.values())


def restore(estimator: Any, kind: str, fitted: dict[str, Any]) -> None:
    record_schema(estimator, restore_columns(entry(fitted, "columns", dict)))
    estimator._flat_target = entry(fitted, "flat_target", bool)
    restore_fields(estimator, entry(fitted, "attributes", dict), FIELDS[kind])
