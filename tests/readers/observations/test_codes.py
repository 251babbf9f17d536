"""Sorted rows take short cuts, which must give what shuffled rows give."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from downscale.readers.observations.arrow import text_labels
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


@pytest.mark.parametrize("longest", [2, 150, 3000])
@pytest.mark.parametrize(
    "words", [[""], ["ab", "ba", "aa", "bb"], ["", "a", "aa", "aaa"], ["é", "ab", "è", "1.25", "1.250", ""]]
)
def test_text_in_runs_is_labelled_as_any_other(words, longest):
    rng = np.random.default_rng(0)
    cells = np.repeat(rng.choice(words, 60), rng.integers(1, longest + 1, 60)).tolist()
    for some in slice(None), slice(7, -3), slice(1):
        found, expected = text_labels(pa.array(cells)[some]), Labels.of(cells[some])
        assert found.texts == expected.texts
        assert_array_equal(found.codes, expected.codes)


def test_one_odd_cell_within_a_long_run_is_seen():
    for at in 0, 1, 500, 998, 999:
        for odd in "XB1", "AX1", "ABX", "AB", "AB1A":
            cells = ["AB1"] * at + [odd] + ["AB1"] * (999 - at)
            assert text_labels(pa.array(cells)).cells(np.arange(1000)) == cells
