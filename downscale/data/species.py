"""Pollutants: one common name for each, whatever a model or a network calls it."""

import re
import unicodedata
from functools import lru_cache

AIR_MOLAR_MASS = 28.965
MOLAR_MASSES = {
    "o3": 47.997,
    "no2": 46.005,
    "no": 30.006,
    "nox": 46.005,  # by convention, weighed as NO2
    "so2": 64.06,
    "co": 28.010,
    "nh3": 17.031,
    "hcho": 30.026,
    "c6h6": 78.114,
    "ch4": 16.043,
    "h2s": 34.08,
}
"""Grams per mole of each gas."""
PARTICLES = ("pm1", "pm25", "pm10")

# Spellings in lower case, with a space for any punctuation. The numbers are AQS parameter codes.
# Order matters where one phrase holds another.
_SPELLINGS = {
    "nox": r"(?:nitrogen oxides|nox)(?: expressed)? as (?:nitrogen dioxide|no2)|nitrogen oxides"
    r"|oxides of nitrogen|nox|42603",
    "o3": r"g?o3|ozon[eo]?|oz[oô]nio|44201",
    "no2": r"no2|nitrogen ?dioxide|42602|stickstoffdioxid|dioxyde d azote|biossido di azoto"
    r"|di[oó]xido de nitr[oó]geno",
    "no": r"no|nitric ?oxide|nitrogen ?monoxide|42601",
    "so2": r"so2|sul(?:ph|f)ur ?dioxide|42401",
    "co": r"co|carbon ?monoxide|42101",
    "nh3": r"nh3|ammonia|42604",
    "hcho": r"hcho|ch2o|formaldehyde",
    "c6h6": r"c6h6|benzene",
    "ch4": r"ch4|methane",
    "h2s": r"h2s|hydrogen sul(?:ph|f)ide",
    "pm25": r"acceptable pm2 5 aqi speciation mass|(?:pm|particulate matter) ?2[ p]?5|88101|88502",
    "pm10": r"pm10 total 0 10um|(?:pm|particulate matter) ?10|81102|85101",
    "pm1": r"pm ?1(?:[ p]0)?",
}
_NAME = re.compile(
    r"\b(?:sconc|conc|vmr|mmr|sf)?(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _SPELLINGS.items())
    + r")\b"
)

# Words that leave a name meaning "the concentration of". Any other (aqi, lag1, flag, so4) doesn't.
_HARMLESS = (
    r"conc|cnc|concentrations?|speciesconc(?:vv)?|ij|s|surf|surface|srf|sfc|gas|vmr|mmr|value"
    r"|tot|total|dry|frm|gcc|rh\d\d|local|conditions|lc|stp"
    r"|mass|mole|fraction|volume|mixing|ratio|of|in|air|ambient|aerosol|particles|particulate|matter|feinstaub"
    r"|hourly(?: measured)?|daily(?: measured)?|observed|obs|mean|avg|ave|average"
    r"|max|mda8|(?:1|8|24) ?(?:h|hr|hrmax|hour)|pp[mb]v?|[μum]g(?: ?m ?3)?|[μu]m"
)
_QUALIFIERS = re.compile(rf"\b(?:{_HARMLESS})\b")


@lru_cache(maxsize=4096)
def pollutant(name: str) -> str | None:
    """Return the common name (`o3`, `pm25`, ...) of a variable, column or code; None for other things."""
    if name.strip() in ("No", "No."):  # the heading of row numbers
        return None
    text = unicodedata.normalize("NFKC", re.sub(r"</?su[bp]>", "", name, flags=re.IGNORECASE)).lower()
    text = " ".join(re.findall(r"[^\W_]+", text))
    found = {match.lastgroup for match in _NAME.finditer(text)}
    if len(found) == 1 and not _QUALIFIERS.sub("", _NAME.sub("", text)).strip():
        return found.pop()
    return None
