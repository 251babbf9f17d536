"""Choosing a variable among many files, its units, xarray objects and descriptions."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import xarray as xr

from downscale.errors import InputError, OptionError
from downscale.readers.grids import describe_grid, open_grids
from downscale.readers.netcdf import load_netcdf4
from tests.readers.grids.writing import cf, hours_of, ioapi, ramp, select, values_of, wrf, write


def test_variables_in_different_files(tmp_path):
    ozone = write(tmp_path / "a", cf(name="SpeciesConcVV_O3", height=("lat lon", ramp(4, 5))))
    files = open_grids([ozone, write(tmp_path / "b", cf([1, 2], name="T2", units="K"))])
    assert files.variables == {"SpeciesConcVV_O3": "ppb", "T2": "K"}
    assert files.pollutants == {"o3": "SpeciesConcVV_O3"}
    assert (files.select("44201").variable, files.select("OZONE").files) == ("o3", (str(ozone),))
    temperature = files.select("t2", concentration=False)
    assert (temperature.variable, temperature.units, hours_of(temperature.time)) == ("T2", "K", [1, 2])
    for name, message in ("T2", "not a known unit of concentration"), ("no2", "There is o3"), ("T22", "'T2'"):
        with pytest.raises(InputError, match=message):
            files.select(name)


def test_the_usual_total_unless_another_is_named(tmp_path):
    variables = cf(name="PM25_FRM", units="ug/m3") | cf(
        values=ramp(3, 4, 5) * 2, name="PM25_TOT", units="ug/m3"
    )
    files = open_grids([write(tmp_path / "a", variables)])
    assert [values_of(files.select(name))[0, 0] for name in ("pm2.5", "PM25_FRM")] == [2, 1]


def test_columns_only(tmp_path):
    files = open_grids([write(tmp_path / "a", cf(name="tcno2", units="kg m**-2"))])
    assert files.pollutants == {}
    assert "tcno2 is in 'kg m**-2': a column total" in str(files.no_pollutant())
    with pytest.raises(InputError, match="a column total"):
        files.select("tcno2", units="ppb")


def test_differing_units_are_converted(tmp_path):
    units = ("ppb", "ppmV", "ppbv", "ug/m3")
    paths = [write(tmp_path / str(n), cf([n], units=text)) for n, text in enumerate(units)]
    grid = open_grids(paths).select("o3", celsius=20)
    assert (grid.units, values_of(grid)[:, 0]) == ("ppb", pytest.approx([1, 1000, 1, 1 / 1.9953], rel=1e-4))
    with pytest.raises(InputError, match="has o3 in ug m-3, but"):
        select(*paths)


def test_units_for_files_that_do_not_say(tmp_path, caplog):
    bare, labelled = write(tmp_path / "a", cf(units=None)), write(tmp_path / "b", cf([3], units="ppm"))
    assert select(bare).units is None
    assert open_grids([bare]).select("o3", units="µg/m³").units == "ug m-3"
    assert open_grids([labelled]).select("o3", units="ppb").units == "ppm"
    assert "--grid-units is ignored" in caplog.text
    with pytest.raises(InputError, match="--grid-units"):
        select(bare, labelled)
    with pytest.raises(OptionError, match="not a unit of concentration"):
        open_grids([bare]).select("o3", units="furlongs")


def test_differing_grids(tmp_path):
    with pytest.raises(InputError, match=r"d01 \(4 × 5 cells.*d02 .* different grids"):
        select(ioapi(tmp_path / "d01"), ioapi(tmp_path / "d02", range(3, 6), XCELL=4000.0))


def test_a_static_file_among_others_is_named(tmp_path, caplog):
    assert len(select(ioapi(tmp_path / "conc"), ioapi(tmp_path / "GRIDCRO2D", TSTEP=0)).time) == 3
    assert "GRIDCRO2D is static" in caplog.text


def test_a_file_with_no_records(tmp_path):
    path = write(tmp_path / "a.nc", cf([], np.zeros((0, 4, 5))), unlimited="time")
    with pytest.raises(InputError, match=r"a\.nc: it has no records"):
        select(path)
    assert describe_grid(path).steps == 0


@pytest.mark.parametrize(("sizes", "message"), [((1, 10**5, 10**5), "cells"), ((10**9, 1, 1), "records")])
def test_absurd_sizes_are_refused_unread(tmp_path, sizes, message):
    with load_netcdf4().Dataset(tmp_path / "a", "w") as file:
        for dim, size in zip(("time", "lat", "lon"), sizes, strict=True):
            file.createDimension(dim, size)
            file.createVariable(dim, "f8", (dim,), chunksizes=[1])[0] = 1
        file["time"].units = "hours since 2024-07-01"
        file.createVariable("o3", "f4", ("time", "lat", "lon"), chunksizes=[1, 1, 1])
    with pytest.raises(InputError, match=f"has [0-9,]+ {message}"):
        select(tmp_path / "a")


@pytest.mark.parametrize("decode", [True, False])
@pytest.mark.parametrize("family", ["cf", "noleap", "wrf", "cmaq"])
def test_xarray_datasets(tmp_path, family, decode):
    path, time = tmp_path / "a.nc", {"calendar": "noleap", "bounds": "edges"}
    noleap = cf([1, 2, 3], time=time, edges=("time nv", [[0, 1], [1, 2], [2, 3]]))
    ioapi(path) if family == "cmaq" else write(path, {"cf": cf(), "noleap": noleap, "wrf": wrf()}[family])
    grid = select(xr.load_dataset(path, decode_cf=decode))
    assert hours_of(grid.time) == [0, 1, 2]
    assert np.array_equal(values_of(grid), values_of(select(path)))


def test_xarray_arrays_are_left_unchanged(tmp_path):
    array = xr.load_dataset(write(tmp_path / "a.nc", cf()))["o3"]
    array[1] = -999
    assert np.isnan(values_of(select(array))[1]).all()
    assert (array[1] == -999).all()
    assert values_of(select(array.isel(lat=1, lon=0)))[0].tolist() == [6]
    assert hours_of(select(array.isel(time=2)).time) == [2]


def test_description(tmp_path):
    description = json.loads(json.dumps(asdict(describe_grid(ioapi(tmp_path / "a")))))
    details = description.pop("details")
    assert description == {
        "kind": "grid",
        "format": "CMAQ (I/O API)",
        "start": "2024-07-01T00:00:00Z",
        "end": "2024-07-01T02:00:00Z",
        "steps": 3,
        "variables": {"O3": "ppmV"},
        "cells": 20,
        "stations": None,
    }
    assert (details["pollutants"], details["step_hours"], details["shape"]) == ({"o3": "O3"}, 1, [4, 5])
