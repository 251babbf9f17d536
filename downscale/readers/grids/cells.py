"""Where a variable's cells are: by latitude and longitude variables, or by a CF grid mapping."""

import re
from math import prod

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.grid import Cells
from downscale.data.limits import MAX_CELLS
from downscale.errors import InputError
from downscale.readers.grids.dataset import Dataset, Variable, arrange
from downscale.readers.grids.packing import read_numbers


@bundle
class _Clues:
    """Patterns by which a coordinate is known."""

    name: str
    standard_name: str
    units: str

    def fit(self, variable: Variable) -> bool:
        standard_name, units = variable.text("standard_name"), variable.text("units").lower()
        if re.fullmatch(self.standard_name, standard_name):
            return True
        if self.units and (standard_name.startswith(("grid_", "projection_")) or units in ("m", "km")):
            return False
        return bool(
            re.fullmatch(self.name, variable.name.lower()) or (units and re.fullmatch(self.units, units))
        )


_LATITUDE = _Clues(r"(?:x|nav_)?lat(?:itude)?s?", "latitude", r"degrees?[ _]?n(?:orth)?")
_LONGITUDE = _Clues(r"(?:x|nav_)?lon(?:g|gitude)?s?", "longitude", r"degrees?[ _]?e(?:ast)?")
_MAP_Y = _Clues("y|rlat", "projection_y_coordinate|grid_latitude", "")
_MAP_X = _Clues("x|rlon", "projection_x_coordinate|grid_longitude", "")


class CellFinder:
    """Matches a dataset's variables with its horizontal coordinates."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        numeric = [variable for variable in dataset.variables.values() if variable.kind in "iuf"]
        self.latitudes = list(filter(_LATITUDE.fit, numeric))
        self.longitudes = list(filter(_LONGITUDE.fit, numeric))
        axes = [variable for variable in numeric if len(variable.dims) == 1]
        self.ys, self.xs = list(filter(_MAP_Y.fit, axes)), list(filter(_MAP_X.fit, axes))

    def dims(self, variable: Variable, time_dims: tuple[str, ...]) -> tuple[str, ...] | None:
        """The dimensions that the cells lie along, rows first; None if there are no coordinates."""
        found = self._coordinates(variable)
        if found is None:
            return None
        return tuple(dim for dim in dict.fromkeys(found[0].dims + found[1].dims) if dim not in time_dims)

    def cells(self, variable: Variable, time_dims: tuple[str, ...]) -> Cells:
        found, dims = self._coordinates(variable), self.dims(variable, time_dims)
        assert found is not None and dims is not None
        north, east, mapping = found
        sizes = {dim: variable.sizes[dim] for dim in dims}
        shape = checked_shape(tuple(sizes.values()))
        y, x = (_spread(coordinate, sizes) for coordinate in (north, east))
        if mapping is not None:
            metres = 1000 if east.text("units").lower().startswith(("km", "kilo")) else 1
            y, x = _unproject(mapping, y * metres, x * metres)
        return make_cells(y, x, shape)

    def _coordinates(self, variable: Variable) -> tuple[Variable, Variable, Variable | None] | None:
        latitude, longitude = _best(self.latitudes, variable), _best(self.longitudes, variable)
        mapping = self.dataset.variables.get(variable.text("grid_mapping"))
        y, x = _best(self.ys, variable), _best(self.xs, variable)
        if mapping and y and x and not (latitude and latitude.dims):
            return y, x, mapping
        return (latitude, longitude, None) if latitude and longitude else None


def checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Refuse an absurd grid before it is allocated. What is not rows and columns becomes a list."""
    if not 0 < prod(shape) <= MAX_CELLS:
        raise InputError(
            f"the grid has {prod(shape):,} cells; it must have 1 to {MAX_CELLS:,}. Cut out your region."
        )
    return shape if len(shape) == 2 else (prod(shape),)


def make_cells(latitude: Array, longitude: Array, shape: tuple[int, ...]) -> Cells:
    """Check positions, and bring longitudes to -180..180."""
    wrong = ~((np.abs(latitude) <= 90.001) & (np.abs(longitude) <= 720))
    if wrong.any():
        raise InputError(
            f"{wrong.sum():,} of its {len(wrong):,} cells have no latitude and longitude in degrees "
            f"(the first is at {latitude[wrong][0]:g}, {longitude[wrong][0]:g}). Mend its coordinates."
        )
    if len(latitude) > 1 and not latitude.any() and not longitude.any():
        raise InputError("its latitudes and longitudes are all zero. Wait until it is completely written.")
    longitude = longitude - 360 * np.floor((longitude + 180) / 360)
    return Cells(np.clip(latitude, -90, 90), longitude, shape)


def _best(candidates: list[Variable], variable: Variable) -> Variable | None:
    """Beside 2-D coordinates some models write 1-D ones that are mere labels."""
    named = variable.text("coordinates").split()
    fitting = [candidate for candidate in candidates if set(candidate.dims) <= set(variable.dims)]
    return max(fitting, key=lambda fit: (bool(fit.dims), fit.name in named, len(fit.dims)), default=None)


def _spread(coordinate: Variable, sizes: dict[str, int]) -> Array:
    """One value for each cell. WRF repeats its coordinates in every record."""
    repeats = [dim for dim in coordinate.dims if dim not in sizes]
    values = read_numbers(coordinate, dict.fromkeys(repeats, 0))
    if repeats:
        last = read_numbers(coordinate, dict.fromkeys(repeats, -1))
        if np.any((np.abs(last - values) > 1e-3) & (last != 0)):
            raise InputError(f"its cells move ({coordinate.name} changes in time). Give a fixed domain.")
    return arrange(values, tuple(dim for dim in coordinate.dims if dim in sizes), sizes)


def _unproject(mapping: Variable, y: Array, x: Array) -> tuple[Array, Array]:
    import pyproj

    try:
        system = pyproj.CRS.from_cf(dict(mapping.attributes))
        geographic = system.source_crs or system  # the source of a projection or of a rotated pole
        longitude, latitude = pyproj.Transformer.from_crs(system, geographic, always_xy=True).transform(x, y)
    except (pyproj.exceptions.ProjError, KeyError, ValueError) as error:
        reason = " ".join(str(error).split())[:120]
        raise InputError(
            f"can't use the grid mapping '{mapping.name}' ({reason}). Add lat and lon."
        ) from error
    return latitude, longitude
