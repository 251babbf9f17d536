"""Correcting a daily statistic: the maximum of smooth hourly forecasts falls short of the real one."""

from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import State, Variable

_PRIOR_DAYS = 10


@dataclass(frozen=True)
class Correction:
    """A line from the plain statistic to the observed one, and a steeper one for the high days."""

    line: Array
    """Centre, the mean observation there, slope, and the further slope above the centre."""

    def expected(self, value: Array) -> Array:
        """The mean of the observed statistic."""
        centre, mean, slope, _ = self.line
        return np.maximum(mean + slope * (value - centre), 0)

    def with_peaks(self, value: Array) -> Array:
        """A forecast that is high about as often as the observations are."""
        centre, _, _, further = self.line
        return self.expected(value) + further * np.maximum(value - centre, 0)

    def to_state(self, prefix: str) -> State:
        return {f"{prefix}line": Variable(("line_term",), self.line, "centre, mean, slope and peak slope")}

    @classmethod
    def from_state(cls, state: State, prefix: str) -> "Correction | None":
        return cls(state[f"{prefix}line"].values) if f"{prefix}line" in state else None


def fit_correction(value: Array, observed: Array) -> Correction:
    """Fit (days, stations) statistics of out-of-fold forecasts to the observed ones."""
    both = np.isfinite(value + observed)
    x, y = value[both], observed[both]
    if len(x) < 3 or not x.std() > 0:
        return Correction(np.array([0.0, 0.0, 1.0, 0.0]))
    days = both.any(axis=1).sum()
    trust = days / (days + _PRIOR_DAYS)
    slope = np.clip(np.cov(x, y, bias=True)[0, 1] / x.var(), 0.5, 1.5)
    further = np.clip(y.std() / x.std() - slope, 0, 0.5)
    return Correction(
        np.array(
            [x.mean(), x.mean() + trust * (y.mean() - x.mean()), 1 + trust * (slope - 1), trust * further]
        )
    )
