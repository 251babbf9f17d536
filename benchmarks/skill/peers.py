"""The methods that `auto` is measured against, as a careful user would script them.

Each takes a `Problem` and returns forecasts (steps, stations), issued daily for a day.
"""

from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from downscale.data.arrays import Array
from downscale.methods.inputs import Inputs

ANALOGS = 10


@dataclass(frozen=True)
class Problem:
    """Arrays on a complete time axis, with NaN for gaps."""

    time: pd.DatetimeIndex
    observed: Array
    local: Array
    grid: Array
    day: int
    split: int
    issue_hour: int

    @classmethod
    def of(cls, inputs: Inputs, split: str, issue_hour: int) -> Problem:
        assert inputs.field is not None
        time = pd.DatetimeIndex(inputs.origin + np.arange(len(inputs.observed)) * inputs.step, tz="UTC")
        grid = np.full((len(time), inputs.field.shape[1]), np.nan)
        grid[inputs.time] = inputs.field.read(np.arange(len(inputs.time)))
        first = int(time.searchsorted(pd.Timestamp(split, tz="UTC")))
        return cls(
            time, inputs.observed, grid[:, inputs.sites.cell], grid, inputs.steps_per_day, first, issue_hour
        )

    @property
    def lead(self) -> Array:
        return (np.arange(len(self.time)) - self.issue_hour) % self.day

    def back(self, values: Array, steps: Array | int) -> Array:
        """`values` so many steps before each one."""
        source = np.arange(len(values)) - steps
        return np.where(source[:, None] >= 0, values[source.clip(0, len(values) - 1)], np.nan)

    def mean_at_issue(self, values: Array, days: int) -> Array:
        means = pd.DataFrame(values).rolling(days * self.day, min_periods=1).mean().to_numpy()
        return self.back(means, self.lead + 1)


def boosted(problem: Problem, recent: bool) -> Array:
    """One LightGBM model for all stations, not tuned."""
    observed, local, split = problem.observed, problem.local, problem.split
    complete = np.isfinite(problem.grid).all(axis=1)
    pca = PCA(3, random_state=0).fit(problem.grid[:split][complete[:split]])
    components = pca.transform(np.nan_to_num(problem.grid))
    features = [
        local,
        *components.T[:, :, None],
        problem.time.hour.to_numpy()[:, None],
        problem.time.weekday.to_numpy()[:, None],
        *(pd.DataFrame(values[:split]).mean().to_numpy() for values in (observed, local)),
    ]
    if recent:
        for steps in (problem.day, problem.lead + 1)[: 1 + (problem.day > 1)]:
            features += [problem.back(observed, steps), problem.back(observed - local, steps)]
        features += [problem.mean_at_issue(observed - local, 7), problem.mean_at_issue(observed, 1)]
    table = np.stack([np.broadcast_to(values, observed.shape) for values in features], axis=-1)
    known = np.isfinite(observed + local)
    known[split:] = False
    settings = {"learning_rate": 0.04, "verbose": -1, "deterministic": True, "force_row_wise": True}
    model = lightgbm.train(settings, lightgbm.Dataset(table[known], observed[known]), 300)
    forecast = np.full(observed.shape, np.nan)
    forecast[split:] = np.reshape(
        model.predict(table[split:].reshape(-1, len(features))), (-1, local.shape[1])
    )
    return forecast


def analog(problem: Problem) -> Array:
    """The model plus its mean error on the past days whose forecasts for that hour were most alike."""
    local, day = problem.local, problem.day
    error = problem.observed - local
    shifts = (1, 0, -np.minimum(1, day - 1 - problem.lead)) if day > 1 else (0,)
    nearby = np.stack([problem.back(local, shift) for shift in shifts])
    nearby = np.where(np.isnan(nearby), local, nearby)
    forecast = local.copy()
    for step in range(problem.split, len(local)):
        past = slice(step % day, step, day)
        distance = ((nearby[:, past] - nearby[:, step, None]) ** 2).sum(axis=0) + 0 * error[past]
        chosen = np.take_along_axis(error[past], np.argsort(distance, axis=0)[:ANALOGS], axis=0)
        forecast[step] += np.nansum(chosen, axis=0) / np.maximum(np.isfinite(chosen).sum(axis=0), 1)
    return forecast
