"""Small simulated forecasts for the tests of outputs."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.data.forecasts import Forecast, Replay
from downscale.data.grid import Cells
from downscale.data.observations import Stations

START = np.datetime64("2024-07-01T00:00:00", "s")


def make_stations(ids, longitude=-80.0):
    place = np.random.default_rng(1).uniform(0.2, 2.8, (2, len(ids)))
    east = (longitude + place[1] + 180) % 360 - 180
    return Stations(np.array(ids, object), 35 + place[0], east, np.full(len(ids), np.nan))


def make_cells(rows=4, columns=5, longitude=-80.0):
    east, north = np.meshgrid(np.linspace(longitude, longitude + 3, columns), np.linspace(35, 38, rows))
    return Cells(north.ravel(), (east.ravel() + 180) % 360 - 180, (rows, columns))


def make_forecast(ids=("007", "NA"), steps=3, step=HOUR, **changes):
    """Station j at step i has the value 10 (j + 1) + i + 0.5."""
    value = 10.0 * np.arange(1, len(ids) + 1) + np.arange(steps)[:, None] + 0.5
    forecast = Forecast(
        variable="o3",
        units="ppb",
        stations=make_stations(ids),
        step=step,
        issued=np.full(steps, START),
        time=START + np.arange(steps) * step,
        value=value,
        lower=value - 2,
        upper=value + 3,
        raw=value * 2,
        flags=np.zeros(value.shape, np.uint16),
    )
    return replace(forecast, **changes)


def make_daily(**changes):
    daily = {"rule": "mda8-us", "day_offset": np.array([-5.0, 5.5]), "threshold": 70.0}
    return make_forecast(steps=2, step=DAY, probability=np.full((2, 2), 0.25), **daily | changes)


def make_replay(ids=("A", "B", "C"), days=30, step=HOUR, errors=None, longitude=-80.0, threshold=None):
    """Each method is the truth plus noise whose size is `errors[method]`: one number, or one a station."""
    errors = errors or {"auto": 4.0, "raw": 10.0, "persistence": 9.0, "kalman": 7.0}
    random = np.random.default_rng(0)
    per_day = int(DAY // step)
    steps = np.arange(days * per_day)
    cycle = 15 * np.sin(2 * np.pi * steps / 24) + np.repeat(random.normal(0, 8, days), per_day)
    observed = 60 + cycle[:, None] + random.normal(0, 3, (len(steps), len(ids)))
    values = {name: observed + random.normal(0, 1, observed.shape) * size for name, size in errors.items()}
    shared = make_forecast(
        ids, len(steps), step, stations=make_stations(ids, longitude), issued=START + steps // per_day * DAY
    )
    forecasts = {}
    for name, value in values.items():
        half = 1.645 * np.asarray(errors[name])
        chance = (
            None if threshold is None else 1 / (1 + np.exp(np.minimum(2.8 * (threshold - value) / half, 50)))
        )
        forecasts[name] = replace(
            shared,
            value=value,
            lower=value - half,
            upper=value + half,
            raw=values.get("raw", np.full(value.shape, np.nan)),
            threshold=threshold,
            probability=chance,
        )
    baselines = [name for name in errors if name in ("raw", "persistence", "kalman")]
    return Replay(
        forecasts,
        observed,
        np.zeros(len(steps), int),
        reference=baselines[0],
        chosen=tuple(name for name in errors if name not in baselines) or (baselines[0],),
        protocol="Fitted on June, scored on July.",
    )
