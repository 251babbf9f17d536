"""Least squares on a few directions of the predictors, for every number of them at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.regression.problems import NEGLIGIBLE, Operator, Path, dot, pick, quotient

_BLOCK_COLUMNS = 8


def inverse_cholesky(gram: Array, any_units: bool = False) -> Array:
    """Lower triangular R with R `gram` R' = I, but a zero row for a column that earlier ones explain.

    What they leave of it is a difference of terms, and is set against the size of those, as its rounding
    error is. A term's size goes by the largest variance or, for columns in `any_units`, by its own.
    """
    variance = np.einsum("pii->ip", gram)
    floor = NEGLIGIBLE * (variance if any_units else variance.max(axis=0))
    floor = np.broadcast_to(floor, variance.shape)
    if len(floor) <= _BLOCK_COLUMNS:
        return _by_columns(gram, floor)
    inverse, first, by_problem = np.zeros(gram.shape), slice(_BLOCK_COLUMNS), floor.T[..., None].copy()
    inverse[:, first, first] = _by_columns(gram[:, first, first], floor[first])
    for start in range(_BLOCK_COLUMNS, len(floor), _BLOCK_COLUMNS):
        block, earlier = slice(start, start + _BLOCK_COLUMNS), inverse[:, :start, :start]
        overlap = earlier @ gram[:, :start, block]
        left = gram[:, block, block] - overlap.mT @ overlap.copy()  # without the copy, a slower routine
        slopes = overlap.mT @ earlier
        inherited = (slopes**2 @ by_problem[:, :start])[..., 0].T
        inverse[:, block, block] = corner = _by_columns(left, floor[block] + inherited)
        np.matmul(-corner, slopes, out=inverse[:, block, :start])
    return inverse


def _by_columns(gram: Array, floor: Array) -> Array:
    """Eliminate in [`gram` | I]. With the problems on the last axis, each step is one operation on all."""
    size = len(floor)
    both = np.zeros((size, 2 * size, len(gram)))
    both[:, :size] = gram.transpose(1, 2, 0)
    for k in range(size):
        row = both[k, k : size + k + 1]
        row[-1] = 1
        noise = np.einsum("jp,jp->p", row[size - k :] ** 2, floor[: k + 1])
        row /= np.sqrt(np.where(row[0] > noise, row[0], np.inf))
        both[k + 1 :, k + 1 : size + k + 1] -= row[1 : size - k, None] * row[1:]
    return both[:, size:].transpose(2, 0, 1).copy()


def nested_least_squares(
    gram: Array, cross: Array, counts: Array, any_units: bool = False
) -> tuple[Array, Array]:
    """Regress on each of `counts` leading columns, given their (problems, m, m) `gram` and their `cross`.

    Returns (problems, counts, m) coefficients, and a (problems, m) mask of the columns in use.
    """
    inverse = inverse_cholesky(gram, any_units)
    used = np.einsum("...ii->...i", inverse) > 0
    inverse *= inverse @ cross[..., None]
    size = gram.shape[-1]
    for k in range(1, size):  # quicker than `cumsum`
        inverse[:, k, :k] += inverse[:, k - 1, :k]
    last = np.minimum(counts, size) - 1
    return inverse if np.array_equal(last, np.arange(size)) else inverse[:, last], used


def component_counts(fixed: int | None, most: int) -> Array:
    """The numbers of components to try."""
    return np.arange(1, most + 1) if fixed is None else np.array([fixed])


def component_path(fits: Array, used: Array, counts: Array, coefficients: Array, **settings: Any) -> Path:
    """Label the (problems, candidates, m) `fits` to the scores with how many of them each really uses."""
    within = np.arange(used.shape[-1]) < counts[:, None]

    def components(problems: slice, choice: Array) -> Array:
        return np.where(used[problems] & within[choice], pick(fits[problems], choice), np.nan)

    in_use = used.cumsum(axis=1)[:, within.sum(axis=1) - 1]
    return Path(coefficients, {"components": in_use, **settings}, components)


def regress_on(directions: Array, gram: Array, c: Array, counts: Array, **settings: Any) -> Path:
    """Fit on the first `counts` of the (problems, m, predictors) `directions`, whose scores have `gram`."""
    fits, used = nested_least_squares(gram, dot(directions, c[:, None]), counts)
    return component_path(fits, used, counts, fits @ directions, **settings)


def krylov(times: Operator, c: Array, steps: int) -> tuple[Array, Array]:
    """An orthonormal basis of c, Sc, S²c, ..., which is the weights of PLS, and S in that basis.

    They are (problems, steps, predictors) and (problems, steps, steps), and zero once the space is exhausted.
    """
    basis = np.zeros((len(c), steps, c.shape[-1]))
    gram = np.zeros((len(c), steps, steps))
    vector, floor = c[:, None], np.zeros((len(c), 1))
    for k in range(steps):
        if k:  # once more, as rounding leaves a little of the earlier directions
            vector = vector - (vector @ basis[:, :k].mT) @ basis[:, :k]
        length = np.sqrt(dot(vector, vector))
        if not (length > floor).any():
            break
        basis[:, k : k + 1] = quotient(vector, length[..., None], (length > floor)[..., None])
        product = times(basis[:, k : k + 1])
        floor = np.maximum(floor, 1e-14 * np.sqrt(dot(product, product)))
        overlap = product @ basis[:, : k + 1].mT
        gram[:, k, : k + 1] = gram[:, : k + 1, k] = overlap[:, 0]
        vector = overlap @ basis[:, : k + 1] - product
    return basis, gram


def join(paths: Sequence[Path]) -> Path:
    """Put the candidates of several paths one after the other."""
    if len(paths) == 1:
        return paths[0]
    settings = {
        key: np.hstack([np.broadcast_to(path.settings[key], path.coefficients.shape[:2]) for path in paths])
        for key in paths[0].settings
    }
    ends = np.cumsum([path.coefficients.shape[1] for path in paths])

    def components(problems: slice, choice: Array) -> Array:
        source = np.searchsorted(ends, choice, side="right")
        parts = [
            path.components(problems, np.where(source == number, choice - ends[number], 0))
            for number, path in enumerate(paths)
            if path.components is not None
        ]
        found = np.full((len(choice), max(part.shape[1] for part in parts)), np.nan)
        for number, part in enumerate(parts):
            found[source == number, : part.shape[1]] = part[source == number]
        return found

    return Path(np.hstack([path.coefficients for path in paths]), settings, components)
