"""The model's cells, merged into as many patches as a small map can show."""

import math

import numpy as np

from downscale.data.arrays import Array
from downscale.data.grid import Cells
from downscale.outputs.report.packing import levels

MOST_PATCHES = 6000


class Mesh:
    """Blocks of a grid, drawn as quadrilaterals; or the cells of a list, drawn as dots."""

    def __init__(self, cells: Cells) -> None:
        placed = np.isfinite(cells.latitude + cells.longitude)
        self._is_grid = len(cells.shape) == 2 and min(cells.shape) > 1 and bool(placed.all())
        layout = _blocks(cells) if self._is_grid else _dots(cells, placed)
        self._patch, self._north, self._east = layout
        self.size = int(self._patch.max()) + 1

    def data(self) -> dict[str, object]:
        """The corners of a grid's patches, row by row, with their number in a row; or the dots."""
        columns = self._north.shape[1] if self._is_grid else None
        return {"columns": columns, "north": levels(self._north), "east": levels(self._east)}

    def total(self, values: Array) -> Array:
        """Each patch's sum of (cells,) values, without the NaN."""
        return np.bincount(self._patch, np.where(np.isfinite(values), values, 0), self.size)

    def mean(self, values: Array) -> Array:
        count = np.bincount(self._patch, np.isfinite(values), self.size)
        return self.total(values) / np.where(count > 0, count, np.nan)


def western_edge(longitude: Array, otherwise: float = -180.0) -> float:
    """The meridian from which a map runs east: in the widest gap, so that the dateline splits nothing."""
    meridians = np.unique(np.round(longitude[np.isfinite(longitude)]))
    if not len(meridians):
        return otherwise
    gaps = np.diff(meridians, prepend=meridians[-1] - 360)
    widest = gaps.argmax()
    return float(meridians[widest] - gaps[widest] / 2) if gaps[widest] > 20 else otherwise


def _wrapped(longitude: Array) -> Array:
    return (longitude + 180) % 360 - 180


def _blocks(cells: Cells) -> tuple[Array, Array, Array]:
    side = math.ceil(math.sqrt(len(cells) / MOST_PATCHES))
    rows, columns = (np.arange(size) // side for size in cells.shape)
    edges = np.ix_(*(np.r_[0:size:side, size] for size in cells.shape))

    def corners(centres: Array) -> Array:
        padded = np.pad(centres.reshape(cells.shape).astype(float), 1, "reflect", reflect_type="odd")
        first = padded[edges]
        others = [padded[edges[0] + down, edges[1] + right] for down, right in ((0, 1), (1, 0), (1, 1))]
        return first + _wrapped(np.array(others) - first).sum(axis=0) / 4

    patch = (rows[:, None] * (columns[-1] + 1) + columns).ravel()
    return patch, corners(cells.latitude).clip(-90, 90), _wrapped(corners(cells.longitude))


def _dots(cells: Cells, placed: Array) -> tuple[Array, Array, Array]:
    if len(cells) <= MOST_PATCHES:
        return np.arange(len(cells)), cells.latitude, cells.longitude
    boxes = math.isqrt(MOST_PATCHES) - 1
    box = np.zeros(len(cells))
    for axis in cells.latitude, (cells.longitude - western_edge(cells.longitude)) % 360:
        box = box * boxes + np.digitize(
            axis, np.linspace(axis[placed].min(), axis[placed].max(), boxes + 1)[1:-1]
        )
    _, first, patch = np.unique(np.where(placed, box, -1), return_index=True, return_inverse=True)
    return patch, cells.latitude[first], cells.longitude[first]
