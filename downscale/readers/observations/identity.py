"""Station IDs: one for each site, and matching however one is spelt."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import InputError

UNNAMED = "station"
"""The ID of the one station of a table that names none."""

_AQS_PARTS = re.compile(r"(\d\d?|CC)[-_. ](\d{1,3})[-_. ](\d{1,4})", re.ASCII)
_AQS_WHOLE = re.compile(r"(?:840|124|001)?((?:\d\d|CC)\d{7})", re.ASCII)
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d", re.ASCII)
_POINT = re.compile(r"(?:[A-Z]{2}/)?(SPO?[-_.].+)")
_POINT_STATION = re.compile(
    r"SPO?[-_.](?:[A-Z]{2}_)?([A-Z]{2}[A-Z0-9]{5})_.+|SPO?[-_]([A-Z0-9]+)_\d+_\d+", re.ASCII
)


def clean(text: str) -> str:
    """A label without the padding, stray quotes and decomposed accents that saving can add."""
    if text.startswith(' "') and text.endswith('"'):
        text = text[2:-1]
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b"))


def check_id(text: str, where: str) -> None:
    """Refuse a long number that a spreadsheet has rounded: several stations may now share it."""
    if _ROUNDED.fullmatch(text):
        raise InputError(
            f"{where}: the station ID '{text}' has lost digits in a spreadsheet. Use the original file, "
            "or import that column as text."
        )


def plain_id(parts: Sequence[str]) -> str:
    """An ID as it is written, less the `.0` that a detour through floating point adds."""
    text = " ".join(parts)
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def aqs_id(parts: Sequence[str]) -> str:
    """The nine characters that AQS and AirNow share, from state, county and site or from a whole ID."""
    text = "-".join(part.removesuffix(".0") for part in parts).upper()
    if match := _AQS_PARTS.fullmatch(text):
        text = match[1].zfill(2) + match[2].zfill(3) + match[3].zfill(4)
    if match := _AQS_WHOLE.fullmatch(text.zfill(9) if text.isdigit() else text):
        return match[1].replace("CC", "00")  # Canada is CC in AQS and 00 in AirNow
    return "-".join(parts) if any(parts) else ""


def eea_id(parts: Sequence[str]) -> str:
    """The station's code within the name of an EEA sampling point, else the name as it is."""
    point = _POINT.fullmatch(parts[0])
    station = _POINT_STATION.fullmatch(point[1]) if point else None
    return (station[1] or station[2]) if station else parts[0]


def station_key(text: str) -> str:
    """What all spellings of one ID have in common: no case, leading zeros, dashes or country prefix."""
    text = clean(text)
    point = _POINT.fullmatch(text)
    text = point[1] if point else aqs_id([text]).removesuffix(".0")
    return (text.lstrip("0") or "0") if text.isdigit() else text.casefold()


def match_ids(wanted: Iterable[str], ids: Sequence[str] | Array) -> list[int]:
    """For each wanted ID, its position in `ids`, or -1. An exact match comes before another spelling."""
    exact = {name: position for position, name in enumerate(ids)}
    loose: dict[str, int] = {}
    for name, position in exact.items():
        key = station_key(name)
        loose[key] = -1 if key in loose else position
    return [exact[name] if name in exact else loose.get(station_key(name), -1) for name in wanted]


def select_stations(ids: Array, wanted: Iterable[str]) -> Array:
    """(stations,) which of `ids` are among the `wanted`, however those are spelt."""
    return np.isin(np.arange(len(ids)), match_ids(wanted, ids))
