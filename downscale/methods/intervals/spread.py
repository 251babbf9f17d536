"""The distribution of a forecast's error: a scale for each case, times one shape for all.

    scale = station factor × lead factor × (weights · [forecast, the station's recent variability])

Every weight is positive, so the scale grows with the forecast, and it follows a change of season or units.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import State, Variable
from downscale.methods.thinning import spread_out

COVERAGE = 0.9

LEAD_HOURS = np.array([0.0, 2, 5, 11, 24, 48, 72, 96, 120, 168, 240])
"""The leads at which the lead factor is stored."""

_LOGITS = np.log(19) * np.arange(-14, 15) / 8
"""Where the shape's quantiles are stored: 0.6% to 99.4%, with 5% and 95% among them."""

_LOGISTIC = _LOGITS / np.log(4)
"""The quantiles of a logistic shape with a mean absolute value of 1."""

_WEIGHT_CASES = 4000
_WEIGHT_ROUNDS = 3
_WEIGHT_PRIOR = 50
_LEAST_SHARE = 0.02
_STATION_PRIOR = 50
_LEAD_PRIOR = 30
_SHAPE_PRIOR = 30
_UNSEEN_STATION = 1.15
_INDEPENDENT_A_DAY = 3
_EPISODE_DAYS = 2


class Cases(NamedTuple):
    """What the scale depends on."""

    value: Array
    """(cases, stations) the forecast."""
    variability: Array
    """(measures, issues, stations), in the forecast's units."""
    issue: Array
    """(cases,) each case's place in `variability`."""
    lead_hours: Array
    """(cases, 1) or (cases, stations)."""


@dataclass(frozen=True)
class Spread:
    """The distribution of observed minus forecast."""

    weights: Array
    station_factor: Array
    lead_factor: Array
    quantiles: Array

    def scale(self, cases: Cases) -> Array:
        """(cases, stations) the expected absolute error."""
        scale = _base_scale(self.weights, cases)
        scale *= np.where(np.isnan(self.station_factor), _UNSEEN_STATION, self.station_factor)
        scale *= np.interp(cases.lead_hours, LEAD_HOURS, self.lead_factor)
        return scale

    def interval(self, value: Array, scale: Array) -> tuple[Array, Array]:
        """The interval that holds `value`: equal tails, unless a biased forecast would lie outside them."""
        below = _expit(np.interp(0, self.quantiles, _LOGITS))
        tail = np.clip(np.clip((1 - COVERAGE) / 2, below - COVERAGE, below), 0.01, 0.99 - COVERAGE)
        shares = np.array([tail, tail + COVERAGE])
        low, high = np.interp(np.log(shares / (1 - shares)), _LOGITS, self.quantiles)
        return np.maximum(value + min(low, 0) * scale, 0), value + max(high, 0) * scale

    def probability(self, value: Array, scale: Array, level: float) -> Array:
        """The chance of an observation above `level`. Past the stored quantiles the tails are exponential."""
        quantiles, far = self.quantiles, 10
        below, above = quantiles[0] - quantiles[6], quantiles[-1] - quantiles[-7]
        knots = np.concatenate([[quantiles[0] + far * below], quantiles, [quantiles[-1] + far * above]])
        end = _LOGITS[-1] + far * (_LOGITS[6] - _LOGITS[0])
        return _expit(-np.interp((level - value) / scale, knots, [-end, *_LOGITS, end]))

    def to_state(self, prefix: str = "") -> State:
        return {
            prefix + name: Variable((dimension,), getattr(self, name), description)
            for name, (dimension, description) in _STORED.items()
        }

    @classmethod
    def from_state(cls, state: State, prefix: str = "") -> "Spread":
        return cls(*(state[prefix + field.name].values for field in fields(cls)))


_STORED = {
    "weights": (
        "scale_term",
        "weights of the forecast and of the measures of variability in the error scale",
    ),
    "station_factor": ("station", "each station's factor on the error scale"),
    "lead_factor": ("scale_lead", f"factor on the error scale at leads of {LEAD_HOURS.tolist()} hours"),
    "quantiles": ("error_quantile", "quantiles of error over scale, at evenly spaced log odds"),
}


def fit_spread(errors: Array, cases: Cases, days: Array) -> Spread:
    """Fit (cases, stations) errors, NaN where unknown. `days` is each case's valid time, in days."""
    known = np.isfinite(errors + cases.value)
    days = np.sort(days[known.any(axis=1)])
    independence = _distinct(days * _INDEPENDENT_A_DAY) / max(len(days), 1)
    found = np.flatnonzero(known)
    some = found[spread_out(len(found), _WEIGHT_CASES)]
    row = some // known.shape[1]
    at_issue = some + (cases.issue[row] - row) * known.shape[1]
    terms = np.array([np.abs(cases.value.take(some)), *(each.take(at_issue) for each in cases.variability)])
    weights = _weights(terms, np.abs(errors.take(some)), len(found) * independence)

    standard = np.where(known, errors / _base_scale(weights, cases), 0)
    lead_factor = _lead_factor(np.abs(standard), known, cases.lead_hours, independence)
    standard /= np.interp(cases.lead_hours, LEAD_HOURS, lead_factor)
    station_factor, others = _station_factor(np.abs(standard), known, independence)
    # A few days hold a few kinds of weather, however many stations saw them.
    caution = 1 + _EPISODE_DAYS / (_distinct(days) + _EPISODE_DAYS)
    quantiles = caution * _quantiles((standard / others).ravel()[found], independence)
    return Spread(weights, station_factor, lead_factor, quantiles)


def _base_scale(weights: Array, cases: Cases) -> Array:
    scale = np.einsum("m,mis->is", weights[1:], cases.variability).take(cases.issue, axis=0)
    scale += weights[0] * np.abs(cases.value)
    return scale


def _distinct(ascending: Array) -> int:
    """How many whole numbers the values fall on."""
    return int(np.count_nonzero(np.diff(np.floor(ascending)))) + (len(ascending) > 0)


def _weights(terms: Array, size: Array, independent: float) -> Array:
    """Positive weights of (terms, cases) for absolute errors: a gamma regression, drawn to equal shares."""
    weights = np.full(len(terms), 1 / len(terms))
    if not len(size):
        return weights
    means = terms.mean(axis=1)
    means[means == 0] = means.max()
    if not size.any():
        return 1e-6 * weights
    columns = np.vstack([terms / means[:, None], size / size.mean()])
    terms = columns[:-1]
    shares, penalty = weights, _WEIGHT_PRIOR * len(size) / min(independent, len(size))
    for _ in range(_WEIGHT_ROUNDS):
        sums = np.vecdot(terms[:, None] * np.square(1 / (shares @ terms)), columns)
        gram, moments = sums[:, :-1] + penalty * np.eye(len(terms)), sums[:, -1] + penalty * weights
        shares = _solve_above(gram, moments, _LEAST_SHARE)
    return shares * size.mean() / means


def _solve_above(gram: Array, moments: Array, floor: float) -> Array:
    """Solve normal equations, holding at `floor` one by one the terms that would fall below it."""
    solution, free = np.linalg.solve(gram, moments), np.ones(len(moments), bool)
    while solution.min() < floor:
        free[solution.argmin()] = False
        solution[:] = floor
        solution[free] += np.linalg.solve(gram[free][:, free], (moments - gram @ solution)[free])
    return solution


def _lead_factor(size: Array, known: Array, lead: Array, independence: float) -> Array:
    """The mean size at each of `LEAD_HOURS`, made never to fall; level beyond the leads that were seen."""
    if lead.shape[1] == 1:
        size, known = size.sum(axis=1), known.sum(axis=1)
    size, known, lead = size.ravel(), known.ravel(), lead.ravel()
    nearest = np.searchsorted((LEAD_HOURS[1:] + LEAD_HOURS[:-1]) / 2, lead)
    count = np.bincount(nearest, known)
    seen = np.flatnonzero(count)
    if not len(seen):
        return np.ones(len(LEAD_HOURS))
    weight = count[seen] * independence + _LEAD_PRIOR
    total = np.bincount(nearest, size)[seen] * independence + _LEAD_PRIOR
    centres = np.bincount(nearest, lead * known)[seen] / count[seen]
    return np.interp(LEAD_HOURS, centres, _rising(total, weight))


def _rising(total: Array, weight: Array) -> Array:
    """Isotonic regression of `total / weight`: at each place, the largest of the smallest means of runs."""
    totals, weights = np.append(0, total.cumsum()), np.append(0, weight.cumsum())
    runs = np.arange(len(total)) >= np.arange(len(total))[:, None]
    means = (totals[1:] - totals[:-1, None]) / np.where(runs, weights[1:] - weights[:-1, None], 1)
    smallest = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.max(smallest, axis=0, where=runs, initial=0)


def _station_factor(size: Array, known: Array, independence: float) -> tuple[Array, Array]:
    """Each station's mean size, shrunk to 1 (NaN with no error), and the same without each case itself."""
    count = known.sum(axis=0)
    weight = count * independence + _STATION_PRIOR
    total = size.sum(axis=0) * independence + _STATION_PRIOR
    others = (total - size * independence) / (weight - independence)
    return np.where(count > 0, total / weight, np.nan), others


def _quantiles(standard: Array, independence: float) -> Array:
    """The shape: the errors' quantiles, drawn to a logistic shape while the errors are few."""
    count = len(standard) * independence
    if not count:
        return _LOGISTIC
    ranks = np.minimum(_expit(_LOGITS) * (len(standard) + 1) - 0.5, len(standard) - 1)
    found = np.sort(standard.astype(np.float32))[ranks.astype(int)]
    trust = count / (count + _SHAPE_PRIOR)
    return trust * found + (1 - trust) * _LOGISTIC


def _expit(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits))
