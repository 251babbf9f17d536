"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from downscale.data.arrays import Array
from downscale.readers.observations.table import quoted

MISSING = (
    "",
    "NA",
    "N/A",
    "#N/A",
    "NaN",
    "null",
    "None",
    "No data",
    "NoData",
    "nd",
    "n.d.",
    "n.a.",
    "missing",
)
_MISSING = {word.lower() for word in MISSING} | {
    "-",
    "--",
    "---",
    ".",
    "?",
    "*",
    "–",
    "—",
    "<na>",
    "nat",
    "\\n",
}

_SENTINELS = np.array([-99, -99.9, -99.99, -999, -999.9, -999.99, -9900, -9999, -9999.9, -9999.99, -99999])
_HIGH_SENTINELS = np.array([9999, 9999.9, 9999.99, 99999, 999999])

_PLAIN = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
"""1.234 and 1,234: about one, or over a thousand."""
_ANGLE = re.compile(
    r"([-+]?[\d.,]+)(?: ?[°º](?: ?([\d.,]+) ?['\u2032](?: ?([\d.,]+) ?\S??\S??)?)?)? ?([nsew])?"
)


class AmbiguousNumberError(ValueError):
    """Nothing tells a decimal mark from a thousands separator. The argument is the cell."""


def _tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").replace("\u2019", "'")
    return text.strip(' \t\r\n\0"').lower()


def is_missing(text: str) -> bool:
    """Whether a cell says that there is no value."""
    return _tidy(text) in _MISSING


def is_number(text: str) -> bool:
    """Whether a cell holds a number in any notation."""
    text = _tidy(text)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells show beyond doubt; None if they show neither, or both."""
    marks = set()
    for text in map(_tidy, cells):
        if not _EITHER.fullmatch(text) and is_number(text):
            marks |= {mark for mark in re.findall("[.,]", text)[-1:] if text.count(mark) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(cells: list[str], table_mark: str | None) -> tuple[Array, Array]:
    """Return the value of each of a column's distinct cells, and which are neither numbers nor blanks."""
    texts = [_tidy(cell) for cell in cells]
    doubtful = next(filter(None, map(_EITHER.fullmatch, texts)), None)
    mark = (decimal_mark(texts) or table_mark or _unproven_mark(texts, doubtful)) if doubtful else "."
    values = np.array([_number(text, mark) for text in texts], float)
    unreadable = np.isnan(values)
    unreadable[unreadable] = [texts[index] not in _MISSING for index in np.flatnonzero(unreadable)]
    return values, unreadable


def _unproven_mark(texts: list[str], doubtful: re.Match[str]) -> str:
    """Take the mark as decimal, unless whole numbers beside it suggest that it groups thousands."""
    if any(text.isdigit() for text in texts):
        raise AmbiguousNumberError(doubtful[0])
    return doubtful[1]


def _number(text: str, mark: str) -> float:
    grouped = _GROUPED.fullmatch(text)
    if grouped and not (grouped[1] == mark and _EITHER.fullmatch(text)):
        return float(text.replace(grouped[1], "").replace(",", "."))
    if _PLAIN.fullmatch(text) or text in ("inf", "-inf", "infinity", "-infinity"):
        return float(text.replace(",", "."))
    return math.nan


def is_sentinel(values: Array, *, high: bool) -> Array:
    """Which values are codes for "no value". `high` includes 9999 and its kin."""
    suspect = (values <= -99) | (values >= 9999)
    if not suspect.any():
        return suspect
    found = values[suspect]
    codes = np.concatenate([_SENTINELS, _HIGH_SENTINELS]) if high else _SENTINELS
    suspect[suspect] = (np.abs(found) > 1e19) | np.isin(np.round(np.clip(found, -1e9, 1e9), 2), codes)
    return suspect


def parse_position(latitude: str, longitude: str) -> tuple[float, float] | None:
    """Degrees north and east (-180 to 180), or None where not given. Raises ValueError with the reason."""
    if is_missing(latitude) or is_missing(longitude):
        return None
    north, east = _angle(latitude), _angle(longitude)
    if (north == 0 and east == 0) or north in _SENTINELS:
        return None
    if not (abs(north) <= 90 and -180 <= east <= 360):
        raise ValueError(
            f"latitude {quoted(latitude)} and longitude {quoted(longitude)} are not a position. "
            "Give decimal degrees north and east, and check that the two are not swapped."
        )
    return north, round(east - 360, 10) if east > 180 else east


def leading_minus(text: str) -> str:
    """`(5)` and `5-`, as a spreadsheet's accounting formats write them, as `-5`."""
    negative = text.endswith("-") or (text.startswith("(") and text.endswith(")"))
    return "-" + text.strip("()-") if negative else text


def _angle(text: str) -> float:
    text = leading_minus(_tidy(text))
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    match = _ANGLE.fullmatch(text)
    if not match or not all(_PLAIN.fullmatch(part) for part in match.groups()[:3] if part):
        return math.nan
    parts = [abs(float((part or "0").replace(",", "."))) for part in match.groups()[:3]]
    sign = -1 if text.startswith("-") or match[4] in ("s", "w") else 1
    return sign * (parts[0] + parts[1] / 60 + parts[2] / 3600)
