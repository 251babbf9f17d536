"""Ridge regression: b = (S + λI)⁻¹c."""

import numpy as np

from downscale.methods.contract import Settings
from downscale.methods.regression import keys
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems, quotient
from downscale.methods.regression.regression import Regression
from downscale.methods.regression.spectrum import decompose, work

SHARES = np.geomspace(10, 1e-6, 29)
"""The penalties that are tried, over the trace of S."""


def solve(problems: Problems, settings: Settings) -> Path:
    spectrum = decompose(problems)
    if "lambda" in settings:
        penalty = np.full((problems.size, 1), float(settings["lambda"]))
    else:
        penalty = problems.variance.sum(axis=1, keepdims=True) * SHARES
    values = spectrum.values[:, None]
    shrunk = quotient(spectrum.c[:, None], values + penalty[..., None], values > 0)
    return Path(shrunk @ spectrum.vectors, {"lambda": penalty, **spectrum.note})


METHOD = method(
    Regression("ridge", solve, work, turnable=True),
    {"lambda": keys.number("a number from 0", lambda value: value >= 0)},
)
