"""Each method against scikit-learn, planted coefficients and the identities that link the methods."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LinearRegression, Ridge

from downscale.errors import OptionError
from downscale.methods.regression import fitting
from tests.methods.regression.cases import fit, forecasts, on_grid, simulate, term, weights_of

BROOKS = "continuum:variant=stone-brooks,"


def lasso(x, y):
    largest = np.abs((x - x.mean(axis=0)).T @ y).max() / len(y)
    return Lasso(0.05 * largest, tol=1e-13, max_iter=100_000)


@pytest.mark.parametrize("cells", [8, 70])
@pytest.mark.parametrize(
    ("label", "oracle"),
    [
        ("mlr", lambda x, y: LinearRegression()),
        ("pls:components=3", lambda x, y: PLSRegression(3, scale=False)),
        ("pls:components=3,standardize=true", lambda x, y: PLSRegression(3)),
        ("ridge:lambda=0.5", lambda x, y: Ridge(0.5 * (len(y) - 1))),
        ("lasso:lambda_ratio=0.05", lasso),
    ],
)
def test_matches_scikit_learn_on_each_stations_rows(label, oracle, cells):
    x, y, _ = simulate(rows=50, cells=cells)
    for found, observed in zip(forecasts(label, on_grid(x, y)).T, y.T, strict=True):
        rows = x[np.isfinite(observed)], observed[np.isfinite(observed)]
        np.testing.assert_allclose(found, oracle(*rows).fit(*rows).predict(x).ravel(), atol=1e-7)


def test_pcr_takes_its_components_from_every_step():
    x, y, _ = simulate()
    fitted, rows = fit("pcr:components=2", on_grid(x, y)), np.isfinite(y[:, 0])
    model = LinearRegression().fit(PCA(2).fit_transform(x)[rows], y[rows, 0])
    assert fitted.terms == ["intercept", "component_1", "component_2"]
    np.testing.assert_allclose(fitted.estimates[0], [model.intercept_, *model.coef_])


def test_linear_uses_the_stations_own_cell():
    x = simulate()[0]
    fitted = fit("linear", on_grid(x, 3 + 0.5 * x[:, :2]))
    assert fitted.terms == ["intercept", "cell"]
    np.testing.assert_allclose(fitted.estimates, [[3, 0.5], [3, 0.5]])


@pytest.mark.parametrize(
    "label", ["mlr", "pcr", "pls", "power", "continuum", "ridge", "pfc:delta=unstructured"]
)
def test_recovers_planted_weights(label):
    x, y, planted = simulate(noise=1e-3)
    inputs = on_grid(x, y)
    np.testing.assert_allclose(weights_of(fit(label, inputs), inputs), planted.T, atol=3e-3)


def test_lasso_names_only_the_cells_that_matter():
    x = np.random.default_rng(0).normal(size=(200, 9))
    fitted = fit("lasso:lambda_ratio=0.01", on_grid(x, 2 * x[:, 4] - x[:, 7]))
    assert fitted.terms == ["intercept", "cell_4", "cell_7"]
    assert term(fitted, "cell_4") == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("pfc:components=1,size=1", "pls:components=1"),
        ("pfc:size=1,delta=unstructured", "mlr"),
        ("pfc:components=3,size=3,delta=unstructured", "mlr"),
        ("spls:components=3,eta=0", "pls:components=3"),
        ("continuum:components=1,gamma=0", "mlr"),
        ("continuum:components=3,gamma=1", "pls:components=3"),
        (BROOKS + "components=1,gamma=1e-10", "mlr"),
        (BROOKS + "components=3,gamma=0.9999999999", "pls:components=3"),
        (BROOKS + "components=3,gamma=1.0000000001", "pls:components=3"),
        ("power:alpha=0.3", "continuum:components=1,gamma=0.3,standardize=true"),
        ("pcr:components=8", "mlr"),
        ("pls:components=8", "mlr"),
    ],
)
def test_identities(one, other):
    inputs = on_grid(*simulate()[:2])
    np.testing.assert_allclose(forecasts(one, inputs), forecasts(other, inputs), atol=1e-7)


def test_one_direction_of_diagonal_pfc_and_of_stone_brooks():
    x, y, _ = simulate(stations=1, gaps=0)
    inputs, joint = on_grid(x, y), np.cov(x.T, y.T)
    s, c = joint[:-1, :-1], joint[-1, :-1]

    def refitted(w):
        return w * (w @ c) / (w @ s @ w)

    found = weights_of(fit("pfc:size=1,delta=diagonal", inputs), inputs)[0]
    np.testing.assert_allclose(found, refitted(c / (np.diag(s) - c**2 / joint[-1, -1])))
    b = weights_of(fit(BROOKS + "components=1,gamma=0.5", inputs), inputs)[0]
    np.testing.assert_allclose(b, refitted(np.linalg.solve(s + b @ s @ b / (b @ b) * np.eye(8), c)))


@pytest.mark.parametrize("name", ["pcr", "pls"])
def test_components_beyond_the_rank_are_capped(name):
    inputs = on_grid(*simulate(rows=12, cells=30, gaps=0)[:2])
    assert fit(f"{name}:components=99", inputs).settings == ["components=11"] * 3
    np.testing.assert_allclose(forecasts(f"{name}:components=99", inputs), inputs.observed, atol=1e-7)


@pytest.mark.parametrize("rule", ["kaiser", "0.9"])
def test_pcr_rules(rule):
    x, y, _ = simulate()
    share = PCA().fit(x).explained_variance_ratio_
    count = (share > 1 / 8).sum() if rule == "kaiser" else (share.cumsum() < 0.9).sum() + 1
    assert fit(f"pcr:components={rule}", on_grid(x, y)).settings[0] == f"components={count}"


@pytest.mark.parametrize("label", ["pls:components=4", "spls", "pfc", "ridge", "power", "continuum"])
@pytest.mark.parametrize("widest_gram", [0, 100])
def test_the_wide_path_equals_the_dense_one(label, widest_gram, monkeypatch):
    monkeypatch.setattr(fitting, "_WIDEST_GRAM", widest_gram)
    inputs = on_grid(*simulate(cells=20)[:2])
    dense = fit(label, inputs)
    monkeypatch.setattr(fitting, "decomposable", lambda *size: False)
    wide = fit(label, inputs)
    np.testing.assert_allclose(wide.held_out, dense.held_out, atol=1e-6)
    np.testing.assert_allclose(weights_of(wide, inputs), weights_of(dense, inputs), atol=1e-7)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("pls:components=0", "a whole number from 1"),
        ("pcr:components=1.5", "kaiser, scree, or a share"),
        ("ridge:lambda=nan", "a number from 0"),
        ("power:standardize=false", "defined on correlations"),
        ("pfc:basis=slice,size=1", "at least two slices"),
        ("pfc:delta=diagonal,threshold=0.2", "only with delta=isotropic"),
    ],
)
def test_bad_settings(label, message):
    with pytest.raises(OptionError, match=message):
        fit(label, on_grid(*simulate()[:2]))
