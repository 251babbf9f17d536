from dataclasses import replace

import numpy as np
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.data.flags import Flag
from downscale.errors import InputError
from downscale.methods.daily import day_offsets, fit_daily, observed_daily, predict_daily
from downscale.verification.daily import RULES
from tests.methods.planted_weather import ORIGIN, as_runs, last_month, series, unflagged, until, weather


def fit_model(inputs, rules=tuple(RULES), correct=False):
    """The daily fit of the model taken as the forecast."""
    samples = inputs.validation_samples()[0]
    return fit_daily(inputs, samples, inputs.local[samples.row], rules=rules, correct=correct)


def predict(state, inputs, samples, rule, prediction=None, **options):
    prediction = prediction or unflagged(inputs.local[samples.row])
    options = {"threshold": None, "ppb_per_unit": None} | options
    return predict_daily(state, inputs, samples, prediction, rule=rule, **options)


def one_issue(inputs, issued, horizon, rule, **options):
    return predict(
        fit_model(inputs), inputs, inputs.series_samples(np.array([issued]), horizon), rule, **options
    )


def replay(inputs, rule, correct, split_days=80, **options):
    """Daily forecasts after the split, and what was observed, as flat arrays."""
    day = inputs.steps_per_day
    state = fit_model(until(inputs, split_days * day), [rule], correct)
    samples = inputs.series_samples(np.arange(split_days * day, len(inputs.observed), day), day)
    days = predict(state, inputs, samples, rule, **options)
    observed = observed_daily(inputs.observed, inputs, days.date, rule, options.get("ppb_per_unit"))
    both = np.isfinite(observed + days.value)
    return type(days)(*days[:2], *(column[both] for column in days[2:])), observed[both]


def day_numbers(days):
    return ((days.date - ORIGIN) // DAY).tolist()


def test_the_eu_rule_uses_central_european_time_unless_the_offset_is_fixed():
    sites = weather(1, 2, offsets=[0, 2]).sites
    assert day_offsets(sites, "mda8-eu", False).tolist() == [1, 1]
    assert day_offsets(sites, "mda8-eu", True).tolist() == day_offsets(sites, "max", False).tolist() == [0, 2]


@pytest.mark.parametrize("rule", RULES)
def test_a_baseline_gives_the_plain_statistic_on_each_stations_clock(rule):
    inputs = weather(10, 3, noise=0, offsets=[-8, 0, 5.5])
    days = one_issue(inputs, 120, 96, rule)
    expected = observed_daily(inputs.local, inputs, days.date, rule, None)
    given = np.isfinite(days.value)
    assert (given.sum(axis=0) >= 3).all()
    np.testing.assert_allclose(days.value[given], expected[given])
    np.testing.assert_allclose(days.raw, days.value)
    assert np.isnan(days.probability).all()


@pytest.mark.parametrize(
    ("issued", "horizon", "expected"),
    [(48, 24, [2]), (48, 17, []), (48, 41, [2]), (59, 37, [2, 3]), (60, 36, [3])],
)
def test_gives_the_complete_days_that_lie_mostly_ahead(issued, horizon, expected):
    days = one_issue(weather(6), issued, horizon, "mean")
    assert day_numbers(days) == expected
    assert days.value.shape == days.flags.shape == (len(expected), 6)


def test_a_day_that_only_some_stations_have():
    days = one_issue(weather(6, 2, offsets=[0, -10]), 48, 24, "max")
    assert np.isnan([days.value[0], days.lower[0], days.raw[0]]).tolist() == [[False, True]] * 3


def test_hours_before_the_issue_come_from_known_observations_and_else_from_the_shifted_model():
    inputs = series(np.full(96, 34.0), np.full(96, 10.0), obs_delay=2)
    days = one_issue(inputs, 54, 18, "mean", prediction=unflagged(np.full((18, 1), 22.0)))
    assert (days.value, days.raw) == ((4 * 34 + 20 * 22) / 24, 10)


def test_a_day_is_built_from_one_run():
    inputs = as_runs(series(np.full(144, np.nan), np.full(144, 10.0), offsets=3), 48, drift=5)
    days = predict(fit_model(inputs), inputs, inputs.run_samples(), "mean")
    np.testing.assert_array_equal(days.issued, np.repeat(np.arange(5) * 24, 2))
    np.testing.assert_allclose(days.value[:, 0], 10 + 5 * days.issued / 24)


def test_a_day_has_the_flags_of_its_hours():
    prediction = unflagged(np.full((48, 1), 50.0))
    prediction.flags[[30, 40], 0] = Flag.FALLBACK_RAW, Flag.MISSING_CELLS
    days = one_issue(weather(6, 1), 48, 48, "max", prediction=prediction)
    assert days.flags[:, 0].tolist() == [0, Flag.FALLBACK_RAW | Flag.MISSING_CELLS]


def test_correction_restores_the_peak_that_a_smooth_forecast_misses():
    inputs = weather(120, noise=8)
    plain, observed = replay(inputs, "max", correct=False)
    corrected, _ = replay(inputs, "max", correct=True)
    assert np.mean(observed - plain.value) > 6
    assert abs(np.mean(observed - corrected.value)) < 1.5
    np.testing.assert_array_equal(corrected.raw, plain.raw)


def test_corrected_forecasts_warn_about_as_often_as_exceedances_occur():
    rng = np.random.default_rng(0)
    model = rng.normal(60, 8, (200, 40))
    inputs = series(model + rng.normal(0, 7, model.shape), model, step=DAY)
    plain, observed = replay(inputs, "mean", correct=False)
    corrected, _ = replay(inputs, "mean", correct=True)
    events = np.sum(observed > 74)
    assert np.sum(plain.value > 74) < 0.55 * events
    assert 0.9 * events < np.sum(corrected.value > 74) < 1.35 * events  # leaning to a warning, on purpose


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize(("step", "rule"), [(HOUR, "mda8-eu"), (DAY, "mean")])
def test_intervals_and_probabilities_are_honest(step, rule, correct):
    days, observed = replay(weather(160, 20, step=step), rule, correct, threshold=75.0)
    assert ((days.lower <= days.value) & (days.value <= days.upper)).all()
    assert np.mean((days.lower <= observed) & (observed <= days.upper)) == pytest.approx(0.9, abs=0.035)
    assert days.probability.mean() == pytest.approx(np.mean(observed > 75), abs=0.015)
    assert np.mean((days.probability - (observed > 75)) ** 2) < np.mean((days.value > 75) != (observed > 75))


def drifting():
    """Daily values whose model loses 10 after training."""
    inputs = weather(120, 20, step=DAY)
    inputs.local[80:] -= 10
    return inputs


def test_correction_follows_a_bias_that_training_never_saw():
    inputs = drifting()
    state, samples = fit_model(until(inputs, 80), correct=True), inputs.series_samples(np.array([110]), 1)
    blind = replace(inputs, observed=np.full_like(inputs.observed, np.nan))
    seen, unseen = (predict(state, each, samples, "mean") for each in (inputs, blind))
    assert 0.5 < np.mean(seen.value - unseen.value) < 5


def test_a_plume_in_the_model_moves_a_corrected_value_only_so_far():
    inputs = drifting()
    state, samples = fit_model(until(inputs, 80), correct=True), inputs.series_samples(np.array([110]), 1)
    forecast = unflagged(inputs.local[samples.row])
    inputs.local[110] = 5000
    assert (predict(state, inputs, samples, "mean", forecast).value < forecast.values + 20).all()


def test_us_values_are_whole_ppb_and_exceed_70_from_71():
    inputs = weather(120, 20, step=DAY)
    days, observed = replay(inputs, "mda8-us", True, threshold=70.0, ppb_per_unit=1.0)
    for values in days.value, days.lower, days.upper, days.raw, observed:
        np.testing.assert_array_equal(values, np.trunc(values))
    np.testing.assert_allclose(
        days.probability, replay(inputs, "mda8-us", True, threshold=71.0)[0].probability
    )


def test_a_rule_does_not_depend_on_the_others():
    inputs = weather(20)
    alone, together = fit_model(inputs, ["max"], True), fit_model(inputs, correct=True)
    for name, variable in alone.items():
        np.testing.assert_array_equal(variable.values, together[name].values)


def test_a_rule_that_was_not_fitted_is_named():
    inputs = weather(5)
    with pytest.raises(InputError, match="Fit it again with --daily max"):
        predict(fit_model(inputs, ["mean"]), inputs, inputs.series_samples(np.array([48]), 24), "max")


@pytest.mark.parametrize("hours", [1, 20])
def test_a_record_without_a_complete_day_leaves_the_statistic_as_it_is(hours):
    inputs = weather(5)
    state = fit_model(until(inputs, hours), correct=True)
    days = predict(state, inputs, inputs.series_samples(np.array([48]), 48), "mda8-us", threshold=70.0)
    np.testing.assert_allclose(days.value, days.raw)
    assert (days.upper > days.value).all()
    assert np.isfinite(days.probability).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("hour", [0, 6, 17])
def test_a_replay_equals_a_live_forecast(rule, hour):
    inputs = weather(50, 3, offsets=[-5, 1, 8], obs_delay=2)
    state = fit_model(until(inputs, 800), correct=True)
    samples = inputs.series_samples(np.arange(40, 46) * 24 + hour, 60)
    issued = 43 * 24 + hour
    replayed = predict(state, inputs, samples, rule, threshold=70.0)
    live = predict(state, *last_month(inputs, samples.take(samples.issued == issued)), rule, threshold=70.0)
    one = replayed.issued == issued
    np.testing.assert_array_equal(live.date, replayed.date[one])
    for found, expected in zip(live[2:], replayed[2:], strict=True):
        np.testing.assert_allclose(found, expected[one], rtol=1e-10)


def test_works_without_a_grid():
    inputs = weather(10)
    samples = inputs.validation_samples()[0]
    bare, values = replace(inputs, local=None), inputs.local[samples.row]
    state = fit_daily(bare, samples, values, rules=["mean"], correct=True)
    days = predict(state, bare, samples, "mean", unflagged(values))
    assert np.isnan(days.raw).all()
    assert np.isfinite(days.upper).mean() > 0.9


def test_observed_days_outside_the_record_are_missing():
    inputs = series(np.arange(48.0))
    found = observed_daily(inputs.observed, inputs, ORIGIN + np.array([-1, 1, 1, 0, 2]) * DAY, "max", None)
    np.testing.assert_array_equal(found[:, 0], [np.nan, 47, 47, 23, np.nan])
