"""HTML in which all text is escaped, unless it was made here."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is safe to put in the page."""


type Content = str | Iterable[Content] | None


def join(*children: Content) -> Html:
    """Put text, markup and lists of them in a row."""
    return Html("".join(map(_markup, children)))


def tag(name: str, *children: Content, **attributes: object) -> Html:
    """An element. `class_` gives `class`, `data_x` gives `data-x`, and an attribute of None is left out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{listed}>{join(*children)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], **attributes: object) -> Html:
    """A table whose first column names the rows."""
    head = tag("thead", tag("tr", [tag("th", heading, scope="col") for heading in headings]))
    body = tag("tbody", [tag("tr", [tag("td", cell) for cell in row]) for row in rows])
    return tag("div", tag("table", head, body, **attributes), class_="scrolls")


def figure(name: str, title: str, caption: str, *, wide: bool = False) -> Html:
    """A place for the figure that the scripts know as `name`."""
    parts = tag("h3", title), tag("div", data_figure=name), tag("figcaption", caption)
    return tag("figure", parts, class_="wide" if wide else None)


def figures(*children: Content) -> Html:
    """Figures, side by side where there is room."""
    return tag("div", children, class_="figures")


def _markup(child: Content) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, str):
        return escape(child)
    return "" if child is None else join(*child)
