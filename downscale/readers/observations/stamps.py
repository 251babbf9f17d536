"""From the times that a table writes to the UTC intervals that they mean."""

import re
from collections.abc import Iterable
from dataclasses import fields
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.errors import InputError
from downscale.readers.observations.channels import above_header
from downscale.readers.observations.columns import Columns
from downscale.readers.observations.dates import (
    DAY_SECONDS,
    NO_OFFSET,
    AmbiguousDateError,
    Moments,
    join_clock,
    parse_moments,
    parse_zone,
)
from downscale.readers.observations.request import Request
from downscale.readers.observations.table import Batch, group_rows, quoted

HOURLY, DAILY, MIDNIGHT, OTHER_DURATION, NO_SUCH_TIME, UNREADABLE = range(6)
"""Kinds of stamp. MIDNIGHT is an hour or a day: only the rows around it can tell."""

_HOUR = 3600
_ONCE_A_DAY_ROWS = 7
_DAY_WORDS = re.compile(r"day|daily|1 ?d(?:ay)?|24\W?h.*")
_HOUR_WORDS = re.compile(r"|hour|hourly|1\W?h(?:r|our)?|\d\d?\W?min.*")


@bundle
class Stamps:
    """The distinct times of some rows, each (stamps,)."""

    kind: Array
    instant: Array
    """Seconds since 1970 UTC of a moment within the hour that is meant."""
    day: Array
    """Days since 1970 of the date that is meant, if the row is a day's."""
    line: Array

    @classmethod
    def join(cls, parts: list[Stamps]) -> Stamps:
        """One after another."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


class StampReader:
    """Gathers a table's times as text. They are read together, since any one may settle day and month."""

    def __init__(self, columns: Columns, request: Request) -> None:
        self._table, self._layout, self._request = columns.table, columns.layout, request
        self._time = time = columns.require_time()
        self._duration = columns.single.get("duration")
        self._zone_column = None
        if time.zone in (None, "local") and not (request.timezone or self._layout.zone):
            by_offset = columns.single.get("utc_offset") if time.zone else None
            self._zone_column = columns.single.get("zone", by_offset)
        extras = (time.end, self._duration, self._zone_column)
        self.columns = [*time.date, *time.clock, *(at for at in extras if at is not None)]
        self._numbers: dict[str | tuple[str, ...], int] = {}
        """By the stamp's cells; by its cell, which is quicker to look up, where there is one column."""
        self._lines: list[Array] = []

    def add(self, batch: Batch) -> Array:
        """Return the number of each row's stamp."""
        labels, known = [batch.labels[at] for at in self.columns], self._numbers
        if len(labels) == 1 and labels[0].texts[-1] in known:  # as where stations follow one another
            numbers = self._look_up(labels[0].texts)
            if (numbers >= 0).all():
                return numbers.take(labels[0].codes)
        group, first = group_rows(labels, len(batch.lines))
        before = len(known)
        cells = [column.cells(first) for column in labels]
        rows = cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
        numbers = self._look_up(rows)
        for new in np.flatnonzero(numbers < 0).tolist():
            numbers[new] = known.setdefault(rows[new], len(known))
        lines = np.empty(len(known) - before, np.int64)
        lines[numbers[numbers >= before] - before] = batch.lines[first[numbers >= before]]
        self._lines.append(lines)
        return numbers.take(group)

    def _look_up(self, rows: Iterable[str | tuple[str, ...]]) -> Array:
        """The number of each stamp; -1 for a new one."""
        return np.fromiter(map(self._numbers.get, rows, repeat(-1)), np.int32)

    @cached_property
    def _cells(self) -> dict[int, list[str]]:
        """For each column, the text of each stamp, once all are gathered."""
        columns: Iterable[Any] = (
            [self._numbers] if len(self.columns) == 1 else zip(*self._numbers, strict=True)
        )
        return dict(zip(self.columns, map(list, columns), strict=True))

    def texts(self) -> list[str]:
        """Each stamp as one text."""
        parts = [self._cells[at] for at in self._time.date]
        texts = parts[0]
        if len(parts) == 3:
            texts = ["-".join(filter(None, map(_whole, date))) for date in zip(*parts, strict=True)]
        clocks = [self._cells[at] for at in self._time.clock]
        if len(clocks) == 2:
            clocks[0] = [f"{_whole(hour)}:{_whole(minute):0>2}" for hour, minute in zip(*clocks, strict=True)]
        return list(map(join_clock, texts, clocks[0], strict=True)) if clocks else texts

    def read(self, texts: list[str]) -> tuple[Stamps, dict[int, tuple[int, int]]]:
        """Return the stamps and, for those that a clock change repeats, their first and second instant."""
        lines = np.concatenate(self._lines)
        ends = self._cells[self._time.end] if self._time.end is not None else []
        both = self._moments(texts + ends, lines)
        starts = both.part(slice(len(texts)))
        kind = self._kinds(starts)
        back = int(not ends and self._marks_end(starts, kind))
        wall = starts.wall - back * starts.has_clock
        zones = self._zones(starts, kind, lines)
        earlier, later = _to_utc(starts, zones)
        day = wall // DAY_SECONDS
        if ends:
            kind, day = _by_length(starts, both.part(slice(len(texts), None)), zones, earlier, kind)
        elif self._layout.daily is None and self._duration is None:
            kind, day = self._once_a_day(starts, kind, day, texts)
        # An hour that ends as the clocks change may be labelled by the old clock or the new.
        first, second = (reading + 1 for reading in _to_utc(starts, zones, -1)) if back else (earlier, later)
        kind[(earlier > later) & (first > second) & (kind == HOURLY)] = NO_SUCH_TIME
        kind[~starts.readable] = UNREADABLE
        repeated = np.flatnonzero((first < later) & (kind != DAILY)).tolist()
        folds = {at: (int(first[at]) - back, int(later[at]) - back) for at in repeated}
        return Stamps(kind, earlier - back, day, lines), folds

    def _moments(self, texts: list[str], lines: Array) -> Moments:
        try:
            return parse_moments(texts, self._request.date_order, self._layout.date_order)
        except AmbiguousDateError as error:
            at = error.args[0]
            raise InputError(
                f"{self._table.name}, line {lines[at % len(lines)]}: can't tell day from month in "
                f"{quoted(texts[at])}. Write dates as 2024-03-31; or, if all are in one order, give "
                "--date-order dmy or mdy."
            ) from None

    def _kinds(self, starts: Moments) -> Array:
        daily = self._layout.daily
        if daily or (daily is None and not starts.has_clock.any()):
            kind = np.full(len(starts.wall), DAILY, np.int8)
        else:
            open_ = (starts.wall % DAY_SECONDS == 0) & (daily is None)
            kind = np.where(open_, MIDNIGHT, HOURLY).astype(np.int8)
        if self._duration is not None:
            words = self._cells[self._duration]
            meanings = {word: _duration_kind(word) for word in set(words)}
            stated = np.array([meanings[word] for word in words], np.int8)
            kind = np.where(stated == MIDNIGHT, kind, stated)
        return kind

    def _marks_end(self, starts: Moments, kind: Array) -> bool:
        titles = " ".join(cell for row in self._table.preamble for cell in row).lower()
        stated = "end" if self._time.marks_end or re.search(r"hour.end", titles) else self._layout.stamp
        if stated is None and self._request.stamp is None and starts.counts_to_24 and (kind == HOURLY).any():
            self._table.notes.append(
                f"{self._table.name}: its hours run to 24:00, so each is taken to mark its end. "
                "If they mark the start, give --obs-stamp start."
            )
            return True
        return (stated or self._request.stamp) == "end"

    def _zones(self, starts: Moments, kind: Array, lines: Array) -> list[tuple[tzinfo, Array]]:
        """The zones of the stamps that carry no offset, each with a mask of its stamps."""
        bare = starts.readable & (starts.offset == NO_OFFSET)
        label, layout = self._time.zone, self._layout
        titled = above_header(self._table, "zone", len(self._table.header))
        stated = (
            (label != "local" and label)
            or (layout.zone_is_firm and layout.zone)
            or (parse_zone(titled) and titled)
        )
        default = stated or self._request.timezone or layout.zone or ("" if label else "UTC")
        names = [default] if self._zone_column is None else self._cells[self._zone_column]
        zones = []
        for name in set(names):
            mask = bare if len(names) == 1 else bare & np.array([other == name for other in names])
            zone = parse_zone(name.strip() or default)
            if zone:
                zones.append((zone, mask))
            elif (mask & (kind == HOURLY)).any():
                found = (
                    f"the zone {quoted(name)} is unknown"
                    if name.strip()
                    else "times are local, in no named zone"
                )
                raise InputError(
                    f"{self._table.name}, line {lines[mask][0]}: {found}. Give --timezone, such as "
                    "Europe/Rome, or +01:00 for standard time all year."
                )
        return zones

    def _once_a_day(self, starts: Moments, kind: Array, day: Array, texts: list[str]) -> tuple[Array, Array]:
        """Rows a day apart but not at midnight may be days, stamped at noon or in another zone."""
        hourly = starts.readable & (kind == HOURLY)
        if not hourly.any() or self._layout.stamp or self._request.stamp:
            return kind, day
        walls = np.unique(starts.wall[starts.readable])
        if (
            len(walls) < 2
            or np.diff(walls).min() < 23 * _HOUR
            or len(set((walls % DAY_SECONDS).tolist())) > 2
        ):
            return kind, day
        zone = parse_zone(self._request.timezone or "UTC")
        assert zone is not None
        local = [
            wall if offset == NO_OFFSET or not self._request.timezone else _local(wall - offset, zone)
            for wall, offset in zip(starts.wall[hourly].tolist(), starts.offset[hourly].tolist(), strict=True)
        ]
        clocks = {wall % DAY_SECONDS for wall in local}
        at_noon = clocks == {12 * _HOUR} and self._request.expects_days
        if (
            clocks == {0}
            or at_noon
            or self._request.statistic
            or all(clock >= DAY_SECONDS - 60 for clock in clocks)
        ):
            day[hourly] = np.array(local) // DAY_SECONDS
            return np.full_like(kind, DAILY), day
        if len(walls) >= _ONCE_A_DAY_ROWS:
            raise InputError(
                f"{self._table.name}: there is one row a day, such as {quoted(texts[hourly.argmax()])}. If "
                "these are daily values, give --obs-statistic (and --timezone, if they mark local midnight); "
                "if they are single hours, give --obs-stamp start."
            )
        return kind, day


def _whole(text: str) -> str:
    return text.strip().removesuffix(".0")


def _local(instant: int, zone: tzinfo) -> int:
    utc = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=min(max(instant, -(2**34)), 2**36))
    return instant + int((utc.astimezone(zone).utcoffset() or timedelta()).total_seconds())


def _duration_kind(word: str) -> int:
    word = word.strip().lower()
    if _DAY_WORDS.fullmatch(word):
        return DAILY
    if _HOUR_WORDS.fullmatch(word):
        return HOURLY if word else MIDNIGHT
    return OTHER_DURATION


def _to_utc(moments: Moments, zones: list[tuple[tzinfo, Array]], shift: int = 0) -> tuple[Array, Array]:
    """Each moment by the clock before a change and by the one after. They differ only around the change."""
    wall = moments.wall + shift
    readings = np.tile(wall - np.where(moments.offset == NO_OFFSET, 0, moments.offset), (2, 1))
    for zone, mask in zones:
        mask = mask & (moments.offset == NO_OFFSET)
        if isinstance(zone, timezone):
            readings[:, mask] -= int(zone.utcoffset(None).total_seconds())
            continue
        walls, index = np.unique(np.clip(wall[mask], -(2**34), 2**36), return_inverse=True)
        clocks = walls.astype("datetime64[s]").tolist()
        for fold in (0, 1):
            offsets = [
                (zone.utcoffset(clock.replace(fold=fold)) or timedelta()).total_seconds() for clock in clocks
            ]
            readings[fold, mask] -= np.array(offsets, np.int64)[index]
    return readings[0], readings[1]


def _by_length(
    starts: Moments, ends: Moments, zones: list[tuple[tzinfo, Array]], instant: Array, kind: Array
) -> tuple[Array, Array]:
    """The kind and date of rows that state their end."""
    length = np.minimum(ends.wall - starts.wall, _to_utc(ends, zones)[0] - instant)
    whole_day = (abs(length - DAY_SECONDS) <= _HOUR) | (~starts.has_clock & ~ends.has_clock & (length == 0))
    stated = np.where(whole_day, DAILY, np.where(abs(length) <= _HOUR, HOURLY, OTHER_DURATION))
    noon = starts.wall + DAY_SECONDS // 2  # a day may be stamped in a neighbouring zone
    return np.where(ends.readable, stated, kind).astype(np.int8), noon // DAY_SECONDS
