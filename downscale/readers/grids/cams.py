"""The Copernicus Atmosphere Monitoring Service's European and global products."""

import re
from dataclasses import replace

import numpy as np

from downscale.data.arrays import HOUR, Array
from downscale.readers.grids.calendars import (
    durations,
    is_time,
    parse_compact,
    read_counts,
    read_durations,
    tidy,
)
from downscale.readers.grids.cf import Cf, Stamps
from downscale.readers.grids.dataset import Variable

_ORIGIN = re.compile(r"(FORECAST|ANALYSIS) time from (\d{8})")
_ORDER = re.compile(r"(\d{8})(?:-(\d{8}))?\+\[(\d+)H(?:_(\d+)H)?\]")
_LONGEST_LEAD = 96 * HOUR


class CamsEurope(Cf):
    """`time` counts hours from a date that only its long name gives."""

    name = "CAMS Europe"

    def recognises(self) -> bool:
        time = self.dataset.variables.get("time")
        return bool(time and _ORIGIN.search(time.text("long_name")) and not is_time(time))

    def time_dims(self, variable: Variable) -> tuple[str, ...] | None:
        dims = self.dataset.variables["time"].dims
        return dims if set(dims) <= set(variable.dims) else None

    def stamps(self, variable: Variable) -> Stamps:
        axis = self.dataset.variables["time"]
        product, date = _ORIGIN.findall(axis.text("long_name"))[0]
        origin = parse_compact(date)
        elapsed = read_durations(axis) if axis.kind == "m" else durations(read_counts(axis) * 3600)
        time = tidy(origin + elapsed.ravel())
        stamps = Stamps(time, position="start")
        return replace(stamps, reference=time if product == "ANALYSIS" else self._runs(origin, time))

    def _runs(self, origin: np.datetime64, time: Array) -> Array | None:
        """A download can hold many days' runs. Its header has the order: `20231001-20231031+[0H_23H]`."""
        order = _ORDER.search(self.dataset.text("FORECAST"))
        if order and order[2] not in (None, order[1]):
            first, last = int(order[3]), int(order[4] or order[3])
            return (time - first * HOUR).astype("M8[D]").astype("M8[s]") if last - first < 24 else None
        return None if np.any(time - origin > _LONGEST_LEAD) else np.full(len(time), origin)


class CamsGlobal(Cf):
    """CF, as ECMWF's converters from GRIB write it. Model levels count from the top."""

    name = "CAMS global"
    numbered_upward = False

    def recognises(self) -> bool:
        return self.dataset.text("GRIB_centre") == "ecmf" or "grib_to_netcdf" in self.dataset.text("history")

    def stamps(self, variable: Variable) -> Stamps:
        stamps = super().stamps(variable)
        return replace(stamps, reference=stamps.time) if variable.text("GRIB_dataType") == "an" else stamps
