from dataclasses import replace

import numpy as np
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.data.flags import Flag
from downscale.methods.baselines import KALMAN, PERSISTENCE, RAW
from downscale.methods.contract import Tuning, Variable
from tests.methods.planted_weather import as_runs, last_month, series, until, weather

THREE_DAYS = {"half_life": Variable((), np.array(3.0), "")}


def fit(method, inputs):
    return method.fit(inputs, inputs.validation_samples()[0], {}, Tuning())


def issue(inputs, step, horizon=1):
    return inputs.series_samples(np.array([step]), horizon)


def test_raw_is_the_model():
    inputs = weather(5)
    samples = inputs.validation_samples()[0]
    np.testing.assert_array_equal(fit(RAW, inputs).held_out, inputs.local[samples.row])


@pytest.mark.parametrize(
    ("delay", "expected"), [(0, [*range(30, 54)] * 2), (2, [*range(30, 52), 28, 29] * 2)]
)
def test_persistence_repeats_the_last_known_day_without_a_grid(delay, expected):
    inputs = series(np.arange(120.0), obs_delay=delay)
    values, flags = PERSISTENCE.predict({}, inputs, issue(inputs, 54, 48))
    assert values[:, 0].tolist() == expected
    assert not flags.any()


def test_persistence_bridges_gaps_by_earlier_days_and_then_by_other_hours():
    observed = np.arange(96.0)
    observed[48] = observed[1::24] = np.nan
    inputs = series(observed)
    assert PERSISTENCE.predict({}, inputs, issue(inputs, 72, 3)).values[:, 0].tolist() == [24, 71, 50]


@pytest.mark.parametrize("step", [HOUR, DAY])
@pytest.mark.parametrize("delay", [0, 1, 7])
def test_kalman_is_a_weighted_mean_of_errors_at_the_same_hour(step, delay):
    inputs = weather(45, 2, step=step, obs_delay=delay)
    day = inputs.steps_per_day
    issued = 40 * day + day // 3
    found = KALMAN.predict(THREE_DAYS, inputs, issue(inputs, issued, 2 * day)).values
    for lead in range(2 * day):
        past = np.arange(issued - 30 * day, issued - delay)
        past = past[(past - issued - lead) % day == 0]
        errors = np.ma.masked_invalid((inputs.observed - inputs.local)[past])
        bias = np.ma.average(errors, axis=0, weights=0.5 ** ((issued - past) / day / 3))
        np.testing.assert_allclose(found[lead], inputs.local[issued + lead] + bias)


def test_kalman_gives_an_hour_that_is_never_observed_the_bias_of_the_others():
    observed = np.full(96, 7.0)
    observed[2::24] = np.nan
    inputs = series(observed, np.full(96, 10))
    np.testing.assert_allclose(KALMAN.predict(THREE_DAYS, inputs, issue(inputs, 72, 24)).values, 7)


def test_kalman_learns_from_the_newest_run_that_had_been_issued():
    inputs = as_runs(series(np.full(5, 50.0), np.full(5, 50.0), step=DAY), 3, drift=10)
    samples = inputs.run_samples()
    values = KALMAN.predict(THREE_DAYS, inputs, samples.take(samples.issued == 2)).values
    np.testing.assert_allclose(values, 70 - 10 / (1 + 0.5 ** (1 / 3)))


def test_the_half_life_follows_how_fast_the_bias_drifts():
    steady = weather(80, 20, step=DAY)
    walk = np.random.default_rng(0).normal(0, 8, steady.observed.shape).cumsum(axis=0)
    assert fit(KALMAN, steady).settings[0] in ("half_life=14d", "half_life=30d")
    assert fit(KALMAN, replace(steady, observed=steady.observed + walk)).estimates[0] == 1


def test_a_held_out_value_never_sees_its_own_observation():
    inputs = weather(50, 20, step=DAY)
    samples = inputs.validation_samples()[0]
    changed = inputs.observed.copy()
    changed[40:] += np.arange(10)[:, None] * 100
    before, after = fit(KALMAN, inputs), fit(KALMAN, replace(inputs, observed=changed))
    assert before.settings != after.settings
    rows = (samples.issued == 40) & (inputs.time[samples.row] >= 40)
    np.testing.assert_array_equal(before.held_out[rows], after.held_out[rows])


@pytest.mark.parametrize("method", [PERSISTENCE, KALMAN])
@pytest.mark.parametrize(
    ("silent_days", "flag"), [(1, 0), (2, Flag.STALE_OBS), (29, Flag.STALE_OBS), (30, Flag.NO_RECENT)]
)
def test_old_observations_are_flagged_and_older_ones_unused(method, silent_days, flag):
    observed = np.full(41, 7.0)
    observed[40 - silent_days : 40] = np.nan
    inputs = series(observed, np.full(41, 10), step=DAY)
    values, flags = method.predict(THREE_DAYS, inputs, issue(inputs, 40))
    assert flags == flag
    without = 10 if method is KALMAN else np.nan
    np.testing.assert_allclose(values, without if flag == Flag.NO_RECENT else 7)


@pytest.mark.parametrize("method", [PERSISTENCE, KALMAN])
@pytest.mark.parametrize("runs", [False, True])
def test_a_replay_equals_a_live_forecast(method, runs):
    inputs = weather(50, obs_delay=3)
    inputs.observed[100:1000, 0] = inputs.observed[400:, 1] = np.nan
    inputs = as_runs(inputs, 60, drift=0.1) if runs else inputs
    state = fit(method, until(inputs, 600)).state
    samples = inputs.run_samples() if runs else inputs.series_samples(np.arange(5, 1100, 12), 60)
    one = samples.issued == samples.issued[-61]
    replayed = method.predict(state, inputs, samples)
    live = method.predict(state, *last_month(inputs, samples.take(one)))
    np.testing.assert_allclose(live.values, replayed.values[one], rtol=1e-13)
    np.testing.assert_array_equal(live.flags, replayed.flags[one])


@pytest.mark.parametrize("method", [RAW, PERSISTENCE, KALMAN])
@pytest.mark.parametrize("observed", [[np.nan] * 3, [1.0], [1.0, 2.0]])
def test_tiny_records_fit(method, observed):
    inputs = series(observed, np.ones(len(observed)), obs_delay=1)
    found = fit(method, inputs)
    assert found.held_out.shape == (len(inputs.validation_samples()[0]), 1)
    assert np.isfinite(found.held_out).all() == (method is not PERSISTENCE)
