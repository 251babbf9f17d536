"""From stored numbers to values: packing, fill values and valid ranges."""

from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import InputError
from downscale.readers.grids.dataset import Variable

HUGE = 9e29
"""Beyond this lie the fill values that files don't declare: NetCDF's 9.97e36, the I/O API's -9.999e36."""
_DEFAULT_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295, "i8": -9223372036854775806}


@dataclass(frozen=True)
class Packing:
    """A variable's value is `stored * scale + offset`, unless `stored` is a fill or outside `low`..`high`."""

    scale: float
    offset: float
    fills: tuple[np.generic, ...]
    low: float
    high: float
    unsigned: bool

    @classmethod
    def of(cls, variable: Variable) -> Packing:
        dtype = np.dtype(variable.array.dtype)
        fills = _numbers(variable, "_FillValue") or [_DEFAULT_FILLS.get(dtype.str[1:], np.nan)]
        fills = [fill for fill in fills + _numbers(variable, "missing_value") if abs(fill) < HUGE]
        if dtype.kind != "f":  # one that the type can't hold would wrap round to a real value
            fills = [fill for fill in fills if np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max]
        scale, offset = _numbers(variable, "scale_factor") or [1], _numbers(variable, "add_offset") or [0]
        for name in ("scale_factor", "add_offset"):
            if name in variable.attributes and not _numbers(variable, name):
                raise InputError(f"the {name} of {variable.name} is not a number.")
        unsigned = dtype.kind == "i" and variable.text("_Unsigned").lower() == "true"
        low, high = (-HUGE, HUGE) if unsigned else _valid_range(variable)
        return cls(scale[0], offset[0], tuple(np.array(fills).astype(dtype)), low, high, unsigned)

    def unpack(self, stored: Array, dtype: type = np.float32) -> Array:
        """Return floats with NaN where missing. `stored` may be overwritten."""
        missing = self._missing(stored)
        if self.unsigned:
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        if missing is not None and stored.dtype.kind == "f":
            stored[missing] = np.nan
        if (self.scale, self.offset) != (1, 0):
            stored = np.asarray(stored * np.float64(self.scale))  # the offset often cancels most digits
            stored += self.offset
        values: Array = stored.astype(dtype, copy=False)
        if missing is not None:
            values[missing] = np.nan
        return values

    def _missing(self, stored: Array) -> Array | None:
        """Most blocks have nothing missing, which their extremes show at little cost."""
        if not stored.size:
            return None
        least, most = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
        tests = [stored == fill for fill in self.fills if least <= fill <= most]
        tests += [stored < self.low] if least < self.low else []
        tests += [stored > self.high] if most > self.high else []
        return np.logical_or.reduce(tests) if tests else None


def read_numbers(variable: Variable, where: dict[str, int | slice] | None = None) -> Array:
    """A coordinate's values as float64, with NaN where missing."""
    return Packing.of(variable).unpack(variable.read(where), np.float64)


def _numbers(variable: Variable, name: str) -> list[float]:
    values = np.ravel(variable.attributes.get(name, []))
    try:
        return (values if values.dtype.kind in "iuf" else values.astype(float)).tolist()
    except ValueError:
        return []


def _valid_range(variable: Variable) -> tuple[float, float]:
    """The range counts only where it is certain to be in the stored numbers' terms."""
    limits = _numbers(variable, "valid_range")
    if len(limits) != 2:
        limits = [
            *(_numbers(variable, "valid_min") or [-HUGE])[:1],
            *(_numbers(variable, "valid_max") or [HUGE])[:1],
        ]
    stated = [limit for limit in limits if abs(limit) < HUGE]
    if variable.kind != "f" and any(isinstance(limit, float) for limit in stated):
        return -HUGE, HUGE
    return max(limits[0], -HUGE), min(limits[1], HUGE)
