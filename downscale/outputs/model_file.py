"""`model.nc`: a fitted model as self-describing NetCDF. docs/model-file.md gives the layout."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.data.description import Description
from downscale.data.grid import Cells
from downscale.data.observations import Stations
from downscale.errors import InputError
from downscale.methods.contract import State, Variable
from downscale.methods.forecaster import Forecaster
from downscale.methods.table import METHODS
from downscale.outputs.netcdf import Dataset, add_variable, create_file, define_variable, write_stations
from downscale.readers.netcdf import open_netcdf

FORMAT_VERSION = 1
"""Raise it with any change that an earlier release could not read, and migrate older files on reading."""

_SHARED_DIMS = ("station", "cell")
_MAIN_PART = "method"


@dataclass(frozen=True)
class Model:
    """All that `predict` needs."""

    method: str
    """As it was typed."""
    forecaster: Forecaster
    variable: str
    units: str
    step: np.timedelta64
    """An hour or a day."""
    grid_step: np.timedelta64 | None
    cells: Cells | None
    stations: Stations
    cell: Array
    distance_km: Array
    day_offset: Array
    start: np.datetime64
    end: np.datetime64
    """The first and the last step of the training period."""
    settings: dict[str, Any]
    """The options that a forecast must share with the fit, as values that JSON can hold."""
    files: tuple[str, ...]

    @property
    def attributes(self) -> dict[str, str | float]:
        """What every NetCDF file made with this model records."""
        return {
            "method": self.method,
            "variable": self.variable,
            "concentration_units": self.units,
            "reference_temperature_celsius": self.settings["reference_temperature"],
            "training_start": f"{self.start}Z",
            "training_end": f"{self.end}Z",
            "settings": json.dumps(self.settings),
            "input_files": "\n".join(self.files),
        }


def write_model(model: Model, path: Path) -> None:
    attributes = {
        **model.attributes,
        "downscale_model_format": FORMAT_VERSION,
        "method_name": model.forecaster.name,
        "step_seconds": int(model.step // np.timedelta64(1, "s")),
        "grid_step_seconds": 0 if model.grid_step is None else int(model.grid_step // np.timedelta64(1, "s")),
        "grid_shape": json.dumps(model.cells.shape if model.cells else None),
    }
    with create_file(path, f"Station corrections for {model.variable}", attributes) as file:
        write_stations(file, model.stations)
        for name, values, meaning, units in (
            ("station_cell", model.cell.astype(np.int32), "the cell that holds the station, from 0", None),
            ("distance_km", model.distance_km, "distance to that cell's centre", "km"),
            ("day_offset", model.day_offset, "local standard time minus UTC", "h"),
        ):
            add_variable(file, name, ["station"], values, long_name=meaning, units=units)
        if model.cells:
            for axis, units in ("latitude", "degrees_north"), ("longitude", "degrees_east"):
                values = np.asarray(getattr(model.cells, axis), float)
                add_variable(
                    file,
                    f"cell_{axis}",
                    ["cell"],
                    values,
                    standard_name=axis,
                    long_name=f"cell {axis}",
                    units=units,
                )
        parts = model.forecaster.parts.items()
        for store in [store for part, state in parts for store in _define_part(file, part, state)]:
            store()


def _define_part(file: Dataset, part: str, state: State) -> Iterator[Callable[[], None]]:
    prefix = "" if part == _MAIN_PART else f"{part}_"
    for key, (dims, values, description) in state.items():
        values = np.asarray(values)
        truth = values.dtype.kind == "b"
        named = [dim if dim in _SHARED_DIMS else prefix + dim for dim in dims]
        taken = prefix + key in file.variables or prefix + key in _SHARED_DIMS
        yield define_variable(
            file,
            f"{part}_{key}" if taken else prefix + key,
            named,
            values.astype(np.int8) if truth else values,
            long_name=description,
            part=part,
            key=key,
            dtype="bool" if truth else None,
        )


def is_model(file: Dataset) -> bool:
    return "downscale_model_format" in file.ncattrs()


def read_model(path: Path) -> Model:
    with open_netcdf(path) as file:
        if not is_model(file):
            raise InputError(f"{path}: not a model file. Give the model.nc that `downscale fit` wrote.")
        if file.downscale_model_format != FORMAT_VERSION or getattr(file, "method_name", "") not in METHODS:
            raise InputError(
                f"{path}: model format {file.downscale_model_format}, from {file.source}; "
                f"this release reads format {FORMAT_VERSION}. Upgrade downscale, or fit again."
            )
        try:
            return _read(file)
        except (AttributeError, IndexError, KeyError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{path}: the model file is damaged ({error}). Copy it afresh, or fit again."
            ) from None


def _read(file: Dataset) -> Model:
    parts: dict[str, State] = {_MAIN_PART: {}}
    for variable in file.variables.values():
        if "part" in variable.ncattrs():
            values = np.asarray(variable[...])
            dims = tuple(dim.removeprefix(f"{variable.part}_") for dim in variable.dimensions)
            values = values.astype(bool) if "dtype" in variable.ncattrs() else values
            parts.setdefault(variable.part, {})[variable.key] = Variable(dims, values, variable.long_name)
    shape = json.loads(file.grid_shape)
    ids = np.asarray(file["station_id"][:], object)
    return Model(
        method=file.method,
        forecaster=Forecaster(file.method_name, parts),
        variable=file.variable,
        units=file.concentration_units,
        step=np.timedelta64(int(file.step_seconds), "s"),
        grid_step=np.timedelta64(int(file.grid_step_seconds), "s") if file.grid_step_seconds else None,
        cells=Cells(file["cell_latitude"][:], file["cell_longitude"][:], tuple(shape)) if shape else None,
        stations=Stations(ids, file["latitude"][:], file["longitude"][:], file["day_offset"][:]),
        cell=file["station_cell"][:].astype(int),
        distance_km=file["distance_km"][:],
        day_offset=file["day_offset"][:],
        start=np.datetime64(file.training_start.removesuffix("Z"), "s"),
        end=np.datetime64(file.training_end.removesuffix("Z"), "s"),
        settings=json.loads(file.settings),
        files=tuple(file.input_files.splitlines()),
    )


def describe_model(model: Model) -> Description:
    return Description(
        kind="model",
        format=f"downscale model {FORMAT_VERSION}",
        start=f"{model.start}Z",
        end=f"{model.end}Z",
        steps=int((model.end - model.start) // model.step) + 1,
        variables={model.variable: model.units or None},
        cells=len(model.cells) if model.cells else None,
        stations=len(model.stations),
        details={"method": model.method, "settings": model.settings},
    )
