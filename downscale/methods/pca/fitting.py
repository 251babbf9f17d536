"""Choose a solver by the size of the problem, and run it."""

import numpy as np

from downscale.data.arrays import Array, row_slices
from downscale.data.field import ArrayField, Field
from downscale.methods.pca.components import Pca
from downscale.methods.pca.matrix import Anomalies, Selection
from downscale.methods.pca.scaling import Scaling
from downscale.methods.pca.solvers import Solution, solve_by_cells, solve_by_rows, solve_truncated
from downscale.methods.thinning import spread_out
from downscale.parallel import SERIAL, Workers

HELD_VALUES = 40_000_000
"""A matrix up to this size is read once and held; a larger one is read again on each pass."""

EXACT_SIDE = 1000
"""With at most this many rows or cells, the decomposition is exact."""

AFFORDABLE_SIDE = 3000
"""Up to this many, it is exact if a good part of all components is wanted."""

TRUNCATED_COMPONENTS = 60
"""How many components stand for "all" where the decomposition is truncated."""

VECTOR_VALUES = 16_000_000
"""The size of the eigenvectors beyond which "all" is cut short."""

_SAMPLED_CELLS = 2048
_HELD_BLOCKS, _STREAMED_BLOCKS = 16, 6
_STREAMED_SLACK = 0.01
_NARROWEST_BLOCK, _STREAMED_SPARES = 32, 34


def fit_pca(
    field: Field,
    *,
    rows: Array | None = None,
    columns: Array | None = None,
    components: int | None = None,
    standardize: bool = False,
    workers: Workers = SERIAL,
) -> Pca:
    """Analyse the `rows` and `columns` of a field (default: all), by correlations if `standardize`.

    The result has fewer than `components` where fewer exist. None asks for all, or for as many as are
    affordable on a large grid: see `Pca.complete`. The same values always give the same result.
    """
    selection = Selection(field, np.arange(field.shape[0]) if rows is None else rows, columns)
    count, cells = selection.shape
    if not count or not cells:
        nothing = Scaling(np.full(cells, np.nan), np.ones(cells), np.zeros(cells), np.zeros(cells, bool))
        return _without_components(nothing, count)
    if isinstance(field, ArrayField):
        workers = workers.local
    held = count * cells <= HELD_VALUES
    if held:
        selection, workers = selection.in_memory(workers), workers.local
    side = min(count, cells)
    many = components is None or components * 10 >= side
    exact = (held or cells <= count) and side <= (AFFORDABLE_SIDE if many else EXACT_SIDE)
    sample = np.arange(0) if exact else _sampled_cells(cells)
    moments, sampled = selection.survey(sample, workers)
    scaling = Scaling.from_moments(moments, standardize)
    if not scaling.usable.any():
        return _without_components(scaling, count)
    if exact:
        solve = solve_by_cells if cells <= count else solve_by_rows
        wanted = max(TRUNCATED_COMPONENTS, VECTOR_VALUES // cells) if components is None else components
        return _finish(scaling, solve(Anomalies.of(selection, scaling, float, workers), wanted), True)
    wanted = TRUNCATED_COMPONENTS if components is None else components
    # Single precision doubles the speed; it is used where the values came in it and their products fit it.
    single = sampled.dtype == np.float32 and 1e-12 < scaling.variances.max() < 1e12
    dtype = np.float32 if single else np.float64
    matrix = Anomalies.of(selection, scaling, dtype, workers)
    start, _ = scaling.take(sample).anomalies(sampled, dtype)
    if held:  # Many narrow blocks need the fewest products, and a few wide ones the least reading.
        width = max(wanted + 2, _NARROWEST_BLOCK)
        solution = solve_truncated(matrix.held(), wanted, start, width, _HELD_BLOCKS)
    else:
        solution = solve_truncated(
            matrix, wanted, start, wanted + _STREAMED_SPARES, _STREAMED_BLOCKS, _STREAMED_SLACK
        )
    return _finish(scaling, solution, len(solution.squares) < wanted)


def _sampled_cells(cells: int) -> Array:
    return spread_out(cells, min(_SAMPLED_CELLS, cells // 8))


def _without_components(scaling: Scaling, rows: int) -> Pca:
    empty = Solution(np.empty(0), np.empty((len(scaling.mean), 0)), np.empty((rows, 0)), np.ones(rows, bool))
    return _finish(scaling, empty, True)


def _finish(scaling: Scaling, solution: Solution, complete: bool) -> Pca:
    squares, vectors, scores, usable_rows = solution
    vectors[~scaling.usable] = 0
    parts = row_slices(*vectors.T.shape) if vectors.size else ()
    sign = np.array([sign for part in parts for sign in _signs(vectors.T[part])])
    vectors *= sign
    scores *= sign
    scores[~usable_rows] = np.nan
    spectrum = squares / max(1, usable_rows.sum() - 1)
    total = spectrum.sum() if complete else max(spectrum.sum(), scaling.variances.sum())
    return Pca(
        **vars(scaling),
        eigenvectors=vectors,
        scores=scores,
        spectrum=spectrum,
        total_variance=float(total),
        complete=complete,
    )


def _signs(vectors: Array) -> Array:
    """The sign of each row's largest entry; of the first, where several tie but for rounding."""
    size = np.abs(vectors)
    largest = np.argmax(size >= size.max(axis=1, keepdims=True) * (1 - 1e-9), axis=1)
    return np.sign(vectors[np.arange(len(vectors)), largest])
