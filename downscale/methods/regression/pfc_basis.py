"""The functions of the response on which principal fitted components regress the predictors."""

from collections.abc import Iterator

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.regression.problems import Problems, dot, quotient

type Moments = tuple[Array, Array]
"""The functions' (problems, r, predictors) covariances with Z, and (problems, r, r) with each other."""


def function_count(basis: str, size: int) -> int:
    return {"poly": size, "slice": size - 1, "fourier": 2 * size}[basis]


def moments(problems: Problems, basis: str, sizes: list[int]) -> Iterator[Moments]:
    """The moments of a basis at each of the ascending `sizes`."""
    if basis == "slice":
        ordered = np.sort(_training_response(problems), axis=1)
        yield from (_of_folds(problems, _slices(problems, ordered, size)) for size in sizes)
        return
    if basis == "poly":
        functions = _polynomials(problems, sizes[-1])
        cross, covariance = problems.cross(functions), problems.covariance(functions)
    else:
        cross, covariance = _of_folds(problems, _waves(problems, sizes[-1]))
    for size in sizes:
        count = function_count(basis, size)
        yield cross[:, :count], covariance[:, :count, :count]


def _polynomials(problems: Problems, degree: int) -> Array:
    """(stations, degree, rows) polynomials in y, orthonormal on a station's rows, for all its folds."""
    response = problems.response[:, 0]
    functions = np.zeros((problems.stations, degree + 1, problems.rows))
    function = problems.present.astype(float)
    for k in range(degree + 1):
        before = dot(function, function)
        for earlier in range(max(0, k - 2), k):
            function -= functions[:, earlier] * dot(function, functions[:, earlier])[:, None]
        left = dot(function, function)
        functions[:, k] = function * quotient(1.0, np.sqrt(left), left > 1e-16 * before)[:, None]
        function = functions[:, k] * response
    return functions[:, 1:]


def _training_response(problems: Problems) -> Array:
    """(problems, rows) with NaN off the training rows."""
    return np.where(
        problems.training, np.repeat(problems.response[:, 0], len(problems.folds.member), 0), np.nan
    )


def _slices(problems: Problems, ordered: Array, size: int) -> Array:
    """Steps at the quantiles of y, which span what the slices' indicators do.

    No value lies between an interpolated quantile and the value below it, so that one serves as the cut.
    """
    below = np.maximum(problems.count.astype(int) - 1, 0)[:, None] * np.arange(1, size) // size
    cuts = np.take_along_axis(ordered, below, axis=1)
    return (_training_response(problems)[:, None] > cuts[..., None]).astype(float)


def _waves(problems: Problems, size: int) -> Array:
    response = _training_response(problems)
    response -= np.fmin.reduce(response, axis=1, keepdims=True)
    share = np.nan_to_num(quotient(response, np.fmax.reduce(response, axis=1, keepdims=True)))
    waves = np.cumprod(np.repeat(np.exp(2j * np.pi * share)[:, None], size, axis=1), axis=1)
    return np.stack([waves.real, waves.imag], axis=2).reshape(problems.size, 2 * size, problems.rows)


def _of_folds(problems: Problems, functions: Array) -> Moments:
    """The moments of (problems, r, rows) functions, which differ from fold to fold."""
    training = problems.training[:, None]
    functions = functions * training
    functions -= quotient(functions.sum(axis=-1), problems.count[:, None])[..., None]
    functions *= training
    functions *= (dot(functions, functions) > 1e-20)[..., None]
    return problems.project(functions), quotient(functions @ functions.mT, problems.count[:, None, None] - 1)
