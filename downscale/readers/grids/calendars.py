"""From the ways that files write a time to `datetime64[s]`, with NaT for what is unwritten or no date."""

import re
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import InputError
from downscale.readers.grids.dataset import Variable
from downscale.readers.grids.packing import read_numbers

NO_TIME = np.datetime64("NaT", "s")

_SECONDS = {
    "d|days?": 86400.0,
    "h|hrs?|hours?": 3600.0,
    "mins?|minutes?": 60.0,
    "s|secs?|seconds?": 1.0,
    "ms|milliseconds?": 1e-3,
    "us|microseconds?": 1e-6,
    "ns|nanoseconds?": 1e-9,
}
_MOMENT = re.compile(
    r"(\d{1,4})-(\d\d?)-(\d\d?)(?:[ t_]+(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.\d*)?)?)?)?"
    r" ?(?:z|utc|gmt)? ?(?:([+ -])(\d\d?):?(\d\d)?)?"
)
# UFS writes "julian" on ordinary dates, so a date keeps its fields whatever its calendar.
_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian", "julian")
_LONGEST = 3.2e11
"""Seconds in ten thousand years."""


def unit_seconds(units: str) -> float | None:
    """The length of a unit of time; None for anything else."""
    return next((size for name, size in _SECONDS.items() if re.fullmatch(name, units.lower())), None)


def is_time(variable: Variable) -> bool:
    """Whether a variable holds dates."""
    if variable.kind == "O":  # xarray's decoding of other calendars
        return hasattr(next(iter(np.ravel(getattr(variable.array, "values", []))), None), "calendar")
    units = variable.text("units").lower()
    return variable.kind == "M" or (variable.kind in "iuf" and (" since " in units or " as %y%m%d" in units))


def read_times(variable: Variable, parent: Variable | None = None) -> Array:
    """Decode a time variable. Bounds take their units from their `parent`."""
    if variable.kind == "M":
        return variable.read().astype("M8[s]")
    if variable.kind == "O":
        return _from_fields(variable.read())
    described = variable if parent is None or is_time(variable) else parent
    units, values = described.text("units").lower(), read_counts(variable)
    if " since " not in units:
        return _from_absolute(values)
    return decode(values, units, (parent or variable).text("calendar").lower() or "standard")


def read_counts(variable: Variable) -> Array:
    """The numbers of a time axis. Zeros that follow rising numbers to its end were never written."""
    values = read_numbers(variable)
    if values.ndim == 1 and len(values) > 1 and values[-1] == 0:
        written = np.trim_zeros(values, "b")
        if not len(written) or (written[-1] > 0 and written[-1] >= written[0]):
            values[len(written) :] = np.nan
    return values


def read_durations(variable: Variable) -> Array:
    """Decode a lead time."""
    if variable.kind == "m":
        return variable.read().astype("m8[s]")
    return durations(read_numbers(variable) * (unit_seconds(variable.text("units")) or np.nan))


def durations(seconds: Array) -> Array:
    """Seconds as `timedelta64[s]`."""
    known = np.abs(seconds) < _LONGEST
    return np.where(known, np.rint(np.where(known, seconds, 0)).astype("m8[s]"), np.timedelta64("NaT", "s"))


def decode(values: Array, units: str, calendar: str = "standard") -> Array:
    """Decode numbers in CF's `<unit> since <moment>`."""
    import cftime

    unit, _, origin = units.partition(" since ")
    size, moment = unit_seconds(unit), _MOMENT.fullmatch(origin.lower())
    if size is None or moment is None:
        raise InputError(
            f"can't read the time units '{units}'. Use the form 'hours since 2024-01-31 00:00:00'."
        )
    year, month, day, hour, minute, second = (int(part or 0) for part in moment.groups()[:6])
    zone = (3600 * int(moment[8] or 0) + 60 * int(moment[9] or 0)) * (-1 if moment[7] == "-" else 1)
    seconds = np.rint(values * size) + (3600 * hour + 60 * minute + second - zone)
    known = np.abs(seconds) < _LONGEST
    times, seconds = np.full(np.shape(values), NO_TIME), seconds[known]
    if not len(seconds):
        return times
    since = f"seconds since {year:04}-{month:02}-{day:02}"
    try:
        if calendar in _REAL_CALENDARS:
            last = _from_fields(cftime.num2date(seconds.max(keepdims=True), since, calendar))
            times[known] = last + durations(seconds - seconds.max())
        else:
            times[known] = _from_fields(cftime.num2date(seconds, since, calendar))
    except (ValueError, OverflowError) as error:
        raise InputError(f"can't read times in '{units}' on the calendar '{calendar}': {error}.") from error
    return times


def parse_time(text: str) -> np.datetime64:
    """Read `2011-12-15_00:00:00` and the like."""
    try:
        return (
            np.datetime64(text.strip("\0 zZ").replace("_", "T").replace(" ", "T"), "s")
            if "-" in text
            else NO_TIME
        )
    except ValueError:
        return NO_TIME


def parse_compact(digits: str) -> np.datetime64:
    """Read `YYYYMMDD` or `YYYYMMDDHH`."""
    return parse_time(f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}T{digits[8:10] or '00'}")


def tidy(times: Array) -> Array:
    """Undo the noise of float stamps and of adaptive time steps, which is up to three minutes."""
    known = ~np.isnat(times)
    seconds = times[known].astype(np.int64)
    rounded = (seconds + 900) // 1800 * 1800
    if np.any(np.abs(rounded - seconds) > 180):
        rounded = (seconds + 30) // 60 * 60
    tidied = times.copy()
    tidied[known] = rounded.astype("M8[s]")
    return tidied


def _from_fields(dates: Any) -> Array:
    """Keep each date's fields. A date that never was, such as 30 February, gives NaT."""
    times = [parse_time(date.isoformat()[:19]) for date in np.ravel(dates)]
    return np.array(times, "M8[s]").reshape(np.shape(dates))


def _from_absolute(values: Array) -> Array:
    """CDO's `day as %Y%m%d.%f`."""
    days = [parse_compact(f"{day:08.0f}") for day in np.floor(values).ravel()]
    return np.array(days, "M8[s]").reshape(values.shape) + durations(values % 1 * 86400)
