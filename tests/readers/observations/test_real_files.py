"""Files from the networks themselves, with answers that were worked out without this reader."""

import numpy as np
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.data.quality import cycle_shift, screen
from downscale.readers.observations import describe_table, read_observations, read_stations
from tests.readers.observations.views import cells, dropped, positions, series

UG = "ug m-3"
AIRNOW, AIRNOW_WIDE = "quoted_airnow_HourlyData_2023010100.dat", "quoted_airnow_HourlyAQObs_2026092715.dat"


@pytest.fixture
def folder(shared):
    return shared / "formats" / "stations"


@pytest.mark.parametrize(
    ("name", "variable", "stations", "station", "time", "value", "units", "step"),
    [
        ("aqs_daily_44201_resaved.zip", None, 1252, "010030010", "2016-07-15T00", 0.044, "ppm", DAY),
        ("aqs_download_daily_pm25.csv", None, 1, "240051007", "2019-01-21T00", None, UG, DAY),
        ("aqs_daily_88101_resaved.zip", None, 441, "010730023", "2016-01-15T00", None, UG, DAY),
        ("openaq_explorer_export.csv", "o3", 1, "1274947", "2025-09-01T00", 0.018, "ppm", HOUR),
        ("eea_legacy_rs_pm10_dst.csv", None, 1, "RS0028A", "2023-03-21T23", 45.0895, UG, HOUR),
        ("eea_legacy_be_pm10_duplicates.csv", None, 1, "BETR740", "2013-01-29T23", 6.25, UG, HOUR),
        ("eea_legacy_be_pm10_duplicates.csv", None, 1, "BETR740", "2013-01-30T00", 11.25, UG, HOUR),
        ("eea_uptodate_rs_pm10.csv", None, 7, "RS0028A", "2023-03-31T07", 19.69017, UG, HOUR),
        ("eea_daily_lu_pm10.parquet", None, 1, "LU0100A", "2013-01-01T00", 4.7, UG, DAY),
        ("eea_hourly_lu_pm10.parquet", None, 1, "LU0101A", "2014-01-18T04", 11.0, UG, HOUR),
        ("ukair_selector_no2.csv", None, 1, "Dundee Mains Loan", "2024-01-01T00", 15.90871, UG, HOUR),
        ("ukair_selector_no2.csv", None, 1, "Dundee Mains Loan", "2024-01-01T23", 2.61267, UG, HOUR),
        ("ukair_resaved_multi.csv", "no2", 1, "station", "2020-01-01T00", 69.24236, UG, HOUR),
        ("openair_mydata_converted.csv", "no2", 1, "station", "1998-01-01T00", 39, None, HOUR),
        (AIRNOW, "o3", 8, "000010601", "2023-01-01T00", 19, "ppb", HOUR),
        (AIRNOW_WIDE, "o3", 4, "010030010", "2026-09-27T15", 43, "ppb", HOUR),
        (AIRNOW_WIDE, "pm25", 4, "010030010", "2026-09-27T15", 10.6, UG, HOUR),
        ("quoted_aqs_hourly_44201.csv", None, 1, "010030010", "2024-03-01T07", 0.062, "ppm", HOUR),
        ("quoted_openaq_archive.csv", None, 1, "9369", "2020-07-30T19", 51.44521273, UG, HOUR),
    ],
)
def test_known_value(folder, name, variable, stations, station, time, value, units, step):
    found = read_observations([folder / name], variable=variable)
    assert (len(found.stations), found.units, found.step) == (stations, units, step)
    assert (station, time) in cells(found)
    assert value is None or cells(found)[station, time] == value


@pytest.mark.parametrize(
    ("name", "variable", "values", "left_out"),
    [
        ("openaq_explorer_export.csv", "o3", 67, {}),
        ("eea_legacy_be_pm10_duplicates.csv", None, 84, {}),
        ("eea_legacy_rs_pm10_dst.csv", None, 190, {"flagged_invalid": 1, "other_duration": 1}),
        ("eea_uptodate_rs_pm10.csv", None, 199, {"flagged_invalid": 1}),
        ("eea_hourly_lu_pm10.parquet", None, 296, {"flagged_invalid": 4}),
        ("ukair_selector_no2.csv", None, 239, {"missing": 1}),
        (AIRNOW_WIDE, "o3", 1, {"missing": 3}),
        (AIRNOW_WIDE, "pm25", 2, {"missing": 2}),
        ("quoted_openaq_archive.csv", None, 3, {}),
    ],
)
def test_known_counts(folder, name, variable, values, left_out):
    found = read_observations([folder / name], variable=variable)
    assert (len(cells(found)), dropped(found)) == (values, left_out)


def test_aqs_daily_takes_the_24_hour_row_of_each_monitor_once(folder, write):
    import zipfile

    with zipfile.ZipFile(folder / "aqs_daily_88101_resaved.zip") as archive:
        header, *rows = archive.read(archive.namelist()[0]).decode().splitlines(keepends=True)
    monitor = write(header + "".join(row for row in rows if row.startswith("1,73,23,88101,3,")))
    assert series(read_observations([monitor])) == {"2016-01-15T00": 10.2}


def test_aqs_daily_ozone_is_the_8_hour_maximum_unless_the_mean_is_asked_for(folder):
    path = folder / "aqs_daily_44201_resaved.zip"
    assert read_observations([path]).statistic == "mda8-us"
    mean = read_observations([path], statistic="mean")
    assert (mean.statistic, cells(mean)["010030010", "2016-07-15T00"]) == ("mean", 0.027412)


def test_aqs_download_averages_its_two_monitors(folder, write):
    header, *rows = (folder / "aqs_download_daily_pm25.csv").read_text().splitlines(keepends=True)
    first = series(read_observations([write(header + "".join(rows[:29]))]))
    second = series(read_observations([write(header + "".join(rows[29:]))]))
    both = series(read_observations([folder / "aqs_download_daily_pm25.csv"]))
    assert (len(first), len(second), first["2019-01-09T00"]) == (29, 271, 4.2)
    assert both["2019-01-09T00"] == pytest.approx((4.2 + second["2019-01-09T00"]) / 2)


def test_a_row_that_spans_two_days_is_no_daily_value(folder):
    found = read_observations([folder / "eea_daily_lu_pm10.parquet"])
    assert "2013-01-02T00" not in series(found)
    assert len(series(found)) + dropped(found)["other_duration"] == 100


def test_resaved_uk_air_dates_are_day_first(folder):
    found = read_observations([folder / "ukair_resaved_multi.csv"], variable="no2")
    assert (len(found.values), str(found.time[24])) == (240, "2020-01-02T00:00:00")


def test_openair_na_is_missing(folder):
    found = read_observations([folder / "openair_mydata_converted.csv"], variable="no2", covariates=["w?"])
    assert np.isnan(found.values[1, 0])
    assert (found.covariates["ws"][1, 0], found.covariates["wd"][1, 0]) == (2.16, 230)


def test_openaq_re_export_keeps_places_apart_and_drops_its_sentinel(folder):
    path = folder / "openaq_opendatasoft_semicolon.csv"
    assert describe_table(path).stations == 187
    assert dropped(read_observations([path], variable="o3")) == {"sentinel": 1}
    found = read_observations([path], variable="no2")
    assert cells(found)["Bida Zayed 23.652199, 53.70379", "2024-04-05T07"] == 9.55  # the hour ending at 08:00


def test_airnow_is_placed_by_its_site_table_and_keeps_a_small_negative(folder):
    found = read_observations([folder / AIRNOW], variable="o3", stations=folder / "airnow_sites_v2.txt")
    assert positions(found.stations)["000010601"] == (53.3047, -60.3644)
    assert np.isfinite(found.stations.latitude).all()
    assert (read_observations([folder / AIRNOW], variable="so2").values < 0).sum() == 1
    assert sum(describe_table(folder / AIRNOW).details["values"].values()) == 40


def test_site_tables(folder):
    airnow, eea = (
        read_stations(folder / name) for name in ("airnow_sites_v2.txt", "eea_metadata_mt.csv.zip")
    )
    assert (len(airnow), len(eea)) == (12, 7)
    assert (airnow.latitude != 0).all()
    assert positions(eea)["MT00003"] == (35.8804, 14.5111)
    assert (eea.utc_offset == 1).all()


@pytest.mark.parametrize(
    ("name", "position"),
    [
        ("openaq_explorer_export.csv", (43.95222, -78.9125)),
        ("ukair_selector_no2.csv", (56.475434, -2.959861)),
    ],
)
def test_known_position(folder, name, position):
    assert list(positions(read_observations([folder / name], variable="no2").stations).values()) == [position]


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("friuli_forecast_o3", UG),
        ("europe_monarch_no2", "ppb"),
        ("eastus_cmaq_o3", "ppb"),
        ("washington_wrfchem_pm25", UG),
    ],
)
def test_screening_leaves_validated_data_almost_whole(shared, name, units):
    found = read_observations(list((shared / "data" / name).glob("obs.csv*")))
    _, counts = screen(found.values, found.variable, units, found.step, causal=False)
    assert sum(count.sum() for count in counts.values()) <= 0.001 * np.isfinite(found.values).sum()


def test_a_real_daily_cycle_shows_a_planted_shift(shared):
    found = read_observations([shared / "data" / "friuli_forecast_o3" / "obs.csv"])
    hours = np.arange(len(found.values)) % 24
    assert cycle_shift(np.roll(found.values, 5, axis=0), found.values, hours) == 5
