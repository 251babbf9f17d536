"""Each cell's mean and spread, and the anomalies that they define."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from downscale.data.arrays import Array
from downscale.data.bundle import bundle


class Moments(NamedTuple):
    """What some rows say about each cell. Sums of squares are about the mean, so nothing cancels."""

    rows: int
    """Rows that hold any value."""
    seen: Array
    mean: Array
    squares: Array

    @classmethod
    def of(cls, values: Array) -> Moments:
        present = np.isfinite(values)
        if present.all() and len(values):
            rows, seen = len(values), np.full(values.shape[1], len(values))
            origin, shifted = values[0].astype(float), values.astype(float)
            shifted -= origin
        else:
            rows, seen = int(present.any(axis=1).sum()), present.sum(axis=0)
            origin = np.where(seen > 0, values.max(axis=0, where=present, initial=-np.inf), np.float64(0))
            shifted = np.where(present, values - origin, 0)
        total = np.ones(len(shifted)) @ shifted
        offset = total / np.maximum(seen, 1)
        return cls(rows, seen, origin + offset, np.einsum("ij,ij->j", shifted, shifted) - total * offset)

    def merge(self, other: Moments) -> Moments:
        seen = self.seen + other.seen
        step, weight = other.mean - self.mean, other.seen / np.maximum(seen, 1)
        squares = self.squares + other.squares + step**2 * self.seen * weight
        return Moments(self.rows + other.rows, seen, self.mean + step * weight, squares)


@bundle
class Scaling:
    """How values become anomalies. Each array is (cells,)."""

    mean: Array
    """NaN for a cell that never has a value."""
    scale: Array
    """The standard deviation when standardising, else 1."""
    spread: Array
    """The standard deviation."""
    usable: Array
    """False for a cell that is constant, or missing at more than half of the steps."""

    @staticmethod
    def from_moments(moments: Moments, standardize: bool) -> Scaling:
        spread = np.sqrt(np.maximum(moments.squares, 0) / np.maximum(moments.seen - 1, 1))
        usable = (spread > 1e-12 * np.abs(moments.mean)) & (2 * moments.seen >= moments.rows)
        mean = np.where(moments.seen > 0, moments.mean, np.nan)
        return Scaling(mean, np.where(usable & standardize, spread, 1.0), spread, usable)

    @property
    def variances(self) -> Array:
        """The variance of each cell's anomalies."""
        return np.where(self.usable, (self.spread / self.scale) ** 2, 0)

    def take(self, cells: Array) -> Scaling:
        return Scaling(self.mean[cells], self.scale[cells], self.spread[cells], self.usable[cells])

    def anomalies(self, values: Array, dtype: DTypeLike = np.float64) -> tuple[Array, Array]:
        """Return centred and scaled `values`, and which rows are usable. Unusable rows and cells are zero.

        A row is usable if it has at least half of the usable cells. Its gaps are set as many standard
        deviations from their means as its other cells are on average.
        """
        anomalies = np.subtract(values, self.mean.astype(dtype), dtype=dtype)
        if (self.scale != 1).any():
            anomalies /= self.scale.astype(dtype)
        if not self.usable.all():
            np.copyto(anomalies, 0, where=~self.usable)
        usable_rows = np.isfinite(anomalies).all(axis=1)
        if not usable_rows.all():
            gappy = np.flatnonzero(~usable_rows)
            anomalies[gappy], usable_rows[gappy] = self._fill(anomalies[gappy])
        return anomalies, usable_rows

    def _fill(self, anomalies: Array) -> tuple[Array, Array]:
        gaps = ~np.isfinite(anomalies)
        anomalies[gaps] = 0
        spread = np.sqrt(self.variances).astype(anomalies.dtype)
        present = self.usable.sum() - gaps.sum(axis=1)
        level = (anomalies / np.where(self.usable, spread, 1)).sum(axis=1) / np.maximum(present, 1)
        np.multiply(level.astype(spread.dtype)[:, None], spread, out=anomalies, where=gaps)
        enough = 2 * present >= self.usable.sum()
        anomalies[~enough] = 0
        return anomalies, enough
