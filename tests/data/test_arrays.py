import numpy as np
import pytest
from numpy.testing import assert_array_equal

from downscale.data.arrays import accumulate, count_and_mean, crossed, picked, transposed, zeroed

INDICES = [[], [3], [2, 3, 4], [4, 3, 2], [0, 2], [1, 1], [-1, 0, 1], [-2, -1]]


@pytest.mark.parametrize("rows", INDICES)
def test_picked_rows_are_those_of_plain_indexing_and_cannot_be_changed(rows):
    values, rows = np.arange(30).reshape(6, 5), np.array(rows, int)
    assert_array_equal(picked(values, rows), values[rows])
    assert not picked(values, rows).flags.writeable
    assert values.flags.writeable


def test_consecutive_rows_are_not_copied():
    values = np.arange(30).reshape(6, 5)
    assert np.shares_memory(picked(values, np.arange(2, 5)), values)


@pytest.mark.parametrize("columns", INDICES)
@pytest.mark.parametrize("rows", [[1, 2], [2, 0], []])
def test_crossed_is_ix(rows, columns):
    values, rows, columns = np.arange(30).reshape(6, 5), np.array(rows, int), np.array(columns, int)
    assert_array_equal(values[crossed(rows, columns)], values[np.ix_(rows, columns)])


@pytest.mark.parametrize("function", [np.add, np.maximum])
def test_accumulate_is_numpys_at_every_length(function):
    for rows in range(40):
        values = np.random.default_rng(rows).integers(100, size=(rows, 3))
        expected = function.accumulate(values)
        accumulate(function, values)
        assert_array_equal(values, expected)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (150, 700), (30_000, 2), (200, 3, 70)])
@pytest.mark.parametrize("order", "CF")
def test_transposed(shape, order):
    values = np.asarray(np.random.default_rng(0).random(shape), order=order)[: shape[0] * 9 // 10 + 1]
    assert_array_equal(transposed(values), values.T)
    assert transposed(values).flags.c_contiguous


def test_a_mean_is_of_the_values_that_are_present():
    values = np.array([[1, np.nan, np.nan], [2, 5, np.inf]])
    assert_array_equal(count_and_mean(values), [[2, 1, 0], [1.5, 5, np.nan]])
    assert_array_equal(count_and_mean(values[:, :1], axis=1), [[1, 1], [1, 2]])


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "i8"])
def test_zeroed_is_where(dtype):
    values = np.arange(-12, 12).reshape(4, 6).astype(dtype)
    kept = values % 5 != 1
    if values.dtype.kind == "f":
        values[~kept] = [np.nan, np.inf, -np.inf, -0.0, np.nan]
    for part in np.s_[:], np.s_[::2, 1::2]:
        assert_array_equal(zeroed(values[part].T, kept[part].T), np.where(kept, values, 0)[part].T)
