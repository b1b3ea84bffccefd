"""The three families of forests. They differ only in their defaults and in how a column is cut."""

from typing import Any, ClassVar

from fastforest._estimators.forest import ColumnDraws
from fastforest._estimators.forest_tasks import ForestClassifier, ForestRegressor
from fastforest._plumbing.parameters import with_parameters


@with_parameters
class BaggedTreesClassifier(ForestClassifier):
    """Classification trees on bags of rows, each split the best of all columns."""

    max_features: ClassVar[None] = None
    count_constant_features: ClassVar[bool] = False
    feature_weights: ClassVar[None] = None
    always_features: ClassVar[None] = None


@with_parameters
class BaggedTreesRegressor(ForestRegressor):
    """Regression trees on bags of rows, each split the best of all columns."""

    min_samples_split: int | float = 5
    max_features: ClassVar[None] = None
    count_constant_features: ClassVar[bool] = False
    feature_weights: ClassVar[None] = None
    always_features: ClassVar[None] = None


@with_parameters
class RandomForestClassifier(ColumnDraws, ForestClassifier):
    """Classification trees on bags of rows, each split the best of a few drawn columns."""


@with_parameters
class RandomForestRegressor(ColumnDraws, ForestRegressor):
    """Regression trees on bags of rows, each split the best of a few drawn columns."""

    min_samples_split: int | float = 5
    max_features: Any = "third_or_10"


@with_parameters
class ExtraTreesClassifier(ColumnDraws, ForestClassifier):
    """Classification trees whose splits are the best of one random cut a drawn column."""

    bootstrap: bool = False
    splitter: ClassVar[str] = "random"


@with_parameters
class ExtraTreesRegressor(ColumnDraws, ForestRegressor):
    """Regression trees whose splits are the best of one random cut a drawn column."""

    bootstrap: bool = False
    max_features: Any = 1.0
    splitter: ClassVar[str] = "random"
