"""`predict`: correct a new forecast with a fitted model."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.data.clock import span, time_text
from downscale.data.flags import flag_text
from downscale.data.forecasts import Forecast
from downscale.data.units import conversion_factor
from downscale.errors import InputError, OptionError, describe
from downscale.methods import bounds
from downscale.options import Options
from downscale.outputs.model_file import Model, read_model
from downscale.outputs.netcdf import write_forecast
from downscale.outputs.swap import restore
from downscale.outputs.tables import forecast_table
from downscale.parallel import Workers
from downscale.workflows.forecasting import Labels, in_units, make_forecast, take_stations, warn_of_no_days
from downscale.workflows.issuing import issue_time, refuse_old_run
from downscale.workflows.matching_units import Units, check_sizes, unit_option
from downscale.workflows.model_inputs import open_for_model, requested
from downscale.workflows.outcome import Outcome, Summary
from downscale.workflows.pairing import HISTORY, pair
from downscale.workflows.periods import Timeline
from downscale.workflows.settings import daily_request, inherit
from downscale.workflows.sources import Sources, celsius

log = logging.getLogger(__name__)

type Forecasts = tuple[Forecast, Forecast | None]
"""A forecast, and its daily statistic where one is asked for."""


def predict(options: Options, workers: Workers) -> Outcome:
    model = _open_model(options.model)
    options = inherit(options, model.settings)
    sources = open_for_model(model, options, workers)
    refuse_old_run(sources, options)
    issued = issue_time(sources, options)
    forecasts = forecast_ahead(model, sources, options, workers, issued)
    if forecasts is None:
        raise InputError(f"{nothing_ahead(sources, options, issued)} Give other files, or another --issued.")
    if issued <= model.end:
        log.warning(
            "The model was trained on data up to %s, after this issue time (%s): these values overstate its "
            "skill. `downscale evaluate` replays the past fairly.",
            time_text(model.end),
            time_text(issued),
        )
    return forecast_outcome(forecasts, model, sources)


def _open_model(source: object) -> Model:
    if isinstance(source, Model):
        return source
    if not isinstance(source, Path):
        raise OptionError("No model was given. Name the model.nc that `fit` wrote with --model FILE.")
    restore(source.parent)
    return read_model(source)


def nothing_ahead(sources: Sources, options: Options, issued: np.datetime64) -> str:
    grid = sources.grid
    where = describe(grid.files if grid else sources.observations.files)
    if grid and grid.reference is not None and issued < grid.reference.min() + span(options.issue_delay):
        return f"{where}: no run is out by the issue time, {time_text(issued)}."
    return f"{where}: no step lies at or after the issue time, {time_text(issued)}."


def forecast_ahead(
    model: Model, sources: Sources, options: Options, workers: Workers, issued: np.datetime64
) -> Forecasts | None:
    """The forecast from `issued` on; None if no step lies there."""
    if sources.grid and sources.grid.time.max() + (sources.grid.step or HOUR) <= issued:
        return None
    if (
        not sources.grid
        and sources.observations.start + len(sources.observations.values) * model.step + HISTORY < issued
    ):
        return None
    placement = sources.placement
    assumed = Units(model.settings["grid_units"], model.settings["obs_units"], model.units)
    end = issued + span(options.horizon) + 2 * DAY if options.horizon else None
    paired = pair(sources, options, workers, issued - HISTORY - DAY, end, assumed)
    timeline = Timeline.of(paired)
    issues = timeline.issue(issued, span(options.horizon) if options.horizon else None)
    if not len(issues):
        return None

    forecaster = model.forecaster.with_new_stations(len(placement.stations) - len(model.stations))
    usual = bounds.station_means(forecaster.parts["bounds"])
    if sources.observations.units is None:
        recent = timeline.view(issues)[0].observed
        check_sizes(recent, np.broadcast_to(usual, recent.shape), sources, paired.units)
    units = unit_option(options.units, "--units") or model.units
    measured = np.append(usual, bounds.highest_observed(forecaster.parts["bounds"]).max())
    request = daily_request(options, paired, measured, units)

    inputs, samples = timeline.for_forecasts().view(issues)
    labels = Labels(model.variable, model.units, placement.stations, request)
    forecast, daily = make_forecast(forecaster, inputs, samples, issues.issued, labels, workers)
    shown = requested(placement.stations, options)
    factor = conversion_factor(model.units, units, model.variable, celsius(options))
    finished = [in_units(take_stations(part, shown), units, factor) for part in (forecast, daily) if part]
    return finished[0], finished[1] if daily else None


def forecast_outcome(forecasts: Forecasts, model: Model, sources: Sources) -> Outcome:
    forecast, daily = forecasts
    tables = {"forecast": partial(forecast_table, forecast)}
    if daily:
        tables["forecast_daily"] = partial(forecast_table, daily)
        warn_of_no_days(daily)
    flags = int(np.bitwise_or.reduce(forecast.flags, axis=None))
    if flags:
        flagged = np.count_nonzero(forecast.flags)
        log.warning("%d of %d values are flagged: %s.", flagged, forecast.flags.size, flag_text(flags))
    attributes = replace(model, units=forecast.units, files=sources.files).attributes
    writer = partial(write_forecast, forecast, attributes=attributes, daily=daily)
    title = (
        f"Forecast of {forecast.variable} at {len(forecast.stations)} stations, "
        f"{time_text(forecast.time.min())} to {time_text(forecast.time.max())}"
    )
    return Outcome(dict(tables), {"forecast.nc": writer}, [Summary(title, {})], flags)
