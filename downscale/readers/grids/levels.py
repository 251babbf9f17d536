"""Which level is the surface. `positive` alone won't do: GEOS-Chem calls a falling sigma "up"."""

import re

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import InputError
from downscale.readers.grids.dataset import Variable
from downscale.readers.grids.packing import read_numbers

_FROM_THE_GROUND = re.compile(r"bottom_top(?:_stag)?|soil_layers_stag|LAY")
_HECTOPASCALS = {"pa": 0.01, "hpa": 1, "kpa": 10, "mb": 1, "mbar": 1, "millibar": 1, "millibars": 1}
_METRES = {"m": 1, "meter": 1, "meters": 1, "metre": 1, "metres": 1, "km": 1000}


def surface_index(dim: str, coordinate: Variable | None, numbered_upward: bool | None) -> int:
    """Find the lowest level along `dim`. `numbered_upward` is the model's habit, where it is known."""
    if _FROM_THE_GROUND.fullmatch(dim):
        return 0
    if coordinate is not None and coordinate.kind in "iuf":
        values = read_numbers(coordinate)
        upward = _rises_with_height(coordinate, values, numbered_upward)
        if upward is not None and np.isfinite(values).all():
            return int(values.argmin() if upward else values.argmax())
    elif numbered_upward is not None and dim.startswith("lev"):
        return 0 if numbered_upward else -1
    raise InputError(
        f"can't tell which entry along '{dim}' is wanted. Keep just the surface level or the one member, "
        f"for example with `ncks -d {dim},0`."
    )


def aloft(coordinate: Variable, index: int) -> str | None:
    """The level's height or pressure as text, if that is certainly far above the ground."""
    units = coordinate.text("units").lower()
    if coordinate.kind not in "iuf" or units not in _METRES | _HECTOPASCALS:
        return None
    value = float(read_numbers(coordinate)[index])
    far = value * _METRES[units] >= 250 if units in _METRES else 150 < value * _HECTOPASCALS[units] <= 850
    return f"{value:g} {coordinate.text('units')}" if far else None


def _rises_with_height(coordinate: Variable, values: Array, numbered_upward: bool | None) -> bool | None:
    units, positive = coordinate.text("units").lower(), coordinate.text("positive").lower()
    words = f"{coordinate.name} {coordinate.text('standard_name', 'long_name', 'units')}".lower()
    counted = bool(np.all(values == np.rint(values)))
    if units in _HECTOPASCALS:
        return False
    if units in _METRES or "height" in words:
        return not (positive == "down" and values.max() <= 0)
    if not counted and re.search(r"sigma|\beta|hybrid|pressure", words):
        return False
    if re.search(r"member|realization|ensemble|^number", words):
        return None
    return positive == "up" if positive in ("up", "down") else numbered_upward
