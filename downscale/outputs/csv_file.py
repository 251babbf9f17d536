"""Write a table as CSV that `cut`, `awk`, pandas and spreadsheets all read as meant.

Arrow's own writer quotes either all text or none, so the lines are put together here.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from downscale.outputs.columns import ROUNDED, Tabular, as_numpy, parts, texts
from downscale.outputs.csv_cells import Cells, Place, joined, rounded_cells, text_cells
from downscale.parallel import ahead

_PIECE_ROWS = 32_768
_MOST_THREADS = 4
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")
# Where a spreadsheet may start a cell (some split at semicolons and tabs), and would then see a formula.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@])')

type Formatter = Callable[[int], Cells]
"""Gives a column's cells in the piece that starts at a row."""


def write_csv(table: Tabular, path: Path) -> None:
    """Write `table` in UTF-8, a piece at a time. Missing values are empty cells."""
    rest = parts(table)
    first = next(rest)
    pieces = _pieces(chain([first], rest), rounded=first.schema.metadata == ROUNDED)
    with path.open("wb") as file:
        file.write((",".join(map(_as_cell, first.column_names)) + "\n").encode())
        file.writelines(ahead(_lines, pieces, min(pa.cpu_count(), _MOST_THREADS)))


def _pieces(tables: Iterator[pa.Table], rounded: bool) -> Iterator[tuple[list[Formatter], int]]:
    """Each piece's formatters and first row. Columns that recur in the next batch share their work."""
    batches = (_runs(batch.columns) for table in tables for batch in table.to_batches() if len(batch))
    kept: dict[int, Formatter] = {}
    for runs, following in pairwise(chain(batches, [[]])):
        formatters = []
        for position, run in enumerate(runs):
            place = Place(position, "," if position + 1 < len(runs) else "\n")
            formatter = kept.pop(position, None) or _formatter(run, place, rounded)
            if len(following) == len(runs) and run == following[position]:
                kept[position] = formatter = cache(formatter)
            formatters.append(formatter)
        yield from ((formatters, start) for start in range(0, len(runs[0][0]), _PIECE_ROWS))


def _as_cell(text: str) -> str:
    if not _NUMBER.fullmatch(text):
        text = _FORMULA.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def _runs(columns: list[pa.Array]) -> list[list[pa.Array]]:
    """The columns, with neighbours that repeat in step, such as a time and its lead, put together."""
    runs: list[list[pa.Array]] = []
    for column in columns:
        if not (pa.types.is_dictionary(column.type) or pa.types.is_floating(column.type)):
            column = column.dictionary_encode("encode")
        if runs and _in_step(runs[-1][0], column):
            runs[-1].append(column)
        else:
            runs.append([column])
    return runs


def _in_step(one: pa.Array, other: pa.Array) -> bool:
    both = pa.types.is_dictionary(one.type) and pa.types.is_dictionary(other.type)
    return both and len(one.dictionary) == len(other.dictionary) and one.indices.equals(other.indices)


def _formatter(run: list[pa.Array], place: Place, rounded: bool) -> Formatter:
    """Fractions are formatted piece by piece. All else repeats, and is formatted once for each value."""
    column = run[0]
    if pa.types.is_dictionary(column.type):
        words, index = text_cells([_words(each.dictionary) for each in run], place), column.indices
        return lambda start: words.take(as_numpy(index.slice(start, _PIECE_ROWS), np.int64))
    if rounded:
        return lambda start: rounded_cells(as_numpy(column.slice(start, _PIECE_ROWS), np.float64), place)
    return lambda start: text_cells([column.slice(start, _PIECE_ROWS)], place)


def _words(values: pa.Array) -> pa.Array:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values
    if pa.types.is_timestamp(values.type):
        stamps = values.cast(pa.timestamp("s"), safe=False).cast(pa.string())  # 2024-07-01 13:00:00
        return pc.binary_replace_slice(pc.binary_replace_slice(stamps, 10, 11, "T"), 19, 19, "Z")
    return texts(_as_cell(word or "") for word in values.cast(pa.string()).to_pylist())


def _lines(piece: tuple[list[Formatter], int]) -> pa.Buffer:
    formatters, start = piece
    return joined([formatter(start) for formatter in formatters])
