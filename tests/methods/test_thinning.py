import numpy as np
import pytest

from downscale.methods.thinning import spread_out


@pytest.mark.parametrize(("count", "most"), [(0, 5), (5, 5), (6, 5), (1000, 999), (1000, 7)])
def test_chooses_each_at_most_once_and_in_order(count, most):
    chosen = spread_out(count, most)
    assert len(chosen) == min(count, most)
    assert (np.diff(chosen, prepend=-1, append=count) > 0).all()


def test_takes_every_hour_of_the_day_alike():
    assert np.ptp(np.bincount(spread_out(24 * 480, 480) % 24, minlength=24)) <= 3
