import numpy as np
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.errors import InputError, OptionError
from tests.readers.observations.views import cells, dropped, series


def table(*times, header="time"):
    return f"{header};o3\n" + "".join(f"{time};{value}\n" for value, time in enumerate(times, 1))


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2024-03-14T13:00:00Z",
            "2024-03-14 13:00",
            "2024-03-14T13",
            "2024-03-14 13:26:05.5",
            "2024/3/14 13:00",
        ),
        *(
            "2024-03-14T18:30:00+05:30",
            "2024-03-14 09:00 -0400",
            "2024-03-14 14:00 CET",
            "2024-03-14 13:00:00 UTC",
        ),
        *("14/03/2024 13:00", "3/14/2024 1:00 PM", "14.03.2024 13.00", "14-03-24 13h", "14-Mar-24 13:00"),
        *(
            "March 14, 2024 1:00 p.m.",
            "Thu, 14 Mar 2024 13:00:00 GMT",
            "14MAR2024:13:00:00",
            "2024-03-14_13:00:00",
        ),
        *("2024031413", "20240314T130000Z", "202403141300", "45365.5416666", "1710421200", "1710421200000"),
        "2024-03-14 12:59:59.995",
    ],
)
def test_spellings_of_an_hour(read, text):
    assert series(read(table(text))) == {"2024-03-14T13": 1}


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("date;time", "2024-03-14;13:00"),
        ("Date;Hour", "2024-03-14 00:00:00;13"),
        ("date;time", "20240314;1300"),
        ("date;time", "45365;0.541666667"),
        ("year;month;day;hour", "2024;3;14;13"),
        ("year;month;day;hour;minute", "2024;3;14;13;5"),
        ("date;datetime;hour", "2024-03-14;2024-03-14 13:00;13"),
        ("time_local;time_utc", "2024-03-14 08:00;2024-03-14 13:00"),
        ("Time (UTC+1)", "2024-03-14 14:00"),
        ("time;timezone", "2024-03-14 09:00;America/New_York"),
        ("local_time;utc_offset", "2024-03-14 08:00;-5"),
        ("end_time", "2024-03-14 14:00"),
        ("date;hour ending", "2024-03-14;14"),
        ("start;end", "2024-03-14 13:00;2024-03-14 14:00"),
        ("date;end time", "2024-03-14;14:00"),
        ("date;end time;start time", "2024-03-14;14:00;13:00"),
        ("start_date;end_date;time", "2001-01-01;2030-01-01;2024-03-14 13:00"),
        ("", "2024-03-14 13:00"),
    ],
)
def test_time_columns(read, header, text):
    assert series(read(table(text, header=header))) == {"2024-03-14T13": 1}


def test_local_time_across_both_clock_changes(read):
    times = [f"2024-03-31 {hour}:00" for hour in ("01", "03")]
    times += [f"2024-10-27 {hour}:00" for hour in ("01", "02", "02", "03")]
    hours = [
        "2024-03-31T00",
        "2024-03-31T01",
        "2024-10-26T23",
        "2024-10-27T00",
        "2024-10-27T01",
        "2024-10-27T02",
    ]
    assert series(read(table(*times), timezone="Europe/Rome")) == dict(zip(hours, range(1, 7), strict=True))
    newest_first = series(read(table(*times[::-1]), timezone="europe/rome"))
    assert newest_first == dict(zip(hours, range(6, 0, -1), strict=True))


@pytest.mark.parametrize(("spring", "autumn"), [((1, 3, 4), (2, 2, 3)), ((1, 2, 4), (2, 3, 3))])
def test_hour_ending_labels_by_either_clock(read, spring, autumn):
    times = [f"2024-03-31 0{hour}:00" for hour in spring] + [f"2024-10-27 0{hour}:00" for hour in autumn]
    hours = [
        "2024-03-30T23",
        "2024-03-31T00",
        "2024-03-31T01",
        "2024-10-26T23",
        "2024-10-27T00",
        "2024-10-27T01",
    ]
    found = read(table(*times), timezone="Europe/Rome", stamp="end")
    assert series(found) == dict(zip(hours, range(1, 7), strict=True))


def test_each_station_gets_both_autumn_hours(read):
    rows = [("A", 1), ("B", 2), ("A", 3), ("B", 4)]
    text = "station,time,o3\n" + "".join(f"{name},2024-11-03 01:00,{value}\n" for name, value in rows)
    assert read(text, timezone="America/Chicago").values.tolist() == [[1, 2], [3, 4]]


def test_an_hour_that_the_clocks_skip_is_named(read, caplog):
    found = read(table("2024-03-31 01:00", "2024-03-31 02:00", "2024-03-31 03:00"), timezone="Europe/Rome")
    assert (found.values.ravel().tolist(), dropped(found)) == ([1, 3], {"no_such_time": 1})
    assert "line 3: '2024-03-31 02:00' is skipped when clocks go forward" in caplog.text


def test_an_offset_in_the_file_beats_the_option(read):
    assert series(read(table("2024-07-01T13:00Z"), timezone="-05:00")) == {"2024-07-01T13": 1}
    assert series(read(table("2024-07-01T13:00"), timezone="UTC-5")) == {"2024-07-01T18": 1}


def test_local_times_need_a_zone(read):
    with pytest.raises(InputError, match=r"times are local.*--timezone"):
        read(table("2024-07-01 13:00", header="Local Time"))
    with pytest.raises(OptionError, match="'Rome' is not a time zone"):
        read(table("2024-07-01 13:00"), timezone="Rome")


def test_quarter_hours_go_to_their_hour(read):
    text = table("2024-07-01 00:30", "2024-07-01 00:45", "2024-07-01 01:00")
    assert series(read(text)) == {"2024-07-01T00": 1.5, "2024-07-01T01": 3}
    assert series(read(text, stamp="end")) == {"2024-07-01T00": 2}


def test_hours_up_to_24_mark_their_end(read):
    text = table("2024-07-01;1", "2024-07-01;24", header="date;hour")
    assert series(read(text)) == {"2024-07-01T00": 1, "2024-07-01T23": 2}
    assert series(read(text, stamp="start")) == {"2024-07-01T01": 1, "2024-07-02T00": 2}


def test_day_and_month_are_settled_by_any_row_or_by_the_option(read):
    assert list(series(read(table("01/02/2024", "13/02/2024")))) == ["2024-02-01T00", "2024-02-13T00"]
    assert list(series(read(table("01/02/2024", "01/13/2024")))) == ["2024-01-02T00", "2024-01-13T00"]
    assert list(series(read(table("01/02/2024"), date_order="dmy"))) == ["2024-02-01T00"]
    assert list(series(read(table("01.02.2024")))) == ["2024-02-01T00"]


@pytest.mark.parametrize(
    "dates",
    [("01/01/2024", "01/02/2024"), ("13/01/2024", "01/14/2024", "01/15/2024"), ("24/03/01", "24/03/02")],
)
def test_dates_that_can_be_read_two_ways_are_refused(read, dates):
    with pytest.raises(InputError, match=r"obs.csv, line [23]: can't tell day from month in '../"):
        read(table(*dates))


@pytest.mark.parametrize("clock", ["", " 00:00", "T00:00:00+02:00", " 23:59"])
def test_daily_rows_are_never_hours_and_keep_their_date(read, clock):
    found = read(table(f"2024-07-01{clock}", f"2024-07-02{clock}"), step_hint=HOUR)
    assert (found.step, series(found)) == (DAY, {"2024-07-01T00": 1, "2024-07-02T00": 2})


def test_a_zone_does_not_move_a_day(read):
    assert list(series(read(table("2024-07-01", "2024-07-02"), timezone="Asia/Tokyo"))) == [
        "2024-07-01T00",
        "2024-07-02T00",
    ]


def test_a_lone_midnight_follows_the_other_files_or_the_grid(read):
    midnight = table("2024-07-01 00:00")
    assert read(midnight).step == HOUR
    assert read(midnight, step_hint=DAY).step == DAY
    assert read(midnight, table("2024-07-01 01:00"), step_hint=DAY).step == HOUR
    assert read(midnight, table("2024-07-02 00:00")).step == DAY


def test_a_date_alone_among_hours_is_midnight(read):
    assert list(series(read(table("2024-07-01 23:00:00", "2024-07-02")))) == [
        "2024-07-01T23",
        "2024-07-02T00",
    ]


def test_one_row_a_day_away_from_midnight_needs_saying(read):
    text = table(*(f"2024-01-{day}T23:00:00Z" for day in range(10, 20)))
    with pytest.raises(InputError, match=r"one row a day.*--obs-statistic.*--obs-stamp"):
        read(text)
    assert read(text, stamp="start").step == HOUR
    days = read(text, timezone="Europe/Rome")
    assert (days.step, str(days.start)) == (DAY, "2024-01-11T00:00:00")


def test_a_daily_sampler_among_hourly_stations_is_not_taken_for_hours(read, caplog):
    days = "".join(f"D,2024-07-0{day} 00:00,9\n" for day in (1, 2, 3))
    text = "station,time,pm10\nH,2024-07-01 00:00,1\nH,2024-07-01 01:00,2\n" + days
    hourly = read(text, step_hint=HOUR)
    assert cells(hourly) == {("H", "2024-07-01T00"): 1, ("H", "2024-07-01T01"): 2}
    assert dropped(hourly) == {"other_step": 3}
    assert "hourly and daily rows are mixed" in caplog.text
    assert dropped(read(text, step_hint=DAY)) == {"other_step": 2}


def test_one_bad_time_is_counted_and_many_are_refused(read, caplog):
    found = read(table("2024-07-01 01:00", "2024-02-31 02:00", "2024-07-01 03:00"))
    assert (len(series(found)), dropped(found)) == (2, {"unreadable_time": 1})
    assert "line 3: '2024-02-31 02:00' is not a time" in caplog.text
    with pytest.raises(InputError, match=r"line 3: 'noon' is not a time.*\(2 such rows"):
        read(table("2024-07-01 01:00", "noon", "dusk"))


@pytest.mark.parametrize("year", [2205, 2052, 1025])
def test_a_mistyped_year_is_refused_by_line(read, monkeypatch, year):
    monkeypatch.setattr(
        np, "full", lambda shape, *rest, full=np.full: full(shape, *rest) if shape < 1000 else 1 / 0
    )
    with pytest.raises(InputError, match=rf"obs.csv, line 3: the date {year}-07-01 is \d+ years from"):
        read(table("2025-07-01 01:00", f"{year}-07-01 02:00", "2025-07-01 03:00"))


def test_a_stations_years_of_service_are_not_the_rows_date(read):
    assert series(read(table("2001-01-01;2024-03-14", header="start_date;date"))) == {"2024-03-14T00": 1}


def test_hours_in_an_unrecognised_column_are_not_averaged_into_days(read):
    with pytest.raises(InputError, match="many values a day, but no column gives the time of day"):
        read(table(*(f"A;2024-03-14;{hour}" for hour in range(6)), header="station;date;h"))
