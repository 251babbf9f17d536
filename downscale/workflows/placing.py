"""Put stations on the grid and give each its local clock."""

import logging
from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.geography import locate
from downscale.data.grid import Cells, Grid
from downscale.data.observations import Observations, Stations
from downscale.errors import InputError, describe, listing
from downscale.methods.inputs import Sites
from downscale.options import Options

log = logging.getLogger(__name__)

_PLAUSIBLE_OFFSET_HOURS = 3.5
"""No civil zone lies further than this from the sun, as in western China; some tables wrongly give 0."""


@bundle
class Placement:
    """The stations in use, and where they are."""

    stations: Stations
    cell: Array
    distance_km: Array
    day_offset: Array
    left_out: dict[str, str]
    """The others, each with the reason."""

    @property
    def sites(self) -> Sites:
        return Sites(self.stations.latitude, self.stations.longitude, self.cell, self.day_offset)


def place(stations: Stations, cells: Cells | None, day_offset: float | None) -> Placement:
    """Find each station's cell. One that is outside the grid, or has no coordinates, is left out."""
    if cells is None:
        nowhere = np.full(len(stations), -1)
        return Placement(stations, nowhere, nowhere * np.nan, _day_offsets(stations, day_offset), {})
    cell, distance, inside = locate(cells, stations.latitude, stations.longitude)
    unplaced = np.isnan(stations.latitude + stations.longitude)
    left_out: dict[str, str] = {}
    for reason, mask in (("no coordinates", unplaced), ("outside the grid", ~inside & ~unplaced)):
        left_out |= dict.fromkeys(stations.ids[mask], reason)
    kept = stations.take(inside)
    return Placement(kept, cell[inside], distance[inside], _day_offsets(kept, day_offset), left_out)


def at_stations(observations: Observations, placement: Placement) -> Observations:
    """The observations of the placed stations, in their order; blank for one that has no rows."""
    position = {name: index for index, name in enumerate(observations.stations.ids)}
    columns = np.array([position.get(name, -1) for name in placement.stations.ids], int)
    if np.array_equal(columns, np.arange(len(position))):
        return observations

    def take(values: Array, blank: float) -> Array:
        taken = np.full((*values.shape[:-1], len(columns)), blank, values.dtype)
        taken[..., columns >= 0] = values[..., columns[columns >= 0]]
        return taken

    return replace(
        observations,
        stations=placement.stations,
        values=take(observations.values, np.nan),
        covariates={name: take(values, np.nan) for name, values in observations.covariates.items()},
        dropped={reason: take(counts, 0) for reason, counts in observations.dropped.items()},
    )


def place_all(observations: Observations, grid: Grid | None, options: Options) -> Placement:
    """Place the stations that have observations, naming those left out. Stop if none is on the grid."""
    stations = observations.stations
    placement = place(stations, grid.cells if grid else None, options.day_offset)
    if grid and not len(placement.stations):
        raise InputError(f"{describe(observations.files)}: {_why_none(stations, grid, options)}")
    name_left_out(placement, logging.WARNING)
    return placement


def name_left_out(placement: Placement, level: int) -> None:
    total = len(placement.stations) + len(placement.left_out)
    for reason in sorted(set(placement.left_out.values())):
        names = [name for name, why in placement.left_out.items() if why == reason]
        log.log(level, "Left out %d of %d stations (%s): %s.", len(names), total, reason, listing(names))


def _why_none(stations: Stations, grid: Grid, options: Options) -> str:
    if np.isfinite(stations.latitude + stations.longitude).any():
        return (
            f"every station is outside the grid. They lie at "
            f"{_extent(stations.latitude, stations.longitude)}; "
            f"{describe(grid.files)} covers {_extent(grid.cells.latitude, grid.cells.longitude)}. "
            "Check for swapped latitude and longitude, or a lost minus sign."
        )
    if options.stations is None:
        return "no station has coordinates. Give them in a table with --stations FILE."
    return (
        f"has no coordinates, and {describe([options.stations])} gives none for {listing(stations.ids, 3)}. "
        "Add these IDs to that table."
    )


def solar_offset(longitude: Array) -> Array:
    """Whole hours from UTC by the sun; 0 where the longitude is not known."""
    return np.nan_to_num(np.round(longitude / 15)) + 0.0


def _day_offsets(stations: Stations, given: float | None) -> Array:
    if given is not None:
        return np.full(len(stations), float(given))
    apart = np.abs((stations.utc_offset - stations.longitude / 15 + 12) % 24 - 12)
    plausible = np.isfinite(stations.utc_offset) & ~(apart > _PLAUSIBLE_OFFSET_HOURS)
    return np.where(plausible, stations.utc_offset, solar_offset(stations.longitude))


def _extent(latitude: Array, longitude: Array) -> str:
    return (
        f"latitude {np.nanmin(latitude):.2f} to {np.nanmax(latitude):.2f}, "
        f"longitude {np.nanmin(longitude):.2f} to {np.nanmax(longitude):.2f}"
    )
