"""Measurements of one pollutant on a complete time axis."""

from dataclasses import field

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle


@bundle
class Stations:
    """Station IDs (an object array of text) with positions in degrees; NaN where not known."""

    ids: Array
    latitude: Array
    longitude: Array
    utc_offset: Array
    """Hours from UTC to local standard time, as the network or the station table gives it."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, index: Array) -> Stations:
        """The stations at `index` (positions or a mask)."""
        return Stations(self.ids[index], self.latitude[index], self.longitude[index], self.utc_offset[index])


@bundle
class Observations:
    """Values by step and station, NaN where there is none. Stations are sorted by ID."""

    variable: str
    """The pollutant's common name (`o3`), else the column's name."""
    units: str | None
    """A name from `units.py`; None if nothing says."""
    stations: Stations
    start: np.datetime64
    step: np.timedelta64
    """An hour or a day. A daily value is at 00:00 of its local date."""
    values: Array
    """(steps, stations) float64."""
    covariates: dict[str, Array] = field(default_factory=dict)
    """Other columns by name, each (steps, stations)."""
    statistic: str | None = None
    """The daily rule behind daily values (`mda8-us`, `mean`, ...), where the network says."""
    dropped: dict[str, Array] = field(default_factory=dict)
    """For each reason, the (stations,) count of rows that were left out."""
    files: tuple[str, ...] = ()

    @property
    def time(self) -> Array:
        """(steps,) start of each step."""
        return self.start + np.arange(len(self.values)) * self.step
