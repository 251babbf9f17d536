from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from downscale.data.grid import Cells
from downscale.methods.auto import METHOD
from downscale.methods.auto.cycles import Cycles
from downscale.methods.auto.history import decayed_sum
from downscale.methods.auto.ridge import BLOCKS, fit_ridge
from downscale.methods.auto.scales import StationScale
from downscale.methods.auto.surroundings import Surroundings
from tests.methods.auto.worlds import world


@pytest.mark.parametrize(("window", "stride"), [(1, 1), (8, 1), (27, 1), (27, 3), (200, 1)])
def test_decayed_sum_is_a_finite_convolution(window, stride):
    values = np.random.default_rng(0).random((100, 1))
    kernel = np.zeros(window * stride)
    kernel[::stride] = 0.5 ** (np.arange(window) / 5)
    expected = np.convolve(values[:, 0], kernel)[:100]
    np.testing.assert_allclose(decayed_sum(values, window, 5, stride)[:, 0], expected)


def blocked_problem():
    rng = np.random.default_rng(0)
    terms = rng.standard_normal((BLOCKS, 20, 4))
    table = np.concatenate([terms, terms[..., :1] + rng.standard_normal((BLOCKS, 20, 1))], axis=2)
    return table, lambda: (table.transpose(0, 2, 1) @ table)[:, None]


def test_ridge_agrees_with_scikit_learn_with_and_without_each_block():
    table, products = blocked_problem()
    prior = np.array([0.5, 0, 0, 0])
    found = fit_ridge(products(), np.full((1, 4), 7.0), 10, prior).coefficients[:, 0]
    for left_out in range(BLOCKS + 1):
        rows = table[np.arange(BLOCKS) != left_out].reshape(-1, 5)
        oracle = Ridge(7.0, fit_intercept=False).fit(rows[:, :4], rows[:, 4] - rows[:, :4] @ prior)
        np.testing.assert_allclose(found[left_out], oracle.coef_ + prior)


def test_a_long_record_picks_the_best_penalty_and_a_short_one_hedges():
    _, products = blocked_problem()
    penalties = np.outer([1, 1e4], np.ones(4))
    assert fit_ridge(products(), penalties, 300).shares[-1, 0] > 0.999
    assert 0.5 < fit_ridge(products(), penalties, 1).shares[-1, 0] < 0.8


@pytest.mark.parametrize("power", [0, 0.25, 0.5, 1])
def test_scores_turn_back_into_the_values(power):
    values = np.random.default_rng(0).lognormal(2, 1, (200, 3))
    scale = StationScale.fit(values, 1, np.full(3, np.nan), power)
    np.testing.assert_allclose(scale.expected(scale.forward(values), np.zeros(3)), values)


def test_the_expected_value_undoes_the_bias_of_a_square_root():
    values = np.random.default_rng(0).lognormal(2, 1, (200, 3))
    scale = StationScale.fit(values, 1, np.full(3, np.nan), 0.5)
    scores = scale.forward(values)
    np.testing.assert_allclose(scale.expected(scores.mean(axis=0), scores.var(axis=0)), values.mean(axis=0))


def test_the_calendar_knows_weekdays_and_the_sun():
    inputs = world(days=8, stations=1)  # from Wednesday 1 May, an hour east of UTC, near 45° N
    cycles = Cycles(inputs, float)
    assert np.flatnonzero(cycles.weekly(inputs.time)["saturday"] > 0).tolist() == list(range(71, 95))
    height = (cycles.sun(np.arange(24))[:, 0] + 0.6) / 3
    assert height.argmax() == 11
    assert np.degrees(np.arcsin(height.max())) == pytest.approx(60, abs=1.5)


def test_a_list_of_cells_finds_the_cell_to_the_east():
    inputs = world(days=1)
    cells = Cells(inputs.cells.latitude - 45, inputs.cells.longitude, (len(inputs.cells),))
    around = Surroundings.find(replace(inputs, cells=cells)).cells
    np.testing.assert_array_equal(around[:, :2], inputs.sites.cell[:, None] + [0, 1])


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [("power", "2", "from 0"), ("model_power", "log", "from 0"), ("components", "1.5", "whole number")],
)
def test_a_bad_setting_says_what_was_expected(key, text, message):
    with pytest.raises(ValueError, match=message):
        METHOD.keys[key](text)
