"""The distribution of a forecast's error: a scale for each case, times one shape for all.

    scale = station factor × lead factor × (weights · [forecast, the station's recent variability])

Every weight is positive, so the scale grows with the forecast, and it follows a change of season or units.
"""

from dataclasses import fields
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.contract import State, Variable

COVERAGE = 0.9

LEAD_HOURS = np.array([0.0, 2, 5, 11, 24, 48, 72, 96, 120, 168, 240])
"""The leads at which the lead factor is stored."""

LOGITS = np.log(19) * np.arange(-14, 15) / 8
"""Where the shape's quantiles are stored: 0.6% to 99.4%, with 5% and 95% among them."""

_UNSEEN_STATION = 1.15


class Cases(NamedTuple):
    """What the scale depends on, besides the forecast."""

    variability: Array
    """(measures, issues, stations), in the forecast's units."""
    issue: Array
    """(cases,) each case's place in `variability`."""
    lead_hours: Array
    """(cases, 1) or (cases, stations)."""

    def weighted(self, weights: Array, value: Array) -> Array:
        """(cases, stations) the weighted sum of the forecast's size and the measures of variability."""
        scale = np.einsum("m,mis->is", weights[1:], self.variability).take(self.issue, axis=0)
        scale += weights[0] * np.abs(value)
        return scale


@bundle
class Spread:
    """The distribution of observed minus forecast."""

    weights: Array
    station_factor: Array
    lead_factor: Array
    quantiles: Array

    def scale(self, value: Array, cases: Cases) -> Array:
        """(cases, stations) the expected absolute error."""
        scale = cases.weighted(self.weights, value)
        scale *= np.where(np.isnan(self.station_factor), _UNSEEN_STATION, self.station_factor)
        scale *= np.interp(cases.lead_hours, LEAD_HOURS, self.lead_factor)
        return scale

    def interval(self, value: Array, scale: Array) -> tuple[Array, Array]:
        """The interval that holds `value`: equal tails, unless a biased forecast would lie outside them."""
        below = expit(np.interp([0], self.quantiles, LOGITS)).item()
        tail = min(max((1 - COVERAGE) / 2, below - COVERAGE), below)
        tail = min(max(tail, 0.01), 0.99 - COVERAGE)
        shares = np.array([tail, tail + COVERAGE])
        low, high = np.interp(np.log(shares / (1 - shares)), LOGITS, self.quantiles)
        return np.maximum(value + min(low, 0) * scale, 0), value + max(high, 0) * scale

    def probability(self, value: Array, scale: Array, level: float) -> Array:
        """The chance of an observation above `level`. Past the stored quantiles the tails are exponential."""
        quantiles, far = self.quantiles, 10
        below, above = quantiles[0] - quantiles[6], quantiles[-1] - quantiles[-7]
        knots = np.concatenate([[quantiles[0] + far * below], quantiles, [quantiles[-1] + far * above]])
        end = LOGITS[-1] + far * (LOGITS[6] - LOGITS[0])
        return expit(-np.interp((level - value) / scale, knots, [-end, *LOGITS, end]))

    def to_state(self, prefix: str = "") -> State:
        return {
            prefix + name: Variable((dimension,), getattr(self, name), description)
            for name, (dimension, description) in _STORED.items()
        }

    @classmethod
    def from_state(cls, state: State, prefix: str = "") -> Spread:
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


def expit(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits))
