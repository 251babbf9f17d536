"""Tables whose columns have types: Parquet files and pandas data frames."""

from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from downscale.data.arrays import Array
from downscale.data.limits import MAX_ROWS
from downscale.errors import InputError
from downscale.readers.observations.arrow import to_labels, to_numpy
from downscale.readers.observations.table import Batch, Labels, Table

if TYPE_CHECKING:
    import pandas as pd

_BATCH_ROWS = 2**20
_SAMPLE_ROWS = 50


class ParquetTable(Table):
    """A Parquet file. Its rows count as lines, from 1."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(stream)
        if self._file.metadata.num_rows > 10 * MAX_ROWS:
            raise InputError(
                f"{name}: {self._file.metadata.num_rows:,} rows are over the limit. Split it up."
            )
        self._fields = [field.name for field in self._file.schema_arrow if not pa.types.is_nested(field.type)]
        top = next(self._file.iter_batches(_SAMPLE_ROWS, columns=self._fields, use_threads=False), None)
        sample = _rows([_labels(column) for column in top.columns]) if top else []
        header = ["" if field.startswith("__index_level_") else field for field in self._fields]
        super().__init__(name, header, sample, decimal_mark=".")

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[Batch]:
        line, fields = 1, self._fields
        wanted = [fields[at] for at in {*labels, *numbers}]
        for batch in self._file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
            yield Batch(
                line + np.arange(len(batch)),
                {at: _labels(batch[fields[at]]) for at in labels},
                {at: _numbers(batch[fields[at]]) for at in numbers},
            )
            line += len(batch)


def _labels(array: pa.Array) -> Labels:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    encoded = array.dictionary_encode()
    entries = encoded.dictionary
    if not pa.types.is_timestamp(array.type):
        return to_labels(encoded, [_text(entry) for entry in entries.to_pylist()])
    times = to_numpy(entries, np.int64, 0).view(f"datetime64[{array.type.unit}]")
    if array.type.tz is None:
        return to_labels(encoded, _time_texts(times))
    if array.type.tz == "UTC":
        return to_labels(encoded, [text + "Z" for text in _time_texts(times)])
    return to_labels(
        encoded,
        [_text(entry) for entry in entries.cast(pa.timestamp("s", array.type.tz), safe=False).to_pylist()],
    )


def _numbers(array: pa.Array) -> Array | Labels:
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # the direct cast is off in the last digit
    elif not (pa.types.is_floating(array.type) or pa.types.is_integer(array.type)):
        return _labels(array)
    return to_numpy(array.cast(pa.float64(), safe=False), np.float64, np.nan)


class FrameTable(Table):
    """A pandas data frame. A named index, or one of times, counts as a column."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        levels = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
        levels = [level for level in levels if level.name not in frame.columns]
        header = [str(level.name or ("time" if level.dtype.kind == "M" else "")) for level in levels]
        self._columns = [level.to_series() for level in levels] + [column for _, column in frame.items()]
        self._size = len(frame)
        sample = _rows([_frame_labels(column.iloc[:_SAMPLE_ROWS]) for column in self._columns])
        super().__init__(name, header + list(map(str, frame.columns)), sample, decimal_mark=".")

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[Batch]:
        if self._size:
            yield Batch(
                1 + np.arange(self._size),
                {at: _frame_labels(self._columns[at]) for at in labels},
                {at: _frame_numbers(self._columns[at]) for at in numbers},
            )


def _frame_labels(column: pd.Series) -> Labels:
    try:
        codes, entries = column.factorize()
    except TypeError:  # cells that are lists or the like
        codes, entries = column.astype(str).factorize()
    if isinstance(entries.dtype, np.dtype) and entries.dtype.kind == "M":
        texts = _time_texts(entries.to_numpy())
    else:
        texts = [_text(entry) for entry in entries]
    return Labels(np.where(codes < 0, len(texts), codes), [*texts, ""])


def _frame_numbers(column: pd.Series) -> Array | Labels:
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else _frame_labels(column)


def _text(entry: Any) -> str:
    if isinstance(entry, bytes):
        return entry.decode(errors="replace")
    return str(entry).removesuffix(".0") if isinstance(entry, float) else str(entry)


def _time_texts(times: Array) -> list[str]:
    rounded = (times + np.timedelta64(500, "ms")).astype("datetime64[s]")
    return list(np.datetime_as_string(rounded).tolist())


def _rows(columns: list[Labels]) -> list[list[str]]:
    cells = [column.cells(np.arange(len(column.codes))) for column in columns]
    return [list(row) for row in zip(*cells, strict=True)]
