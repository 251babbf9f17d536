"""Which column of a table plays which role, apart from the measurements themselves."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.errors import InputError, listing
from downscale.readers.observations.dates import clock_seconds, is_date, parse_offset
from downscale.readers.observations.identity import station_key
from downscale.readers.observations.layouts import PLAIN, ROLES, Layout, find_columns, key, recognise
from downscale.readers.observations.numbers import is_missing, is_number
from downscale.readers.observations.table import Table

_SINGLE_ROLES = (
    *("latitude", "longitude", "position", "utc_offset", "zone", "local_clock"),
    *("duration", "value", "unit", "flag", "status"),
)
_CLOCK_CELL = re.compile(r"'?\d{1,4}(?:[:.,h]\d+)*(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+][\d:]+))?", re.IGNORECASE)


@dataclass(frozen=True)
class TimeColumns:
    """Where a row's time is, and what the header says of it."""

    date: tuple[int, ...]
    """One column, or year, month and day."""
    clock: tuple[int, ...]
    """None, one, or hour and minute."""
    end: int | None
    zone: str | None
    """An offset, or `local`."""
    marks_end: bool


class Columns:
    """The roles of a table's columns, under the layout that its header shows."""

    def __init__(self, table: Table, timed: bool = True, site_keys: Collection[str] = ()) -> None:
        self.table = table
        self.layout: Layout = recognise(table.header, table.sample)
        self._by_content = _roles_by_content(table, site_keys) if timed and self.layout is PLAIN else {}
        self.single = {role: found[0] for role in _SINGLE_ROLES if (found := self.all(role))}
        self.time = self._time() if timed and not self.layout.sites_only else None
        self.station = self._station()

    def all(self, role: str) -> list[int]:
        """The columns whose names fit a role, the likeliest first; else one whose cells do."""
        named = find_columns(self.table.header, self.layout.roles.get(role, ROLES.get(role, ())))
        return named or self._by_content.get(role, [])

    def taken(self) -> set[int]:
        """The columns that say where, when or how something was measured."""
        roles = ("station", "instrument", "parameter", "time", "start", "end", "unit", "flag", "status")
        taken = {at for role in roles for at in self.all(role)} | set(self.station)
        taken |= {at for role, at in self.single.items() if role != "value"}
        return taken | ({*self.time.date, *self.time.clock} if self.time else set())

    def require_time(self) -> TimeColumns:
        """The time columns, without which the table holds no observations."""
        if self.time is None:
            advice = "A table of stations goes with --stations." if "latitude" in self.single else ""
            raise InputError(
                f"{self.table.name}: no column of times among {listing(self.table.header, 12)}. "
                f"Call it 'time', and write times like 2024-07-01T13:00. {advice}".strip()
            )
        return self.time

    def _station(self) -> tuple[int, ...]:
        if self.layout.station_parts:
            return tuple(find_columns(self.table.header, self.layout.station_parts))
        found = [at for at in self.all("station") if not self._counts_rows(at)]
        return tuple(([at for at in found if self.table.column(at)] or found)[:1])

    def _counts_rows(self, at: int) -> bool:
        """An `id` that differs on every row, as the time does, is the row's and not a station's."""
        cells = self.table.column(at)
        if key(self.table.header[at]) != "id" or self.time is None or len(cells) < 3:
            return False
        times = {tuple(row[at] for at in (*self.time.date, *self.time.clock)) for row in self.table.sample}
        return len(set(cells)) == len(cells) and len(times) > len(cells) / 2

    def _time(self) -> TimeColumns | None:
        header = self.table.header
        rank = {"UTC": 0, None: 1}
        starts = self.all("start")
        named = sorted([*self.all("time"), *starts], key=lambda at: rank.get(_zone_label(header[at]), 2))
        ends = [at for at in self.all("end") if self._holds_dates(at)]
        dates = [at for at in named if self._holds_dates(at)]
        clocks = [at for at in (*named, *self.all("clock"), *self.all("end")) if self._holds_clocks(at)]
        if self.layout.roles.get("clock"):
            clocks = self.all("clock")
        timed = [at for at in dates if any(map(clock_seconds, self.table.column(at)))]
        parts = [found[0] for role in ("year", "month", "day") if (found := self.all(role))]
        date: tuple[int, ...]
        if timed:
            date, clocks = (timed[0],), []
        elif dates:
            with_clock = [
                at for at in dates if any(clock_seconds(cell) == 0 for cell in self.table.column(at))
            ]
            date = ((with_clock or dates)[0],)
        elif len(parts) == 3:
            date = tuple(parts)
        else:
            unnamed = [at for at in range(min(len(header), 2)) if self._holds_dates(at, strictly=True)]
            unread = [at for at in named if at not in clocks or "date" in key(header[at])]
            date = tuple((ends or unnamed or unread or named)[:1])
        if not date:
            return None
        clock = tuple(at for at in clocks if at not in date)[:1]
        clock += tuple(self.all("minute")[:1]) if clock else ()
        names = " ".join(header[at] for at in (*date, *clock))
        marks_end = date[0] in ends or bool(re.search(r"(?<![a-z])end|hourend", names, re.IGNORECASE))
        own_end = date[0] in starts or not starts  # else the two give the station's years of service
        end = next((at for at in ends if at not in date and own_end), None)
        return TimeColumns(date, clock, None if clock else end, _zone_label(names), marks_end)

    def _holds_dates(self, at: int, strictly: bool = False) -> bool:
        cells = self.table.column(at)[:5]
        if not self.table.sample and not strictly:
            return True
        return any(
            is_date(cell) or (not strictly and re.fullmatch(r"\d{5,}[.,]?\d*", cell)) for cell in cells
        )

    def _holds_clocks(self, at: int) -> bool:
        """Generous, so that a clock that can't be read is refused rather than passed over."""
        cells = self.table.column(at)[:5]
        is_day = self._holds_dates(at) or key(self.table.header[at]) == "day"
        return not is_day and any(_CLOCK_CELL.match(cell) for cell in cells)


def _roles_by_content(table: Table, site_keys: Collection[str]) -> dict[str, list[int]]:
    """Columns of pollutants, units or known stations under a heading that is not a usual one."""
    named = find_columns(table.header, [pattern for patterns in ROLES.values() for pattern in patterns])
    pollutants = sum(bool(pollutant(name)) for name in table.header)
    roles: dict[str, list[int]] = {}
    for at in (at for at in range(len(table.header)) if at not in named):
        cells = table.column(at)
        if not cells or is_number(cells[0]):
            continue
        words = {cell for cell in cells if not is_number(cell) and not is_missing(cell)}
        # NO and CO are also Norway, Colorado and "no".
        if not pollutants and {pollutant(word) for word in words} - {None, "no", "co"}:
            roles.setdefault("parameter", [at])
        elif pollutants < 2 and any(map(parse_units, words)):
            roles.setdefault("unit", [at])
        elif any(station_key(word) in site_keys for word in words):
            roles.setdefault("station", [at])
    return roles


def _zone_label(name: str) -> str | None:
    """The zone that a time column's name gives: `time_utc`, `Time (UTC+1)`, `Date Local`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    for word in re.findall(r"[a-z]+(?: ?[-+]\d[\d:]*)?", words):
        if word in ("local", "lst", "lt", "localtime", "datelocal", "datetimelocal"):
            return "local"
        word = word.removeprefix("date").removeprefix("time")
        if len(word) > 2 and word[0].isalpha() and (offset := parse_offset(word)) is not None:
            return word if offset else "UTC"
    return None
