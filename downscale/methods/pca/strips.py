"""Products of a wide matrix with a few vectors, done as stacks of small products.

For a large product, BLAS first copies both sides into a layout of its own. With so few vectors the copying
takes nearly as long as the sums. OpenBLAS spares it for a small product, on processors that have AVX-512.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from downscale.data.arrays import Array

_TILE_ROWS = 120
_SMALL_PRODUCT = 1_000_000
"""The most multiplications that OpenBLAS counts as small."""

_NARROWEST = 64
_STACKED = 12


class Strips:
    """A (rows, cells) block, cut up for products with so many `vectors`, which are (cells, vectors)."""

    def __init__(self, block: Array, vectors: int) -> None:
        self._rows, cells = block.shape
        width = _SMALL_PRODUCT // max(1, min(self._rows, _TILE_ROWS) * vectors)
        self._width = width // 16 * 16 if _NARROWEST <= width < cells else cells
        self._stacks = self._cut(block.T)

    def _cut(self, values: Array) -> list[Array]:
        """(strips, cells, ...) views: stacks of whole strips, and then any cells that are left over."""
        count, rest = divmod(len(values), self._width)
        whole = values[: len(values) - rest].reshape(count, self._width, values.shape[1])
        stacks = [whole[first : first + _STACKED] for first in range(0, count, _STACKED)]
        return [*stacks, values[None, -rest:]] if rest else stacks

    def _tiles(self) -> Iterator[tuple[slice, list[Array]]]:
        for start in range(0, self._rows, _TILE_ROWS):
            rows = slice(start, start + _TILE_ROWS)
            yield rows, [stack[..., rows] for stack in self._stacks]

    def add_patterns(self, series: Array, total: Array) -> None:
        """Add `block.T @ series` to `total`."""
        sums = self._cut(total)
        for rows, tile in self._tiles():
            _add_products(tile, series[rows], sums)

    def there_and_back(self, basis: Array, total: Array) -> list[Array]:
        """Return the scores `block @ basis` by tile, and add their patterns while it is in the cache."""
        scores, vectors, sums = [], self._cut(basis), self._cut(total)
        for _, tile in self._tiles():
            parts = (np.add.reduce(stack.mT @ some) for stack, some in zip(tile, vectors, strict=True))
            scores.append(reduce(np.add, parts))
            _add_products(tile, scores[-1], sums)
        return scores


def _add_products(tile: list[Array], series: Array, sums: list[Array]) -> None:
    for stack, total in zip(tile, sums, strict=True):
        total += stack @ series
