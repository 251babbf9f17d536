"""What each network's files look like. A new network is one more entry in `LAYOUTS`.

Columns are named by their `key`: lower case, letters and digits only, without anything in brackets.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from downscale.readers.observations.identity import aqs_id, eea_id, plain_id

_ZONE_WORD = r"(?:utc|gmt|local|lst|lt|cet|est|pst)?"
_WHEN = (
    r"(?:date|time|datetime|dateandtime|timestamp"
    r"|datum|zeit|datumzeit|fecha|fechahora|data|dataora|dateheure)"
)
_PLACE = r"(?:station|site|location|monitor|stn|stazione|estacion|estacao|messstelle|stations)"
_START = r"(?:start|begin|beginn|from|von|(?:de)?debut|inizio|(?:de)?inicio)"
_END = r"(?:end|ending|to|ende|bis|(?:de)?fin|(?<=a)fine)"  # a bare "fine" may be particles

ROLES: Mapping[str, tuple[str, ...]] = {
    "station": (
        rf"{_PLACE}(?:id|code|no|nr|num|number)|(?:id|code|codice|codigo){_PLACE}|aqsid|aqscode|stid|eoi(?:code)?",
        r"station|stn|stazione|estacion|estacao|messstelle",
        r"code|codice|codigo",
        rf"{_PLACE}(?:name)?",
        r"id",
        r"name|nom|nome|nombre|naam|sensor(?:id)?",
    ),
    "instrument": (r"poc|sensors?id|instrument(?:id)?|samplingpoint(?:id)?",),
    "latitude": (rf"{_PLACE}?(?:latitude|lat)(?:deg|degrees|dd|n|wgs84)?|breite|latitud|latitudine",),
    "longitude": (
        rf"{_PLACE}?(?:longitude|long?|lng)(?:deg|degrees|dd|e|wgs84)?|lange|longitud|longitudine",
    ),
    "position": (r"coordinates|latlon",),
    "utc_offset": (r"(?:utc|gmt|tz)offset(?:hours)?",),
    "zone": (r"timezone|tz",),
    "time": (
        rf"{_ZONE_WORD}(?:valid|obs|observation|sample|measurement)?{_WHEN}{_ZONE_WORD}",
        r"utc|gmt|day|dt",
    ),
    "start": (rf"{_ZONE_WORD}{_WHEN}?{_START}{_WHEN}?{_ZONE_WORD}",),
    "end": (rf"{_ZONE_WORD}{_WHEN}?{_END}{_WHEN}?{_ZONE_WORD}",),
    "clock": (
        rf"(?:start)?(?:hour|hr|hh|uhrzeit|stunde|hora|ora|heure)(?:beginning|ending|end)?{_ZONE_WORD}",
    ),
    "year": (r"year|yyyy|yr",),
    "month": (r"month|mm|mo",),
    "day": (r"day|dd",),
    "minute": (r"minute",),
    "duration": (r"averagingtime|averagingperiod|aggtype|sampleduration",),
    "parameter": (
        r"(?:parameter|pollutant|species|variable|component|param)(?:name|code)?"
        r"|polluant|schadstoff|komponente|inquinante|contaminante|poluente|parametro",
    ),
    "value": (
        r"value|values|obs|observed|observation|conc|concentration|measurement|measured|obsvalue"
        r"|samplemeasurement|wert|messwert|valor|valore|valeur",
    ),
    "unit": (
        r"units?|unitsofmeasure|unitofmeasurement|uom|einheit|unite(?:demesure)?|unita(?:dimisura)?|unidad(?:e|es)?",
    ),
    "flag": (r"validity|valid|isvalid|validite|validita|valido|gultig",),
    "status": (r"flag|status|qc|qcflag|quality",),
}
"""For each role, the patterns of the columns that can play it, the likeliest first."""


@dataclass(frozen=True)
class Summary:
    """One daily statistic in a file that holds several."""

    statistic: str
    column: str
    preference: tuple[str, ...]
    """Patterns for the row's `basis`, the best first. Of a monitor's rows for a day, the best counts."""
    default_for: str | None = None
    """The pollutant that gets this statistic, rather than the mean, when none is asked for."""


@dataclass(frozen=True)
class Layout:
    """The conventions of one kind of file. What is left out is as in a plain table."""

    name: str
    signature: tuple[str, ...] = ()
    """Patterns of columns that such a file always has."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """Where a plain table could have the same header: the pattern of every cell in a role's columns."""
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Replaces entries of `ROLES`. Two more roles exist only here: `basis` and `local_clock`."""
    station_parts: tuple[str, ...] = ()
    """Columns that together make the ID."""
    make_id: Callable[[Sequence[str]], str] = plain_id
    zone: str | None = None
    zone_is_firm: bool = True
    """False where some producers depart from `zone`, so that the user may override it."""
    stamp: str | None = None
    date_order: str | None = None
    daily: bool | None = None
    celsius: float = 20.0
    invalid: str = r"-\d+(?:\.0)?|0(?:\.0)?|false|falsch|faux|falso|no?|non|nein|f|invalid"
    """Pattern of a `flag` that rejects its row."""
    rejection: str = "flagged_invalid"
    codes: Mapping[str, str] = field(default_factory=dict)
    """Pollutants that are given by number."""
    summaries: tuple[Summary, ...] = ()
    status_has_unit: bool = False
    sites_only: bool = False
    """A table of stations, not of measurements."""
    headerless: tuple[str, str] | None = None
    """For a file with no header: the pattern of a row, joined by `|`, and the header that it lacks."""


INVALID_STATUS = r"invalid|invld|bad|rejected|void|error|fault|fail(?:ed)?|calib(?:ration)?|maintenance"
"""Words that reject a row in any `status` column."""

_AQS_SITE = ("statecode", "countycode", "sitenum(?:ber)?")
_EEA_INVALID = r"-\d+(?:\.0)?"
_EEA_CODES = {"1": "so2", "5": "pm10", "7": "o3", "8": "no2", "9": "nox", "10": "co", "20": "c6h6"}
_EEA_CODES |= {"38": "no", "6001": "pm25", "6002": "pm1"}

PLAIN = Layout("table")

LAYOUTS = (
    Layout(
        "AQS hourly",
        (*_AQS_SITE, "dategmt", "timegmt", "samplemeasurement"),
        roles={
            "time": ("dategmt",),
            "clock": ("timegmt",),
            "local_clock": ("timelocal",),
            "value": ("samplemeasurement",),
        },
        station_parts=_AQS_SITE,
        make_id=aqs_id,
        zone="UTC",
        stamp="start",
        celsius=25,
    ),
    Layout(
        "AQS daily",
        (*_AQS_SITE, "datelocal", "arithmeticmean"),
        roles={
            "time": ("datelocal",),
            "duration": (),
            "basis": ("sampleduration", "pollutantstandard"),
            "flag": ("eventtype",),
        },
        station_parts=_AQS_SITE,
        make_id=aqs_id,
        daily=True,
        celsius=25,
        invalid=r".*excluded",  # the same day again, with smoke and the like taken out
        rejection="events_excluded",
        summaries=(
            Summary("mean", "arithmeticmean", ("24", "1 hour", "8-hr", r"\W*$")),
            Summary("max", "1stmaxvalue|firstmaxvalue", ("1 hour",)),
            Summary(
                "mda8-us", "1stmaxvalue|firstmaxvalue", ("8-hr.*2015", "8-hr", r"\W*$"), default_for="o3"
            ),
        ),
    ),
    Layout(
        "AQS sites",
        (*_AQS_SITE, "latitude", "landuse|firstyearofdata"),
        station_parts=_AQS_SITE,
        make_id=aqs_id,
        sites_only=True,
    ),
    Layout("AQS", _AQS_SITE, station_parts=_AQS_SITE, make_id=aqs_id, celsius=25),
    Layout(
        "AQS daily download",
        ("date", "siteid|aqssiteid", "poc", "daily(?:mean|max).*concentration"),
        roles={"station": ("siteid|aqssiteid",), "parameter": ()},
        make_id=aqs_id,
        date_order="mdy",
        daily=True,
        celsius=25,
    ),
    Layout(
        "AirNow hourly",
        ("aqsid", "validdate", "validtime"),
        roles={"time": ("validdate",), "clock": ("validtime",), "station": ("aqsid",), "status": ()},
        make_id=aqs_id,
        zone="UTC",
        stamp="start",
        date_order="mdy",
        daily=False,
        celsius=25,
        headerless=(
            r"\d\d?/\d\d?/\d{2,4}\|\d\d?:\d\d(?:\|[^|]*){3}\|[A-Z][^|]*(?:\|[^|]*){3}",
            "ValidDate,ValidTime,AQSID,SiteName,GMTOffset,Parameter,Unit,Value,Agency",
        ),
    ),
    Layout(
        "AirNow sites",
        ("aqsid", "fullaqsid", "latitude", "monitortype"),
        roles={"station": ("aqsid", "fullaqsid", "stationid"), "parameter": ()},
        make_id=aqs_id,
        sites_only=True,
    ),
    Layout("OpenAQ archive", ("locationid", "sensors?id", "datetime", "parameter", "value"), stamp="end"),
    Layout("OpenAQ explorer", ("locationid", "datetimeutc", "parameter", "value"), stamp="end"),
    Layout(
        "OpenAQ latest values",
        ("location", "coordinates", "pollutant", "sourcename", "lastupdated"),
        roles={"time": ("lastupdated",)},
        station_parts=("location", "coordinates"),  # a location's name may be that of its whole network
        stamp="end",
        daily=False,
    ),
    Layout(
        "EEA CSV",
        ("airqualitystationeoicode", "concentration", "datetimebegin"),
        roles={
            "station": ("airqualitystationeoicode",),
            "instrument": ("samplingpoint", "samplingprocess"),
            "parameter": ("airpollutant",),
        },
        zone="+01:00",
        zone_is_firm=False,
        invalid=_EEA_INVALID,
    ),
    Layout(
        "EEA up-to-date CSV",
        ("stationcode", "valuedatetimebegin", "valuenumeric"),
        roles={
            "instrument": ("samplingpointlocalid",),
            "latitude": ("samplingpointy",),
            "longitude": ("samplingpointx",),
            "utc_offset": ("networktimezone",),
            "start": ("valuedatetimebegin",),
            "end": ("valuedatetimeend",),
            "value": ("valuenumeric",),
            "unit": ("valueunit",),
            "flag": ("valuevalidity",),
        },
        invalid=_EEA_INVALID,
    ),
    Layout(
        "EEA Parquet",
        ("samplingpoint", "pollutant", "start", "value", "validity"),
        roles={"station": ("samplingpoint",)},
        make_id=eea_id,
        zone="+01:00",
        zone_is_firm=False,
        invalid=_EEA_INVALID,
        codes=_EEA_CODES,
    ),
    Layout(
        "EEA sites",
        ("airqualitystationeoicode", "latitude", "samplingpoint(?:id)?"),
        roles={"station": ("airqualitystationeoicode", "airqualitystationname")},
        sites_only=True,
    ),
    Layout(
        "UK-AIR",
        (
            "date",
            "status",
            r"ozone|nitr(?:ic|ogen).*|sulphurdioxide|carbonmonoxide|.*particulatematter",
        ),
        cells={"status": r"[VPNSR](?: .+)?|", "station": ""},
        zone="UTC",
        stamp="end",
        date_order="dmy",
        status_has_unit=True,
    ),
    Layout("openair", ("date", "ws", "wd")),
)


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """A column's name without case, accents, punctuation, markup or anything in brackets."""
    bare = re.sub(r"</?su[bp]>|\([^()]*\)|\[[^\[\]]*\]", "", name[:200])
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare).casefold()))


def find_columns(header: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The positions of the columns that match, in the order of the patterns."""
    return list(_find_columns(tuple(header), tuple(patterns)))


@lru_cache(maxsize=1024)
def _find_columns(header: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[int, ...]:
    keys = [key(name) for name in header]
    tests = [pattern.__eq__ if pattern.isalnum() else re.compile(pattern).fullmatch for pattern in patterns]
    found = [at for test in tests for at, name in enumerate(keys) if test(name)]
    return tuple(dict.fromkeys(found))


def recognise(header: Sequence[str], sample: Sequence[Sequence[str]]) -> Layout:
    """The first layout that the header and the first rows fit."""
    for layout in LAYOUTS:
        if all(find_columns(header, [pattern]) for pattern in layout.signature) and all(
            re.fullmatch(pattern, row[at].strip())
            for role, pattern in layout.cells.items()
            for at in find_columns(header, ROLES[role])
            for row in sample[:10]
        ):
            return layout
    return PLAIN
