"""Match a grid and observations by time and position, giving the arrays that methods take."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.bundle import bundle
from downscale.data.clock import floor_time, span, time_text
from downscale.data.grid import Grid
from downscale.data.observations import Observations
from downscale.data.quality import screen
from downscale.data.units import conversion_factor
from downscale.errors import InputError, OptionError, describe
from downscale.methods.daily import day_offsets
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Sites
from downscale.options import Options
from downscale.options.values import duration_text
from downscale.parallel import Workers
from downscale.verification.daily import daily_statistic
from downscale.workflows import covariates, resampling
from downscale.workflows.matching_units import Units, check_sizes, settle_units
from downscale.workflows.placing import Placement, solar_offset
from downscale.workflows.sources import Sources, celsius

HISTORY = HISTORY_DAYS * DAY
_US_OZONE_DAY_ENDS = 7
_SCREENING_MARGIN = 10 * DAY
"""Quality control looks this far back to tell a stuck sensor."""


@bundle
class Paired:
    """Model and observations on one time axis, in the output's units, before quality control."""

    sources: Sources
    units: Units
    inputs: Inputs
    run_time: Array | None
    """(records,) when each record's run is issued."""
    obs_delay: np.timedelta64
    """How long after a step's end on the axis its observation is known."""
    statistic: str | None
    """The rule behind daily values, where the inputs or the options say."""
    dropped: dict[str, Array]
    """Rows that each station lost before pairing, by reason."""

    @property
    def placement(self) -> Placement:
        return self.sources.placement

    @property
    def time(self) -> Array:
        """(records,)"""
        return self.inputs.origin + self.inputs.time * self.inputs.step


def pair(
    sources: Sources,
    options: Options,
    workers: Workers,
    start: np.datetime64 | None,
    end: np.datetime64 | None,
    fitted_units: Units | None = None,
) -> Paired:
    """Pair the records with `start` ≤ time < `end`. A forecast gives the units of its model."""
    grid, observations, placement = sources.grid, sources.observations, sources.placement
    units = settle_units(sources, options, fitted_units)
    step = sources.step or _common_step(sources)
    statistic = _statistic(sources, options) if step == DAY else None
    factor = conversion_factor(units.observations, units.output, sources.variable, celsius(options))
    values = observations.values if factor == 1 else observations.values * factor
    observations = replace(observations, values=values, units=units.output or None)
    if observations.step < step:
        observations = _daily_observations(observations, statistic or "mean", placement, options)

    lags = tuple(_steps(lag, step, "--lag ") for lag in sources.lags)
    if grid:
        factor = conversion_factor(units.grid, units.output, sources.variable, celsius(options))
        grid = _on_steps(grid, step, statistic or "mean", placement, options, start, end)
        grid = resampling.converted(grid, factor, workers)
        time = grid.time
    else:
        time = _table_times(sources, options.horizon, start, end)
    if not len(time):
        raise no_pairs(sources, start, end)

    earliest = time.min() - HISTORY - _SCREENING_MARGIN
    origin = floor_time(max(earliest, min(time.min(), observations.start)), DAY)
    steps = int((time.max() - origin) // step) + 1
    inputs = Inputs(
        origin=origin,
        step=step,
        observed=_on_axis(observations.values, observations.start, origin, steps, step),
        sites=placement.sites,
        time=(time - origin) // step,
        lags=lags,
        radius_km=options.radius,
    )
    run_time, obs_delay = None, span(options.obs_delay)
    if grid:
        local = covariates.read_columns(grid.field, placement.cell, workers)
        inputs = replace(inputs, field=grid.field, cells=grid.cells, local=local)
        if fitted_units is None:
            check_sizes(inputs.response, local, sources, units)
    if grid and grid.reference is not None:
        run_time = grid.reference + span(options.issue_delay)
        inputs = replace(inputs, run_issued=-((origin - run_time) // step))
    if step == DAY and (run_time is not None or sources.observations.step < DAY):
        obs_delay = obs_delay + _overhang(statistic or "mean", placement, options)
    late = 0 * HOUR if run_time is None else ((origin - run_time) % step).max()
    inputs = replace(inputs, obs_delay=int(-(-(obs_delay + late) // step)))
    inputs = _with_covariates(inputs, sources, grid, observations, placement, workers)
    return Paired(sources, units, inputs, run_time, obs_delay, statistic, observations.dropped)


def _overhang(rule: str, placement: Placement, options: Options) -> np.timedelta64:
    """How long after midnight UTC the last station's day is complete.

    It counts wherever issue times are by the UTC clock: with runs, or with hourly observations.
    """
    offsets = day_offsets(placement.sites, rule, options.day_offset is not None)
    hours = _US_OZONE_DAY_ENDS * (rule == "mda8-us") - offsets.min()
    return span(timedelta(hours=max(0.0, float(hours))))


def _common_step(sources: Sources) -> np.timedelta64:
    """A day if either input is daily, else an hour."""
    grid = sources.grid
    if grid and grid.step is not None and grid.step > DAY and (grid.averaged or grid.step > 7 * DAY):
        raise InputError(
            f"{describe(grid.files)}: its steps are {grid.step / DAY:g} days apart. "
            "Give hourly or daily output."
        )
    daily_grid = grid is not None and grid.step is not None and grid.step >= DAY
    return DAY if daily_grid else sources.observations.step


def no_pairs(sources: Sources, start: np.datetime64 | None, end: np.datetime64 | None) -> InputError:
    grid = sources.grid
    limits = [f" {word} {time_text(t)}" for word, t in (("from", start), ("before", end)) if t is not None]
    advice = "Give files that overlap, or other times."
    if grid and grid.reference is not None and limits:
        advice += " If the files are one time series and not forecast runs, add --runs no."
    if grid and grid.step is not None and (grid.step >= DAY) != (sources.observations.step >= DAY):
        hourly = "observations" if grid.step >= DAY else "model values"
        advice += f" The pairs are daily, and a day needs 18 hours of {hourly}."
    return InputError(
        f"{coverage_text(sources)}. No valid observation meets a model value{' and'.join(limits)}. {advice}"
    )


def coverage_text(sources: Sources) -> str:
    parts = [(sources.grid.files, sources.grid.time)] if sources.grid else []
    parts.append((sources.observations.files, sources.observations.time))
    return "; ".join(
        f"{describe(files) or 'The data'} covers {time_text(time.min())} to {time_text(time.max())}"
        for files, time in parts
        if len(time)
    )


def _statistic(sources: Sources, options: Options) -> str | None:
    grid, observations = sources.grid, sources.observations
    of_grid = grid.statistic if grid else None
    statistic = options.obs_statistic or observations.statistic or of_grid
    if grid and of_grid and statistic and of_grid[:4] != statistic[:4] and not options.obs_statistic:
        raise InputError(
            f"{describe(grid.files)} holds the daily {of_grid}, but {describe(observations.files)} the daily "
            f"{statistic}. Give like with like, or say what the observations are with --obs-statistic."
        )
    return statistic


def _steps(length: timedelta, step: np.timedelta64, flag: str) -> int:
    if span(length) % step or span(length) > HISTORY:
        unit = "days" if step == DAY else "hours"
        raise OptionError(
            f"{flag}{duration_text(length)}: expected whole {unit}, as the data have, "
            f"up to {HISTORY_DAYS} days."
        )
    return int(span(length) // step)


def add_counts(first: dict[str, Array], second: dict[str, Array]) -> dict[str, Array]:
    return {reason: np.add(first.get(reason, 0), second.get(reason, 0)) for reason in first | second}


def _daily_observations(
    hourly: Observations, rule: str, placement: Placement, options: Options
) -> Observations:
    """Hourly observations as the daily statistic that the grid holds. Covariates stay hourly."""
    if not len(hourly.values):
        return replace(hourly, step=DAY)
    values, dropped = screen(hourly.values, hourly.variable, hourly.units, HOUR, causal=True)
    offsets = day_offsets(placement.sites, rule, options.day_offset is not None)
    dates, values = daily_statistic(values, hourly.start, offsets, rule)
    start = dates[0] if len(dates) else hourly.start
    return replace(hourly, start=start, step=DAY, values=values, dropped=add_counts(hourly.dropped, dropped))


def _on_steps(
    grid: Grid,
    step: np.timedelta64,
    rule: str,
    placement: Placement,
    options: Options,
    start: np.datetime64 | None,
    end: np.datetime64 | None,
) -> Grid:
    """The grid's records of the period, as hours or days."""
    hourly = grid.step is not None and grid.step < DAY
    if hourly or step == HOUR:
        margins = (None if start is None else start - 2 * DAY, None if end is None else end + 2 * DAY)
        grid = resampling.to_hours(resampling.between(grid, *margins))
    if hourly and step == DAY:
        cells, offset = grid.cells, options.day_offset
        offsets = solar_offset(cells.longitude) if offset is None else np.full(len(cells), offset)
        offsets[placement.cell] = placement.day_offset
        clocks = Sites(cells.latitude, cells.longitude, np.arange(len(cells)), offsets)
        grid = resampling.to_days(grid, rule, day_offsets(clocks, rule, offset is not None))
    grid = replace(grid, time=floor_time(grid.time, step), step=step)
    return resampling.between(grid, start, end)


def _table_times(
    sources: Sources, horizon: timedelta | None, start: np.datetime64 | None, end: np.datetime64 | None
) -> Array:
    """Without a grid, the steps that have a response or the covariates nearest in time.

    With lags alone it is every step, and beyond the last observation the horizon, or else the longest lag.
    """
    observations = sources.observations
    step = observations.step

    def present(values: Array) -> Array:
        return observations.time[np.isfinite(values).any(axis=1)]

    time = present(observations.values)
    if sources.covariates:
        nearest = min(source.lag for source in sources.covariates)
        for source in sources.covariates:
            if source.lag == nearest:
                time = np.union1d(time, present(observations.covariates[source.name]) + span(nearest))
    elif len(time):
        time = np.arange(time[0], time[-1] + step + span(horizon or sources.lags[-1]), step)
    time = time if start is None else time[time >= start]
    return time if end is None else time[time < end]


def _on_axis(
    values: Array, start: np.datetime64, origin: np.datetime64, steps: int, step: np.timedelta64
) -> Array:
    """`values`, which begin at `start`, on an axis of `steps` from `origin`."""
    shift = int((start - origin) // step) if len(values) else 0
    if shift <= 0 and steps - shift <= len(values):
        return values[-shift : steps - shift]
    placed = np.full((steps, values.shape[1]), np.nan)
    first, last = max(0, shift), min(steps, shift + len(values))
    if first < last:
        placed[first:last] = values[first - shift : last - shift]
    return placed


def _with_covariates(
    inputs: Inputs,
    sources: Sources,
    grid: Grid | None,
    observations: Observations,
    placement: Placement,
    workers: Workers,
) -> Inputs:
    found: dict[str, Array] = {}
    for source in sources.covariates:
        lag = _steps(source.lag, inputs.step, f"--covariate {source.name}@")
        if grid and source.grid:
            found |= covariates.from_grid(source, grid, placement.cell, placement.day_offset, workers)
            continue
        for name, values in covariates.components(source, observations.covariates[source.name]).items():
            start = sources.observations.start
            if sources.observations.step < inputs.step:
                dates, values = daily_statistic(values, start, placement.day_offset, "mean")
                start = dates[0] if len(dates) else start
            start = start + lag * inputs.step
            found[name] = _on_axis(values, start, inputs.origin, len(inputs.observed), inputs.step)[
                inputs.time
            ]
    if not found:
        return inputs
    return replace(inputs, covariates=np.stack(list(found.values()), axis=2), covariate_names=tuple(found))
