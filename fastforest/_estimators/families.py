"""The three families of forests. They differ only in their defaults and in how a column is cut."""

from dataclasses import dataclass
from typing import Any, ClassVar

from fastforest._estimators.docstrings import documented
from fastforest._estimators.forest_tasks import ForestClassifier, ForestRegressor


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class BaggedTreesClassifier(ForestClassifier):
    """Classification trees on bags of rows, each split the best of all columns."""

    max_features: ClassVar[None] = None
    count_constant_features: ClassVar[bool] = False
    feature_weights: ClassVar[None] = None
    always_features: ClassVar[None] = None


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class BaggedTreesRegressor(ForestRegressor):
    """Regression trees on bags of rows, each split the best of all columns."""

    min_samples_split: int | float = 5
    max_features: ClassVar[None] = None
    count_constant_features: ClassVar[bool] = False
    feature_weights: ClassVar[None] = None
    always_features: ClassVar[None] = None


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(ForestClassifier):
    """Classification trees on bags of rows, each split the best of a few drawn columns."""

    max_features: Any = "sqrt"
    count_constant_features: bool = False
    feature_weights: Any = None
    always_features: Any = None


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(ForestRegressor):
    """Regression trees on bags of rows, each split the best of a few drawn columns."""

    min_samples_split: int | float = 5
    max_features: Any = "third_or_10"
    count_constant_features: bool = False
    feature_weights: Any = None
    always_features: Any = None


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesClassifier(ForestClassifier):
    """Classification trees whose splits are the best of one random cut a drawn column."""

    bootstrap: bool = False
    max_features: Any = "sqrt"
    count_constant_features: bool = False
    feature_weights: Any = None
    always_features: Any = None
    splitter: ClassVar[str] = "random"


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesRegressor(ForestRegressor):
    """Regression trees whose splits are the best of one random cut a drawn column."""

    bootstrap: bool = False
    max_features: Any = 1.0
    count_constant_features: bool = False
    feature_weights: Any = None
    always_features: Any = None
    splitter: ClassVar[str] = "random"
