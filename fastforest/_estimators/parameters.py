"""The help and the check of each parameter of trees and forests. Their classes give the defaults."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastforest._fit.settings import UNLIMITED, is_integer
from fastforest._plumbing.memory import SIZE_WORDS, read_size
from fastforest._plumbing.parameters import Check, Description, describe
from fastforest.kernels.criteria import for_task

Rule = tuple[str, Callable[[Any], bool]]


def _integer(least: int) -> Rule:
    return f"an integer of at least {least}", lambda value: is_integer(value) and value >= least


def _number(most: float = math.inf) -> Rule:
    words = "a number of at least 0" if most == math.inf else f"a number from 0 to {most}"
    return (
        words,
        lambda value: isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= most,
    )


def _share(most: float = 1.0) -> Rule:
    words = "a float above 0" + (f" and at most {most}" if most == 1 else "")
    return (
        words,
        lambda value: (
            isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= most
        ),
    )


def _one_of(*options: str) -> Rule:
    return ", ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options


_NONE: Rule = "None", lambda value: value is None
_BOOLEAN: Rule = "True, False", lambda value: isinstance(value, bool | np.bool_)
_DICTS: Rule = (
    "a dict or a list of dicts",
    lambda value: all(isinstance(item, Mapping) for item in (value if isinstance(value, list) else [value])),
)
_CLASS_DRAWS: Rule = (
    "a dict that gives each class an integer of at least 1 or a float above 0",
    lambda value: (
        isinstance(value, Mapping)
        and all(_integer(1)[1](draws) or _share(UNLIMITED)[1](draws) for draws in value.values())
    ),
)


def _either(*rules: Rule) -> Check:
    def check(value: Any, subject: str) -> None:
        if not any(holds(value) for _, holds in rules):
            raise ValueError(f"{subject} is {value!r}. It may be: {'; '.join(words for words, _ in rules)}.")

    return check


def describe_criterion(task: str, kind: str, meaning: str) -> tuple:
    """Describe `criterion` for a task, whose criteria are looked up at each check."""

    def check(value: Any, subject: str) -> None:
        _either(_one_of(*(name for criterion in for_task(task) for name in criterion.names)))(value, subject)

    return kind, meaning, check


DESCRIPTIONS = describe(
    n_estimators=(
        'int or "auto"',
        'The number of trees. "auto" adds 50 at a time, up to 2,000, until the seed accounts for at most '
        "0.5% of the squared error.",
        _either(_integer(1), _one_of("auto")),
    ),
    criterion=describe_criterion(
        "regression", '"squared_error", "poisson" or "absolute_error"', "The impurity that splits reduce."
    ),
    splitter=(
        '"best" or "random"',
        "Whether each drawn column offers its best cut, or one at random.",
        _either(_one_of("best", "random")),
    ),
    max_features=(
        'int, float, "sqrt", "log2", "third_or_10" or None',
        'How many columns each node draws. A float is a share of them, and None is all. "third_or_10" is a '
        "third of them, but at least 10.",
        _either(_integer(1), _share(), _one_of("sqrt", "log2", "third_or_10"), _NONE),
    ),
    count_constant_features=(
        "bool",
        "Whether columns that do not vary in the node count toward `max_features`, as in scikit-learn.",
        _either(_BOOLEAN),
    ),
    feature_weights=(
        "array, dict by column, or None",
        "A column's chance of being drawn is in proportion to its weight. One that a dict leaves out has 1.",
    ),
    always_features=(
        "names, indices, a mask or None",
        "Columns that every node tries, besides the `max_features` that it draws from the others.",
    ),
    max_depth=(
        "int or None",
        "The most splits between the root and a leaf. None is no limit.",
        _either(_integer(1), _NONE),
    ),
    min_samples_split=(
        "int or float",
        "The fewest distinct rows in a node that is split. A float is a share of the table.",
        _either(_integer(2), _share()),
    ),
    min_samples_leaf=(
        'int, float or "auto"',
        'The fewest distinct rows in a leaf. A float is a share of the table. "auto" is what outer quantiles '
        "need: 3, or up to 8 with two columns and 32 with one.",
        _either(_integer(1), _share(), _one_of("auto")),
    ),
    min_weight_fraction_leaf=(
        "float",
        "The least share of the tree's weight in a leaf.",
        _either(_number(0.5)),
    ),
    max_leaf_nodes=(
        "int or None",
        "The most leaves in a tree. If it is given, the split with the highest gain is always made next.",
        _either(_integer(2), _NONE),
    ),
    min_impurity_decrease=(
        "float",
        "The least fall in impurity for which a node is split, times the node's share of the tree's weight.",
        _either(_number()),
    ),
    ccp_alpha=(
        "float",
        "Cost-complexity pruning: the impurity that each further leaf must remove.",
        _either(_number()),
    ),
    monotonic_cst=(
        "array of -1, 0 and 1, dict by column name, or None",
        "The way in which the prediction, or the second class's probability, must move with each column. A "
        "category takes a constraint only if it is ordered.",
    ),
    categorical_features=(
        '"auto", None, or names, indices or a mask',
        'The columns that are categories. "auto" takes the string and category columns of a data frame. An '
        "ordered category splits in its declared order, and any other into two sets of levels.",
    ),
    categorical_splits=(
        '"shrunk" or "exact"',
        'How an unordered category of more than 8 levels is split. "exact" takes the best set of levels on '
        'the node\'s rows, which overfits where levels have few rows. "shrunk" pulls the mean of each level '
        "toward the node's, and passes over a column whose levels have few rows and differ only by chance.",
        _either(_one_of("shrunk", "exact")),
    ),
    class_weight=(
        'dict, list of dicts, "balanced" or None',
        'Multiplies the weights of each class\'s rows. "balanced" gives all classes the same total. Forests '
        'also take "balanced_subsample", which balances each bag exactly. Bags are drawn by these '
        "weights, which raises the recall of a rare class.",
        _either(_one_of("balanced"), _DICTS, _NONE),
    ),
    bootstrap=("bool", "Whether each tree gets its own bag of rows.", _either(_BOOLEAN)),
    max_samples=(
        "int, float or None",
        "The draws for each bag, or their share of the rows. None is all, or 63.2% with `replace=False`; "
        "and fewer where the weights are very uneven.",
        _either(_integer(1), _share(UNLIMITED), _NONE),
    ),
    replace=("bool", "Whether a row can be drawn twice.", _either(_BOOLEAN)),
    sampling=(
        '"uniform" or "weighted"',
        'How a bag is drawn. With "weighted", the weights are the chances of being drawn, up to a cap that '
        'leaves every row out of some bags. With "uniform", rows are drawn evenly and weights multiply the '
        "counts.",
        _either(_one_of("uniform", "weighted", "balanced"), _CLASS_DRAWS),
    ),
    honest=(
        "bool",
        "Whether one part of each bag chooses the splits, and the other alone fills the leaves. The limits "
        "on a node's size then count the first part.",
        _either(_BOOLEAN),
    ),
    honest_fraction=(
        "float",
        "The fraction of an honest tree's rows, or groups, that choose its splits.",
        _either(("a float above 0 and below 1", lambda value: _share()[1](value) and value < 1)),
    ),
    oob_score=(
        "bool, scorer, scorer's name or function of (y_true, y_pred)",
        "Score each row by the trees that never saw it. True gives the accuracy or R². A scorer, such as "
        '"roc_auc", gets probabilities if it needs them, and the weights given to `fit`. A function gets '
        "probabilities if it is one of scikit-learn's for them, such as `log_loss`, or has an argument "
        "`y_score` or `y_proba`, and otherwise labels. It gets the weights if it has `sample_weight`.",
        _either(
            _BOOLEAN,
            ("a scorer's name", lambda value: isinstance(value, str)),
            ("a scorer, or a function of (y_true, y_pred)", callable),
        ),
    ),
    voting=(
        '"soft" or "hard"',
        "Whether to average the trees' probabilities, or give each tree one vote.",
        _either(_one_of("soft", "hard")),
    ),
    calibrated=(
        "bool",
        "Whether probabilities, and so `predict` and every score, are calibrated. With bags, the fit then "
        "predicts out of bag as for `oob_score`; without, call `recalibrate`. It changes with no refit.",
        _either(_BOOLEAN),
    ),
    threshold=(
        "float or None",
        "Of two classes, predict `classes_[1]` where its probability is at least this. None predicts the "
        "likeliest class. It changes with no refit.",
        _either(_number(1), _NONE),
    ),
    cv=(
        "int, splitter, or list of (train, validation) pairs",
        "A number of folds is shuffled by `random_state`, stratified for classes, and keeps `groups` whole. "
        "One pair is a validation set. The tree that is kept is always grown on all the rows.",
    ),
    rule=(
        '"min" or "1se"',
        "Keep the smallest subtree with the least error, or with an error within one standard error of that.",
    ),
    prune_on=(
        '"impurity" or "misclassification"',
        "What the sequence of subtrees trades against size: the criterion, or the training error.",
    ),
    warm_start=("bool", "Keep the trees of the last fit, and add to them.", _either(_BOOLEAN)),
    n_jobs=(
        "int or None",
        "How many cores to use: None is one, and -1 all. It never changes a result.",
        _either(("an integer other than 0", lambda value: is_integer(value) and value != 0), _NONE),
    ),
    memory_limit=(
        "int, str or None",
        'The most memory that a fit may use: bytes, or text such as "4GB". It covers all but X, the fitted '
        "model and the system's file cache. What does not fit goes to scratch files, and the model is the "
        "same. With None, a fit on a `Dataset` keeps to half of the machine's memory.",
        _either((SIZE_WORDS, lambda value: read_size(value) is not None), _NONE),
    ),
    verbose=("int", "Above 0, show a progress bar.", _either(_integer(0), _BOOLEAN)),
    random_state=(
        "int, RandomState or None",
        "Seeds every draw. An integer makes the fit repeatable.",
        _either(
            ("an integer from 0 to 2**32 - 1", lambda value: is_integer(value) and 0 <= value < 2**32),
            ("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState)),
            _NONE,
        ),
    ),
    feature_importances_=("ndarray", "Each column's share of the fall in impurity."),
    categories_=("dict", "The levels of each category column, by its name."),
    max_features_=("int", "The number of columns that each node draws."),
    n_outputs_=("int", "The number of targets."),
    n_features_in_=("int", "The number of columns in training."),
    feature_names_in_=("ndarray", "Their names, if those were all strings."),
)
FOREST_CLASS_WEIGHT = DESCRIPTIONS["class_weight"]._replace(
    check=_either(_one_of("balanced", "balanced_subsample"), _DICTS, _NONE)
)
TREES_IN_MEMORY = DESCRIPTIONS["memory_limit"]._replace(
    meaning='The most memory that a fit may use: bytes, or text such as "4GB". Each tree must fit in it.'
)
OOB_PREDICTIONS = (
    "ndarray",
    "With `oob_score`: each training row's prediction by the trees that never saw it.",
)
ISOLATION_DESCRIPTIONS = describe(
    n_estimators=("int", "The number of trees.", _either(_integer(1))),
    max_samples=(
        'int, float or "auto"',
        'The rows that each tree draws, or their fraction of the table. "auto" is at most 256.',
        _either(_integer(1), _share(), _one_of("auto")),
    ),
    contamination=(
        'float or "auto"',
        'The fraction of the training rows that `predict` is to call outliers. With "auto", an outlier is '
        "any row that scores below -0.5.",
        _either(("a float above 0 and at most 0.5", _share(0.5)[1]), _one_of("auto")),
    ),
    max_features=(
        "int or float",
        "The columns that each tree draws, or their fraction of all.",
        _either(_integer(1), _share()),
    ),
    bootstrap=("bool", "Whether a tree can draw a row twice.", _either(_BOOLEAN)),
    feature_importances_=("ndarray", "Each column's part in how the paths' lengths vary. They sum to 1."),
    max_features_=("int", "The number of columns that each tree drew."),
    max_samples_=("int", "The number of rows that each tree drew."),
    offset_=("float", "The score below which a row is an outlier."),
    estimators_=("list", "The trees, as fitted estimators that predict a path's length."),
    estimators_features_=("list of ndarray", "The columns that each tree drew."),
    estimators_samples_=("list of ndarray", "The rows that each tree drew."),
)
CAUSAL_DESCRIPTIONS = describe(
    treated=(
        "str, number, bool or None",
        "Which of a treatment's two values is the treated one. None takes the larger number, True, or the "
        'later level of an ordered category. Of two texts it needs a usual word, such as "control".',
        _either(("a text or a number", lambda value: isinstance(value, str | Real)), _BOOLEAN, _NONE),
    ),
    n_estimators=(
        "int",
        "The number of trees, which grow in pairs. Standard errors need more of them than effects do.",
        _either(("an even integer of at least 2", lambda value: _integer(2)[1](value) and value % 2 == 0)),
    ),
    max_features=(
        'int, float, "sqrt", "log2", "sqrt_plus_20" or None',
        "How many columns each node draws. A float is a share of them, and None is all.",
        _either(_integer(1), _share(), _one_of("sqrt", "log2", "sqrt_plus_20"), _NONE),
    ),
    min_samples_leaf=(
        "int",
        "The fewest rows that each child of a split has on each side of its parent's mean treatment, among "
        "the rows that choose the splits.",
        _either(("an integer from 1 to 10**8", lambda value: _integer(1)[1](value) and value <= 10**8)),
    ),
    min_spread_fraction=(
        "float",
        "The least fraction of its parent's spread of the treatment, as a sum of squares, that a child has.",
        _either(_number(0.25)),
    ),
    max_samples=(
        "int or float",
        "The rows, or groups, that each tree draws without replacement, or their fraction. At most half.",
        _either(_integer(2), ("a float above 0 and at most 0.5", _share(0.5)[1])),
    ),
    feature_importances_=("ndarray", "Each column's share of the splits near the roots."),
    treatment_values_=("ndarray or None", "The control's value and the treated one. None for numbers."),
    n_estimators_=("int", "The number of trees."),
    oob_prediction_=("ndarray", "Each training row's effect, by the trees that never saw it."),
    oob_score_=("float", "The R-score of those effects: above 0 if they beat any one constant."),
    n_outputs_=None,
)


def extended(name: str, more: str) -> Description:
    """Return a parameter's description with a further sentence."""
    return DESCRIPTIONS[name]._replace(meaning=f"{DESCRIPTIONS[name].meaning} {more}")
