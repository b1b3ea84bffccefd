"""What a report leaves unsaid, so that it can be passed on: IDs, and nodes of very few rows."""

from fastforest._estimators.any_model import Subject
from fastforest._intake.categories import ID_LEVELS
from fastforest._model.fitted import FittedModel
from fastforest._model.withholding import FEWEST_IDS, count_rows
from fastforest._model.wording import Split, Wording, counted
from fastforest._report.reading import Data

FEWEST_ROWS = 3  # Of a node that is shown.
_MOST_NAMED, _ROWS_A_LEVEL = 100, 5


def id_columns(model: Subject, data: Data | None) -> set[int]:
    """The category columns whose levels may each stand for one person or thing."""
    n_rows = count_rows(model.fitted) if model.fitted else None if data is None else len(data.matrix)

    def is_id(n_levels: int) -> bool:
        if n_rows is None:
            return n_levels >= ID_LEVELS
        rows_a_level = _ROWS_A_LEVEL if n_levels >= ID_LEVELS else 2 * (n_levels >= FEWEST_IDS)
        return n_levels > _MOST_NAMED or n_rows < rows_a_level * n_levels

    return {column for column in model.schema.levels if is_id(model.schema.count_levels(column))}


class DiscreetWording(Wording):
    def __init__(self, model: FittedModel, max_depth: int, ids: set[int]) -> None:
        super().__init__(model, max_depth, None, digits=4)
        self._ids = ids

    def children(self, node: int) -> tuple[int, ...]:
        """A node's children, unless one is too small: its parent and sibling would give it away."""
        children = super().children(node)
        return children if all(self.tree.n_node_samples[child] >= FEWEST_ROWS for child in children) else ()

    def split(self, node: int, most_levels: int | None = None) -> Split:
        split, column = super().split(node, most_levels), int(self.tree.feature[node])
        if column not in self._ids or split.missing_side is None:
            return split
        if not self.tree.is_categorical[node]:
            return Split(split.column, ("up to one level", "after it"), split.missing_side)
        listed = f"a set of {counted(len(self.tree.left_levels(node)), 'level')}"
        return Split(split.column, (f"in {listed}", f"not in {listed}"), split.missing_side)
