"""Put stations on the grid and give each its local clock."""

import logging
from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array
from downscale.data.geography import locate
from downscale.data.grid import Cells, Grid
from downscale.data.observations import Stations
from downscale.errors import InputError, listing
from downscale.methods.inputs import Sites
from downscale.workflows.sources import describe

log = logging.getLogger(__name__)

_PLAUSIBLE_OFFSET_HOURS = 3.5
"""No civil zone lies further than this from the sun, as in western China; some tables wrongly give 0."""


@dataclass(frozen=True)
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


def warn_of_left_out(placement: Placement) -> None:
    for reason in sorted(set(placement.left_out.values())):
        names = [name for name, why in placement.left_out.items() if why == reason]
        log.warning("Left out (%s): %s.", reason, listing(names, 20))


def require_stations(placement: Placement, stations: Stations, grid: Grid, files: tuple[str, ...]) -> None:
    """Stop if no station is on the grid."""
    if len(placement.stations):
        return
    if "outside the grid" not in placement.left_out.values():
        raise InputError(
            f"{describe(files)}: no station has coordinates ({listing(stations.ids, 3)}). "
            "Give them in a table with --stations FILE."
        )
    raise InputError(
        f"{describe(files)}: every station is outside the grid. The stations lie at "
        f"{_extent(stations.latitude, stations.longitude)}; {describe(grid.files)} covers "
        f"{_extent(grid.cells.latitude, grid.cells.longitude)}. Check for swapped latitude and longitude."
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
