"""`run`: fit, check against the baselines, forecast and report."""

import logging
from dataclasses import replace
from datetime import datetime

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.data.clock import floor_time
from downscale.data.flags import Flag
from downscale.errors import OptionError
from downscale.methods.contract import Prediction
from downscale.options import Options
from downscale.parallel import Workers
from downscale.workflows.fit import Fitted, fit_model, fit_outcome, single_method
from downscale.workflows.forecasting import Labels, label_prediction, latest, take_samples
from downscale.workflows.issuing import issue_time, refuse_old_run, training_end
from downscale.workflows.model_inputs import with_listed_stations
from downscale.workflows.outcome import Outcome
from downscale.workflows.predict import (
    Forecasts,
    forecast_ahead,
    forecast_outcome,
    nothing_ahead,
)
from downscale.workflows.replay import baseline_names, replay
from downscale.workflows.reporting import check_report_station, report_outcome
from downscale.workflows.settings import daily_request
from downscale.workflows.sources import open_sources

log = logging.getLogger(__name__)

_REPLAY_VALUES = 2_000_000
_CELLS_A_STATION = 100
"""About as many cells as cost a fit as much as one station."""
_LEAST_REPLAY_DAYS = 30


def run(options: Options, workers: Workers) -> Outcome:
    if options.issued and options.until and options.until > options.issued:
        raise OptionError(
            f"--until {options.until} is after --issued {options.issued}: the model would be trained on "
            "the future. Leave one out."
        )
    options = replace(options, issued=options.issued or options.until, until=options.until or options.issued)
    choice = single_method(options)
    sources = open_sources(options, workers)
    check_report_station(sources, options)
    refuse_old_run(sources, options)
    issued = issue_time(sources, options)
    fitted = fit_model(choice, sources, options, workers, training_end(sources, options, for_newest_run=True))

    forecasts = forecast_ahead(
        fitted.model, with_listed_stations(fitted.model, sources, options), options, workers, issued
    )
    if forecasts is None:
        log.warning(
            "%s Writing the fitted period's out-of-fold values.", nothing_ahead(sources, options, issued)
        )
    outcome = fit_outcome(fitted, workers, baseline_names(options))
    outcome |= forecast_outcome(forecasts or _hindcast(fitted, options), fitted.model, sources)
    if options.no_report:
        return outcome
    hour = (
        int((issued - floor_time(issued, DAY)) // HOUR)
        if fitted.inputs.step < DAY and fitted.paired.run_time is None
        else 0
    )
    checked = replay(
        [choice],
        fitted.paired,
        replace(options, issue_hour=hour, until=None, since=_replay_start(fitted) or options.since),
        workers,
    )
    if checked is None:
        log.warning("The record is too short to replay, so there is no report.")
        return outcome
    checked = replace(checked, forecaster=fitted.model.forecaster, training=fitted.inputs)
    return outcome | report_outcome(
        checked, fitted.paired, options, workers, forecasts[0] if forecasts else None
    )


def _replay_start(fitted: Fitted) -> datetime | None:
    """On a large job the report replays only the latest weeks, so that it stays quick."""
    model, inputs = fitted.model, fitted.inputs
    size = len(inputs.time) * (inputs.stations + len(inputs.cells or ()) // _CELLS_A_STATION)
    days = max(_LEAST_REPLAY_DAYS, (model.end - model.start) / DAY * _REPLAY_VALUES / size)
    start = floor_time(model.end - int(days) * DAY, DAY)
    return start.item() if start > model.start else None


def _hindcast(fitted: Fitted, options: Options) -> Forecasts:
    """The out-of-fold values of the training period, each step once."""
    model, inputs, training = fitted.model, fitted.inputs, fitted.training
    samples, (values, flags) = training.samples, training.held_out
    labels = Labels(
        model.variable, model.units, model.stations, daily_request(options, fitted.paired, inputs.observed)
    )
    prediction = Prediction(values, flags | np.uint16(Flag.HINDCAST))
    issued = inputs.origin + samples.issued * inputs.step
    forecast, daily = label_prediction(model.forecaster, inputs, samples, issued, prediction, labels)
    return latest(take_samples(forecast, training.routine)), latest(daily) if daily else None
