"""Daily statistics of a forecast, corrected in their own right, with intervals and probabilities."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.errors import InputError
from downscale.methods.contract import Prediction, State
from downscale.methods.daily.correction import (
    Correction,
    Opinion,
    fit_correction,
    recent_bias,
    second_opinion,
)
from downscale.methods.daily.days import Days, Record, forecast_days, statistic_by_day
from downscale.methods.inputs import Inputs, Samples, Sites
from downscale.methods.intervals import exceedance_probability, flagged_scale, stand_in_errors
from downscale.methods.intervals.spread import Cases, Spread, fit_spread
from downscale.methods.intervals.variability import Variability
from downscale.methods.past import model_history
from downscale.methods.thinning import spread_out
from downscale.verification.daily import as_reported, exceeded_from

__all__ = [
    "DailyPrediction",
    "day_offsets",
    "exceedance_probability",
    "fit_daily",
    "observed_daily",
    "predict_daily",
]

_CET = 1.0
_MOST_STATION_DAYS = 8_000
_FEWEST_ISSUES = 40


class DailyPrediction(NamedTuple):
    """A row for each issue and local date that some station has; NaN where a station's day is not covered."""

    issued: Array
    """(days,) steps."""
    date: Array
    """(days,) 00:00 of the local date."""
    value: Array
    lower: Array
    upper: Array
    raw: Array
    probability: Array
    """All NaN without a threshold."""
    flags: Array


def day_offsets(sites: Sites, rule: str, fixed_offset: bool = False) -> Array:
    """(stations,) hours from UTC to the clock that cuts the days: CET for `mda8-eu`, unless fixed."""
    if rule == "mda8-eu" and not fixed_offset:
        return np.full(len(sites.day_offset), _CET)
    return np.nan_to_num(sites.day_offset)


def fit_daily(
    inputs: Inputs,
    samples: Samples,
    held_out: Array,
    *,
    rules: Sequence[str],
    correct: bool,
    fixed_offset: bool = False,
) -> State:
    """Learn each rule's errors from out-of-fold forecasts and, if `correct`, how to reduce them."""
    rows = _some_issues(inputs, samples)
    samples, held_out = samples.take(rows), held_out[rows].astype(np.float32)
    variability = Variability(inputs)
    state = {"usual": variability.usual()}
    past = _Past(inputs, samples, variability.before(samples, state["usual"].values))
    unflagged = np.zeros(held_out.shape, np.uint16)
    for prefix, rule in {_prefix(inputs, rule): rule for rule in rules}.items():
        offsets = day_offsets(inputs.sites, rule, fixed_offset)
        days = forecast_days(inputs, samples, held_out, unflagged, rule, offsets)
        record = past.observed(rule, offsets)
        observed, expected = record.on(days.date), days.value
        if correct:
            opinion = past.opinion(days, record, rule, offsets)
            correction = fit_correction(days.value, opinion, observed)
            state |= correction.to_state(prefix)
            expected = correction.expected(days.value, opinion)
        state |= fit_spread(observed - expected, past.cases(days, expected), days.date).to_state(prefix)
        state[f"{prefix}stand_ins"] = stand_in_errors(observed, expected, days.raw)
    return state


def predict_daily(
    state: State,
    inputs: Inputs,
    samples: Samples,
    prediction: Prediction,
    *,
    rule: str,
    threshold: float | None,
    ppb_per_unit: float | None,
    fixed_offset: bool = False,
) -> DailyPrediction:
    """The daily statistic of each issue's forecast, at the rule's precision."""
    prefix = _prefix(inputs, rule)
    if f"{prefix}quantiles" not in state:
        raise InputError(
            f"The model was not fitted for the daily rule {rule}. Fit it again with --daily {rule}."
        )
    offsets = day_offsets(inputs.sites, rule, fixed_offset)
    days = forecast_days(inputs, samples, *prediction, rule, offsets)
    past = _Past(inputs, samples, Variability(inputs).before(samples, state["usual"].values))
    expected, value, widening = days.value, days.value, np.array(1.0)
    if correction := Correction.from_state(state, prefix):
        opinion = past.opinion(days, past.observed(rule, offsets), rule, offsets)
        expected, widening = correction.expected(days.value, opinion), correction.widening(opinion)
        value = correction.with_peaks(expected)

    spread, stand_ins = Spread.from_state(state, prefix), state[f"{prefix}stand_ins"].values
    scale = widening * flagged_scale(spread, past.cases(days, expected), days.flags, stand_ins)
    lower, upper = spread.interval(expected, scale)
    probability = np.full(value.shape, np.nan)
    if threshold is not None:
        probability = spread.probability(expected, scale, exceeded_from(threshold, rule, ppb_per_unit))
    value, lower, upper, raw = (
        as_reported(values, rule, ppb_per_unit)
        for values in (value, np.minimum(lower, value), np.maximum(upper, value), days.raw)
    )
    issued, date = samples.issued[days.first], inputs.origin + days.date * DAY
    return DailyPrediction(issued, date, value, lower, upper, raw, probability, days.flags)


def observed_daily(
    observed: Array,
    inputs: Inputs,
    dates: Array,
    rule: str,
    ppb_per_unit: float | None,
    fixed_offset: bool = False,
) -> Array:
    """(dates, stations) the statistic of (steps, stations) observations on the axis of `inputs`."""
    offsets = day_offsets(inputs.sites, rule, fixed_offset)
    return statistic_by_day(observed, inputs, rule, offsets, ppb_per_unit).on((dates - inputs.origin) // DAY)


class _Past:
    """What the history says about the days of some samples. Float32 is ample for that, and quicker."""

    def __init__(self, inputs: Inputs, samples: Samples, variability: tuple[Array, Array]) -> None:
        self._inputs, self._samples = inputs, samples
        self._measures, self._issue = variability
        self._observed = inputs.observed.astype(np.float32)

    @cached_property
    def _model(self) -> Array:
        return model_history(self._inputs).astype(np.float32, copy=False)

    def observed(self, rule: str, offsets: Array) -> Record:
        return statistic_by_day(self._observed, self._inputs, rule, offsets)

    def cases(self, days: Days, expected: Array) -> Cases:
        return Cases(expected, self._measures, self._issue[days.first], days.lead_hours)

    def opinion(self, days: Days, observed: Record, rule: str, offsets: Array) -> Opinion:
        model = statistic_by_day(self._model, self._inputs, rule, offsets)
        errors = Record(observed.start, observed.values - model.values)
        bias, weight = recent_bias(self._inputs, self._samples.take(days.first), errors, rule, offsets)
        return second_opinion(days, bias, weight, self._measures[0, self._issue[days.first]])


def _some_issues(inputs: Inputs, samples: Samples) -> Array:
    """The samples of as many whole issues as a fit needs."""
    issues, issue = np.unique(samples.issued, return_inverse=True)
    station_days = max(len(samples) * inputs.stations / inputs.steps_per_day, 1)
    most = max(_FEWEST_ISSUES, int(len(issues) * _MOST_STATION_DAYS / station_days))
    return np.flatnonzero(np.isin(issue, spread_out(len(issues), most)))


def _prefix(inputs: Inputs, rule: str) -> str:
    """Daily values already are their statistic, so all rules share one fit."""
    return "day_" if inputs.step == DAY else f"{rule.replace('-', '_')}_"
