"""Which cells and which other stations each station looks at."""

from functools import cached_property
from typing import Annotated

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.geography import EARTH_RADIUS_KM, distance_km
from downscale.data.grid import Cells
from downscale.methods.auto.scales import typical
from downscale.methods.auto.stored import Stored
from downscale.methods.inputs import Inputs

_RINGS = {1.0: 8, 2.2: 12, 3.6: 12, 6.4: 8}
"""Radii in cells, and how many cells each ring holds."""

_POINTS = np.concatenate([[0], *(r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in _RINGS.items())])
OFFSETS = np.rint([_POINTS.real, _POINTS.imag]).T.astype(int)
"""Columns and rows from a station's cell; in a list of cells, typical spacings to the east and north."""

_NEAR, _REGION = 8, 32
_NEAR_KM = 10.0
_CANDIDATE_CELLS = 200
_BATCH = 128


@bundle
class Surroundings:
    cells: Annotated[Array, Stored("station offset", "the station's cell, then rings of cells around it")]
    neighbours: Annotated[Array, Stored("station neighbour", "the nearest other fitted stations")]
    weights: Annotated[
        Array, Stored("station reach neighbour", "their weights in the near and the regional mean")
    ]
    spacing_km: Annotated[float, Stored("", "typical distance between the cells of a list")]

    @classmethod
    def find(cls, inputs: Inputs, fitted: Surroundings | None = None) -> Surroundings:
        """Stations of `fitted` keep what they have, and only they serve as neighbours."""
        if fitted is not None and np.isfinite(fitted.weights).all():
            return fitted
        spacing = _spacing_km(inputs) if fitted is None else float(fitted.spacing_km)
        cells = _cells_around(inputs, spacing)
        if fitted is None:
            return cls(
                cells, *_neighbours(inputs, cells, np.isfinite(inputs.observed).sum(axis=0) > 0), spacing
            )
        old = np.isfinite(fitted.weights[:, 0, 0])
        neighbours, weights = _neighbours(inputs, cells, old, fitted.neighbours.shape[1])
        cells[old], neighbours[old], weights[old] = (
            fitted.cells[old],
            fitted.neighbours[old],
            fitted.weights[old],
        )
        return cls(cells, neighbours, weights, spacing)

    def means(self, values: Array) -> Array:
        """(2, steps, stations) the near and the regional mean of `values` over other stations."""
        means = np.empty((2, *values.shape), values.dtype)
        for batch, used, weights in self._matrices:
            means[:, :, batch] = (
                values if len(used) == values.shape[1] else values.take(used, axis=1)
            ) @ weights
        return means

    @cached_property
    def _matrices(self) -> list[tuple[slice, Array, Array]]:
        """Batches of stations, the neighbours that they use, and (2, used, batch) their weights."""
        matrices = []
        for start in range(0, len(self.neighbours), _BATCH):
            batch = slice(start, start + _BATCH)
            neighbours = self.neighbours[batch]
            used, place = np.unique(neighbours, return_inverse=True)
            weights = np.zeros((2, len(used), len(neighbours)), self.weights.dtype)
            weights[:, place.reshape(neighbours.shape), np.arange(len(neighbours))[:, None]] = np.moveaxis(
                self.weights[batch], 1, 0
            )
            matrices.append((batch, used, weights))
        return matrices


def _spacing_km(inputs: Inputs) -> float:
    cells, sites = inputs.cells, inputs.sites
    if cells is None or _is_grid(cells):
        return 0.0
    some = sites.cell[:: max(1, inputs.stations // 100), None]
    away = distance_km(cells.latitude[some], cells.longitude[some], cells.latitude, cells.longitude)
    return typical(np.sort(away, axis=1)[:, min(4, len(cells) - 1)])


def _is_grid(cells: Cells) -> bool:
    return len(cells.shape) == 2


def _cells_around(inputs: Inputs, spacing_km: float) -> Array:
    """(stations, offsets). The station's own cell stands in for those beyond the radius."""
    cells, own = inputs.cells, inputs.sites.cell[:, None]
    if cells is None:
        return np.full((inputs.stations, 1), -1, np.int32)
    if _is_grid(cells):
        row, column = np.divmod(own, cells.shape[1])
        around = np.ravel_multi_index((row + OFFSETS[:, 1], column + OFFSETS[:, 0]), cells.shape, mode="clip")
    else:
        around = np.array([_listed_around(cells, cell, spacing_km) for cell in inputs.sites.cell])
    if inputs.radius_km is not None:
        around = np.where(_cell_km(inputs, around) <= inputs.radius_km, around, own)
    return around.astype(np.int32)


def _listed_around(cells: Cells, cell: int, spacing_km: float) -> Array:
    north = np.radians(cells.latitude - cells.latitude[cell])
    east = np.radians((cells.longitude - cells.longitude[cell] + 180) % 360 - 180)
    place = (east * np.cos(np.radians(cells.latitude[cell])) + 1j * north) * (EARTH_RADIUS_KM / spacing_km)
    place = np.nan_to_num(place, nan=1e9)
    near = np.argpartition(np.abs(place), min(_CANDIDATE_CELLS, len(place)) - 1)[:_CANDIDATE_CELLS]
    near.sort()
    return np.r_[cell, near[np.abs(place[near] - (OFFSETS[1:] @ [1, 1j])[:, None]).argmin(axis=1)]]


def _cell_km(inputs: Inputs, around: Array) -> Array:
    cells, sites = inputs.cells, inputs.sites
    assert cells is not None
    return distance_km(
        sites.latitude[:, None], sites.longitude[:, None], cells.latitude[around], cells.longitude[around]
    )


def _neighbours(inputs: Inputs, cells: Array, eligible: Array, count: int = 0) -> tuple[Array, Array]:
    """Each station's nearest `eligible` stations, and their weights."""
    north, east = inputs.sites.latitude, inputs.sites.longitude
    count = count or min(_REGION, inputs.stations)
    limit = np.where(eligible, np.inf, -1)
    if inputs.radius_km is not None and inputs.cells is not None:
        # A neighbour brings its own cells along, so they too must lie within the radius.
        limit = np.minimum(limit, inputs.radius_km - _cell_km(inputs, cells).max(axis=1))
    neighbours, km = np.empty((inputs.stations, count), np.int32), np.empty((inputs.stations, count))
    for start in range(0, inputs.stations, _BATCH):
        batch = np.arange(start, min(start + _BATCH, inputs.stations))
        away = distance_km(north[batch, None], east[batch, None], north, east)
        away = np.where((away <= limit) & (batch[:, None] != np.arange(inputs.stations)), away, np.inf)
        neighbours[batch] = np.argsort(away, axis=1, kind="stable")[:, :count]
        km[batch] = np.take_along_axis(away, neighbours[batch], axis=1)
    weights = np.stack([(np.arange(count) < _NEAR) / (km + _NEAR_KM), np.isfinite(km)], axis=1)
    return neighbours, (weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-12)).astype(np.float32)
