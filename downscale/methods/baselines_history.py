"""What the past offers a forecast: the model's earlier values, and recent observations."""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.flags import Flag
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SAMPLES_AT_ONCE = 64


def model_history(inputs: Inputs, steps: slice = slice(None)) -> Array:
    """(steps, stations) the model's value for each past step; NaN where it has none, as without a grid."""
    if inputs.local is None:
        return np.full(inputs.observed[steps].shape, np.nan)
    rows = inputs.history_rows()[steps]
    model = inputs.local[rows]
    model[rows < 0] = np.nan
    return model


def latest_steps(values: Array, steps: Array, period: int = 1) -> Array:
    """(len(steps), stations) the latest step with a value among `step, step - period, ...`; -1 for none."""
    count, stations = values.shape
    latest = np.full((-(-count // period) * period + period, stations), -1, np.int32)
    np.copyto(
        latest[period : period + count], np.arange(count, dtype=np.int32)[:, None], where=np.isfinite(values)
    )
    cycles = latest.reshape(-1, period * stations)
    np.maximum.accumulate(cycles, axis=0, out=cycles)
    return latest[np.clip(steps, -1, count - 1) + period]


def recency_flags(inputs: Inputs, samples: Samples, latest: Array) -> Array:
    """Flag the samples whose (samples, stations) `latest` observation is stale, or not in the history."""
    day = inputs.steps_per_day
    absent = latest < np.maximum(samples.issued - HISTORY_DAYS * day, 0)[:, None]
    stale = latest < (samples.issued - inputs.obs_delay - 1 - day)[:, None]
    return absent * np.uint16(Flag.NO_RECENT) | (stale & ~absent) * np.uint16(Flag.STALE_OBS)


def recent_sums(
    by_day: Array, samples: Samples, day: int, covers: tuple[int, int], half_life: float
) -> Array:
    """Sum (..., days, stations) values over each sample's history, with a `half_life` in days.

    A day's value rests on the steps `covers` (start and end, from its midnight), and counts only if all were
    known and none is older than the history. Returns (..., samples, stations).
    """
    first = np.maximum(-((covers[0] - samples.issued) // day) - HISTORY_DAYS, 0)
    end = np.clip((samples.known - covers[1]) // day + 1, 0, by_day.shape[-2])
    sums = np.zeros((*by_day.shape[:-2], len(samples), by_day.shape[-1]))
    for start in range(0, len(samples), _SAMPLES_AT_ONCE):
        rows = slice(start, start + _SAMPLES_AT_ONCE)
        span = slice(first[rows].min(), end[rows].max())
        days = np.arange(span.start, span.stop)
        usable = (days >= first[rows, None]) & (days < end[rows, None])
        age = np.where(usable, (samples.issued[rows, None] - covers[1]) / day - days, np.inf)
        sums[..., rows, :] = 0.5 ** (age / half_life) @ by_day[..., span, :]
    return sums


def spread_out(count: int, most: int) -> Array:
    """Up to about `most` of `range(count)`, ascending: evenly spread, yet in step with no daily cycle."""
    if count <= most:
        return np.arange(count)
    return np.unique((np.arange(max(most, 1)) * _GOLDEN_RATIO % 1 * count).astype(int))
