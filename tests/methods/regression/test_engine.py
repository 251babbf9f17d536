"""The engine's short cuts give what the long way gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from downscale.methods.regression import design, span, tuner
from downscale.methods.regression.directions import inverse_cholesky, nested_least_squares
from downscale.methods.regression.problems import Problems
from tests.methods.regression.cases import fit, on_grid, on_table, simulate


def assert_same_fit(one, other):
    assert one.settings == other.settings
    assert_allclose(one.held_out, other.held_out, rtol=1e-8)
    assert_allclose(one.estimates, other.estimates, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("label", ["pcr", "pls", "ridge", "lasso", "pfc", "spls", "continuum", "power"])
def test_errors_from_sums_choose_what_errors_of_forecasts_choose(label, monkeypatch):
    x, y, _ = simulate(rows=200, cells=12, stations=8, noise=3)
    asked, errors = [], Problems.errors
    monkeypatch.setattr(Problems, "errors", lambda *given: asked.append(1) or errors(*given))
    from_sums = fit(label, on_grid(x, y))
    assert asked
    monkeypatch.setattr(Problems, "knows_errors", False)
    assert_same_fit(from_sums, fit(label, on_grid(x, y)))


def test_an_exact_fit_takes_no_more_components_than_it_needs():
    x, *_ = simulate(rows=200, cells=12)
    scores = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0]
    y = 50 + 100 * scores[:, :3] @ [[1.0], [2], [3]]
    assert fit("pcr", on_grid(x, y)).settings == ["components=3"]


def test_both_ways_to_each_stations_sums_agree(monkeypatch):
    x, y, _ = simulate(rows=200, cells=12, stations=8)
    y[np.arange(200) % 3 > 0, 0] = np.nan
    at_once = fit("pcr", on_grid(x, y))
    monkeypatch.setattr(design, "_CACHED_VALUES", 0)
    assert_same_fit(at_once, fit("pcr", on_grid(x, y)))


@pytest.mark.parametrize("label", ["pcr", "ridge"])
def test_leaving_out_in_several_tasks_changes_nothing(label, monkeypatch):
    x, y, _ = simulate(rows=31, cells=4, stations=2)
    x[[3, 17], [0, 2]] = np.nan
    in_one = fit(label, on_table(x, y), leave_one_out=True)
    monkeypatch.setattr(tuner, "_STEPS_A_TASK", 7)
    assert_same_fit(in_one, fit(label, on_table(x, y), leave_one_out=True))


@pytest.mark.parametrize("size", [5, 16, 17, 30, 70])
def test_nested_fits_pass_over_a_column_that_earlier_ones_explain(size):
    rng = np.random.default_rng(size)
    x, y = rng.normal(size=(2, 200, size)), rng.normal(size=(2, 200))
    x[0, :, -2], x[0, :, 2] = x[0, :, 0] - x[0, :, 1], 0
    fits, used = nested_least_squares(x.mT @ x, np.einsum("prc,pr->pc", x, y), np.arange(1, size + 1))
    assert np.argwhere(~used).tolist() == [[0, 2], [0, size - 2]]
    for problem in range(2):
        for count in range(1, size + 1):
            columns = np.flatnonzero(used[problem, :count])
            expected = np.zeros(size)
            expected[columns] = np.linalg.lstsq(x[problem][:, columns], y[problem])[0]
            assert_allclose(fits[problem, count - 1], expected, atol=1e-10)


def test_no_more_columns_are_used_than_the_rows_can_tell_apart():
    x = np.random.default_rng(0).normal(size=(3000, 9, 30))
    x -= x.mean(axis=1, keepdims=True)
    _, used = nested_least_squares(x.mT @ x, x[:, 0], np.arange(1, 31), any_units=True)
    assert set(used.sum(axis=1)) == {8}


@pytest.mark.parametrize("label", ["pcr", "pls", "spls", "mlr", "pfc", "pfc:delta=diagonal", "continuum"])
def test_rounding_decides_nothing_on_a_short_record(label):
    x, y, _ = simulate(rows=40, cells=30, stations=150, noise=3)
    random = np.random.default_rng(0)
    y[random.random(y.shape) < 0.8] = np.nan
    one, other = (fit(label, on_grid(each, y)) for each in (x, x * (1 + 4e-16 * random.normal(size=x.shape))))
    assert_allclose(one.held_out, other.held_out, rtol=1e-4)


def test_a_column_in_tiny_units_counts_only_where_units_may_differ():
    gram = np.diag([1.0, 1e-20])[None]
    assert_allclose(inverse_cholesky(gram)[0].diagonal(), [1, 0])
    assert_allclose(inverse_cholesky(gram, any_units=True)[0].diagonal(), [1, 1e10])


@pytest.mark.parametrize("label", ["linear", "pcr:standardize=true"])
def test_a_covariates_units_change_no_forecast(label):
    x, y, _ = simulate(cells=3)
    assert_allclose(fit(label, on_table(x * [1e-9, 1, 1e9], y)).held_out, fit(label, on_table(x, y)).held_out)


@pytest.mark.parametrize("leave_one_out", [False, True])
@pytest.mark.parametrize("label", ["pls", "ridge", "mlr", "continuum", "continuum:variant=stone-brooks"])
def test_the_span_of_the_steps_gives_the_fit_of_a_wide_grid(label, leave_one_out, monkeypatch):
    x, y, _ = simulate(rows=30, cells=90, stations=4)
    x[7], x[:, 5], x[12] = np.nan, 1, x[11]
    spans, of = [], span.Span.of
    monkeypatch.setattr(span.Span, "of", lambda cells: spans.append(1) or of(cells))
    monkeypatch.setattr(span, "_LEAST_SAVING", 0)
    narrow = fit(label, on_grid(x, y), leave_one_out=leave_one_out)
    monkeypatch.setattr(span, "_LEAST_SAVING", np.inf)
    wide = fit(label, on_grid(x, y), leave_one_out=leave_one_out)
    assert len(spans) == 1
    assert_same_fit(narrow, wide)
    for name, variable in wide.state.items():
        assert_allclose(narrow.state[name].values, variable.values, rtol=1e-7, atol=1e-10)
