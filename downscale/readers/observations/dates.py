"""Dates, clock times and zones as they are written."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.readers.observations.numbers import leading_minus

NO_OFFSET = -(2**31)
DAY_SECONDS = 86400

_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25569
_MONTHS = "january february march april may june july august september october november december"
_ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **{"cet": 1, "mez": 1, "bst": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}

_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+]?)(\d\d?)(?::?([0-5]\d)|[.,](\d+))?", re.ASCII)
_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00)?$")
_DAY_FRACTION = re.compile(r"0[.,](?:[27]?5|\d{3,})", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?", re.ASCII)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"(?P<a>\d{1,4})(?P<mark>[-/.]) ?(?P<b>\d\d?)(?P=mark) ?(?P<c>\d{4}|\d\d?)\.?"
    r"|(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>[a-z]{3,9})[-/., ]*(?P<year>\d{4}|\d\d)"
    r"|(?P<month2>[a-z]{3,9})[-/. ]+(?P<day2>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?P<year2>\d{4})"
    r"|(?P<packed>(?:19|2\d)\d{6}))(?:(?(packed)[t_ ]?|(?:,? |[t_:]| at ))(?P<rest>.+))?",
    re.ASCII,
)
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.h]?([0-5]\d)(?:[:.]?([0-5]\d(?:[.,]\d+)?))?|h)? ?(?:([ap])\.?m\.?)?"
    r" ?([-+]\d[\d:]*|[a-z].*)?",
    re.ASCII,
)


class AmbiguousDateError(ValueError):
    """The order of day and month can't be told. The argument is the index of such a date."""


class _Written(NamedTuple):
    year: int
    month: int
    day: int
    seconds: int | None
    offset: int
    order: str = ""
    """For a date that ends in its year, the mark between its parts. `day` is then merely the first part."""


@bundle
class Moments:
    """What a list of texts say, each (texts,)."""

    readable: Array
    wall: Array
    """Seconds since 1970 on the writer's clock."""
    offset: Array
    """Seconds ahead of UTC, or NO_OFFSET."""
    has_clock: Array
    counts_to_24: bool = False
    """Midnight is written 24:00 and never 00:00, as those who label an hour by its end do."""

    def part(self, at: slice) -> Moments:
        """Those of some of the texts."""
        return Moments(
            self.readable[at], self.wall[at], self.offset[at], self.has_clock[at], self.counts_to_24
        )


@lru_cache(maxsize=1024)
def parse_offset(text: str) -> int | None:
    """Seconds ahead of UTC for `+01:00`, `UTC-5`, `-3.5` or `CET`; None for anything else."""
    text = text.strip().lower().replace("−", "-")
    if text in _ZONE_HOURS:
        return _ZONE_HOURS[text] * 3600
    match = _OFFSET.fullmatch(text)
    if not match:
        return None
    hours = int(match[2]) + int(match[3] or 0) / 60 + float(f"0.{match[4] or 0}")
    return round(hours * (-3600 if match[1] == "-" else 3600)) if hours <= 14 else None


@lru_cache(maxsize=1024)
def parse_zone(text: str) -> tzinfo | None:
    """An IANA zone or a fixed offset; None for anything else. `CET` is fixed, as networks use it."""
    offset = parse_offset(text)
    if offset is not None or not text.strip():
        return None if offset is None else timezone(timedelta(seconds=offset))
    from zoneinfo import ZoneInfo

    name = _zone_names().get(text.strip().lower().replace(" ", "_"))
    return ZoneInfo(name) if name else None


@lru_cache(maxsize=1)
def _zone_names() -> dict[str, str]:
    from importlib.resources import files

    return {name.lower(): name for name in files("tzdata").joinpath("zones").read_text("ascii").split()}


@lru_cache(maxsize=1024)
def standard_offset(text: str) -> float | None:
    """Hours from UTC to standard time, from an offset, a zone or a web address that ends in one."""
    zone = parse_zone(text.rpartition("/")[2] if text.startswith("http") else leading_minus(text))
    if zone is None:
        return None
    return min(zone.utcoffset(datetime(2025, month, 15)) or timedelta() for month in (1, 7)) / timedelta(
        hours=1
    )


def is_date(text: str) -> bool:
    """Whether a cell is written like a date. A bare number never is."""
    return not text.strip().replace(".", "", 1).isdigit() and _written(text) is not None


def clock_seconds(text: str) -> int | None:
    """The time of day in a cell that holds a date; None if it has none, or is no date."""
    written = _written(text)
    return written.seconds if written else None


def join_clock(day: str, clock: str) -> str:
    """One text from a date and a time of day, which may be an hour, HHMM or a fraction of a day."""
    day, clock = _MIDNIGHT.sub("", day.strip()), clock.strip().strip("'")
    if day.isdigit() and len(day) == 5 and (counted := _counted(day)):
        day = f"{counted.year}-{counted.month:02}-{counted.day:02}"
    if _DAY_FRACTION.fullmatch(clock):
        minutes = round(float(clock.replace(",", ".")) * 1440)
        clock = f"{minutes // 60:02}:{minutes % 60:02}"
    clock = clock.removesuffix(".0")
    return (
        f"{day} {clock.zfill(4) if len(clock) == 3 and clock.isdigit() else clock or '?'}" if day else clock
    )


def parse_moments(texts: list[str], order: str | None, usual: str | None) -> Moments:
    """Read the times of one table. `order` (`dmy`, `mdy`) settles dates that are valid either way.

    Without it the network's `usual` order does, unless that scatters dates which the other keeps together.
    """
    if uniform := _uniform_iso(texts):
        return uniform
    written = [_written(text) for text in texts]
    month_first = _month_first(written, order, usual)
    rows = np.zeros((len(texts), 4), np.int64)
    for index, moment in enumerate(written):
        if moment and (days := _days(moment, month_first)) is not None:
            rows[index] = (
                1,
                days * DAY_SECONDS + (moment.seconds or 0),
                moment.offset,
                moment.seconds is not None,
            )
    clocks = {moment.seconds for moment in written if moment}
    readable, wall, offset, has_clock = rows.T
    return Moments(readable > 0, wall, offset, has_clock > 0, DAY_SECONDS in clocks and 0 not in clocks)


def _uniform_iso(texts: list[str]) -> Moments | None:
    """The common case, at numpy's speed: ISO 8601 of one length throughout."""
    match = _ISO.match(texts[0]) if texts else None
    if not match or len(set(map(len, texts))) > 1:
        return None
    end = match.end()
    suffixes = [text[end:] for text in texts]
    offsets = {suffix: parse_offset(suffix) if suffix else NO_OFFSET for suffix in set(suffixes)}
    heads = [text[:end] for text in texts]
    shape = set("\n".join(heads).translate(str.maketrans("123456789T", "000000000 ")).split("\n"))
    if None in offsets.values() or len(shape) > 1 or (end == 10 and any(offsets)):
        return None
    try:
        wall = np.array(heads, "datetime64[s]").astype(np.int64)
    except ValueError:
        return None
    if wall.min() < (2 - _EPOCH) * DAY_SECONDS:
        return None
    offset = np.array([offsets[suffix] for suffix in suffixes], np.int64)
    return Moments(np.ones(len(texts), bool), wall, offset, np.full(len(texts), end > 10))


@lru_cache(maxsize=2**15)
def _written(text: str) -> _Written | None:
    text = " ".join(unicodedata.normalize("NFKC", text[:80]).strip(" \"'\0").lower().split())
    match = _DATE.fullmatch(text)
    if not match or (match["packed"] and not "0101" <= match["packed"][4:] <= "1231"):
        return _counted(text)
    clock = _clock(match["rest"]) if match["rest"] else (None, NO_OFFSET)
    if clock is None:
        return None
    if packed := match["packed"]:
        return _Written(int(packed[:4]), int(packed[4:6]), int(packed[6:]), *clock)
    if match["a"] and len(match["a"]) == 4:
        return _Written(int(match["a"]), int(match["b"]), int(match["c"]), *clock)
    if match["a"]:
        order = match["mark"] + ("yy" if len(match["c"]) < 4 else "")
        return _Written(_year(match["c"]), int(match["b"]), int(match["a"]), *clock, order)
    name = match["month"] or match["month2"]
    month = next((number for number, full in enumerate(_MONTHS.split(), 1) if full.startswith(name)), None)
    year, day = match["year"] or match["year2"], match["day"] or match["day2"]
    return _Written(_year(year), month, int(day), *clock) if month else None


def _year(text: str) -> int:
    year = int(text)
    return year if len(text) == 4 else year + (1900 if year >= 69 else 2000)


def _clock(text: str) -> tuple[int | None, int] | None:
    if text in _ZONE_HOURS:
        return None, NO_OFFSET
    match = _CLOCK.fullmatch(text)
    if not match:
        return None
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + (12 if match[4] == "p" else 0)
    seconds = hour * 3600 + int(match[2] or 0) * 60 + round(float((match[3] or "0").replace(",", ".")))
    offset = parse_offset(match[5]) if match[5] else NO_OFFSET
    return None if offset is None or seconds > DAY_SECONDS else (seconds, offset)


def _counted(text: str) -> _Written | None:
    """A spreadsheet's day number, or seconds or milliseconds since 1970."""
    if not re.fullmatch(r"\d{5,13}(?:[.,]\d+)?", text, re.ASCII):
        return None
    number = float(text.replace(",", "."))
    if 25000 < number < 75000:
        seconds, offset = round((number - _SPREADSHEET_EPOCH) * 1440) * 60, NO_OFFSET
    elif 3e8 < number < 4e9 or 3e11 < number < 4e12:
        seconds, offset = round(number if number < 4e9 else number / 1000), 0
    else:
        return None
    moment = datetime.fromtimestamp(seconds - seconds % DAY_SECONDS, UTC)
    clock = seconds % DAY_SECONDS if offset == 0 or not text.isdigit() else None
    return _Written(moment.year, moment.month, moment.day, clock, offset)


def _days(moment: _Written, month_first: bool) -> int | None:
    month, day = (moment.day, moment.month) if moment.order and month_first else (moment.month, moment.day)
    try:
        return date(moment.year, month, day).toordinal() - _EPOCH
    except ValueError:
        return None


def _month_first(written: list[_Written | None], order: str | None, usual: str | None) -> bool:
    """Settle the order of day and month for the whole table, from the dates that allow only one."""
    dates = {index: moment for index, moment in enumerate(written) if moment and moment.order}
    day_first = [index for index, moment in dates.items() if moment.day > 12 >= moment.month]
    month_first = [index for index, moment in dates.items() if moment.month > 12 >= moment.day]
    if day_first and month_first:
        raise AmbiguousDateError(min(day_first, month_first, key=len)[0])
    if dates and not order and not month_first and _could_lead_with_year(list(dates.values())):
        raise AmbiguousDateError(next(iter(dates)))
    if day_first or month_first:
        return bool(month_first)
    doubtful = [
        index for index, moment in dates.items() if moment.day != moment.month and moment.order[0] != "."
    ]
    if doubtful and not order:
        firsts, seconds = (
            len({getattr(moment, part) for moment in dates.values()}) for part in ("day", "month")
        )
        days, months = (seconds, firsts) if usual == "mdy" else (firsts, seconds)
        if not usual or months > days:
            raise AmbiguousDateError(doubtful[0])
    return (order or (usual if doubtful else None)) == "mdy"


def _could_lead_with_year(dates: list[_Written]) -> bool:
    """Whether 24/03/01, 24/03/02, ... are more likely days of one month than years."""
    short = [moment for moment in dates if moment.order.endswith("yy")]
    return len({moment.year for moment in short}) > len({moment.day for moment in short})
