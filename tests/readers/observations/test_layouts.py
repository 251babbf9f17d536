"""Each network's traps, in small files made up for the purpose."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.errors import InputError
from downscale.readers.observations import describe_table, read_observations
from tests.readers.observations.views import cells, dropped, positions, series

AQS_HOURLY = (
    "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Parameter Name,"
    "Date Local,Time Local,Date GMT,Time GMT,Sample Measurement,Units of Measure\n"
)
AQS_DAILY = (
    "State Code,County Code,Site Num,Parameter Code,POC,Sample Duration,Pollutant Standard,Date Local,"
    "Units of Measure,Event Type,Arithmetic Mean,1st Max Value\n"
)
EEA = (
    "AirQualityStationEoICode,SamplingPoint,SamplingProcess,AirPollutant,AveragingTime,Concentration,"
    "UnitOfMeasurement,DatetimeBegin,DatetimeEnd,Validity\n"
)
UK_AIR_TITLES = "Hourly measurement data supplied by UK-air on 1/2/2025\nAll Data GMT hour ending\n"


def aqs_row(site, poc, clock, value):
    return (
        f"{site},44201,{poc},33.5,-86.8,Ozone,2024-02-29,19:00,2024-03-01,{clock},{value},Parts per million\n"
    )


def eea_row(start, end, value, validity=1):
    return f"XX0001A,SPO-1,P1,NO2,hour,{value},µg/m3,2024-03-{start} +01:00,2024-03-{end} +01:00,{validity}\n"


def eea_parquet(path, point, rows):
    values, validities = zip(*rows, strict=True)
    columns = {
        "Samplingpoint": [point] * len(rows),
        "Pollutant": [8] * len(rows),
        "Start": pa.array([datetime(2024, 7, 1, 1 + at) for at in range(len(rows))], pa.timestamp("ns")),
        "End": pa.array([datetime(2024, 7, 1, 2 + at) for at in range(len(rows))], pa.timestamp("ns")),
        "Value": pa.array(map(Decimal, values), pa.decimal128(38, 18)),
        "Unit": ["ug.m-3"] * len(rows),
        "AggType": ["hour"] * len(rows),
        "Validity": validities,
    }
    pq.write_table(pa.table(columns), path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        UK_AIR_TITLES + "Date,Time,Nitrogen dioxide,Status\n2024-03-05,01:00:00,17.5,V ugm-3\n\nEnd",
        "Date,Time,Nitrogen dioxide,Status\n05/03/2024,01:00,17.5,V ugm-3\n",
        EEA + eea_row("05 01:00:00", "05 02:00:00", 17.5),
        '"","date","ws","wd","no2"\n"1",2024-03-05 00:00:00,1,90,17.5\n',
        "location_id,sensors_id,datetime,parameter,units,value\n1,2,2024-03-05T04:00:00+03:00,no2,µg/m³,17.5\n",
        "03/05/24|00:00|000010601|Bay|-4|NO2|PPB|17.5|Agency\n",
    ],
    ids=["UK-AIR", "UK-AIR resaved", "EEA", "openair", "OpenAQ", "AirNow"],
)
def test_every_network_gives_the_same_hour(read, text):
    found = read(text)
    assert (found.variable, found.step, series(found)) == ("no2", HOUR, {"2024-03-05T00": 17.5})


def test_a_site_has_one_id_in_aqs_and_airnow_and_one_unit(read):
    found = read(
        AQS_HOURLY + aqs_row("1,73,23", 1, "01:00", 0.04) + aqs_row("CC,001,0601", 1, "01:00", 0.03),
        "03/01/24|02:00|840010730023|A|-6|OZONE|PPB|45|X\n03/01/24|02:00|000010601|B|0|OZONE|PPB|35|X\n"
        "03/01/24|03:00|010730023|A|-6|OZONE|PPB|46|X\n03/01/24|03:00|010730023|A|-6|TEMP|C|9|X\n",
    )
    assert (list(found.stations.ids), found.units) == (["000010601", "010730023"], "ppb")
    assert found.values[:2].tolist() == [[30, 40], [35, 45]]
    assert found.stations.utc_offset[1] == -6


def test_aqs_gives_the_standard_offset_and_ignores_a_timezone(read):
    found = read(AQS_HOURLY + aqs_row("01,073,0023", 1, "00:26", 0.04), timezone="Asia/Tokyo")
    assert (series(found), found.stations.utc_offset[0]) == ({"2024-03-01T00": 0.04}, -5)


def test_instruments_count_equally_and_a_repeated_row_once(read):
    rows = [(1, "01:00", 0.01), (1, "01:30", 0.03), (2, "01:00", 0.06), (2, "01:00", 0.06)]
    found = read(AQS_HOURLY + "".join(aqs_row("1,73,23", *row) for row in rows))
    assert series(found) == {"2024-03-01T01": pytest.approx(0.04)}
    assert dropped(found) == {"duplicate": 1}


def test_aqs_daily_keeps_smoke_and_one_row_for_each_monitor(read):
    rows = [
        "1 HOUR,,{},Included,80.3,200",
        "24-HR BLK AVG,PM25,{},Included,80.2,80.2",
        "24-HR BLK AVG,PM25,{},Excluded,9,9",
    ]
    found = read(AQS_DAILY + "".join(f"6,1,7,88101,3,{row.format('2020-09-10,ug/m3')}\n" for row in rows))
    assert (found.step, found.statistic, series(found)) == (DAY, "mean", {"2020-09-10T00": 80.2})
    assert dropped(found) == {"duplicate": 1, "events_excluded": 1}


@pytest.mark.parametrize(
    ("asked", "rule", "value"), [(None, "mda8-us", 0.05), ("max", "max", 0.07), ("mean", "mean", 0.03)]
)
def test_aqs_daily_ozone_follows_the_statistic(read, asked, rule, value):
    rows = [
        "1 HOUR,Ozone 1-hour 1979,{},0.03,0.07",
        "8-HR RUN AVG BEGIN HOUR,Ozone 8-Hour 2008,{},0.031,0.052",
    ]
    rows.append("8-HR RUN AVG BEGIN HOUR,Ozone 8-hour 2015,{},0.035,0.05")
    text = AQS_DAILY + "".join(f"6,1,7,44201,1,{row.format('2020-09-10,ppm,None')}\n" for row in rows)
    found = read(text, statistic=asked)
    assert (found.statistic, series(found)) == (rule, {"2020-09-10T00": value})


def test_aqs_download_is_month_first_and_names_its_statistic(read):
    text = "Date,Site ID,POC,Daily Max 8-hour Ozone Concentration,Units\n01/02/2024,10730023,1,0.041,ppm\n"
    found = read(text)
    assert (cells(found), found.statistic) == ({("010730023", "2024-01-02T00"): 0.041}, "mda8-us")
    with pytest.raises(InputError, match="holds the daily mda8-us, but --obs-statistic is mean"):
        read(text, statistic="mean")


def test_airnow_indexes_are_not_concentrations(read):
    found = read(
        "AQSID,Latitude,Longitude,ValidDate,ValidTime,OZONE_AQI,OZONE_Measured,PM25,PM25_Unit,OZONE,OZONE_Unit\n"
        "010030010,30.5,-87.9,09/02/2026,15:00,38,1,10.6,UG/M3,43.0,PPB\n",
        variable="44201",
    )
    assert (found.units, series(found)) == ("ppb", {"2026-09-02T15": 43})


def test_eea_rejects_by_flag_and_by_length(read):
    found = read(
        EEA
        + eea_row("05 01:00:00", "05 02:00:00", 0.5, validity=3)
        + eea_row("05 02:00:00", "05 03:00:00", 25, validity=-1)
        + eea_row("05 03:00:00", "05 05:00:00", 26)
    )
    assert (series(found), dropped(found)) == (
        {"2024-03-05T00": 0.5},
        {"flagged_invalid": 1, "other_duration": 1},
    )


def test_an_eea_day_stamped_in_a_neighbouring_zone_keeps_its_date(read):
    found = read(EEA + eea_row("04 23:00:00", "05 23:00:00", 21))
    assert (found.step, series(found)) == (DAY, {"2024-03-05T00": 21})


def test_eea_parquet_is_utc_plus_one_in_summer_and_joins_sampling_points(tmp_path):
    paths = [
        eea_parquet(tmp_path / "a", "LU/SPO-LU0101A_00008_100", [("10.1", 1), ("33", -1)]),
        eea_parquet(tmp_path / "b", "LU/SPO-LU0101A_00008_101", [("20.1", 1), ("4.7", 2)]),
    ]
    assert cells(read_observations(paths)) == {
        ("LU0101A", "2024-07-01T00"): pytest.approx(15.1),
        ("LU0101A", "2024-07-01T01"): 4.7,
    }
    assert str(read_observations(paths, timezone="Europe/Rome").start) == "2024-06-30T23:00:00"


def test_eea_metadata_names_a_station_that_its_sampling_point_does_not(tmp_path, write):
    sites = write(
        "Air Quality Station EoI Code,Sampling Point Id,Timezone,Longitude,Latitude\n"
        "AT9STEF,SPO.09.STEF.1720.8.1,UTC+01,16.37,48.21\n"
    )
    found = read_observations(
        [eea_parquet(tmp_path / "a", "AT/SPO.09.STEF.1720.8.1", [("9", 1)])], stations=sites
    )
    assert positions(found.stations) == {"AT9STEF": (48.21, 16.37)}


def test_uk_air_sites_side_by_side(read):
    found = read(
        UK_AIR_TITLES + "Site Name,,North,,,,South,\nLatitude,,56.5,,,,51.5,\nLongitude,,-2.9,,,,-0.1,\n"
        "Date,Time,Ozone,Status,Nitrogen dioxide,Status,Ozone,Status\n"
        "2024-01-01,23:00:00,50.5,V ugm-3,8,V ugm-3,No data,\n"
        "2024-01-01,24:00:00,51.5,S ugm-3,9,V ugm-3,31.5,P ugm-3 (BAM)\n",
        variable="ozone",
    )
    assert cells(found) == {("North", "2024-01-01T22"): 50.5, ("South", "2024-01-01T23"): 31.5}
    assert positions(found.stations) == {"North": (56.5, -2.9), "South": (51.5, -0.1)}
    assert (found.units, dropped(found)) == ("ug m-3", {"missing": 1, "flagged_invalid": 1})


def test_uk_air_site_year_file(read):
    found = read(
        "Data supplied by UK-AIR on 1/2/2025\nAll Data GMT hour ending\n,,Harwell,,,,,\n"
        "Date,time,PM<sub>10</sub> particulate matter (Hourly measured),status,unit,"
        "Carbon monoxide,status,unit\n"
        " \n02-01-2024,01:00,12.5,R,ugm-3 (FIDAS),0.2,R,mgm-3\n",
        variable="pm10",
    )
    assert (found.units, cells(found)) == ("ug m-3", {("Harwell", "2024-01-02T00"): 12.5})


def test_uk_air_dates_that_a_spreadsheet_turned_month_first_get_a_message(read):
    rows = "".join(f"1/{day}/2024,01:00,5.5,V ugm-3\n" for day in (1, 2, 3))
    with pytest.raises(InputError, match="can't tell day from month in '1/2/2024 01:00'"):
        read("Date,Time,Ozone,Status\n" + rows)


def test_describing_lists_every_pollutant_with_its_units(write):
    rows = "03/05/24|00:00|000010601|Bay|-4|NO2|PPB|7|A\n03/05/24|02:00|000010602|Bay|-4|PM2.5|UG/M3|3|A\n"
    found = describe_table(write(rows))
    assert (found.kind, found.format, found.steps, found.stations) == ("observations", "AirNow hourly", 3, 2)
    assert (found.start, found.end) == ("2024-03-05T00:00:00Z", "2024-03-05T02:00:00Z")
    assert found.variables == {"no2": "ppb", "pm25": "ug m-3"}
    sites = describe_table(write("site,lat,lon\nA,45,9\nB,46,9\n"))
    assert (sites.kind, sites.stations) == ("stations", 2)


@pytest.mark.parametrize(
    "text",
    [
        "date,time,ozone,status\n2024-03-05,01:00,7,ok\n",
        "site,date,time,ozone,status\nA,2024-03-05,01:00,7,V\n",
    ],
)
def test_a_plain_table_with_a_header_like_uk_airs_is_not_shifted(read, text):
    assert series(read(text)) == {"2024-03-05T01": 7}
