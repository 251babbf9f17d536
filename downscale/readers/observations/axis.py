"""The one time axis of all the rows: hours or days, and within the limits."""

import logging

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.limits import MAX_SPAN_YEARS, MAX_STRAY_YEARS, MAX_VALUES
from downscale.errors import InputError
from downscale.readers.observations.codes import counted, look_up
from downscale.readers.observations.records import Records
from downscale.readers.observations.rows import Rows
from downscale.readers.observations.stamps import (
    DAILY,
    HOURLY,
    MIDNIGHT,
    NO_SUCH_TIME,
    OTHER_DURATION,
    UNREADABLE,
    Stamps,
)

log = logging.getLogger(__name__)

_YEAR = 366 * DAY
_STRAY_STEPS = 24


def choose_step(
    rows: Rows, stamps: Stamps, responds: Array, hint: np.timedelta64 | None, name: str
) -> np.timedelta64:
    """Return an hour or a day, and drop the rows of any other length.

    `responds` marks the series of the response. The grid's step, `hint`, settles what the rows leave open.
    """
    kinds = set(np.flatnonzero(np.bincount(stamps.kind)).tolist())
    kind = look_up(stamps.kind, rows.stamp)
    for unusable, reason in (
        (UNREADABLE, "unreadable_time"),
        (NO_SUCH_TIME, "no_such_time"),
        (OTHER_DURATION, "other_duration"),
    ):
        if unusable in kinds:
            rows.drop(kind == unusable, reason)
    if MIDNIGHT in kinds:
        _settle_midnights(kind, rows, stamps, len(responds), hint)
    daily = kind == DAILY
    if not daily.any():
        return HOUR if HOURLY in kinds or MIDNIGHT in kinds else hint or HOUR
    voting = (rows.reason == 0) & look_up(responds, rows.series)
    voting = voting if voting.any() else rows.reason == 0
    days, hours = np.count_nonzero(voting & daily), np.count_nonzero(voting & ~daily)
    keep_days = hours == 0 or (days > 0 and (hint == DAY if hint else 24 * days > hours))
    other = (rows.reason == 0) & (daily != keep_days)
    if other.any():
        kept, lost = ("daily", "hourly") if keep_days else ("hourly", "daily")
        log.warning(
            "%s: hourly and daily rows are mixed. The %s ones are used, and %d %s ones are left out.",
            *(name, kept, other.sum(), lost),
        )
        rows.drop(other, "other_step")
    return DAY if keep_days else HOUR


def _settle_midnights(
    kind: Array, rows: Rows, stamps: Stamps, size: int, hint: np.timedelta64 | None
) -> None:
    """A series that has only midnights is daily, given enough of them to tell."""
    midnight = np.flatnonzero(kind == MIDNIGHT)
    series, day = rows.series[midnight], stamps.day[rows.stamp[midnight]]
    if (hours := kind == HOURLY).any():
        open_ = (counted(rows.series, hours, size) == 0)[series]
        days = np.unique(series[open_].astype(np.int64) << 32 | (day[open_] & 0xFFFFFFFF)) >> 32
        daily = np.bincount(days, minlength=size) >= 3
    else:
        daily = np.full(size, (day != day[:1]).any() or hint == DAY or (kind == DAILY).any())
    kind[midnight] = np.where(daily[series], DAILY, HOURLY)


def span(
    records: Records, stamps: Stamps, used: Array, step: np.timedelta64, stations: int
) -> tuple[np.datetime64, int, Array]:
    """Return the start and length of the axis that holds the `used` stamps, and each stamp's step on it."""
    number = stamps.day if step == DAY else stamps.instant // 3600
    steps = np.unique(number[used])
    if not len(steps):
        return np.datetime64(0, "s"), 0, number
    length, gaps = int(steps[-1] - steps[0] + 1), np.diff(steps, prepend=steps[0])
    cut = int(gaps.argmax())
    fewer, more = sorted((cut, len(steps) - cut))
    stray = gaps[cut] > MAX_STRAY_YEARS * _YEAR // step and fewer <= _STRAY_STEPS and more > fewer
    if stray or length > MAX_SPAN_YEARS * _YEAR // step:
        odd, usual = (steps[0], steps[-1]) if cut < len(steps) / 2 else (steps[-1], steps[0])
        at = int(np.flatnonzero(used & (number == odd))[0])
        table = records.tables[
            np.searchsorted(np.cumsum([len(part.kind) for part in records.stamps]), at, "right")
        ]
        limit = "far from all other rows" if stray else f"over the limit of {MAX_SPAN_YEARS} years in all"
        raise InputError(
            f"{table}, line {stamps.line[at]}: the date {np.datetime64(int(stamps.day[at]), 'D')} is "
            f"{abs(odd - usual) / (_YEAR // step):.0f} years from the other end of the record, {limit}. "
            "Is its year mistyped?"
        )
    if length * stations > MAX_VALUES:
        raise InputError(
            f"{records.tables[0]}: {length:,} steps at {stations:,} stations are over the limit of "
            f"{MAX_VALUES:,} values. Give a shorter period, or fewer stations with --only."
        )
    return np.datetime64(0, "s") + int(steps[0]) * step, length, number - steps[0]
