"""The regulatory daily statistics of hourly values, and what counts as an exceedance."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from downscale.data.arrays import DAY, HOUR, Array, zeroed

_US_STANDARD_PPB = 70
_WINDOW_HOURS = 8
_WINDOW_NEEDS = 6
_CHUNK_VALUES, _CHUNK_COLUMNS = 100_000, 1000


@dataclass(frozen=True)
class Rule:
    """How a local day's hours become one value."""

    description: str
    first: int
    """The first hour that counts, from local midnight."""
    span: int
    """How many hours count."""
    needs: int
    """The hours, or for an 8-hour rule the windows, that make a day complete."""


RULES = {
    "mda8-us": Rule("daily maximum 8-hour mean, US rule of 2015", first=7, span=24, needs=13),
    "mda8-eu": Rule("daily maximum 8-hour mean, EU rule", first=-7, span=31, needs=18),
    "mean": Rule("daily mean", first=0, span=24, needs=18),
    "max": Rule("daily maximum 1-hour value", first=0, span=24, needs=18),
}


def whole_hours(offsets: Array) -> Array:
    """Round clock offsets so that an hour across midnight goes to the day that holds its middle."""
    return np.floor(np.asarray(offsets) + 0.5).astype(int)


def daily_statistic(
    values: Array,
    start: np.datetime64,
    offsets: Array,
    rule: str,
    *,
    ppb_per_unit: float | None = None,
    dtype: DTypeLike | None = None,
) -> tuple[Array, Array]:
    """Reduce (hours, n) values to every local date that they touch, and its (dates, n) statistics.

    The hours run without a break from `start` (UTC); `offsets` are each column's hours from UTC to local
    standard time. An incomplete day is NaN. See `reduce_days` for `ppb_per_unit`. The precision is `dtype`,
    else that of the values.
    """
    hours, columns = values.shape
    dtype = dtype or np.result_type(values, np.float32)
    midnight = start.astype("datetime64[D]").astype("datetime64[s]")
    if not values.size:
        return midnight + np.arange(0) * DAY, np.empty((0, columns), dtype)
    first_hour = whole_hours(np.broadcast_to(offsets, columns) + (start - midnight) / HOUR)
    days = np.arange(first_hour.min() // 24, (first_hour.max() + hours - 1) // 24 + 1)
    statistics = np.empty((len(days), columns), dtype)
    for hour in np.unique(first_hour):
        same_clock = np.flatnonzero(first_hour == hour)
        for chunk in np.split(same_clock, range(_CHUNK_COLUMNS, len(same_clock), _CHUNK_COLUMNS)):
            size = _CHUNK_VALUES // (24 * len(chunk))
            for day in range(0, len(days), size):
                first, count = 24 * days[day] + RULES[rule].first - hour, min(size, len(days) - day)
                frames = _cut_days(values, chunk, first, count, RULES[rule].span, dtype)
                statistics[day : day + count, chunk] = reduce_days(frames, rule, ppb_per_unit)
    return midnight + days * DAY, statistics


def reduce_days(frames: Array, rule: str, ppb_per_unit: float | None = None) -> Array:
    """Reduce (days, span, n) values, each day's from the rule's first hour on, to (days, n).

    With `ppb_per_unit`, `mda8-us` is truncated to whole ppb, and an incomplete window or day counts if it
    exceeds the standard even so. Leave it out for values used in fitting, which truncation would bias.
    """
    if rule == "mda8-us" and ppb_per_unit is not None:
        return _regulatory_mda8(_whole(frames.astype(float) * ppb_per_unit)) / ppb_per_unit
    if rule.startswith("mda8"):
        frames = _window_means(*_window_sums(frames))
    present = np.isfinite(frames)
    count = present.sum(axis=1, dtype=np.uint8)
    if rule == "mean":
        statistic = _zeroed(frames, present).sum(axis=1) / np.maximum(count, 1)
    else:
        statistic = np.fmax.reduce(frames, axis=1)
    return np.where(count >= RULES[rule].needs, statistic, np.nan)


def as_reported(values: Array, rule: str | None, ppb_per_unit: float | None) -> Array:
    """Cut daily values to the rule's precision: whole ppb for `mda8-us`, where `ppb_per_unit` is given."""
    if rule != "mda8-us" or ppb_per_unit is None:
        return values
    return _whole(np.asarray(values, float) * ppb_per_unit) / ppb_per_unit


def exceeded_from(threshold: float, rule: str | None, ppb_per_unit: float | None) -> float:
    """The level that a value must pass, before truncation, to exceed `threshold`: 71 for 70 ppb in the US."""
    if rule != "mda8-us" or ppb_per_unit is None:
        return threshold
    return float(_whole(np.asarray(threshold * ppb_per_unit)) + 1) / ppb_per_unit


def exceeds(values: Array, threshold: float, rule: str | None, ppb_per_unit: float | None) -> Array:
    """Whether values, at the rule's precision, are strictly above `threshold`. NaN is not."""
    # The margin keeps the round-off of a mean or of a unit conversion from breaking a tie.
    return as_reported(values, rule, ppb_per_unit) > float(threshold + 1e-12 * abs(threshold))


def _cut_days(values: Array, columns: Array, first: int, days: int, span: int, dtype: DTypeLike) -> Array:
    """(days, span, columns) values, a day apart from row `first` on; NaN beyond either end of `values`."""
    hours = np.empty((24 * (days - 1) + span, len(columns)), dtype)
    inside, before = values[max(first, 0) : max(first + len(hours), 0)], max(-first, 0)
    hours[:before] = hours[before + len(inside) :] = np.nan
    hours[before:][: len(inside)] = (
        inside if len(columns) == values.shape[1] else inside.take(columns, axis=1)
    )
    return sliding_window_view(hours, span, axis=0)[::24].transpose(0, 2, 1)


def _window_sums(frames: Array) -> tuple[Array, Array]:
    """The sum and the count of the hours present in each 8-hour window."""
    present = np.isfinite(frames)
    total, count = _zeroed(frames, present), present.view(np.uint8)
    for half in (1, 2, 4):
        total, count = total[:, :-half] + total[:, half:], count[:, :-half] + count[:, half:]
    return total, count


def _window_means(total: Array, count: Array) -> Array:
    means = total / np.maximum(count, 1).astype(total.dtype)
    means[count < _WINDOW_NEEDS] = np.nan
    return means


def _zeroed(frames: Array, present: Array) -> Array:
    return frames if present.all() else zeroed(frames, present)


def _regulatory_mda8(ppb: Array) -> Array:
    total, count = _window_sums(ppb)
    means = _whole(_window_means(total, count))
    with_zeros = _whole(total / _WINDOW_HOURS)
    means = np.where(np.isnan(means) & (with_zeros > _US_STANDARD_PPB), with_zeros, means)
    highest = np.fmax.reduce(means, axis=1)
    complete = np.isfinite(means).sum(axis=1) >= RULES["mda8-us"].needs
    return np.where(complete | (highest > _US_STANDARD_PPB), highest, np.nan)


def _whole(ppb: Array) -> Array:
    """Truncate, allowing for round-off: 0.071 ppm in float32 is a little under 71 ppb."""
    return np.trunc(ppb * (1 + 1e-6))
