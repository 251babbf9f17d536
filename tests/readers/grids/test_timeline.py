"""Stamps, calendars, steps, runs and repeats."""

from itertools import permutations

import numpy as np
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.errors import InputError
from tests.readers.grids.writing import cf, hours_of, ioapi, ramp, select, values_of, wrf, write


def constant(hours, value):
    return cf(hours, np.full((len(hours), 4, 5), value, np.float32))


@pytest.mark.parametrize(
    ("stamps", "time", "hours"),
    [
        ([0, 1], {"units": "hours since 2024-07-01 12"}, [12, 13]),
        ([0, 1], {"units": "Hours since 2024-7-1T06:00:00Z"}, [6, 7]),
        ([0, 1], {"units": "hours since 2024-07-01 00:00:00 -6:00"}, [6, 7]),
        ([0, 1], {"units": "hours since 2024-07-01T02:00:00+02:00"}, [0, 1]),
        ([0, 1], {"units": "hours since 2024-07-01 12:30:00.000003"}, [12, 13]),
        ([1.5, 4.5], {}, [0, 3]),
        ([0.25, 0.5], {}, [0.25, 0.5]),
        ([739069, 739069 + 1 / 24], {"units": "days since 1-1-1 00:00:0.0"}, [0, 1]),
        (np.float32(45472 + np.arange(4) / 24), {"units": "days since 1900-01-01"}, [0, 1, 2, 3]),
        ([181, 182], {"units": "days since 2024-01-01", "calendar": "noleap"}, [0, 24]),
        ([180, 181], {"units": "days since 2024-01-01", "calendar": "360_day"}, [0, 24]),
        ([20240701.25, 20240701.5], {"units": "day as %Y%m%d.%f"}, [6, 12]),
        ([2, 1, 0], {}, [0, 1, 2]),
        ([-1, 0], {}, [-1, 0]),
        ([12, 36], {}, [0, 24]),
        ([11.5, 35.5], {}, [0, 24]),
    ],
)
def test_stamps(tmp_path, stamps, time, hours):
    assert hours_of(select(write(tmp_path / "a", cf(stamps, time=time))).time) == hours


@pytest.mark.parametrize(
    "time",
    [{"units": "months since 2024-01-01"}, {"units": "hours since 2024-07-01 EST"}, {"calendar": "moon"}],
)
def test_times_that_cannot_be_read(tmp_path, time):
    with pytest.raises(InputError, match=r"a\.nc: can't read"):
        select(write(tmp_path / "a.nc", cf(time=time)))


@pytest.mark.parametrize(
    ("stamps", "bounds", "hours", "step"),
    [
        ([1, 2], [[0, 1], [1, 2]], [0, 1], HOUR),
        ([1], [[0, 1]], [0], HOUR),
        ([24], [[0, 24]], [0], DAY),
        ([11.5], [[0, 23]], [0], DAY),
        ([11, 35], [[-1, 23], [23, 47]], [0, 24], DAY),
        ([17, 41], [[5, 29], [29, 53]], [0, 24], DAY),
        ([101, 102], [[0, 1], [1, 2]], [100, 101], HOUR),  # stale bounds, so --grid-stamp counts
    ],
)
def test_bounds_outrank_the_option(tmp_path, stamps, bounds, hours, step):
    path = write(tmp_path / "a", cf(stamps, time={"bounds": "edges"}, edges=("time nv", bounds)))
    grid = select(path, stamp="end")
    assert (hours_of(grid.time), grid.step) == (hours, step)


@pytest.mark.parametrize(
    ("hours", "step"),
    [([5], None), ([0, 1, 2, 50, 51], HOUR), ([12, 15, 36, 39, 60], 3 * HOUR), ([0, 24, 96], DAY)],
)
def test_step(tmp_path, hours, step):
    assert select(write(tmp_path / "a", cf(hours, time={"bounds": "absent"}))).step == step


@pytest.mark.parametrize(
    ("name", "labels", "statistic"),
    [
        ("O3_8HRMAX", {}, "mda8-us"),
        ("o3", {"long_name": "daily maximum 8-hour mean"}, "mda8-eu"),
        ("o3", {"cell_methods": "time: maximum"}, "max"),
        ("o3", {"cell_methods": "time: mean"}, "mean"),
        ("o3", {}, None),
    ],
)
def test_daily_statistic(tmp_path, name, labels, statistic):
    assert select(write(tmp_path / "a", cf([0, 24], name=name, labels=labels))).statistic == statistic


def test_a_shared_stamp_counts_once_in_any_order(tmp_path):
    paths = [write(tmp_path / name, constant(np.arange(3) + 2 * n, n + 1)) for n, name in enumerate("cab")]
    for order in permutations(paths):
        grid = select(*order)
        assert (hours_of(grid.time), grid.reference) == (list(range(7)), None)
        assert values_of(grid)[:, 0].tolist() == [1, 1, 2, 2, 3, 3, 3]


def test_a_cold_start_yields_to_the_previous_file(tmp_path):
    cold = ramp(3, 2, 4, 5)
    cold[0] = 1e-16
    grid = select(write(tmp_path / "a", wrf([0, 1, 2])), write(tmp_path / "b", wrf([2, 3, 4], cold)))
    assert values_of(grid)[:, 0].tolist() == [1, 41, 81, 41, 81]


def test_the_same_file_or_a_copy_counts_once(tmp_path):
    path, copy = ioapi(tmp_path / "a"), ioapi(tmp_path / "b")
    (tmp_path / "link").symlink_to(path)
    grid = select(path, path, tmp_path / "link", copy)
    assert (hours_of(grid.time), grid.reference) == ([0, 1, 2], None)


def test_two_scenarios_are_refused(tmp_path):
    paths = [write(tmp_path / f"case{value}", constant([0, 1], value)) for value in (1, 2)]
    with pytest.raises(InputError, match=r"case1 and .*case2 have different values of o3"):
        select(*paths)


def test_overlapping_files_are_runs(tmp_path):
    paths = write(tmp_path / "a", constant([2, 3, 4, 5], 2)), write(tmp_path / "b", constant([0, 1, 2, 3], 1))
    grid = select(*paths)
    assert (hours_of(grid.time), hours_of(grid.reference)) == ([0, 1, 2, 3, 2, 3, 4, 5], [0] * 4 + [2] * 4)
    assert values_of(grid)[:, 0].tolist() == [1] * 4 + [2] * 4
    series = select(*paths, runs=False)
    assert (series.reference, values_of(series)[:, 0].tolist()) == (None, [1, 1, 2, 2, 2, 2])


def test_a_run_is_dated_by_its_header(tmp_path):
    path = write(tmp_path / "a", wrf([12, 13]), {"START_DATE": "2024-07-01_06:00:00"})
    assert select(path).reference is None
    assert hours_of(select(path, runs=True).reference) == [6, 6]


def test_a_scalar_reference_time_makes_a_run(tmp_path):
    issued = ("", -12, {"units": "hours since 2024-07-01", "standard_name": "forecast_reference_time"})
    assert hours_of(select(write(tmp_path / "a", cf(made=issued))).reference) == [-12] * 3


def test_files_joined_end_to_end(tmp_path):
    series = select(write(tmp_path / "a", cf([0, 1, 2, 2, 3, 4])))
    assert (hours_of(series.time), series.reference) == ([0, 1, 2, 3, 4], None)
    runs = select(write(tmp_path / "b", cf([0, 1, 2, 1, 2, 3])))
    assert hours_of(runs.reference) == [0, 0, 0, 1, 1, 1]


def test_daily_and_hourly_files_do_not_mix(tmp_path):
    with pytest.raises(InputError, match=r"days has daily records, but .*hours has shorter"):
        select(write(tmp_path / "hours", cf()), write(tmp_path / "days", cf([24, 48, 72])))


def test_a_mistyped_year_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"2205-07-01.*typo.*years"):
        select(
            write(tmp_path / "a", cf()),
            write(tmp_path / "typo", cf(time={"units": "hours since 2205-07-01"})),
        )


@pytest.mark.parametrize("unwritten", [0, 9.969209968386869e36])
def test_unwritten_stamps_are_left_out(tmp_path, caplog, unwritten):
    grid = select(write(tmp_path / "a.nc", cf([5.0, 6, unwritten, unwritten])))
    assert hours_of(grid.time) == [5, 6]
    assert "a.nc: records with no valid time" in caplog.text


def test_unwritten_flags_and_texts_are_left_out(tmp_path):
    flags = ("TSTEP VAR DATE-TIME", [[[2024183, 0]], [[2024183, 10000]], [[0, 0]]])
    variables = wrf()
    variables["Times"][1][2] = b"\0"
    for path in ioapi(tmp_path / "a", more={"TFLAG": flags}), write(tmp_path / "b", variables):
        assert hours_of(select(path).time) == [0, 1]
