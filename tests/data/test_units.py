from itertools import product

import pytest

from downscale.data.units import UNITS, conversion_factor, needs_temperature, parse_units
from downscale.errors import InputError

SPELLINGS = {
    "ug m-3": "µg/m3|μg/m³|ug/m3|UG/M3|ug m^-3|ug.m-3|ugm-3|ug/m3 LC|micrograms/m**3|micrograms m-3|µg m⁻³"
    "|Micrograms/cubic meter (LC)|Micrograms/cubic meter (25 C)|ugm-3 (FIDAS)|Âµg/m3"
    "|micrograms per cubic metre",
    "mg m-3": "mg/m3|mgm-3|mg.m-3",
    "kg m-3": "kg m**-3|kg/m3",
    "ppb": "ppbV|PPB|ppb vol|Parts per billion|nmol mol-1|1e-9|ppbv    ",
    "ppm": "ppmV|ppmv|Parts per million|umol/mol",
    "mol mol-1": "mol/mol|mol mol-1 dry|mole mole-1|v/v",
    "kg kg-1": "kg kg**-1|kg/kg",
    "ug kg-1": "ug/kg-dryair|ug/kg",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name):
    texts = SPELLINGS[name].split("|")
    assert {text: parse_units(text) for text in texts} == dict.fromkeys(texts, name)


@pytest.mark.parametrize("text", ["kg m**-2", "tons/yr", "moles/s", "K", "", None, "1", "ppbC", "ugN/m3"])
def test_other_units_are_not_concentrations(text):
    assert parse_units(text) is None


def test_canonical_names_are_their_own():
    assert tuple(map(parse_units, UNITS)) == UNITS


@pytest.mark.parametrize(
    ("celsius", "factors"),
    [
        (20, [1.996, 1.913, 2.664, 1.165]),
        (25, [1.962, 1.880, 2.618, 1.145]),
        (0, [2.141, 2.053, 2.858, 1.250]),
    ],
)
def test_regulatory_factors(celsius, factors):
    found = [conversion_factor("ppb", "ug/m3", gas, celsius) for gas in ("o3", "no2", "so2", "co")]
    assert found == pytest.approx(factors, abs=1e-3)


def test_factors_that_need_no_temperature():
    assert conversion_factor("ppmV", "ppb", "anything", None) == 1000
    assert conversion_factor("kg m**-3", "ug m-3", "pm10", None) == 1e9
    assert conversion_factor("kg kg-1", "ppb", "go3", None) == pytest.approx(1e9 * 28.965 / 47.997)
    assert conversion_factor("K", "K", "temperature", None) == 1
    assert not needs_temperature("kg kg-1", "ppb")
    assert not needs_temperature("mg m-3", "ug m-3")
    assert needs_temperature("ug m-3", "ppm")


def test_particles_by_mass_fraction_use_the_density_of_air():
    assert conversion_factor("ug/kg", "ug m-3", "pm25", 20) == pytest.approx(1.204, abs=1e-3)


def test_there_and_back():
    for one, other in product(UNITS, UNITS):
        there, back = conversion_factor(one, other, "no2", 20), conversion_factor(other, one, "no2", 20)
        assert there * back == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ppb", "ug m-3", "pm25", 20), "particles are measured by mass"),
        (("ppb", "ug m-3", "isoprene", 20), "molar mass is not known"),
        (("K", "ppb", "o3", 20), "from K to ppb"),
        (("ppb", "ug m-3", "o3", None), "reference temperature"),
    ],
)
def test_impossible_conversions(arguments, message):
    with pytest.raises(InputError, match=message):
        conversion_factor(*arguments)
