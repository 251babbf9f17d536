"""CMAQ and CAMx, which write the Models-3 I/O API's layout."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.grid import Cells
from downscale.errors import InputError
from downscale.readers.grids.calendars import NO_TIME, durations
from downscale.readers.grids.cells import checked_shape, make_cells
from downscale.readers.grids.cf import Cf, Stamps
from downscale.readers.grids.dataset import Variable

EARTH_RADIUS = 6_370_000
"""Metres. The models assume this sphere, and no file records it."""
_CELL_DIMS = ("ROW", "COL")
_DEGREES, _LAMBERT, _POLAR, _MERCATOR = 1, 2, 6, 7


class Cmaq(Cf):
    """Times are in `TFLAG`, and positions follow from the header's projection."""

    name = "CMAQ (I/O API)"
    grid_types: tuple[int, ...] = (_DEGREES, _LAMBERT, _POLAR, _MERCATOR)

    def recognises(self) -> bool:
        return "TFLAG" in self.dataset.variables or {"GDTYP", "SDATE"} <= set(self.dataset.attributes)

    def problem(self) -> str | None:
        if self.dataset.text("TSTEP") == "0":
            return "is static (TSTEP = 0). Give concentrations, such as ACONC or COMBINE output."
        return None

    def time_dims(self, variable: Variable) -> tuple[str, ...] | None:
        return ("TSTEP",) if "TSTEP" in variable.dims else super().time_dims(variable)

    def stamps(self, variable: Variable) -> Stamps:
        if "TSTEP" not in variable.dims:
            return super().stamps(variable)
        step = (
            _clock_time(np.array([self._number("TSTEP")]))[0] if "TSTEP" in self.dataset.attributes else None
        )
        time = self._flags(variable) if "TFLAG" in self.dataset.variables else self._counted(variable)
        stamps = Stamps(
            time, step=step, averaged="averaged over the sync" in self.dataset.text("FILEDESC").lower()
        )
        # With AVG_FILE_ENDTIME the header still says "beginning", but whole days run from 01:00 to 24:00.
        ends = time[[0, -1]] - time[[0, -1]].astype("M8[D]")
        late = stamps.averaged and step == HOUR and ends[0] == HOUR and ends[1] == 0 * DAY
        return replace(stamps, guessed_end=bool(late))

    def cell_dims(self, variable: Variable) -> tuple[str, ...] | None:
        projected = variable.dims[-2:] == _CELL_DIMS and "GDTYP" in self.dataset.attributes
        return _CELL_DIMS if projected else super().cell_dims(variable)

    def cells(self, variable: Variable) -> Cells:
        if super().cell_dims(variable) == self.cell_dims(variable):
            return super().cells(variable)
        shape = checked_shape(variable.array.shape[-2:])
        stated = int(self._number("NROWS")), int(self._number("NCOLS"))
        if shape != stated:
            raise InputError(
                f"it has {shape[0]} × {shape[1]} cells, but its header has {stated[0]} × {stated[1]}, "
                "so they can't be placed. Cut it with m3wndw, or correct NROWS, NCOLS, XORIG and YORIG."
            )
        grid_type = int(self._number("GDTYP"))
        if grid_type not in self.grid_types:
            raise InputError(f"its projection (GDTYP = {grid_type}) is not supported. Add 2-D lat and lon.")
        corner = tuple(self._number(name) for name in ("XORIG", "YORIG", "XCELL", "YCELL"))
        if grid_type == _DEGREES:
            return _place(shape, corner, None)
        names = ("P_ALP", "P_BET", "P_GAM", "XCENT", "YCENT")
        return _place(shape, corner, (grid_type, *map(self._number, names)))

    def _flags(self, variable: Variable) -> Array:
        """Each variable has its own flags, which are zero until it is written."""
        flags, names = self.dataset.variables["TFLAG"], self.dataset.text("VAR-LIST").split()
        if flags.dims[:1] != ("TSTEP",) or flags.array.shape[-1] != 2 or 0 in flags.array.shape:
            raise InputError("its TFLAG is not a date and a time for each step. Give the model's own file.")
        listed = variable.name in names and len(names) == flags.sizes.get("VAR")
        pairs = flags.read(dict.fromkeys(flags.dims[1:-1], names.index(variable.name) if listed else 0))
        return _moments(pairs[:, 0], pairs[:, 1])

    def _counted(self, variable: Variable) -> Array:
        """`ncks -v` leaves TFLAG out. The header will do, unless steps were cut out or joined too."""
        if re.search(r"-d ?TSTEP|ncrcat", self.dataset.text("history")):
            raise InputError("it has no TFLAG, and its steps were changed with NCO. Keep TFLAG in the file.")
        date, time, step = (np.array([self._number(name)]) for name in ("SDATE", "STIME", "TSTEP"))
        return _moments(date, time) + np.arange(variable.sizes["TSTEP"]) * _clock_time(step)

    def _number(self, name: str) -> float:
        try:
            number = float(np.ravel(self.dataset.attributes[name])[0])
        except LookupError, ValueError:
            number = np.nan
        if not np.isfinite(number):
            raise InputError(f"its header has no number for {name}. Keep the model's global attributes.")
        return number


class Camx(Cmaq):
    """Means, stamped at their start in the run's own time zone. Files bring their coordinates."""

    name = "CAMx"
    grid_types = (_DEGREES, _LAMBERT)  # its other projections use the header's fields differently

    def recognises(self) -> bool:
        camx = "CAMx" in self.dataset.text("IOAPI_VERSION") or "ITZON" in self.dataset.attributes
        return camx and super().recognises()

    def stamps(self, variable: Variable) -> Stamps:
        stamps = super().stamps(variable)
        west = durations(np.array(self._number("ITZON") * 3600))
        return replace(stamps, time=stamps.time + west, position="start", averaged=True, guessed_end=False)


def _clock_time(hhmmss: Array) -> Array:
    return durations(hhmmss // 10000 * 3600.0 + hhmmss // 100 % 100 * 60 + hhmmss % 100)


def _moments(yyyyddd: Array, hhmmss: Array) -> Array:
    year, day = np.divmod(np.nan_to_num(yyyyddd).clip(0, 10**7).astype(np.int64), 1000)
    known = (year >= 0) & (year <= 9999) & (day >= 1) & (day <= 366) & (hhmmss >= 0)
    year = np.where(year < 100, 1950 + (year + 50) % 100, year)  # older CAMx writes two digits
    return np.where(known, (year - 1970).astype("M8[Y]") + (day - 1) * DAY + _clock_time(hhmmss), NO_TIME)


@lru_cache(maxsize=2)
def _place(shape: tuple[int, int], corner: tuple[float, ...], projection: tuple[float, ...] | None) -> Cells:
    """Cached, because a year of daily files shares one grid."""
    west, south, width, height = corner
    row, column = np.indices(shape).reshape(2, -1) + 0.5
    x, y = west + column * width, south + row * height
    if projection is not None:
        x, y = _unproject(x, y, *projection)
    return make_cells(y, x, shape)


def _unproject(x: Array, y: Array, *projection: float) -> tuple[Array, Array]:
    import pyproj

    grid_type, alpha, beta, gamma, centre_longitude, centre_latitude = projection
    settings = {
        _LAMBERT: f"+proj=lcc +lat_1={alpha} +lat_2={beta} +lat_0={centre_latitude}",
        _POLAR: f"+proj=stere +lat_0={np.copysign(90, alpha)} +lat_ts={np.copysign(beta, alpha)}",
        _MERCATOR: f"+proj=merc +lat_ts={alpha}",
    }[int(grid_type)]
    try:
        project = pyproj.Proj(f"{settings} +lon_0={gamma} +R={EARTH_RADIUS}")
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"its header describes no possible projection ({settings}).") from error
    east, north = project(centre_longitude, centre_latitude)  # (0, 0) need not be on the central meridian
    return project(x + east, y + north, inverse=True)
