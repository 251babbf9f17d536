"""The lasso, by following its piecewise linear path from the largest penalty down (Efron et al. 2004).

Unlike coordinate descent, this is exact and does not slow down on collinear cells.
"""

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import Settings
from downscale.methods.regression import keys
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems, dot, quotient
from downscale.methods.regression.regression import Regression, always

RATIOS = np.geomspace(1, 1e-3, 30)

_DEPENDENT = 1e-10
"""A predictor does not enter if the active ones leave less than this share of its variance unexplained."""

_TURNS_PER_DIRECTION = 20


def solve(problems: Problems, settings: Settings) -> Path:
    ratios = keys.tried(settings, "lambda_ratio", RATIOS)
    homotopy = _Homotopy(problems)
    targets = homotopy.penalty[:, None] * ratios
    end = targets[:, -1]
    coefficients = np.full((problems.size, len(ratios), problems.width), np.nan)
    pending = np.ones(targets.shape, bool)
    for _ in range(_TURNS_PER_DIRECTION * (problems.most_directions() + 1)):
        length, column = homotopy.next_turn()
        room = homotopy.penalty - end
        ahead = homotopy.penalty[:, None] - targets
        problem, candidate = np.nonzero(pending & (ahead <= length[:, None]))
        travel = ahead[problem, candidate, None] * homotopy.direction[problem]
        coefficients[problem, candidate] = homotopy.coefficients[problem] + travel
        pending[problem, candidate] = False
        moving = pending[:, -1]
        if not moving.any():
            break
        homotopy.turn(np.minimum(length, room) * moving, column, moving)
    return Path(coefficients, {"lambda_ratio": ratios})


class _Homotopy:
    """Every problem's place on its path. All take their turns together.

    The inverse of S on the active set is held as a signed sum of outer products, one for each turn so far.
    """

    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self.times = problems.operator(problems.width)
        self.each = np.arange(problems.size)
        self.gradient = problems.c.copy()
        self.penalty = np.abs(problems.c).max(axis=1)
        self.coefficients, self.direction, self.drift, self.sign = np.zeros((4, *problems.c.shape))
        self.barred = problems.variance == 0
        self.factors = np.zeros((problems.size, 32, problems.width))
        self.factor_signs = np.zeros((problems.size, 32))
        self.turns = 0

    def next_turn(self) -> tuple[Array, Array]:
        """How far the penalty can fall before a predictor enters or leaves, and which one that is."""
        penalty, active = self.penalty[:, None], self.sign != 0

        def until(gap: Array, speed: Array, possible: Array) -> Array:
            return np.divide(gap, speed, out=np.full(gap.shape, np.inf), where=possible & (speed > 0))

        free = ~(active | self.barred)
        lengths = np.minimum(
            until(penalty - self.gradient, 1 - self.drift, free),
            until(penalty + self.gradient, 1 + self.drift, free),
        )
        np.minimum(
            lengths, until(self.coefficients * self.sign, -self.direction * self.sign, active), out=lengths
        )
        column = lengths.argmin(axis=1)
        return np.maximum(lengths[self.each, column], 0), column

    def turn(self, length: Array, column: Array, moving: Array) -> None:
        """Go on by `length`, and let `column` enter or leave the problems that are `moving`."""
        here = self.each, column
        self.coefficients += length[:, None] * self.direction
        self.gradient -= length[:, None] * self.drift
        self.penalty = self.penalty - length
        leaving, entering = moving & (self.sign[here] != 0), moving & (self.sign[here] == 0)

        unit = np.zeros_like(self.sign)
        unit[here] = 1
        covariance = self.problems.column(column)
        factor = self._solve(np.where(leaving[:, None], unit, -covariance))
        factor[here] += entering
        pivot = np.where(leaving, factor[here], dot(factor, covariance))
        dependent = entering & (pivot <= _DEPENDENT * self.problems.variance[here])
        entering &= ~dependent
        self.barred[here] |= dependent
        self.barred[leaving] = self.problems.variance[leaving] == 0
        factor = quotient(
            factor, np.sqrt(np.abs(pivot))[:, None], ((leaving | entering) & (pivot > 0))[:, None]
        )
        change = entering.astype(float) - leaving
        self._append(factor, change)

        self.sign[here] += entering * np.sign(self.gradient[here])
        self.direction += factor * (change * dot(factor, self.sign))[:, None]
        gone = self.each[leaving], column[leaving]
        self.sign[gone] = self.direction[gone] = self.coefficients[gone] = 0
        self.factors[gone[0], :, gone[1]] = 0
        self.drift = self.times(self.direction[:, None])[:, 0]

    def _solve(self, vectors: Array) -> Array:
        factors = self.factors[:, : self.turns]
        return (((vectors[:, None] @ factors.mT) * self.factor_signs[:, None, : self.turns]) @ factors)[:, 0]

    def _append(self, factor: Array, sign: Array) -> None:
        if self.turns == self.factors.shape[1]:
            self.factors = np.hstack([self.factors, np.zeros_like(self.factors)])
            self.factor_signs = np.hstack([self.factor_signs, np.zeros_like(self.factor_signs)])
        self.factors[:, self.turns], self.factor_signs[:, self.turns] = factor, sign
        self.turns += 1


def work(rows: int, width: int, settings: Settings) -> float:
    side = min(rows, width)
    return 200.0 * side**2 * width  # The turns are limited by memory traffic, not by arithmetic.


METHOD = method(
    Regression("lasso", solve, work, exact=always),
    {"lambda_ratio": keys.number("a number above 0 and up to 1", lambda value: 0 < value <= 1)},
)
