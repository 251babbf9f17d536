import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from downscale.data.geography import distance_km, locate
from downscale.data.grid import Cells


def mesh(north, east):
    return Cells(north.ravel(), (east.ravel() + 180) % 360 - 180, north.shape)


def regular(latitudes, longitudes):
    return mesh(*np.meshgrid(np.array(latitudes, float), np.array(longitudes, float), indexing="ij"))


def listed(*positions):
    north, east = np.array(positions, float).T
    return Cells(north, east, (len(north),))


def holders(cells, *positions):
    cell, _, inside = locate(cells, *np.array(positions, float).T)
    return [int(index) if within else None for index, within in zip(cell, inside, strict=True)]


def test_distances():
    assert_allclose(distance_km(0, 179.5, 0, -179.5), 111.195, rtol=1e-5)
    assert_allclose(distance_km([[90], [0]], 0, [-90, 0], [0, 180]), np.array([[2, 1], [1, 2]]) * 10007.543)


def test_edge_cells_reach_half_a_cell_outwards():
    cells = regular([40, 41, 42], [10, 15])
    assert holders(cells, (39.51, 7.6), (42.49, 17.4), (40.6, 12.4)) == [0, 5, 2]
    assert holders(cells, (39.4, 10), (41, 17.6), (41, -170), (-41, -170)) == [None] * 4


def test_outside_stations_get_the_nearest_cell_and_its_distance():
    cell, distance, inside = locate(regular([40, 41], [10, 11]), [45, np.nan, 95], [10, 10, 10])
    assert_array_equal(cell, [2, -1, -1])
    assert_allclose(distance, [444.78, np.nan, np.nan], rtol=1e-4)
    assert not inside.any()


def test_descending_transposed_and_uneven_axes():
    assert holders(regular([42, 41, 37], [15, 10]), (39.1, 10), (38.9, 16), (35.1, 9)) == [3, 4, 5]
    east, north = np.meshgrid([10.0, 11, 12], [40.0, 41], indexing="ij")
    assert holders(mesh(north, east), (41, 10), (40, 12), (42, 10)) == [1, 4, None]


def test_the_dateline_and_the_prime_meridian():
    cells = regular([0, 1], [178, 179, 180, 181])
    assert holders(cells, (0, 179.8), (0, -179.8), (0, 181.4), (0, -178.4), (0, 0)) == [2, 2, 3, None, None]
    assert holders(regular([0, 1], [0, 1, 358, 359]), (0, -2.2), (0, -0.4), (0, 90)) == [2, 0, None]


def test_a_global_grid_holds_every_station():
    cells = regular(np.linspace(-88.2, 88.2, 60), np.arange(0, 360, 3.6, dtype=np.float32))
    rng = np.random.default_rng(0)
    latitude = np.r_[90, -90, rng.uniform(-90, 90, 500)]
    assert locate(cells, latitude, rng.uniform(-180, 360, 502))[2].all()
    assert holders(cells, (89.9, 7), (-88, -1.7), (-88, -1.9)) == [5902, 0, 99]


def test_single_rows_and_columns_have_square_cells():
    assert holders(regular([40], [10, 11, 12]), (40.4, 11.2), (40.6, 11), (40, 12.6)) == [1, None, None]
    assert holders(regular([40, 41], [10]), (41, 9.6), (41, 9.4)) == [1, None]
    slanted = mesh(np.array([[0.0, 1, 2]]), np.array([[0.0, 1, 2]]))
    assert holders(slanted, (1.4, 0.6), (1.6, 0.4), (2.6, 2.6)) == [1, None, None]


@pytest.mark.parametrize(
    ("projection", "width", "shear"),
    [
        ("+proj=lcc +lat_1=33 +lat_2=45 +lat_0=40 +lon_0=-97", 12e3, 0),
        ("+proj=lcc +lat_1=33 +lat_2=45 +lat_0=40 +lon_0=180", 60e3, 0),
        ("+proj=stere +lat_0=90", 12e3, 0),
        ("+proj=stere +lat_0=50", 12e3, 0.9),
    ],
)
def test_projected_grids_agree_with_their_projection(projection, width, shear):
    from pyproj import Proj

    def position(row, column):
        east, north = Proj(projection, R=6370e3)((column - 35 + shear * row) * width, (row - 30) * 12e3, True)
        return north, east

    cells = mesh(*position(*np.indices((60, 70))))
    rng = np.random.default_rng(0)
    row, column = rng.integers(-3, 63, 600), rng.integers(-3, 73, 600)
    jitter = rng.uniform(-0.48, 0.48, (2, 600))
    cell, _, inside = locate(cells, *position(row + jitter[0], column + jitter[1]))
    assert_array_equal(inside, (row >= 0) & (row < 60) & (column >= 0) & (column < 70))
    assert_array_equal(cell[inside], (row * 70 + column)[inside])
    assert not locate(cells, -cells.latitude[::99], cells.longitude[::99] + 180)[2].any()


def test_a_listed_cell_reaches_its_nearest_neighbour_within_limits():
    cells = listed((40, 10), (40, 10), (40.5, 10), (60, 10), (np.nan, np.nan), (0, 0), (0, 0.01))
    assert holders(cells, (40, 10), (39.6, 10), (39.4, 10)) == [0, 0, None]
    assert holders(cells, (61, 10), (62, 10), (0.1, 0), (0.2, 0)) == [3, None, 5, None]


@pytest.mark.parametrize("cells", [listed((40, 10)), regular([40], [10])])
def test_a_lone_cell_reaches_50_km(cells):
    assert holders(cells, (40.4, 10), (40.5, 10)) == [0, None]


def test_the_nearest_of_many_listed_cells_is_exact():
    rng = np.random.default_rng(1)
    north, east = rng.uniform(30, 60, 9200), rng.uniform(-20, 30, 9200)
    cell, _, _ = locate(Cells(north[200:], east[200:], (9000,)), north[:200], east[:200])
    distance = distance_km(north[:200, None], east[:200, None], north[200:], east[200:])
    assert_array_equal(cell, distance.argmin(axis=1))


def test_no_stations():
    for cells in (listed((0, 0), (1, 1)), regular([0, 1], [0, 1]), mesh(np.eye(2), np.tri(2))):
        assert [len(part) for part in locate(cells, [], [])] == [0, 0, 0]
