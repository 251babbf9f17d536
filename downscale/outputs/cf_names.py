"""The CF conventions' names for pollutants and their units."""

from downscale.data.units import parse_units

_SUBSTANCES = {
    "o3": "ozone",
    "no2": "nitrogen_dioxide",
    "no": "nitrogen_monoxide",
    "so2": "sulfur_dioxide",
    "co": "carbon_monoxide",
    "nh3": "ammonia",
    "hcho": "formaldehyde",
    "c6h6": "benzene",
    "ch4": "methane",
    "pm1": "pm1_ambient_aerosol_particles",
    "pm25": "pm2p5_ambient_aerosol_particles",
    "pm10": "pm10_ambient_aerosol_particles",
}


def standard_name(variable: str, units: str | None) -> str | None:
    """The CF standard name of a pollutant in `units`; None where there is none."""
    substance, name = _SUBSTANCES.get(variable), parse_units(units)
    if substance is None or name is None:
        return None
    if name.endswith("m-3"):
        return f"mass_concentration_of_{substance}_in_air"
    if name.endswith("kg-1"):
        return f"mass_fraction_of_{substance}_in_air"
    return None if variable.startswith("pm") else f"mole_fraction_of_{substance}_in_air"


def cf_units(units: str | None) -> str | None:
    """`units` as UDUNITS reads them; None where they are not known."""
    return {"pphm": "1e-8", "unknown": None}.get(units or "unknown", units)
