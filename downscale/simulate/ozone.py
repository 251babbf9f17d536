"""A caricature of summer ozone, run twice: as the truth at stations, and as a flawed model on a grid.

Ozone is a drifting background plus what sun and heat make of regional and urban emissions; the night and
traffic take it away. The model has errors in its weather, its emissions and its background, a bias that
drifts, nights that are too well mixed, and no knowledge of a station's street.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import HOUR, Array
from downscale.simulate.weather import Weather, drifting_waves, red_noise, slow_noise

CENTRE = 47.0, 4.0
CELL_DEGREES = 0.125
GAP_SHARE = 0.08

_KM_NORTH, _KM_EAST = 111.2, 75.8  # in a degree, at the centre
_PLUME_HOURS = np.array([1.0, 2.5, 4.5])


class Places(NamedTuple):
    """Scattered points, or a grid with latitudes (rows, 1) and longitudes (1, columns)."""

    latitude: Array
    longitude: Array

    @property
    def north(self) -> Array:
        return (self.latitude.ravel() - CENTRE[0]) * _KM_NORTH

    @property
    def east(self) -> Array:
        return (self.longitude.ravel() - CENTRE[1]) * _KM_EAST

    def spread(self, series: Array) -> Array:
        """An hourly series, shaped to broadcast over the places."""
        return series.astype(np.float32).reshape(-1, *[1] * self.latitude.ndim)

    def combine(self, north: Array, east: Array) -> Array:
        """The sum over the last axis of separable terms, at each place."""
        return north @ east.swapaxes(-1, -2) if self.latitude.ndim == 2 else (north * east).sum(axis=-1)

    def blobs(self, centres: Array, widths: Array, heights: Array) -> Array:
        """The sum of bell shapes at `centres` (..., blobs), given as east + 1j × north in km."""

        def bell(positions: Array, middles: Array) -> Array:
            distance = ((positions[:, None] - middles[..., None, :]) / widths).astype(np.float32)
            return np.exp(-0.5 * np.minimum(distance**2, 60))

        tops = heights[..., None, :].astype(np.float32)
        return self.combine(bell(self.north, centres.imag) * tops, bell(self.east, centres.real))


class Air(NamedTuple):
    """Each array is (hours, places...)."""

    ozone: Array
    """In µg/m³."""
    temperature: Array
    """In °C."""
    radiation: Array
    """In W/m²."""
    mixing: Array
    """From 0 on a still night to 1 on a sunny afternoon."""


@dataclass(frozen=True)
class Simulation:
    """The same fields always give the same data."""

    hours: int = 2203
    shape: tuple[int, int] = (9, 11)
    stations: int = 94
    start: str = "2024-06-01"
    seed: int = 0

    @cached_property
    def time(self) -> Array:
        return np.datetime64(self.start, "s") + np.arange(self.hours) * HOUR

    @cached_property
    def grid(self) -> Places:
        rows, columns = ((np.arange(size) - (size - 1) / 2) * CELL_DEGREES for size in self.shape)
        return Places(CENTRE[0] + rows[:, None], CENTRE[1] + columns[None, :])

    @cached_property
    def sites(self) -> Places:
        """The stations: about half of them in towns, all inside the grid."""
        rng = self._random("sites")
        towns, _ = self._towns
        urban = rng.choice(towns, self.stations) + 7 * rng.standard_normal((self.stations, 2)) @ [1, 1j]
        place = np.where(rng.random(self.stations) < 0.5, urban, self._scatter(rng, self.stations))
        north = np.clip(place.imag, *self.grid.north[[0, -1]])
        east = np.clip(place.real, *self.grid.east[[0, -1]])
        return Places((CENTRE[0] + north / _KM_NORTH).round(4), (CENTRE[1] + east / _KM_EAST).round(4))

    @cached_property
    def weather(self) -> Weather:
        return Weather.draw(self._random("weather"), self.hours)

    def forecast(self) -> Iterator[tuple[Array, Array]]:
        """Day by day, the model's ozone and temperature, each (hours, rows, columns)."""
        rng = self._random("model")
        weather = self.weather.as_forecast(rng)
        sizes = self._towns[1] * rng.lognormal(0, 0.3, len(self._towns[1]))
        bias = 4 + 6 * slow_noise(rng, self.hours, 20)
        pairs = zip(self._waves("air"), self._waves("air that only the model has"), strict=True)
        waves = (0.8 * real + 0.6 * imagined for real, imagined in pairs)
        for day, air in zip(self._days, self._air(self.grid, weather, waves, sizes), strict=True):
            ozone = 0.88 * air.ozone + 14 * (1 - air.mixing) + self.grid.spread(bias[day])
            ozone *= 1 + 0.01 * rng.standard_normal(ozone.shape, np.float32)
            yield np.maximum(ozone, 0), air.temperature

    def truth(self) -> Air:
        """The air around each station, (hours, stations)."""
        days = self._air(self.sites, self.weather, self._waves("air"), self._towns[1])
        return Air(*(np.concatenate(parts) for parts in zip(*days, strict=True)))

    def observations(self) -> Array:
        """(hours, stations) measured ozone: the truth, each site's surroundings, noise and gaps."""
        rng, air = self._random("instruments"), self.truth()
        shape = air.ozone.shape
        sheltered, street = rng.uniform(0, 0.35, self.stations), rng.exponential(6, self.stations)
        ozone = air.ozone * (1 - sheltered * (1 - air.mixing)) - street * self._traffic[:, None]
        ozone = ozone * rng.normal(1, 0.05, self.stations) + 2.5 * red_noise(rng, shape, 400)
        ozone += (7.5 - 3 * air.mixing) * red_noise(rng, shape, 4)
        ozone = np.abs(np.logaddexp(0, ozone / 4) * 4 + rng.standard_normal(shape))
        return np.where(self.gaps(rng, shape), np.nan, ozone)

    @staticmethod
    def gaps(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Where values are missing: half in outages of many steps, half singly."""
        health = red_noise(rng, shape, shape[0] / 20)
        return (health < np.quantile(health, GAP_SHARE / 2)) | (rng.random(shape) < GAP_SHARE / 2)

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    def _scatter(self, rng: np.random.Generator, count: int) -> Array:
        east, north = rng.uniform(-1, 1, (2, count))
        return east * self.grid.east[-1] + 1j * north * self.grid.north[-1]

    @property
    def _days(self) -> list[slice]:
        return [slice(start, start + 24) for start in range(0, self.hours, 24)]

    @cached_property
    def _towns(self) -> tuple[Array, Array]:
        """Their positions (east + 1j × north, in km) and sizes."""
        rng = self._random("towns")
        count = max(3, round(np.sqrt(np.prod(self.shape)) / 3))
        return self._scatter(rng, count), rng.lognormal(0, 0.4, count)

    @cached_property
    def _traffic(self) -> Array:
        """(hours,) about 1 in a working day's rush hours."""
        hour = np.arange(self.hours) % 24
        rush = np.exp(-(((hour - 6) / 2) ** 2)) + 0.8 * np.exp(-(((hour - 17) / 3) ** 2))
        return (0.2 + rush) * np.where(np.is_busday(self.time.astype("datetime64[D]")), 1, 0.55)

    @cached_property
    def _wavenumbers(self) -> tuple[Array, Array]:
        """Northward and eastward, in 1/km. The longest waves are much longer than the grid."""
        north, east = (min(24, size // 2 + 4) for size in self.shape)
        longest = 1.5 * max(self.shape) * CELL_DEGREES * _KM_NORTH + 300
        return np.arange(-north, north + 1) * 2 * np.pi / longest, np.arange(east + 1) * 2 * np.pi / longest

    def _waves(self, purpose: str) -> Iterator[Array]:
        return drifting_waves(self._random(purpose), self.weather.wind, *self._wavenumbers)

    def _air(self, places: Places, weather: Weather, waves: Iterator[Array], sizes: Array) -> Iterator[Air]:
        towns = self._towns[0]
        north = np.exp(1j * np.outer(places.north, self._wavenumbers[0])).astype(np.complex64)
        east = np.exp(1j * np.outer(places.east, self._wavenumbers[1])).astype(np.complex64)
        urban = places.blobs(towns, np.array(9.0), sizes)
        for day, amplitudes in zip(self._days, waves, strict=True):
            air_mass = places.combine(north @ amplitudes, east).real
            speed, clear = np.abs(weather.wind[day]), places.spread(1 - 0.7 * weather.cloud[day])
            sun = _sunshine(places, self.time[day] - 2 * HOUR) * clear  # heat and ozone lag the sun
            season = 11 + 8 * _summer(self.time[day] - 600 * HOUR) + weather.warmth[day]
            temperature = places.spread(season - 3) + 12 * sun + air_mass + urban
            mixing = 1 - (1 - sun) ** 3 * places.spread(np.exp(-speed / 7))
            emitted = places.spread(0.7 + 1.2 / (2 + speed)) + _plumes(
                places, towns, sizes, weather.wind[day]
            )
            made = 34 * sun * np.exp(0.045 * (temperature - 24)) * emitted
            background = places.spread(66 + 8 * _summer(self.time[day]) + 1.5 * weather.warmth[day])
            ozone = (background + 9 * air_mass + made) * (0.45 + 0.55 * mixing)
            ozone *= np.exp(-0.5 * urban * places.spread(self._traffic[day]) * (1.15 - mixing))
            yield Air(ozone, temperature, 1000 * _sunshine(places, self.time[day]) * clear, mixing)


def _summer(time: Array) -> Array:
    """1 at the June solstice and -1 in December."""
    return np.cos(2 * np.pi * ((time - np.datetime64("2000-06-21")) / HOUR) / (24 * 365.25))


def _sunshine(places: Places, time: Array) -> Array:
    """The sine of the sun's elevation in the middle of each hour, or 0 at night."""
    declination = places.spread(np.radians(23.44) * _summer(time))
    hour = places.spread((time - time.astype("datetime64[D]")) / HOUR + 0.5)
    angle = np.radians(15 * (hour - 12) + places.longitude, dtype=np.float32)
    latitude = np.radians(places.latitude, dtype=np.float32)
    height = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(angle)
    return np.maximum(height, 0)


def _plumes(places: Places, towns: Array, sizes: Array, wind: Array) -> Array:
    """Each town's emissions, as puffs that widen as they are carried downwind."""
    age = np.repeat(_PLUME_HOURS, len(towns))
    centres = np.tile(towns, len(_PLUME_HOURS)) + 3.6 * wind[:, None] * age
    heights = np.tile(sizes, len(_PLUME_HOURS)) * 1.2 / (2 + np.abs(wind[:, None]))
    return places.blobs(centres, 8 + 3 * age, heights)
