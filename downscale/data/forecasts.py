"""Forecasts as arrays of samples × stations. A sample is an (issue time, valid time) pair."""

from dataclasses import field

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.observations import Stations


@bundle
class Forecast:
    """One method's values and 90% interval; NaN where there is no forecast."""

    variable: str
    units: str
    stations: Stations
    step: np.timedelta64
    issued: Array
    """(samples,) issue times. Samples are sorted by issue time, then by time."""
    time: Array
    """(samples,) start of the valid interval; 00:00 of the local date for a daily statistic."""
    value: Array
    lower: Array
    upper: Array
    raw: Array
    """The model's own value at the station."""
    flags: Array
    """Bits of `Flag`."""
    rule: str | None = None
    """The daily statistic that the values are, if they are one."""
    day_offset: Array | None = None
    """(stations,) hours from UTC to the clock that cut the days of `rule`."""
    threshold: float | None = None
    probability: Array | None = None
    """The chance of exceeding `threshold`."""


@bundle
class Replay:
    """Several methods' forecasts for the same samples, beside what was observed."""

    forecasts: dict[str, Forecast]
    """By method, as it was typed. The chosen methods come first, then the baselines."""
    observed: Array
    """(samples, stations)"""
    window: Array
    """(samples,) which fit made each sample: all 0 with one split."""
    reference: str
    """The method that gains are measured against."""
    chosen: tuple[str, ...]
    """The methods that the user asked for."""
    protocol: str
    """One sentence on what was fitted and what was scored."""
    perfect_weather: bool = False
    """Whether forecasts rest on covariates observed at the valid time."""
    daily: Replay | None = field(default=None)
    """The same for the daily statistic, where one was asked for."""
