"""Correcting a daily statistic: the maximum of smooth hourly forecasts falls short of the real one."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.methods.contract import State, Variable
from downscale.methods.daily.days import Days, Record
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.past import recent_sums
from downscale.verification.daily import RULES, whole_hours

_HALF_LIFE_DAYS = 5
_HALF_TRUSTED_DAYS = 0.3
_REACH = 2
_USUAL_BLEND, _MOST_BLEND = 0.2, 0.4
_PRIOR_DAYS = 10
_PEAK_EMPHASIS = 1.25
"""Stations and seasons make up much of the spread, and are easier to forecast than episodes are."""


class Opinion(NamedTuple):
    """The model's own statistic less its recent bias, which keeps the peaks that a regression smooths."""

    pull: Array
    """(days, stations) how far it lies above the forecast's statistic, times `trust`."""
    trust: Array
    """From 0, with no recent day to give the bias, to nearly 1."""


@dataclass(frozen=True)
class Correction:
    """From the statistic of a forecast to the observed one. The defaults change nothing."""

    blend: float = 0.0
    """The weight of the second opinion."""
    intercept: float = 0.0
    slope: float = 1.0
    centre: float = 0.0
    """The mean of the corrected values in training."""
    stretch: float = 0.0
    """The share by which a value's excess over the centre is raised."""
    error_alone: float = 1.0
    """The error without the second opinion, over that with it."""

    def expected(self, value: Array, opinion: Opinion) -> Array:
        """The mean of the observed statistic."""
        return np.maximum(self.intercept + self.slope * (value + self.blend * opinion.pull), 0)

    def with_peaks(self, expected: Array) -> Array:
        """A forecast that is high about as often as the observations are, which their mean is not."""
        return expected + self.stretch * np.maximum(expected - self.centre, 0)

    def widening(self, opinion: Opinion) -> Array:
        """The factor on the error where the second opinion is weak."""
        return 1 + (self.error_alone - 1) * (1 - opinion.trust)

    def to_state(self, prefix: str) -> State:
        description = "blend, intercept, slope, centre, stretch and error alone of the daily correction"
        return {f"{prefix}correction": Variable(("correction_term",), np.array(astuple(self)), description)}

    @classmethod
    def from_state(cls, state: State, prefix: str) -> Correction | None:
        variable = state.get(f"{prefix}correction")
        return None if variable is None else cls(*variable.values)


def recent_bias(
    inputs: Inputs, issues: Samples, errors: Record, rule: str, offsets: Array
) -> tuple[Array, Array]:
    """(issues, stations) the weighted mean of the daily `errors` that were known, and its weight in days."""
    day, start, span = inputs.steps_per_day, np.zeros(inputs.stations, int), 1
    if inputs.step != DAY:
        start, span = errors.start * day + RULES[rule].first - whole_hours(offsets), RULES[rule].span
    present = np.isfinite(errors.values)
    by_day = np.array([np.where(present, errors.values, 0), present], float)
    total, weight = sums = np.empty((2, len(issues), inputs.stations))
    for step in np.unique(start):
        same = start == step
        sums[..., same] = recent_sums(by_day[..., same], issues, day, (step, step + span), _HALF_LIFE_DAYS)
    return total / np.maximum(weight, 1e-12), weight


def second_opinion(days: Days, bias: Array, weight: Array, change: Array) -> Opinion:
    """The opinion on `days`, within twice the station's recent `change` a day, lest it follow a plume."""
    pull = np.clip(days.raw + bias - days.value, -_REACH * change, _REACH * change)
    trust = np.where(np.isfinite(pull), weight / (weight + _HALF_TRUSTED_DAYS), 0)
    return Opinion(np.nan_to_num(pull) * trust, trust)


def fit_correction(value: Array, opinion: Opinion, observed: Array) -> Correction:
    """Fit (days, stations) statistics of out-of-fold forecasts to the observed ones, cautiously while few."""
    both = np.isfinite(value + observed)
    plain, pull, truth = value[both], opinion.pull[both], observed[both]
    if len(truth) < 3 or not np.ptp(plain) > 1e-6 * plain.max():
        return Correction()
    days = both.any(axis=1).sum()
    confidence = days / (days + _PRIOR_DAYS)

    blend = 0.0
    if pull.any():
        (_, found), *_ = np.linalg.lstsq(np.column_stack([plain - plain.mean(), pull - pull.mean()]), truth)
        blend = confidence * np.clip((found + _USUAL_BLEND) / 2, 0, _MOST_BLEND)
    blended = plain + blend * pull
    best_slope = np.clip(np.cov(blended, truth, bias=True)[0, 1] / blended.var(), 0.5, 1.5)
    slope = 1 + confidence * (best_slope - 1)
    centre = blended.mean() + confidence * (truth - blended).mean()
    intercept = centre - slope * blended.mean()
    stretch = confidence * _PEAK_EMPHASIS * np.clip(truth.std() / (slope * blended.std()) - 1, 0, 0.6)
    alone, helped = (np.abs(truth - intercept - slope * each).sum() for each in (plain, blended))
    return Correction(blend, intercept, slope, centre, stretch, alone / helped if alone > helped > 0 else 1.0)
