"""Units of concentration: their spellings, and conversion among them."""

import re
import unicodedata
from functools import lru_cache

from downscale.data.species import AIR_MOLAR_MASS, MOLAR_MASSES, PARTICLES, pollutant
from downscale.errors import InputError

GAS_CONSTANT = 8.314462618
"""J / (mol K)"""
PRESSURE = 101_325.0
"""Pa"""

_BY_VOLUME, _BY_MASS, _DENSITY = "mole fraction", "mass fraction", "mass per volume"

# Canonical name: what it measures, its size in SI units, and its spellings once `_squeeze` has been at them.
_UNITS = {
    "mol mol-1": (_BY_VOLUME, 1.0, r"mol/mol|v/v|m3/m3|vmr|ppv"),
    "ppm": (_BY_VOLUME, 1e-6, r"ppm(?:v|vol)?|partspermillion|umol/mol|1e-0?6(?:mol/mol)?"),
    "ppb": (_BY_VOLUME, 1e-9, r"ppb(?:v|vol)?|partsperbillion|nmol/mol|1e-0?9(?:mol/mol)?"),
    "ppt": (_BY_VOLUME, 1e-12, r"ppt(?:v|vol)?|partspertrillion|pmol/mol"),
    "pphm": (_BY_VOLUME, 1e-8, r"pphm|partsperhundredmillion"),
    "kg kg-1": (_BY_MASS, 1.0, r"kg/kg|g/g|mmr"),
    "ug kg-1": (_BY_MASS, 1e-9, r"ug/kg"),
    "kg m-3": (_DENSITY, 1.0, r"kg/m3"),
    "g m-3": (_DENSITY, 1e-3, r"g/m3"),
    "mg m-3": (_DENSITY, 1e-6, r"mg/?m3"),
    "ug m-3": (_DENSITY, 1e-9, r"ug/?m3"),
    "ng m-3": (_DENSITY, 1e-12, r"ng/?m3"),
}
UNITS = tuple(_UNITS)

_REWRITES = (
    (r"</?su[bp]>", ""),
    (r"\(?\b(?:lc|stp|fidas|(?:20|25|0) ?°?c)\b\)?", ""),
    (r"[\s_*^·{}()\[\]]|\.(?!\d)", ""),
    (r"^1\.0*e", "1e"),
    (r"(?:byvolume|-?dry-?(?:air)?|-?air)$", ""),
    (r"micro-?|μ|âμ", "u"),
    (r"milli(?=g)", "m"),
    (r"nano", "n"),
    (r"kilo", "k"),
    (r"gram(?:me)?s?", "g"),
    (r"moles?", "mol"),
    (r"cubicmet(?:er|re)s?", "m3"),
    (r"per(?=m3|mol|kg)", "/"),
    (r"−", "-"),
    (r"(?<=g)(?:m-3|-m3|/m-3)$", "/m3"),
    (r"^(.*?(?:mol|g))(mol|kg|g)-1$", r"\1/\2"),
)


def _squeeze(text: str) -> str:
    """Bring the many ways to write a unit down to a few."""
    text = unicodedata.normalize("NFKC", text).lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


@lru_cache(maxsize=1024)
def parse_units(text: str | None) -> str | None:
    """Return the canonical name (`ppb`, `ug m-3`, ...) of a unit of concentration; None for anything else."""
    squeezed = _squeeze(text or "")
    return next((name for name, (*_, spelling) in _UNITS.items() if re.fullmatch(spelling, squeezed)), None)


def needs_temperature(source: str | None, target: str | None) -> bool:
    """Whether converting between the two depends on the density of air."""
    names = parse_units(source), parse_units(target)
    kinds = [_UNITS[name][0] for name in names if name]
    return len(kinds) == 2 and kinds.count(_DENSITY) == 1


def conversion_factor(source: str | None, target: str | None, variable: str, celsius: float | None) -> float:
    """Return what multiplies values of `variable` in `source` units to give `target` units.

    Air is taken to be at `celsius` and 101.325 kPa, where that matters (see `needs_temperature`).
    """
    if source == target:
        return 1.0
    refusal = f"Can't convert {variable} from {source or 'unknown units'} to {target or 'unknown units'}"
    old, new = parse_units(source), parse_units(target)
    if old is None or new is None:
        raise InputError(f"{refusal}: the units of concentration are {', '.join(UNITS)}.")
    (old_kind, old_size, _), (new_kind, new_size, _) = _UNITS[old], _UNITS[new]
    factor = float(f"{old_size / new_size:.0e}")  # a power of ten, without the division's rounding
    if old_kind == new_kind:
        return factor
    per_mass_fraction = {_BY_MASS: 1.0}
    if _BY_VOLUME in (old_kind, new_kind):
        per_mass_fraction[_BY_VOLUME] = AIR_MOLAR_MASS / _molar_mass(variable, refusal)
    if _DENSITY in (old_kind, new_kind):
        if celsius is None:
            raise InputError(f"{refusal} without a reference temperature.")
        per_mass_fraction[_DENSITY] = PRESSURE * AIR_MOLAR_MASS * 1e-3 / (GAS_CONSTANT * (celsius + 273.15))
    return factor * per_mass_fraction[new_kind] / per_mass_fraction[old_kind]


def _molar_mass(variable: str, refusal: str) -> float:
    name = pollutant(variable)
    if name in PARTICLES:
        raise InputError(f"{refusal}: particles are measured by mass, such as ug m-3. Check the units given.")
    if name not in MOLAR_MASSES:
        raise InputError(
            f"{refusal}: its molar mass is not known. Give both inputs in the same kind of units."
        )
    return MOLAR_MASSES[name]
