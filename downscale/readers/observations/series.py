"""What a row measures, where and in which units: worked out once for each distinct set of labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.readers.observations.channels import Channel
from downscale.readers.observations.columns import Columns
from downscale.readers.observations.dates import standard_offset
from downscale.readers.observations.identity import UNNAMED, check_id, clean
from downscale.readers.observations.numbers import is_missing, parse_position
from downscale.readers.observations.request import Request
from downscale.readers.observations.table import Batch, Labels, group_rows

UNWANTED, NO_STATION = -1, -2
OTHER_BASIS = 99


class Series(NamedTuple):
    """What some rows have in common."""

    station: str
    instrument: str
    variable: str | None
    """What the rows supply, if they may be the response."""
    covariate: str | None
    anonymous: bool
    units: str | None
    """The canonical name, or the text if it is not a unit of concentration."""
    position: tuple[float, float] | None
    utc_offset: float | None
    statistic: str | None
    rank: int
    """Among one instrument's rows for a step, only those of the lowest rank count."""
    celsius: float


class Catalogue:
    """Numbers the series of many tables, and remembers which labels led to which."""

    def __init__(self) -> None:
        self.numbers: dict[Series, int] = {}
        self.known: dict[object, dict[tuple[str, ...], int]] = {}

    def number(self, series: Series) -> int:
        """The series' number, new if need be."""
        return self.numbers.setdefault(series, len(self.numbers))


class SeriesReader:
    """Gives the rows of one table their series."""

    def __init__(self, columns: Columns, request: Request, catalogue: Catalogue) -> None:
        self._columns, self._request, self._catalogue = columns, request, catalogue
        self._table, self._layout = columns.table, columns.layout
        roles = {role: columns.all(role) for role in ("instrument", "parameter", "basis")}
        roles["station"] = list(columns.station)
        for role in ("latitude", "longitude", "position", "utc_offset", "zone"):
            roles[role] = [columns.single[role]] if role in columns.single else []
        self._roles = roles
        self._shared = list(dict.fromkeys(at for found in roles.values() for at in found))
        local = columns.single.get("local_clock")
        self._clocks = [local, *columns.require_time().clock[:1]] if local is not None else []
        self.columns = [*self._shared, *self._clocks]
        self.parameters: set[str] = set()
        """The names of all that the table's rows measure, wanted or not."""

    def wanted_rows(self, batch: Batch) -> Array:
        """In a table where each row names its parameter, which rows are worth reading."""
        labels = [batch.labels[at] for at in self._roles["parameter"]]
        group, first = group_rows(labels, len(batch.lines))
        names = zip(*(column.cells(first) for column in labels), strict=True) if labels else [()] * len(first)
        return np.array([any(self._uses(cells)) for cells in names], bool)[group]

    def read(self, batch: Batch, channels: list[Channel]) -> list[Array]:
        """For each channel, each row's series, or UNWANTED or NO_STATION."""
        shared = [batch.labels[at] for at in self._shared] + [self._offsets(batch)]
        groups = group_rows(shared, len(batch.lines))
        numbers = []
        for channel in channels:
            labels, (group, first) = shared, groups
            if channel.unit_column is not None:
                labels = [*shared, batch.labels[channel.unit_column]]
                group, first = group_rows([Labels(group, [""] * len(first)), labels[-1]], len(group))
            known = self._catalogue.known.setdefault(
                (tuple(self._table.header), tuple(self._shared), channel), {}
            )
            rows = list(zip(*(column.cells(first) for column in labels), strict=True))
            found = list(map(known.get, rows))
            for at in [at for at, number in enumerate(found) if number is None]:
                found[at] = known[rows[at]] = self._number(rows[at], channel, int(batch.lines[first[at]]))
            numbers.append(np.array(found, np.int32).take(group))
        return numbers

    def _offsets(self, batch: Batch) -> Labels:
        """Each row's hours from UTC, where the table gives both clocks."""
        if len(self._clocks) < 2:
            return Labels(np.zeros(len(batch.lines), np.int32), [""])
        local, utc = (batch.labels[at] for at in self._clocks)
        group, first = group_rows([local, utc], len(batch.lines))
        texts = []
        for clocks in zip(local.cells(first), utc.cells(first), strict=True):
            ahead, behind = (re.match(r"\s*([0-9]{1,2}):", clock) for clock in clocks)
            texts.append(str((int(ahead[1]) - int(behind[1]) + 12) % 24 - 12) if ahead and behind else "")
        return Labels.of(texts)[group]

    def _uses(self, cells: Sequence[str]) -> tuple[str | None, str | None]:
        """The response and the covariate that a parameter, given by name or code or both, supplies."""
        names = [self._layout.codes.get(name, name) for cell in cells if (name := clean(cell))]
        names.sort(key=lambda name: (not pollutant(name), name.isdigit()))
        if not names:
            return None, None
        self.parameters.add(pollutant(names[0]) or names[0])
        variable = next(filter(None, map(self._request.response, names)), None)
        return variable, self._request.covariate(*names)

    def _number(self, row: tuple[str, ...], channel: Channel, line: int) -> int:
        by_column = dict(zip(self._shared, map(clean, row), strict=False))
        cells = {role: [by_column[at] for at in found] for role, found in self._roles.items()}
        variable, covariate = (
            self._uses(cells["parameter"]) if channel.by_row else (channel.variable, channel.covariate)
        )
        rank = self._rank(channel, variable, " ".join(cells["basis"]))
        if rank is None or not (variable or covariate):
            return UNWANTED
        position = self._position(cells, channel, line)
        station = self._layout.make_id(cells["station"]) if cells["station"] else channel.station or UNNAMED
        if not station:
            return NO_STATION
        check_id(station, f"{self._table.name}, line {line}")
        offsets = map(standard_offset, (*cells["utc_offset"], row[len(self._shared)], *cells["zone"]))
        series = Series(
            station,
            "\t".join(cells["instrument"]),
            variable,
            covariate,
            channel.anonymous,
            self._units(row[-1] if channel.unit_column is not None else "", channel),
            position,
            next((offset for offset in offsets if offset is not None), None),
            channel.statistic,
            rank,
            self._layout.celsius,
        )
        return self._catalogue.number(series)

    def _rank(self, channel: Channel, variable: str | None, basis: str) -> int | None:
        """How well a row's basis suits the channel's daily statistic; None if another statistic is wanted."""
        if channel.summary is None:
            return 0
        summaries = self._layout.summaries
        asked = [it.statistic for it in summaries if variable and it.statistic == self._request.statistic]
        usual = [it.statistic for it in summaries if variable and it.default_for == variable]
        if channel.statistic != (asked or usual or ["mean"])[0]:
            return None
        preference = enumerate(channel.summary.preference)
        return next((rank for rank, pattern in preference if re.match(pattern, basis.lower())), OTHER_BASIS)

    def _position(
        self, cells: dict[str, list[str]], channel: Channel, line: int
    ) -> tuple[float, float] | None:
        texts = [*cells["latitude"], *cells["longitude"]]
        if len(texts) < 2:
            pair = re.split(r",\s+|;|,|\s", cells["position"][0], maxsplit=1) if cells["position"] else []
            texts = pair if len(pair) == 2 else [channel.latitude, channel.longitude]
        try:
            return parse_position(*texts)
        except ValueError as error:
            self._table.fault("position", line, str(error), tolerated=1)
            return None

    def _units(self, cell: str, channel: Channel) -> str | None:
        text = clean(cell)
        if self._layout.status_has_unit:
            text = re.sub(r"^[A-Z]\b\s*|\s*\(.*", "", text)
        text = channel.unit if is_missing(text) else text
        return parse_units(text) or (None if is_missing(text) else text)
