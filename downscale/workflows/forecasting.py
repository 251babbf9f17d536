"""From a forecaster's values to labelled forecasts with intervals, daily statistics and probabilities."""

import logging
from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.data.bundle import bundle
from downscale.data.forecasts import Forecast
from downscale.data.observations import Stations
from downscale.methods.contract import Prediction
from downscale.methods.daily import day_offsets, exceedance_probability, predict_daily
from downscale.methods.forecaster import Forecaster
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.intervals import predict_intervals
from downscale.methods.past import raw_values
from downscale.parallel import Workers
from downscale.workflows.settings import DailyRequest

log = logging.getLogger(__name__)

_BY_SAMPLE_AND_STATION = ("value", "lower", "upper", "raw", "flags", "probability")
_CONCENTRATIONS = ("value", "lower", "upper", "raw", "threshold")


@bundle
class Labels:
    """What is being forecast, and where."""

    variable: str
    units: str
    stations: Stations
    request: DailyRequest


def make_forecast(
    forecaster: Forecaster, inputs: Inputs, samples: Samples, issued: Array, labels: Labels, workers: Workers
) -> tuple[Forecast, Forecast | None]:
    """The forecast of each sample, which is `issued` at those times, and that of the daily statistic."""
    prediction, trusted = forecaster.predict(inputs, samples, workers)
    forecast, daily = label_prediction(forecaster, trusted, samples, issued, prediction, labels)
    if trusted.local is inputs.local:
        return forecast, daily
    as_given = label_prediction(forecaster, inputs, samples, issued, prediction, labels)
    return replace(forecast, raw=as_given[0].raw), daily and as_given[1] and replace(
        daily, raw=as_given[1].raw
    )


def label_prediction(
    forecaster: Forecaster,
    inputs: Inputs,
    samples: Samples,
    issued: Array,
    prediction: Prediction,
    labels: Labels,
) -> tuple[Forecast, Forecast | None]:
    """Add intervals, probabilities, the daily statistic and labels to a prediction."""
    request, intervals = labels.request, forecaster.parts["interval"]
    lower, upper = predict_intervals(intervals, inputs, samples, prediction)
    forecast = Forecast(
        variable=labels.variable,
        units=labels.units,
        stations=labels.stations,
        step=inputs.step,
        issued=issued,
        time=inputs.origin + inputs.time[samples.row] * inputs.step,
        value=prediction.values,
        lower=lower,
        upper=upper,
        raw=raw_values(inputs, samples),
        flags=prediction.flags,
    )
    if request.rule is None:
        if request.threshold is not None:
            chance = exceedance_probability(intervals, inputs, samples, prediction, request.threshold)
            forecast = replace(forecast, threshold=request.threshold, probability=chance)
        return forecast, None

    days = predict_daily(
        forecaster.parts["daily"],
        inputs,
        samples,
        prediction,
        rule=request.rule,
        threshold=request.threshold,
        ppb_per_unit=request.ppb_per_unit,
        fixed_offset=request.fixed_offset,
    )
    return forecast, replace(
        forecast,
        step=DAY,
        issued=issued[np.searchsorted(samples.issued, days.issued)],
        time=days.date,
        value=days.value,
        lower=days.lower,
        upper=days.upper,
        raw=days.raw,
        flags=days.flags,
        rule=request.rule,
        day_offset=day_offsets(inputs.sites, request.rule, request.fixed_offset),
        threshold=request.threshold,
        probability=None if request.threshold is None else days.probability,
    )


def warn_of_no_days(daily: Forecast) -> None:
    if not np.isfinite(daily.value).any():
        log.warning(
            "No forecast has enough hours of any local day for %s, so there are no daily values.", daily.rule
        )


def _arrays(forecast: Forecast, names: tuple[str, ...]) -> dict[str, Array]:
    return {name: getattr(forecast, name) for name in names if getattr(forecast, name) is not None}


def sample_arrays(forecast: Forecast) -> dict[str, Array]:
    """The fields that have a row for each sample."""
    return _arrays(forecast, ("issued", "time", *_BY_SAMPLE_AND_STATION))


def take_samples(forecast: Forecast, index: Array) -> Forecast:
    arrays = sample_arrays(forecast)
    return replace(forecast, **{name: values[index] for name, values in arrays.items()})  # type: ignore[arg-type]


def take_stations(forecast: Forecast, index: Array) -> Forecast:
    arrays = _arrays(forecast, ("day_offset", *_BY_SAMPLE_AND_STATION))
    taken = {name: values[..., index] for name, values in arrays.items()}
    return replace(forecast, stations=forecast.stations.take(index), **taken)  # type: ignore[arg-type]


def in_units(forecast: Forecast, units: str, factor: float) -> Forecast:
    scaled = {name: values * factor for name, values in _arrays(forecast, _CONCENTRATIONS).items()}
    return replace(forecast, units=units, **scaled)  # type: ignore[arg-type]


def latest(forecast: Forecast) -> Forecast:
    """Each time once, from the last issue that gives it for the most stations."""
    order = np.lexsort((forecast.issued, np.isfinite(forecast.value).sum(axis=1), forecast.time))
    time = forecast.time[order]
    return take_samples(forecast, order[np.append(time[1:] != time[:-1], True)[: len(order)]])
