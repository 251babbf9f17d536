"""Small conversions of times and durations, which are all kept to the second."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np

Times = Any
"""One `datetime64` or an array of them."""

_EPOCH = np.datetime64(0, "s")


def instant(time: datetime | None) -> np.datetime64 | None:
    return None if time is None else np.datetime64(time, "s")


def span(length: timedelta | None) -> np.timedelta64:
    return np.timedelta64(length or 0, "s")


def length_of(duration: np.timedelta64) -> timedelta:
    return timedelta(seconds=float(duration / np.timedelta64(1, "s")))


def floor_time(time: Times, step: np.timedelta64) -> Times:
    return time - (time - _EPOCH) % step


def time_text(time: np.datetime64) -> str:
    return f"{np.datetime_as_string(time, unit='s')}Z"
