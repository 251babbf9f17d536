"""Principal component regression. Beside a grid's components, covariates and lags enter as they are."""

import numpy as np

from downscale.data.field import Field
from downscale.methods.contract import Settings
from downscale.methods.pca import fit_pca, fit_pca_by_rule
from downscale.methods.regression import keys
from downscale.methods.regression.directions import component_counts, component_path, nested_least_squares
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems
from downscale.methods.regression.regression import Regression, Rotation
from downscale.parallel import Workers

MOST_COMPONENTS = 30

_share = keys.number(
    "a whole number from 1, kaiser, scree, or a share of the variance below 1", lambda value: 0 < value < 1
)


def components(text: str) -> int | float | str:
    if text.lower() in ("kaiser", "scree"):
        return text.lower()
    return keys.whole_number(text) if text.isdigit() else _share(text)


def rotate(field: Field, settings: Settings, workers: Workers) -> Rotation:
    wanted = settings.get("components", MOST_COMPONENTS)
    if isinstance(wanted, int):
        count = min(wanted, *field.shape)
        pca = fit_pca(field, components=count, standardize=settings["standardize"], workers=workers)
    else:
        pca = fit_pca_by_rule(field, wanted, standardize=settings["standardize"], workers=workers)
    basis = np.divide(pca.eigenvectors.T, pca.scale, dtype=float, order="C")
    return Rotation(basis, np.where(pca.usable, pca.mean, 0.0), pca.scores.astype(float))


def solve(problems: Problems, settings: Settings) -> Path:
    kept = problems.design.kept
    scores = problems.width - kept
    fixed = settings.get("components")
    counts = component_counts(scores if isinstance(fixed, str | float) else fixed, MOST_COMPONENTS)
    gram, c = problems.gram, problems.c
    if kept:  # Covariates and lags go first, so that every fit has them.
        gram, c = np.roll(gram, kept, axis=(1, 2)), np.roll(c, kept, axis=1)
    fits, used = nested_least_squares(gram, c, kept + counts, any_units=True)
    if kept:
        fits = np.roll(fits, -kept, axis=-1)
    return component_path(fits[..., :scores], used[:, kept:], counts, fits)


def work(rows: int, width: int, settings: Settings) -> float:
    return 200.0 * rows * width


METHOD = method(Regression("pcr", solve, work, rotate, standardized=False), {"components": components})
