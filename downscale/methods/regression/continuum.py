"""Continuum regression: from least squares (γ = 0) through PLS (γ = 1) towards PCR (γ → ∞).

Both variants work in the eigenbasis of S, where it is diagonal.
"""

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import Settings
from downscale.methods.regression import keys, spectrum
from downscale.methods.regression.directions import component_counts, join, krylov, regress_on
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems, dot, quotient
from downscale.methods.regression.regression import Regression
from downscale.methods.regression.stone_brooks import stone_brooks

MOST_COMPONENTS = 6
GAMMAS = (2.0, 1.0, 0.5, 0.25, 0.1)


def solve(problems: Problems, settings: Settings) -> Path:
    eigen = spectrum.decompose(problems)
    variant = settings.get("variant", "power")
    counts = component_counts(settings.get("components"), MOST_COMPONENTS)
    paths = []
    for gamma in keys.tried(settings, "gamma", GAMMAS):
        steps = min(counts[-1], problems.most_directions()) if gamma else 1
        if variant == "power" or gamma in (0, 1):
            directions = _powered(eigen, gamma, steps)
        else:
            directions = stone_brooks(eigen.values, eigen.c, gamma, steps)
        directions = quotient(directions, np.sqrt(dot(directions, directions))[..., None])
        gram = directions * eigen.values[:, None] @ directions.mT
        paths.append(
            regress_on(directions, gram, eigen.c, counts, gamma=gamma, variant=variant, **eigen.note)
        )
    path = join(paths)
    return path._replace(coefficients=path.coefficients @ eigen.vectors)


def _powered(eigen: spectrum.Spectrum, gamma: float, steps: int) -> Array:
    """The weights of PLS after the singular values of Z are raised to the power γ (de Jong et al. 2001)."""
    stretch = eigen.relative_power(np.array([(gamma - 1) / 2]))
    values = eigen.values[:, None] * stretch**2
    return krylov(lambda vectors: vectors * values, stretch[:, 0] * eigen.c, steps)[0] * stretch


def work(rows: int, width: int, settings: Settings) -> float:
    searches = len(keys.tried(settings, "gamma", GAMMAS)) * settings.get("components", MOST_COMPONENTS)
    search = 10.0 * min(rows, width, 400) ** 3 if settings.get("variant") == "stone-brooks" else 0
    return spectrum.work(rows, width, settings) + searches * search


METHOD = method(
    Regression("continuum", solve, work, turnable=True),
    {
        "components": keys.whole_number,
        "gamma": keys.number("a number from 0 to 1000", lambda value: 0 <= value <= 1000),
        "variant": keys.choice("power", "stone-brooks"),
    },
)
