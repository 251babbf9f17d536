"""Daily statistics of a forecast, corrected in their own right, with intervals and probabilities."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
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
from downscale.methods.intervals import exceedance_probability, flagged_scale
from downscale.methods.intervals.learning import Learner
from downscale.methods.intervals.spread import Cases, Spread
from downscale.methods.intervals.variability import recent_variability, usual_variability
from downscale.methods.past import model_history
from downscale.methods.sharing import shared
from downscale.methods.thinning import spread_out
from downscale.parallel import SERIAL, Workers
from downscale.verification.daily import as_reported, exceeded_from

__all__ = [
    "DailyPrediction",
    "day_offsets",
    "exceedance_probability",
    "fit_daily",
    "observed_daily",
    "predict_daily",
    "prepare_daily",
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


def prepare_daily(inputs: Inputs, rules: Sequence[str], correct: bool, fixed_offset: bool) -> None:
    """Do ahead the part of `fit_daily` that needs no forecasts, which is most of it."""
    for rule in _distinct(inputs, rules):
        (_error_record if correct else _observed_record)(inputs, rule, fixed_offset)


def fit_daily(
    inputs: Inputs,
    samples: Samples,
    held_out: Array,
    *,
    rules: Sequence[str],
    correct: bool,
    fixed_offset: bool = False,
    workers: Workers = SERIAL,
) -> State:
    """Learn each rule's errors from out-of-fold forecasts and, if `correct`, how to reduce them."""
    rows = _some_issues(inputs, samples)
    samples, held_out = samples.take(rows), held_out[rows].astype(np.float32)
    state = {"usual": usual_variability(inputs)}
    past = _Past(inputs, samples, state["usual"].values, fixed_offset)
    unflagged = np.zeros(held_out.shape, np.uint16)

    def fit_rule(rule: str) -> State:
        found: State = {}
        prefix = _prefix(inputs, rule)
        offsets = day_offsets(inputs.sites, rule, fixed_offset)
        days = forecast_days(inputs, samples, held_out, unflagged, rule, offsets)
        observed, expected = _observed_record(inputs, rule, fixed_offset).on(days.date), days.value
        if correct:
            opinion = past.opinion(days, rule)
            correction = fit_correction(days.value, opinion, observed)
            found |= correction.to_state(prefix)
            expected = correction.expected(days.value, opinion)
        return found | Learner(observed, days.raw, past.cases(days), days.date).learn(expected, prefix)

    return reduce(or_, workers.local.map(fit_rule, _distinct(inputs, rules)), state)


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
    past = _Past(inputs, samples, state["usual"].values, fixed_offset)
    expected, value, widening = days.value, days.value, np.array(1.0)
    if correction := Correction.from_state(state, prefix):
        opinion = past.opinion(days, rule)
        expected, widening = correction.expected(days.value, opinion), correction.widening(opinion)
        value = correction.with_peaks(expected)

    spread, stand_ins = Spread.from_state(state, prefix), state[f"{prefix}stand_ins"].values
    scale = widening * flagged_scale(spread, past.cases(days), Prediction(expected, days.flags), stand_ins)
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
    """What the history says about the days of some samples."""

    def __init__(self, inputs: Inputs, samples: Samples, usual: Array, fixed_offset: bool) -> None:
        self._inputs, self._samples, self._fixed_offset = inputs, samples, fixed_offset
        self._measures, self._issue = recent_variability(inputs, samples, usual)

    def cases(self, days: Days) -> Cases:
        return Cases(self._measures, self._issue[days.first], days.lead_hours)

    def opinion(self, days: Days, rule: str) -> Opinion:
        inputs, fixed = self._inputs, self._fixed_offset
        errors, offsets = _error_record(inputs, rule, fixed), day_offsets(inputs.sites, rule, fixed)
        bias, weight = recent_bias(inputs, self._samples.take(days.first), errors, rule, offsets)
        return second_opinion(days, bias, weight, self._measures[0, self._issue[days.first]])


def _record(values: Array, inputs: Inputs, rule: str, fixed_offset: bool) -> Record:
    """Float32 is ample for the history, and quicker."""
    offsets = day_offsets(inputs.sites, rule, fixed_offset)
    return statistic_by_day(values, inputs, rule, offsets, dtype=np.float32)


@shared
def _observed_record(inputs: Inputs, rule: str, fixed_offset: bool) -> Record:
    return _record(inputs.observed, inputs, rule, fixed_offset)


@shared
def _error_record(inputs: Inputs, rule: str, fixed_offset: bool) -> Record:
    """The observed statistic less the model's."""
    start, observed = _observed_record(inputs, rule, fixed_offset)
    return Record(start, observed - _record(model_history(inputs), inputs, rule, fixed_offset).values)


def _some_issues(inputs: Inputs, samples: Samples) -> Array:
    """The samples of as many whole issues as a fit needs."""
    issues, issue = np.unique(samples.issued, return_inverse=True)
    station_days = max(len(samples) * inputs.stations / inputs.steps_per_day, 1)
    most = max(_FEWEST_ISSUES, int(len(issues) * _MOST_STATION_DAYS / station_days))
    return np.flatnonzero(np.isin(issue, spread_out(len(issues), most)))


def _distinct(inputs: Inputs, rules: Sequence[str]) -> list[str]:
    return list({_prefix(inputs, rule): rule for rule in rules}.values())


def _prefix(inputs: Inputs, rule: str) -> str:
    """Daily values already are their statistic, so all rules share one fit."""
    return "day_" if inputs.step == DAY else f"{rule.replace('-', '_')}_"
