"""Whole commands give the same on one core as on several threads and processes."""

import json

import pytest

from tests.world import day, make_world, spawn

# Small limits, so that a tiny grid is streamed from its files in many chunks.
SHRINK = """
from downscale.data import field
from downscale.methods.pca import fitting, matrix
from downscale.workflows import resampling
field.CHUNK_VALUES, matrix._PART_VALUES, fitting.HELD_VALUES, resampling._IN_MEMORY_VALUES = 1500, 1500, 0, %d
from downscale.cli import main
main()
"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """40 compressed daily files, and observations."""
    folder, world = tmp_path_factory.mktemp("packed"), make_world(40)
    for number in range(40):
        part = world.grid.isel(time=slice(24 * number, 24 * number + 24))
        part.to_netcdf(folder / f"day_{number:02}.nc", encoding={"o3": {"zlib": True}})
    world.obs.to_csv(folder / "obs.csv", index=False)
    return folder


@pytest.mark.parametrize(("method", "in_memory"), [("auto", 0), ("pcr", 0), ("pcr", 10**6)])
def test_compressed_files_give_the_same_forecast(packed, tmp_path, method, in_memory):
    for jobs in "13":
        words = ["run", packed / "day_*.nc", "--obs", packed / "obs.csv", "--issued", day(38), "--no-report"]
        words += ["--method", method, "--jobs", jobs, "--out", tmp_path / jobs]
        done = spawn(*words, script=SHRINK % in_memory)
        assert (done.returncode, done.stderr) == (0, "")
    for name in "forecast.csv", "coefficients.csv", "diagnostics.csv":
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()


def test_many_files_are_inspected_in_order_and_a_bad_one_is_named(packed, tmp_path):
    found = json.loads(spawn("inspect", packed / "day_*.nc", "--json").stdout)
    assert [each["start"] for each in found] == [f"{day(number):%FT%T}Z" for number in range(40)]
    (tmp_path / "cut.nc").write_bytes((packed / "day_00.nc").read_bytes()[:2000])
    done = spawn("inspect", packed / "day_*.nc", tmp_path / "cut.nc")
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: {tmp_path / 'cut.nc'} is truncated")
