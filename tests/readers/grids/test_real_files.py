"""Real model output, against answers that were worked out without this reader."""

import numpy as np
import pytest

from downscale.errors import InputError
from downscale.readers.grids import describe_grid, open_grids
from downscale.readers.grids.dataset import as_sources
from downscale.readers.grids.families import recognise
from tests.readers.grids.writing import select, values_of

# File, variable, units; steps, first and last start; rows, columns, first and last cell;
# record, row, column, and the value, position and time there.
ANSWERS = """
cmaq_aconc_lcc_20060801|o3|ppm|4 2006-08-01T00 2006-08-01T03
122 127 26.5652 -91.9566 37.3762 -73.7445|1 61 42 0.02234046 32.6816 -86.1444|2006-08-01T01

cmaq_conc_25step_35lay.20110728|o3|ppm|25 2011-07-28T00 2011-07-29T00
11 11 38.6611 -77.6036 39.4800 -75.9314|1 5 3 0.022839 39.1212 -77.0452|2011-07-28T01

cmaq_combine_daily_conus36.ncf|o3|ppb|4 2001-07-01T01 2001-07-04T01
112 148 18.3588 -121.6625 52.3375 -58.8807|1 56 49 53.80877 38.9827 -108.1275|2001-07-02T00

cmaq_daily_lst_pm25.nc|pm25|ug m-3|1 2016-01-15T00 2016-01-15T00
27 44 23.3565 -119.6497 47.6476 -66.0745|0 13 14 1.395381 38.1243 -106.7436|2016-01-15T00

cmaq_daily_lst_mda8.nc|o3|ppb|1 2016-07-15T00 2016-07-15T00
27 44 23.3565 -119.6497 47.6476 -66.0745|0 13 14 54.57432 38.1243 -106.7436|2016-07-15T00

ioapi_latlon_emissions.ncf|NOX|tons/yr|1 1985-01-01T00 1985-01-01T00
180 360 -89.5 0.5 89.5 -0.5|0 130 286 22073.98 40.5 -73.5|1985-01-01T00

wrfchem_24h_rio.nc|o3|ppm|24 2011-12-15T00 2011-12-15T23
11 11 -22.7550 -43.3409 -22.4764 -43.0654|1 5 3 nan -22.6182 -43.2608|2011-12-15T01

wrfchem_dailymean_day1.nc|o3|ppm|1 2012-01-01T00 2012-01-01T00
125 125 -33.2346 -76.6560 5.9745 -34.9746|0 62 41 0.004673559 -14.3992 -61.0213|2012-01-01T00

wrfchem_dailymean_day2.nc|o3|ppm|1 2012-01-02T00 2012-01-02T00
125 125 -33.2346 -76.6560 5.9745 -34.9746|0 62 41 0.005660383 -14.3992 -61.0213|2012-01-02T00

cams_eu_forecast_1cell.nc|no2|ug m-3|3 2023-10-07T00 2023-10-07T08
1 1 40.65 22.95 40.65 22.95|1 0 0 8.262347 40.65 22.95|2023-10-07T04

cams_eu_analysis_lon357_2024.nc|o3|ug m-3|732 2024-01-01T12 2024-12-31T15
3 4 38.25 -2.95 38.05 -2.65|1 1 1 66.51878 38.15 -2.85|2024-01-01T15

cams_global_legacy_packed_pm10.nc|pm10|kg m-3|3 2023-01-06T12 2023-01-08T12
76 76 50 -20 20 10|1 38 25 2.228505e-08 34.8 -10|2023-01-07T00

cams_global_legacy_kgkg_co.nc|co|kg kg-1|18 2003-08-01T00 2020-08-01T00
121 480 90 -180 0 179.25|1 60 160 1.253429e-07 45 -60|2004-08-01T00

cams_global_valid_time_columns.nc|tcno2|kg m**-2|120 2022-11-20T00 2022-12-04T21
10 18 23.75 -163 17 -150.25|1 5 6 9.405154e-07 20 -158.5|2022-11-20T03

geoscf_opendap_v36.nc|o3|mol mol-1|1 2023-07-15T12 2023-07-15T12
3 3 19.75 -135.5 57.25 -53.5|0 1 1 4.237518e-08 38.5 -94.5|2023-07-15T12

geoschem_speciesconc_monthly.nc4|o3|mol mol-1|1 2019-07-16T12 2019-07-16T12
3 3 10 -140 66 -50|0 1 1 4.423084e-08 38 -95|2019-07-16T12

geoschem_bpch2coards_3h.nc|no2|ppb|8 2016-01-02T03 2016-01-03T00
2 2 50 -2.5 52 0|1 1 0 4.418676 52 -2.5|2016-01-02T06

cam_noleap_monthly_ts.nc|TS|K|1 0014-12-01T00 0014-12-01T00
48 96 -87.1591 0 87.1591 -3.75|0 24 32 299.9508 1.8556 120|0014-12-01T00
"""


@pytest.fixture
def folder(shared):
    return shared / "formats" / "grids"


def corners(cells):
    return [cells.latitude[0], cells.longitude[0], cells.latitude[-1], cells.longitude[-1]]


@pytest.mark.parametrize("answer", ANSWERS.strip().split("\n\n"), ids=lambda answer: answer.split("|")[0])
def test_right_answers(folder, answer):
    file, name, units, period, extent, spot, time = answer.replace("\n", "|").split("|")
    steps, start, end = period.split()
    rows, columns, *positions = map(float, extent.split())
    record, row, column, value, *position = map(float, spot.split())

    description = describe_grid(folder / file)
    assert (description.start, description.end) == (f"{start}:00:00Z", f"{end}:00:00Z")
    assert (description.steps, description.cells) == (int(steps), rows * columns)

    files = open_grids([folder / file])
    grid, cell = files.select(name, concentration=name in files.pollutants), int(row * columns + column)
    assert (grid.variable, grid.units, grid.cells.shape) == (name, units, (rows, columns))
    assert corners(grid.cells) == pytest.approx(positions, abs=1e-4)
    assert [grid.cells.latitude[cell], grid.cells.longitude[cell]] == pytest.approx(position, abs=1e-4)
    assert grid.time[int(record)] == np.datetime64(time)
    found = grid.field.read(np.array([int(record)]), np.array([cell]))
    assert found[0, 0] == pytest.approx(value, rel=1e-6, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    ("file", "metres", "positions"),
    [
        ("ioapi_gridcro2d_lcc.nc", 4, [37.1703, -78.1942, 41.4991, -70.7453]),
        ("ioapi_gridcro2d_mercator", 4, [24.2339, -89.3968, 31.1562, -78.6032]),
        ("ioapi_gridcro2d_polar.ncf", 16, [2.6314, -143, 2.6314, 37]),
    ],
)
def test_projections_match_the_preprocessor(folder, file, metres, positions):
    with as_sources([folder / file])[0].open() as dataset:
        cells = recognise(dataset).cells(dataset.variables["LAT"])
        latitude, longitude = (dataset.variables[name].read().ravel() for name in ("LAT", "LON"))
    east = ((cells.longitude - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    assert np.hypot(cells.latitude - latitude, east).max() * 111_177 < metres
    assert corners(cells) == pytest.approx(positions, abs=1e-4)


@pytest.mark.parametrize(
    ("file", "name", "message"),
    [
        ("ioapi_gridcro2d_lcc.nc", "o3", "is static"),
        ("ioapi_gridcro2d_mercator", "o3", "is static"),
        ("ioapi_gridcro2d_polar.ncf", "o3", "is static"),
        ("ioapi_latlon_emissions.ncf", "nox", "NOX is in 'tons/yr': an emission"),
        ("wrfchem_no_times_no_coords", "pm25", "no latitude and longitude and no times"),
        ("cams_global_valid_time_columns.nc", "no2", "tcno2 is in .*a column total"),
        ("emep_hour_zero_records.nc", "o3", "has no records"),
        ("cam_noleap_monthly_ts.nc", "o3", "no variable 'o3'"),
        ("cmaq_aconc_lcc_20060801", "pm25", "no pm25 total.*COMBINE"),
    ],
)
def test_files_without_the_concentration_say_why(folder, file, name, message):
    with pytest.raises(InputError, match=f"{file}.*{message}"):
        select(folder / file, name=name)


def test_cold_start_is_missing(folder):
    missing = np.isnan(values_of(select(folder / "wrfchem_24h_rio.nc")))
    assert missing[:9].all() and not missing[9:].any()


def test_a_monthly_mean_does_not_pass_for_an_hour_unremarked(folder, caplog):
    select(folder / "geoscf_opendap_v36.nc")
    assert not caplog.text
    select(folder / "geoschem_speciesconc_monthly.nc4")
    assert "SpeciesConc_O3 looks like a month's mean" in caplog.text


def test_daily_files(folder):
    grid = select(folder / "wrfchem_dailymean_day2.nc", folder / "wrfchem_dailymean_day1.nc")
    assert (grid.step, grid.statistic, grid.reference) == (np.timedelta64(1, "D"), "mean", None)
    assert values_of(grid)[:, 62 * 125 + 41] == pytest.approx([0.004673559, 0.005660383])
    assert select(folder / "cmaq_daily_lst_mda8.nc").statistic == "mda8-us"
    assert select(folder / "cmaq_daily_lst_pm25.nc", name="pm25").statistic == "mean"


def test_a_forecast_is_a_run_and_an_analysis_is_not(folder):
    forecast = select(folder / "cams_eu_forecast_1cell.nc", name="no2")
    assert (forecast.reference == np.datetime64("2023-10-07")).all()
    assert select(folder / "cams_eu_analysis_lon357_2024.nc").reference is None


@pytest.mark.parametrize("decode", [True, False])
def test_xarray_objects_read_as_their_files_do(folder, decode):
    xarray = pytest.importorskip("xarray")
    for file, name, *_ in (answer.split("|") for answer in ANSWERS.strip().split("\n\n")):
        with xarray.open_dataset(folder / file, engine="netcdf4", decode_cf=decode) as dataset:
            one, other = (open_grids([s]).select(name, concentration=False) for s in (folder / file, dataset))
            assert (one.units, one.step, one.time.tolist()) == (other.units, other.step, other.time.tolist())
            assert one.cells.matches(other.cells)
            np.testing.assert_allclose(values_of(one), values_of(other), rtol=1e-5, err_msg=file)


def test_every_data_set_opens(shared):
    shapes = {}
    for path in shared.glob("data/*/grid.nc"):
        files = open_grids([path])
        values = values_of(files.select(*files.pollutants))
        shapes[path.parent.name] = values.shape
        assert np.isfinite(values).mean() > 0.9
    assert shapes["friuli_forecast_o3"] == (7584, 29)
    assert shapes["atlanta_cmaq_pm25"] == (30, 2400)
