"""The sheets of an xlsx workbook, turned into text tables."""

import csv
import io
import warnings
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import IO

from downscale.errors import InputError

_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 31)


def sheets(stream: IO[bytes], name: str) -> Iterator[tuple[str, bytes]]:
    """The title and CSV text of each visible sheet."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which don't matter here
            book = load_workbook(stream, read_only=True, data_only=True)
            texts = []
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some writers state them wrongly
                    texts.append((sheet.title, _as_csv(list(sheet.iter_rows(values_only=True)))))
    except Exception as error:  # openpyxl has no exception class of its own for a damaged file
        raise InputError(
            f"{name}: not a readable workbook ({error}). Save it again, as xlsx or CSV."
        ) from error
    yield from texts


def _as_csv(rows: list[tuple[object, ...]]) -> bytes:
    text = io.StringIO()
    width = max(map(len, rows), default=0)
    csv.writer(text).writerows([*map(_cell, row), *[""] * (width - len(row))] for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.year <= 1900:
        value -= _SPREADSHEET_DAY_ZERO  # a time of day from 24:00 up
    if isinstance(value, timedelta):
        minutes = round(value.total_seconds() / 60)
        return f"{minutes // 60:02}:{minutes % 60:02}"
    if isinstance(value, datetime):
        return (value + timedelta(milliseconds=500)).isoformat(timespec="seconds")
    if isinstance(value, float) and len(str(value).partition(".")[2]) == 3:
        return f"{value}0"  # so that 1.234 can't be taken for 1234
    return "" if value is None else str(value)
