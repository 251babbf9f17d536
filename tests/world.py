"""A small simulated world for tests of whole commands."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from click.testing import CliRunner

from downscale.cli.entry import cli

START = pd.Timestamp("2024-06-01")
LATITUDES = np.array([45.0, 45.2, 45.4])
LONGITUDES = np.array([9.0, 9.3, 9.6, 9.9])
CELLS = {"A": (0, 0), "B": (1, 2), "C": (2, 3), "D": (2, 1)}


def day(number, hours=0):
    return START + pd.Timedelta(days=number, hours=hours)


@dataclass
class World:
    grid: xr.Dataset
    obs: pd.DataFrame

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        self.grid.to_netcdf(folder / "grid.nc")
        self.obs.to_csv(folder / "obs.csv", index=False)
        return folder / "grid.nc", folder / "obs.csv"

    def write_runs(self, folder, days, hours=72):
        """Overlapping daily runs, each with an error of its own that grows with lead."""
        rng = np.random.default_rng(1)
        for number in days:
            run = self.grid.isel(time=slice(24 * number, 24 * number + hours)).copy(deep=True)
            lead = np.arange(run.sizes["time"])[:, None, None]
            run["o3"] += (rng.normal(0, 0.1) * lead).astype("f4")
            run.to_netcdf(folder / f"run_{number:03d}.nc")
        return sorted(folder.glob("run_*.nc"))

    def before(self, time):
        return self.obs[self.obs.time < time]


def make_world(days=24, *, freq="h", noise=3.0, gaps=0.05, seed=0):
    """Observations are 5 + 0.8 × the station's cell, plus a drifting error of size `noise`."""
    rng = np.random.default_rng(seed)
    time = pd.date_range(START, day(days), freq=freq, inclusive="left")
    shape = (len(time), len(LATITUDES), len(LONGITUDES))

    def drifting(*size):
        kernel = 0.9 ** np.arange(40)
        white = rng.normal(size=(len(time) + 39, *size))
        return np.apply_along_axis(np.convolve, 0, white, kernel / np.linalg.norm(kernel), "valid")

    cycle = np.sin(2 * np.pi * (time.hour.to_numpy() - 9) / 24)[:, None, None]
    o3 = (70 + 20 * cycle + 8 * drifting(1, 1) + 4 * drifting(*shape[1:])).astype("f4")
    temperature = (295 + 5 * cycle + 2 * drifting(*shape[1:])).astype("f4")
    dims = ("time", "lat", "lon")
    grid = xr.Dataset(
        {"o3": (dims, o3, {"units": "ug m-3"}), "temperature": (dims, temperature, {"units": "K"})},
        coords={
            "time": time,
            "lat": ("lat", LATITUDES, {"units": "degrees_north"}),
            "lon": ("lon", LONGITUDES, {"units": "degrees_east"}),
        },
    )
    tables = [
        pd.DataFrame(
            {
                "station": name,
                "time": time,
                "latitude": LATITUDES[row] + 0.02,
                "longitude": LONGITUDES[column] - 0.03,
                "o3": 5 + 0.8 * o3[:, row, column].astype(float) + noise * drifting(),
            }
        )
        for name, (row, column) in CELLS.items()
    ]
    obs = pd.concat(tables, ignore_index=True)
    return World(grid, obs[rng.random(len(obs)) >= gaps].reset_index(drop=True))


def invoke(*arguments):
    """Run the command line in this process. An unexpected exception fails the test."""
    return CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)


def spawn(*arguments, script=None, **options):
    """Run the command line, or a `script` that calls it, in a new process."""
    command = [sys.executable, *(("-c", script) if script else ("-m", "downscale")), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def read(path):
    return pd.read_csv(path, dtype={"station": str, "flag": str}).fillna({"flag": ""})
