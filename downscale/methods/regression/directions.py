"""Least squares on a few directions of the predictors, for every number of them at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.regression.problems import NEGLIGIBLE, Operator, Path, dot, quotient


def inverse_cholesky(gram: Array) -> Array:
    """Lower triangular R with R `gram` R' = I, but a zero row for a column that earlier ones explain."""
    size = gram.shape[-1]
    variance = np.einsum("...ii->...i", gram)
    floor = NEGLIGIBLE * variance.max(axis=-1)
    inverse = np.zeros_like(gram)
    for k in range(size):
        earlier = inverse[..., :k, :k]
        overlap = gram[..., k, None, :k] @ earlier.mT
        left = variance[..., k] - dot(overlap, overlap)[..., 0]
        pivot = quotient(1.0, np.sqrt(np.abs(left)), left > floor)
        inverse[..., k, :k] = (overlap @ earlier)[..., 0, :] * -pivot[..., None]
        inverse[..., k, k] = pivot
    return inverse


def nested_least_squares(gram: Array, cross: Array, counts: Array) -> tuple[Array, Array]:
    """Regress on each of `counts` leading columns, given their (..., m, m) `gram` and (..., m) `cross`.

    Returns (..., counts, m) coefficients, and a (..., m) mask of the columns in use.
    """
    inverse = inverse_cholesky(gram)
    used = np.einsum("...ii->...i", inverse) > 0
    inverse *= inverse @ cross[..., None]
    return (np.arange(gram.shape[-1]) < counts[:, None]).astype(float) @ inverse, used


def component_counts(fixed: int | None, most: int) -> Array:
    """The numbers of components to try."""
    return np.arange(1, most + 1) if fixed is None else np.array([fixed])


def component_path(fits: Array, used: Array, counts: Array, coefficients: Array, **settings: Any) -> Path:
    """Label the (problems, candidates, m) `fits` to the scores with how many of them each really uses."""
    within = np.arange(used.shape[-1]) < counts[:, None]
    components = np.where(used[:, None] & within, fits, np.nan)
    in_use = used.cumsum(axis=1)[:, within.sum(axis=1) - 1]
    return Path(coefficients, {"components": in_use, **settings}, components)


def regress_on(directions: Array, products: Array, c: Array, counts: Array, **settings: Any) -> Path:
    """Fit on the first `counts` of the (problems, m, predictors) `directions`; `products` is S times them."""
    fits, used = nested_least_squares(products @ directions.mT, dot(directions, c[:, None]), counts)
    return component_path(fits, used, counts, fits @ directions, **settings)


def krylov(times: Operator, c: Array, steps: int) -> tuple[Array, Array]:
    """An orthonormal basis of c, Sc, S²c, ..., which is the weights of PLS, and its products with S.

    Both are (problems, steps, predictors), and zero once the space is exhausted.
    """
    basis = np.zeros((len(c), steps, c.shape[-1]))
    products = np.zeros_like(basis)
    vector, floor = c[:, None], np.zeros((len(c), 1))
    for k in range(steps):
        for _ in range(2 if k else 0):
            vector = vector - (vector @ basis[:, :k].mT) @ basis[:, :k]
        length = np.sqrt(dot(vector, vector))
        if not (length > floor).any():
            break
        basis[:, k : k + 1] = quotient(vector, length[..., None], (length > floor)[..., None])
        products[:, k : k + 1] = times(basis[:, k : k + 1])
        vector = -products[:, k : k + 1]
        floor = np.maximum(floor, 1e-14 * np.sqrt(dot(vector, vector)))
    return basis, products


def join(paths: Sequence[Path]) -> Path:
    """Put the candidates of several paths one after the other."""
    if len(paths) == 1:
        return paths[0]
    settings = {
        key: np.hstack([np.broadcast_to(path.settings[key], path.coefficients.shape[:2]) for path in paths])
        for key in paths[0].settings
    }
    parts = [path.components for path in paths if path.components is not None]
    most = max(part.shape[-1] for part in parts)
    padded = [
        np.pad(part, [(0, 0), (0, 0), (0, most - part.shape[-1])], constant_values=np.nan) for part in parts
    ]
    return Path(np.hstack([path.coefficients for path in paths]), settings, np.hstack(padded))
