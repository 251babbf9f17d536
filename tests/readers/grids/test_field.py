"""Reading values: any rows and columns, packing, and what counts as missing."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from downscale.errors import InputError
from downscale.readers.grids import open_grids, storage
from downscale.readers.grids.dataset import Variable
from tests.readers.grids.writing import cf, ioapi, ramp, select, values_of, write

WHOLE = ramp(12, 4, 5)


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    spans = np.arange(12).reshape(3, 4)[::-1]
    styles = {"zlib": True, "chunksizes": (3, 2, 2)}, {"chunksizes": (1, 4, 5)}, {"format": "NETCDF3_CLASSIC"}
    paths = [write(folder / str(n), cf(span, WHOLE[span]), **styles[n]) for n, span in enumerate(spans)]
    return pickle.loads(pickle.dumps(select(*paths).field))


@given(st.lists(st.integers(0, 11)), st.none() | st.lists(st.integers(0, 19)), st.sampled_from([1, 45, 999]))
def test_any_rows_and_columns(field, rows, columns, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "CHUNK_VALUES", chunk)
        found = field.read(np.array(rows, int), None if columns is None else np.array(columns, int))
    assert found.dtype == np.float32
    assert np.array_equal(found, WHOLE.reshape(12, 20)[rows][:, slice(None) if columns is None else columns])


def test_records_compressed_together_are_unpacked_once(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_VALUES", 20)
    path = write(tmp_path / "a", cf(range(12), WHOLE), zlib=True, chunksizes=(6, 2, 2))
    field, reads, read = select(path).field, [], Variable.read
    monkeypatch.setattr(
        Variable, "read", lambda variable, where: reads.append(where) or read(variable, where)
    )
    assert [field.read([row])[0, 0] for row in range(12)] == WHOLE[:, 0, 0].tolist()
    assert reads == [{"time": slice(0, 6)}, {"time": slice(6, 12)}]


def test_threads_take_turns(field):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(field.read, [np.arange(12)] * 16))
    assert all(np.array_equal(result, WHOLE.reshape(12, 20)) for result in results)


def test_only_the_surface_box_is_read(tmp_path, monkeypatch):
    grid, shapes, read = select(ioapi(tmp_path / "a", range(9))), [], Variable.read

    def spy(variable, where):
        shapes.append(read(variable, where).shape)
        return read(variable, where)

    monkeypatch.setattr(Variable, "read", spy)
    grid.field.read(np.array([3, 4]), np.array([6, 13]))
    assert shapes == [(2, 2, 3)]


@pytest.mark.parametrize(
    ("stored", "labels"),
    [
        (9.969209968386869e36, {}),
        (-9.999e36, {}),
        (-999, {}),
        (1e15, {}),
        (np.inf, {}),
        (-1, {"_FillValue": np.float32(-1)}),
        (-1.1, {"missing_value": -1.1}),
        (5000, {"valid_range": np.float32([0, 1000])}),
    ],
)
def test_fill_values(tmp_path, stored, labels):
    values = ramp(3, 4, 5)
    values[1, 0, 0] = stored
    missing = np.isnan(values_of(select(write(tmp_path / "a", cf(values=values, labels=labels)))))
    assert np.argwhere(missing).tolist() == [[1, 0]]


def test_each_file_has_its_own_packing(tmp_path):
    stored, paths = ramp(3, 4, 5).astype(np.int16), []
    stored[0, 0, 1], stored[1] = -32767, 0
    for n in (1, 2):
        labels = {"scale_factor": 0.5 * n, "add_offset": 100.0 * n}
        paths.append(write(tmp_path / str(n), cf(np.arange(3) + 3 * n, stored, labels=labels)))
    found = values_of(select(*paths))
    np.testing.assert_array_equal(found[:, 0], [100.5, np.nan, 120.5, 201, np.nan, 241])
    assert np.isnan(found[[0, 3], 1]).all()


def test_unsigned_bytes_and_a_fill_that_bytes_cannot_hold(tmp_path):
    stored = np.full((3, 4, 5), 25, np.int8)  # what -999 wraps round to
    stored[1] = -56
    path = write(tmp_path / "a", cf(values=stored, labels={"_Unsigned": "true", "missing_value": -999}))
    assert values_of(select(path))[:, 0].tolist() == [25, 200, 25]


def test_void_records_are_missing_but_clean_cells_are_not(tmp_path, caplog):
    values = ramp(5, 4, 5)
    values[0], values[1, :2], values[2], values[4] = 1e-16, 0, 0, 0
    grid = select(write(tmp_path / "a.nc", cf(range(5), values)))
    for found in values_of(grid), grid.field.read(np.arange(5), np.array([0, 1])):
        np.testing.assert_array_equal(found[:, 0], [np.nan, 0, np.nan, 61, np.nan])
    assert "a.nc: o3 ends in zeros or fill values" in caplog.text


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        ([0, 5, 0, 5, 0], [0, 5, 0, 5, 0]),
        ([1e-16, 5, 5, 0, 0], [np.nan, 5, 5, np.nan, np.nan]),
    ],
)
def test_zeros_in_one_cell(tmp_path, series, expected):
    grid = select(write(tmp_path / "a", cf(range(5), np.float32(series).reshape(5, 1, 1))))
    np.testing.assert_array_equal(values_of(grid)[:, 0], expected)


def test_a_dry_hour_is_not_missing(tmp_path):
    path = write(tmp_path / "a", cf(values=np.zeros((3, 4, 5)), name="rain", units="mm"))
    assert (values_of(open_grids([path]).select("rain", concentration=False)) == 0).all()


def test_a_file_with_nothing_written(tmp_path):
    with pytest.raises(InputError, match="nothing but zeros and fill values"):
        select(write(tmp_path / "a", cf(values=np.zeros((3, 4, 5)))))


def test_a_file_that_changes_midway(tmp_path):
    grid = select(write(tmp_path / "latest.nc", cf()))
    write(tmp_path / "latest.nc", cf([24], name="no2"), format="NETCDF3_CLASSIC")
    with pytest.raises(InputError, match=r"latest\.nc changed while it was read"):
        values_of(grid)


def test_reading_loads_no_heavy_library(tmp_path):
    code = (
        "import sys; from downscale.readers.grids import open_grids\n"
        "open_grids([sys.argv[1]]).select('o3').field.read([0])\n"
        "print(*{'pandas', 'xarray', 'scipy', 'pyproj'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, write(tmp_path / "a", cf())]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"
