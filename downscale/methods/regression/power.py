"""Biased power regression: b ∝ S^(α−1) c on the correlation matrix, with its length refitted."""

import numpy as np

from downscale.methods.contract import Settings
from downscale.methods.regression import keys
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems, dot, quotient
from downscale.methods.regression.regression import Regression
from downscale.methods.regression.spectrum import decompose, work

ALPHAS = np.linspace(1, 0, 26)


def solve(problems: Problems, settings: Settings) -> Path:
    spectrum = decompose(problems)
    alphas = keys.tried(settings, "alpha", ALPHAS)
    direction = spectrum.relative_power(alphas - 1) * spectrum.c[:, None]
    length = quotient(dot(direction, spectrum.c[:, None]), dot(direction**2, spectrum.values[:, None]))
    return Path((direction * length[..., None]) @ spectrum.vectors, {"alpha": alphas, **spectrum.note})


def always_standardized(text: str) -> bool:
    if text.lower() != "true":
        raise ValueError("true, as power regression is defined on correlations")
    return True


METHOD = method(
    Regression("power", solve, work, standardized=True),
    {
        "alpha": keys.number("a number from 0 to 1", lambda value: 0 <= value <= 1),
        "standardize": always_standardized,
    },
)
