"""Small generated files in the layouts of the model families."""

import numpy as np

from downscale.readers.grids import open_grids
from downscale.readers.netcdf import load_netcdf4

LATITUDES, LONGITUDES = np.arange(40.0, 44.0), np.arange(10.0, 15.0)


def write(path, variables, attributes=None, format="NETCDF4", unlimited=None, **options):
    """Store `{name: (dims, values[, attributes])}` exactly as given. `dims` is a text of names."""
    with load_netcdf4().Dataset(path, "w", format=format) as file:
        file.setncatts(attributes or {})
        for name, (dims, values, *rest) in variables.items():
            values, labels = np.asarray(values), dict(*rest)
            if values.dtype == np.int64 and format != "NETCDF4":
                values = values.astype(np.int32)
            for dim, size in zip(dims.split(), values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, None if dim == unlimited else size)
            settings = {"fill_value": labels.pop("_FillValue", None), **(options if values.ndim > 2 else {})}
            variable = file.createVariable(name, values.dtype, dims.split(), **settings)
            variable.set_auto_maskandscale(False)
            variable.setncatts(labels)
            variable[...] = values
    return path


def ramp(*shape, start=1):
    """Values that show where they came from."""
    return (start + np.arange(np.prod(shape), dtype=np.float32)).reshape(shape)


def cf(hours=(0, 1, 2), values=None, name="o3", units="ppb", time=(), labels=(), **more):
    """The variables of a CF file of 4 × 5 cells."""
    values = ramp(len(hours), 4, 5) if values is None else values
    return {
        "time": ("time", np.asarray(hours), {"units": "hours since 2024-07-01", **dict(time)}),
        "lat": ("lat", LATITUDES[: values.shape[-2]], {"units": "degrees_north"}),
        "lon": ("lon", LONGITUDES[: values.shape[-1]], {"units": "degrees_east"}),
        name: ("time lat lon", values, {**({"units": units} if units else {}), **dict(labels)}),
        **more,
    }


def ioapi(path, hours=range(3), day=2024183, values=None, name="O3", units="ppmV", more=(), **header):
    """A CMAQ file of two layers on a Lambert grid, whose first cell is at the origin. Day 183 is 1 July."""
    values = ramp(len(hours), 2, 4, 5) if values is None else values
    flags = np.array([[[day + hour // 24, hour % 24 * 10000]] for hour in hours])
    variables = {
        "TFLAG": ("TSTEP VAR DATE-TIME", flags),
        name: ("TSTEP LAY ROW COL", values, {"units": units.ljust(16)}),
        **dict(more),
    }
    attributes = {
        **{"SDATE": day, "STIME": hours[0] * 10000, "TSTEP": 10000, "NROWS": 4, "NCOLS": 5, "GDTYP": 2},
        **{"P_ALP": 33.0, "P_BET": 45.0, "P_GAM": -97.0, "XCENT": -97.0, "YCENT": 40.0},
        **{"XORIG": -6000.0, "YORIG": -6000.0, "XCELL": 12000.0, "YCELL": 12000.0, **header},
    }
    present = {name: variable for name, variable in variables.items() if variable}
    return write(path, present, attributes, "NETCDF3_64BIT_OFFSET", "TSTEP")


def wrf(hours=range(3), values=None, units="ppmv"):
    """The variables of a WRF-Chem file of two layers."""
    values = ramp(len(hours), 2, 4, 5) if values is None else values
    texts = [str(time).replace("T", "_") for time in moments(hours)]
    position = np.meshgrid(LATITUDES, LONGITUDES, indexing="ij")
    latitude, longitude = (np.tile(axis, (len(hours), 1, 1)) for axis in position)
    return {
        "Times": ("Time DateStrLen", np.array([list(text) for text in texts], "S1")),
        "XLAT": ("Time south_north west_east", latitude, {"units": "degree_north"}),
        "XLONG": ("Time south_north west_east", longitude, {"units": "degree_east"}),
        "o3": ("Time bottom_top south_north west_east", values, {"units": units}),
    }


def moments(hours):
    return np.datetime64("2024-07-01", "s") + np.rint(np.array(hours) * 3600).astype("m8[s]")


def hours_of(times):
    """Hours since 1 July 2024, as a list."""
    return ((times - moments([0])) / np.timedelta64(1, "h")).tolist()


def select(*sources, name="o3", **options):
    return open_grids(sources, **options).select(name)


def values_of(grid):
    return grid.field.read(np.arange(len(grid.time)))
