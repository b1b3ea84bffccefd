"""The three families of forests. They differ only in their defaults and in how a column is cut."""

from dataclasses import dataclass
from typing import Any, ClassVar

from fastforest._estimators.base import SHARED_PARAMETERS
from fastforest._estimators.forest_tasks import ForestClassifier, ForestRegressor
from fastforest._estimators.single import COLUMN_PARAMETERS


def _documented(summary: str, column_parameters: str = COLUMN_PARAMETERS) -> str:
    return f"""{summary}

    Parameters
    ----------
    n_estimators : int or "auto"
        "auto" adds 50 trees at a time, up to 2,000, until the seed accounts for at most 0.5% of the
        squared error.
    bootstrap : bool
        Whether each tree gets its own bag of rows.
    max_samples : int, float or None
        The draws for each bag, or their share of the rows. None is all, or 63.2% with `replace=False`.
    replace : bool
        Whether a row can be drawn twice.
    sampling : "uniform", "weighted", "balanced" or dict, default="uniform"
        How a bag is drawn. "uniform": evenly, and weights multiply the counts. "weighted": sample and class
        weights are the chances of being drawn, as in scikit-learn. "balanced": the rarest class's number of
        rows from each class. A dict gives each class its draws, or as a float their share of its own rows.
        With those two, an integer `max_samples` is the total of the draws, and a float multiplies them.
    oob_score : bool, scorer, scorer's name or function of (y_true, y_pred), default=False
        Score each row by the trees that never saw it: accuracy or R² if True. A scorer, such as "roc_auc",
        gets probabilities if it needs them, and the weights given to `fit`. A function gets labels, and
        the weights if it has a `sample_weight` argument.
    voting : "soft" or "hard"
        For classifiers: the mean of the trees' class shares, or one vote a tree.
    warm_start : bool
        Keep the trees of the last fit, and add to them.
    n_jobs : int or None
        As in joblib. It never changes a result.
    verbose : int
        1 shows a progress bar.
{column_parameters}{SHARED_PARAMETERS}
    Attributes
    ----------
    estimators_, estimators_samples_, n_estimators_, feature_importances_, categories_, max_features_
    n_outputs_, n_features_in_, feature_names_in_
    classes_, n_classes_ : for classifiers.
    oob_score_, and oob_decision_function_ or oob_prediction_ : with `oob_score`.
"""


@dataclass(repr=False, eq=False, kw_only=True)
class BaggedTreesClassifier(ForestClassifier):
    __doc__ = _documented("Classification trees on bags of rows, each split the best of all columns.", "")
    max_features: ClassVar[None] = None
    count_constant_features: ClassVar[bool] = False


@dataclass(repr=False, eq=False, kw_only=True)
class BaggedTreesRegressor(ForestRegressor):
    __doc__ = _documented("Regression trees on bags of rows, each split the best of all columns.", "")
    min_samples_split: int | float = 5
    max_features: ClassVar[None] = None
    count_constant_features: ClassVar[bool] = False


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(ForestClassifier):
    __doc__ = _documented("Classification trees on bags of rows, each split the best of a few drawn columns.")
    max_features: Any = "sqrt"
    count_constant_features: bool = False


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(ForestRegressor):
    __doc__ = _documented("Regression trees on bags of rows, each split the best of a few drawn columns.")
    min_samples_split: int | float = 5
    max_features: Any = 1 / 3
    count_constant_features: bool = False


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesClassifier(ForestClassifier):
    __doc__ = _documented("Classification trees whose splits are the best of one random cut a drawn column.")
    bootstrap: bool = False
    max_features: Any = "sqrt"
    count_constant_features: bool = False
    splitter: ClassVar[str] = "random"


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesRegressor(ForestRegressor):
    __doc__ = _documented("Regression trees whose splits are the best of one random cut a drawn column.")
    bootstrap: bool = False
    max_features: Any = 1.0
    count_constant_features: bool = False
    splitter: ClassVar[str] = "random"
