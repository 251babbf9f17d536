"""Simulated contents of reports: a usual one, and the awkward ones."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.data.field import ArrayField
from downscale.data.geography import distance_km
from downscale.data.grid import Cells
from downscale.methods.pca import fit_pca
from downscale.outputs.report import ReportContent
from downscale.verification.scores import score_replay
from tests.outputs.examples import make_cells, make_forecast, make_replay

ODD_NAMES = [
    "<script>alert(1)</script>",
    "$x$",
    '"><img src=x onerror=alert(1)>',
    "<!--",
    "__proto__",
    "Zürich",
]


def content_of(replay, cells=None, **parts):
    if cells is not None:
        stations = replay.forecasts[replay.reference].stations

        def weights(rows):
            north, east = stations.latitude[rows, None], stations.longitude[rows, None]
            return np.exp(-distance_km(north, east, cells.latitude, cells.longitude) / 60) / len(cells)

        waves = np.array(
            [np.ones(len(cells)), np.sin(cells.latitude), np.cos(np.radians(cells.longitude) * 60)]
        )
        field = np.random.default_rng(0).normal(size=(12, 3)) @ waves
        parts = {"cell_weights": weights, "pca": fit_pca(ArrayField(field), components=3), **parts}
    return ReportContent(replay, score_replay(replay), cells=cells, **parts)


def usual(ids=("A", "B", "C"), **parts):
    errors = {
        "auto": np.where(np.arange(len(ids)) == 1, 12.0, 4.0),
        "raw": 10.0,
        "persistence": 9.0,
        "kalman": 8.0,
    }
    daily = make_replay(ids, step=DAY, threshold=70.0)
    daily = replace(daily, forecasts={name: replace(f, rule="max") for name, f in daily.forecasts.items()})
    return content_of(
        replace(make_replay(ids, errors=errors), daily=daily),
        make_cells(),
        forecast=make_forecast(ids, 24),
        dropped={"stuck": np.arange(len(ids)) * 5, "sentinel": np.zeros(len(ids), int)},
        left_out={ids[0] + "2": "outside the grid"},
        provenance={"Observations": ids[0] + ".csv"},
        **parts,
    )


def without_positions():
    replay = make_replay(["only"], step=DAY, errors={"mlr": 4.0, "persistence": 9.0})
    nowhere = replace(
        replay.forecasts["mlr"].stations, latitude=np.array([np.nan]), longitude=np.array([np.nan])
    )
    forecasts = {name: replace(forecast, stations=nowhere) for name, forecast in replay.forecasts.items()}
    return content_of(replace(replay, forecasts=forecasts, perfect_weather=True))


def unobserved():
    replay = make_replay(days=2, threshold=70.0)
    return content_of(replace(replay, observed=np.full(replay.observed.shape, np.nan)), make_cells())


def listed_cells():
    grid = make_cells()
    return content_of(make_replay(days=3), Cells(grid.latitude, grid.longitude, (len(grid),)))


CASES = {
    "usual": usual,
    "no grid, no positions, one daily station": without_positions,
    "nothing observed": unobserved,
    "no samples": lambda: content_of(make_replay(days=0)),
    "list of cells": listed_cells,
    "one cell": lambda: content_of(make_replay(["A"], days=1), make_cells(1, 1)),
    "dateline": lambda: content_of(
        make_replay(days=2, longitude=178.5), make_cells(90, 110, longitude=178.5)
    ),
    "several methods": lambda: content_of(
        make_replay(errors={"pcr": 6.0, "pls": 5.0, "raw": 9.0}, threshold=500.0)
    ),
    "only the reference": lambda: content_of(make_replay(days=2, errors={"raw": 9.0})),
    "no error": lambda: content_of(make_replay(days=2, step=HOUR, errors={"auto": 0.0, "raw": 0.0})),
}
