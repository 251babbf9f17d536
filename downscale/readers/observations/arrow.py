"""Arrow columns as numpy, straight from their buffers: pyarrow's own conversions import pandas."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from downscale.data.arrays import Array
from downscale.readers.observations.table import Labels

_LONG_RUN = 50
"""Where cells repeat for this many rows on average, comparing neighbours beats looking each one up."""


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


def text_labels(array: pa.Array) -> Labels:
    """Text without nulls: a dictionary array, or a plain one whose cells are expected to come in runs."""
    if array.type == pa.string():
        _, ends, data = array.buffers()
        offsets, text = np.frombuffer(ends, np.int32, len(array) + 1, 4 * array.offset), memoryview(data)
        if (edges := _run_edges(np.frombuffer(text, np.uint8), offsets)) is not None:
            spans = zip(offsets[edges[:-1]].tolist(), offsets[edges[:-1] + 1].tolist(), strict=True)
            firsts = Labels.of([str(text[start:stop], "utf-8") for start, stop in spans])
            return Labels(np.repeat(firsts.codes, np.diff(edges)), firsts.texts)
        array = array.dictionary_encode()
    return to_labels(array, array.dictionary.to_pylist())


def _run_edges(text: Array, offsets: Array) -> Array | None:
    """The rows at which the runs of equal cells begin, and then the number of rows; None if runs are short.

    Among cells of one width, each byte is compared with the one that width before it.
    """
    widths = np.diff(offsets)
    most = len(widths) // _LONG_RUN + 1
    edges = [np.r_[0, np.flatnonzero(widths[1:] != widths[:-1]) + 1, len(widths)]]
    if len(edges[0]) > most // 10 + 2:  # each change of width costs a turn of the loop
        return None
    for first, last in pairwise(edges[0].tolist()):
        if width := int(widths[first]):
            cells = text[offsets[first] : offsets[last]]
            rows = np.flatnonzero(cells[width:] != cells[:-width]) // width
            edges.append(first + 1 + rows[np.diff(rows, prepend=-1) > 0])
    return np.sort(np.concatenate(edges)) if sum(map(len, edges)) <= most + 1 else None
