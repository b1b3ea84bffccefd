"""What every picture starts from. Matplotlib is imported only here, and only when needed."""

from typing import Any

# Keywords for any text that holds a user's names: no mathtext between dollar signs, and no TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def get_axes(ax: Any = None, figsize: tuple[float, float] | None = None) -> Any:
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('Pictures need Matplotlib: run pip install ".[plot]" in your clone.') from error
    return pyplot.subplots(figsize=figsize, layout="constrained")[1]


def plain_legend(ax: Any, handles: list[Any], labels: list[str], **options: Any) -> None:
    """A legend that shows its labels as they are, even those that begin with an underscore."""
    legend = ax.legend(handles, ["-"] * len(handles), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
