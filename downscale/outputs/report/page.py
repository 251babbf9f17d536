"""Put the page together."""

import json
from pathlib import Path

import numpy as np

from downscale.outputs.report.content import ReportContent
from downscale.outputs.report.figure_data import figure_data
from downscale.outputs.report.markup import Html, join, tag
from downscale.outputs.report.mesh import Mesh
from downscale.outputs.report.results import Results
from downscale.outputs.report.sections import SECTIONS
from downscale.outputs.report.station_data import by_interest, station_data
from downscale.outputs.report.verdict import verdict
from downscale.outputs.report.wording import pollutant_label
from downscale.version import VERSION

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("chart.js", "maps.js", "network.js", "station.js", "page.js")
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<link rel="icon" href="data:,">'
)


def write_report(content: ReportContent, path: Path) -> None:
    """Write the page. The same content always gives the same bytes."""
    results = Results(content.replay, content.scores)
    title = f"{pollutant_label(results.forecast.variable)} forecast check{_period(results)}"
    head = tag("head", _HEAD, tag("title", title), tag("style", _asset("style.css")))
    body = tag(
        "body", _text(content, results, title), _data(content, results), tag("script", map(_asset, _SCRIPTS))
    )
    path.write_bytes(
        ("<!doctype html>\n" + tag("html", head, body, lang="en") + "\n").encode(errors="replace")
    )


def _asset(name: str) -> Html:
    return Html((_ASSETS / name).read_text(encoding="utf-8"))


def _period(results: Results) -> str:
    days = results.forecast.time[results.scored.any(axis=1)].astype("datetime64[D]")
    return f", {np.min(days)} to {np.max(days)}" if len(days) else ""


def _text(content: ReportContent, results: Results, title: str) -> Html:
    sections = [(key, heading, body) for key, heading, make in SECTIONS if (body := make(content, results))]
    provenance = {
        **content.provenance,
        "Map outlines": "Natural Earth, US Census Bureau",
        "Made by": f"downscale {VERSION}",
    }
    return join(
        tag("header", tag("h1", title), tag("p", content.replay.protocol, class_="note")),
        verdict(results),
        tag("nav", [tag("a", heading, href=f"#{key}") for key, heading, _ in sections]),
        tag("noscript", tag("p", "The figures need JavaScript: save this file and open it in a browser.")),
        tag("main", [tag("section", tag("h2", heading), body, id=key) for key, heading, body in sections]),
        tag("footer", tag("dl", [(tag("dt", name), tag("dd", text)) for name, text in provenance.items()])),
    )


def _data(content: ReportContent, results: Results) -> Html:
    mesh = Mesh(content.cells) if content.cells else None
    order = by_interest(results, content.station)
    data = (
        figure_data(content, results, mesh)
        | station_data(content, results, mesh, order)
        | {"opensOn": int(order[0])}
    )
    # Without a "<", no name can end the element or open a comment in it.
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return tag("script", Html(text), type="application/json", id="data")
