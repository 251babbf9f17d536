"""Choosing some of many rows, where a fit needs no more."""

import numpy as np

from downscale.data.arrays import Array

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def spread_out(count: int, most: int) -> Array:
    """Up to about `most` of `range(count)`, ascending: evenly spread, yet in step with no daily cycle."""
    if count <= most:
        return np.arange(count)
    return np.unique((np.arange(max(most, 1)) * _GOLDEN_RATIO % 1 * count).astype(int))
