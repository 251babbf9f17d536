"""The text of CSV cells, as Arrow string views.

A view is 16 bytes: the length, then either up to 12 bytes of text or a place in a buffer. Being of one size,
views can be looked up and interleaved as NumPy arrays, and one cast then joins them into lines. That takes
less than half the time of formatting and joining strings.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from downscale.data.arrays import Array
from downscale.outputs.columns import numbers, texts

_VIEW = np.dtype("V16")
_INLINE_BYTES = 12
_DIGITS = 7
_WORTH_A_TABLE = 20_000
_DECADES = np.array([0.001, 0.01, 0.1, 1, 10, 100, 1000])


class Cells(NamedTuple):
    """Some cells of one column, each with the comma or line end that follows it."""

    views: Array
    buffer: pa.Buffer
    """The text that is too long for its view. The view knows it by the column's position."""

    def take(self, index: Array) -> Cells:
        return Cells(self.views.take(index), self.buffer)


class Place(NamedTuple):
    """A column's position, and what follows each of its cells."""

    position: int
    ending: str


def text_cells(columns: list[pa.Array], place: Place) -> Cells:
    """The values of neighbouring columns as one cell a row, as Arrow writes them. A null is empty."""
    comma, ending, nothing = texts([",", place.ending, ""])
    parts = [part for column in columns for part in (column.cast(pa.string()), comma)]
    ended = pc.binary_join_element_wise(*parts[:-1], ending, nothing, null_handling="replace")
    _, views, *buffers = ended.cast(pa.string_view()).buffers()
    fields = np.frombuffer(views, np.int32, 4 * len(ended)).reshape(-1, 4).copy()
    fields[fields[:, 0] > _INLINE_BYTES, 2] = place.position
    return Cells(fields.view(_VIEW).ravel(), buffers[0] if buffers else pa.py_buffer(b""))


def rounded_cells(values: Array, place: Place) -> Cells:
    """Numbers to 7 significant digits. In a long column, 0 and 0.001 to 9999 are looked up in two halves."""
    if len(values) < _WORTH_A_TABLE:
        return text_cells([_rounded(values)], place)
    decade = (values >= _DECADES[1:, None]).view(np.int8).sum(axis=0, dtype=np.int8)
    digits = np.rint(values.clip(0, 1e4) * np.rint(1e6 / _DECADES).take(decade))
    others = np.flatnonzero(~((values >= _DECADES[0]) & (digits < 1e7) | (values == 0)))
    digits[others] = 0
    tail = digits.astype(np.int32)
    head = tail // 1000
    tail -= 1000 * head
    heads, tails = _halves(place.ending)
    views = heads.take(head + np.int32(10_000) * (2 * decade + (tail == 0)))
    tail += np.int32(1000) * decade
    np.add(views.view(np.uint64), tails.take(tail).view(np.uint64), out=views.view(np.uint64))
    if not len(others):
        return Cells(views, pa.py_buffer(b""))
    rest = text_cells([_rounded(values[others])], place)
    views[others] = rest.views
    return Cells(views, rest.buffer)


def joined(columns: list[Cells]) -> pa.Buffer:
    """The lines that the columns make."""
    views = np.stack([cells.views for cells in columns], axis=1)
    buffers = [None, pa.py_buffer(views.view(np.uint8)), *(cells.buffer for cells in columns)]
    _, offsets, text = (
        pa.Array.from_buffers(pa.binary_view(), views.size, buffers).cast(pa.binary()).buffers()
    )
    return text[: int(np.frombuffer(offsets, np.int32)[views.size])]


def _rounded(values: Array) -> pa.Array:
    size = np.where(np.isfinite(values) & (np.abs(values) > 1e-50), np.abs(values), 1.0)
    scale = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(size)))
    return numbers(np.rint(values * scale) / scale).cast(pa.float32())


@cache
def _halves(ending: str) -> tuple[Array, Array]:
    """Two tables of views whose sum, as integers, is the view of a number: `73.94` + `418,`.

    For each decade, heads hold the first four digits: as text that a tail follows, then as whole cells, for a
    tail of 000. Its tails hold the last three digits, placed after such a head.
    """
    digits = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8)
    last_three = np.strings.rstrip(digits[:1000, 1:].copy().view("S3").ravel(), b"0") + ending.encode()
    last_three[0] = b""
    heads, tails = [], []
    for power in np.log10(_DECADES).round().astype(int).tolist():
        padded = np.pad(digits, [(0, 0), (max(-power, 0), 0)], constant_values=ord("0"))
        characters = np.insert(padded, max(power, 0) + 1, ord("."), axis=1)
        first = characters.view(f"S{characters.shape[1]}").ravel()
        whole = np.strings.rstrip(np.strings.rstrip(first, b"0"), b".") + ending.encode()
        heads += [_inline(first, 0), _inline(whole, 0)]
        tails.append(_inline(last_three, first.itemsize))
    return np.concatenate(heads), np.concatenate(tails)


def _inline(words: Array, start: int) -> Array:
    """Views of short `words`, whose text begins at `start`."""
    parts = [("length", "i4"), ("gap", f"V{start}"), ("text", f"S{_INLINE_BYTES - start}")]
    views = np.zeros(len(words), parts)
    views["length"], views["text"] = np.strings.str_len(words), words
    return views.view(_VIEW)
