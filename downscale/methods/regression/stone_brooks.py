"""The directions of Stone and Brooks (1990): each maximises (w'c)² (w'Sw)^(γ−1) with uncorrelated scores."""

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.regression.problems import NEGLIGIBLE, dot, quotient

_GRID = np.linspace(0, 1, 48)
_HALVINGS = 44


def stone_brooks(values: Array, c: Array, gamma: float, steps: int) -> Array:
    """(problems, steps, size) directions for S = diag(`values`), ascending. γ is neither 0 nor 1."""
    problems, size = values.shape
    values = quotient(values, values[:, -1:])
    floor = NEGLIGIBLE * np.sqrt(dot(c, c))[:, None]
    frame = np.broadcast_to(np.eye(size), (problems, size, size))
    directions = np.zeros((problems, steps, size))
    for step in range(steps):
        c = np.where((values > NEGLIGIBLE) & (np.abs(c) > floor), c, 0)
        best = _best_direction(values, c, gamma)
        directions[:, step] = (best[:, None] @ frame)[:, 0]
        if step + 1 < steps:
            values, turn = _orthogonal_to(values, _unit(values * best))
            frame, c = turn @ frame, dot(turn, c[:, None])
    return directions


def _unit(vectors: Array) -> Array:
    return quotient(vectors, np.sqrt(dot(vectors, vectors))[..., None])


def _orthogonal_to(values: Array, normal: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors of diag(`values`) in the plane with that unit normal."""
    pull = values * normal
    pull -= normal * dot(pull, normal)[:, None] / 2
    matrix = -normal[:, :, None] * pull[:, None]
    matrix = matrix + matrix.mT
    np.einsum("bii->bi", matrix)[:] += values
    values, vectors = np.linalg.eigh(matrix)
    return values, vectors.mT


def _best_direction(values: Array, c: Array, gamma: float) -> Array:
    """Stationary points are z ∝ c / ((1−γ)e + γρ) with ρ = Σez². Take the root with the largest criterion.

    The search runs over the logarithm of ρ's distance from the pole that γ > 1 brings.
    """
    live = c != 0
    top = np.where(live.any(axis=1), values.max(axis=1, where=live, initial=0), 1.0)[:, None]
    values = np.where(live, values / top, 1.0)
    pole = max(0.0, 1 - 1 / gamma)
    base = (1 - gamma) * values if gamma < 1 else (gamma - 1) * (1 - values)
    first = np.log(values.min(axis=1) / 2) if gamma < 1 else np.full(len(c), np.log(1e-14))
    grid = first[:, None] * (1 - _GRID) + np.log(2.0) * _GRID

    def at(position: Array) -> tuple[Array, Array, Array]:
        """The direction, its variance, and whether a maximum lies further on."""
        distance = np.exp(position)
        direction = _unit(c / (base + gamma * distance[:, None]))
        variance = dot(direction**2, values)
        return direction, variance, variance > pole + distance

    scores, rising = np.empty(grid.shape), np.empty(grid.shape, bool)
    for k, position in enumerate(grid.T):
        direction, variance, rising[:, k] = at(position)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores[:, k] = 2 * np.log(dot(direction, c)) + (gamma - 1) * np.log(variance)
    peaks = np.where(rising[:, :-1] & ~rising[:, 1:], np.maximum(scores[:, :-1], scores[:, 1:]), -np.inf)
    low, width = grid[np.arange(len(c)), peaks.argmax(axis=1)], grid[:, 1] - grid[:, 0]
    for _ in range(_HALVINGS):
        width = width / 2
        low = low + width * at(low + width)[2]
    return at(low)[0]
