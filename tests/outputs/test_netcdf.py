import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from downscale.data.arrays import HOUR
from downscale.data.field import ArrayField
from downscale.data.flags import Flag
from downscale.methods.pca import fit_pca
from downscale.outputs.cf_names import standard_name
from downscale.outputs.netcdf import write_forecast, write_pca
from downscale.version import VERSION
from tests.outputs.examples import START, make_cells, make_daily, make_forecast


@pytest.fixture
def forecast_file(tmp_path):
    forecast = make_forecast(["007", "Zürich"])
    forecast.value[1, 0] = np.nan
    forecast.flags[2, 1] = Flag.POOLED | Flag.NO_RECENT
    write_forecast(
        forecast, tmp_path / "forecast.nc", {"input_files": "ö\udcff.nc", "celsius": 20.0}, make_daily()
    )
    return tmp_path / "forecast.nc"


def installed(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


def test_xarray_reads_the_forecast(forecast_file):
    file = xr.load_dataset(forecast_file)
    assert file.station_id.values.tolist() == ["007", "Zürich"]
    np.testing.assert_array_equal(file.forecast, [[10.5, 20.5], [np.nan, 21.5], [12.5, 22.5]])
    np.testing.assert_array_equal(file.time_bounds[1], START + np.array([1, 2]) * HOUR)
    assert (file.issued == START).all()
    assert file.forecast.standard_name == "mole_fraction_of_ozone_in_air"
    meanings = dict(zip(file.flag.flag_masks, file.flag.flag_meanings.split(), strict=True))
    assert [name for bit, name in meanings.items() if file.flag[2, 1] & bit] == ["no_recent", "pooled"]
    assert (file.featureType, file.downscale_version, file.celsius) == ("timeSeries", VERSION, 20)
    assert file.input_files == "ö?.nc"


def test_the_daily_statistic_comes_with_its_rule_clock_and_threshold(forecast_file):
    file = xr.load_dataset(forecast_file)
    assert file.daily_forecast.sel(date="2024-07-02").values.tolist() == [11.5, 21.5]
    assert (file.daily_forecast.rule, file.daily_probability.threshold) == ("mda8-us", 70)
    assert file.day_offset.values.tolist() == [-5, 5.5]


def test_of_overlapping_runs_the_latest_is_kept(tmp_path):
    issued, time = START + np.array([0, 0, 1, 1]) * HOUR, START + np.array([0, 1, 1, 2]) * HOUR
    write_forecast(make_forecast(["A"], 4, issued=issued, time=time), tmp_path / "f.nc", {})
    assert xr.load_dataset(tmp_path / "f.nc").forecast.values.ravel().tolist() == [10.5, 12.5, 13.5]


@installed("cdo")
def test_cdo_reads_the_forecast(forecast_file):
    command = [
        "cdo",
        "-s",
        "outputtab,nohead,time,value",
        "-seltimestep,3",
        "-selname,forecast",
        forecast_file,
    ]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert shown.split() == ["02:00:00", "12.5", "02:00:00", "22.5"]


@installed("compliance-checker")
def test_the_forecast_follows_cf(forecast_file):
    result = subprocess.run(
        ["compliance-checker", "--test=cf:1.8", forecast_file], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("variable", "units", "name"),
    [
        ("pm25", "ug m-3", "mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air"),
        ("no2", "kg kg-1", "mass_fraction_of_nitrogen_dioxide_in_air"),
        ("pollen", "ug m-3", None),
        ("o3", "", None),
    ],
)
def test_standard_names(variable, units, name):
    assert standard_name(variable, units) == name


@pytest.mark.parametrize("limit", [0, 3000, 100_000])
def test_a_write_that_hits_a_size_limit_gives_one_line_and_leaves_nothing(tmp_path, pytestconfig, limit):
    script = """
import resource, sys
from pathlib import Path
from downscale.errors import OutputError
from downscale.outputs.netcdf import write_forecast
from downscale.outputs.staging import Destination
from tests.outputs.examples import make_forecast
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    place = Destination(Path(sys.argv[1]), ["f.nc"], overwrite=False, inputs=[])
    place.write({"f.nc": lambda path: write_forecast(make_forecast(steps=5000), path, {})})
except OutputError as error:
    sys.exit(str(error))
"""
    command = [sys.executable, "-B", "-c", script, tmp_path / "out", str(limit)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "f.nc: the NetCDF library failed, as it does when a disk or quota is full" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_pca_file_gives_the_field_back(tmp_path):
    values = np.random.default_rng(0).normal(40, 5, (30, 6))
    time = START + np.arange(30) * HOUR
    pca = fit_pca(ArrayField(values), standardize=True)
    write_pca(
        pca, tmp_path / "pca.nc", cells=make_cells(2, 3), names=None, time=time, units="ppb", attributes={}
    )
    file = xr.load_dataset(tmp_path / "pca.nc")
    rebuilt = file["mean"] + file.scale * (file.score * file.eof).sum("component")
    np.testing.assert_allclose(rebuilt.transpose("time", "y", "x").values.reshape(30, 6), values)
    assert file.loading[0, 1, 2] == pytest.approx(np.corrcoef(values[:, 5], file.score[:, 0])[0, 1])
    assert (file.score.units, file.scale.units) == ("1", "ppb")


def test_the_pca_of_a_table_names_its_columns_and_overlays_the_pollutant(tmp_path):
    pca = fit_pca(ArrayField(np.random.default_rng(0).normal(size=(20, 2))))
    time = START + np.arange(20) % 10 * HOUR
    overlay = {"o3": np.array([0.5, -0.25])}
    path = tmp_path / "pca.nc"
    write_pca(
        pca, path, cells=None, names=["temp", "a/b"], time=time, units=None, attributes={}, overlay=overlay
    )
    file = xr.load_dataset(path)
    assert file.loading.column_name.values.tolist() == ["temp", "a/b"]
    assert file.overlay_correlation.values.tolist() == [[0.5, -0.25]]
    np.testing.assert_array_equal(file.score.time, time)
