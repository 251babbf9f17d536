"""One variable of a model's output, placed in space and time."""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.field import Field


@bundle
class Cells:
    """Cell centres in degrees, flattened row by row; longitudes run from -180 to 180."""

    latitude: Array
    longitude: Array
    shape: tuple[int, ...]
    """(rows, columns), or (count,) for a list of cells."""

    def __len__(self) -> int:
        return len(self.latitude)

    def matches(self, other: Cells) -> bool:
        """Whether both are the same cells in the same order, to about 100 m."""
        if self.shape != other.shape:
            return False
        east = (self.longitude - other.longitude + 180) % 360 - 180
        east = east * np.cos(np.radians(self.latitude))
        return bool(np.hypot(self.latitude - other.latitude, east).max() < 1e-3)


@bundle
class Grid:
    """A variable's records, sorted by reference time and then by time, each pair once."""

    variable: str
    """The pollutant's common name (`o3`), else the name in the file."""
    units: str | None
    """A name from `units.py` for a concentration, else the file's text; None if nothing says."""
    cells: Cells
    time: Array
    """(records,) start of each record's interval. A daily record is at 00:00 of its date."""
    reference: Array | None
    """(records,) reference time of each record's run; None for a plain time series."""
    step: np.timedelta64 | None
    """The usual spacing of records; None where a lone record doesn't say."""
    field: Field
    averaged: bool = False
    """Whether the file says that a record is the mean over its whole step."""
    statistic: str | None = None
    """The daily rule behind daily records (`mda8-us`, `max`, ...), where the file says."""
    files: tuple[str, ...] = ()
