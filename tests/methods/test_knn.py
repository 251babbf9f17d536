import json

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from downscale.methods.knn import knn_fill

NAN = np.nan


def test_matches_the_reference(shared):
    case = json.loads((shared / "reference/expected.json").read_text())["knn"]
    table = np.genfromtxt(shared / "reference" / case["file"], delimiter=",", names=True)
    names = list(table.dtype.names[1:])
    values = np.column_stack([table[name] for name in names])
    filled = knn_fill(values, values)
    found = [filled[row, names.index(name)] for row, name in case["cells"]]
    assert_allclose(found, case["uniform"], rtol=1e-8, atol=1e-8)


def test_matches_scikit_learn_on_new_rows():
    from sklearn.impute import KNNImputer

    rng = np.random.default_rng(0)
    table = rng.normal(size=(3000, 5)) * [1, 10, 100, 1, 5] + rng.normal(size=(3000, 1))
    table[rng.random(table.shape) < 0.15] = NAN
    donors, values = table[:2000], table[2000:]
    before = values.copy()
    mean, spread = np.nanmean(donors, axis=0), np.nanstd(donors, axis=0, ddof=1)
    imputer = KNNImputer(n_neighbors=10).fit((donors - mean) / spread)
    assert_allclose(knn_fill(values, donors), imputer.transform((values - mean) / spread) * spread + mean)
    assert_array_equal(values, before)


def test_earlier_donors_win_ties():
    donors = np.column_stack([np.tile([0.1, 0.5], 50), np.arange(100)])
    assert_allclose(knn_fill(np.array([[0.3, NAN]]), donors, neighbours=3), [[0.3, 1]])


def test_donors_that_share_no_column_are_passed_over():
    donors = np.array([[1, 10], [2, 20], [NAN, 90]])
    assert_allclose(knn_fill(np.array([[1, NAN], [NAN, NAN]]), donors), [[1, 15], [1.5, 40]])


def test_constant_and_empty_columns():
    donors = np.array([[7, NAN, 1, 10], [7, NAN, 2, 20]])
    assert_allclose(knn_fill(np.array([[7, NAN, 2, NAN]]), donors, neighbours=1), [[7, NAN, 2, 20]])
    assert_array_equal(knn_fill(np.array([[1, NAN]]), np.empty((0, 2))), [[1, NAN]])
