import pytest

from downscale.data.species import MOLAR_MASSES, PARTICLES, pollutant

SPELLINGS = {
    "o3": "O3|o3_conc|go3|OZONE|44201|SpeciesConcVV_O3|SpeciesConc_O3|SURF_ug_O3|SURF_ppb_O3|O3_8HRMAX"
    "|O₃|sconco3|Ozono|Ozon (O₃)"
    "|O3 (µg/m³)|o3_ppb|O3_SRF|mole_fraction_of_ozone_in_air|Daily Max 8-hour Ozone Concentration| O3 ",
    "no2": "Nitrogen dioxide|sconcno2|IJ_AVG_S__NO2|Nitrogen dioxide (NO2)|42602|NO2 [ug m-3]"
    "|mass_concentration_of_nitrogen_dioxide_in_air|Dioxyde d'azote|Stickstoffdioxid",
    "no": "NO|no|Nitric oxide|Nitric oxide (NO)",
    "nox": "NOX|Nitrogen oxides as nitrogen dioxide|Oxides of nitrogen (NOx)|NOX as NO2",
    "so2": "Sulphur dioxide|Sulfur dioxide",
    "co": "CO|co_conc|Carbon monoxide",
    "pm25": "PM25_TOT|PM2_5_DRY|PM<sub>2.5</sub> particulate matter (Hourly measured)|pm2p5_conc|PM2.5|PM 2,5"
    "|PM25_FRM|PM25_RH35_GCC|SURF_ug_PM25_rh50|88101|PM2.5 - Local Conditions|Daily Mean PM2.5 Concentration"
    "|mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air",
    "pm10": "pm10|Feinstaub (PM₁₀)|PM10 Total 0-10um STP|SURF_ug_PM10_rh50|81102"
    "|PM<sub>10</sub> particulate matter",
    "pm1": "pm1|PM1.0",
}


@pytest.mark.parametrize("common", SPELLINGS)
def test_spellings(common):
    names = SPELLINGS[common].split("|")
    assert {name: pollutant(name) for name in names} == dict.fromkeys(names, common)


OTHERS = (
    "tcno2|gtco3|OZONE_AQI|OZONE_Measured|OZONE_Unit|o3_lag1|o3_1|o3_24|PM25_SO4|Volatile PM10|no2_flag"
    "|co2|NO3|No|No.|Site No|o3 no2|7|temperature|"
)


@pytest.mark.parametrize("name", OTHERS.split("|"))
def test_other_things_are_not_pollutants(name):
    assert pollutant(name) is None


def test_common_names_are_their_own():
    assert all(pollutant(name) == name for name in (*MOLAR_MASSES, *PARTICLES))
