import gzip
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from downscale.errors import InputError
from downscale.readers import netcdf
from downscale.readers.netcdf import is_netcdf, open_netcdf
from tests.readers.grids.writing import cf, hours_of, ramp, select, values_of, write

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]


def refusal(path):
    with pytest.raises(InputError) as caught, open_netcdf(path):
        pass
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("unlimited", [None, "time"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_file_cut_anywhere_is_named(tmp_path, format, unlimited):
    path = write(tmp_path / "no suffix é", cf(), {"title": "odd"}, format, unlimited)
    with open_netcdf(path) as file:
        assert type(file["o3"][:]) is np.ndarray
    assert is_netcdf(path)
    whole = path.read_bytes()
    for length in (*range(4, len(whole), len(whole) // 30), len(whole) - 1):
        (cut := tmp_path / str(length)).write_bytes(whole[:length])
        assert "truncated" in refusal(cut)


def test_a_lone_record_variable_has_no_padding(tmp_path):
    path = write(tmp_path / "a", {"v": ("time n", np.ones((5, 3), "i2"))}, None, FORMATS[0], "time")
    with open_netcdf(path) as file:
        assert file["v"][:].sum() == 15


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (bytes(500), "is empty"),
        (b"CD", "truncated"),
        (b"<html>503 Service Unavailable</html>", "Did its download fail"),
        (b'{"error": "quota"}', "Did its download fail"),
        (b"station,time,o3\n", "is not a NetCDF file"),
        (gzip.compress(b"station,time,o3\n", mtime=0), "is not a NetCDF file"),
        (b"GRIB\0\0\0\2", "is GRIB"),
        (b"\0\0\x010A   V   E   R   A   G   E   ", "Fortran binary"),
        (b"PK\3\4 half of a download", "truncated"),
    ],
)
def test_foreign_files(tmp_path, content, message):
    (path := tmp_path / "a.nc").write_bytes(content)
    assert not is_netcdf(path)
    assert message in refusal(path)


def test_missing_file_and_folder(tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent.nc")
    assert "is a folder. Name its files" in refusal(tmp_path)


@pytest.mark.parametrize("format", FORMATS)
def test_zip_and_gzip(tmp_path, format):
    with zipfile.ZipFile(tmp_path / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "Licence")
        for n in (0, 1):
            archive.write(write(tmp_path / "a", cf([n]), format=format), f"ENS_FORECAST_{n}.nc")
    (tmp_path / "b.gz").write_bytes(gzip.compress(write(tmp_path / "b", cf([2]), format=format).read_bytes()))
    paths = tmp_path / "download.zip", tmp_path / "b.gz"
    assert all(map(is_netcdf, paths))
    grid = select(*paths)
    assert hours_of(grid.time) == [0, 1, 2]
    assert (values_of(grid) == ramp(20)).all()


@pytest.mark.parametrize("method", ["ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"])
def test_a_zip_is_read_and_its_damage_named_whatever_its_compression(tmp_path, method):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", getattr(zipfile, method)) as archive:
        archive.write(write(tmp_path / "a", cf([0, 1])), "a")
    assert hours_of(select(path).time) == [0, 1]
    whole = path.read_bytes()
    path.write_bytes(whole[:35] + b"\xff" * 20 + whole[55:])
    assert "truncated or damaged" in refusal(path)


def test_archives_that_cannot_be_used(tmp_path, monkeypatch):
    whole = write(tmp_path / "a", cf(), format=FORMATS[0]).read_bytes()
    for name, content in ("table", b"o3\n"), ("cut", whole[:600]), ("large", whole):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("member", content)
    assert "no NetCDF file in it" in refusal(tmp_path / "table")
    assert "truncated" in refusal(tmp_path / "cut")
    monkeypatch.setattr(netcdf, "MAX_UNPACKED_BYTES", 100)
    assert "unpacks to over" in refusal(tmp_path / "large")


def test_a_file_that_its_writer_has_locked(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    path = write(tmp_path / "a.nc", cf())
    code = (
        "import sys; from downscale.readers.netcdf import open_netcdf\n"
        "with open_netcdf(sys.argv[1]) as file: print(file['o3'].shape)"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HDF5")}
    with path.open("r+b") as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        result = subprocess.run([sys.executable, "-c", code, path], env=environment, capture_output=True)
    assert result.stdout.strip() == b"(3, 4, 5)"
