"""Random weather: slow series for the whole region, and air masses that drift with the wind."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array


def red_noise(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> Array:
    """Series of unit variance along the first axis, which forget their past in `memory` steps."""
    kept = np.exp(-1 / memory)
    series = rng.standard_normal(shape)
    for step in range(1, shape[0]):
        series[step] = kept * series[step - 1] + np.sqrt(1 - kept**2) * series[step]
    return series


def slow_noise(rng: np.random.Generator, hours: int, days: float) -> Array:
    """An hourly series that changes smoothly and forgets its past in `days`."""
    knots = red_noise(rng, (hours // 12 + 2,), 2 * days)
    return np.interp(np.arange(hours) / 12, np.arange(len(knots)), knots)


@dataclass(frozen=True)
class Weather:
    """Each array is (hours,)."""

    warmth: Array
    """Kelvin above the season's normal."""
    cloud: Array
    """Cover, from 0 to 1."""
    wind: Array
    """Eastward + 1j × northward, in m/s."""

    @staticmethod
    def draw(rng: np.random.Generator, hours: int) -> Weather:
        pressure, warmth, cloud, east, north = (slow_noise(rng, hours, days) for days in (4, 3, 1, 1.5, 1.5))
        return Weather(
            warmth=2.5 * pressure + 2.5 * warmth,
            cloud=1 / (1 + np.exp(0.5 + pressure - cloud)),
            wind=(1.2 + 2.2 * (east + 1j * north)) * np.exp(-0.25 * pressure),
        )

    def as_forecast(self, rng: np.random.Generator) -> Weather:
        """The same weather with a model's errors. A strong, veered wind misplaces its plumes."""
        warmth, cloud, east, north = (slow_noise(rng, len(self.wind), 0.7) for _ in range(4))
        return Weather(
            warmth=self.warmth + 1.2 * warmth,
            cloud=np.clip(self.cloud + 0.18 * cloud, 0, 1),
            wind=self.wind * 1.15 * np.exp(-0.35j) + 0.8 * (east + 1j * north),
        )


def drifting_waves(rng: np.random.Generator, wind: Array, north: Array, east: Array) -> Iterator[Array]:
    """Day by day, the (hours, north, east) complex amplitudes of waves with those wavenumbers (1/km).

    The real part of their sum is a field of unit variance. Short waves are weaker and fade sooner.
    """
    size = np.hypot(north[:, None], east) + 1 / 300
    strength = size ** (-4 / 3) / np.sqrt((size ** (-8 / 3)).sum())
    kept = np.exp(-np.sqrt(300 * size) / 60)

    def shock() -> Array:
        return strength * (rng.standard_normal(size.shape) + 1j * rng.standard_normal(size.shape))

    waves = shock()
    for start in range(0, len(wind), 24):
        day = []
        for speed in 3.6 * wind[start : start + 24]:
            drift = np.outer(np.exp(-1j * north * speed.imag), np.exp(-1j * east * speed.real))
            waves = kept * drift * waves + np.sqrt(1 - kept**2) * shock()
            day.append(waves)
        yield np.array(day, np.complex64)
