"""Fit and predict on xarray and pandas objects: `python -m benchmarks.speed.api_job DATA ISSUED`."""

import sys
from pathlib import Path

import pandas as pd
import xarray as xr

import downscale

if __name__ == "__main__":
    folder, issued = Path(sys.argv[1]), sys.argv[2]
    grid = xr.open_dataset(folder / "grid.nc")
    observations = pd.read_csv(folder / "obs.csv", engine="pyarrow")
    fitted = downscale.fit(grid, observations, variable="o3", until=issued)
    print(len(downscale.predict(grid, observations, model=fitted, issued=issued).forecast))
