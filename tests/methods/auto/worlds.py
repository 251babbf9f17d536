"""Small simulated networks with planted faults in the model."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.data.field import ArrayField
from downscale.data.grid import Cells
from downscale.methods.auto import METHOD
from downscale.methods.contract import Tuning
from downscale.methods.inputs import Inputs, Sites

SHAPE = 8, 9


def red_noise(rng, shape, memory):
    keep = np.exp(-1 / memory)
    values = rng.standard_normal(shape)
    for step in range(1, shape[0]):
        values[step] = keep * values[step - 1] + np.sqrt(1 - keep**2) * values[step]
    return values


def world(days=70, day=24, stations=8, noise=3.0, drift=5.0, seed=0):
    """Each station measures the cell two columns east of its own, plus a drifting bias and lasting noise."""
    rng, steps = np.random.default_rng(seed), days * day
    rows, columns = np.divmod(np.arange(SHAPE[0] * SHAPE[1]), SHAPE[1])
    cells = Cells(45 + 0.1 * rows, 10 + 0.1 * columns, SHAPE)
    cycle = -10 * np.cos(2 * np.pi * np.arange(steps)[:, None] / day) * (day > 1)
    grid = 60 + cycle + 8 * red_noise(rng, (steps, 1), day) + 6 * red_noise(rng, (steps, len(cells)), day / 4)
    grid = grid.astype(np.float32)
    cell = rng.choice(np.flatnonzero(columns < SHAPE[1] - 2), stations, replace=False)
    observed = 5 + 0.8 * grid[:, cell + 2] + drift * red_noise(rng, (steps, stations), 15 * day)
    observed += noise * red_noise(rng, (steps, stations), day / 3)
    observed[rng.random(observed.shape) < 0.05] = np.nan
    return Inputs(
        origin=np.datetime64("2024-05-01", "s"),
        step=HOUR if day > 1 else DAY,
        observed=observed,
        sites=Sites(cells.latitude[cell], cells.longitude[cell], cell, np.ones(stations)),
        time=np.arange(steps),
        field=ArrayField(grid),
        cells=cells,
        local=grid[:, cell],
    )


def with_grid(inputs, grid):
    return replace(inputs, field=ArrayField(grid), local=grid[:, inputs.sites.cell])


def as_runs(inputs, days=4, growth=4.0):
    """Daily runs whose error grows by `growth` a day of lead."""
    day = inputs.steps_per_day
    samples = inputs.series_samples(np.arange(0, len(inputs.observed), day), days * day)
    runs = replace(inputs.take(samples.row), run_issued=samples.issued)
    error = red_noise(np.random.default_rng(1), (len(samples), 1), day / 2)
    lead = (runs.time - runs.run_issued)[:, None] / day
    return with_grid(runs, (runs.field.values + growth * lead * error).astype(np.float32))


def between(inputs, first, last):
    """Only those days, counted from a new origin."""
    start, stop = first * inputs.steps_per_day, last * inputs.steps_per_day
    kept = inputs.take(np.flatnonzero((inputs.time >= start) & (inputs.time < stop)))
    return replace(
        kept,
        origin=inputs.origin + first * DAY,
        observed=inputs.observed[start:stop],
        time=kept.time - start,
        run_issued=None if kept.run_issued is None else kept.run_issued - start,
    )


def only(inputs, stations):
    sites = Sites(*(values[stations] for values in vars(inputs.sites).values()))
    return replace(
        inputs, observed=inputs.observed[:, stations], sites=sites, local=inputs.local[:, stations]
    )


def blanked(inputs, steps, stations=slice(None)):
    observed = inputs.observed.copy()
    observed[steps, stations] = np.nan
    return replace(inputs, observed=observed)


def fit(inputs, days=45, tuning=None, **settings):
    training = between(inputs, 0, days)
    return METHOD.fit(training, training.validation_samples()[0], settings, tuning or Tuning())


def daily_issues(inputs, first=45, hour=0, days=1):
    day = inputs.steps_per_day
    return inputs.series_samples(np.arange(first * day + hour, len(inputs.observed), day), days * day)


def rmse(values, observed):
    return np.sqrt(np.nanmean((values - observed) ** 2))
