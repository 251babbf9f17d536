"""The commands as Python functions, on paths or on xarray and pandas objects. See docs/python.md."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downscale.options import gather
from downscale.outputs.model_file import Model
from downscale.workflows.inspect import inspect as _inspect
from downscale.workflows.job import execute
from downscale.workflows.outcome import Outcome

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Result:
    """What a command made. Each CSV file that it writes is a DataFrame here: `result.scores`."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    @property
    def tables(self) -> list[str]:
        """The names of the tables."""
        return list(self._outcome.tables)

    @property
    def model(self) -> Model | None:
        """From `fit` and `run`: the model, for `predict`."""
        return self._outcome.model

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self.tables:
            raise AttributeError(f"There is no table '{name}' in this result.")
        from downscale.outputs.columns import plain

        frame = plain(self._outcome.tables[name]()).to_pandas()
        setattr(self, name, frame)
        return frame

    def to_xarray(self) -> xr.Dataset:
        """The command's NetCDF file: the forecast, the components, or else the model."""
        import xarray as xr

        files = self._outcome.files
        name = next((name for name in ("forecast.nc", "pca.nc", "model.nc") if name in files), None)
        if name is None:
            raise ValueError(f"This result holds only tables: {', '.join(self.tables)}.")
        with tempfile.TemporaryDirectory() as folder:
            files[name](Path(folder, name))
            return xr.load_dataset(Path(folder, name))

    def __repr__(self) -> str:
        return f"<downscale.Result with the tables {', '.join(self.tables)}>"


def _call(command: str, **given: Any) -> Result:
    config = given.get("config")
    return Result(execute(command, gather(command, given), config=config and Path(config)))


def run(grid: Any = None, obs: Any = None, **options: Any) -> Result:
    """Fit and forecast. Gives `forecast`, `coefficients`, `diagnostics` and `model`."""
    return _call("run", grid=grid, obs=obs, **options)


def fit(grid: Any = None, obs: Any = None, **options: Any) -> Result:
    """Fit a model. Gives `model`, `coefficients` and `diagnostics`."""
    return _call("fit", grid=grid, obs=obs, **options)


def predict(grid: Any = None, obs: Any = None, *, model: Any = None, **options: Any) -> Result:
    """Correct a forecast with `model`: a path, or the result of `fit` or `run`. Gives `forecast`."""
    return _call(
        "predict", grid=grid, obs=obs, model=model.model if isinstance(model, Result) else model, **options
    )


def evaluate(grid: Any = None, obs: Any = None, **options: Any) -> Result:
    """Replay the past. Gives `scores`, `scores_by_lead`, `scores_by_hour` and `predictions`."""
    return _call("evaluate", grid=grid, obs=obs, **options)


def pca(grid: Any = None, obs: Any = None, **options: Any) -> Result:
    """Find principal components. Gives `eigenvalues`; `to_xarray()` has the EOFs, loadings and scores."""
    return _call("pca", grid=grid, obs=obs, **options)


def pair(grid: Any = None, obs: Any = None, **options: Any) -> Result:
    """Match observations with the model. Gives `pairs`."""
    return _call("pair", grid=grid, obs=obs, **options)


def inspect(path: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Say what a grid, observation, station or model file holds."""
    return _inspect(Path(path), gather("inspect", options))
