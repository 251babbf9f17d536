"""Write a table as CSV that `cut`, `awk`, pandas and spreadsheets all read as meant.

Arrow's own writer quotes either all text or none, so the lines are joined here, with Arrow's kernels.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from downscale.outputs.columns import texts

ROUNDED = {b"downscale.precision": b"single"}
"""The metadata of a table whose numbers deserve about 7 significant digits."""

_PIECE_ROWS = 32_768
_MOST_THREADS = 4
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")
# Where a spreadsheet may start a cell (some split at semicolons and tabs), and would then see a formula.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@])')

Cells = Callable[[int], pa.Array]
"""Gives a column's text for the piece that starts at a row."""


def write_csv(table: pa.Table, path: Path) -> None:
    """Write `table` in UTF-8, a piece at a time. Missing values are empty cells."""
    rounded = table.schema.metadata == ROUNDED
    with path.open("wb") as file:
        file.write((",".join(map(_as_cell, table.column_names)) + "\n").encode())
        for batch in table.to_batches():
            for piece in _pieces([_formatter(column, rounded) for column in batch.columns], len(batch)):
                file.write(piece)


def _as_cell(text: str) -> str:
    if not _NUMBER.fullmatch(text):
        text = _FORMULA.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def _formatter(column: pa.Array, rounded: bool) -> Cells:
    """Numbers are formatted piece by piece. All else repeats, and is formatted once for each value."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        kind = pa.float32() if rounded and pa.types.is_floating(column.type) else column.type
        return lambda start: column.slice(start, _PIECE_ROWS).cast(kind).cast(pa.string())
    if pa.types.is_dictionary(column.type):
        words, index = _words(column.dictionary), column.indices
        return lambda start: words.take(index.slice(start, _PIECE_ROWS))
    distinct = column.unique().drop_null()
    words = _words(distinct)
    return lambda start: words.take(pc.index_in(column.slice(start, _PIECE_ROWS), value_set=distinct))


def _words(values: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(values.type):
        stamps = np.array(values.cast(pa.int64()).to_pylist(), f"datetime64[{values.type.unit}]")
        return texts(np.datetime_as_string(stamps, unit="s", timezone="UTC").tolist())
    return texts(_as_cell(word or "") for word in values.cast(pa.string()).to_pylist())


def _pieces(columns: list[Cells], rows: int) -> Iterator[pa.Buffer]:
    """The lines of each piece, in order. Threads format a few pieces ahead of the one being written."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    ahead: deque[Future[pa.Buffer]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, rows, _PIECE_ROWS):
            ahead.append(pool.submit(_lines, columns, start))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (piece.result() for piece in ahead)


def _lines(columns: list[Cells], start: int) -> pa.Buffer:
    comma, newline, nothing = texts([",", "\n", ""])
    cells = [column(start) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], newline, nothing, null_handling="replace")
    lines = pc.binary_join_element_wise(*cells, comma, null_handling="replace")
    _, offsets, text = lines.buffers()
    return text[: int(np.frombuffer(offsets, np.int32)[len(lines)])]
