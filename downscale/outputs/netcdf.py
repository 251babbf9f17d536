"""CF NetCDF files: `forecast.nc`, `pca.nc`, and the parts that `model.nc` shares with them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from downscale.data.arrays import HOUR, Array
from downscale.data.flags import Flag
from downscale.data.forecasts import Forecast
from downscale.data.grid import Cells
from downscale.data.observations import Stations
from downscale.outputs.cf_names import cf_units, standard_name
from downscale.readers.netcdf import load_netcdf4
from downscale.version import VERSION

if TYPE_CHECKING:
    from downscale.methods.pca import Pca

Attributes = Mapping[str, str | float]
Dataset = Any
"""A `netCDF4.Dataset`, whose module is imported late."""

_CLOCK = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}
_CHUNK_VALUES = 50_000
_POSITION = "latitude longitude"


@contextmanager
def create_file(path: Path, title: str, attributes: Attributes) -> Iterator[Dataset]:
    """Open a new file that records the version and `attributes`. A failed write raises OSError."""
    try:
        with load_netcdf4().Dataset(path, "w") as dataset:
            source = f"downscale {VERSION}"
            standard = {
                "Conventions": "CF-1.8",
                "title": title,
                "source": source,
                "history": f"Made by {source}",
            }
            _describe(dataset, {**standard, "downscale_version": VERSION, **attributes})
            yield dataset
    except (RuntimeError, PermissionError) as error:  # all that HDF5 tells of a full disk
        raise OSError("the NetCDF library failed, as it does when a disk or quota is full") from error


def add_variable(
    dataset: Dataset, name: str, dims: Sequence[str], values: Array, /, **attributes: Any
) -> None:
    define_variable(dataset, name, dims, values, **attributes)()


def define_variable(
    dataset: Dataset, name: str, dims: Sequence[str], values: Array, /, **attributes: Any
) -> Callable[[], None]:
    """Return what stores `values` in their own type. Many variables are quickest defined first.

    Dimensions that are new are made, and attributes of None are left out.
    NaN marks what is missing, unless `_FillValue` says otherwise (None: nothing is missing).
    """
    for dim, size in zip(dims, values.shape, strict=True):
        if dim not in dataset.dimensions:
            dataset.createDimension(dim, size)
    may_lack = values.dtype.kind == "f" and tuple(dims) != (name,)
    fill = attributes.pop("_FillValue", np.nan if may_lack else None)
    kind = str if values.dtype.kind in "OU" else values.dtype
    chunks = None
    if dims and dataset.dimensions[dims[0]].isunlimited():  # by default each record would be a chunk
        records = min(len(values), _CHUNK_VALUES // max(1, math.prod(values.shape[1:])))
        chunks = [max(1, size) for size in (records, *values.shape[1:])]
    variable = dataset.createVariable(name, kind, tuple(dims), fill_value=fill, chunksizes=chunks)
    _describe(variable, attributes)

    def store() -> None:
        if values.size:
            variable[...] = values.astype(object) if kind is str else values

    return store


def write_stations(dataset: Dataset, stations: Stations) -> None:
    """Add the dimension `station`, with `station_id`, `latitude` and `longitude`."""
    ids = np.asarray(stations.ids, object)
    add_variable(dataset, "station_id", ["station"], ids, long_name="station ID", cf_role="timeseries_id")
    _write_positions(dataset, ["station"], stations.latitude, stations.longitude)


def write_cells(dataset: Dataset, cells: Cells) -> tuple[str, ...]:
    """Add the cells' `latitude` and `longitude`, and return their dimensions."""
    dims = ("y", "x") if len(cells.shape) == 2 else ("cell",)
    _write_positions(dataset, dims, cells.latitude.reshape(cells.shape), cells.longitude.reshape(cells.shape))
    return dims


def write_forecast(
    forecast: Forecast, path: Path, attributes: Attributes, daily: Forecast | None = None
) -> None:
    """Write a CF `timeSeries`. Where runs overlap, each time has the forecast that was issued last."""
    title = f"Corrected {forecast.variable} forecast at monitoring stations"
    with create_file(
        path, title, {"featureType": "timeSeries", "variable": forecast.variable, **attributes}
    ) as file:
        write_stations(file, forecast.stations)
        _write_series(file, forecast, "time", "")
        if daily is not None and len(daily.time):
            _write_series(file, daily, "date", "daily_")


def write_pca(
    pca: Pca,
    path: Path,
    *,
    cells: Cells | None,
    names: Sequence[str] | None,
    time: Array,
    units: str | None,
    attributes: Attributes,
    overlay: Mapping[str, Array] | None = None,
) -> None:
    """Write the components of a grid (`cells`) or of a table (its columns' `names`).

    `time` has an entry for each row of scores. `overlay` holds correlations with each component, by name.
    """
    with create_file(path, "Principal components", attributes) as file:
        _write_spectrum(file, pca, time, cf_units(units))
        if cells is not None:
            _write_patterns(file, pca, write_cells(file, cells), _POSITION, cf_units(units))
        else:
            add_variable(file, "column_name", ["column"], np.array(names, object), long_name="table column")
            _write_patterns(file, pca, ("column",), "column_name", cf_units(units))
        if overlay:
            add_variable(
                file,
                "overlay_name",
                ["overlay"],
                np.array(list(overlay), object),
                long_name="overlaid column",
            )
            add_variable(
                file,
                "overlay_correlation",
                ["overlay", "component"],
                np.array(list(overlay.values()), float),
                long_name="correlation of a column that was left out of the analysis with each component",
                units="1",
                coordinates="overlay_name",
            )


def _is_standardized(pca: Pca) -> bool:
    return bool((pca.scale[pca.usable] != 1).any())


def _write_spectrum(dataset: Dataset, pca: Pca, time: Array, units: str | None) -> None:
    count = pca.eigenvectors.shape[1]
    units = "1" if _is_standardized(pca) else units
    squared = units if units in (None, "1") else f"({units})2"
    number = np.arange(1, count + 1, dtype=np.int32)
    add_variable(dataset, "component", ["component"], number, long_name="principal component", units="1")
    add_variable(
        dataset,
        "eigenvalue",
        ["component"],
        pca.eigenvalues,
        long_name="variance of the score",
        units=squared,
    )
    add_variable(
        dataset,
        "variance_share",
        ["component"],
        pca.share,
        long_name="share of the total variance",
        units="1",
    )
    # A coordinate must ascend, which the times of overlapping runs or of several stations' rows do not.
    dim = "time" if (time[1:] > time[:-1]).all() else "record"
    dataset.createDimension(dim, None)
    write_times(dataset, "time", [dim], time, standard_name="time", long_name="start of the interval")
    add_variable(
        dataset,
        "score",
        [dim, "component"],
        pca.scores,
        long_name="principal component score",
        units=units,
        coordinates=None if dim == "time" else "time",
    )


def _write_patterns(
    dataset: Dataset, pca: Pca, dims: tuple[str, ...], coordinates: str, units: str | None
) -> None:
    shape = tuple(len(dataset.dimensions[dim]) for dim in dims)

    def add(name: str, values: Array, **attributes: Any) -> None:
        shaped = np.where(pca.usable, values, np.nan).reshape(values.shape[:-1] + shape)
        leading = ["component"] * (values.ndim - 1)
        add_variable(dataset, name, [*leading, *dims], shaped, coordinates=coordinates, **attributes)

    add("eof", pca.eigenvectors.T, long_name="eigenvector of unit length (EOF)", units="1")
    add("loading", pca.loadings().T, long_name="correlation loading: correlation with the score", units="1")
    add("mean", pca.mean, long_name="mean that was subtracted", units=units)
    add(
        "scale",
        pca.scale,
        long_name="divisor of the anomalies",
        units=units if _is_standardized(pca) else "1",
    )


def _describe(target: Any, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        if value is not None:
            target.setncattr(name, value.encode(errors="replace") if isinstance(value, str) else value)


def _write_positions(dataset: Dataset, dims: Sequence[str], latitude: Array, longitude: Array) -> None:
    for name, values, units in (
        ("latitude", latitude, "degrees_north"),
        ("longitude", longitude, "degrees_east"),
    ):
        add_variable(
            dataset, name, dims, values.astype(float), standard_name=name, long_name=name, units=units
        )


def write_times(dataset: Dataset, name: str, dims: Sequence[str], times: Array, /, **attributes: Any) -> None:
    """Add a variable of UTC times."""
    add_variable(dataset, name, dims, _seconds(times), _FillValue=None, **_CLOCK, **attributes)


def _seconds(times: Array) -> Array:
    return times.astype("datetime64[s]").astype(float)


def latest_samples(forecast: Forecast) -> Array:
    """For each valid time, ascending, the sample that was issued last."""
    _, from_end = np.unique(forecast.time[::-1], return_index=True)
    return len(forecast.time) - 1 - from_end


def _write_axis(dataset: Dataset, forecast: Forecast, rows: Array, dim: str, prefix: str) -> None:
    time, issued = forecast.time[rows], forecast.issued[rows]
    dataset.createDimension(dim, None)  # cdo needs time to come first, which CF allows if it is unlimited
    meaning = "start of the local standard day" if forecast.rule else "start of the interval"
    write_times(
        dataset, dim, [dim], time, standard_name="time", long_name=meaning, axis="T", bounds=f"{dim}_bounds"
    )
    bounds = _seconds(np.column_stack([time, time + forecast.step]))
    add_variable(dataset, f"{dim}_bounds", [dim, "bounds"], bounds, _FillValue=None)
    write_times(
        dataset,
        f"{prefix}issued",
        [dim],
        issued,
        standard_name="forecast_reference_time",
        long_name="issue time",
    )
    if not forecast.rule:
        lead = (time - issued) / HOUR
        add_variable(
            dataset,
            f"{prefix}lead_hours",
            [dim],
            lead,
            standard_name="forecast_period",
            long_name="time since the issue",
            units="hours",
            _FillValue=None,
        )
    if forecast.day_offset is not None:
        offset = forecast.day_offset.astype(float)
        add_variable(
            dataset, "day_offset", ["station"], offset, long_name="local standard time minus UTC", units="h"
        )


def _write_series(dataset: Dataset, forecast: Forecast, dim: str, prefix: str) -> None:
    rows = latest_samples(forecast)
    _write_axis(dataset, forecast, rows, dim, prefix)
    what = f"{forecast.variable} ({forecast.rule})" if forecast.rule else forecast.variable
    place = {"coordinates": f"{_POSITION} station_id"}

    def add(name: str, values: Array, **attributes: Any) -> None:
        add_variable(
            dataset, prefix + name, [dim, "station"], values[rows].astype(np.float32), **place, **attributes
        )

    amount = {"units": cf_units(forecast.units), "rule": forecast.rule}
    named = {**amount, "standard_name": standard_name(forecast.variable, forecast.units)}
    beside = " ".join(prefix + name for name in ("lower", "upper", "flag"))
    add(
        "forecast",
        forecast.value,
        long_name=f"corrected forecast of {what}",
        ancillary_variables=beside,
        **named,
    )
    add("lower", forecast.lower, long_name=f"lower end of the 90% interval of {what}", **amount)
    add("upper", forecast.upper, long_name=f"upper end of the 90% interval of {what}", **amount)
    add("raw", forecast.raw, long_name=f"uncorrected model value of {what}", **named)
    if forecast.probability is not None:
        meaning = f"probability that {what} exceeds {forecast.threshold:g} {forecast.units}"
        add("probability", forecast.probability, long_name=meaning, units="1", threshold=forecast.threshold)
    add_variable(
        dataset,
        prefix + "flag",
        [dim, "station"],
        forecast.flags[rows].astype(np.int32),
        standard_name="status_flag",
        long_name="why the value is not the method's plain forecast",
        flag_masks=np.array(list(Flag), np.int32),
        flag_meanings=" ".join(str(flag.name).lower() for flag in Flag),
        **place,
    )
