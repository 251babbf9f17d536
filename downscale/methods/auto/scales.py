"""The common scale on which stations and cells are pooled.

A value is divided by its series' mean level, raised to a power that tames its peaks, and standardised.
"""

from typing import Annotated

import numpy as np

from downscale.data.arrays import Array, mean_of
from downscale.data.bundle import bundle
from downscale.methods.auto.stored import Stored, or_else

MODEL_LIMIT = 8.0
"""Predictors are held within this many standard deviations."""

SPIKE_LIMIT = 5.0
"""No single observation or error pulls a fit by more standard deviations than this."""

_FENCE_WIDTHS = 4

_OFFSET = 0.05
"""Added to value / level, so that the noise near zero is not magnified."""

_LEVEL_DAYS, _SPREAD_DAYS = 1.0, 10.0
"""How many days of its own a station needs to count as much as the network in its level, and its spread."""


def moments(values: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of each column."""
    mean = mean_of(values)
    return mean, np.sqrt(mean_of((values - mean.astype(values.dtype)) ** 2))


def typical(values: Array, default: float = 1.0) -> float:
    """The median of the positive values."""
    positive = np.sort(values[values > 0])
    return float(positive[len(positive) // 2]) if len(positive) else default


def _compress(ratio: Array, power: float) -> Array:
    if power == 1:
        return ratio - 1
    shifted = np.maximum(ratio, 0) + _OFFSET
    if not power:
        return np.log(shifted, out=shifted)
    raised = np.sqrt(np.sqrt(shifted)) if power == 0.25 else shifted**power  # two roots are far quicker
    return (raised - 1) / power


def _expand(compressed: Array, power: float) -> Array:
    if power == 1:
        return compressed + 1
    if not power:
        return np.exp(np.minimum(compressed, 20)) - _OFFSET
    return np.maximum(1 + power * compressed, 0) ** (1 / power) - _OFFSET


@bundle
class Scale:
    """Turns columns of concentrations into standard scores and back."""

    power: float
    level: Array
    centre: Array
    spread: Array

    def forward(self, values: Array) -> Array:
        level, centre, spread = (part.astype(values.dtype) for part in (self.level, self.centre, self.spread))
        return (_compress(values / level, float(self.power)) - centre) / spread

    def expected(self, scores: Array, variance: Array) -> Array:
        """The mean concentration, where the score is uncertain by `variance`. Exact for a square root."""
        middle, reach = scores * self.spread + self.centre, np.sqrt(variance) * self.spread
        low, high = (_expand(end, float(self.power)) for end in (middle - reach, middle + reach))
        return (low + high) * (self.level / 2)

    def slope(self) -> Array:
        """The change in score for a unit of concentration, at the mean level."""
        return (1 + _OFFSET) ** (self.power - 1) / (self.level * self.spread)

    def take(self, columns: Array) -> Scale:
        return Scale(self.power, self.level[columns], self.centre[columns], self.spread[columns])


@bundle
class CellScale(Scale):
    power: Annotated[float, Stored("", "power applied to the model; 0 is the logarithm")]
    level: Annotated[Array, Stored("cell", "mean of the model in training")]
    centre: Annotated[Array, Stored("cell", "mean after division by the level and the power")]
    spread: Annotated[Array, Stored("cell", "standard deviation after division by the level and the power")]

    @classmethod
    def fit(cls, values: Array, power: float) -> CellScale:
        """From (records, cells). A cell that never had a value stays missing."""
        level = mean_of(np.abs(values))
        level = np.maximum(level, 1e-3 * typical(level)).astype(np.float32)
        centre, spread = moments(_compress(values / level, power))
        spread = np.maximum(spread, max(0.2 * typical(spread), 1e-3))
        return cls(power, level, centre.astype(np.float32), spread.astype(np.float32))


@bundle
class StationScale(Scale):
    power: Annotated[float, Stored("", "power applied to observations; 0 is the logarithm")]
    level: Annotated[Array, Stored("station", "mean observation in training, drawn towards the network's")]
    centre: Annotated[Array, Stored("station", "mean after division by the level and the power")]
    spread: Annotated[
        Array, Stored("station", "standard deviation after division by the level and the power")
    ]
    network: Annotated[
        Array,
        Stored(
            "network_scale",
            "for a new station: intercept and slope of log level on the model's; centre; spread",
        ),
    ]

    @classmethod
    def fit(cls, observed: Array, day: int, model_level: Array, power: float) -> StationScale:
        """From (steps, stations) with `day` steps a day. A short record leans on the network."""
        days = np.isfinite(observed).sum(axis=0) / day
        observed = np.minimum(observed, _fence(observed))

        def shrunk(own: Array, common: Array | float, worth: float) -> Array:
            return (days * or_else(own, 0) + worth * common) / (days + worth)

        own = mean_of(np.abs(observed))
        own = np.log(np.maximum(own, 1e-3 * typical(own)))
        line = _level_line(np.log(model_level), own)
        level = np.exp(shrunk(own, _on_line(line, model_level), _LEVEL_DAYS))
        centre, spread = moments(_compress(observed / level, power))
        usual_centre, usual_spread = float(or_else(mean_of(centre), 0)), max(typical(spread, 0.3), 1e-3)
        centre = shrunk(centre, usual_centre, _LEVEL_DAYS)
        spread = np.sqrt(shrunk(spread**2, usual_spread**2, _SPREAD_DAYS))
        return cls(power, level, centre, spread, np.array([*line, usual_centre, usual_spread]))

    def completed(self, model_level: Array) -> StationScale:
        """With the network's values at new stations."""
        level = or_else(self.level, np.exp(_on_line(self.network[:2], model_level)))
        centre, spread = or_else(self.centre, self.network[2]), or_else(self.spread, self.network[3])
        return StationScale(self.power, level, centre, spread, self.network)


def _fence(observed: Array) -> Array:
    """(stations,) a value far above the bulk: a spike beyond it must not set the station's scale."""
    ordered = np.sort(observed[:: 1 if len(observed) < 2000 else 5], axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    low, high = np.take_along_axis(ordered, np.outer([0.1, 0.9], last).round().astype(int), axis=0)
    return np.where(high > low, high + _FENCE_WIDTHS * (high - low), np.inf)


def _level_line(model: Array, observed: Array) -> Array:
    """Regress log levels across stations. With few stations, levels are taken to follow the model's."""
    both = np.isfinite(model + observed)
    if not both.any():
        return np.array([or_else(mean_of(observed), 0), 0.0])
    model, observed = model[both], observed[both]
    departure = model - model.mean()
    slope = np.clip((departure @ observed + 0.1) / (departure @ departure + 0.1), 0, 1)
    return np.array([observed.mean() - slope * model.mean(), slope])


def _on_line(line: Array, model_level: Array) -> Array:
    return line[0] + line[1] * np.log(or_else(model_level, typical(model_level)))
