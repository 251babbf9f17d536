"""Fill gaps in predictors from the most similar training rows."""

import numpy as np

from downscale.data.arrays import Array

_BLOCK_VALUES = 250_000
_TIE_BREAK = 1e-12  # added per donor row: above the rounding of a distance, below any real difference


def knn_fill(values: Array, donors: Array, neighbours: int = 10) -> Array:
    """Return `values` (n, k) with each NaN replaced by the mean of the nearest `donors` (d, k) that have it.

    Columns are standardised by the donors, and two rows are compared by their mean squared difference over
    the columns that both have. Earlier donors win ties. A gap with no comparable donor gets the donors' mean,
    and stays NaN only where no donor has that column at all.
    """
    filled = np.array(values, float)
    given = np.isfinite(donors)
    gaps = ~np.isfinite(filled) & given.any(axis=0)
    if not gaps.any():
        return filled
    count = given.sum(axis=0)
    mean = np.where(given, donors, 0).sum(axis=0, dtype=float) / np.maximum(count, 1)
    centred = np.where(given, donors - mean, 0)
    spread = np.sqrt((centred**2).sum(axis=0) / np.maximum(count - 1, 1))
    spread[spread <= 1e-12 * np.abs(mean)] = 1
    targets, pool = (filled - mean) / spread, centred / spread
    for column in np.flatnonzero(gaps.any(axis=0)):
        rows, able = np.flatnonzero(gaps[:, column]), given[:, column]
        found = _neighbour_means(targets[rows], pool[able], given[able], centred[able, column], neighbours)
        filled[rows, column] = mean[column] + found
    return filled


def _neighbour_means(targets: Array, pool: Array, given: Array, gifts: Array, neighbours: int) -> Array:
    """For each target the mean of `gifts` over its nearest rows of `pool`; zero if none shares a column."""
    present = np.isfinite(targets)
    targets = np.where(present, targets, 0)
    means = np.zeros(len(targets))
    comparable = np.flatnonzero(present.any(axis=1))
    left, right = np.hstack([targets**2, -2 * targets, present]), np.hstack([given, pool, pool**2]).T
    order = np.arange(len(pool)) * _TIE_BREAK
    most = min(neighbours, len(pool))
    size = max(1, _BLOCK_VALUES // len(pool))
    for start in range(0, len(comparable), size):
        rows = comparable[start : start + size]
        shared = present[rows] @ right[: given.shape[1]]
        distance = np.divide(left[rows] @ right, shared, out=np.full(shared.shape, np.inf), where=shared > 0)
        distance += order
        nearest = np.sort(np.argpartition(distance, most - 1, axis=1)[:, :most], axis=1)
        real = np.isfinite(np.take_along_axis(distance, nearest, axis=1))
        means[rows] = (gifts[nearest] * real).sum(axis=1) / np.maximum(real.sum(axis=1), 1)
    return means
