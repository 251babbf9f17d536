"""Partial least squares for one response: least squares on the span of c, Sc, S²c, ..."""

from downscale.methods.contract import Settings
from downscale.methods.regression import keys
from downscale.methods.regression.directions import component_counts, krylov, regress_on
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems
from downscale.methods.regression.regression import Regression

MOST_COMPONENTS = 30


def solve(problems: Problems, settings: Settings) -> Path:
    counts = component_counts(settings.get("components"), MOST_COMPONENTS)
    steps = min(counts[-1], problems.most_directions())
    directions, gram = krylov(problems.operator(steps), problems.c, steps)
    return regress_on(directions, gram, problems.c, counts)


def work(rows: int, width: int, settings: Settings) -> float:
    return 4.0 * rows * width * min(settings.get("components", MOST_COMPONENTS), rows, width)


METHOD = method(Regression("pls", solve, work, turnable=True), {"components": keys.whole_number})
