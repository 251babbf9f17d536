"""Terms that follow the clock and the calendar. Each broadcasts to (times, stations)."""

import numpy as np
from numpy.typing import DTypeLike

from downscale.data.arrays import Array
from downscale.methods.auto.stored import or_else
from downscale.methods.inputs import Inputs

type Terms = dict[str, Array]

SUN_DELAY = 2
"""Hours by which the mixing of the air follows the sun."""

_YEAR_DAYS = 365.2425
_TILT = np.radians(23.44)
_SOLSTICE_DAY = -10
_EPOCH_WEEKDAY = 3


class Cycles:
    """The daily, weekly and yearly cycles at each station."""

    def __init__(self, inputs: Inputs, dtype: DTypeLike) -> None:
        self.dtype, self.day = dtype, inputs.steps_per_day
        self.first_day = int(inputs.origin.astype("datetime64[D]").astype(int))
        sites = inputs.sites
        offset = or_else(np.asarray(sites.day_offset, float), 0)
        shift = np.round(offset * self.day / 24).astype(int) * (self.day > 1)
        weekday = (np.arange(7 * self.day)[:, None] + shift) // self.day % 7
        self._weekly = {
            name: ((weekday == number) - 1 / 7).astype(dtype)
            for name, number in (("saturday", 5), ("sunday", 6))
        }
        east = np.radians(or_else(sites.longitude, 15 * offset))
        angle = 2 * np.pi * (np.arange(self.day)[:, None] + 0.5) / self.day + east
        self._daily = {
            f"day_{wave.__name__}{order}": wave(order * angle).astype(dtype)
            for order in (1, 2, 3)
            for wave in (np.cos, np.sin)
        }
        north = np.radians(sites.latitude)
        self._sun = (
            or_else(np.sin(north), 0).astype(dtype),
            or_else(np.cos(north) * np.cos(angle), 0).astype(dtype),
        )

    def weekly(self, time: Array) -> Terms:
        place = (time + (self.first_day + _EPOCH_WEEKDAY) * self.day) % (7 * self.day)
        return {name: table[place] for name, table in self._weekly.items()}

    def daily(self, time: Array) -> Terms:
        """Harmonics of local solar time."""
        return {name: table[time % self.day] for name, table in self._daily.items()}

    def yearly(self, time: Array) -> Terms:
        season = self._season(time)
        return {"year_cos": np.cos(season).astype(self.dtype), "year_sin": np.sin(season).astype(self.dtype)}

    def sun(self, time: Array) -> Array:
        """How high the sun stands: -0.6 at night, 2.4 overhead. It carries the daily cycle across seasons."""
        declination = -_TILT * np.cos(self._season(time))
        along, across = (3 * wave(declination).astype(self.dtype) for wave in (np.sin, np.cos))
        return np.maximum(along * self._sun[0] - across * self._sun[1][time % self.day], 0) - 0.6

    def _season(self, time: Array) -> Array:
        steps = time[:, None] + (self.first_day - _SOLSTICE_DAY) * self.day
        return 2 * np.pi * steps / (self.day * _YEAR_DAYS)
