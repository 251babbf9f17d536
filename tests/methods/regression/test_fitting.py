"""What all regressions share: honest validation, hard data, lags, neighbourhoods."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression

from downscale.data.flags import Flag
from downscale.errors import InputError
from downscale.methods.regression import cells, fitting
from downscale.methods.regression.tuner import choose
from downscale.parallel import Workers
from tests.methods.regression.cases import (
    EVERY_METHOD,
    every_row,
    fit,
    forecasts,
    on_grid,
    on_table,
    predict,
    simulate,
    term,
    weights_of,
)


@pytest.mark.parametrize("label", EVERY_METHOD)
def test_a_block_is_forecast_by_a_fit_without_it(label):
    x, y, _ = simulate(rows=100, stations=1, gaps=0)
    label = {"pcr": "pcr:components=3", "ridge": "ridge:lambda=1"}.get(label, label)
    held_out = fit(label, on_grid(x, y)).held_out[40:60]
    y[40:60] += 0.01 * np.random.default_rng(1).normal(size=(20, 1))
    np.testing.assert_allclose(fit(label, on_grid(x, y)).held_out[40:60], held_out, atol=0.01)
    if label in ("linear", "mlr", "pcr:components=3", "ridge:lambda=1"):
        y[40:60] = np.nan
        np.testing.assert_allclose(forecasts(label, on_grid(x, y))[40:60], held_out)


def test_a_blocks_own_errors_have_no_say_in_its_setting():
    errors = np.array([[[1, 2, np.nan], [1, 2, 0], [9, 1, 0.0]]])
    assert choose(errors).tolist() == [[2, 1, 0, 1]]


@pytest.mark.parametrize("loo", [False, True])
def test_records_of_one_valid_time_are_held_out_together(loo):
    x, y, _ = simulate(rows=23, cells=2, stations=1, gaps=0)
    runs = replace(on_grid(np.vstack([x, x]), y), time=np.tile(np.arange(23), 2))
    once = fit("mlr", on_grid(x, y), leave_one_out=loo).held_out
    np.testing.assert_allclose(fit("mlr", runs, leave_one_out=loo).held_out, np.vstack([once, once]))


@pytest.mark.parametrize("radius", [None, 25])
@pytest.mark.parametrize("label", EVERY_METHOD)
def test_hard_cells_and_stations(label, radius):
    x, y, _ = simulate(rows=80, stations=5, noise=0.3)
    x = np.column_stack([x, x[:, 1], np.full(80, 7.1), np.full(80, np.nan)])
    x[10], x[20, 0] = np.nan, np.nan
    y[2:, 1], y[:, 2], y[:66, 3] = np.nan, 4.2, np.nan
    inputs = on_grid(x, y, radius_km=radius)
    fitted = fit(label, inputs)
    values, flags = predict(fitted, inputs)
    assert np.isnan(values[:, 1:3]).all() and np.isnan(fitted.estimates[1:3]).all()
    assert np.isfinite(values[21:, [0, 3, 4]]).all() and np.isfinite(fitted.held_out[21:, [0, 3, 4]]).all()
    assert np.isnan(values[10, 0]) and flags[10, 0] == Flag.MISSING_CELLS and not flags[21:].any()
    assert not weights_of(fitted, inputs)[[0, 3, 4], -2:].any()
    assert np.nanstd(values[:, 0] - y[:, 0]) < np.nanstd(y[:, 0])


@pytest.mark.parametrize("label", EVERY_METHOD)
def test_a_grid_that_never_varies_gives_the_mean(label):
    y = simulate(rows=30)[1]
    found = forecasts(label, on_grid(np.full((30, 3), 2.5), y))
    np.testing.assert_allclose(found[0], np.nanmean(y, axis=0))


@pytest.mark.parametrize("label", ["pcr", "pls", "lasso"])
def test_scattered_gaps_in_the_grid_do_not_cost_the_rows(label):
    x, y, _ = simulate(rows=200, cells=40)
    holed = np.where(np.random.default_rng(2).random(x.shape) < 0.05, np.nan, x)
    error = predict(fit(label, on_grid(holed, y)), on_grid(x, y)).values - y
    assert (np.nanstd(error, axis=0) < 1.6).all()


@pytest.mark.parametrize("label", ["linear", "pcr", "pls", "lasso"])
def test_a_lag_is_used_only_once_it_is_known(label):
    x, y, _ = simulate(rows=300, cells=3, stations=2, gaps=0)
    for step in range(2, 300):
        y[step] += 0.6 * y[step - 2]
    y[[50, 120]] = np.nan
    inputs = on_grid(x, y, lags=(2, 5))
    fitted = fit(label, inputs)
    assert (term(fitted, "lag_2h") > 0.4).all() and "lag_5h" in fitted.terms
    for lead, lags in [(2, (5,)), (5, ())]:
        samples, without = every_row(inputs, lead), replace(inputs, lags=lags)
        plain = fit(f"{label}:standardize=true", without)
        np.testing.assert_allclose(predict(fitted, inputs, samples).values, predict(plain, without).values)
        np.testing.assert_allclose(fit(label, inputs, samples).held_out, plain.held_out)


def test_gaps_in_covariates_are_filled_from_the_nearest_training_rows():
    x, y, _ = simulate(cells=4, stations=1, gaps=0)
    x[::7, 0], x[3::14, 2] = np.nan, np.nan
    filled = KNNImputer(n_neighbors=10).fit_transform(x / np.nanstd(x, axis=0))
    np.testing.assert_allclose(
        forecasts("mlr", on_table(x, y)), LinearRegression().fit(filled, y).predict(filled)
    )


@pytest.mark.parametrize("label", ["pcr:components=2", "ridge", "lasso"])
def test_a_radius_equals_a_grid_of_those_cells(label, monkeypatch):
    monkeypatch.setattr(fitting, "_DENSE_WEIGHTS", 0)
    x, y, _ = simulate(gaps=0)
    found = forecasts(label, on_grid(x, y, radius_km=25))
    np.testing.assert_allclose(found[:, :1], forecasts(label, on_grid(x[:, :3], y[:, 0])))


def test_factored_weights_forecast_like_dense_ones(monkeypatch):
    inputs = on_grid(*simulate()[:2])
    dense = fit("pcr", inputs)
    monkeypatch.setattr(fitting, "_DENSE_WEIGHTS", 0)
    factored = fit("pcr", inputs)
    assert "eof" in factored.state and "cell_weight" in dense.state
    np.testing.assert_allclose(predict(factored, inputs).values, predict(dense, inputs).values)


def test_a_grid_that_is_too_large_is_cut_to_neighbourhoods(monkeypatch):
    monkeypatch.setattr(cells, "MOST_VALUES", 500)
    monkeypatch.setattr(cells, "NEAREST", 3)
    inputs = on_grid(*simulate()[:2])
    fitted = fit("mlr", inputs)
    assert fitted.settings == ["nearest_cells=3"] * 3
    assert np.flatnonzero(weights_of(fitted, inputs)[2]).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="Use a smaller --radius"):
        fit("mlr", replace(inputs, radius_km=500))


@pytest.mark.parametrize("label", ["pcr", "pfc", "lasso"])
def test_batches_travel_to_workers_and_their_size_changes_nothing(label, monkeypatch):
    class Remote(Workers):
        def map(self, function, items, label=""):
            return (pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(item))) for item in items)

        @property
        def local(self):
            return Workers()

    inputs = on_grid(*simulate()[:2])
    whole = fit(label, inputs)
    monkeypatch.setattr(fitting, "_BATCH_VALUES", 1)
    np.testing.assert_allclose(fit(label, inputs, workers=Remote()).held_out, whole.held_out)


@pytest.mark.parametrize("label", ["mlr", "pcr:components=2", "pls:components=2"])
def test_leave_one_out_refits_the_filling_scaling_and_components(label):
    x, y, _ = simulate(rows=30, cells=4, stations=2, gaps=0)
    x[::5, 0], x[2::9, 2] = np.nan, np.nan
    inputs = on_table(x, y)
    held_out = fit(label, inputs, leave_one_out=True).held_out
    for row in (0, 7, 29):
        without = fit(label, inputs.take(np.delete(np.arange(30), row)))
        np.testing.assert_allclose(held_out[row], predict(without, inputs).values[row])
