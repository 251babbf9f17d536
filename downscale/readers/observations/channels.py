"""Which columns of a table hold measurements that are wanted, and of what."""

import re
from dataclasses import dataclass, replace

from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.errors import InputError, listing, suggest
from downscale.readers.observations.columns import Columns
from downscale.readers.observations.identity import clean, station_key
from downscale.readers.observations.layouts import ROLES, Summary, find_columns, key
from downscale.readers.observations.numbers import is_missing, is_number
from downscale.readers.observations.request import Request
from downscale.readers.observations.table import Table

_UNIT_IN_NAME = re.compile(
    r"(.*?)[\s_,]*(?:[(\[]([^()\[\]]*)[)\]]|(?<![a-z])(pp[mb]v?|[uµμm]g\W?_?m\W?[3³]))\s*", re.I
)
_ABOVE_HEADER = {
    "station": ROLES["station"][:4],
    "latitude": ROLES["latitude"],
    "longitude": ROLES["longitude"],
    "unit": ROLES["unit"],
    "zone": ROLES["zone"],
}


@dataclass(frozen=True)
class Channel:
    """A column of measurements."""

    column: int
    variable: str | None = None
    """What it supplies as the response. With `covariate`, None in a table where each row names its own."""
    covariate: str | None = None
    anonymous: bool = False
    """Nothing says what was measured, so it is whatever is wanted."""
    by_row: bool = False
    statistic: str | None = None
    summary: Summary | None = None
    unit_column: int | None = None
    status_column: int | None = None
    unit: str = ""
    station: str = ""
    latitude: str = ""
    longitude: str = ""


def find_channels(columns: Columns, request: Request) -> tuple[list[Channel], list[str]]:
    """Return the channels to read, and the names of the numeric columns that could have been asked for."""
    table, taken = columns.table, columns.taken()
    free = [
        at for at, name in enumerate(table.header) if at not in taken and key(name) and _is_numeric(table, at)
    ]
    responses = _responses(columns, request, free)
    channels = {channel.column: channel for channel in responses}
    for at in free:
        name = table.header[at]
        covariate = request.covariate(name, _split_unit(name)[0])
        if covariate and at not in channels:
            responses.append(Channel(at, covariate=covariate))
        elif covariate and not channels[at].anonymous:
            responses[responses.index(channels[at])] = replace(channels[at], covariate=covariate)
    found = [] if any(channel.by_row for channel in responses) else [table.header[at] for at in free]
    site = _site_in_name(table.name, request) if request.several_sites and not columns.station else ""
    return [_with_details(channel, columns, site) for channel in responses], found


def above_header(table: Table, role: str, column: int) -> str:
    """What the rows above the header give for a role: `Latitude,,56.47`, for this column and those after."""
    for row in table.preamble:
        label, colon, value = row[0].partition(":") if row else ("", "", "")
        if find_columns([label], _ABOVE_HEADER[role]):
            cells = [value if colon else "", *row[1 : max(column, 1) + 1]]
            return next((clean(cell) for cell in reversed(cells) if cell.strip()), "")
    return ""


def _responses(columns: Columns, request: Request, free: list[int]) -> list[Channel]:
    table, layout = columns.table, columns.layout
    header = table.header
    chosen = None if request.column is None else _named_column(table, request.column)
    value = columns.single.get("value") if chosen is None else chosen
    if layout.summaries and chosen is None:
        found = [(find_columns(header, [summary.column]), summary) for summary in layout.summaries]
        return [Channel(at[0], by_row=True, statistic=it.statistic, summary=it) for at, it in found if at]
    if value is not None and columns.all("parameter"):
        return [Channel(value, by_row=True)]
    if chosen is not None:
        common = pollutant(header[chosen])
        if common and request.variable and pollutant(request.variable) not in (None, common):
            raise InputError(
                f"{table.name}: the column '{header[chosen]}' holds {common}, not {request.target}."
            )
        return [Channel(chosen, common or request.target or header[chosen], anonymous=not common)]
    sites = [at for at in free if station_key(header[at]) in request.site_keys]
    named = [
        at for at in range(len(header)) if at in free or (pollutant(header[at]) and at not in columns.taken())
    ]
    pollutants = [at for at in named if pollutant(header[at])]
    if not columns.station and len(sites) > len(pollutants):
        return _station_columns(
            table, request, sites + [at for at in free if not request.covariate(header[at])]
        )
    if matching := _matching(
        table, request, pollutants if request.everything and pollutants else named, value
    ):
        return matching
    if value is not None:
        return [Channel(value, request.target or _split_unit(header[value])[0], anonymous=True)]
    others = [at for at in free if not request.covariate(header[at])]
    if pollutants or not others:
        return []
    if len(others) == 1 and not (request.variable or request.offered):
        return [Channel(others[0], header[others[0]], anonymous=True)]
    if columns.station or "latitude" in columns.single or request.covariates or len(others) == 1:
        return [Channel(at, header[at]) for at in others] if request.everything else []
    return _station_columns(table, request, others)


def _matching(table: Table, request: Request, candidates: list[int], value: int | None) -> list[Channel]:
    """The columns that may be the wanted variable, one for each variable and site."""
    groups: dict[tuple[str, str], list[int]] = {}
    for at in candidates:
        name = table.header[at]
        variable = request.response(name) or request.response(_split_unit(name)[0])
        if variable and at != value and (pollutant(name) or not request.everything):
            groups.setdefault((variable, _site_above(table, at)), []).append(at)
    channels = []
    for (variable, _), found in groups.items():
        for spelling in (request.variable, variable):
            found = [
                at for at in found if table.header[at].casefold() == (spelling or "").casefold()
            ] or found
        if len(found) > 1 and not request.everything:
            names = listing(f"'{table.header[at]}'" for at in found)
            raise InputError(f"{table.name}: {variable} may be in any of {names}. Choose with --obs-column.")
        channels += [Channel(at, variable if len(found) == 1 else table.header[at]) for at in found]
    return channels


def _station_columns(table: Table, request: Request, found: list[int]) -> list[Channel]:
    hours = [re.fullmatch(r"(?:h|hr|hour)?0?(\d\d?)(?:00)*", key(table.header[at])) for at in found]
    if len(found) >= 24 and not request.site_keys and sum(map(bool, hours)) == 24:
        raise InputError(
            f"{table.name}: there seems to be a column for each hour of the day. Give each hour a row of its "
            "own; or, if the columns are stations, list them in --stations."
        )
    return [
        Channel(
            at, request.target or "value", anonymous=True, station=clean(_split_unit(table.header[at])[0])
        )
        for at in dict.fromkeys(found)
    ]


def _named_column(table: Table, name: str) -> int:
    for simplify in (str.strip, lambda text: text.strip().casefold(), key):
        for at, label in enumerate(table.header):
            if simplify(label) == simplify(name):
                return at
    raise InputError(
        f"{table.name}: no column '{name}' (--obs-column). {suggest(name, filter(None, table.header))}"
    )


def _is_numeric(table: Table, at: int) -> bool:
    cells = [cell for cell in table.column(at)[:20] if not is_missing(cell)]
    return not cells or any(map(is_number, cells))


def _split_unit(name: str) -> tuple[str, str]:
    """`O3 (ppb)` and `o3_ppb` as name and unit."""
    match = _UNIT_IN_NAME.fullmatch(name[:200])
    return (match[1], match[2] or match[3]) if match and parse_units(match[2] or match[3]) else (name, "")


def _site_above(table: Table, at: int) -> str:
    """The site that heads this column. UK-AIR's yearly files give it in a row with no label."""
    last = table.preamble[-1] if table.preamble else []
    unlabelled = [cell for cell in last[: at + 1] if cell.strip()] if last[:2] == ["", ""] else []
    from_uk_air = any("uk-air" in cell.lower() for row in table.preamble[:1] for cell in row)
    return above_header(table, "station", at) or (clean(unlabelled[-1]) if unlabelled and from_uk_air else "")


def _site_in_name(name: str, request: Request) -> str:
    """The station of the station table that a file, archive member or sheet is named after."""
    last = re.split(r"[/\\]| \(", name)[-1].removesuffix(")")
    stem = last.partition(".")[0]
    words = [word for word in re.split(r"[\s_-]+", stem) if not (word.isdigit() and len(word) < 5)]
    for candidates in ([stem], words):  # a short number within a name is more likely a year or month
        known = {word for word in candidates if station_key(word) in request.site_keys}
        if len(known) == 1:
            return known.pop()
    return ""


def _statistic(name: str, unit: str, american: bool) -> str | None:
    """The daily rule that a column's name gives."""
    name = name.lower()
    if "mda8" in name or ("max" in name and re.search(r"8\W?h", name)):
        return "mda8-us" if american or parse_units(unit) != "ug m-3" else "mda8-eu"
    if re.search(r"(?<![a-z])max", name):
        return "max"
    return "mean" if "daily mean" in name else None


def _with_details(channel: Channel, columns: Columns, site: str) -> Channel:
    """Add the unit, status and site that belong to the channel's column."""
    table, at = columns.table, channel.column
    name = table.header[at]
    unit = _split_unit(name)[1] or (table.units[at] if table.units else "") or above_header(table, "unit", at)
    status = _companion(columns, channel, "status")
    unit_column = _companion(columns, channel, "unit")
    if unit_column is None and columns.layout.status_has_unit:
        unit_column = status
    return replace(
        channel,
        statistic=channel.statistic or _statistic(name, unit, columns.layout.celsius == 25),
        unit_column=unit_column,
        status_column=status,
        unit=unit.strip(" ()[]"),
        station=channel.station or _site_above(table, at) or site,
        latitude=above_header(table, "latitude", at),
        longitude=above_header(table, "longitude", at),
    )


def _companion(columns: Columns, channel: Channel, role: str) -> int | None:
    """A channel's own unit or status column (`OZONE_Unit`, or the next of several), else the table's."""
    header, at = columns.table.header, channel.column
    if channel.station:
        return columns.single.get(role)
    own = find_columns(header, [f"{re.escape(key(header[at]))}(?:{ROLES[role][0]})"])
    shared = columns.all(role)
    if own:
        return own[0]
    if len(shared) > 1 and not channel.by_row:
        following = [at + 1, at + 2] if at + 1 in columns.taken() else []
        return next((near for near in following if near in shared), None)
    return shared[0] if shared and (channel.variable or channel.by_row) else None
