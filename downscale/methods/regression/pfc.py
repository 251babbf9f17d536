"""Principal fitted components (Cook 2007; Cook and Forzani 2008), followed by least squares on their scores.

What functions of the response explain of S is held as a factor: S_fit = A'A, with A (r, predictors).
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import OptionError
from downscale.methods.contract import Settings
from downscale.methods.regression import keys, spectrum
from downscale.methods.regression.directions import inverse_cholesky, join, regress_on
from downscale.methods.regression.fitting import method
from downscale.methods.regression.pfc_basis import function_count, moments
from downscale.methods.regression.problems import NEGLIGIBLE, Path, Problems, dot, quotient
from downscale.methods.regression.regression import Regression

SIZES = {"poly": (1, 2, 3, 4, 5), "slice": (2, 3, 5, 8), "fourier": (1, 2, 3)}
LARGEST_SIZE = 50

_ITERATIONS = 1000


def solve(problems: Problems, settings: Settings) -> Path:
    basis, delta = settings.get("basis", "poly"), settings.get("delta", "isotropic")
    threshold = settings.get("threshold", 0.0)
    sizes = _sizes(settings)
    factors = [inverse_cholesky(covariance) @ cross for cross, covariance in moments(problems, basis, sizes)]
    among: Callable[[Array], Array] = problems.among
    if delta == "isotropic" and not threshold and basis != "slice" and len(sizes) > 1:
        among = _within_span(problems, factors[-1])
    eigen = spectrum.decompose(problems) if delta == "unstructured" else None
    paths = []
    for size, factor in zip(sizes, factors, strict=True):
        rank = factor.shape[1]
        counts = (
            np.array([min(settings["components"], rank)]) if "components" in settings else np.arange(rank) + 1
        )
        labels = {"basis": basis, "size": size, "delta": delta} | (
            {"threshold": threshold} if threshold else {}
        )
        for directions, nested in _directions(problems, factor, counts, delta, threshold, eigen):
            directions = _normalised(directions)
            path = regress_on(directions, among(directions), problems.c, nested, **labels)
            if eigen is not None:  # The residual covariance must be invertible.
                path.coefficients[problems.count <= (eigen.values > 0).sum(axis=1) + rank] = np.nan
            elif delta == "diagonal":  # The residual variances must be more than rounding noise.
                path.coefficients[problems.count <= 1 + rank] = np.nan
            paths.append(path)
    return join(paths)


def _sizes(settings: Settings) -> list[int]:
    """The sizes to try: those that can give the components asked for."""
    basis = settings.get("basis", "poly")
    if settings.get("threshold") and settings.get("delta", "isotropic") != "isotropic":
        raise OptionError("pfc: threshold works only with delta=isotropic. Leave out one of the two.")
    if "size" in settings:
        if not function_count(basis, settings["size"]):
            raise OptionError("pfc: basis=slice needs at least two slices. Use size=2 or more.")
        return [settings["size"]]
    enough = [
        size
        for size in range(1, LARGEST_SIZE)
        if function_count(basis, size) >= settings.get("components", 1)
    ]
    return [size for size in SIZES[basis] if size in enough] or enough[:1] or [LARGEST_SIZE]


def _directions(
    problems: Problems,
    factor: Array,
    counts: Array,
    delta: str,
    threshold: float,
    eigen: spectrum.Spectrum | None,
) -> Iterator[tuple[Array, Array]]:
    """Yield directions, best first, and those of the `counts` whose directions are the first of them."""
    if eigen is not None:
        whiten = quotient(1.0, np.sqrt(eigen.values))[:, None]
        yield (_leading((factor @ eigen.vectors.mT) * whiten, counts[-1]) * whiten) @ eigen.vectors, counts
    elif delta == "diagonal":
        yield from ((_diagonal(factor, problems.variance, count), np.array([count])) for count in counts)
    elif threshold:
        yield np.stack([_thresholded(one, threshold, counts[-1]) for one in factor]), counts
    else:
        yield _leading(factor, counts[-1]), counts


def _leading(factor: Array, count: int) -> Array:
    """The first eigenvectors of A'A, each times the root of its eigenvalue."""
    if factor.shape[1] == 1:
        return factor
    values, vectors = np.linalg.eigh(factor @ factor.mT)
    vectors *= values[:, None] > NEGLIGIBLE * values[:, None, -1:]
    return vectors.mT[:, ::-1][:, :count] @ factor


def _diagonal(factor: Array, variance: Array, count: int) -> Array:
    """Alternate between the directions and each predictor's error variance until those settle."""
    floor = np.where(variance > 0, NEGLIGIBLE * variance, 1.0)
    noise = np.maximum(variance - (factor**2).sum(axis=1), floor)
    open_ = np.arange(len(factor))
    for _ in range(_ITERATIONS):
        before = noise[open_]
        explained = (_leading(factor[open_] / np.sqrt(before)[:, None], count) ** 2).sum(axis=1)
        noise[open_] = np.maximum(variance[open_] - before * explained, floor[open_])
        open_ = open_[np.abs(noise[open_] / before - 1).max(axis=1) > 1e-12]
        if not len(open_):
            break
    spread = np.sqrt(noise)[:, None]
    return _leading(factor / spread, count) / spread


def _thresholded(factor: Array, threshold: float, count: int) -> Array:
    """One problem's leading eigenvectors of S_fit after its small entries are set to zero."""
    length = np.sqrt((factor**2).sum(axis=0))
    kept = np.flatnonzero(length >= threshold * length.max())  # Other rows can't reach the threshold.
    fitted = factor[:, kept].T @ factor[:, kept]
    fitted[np.abs(fitted) < threshold * fitted.max()] = 0
    values, vectors = np.linalg.eigh(fitted)
    vectors = vectors[:, values > NEGLIGIBLE * values[-1]].T[::-1][:count]
    directions = np.zeros((count, factor.shape[1]))
    directions[: len(vectors), kept] = vectors
    return directions * (length > 0)


def _normalised(directions: Array) -> Array:
    """Unit length, with the entry of largest magnitude positive."""
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=-1)[..., None], axis=-1)
    return directions * quotient(np.sign(largest), np.sqrt(dot(directions, directions))[..., None])


def _within_span(problems: Problems, factor: Array) -> Callable[[Array], Array]:
    """`Problems.among` for vectors in the span of `factor`, which costs nothing once its own is known."""
    basis = np.linalg.qr(factor.mT)[0]
    gram = problems.among(basis.mT)
    return lambda vectors: (within := vectors @ basis) @ gram @ within.mT


def work(rows: int, width: int, settings: Settings) -> float:
    sizes = _sizes(settings)
    functions = sum(function_count(settings.get("basis", "poly"), size) for size in sizes)
    products = 6.0 * rows * width * functions
    if settings.get("delta") == "unstructured":
        return products + spectrum.exact_work(rows, width)
    return products + (100.0 * len(sizes) * width**3 if settings.get("threshold") else 0)


def inverts_s(settings: Settings) -> bool:
    return settings.get("delta") == "unstructured"


METHOD = method(
    Regression("pfc", solve, work, exact=inverts_s),
    {
        "components": keys.whole_number,
        "basis": keys.choice(*SIZES),
        "size": partial(keys.whole_number, most=LARGEST_SIZE),
        "delta": keys.choice("isotropic", "diagonal", "unstructured"),
        "threshold": keys.fraction,
    },
)
