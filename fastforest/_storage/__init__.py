"""Model files and pickles, as docs/model-format.md describes them.

A fitted estimator becomes its *state*: dicts, lists, numbers, text and arrays under names that never
change (`state`). A pickle holds that as it is. A file holds it as JSON (`values`) and arrays in a zip
(`container`). The other modules are imported only when a model is saved or opened.
"""

import os
from typing import Any, Self

from fastforest._catalogue import KINDS
from fastforest._intake.alignment import align_methods


class Saveable:
    """Gives an estimator `save` and versioned pickles. It goes before `BaseEstimator` among the bases."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("fastforest."):
            align_methods(cls)
        # A pickle names a class by its module, so a private one could never move.
        if cls.__module__.startswith("fastforest.") and cls.__name__ in KINDS:
            cls.__module__ = KINDS[cls.__name__].public_module

    def _check_saved_parameters(self) -> None:
        """Raise a ValueError for a parameter that no fit would take, and so no file may hold."""

    def save(self, path: str | os.PathLike[str], training_rows: bool = False) -> None:
        """Write the fitted model to one file, which `fastforest.load` opens in this and all later releases.

        The file is replaced atomically and holds no code. A parameter that is not plain data, such as a
        function or a splitter, is left out with a warning; predictions never depend on one.

        Parameters
        ----------
        path : str or path
        training_rows : bool, default=False
            True also keeps what the model knows of each training row, such as its target, weight, class and
            group, and every level. False keeps summaries, which give the same intervals, sets and
            probabilities, and leaves out long lists of levels that no prediction needs.
        """
        from fastforest._plumbing.checks import check_flag
        from fastforest._storage.model_file import save

        save(self, path, check_flag(training_rows, "training_rows"))

    def __getstate__(self) -> dict[str, Any]:
        from fastforest._storage.state import pickled_state

        return pickled_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from fastforest._storage.state import unpickle

        unpickle(self, state)

    def __copy__(self) -> Self:
        """Make a copy that shares the arrays, which going through the state would not."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin
