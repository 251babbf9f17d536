"""Arrow columns from NumPy arrays, built on their buffers because `pyarrow.array` imports pandas."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from downscale.data.arrays import Array

type Tabular = pa.Table | Iterator[pa.Table]
"""A table, or its parts in turn where the whole would take much memory."""

ROUNDED = {b"downscale.precision": b"7 digits"}
"""The metadata of a table whose numbers deserve 7 significant digits."""


def numbers(values: Array) -> pa.Array:
    """A column of the array's own type, in which NaN is null."""
    missing = np.isnan(values) if values.dtype.kind == "f" else None
    return _from_buffer(pa.from_numpy_dtype(values.dtype), values, missing)


def times(values: Array) -> pa.Array:
    """A column of UTC times."""
    seconds = values.astype("datetime64[s]", copy=False)
    return _from_buffer(pa.timestamp("s", "UTC"), seconds.view(np.int64), np.isnat(seconds))


def dates(values: Array) -> pa.Array:
    """A column of calendar dates."""
    days = values.astype("datetime64[D]", copy=False)
    return _from_buffer(pa.date32(), days.view(np.int64).astype(np.int32), np.isnat(days))


def texts(words: Iterable[object]) -> pa.Array:
    """A column of text, in which None and NaN are empty."""
    encoded = [b"" if word is None or word != word else str(word).encode(errors="replace") for word in words]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def labels(words: Iterable[object], index: Array) -> pa.Array:
    """The column `words[index]`, which holds each word once."""
    return repeated(texts(words), index)


def repeated(column: pa.Array, index: Array) -> pa.Array:
    """The column `column[index]`, without a copy of each entry. `plain` makes that copy."""
    return pa.DictionaryArray.from_arrays(numbers(index), column, safe=False)


def parts(table: Tabular) -> Iterator[pa.Table]:
    return iter([table]) if isinstance(table, pa.Table) else table


def plain(table: Tabular) -> pa.Table:
    """The whole table, with its repeated entries written out."""
    table = pa.concat_tables(parts(table))
    kinds = [getattr(field.type, "value_type", field.type) for field in table.schema]
    return table.cast(pa.schema(zip(table.column_names, kinds, strict=True)))


def constant(word: str, rows: int) -> pa.Array:
    """One word in every row."""
    return labels([word], np.zeros(rows, np.int8))


def as_numpy(column: pa.Array, dtype: type) -> Array:
    """The numbers in a column as that type, with NaN for null. `to_numpy` would import pandas."""
    if column.type != (wanted := pa.from_numpy_dtype(dtype)):
        column = column.cast(wanted)
    if column.null_count:
        column = column.fill_null(_from_buffer(column.type, np.array([np.nan], dtype), None)[0])
    return np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))[column.offset :]


def _from_buffer(kind: pa.DataType, values: Array, missing: Array | None) -> pa.Array:
    valid = None
    if missing is not None and missing.any():
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(np.ascontiguousarray(values))])
