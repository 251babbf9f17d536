"""Opening a source, by its content: compressed or not, text, Parquet, workbook, archive or data frame."""

import io
import os
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from downscale.data.limits import MAX_UNPACKED_BYTES, MAX_WORKBOOK_BYTES
from downscale.errors import InputError
from downscale.readers.observations.delimited import open_delimited
from downscale.readers.observations.layouts import ROLES, find_columns
from downscale.readers.observations.table import Table
from downscale.readers.observations.typed import FrameTable, ParquetTable
from downscale.readers.observations.workbook import sheets
from downscale.readers.packing import UNPACKING_ERRORS

if TYPE_CHECKING:
    import pandas as pd

type Source = Path | pd.DataFrame

_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd",
}
_OTHER_FORMATS = {
    (
        b"CDF\x01",
        b"CDF\x02",
        b"CDF\x05",
        b"\x89HDF",
    ): "a NetCDF file, not a table. Grids go before the options.",
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Excel file. Save it as xlsx or CSV.",
    (b"<!DOC", b"<!doc", b"<html", b"<?xml"): "a web page or XML, not a table. Did its download fail?",
    (b"{", b"[{"): "JSON, not a table. Save it as CSV.",
    (b"7z\xbc\xaf", b"Rar!"): "packed in a way that is not supported. Use gzip or zip.",
}
_NOT_TABLES = (".md", ".pdf", ".html", ".xml", ".json", ".png", ".docx")
_MAX_NESTING = 3
_DAMAGE = (*UNPACKING_ERRORS, pa.ArrowException, UnicodeError)


def source_name(source: Source) -> str:
    """What messages call a source."""
    return str(source) if isinstance(source, Path) else "the data frame"


@contextmanager
def open_tables(source: Source, name: str) -> Iterator[Iterator[Table]]:
    """The tables in `source`, each to be read before the next. Damage met meanwhile is an InputError."""
    if not isinstance(source, Path):
        yield iter([FrameTable(source, name)])
        return
    try:
        stream = source.open("rb")
    except IsADirectoryError:
        raise InputError(f"{name}: a folder. Name its files, as in '{Path(name) / '*.csv'}'.") from None
    except OSError as error:
        raise InputError(f"{name}: can't be read ({error.strerror}).") from error
    try:
        with stream, closing(_tables(stream, name, 0, os.fstat(stream.fileno()).st_size)) as tables:
            yield tables
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{name}: damaged, cut off or still being written ({cause}).") from error


def _tables(stream: IO[bytes], name: str, depth: int, size: int = 0) -> Generator[Table]:
    if depth > _MAX_NESTING:
        raise InputError(f"{name}: archives within archives. Unpack it first.")
    magic = stream.peek(8)[:8]  # type: ignore[attr-defined]
    for starts, complaint in _OTHER_FORMATS.items():
        if magic.startswith(starts):
            raise InputError(f"{name}: {complaint}")
    module = next((module for start, module in _COMPRESSIONS.items() if magic.startswith(start)), None)
    if module:
        with import_module(module).open(stream) as unpacked:
            yield from _tables(unpacked, name, depth + 1)
    elif magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _zipped(stream, name, depth)
    elif magic.startswith(b"PAR1"):
        yield ParquetTable(stream, name)
    else:
        yield open_delimited(stream, name, size)


def _zipped(stream: IO[bytes], name: str, depth: int) -> Iterator[Table]:
    try:
        archive = zipfile.ZipFile(stream)
        is_workbook = "xl/workbook.xml" in archive.namelist()
        limit = MAX_WORKBOOK_BYTES if is_workbook else MAX_UNPACKED_BYTES
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise InputError(f"{name}: over the limit of {limit >> 30} GB, unpacked. Split it up.")
        if is_workbook:
            yield from _workbook(stream, name)
            return
        if "content.xml" in archive.namelist():
            raise InputError(f"{name}: an OpenDocument file. Save it as xlsx or CSV.")
        members = sorted(filter(_may_be_table, archive.namelist()))
        if not members:
            yield Table(name, [], [])
        for member in members:
            with archive.open(member) as unpacked:
                yield from _tables(
                    unpacked, f"{name} ({member})", depth + 1, archive.getinfo(member).file_size
                )
    except (RuntimeError, ValueError) as error:  # a password, an unknown compression, a false offset
        raise zipfile.BadZipFile(error) from error


def _may_be_table(member: str) -> bool:
    name = member.rpartition("/")[2].lower()
    return bool(name) and not name.startswith((".", "readme", "licen")) and not name.endswith(_NOT_TABLES)


def _workbook(stream: IO[bytes], name: str) -> Iterator[Table]:
    """Sheets of notes are passed over, unless there is nothing else."""
    tables, complaints = [], []
    for title, text in sheets(stream, name):
        try:
            tables.append(open_delimited(io.BytesIO(text), f"{name} ({title})"))
        except InputError as error:
            complaints.append(error)
    if complaints and not tables:
        raise complaints[0]
    familiar = [*ROLES["time"], *ROLES["start"], *ROLES["end"], *ROLES["year"], *ROLES["latitude"]]
    yield from [table for table in tables if table.sample and find_columns(table.header, familiar)] or tables[
        :1
    ]
