"""Covariates at each record and station."""

from functools import partial

import numpy as np

from downscale.data.arrays import DAY, HOUR, TASK_VALUES, Array, row_slices
from downscale.data.clock import floor_time
from downscale.data.field import ArrayField, Field, by_chunks
from downscale.data.grid import Grid
from downscale.errors import InputError, describe
from downscale.parallel import SERIAL, Workers
from downscale.readers.observations import is_direction
from downscale.workflows import resampling
from downscale.workflows.sources import CovariateSource


def components(source: CovariateSource, values: Array) -> dict[str, Array]:
    """A covariate's predictors by name. A wind direction, in degrees, becomes its sine and cosine."""
    if not is_direction(source.name):
        return {source.label: values}
    angle = np.radians(values)
    return {f"{source.label}_sin": np.sin(angle), f"{source.label}_cos": np.cos(angle)}


def read_columns(field: Field, columns: Array, workers: Workers = SERIAL) -> Array:
    """(records, columns) float64: the series of a few cells."""
    found = np.empty((field.shape[0], len(columns)))
    if isinstance(field, ArrayField):

        def fill(rows: slice) -> None:
            found[rows] = field.values[rows].take(columns, axis=1)

        list(workers.local.map(fill, row_slices(*found.shape, values=TASK_VALUES)))
    else:
        for rows, values in by_chunks(partial(field.read, columns=columns), field, workers):
            found[rows] = values
    return found


def from_grid(
    source: CovariateSource, target: Grid, cell: Array, day_offset: Array, workers: Workers
) -> dict[str, Array]:
    """A grid covariate at the records of `target`, each from the same run or else the newest earlier one."""
    grid = source.grid
    assert grid is not None
    if not grid.cells.matches(target.cells):
        raise InputError(
            f"{describe(grid.files)}: {source.name} is on other cells than {target.variable}. "
            "Give both on one grid."
        )
    wanted = target.time - np.timedelta64(source.lag, "s")
    grid = resampling.between(grid, wanted.min() - 2 * DAY, wanted.max() + 2 * DAY)
    hourly = grid.step is None or grid.step < DAY
    if hourly:
        grid = resampling.to_hours(grid)
    else:
        wanted = floor_time(wanted, DAY)
    found = {}
    for name, values in components(source, read_columns(grid.field, cell, workers)).items():
        series = Grid(name, None, grid.cells, grid.time, grid.reference, grid.step, ArrayField(values))
        if hourly and target.step == DAY and grid.step is not None:
            series = resampling.to_days(series, "mean", day_offset)
        rows = _matching_rows(series, wanted, target.reference)
        padded = np.vstack([series.field.read(np.arange(len(series.time))), np.full(len(cell), np.nan)])
        found[name] = padded[rows]
    return found


def _matching_rows(grid: Grid, time: Array, reference: Array | None) -> Array:
    """For each `time` the record of the newest run that is no newer than `reference`; -1 for none."""
    if not len(grid.time):
        return np.full(len(time), -1)
    own = grid.time if grid.reference is None else grid.reference
    limit = time if grid.reference is None or reference is None else reference
    ranks = np.unique(np.concatenate([own, limit]), return_inverse=True)[1]
    width = ranks.max() + 1
    keys = (grid.time - grid.time.min()) // HOUR * width + ranks[: len(own)]
    asked = (time - grid.time.min()) // HOUR * width + ranks[len(own) :]
    order = np.argsort(keys)
    position = np.searchsorted(keys[order], asked, side="right") - 1
    rows = order[position]
    return np.where((position >= 0) & (grid.time[rows] == time), rows, -1)
