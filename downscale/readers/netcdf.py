"""Opening NetCDF files safely: whole, without file locks, and one thread at a time."""

import gzip
import mmap
import os
import struct
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import prod
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from downscale.data.limits import MAX_UNPACKED_BYTES
from downscale.errors import InputError
from downscale.readers.packing import UNPACKING_ERRORS

# HDF5 reads this once, when it is loaded. Many cluster file systems have no locks.
os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")

LOCK = threading.RLock()
"""Held round every use of the NetCDF library, which crashes when two threads enter it."""

MANY_FILES = 32
"""Opening so many takes longer than starting processes, each with a library of its own."""

_CLASSIC = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_SIGNATURES = (*_CLASSIC, b"\x89HDF")
_TYPE_SIZES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_UNREADABLE = (*UNPACKING_ERRORS, RuntimeError, UnicodeError)
_INCOMPLETE = "Wait until it is completely written, or copy it again."


def load_netcdf4() -> ModuleType:
    """Import netCDF4, with file locking off."""
    import netCDF4

    return netCDF4


def is_netcdf(path: Path | str) -> bool:
    """Whether the file's content is NetCDF: plain, gzipped or in a zip archive."""
    try:
        with _stream(Path(path), netcdf_members(Path(path))[0]) as stream:
            return stream.read(4) in _SIGNATURES
    except (InputError, *_UNREADABLE):
        return False


def netcdf_members(path: Path) -> list[str | None]:
    """Name the NetCDF files in a zip archive; `[None]` for any other file."""
    with _explained(path):
        if _first_bytes(path) != _ZIP:
            return [None]
        with zipfile.ZipFile(path) as archive:
            names = sorted(archive.namelist())
            members: list[str | None] = [name for name in names if archive.open(name).read(4) in _SIGNATURES]
    if not members:
        raise InputError(f"{path} is a zip archive with no NetCDF file in it.")
    return members


@contextmanager
def open_netcdf(path: Path | str, member: str | None = None) -> Iterator[Any]:
    """Give a `netCDF4.Dataset` with masking off, holding `LOCK`. `member` names a file in a zip archive."""
    path = Path(path)
    with LOCK:
        with _explained(path):
            dataset = _open(path, member or netcdf_members(path)[0])
        try:
            dataset.set_auto_mask(False)
            yield dataset
        except RuntimeError as error:
            if not str(error).startswith("NetCDF"):
                raise
            raise InputError(f"{path} is damaged or incomplete ({error}). {_INCOMPLETE}") from error
        finally:
            dataset.close()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name its files, as in '{path / '*.nc'}'.") from None
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} is truncated or damaged ({reason}). {_INCOMPLETE}") from error


def _open(path: Path, member: str | None) -> Any:
    if member is not None or _first_bytes(path).startswith(_GZIP):
        status = path.stat()
        memory = _unpacked(path.absolute(), member, (status.st_size, status.st_mtime_ns))
        return load_netcdf4().Dataset("unpacked", memory=memory)
    with path.open("rb") as stream:
        _check_content(path, stream)
    return load_netcdf4().Dataset(path.absolute())


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


@contextmanager
def _stream(path: Path, member: str | None) -> Iterator[Any]:
    if member is not None:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            yield stream
    else:
        with gzip.open(path) if _first_bytes(path).startswith(_GZIP) else path.open("rb") as plain:
            yield plain


@lru_cache(maxsize=4)
def _unpacked(path: Path, member: str | None, version: tuple[int, int]) -> mmap.mmap:
    """Unpack to a nameless temporary file, which not even a killed process leaves behind."""
    with _stream(path, member) as packed, tempfile.TemporaryFile() as plain:
        while block := packed.read(1 << 20):
            if plain.tell() + len(block) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES / 1e9:.0f} GB. Unpack it first."
                )
            try:
                plain.write(block)
            except OSError as error:
                raise InputError(f"Can't unpack {path}: {error.strerror}. Set TMPDIR elsewhere.") from error
        _check_content(path, plain)
        plain.truncate(plain.seek(0, os.SEEK_END) + 8192)  # the library reads a header in whole blocks
        return mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ)


def _check_content(path: Path, stream: IO[bytes]) -> None:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    start = stream.read(64)
    if not start.strip(b"\0"):
        raise InputError(f"{path} is empty. {_INCOMPLETE}")
    if b"GRIB" in start and start[:4] not in _SIGNATURES:
        raise InputError(f"{path} is GRIB, not NetCDF. Convert it, for example with `cdo -f nc copy`.")
    if start[4:].startswith(b"A   V   E   R"):
        raise InputError(f"{path} is CAMx's Fortran binary format. Have CAMx write NetCDF, or convert it.")
    if start.lstrip().startswith((b"<", b"{")):
        raise InputError(f"{path} is a web page, XML or JSON, not NetCDF. Did its download fail?")
    if any(signature.startswith(start) for signature in _SIGNATURES):
        raise EOFError("its header is incomplete")
    if start[:4] not in _SIGNATURES:
        raise InputError(f"{path} is not a NetCDF file. Observations go after --obs.")
    if start[:4] in _CLASSIC and size < (needed := _ClassicHeader(stream, size).file_size()):
        raise InputError(f"{path} is truncated: it has {size:,} of {needed:,} bytes. {_INCOMPLETE}")


class _ClassicHeader:
    """Finds how long a NetCDF-3 file should be. The library reads whatever is absent as zeros."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        stream.seek(3)
        version = stream.read(1)[0]
        self.stream, self.size = stream, size
        self.tag = struct.Struct(">I")
        self.count = struct.Struct(">Q" if version == 5 else ">I")
        self.offset = struct.Struct(">I" if version == 1 else ">Q")

    def file_size(self) -> int:
        try:
            records = self._number(self.count)
            lengths = [self._number(self.count) for _ in self._named_items()]
            self._skip_attributes()
            variables = [self._variable(lengths) for _ in self._named_items()]
        except struct.error, LookupError:
            raise EOFError("its header is incomplete") from None
        sizes = [size for _, size, by_record in variables if by_record]
        stride = sizes[0] if len(sizes) == 1 else sum(size + -size % 4 for size in sizes)
        ends = (
            begin + size + by_record * (records - 1) * stride
            for begin, size, by_record in variables
            if records or not by_record
        )
        return max(ends, default=0)

    def _variable(self, lengths: list[int]) -> tuple[int, int, bool]:
        """Where it begins, its bytes (in one record), and whether it has records."""
        shape = [lengths[self._number(self.count)] for _ in range(min(self._number(self.count), 1024))]
        self._skip_attributes()
        size = _TYPE_SIZES[self._number(self.tag)] * prod(filter(None, shape))
        self._number(self.count)  # the size again, but it overflows for large variables
        return self._number(self.offset), size, 0 in shape

    def _named_items(self) -> Iterator[None]:
        self._number(self.tag)
        for _ in range(self._number(self.count)):
            self._skip(self._number(self.count))
            yield

    def _skip_attributes(self) -> None:
        for _ in self._named_items():
            self._skip(_TYPE_SIZES[self._number(self.tag)] * self._number(self.count))

    def _skip(self, size: int) -> None:
        self.stream.seek(min(size + -size % 4, self.size), os.SEEK_CUR)

    def _number(self, form: struct.Struct) -> int:
        return form.unpack(self.stream.read(form.size))[0]
