"""The several ways to the same forecast agree."""

import numpy as np
import pandas as pd
import pytest

import downscale
from downscale.methods.table import METHODS
from tests.world import day, invoke, make_world, read, spawn

WORLD = make_world(14)
VALUES = ["forecast", "lower", "upper"]


@pytest.mark.parametrize("method", ["auto", "pfc"])
@pytest.mark.parametrize("until", [True, False])
def test_fit_then_predict_in_a_new_process_equals_run(method, until, tmp_path):
    grid, obs = WORLD.write(tmp_path)
    if not until:
        WORLD.before(day(12, 5)).to_csv(obs, index=False)
    common = [
        grid,
        "--obs",
        obs,
        "--method",
        method,
        "--daily",
        "max",
        "--threshold",
        "80",
        "--obs-delay",
        "2h",
    ]
    common += ["--until", day(12)] * until
    assert invoke("run", *common, "--no-report", "--out", tmp_path / "run").exit_code == 0
    assert invoke("fit", *common, "--out", tmp_path / "fit").exit_code == 0
    model = tmp_path / "fit" / "model.nc"
    before = model.read_bytes()
    issued = ["--issued", day(12)] * until
    done = spawn(
        "predict", grid, "--obs", obs, "--model", model, *issued, "--out", tmp_path / "fit/forecast.csv"
    )
    assert done.returncode == 0, done.stderr
    for name in "forecast.csv", "forecast_daily.csv", "coefficients.csv", "diagnostics.csv":
        assert (tmp_path / "fit" / name).read_text() == (tmp_path / "run" / name).read_text()
    assert len(read(tmp_path / "fit/forecast.csv")) == 4 * (48 if until else 43)
    assert model.read_bytes() == before


@pytest.mark.parametrize("method", METHODS)
def test_every_method_survives_its_model_file(method, tmp_path):
    options = {"method": method, "until": day(12), "covariate": "temperature", "lag": "1d"}
    fitted = downscale.fit(WORLD.grid, WORLD.obs, out=tmp_path, **options)
    in_memory, from_file = (
        downscale.predict(WORLD.grid, WORLD.obs, model=model, issued=day(12), daily="mean").forecast
        for model in (fitted, tmp_path / "model.nc")
    )
    pd.testing.assert_frame_equal(from_file, in_memory, check_exact=True)
    assert (in_memory.lower <= in_memory.forecast).all() and (in_memory.forecast <= in_memory.upper).all()


def assert_same_issue(replayed, forecast):
    same = replayed[replayed.issued == forecast.issued[0]].merge(forecast, on=["station", "time"])
    assert len(same) == len(forecast)
    for name in VALUES:
        np.testing.assert_allclose(same[f"{name}_x"], same[f"{name}_y"], rtol=1e-5)


@pytest.mark.parametrize("method", ["auto", "kalman", "persistence", "ridge"])
def test_evaluate_equals_a_daily_loop_of_predict(method):
    world = make_world(48)
    options = {"method": method, "lag": "1d", "obs_delay": "1h"}
    replayed = downscale.evaluate(world.grid, world.obs, split=day(14), no_report=True, **options).predictions
    model = downscale.fit(world.grid, world.obs, until=day(14), **options)
    for number in 14, 15, 47:
        grid = world.grid.sel(time=slice(day(number - 30), day(number, 23)))
        obs = world.before(day(number)).query("time >= @grid.time.values[0]")
        forecast = downscale.predict(grid, obs, model=model, issued=day(number)).forecast
        assert_same_issue(replayed[replayed.method == method], forecast)


def test_evaluate_equals_predict_on_overlapping_runs(tmp_path):
    world = make_world(20)
    runs = world.write_runs(tmp_path, range(18))
    delays = {"issue_delay": "330min", "obs_delay": "45min"}
    replayed = downscale.evaluate(runs, world.obs, split=day(14), no_report=True, **delays).predictions
    model = downscale.fit(runs, world.obs, until=day(14), **delays)
    for number in 14, 17:
        forecast = downscale.predict(runs[: number + 1], world.obs, model=model).forecast
        assert forecast.issued[0] == day(number, 5.5).tz_localize("UTC")
        assert (forecast.lead_hours.min(), forecast.lead_hours.max()) == (0.5, 65.5)
        assert_same_issue(replayed[replayed.method == "auto"], forecast)


def test_the_order_of_rows_and_files_does_not_matter(tmp_path):
    for number in range(14):
        WORLD.grid.isel(time=slice(24 * number, 24 * number + 24)).to_netcdf(tmp_path / f"{number}.nc")
    files = [tmp_path / f"{number}.nc" for number in np.random.default_rng(0).permutation(14)]
    options = {"method": "pcr", "until": day(12), "no_report": True}
    tidy = downscale.run(WORLD.grid, WORLD.obs, **options).forecast
    shuffled = downscale.run(files, WORLD.obs.sample(frac=1, random_state=0), **options).forecast
    pd.testing.assert_frame_equal(shuffled, tidy, check_exact=True)


def test_one_stations_gaps_cost_no_other_anything():
    gappy = WORLD.obs[(WORLD.obs.station != "A") | (WORLD.obs.time.dt.day % 3 == 0)]
    options = {"method": "pcr", "until": day(12), "no_report": True}
    whole, holed = (downscale.run(WORLD.grid, obs, **options).forecast for obs in (WORLD.obs, gappy))
    others = whole.station != "A"
    np.testing.assert_allclose(holed.forecast[others], whole.forecast[others], rtol=1e-9)


@pytest.mark.parametrize(("hours", "runs"), [(72, None), (24, True)])
def test_fit_and_predict_treat_the_newest_run_as_run_does(tmp_path, hours, runs):
    files, obs = WORLD.write_runs(tmp_path, range(12), hours), WORLD.before(day(11, 12))
    options = {"method": "pcr", "issue_delay": "6h", "runs": runs}
    expected = downscale.run(files, obs, no_report=True, **options).forecast
    model = downscale.fit(files, obs, **options)
    pd.testing.assert_frame_equal(downscale.predict(files, obs, model=model).forecast, expected)
    alone = downscale.predict(files[-1], obs, model=model).forecast
    pd.testing.assert_frame_equal(
        alone[["issued", "time", "forecast"]], expected[["issued", "time", "forecast"]]
    )


def test_since_and_until_mean_the_same_training_in_evaluate():
    options = {"method": "kalman", "since": day(4), "until": day(10), "no_report": True}
    replayed = downscale.evaluate(WORLD.grid, WORLD.obs, split=day(11), **options).predictions
    forecast = downscale.run(WORLD.grid, WORLD.obs, issued=day(11), horizon="1d", **options).forecast
    assert_same_issue(replayed[replayed.method == "kalman"], forecast)
