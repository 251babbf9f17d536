"""Station tables, and where each station of the observations stands."""

import logging
import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np

from downscale.data.arrays import Array
from downscale.data.observations import Stations
from downscale.errors import InputError, listing
from downscale.readers.observations.columns import Columns
from downscale.readers.observations.dates import standard_offset
from downscale.readers.observations.identity import UNNAMED, check_id, clean, match_ids, station_key
from downscale.readers.observations.numbers import parse_position
from downscale.readers.observations.series import Series
from downscale.readers.observations.sources import Source, open_tables, source_name
from downscale.readers.observations.table import Table, group_rows

log = logging.getLogger(__name__)

SAME_PLACE_KM = 5
_NO_STATION = re.compile(r"\W*|(?:grand )?total\W*|sum|average", re.IGNORECASE)
type Position = tuple[float, float]


@dataclass
class Sites:
    """A station table, by ID."""

    positions: dict[str, Position | None] = field(default_factory=dict)
    offsets: dict[str, float] = field(default_factory=dict)
    aliases: dict[str, str | None] = field(default_factory=dict)
    """The ID behind each other name or code; None if it is shared."""
    points: dict[str, str] = field(default_factory=dict)
    """The ID behind the `station_key` of each sampling point."""

    def keys(self) -> frozenset[str]:
        """The `station_key` of every name that the table knows."""
        return frozenset(map(station_key, (*self.positions, *self.aliases)))

    def find(self, ids: list[str]) -> list[str | None]:
        """The table's own ID for each of `ids`."""
        own, other = list(self.positions), list(self.aliases)
        matches = zip(match_ids(ids, own), match_ids(ids, other), strict=True)
        return [
            own[at] if at >= 0 else self.aliases[other[alias]] if alias >= 0 else None
            for at, alias in matches
        ]

    def stations(self) -> Stations:
        """All of them, sorted by ID."""
        ids = sorted(self.positions)
        return _stations(
            ids, [self.positions[name] for name in ids], [self.offsets.get(name) for name in ids]
        )


def read_stations(source: Source) -> Stations:
    """Read a table of stations: ID, latitude, longitude and optionally `utc_offset`, or a network's own."""
    return read_sites(source).stations()


def read_sites(source: Source) -> Sites:
    """Read a table of stations, with the other names that it gives them."""
    sites, name = Sites(), source_name(source)
    with open_tables(source, name) as tables:
        for table in tables:
            if table.sample:
                add_sites(table, sites)
    if not sites.positions:
        raise InputError(f"{name}: no stations in it. Is it empty or still being written?")
    return sites


def add_sites(table: Table, sites: Sites) -> None:
    """Add the rows of a table. Networks repeat a station for each instrument."""
    columns = Columns(table, timed=False)
    single = columns.single
    station = columns.station or [at for at in (0,) if at not in single.values()]
    if not (station and "latitude" in single and "longitude" in single):
        raise InputError(
            f"{table.name}: a station table needs the columns station, latitude and longitude, "
            f"but this has {listing(table.header, 12)}."
        )
    zones = [single[role] for role in ("utc_offset", "zone") if role in single]
    aliases = [at for at in columns.all("station") if at not in station]
    points = columns.all("instrument")[:1] if columns.layout.sites_only else []
    used = sorted({*station, single["latitude"], single["longitude"], *zones, *aliases, *points})
    count = 0
    for batch in table.batches(used, []):
        first = np.sort(group_rows(list(batch.labels.values()), len(batch.lines))[1])
        rows = zip(*(map(clean, batch.labels[at].cells(first)) for at in used), strict=True)
        for line, cells in zip(batch.lines[first].tolist(), rows, strict=True):
            row = dict(zip(used, cells, strict=True))
            name = columns.layout.make_id([row[at] for at in station])
            texts = row[single["latitude"]], row[single["longitude"]]
            if _NO_STATION.fullmatch(name) or texts[0] == table.header[single["latitude"]]:
                continue
            check_id(name, f"{table.name}, line {line}")
            count += 1
            try:
                position = parse_position(*texts)
            except ValueError as error:
                table.fault("position", line, str(error))
                position = None
            known = sites.positions.get(name)
            if known and position and not _near(known, position) and not columns.layout.sites_only:
                raise InputError(
                    f"{table.name}, line {line}: {name} is at {position}, but earlier at {known}."
                )
            sites.positions[name] = known or position
            for offset in (standard_offset(row[at]) for at in zones):
                if offset is not None:
                    sites.offsets.setdefault(name, offset)
            for alias in filter(None, (row[at] for at in aliases)):
                sites.aliases[alias] = name if sites.aliases.get(alias, name) == name else None
            sites.points |= {station_key(row[at]): name for at in points if row[at].startswith("SP")}
    table.settle(count)
    for note in table.notes:
        log.warning("%s", note)


def place_series(series: list[Series], rows: Array, sites: Sites) -> tuple[Stations, Array, Array]:
    """Return the stations, each series' station, and which series lie far from their station.

    `rows` counts each series' rows. A station is where the station table says, else where most rows do.
    """
    names = _one_spelling(_names(series, sites), series, rows)
    ids = sorted(set(names))
    votes: dict[str, dict[Position, int]] = {name: {} for name in ids}
    offsets: dict[str, float] = {}
    for name, one, count in zip(names, series, rows.tolist(), strict=True):
        if one.position:
            votes[name][one.position] = votes[name].get(one.position, 0) + count
        if one.utc_offset is not None:
            offsets[name] = min(one.utc_offset, offsets.get(name, np.inf))  # summer time is the later
    own = {name: max(sorted(found), key=found.__getitem__) for name, found in votes.items() if found}
    listed = dict(zip(ids, sites.find(ids), strict=True))
    given = {name: sites.positions.get(listed[name] or "") for name in ids}
    far = [
        bool(one.position and not given[name] and not _near(one.position, own[name]))
        for name, one in zip(names, series, strict=True)
    ]
    stations = _stations(
        ids,
        [given[name] or own.get(name) for name in ids],
        [sites.offsets.get(listed[name] or "", offsets.get(name)) for name in ids],
    )
    number = {name: at for at, name in enumerate(ids)}
    return stations, np.array([number[name] for name in names], np.int32), np.array(far, bool)


def _names(series: list[Series], sites: Sites) -> list[str]:
    """Each series' station. Those without an ID go by their position, if there are several."""
    places = sorted({one.position for one in series if one.station == UNNAMED and one.position})
    scattered = any(not _near(place, places[0]) for place in places) or len(places) > 2
    only = next(iter(sites.positions)) if len(sites.positions) == 1 else UNNAMED
    names = []
    for one in series:
        name = sites.points.get(station_key(one.instrument), one.station) if sites.points else one.station
        if name == UNNAMED:
            name = "{}_{}".format(*one.position) if scattered and one.position else only
        names.append(name)
    return names


def _one_spelling(names: list[str], series: list[Series], rows: Array) -> list[str]:
    """`Nord` and `NORD` at one position are one station, spelt as most of its rows have it."""
    keys = [
        (unicodedata.normalize("NFKC", name).casefold().rstrip("."), one.position)
        for name, one in zip(names, series, strict=True)
    ]
    ranks = [
        (count, name.isascii(), -len(name), name) for name, count in zip(names, rows.tolist(), strict=True)
    ]
    usual = {keys[at]: names[at] for at in sorted(range(len(names)), key=ranks.__getitem__)}
    return [usual[key] for key in keys]


def _near(one: Position, other: Position) -> bool:
    if one == other:
        return True
    east = ((one[1] - other[1] + 180) % 360 - 180) * np.cos(np.radians(one[0]))
    return bool(111.2 * np.hypot(one[0] - other[0], east) <= SAME_PLACE_KM)


def _stations(ids: list[str], positions: list[Position | None], offsets: list[float | None]) -> Stations:
    degrees = np.array([position or (np.nan, np.nan) for position in positions], float).reshape(-1, 2)
    return Stations(
        np.array(ids, object), degrees[:, 0].copy(), degrees[:, 1].copy(), np.array(offsets, float)
    )
