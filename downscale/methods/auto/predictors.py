"""The grid and the covariates as standard scores."""

from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from downscale.data.arrays import TASK_VALUES, Array, mean_of, row_slices
from downscale.data.bundle import bundle
from downscale.data.field import ArrayField, Field, by_chunks
from downscale.methods.auto.scales import MODEL_LIMIT, CellScale, Scale, moments
from downscale.methods.auto.stored import Stored, or_else, or_zero
from downscale.methods.knn import knn_fill
from downscale.methods.pca import fit_pca
from downscale.parallel import Workers

_COMPONENT_CELLS, _COMPONENT_RECORDS = 1000, 300
_DONOR_VALUES, _FEWEST_DONORS = 100_000, 200


def spaced(count: int, most: int) -> Array:
    """At most `most` of `count` indices, one from each equal stretch, in step with no cycle or grid row."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    return edges[:-1] + (np.arange(most) ** 2 * 0.6180339887 % 1 * np.diff(edges)).astype(int)


@bundle
class Components:
    """The grid's leading patterns, found on a spread of its cells."""

    cells: Annotated[Array, Stored("component_cell", "the cells on which the components are defined")]
    loadings: Annotated[Array, Stored("component_cell component", "weights of the cells' standard scores")]

    @classmethod
    def fit(cls, sample: Array, scale: CellScale, count: int) -> Components | None:
        """From some whole records. The first has unit variance; later ones have less, and so shrink more."""
        seen = np.flatnonzero(np.isfinite(scale.level))
        if not count or not len(seen):
            return None
        cells = seen[spaced(len(seen), _COMPONENT_CELLS)]
        scores = _scores(scale.take(cells), sample[spaced(len(sample), _COMPONENT_RECORDS)][:, cells])
        pca = fit_pca(ArrayField(or_else(scores, 0)), components=count)
        if not pca.eigenvectors.shape[1]:
            return None
        return cls(
            cells.astype(np.int32), (pca.eigenvectors / np.sqrt(pca.eigenvalues[0])).astype(np.float32)
        )


@bundle
class GridScores:
    """The cells that the stations look at. Time is the last axis, so that a cell's series is one piece."""

    values: Array
    """(cells in use, records), NaN where missing."""
    around: Array
    """(stations, offsets) rows of `values`."""
    components: Array
    """(components, records)"""

    @classmethod
    def read(
        cls,
        field: Field,
        scale: CellScale,
        around: Array,
        components: Components | None,
        dtype: DTypeLike,
        workers: Workers,
    ) -> GridScores:
        used = np.unique(around if components is None else np.r_[around.ravel(), components.cells])
        values = np.empty((len(used), field.shape[0]), dtype)
        for rows, piece in by_chunks(partial(_read, field, used, scale.take(used), dtype), field, workers):
            values[:, rows] = piece
        scores = values[:0].copy()
        if components is not None:
            scores = components.loadings.T @ or_zero(values[np.searchsorted(used, components.cells)])
        return cls(values, np.searchsorted(used, around), scores)

    def at(self, stations: slice) -> tuple[Array, Array]:
        """Own cells (stations, records), and how the others differ (stations, offsets, records).

        Where its own cell is missing, a station takes the mean of those around it, or else NaN.
        """
        values = self.values[self.around[stations]]
        own, others = values[:, 0], values[:, 1:]
        if not np.isnan(values).any():
            others -= own[:, None]
            return own, others
        own[...] = or_else(own, mean_of(others, axis=1))
        return own, or_else(others - own[:, None], 0)


def _read(field: Field, cells: Array, scale: Scale, dtype: DTypeLike, rows: Array) -> Array:
    """(cells, rows) standard scores."""
    values, scores = field.read(rows, cells), np.empty((len(cells), len(rows)), dtype)
    for some in row_slices(*values.shape, values=TASK_VALUES):
        scores[:, some] = _scores(scale, values[some].astype(dtype, copy=False)).T
    return scores


def _scores(scale: Scale, values: Array) -> Array:
    scores = scale.forward(values)
    return np.clip(scores, -MODEL_LIMIT, MODEL_LIMIT, out=scores)


@bundle
class CovariateScale:
    mean: Annotated[Array, Stored("station covariate", "mean in training")]
    spread: Annotated[Array, Stored("station covariate", "standard deviation in training")]
    donors: Annotated[Array, Stored("station donor covariate", "training rows from which gaps are filled")]

    @classmethod
    def fit(cls, covariates: Array) -> CovariateScale:
        mean, spread = moments(covariates)
        spread = np.where(spread > 1e-6 * np.abs(mean), spread, np.nan)
        rows = spaced(len(covariates), max(_FEWEST_DONORS, _DONOR_VALUES // covariates[0].size))
        return cls(mean, spread, covariates[rows].transpose(1, 0, 2).astype(np.float32))

    def scores(self, covariates: Array, dtype: DTypeLike) -> Array:
        """(covariates, records, stations), with no gaps. A new station is scaled like the average one."""
        filled = covariates.astype(dtype)
        for station in np.flatnonzero(np.isnan(filled).any(axis=(0, 2))):
            filled[:, station] = knn_fill(filled[:, station], self.donors[station])
        filled -= or_else(self.mean, mean_of(self.mean))
        filled /= or_else(self.spread, mean_of(self.spread))
        return np.ascontiguousarray(or_else(filled, 0).clip(-MODEL_LIMIT, MODEL_LIMIT).transpose(2, 0, 1))
