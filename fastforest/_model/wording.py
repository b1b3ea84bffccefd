"""A tree's splits and predictions in the user's own names, for text and for pictures."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastforest._intake import Kind
from fastforest._model.fitted import FittedModel
from fastforest._plumbing.checks import check_count

_LAST_SECOND = 2.0**63 / 1e6  # That a datetime64 of microseconds can hold.


def printable(name: Any) -> str:
    """A name on one line, with control characters spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(name))


def shortened(name: Any, width: int) -> str:
    text = printable(name)
    return text if len(text) <= width else text[: width - 1] + "…"


def exact(number: float) -> str:
    """The shortest text that reads back as the same float64."""
    return repr(float(number)).removesuffix(".0")


def rounded(number: float, digits: int = 4) -> str:
    """Show a number to so many significant digits, with no exponent on a whole part of ordinary size."""
    is_large = 10 ** (digits - 1) <= abs(float(short := f"{number:.{digits}g}")) < 1e15
    return f"{number:,.0f}" if is_large and abs(number) >= 1 else short


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def spelled(value: Any, kind: Kind) -> str:
    """A level, or any other value of a column. Times are held as seconds."""
    if kind == "datetime" and abs(value) < _LAST_SECOND:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto"))
    if kind in ("datetime", "duration", "time"):
        return f"{exact(value)} s"
    return exact(value) if isinstance(value, float) else str(value)


def _quoted(level: Any, kind: Kind) -> str:
    return repr(str(level)) if kind == "text" else spelled(level, kind)


class Split(NamedTuple):
    column: str
    tests: tuple[str, str]  # What sends a row left, and right.
    missing_side: int | None  # None if being missing is the test.


class Wording:
    """The words for each node of a fitted single tree, down to `max_depth`."""

    def __init__(
        self, model: FittedModel, max_depth: int | None, feature_names: Sequence[str] | None, digits: int
    ) -> None:
        self.tree, self._schema, self._task = model.structure(), model.schema, model.task
        check_count(digits, "digits", 1)
        if max_depth is not None:
            check_count(max_depth, "max_depth", 0)
        names = self._schema.labels if feature_names is None else feature_names
        if isinstance(names, str) or len(names) != self._schema.n_columns:
            raise ValueError(f"feature_names needs a name for each of the {self._schema.n_columns} columns.")
        self._names, self._digits = list(names), digits
        self.max_depth = self.tree.max_depth if max_depth is None else max_depth

    def down_to(self, max_depth: int) -> "Wording":
        shallower = copy.copy(self)
        shallower.max_depth = max_depth
        return shallower

    def children(self, node: int) -> tuple[int, ...]:
        """The children of a node that are shown."""
        left = int(self.tree.children_left[node])
        return (left, left + 1) if left > 0 and self.tree.depth[node] < self.max_depth else ()

    def is_cut_off(self, node: int) -> bool:
        return self.tree.children_left[node] > 0 and not self.children(node)

    def nodes(self) -> list[int]:
        """The nodes that are shown, each followed by its left subtree and then its right."""
        order, waiting = [], [0]
        while waiting:
            order.append(waiting.pop())
            waiting += self.children(order[-1])[::-1]
        return order

    def split(self, node: int, most_levels: int | None = None) -> Split:
        column, threshold = int(self.tree.feature[node]), float(self.tree.threshold[node])
        name, kind = printable(self._names[column]), self._schema.kind(column)
        missing_side = 1 - int(self.tree.missing_go_to_left[node])
        if threshold == np.inf:
            return Split(name, ("is present", "is missing"), None)
        if self.tree.is_categorical[node]:
            levels = self._schema.levels[column][self.tree.left_levels(node)]
            if not len(levels):
                return Split(name, ("is missing", "is present"), None)
            words = [_quoted(level, kind) for level in levels[:most_levels].tolist()]
            if len(words) < len(levels):
                words.append(f"and {len(levels) - len(words):,} more")
            listed = "{" + ", ".join(words) + "}"
            return Split(name, (f"in {listed}", f"not in {listed}"), missing_side)
        if column in self._schema.ordered and 0 <= threshold < len(self._schema.levels[column]):
            last = _quoted(self._schema.levels[column].item(int(threshold)), kind)
            return Split(name, (f"up to {last}", f"after {last}"), missing_side)
        if kind == "boolean":
            return Split(name, ("is False", "is True"), missing_side)
        limit = exact(threshold)
        if kind in ("datetime", "duration", "time"):
            limit += f" s ({spelled(threshold, kind)})" if kind == "datetime" else " s"
        return Split(name, (f"<= {limit}", f"> {limit}"), missing_side)

    def prediction(self, node: int) -> str:
        if not self._task.classes:
            return "; ".join(rounded(value, self._digits) for value in self.tree.value[node, :, 0])
        codes, shares = self.tree.likeliest
        return "; ".join(
            f"{printable(labels[code])}, {rounded(100 * share, self._digits)}%"
            for labels, code, share in zip(self._task.classes, codes[node], shares[node], strict=True)
        )

    def size(self, node: int) -> str:
        return counted(self.tree.n_node_samples[node], "row")
