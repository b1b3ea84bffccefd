"""Least squares, ridge, lasso, logistic, Poisson, Cox and basis regression, as scikit-learn estimators."""

from fastforest.linear._bayesian import BayesianRidge
from fastforest.linear._cox import CoxElasticNet, CoxElasticNetCV, cox_path
from fastforest.linear._lasso import ElasticNet, Lasso, lasso_path
from fastforest.linear._lasso_cv import ElasticNetCV, LassoCV
from fastforest.linear._logistic import LogisticElasticNet, LogisticElasticNetCV, logistic_path
from fastforest.linear._paths import CoefficientPath
from fastforest.linear._poisson import PoissonElasticNet, PoissonElasticNetCV, poisson_path
from fastforest.linear._polynomial import PolynomialRegression
from fastforest.linear._rbf import RBFRegression
from fastforest.linear._ridge import LinearRegression, Ridge, RidgeCV, ridge_path

__all__ = [
    "BayesianRidge",
    "CoefficientPath",
    "CoxElasticNet",
    "CoxElasticNetCV",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticElasticNet",
    "LogisticElasticNetCV",
    "PoissonElasticNet",
    "PoissonElasticNetCV",
    "PolynomialRegression",
    "RBFRegression",
    "Ridge",
    "RidgeCV",
    "cox_path",
    "lasso_path",
    "logistic_path",
    "poisson_path",
    "ridge_path",
]
