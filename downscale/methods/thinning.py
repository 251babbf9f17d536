"""Choosing some of many rows, where a fit needs no more."""

import numpy as np

from downscale.data.arrays import Array

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def spread_out(count: int, most: int) -> Array:
    """Up to `most` of `range(count)`, ascending: one from each equal stretch, in step with no daily cycle."""
    most = max(most, 1)
    if count <= most:
        return np.arange(count)
    edges = np.arange(0, (most + 1) * count, count) // most
    turns = np.arange(most) * _GOLDEN_RATIO
    return edges[:-1] + ((turns - np.floor(turns)) * (edges[1:] - edges[:-1])).astype(int)
