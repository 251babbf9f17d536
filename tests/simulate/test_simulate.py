from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from downscale.simulate import SAMPLE_FILES, Simulation, write_grid, write_observations, write_sample

COMMITTED = Path(__file__).parents[2] / "sample_data"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "new"
    write_sample(folder)
    return folder


@pytest.fixture(scope="module")
def grid(sample):
    return xr.load_dataset(sample / "grid.nc")


@pytest.fixture(scope="module")
def rows(sample):
    table = pd.read_csv(sample / "obs.csv.gz")
    return table.assign(time=pd.to_datetime(table["time"]).dt.tz_localize(None))


def test_the_committed_sample_is_what_the_simulator_writes(sample, grid):
    assert sorted(path.name for path in sample.iterdir()) == sorted(SAMPLE_FILES)
    assert sum(path.stat().st_size for path in COMMITTED.iterdir()) < 3e6
    xr.testing.assert_allclose(grid, xr.load_dataset(COMMITTED / "grid.nc"), atol=0.07)
    for name in ("obs.csv.gz", "weather.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(sample / name), pd.read_csv(COMMITTED / name), atol=0.11)


def test_the_grid_is_labelled_and_outlasts_the_observations(grid, rows):
    assert "Simulated" in grid.title
    assert grid["o3"].shape == grid["temperature"].shape == (2203, 9, 11)
    assert rows["station"].nunique() == 94
    assert grid.indexes["time"][-1] - rows["time"].max() == pd.Timedelta(hours=48)
    assert len(rows) / (94 * 2155) == pytest.approx(0.92, abs=0.01)


def test_the_model_is_useful_but_flawed(grid, rows):
    where = {name: xr.DataArray(rows[name]) for name in ("time", "latitude", "longitude")}
    model = grid["o3"].sel(where, method="nearest").to_numpy()
    assert 0.7 < np.corrcoef(model, rows["o3"])[0, 1] < 0.92
    assert rows["o3"].between(0, 350).all()
    assert 12 <= rows.groupby(rows["time"].dt.hour)["o3"].mean().idxmax() <= 16
    assert np.ptp((model - rows["o3"]).groupby(rows["time"].dt.day_of_year // 14).mean()) > 5


def test_the_weather_ends_with_a_day_to_forecast(sample):
    table = pd.read_csv(sample / "weather.csv", index_col="date")
    assert table.iloc[-1].isna().tolist() == [True] + [False] * 5
    assert table.isna().mean().between(0.01, 0.05).all()
    assert table.corr().loc["o3", "temperature"] > 0.5


def test_compressed_observations_repeat_byte_for_byte(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        write_observations(tmp_path / name, Simulation(30, stations=3, seed=seed), compress=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
    assert (tmp_path / "a").read_bytes()[4:8] == bytes(4)  # gzip's date


def test_a_day_can_have_a_file_of_its_own(tmp_path):
    simulation = Simulation(50, (3, 20), 2, start="2023-01-01")
    ozone, _ = list(simulation.forecast())[1]
    write_grid(tmp_path / "day.nc", simulation, [(ozone,)], first_hour=24)
    day = xr.load_dataset(tmp_path / "day.nc")
    assert list(day) == ["o3"]
    assert_array_equal(day["time"], simulation.time[24:48])
    assert_allclose(day["o3"], ozone)
