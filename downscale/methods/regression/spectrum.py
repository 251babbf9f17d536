"""One eigendecomposition of S for each problem, which then serves every setting."""

from typing import Any, NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import Settings
from downscale.methods.regression.directions import krylov
from downscale.methods.regression.problems import NEGLIGIBLE, Problems, dot, quotient

EXACT_SIDE = 400
"""With no more rows or predictors than this, S is decomposed exactly however many stations there are."""

KRYLOV_STEPS = 60
"""The size of the subspace in which S is decomposed where the whole of it is too large."""

_MOST_EXACT_WORK = 2e12
_MOST_DUAL_VALUES = 4_000_000


class Spectrum(NamedTuple):
    """S = V diag(values) V', ascending. `values` and `c` are zero where an eigenvalue is negligible."""

    values: Array
    """(problems, directions)."""
    vectors: Array
    """(problems, directions, predictors) V'."""
    c: Array
    """V'c."""
    note: dict[str, Any]
    """What to record in the settings about a truncation."""

    def relative_power(self, exponents: Array) -> Array:
        """(problems, exponents, directions) powers of the eigenvalues over the largest."""
        live = self.values[:, None] > 0
        ratio = quotient(self.values, self.values[:, -1:])[:, None]
        return np.where(live, ratio, 1.0) ** exponents[:, None] * live


def exact_work(rows: int, width: int) -> float:
    side = min(rows, width)
    return 2.0 * side * rows * width + 10.0 * side**3


def decomposable(rows: int, width: int, problems: int) -> bool:
    """Whether so many problems of this size can be decomposed exactly."""
    if width > max(rows, EXACT_SIDE) and rows * width > _MOST_DUAL_VALUES:
        return False
    return min(rows, width) <= EXACT_SIDE or problems * exact_work(rows, width) <= _MOST_EXACT_WORK


def work(rows: int, width: int, settings: Settings) -> float:
    return min(exact_work(rows, width), 4.0 * KRYLOV_STEPS * rows * width)


def decompose(problems: Problems) -> Spectrum:
    note = {}
    if not problems.decomposable:
        basis, gram = krylov(problems.operator(KRYLOV_STEPS), problems.c, KRYLOV_STEPS)
        values, vectors = _eigenpairs(gram)
        vectors, note = vectors @ basis, {"krylov_steps": KRYLOV_STEPS}
    elif problems.width <= problems.rows:
        values, vectors = _eigenpairs(problems.gram)
    else:
        root = problems.root()
        values, vectors = _eigenpairs(root @ root.mT)
        vectors = quotient(vectors, np.sqrt(values)[..., None]) @ root
    vectors *= problems.variance[:, None] > 0
    return Spectrum(values, vectors, dot(vectors, problems.c[:, None]) * (values > 0), note)


def _eigenpairs(matrices: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrices)
    return np.where(values > NEGLIGIBLE * values[:, -1:], values, 0.0), vectors.mT
