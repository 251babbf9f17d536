"""Arrow columns as numpy, straight from their buffers: pyarrow's own conversions import pandas."""

import numpy as np
import pyarrow as pa

from downscale.data.arrays import Array
from downscale.readers.observations.table import Labels


def to_numpy(array: pa.Array, dtype: type, fill: float) -> Array:
    """The values of a fixed-width array, with `fill` for nulls. The result may be read-only."""
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()[:2]
    rows = slice(array.offset, array.offset + len(array))
    values: Array = np.frombuffer(data, dtype, rows.stop)[rows]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
    return np.where(valid.view(bool), values, dtype(fill))


def to_labels(array: pa.DictionaryArray, texts: list[str]) -> Labels:
    """A dictionary array, whose entries read as `texts`, with a blank for nulls."""
    return Labels(to_numpy(array.indices, np.int32, len(texts)), [*texts, ""] if array.null_count else texts)
