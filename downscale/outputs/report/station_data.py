"""What the page carries for each station, within a fixed budget of bytes.

In a large network the stations of most interest keep their whole series and their map of weights. The others
keep the end of their series.
"""

from collections.abc import Callable

import numpy as np

from downscale.data.arrays import Array
from downscale.data.forecasts import Forecast
from downscale.outputs.netcdf import latest_samples
from downscale.outputs.report.content import ReportContent
from downscale.outputs.report.mesh import Mesh
from downscale.outputs.report.packing import BYTES_PER_LEVEL, levels
from downscale.outputs.report.results import Results

SERIES_BYTES = 4_000_000
AHEAD_BYTES = 1_300_000
WEIGHT_BYTES = 2_000_000
WEIGHT_VALUES = 8_000_000
"""Cells × stations for which weights are worked out."""

_WHOLE_SHARE = 0.15
"""The part of a budget that goes to whole series, where not all fit."""
_FEWEST_STEPS = 48

type Packed = dict[int, dict[str, object]]
"""By the station's position."""


def by_interest(results: Results, station: str | None) -> Array:
    """The stations' positions: the one that the page opens on, then the worst and the best by turns."""
    gain = results.stations["gain"] if results.compared else -results.stations["rmse"]
    known = int(np.isfinite(gain).sum())
    ascending = np.argsort(gain, kind="stable")
    rows = results.stations["n"][ascending]
    well_observed = ascending[rows >= 0.8 * rows.max()]
    typical = well_observed[len(well_observed) // 2]
    first = results.ids.index(station) if station in results.ids else typical
    rank = np.arange(known)
    extremes = ascending[np.argsort(np.minimum(rank, 2 * (known - rank) - 1), kind="stable")]
    order = np.r_[extremes, ascending[known:]]
    return np.r_[first, order[order != first]]


def station_data(
    content: ReportContent, results: Results, mesh: Mesh | None, order: Array
) -> dict[str, object]:
    data: dict[str, object] = {
        "past": _series(
            results.forecast, content.replay.observed, {row: row for row in order.tolist()}, SERIES_BYTES
        )
    }
    if content.forecast is not None:
        column = {str(name): index for index, name in enumerate(content.forecast.stations.ids)}
        columns = {row: column[results.ids[row]] for row in order.tolist() if results.ids[row] in column}
        data["ahead"] = _series(content.forecast, None, columns, AHEAD_BYTES)
    if content.cell_weights and content.cells and mesh:
        most = min(
            WEIGHT_VALUES // len(content.cells), int(WEIGHT_BYTES / (mesh.size * BYTES_PER_LEVEL + 80))
        )
        data["weights"] = _weights(content.cell_weights, mesh, order[: max(most, 1)])
    return data


def _series(
    forecast: Forecast, observed: Array | None, columns: dict[int, int], budget: int
) -> dict[str, object]:
    """For each station the rows value, lower, upper, raw and perhaps observed, from `hours[first]` on.

    A series that must be cut keeps the steps up to its last observation; a forecast ahead keeps its start.
    """
    samples = latest_samples(forecast)
    arrays = [forecast.value, forecast.lower, forecast.upper, forecast.raw]
    arrays += [] if observed is None else [observed]
    steps = int(budget / (BYTES_PER_LEVEL * len(arrays)))
    packed: Packed = {}
    for (row, column), length in zip(
        columns.items(), _lengths(len(samples), len(columns), steps), strict=False
    ):
        first = 0
        if observed is not None:
            first = max(0, len(samples) - int(np.isfinite(observed[samples[::-1], column]).argmax()) - length)
        kept = samples[first : first + length]
        packed[row] = {"first": first, **levels(np.array([values[kept, column] for values in arrays]))}
    hours = (forecast.time[samples].astype("datetime64[s]").astype(np.int64) / 3600).tolist()
    return {"hours": hours, "rows": len(arrays), "stations": packed}


def _lengths(steps: int, stations: int, budget: int) -> list[int]:
    """How many of the `steps` the first stations keep, when `budget` steps must do for all."""
    if steps * stations <= budget:
        return [steps] * stations if steps else []
    reserve = int(budget * _WHOLE_SHARE)
    whole = [min(steps, reserve)] * min(stations, max(1, reserve // steps))
    rest, left = stations - len(whole), budget - sum(whole)
    length = min(steps, max(_FEWEST_STEPS, left // max(rest, 1)))
    return whole + [length] * min(rest, left // length)


def _weights(cell_weights: Callable[[Array], Array], mesh: Mesh, rows: Array) -> Packed:
    weights = cell_weights(rows)
    return {row: levels(mesh.total(cells)) for row, cells in zip(rows.tolist(), weights, strict=True)}
