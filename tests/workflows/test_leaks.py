"""Nothing that a forecast uses may date from after its issue time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import downscale
from downscale.methods.table import METHODS
from tests.world import day, make_world

WORLD = make_world(14)
VALUES = ["forecast", "lower", "upper"]
TAMPERING = {
    "scaled": lambda values: values * 3 + 11,
    "stuck": lambda values: values * 0 + 55.5,
    "absent": lambda values: values * np.nan,
}


def tampered(obs, since, how="scaled"):
    return obs.assign(o3=obs.o3.where(obs.time < since, TAMPERING[how](obs.o3)))


def issued_by(predictions, time):
    return predictions[predictions.issued <= time.tz_localize("UTC")].reset_index(drop=True)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=2)
@given(hour=st.integers(0, 23), delay=st.sampled_from([2, 0, 30]), how=st.sampled_from(list(TAMPERING)))
def test_later_observations_leave_a_forecast_unchanged(method, hour, delay, how):
    issued = day(10, hour)
    options = {"method": method, "issued": issued, "obs_delay": f"{delay}h", "lag": ["1h", "1d"]}
    options |= {"daily": "mean", "threshold": 70, "no_report": True}
    honest = downscale.run(WORLD.grid, WORLD.obs, **options)
    changed = downscale.run(
        WORLD.grid, tampered(WORLD.obs, issued - pd.Timedelta(hours=delay), how), **options
    )
    pd.testing.assert_frame_equal(changed.forecast, honest.forecast, check_exact=True)
    pd.testing.assert_frame_equal(changed.forecast_daily, honest.forecast_daily, check_exact=True)


@pytest.mark.parametrize("protocol", [{}, {"window": "6d", "step": "2d"}, {"horizon": "3d", "issue_hour": 7}])
@pytest.mark.parametrize("how", ["scaled", "stuck"])
def test_a_replay_sees_nothing_after_each_issue(protocol, how):
    options = {"method": ["auto", "pcr"], "lag": "1d", "split": day(8), "no_report": True, **protocol}
    cut = day(10, protocol.get("issue_hour", 0))
    honest = downscale.evaluate(WORLD.grid, WORLD.obs, **options).predictions
    changed = downscale.evaluate(WORLD.grid, tampered(WORLD.obs, cut, how), **options).predictions
    np.testing.assert_allclose(issued_by(changed, cut)[VALUES], issued_by(honest, cut)[VALUES], rtol=1e-6)
    assert not np.allclose(changed.forecast, honest.forecast)


def test_no_recent_hides_everything_after_the_split():
    options = {"split": day(9), "no_recent": True, "no_report": True}
    honest = downscale.evaluate(WORLD.grid, WORLD.obs, **options).predictions
    changed = downscale.evaluate(WORLD.grid, tampered(WORLD.obs, day(9)), **options).predictions
    pd.testing.assert_frame_equal(changed[VALUES], honest[VALUES], check_exact=True)


@pytest.mark.parametrize("method", ["auto", "pcr", "kalman"])
def test_a_run_that_is_not_out_yet_is_not_used(method, tmp_path):
    runs = WORLD.write_runs(tmp_path, range(11))
    options = {"method": method, "issued": day(10, 3), "issue_delay": "6h", "no_report": True}
    with_it = downscale.run(runs, WORLD.obs, **options).forecast
    without = downscale.run(runs[:-1], WORLD.obs, **options).forecast
    pd.testing.assert_frame_equal(with_it, without, check_exact=True)
    assert with_it.lead_hours.max() == 44


def test_history_reaches_back_thirty_days_and_no_further():
    world = make_world(50)
    model = downscale.fit(world.grid, world.obs, until=day(12))
    old = world.obs.assign(o3=world.obs.o3.where(world.obs.time >= day(18), world.obs.o3 + 40))
    grid = world.grid.where(world.grid.time >= day(18), world.grid + 30)
    grid.o3.attrs["units"] = "ug m-3"
    honest = downscale.predict(world.grid, world.obs, model=model, issued=day(48)).forecast
    changed = downscale.predict(grid, old, model=model, issued=day(48)).forecast
    pd.testing.assert_frame_equal(changed, honest, check_exact=True)


def test_training_past_the_issue_time_is_refused():
    with pytest.raises(downscale.DownscaleError, match=r"--until .* is after --issued"):
        downscale.run(WORLD.grid, WORLD.obs, issued=day(9), until=day(10))


@pytest.mark.parametrize("rule", ["mean", "mda8-us"])
def test_a_local_day_is_unknown_until_its_last_hour_has_ended(rule):
    world = make_world(40)
    grid = world.grid.resample(time="1D").mean(keep_attrs=True)
    options = {"obs_statistic": rule, "day_offset": -8, "no_report": True}
    for issued in day(36), day(36, 9):
        honest = downscale.run(grid, world.obs, issued=issued, **options).forecast
        changed = downscale.run(grid, tampered(world.obs, issued), issued=issued, **options).forecast
        pd.testing.assert_frame_equal(changed, honest, check_exact=True)
