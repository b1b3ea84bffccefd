"""Exact decision trees, random forests and extra trees, as scikit-learn estimators."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from fastforest._catalogue import KINDS
from fastforest._plumbing.forks import watch_forks

if TYPE_CHECKING:
    from fastforest import inspection, linear, plot  # noqa: F401
    from fastforest._auto.estimators import AutoForestClassifier, AutoForestRegressor
    from fastforest._causal.estimator import CausalForest
    from fastforest._dataset.dataset import Dataset
    from fastforest._estimators.competing_risks import CompetingRisksForest, CompetingRisksTree
    from fastforest._estimators.families import (
        BaggedTreesClassifier,
        BaggedTreesRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from fastforest._estimators.isolation import IsolationForest
    from fastforest._estimators.merging import merge
    from fastforest._estimators.pruned import PrunedTreeClassifier, PrunedTreeRegressor
    from fastforest._estimators.quantiles import RandomForestQuantileRegressor
    from fastforest._estimators.single import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    )
    from fastforest._estimators.survival import ExtraSurvivalTrees, RandomSurvivalForest, SurvivalTree
    from fastforest._report.call import report
    from fastforest._storage.model_file import load

__version__ = "0.3.0"
__all__ = [
    "AutoForestClassifier",
    "AutoForestRegressor",
    "BaggedTreesClassifier",
    "BaggedTreesRegressor",
    "CausalForest",
    "CompetingRisksForest",
    "CompetingRisksTree",
    "Dataset",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraSurvivalTrees",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "IsolationForest",
    "PrunedTreeClassifier",
    "PrunedTreeRegressor",
    "RandomForestClassifier",
    "RandomForestQuantileRegressor",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "SurvivalTree",
    "load",
    "merge",
    "report",
]

# In a clone, kernels/ and bench/ lie beside this folder.
if not os.path.isdir(os.path.join(__path__[0], "kernels")):
    __path__.append(os.path.dirname(__path__[0]))

watch_forks()

# Names are imported when first used, so that the command line starts at once.
_HOMES = {name: kind.module for name, kind in KINDS.items() if kind.shape != "linear"}
_HOMES |= {"Dataset": "_dataset.dataset", "merge": "_estimators.merging", "load": "_storage.model_file"}
_HOMES["report"] = "_report.call"
_SUBPACKAGES = ("inspection", "linear", "plot")


def _import_name(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"fastforest.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastforest' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"fastforest.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # A type checker that saw this would accept any name.
    __getattr__ = _import_name


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
