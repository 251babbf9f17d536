from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from downscale.data.arrays import DAY, HOUR
from downscale.data.flags import Flag
from downscale.methods.contract import Prediction
from downscale.methods.intervals import exceedance_probability, fit_intervals, predict_intervals
from downscale.methods.intervals.learning import Learner
from downscale.methods.intervals.spread import Cases, Spread
from tests.methods.planted_weather import last_month, series, unflagged, until, weather

# Two months of training widen an interval by 3%, a caution that these unchanging errors don't need.
NINE_IN_TEN = pytest.approx(0.91, abs=0.02)


def fit_model(inputs):
    """Intervals for the model taken as the forecast."""
    samples = inputs.validation_samples()[0]
    return fit_intervals(inputs, samples, inputs.local[samples.row])


def later(inputs, split_days=60):
    """The state from the first days, and daily forecasts for the rest."""
    day = inputs.steps_per_day
    samples = inputs.series_samples(np.arange(split_days * day, len(inputs.observed), day), day)
    return fit_model(until(inputs, split_days * day)), inputs, samples, unflagged(inputs.local[samples.row])


def coverage(state, inputs, samples, prediction, where=True, axis=None):
    lower, upper = predict_intervals(state, inputs, samples, prediction)
    observed = inputs.response[samples.row]
    return np.mean((lower <= observed) & (observed <= upper), axis, where=np.isfinite(observed) & where)


def width(*arguments):
    lower, upper = predict_intervals(*arguments)
    return upper - lower


def with_errors(inputs, change):
    return replace(inputs, observed=inputs.local + change(inputs.observed - inputs.local))


@pytest.mark.parametrize(("step", "stations"), [(HOUR, 6), (DAY, 60)])
def test_covers_nine_in_ten_of_later_observations(step, stations):
    assert coverage(*later(weather(100, stations, step=step))) == NINE_IN_TEN


def test_each_station_gets_its_own_width():
    inputs = with_errors(weather(100, 4), lambda errors: errors * [0.25, 0.5, 1, 2])
    np.testing.assert_allclose(coverage(*later(inputs), axis=0), 0.9, atol=0.045)


def test_widens_with_level():
    inputs = weather(100)
    case = later(with_errors(inputs, lambda errors: errors * inputs.local / 40))
    value = case[3].values
    for part in value < 40, value > 80:
        assert coverage(*case, where=part) == pytest.approx(0.9, abs=0.05)


def test_skewed_errors_give_an_asymmetric_interval():
    case = later(with_errors(weather(100), lambda errors: 3 * np.expm1(errors / 4)))
    lower, upper = predict_intervals(*case)
    assert np.mean(upper - case[3].values) > 3 * np.mean(case[3].values - lower)
    assert coverage(*case) == NINE_IN_TEN


def test_a_biased_forecast_stays_inside_an_interval_that_still_covers_nine_in_ten():
    case = later(with_errors(weather(100), lambda errors: errors - 8))
    assert (predict_intervals(*case)[1] >= case[3].values).all()
    assert coverage(*case) == NINE_IN_TEN


def test_follows_a_season_with_larger_errors_than_any_in_training():
    size = np.repeat([0.7, 1.3, 3, 3], 30 * 24)[:, None]
    inputs = with_errors(weather(120), lambda errors: errors * size)
    state, inputs, samples, prediction = later(inputs)
    settled = samples.issued[:, None] > 80 * 24
    assert coverage(state, inputs, samples, prediction, where=settled) > 0.8  # a fixed width covers 0.42


@pytest.mark.parametrize(("growth", "least", "most"), [(1 / 48, 2, 3.5), (-1 / 200, 1, 1.05)])
def test_widens_with_lead_and_never_narrows(growth, least, most):
    inputs = weather(60, noise=0)
    samples = inputs.validation_samples()[0]
    lead = (inputs.time[samples.row] - samples.issued)[:, None]
    noise = np.random.default_rng(0).normal(size=(len(samples), inputs.stations))
    state = fit_intervals(inputs, samples, inputs.local[samples.row] + noise * (1 + growth * lead))
    ahead = inputs.series_samples(np.array([1000]), 300)
    widths = width(state, inputs, ahead, unflagged(np.full((300, inputs.stations), 60.0)))
    assert (np.diff(widths, axis=0) > -1e-9).all()
    assert least <= widths[-1].mean() / widths[0].mean() + 1e-9 <= most


@pytest.mark.parametrize(
    "flag", [Flag.NO_RECENT, Flag.STALE_OBS, Flag.FALLBACK_LINEAR, Flag.FALLBACK_MEAN, Flag.OUT_OF_RANGE]
)
def test_flagged_forecasts_are_less_sure(flag):
    *case, prediction = later(weather(63))
    flagged = Prediction(prediction.values, prediction.flags | np.uint16(flag))
    assert (width(*case, flagged) > width(*case, prediction)).all()


def test_a_fallback_to_the_mean_has_the_spread_of_the_observations():
    *case, prediction = later(weather(100))
    mean = Prediction(np.full_like(prediction.values, 60), prediction.flags | np.uint16(Flag.FALLBACK_MEAN))
    assert coverage(*case, mean) > 0.86


def test_a_new_station_gets_the_networks_width():
    state, inputs, samples, prediction = later(weather(63))
    for variable in state.values():
        if variable.dims[:1] == ("station",):
            variable.values[0] = np.nan
    inputs.observed[:, 0] = np.nan
    widths = width(state, inputs, samples, prediction).mean(axis=0)
    assert 1 < widths[0] / widths[1:].mean() < 1.5


@pytest.mark.parametrize("observed", [[np.nan] * 3, [5.0], [0.0] * 30, [5.0] * 30, [4.0, 7.0], [-1.0, 0, 1]])
@pytest.mark.parametrize("model", [0.0, 5.0, np.nan])
def test_tiny_and_constant_records_give_ordered_finite_ends(observed, model):
    inputs = series(observed, np.full(len(observed), model), step=DAY)
    case = fit_model(inputs), inputs, inputs.series_samples(np.array([0]), 1), unflagged(np.array([[5.0]]))
    lower, upper = predict_intervals(*case)
    assert 0 <= lower <= 5 <= upper < 100
    assert 0 <= exceedance_probability(*case, 6.0) <= 1


def test_a_missing_forecast_counts_as_little_as_a_missing_observation():
    inputs = weather(20)
    samples = inputs.series_samples(np.arange(0, 480, 24), 24)
    gaps = np.random.default_rng(0).random(inputs.local.shape) < 0.3
    cases = Cases(np.ones((2, 1, 6)), np.zeros(480, int), (samples.row - samples.issued)[:, None])
    learnt = [
        Learner(observed, inputs.local + 3, cases, inputs.time / 24).learn(value)
        for observed, value in [
            (inputs.observed, np.where(gaps, np.nan, inputs.local)),
            (np.where(gaps, np.nan, inputs.observed), inputs.local),
        ]
    ]
    np.testing.assert_equal(*learnt)
    # The noise has a mean size of 3.2, and of 4.1 beside a model that is 3 too high.
    assert Spread.from_state(learnt[0]).scale(inputs.local, cases).mean() == pytest.approx(3.2, rel=0.1)
    assert learnt[0]["stand_ins"].values[0] == pytest.approx(4.1 / 3.2, rel=0.1)


def test_short_records_do_not_promise_too_much():
    cases = [later(weather(40, 1, step=DAY, seed=seed), split_days=6) for seed in range(40)]
    assert 0.86 < np.mean([coverage(*case) for case in cases]) < 0.97


def test_units_only_scale_the_interval():
    inputs = weather(63)
    tiny = replace(inputs, observed=inputs.observed * 1e-9, local=inputs.local * 1e-9)
    np.testing.assert_allclose(width(*later(tiny)) * 1e9, width(*later(inputs)), rtol=1e-4)


def test_works_without_a_grid():
    state, inputs, samples, prediction = later(weather(100))
    training = until(inputs, 1440)
    validation = training.validation_samples()[0]
    state = fit_intervals(replace(training, local=None), validation, training.local[validation.row])
    assert coverage(state, replace(inputs, local=None), samples, prediction) == NINE_IN_TEN


@pytest.mark.parametrize("hour", [0, 13])
def test_a_replay_equals_a_live_forecast(hour):
    state, inputs, _, _ = later(weather(70, obs_delay=2))
    samples = inputs.series_samples(np.arange(60, 68) * 24 + hour, 30)
    values, one = inputs.local[samples.row], samples.issued == 65 * 24 + hour
    replayed = np.array(predict_intervals(state, inputs, samples, unflagged(values)))
    live = predict_intervals(state, *last_month(inputs, samples.take(one)), unflagged(values[one]))
    np.testing.assert_allclose(live, replayed[:, one], rtol=1e-12)


def test_probabilities_are_near_the_true_ones_and_agree_with_the_interval():
    case = state, inputs, samples, prediction = later(weather(120))
    chance = exceedance_probability(*case, 70.0)
    true_chance = norm.sf(70, prediction.values, 4)
    assert np.quantile(np.abs(chance - true_chance), 0.99) < 0.05
    lower, upper = predict_intervals(state, inputs, samples, prediction)
    np.testing.assert_array_equal(chance > 0.05, upper > 70)
    np.testing.assert_array_equal(chance > 0.95, lower > 70)
