import numpy as np
import pandas as pd
import pytest

import downscale
from downscale import DownscaleError
from downscale.methods.table import METHODS
from tests.world import CELLS, day, make_world

WORLD = make_world(14)


def estimates(result):
    return result.coefficients.pivot(index="station", columns="term", values="estimate")


def test_planted_coefficients_are_recovered():
    world = make_world(10, noise=0)
    result = downscale.fit(world.grid, world.obs, method="linear")
    np.testing.assert_allclose(estimates(result)[["intercept", "cell"]], [[5, 0.8]] * 4, rtol=1e-7)
    diagnostics = result.diagnostics.set_index("station")
    assert diagnostics.n.to_dict() == world.obs.station.value_counts().to_dict()
    assert (diagnostics.rmse_cv < 1e-4).all() and (diagnostics.rmse_raw > 5).all()


def test_the_training_period_includes_since_and_excludes_until():
    world = make_world(10, gaps=0)
    result = downscale.fit(world.grid, world.obs, method="linear", since=day(2, 3), until=day(5, 1))
    assert set(result.diagnostics.n) == {70}


def test_a_grid_covariate_is_read_at_the_stations_cell_and_at_its_lag():
    world = make_world(10, noise=0, gaps=0)
    temperature = {
        name: world.grid.temperature[:, *cell].to_series().astype(float) for name, cell in CELLS.items()
    }
    extra = pd.concat(2 * series - 0.5 * series.shift(24) for series in temperature.values())
    obs = world.obs.assign(o3=world.obs.o3 + extra.to_numpy() - 440)
    result = downscale.fit(world.grid, obs, method="linear", covariate=["temp*", "temperature@1d"])
    found = estimates(result)[["cell", "temperature", "temperature@1d"]]
    np.testing.assert_allclose(found, [[0.8, 2, -0.5]] * 4, rtol=1e-5)


def weather_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=200).strftime("%Y-%m-%d")})
    table["temp"], table["wind_direction"] = rng.normal(20, 5, 200), rng.uniform(0, 360, 200)
    return table.assign(o3=30 + 2 * table.temp + 7 * np.sin(np.radians(table.wind_direction)))


def test_without_a_grid_rows_with_weather_and_no_response_are_forecast():
    table = weather_table()
    truth = table.o3.iloc[-2:].to_numpy(copy=True)
    table.loc[198:, "o3"] = np.nan
    result = downscale.run(obs=table, variable="o3", covariate="*", method="mlr", no_report=True)
    np.testing.assert_allclose(result.forecast.forecast, truth, rtol=1e-6)
    assert estimates(result).wind_direction_sin.item() == pytest.approx(7)


def test_lags_alone_reach_beyond_the_table():
    result = downscale.run(obs=weather_table(), variable="o3", lag="1d", method="mlr", no_report=True)
    assert list(result.forecast.time.dt.strftime("%F")) == ["2020-07-19"]


def test_observed_weather_is_labelled_perfect_and_persistence_is_the_reference(tmp_path):
    result = downscale.evaluate(obs=weather_table(), variable="o3", covariate="*", method="pls", out=tmp_path)
    pooled = result.scores[result.scores.station == "ALL"].set_index("method")
    assert list(pooled.index) == ["pls", "persistence"] and pooled.gain["pls"] > 0.9
    assert set(result.scores.basis) == {"perfect weather"}
    assert "perfect weather" in (tmp_path / "report.html").read_text().lower()


def test_the_response_is_no_covariate():
    with pytest.raises(DownscaleError, match="that is what is being forecast"):
        downscale.fit(WORLD.grid, WORLD.obs, covariate="OZONE")
    with pytest.raises(
        DownscaleError, match=r"matches the covariate 'temperatur'. Did you mean 'temperature'"
    ):
        downscale.fit(WORLD.grid, WORLD.obs, covariate="temperatur")


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("raw", "persistence", "kalman")])
def test_hard_cases_never_stop_a_run(method):
    """Duplicate, constant and masked cells, a hole in time, and a station with two observations."""
    grid = WORLD.grid.copy(deep=True)
    grid.o3[:, 0, 1], grid.o3[:, 0, 2], grid.o3[:, 0, 3] = grid.o3[:, 0, 0].values, 40, np.nan
    grid = grid.drop_isel(time=range(50, 100))
    obs = WORLD.obs[(WORLD.obs.station != "D") | (WORLD.obs.groupby("station").cumcount() < 2)]
    result = downscale.run(grid, obs, method=method, until=day(12), no_report=True)
    flags = result.diagnostics.set_index("station").flag
    assert flags["D"] in ("fallback_raw", "fallback_linear", "pooled") and set(flags.drop("D")) == {""}
    assert set(result.coefficients.station) == set(CELLS)
    forecast = result.forecast
    assert len(forecast) == 4 * 48 and forecast.forecast.between(10, 130).all()
    assert forecast.flag[forecast.station == "D"].str.contains(flags["D"]).all()


def test_with_nothing_ahead_run_writes_flagged_out_of_fold_values(caplog):
    result = downscale.run(WORLD.grid, WORLD.obs, method="pcr", daily="max", no_report=True)
    assert len(result.forecast) == 4 * 14 * 24 and set(result.forecast.flag) == {"hindcast"}
    assert not result.forecast_daily.duplicated(["station", "date"]).any()
    assert "out-of-fold" in caplog.text
    paired = result.forecast.assign(time=result.forecast.time.dt.tz_localize(None)).merge(WORLD.obs)
    rmse = ((paired.forecast - paired.o3) ** 2).groupby(paired.station).mean() ** 0.5
    np.testing.assert_allclose(rmse, result.diagnostics.rmse_cv, rtol=1e-5)


def test_dropped_rows_are_counted_by_reason():
    obs = make_world(14, gaps=0).obs
    obs.loc[[3, 40], "o3"] = -999
    obs.loc[100:199, "o3"] = 61.37
    diagnostics = downscale.fit(WORLD.grid, obs, method="linear").diagnostics
    counts = diagnostics.filter(like="dropped_").iloc[0]
    assert sorted(counts[counts > 0]) == [2, 100]
    assert list(diagnostics.dropped) == [102, 0, 0, 0] and diagnostics.n[0] == 14 * 24 - 102


@pytest.mark.parametrize("method", ["auto", "pcr"])
def test_a_day_in_other_units_does_not_ruin_the_fit(method, caplog):
    grid = WORLD.grid.copy(deep=True)
    grid.o3[120:144] *= 1000
    clean, broken = (downscale.fit(g, WORLD.obs, method=method).diagnostics for g in (WORLD.grid, grid))
    np.testing.assert_allclose(broken.rmse_cv, clean.rmse_cv, rtol=0.2)
    assert "left out of the training" in caplog.text


@pytest.mark.parametrize("method", ["auto", "linear"])
@pytest.mark.parametrize("later", [np.nan, 295])
def test_a_missing_or_absurd_covariate_is_flagged_and_widens_the_interval(method, later):
    obs = WORLD.obs.assign(temp=np.random.default_rng(0).normal(20, 4, len(WORLD.obs)))
    obs["o3"] += 4 * (obs.temp - 20) + 20
    truth = obs[obs.time >= day(12)].assign(time=lambda rows: rows.time.dt.tz_localize("UTC"))
    obs.loc[obs.time >= day(12), "temp"] = later
    result = downscale.run(WORLD.grid, obs, method=method, covariate="temp", until=day(12), no_report=True)
    rows = result.forecast.merge(truth, on=["station", "time"])
    assert rows.flag.str.contains("missing_covariates").all()
    assert rows.o3.between(rows.lower, rows.upper).mean() > 0.8


def test_unusable_rows_do_not_move_the_issue_time():
    late = WORLD.obs[WORLD.obs.time == day(13, 5)].head(2)
    late = late.assign(station=["A", "FAR"], latitude=[45.02, 60], longitude=8.97, o3=[5000, 50])
    result = downscale.run(
        WORLD.grid, pd.concat([WORLD.before(day(12)), late]), method="linear", no_report=True
    )
    assert set(result.forecast.issued) == {day(12).tz_localize("UTC")}
