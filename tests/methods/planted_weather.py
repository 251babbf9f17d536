"""Small simulated inputs whose errors have a known structure."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.methods.contract import Prediction
from downscale.methods.inputs import Inputs, Samples, Sites

ORIGIN = np.datetime64("2024-05-01", "s")


def series(observed, model=None, *, step=HOUR, offsets=0.0, **more):
    """Inputs of a plain time series, from (steps, stations) or (steps,) values."""
    observed = np.array(observed, float).reshape(len(observed), -1)
    stations = observed.shape[1]
    sites = Sites(*np.zeros((2, stations)), np.arange(stations), np.zeros(stations) + offsets)
    local = None if model is None else np.array(model, float).reshape(observed.shape)
    return Inputs(ORIGIN, step, observed, sites, np.arange(len(observed)), local=local, **more)


def weather(days, stations=6, *, step=HOUR, seed=0, noise=4.0, **more):
    """A model with a daily cycle and changing days; observations are the model plus noise, with gaps."""
    rng = np.random.default_rng(seed)
    per_day = DAY // step
    cycle = 15 * np.sin((np.arange(days * per_day) % per_day - 9) * np.pi / 12)[:, None] * (per_day > 1)
    model = 60 + cycle + np.repeat(rng.uniform(-25, 25, (days, stations)), per_day, axis=0)
    observed = model + noise * rng.normal(size=model.shape)
    observed[rng.random(model.shape) < 0.05] = np.nan
    return series(observed, model, step=step, **more)


def as_runs(inputs, length, drift=0.0):
    """One run a day, `length` steps long, each `drift` higher than the one before."""
    day = inputs.steps_per_day
    issues = np.arange(0, len(inputs.observed) - length + 1, day)
    time, issued = (issues[:, None] + np.arange(length)).ravel(), np.repeat(issues, length)
    local = inputs.local[time] + drift * (issued // day)[:, None]
    return replace(inputs, time=time, run_issued=issued, local=local)


def until(inputs, step):
    """The training period that ends before `step`."""
    return replace(inputs.take(np.flatnonzero(inputs.time < step)), observed=inputs.observed[:step])


def last_month(inputs, samples):
    """What a live forecast of one issue is given: a later origin, 30 days of history and nothing unknown."""
    day, issued = inputs.steps_per_day, samples.issued[0]
    oldest = issued - 30 * day
    shift = oldest // day * day
    observed = inputs.observed.copy()
    observed[:oldest] = observed[samples.known[0] :] = np.nan
    rows = np.flatnonzero(inputs.time >= oldest)
    if inputs.run_issued is not None:
        rows = rows[inputs.run_issued[rows] <= issued]
    cut = inputs.take(rows)
    live = replace(
        cut,
        origin=inputs.origin + shift * inputs.step,
        observed=observed[shift:],
        time=cut.time - shift,
        run_issued=None if cut.run_issued is None else cut.run_issued - shift,
    )
    return live, Samples(np.searchsorted(rows, samples.row), samples.issued - shift, samples.known - shift)


def unflagged(values):
    return Prediction(values, np.zeros(values.shape, np.uint16))
