"""What a correction has to beat: the raw model, persistence and a Kalman bias filter."""

import numpy as np

from downscale.data.arrays import Array, accumulate
from downscale.data.flags import Flag
from downscale.methods.contract import Fit, Method, Prediction, Settings, State, Tuning, Variable
from downscale.methods.fallbacks import bits
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.methods.past import model_history
from downscale.methods.thinning import spread_out
from downscale.parallel import SERIAL, Workers

HALF_LIVES = np.array([1.0, 2.0, 3.0, 5.0, 7.0, 10.0, 14.0, 30.0])
"""The filter's candidates, in days."""

_USUAL_HALF_LIFE = 7.0
_TINY = np.finfo(float).tiny
_BLOCKS = 5
_TUNING_COLUMNS = 500
_ISSUES_AT_ONCE = 48


def _untuned(inputs: Inputs, held_out: Array) -> Fit:
    stations = inputs.stations
    return Fit({}, held_out, [""] * stations, [], np.empty((stations, 0)), np.zeros(stations, np.uint16))


def _predict_raw(state: State, inputs: Inputs, samples: Samples, workers: Workers = SERIAL) -> Prediction:
    assert inputs.local is not None
    values = inputs.local[samples.row].astype(float, copy=False)
    return Prediction(values, np.zeros(values.shape, np.uint16))


def _fit_raw(inputs: Inputs, samples: Samples, settings: Settings, tuning: Tuning) -> Fit:
    return _untuned(inputs, _predict_raw({}, inputs, samples).values)


def _latest_steps(values: Array, steps: Array, period: int = 1) -> Array:
    """(len(steps), stations) the latest step with a value among `step, step - period, ...`; -1 for none."""
    values = values[: steps.max(initial=0) + 1]
    count, stations = values.shape
    numbers = np.arange(1, count + 1, dtype=np.min_scalar_type(count))[:, None]
    latest = np.zeros((-(-count // period) * period + period, stations), numbers.dtype)
    np.multiply(np.isfinite(values), numbers, out=latest[period : period + count])
    accumulate(np.maximum, latest.reshape(-1, period * stations))
    return np.subtract(latest[np.clip(steps, -1, count - 1) + period], 1, dtype=np.int32)


def _recency_flags(inputs: Inputs, samples: Samples, latest: Array) -> Array:
    """Flag the samples whose (samples, stations) `latest` observation is stale, or not in the history."""
    day = inputs.steps_per_day
    absent = latest < np.maximum(samples.issued - HISTORY_DAYS * day, 0)[:, None]
    stale = latest < (samples.issued - inputs.obs_delay - 1 - day)[:, None]
    return bits(absent, Flag.NO_RECENT) | bits(stale & ~absent, Flag.STALE_OBS)


def _predict_persistence(
    state: State, inputs: Inputs, samples: Samples, workers: Workers = SERIAL
) -> Prediction:
    """The latest observation at the same hour of day; failing that, the latest at any hour."""
    day, observed = inputs.steps_per_day, inputs.observed
    last = np.minimum(samples.known, len(observed)) - 1
    same_hour = last - (last - inputs.time[samples.row]) % day
    oldest = np.maximum(samples.issued - HISTORY_DAYS * day, 0)[:, None]
    source = _latest_steps(observed, same_hour, day)
    latest = _latest_steps(observed, last)
    np.copyto(source, latest, where=source < oldest)
    values = np.take_along_axis(observed, source, axis=0)
    values[source < oldest] = np.nan
    return Prediction(values, _recency_flags(inputs, samples, latest))


def _fit_persistence(inputs: Inputs, samples: Samples, settings: Settings, tuning: Tuning) -> Fit:
    return _untuned(inputs, _predict_persistence({}, inputs, samples).values)


def _predict_kalman(state: State, inputs: Inputs, samples: Samples, workers: Workers = SERIAL) -> Prediction:
    errors = inputs.observed - model_history(inputs)
    values = _filtered(inputs, samples, errors, np.full(len(samples), state["half_life"].values))
    return Prediction(values, _recency_flags(inputs, samples, _latest_steps(errors, samples.known - 1)))


def _fit_kalman(inputs: Inputs, samples: Samples, settings: Settings, tuning: Tuning) -> Fit:
    """One half-life for all stations. A block's out-of-fold values use the one that the others choose."""
    day, stations = inputs.steps_per_day, inputs.stations
    errors = inputs.observed - model_history(inputs)
    days, losses = _daily_losses(errors, day)
    blocks = np.array_split(np.arange(len(days)), _BLOCKS)
    first_days = np.array([days[block[0]] for block in blocks[1:] if len(block)], int)
    by_block = np.array([_best(np.delete(losses, block, axis=1)) for block in blocks])
    block_of = np.searchsorted(first_days, inputs.time[samples.row] // day, side="right")
    half_life = _best(losses)
    return Fit(
        state={"half_life": Variable((), np.array(half_life), "half-life of the bias filter, in days")},
        held_out=_filtered(inputs, samples, errors, by_block[block_of]),
        settings=[f"half_life={half_life:g}d"] * stations,
        terms=["half_life_days"],
        estimates=np.full((stations, 1), half_life),
        flags=np.zeros(stations, np.uint16),
    )


def _filtered(inputs: Inputs, samples: Samples, errors: Array, half_lives: Array) -> Array:
    """The model plus the weighted mean of its known errors at the same hour, with each sample's half-life.

    An hour with no error in the history takes the mean over all hours.
    """
    day, values = inputs.steps_per_day, _predict_raw({}, inputs, samples).values
    changes = np.diff([samples.issued, samples.known, half_lives], prepend=np.nan).any(axis=0)
    issue, first = np.cumsum(changes) - 1, np.flatnonzero(changes)
    known = np.minimum(samples.known[first], len(errors))
    oldest = np.maximum(samples.issued[first] - HISTORY_DAYS * day, 0)
    hour = inputs.time[samples.row] % day
    for start in range(0, len(first), _ISSUES_AT_ONCE):
        issues = slice(start, start + _ISSUES_AT_ONCE)
        rows = slice(*np.searchsorted(issue, [issues.start, issues.stop]))
        sums = _sums_by_hour(errors, day, oldest[issues], known[issues], half_lives[first[issues]])
        own = issue[rows] - start
        total, weight = at_hour = sums[:, hour[rows], own]
        if not weight.all():
            total, weight = np.where(weight > 0, at_hour, sums.sum(axis=1)[:, own])
        values[rows] += total / np.maximum(weight, _TINY)
    return values


def _sums_by_hour(errors: Array, day: int, oldest: Array, known: Array, half_lives: Array) -> Array:
    """(2, hours, issues, stations) weighted sums of the errors from `oldest` to `known`, and of weights."""
    start = oldest.min() // day * day
    days = max(0, -((start - known.max()) // day))
    errors = errors[start : start + days * day]
    terms = np.zeros((2, days * day, errors.shape[1]))
    terms[1, : len(errors)] = present = np.isfinite(errors)
    terms[0, : len(errors)] = np.where(present, errors, 0)
    step = start + np.arange(days) * day + np.arange(day)[:, None, None]
    age = (known[:, None] - 1 - step) // day
    weights = np.exp2(-np.abs(age) / half_lives[:, None]) * ((age >= 0) & (step >= oldest[:, None]))
    return weights @ terms.reshape(2, days, day, errors.shape[1]).transpose(0, 2, 1, 3)


def _daily_losses(errors: Array, day: int) -> tuple[Array, Array]:
    """The days with errors, and (half-lives, days) squared errors of forecasting each from those before."""
    series = np.full((-(-len(errors) // day) * day, errors.shape[1]), np.nan, np.float32)
    series[: len(errors)] = errors
    series = series.reshape(len(series) // day, -1)
    days = np.flatnonzero(np.isfinite(series).any(axis=1))
    series = series[days][:, spread_out(series.shape[1], _TUNING_COLUMNS)]
    present = np.isfinite(series)
    series = np.where(present, series, 0)
    losses = np.zeros((len(HALF_LIVES), len(days)))
    for first in range(0, len(days), HISTORY_DAYS):
        rows, past = (
            slice(first, first + HISTORY_DAYS),
            slice(max(first - HISTORY_DAYS, 0), first + HISTORY_DAYS),
        )
        age = days[rows, None] - days[past]
        age = np.where((age > 0) & (age <= HISTORY_DAYS), age, np.inf)
        weights = (0.5 ** (age / HALF_LIVES[:, None, None])).astype(np.float32)
        bias = weights @ series[past] / np.maximum(weights @ present[past], 1e-30)
        losses[:, rows] = ((bias - series[rows]) ** 2 * present[rows]).sum(axis=2)
    return days, losses


def _best(losses: Array) -> float:
    total = losses.sum(axis=1)
    return float(HALF_LIVES[total.argmin()]) if np.ptp(total) > 1e-6 * total.max() else _USUAL_HALF_LIFE


RAW = Method(_fit_raw, _predict_raw, needs_grid=True, baseline=True)
PERSISTENCE = Method(_fit_persistence, _predict_persistence, baseline=True)
KALMAN = Method(_fit_kalman, _predict_kalman, needs_grid=True, baseline=True)
