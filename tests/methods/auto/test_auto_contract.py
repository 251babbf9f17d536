"""What a forecast may depend on, and how it degrades."""

from dataclasses import replace

import numpy as np
import pytest

from downscale.data.flags import Flag
from downscale.methods.auto import METHOD
from downscale.methods.contract import Tuning
from downscale.methods.forecaster import Forecaster
from downscale.methods.inputs import Samples
from downscale.parallel.workers import ThreadWorkers
from tests.methods.auto.worlds import (
    as_runs,
    between,
    blanked,
    daily_issues,
    fit,
    only,
    rmse,
    with_grid,
    world,
)

ISSUE_DAY = 60


@pytest.fixture(scope="module")
def hourly():
    inputs = replace(world(), lags=(24, 31 * 24))
    return inputs, fit(inputs).state


@pytest.fixture(scope="module", params=["hourly", "daily", "runs"])
def kind(request, hourly):
    if request.param == "hourly":
        return hourly
    inputs = world(day=1) if request.param == "daily" else as_runs(world())
    return inputs, fit(inputs).state


def issue(inputs, day=ISSUE_DAY, delay_days=0.0):
    step = day * inputs.steps_per_day
    if inputs.run_issued is None:
        samples = inputs.series_samples(np.array([step]), inputs.steps_per_day)
    else:
        samples = inputs.run_samples()
        samples = samples.take(samples.issued == step)
    return replace(samples, known=samples.issued - int(delay_days * inputs.steps_per_day))


@pytest.mark.parametrize("delay_days", [0, 0.3, 4, 29, 40])
def test_a_forecast_uses_only_the_known_part_of_the_last_30_days(kind, delay_days):
    inputs, state = kind
    samples, day = issue(inputs, delay_days=delay_days), inputs.steps_per_day
    issued, oldest = samples.issued[0], samples.issued[0] - 30 * day
    observed = inputs.observed.copy()
    observed[:oldest] = observed[samples.known[0] :] = 500
    later = inputs.time >= issued + day
    if inputs.run_issued is not None:
        later = (inputs.time >= issued) & (inputs.run_issued != issued)
    grid = np.where((later | (inputs.time < oldest))[:, None], np.float32(500), inputs.field.values)
    changed = METHOD.predict(state, replace(with_grid(inputs, grid), observed=observed), samples)
    expected = METHOD.predict(state, inputs, samples)
    np.testing.assert_allclose(changed.values, expected.values, rtol=1e-12)
    np.testing.assert_array_equal(changed.flags, expected.flags)


def test_a_replay_equals_a_forecast_from_the_last_30_days(kind):
    inputs, state = kind
    inputs = inputs.take(np.flatnonzero(inputs.time // inputs.steps_per_day != ISSUE_DAY - 1))
    samples = daily_issues(inputs, 2) if inputs.run_issued is None else inputs.run_samples()
    replay = METHOD.predict(state, inputs, samples)
    recent = between(inputs, ISSUE_DAY - 30, ISSUE_DAY + (1 if inputs.run_issued is None else 4))
    live = METHOD.predict(state, recent, issue(recent, 30))
    same = samples.issued == ISSUE_DAY * inputs.steps_per_day
    np.testing.assert_allclose(live.values, replay.values[same], rtol=1e-10)
    assert not live.flags.any()
    assert not replay.flags[same].any()


def test_threads_give_the_same_fit(hourly):
    inputs, state = hourly
    with ThreadWorkers(3, None) as workers:
        again = fit(inputs, tuning=Tuning(workers=workers)).state
    for name, variable in state.items():
        np.testing.assert_array_equal(again[name].values, variable.values)


def test_stale_observations_fade_into_the_fit_that_needs_none(hourly):
    inputs, state = hourly
    inputs, samples = replace(inputs, observed=inputs.observed + 20), issue(inputs)
    blind = METHOD.predict(state, blanked(inputs, slice(None)), samples)
    assert (blind.flags == Flag.NO_RECENT).all()
    pull = []
    for days in range(0, 29, 2):
        values, flags = METHOD.predict(state, blanked(inputs, slice((ISSUE_DAY - days) * 24, None)), samples)
        pull.append((values - blind.values).mean())
        assert (flags == (0 if not days else Flag.STALE_OBS if days < 27 else Flag.NO_RECENT)).all()
    assert pull[0] > 15
    assert pull[-1] == 0
    assert np.abs(np.diff(pull)).max() < 5
    assert (np.diff(pull[2:]) < 0).all()


def test_a_silent_station_alone_is_flagged(hourly):
    inputs, state = hourly
    values, flags = METHOD.predict(state, blanked(inputs, slice(None), 2), issue(inputs))
    assert np.isfinite(values).all()
    assert (flags == Flag.NO_RECENT * (np.arange(8) == 2)).all()


def test_sampling_every_third_day_is_routine():
    inputs = world(day=1)
    inputs = replace(inputs, observed=np.where(inputs.time[:, None] % 3, np.nan, inputs.local.astype(float)))
    assert not METHOD.predict(fit(inputs).state, inputs, daily_issues(inputs)).flags.any()


@pytest.mark.parametrize(("model_days", "observed_days"), [(2, 2), (0, 30)])
def test_short_history_is_flagged_and_still_helps(hourly, model_days, observed_days):
    inputs, state = hourly
    short, blind, observed = [], [], []
    for day in range(46, 70, 2):
        given = between(inputs, day - observed_days, day + 1)
        given = given.take(np.flatnonzero(given.time >= (observed_days - model_days) * 24))
        samples = issue(given, observed_days)
        values, flags = METHOD.predict(state, given, samples)
        assert (flags == Flag.SHORT_HISTORY).all()
        short.append(values)
        blind.append(METHOD.predict(state, blanked(given, slice(None)), samples).values)
        observed.append(given.response[samples.row])
    assert rmse(np.array(short), observed) < rmse(np.array(blind), observed)


def test_the_forecast_steps_alone_are_enough(hourly):
    inputs, state = hourly
    alone = between(inputs, ISSUE_DAY, ISSUE_DAY + 1)
    values, flags = METHOD.predict(state, alone, issue(alone, 0, delay_days=0.1))
    blind = METHOD.predict(state, blanked(inputs, slice(None)), issue(inputs))
    np.testing.assert_allclose(values, blind.values, atol=0.5)
    assert (flags == Flag.NO_RECENT).all()


def test_a_new_station_gets_the_pooled_forecast_and_changes_no_other():
    inputs = world(stations=12)
    old, samples = only(inputs, np.arange(10)), daily_issues(inputs)
    state = fit(old).state
    extended = Forecaster("auto", {"method": state}).with_new_stations(2).parts["method"]
    values, flags = METHOD.predict(extended, blanked(inputs, slice(None), 11), samples)
    np.testing.assert_allclose(values[:, :10], METHOD.predict(state, old, samples).values, rtol=1e-10)
    assert (flags[:, 10:] == [Flag.POOLED, Flag.POOLED | Flag.NO_RECENT]).all()
    observed = inputs.response[samples.row]
    for station in 10, 11:
        raw = inputs.local[samples.row, station]
        assert rmse(values[:, station], observed[:, station]) < 0.7 * rmse(raw, observed[:, station])


def test_missing_cells_are_bridged_and_a_missing_step_is_flagged(hourly):
    inputs, state = hourly
    samples, grid = issue(inputs), inputs.field.values.copy()
    grid[samples.row[3], inputs.sites.cell[0]] = grid[samples.row[9]] = np.nan
    values, flags = METHOD.predict(state, with_grid(inputs, grid), samples)
    np.testing.assert_allclose(values, METHOD.predict(state, inputs, samples).values, atol=25)
    assert (Flag.MISSING_CELLS * (np.arange(24) == 9) == flags.T).all()


def test_cells_beyond_the_radius_do_not_count():
    inputs = replace(world(day=1, stations=20), radius_km=20.0)
    state, samples, cells = fit(inputs).state, daily_issues(inputs), inputs.cells
    far = np.abs(cells.latitude - inputs.sites.latitude[0]) * 111 > 20
    changed = with_grid(inputs, inputs.field.values + np.float32(30) * far)
    before, after = (METHOD.predict(state, given, samples).values for given in (inputs, changed))
    np.testing.assert_allclose(after[:, 0], before[:, 0], rtol=1e-12)
    assert not METHOD.cell_weights(state, inputs, np.array([0]))[0, far].any()


@pytest.mark.parametrize("day", [1, 24])
@pytest.mark.parametrize(
    "fault", ["one day", "two values", "all zero", "constant grid", "dead cells", "negative"]
)
def test_hard_records_give_finite_forecasts(day, fault):
    inputs = world(days=12, day=day, stations=3)
    grid = inputs.field.values
    inputs = {
        "one day": blanked(inputs, slice(day, None)),
        "two values": blanked(inputs, slice(2, None), slice(1, None)),
        "all zero": replace(inputs, observed=0 * inputs.observed),
        "constant grid": with_grid(inputs, 0 * grid),
        "dead cells": with_grid(inputs, np.where(np.arange(grid.shape[1]) % 2, grid, np.float32("nan"))),
        "negative": replace(inputs, observed=inputs.observed - 55),
    }[fault]
    values = METHOD.predict(fit(inputs, 10).state, inputs, daily_issues(inputs, 10)).values
    assert np.abs(values - np.nanmean(inputs.observed)).max() < 60


def test_without_any_observation_there_is_no_forecast():
    inputs = blanked(world(days=5, day=1), slice(None))
    fitted = fit(inputs, 5)
    assert np.isnan(fitted.estimates).all()
    assert np.isnan(METHOD.predict(fitted.state, inputs, Samples(*np.ones((3, 1), int))).values).all()


@pytest.mark.parametrize("recent", [True, False])
def test_hours_that_the_model_never_gives_keep_their_daily_cycle(recent):
    inputs = world(drift=0)
    night = inputs.time % 24 < 4
    inputs = with_grid(inputs, np.where(night[:, None], np.float32("nan"), inputs.field.values))
    samples, given = daily_issues(inputs), inputs if recent else blanked(inputs, slice(None))
    values = METHOD.predict(fit(inputs).state, given, samples).values[night[samples.row]]
    assert values.mean() == pytest.approx(5 + 0.8 * 51, abs=3)  # the mean of all hours is 7 higher
