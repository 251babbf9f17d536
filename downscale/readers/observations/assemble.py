"""From the rows of all tables to `Observations`."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.data.bundle import bundle
from downscale.data.observations import Observations, Stations
from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.errors import InputError, listing
from downscale.readers.observations.averaging import average, in_one_unit
from downscale.readers.observations.axis import choose_step, span
from downscale.readers.observations.codes import counted, look_up
from downscale.readers.observations.identity import UNNAMED, match_ids, select_stations
from downscale.readers.observations.numbers import is_sentinel
from downscale.readers.observations.records import Records
from downscale.readers.observations.request import Request
from downscale.readers.observations.rows import REASONS, Rows
from downscale.readers.observations.series import OTHER_BASIS
from downscale.readers.observations.stamps import UNREADABLE, Stamps
from downscale.readers.observations.stations import SAME_PLACE_KM, Sites, place_series

log = logging.getLogger(__name__)

_FEW_ROWS = 10


@dataclass
class Assembly:
    """The rows of all tables, from which any one variable can be laid out."""

    records: Records
    request: Request
    name: str
    """What messages call the tables together."""
    sites: Sites
    only: Collection[str] | None = None
    celsius: float | None = None
    step_hint: np.timedelta64 | None = None

    def __post_init__(self) -> None:
        self.series = self.records.series
        self.rows = Rows.join(self.records.rows)
        self.records.rows = []
        nothing = Stamps(np.empty(0, np.int8), *np.empty((3, 0), np.int64))
        self.stamps = Stamps.join([nothing, *self.records.stamps])

    def variables(self) -> list[str]:
        """Those that could be the response."""
        named = {one.variable for one in self.series if one.variable and not one.anonymous}
        return sorted(named or {one.variable for one in self.series if one.variable})

    def observations(self, variable: str) -> Observations:
        """Lay out `variable` and the covariates. Dropped rows stay marked, so do this once for each."""
        responds = np.array([one.variable == variable or one.anonymous for one in self.series], bool)
        covariates = np.array(
            [None if own else one.covariate for one, own in zip(self.series, responds, strict=True)]
        )
        rows, stations, station = self._placed(responds | covariates.astype(bool))
        rows.drop(
            self._of(np.array([one.rank == OTHER_BASIS for one in self.series], bool), rows), "other_duration"
        )
        rows.drop(is_sentinel(rows.value, high=True) & self._of(responds, rows), "sentinel")
        step = choose_step(rows, self.stamps, responds, self.step_hint, self.name)
        used = counted(rows.stamp, rows.reason == 0, len(self.stamps.kind)) > 0
        start, steps, number = span(self.records, self.stamps, used, step, len(stations))
        grid = _Lattice(self, station, (number * len(stations)).astype(np.int32), (steps, len(stations)))
        own = rows.take(self._of(responds, rows))
        self._check_repeats(own, step)
        values, units = grid.lay_out(own, variable, parse_units(self.request.units))
        others = {
            name: grid.lay_out(rows.take(self._of(covariates == name, rows)), name, None)[0]
            for name in dict.fromkeys(filter(None, covariates.tolist()))
        }
        statistic = self._statistic(responds) if step == DAY else None
        return Observations(
            variable,
            units,
            stations,
            start,
            step,
            values,
            others,
            statistic,
            _tally(own, station, len(stations)),
        )

    @staticmethod
    def _of(series_mask: Array, rows: Rows) -> Array:
        """A property of series, for each row."""
        if series_mask.all() or not series_mask.any():
            return np.full(len(rows.series), series_mask.any())
        return look_up(series_mask, rows.series)

    def _placed(self, wanted: Array) -> tuple[Rows, Stations, Array]:
        """The rows of the wanted series at the wanted stations, those stations, and each series' station."""
        rows, unreadable = self.rows, self.stamps.kind == UNREADABLE
        timed = look_up(~unreadable, rows.stamp) if unreadable.any() else None
        counts = counted(rows.series, timed, len(self.series))
        real = np.flatnonzero(wanted & (counts > 0))  # a footer or a total is no station
        stations, found, far = place_series([self.series[at] for at in real], counts[real], self.sites)
        chosen = self._chosen(stations)
        station = np.full(len(self.series), -1, np.int32)
        station[real] = np.where(chosen, np.cumsum(chosen) - 1, -1)[found]
        stations = stations.take(chosen)
        rows = rows.take(self._of(station >= 0, rows))
        elsewhere = np.isin(np.arange(len(station)), real[far]) & (station >= 0)
        if elsewhere.any():
            log.warning(
                "%s: some rows of %s lie over %d km from the station's other rows, and are left out. "
                "Give each place its own ID, or settle the position with --stations.",
                *(self.name, listing(stations.ids[np.unique(station[elsewhere])]), SAME_PLACE_KM),
            )
            rows.drop(elsewhere[rows.series], "other_position")
        return rows, stations, station

    def _chosen(self, stations: Stations) -> Array:
        if self.only is None:
            return np.ones(len(stations), bool)
        wanted = list(self.only)
        listed = np.array([name or "" for name in self.sites.find(list(stations.ids))], object)
        chosen = select_stations(stations.ids, wanted) | np.isin(
            listed, list(filter(None, self.sites.find(wanted)))
        )
        absent = [name for name, at in zip(wanted, match_ids(wanted, stations.ids), strict=True) if at < 0]
        if chosen.any() and chosen.sum() < len(set(wanted)) and absent:
            log.warning("%s: no rows for %s (--only).", self.name, listing(absent))
        return chosen

    def _check_repeats(self, rows: Rows, step: np.timedelta64) -> None:
        """Refuse to average other stations, hours or quantities whose column wasn't recognised."""
        unnamed = [one.station == UNNAMED and not (one.position or one.instrument) for one in self.series]
        if any(unnamed):
            kept = rows.take(self._of(np.array(unnamed), rows) & (rows.reason == 0))
            if _values_per_key(self.stamps.instant[kept.stamp], kept.value) >= 1.5:
                raise InputError(
                    f"{self.name}: times come more than once with different values. Call the column of "
                    "stations 'station', and that of the time of day 'hour'."
                )
        if step == DAY:
            kept = rows.take(rows.reason == 0)
            if _values_per_key(self.stamps.day[kept.stamp] * len(self.series) + kept.series, kept.value) > 3:
                raise InputError(
                    f"{self.name}: stations have many values a day, but no column gives the time of day. "
                    "Call it 'hour'."
                )
        anonymous = np.array([one.anonymous for one in self.series], bool)
        if anonymous.any():
            fullest = np.argmax(np.bincount(rows.series, minlength=len(anonymous)) * anonymous)
            kept = rows.take((rows.series == fullest) & (rows.reason == 0))
            if len(kept.value) > _FEW_ROWS and _values_per_key(kept.stamp, kept.value) >= 1.5:
                raise InputError(
                    f"{self.name}: {self.series[fullest].station} has several values for each time. Call the "
                    "column that tells them apart 'parameter' or, to have them averaged, 'instrument'."
                )

    def _statistic(self, responds: Array) -> str | None:
        stated = {
            one.statistic for one, own in zip(self.series, responds, strict=True) if own and one.statistic
        }
        asked = self.request.statistic
        if len(stated) > 1:
            raise InputError(f"{self.name}: different daily statistics are mixed: {listing(sorted(stated))}.")
        if stated and asked and not asked.startswith(next(iter(stated)).partition("-")[0]):
            raise InputError(
                f"{self.name}: it holds the daily {stated.pop()}, but --obs-statistic is {asked}."
            )
        return asked or next(iter(stated), None)


@bundle
class _Lattice:
    """Where each row goes in a (steps, stations) array."""

    assembly: Assembly
    station: Array
    """For each series."""
    first_cell: Array
    """For each stamp that is used. `MAX_VALUES` keeps it within 32 bits."""
    shape: tuple[int, int]

    def lay_out(self, rows: Rows, name: str, assumed: str | None) -> tuple[Array, str | None]:
        series, units = self.assembly.series, None
        if (
            pollutant(name)
            or assumed
            or any(parse_units(one.units) for one in series if one.variable == name)
        ):
            rows, units = in_one_unit(rows, series, name, assumed, self.assembly.celsius, self.assembly.name)
        cell = look_up(self.first_cell, rows.stamp)
        cell += look_up(self.station, rows.series)
        size = self.shape[0] * self.shape[1]
        return average(rows, cell, self.assembly.stamps.instant, series, size, name, units).reshape(
            self.shape
        ), units


def _values_per_key(keys: Array, values: Array) -> float:
    return len(np.unique(keys + 1j * values)) / max(len(np.unique(keys)), 1)


def _tally(rows: Rows, station: Array, stations: int) -> dict[str, Array]:
    dropped = np.flatnonzero(rows.reason)
    reasons, where = rows.reason[dropped], station[rows.series[dropped]]
    return {
        REASONS[code]: np.bincount(where[reasons == code], minlength=stations) for code in np.unique(reasons)
    }
