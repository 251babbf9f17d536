"""Least squares on the cell that holds the station, and on its covariates and lags."""

import numpy as np

from downscale.methods.contract import Settings
from downscale.methods.regression.directions import nested_least_squares
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems
from downscale.methods.regression.regression import Regression


def solve(problems: Problems, settings: Settings) -> Path:
    fits, _ = nested_least_squares(problems.gram, problems.c, np.array([problems.width]), any_units=True)
    return Path(fits, {})


METHOD = method(Regression("linear", solve, work=None, standardized=False), {})
