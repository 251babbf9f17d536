import numpy as np
import pandas as pd
import pytest

import downscale
from downscale import DownscaleError
from tests.world import day, make_world

WORLD = make_world(24)
ISSUED = day(22)


@pytest.fixture(scope="module")
def models():
    return {
        name: downscale.fit(WORLD.grid, WORLD.obs, method=name, until=day(20)) for name in ("auto", "pcr")
    }


def forecast(model, grid=WORLD.grid, obs=WORLD.obs, **options):
    return downscale.predict(grid, obs, model=model, **{"issued": ISSUED, **options}).forecast


def changed(values, hours, cells=(slice(None), slice(None))):
    """The grid with some hours after the issue replaced by a function of themselves."""
    grid = WORLD.grid.copy(deep=True)
    index = (slice(22 * 24 + hours[0], 22 * 24 + hours[1]), *cells)
    grid.o3.values[index] = values(grid.o3.values[index])
    return grid


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (WORLD.grid.isel(lon=slice(3)), "a different grid. It has 3 × 3 cells"),
        (WORLD.grid.assign_coords(lat=WORLD.grid.lat + 0.1), "a different grid"),
        (WORLD.grid.rename(o3="no2"), "o3"),
        (WORLD.grid.isel(time=slice(None, None, 3)), "time step is 3h.*fitted on steps of 1h"),
    ],
)
def test_another_grid_variable_or_step_is_refused(models, grid, message):
    with pytest.raises(DownscaleError, match=message):
        forecast(models["pcr"], grid)


def test_other_units_are_converted(models):
    grid = WORLD.grid.assign(o3=(WORLD.grid.o3 * 1e-9).assign_attrs(units="kg m-3"))
    usual = forecast(models["pcr"])
    np.testing.assert_allclose(forecast(models["pcr"], grid).forecast, usual.forecast, rtol=1e-5)
    in_ppb = forecast(models["pcr"], units="ppb")
    np.testing.assert_allclose(in_ppb.upper * 1.9953, usual.upper, rtol=1e-4)
    assert set(in_ppb.units) == {"ppb"}


def test_the_issue_time_is_where_observations_end_or_else_the_first_step(models):
    assert forecast(models["pcr"], obs=WORLD.before(day(21, 5)), issued=None).time.min().hour == 5
    ahead = WORLD.grid.sel(time=slice(day(23), None))
    assert len(forecast(models["pcr"], ahead, None, issued=None)) == 4 * 24
    with pytest.raises(DownscaleError, match="no step lies at or after the issue time"):
        forecast(models["pcr"], issued=None)


@pytest.mark.parametrize("method", ["auto", "pcr"])
def test_a_step_without_model_values_gets_a_flagged_fallback(models, method):
    result = forecast(models[method], changed(lambda values: values * np.nan, (5, 6)))
    lost = result[result.lead_hours == 5]
    assert len(lost) == 4 and lost.flag.str.contains("missing_cells").all()
    assert lost.forecast.between(20, 110).all()
    width = (result.upper - result.lower).groupby(result.lead_hours).mean()
    assert width[5] > 2 * width[4]


def test_a_missing_cell_falls_back_on_the_stations_own(models):
    result = forecast(models["pcr"], changed(lambda values: values * np.nan, (5, 6), (0, 3)))
    assert set(result.flag[result.lead_hours == 5]) == {"fallback_linear;missing_cells"}
    assert set(result.flag[result.lead_hours != 5]) == {""}


@pytest.mark.parametrize("method", ["auto", "pcr"])
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_model_far_outside_its_training_range_gives_a_bounded_flagged_forecast(models, method, factor):
    result = forecast(models[method], changed(lambda values: values * factor, (6, 12)))
    assert result.forecast.between(0, 2 * WORLD.obs.o3.max()).all()
    assert result.upper.max() < 5 * WORLD.obs.o3.max()
    assert result.flag[result.lead_hours.between(6, 11)].str.contains("out_of_range").all()


def test_a_plume_in_a_far_cell_gives_no_absurd_forecast(models):
    result = forecast(models["pcr"], changed(lambda values: values * 1e4, (6, 7), (0, 3)))
    hit = result[result.lead_hours == 6]
    assert hit.forecast.between(20, 130).all() and hit.flag.str.contains("out_of_range").all()


def test_absent_observations_are_flagged(models):
    result = forecast(models["auto"], obs=None)
    assert result.flag.str.contains("no_recent").all()
    assert np.abs(result.forecast - (5 + 0.8 * result.raw)).max() < 12


@pytest.mark.parametrize(("method", "flag"), [("auto", "pooled"), ("pcr", "fallback_raw")])
def test_a_new_station_gets_a_flagged_forecast(models, method, flag):
    table = pd.DataFrame({"station": ["NEW", "AWAY"], "latitude": [45.2, 60], "longitude": [9.3, 9.3]})
    result = forecast(models[method], stations=table)
    assert set(result.station) == {"A", "B", "C", "D", "NEW"}
    new = result[result.station == "NEW"]
    assert new.flag.str.contains(flag).all() and new.upper.notna().all()
    assert set(result.flag[result.station != "NEW"]) <= {"", "short_history"}


def test_only_chooses_what_is_written_and_changes_no_value(models):
    everything = forecast(models["auto"])
    pd.testing.assert_frame_equal(
        forecast(models["auto"], only="B"), everything[everything.station == "B"].reset_index(drop=True)
    )


def test_an_old_run_is_refused(models, tmp_path):
    for grid in WORLD.write_runs(tmp_path, [20, 21]), WORLD.write(tmp_path)[0]:
        with pytest.raises(DownscaleError, match=r"newest run starts at 2024-06.*--max-age is 1d"):
            forecast(models["pcr"], grid, max_age="24h", issued=None)


def test_a_threshold_takes_a_unit_and_an_implausible_one_is_refused(models):
    def chance(threshold):
        result = downscale.predict(
            WORLD.grid, WORLD.obs, model=models["pcr"], issued=ISSUED, daily="max", threshold=threshold
        )
        return result.forecast_daily.probability

    np.testing.assert_allclose(chance("0.04 ppm"), chance(79.812), atol=1e-3)
    assert (chance(60) >= chance(90)).all() and chance(60).mean() > chance(90).mean()
    with pytest.raises(DownscaleError, match=r"--threshold 0.07 is taken as ug m-3"):
        chance(0.07)


@pytest.mark.parametrize("method", ["auto", "pcr"])
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_broken_day_of_history_counts_as_missing(models, method, factor):
    def days(grid):
        options = {"model": models[method], "issued": day(23), "daily": "max"}
        return downscale.predict(grid, WORLD.obs, **options).forecast_daily[["forecast", "lower", "upper"]]

    broken, absent = (changed(lambda values, by=by: values * by, (0, 24)) for by in (factor, np.nan))
    pd.testing.assert_frame_equal(days(broken), days(absent))
    np.testing.assert_allclose(days(broken), days(WORLD.grid), rtol=0.15)


def test_a_plume_in_yesterdays_model_is_flagged_today(models):
    result = forecast(models["auto"], changed(lambda values: values * 20, (10, 14), (1, 2)), issued=day(23))
    assert set(result.station[result.flag.str.contains("out_of_range")]) == {"B"}


def test_raw_is_the_models_own_value_even_where_it_is_distrusted(models):
    grid = changed(lambda values: values * 1000, (0, 1))
    assert forecast(models["pcr"], grid).raw[0] == pytest.approx(float(grid.o3[22 * 24, 0, 0]))


def test_observations_that_ended_long_ago_are_flagged(models):
    later = WORLD.grid.assign_coords(time=WORLD.grid.time + pd.Timedelta(days=90))
    result = forecast(models["auto"], later, issued=None)
    assert len(result) == 4 * 24 * 24 and result.forecast.between(20, 110).all()


def test_the_age_is_that_of_the_run_in_use(models, tmp_path):
    runs = WORLD.write_runs(tmp_path, [20, 21])
    options = {"issued": day(21, 5), "max_age": "20h"}
    assert len(forecast(models["pcr"], runs, **options))
    with pytest.raises(DownscaleError, match="starts at 2024-06-21T00:00:00Z, 29 hours before"):
        forecast(models["pcr"], runs, issue_delay="6h", **options)
