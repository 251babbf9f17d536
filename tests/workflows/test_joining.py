from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from downscale.data.arrays import HOUR
from downscale.data.forecasts import Forecast
from downscale.workflows.joining import Joined


def window(count, rng):
    time = np.datetime64("2024-01-01", "s") + rng.integers(1000, size=count) * HOUR
    value, lower, upper, raw, other = rng.random((5, count, 3))
    flags = rng.integers(9, size=(count, 3), dtype=np.uint16)
    first = Forecast("o3", "ppb", None, HOUR, time - HOUR, time, value, lower, upper, raw, flags)
    return [first, replace(first, value=other, probability=other / 2)]


@pytest.mark.parametrize("counts", [[4], [4, 4, 4], [5, 1, 0], [1, 2, 9], [0, 3, 0, 7], [0, 0]])
@pytest.mark.parametrize("left_out", [0, 2])
def test_windows_of_any_lengths_follow_one_another(counts, left_out):
    rng = np.random.default_rng(0)
    windows, joined = [window(count, rng) for count in counts], Joined(len(counts) + left_out)
    for forecasts in windows:
        joined.add(forecasts)
    assert_array_equal(np.bincount(joined.window, minlength=len(counts)), counts)
    for whole, pieces in zip(joined.forecasts(), zip(*windows, strict=True), strict=True):
        for name in "issued", "time", "value", "lower", "upper", "raw", "flags", "probability":
            parts = [getattr(piece, name) for piece in pieces]
            expected = None if parts[0] is None else np.concatenate(parts)
            assert_array_equal(getattr(whole, name), expected, strict=True)
