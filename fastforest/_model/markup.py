"""HTML in which all text is escaped unless it was built here."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastforest._model.wording import printable, rounded

FIGURE_SIZE = (4.4, 3.0)  # Inches: its text can still be read at a phone's width.


class Html(str):
    """Text that is markup already."""


def joined(parts: Iterable[Any]) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(printable(part)) for part in parts))


def opening(name: str, **attributes: Any) -> Html:
    listed = "".join(f' {key.rstrip("_")}="{joined([value])}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>")


def tag(name: str, *children: Any, **attributes: Any) -> Html:
    return Html(f"{opening(name, **attributes)}{joined(children)}</{name}>")


def section(title: str, basis: str | None, *children: Any) -> Html:
    """Make a section of the page. `basis` says which rows its figures come from."""
    heading = tag("h2", title, " ", badge(basis)) if basis else tag("h2", title)
    return Html(tag("section", heading, *children) + "\n")


def badge(basis: str) -> Html:
    return tag("span", basis, class_=f"basis {basis.replace(' ', '-')}")


def note(*sentences: str) -> Html:
    return tag("p", " ".join(filter(None, sentences)), class_="note")


def facts(pairs: dict[str, Any]) -> Html:
    items = (tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs.items())
    return tag("dl", *items)


def folded(summary: str, *children: Any) -> Html:
    return tag("details", tag("summary", summary), *children)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], kind: str = "plain") -> Html:
    """Make a table in which the first cell of each row is its heading."""
    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = (tag("tr", tag("th", row[0], scope="row"), *(tag("td", cell) for cell in row[1:])) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body), class_=kind), class_="scroll")


def bar(length: float, longest: float) -> Html:
    style = f"width:{100 * abs(length) / (longest or 1.0):.1f}%"
    return tag("div", class_="bar negative" if length < 0 else "bar", style=style)


def bars(names: Sequence[str], columns: dict[str, np.ndarray], lengths: np.ndarray, heading: str) -> Html:
    """A table of numbers, with a bar for each row. A negative length has another colour."""
    longest = np.abs(lengths).max(initial=0)
    rows = []
    for place, (name, length) in enumerate(zip(names, lengths, strict=True)):
        rows.append([name, *(rounded(values[place]) for values in columns.values()), bar(length, longest)])
    return table([heading, *columns, ""], rows, "bars")


def picture(ax: Any, description: str) -> Html:
    """The figure as an image, in which nothing can run. Its text stays text, for the browser's fonts."""
    from matplotlib import pyplot, rc_context

    svg = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastforest"}):  # The same page each time.
        ax.figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    pyplot.close(ax.figure)
    source = Html("data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
    return opening("img", alt=description, src=source)


def gallery(*pictures: Html) -> Html:
    return tag("div", *pictures, class_="gallery")
