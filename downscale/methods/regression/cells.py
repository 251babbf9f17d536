"""Grid cells as predictors: the whole grid, its components, or each station's neighbourhood."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array, picked
from downscale.data.bundle import bundle
from downscale.data.field import Field, row_chunks, view_of
from downscale.data.geography import distance_km
from downscale.errors import InputError
from downscale.methods.contract import Settings, Tuning
from downscale.methods.inputs import Inputs
from downscale.methods.regression import named
from downscale.methods.regression.problems import BLOCKS
from downscale.methods.regression.regression import Regression
from downscale.methods.regression.spectrum import decomposable

MOST_VALUES = 50_000_000
"""The most cell values that are held at once."""

MOST_WORK = 2e13
"""The most floating-point operations that a fit may take: a few minutes on a laptop."""

NEAREST = 100
"""How many cells each station gets when the whole grid is too much."""

_FEW = 0.1
_KM_PER_DEGREE = 110.0


@bundle
class Shared:
    """Columns that all stations share: cells, or components of them."""

    values: Array
    """(rows, columns) less `mean`, and zero on the rows that are not `valid`."""
    mean: Array
    valid: Array
    cell: Array | None = None
    """The cell of each column."""
    basis: Array | None = None
    """(columns, cells) how each component is made of the cells."""

    def of(self, stations: Array) -> Shared:
        """What a batch of stations needs of this."""
        return replace(self, basis=None)


@bundle
class Nearby:
    """Each station's own cells."""

    values: Array
    """(stations, cells, rows) as read."""
    cell: Array | None = None
    """(stations, cells) filled up with -1; None where `values` is `Inputs.local`."""
    note: str = ""

    @property
    def valid(self) -> Array:
        """(stations, rows) whether any cell is there."""
        return np.logical_or.reduce(np.isfinite(self.values), axis=1)

    def of(self, stations: Array) -> Nearby:
        cell = None if self.cell is None else self.cell[stations]
        return replace(self, values=picked(self.values, stations), cell=cell)


def clean(values: Array) -> Shared:
    """Centre (rows, cells) values, without the cells and rows that can't be used.

    A cell goes if it is constant or missing in over a tenth of the steps that are mostly there. Incomplete
    steps go if they are no more than a tenth. Otherwise a gap gets the cell's mean plus the step's anomaly.
    """
    known = np.isfinite(values)
    if known.all():
        valid: Array = np.ones(len(values), bool)
        usable: Array = np.ones(values.shape[1], bool)
    else:
        cells_known = known.sum(axis=1)
        valid = 2 * cells_known > np.median(cells_known[cells_known > 0] if known.any() else 0)
        usable = (known[valid].sum(axis=0) >= (1 - _FEW) * valid.sum()) & valid.any()
        complete = known[:, usable].sum(axis=1) == usable.sum()
        if (complete & valid).sum() >= (1 - _FEW) * valid.sum():
            valid = np.logical_and(complete, usable.any())
        known &= valid[:, None]
    usable &= values.max(axis=0, where=known, initial=-np.inf) > values.min(
        axis=0, where=known, initial=np.inf
    )
    if not usable.all():
        values, known = values[:, usable], known[:, usable]
    mean = values.sum(axis=0, where=known, dtype=float) / known.sum(axis=0)
    centred = np.subtract(values, mean, out=np.zeros(values.shape), where=known)
    if not known[valid].all():
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / known.sum(axis=0))
        anomaly = centred @ (1 / spread) / np.maximum(known.sum(axis=1), 1)
        row, column = np.nonzero(valid[:, None] & ~known)
        centred[row, column] = anomaly[row] * spread[column]
    return Shared(centred, mean, valid, np.flatnonzero(usable))


def problem_count(inputs: Inputs, tuning: Tuning) -> int:
    """How many regressions a fit solves for each lag set."""
    return inputs.stations * (1 + (len(inputs.time) if tuning.leave_one_out else BLOCKS))


def cell_groups(
    regression: Regression, inputs: Inputs, order: Array, settings: Settings, tuning: Tuning
) -> Iterator[tuple[Array, Shared | Nearby | None]]:
    """Yield groups of stations, and the cells that they are regressed on, for the records `order`."""
    everyone = np.arange(inputs.stations)
    if regression.work is None or inputs.field is None:
        yield everyone, None if inputs.local is None else Nearby(picked(inputs.local, order).T[:, None])
        return
    field = view_of(inputs.field, order)
    rows, cells = field.shape
    problems = problem_count(inputs, tuning)
    work = regression.work

    def affordable(count: int) -> bool:
        fits = problems * work(rows, count, settings) <= MOST_WORK and rows * count <= MOST_VALUES
        if regression.exact(settings):
            fits &= decomposable(rows, count + len(named.names(inputs)), problems)
        return fits or count <= NEAREST

    if inputs.radius_km is not None:
        index = _within(inputs, inputs.radius_km)
        if not affordable(index.shape[1]):
            raise InputError(
                f"--radius {inputs.radius_km:g} gives a station up to {index.shape[1]:,} cells, too many "
                f"for {regression.name} with {rows:,} steps and {inputs.stations:,} stations. "
                "Use a smaller --radius."
            )
        yield from _neighbourhoods(field, index, "")
    elif regression.rotate is not None and not tuning.leave_one_out:
        basis, mean, scores = regression.rotate(field, settings, tuning.workers)
        valid = np.isfinite(scores.sum(axis=1))
        yield everyone, Shared(np.where(valid[:, None], scores, 0.0), basis @ mean, valid, basis=basis)
    elif affordable(cells):
        yield everyone, clean(field.read(np.arange(rows)))
    else:
        yield from _neighbourhoods(field, _nearest(inputs), f"nearest_cells={NEAREST}")


def _within(inputs: Inputs, radius_km: float) -> Array:
    """(stations, most) the cells within the radius and the station's own, filled up with -1."""
    cells, sites = inputs.cells, inputs.sites
    assert cells is not None
    found = []
    for latitude, longitude, own in zip(sites.latitude, sites.longitude, sites.cell, strict=True):
        band = np.flatnonzero(np.abs(cells.latitude - latitude) * _KM_PER_DEGREE <= radius_km)
        distance = distance_km(latitude, longitude, cells.latitude[band], cells.longitude[band])
        found.append(np.union1d(band[distance <= radius_km], [own]))
    index = np.full((len(found), max(map(len, found))), -1)
    for row, near in zip(index, found, strict=True):
        row[: len(near)] = near
    return index


def _nearest(inputs: Inputs) -> Array:
    """(stations, NEAREST) the cells nearest to each station's own."""
    assert inputs.cells is not None
    north, east = (
        np.radians(inputs.cells.latitude, dtype=float),
        np.radians(inputs.cells.longitude, dtype=float),
    )
    points = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    nearest = [
        np.argpartition(-points[:, own] @ points, NEAREST)[:NEAREST].copy() for own in inputs.sites.cell
    ]
    return np.sort(nearest, axis=1)


def _neighbourhoods(field: Field, index: Array, note: str) -> Iterator[tuple[Array, Nearby]]:
    """Read the cells `index` for as many stations at a time as fit in memory."""
    rows = field.shape[0]
    size = max(1, MOST_VALUES // (rows * index.shape[1]))
    for start in range(0, len(index), size):
        part = index[start : start + size]
        columns, position = np.unique(np.maximum(part, 0), return_inverse=True)
        pool = np.concatenate([field.read(chunk, columns) for chunk in row_chunks(field)]).T
        values = pool[position.reshape(part.shape)]
        values[part < 0] = np.nan
        yield np.arange(start, start + len(part)), Nearby(values, part, note)
