"""Sparse partial least squares (Chun and Keleş 2010): PLS on a growing set of selected predictors."""

from collections.abc import Iterator

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import Settings
from downscale.methods.regression import keys
from downscale.methods.regression.directions import component_counts, join, krylov, regress_on
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import NEGLIGIBLE, Operator, Path, Problems
from downscale.methods.regression.regression import Regression

MOST_COMPONENTS = 8
ETAS = (0.9, 0.7, 0.5, 0.2)

_SPENT = NEGLIGIBLE**0.5
"""Covariances with the residual below this share of those with the response are rounding noise."""


def solve(problems: Problems, settings: Settings) -> Path:
    counts = component_counts(settings.get("components"), MOST_COMPONENTS)
    steps = min(counts[-1], problems.most_directions())
    times = problems.operator(steps**2)
    paths = [list(_grow(times, problems.c, steps, eta)) for eta in keys.tried(settings, "eta", ETAS)]
    return join([path[min(count, steps) - 1] for count in counts for path in paths])


def _grow(times: Operator, c: Array, steps: int, eta: float) -> Iterator[Path]:
    """The fits with 1, 2, ... components."""
    active = np.zeros(c.shape, bool)
    gradient = np.abs(c)
    noise = _SPENT * gradient.max(axis=1, keepdims=True)

    def times_active(vectors: Array) -> Array:
        return times(vectors) * active[:, None]

    for count in range(1, steps + 1):
        active |= gradient > np.maximum(eta * gradient.max(axis=1, keepdims=True), noise)
        directions, gram = krylov(times_active, c * active, count)
        path = regress_on(directions, gram, c, np.array([count]), eta=eta)
        yield path
        gradient = np.abs(c - times(path.coefficients)[:, 0])


def work(rows: int, width: int, settings: Settings) -> float:
    steps = min(settings.get("components", MOST_COMPONENTS), rows, width)
    return 4.0 * rows * width * steps**2 * len(keys.tried(settings, "eta", ETAS))


METHOD = method(Regression("spls", solve, work), {"components": keys.whole_number, "eta": keys.fraction})
