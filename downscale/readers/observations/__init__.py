"""Tables of observations and of stations.

A source is opened as tables (`sources`), whose columns get their roles (`columns`, `channels`) under one
of the declared `layouts`. Rows become `records` of series, stamp and value, which `assemble` lays out.
"""

from downscale.readers.observations.averaging import is_direction
from downscale.readers.observations.identity import select_stations
from downscale.readers.observations.read import describe_table, read_observations
from downscale.readers.observations.stations import read_stations

__all__ = ["describe_table", "is_direction", "read_observations", "read_stations", "select_stations"]
