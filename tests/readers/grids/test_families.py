"""Each family's own conventions, on generated files."""

import numpy as np
import pytest

from downscale.data.arrays import HOUR
from downscale.errors import InputError
from downscale.readers.grids import describe_grid, open_grids
from tests.readers.grids.writing import cf, hours_of, ioapi, ramp, select, values_of, wrf, write

ACONC = "Concentration file output Averaged over the synchronization time steps"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def layered(levels, described, dim="lev", **options):
    """Three records of three levels, in which a value is its level's index plus one."""
    values = np.broadcast_to(ramp(3, 1, 1), (3, 3, 4, 5))
    variables = cf(**options)
    variables["o3"] = (f"time {dim} lat lon", values, variables["o3"][2])
    return variables | ({dim: (dim, levels, described)} if levels else {})


def test_cmaq(path):
    grid = select(ioapi(path, range(22, 25), FILEDESC=ACONC))
    assert (hours_of(grid.time), grid.units, grid.step, grid.averaged) == ([22, 23, 24], "ppm", HOUR, True)
    assert (grid.cells.latitude[0], grid.cells.longitude[0]) == pytest.approx((40, -97))
    assert values_of(grid)[:, 0].tolist() == [1, 41, 81]


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ({"XCENT": -90.0, "YCENT": 35.0}, (35, -90)),
        ({"GDTYP": 6, "P_ALP": -1.0, "P_BET": -60.0, "YCENT": -70.0}, (-70, -97)),
        ({"GDTYP": 1, "XORIG": 350.0, "YORIG": 10.0, "XCELL": 1.0, "YCELL": 2.0}, (11, -9.5)),
        # 1000 km along the equator of a 6370 km sphere
        ({"GDTYP": 7, "P_ALP": 0.0, "YCENT": 0.0, "XORIG": 994000.0}, (0, -97 + np.degrees(1000 / 6370))),
    ],
)
def test_cmaq_projections(path, header, first):
    cells = select(ioapi(path, **header)).cells
    assert (cells.latitude[0], cells.longitude[0]) == pytest.approx(first, abs=1e-7)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"NROWS": 299}, "4 × 5 cells, but its header has 299 × 5"),
        ({"GDTYP": 4}, "GDTYP = 4"),
        ({"TSTEP": 0}, "is static"),
        ({"XORIG": "west"}, "no number for XORIG"),
        ({"P_BET": -33.0}, "no possible projection"),
        ({"more": {"TFLAG": None}, "history": "ncks -d TSTEP,5,7 -v O3"}, "Keep TFLAG"),
        ({"name": "O3", "units": "moles/s"}, "an emission"),
    ],
)
def test_cmaq_files_that_cannot_be_used(path, header, message):
    with pytest.raises(InputError, match=f"model.*{message}"):
        select(ioapi(path, **header))


def test_cmaq_without_flags_counts_from_its_header(path):
    assert hours_of(select(ioapi(path, range(5, 8), more={"TFLAG": None})).time) == [5, 6, 7]


def test_cmaq_has_no_pm25_until_combined(path):
    with pytest.raises(InputError, match=r"no pm25 total.*COMBINE"):
        select(ioapi(path, name="ASO4J", units="ug m-3"), name="PM2.5")


def test_cmaq_means_stamped_at_their_end(path, caplog):
    ioapi(path, range(1, 25), FILEDESC=ACONC)
    assert hours_of(select(path).time) == list(range(24))
    assert "--grid-stamp start" in caplog.text
    assert hours_of(select(path, stamp="start").time) == list(range(1, 25))


def test_camx_is_in_local_time_and_brings_its_coordinates(path):
    more = {
        "latitude": ("ROW COL", 30 + ramp(4, 5), {"units": "Degrees north"}),
        "longitude": ("ROW COL", -ramp(4, 5), {"units": "Degrees east"}),
    }
    ioapi(path, units="ppmv", more=more, IOAPI_VERSION="IOAPI-CAMx", ITZON=5, GDTYP=6)
    grid = select(path, stamp="end")
    assert (hours_of(grid.time), grid.cells.latitude[1], grid.cells.longitude[1]) == ([5, 6, 7], 32, -2)
    assert describe_grid(path).format == "CAMx"


def test_wrf_in_ppm_with_a_counter_for_time(path):
    grid = select(write(path, wrf([3, 4.005, 5], units="ppm") | {"Time": ("Time", [1, 2, 3])}))
    assert (hours_of(grid.time), grid.units, grid.cells.shape) == ([3, 4, 5], "ppm", (4, 5))
    assert values_of(grid)[:, 0].tolist() == [1, 41, 81]


@pytest.mark.parametrize("units", ["minutes since 2024-07-01 00:00:00", "minutes since simulation start", ""])
def test_wrf_with_xtime_and_no_times(path, units):
    variables = wrf() | {"XTIME": ("Time", np.float32([1440, 1499.9999, 1560]), {"units": units})}
    del variables["Times"]
    header = {"SIMULATION_START_DATE": "2024-07-01_00:00:00", "START_DATE": "2024-07-02_00:00:00"}
    assert hours_of(select(write(path, variables, header)).time) == [24, 25, 26]


def test_wrf_moving_nest(path):
    variables = wrf()
    variables["XLAT"][1][-1] += 0.5
    with pytest.raises(InputError, match="its cells move"):
        select(write(path, variables))


def test_wrf_without_coordinates(path):
    write(path, {"o3": wrf()["o3"]}, {"TITLE": "OUTPUT FROM WRF"})
    with pytest.raises(InputError, match=r"no latitude and longitude and no times.*XLAT"):
        select(path)
    assert describe_grid(path).variables == {"o3": "ppmv"}


def test_chimere_old_and_new(tmp_path):
    source = wrf(units="ppb vol")
    latitude, longitude = (("south_north west_east", source[name][1][0]) for name in ("XLAT", "XLONG"))
    old = {"Times": source["Times"], "O3": source["o3"], "lat": latitude, "lon": longitude}
    new = {
        "time_counter": ("time_counter", [0, 3600, 7200], {"units": "seconds since 2024-07-01 00:00:00"}),
        "O3": ("time_counter bottom_top south_north west_east", *source["o3"][1:]),
        "nav_lat": latitude,
        "nav_lon": longitude,
    }
    for path in write(tmp_path / "old", old, {"Title": "CHIMERE SUITE"}), write(tmp_path / "new", new):
        grid = select(path)
        assert (hours_of(grid.time), grid.units, values_of(grid)[1, 0]) == ([0, 1, 2], "ppb", 41)
        assert describe_grid(path).format == "CHIMERE"


def cams_europe(path, hours, product="FORECAST", **header):
    time = {"units": "hours", "long_name": f"{product} time from 20240701"}
    variables = cf(np.float32(hours), name="o3_conc", units="µg/m3", time=time)
    variables["lon"] = ("lon", np.float32([357.15, 359.85, 359.95, 0.05, 0.15]), {"units": "degrees_east"})
    return write(path, variables, header, "NETCDF3_CLASSIC")


def test_cams_europe_across_greenwich(path):
    grid = select(cams_europe(path, [24, 25, 26]))
    assert grid.cells.longitude[:5] == pytest.approx([-2.85, -0.15, -0.05, 0.05, 0.15], abs=1e-4)
    assert (hours_of(grid.time), hours_of(grid.reference), grid.units) == ([24, 25, 26], [0, 0, 0], "ug m-3")


def test_cams_europe_download_of_several_days(path):
    cams_europe(path, [24, 47, 48, 71], FORECAST="Europe, 20240701-20240702+[24H_47H]")
    assert hours_of(select(path).reference) == [0, 0, 24, 24]


def test_overlapping_analyses_are_not_runs(tmp_path):
    one = cams_europe(tmp_path / "a", [0, 1, 2], "ANALYSIS")
    grid = select(one, cams_europe(tmp_path / "b", [1, 2, 3], "ANALYSIS"))
    assert (hours_of(grid.time), grid.reference) == ([0, 1, 2, 3], None)


@pytest.mark.parametrize("with_valid_time", [True, False])
def test_cams_global_forecast_with_opposite_axes(path, with_valid_time):
    since, runs, leads = {"units": "hours since 2024-07-01"}, np.array([0, 12]), np.array([0.0, 12, 24])
    values = np.broadcast_to((100 * runs + leads[:, None] + 1)[..., None, None, None], (3, 2, 2, 4, 5))
    variables = {name: cf()[name] for name in ("lat", "lon")} | {
        "forecast_reference_time": ("forecast_reference_time", runs, since),
        "forecast_period": ("forecast_period", leads, {"units": "hours"}),
        "model_level": ("model_level", [136.0, 137.0], {"units": "1"}),
        "go3": (
            "forecast_period forecast_reference_time model_level lat lon",
            values * [[[0]], [[1]]],
            {"units": "kg kg**-1"},
        ),
    }
    if with_valid_time:
        variables["valid_time"] = ("forecast_reference_time forecast_period", runs[:, None] + leads, since)
    grid = select(write(path, variables, {"GRIB_centre": "ecmf"}))
    assert (hours_of(grid.reference), hours_of(grid.time)) == ([0, 0, 0, 12, 12, 12], [0, 12, 24, 12, 24, 36])
    assert values_of(grid)[:, 0].tolist() == [1, 13, 25, 1201, 1213, 1225]


def test_geos_cf_forecast_in_hourly_files(tmp_path):
    stem = "GEOS-CF.v01.fcst.aqc_tavg_1hr_g1440x721_v1.20240701_12z+20240701"
    header = {"Title": "GEOS CF (Composition Forecast)"}
    paths = [write(tmp_path / f"{stem}_{hour}30z.nc4", cf([hour + 0.5]), header) for hour in (13, 12)]
    grid = select(*paths)
    assert (hours_of(grid.time), hours_of(grid.reference), grid.averaged) == ([12, 13], [12, 12], True)


def test_geos_cf_through_opendap(path):
    labels = {"long_name": "ozone volume mixing ratio dry air"}
    variables = layered([70.0, 71, 72], {"units": "millibar"}, units=None, labels=labels)
    grid = select(write(path, variables, {"title": "GEOS CF (Composition Forecast)"}))
    assert (grid.units, values_of(grid)[0, 0]) == ("mol mol-1", 3)


def test_emep_hourly_means(path):
    time = {"units": "days since 1900-1-1 0:0:0", "long_name": "time at middle of period"}
    variables = cf(45472 + np.array([0.5, 1.5, 2.5]) / 24, name="SURF_ug_O3", units="ug/m3", time=time)
    grid = select(write(path, variables, {"model": "EMEP_MSC-W", "period_type": "hourlyMean"}))
    assert (hours_of(grid.time), grid.averaged) == ([0, 1, 2], True)


def test_ufs_runs_of_hourly_files(tmp_path):
    paths = []
    for run, lead in np.ndindex(2, 4):
        time = {"units": f"hours since 2024-07-01 {run:02}:00:00", "calendar": "JULIAN"}
        variables = {
            "time": ("time", [lead + 1.0], time),
            "pfull": ("pfull", [5.0, 990.0], {"units": "mb"}),
            "grid_xt": ("grid_xt", np.arange(5.0), {"units": "degrees_E"}),
            "lat": ("grid_yt grid_xt", ramp(4, 5), {"units": "degrees_N"}),
            "lon": ("grid_yt grid_xt", 260 + ramp(4, 5), {"units": "degrees_E"}),
            "o3": ("time pfull grid_yt grid_xt", ramp(1, 2, 4, 5, start=run), {"units": "ppb"}),
        }
        paths.append(write(tmp_path / f"aqm.t{run:02}z.f{lead:03}.nc", variables))
    grid = select(*paths)
    assert (hours_of(grid.time), hours_of(grid.reference)) == ([1, 2, 3, 4, 2, 3, 4, 5], [0] * 4 + [1] * 4)
    assert (grid.cells.longitude[0], values_of(grid)[[0, 4], 0].tolist()) == (-99, [20, 21])


@pytest.mark.parametrize(("method", "hours", "first"), [("time: mean", [0, 1], 21), ("", [0, 1, 2], 1)])
def test_cam_means_and_instants(path, method, hours, first):
    time = {"calendar": "noleap", "bounds": "time_bnds"}
    bounds = ("time nbnd", [[0, 0], [0, 1], [1, 2]])
    variables = cf(units="mol/mol", time=time, labels={"cell_methods": method}, time_bnds=bounds)
    grid = select(write(path, variables, {"source": "CAM"}))
    assert (hours_of(grid.time), values_of(grid)[0, 0]) == (hours, first)


@pytest.mark.parametrize(
    ("levels", "labels", "header", "surface"),
    [
        ([0.9925, 0.977, 0.96], {"units": "level", "long_name": "hybrid level", "positive": "up"}, {}, 1),
        ([3.6, 500.5, 992.5], {"long_name": "hybrid level at midpoints", "positive": "down"}, {}, 3),
        ([500, 1000, 850], {"units": "hPa"}, {}, 2),
        ([500, 50, 0], {"units": "m"}, {}, 3),
        ([1, 2, 3], {"positive": "up"}, {}, 1),
        ([1, 2, 3], {"positive": "down"}, {}, 3),
        ([58, 59, 60], {"long_name": "model_level_number"}, {"history": "by grib_to_netcdf-2.23"}, 3),
        (None, {}, {"title": "GEOS-Chem diagnostic collection"}, 1),
        (None, {}, {"source": "CAM"}, 3),
    ],
)
def test_surface_level(path, levels, labels, header, surface):
    assert (values_of(select(write(path, layered(levels, labels), header))) == surface).all()


@pytest.mark.parametrize(("dim", "levels"), [("lev", None), ("lev", [1, 2, 3]), ("number", [0, 1, 2])])
def test_an_unknown_axis_is_not_guessed(path, dim, levels):
    with pytest.raises(InputError, match=f"can't tell which entry along '{dim}'"):
        select(write(path, layered(levels, {}, dim)))


def test_a_level_far_above_the_ground_is_named(path, caplog):
    select(write(path, layered([500, 1000, 2000], {"units": "m"})))
    assert "at 500 m, not at the surface" in caplog.text


def test_axes_in_any_order(path):
    variables = cf() | {"o3": ("lon time lat", ramp(3, 4, 5).transpose(2, 0, 1), {"units": "ppb"})}
    grid = select(write(path, variables))
    assert (grid.cells.latitude[5], grid.cells.longitude[1]) == (41, 11)
    assert np.array_equal(values_of(grid), ramp(3, 20))


@pytest.mark.parametrize(
    ("mapping", "units", "position"),
    [
        (
            {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": [33, 45]}
            | {"longitude_of_central_meridian": -97, "latitude_of_projection_origin": 40},
            "km",
            (40, -97),
        ),
        (
            {"grid_mapping_name": "rotated_latitude_longitude"}
            | {"grid_north_pole_latitude": 40, "grid_north_pole_longitude": -170},
            "degrees",
            (50, 10),
        ),
    ],
)
def test_grid_mapping_without_latitudes(path, mapping, units, position):
    variables = {
        "time": cf()["time"],
        "crs": ("", 0, mapping),
        "y": ("y", np.arange(4.0), {"units": units}),
        "x": ("x", np.arange(5.0), {"units": units}),
        "o3": ("time y x", ramp(3, 4, 5), {"units": "ppb", "grid_mapping": "crs"}),
    }
    cells = select(write(path, variables)).cells
    assert (cells.latitude[0], cells.longitude[0]) == pytest.approx(position)
    assert cells.latitude[5] - cells.latitude[0] == pytest.approx(1 / 111 if units == "km" else 1, rel=0.02)


def test_coordinates_that_are_not_degrees(path):
    with pytest.raises(InputError, match="no latitude and longitude in degrees"):
        select(write(path, cf(lat=("lat", [4e6, 5e6, 6e6, 7e6]))))


def test_a_standard_name_tells_pollutant_and_units(path):
    labels = {"standard_name": "mass_fraction_of_ozone_in_air"}
    files = open_grids([write(path, cf(name="tracer3", units="1", labels=labels))])
    assert (files.pollutants, files.select("ozone").units) == ({"o3": "tracer3"}, "kg kg-1")
