"""Choosing the variable, covariates, units and stations."""

import numpy as np
import pandas as pd
import pytest

from downscale.errors import InputError
from downscale.parallel import open_workers
from downscale.readers.observations import averaging, read_observations, read_stations, select_stations
from tests.readers.observations.views import cells, dropped, positions, series

T1, T2 = "2024-07-01T01", "2024-07-01T02"
TWO = f"station,time,O3 (ppb),no2,Temp,temp_max,remark\nA,{T1},40,9,21,25,calm\nA,{T2},,8,22,26,windy\n"


def test_the_variable_is_named_shared_with_the_grid_or_the_only_one(read):
    assert read(TWO, variable="go3").variable == "o3"
    assert read(TWO, offered=["no2", "pm25"]).variable == "no2"
    assert read(TWO, covariates=["no2"]).variable == "o3"
    assert read(TWO, variable="temp").values.ravel().tolist() == [21, 22]
    assert read(TWO, column="TEMP_MAX").variable == "temp_max"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "it holds no2, o3. Choose one with --variable"),
        ({"variable": "pm25"}, r"no pm25 among .*no2.*--obs-column"),
        ({"variable": "pm25", "covariates": ["temp"]}, "no pm25 among"),
        ({"offered": ["so2"], "allow_empty": True}, "it holds no2, o3, but the grid has so2"),
        ({"column": "tmep"}, r"no column 'tmep'"),
        ({"column": "no2", "variable": "o3"}, "holds no2, not o3"),
        ({"variable": "o3", "only": ["B"]}, r"none of the stations in --only \(B\) is among A"),
    ],
)
def test_what_is_not_there_is_named(read, options, message):
    with pytest.raises(InputError, match=message):
        read(TWO, **options)


def test_a_plain_value_column_is_the_wanted_variable_but_another_is_not(read):
    assert read(f"station,time,value\nA,{T1},4\n", variable="OZONE").variable == "o3"
    assert read(f"station,time,value\nA,{T1},4\n").variable == "value"
    with pytest.raises(InputError, match="no o3 among humidity"):
        read(f"station,time,humidity\nA,{T1},4\n", variable="o3")


def test_two_columns_for_one_pollutant_need_a_choice(read):
    with pytest.raises(InputError, match=r"'o3_ppb', 'o3_ugm3'. Choose with --obs-column"):
        read(f"station,time,o3_ppb,o3_ugm3\nA,{T1},4,8\n")
    assert read(f"station,time,o3_ppb,o3_ugm3\nA,{T1},4,8\n", column="o3_ugm3").units == "ug m-3"


def test_covariates_are_numeric_columns_and_extend_the_axis(read):
    found = read(TWO, variable="o3", covariates=["*", "on_the_grid"])
    assert {name: values.ravel().tolist() for name, values in found.covariates.items()} == {
        "no2": [9, 8],
        "Temp": [21, 22],
        "temp_max": [25, 26],
    }
    assert (found.units, len(found.values), dropped(found)) == ("ppb", 2, {"missing": 1})
    assert len(read(TWO, variable="o3").values) == 1


def test_covariates_among_parameters_and_wind_round_north(read):
    rows = [("00", "o3", 40), ("00", "wd", 350), ("30", "wd", 20), ("00", "pressure", 999), ("00", "no2", 3)]
    text = "station,time,parameter,value\n" + "".join(f"A,{T1}:{row[0]},{row[1]},{row[2]}\n" for row in rows)
    found = read(text, variable="o3", covariates=["WD", "pres*"])
    assert {name: values.item() for name, values in found.covariates.items()} == pytest.approx(
        {"wd": 5, "pressure": 999}
    )


def test_a_table_without_ids_is_one_station(read):
    found = read(
        "id,date,maxO3,T12\n1,2001-06-01,87,18.5\n2,2001-06-02,82,18.4\n3,2001-06-03,,17.6\n",
        column="maxO3",
        covariates=["T*"],
    )
    assert (list(found.stations.ids), found.values.shape, list(found.covariates)) == (
        ["station"],
        (3, 1),
        ["T12"],
    )
    assert np.isnan(found.stations.latitude).all()
    assert positions(read(f"time,o3\n{T1},4\n", stations="site,lat,lon\nX,45,9\n").stations) == {"X": (45, 9)}


def test_stations_with_unrecognised_ids_are_not_averaged(read):
    with pytest.raises(InputError, match="Call the column of stations 'station'"):
        read(f"Ort,time,o3\nA,{T1},4\nB,{T1},9\n")
    assert list(read(f"time,lat,lon,o3\n{T1},45,9,4\n{T1},46,9,5\n").stations.ids) == ["45.0_9.0", "46.0_9.0"]


def test_a_column_for_each_station(read):
    found = read(
        f"time,007,NO,12\n{T1},1,2,\n", variable="o3", stations="id,lat,lon\n7,45,9\nNO,46,9\n12,47,9\n"
    )
    assert cells(found) == {("007", T1): 1, ("NO", T1): 2}
    assert positions(found.stations)["007"] == (45, 9)
    assert list(read(f"time,North,South\n{T1},1,2\n", variable="o3").stations.ids) == ["North", "South"]


def test_a_column_for_each_hour_is_refused(read):
    with pytest.raises(InputError, match="a column for each hour"):
        read("date," + ",".join(f"H{hour:02}" for hour in range(1, 25)) + "\n2024-07-01" + ",5" * 24 + "\n")


def test_ids_stay_text(read):
    ids = ["007", "1e5", "7", "<script>", "=1+1", "NA", "null"]
    found = read("station,time,o3\n" + "".join(f"{name},{T1},{at}\n" for at, name in enumerate(ids)))
    assert (list(found.stations.ids), found.values.ravel().tolist()) == (ids, list(range(7)))


def test_one_station_typed_in_two_ways_is_one(read):
    found = read(f"station,time,o3\nNord,{T1},1\n NORD ,{T2},2\nNord,2024-07-01T03,3\n")
    assert (list(found.stations.ids), len(series(found))) == (["Nord"], 3)


def test_ids_match_however_they_are_spelt(read):
    ids = np.array(["010730023", "007", "7", "Nord", "LU0101A"], object)
    assert list(ids[select_stations(ids, ["01-073-0023", "7", "NORD", "x"])]) == ["010730023", "7", "Nord"]
    assert list(ids[select_stations(ids, ["840010730023", "07"])]) == ["010730023"]
    text = f"site,time,o3\nUdine,{T1},1\n10730023,{T1},2\nC,{T1},3\n"
    sites = "code,name,lat,lon,utc_offset\nU1,udine,46,13,1\n01-073-0023,B,33.5,273.25,-6\nZ,Z,1,1,0\n"
    found = read(text, stations=sites, only=["U1", "010730023"])
    assert positions(found.stations) == {"10730023": (33.5, -86.75), "Udine": (46, 13)}
    assert found.stations.utc_offset.tolist() == [-6, 1]


def test_rows_far_from_their_station_are_left_out(read, caplog):
    text = f"station,time,lat,lon,o3\nA,{T1},55,9,1\nA,{T1},45,9,2\nA,{T2},45,9,3\n"
    found = read(text)
    assert (positions(found.stations), series(found)) == ({"A": (45, 9)}, {T1: 2, T2: 3})
    assert dropped(found) == {"other_position": 1}
    assert "some rows of A lie over 5 km" in caplog.text


@pytest.mark.parametrize(
    "row", ["45,5;-2,25", "45.5N;2.25 W", "45°30'00\"N;2°15'W", "45.5;357.75", "45.5;(2.25)", "45.5;−2.25"]
)
def test_spellings_of_a_position(write, row):
    text = f"Site ID;Latitude (°);Longitude (°)\nA;{row}\nB;0;0\nTotal;91;3\n".replace('00"', "00″")
    stations = read_stations(write(text))
    assert (list(stations.ids), positions(stations)["A"]) == (["A", "B"], (45.5, -2.25))
    assert np.isnan(stations.latitude[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("station,x,y\nA,1,2\n", "needs the columns station, latitude and longitude"),
        ("station,lat,lon\nA,-122.6,45.5\n", r"line 2: latitude '-122.6'.*swapped"),
        ("station,lat,lon\nA,45,9\nA,48,9\n", r"line 3: A is at \(48.0, 9.0\), but earlier"),
        ("station,lat,lon\n", "no stations in it"),
    ],
)
def test_bad_station_tables(write, text, message):
    with pytest.raises(InputError, match=message):
        read_stations(write(text))


def units_table(*rows):
    return "station,time,unit,o3\n" + "".join(f"S{at},{T1},{row}\n" for at, row in enumerate(rows))


def test_mixed_units_become_the_commonest(read):
    text = units_table("µg/m³,80", "ug/m3,81", "ppm,0.05")
    assert read(text).values[0] == pytest.approx([80, 81, 99.76], abs=0.02)
    assert read(text, celsius=25).values[0, 2] == pytest.approx(98.09, abs=0.02)


def test_the_units_option_fills_in_but_never_overrides(read):
    assert read(units_table(",4")).units is None
    assert read(units_table(",4"), units="PPB").units == "ppb"
    assert read(units_table("ppm,0.04"), units="ppb").units == "ppm"
    with pytest.raises(InputError, match=r"1 give no unit. Name theirs with --obs-units"):
        read(units_table("ppm,0.04", ",40"))
    with pytest.raises(InputError, match="AQI, is not a known unit"):
        read(units_table("AQI,40"))
    assert dropped(read(units_table("ppb,40", "AQI,40"))) == {"other_units": 1}


def test_every_dropped_row_is_counted_for_its_station(read):
    rows = ["A,{}:00,-999,ok", "A,{}:10,9999,ok", "A,{}:20,NA,ok", "B,{}:00,5,invalid", "B,{}:10,Calib,ok"]
    rows += ["B,{}:20,-70,ok", "B,{}:30,-1,ok", "B,{}:40,3,ok"]
    found = read("station,time,o3,status\n" + "".join(row.format(T1) + "\n" for row in rows))
    assert cells(found) == {("B", T1): 1}
    assert {reason: count.tolist() for reason, count in found.dropped.items()} == {
        "sentinel": [2, 0],
        "missing": [1, 0],
        "flagged_invalid": [0, 1],
        "unreadable": [0, 1],
        "impossible": [0, 1],
    }


def test_data_frames_with_time_as_a_column_or_the_index():
    times = pd.date_range("2024-07-01 03:00", periods=2, freq="h", tz="Europe/Rome")
    frame = pd.DataFrame(
        {"station": [7.0, 7.0], "time": times, "o3": pd.array([4, None], "Int64"), "t": [1.5, 2]}
    )
    before = frame.copy()
    sites = pd.DataFrame({"latitude": [45.0], "longitude": [9.0]}, index=pd.Index(["007"], name="station"))
    for source in (
        frame,
        frame.set_index(["station", "time"]),
        frame.set_index("time").rename_axis(None).tz_convert(None),
    ):
        found = read_observations([source], covariates=["t"], stations=sites)
        assert (cells(found), cells(found, found.covariates["t"])) == (
            {("7", T1): 4},
            {("7", T1): 1.5, ("7", T2): 2},
        )
        assert positions(found.stations) == {"7": (45, 9)}
    pd.testing.assert_frame_equal(frame, before)


def test_many_files_give_the_same_in_any_order_and_on_workers(write):
    hours = np.datetime64("2024-07-01T00") + np.arange(120).astype("m8[h]")
    paths = [
        write(f"station,time,o3\nS{at % 7},{hour}:00,{at}\nS9,{hour}:00,1\n", f"{at}.csv")
        for at, hour in enumerate(hours)
    ]
    expected = {(f"S{at % 7}", str(hour)): at for at, hour in enumerate(hours)} | {
        ("S9", str(hour)): 1 for hour in hours
    }
    with open_workers(2) as workers:
        found = read_observations([*paths[::-1], paths[5]], workers=workers)
    assert (cells(found), dropped(found)) == (expected, {"duplicate": 2})


def test_averaging_in_parts_changes_nothing(read, monkeypatch):
    rows = [f"S{at % 3},2024-07-01T0{at % 5}:{at:02},{at}\n" for at in range(45)]
    monkeypatch.setattr(averaging, "_SORTED_ROWS", 4)
    expected = {(f"S{at % 3}", f"2024-07-01T0{at % 5}"): at + 15 for at in range(15)}
    assert cells(read("station,time,o3\n" + "".join(rows))) == expected
