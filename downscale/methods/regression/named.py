"""Covariates and lags as predictors, with their gaps filled from training rows."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.knn import knn_fill

_DONOR_ROWS = 50_000
_LEAST_DONORS, _MOST_DONORS = 300, 10_000


def names(inputs: Inputs) -> list[str]:
    """The covariates' names, then the lags', such as `lag_24h` or, for daily steps, `lag_1d`."""
    unit, suffix = (DAY, "d") if inputs.step >= DAY else (HOUR, "h")
    return [*inputs.covariate_names, *(f"lag_{lag * inputs.step / unit:g}{suffix}" for lag in inputs.lags)]


def read(inputs: Inputs, rows: Array) -> Array:
    """(stations, rows, columns) the covariates and lags, NaN in a gap, and then the station's own cell.

    The cell only helps to find similar rows. With neither covariates nor lags there are no columns.
    """
    columns = [] if inputs.covariates is None else list(np.moveaxis(inputs.covariates[rows], 2, 0))
    for lag in inputs.lags:
        step = inputs.time[rows] - lag
        columns.append(np.where(step[:, None] >= 0, inputs.observed[np.maximum(step, 0)], np.nan))
    if not columns:
        return np.empty((inputs.stations, len(rows), 0))
    if inputs.local is not None:
        columns.append(inputs.local[rows])
    values = np.stack([column.T for column in columns], axis=-1, dtype=float)
    return np.where(np.isfinite(values), values, np.nan)


def unknown_lags(inputs: Inputs, samples: Samples) -> Array:
    """(samples,) how many of the shortest lags reach observations that had not arrived at issue time.

    This numbers the lag sets: set k goes without the k shortest lags.
    """
    return np.searchsorted(inputs.lags, inputs.time[samples.row] - samples.known, side="right")


def columns_of(inputs: Inputs, lag_set: int) -> Array:
    """Which of `names` a lag set uses."""
    first = len(inputs.covariate_names)
    return np.array([*range(first), *range(first + lag_set, first + len(inputs.lags))], int)


def select(values: Array, inputs: Inputs, lag_set: int) -> Array:
    """The columns of `read` that a lag set may look at."""
    first = len(inputs.covariate_names)
    return np.delete(values, np.s_[first : first + lag_set], axis=-1) if lag_set else values


def donor_rows(rows: int, stations: int) -> Array:
    """The training rows that fill gaps: all, or an even spread where all would swell the model file."""
    count = min(rows, max(_LEAST_DONORS, min(_DONOR_ROWS // stations, _MOST_DONORS)))
    return np.linspace(0, rows - 1, count).round().astype(int)


def fill(values: Array, donors: Array, count: int) -> Array:
    """The first `count` columns of (stations, rows, columns) values, filled from each station's donors.

    A column that no donor has stays NaN.
    """
    filled = values[..., :count].copy()
    wanted = np.isnan(filled) & ~np.isnan(donors[..., :count]).all(axis=1, keepdims=True)
    gaps = wanted.sum(axis=-1) > 0
    for station in np.flatnonzero(gaps.any(axis=1)):
        rows = gaps[station]
        filled[station, rows] = knn_fill(values[station, rows], donors[station])[:, :count]
    return filled


def fill_without_each(values: Array, donor: Array, edges: Array, count: int) -> Iterator[Array]:
    """Yield what `fill` gives when each block of rows in turn is taken from the rows that are `donor`."""
    gaps = np.isnan(values[..., :count])
    for found in _gap_values(values.tobytes(), values.shape, donor.tobytes(), tuple(edges.tolist()), count):
        filled = values[..., :count].copy()
        filled[gaps] = found
        yield filled


@lru_cache(maxsize=4)
def _gap_values(
    data: bytes, shape: tuple[int, ...], mask: bytes, edges: tuple[int, ...], count: int
) -> list[Array]:
    """Remembered, as this is most of a leave-one-out fit and the same for every method in a comparison."""
    values, donor = np.frombuffer(data).reshape(shape), np.flatnonzero(np.frombuffer(mask, bool))
    gaps = np.isnan(values[..., :count])
    return [
        fill(values, values[:, donor[(donor < start) | (donor >= stop)]], count)[gaps]
        for start, stop in pairwise(edges)
    ]
