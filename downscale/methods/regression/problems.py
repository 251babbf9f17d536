"""The engine: centred cross-products for a batch of stations and folds at once.

With Z the centred, scaled predictors on a problem's training rows, S = Z'Z/(n−1) and c = Z'y/(n−1).
Arrays lead with the problem, which runs over stations and, within each, over folds. Vectors are rows.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.regression.design import Design

BLOCKS = 5
"""How many blocks of time are held out in turn."""

NEGLIGIBLE = 1e-12
"""A variance below this share of the one it is compared with is rounding noise."""

type Operator = Callable[[Array], Array]
"""Multiplies (problems, k, predictors) vectors by each problem's S."""


class Path(NamedTuple):
    """What a method gives for each problem and candidate setting, the simplest candidate first."""

    coefficients: Array
    """(problems, candidates, predictors) on the scale of Z; NaN where a candidate can't be fitted."""
    settings: dict[str, Any]
    """Each key's values, in a shape that broadcasts to (problems, candidates)."""
    components: Callable[[slice, Array], Array] | None = None
    """For some problems and a candidate of each, the coefficients of the scores; NaN for one not in use."""


@bundle
class Folds:
    """Contiguous blocks of rows, and the blocks that each fold trains on."""

    edges: Array
    member: Array
    """(folds, blocks) ones and zeros."""

    @property
    def blocks(self) -> Iterator[slice]:
        return (slice(start, stop) for start, stop in pairwise(self.edges))

    @property
    def rows(self) -> Array:
        """(folds, rows) whether a fold trains on a row."""
        return np.repeat(self.member > 0, np.diff(self.edges), axis=1)

    def combine(self, by_block: Array, factor: Array | None = None) -> Array:
        """Add (stations, blocks, ...) sums up to (problems, ...) sums, times each problem's `factor`."""
        stations, blocks, *shape = by_block.shape
        weights = self.member if factor is None else self.member * factor.reshape(stations, -1, 1)
        return (weights @ by_block.reshape(stations, blocks, -1)).reshape(-1, *shape)


def quotient(top: Array | float, bottom: Array, live: Array | None = None) -> Array:
    """`top / bottom` where `live` (default: where `bottom` is positive), and zero elsewhere."""
    live = bottom > 0 if live is None else live
    return top * (live / np.where(live, bottom, 1.0))


def dot(left: Array, right: Array) -> Array:
    return np.einsum("...i,...i->...", left, right)


def pick(values: Array, choice: Array) -> Array:
    """Each row's entry `choice`."""
    return values[np.arange(len(choice)), choice]


class Problems:
    """One regression for each station and fold. A column that is constant in a fold is zero in its Z."""

    def __init__(
        self, design: Design, present: Array, folds: Folds, standardize: bool, decomposable: bool
    ) -> None:
        self.decomposable = decomposable
        """Whether there is time and memory for each problem's exact eigendecomposition."""
        self.design, self.present, self.folds = design, present, folds
        self.stations, self.rows = present.shape
        self.width = design.width
        both = np.empty((self.stations, 2, self.rows))
        ones = both[:, :1]
        ones[:, 0] = present
        self.response = np.multiply(design.response[:, None], ones, out=both[:, 1:])
        """(stations, 1, rows) less a fixed offset, and zero on rows that are not used."""
        self._block_totals, self._block_sums = self._totals(both), self._weighted(both)
        self.count, total = folds.combine(self._block_totals).T
        sums, products = folds.combine(self._block_sums).transpose(1, 0, 2)
        self.size = len(self.count)
        self._per_row = quotient(1.0, self.count)
        self._per_freedom = quotient(1.0, self.count - 1)
        self.mean = sums * self._per_row[:, None]
        self.response_mean = total * self._per_row
        squares = folds.combine(self._weighted(ones, design.squared_sums))[:, 0]
        spread = squares - self.count[:, None] * self.mean**2
        live = spread > NEGLIGIBLE * squares
        variance = np.where(live, spread, 0) * self._per_freedom[:, None]
        self.unscale = quotient(1.0, np.sqrt(variance)) if standardize else live.astype(float)
        """(problems, predictors) turns coefficients of Z into coefficients of the design."""
        self.variance = variance * self.unscale**2
        """The diagonal of S."""
        self.c = (products - total[:, None] * self.mean) * self.unscale * self._per_freedom[:, None]

    def total(self, values: Array) -> Array:
        """Sum (stations, k, rows) values over each fold's rows."""
        return self.folds.combine(self._totals(values))

    def _totals(self, values: Array) -> Array:
        return np.stack([np.einsum("...r->...", values[..., rows]) for rows in self.folds.blocks], 1)

    def _weighted(self, weights: Array, sums: Callable[[Array, slice], Array] | None = None) -> Array:
        sums = sums or self.design.weighted_sums
        return np.stack([sums(weights[..., rows], rows) for rows in self.folds.blocks], 1)

    def cross(self, values: Array) -> Array:
        """Covariances of Z with (stations, k, rows) `values`, which are zero on rows that are not used."""
        sums = self.folds.combine(self._weighted(values)) - self.total(values)[..., None] * self.mean[:, None]
        return sums * (self.unscale * self._per_freedom[:, None])[:, None]

    def covariance(self, values: Array) -> Array:
        """(problems, k, k) covariances among such `values`."""
        products = [values[..., rows] @ values[..., rows].mT for rows in self.folds.blocks]
        total = self.total(values)
        centring = total[:, :, None] * (total * self._per_row[:, None])[:, None]
        return (self.folds.combine(np.stack(products, 1)) - centring) * self._per_freedom[:, None, None]

    @cached_property
    def training(self) -> Array:
        """(problems, rows) whether a problem trains on a row."""
        return (self.present[:, None] & self.folds.rows).reshape(self.size, self.rows)

    def scores(self, vectors: Array) -> Array:
        """Z times (problems, k, predictors) vectors: (problems, k, rows), zero off the training rows."""
        weights = vectors * self.unscale[:, None]
        scores = self.design.apply(weights.reshape(self.stations, -1, self.width))
        scores = scores.reshape(self.size, -1, self.rows)
        scores -= weights @ self.mean[..., None]
        scores *= self.training[:, None]
        return scores

    def project(self, scores: Array) -> Array:
        """Covariances of Z with (problems, k, rows) values that are centred and masked like `scores`."""
        sums = self.design.weighted_sums(scores.reshape(self.stations, -1, self.rows))
        return sums.reshape(self.size, -1, self.width) * (self.unscale * self._per_freedom[:, None])[:, None]

    def root(self) -> Array:
        """(problems, rows, predictors) Z/√(n−1), zero off the training rows."""
        values = np.repeat(self.design.dense(), len(self.folds.member), axis=0)
        values -= self.mean[:, None]
        values *= (self.unscale * np.sqrt(self._per_freedom)[:, None])[:, None]
        values *= self.training[..., None]
        return values

    @cached_property
    def _block_grams(self) -> Array:
        return self.design.block_grams(self.present, list(self.folds.blocks))

    @cached_property
    def gram(self) -> Array:
        """(problems, predictors, predictors) S itself."""
        gram = self.folds.combine(self._block_grams, self._per_freedom)
        work = np.einsum("bi,bj->bij", self.mean * (self.count * self._per_freedom)[:, None], self.mean)
        gram -= work
        if (self.unscale != 1).any():
            gram *= np.einsum("bi,bj->bij", self.unscale, self.unscale, out=work)
        return gram

    def operator(self, products: int) -> Operator:
        """The cheapest way to multiply that many vectors by S."""
        if self._gram_pays(products):
            return lambda vectors: vectors @ self.gram
        if self.design.fold_grams is not None:
            return self._times_shared_gram
        return lambda vectors: self.project(self.scores(vectors))

    def among(self, vectors: Array) -> Array:
        """(problems, k, k) covariances among the scores of (problems, k, predictors) vectors."""
        if self._gram_pays(vectors.shape[1]) or self.design.fold_grams is not None:
            return self.operator(vectors.shape[1])(vectors) @ vectors.mT
        scores = self.scores(vectors)
        return scores @ scores.mT * self._per_freedom[:, None, None]

    def _times_shared_gram(self, vectors: Array) -> Array:
        weights = vectors * self.unscale[:, None]
        by_station = weights.reshape(self.stations, -1, *weights.shape[1:])
        sums = self.design.fold_products(by_station, self.present, self.folds.rows).reshape(weights.shape)
        sums -= (weights @ self.mean[..., None]) * (self.mean * self.count[:, None])[:, None]
        return sums * (self.unscale * self._per_freedom[:, None])[:, None]

    def column(self, index: Array) -> Array:
        """(problems, predictors) one column of each S, for a method that asks for many in turn."""
        if self._gram_pays(self.width):
            return self.gram[np.arange(self.size), index]
        unit = np.arange(self.width) == index[:, None, None]
        return self.project(self.scores(unit))[:, 0]

    def _gram_pays(self, products: int) -> bool:
        return self.decomposable and self.width <= min(self.rows, 16 * products)

    @property
    def knows_errors(self) -> bool:
        """Whether `errors` costs less than forecasting every row."""
        return "_block_grams" in vars(self) and self.width * (len(self.folds.edges) - 1) < self.rows

    def errors(self, slopes: Array, intercepts: Array) -> Array:
        """(stations, blocks, candidates) sums of squared errors of a fit for each block, from its sums.

        `slopes` are on the scale of the design. Errors that rounding can't tell from zero come out equal.
        """
        count, total = self._block_totals.transpose(2, 0, 1)[..., None]
        squares = self._totals(self.response**2)
        fitted, matched = (self._block_sums @ slopes.mT).transpose(2, 0, 1, 3)
        errors = squares - 2 * matched + dot(slopes @ self._block_grams, slopes)
        errors += intercepts * (intercepts * count + 2 * (fitted - total))
        return np.maximum(errors, NEGLIGIBLE * squares)

    def most_directions(self) -> int:
        """No problem's S has a higher rank."""
        return max(1, min(self.width, int(self.count.max()) - 1))
