"""scikit-learn's base classes with types, and a stand-in for the estimator that its scorers call."""
# mypy: disable-error-code="empty-body"

from collections.abc import Callable
from functools import partial
from typing import Any, Self

# scikit-learn has no types, so mypy would let a subclass of its own take any argument and have any method.
# Only mypy reads this name as true. Editors follow the import.
MYPY = False
if not MYPY:
    from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin
else:

    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]: ...
        def set_params(self, **params: Any) -> Self: ...
        def get_metadata_routing(self) -> Any: ...
        def set_fit_request(self, **requests: bool | str | None) -> Self: ...
        def __sklearn_tags__(self) -> Any: ...

        set_predict_request = set_predict_proba_request = set_score_request = set_fit_request

    class ClassifierMixin:
        def score(self, X: Any, y: Any, sample_weight: Any = None) -> float: ...

    class OutlierMixin:
        def fit_predict(self, X: Any, y: Any = None, **kwargs: Any) -> Any: ...

    class RegressorMixin:
        def score(self, X: Any, y: Any, sample_weight: Any = None) -> float: ...


class StandIn(BaseEstimator):
    """An estimator whose methods are the given functions of X. With `classes` it is a classifier."""

    def __init__(self, classes: Any = None, **methods: Callable[[Any], Any]) -> None:
        self.classes = classes
        if classes is not None:
            self.classes_ = classes
        for name, method in methods.items():
            vars(self)[name] = partial(method)
            vars(self)[name].__name__ = name  # A scorer tells the methods apart by their names.

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        mixin: Any = RegressorMixin if self.classes is None else ClassifierMixin
        return mixin.score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags
