"""The tables that users get, as Arrow tables: `write_csv` writes them, and the API hands them to pandas."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from downscale.data.arrays import HOUR, Array, picked, transposed
from downscale.data.flags import flag_text
from downscale.data.forecasts import Forecast, Replay
from downscale.outputs.columns import ROUNDED, constant, dates, labels, numbers, repeated, texts, times

type Columns = dict[str, pa.Array]


def forecast_table(forecast: Forecast) -> pa.Table:
    """A row for each station and time that has a forecast; for each station and day where `rule` is set."""
    rows = _Rows(np.isfinite(forecast.value), np.lexsort((forecast.issued, forecast.time)))
    count = len(rows.station)
    columns = {
        "station": labels(forecast.stations.ids, rows.station),
        "variable": rows.same(forecast.variable),
        **_when(forecast, rows.sample),
        **_values(forecast, rows),
        "raw": numbers(rows.take(forecast.raw)),
    }
    if forecast.rule or forecast.probability is not None:
        columns["probability"] = _optional(forecast.probability, rows)
    columns |= {"units": constant(forecast.units, count), "flag": _flags(rows.take(forecast.flags))}
    if forecast.rule:
        offsets = (
            np.full(len(forecast.stations), np.nan) if forecast.day_offset is None else forecast.day_offset
        )
        columns["day_offset"] = numbers(offsets[rows.station].astype(float))
    if "probability" in columns:
        columns["threshold"] = numbers(np.full(count, forecast.threshold, float))
    return _table(columns, rounded=True)


def predictions_table(replay: Replay) -> Iterator[pa.Table]:
    """A row for each method, station, issue and time that has a forecast, made a method at a time."""
    with_probability = any(forecast.probability is not None for forecast in replay.forecasts.values())
    before = None
    for method, forecast in replay.forecasts.items():
        present = np.isfinite(forecast.value)
        if before is None or not np.array_equal(present, before):  # Methods mostly have the same rows.
            rows, before = _Rows(present), present
            cases = {"station": labels(forecast.stations.ids, rows.station), **_when(forecast, rows.sample)}
            observed = numbers(rows.take(replay.observed))
        columns = {
            "method": rows.same(method),
            **cases,
            **_values(forecast, rows),
            "observed": observed,
        }
        if with_probability:
            columns["probability"] = _optional(forecast.probability, rows)
        columns["flag"] = _flags(rows.take(forecast.flags))
        yield _table(columns, rounded=True)


def coefficients_table(station_ids: Array, terms: Sequence[str], estimates: Array) -> pa.Table:
    """A row for each station and term of `estimates` (stations, terms) that is not NaN."""
    rows = _Rows(~np.isnan(estimates.T))
    return _table(
        {
            "station": labels(station_ids, rows.station),
            "term": labels(terms, rows.sample),
            "estimate": numbers(rows.take(estimates.T)),
        }
    )


def pairs_table(
    station_ids: Array, time: Array, observed: Array, model: Array, units: str, distance_km: Array
) -> pa.Table:
    """A row for each station and time that has both values. `observed` and `model` are (times, stations)."""
    rows = _Rows(np.isfinite(observed) & np.isfinite(model), np.argsort(time, kind="stable"))
    columns = {
        "station": labels(station_ids, rows.station),
        "time": repeated(times(time), rows.sample),
        "observed": numbers(rows.take(observed)),
        "model": numbers(rows.take(model)),
        "units": constant(units, len(rows.station)),
        "distance_km": repeated(numbers(distance_km.round(3)), rows.station),
    }
    return _table(columns, rounded=True)


def column_table(columns: Mapping[str, Array]) -> pa.Table:
    """A table of numbers, times and text, as given."""
    return _table({name: _column(np.asarray(values)) for name, values in columns.items()})


class _Rows:
    """The entries of (samples, stations) arrays that `present` marks, by station and then in `order`."""

    def __init__(self, present: Array, order: Array | None = None) -> None:
        samples, stations = present.shape
        self._order = np.arange(samples) if order is None else order
        self._stations = stations
        self._keep: Array | None = None
        keep = self.take(present)
        if not keep.all():
            self._keep = keep
        self.station = self._kept(np.repeat(np.arange(stations, dtype=np.int32), samples))
        self.sample = self._kept(np.tile(self._order.astype(np.int32), stations))

    def take(self, values: Array) -> Array:
        return self._kept(transposed(picked(values, self._order)).ravel())

    def same(self, word: str) -> pa.Array:
        """One word in every row, to be written along with the station beside it."""
        return labels([word] * self._stations, self.station)

    def _kept(self, values: Array) -> Array:
        return values if self._keep is None else values[self._keep]


def _table(columns: Columns, *, rounded: bool = False) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=ROUNDED if rounded else None)


def _column(values: Array) -> pa.Array:
    if values.dtype.kind == "M":
        return dates(values) if values.dtype == "datetime64[D]" else times(values)
    if values.dtype.kind == "b":
        return numbers(values.astype(np.int8)).cast(pa.bool_())
    return numbers(values) if values.dtype.kind in "fiu" else texts(values.tolist())


def _when(forecast: Forecast, sample: Array) -> Columns:
    issued = repeated(times(forecast.issued), sample)
    if forecast.rule:
        date = repeated(dates(forecast.time), sample)
        return {"issued": issued, "date": date, "rule": constant(forecast.rule, len(sample))}
    lead = (forecast.time - forecast.issued) / HOUR
    lead = lead.astype(np.int32) if (lead % 1 == 0).all() else lead.round(4)
    time = repeated(times(forecast.time), sample)
    return {"issued": issued, "time": time, "lead_hours": repeated(numbers(lead), sample)}


def _values(forecast: Forecast, rows: _Rows) -> Columns:
    arrays = {"forecast": forecast.value, "lower": forecast.lower, "upper": forecast.upper}
    return {name: numbers(rows.take(values).astype(float, copy=False)) for name, values in arrays.items()}


def _optional(values: Array | None, rows: _Rows) -> pa.Array:
    if values is None:
        return pa.nulls(len(rows.station), pa.float64())
    return numbers(rows.take(values).astype(float, copy=False))


def _flags(bits: Array) -> pa.Array:
    flagged, index = np.flatnonzero(bits != 0), np.zeros(len(bits), np.int16)
    found, place = np.unique(bits[flagged], return_inverse=True)
    index[flagged] = place + 1
    return labels(map(flag_text, [0, *found.tolist()]), index)
