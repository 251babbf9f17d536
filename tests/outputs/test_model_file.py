import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import downscale
from downscale.errors import InputError
from downscale.outputs.model_file import read_model
from downscale.readers.netcdf import load_netcdf4
from tests.world import CELLS, day, make_world

WORLD = make_world(12)
RELEASED = Path(__file__).parent / "models"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    downscale.fit(WORLD.grid, WORLD.obs, method="pls", until=day(10), out=folder)
    return folder / "model.nc"


def edited(path, folder, change):
    copy = Path(shutil.copy(path, folder))
    with load_netcdf4().Dataset(copy, "a") as file:
        change(file)
    return copy


def test_it_describes_itself(path):
    file = xr.load_dataset(path)
    assert file.downscale_model_format == 1 and list(file.station_id.values) == list(CELLS)
    assert all("long_name" in variable.attrs for variable in file.data_vars.values())


def test_its_weights_give_the_forecast(path):
    file = xr.load_dataset(path)
    cells = WORLD.grid.o3.values[240:].reshape(48, 12)
    by_hand = file.intercept.values.reshape(4, 1) + file.cell_weight.values.reshape(4, 12) @ cells.T
    forecast = downscale.predict(WORLD.grid, model=path, issued=day(10)).forecast.forecast
    np.testing.assert_allclose(forecast, by_hand.ravel(), rtol=1e-6)


def test_a_newer_format_is_refused(path, tmp_path):
    with pytest.raises(InputError, match=r"model format 2.*Upgrade"):
        read_model(edited(path, tmp_path, lambda file: file.setncattr("downscale_model_format", 2)))


def test_other_damaged_and_truncated_files_are_named(path, tmp_path):
    with pytest.raises(InputError, match=r"grid\.nc: not a model file"):
        read_model(WORLD.write(tmp_path)[0])
    with pytest.raises(InputError, match=r"model\.nc: the model file is damaged"):
        read_model(edited(path, tmp_path, lambda file: file.renameVariable("station_cell", "other")))
    (tmp_path / "cut.nc").write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match=r"cut\.nc"):
        read_model(tmp_path / "cut.nc")


@pytest.mark.parametrize(
    "model", sorted(RELEASED.glob("format*/*.nc")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_released_models_give_the_forecasts_that_they_gave(model):
    result = downscale.predict(RELEASED / "grid.nc", RELEASED / "obs.csv.gz", model=model, issued=day(10))
    for table, suffix in (result.forecast, ".csv"), (result.forecast_daily, "_daily.csv"):
        expected = pd.read_csv(model.with_name(model.stem + suffix))
        columns = ["forecast", "lower", "upper"]
        np.testing.assert_allclose(table[columns], expected[columns], rtol=1e-4)
