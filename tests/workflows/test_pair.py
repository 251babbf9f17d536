import numpy as np
import pandas as pd
import pytest

import downscale
from downscale import DownscaleError
from tests.world import CELLS, day, make_world

WORLD = make_world(6, noise=0, gaps=0)


def daily_means(offset):
    local = WORLD.obs.assign(time=(WORLD.obs.time + pd.Timedelta(hours=offset)).dt.strftime("%Y-%m-%d"))
    days = local.groupby(["station", "time", "latitude", "longitude"]).o3.agg(["mean", "size"]).reset_index()
    return days[days["size"] == 24].drop(columns="size").rename(columns={"mean": "o3"})


def test_each_station_meets_its_own_cell_and_hour():
    pairs = downscale.pair(WORLD.grid, WORLD.obs.sample(frac=1, random_state=1)).pairs
    assert len(pairs) == len(WORLD.obs)
    np.testing.assert_allclose(pairs.observed, 5 + 0.8 * pairs.model)
    assert pairs.distance_km.between(3.1, 3.3).all()


@pytest.mark.parametrize(("option", "offset"), [({}, 1), ({"day_offset": -5}, -5)])
def test_an_hourly_grid_is_reduced_to_the_local_days_of_daily_observations(option, offset):
    pairs = downscale.pair(WORLD.grid, daily_means(offset), **option).pairs
    assert len(pairs) == 4 * 5
    np.testing.assert_allclose(pairs.observed, 5 + 0.8 * pairs.model, rtol=1e-6)


def test_the_grid_is_reduced_by_the_observations_own_statistic():
    pairs = downscale.pair(WORLD.grid, daily_means(0), obs_statistic="max", day_offset=0).pairs
    expected = WORLD.grid.o3[:, *CELLS["B"]].resample(time="1D").max()
    np.testing.assert_allclose(pairs.model[pairs.station == "B"], expected)


def test_a_three_hourly_grid_still_gives_days():
    pairs = downscale.pair(WORLD.grid.isel(time=slice(None, None, 3)), daily_means(1)).pairs
    assert len(pairs) == 4 * 5
    np.testing.assert_allclose(pairs.observed, 5 + 0.8 * pairs.model, rtol=0.03)


def test_hourly_observations_are_reduced_to_a_daily_grid():
    grid = WORLD.grid.resample(time="1D").mean(keep_attrs=True)
    pairs = downscale.pair(grid, WORLD.obs, day_offset=0).pairs
    assert len(pairs) == 4 * 6
    np.testing.assert_allclose(pairs.observed, 5 + 0.8 * pairs.model, rtol=1e-5)


def test_the_output_takes_the_observations_units():
    in_ppb = WORLD.obs.assign(o3=WORLD.obs.o3 / 1.9953)
    pairs = downscale.pair(WORLD.grid, in_ppb, obs_units="ppb").pairs
    assert set(pairs.units) == {"ppb"}
    np.testing.assert_allclose(pairs.observed, 5 / 1.9953 + 0.8 * pairs.model, rtol=1e-4)
    at_25 = downscale.pair(WORLD.grid, in_ppb, obs_units="ppb", reference_temperature=25).pairs
    np.testing.assert_allclose(at_25.model / pairs.model, 298.15 / 293.15, rtol=1e-6)


def test_unlabelled_observations_of_another_size_are_refused():
    with pytest.raises(DownscaleError, match=r"gives no units.*--obs-units"):
        downscale.pair(WORLD.grid, WORLD.obs.assign(o3=WORLD.obs.o3 / 2000))


def test_a_station_outside_the_grid_is_left_out_and_named(caplog):
    far = WORLD.obs.assign(latitude=WORLD.obs.latitude.where(WORLD.obs.station != "C", 52.0))
    assert set(downscale.pair(WORLD.grid, far).pairs.station) == {"A", "B", "D"}
    assert "1 of 4 stations (outside the grid): C" in caplog.text


def test_swapped_coordinates_are_named():
    swapped = WORLD.obs.rename(columns={"latitude": "longitude", "longitude": "latitude"})
    with pytest.raises(DownscaleError, match=r"every station is outside the grid.*swapped"):
        downscale.pair(WORLD.grid, swapped)


def test_observations_without_coordinates_name_the_station_table():
    with pytest.raises(DownscaleError, match="--stations"):
        downscale.pair(WORLD.grid, WORLD.obs.drop(columns=["latitude", "longitude"]))


@pytest.mark.parametrize("command", [downscale.pair, downscale.fit, downscale.run, downscale.evaluate])
@pytest.mark.parametrize("shift", [-400, 400])
def test_periods_that_do_not_meet_are_both_given(command, shift):
    moved = WORLD.obs.assign(time=WORLD.obs.time + pd.Timedelta(days=shift))
    with pytest.raises(DownscaleError, match=f"covers 2024-06-01.*covers {day(shift):%Y-%m-%d}"):
        command(WORLD.grid, moved)


def test_a_daily_cycle_hours_apart_names_the_timezone(caplog):
    world = make_world(20)
    downscale.pair(world.grid, world.obs)
    assert "--timezone" not in caplog.text
    downscale.pair(world.grid, world.obs.assign(time=world.obs.time - pd.Timedelta(hours=7)))
    assert "7 hours from the model's" in caplog.text and "--timezone" in caplog.text


def test_only_takes_ids_and_files(tmp_path):
    (tmp_path / "ids.txt").write_text("# wanted\nB\n\nD,with a note\n")
    pairs = downscale.pair(WORLD.grid, WORLD.obs, only=["A", tmp_path / "ids.txt"]).pairs
    assert set(pairs.station) == {"A", "B", "D"}
