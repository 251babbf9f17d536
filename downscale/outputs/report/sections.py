"""The report's sections below the verdict. Each gives nothing where it has nothing to show."""

from collections.abc import Callable

import numpy as np

from downscale.outputs.report.content import ReportContent
from downscale.outputs.report.figure_data import MOST_PATTERNS
from downscale.outputs.report.markup import Content, Html, figure, figures, table, tag
from downscale.outputs.report.results import Results
from downscale.outputs.report.wording import counted, fixed, interval, percent
from downscale.verification.daily import RULES

_MOST_STATIONS = 5000
"""No table lists more."""


def _ranking(results: Results) -> Html:
    units, reference = results.units, results.reference
    columns: dict[str, Callable[[dict], str]] = {
        f"RMSE ({units})": lambda row: results.amount(row["rmse"]),
        f"Bias ({units})": lambda row: results.amount(row["mb"]),
        f"MAE ({units})": lambda row: results.amount(row["mae"]),
        "Correlation": lambda row: fixed(row["r"]),
        f"Gain over {reference}": lambda row: "" if row["method"] == reference else percent(row["gain"]),
        "95% interval": lambda row: (
            "" if row["method"] == reference else interval(row["gain_lower"], row["gain_upper"])
        ),
        "Inside the 90% interval": lambda row: percent(row["coverage"]),
    }
    if np.isfinite(results.pooled[results.featured].get("mqi", np.nan)) and not results.daily:
        columns["FAIRMODE MQI"] = lambda row: fixed(row["mqi"])
    return _by_method(results, columns)


def _by_method(results: Results, columns: dict[str, Callable[[dict], str]]) -> Html:
    rows = [
        [tag("strong", name) if name == results.featured else name, *(cell(row) for cell in columns.values())]
        for name, row in results.pooled.items()
        if row["n"]
    ]
    return table(["Method", *columns], rows)


def overview(content: ReportContent, results: Results) -> Content:
    if not results.count:
        return None
    method, reference = results.featured, results.reference
    note = (
        f"All methods are scored on the same rows. The gain is the share of the RMSE of {reference} "
        "that a method removes; its interval comes from resampling runs of days. "
        "Bias is forecast minus observation."
    )
    drawn = []
    if results.compared and len(results.ids) > 1:
        if np.isfinite(results.forecast.stations.longitude + results.stations["gain"]).any():
            caption = f"Circles: {method} is better than {reference}. Triangles: it is worse."
            drawn.append(figure("gain-map", "Gain at each station", caption))
        caption = f"Each mark is a station. Below the diagonal, {method} is the better."
        drawn.append(figure("station-errors", "Error at each station", caption))
    return [_ranking(results), tag("p", note, class_="note"), figures(drawn)]


def errors(content: ReportContent, results: Results) -> Content:
    if not results.count:
        return None
    scatter = "Perfect forecasts lie on the diagonal. Values beyond the axes are counted at the edge."
    drawn = [figure("scatter", f"{results.featured} against observations", scatter)]
    if results.compared:
        drawn.insert(0, figure("scatter-reference", f"{results.reference} against observations", scatter))
    if len(np.unique(results.scores.by_lead["lead_hours"])) > 1:
        drawn.append(figure("lead", "Error by lead", "Lead counts from the issue time. Lower is better."))
    if len(np.unique(results.scores.by_hour["hour"])) > 1:
        drawn.append(figure("hour", "Error by hour of day", "All stations together. Lower is better."))
        drawn.append(figure("hour-bias", "Bias by hour of day", "Above zero, the forecast is too high."))
    taylor = (
        "Nearer to the point “observed” is better: dotted arcs mark equal error once the bias is removed. "
        "Large marks pool all stations; small ones are single stations."
    )
    drawn.append(figure("taylor", "Taylor diagram", taylor))
    return figures(drawn)


def daily_statistic(content: ReportContent, results: Results) -> Content:
    daily = results.daily
    if daily is None:
        return None
    what = f"The {RULES[str(daily.forecast.rule)].description}, in local standard days"
    if not daily.count:
        return tag("p", f"{what}: no complete day could be scored.")
    return [tag("p", f"{what}: {counted(daily.count, 'forecast')}."), _ranking(daily)]


def exceedances(content: ReportContent, results: Results) -> Content:
    events = results.daily or results
    if not events.count or events.forecast.threshold is None or "hits" not in events.pooled[events.featured]:
        return None
    columns: dict[str, Callable[[dict], str]] = {
        "Hits": lambda row: fixed(row["hits"], 0),
        "Misses": lambda row: fixed(row["misses"], 0),
        "False alarms": lambda row: fixed(row["false_alarms"], 0),
        "Correct negatives": lambda row: fixed(row["correct_negatives"], 0),
        "Hit rate": lambda row: percent(row["pod"]),
        "False alarm ratio": lambda row: percent(row["far"]),
        "CSI": lambda row: fixed(row["csi"]),
        "Brier score": lambda row: fixed(row["brier"], 4),
    }
    what = "daily value" if events.forecast.rule else "value"
    performance = "The top right corner is perfect. Curves mark equal critical success index (CSI)."
    reliability = "On the diagonal, a probability means what it says. Larger marks hold more forecasts."
    return [
        tag("p", f"An exceedance is a {what} above {events.forecast.threshold:g} {events.units}."),
        _by_method(events, columns),
        figures(
            figure("performance", "Hits and false alarms", performance),
            figure("reliability", "Reliability", reliability),
        ),
    ]


def patterns(content: ReportContent, results: Results) -> Content:
    pca = content.pca
    if pca is None or not len(pca.share):
        return None
    drawn = [
        figure("scree", "Scree plot", "Bars: each principal component's share. Line: their running total.")
    ]
    caption = "Each cell's correlation with the component. The sign is arbitrary."
    for index, share in enumerate(pca.share[:MOST_PATTERNS] if content.cells else []):
        drawn.append(figure(f"eof:{index}", f"EOF {index + 1}: {percent(share)} of the variance", caption))
    return figures(drawn)


def quality(content: ReportContent, results: Results) -> Content:
    rows = [
        [
            reason.replace("_", " "),
            fixed(counts.sum(), 0),
            fixed(int((counts > 0).sum()), 0),
            f"{results.ids[counts.argmax()]} ({counts.max():,})",
        ]
        for reason, counts in sorted(content.dropped.items(), key=lambda item: -item[1].sum())
        if counts.any()
    ]
    headings = ["Reason", "Rows dropped", "Stations affected", "Most at"]
    parts = [table(headings, rows) if rows else tag("p", "No observation was dropped.")]
    if content.left_out:
        parts.append(tag("p", f"Left out altogether: {counted(len(content.left_out), 'station')}."))
        parts.append(
            table(["Station", "Why"], list(content.left_out.items())[:_MOST_STATIONS], class_="words")
        )
    return parts


def station_table(content: ReportContent, results: Results) -> Content:
    own, reference = results.stations, results.by_station(results.reference)
    units = results.units
    columns = {
        "Rows": [fixed(count, 0) for count in own["n"]],
        f"RMSE ({units})": list(map(results.amount, own["rmse"])),
    }
    if results.compared:
        columns[f"RMSE of {results.reference} ({units})"] = list(map(results.amount, reference["rmse"]))
        columns["Gain"] = list(map(percent, own["gain"]))
        columns["95% interval"] = list(map(interval, own["gain_lower"], own["gain_upper"], strict=True))
    columns[f"Bias ({units})"] = list(map(results.amount, own["mb"]))
    columns["Correlation"] = list(map(fixed, own["r"]))
    columns["Inside the 90% interval"] = list(map(percent, own["coverage"]))
    order = np.argsort(own["gain"] if results.compared else -own["rmse"], kind="stable")[:_MOST_STATIONS]
    rows = [
        [
            tag("a", results.ids[row], href="#station", data_station=row),
            *(cells[row] for cells in columns.values()),
        ]
        for row in order.tolist()
    ]
    cut = f" Only the first {_MOST_STATIONS:,} are listed." if len(results.ids) > _MOST_STATIONS else ""
    note = f"Scores of {results.featured}, worst first.{cut} Click a heading to sort, or a station to see it."
    in_print = (
        tag("p", "The first 100 rows are printed.", class_="note in-print") if len(rows) > 100 else None
    )
    return [tag("p", note, class_="note"), table(["Station", *columns], rows, id="station-table"), in_print]


def one_station(content: ReportContent, results: Results) -> Content:
    band = "The band is the 90% interval."
    drawn = [
        figure("series", "Forecasts and observations", f"{band} Each time shows its latest issue.", wide=True)
    ]
    if content.forecast is not None and len(content.forecast.time):
        issued = np.datetime_as_string(content.forecast.issued[-1], "m").replace("T", " ")
        drawn.insert(0, figure("ahead", f"The forecast issued {issued} UTC", band, wide=True))
    residuals = "Errors are forecast minus observation, over the whole series above."
    drawn += [
        figure("histogram", "Spread of the errors", f"{residuals} The curve is a normal distribution."),
        figure(
            "residuals",
            "Error against forecast",
            "A slope is a bias that depends on the level; a fan is error that grows with it.",
        ),
        figure(
            "autocorrelation",
            "Persistence of the errors",
            "Bars beyond the dotted lines: an error tends to last that long.",
        ),
    ]
    if content.cell_weights and content.cells:
        caption = (
            f"How much the forecast of {content.replay.chosen[0]} rises when the model rises by "
            f"1 {results.units} in one cell, or on a large grid in one block of cells. "
            "The ring is the station."
        )
        drawn.append(figure("weights", "The cells that drive it", caption))
    return [
        tag(
            "p",
            tag("label", "Station ", tag("select", id="station-choice")),
            " ",
            tag("label", "Show ", tag("select", id="span-choice")),
        ),
        figures(drawn),
    ]


SECTIONS = (
    ("methods", "Methods compared", overview),
    ("errors", "Errors", errors),
    ("daily", "Daily statistic", daily_statistic),
    ("exceedances", "Exceedances", exceedances),
    ("patterns", "Patterns of the predictors", patterns),
    ("quality", "Quality control", quality),
    ("stations", "All stations", station_table),
    ("station", "One station", one_station),
)
"""The ID, the heading and the maker of each section."""
