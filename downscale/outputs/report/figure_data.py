"""The numbers behind the figures of the whole network."""

import numpy as np

from downscale.data.arrays import HOUR
from downscale.data.grid import Cells
from downscale.data.observations import Stations
from downscale.methods.pca import Pca
from downscale.outputs.report.content import ReportContent
from downscale.outputs.report.mesh import Mesh, western_edge
from downscale.outputs.report.outlines import outlines
from downscale.outputs.report.packing import levels, plain
from downscale.outputs.report.results import Results, rows_of
from downscale.outputs.report.wording import pollutant_label
from downscale.verification.scores import Table

MOST_PATTERNS = 3

_SCATTER_BINS = 60
_SCATTER_PAIRS = 1_000_000
_SCREE_COMPONENTS = 10

type Data = dict[str, object]


def figure_data(content: ReportContent, results: Results, mesh: Mesh | None) -> Data:
    events = results.daily or results
    return {
        "pollutant": pollutant_label(results.forecast.variable),
        "units": results.units,
        "stepHours": results.forecast.step / HOUR,
        "threshold": None if results.daily else results.forecast.threshold,
        "featured": results.featured,
        "reference": results.reference,
        "methods": [_method(results, events, name) for name in results.pooled if results.pooled[name]["n"]],
        "ids": results.ids,
        **_geography(results.forecast.stations, content.cells),
        "stations": {
            name: _columns(results.by_station(name), "rmse", "gain", "r", "sd_ratio")
            for name in (results.featured, results.reference)
        },
        "scatter": _scatter(results) if results.count else None,
        "mesh": mesh.data() if mesh else None,
        "pca": _components(content.pca, mesh) if content.pca else None,
    }


def _geography(stations: Stations, cells: Cells | None) -> Data:
    west = western_edge(stations.longitude)
    if cells:
        west = western_edge(np.r_[stations.longitude, cells.longitude], otherwise=west)
    around = {
        name: list(map(levels, outlines(places.latitude, places.longitude, west)))
        for name, places in (("stations", stations), ("cells", cells))
        if places
    }
    return {
        "north": plain(stations.latitude),
        "east": plain(stations.longitude),
        "west": west,
        "outlines": around,
    }


def _columns(table: Table, *names: str) -> Data:
    return {name: plain(table[name]) for name in names}


def _method(results: Results, events: Results, name: str) -> Data:
    def own(table: Table, *columns: str) -> Data:
        return _columns(rows_of(table, table["method"] == name), *columns)

    pooled = {key: results.pooled[name][key] for key in ("gain", "gain_lower", "gain_upper", "r", "sd_ratio")}
    pooled |= {key: events.pooled.get(name, {}).get(key, np.nan) for key in ("pod", "far")}
    return {
        "name": name,
        **dict(zip(pooled, plain(np.array(list(pooled.values()))), strict=True)),
        "lead": own(results.scores.by_lead, "lead_hours", "rmse", "mb"),
        "hour": own(results.scores.by_hour, "hour", "rmse", "mb"),
        "reliability": own(events.scores.reliability, "probability", "frequency", "n"),
    }


def _scatter(results: Results) -> Data:
    """Counts of (observed, forecast) pairs in square bins. The outer bins also hold the far tails."""
    pairs = np.flatnonzero(results.scored)
    if len(pairs) > _SCATTER_PAIRS:
        pairs = pairs[np.random.default_rng(0).random(len(pairs)) < _SCATTER_PAIRS / len(pairs)]
    observed = results.replay.observed.take(pairs)
    values = {
        name: results.replay.forecasts[name].value.take(pairs)
        for name in (results.featured, results.reference)
    }
    tail = len(pairs) // 2000
    low = min(0.0, float(np.partition(observed, tail)[tail]))
    high = max(
        float(np.partition(series, -1 - tail)[-1 - tail]) for series in (observed, values[results.featured])
    )
    width = 1.15 * (high - low) / _SCATTER_BINS or 1.0
    across, *ups = (
        ((x - low) / width).clip(0, _SCATTER_BINS - 1).astype(int) for x in (observed, *values.values())
    )
    counts = {
        name: np.bincount(up * _SCATTER_BINS + across, minlength=_SCATTER_BINS**2).tolist()
        for name, up in zip(values, ups, strict=True)
    }
    return {"low": low, "width": width, "bins": _SCATTER_BINS, "counts": counts}


def _components(pca: Pca, mesh: Mesh | None) -> Data:
    patterns = [levels(mesh.mean(loading)) for loading in pca.loadings().T[:MOST_PATTERNS]] if mesh else []
    return {"share": plain(pca.share[:_SCREE_COMPONENTS]), "patterns": patterns}
