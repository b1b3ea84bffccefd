"""What every picture starts from. Matplotlib is imported only when needed."""

from typing import Any

# Keywords for any text that holds a user's names: no mathtext between dollar signs, and no TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def import_pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('Pictures need Matplotlib: run pip install ".[plot]" in your clone.') from error
    return pyplot


def get_axes(ax: Any = None, figsize: tuple[float, float] | None = None) -> Any:
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    pyplot = import_pyplot()
    from fastforest.plot._ticks import WholeNumbers

    ax = pyplot.subplots(figsize=figsize, layout="constrained")[1]
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(WholeNumbers())
        axis.isDefault_majfmt = True  # So that dates still bring their own.
    return ax


def plain_legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """A legend that shows its labels as they are, even those that begin with an underscore."""
    legend = ax.legend(handles, ["-"] * len(handles), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
