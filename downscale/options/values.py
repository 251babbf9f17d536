"""Parsers of option values. Each takes text or the natural Python value, and raises ValueError."""

import math
import numbers
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from downscale.errors import suggest

type Parser = Callable[[object], object]

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_LONGEST = timedelta(days=36500)


class Threshold(NamedTuple):
    value: float
    units: str | None


class Covariate(NamedTuple):
    """A name or glob, and how long before the valid time it is read."""

    pattern: str
    lag: timedelta


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise ValueError("expected some text")
    return str(value).strip()


def choice(*names: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = text(value).lower()
        if word not in names:
            raise ValueError(f"no such choice. {suggest(word, names).rstrip('.')}")
        return word

    return parse


def yes_or_no(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("yes", "true", "1", "no", "false", "0"):
        raise ValueError("expected yes or no")
    return word in ("yes", "true", "1")


def number(low: float, high: float, unit: str = "") -> Callable[[object], float]:
    def parse(value: object) -> float:
        word = str(value).strip().lower().removesuffix(unit).strip()
        if not re.fullmatch(_NUMBER, word) or not low <= float(word) <= high:
            raise ValueError(f"expected a number from {low:g} to {high:g}, with a decimal point")
        return float(word)

    return parse


def whole(low: int, high: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        word = str(value).strip()
        if not re.fullmatch(r"[0-9]{1,9}", word) or not low <= int(word) <= high:
            raise ValueError(f"expected a whole number from {low} to {high}")
        return int(word)

    return parse


def moment(value: object) -> datetime:
    """A time as naive UTC. One without a zone is UTC already."""
    try:
        if isinstance(value, date):
            value = value.isoformat()
        word = str(value).strip().upper().removesuffix("UTC").strip()
        word = re.sub(r"^(\d{4})[-/](\d\d?)[-/](\d\d?)", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", word)
        word = re.sub(r"^(\d{8})(\d\d|\d{4})$", r"\1T\2", word)
        parsed = datetime.fromisoformat(word)
        return parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed
    except ValueError, OverflowError:
        raise ValueError(
            "expected a time with the year first, such as 2024-07-01 or 2024-07-01T06:00Z"
        ) from None


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def moment_or_now(value: object) -> datetime:
    return now() if str(value).strip().lower() == "now" else moment(value)


def duration(value: object) -> timedelta:
    """A length of time such as `36h`, `1.5d` or `1d12h`. A bare number other than 0 is ambiguous."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    else:
        word = str(value).lower().replace(" ", "")
        parts = re.findall(r"(\d+\.?\d*)([a-z]+)", word)
        understood = parts and "".join(map("".join, parts)) == word and all(u in _SECONDS for _, u in parts)
        if not understood and word != "0":
            raise ValueError("expected a duration with its unit, such as 90min, 6h or 20d")
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise ValueError("expected a duration from 0 to 100 years")
    return timedelta(seconds=round(seconds))


def positive_duration(value: object) -> timedelta:
    length = duration(value)
    if not length:
        raise ValueError("expected a duration above zero")
    return length


def window(value: object) -> timedelta | str:
    return "all" if str(value).strip().lower() == "all" else positive_duration(value)


def duration_text(length: timedelta) -> str:
    """The shortest spelling that `duration` reads back."""
    seconds = round(length.total_seconds())
    unit = next(unit for unit in ("d", "h", "min", "s") if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"


def threshold(value: object) -> Threshold:
    word = str(float(value)) if isinstance(value, numbers.Real) and value is not True else text(value)
    found = re.fullmatch(rf"({_NUMBER})\s*([^\W\d].*)?", word)
    if not found or not 0 < float(found[1]) < math.inf:
        raise ValueError("expected a level above zero, with a decimal point, such as 120 or 70ppb")
    return Threshold(float(found[1]), found[2])


def covariate(value: object) -> Covariate:
    name, at, lag = text(value).partition("@")
    if not name.strip():
        raise ValueError("expected a name, such as temperature or temperature@1d")
    return Covariate(name.strip(), duration(lag) if at else timedelta(0))


def component_rule(value: object) -> int | float | str:
    word = text(value).lower()
    if word in ("kaiser", "scree"):
        return word
    if re.fullmatch(r"0?\.\d+", word) and 0 < float(word) < 1:
        return float(word)
    if re.fullmatch(r"0*[1-9]\d{0,5}", word):
        return int(word)
    raise ValueError("expected a whole number from 1, kaiser, scree, or a share of the variance below 1")
