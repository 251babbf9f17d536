import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from downscale.data.arrays import DAY, HOUR
from downscale.data.quality import STUCK_HOURS, cycle_shift, screen


def lively(steps, level=40.0):
    return level + np.random.default_rng(0).normal(0, level / 8, (steps, 2))


def lost(values, variable="o3", units="ppb", step=HOUR, causal=False):
    cleaned, counts = screen(values, variable, units, step, causal=causal)
    gone = np.isnan(cleaned) & ~np.isnan(values)
    assert np.array_equal(gone.sum(axis=0), sum(counts.values(), np.zeros(values.shape[1])))
    return np.flatnonzero(gone[:, 0]).tolist()


@pytest.mark.parametrize(
    ("variable", "units", "kept", "impossible"),
    [
        ("o3", "ppb", [-2, 250], [-50, 900]),
        ("o3", "ppm", [-0.002, 0.25], [40]),
        ("OZONE", None, [0.04, 600], [-99, 5000]),
        ("pm25", "ug m-3", [-8, 999, 2500], [-100, 9000]),
        ("temperature", None, [-60, 1e6], [np.inf]),
    ],
)
def test_impossible_values_go_and_episodes_and_small_negatives_stay(variable, units, kept, impossible):
    values = np.array([*kept, *impossible], float)[:, None]
    before = values.copy()
    assert lost(values, variable, units) == list(range(len(kept), len(values)))
    assert np.array_equal(values, before)


def test_a_stuck_run_goes_whole_or_from_when_it_is_known():
    values = lively(100)
    values[20:50, 0] = 37.2
    assert lost(values) == list(range(20, 50))
    assert lost(values, causal=True) == list(range(20 + STUCK_HOURS - 1, 50))
    values[32, 0] = np.nan
    assert len(lost(values)) == 29


def test_a_calm_half_day_stays():
    values = lively(100)
    values[20:32, 0] = 30
    assert lost(values) == []


def test_days_need_a_shorter_run():
    values = lively(30)
    values[3:7, 0], values[10:17, 0] = 41, 42
    assert lost(values, step=DAY) == list(range(10, 17))


@pytest.mark.parametrize("level", [0, 0.5, 2])
def test_weeks_at_the_detection_limit_of_a_clean_site_stay(level):
    values = lively(1000, level=2)
    values[100:600, 0] = level
    assert lost(values, "no2") == []


def test_days_of_zero_are_a_dead_instrument_where_there_is_always_some():
    values = lively(500)
    values[10:40, 0], values[100:200, 0] = 0, 0
    assert lost(values, "o3") == lost(values, "no2") == list(range(100, 200))


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 3, 40, 41, 900, np.nan]), st.sampled_from([1, 2, 9, 80])), min_size=1
    ),
    st.data(),
)
def test_a_causal_verdict_rests_on_the_last_four_days_alone(runs, data):
    values = np.concatenate([np.full(length, level, float) for level, length in runs])[:, None]
    now = data.draw(st.integers(0, len(values) - 1))
    whole, _ = screen(values, "o3", "ppb", HOUR, causal=True)
    recent, _ = screen(values[max(now - 96, 0) : now + 1], "o3", "ppb", HOUR, causal=True)
    np.testing.assert_array_equal(whole[now], recent[-1])


def test_nothing_to_screen():
    assert screen(np.empty((0, 3)), "o3", None, HOUR, causal=False)[0].shape == (0, 3)


@pytest.mark.parametrize(("shift", "expected"), [(0, None), (2, None), (3, 3), (-6, -6), (12, 12)])
def test_a_shifted_daily_cycle_is_found(shift, expected):
    hours = np.arange(24 * 20)
    model, observed = (
        lively(len(hours)) + 15 * np.sin((hours[:, None] - lag) * np.pi / 12) for lag in (0, shift)
    )
    observed[::7] = np.nan
    assert cycle_shift(observed, model, hours % 24) == expected


def test_no_shift_is_claimed_without_a_cycle_or_without_hours():
    noise = np.random.default_rng(1).normal(20, 5, (2, 24 * 30, 3))
    assert cycle_shift(*noise, np.arange(24 * 30) % 24) is None
    assert cycle_shift(*noise, np.zeros(24 * 30, int)) is None
