"""Write a table as CSV that `cut`, `awk`, pandas and spreadsheets all read as meant.

Arrow's own writer quotes either all text or none, so the lines are put together here.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from downscale.outputs.columns import as_numpy, texts
from downscale.outputs.csv_cells import Cells, Place, joined, rounded_cells, text_cells

ROUNDED = {b"downscale.precision": b"7 digits"}
"""The metadata of a table whose numbers deserve 7 significant digits."""

_PIECE_ROWS = 32_768
_MOST_THREADS = 4
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")
# Where a spreadsheet may start a cell (some split at semicolons and tabs), and would then see a formula.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@])')

Formatter = Callable[[slice], Cells]
"""Gives a column's cells in some rows."""


def write_csv(table: pa.Table, path: Path) -> None:
    """Write `table` in UTF-8, a piece at a time. Missing values are empty cells."""
    rounded = table.schema.metadata == ROUNDED
    places = [Place(*place) for place in enumerate("," * (table.num_columns - 1) + "\n")]
    with path.open("wb") as file:
        file.write((",".join(map(_as_cell, table.column_names)) + "\n").encode())
        batches = [batch for batch in table.to_batches() if len(batch)]
        columns = [
            _formatters([batch.column(place.position) for batch in batches], place, rounded)
            for place in places
        ]
        pieces = (
            (formatters, slice(start, start + _PIECE_ROWS))
            for batch, *formatters in zip(batches, *columns, strict=True)
            for start in range(0, len(batch), _PIECE_ROWS)
        )
        file.writelines(_formatted(pieces))


def _as_cell(text: str) -> str:
    if not _NUMBER.fullmatch(text):
        text = _FORMULA.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def _formatters(chunks: list[pa.Array], place: Place, rounded: bool) -> Iterator[Formatter]:
    """A formatter for each chunk of a column. A chunk that repeats the one before shares its work."""
    for index, chunk in enumerate(chunks):
        if not index or pa.types.is_floating(chunk.type) or not chunk.equals(chunks[index - 1]):
            formatter = _formatter(chunk, place, rounded)
        yield formatter


def _formatter(column: pa.Array, place: Place, rounded: bool) -> Formatter:
    """Fractions are formatted piece by piece. All else repeats, and is formatted once for each value."""
    if pa.types.is_floating(column.type):
        if rounded:
            return lambda rows: rounded_cells(as_numpy(column[rows].cast(pa.float64()), np.float64), place)
        return lambda rows: text_cells(column[rows], place)
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode("encode")
    words = text_cells(_words(encoded.dictionary), place)
    return lambda rows: words.take(as_numpy(encoded.indices[rows].cast(pa.int64()), np.int64))


def _words(values: pa.Array) -> pa.Array:
    if pa.types.is_integer(values.type):
        return values
    if pa.types.is_timestamp(values.type):
        stamps = np.array(values.cast(pa.int64()).to_pylist(), f"datetime64[{values.type.unit}]")
        return texts(np.where(np.isnat(stamps), "", np.datetime_as_string(stamps, "s", "UTC")).tolist())
    return texts(_as_cell(word or "") for word in values.cast(pa.string()).to_pylist())


def _formatted(pieces: Iterator[tuple[list[Formatter], slice]]) -> Iterator[pa.Buffer]:
    """The lines of each piece, in order. Threads format a few pieces ahead of the one being written."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    ahead: deque[Future[pa.Buffer]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for columns, rows in pieces:
            ahead.append(pool.submit(_lines, columns, rows))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (piece.result() for piece in ahead)


def _lines(columns: list[Formatter], rows: slice) -> pa.Buffer:
    return joined([column(rows) for column in columns])
