"""Planted truths that `auto` must find."""

from dataclasses import replace

import numpy as np
import pytest

import downscale
from downscale.data.flags import Flag
from downscale.methods.auto import METHOD
from downscale.methods.inputs import Sites
from tests.methods.auto.worlds import (
    as_runs,
    between,
    blanked,
    daily_issues,
    fit,
    red_noise,
    rmse,
    with_grid,
    world,
)


@pytest.fixture(scope="module")
def hourly():
    inputs = world()
    return inputs, fit(inputs)


def errors(fitted, inputs, samples):
    return METHOD.predict(fitted.state, inputs, samples).values - inputs.response[samples.row]


def test_it_recovers_a_displaced_linear_relation():
    inputs = world(noise=0.1, drift=0)
    fitted = fit(inputs)
    assert fitted.settings[0].startswith("power=1,model_power=1,")
    assert rmse(errors(fitted, inputs, daily_issues(inputs)), 0) < 0.2
    expected = 0.8 * (np.arange(len(inputs.cells)) == inputs.sites.cell[:, None] + 2)
    np.testing.assert_allclose(METHOD.cell_weights(fitted.state, inputs, np.arange(8)), expected, atol=0.02)


@pytest.mark.parametrize("hour", [0, 13])
def test_recent_observations_count_for_less_as_the_lead_grows(hourly, hour):
    inputs, fitted = hourly
    samples = daily_issues(inputs, hour=hour, days=4)
    error, lead = errors(fitted, inputs, samples), inputs.time[samples.row] - samples.issued
    first, later, last = (rmse(error[(lead >= a) & (lead < b)], 0) for a, b in ((0, 1), (6, 24), (72, 96)))
    blind = METHOD.predict(fitted.state, blanked(inputs, slice(None)), samples).values
    assert first < 0.6 * later
    assert later < last < rmse(blind, inputs.response[samples.row])


@pytest.mark.parametrize("day", [1, 24])
def test_a_lasting_step_in_the_model_leaves_no_bias(day):
    inputs = world(days=90, day=day, drift=0)
    upgraded = with_grid(inputs, inputs.field.values + np.float32(15) * (inputs.time >= 45 * day)[:, None])
    assert abs(np.nanmean(errors(fit(inputs), upgraded, daily_issues(inputs, first=75)))) < 1


def test_held_out_errors_are_like_those_that_follow():
    inputs = world(days=120, day=1, stations=40)
    fitted, training = fit(inputs, 60), between(inputs, 0, 60)
    samples, routine = training.validation_samples()
    held_out = rmse(fitted.held_out[routine], training.response[samples.row[routine]])
    assert held_out == pytest.approx(rmse(errors(fitted, inputs, daily_issues(inputs, 60)), 0), rel=0.1)


def test_held_out_forecasts_find_no_skill_in_noise():
    inputs = world(days=45, day=1, stations=40)
    noise = np.random.default_rng(1).normal(50, 5, inputs.observed.shape)
    samples, _ = inputs.validation_samples()
    assert rmse(fit(replace(inputs, observed=noise)).held_out, noise[samples.row]) > noise.std()


def test_older_runs_are_trusted_less():
    inputs = as_runs(world(drift=0), growth=5)
    fitted, samples = fit(inputs), inputs.run_samples()
    samples = samples.take(samples.issued >= 45 * 24)
    late = inputs.time[samples.row] - samples.issued >= 72
    error = errors(fitted, inputs, samples)
    right_for_fresh_runs = 5 + 0.8 * inputs.field.values[:, inputs.sites.cell + 2] - inputs.response
    assert rmse(error[late], 0) < 0.7 * rmse(right_for_fresh_runs[samples.row[late]], 0)
    assert rmse(error[~late], 0) < rmse(error[late], 0)


def test_one_station_without_a_grid_learns_from_weather_and_yesterday():
    rng, inputs = np.random.default_rng(0), world(days=700, day=1, stations=1)
    weather = red_noise(rng, (700, 1, 2), 2)
    weather[..., 1] += weather[..., 0]
    observed = 60 + 10 * weather[..., 0] + 5 * red_noise(rng, (700, 1), 4)
    weather[::15, 0, 0] = np.nan
    nowhere = np.full(1, np.nan)
    inputs = replace(
        inputs,
        observed=observed,
        sites=Sites(nowhere, nowhere, np.array([-1]), np.zeros(1)),
        field=None,
        cells=None,
        local=None,
        covariates=weather,
        covariate_names=("temperature", "radiation"),
        lags=(1,),
    )
    fitted, samples = fit(inputs, 500), daily_issues(inputs, 500)
    assert {"covariate_temperature", "year_cos", "lead_0d:lag_1d"} <= set(fitted.terms)
    assert "lead_1d:lag_1d" not in fitted.terms
    assert rmse(errors(fitted, inputs, samples), 0) < 4.5
    assert not METHOD.predict(fitted.state, inputs, samples).flags.any()


def test_the_terms_are_named_and_the_last_error_fades_with_lead(hourly):
    _, fitted = hourly
    estimate = dict(zip(fitted.terms, fitted.estimates.mean(axis=0), strict=True))
    assert len(estimate) == len(fitted.terms)
    assert {"intercept", "component_1", "no_recent:site"} <= set(estimate)
    assert max((name for name in estimate if name.startswith("cell_")), key=estimate.get) == "cell_x+2_y+0"
    first, late = (
        estimate[f"{at}:surprise"] + estimate[f"{at}:error_latest"] for at in ("lead_0h", "lead_24-47h")
    )
    assert first > 0.6
    assert abs(late) < first / 3
    assert not (fitted.flags & Flag.POOLED).any()


@pytest.mark.parametrize(
    ("folder", "split"), [("eastus_cmaq_o3", "2005-08-31"), ("washington_wrfchem_pm25", "2012-09-21")]
)
def test_it_beats_every_baseline_on_real_data(shared, folder, split):
    data = shared / "data" / folder
    scores = downscale.evaluate(data / "grid.nc", data / "obs.csv", split=split).scores
    error = scores.query("station == 'ALL'").set_index("method").rmse_station_mean
    assert error["auto"] < 0.9 * error.drop("auto").min()


@pytest.mark.parametrize("day", [1, 24])
def test_a_spike_does_little_harm_but_an_episode_is_followed(day):
    inputs = world(day=day)
    samples, observed = daily_issues(inputs), inputs.observed.copy()
    observed[40 * day, 0] = 5000
    spiked = replace(inputs, observed=observed)
    fitted = fit(spiked)
    assert rmse(errors(fitted, spiked, samples), 0) < 1.1 * rmse(errors(fit(inputs), inputs, samples), 0)

    observed[60 * day :] = 400
    values = METHOD.predict(fitted.state, spiked, daily_issues(inputs, first=65)).values
    assert np.median(values[:day]) > 220
