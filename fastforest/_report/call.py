"""A report from Python."""

import html
import os
from dataclasses import dataclass, field
from typing import Any

from fastforest._dataset.dataset import Dataset, check_alone
from fastforest._estimators.any_model import Subject
from fastforest._intake.alignment import aligned
from fastforest._plumbing.checks import check_flag
from fastforest._plumbing.files import REPORT, atomic_write
from fastforest._report.given import read_arguments, read_dataset
from fastforest._report.page import render
from fastforest._report.provenance import trace


@dataclass(frozen=True)
class Report:
    """The page that `report` makes. `html` is its text."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`. Of the files that exist, it replaces only another report."""
        with atomic_write(path, REPORT) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        """Frame the page, so that its styles and the notebook's leave each other alone."""
        style = "width:100%;height:50rem;border:0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


@aligned
def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    path: str | os.PathLike[str] | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    held_out: bool = False,
) -> Report:
    """Describe a fitted model in one HTML page, as the command `fastforest report` does. Needs Matplotlib.

    Parameters
    ----------
    model : a fitted tree, forest or linear model
    X : table of shape (rows, columns), or Dataset, optional
        The training table, or another with its columns. A `Dataset` stands for y, the weights and the groups.
    y : of shape (rows,) or (rows, outputs), optional
        Without it, there are no errors on X.
    path : path, optional
        Where to write the page. Of the files that exist, it replaces only another report.
    sample_weight : of shape (rows,), optional
        The rows' weights in the scores. For the training table, those of the fit.
    groups : of shape (rows,), optional
        Those of the fit, from which a loaded forest draws its bags again.
    held_out : bool, default=False
        Declare that the model saw no row of X.

    Returns
    -------
    Report
        It shows itself in a notebook, and has `html` and `save(path)`.
    """
    subject, held_out = Subject.of(model), check_flag(held_out, "held_out")
    if path is not None:
        REPORT.check_replaces(path)
    data = source = None
    if isinstance(X, Dataset):
        check_alone(y=y, sample_weight=sample_weight, groups=groups)
        data = read_dataset(subject, X)
    elif X is not None:
        data = read_arguments(subject, X, y, sample_weight, groups)
    elif held_out or any(given is not None for given in (y, sample_weight, groups)):
        raise ValueError("y, sample_weight, groups and held_out need X.")
    if data is not None:
        source = trace(subject, data, held_out, "held_out=True")
    page = Report(render(subject, "A fitted model", data, source))
    if path is not None:
        page.save(path)
    return page
