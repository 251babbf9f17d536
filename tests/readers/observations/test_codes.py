"""Sorted rows take short cuts, which must give what shuffled rows give."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from downscale.readers.observations.codes import counted
from downscale.readers.observations.table import Labels, group_rows


@pytest.mark.parametrize("run", [1, 3, 50])
@pytest.mark.parametrize("rows", [0, 1, 70_000])
def test_counts_are_bincounts(rows, run):
    rng = np.random.default_rng(0)
    codes, mask = np.repeat(rng.integers(9, size=rows, dtype=np.int32), run)[:rows], rng.random(rows) < 0.9
    assert_array_equal(counted(codes, None, 9), np.bincount(codes, minlength=9))
    assert_array_equal(counted(codes, mask, 9), np.bincount(codes[mask], minlength=9))


@pytest.mark.parametrize("runs", [(1, 1), (40, 40), (60, 25), (600, 1)])
def test_rows_are_grouped_by_all_their_labels(runs):
    rng = np.random.default_rng(0)
    cells = [np.repeat(rng.choice(list("abc"), 600), run)[:600].tolist() for run in runs]
    group, first = group_rows([Labels.of(column) for column in cells], 600)
    rows = list(zip(*cells, strict=True))
    assert first[group].tolist() == [rows.index(row) for row in rows]
    assert len(first) == len(set(rows))
