"""Three ways to the leading singular vectors of the anomalies Z."""

from functools import reduce
from random import Random
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.pca.matrix import Anomalies

NEGLIGIBLE = 1e-12
"""An eigenvalue below this part of the first counts as zero."""

_TOLERANCE = 1e-7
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


def solve_truncated(
    matrix: Anomalies, components: int, sample: Array, width: int, most_blocks: int, slack: float = 0
) -> Solution:
    """The best components within a block Krylov space of Z'Z, which grows by `width` vectors a pass.

    It starts from the leading series of `sample`, the anomalies of some of the cells. From the second
    block on, residuals of `slack` times their eigenvalues will do. Converged or not, the vectors are
    orthonormal and the scores are uncorrelated projections on them.
    """
    blocks = [_orthonormal(matrix.patterns(_leading_series(sample, width)), [])]
    scores: list[Array] = []
    gram = np.empty((0, 0))
    while True:
        last = len(blocks) == most_blocks
        new_scores, usable_rows, back = matrix.project(blocks[-1], and_back=not last)
        scores.append(new_scores)
        border = np.vstack([earlier.T @ new_scores for earlier in scores])
        gram = np.block([[gram, border[: len(gram)]], [border.T]])
        squares, rotation = _eigenpairs(gram)
        squares, rotation = squares[:components], rotation[:, :components]
        if last:
            break
        following = _orthonormal(back, blocks)
        residual = (following @ back.T) @ rotation[-len(back) :]
        allowed = np.maximum(_TOLERANCE * np.sqrt(squares * squares[0]), slack * squares * (len(blocks) > 1))
        if (np.linalg.norm(residual, axis=0) <= allowed).all():
            break
        blocks.append(following)
        del back
    weights = np.split(rotation, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
    vectors, series = np.zeros((blocks[0].shape[1], len(squares))), np.zeros((len(sample), len(squares)))
    for block, block_scores, weight in zip(blocks, scores, weights, strict=True):
        vectors += block.T @ weight
        series += block_scores @ weight
    return Solution(squares, vectors, series, usable_rows)


def _eigenpairs(gram: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > NEGLIGIBLE * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def _leading_series(sample: Array, count: int) -> Array:
    """`count` series (or one a row, if fewer) that roughly span the sample's leading scores."""
    count = min(count, len(sample))
    drawn = np.frombuffer(Random(0).randbytes(2 * count * len(sample)), "<i2")  # NumPy's is slow to import
    noise = _orthonormal(drawn.reshape(count, -1).astype(sample.dtype), [])
    series = noise
    for _ in range(2):
        series = np.linalg.qr((series @ sample).T)[0].T @ sample.T
    leading = _orthonormal(series, [])
    noise *= 1e-4  # A trace of noise reaches what the sample lacks altogether.
    noise[: len(leading)] += leading
    return noise.T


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
