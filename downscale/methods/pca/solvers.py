"""Three ways to the leading singular vectors of the anomalies Z."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.pca.matrix import Anomalies

NEGLIGIBLE = 1e-12
"""An eigenvalue below this part of the first counts as zero."""

_TOLERANCE = 1e-7
_OVERSAMPLING = 34
_WIDENED_CELLS = 4096


class Solution(NamedTuple):
    squares: Array
    """The known eigenvalues of Z'Z, largest first."""
    vectors: Array
    scores: Array
    usable_rows: Array


def solve_by_cells(matrix: Anomalies, components: int) -> Solution:
    """Exact, from the cells × cells cross-products."""
    squares, vectors = _eigenpairs(matrix.gram())
    vectors = vectors[:, :components].copy()
    scores, usable_rows, _ = matrix.project(vectors.T)
    return Solution(squares, vectors, scores, usable_rows)


def solve_by_rows(matrix: Anomalies, components: int) -> Solution:
    """Exact, from the rows × rows cross-products (the dual form)."""
    anomalies, usable_rows = matrix.whole()
    squares, series = _eigenpairs(anomalies @ anomalies.T)
    vectors = anomalies.T @ (series[:, :components] / np.sqrt(squares[:components]))
    return Solution(squares, vectors, anomalies @ vectors, usable_rows)


def solve_truncated(matrix: Anomalies, components: int, sample: Array, most_blocks: int) -> Solution:
    """The best components within a block Krylov space of Z'Z, which grows by one block a pass.

    It starts from the leading series of `sample`, the anomalies of some of the cells. Converged or not,
    the vectors are orthonormal and the scores are uncorrelated projections on them.
    """
    start = _leading_series(sample, components + _OVERSAMPLING)
    blocks = [_orthonormal(matrix.patterns(start), [])]
    scores = np.empty((len(sample), 0))
    while True:
        last = len(blocks) == most_blocks
        new_scores, usable_rows, back = matrix.project(blocks[-1], and_back=not last)
        scores = np.hstack([scores, new_scores])
        squares, rotation = _eigenpairs(scores.T @ scores)
        squares, rotation = squares[:components], rotation[:, :components]
        if last:
            break
        following = _orthonormal(back, blocks)
        residual = (following @ back.T) @ rotation[-len(back) :]
        if (np.linalg.norm(residual, axis=0) <= _TOLERANCE * np.sqrt(squares * squares[0])).all():
            break
        blocks.append(following)
        del back
    weights = np.split(rotation, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
    vectors = np.zeros((blocks[0].shape[1], len(squares)))
    for block, weight in zip(blocks, weights, strict=True):
        vectors += block.T @ weight
    return Solution(squares, vectors, scores @ rotation, usable_rows)


def _eigenpairs(gram: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > NEGLIGIBLE * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def _leading_series(sample: Array, count: int) -> Array:
    """`count` series (or one a row, if fewer) that roughly span the sample's leading scores."""
    noise = np.linalg.qr(np.random.default_rng(0).standard_normal((len(sample), count)))[0]
    series = noise.astype(sample.dtype)
    for _ in range(2):
        series = sample @ np.linalg.qr(sample.T @ series)[0]
    leading = np.pad(np.linalg.qr(series)[0], ((0, 0), (0, noise.shape[1] - series.shape[1])))
    # A trace of noise reaches what the sample lacks altogether.
    return (leading + 1e-4 * noise).astype(sample.dtype)


def _orthonormal(rows: Array, earlier: list[Array]) -> Array:
    """An orthonormal basis, in the precision of `rows`, of what they add to the `earlier` blocks."""
    for _ in range(2):  # the second round removes what rounding left of the first
        for block in earlier:
            rows = rows - (rows @ block.T) @ block
        pieces = np.array_split(rows, -(-rows.shape[1] // _WIDENED_CELLS), axis=1)
        gram = reduce(np.add, (wide @ wide.T for wide in (piece.astype(float) for piece in pieces)))
        length = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
        squares, rotation = _eigenpairs(gram / np.outer(length, length))
        mixing = (rotation / np.sqrt(squares) / length[:, None]).T
        rows = np.hstack([(mixing @ piece).astype(rows.dtype) for piece in pieces])
    return rows
