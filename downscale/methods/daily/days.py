"""Cutting each issue's forecast into local days."""

from typing import NamedTuple

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.methods.inputs import Inputs, Samples
from downscale.verification.daily import RULES, as_reported, daily_statistic, reduce_days, whole_hours

_CHUNK_VALUES = 200_000


class Days(NamedTuple):
    """A row for each issue and local date; NaN where a station's day is not covered."""

    first: Array
    """(days,) the first sample of the issue."""
    date: Array
    """(days,) in days from the origin."""
    lead_hours: Array
    """(days, stations) from the issue to local noon."""
    value: Array
    raw: Array
    flags: Array

    def take(self, rows: Array) -> Days:
        return Days(*(column[rows] for column in self))


class Record(NamedTuple):
    """A statistic for every local day."""

    start: int
    """The first date, in days from the origin."""
    values: Array
    """(days, stations)"""

    def on(self, dates: Array) -> Array:
        """The values on `dates`; NaN outside the record."""
        rows = dates - self.start
        return _gather(
            self.values,
            np.where((rows >= 0) & (rows < len(self.values)), rows, -1),
            np.arange(self.values.shape[1]),
        )


def statistic_by_day(
    values: Array,
    inputs: Inputs,
    rule: str,
    offsets: Array,
    ppb_per_unit: float | None = None,
    dtype: type = float,
) -> Record:
    """The statistic of (steps, stations) values on the axis of `inputs`. Daily values are their own."""
    if inputs.step == DAY:
        return Record(0, as_reported(values.astype(dtype), rule, ppb_per_unit))
    dates, statistics = daily_statistic(
        values, inputs.origin, offsets, rule, ppb_per_unit=ppb_per_unit, dtype=dtype
    )
    return Record(int((dates[0] - inputs.origin) // DAY), statistics)


def forecast_days(
    inputs: Inputs, samples: Samples, values: Array, flags: Array, rule: str, offsets: Array
) -> Days:
    """The statistic of each local day that lies mostly after its issue and is complete by the rule."""
    if inputs.step == DAY:
        date = inputs.time[samples.row]
        lead = np.broadcast_to(24.0 * (date - samples.issued)[:, None], values.shape)
        return Days(np.arange(len(samples)), date, lead, values, _model(inputs, samples.row), flags)
    hours = whole_hours(offsets)
    first, date = _candidates(inputs, samples, hours)
    lead = (24.0 * date + 12 - samples.issued[first])[:, None] - hours
    value, raw = np.full((2, *lead.shape), np.nan)
    day_flags = np.zeros(lead.shape, np.uint16)
    lookup, flagged = _Lookup(inputs, samples), flags.any()
    for hour in np.unique(hours):
        stations = np.flatnonzero(hours == hour)
        ahead = np.flatnonzero(lead[:, stations[0]] > 0)
        size = max(1, _CHUNK_VALUES // (24 * len(stations)))
        for rows in np.split(ahead, range(size, len(ahead), size)):
            steps = (24 * date[rows] - hour + RULES[rule].first)[:, None] + np.arange(RULES[rule].span)
            sample, record, observation = lookup.sources(first[rows], steps)
            forecast, model = _gather(values, sample, stations), _gather(inputs.local, record, stations)
            past = steps < samples.issued[first[rows], None]
            _fill_past(forecast, past, _gather(inputs.observed, observation[past], stations), model)
            where = np.ix_(rows, stations)
            value[where], raw[where] = reduce_days(forecast, rule), reduce_days(model, rule)
            if flagged:
                day_flags[where] = np.bitwise_or.reduce(_gather(flags, sample, stations, 0), axis=1)
    days = Days(first, date, lead, np.maximum(value, 0), np.where(np.isnan(value), np.nan, raw), day_flags)
    return days.take(np.flatnonzero(np.isfinite(value).any(axis=1)))


def _candidates(inputs: Inputs, samples: Samples, hours: Array) -> tuple[Array, Array]:
    """For each issue, its first sample and the dates whose noon it spans on some station's clock."""
    _, first, count = np.unique(samples.issued, return_index=True, return_counts=True)
    earliest = (samples.issued[first] + hours.min() - 12) // 24 + 1
    latest = (inputs.time[samples.row[first + count - 1]] + hours.max() - 12) // 24
    dates = np.maximum(latest - earliest + 1, 0)
    return np.repeat(first, dates), np.arange(dates.sum()) + np.repeat(
        earliest - dates.cumsum() + dates, dates
    )


class _Lookup:
    """Finds what stands for a step of an issue: its sample, its run's record and its observation."""

    def __init__(self, inputs: Inputs, samples: Samples) -> None:
        self._samples, self._steps = samples, len(inputs.observed)
        self._run = np.zeros(len(inputs.time), int) if inputs.run_issued is None else inputs.run_issued
        self._sample_keys = _key(samples.issued, inputs.time[samples.row])
        self._record_keys = _key(self._run, inputs.time)

    def sources(self, first: Array, steps: Array) -> tuple[Array, Array, Array]:
        """For (days, hours) steps of the issues of the samples `first`; -1 where there is none."""
        issue = self._samples.take(first)
        sample = _find(self._sample_keys, _key(issue.issued[:, None], steps))
        record = _find(self._record_keys, _key(self._run[issue.row, None], steps))
        record[(sample < 0) & (steps >= issue.issued[:, None])] = -1
        known = (steps >= 0) & (steps < np.minimum(issue.known, self._steps)[:, None])
        return sample, record, np.where(known, steps, -1)


def _key(group: Array, step: Array) -> Array:
    return (group.astype(np.int64) << 32) + step


def _find(keys: Array, wanted: Array) -> Array:
    place = np.searchsorted(keys, wanted, side="right") - 1
    return np.where(keys[place] == wanted, place, -1)


def _gather(values: Array | None, rows: Array, stations: Array, blank: float = np.nan) -> Array:
    """`values` at `rows` (of any shape) and `stations`, with `blank` for a row of -1."""
    if values is None:
        return np.full((*rows.shape, len(stations)), blank)
    found = values[rows] if len(stations) == values.shape[1] else values[rows[..., None], stations]
    found[rows < 0] = blank
    return found


def _fill_past(forecast: Array, past: Array, observed: Array, model: Array) -> None:
    """Give the hours before the issue their observations, else the model with the forecast's shift."""
    if np.isnan(observed).any():
        shifts = forecast - model
        present = np.isfinite(shifts)
        shift = np.sum(shifts, axis=1, where=present) / np.maximum(present.sum(axis=1), 1)
        shifted = np.maximum(model[past] + shift[np.nonzero(past)[0]], 0)
        observed = np.where(np.isnan(observed), shifted, observed)
    forecast[past] = observed


def _model(inputs: Inputs, rows: Array) -> Array:
    return _gather(inputs.local, rows, np.arange(inputs.stations))
