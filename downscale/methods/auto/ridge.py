"""Ridge regression from cross-products, validated on contiguous blocks of time.

Results have a leading axis of `BLOCKS + 1` fits: one that leaves out each block, and last the one on all.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from downscale.data.arrays import Array
from downscale.methods.inputs import Inputs
from downscale.parallel import SERIAL, Workers

BLOCKS = 5
FINAL = -1

_VALUES_A_DAY = 1.5
"""How many independent errors a day of the whole network is taken to hold: weather is shared, and lasts."""

_BATCH_VALUES = 200_000


def observed_steps(observed: Array) -> Array:
    """(steps,) whether any station has a value."""
    return np.asarray(np.isfinite(observed).any(axis=1))


class Blocks(NamedTuple):
    """The training period, cut by valid time into blocks with equal numbers of observed steps."""

    starts: Array
    """(BLOCKS - 1,) the first step of each block after the first."""
    days: float
    """The length of the observed record."""

    @classmethod
    def of(cls, inputs: Inputs) -> Blocks:
        recorded = np.bincount(inputs.time, minlength=len(inputs.observed)) > 0
        steps = np.flatnonzero(recorded & observed_steps(inputs.observed))
        if not len(steps):
            return cls(np.zeros(BLOCKS - 1, int), 1.0)
        return cls(steps[np.arange(1, BLOCKS) * len(steps) // BLOCKS], len(steps) / inputs.steps_per_day)

    def holding(self, time: Array) -> Array:
        return np.searchsorted(self.starts, time, side="right")

    def slices(self, time: Array) -> list[slice]:
        """Each block's part of the ascending steps `time`."""
        edges = [0, *np.searchsorted(time, self.starts), len(time)]
        return [slice(edges[block], edges[block + 1]) for block in range(BLOCKS)]


class Ridge(NamedTuple):
    coefficients: Array
    """(fits, problems, terms)"""
    shares: Array
    """(fits, penalties) how much the solution for each penalty counts."""


def leaving_out(by_block: Array) -> Array:
    """For each fit the sum over the blocks that it sees."""
    seen = 1 - np.eye(BLOCKS + 1, BLOCKS)
    return (seen @ by_block.reshape(BLOCKS, -1)).reshape(BLOCKS + 1, *by_block.shape[1:])


def fit_ridge(
    products: Array, penalties: Array, days: float, prior: ArrayLike = 0.0, workers: Workers = SERIAL
) -> Ridge:
    """Solve a batch of problems for each row of `penalties` (penalties, terms), and average the solutions.

    `products` (blocks, problems, terms + 1, terms + 1) has the response last. Coefficients shrink towards
    `prior` ([fits,] terms). A penalty counts by the likelihood of its held-out errors over all the
    problems, so a long record picks the best and a short one hedges. No fit sees its own block's errors.
    """
    prior = np.broadcast_to(prior, (BLOCKS + 1, penalties.shape[1]))
    size = max(1, _BATCH_VALUES // (BLOCKS * products.shape[-1] ** 2))
    pieces = [products[:, start : start + size] for start in range(0, products.shape[1], size)]
    batches = list(workers.local.map(partial(_solve, penalties=penalties, prior=prior), pieces))
    solutions = np.concatenate([solution for solution, _ in batches], axis=2)
    errors = np.maximum(leaving_out(np.sum([error for _, error in batches], axis=0)), 1e-12)
    shares = (errors / errors.min(axis=1, keepdims=True)) ** (-_VALUES_A_DAY * days / 2)
    shares /= shares.sum(axis=1, keepdims=True)
    return Ridge(np.einsum("kp,pknf->knf", shares, solutions), shares)


def _solve(products: Array, penalties: Array, prior: Array) -> tuple[Array, Array]:
    """Solutions (penalties, fits, problems, terms) and their held-out squared errors (blocks, penalties)."""
    products = products.astype(float)
    seen = leaving_out(products)
    gram = np.ascontiguousarray(seen[..., :-1, :-1])
    target = seen[..., :-1, -1:] - gram @ prior[:, None, :, None]
    diagonal = np.einsum("...ii->...i", gram)
    plain = diagonal.copy()
    solutions = np.empty((len(penalties), *plain.shape))
    for solution, penalty in zip(solutions, penalties, strict=True):
        diagonal[...] = plain + penalty
        solution[...] = prior[:, None] + np.linalg.solve(gram, target)[..., 0]
    held_out = np.moveaxis(solutions[:, :BLOCKS], 0, -2)
    residual = np.concatenate([held_out, -np.ones((*held_out.shape[:-1], 1))], axis=-1)
    return solutions, (residual @ products * residual).sum(axis=(1, 3))
