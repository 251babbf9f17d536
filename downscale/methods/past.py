"""What the past offers a forecast: the model's earlier values, and recent observations."""

import numpy as np

from downscale.data.arrays import Array, picked
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.methods.sharing import shared

_SAMPLES_AT_ONCE = 64


@shared
def raw_values(inputs: Inputs, samples: Samples) -> Array:
    """(samples, stations) the model's own value; NaN without a grid."""
    if inputs.local is None:
        return np.full((len(samples), inputs.stations), np.nan)
    return picked(inputs.local, samples.row)


def model_history(inputs: Inputs, steps: slice = slice(None)) -> Array:
    """(steps, stations) the model's value for each past step; NaN where it has none, as without a grid."""
    if inputs.local is None:
        return np.full(inputs.observed[steps].shape, np.nan)
    rows = inputs.history_rows()[steps]
    model = picked(inputs.local, rows)
    return np.where(rows[:, None] < 0, np.nan, model) if (rows < 0).any() else model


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
