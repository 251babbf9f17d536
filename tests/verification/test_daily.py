import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from downscale.verification.daily import RULES, daily_statistic, exceeded_from, exceeds

START = np.datetime64("2024-07-01", "s")


def statistics(values, rule, offset=0.0, **options):
    dates, found = daily_statistic(np.asarray(values)[:, None], START, np.array([offset]), rule, **options)
    return dict(zip(np.datetime_as_string(dates, "D"), found[:, 0], strict=True))


def second_day(values, rule, **options):
    return statistics(values, rule, **options)["2024-07-02"]


def night_episode():
    values = np.full(96, 30.0)
    values[48:55] = 80
    return values


@pytest.mark.parametrize(("rule", "day_before", "day"), [("mda8-us", 73, 30), ("mda8-eu", 30, 73.75)])
def test_the_rules_give_a_night_episode_to_different_days(rule, day_before, day):
    found = statistics(night_episode(), rule, ppb_per_unit=1)
    assert (found["2024-07-02"], found["2024-07-03"]) == (day_before, day)


def test_values_for_fitting_are_not_truncated():
    assert second_day(night_episode(), "mda8-us") == 73.75


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_truncation_survives_round_off(dtype):
    ppb = np.arange(1, 400)
    values = np.tile((ppb / 1000).astype(dtype), (72, 1))
    _, found = daily_statistic(values, START, np.zeros(len(ppb)), "mda8-us", ppb_per_unit=1000)
    np.testing.assert_allclose(found[1] * 1000, ppb, rtol=1e-6)


def test_hours_are_truncated_before_they_are_averaged():
    assert second_day(np.tile([70.9, 71.9], 36), "mda8-us", ppb_per_unit=1) == 70


@pytest.mark.parametrize(("level", "expected"), [(114, 71), (113, np.nan)])
def test_five_hours_count_if_they_exceed_the_standard_with_zeros_in_the_gaps(level, expected):
    values = np.full(72, np.nan)
    values[36:41] = level
    np.testing.assert_equal(second_day(values, "mda8-us", ppb_per_unit=1), expected)
    assert np.isnan(second_day(values, "mda8-us"))


@pytest.mark.parametrize(("level", "expected"), [(71, 71), (70.9, np.nan)])
def test_an_incomplete_day_counts_if_it_exceeds_the_standard(level, expected):
    values = np.full(72, np.nan)
    values[36:44] = level
    np.testing.assert_equal(second_day(values, "mda8-us", ppb_per_unit=1), expected)


@pytest.mark.parametrize(("rule", "hours"), [("mean", 42), ("max", 42), ("mda8-eu", 40), ("mda8-us", 49)])
def test_one_hour_decides_whether_a_day_is_complete(rule, hours):
    assert second_day(np.full(hours, 5.0), rule) == 5
    assert np.isnan(second_day(np.full(hours - 1, 5.0), rule))


@pytest.mark.parametrize(
    ("offset", "last_hour"), [(0, 47), (-5, 52), (1, 46), (5.5, 41), (-3.5, 50), (5.75, 41)]
)
def test_days_follow_local_standard_time(offset, last_hour):
    assert second_day(np.arange(96.0), "max", offset=offset) == last_hour


def test_dates_cover_every_station_and_a_start_need_not_be_midnight():
    start = START + np.timedelta64(22, "h")
    dates, found = daily_statistic(np.tile(np.arange(30.0)[:, None], 2), start, np.array([2, -8]), "mean")
    np.testing.assert_array_equal(
        dates, np.array(["2024-07-01", "2024-07-02", "2024-07-03"], "datetime64[s]")
    )
    np.testing.assert_array_equal(found, [[np.nan, np.nan], [11.5, 19.5], [np.nan, np.nan]])


def test_no_hours_give_no_days():
    dates, found = daily_statistic(np.empty((0, 3)), START, np.zeros(3), "mean")
    assert (dates.shape, found.shape) == ((0,), (0, 3))


def by_hand(values, midnight, rule):
    def hours(first, count):
        span = range(midnight + first, midnight + first + count)
        return [values[hour] for hour in span if 0 <= hour < len(values) and not np.isnan(values[hour])]

    if rule in ("mean", "max"):
        return getattr(np, rule)(hours(0, 24)) if len(hours(0, 24)) >= 18 else np.nan
    starts, needed = (range(7, 24), 13) if rule == "mda8-us" else (range(-7, 17), 18)
    means = [np.mean(hours(start, 8)) for start in starts if len(hours(start, 8)) >= 6]
    return max(means) if len(means) >= needed else np.nan


@given(st.sampled_from(list(RULES)), st.integers(0, 999), st.integers(1, 100))
def test_agrees_with_a_plain_loop(rule, seed, hours):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((hours, 3)) < 0.15, np.nan, rng.normal(40, 30, (hours, 3)))
    offsets = rng.integers(-12, 15, 3)
    dates, found = daily_statistic(values, START, offsets, rule)
    midnights = (dates - START) // np.timedelta64(1, "h")
    expected = [[by_hand(values[:, k], hour - offsets[k], rule) for k in range(3)] for hour in midnights]
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_an_exceedance_is_strictly_above_after_truncation():
    values = np.array([70, 70.9, 71, np.nan])
    assert exceeds(values, 70, "mda8-us", 1).tolist() == [False, False, True, False]
    assert exceeds(np.float32(values / 1000), 0.07, "mda8-us", 1000).tolist() == [False, False, True, False]
    assert exceeds(values, 70, "mda8-eu", 1).tolist() == [False, True, True, False]
    assert exceeded_from(0.07, "mda8-us", 1000) == 0.071
    assert exceeded_from(120, "mda8-eu", 0.5) == 120


def test_round_off_breaks_no_tie():
    assert not exceeds(np.array(0.1 + 0.2), 0.3, "mean", None)
    assert not exceeds(np.array([50.4], np.float32), 50.4, "max", None).any()
