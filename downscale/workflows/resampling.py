"""Bring a grid's records to the hours or days on which it is paired."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.clock import floor_time
from downscale.data.field import CHUNK_VALUES, ArrayField, FieldView, by_chunks
from downscale.data.grid import Grid
from downscale.parallel import Workers
from downscale.verification.daily import daily_statistic

_IN_MEMORY_VALUES = 64_000_000


def take_records(grid: Grid, rows: Array) -> Grid:
    reference = None if grid.reference is None else grid.reference[rows]
    return replace(grid, time=grid.time[rows], reference=reference, field=FieldView(grid.field, rows))


def between(grid: Grid, start: np.datetime64 | None, end: np.datetime64 | None) -> Grid:
    """The records with `start` ≤ time < `end`."""
    keep = np.ones(len(grid.time), bool)
    if start is not None:
        keep &= grid.time >= start
    if end is not None:
        keep &= grid.time < end
    return take_records(grid, np.flatnonzero(keep))


def converted(grid: Grid, factor: float, workers: Workers) -> Grid:
    """The grid in other units: held in memory if it is small, else still read on demand."""
    records, cells = grid.field.shape
    field = FieldView(grid.field, np.arange(records), factor)
    if not 0 < records * cells <= _IN_MEMORY_VALUES:
        return replace(grid, field=field)
    if not field.compressed:
        return replace(grid, field=ArrayField(field.read(np.arange(records))))
    values = np.empty(field.shape, np.float32)
    for rows, chunk in by_chunks(field.read, field, workers.local):
        values[rows] = chunk
    return replace(grid, field=ArrayField(values))


def to_hours(grid: Grid) -> Grid:
    """Records on whole hours. A mean over several hours stands for each; shorter steps are averaged."""
    if grid.averaged and grid.step is not None and grid.step > HOUR:
        hours = int(grid.step // HOUR)
        spread = take_records(grid, np.repeat(np.arange(len(grid.time)), hours))
        grid = replace(spread, time=spread.time + np.tile(np.arange(hours), len(grid.time)) * HOUR)
    hour = floor_time(grid.time, HOUR)
    new = np.ones(len(hour), bool)
    new[1:] = hour[1:] != hour[:-1]
    if grid.reference is not None:
        new[1:] |= grid.reference[1:] != grid.reference[:-1]
    grid = replace(grid, time=hour)
    if new.all():
        return grid
    groups = np.split(np.arange(len(hour)), np.flatnonzero(new)[1:])
    means = np.stack([grid.field.read(rows).mean(axis=0) for rows in groups])
    return replace(take_records(grid, np.flatnonzero(new)), field=ArrayField(means))


def to_days(grid: Grid, rule: str, offsets: Array) -> Grid:
    """The daily statistic of an hourly grid, on each cell's own clock. A day comes from one run."""
    all_rows = np.arange(len(grid.time))
    runs = [all_rows]
    if grid.reference is not None:
        runs = np.split(all_rows, np.flatnonzero(grid.reference[1:] != grid.reference[:-1]) + 1)
    spacing = 1 if grid.step is None or grid.averaged else max(1, int(grid.step // HOUR))
    pieces = [
        (rows[0], *piece)
        for rows in runs
        if len(rows)
        for piece in _days_of(grid.time[rows], _reader(grid, rows), spacing, rule, offsets)
    ]
    if not pieces:
        return replace(take_records(grid, all_rows[:0]), step=DAY)
    first_rows = np.concatenate([np.full(len(dates), row) for row, dates, _ in pieces])
    return replace(
        take_records(grid, first_rows),
        time=np.concatenate([dates for _, dates, _ in pieces]),
        field=ArrayField(np.concatenate([values for _, _, values in pieces])),
        step=DAY,
    )


def _reader(grid: Grid, rows: Array) -> Callable[[Array], Array]:
    return lambda index: grid.field.read(rows[index])


def _days_of(
    time: Array, read: Callable[[Array], Array], spacing: int, rule: str, offsets: Array
) -> list[tuple[Array, Array]]:
    """Dates and statistics of one run or series, a few days at a time so that memory stays bounded."""
    days = np.unique(floor_time(time, DAY))
    days = np.union1d(days - DAY, np.union1d(days, days + DAY))
    block = max(4, CHUNK_VALUES // (24 * len(offsets)))
    pieces = []
    for number in np.unique((days - days[0]) // (block * DAY)):
        first = days[0] + number * block * DAY
        start, hours = first - DAY, (block + 3) * 24  # the margins cover every offset and 8-hour window
        index = np.flatnonzero((time >= start) & (time < start + hours * HOUR))
        if not len(index):
            continue
        hour = (time[index] - start) // HOUR
        hourly = np.full((hour[-1] + 1, len(offsets)), np.nan, np.float32)
        hourly[hour] = read(index)
        _interpolate(hourly, hour, spacing)
        dates, values = daily_statistic(hourly, start, offsets, rule)
        keep = (dates >= first) & (dates < first + block * DAY) & np.isfinite(values).any(axis=1)
        pieces.append((dates[keep], values[keep].astype(np.float32)))
    return pieces


def _interpolate(hourly: Array, hour: Array, spacing: int) -> None:
    """Fill the hours between a model's 3- or 6-hourly steps, which alone make no complete day."""
    before = hour[:-1][np.diff(hour) == spacing]
    for ahead in range(1, spacing if spacing <= 6 else 0):
        share = ahead / spacing
        hourly[before + ahead] = (1 - share) * hourly[before] + share * hourly[before + spacing]
