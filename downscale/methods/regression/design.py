"""The predictors and responses of a batch of stations, lined up by row."""

from dataclasses import replace
from functools import cache

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle

ALL = slice(None)

_CACHED_VALUES = 100_000


@bundle
class Design:
    """The shared columns, then each station's own. All values are finite and lie about zero."""

    shared: Array
    """(rows, columns) the same for every station."""
    own: Array
    """(stations, columns, rows)."""
    response: Array
    """(stations, rows)."""
    kept: int = 0
    """How many of the last columns stand beside principal components, as they are."""
    fold_grams: Array | None = None
    """(folds, width, width) sums of products over all rows of each fold, where all columns are shared."""

    @property
    def width(self) -> int:
        return self.shared.shape[1] + self.own.shape[1]

    def squared_sums(self, weights: Array, rows: slice) -> Array:
        """`weighted_sums` of the columns' squares."""
        squared = replace(self, shared=self.shared[rows] ** 2, own=self.own[..., rows] ** 2)
        return squared.weighted_sums(weights)

    def apply(self, weights: Array, rows: slice = ALL) -> Array:
        """The columns times (stations, k, width) weights: (stations, k, rows)."""
        stations, k, _ = weights.shape
        split = self.shared.shape[1]
        if not split:
            own = self.own[..., rows]
            return weights * own if self.width == 1 else weights @ own
        values = (weights[..., :split].reshape(-1, split) @ self.shared[rows].T).reshape(stations, k, -1)
        if self.own.shape[1]:
            values += weights[..., split:] @ self.own[..., rows]
        return values

    def weighted_sums(self, weights: Array, rows: slice = ALL) -> Array:
        """Sum each column over `rows` with (stations, k, rows) weights: (stations, k, width)."""
        stations, k, count = weights.shape
        shared = weights.reshape(stations * k, count) @ self.shared[rows]
        shared = shared.reshape(stations, k, self.shared.shape[1])
        if not self.own.shape[1]:
            return shared
        return np.concatenate([shared, weights @ self.own[..., rows].mT], axis=-1)

    def fold_products(self, weights: Array, present: Array, in_fold: Array) -> Array:
        """Multiply (stations, folds, k, width) weights by `fold_grams`, less each station's absent rows."""
        assert self.fold_grams is not None
        stations, _, k, width = weights.shape
        sums = np.empty(weights.shape)
        for fold, gram in enumerate(self.fold_grams):
            sums[:, fold] = (weights[:, fold].reshape(-1, width) @ gram).reshape(stations, k, width)
        counted = np.repeat(in_fold.T, k, axis=1)
        size = max(16, _CACHED_VALUES // width)
        for own, total, mask in zip(weights, sums, present, strict=True):
            absent = np.flatnonzero(~mask)
            columns = own.reshape(-1, width).T.copy()  # BLAS is quicker with the thin factor on the right
            lacking = np.zeros(columns.shape)
            for start in range(0, len(absent), size):
                rows = absent[start : start + size]
                part = self.shared[rows]
                lacking += part.T @ (part @ columns * counted[rows])
            total -= lacking.T.reshape(total.shape)
        return sums

    def dense(self) -> Array:
        """(stations, rows, width)."""
        shared = np.broadcast_to(self.shared, (len(self.own), *self.shared.shape))
        return np.concatenate([shared, self.own.mT], axis=-1)

    def block_grams(self, present: Array, blocks: list[slice]) -> Array:
        """(stations, blocks, width, width) sums of products over each station's `present` rows."""
        split = self.shared.shape[1]
        grams = np.empty((len(present), len(blocks), self.width, self.width))
        for block, rows in enumerate(blocks):
            if split:
                _masked_grams(self.shared[rows], present[:, rows], grams[:, block, :split, :split])
            if self.own.shape[1]:
                sums = self.weighted_sums(self.own[..., rows] * present[:, None, rows], rows)
                grams[:, block, split:] = sums
                grams[:, block, :split, split:] = sums[..., :split].mT
        return grams


def fold_grams(values: Array, edges: Array) -> Array:
    """Sums of products of (rows, columns) values without each block in turn, and then with all."""
    grams = np.zeros((len(edges), values.shape[1], values.shape[1]))
    for gram, block in zip(grams, np.split(values, edges[1:-1]), strict=False):
        np.matmul(block.T, block, out=gram)
        grams[-1] += gram
    for gram in grams[:-1]:
        np.subtract(grams[-1], gram, out=gram)
    return grams


@cache
def _pairs(size: int) -> tuple[Array, Array, Array]:
    """The rows and columns of a symmetric matrix's distinct entries, and each entry's place among them."""
    row, column = np.tril_indices(size)
    place = np.empty((size, size), int)
    place[row, column] = place[column, row] = np.arange(len(row))
    return row, column, place


def _masked_grams(values: Array, present: Array, out: Array) -> None:
    """Sum the products over all rows once, and take off each station's gaps where they are the fewer."""
    if len(values) * values.shape[1] ** 2 <= _CACHED_VALUES:  # one product then beats one for each station
        row, column, place = _pairs(values.shape[1])
        columns = values.T.copy()
        out[:] = (present.astype(float) @ (columns[row] * columns[column]).T).take(place, axis=1)
        return
    whole = values.T @ values
    mostly = present.sum(axis=1) * 2 > len(values)
    for mask, subtract, gram in zip(present ^ mostly[:, None], mostly, out, strict=True):
        part = values.compress(mask, axis=0)
        if subtract:
            np.subtract(whole, part.T @ part, out=gram)
        else:
            gram[:] = part.T @ part
