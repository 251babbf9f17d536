"""How sure a gain is: resample blocks of days, with all stations together."""

from statistics import NormalDist

import numpy as np

from downscale.data.arrays import Array
from downscale.verification.continuous import gain

CONFIDENCE = 0.95
FEWEST_DAYS = 8
_RESAMPLES = 1000
_SEED = 0


def gain_intervals(squared_error: dict[str, Array], reference: str, count: Array) -> dict[str, Array]:
    """Each method's (2, columns) interval on its gain, from (days, columns) sums and counts of rows.

    Errors persist for days and are shared by neighbours, so whole runs of days are drawn, the same for
    every method and column. A column with fewer than `FEWEST_DAYS` days gets NaN.
    """
    used = count.any(axis=1)
    days = int(used.sum())
    enough = (count > 0).sum(axis=0) >= FEWEST_DAYS
    if not enough.any():
        return {method: np.full((2, count.shape[1]), np.nan) for method in squared_error}
    length = round(1.5 * days ** (1 / 3))
    draws = _draw_days(days, length)
    resampled_reference = draws @ squared_error[reference][used]
    intervals = {}
    for method, sums in squared_error.items():
        estimate = gain(sums.sum(axis=0), squared_error[reference].sum(axis=0))
        ends = _ends(gain(draws @ sums[used], resampled_reference))
        ends = estimate + (ends - estimate) * _small_sample_factor(days / length)
        ends = np.array([np.minimum(ends[0], estimate), np.clip(ends[1], estimate, 1)])
        intervals[method] = np.where(enough, ends, np.nan)
    return intervals


def _draw_days(days: int, length: int) -> Array:
    """(resamples, days) how often each day is drawn, in blocks that wrap round the end."""
    starts = np.random.default_rng(_SEED).integers(days, size=(_RESAMPLES, -(-days // length), 1))
    drawn = (starts + np.arange(length)).reshape(_RESAMPLES, -1)[:, :days] % days
    drawn += np.arange(_RESAMPLES)[:, None] * days
    return np.bincount(drawn.ravel(), minlength=_RESAMPLES * days).reshape(_RESAMPLES, days).astype(float)


def _ends(gains: Array) -> Array:
    """The percentiles of each column, without the resamples that drew none of its days."""
    ordered = np.sort(gains, axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    tail = np.round(last * (1 - CONFIDENCE) / 2).astype(int)
    return np.take_along_axis(ordered, np.array([tail, last - tail]), axis=0)


def _small_sample_factor(blocks: float) -> float:
    """Few blocks understate the variance, and call for Student's t: here by its series in 1 / degrees."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    degrees = 1.5 * (blocks - 1)  # overlapping blocks hold half as much again as separate ones
    student = 1 + (z**2 + 1) / (4 * degrees) + (5 * z**4 + 16 * z**2 + 3) / (96 * degrees**2)
    return float(student * np.sqrt(blocks / (blocks - 1)))
