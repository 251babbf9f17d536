"""Numbers and names as a reader expects them."""

import math

_MISSING = "–"
_POLLUTANTS = {"o3": "O₃", "no2": "NO₂", "so2": "SO₂", "nh3": "NH₃", "co": "CO", "no": "NO", "nox": "NOx"}
_POLLUTANTS |= {"pm1": "PM1", "pm25": "PM2.5", "pm10": "PM10"}


def pollutant_label(variable: str) -> str:
    return _POLLUTANTS.get(variable, variable)


def units_label(units: str | None) -> str:
    if not units:
        return "input units"
    return (
        units.replace("ug ", "µg ").replace(" m-3", "/m³").replace(" kg-1", "/kg").replace(" mol-1", "/mol")
    )


def fixed(value: float, decimals: int = 2, suffix: str = "") -> str:
    return f"{value:z,.{decimals}f}{suffix}".replace("-", "−") if math.isfinite(value) else _MISSING


def amount(value: float, like: float) -> str:
    """`value` with the decimals that give `like` three significant digits, so that a column lines up."""
    decimals = 2 - math.floor(math.log10(like)) if like > 0 and math.isfinite(like) else 2
    if decimals > 6 and math.isfinite(value):
        return f"{value:.2e}"
    return fixed(value, max(decimals, 0))


def percent(share: float, decimals: int = 1) -> str:
    return fixed(100 * share, decimals, "%")


def interval(lower: float, upper: float) -> str:
    return f"{percent(lower)} to {percent(upper)}" if math.isfinite(lower + upper) else _MISSING


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
