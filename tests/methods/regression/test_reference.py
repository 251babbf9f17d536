"""Results of R's lm, pls, glmnet, spls, ldr and others on the Los Angeles ozone table."""

import json
from collections import Counter

import numpy as np
import pytest

from downscale.methods.regression import tuner
from tests.methods.regression.cases import fit, on_grid, on_table, predict, term, weights_of

NAMES = {"cr_power": "continuum:variant=power", "cr_stone_brooks": "continuum:variant=stone-brooks"}
KEYS = {"m": "components", "d": "components"}
CASES = {
    "mlr": 2, "pcr": 15, "pls": 15, "ridge": 8, "lasso": 9, "spls": 14,
    "cr_stone_brooks": 15, "cr_power": 10, "power": 6, "pfc": 32,
}  # fmt: skip


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "reference/expected.json").read_text())


@pytest.fixture(scope="module")
def ozone(shared, expected):
    table = np.genfromtxt(shared / "reference/ozone.csv", delimiter=",", names=True)
    return np.column_stack([table[name] for name in expected["data"]["predictors"]]), table["o3"]


def offered(case):
    return case["method"] != "cr_simple" and case["params"].get("rescale", True)


def label_of(case):
    name, _, variant = NAMES.get(case["method"], case["method"]).partition(":")
    pairs = [f"{KEYS.get(key, key)}={value}" for key, value in case["params"].items() if key != "rescale"]
    return f"{name}:{','.join([*pairs, variant])},standardize={case['standardize']}"


def test_every_case_that_is_offered_is_counted(expected):
    assert Counter(case["method"] for case in expected["cases"] if offered(case)) == CASES


@pytest.mark.parametrize("layout", [on_table, on_grid])
@pytest.mark.parametrize("method", CASES)
def test_coefficients_and_fitted_values(expected, ozone, method, layout):
    for case in filter(offered, expected["cases"]):
        if case["method"] != method:
            continue
        x, y = (values[: case["rows"]] for values in ozone)
        inputs = layout(x, y)
        fitted = fit(label_of(case), inputs)
        if layout is on_table:
            found = np.concatenate([term(fitted, name) for name in inputs.covariate_names])
            assert term(fitted, "intercept")[0] == pytest.approx(case["intercept"], rel=1e-7), case["id"]
        else:
            found = weights_of(fitted, inputs)[0]
        wanted = case["coef"] * x.std(axis=0)
        assert np.abs(found * x.std(axis=0) - wanted).max() < 1e-8 * np.abs(wanted).max(), case["id"]
        error = predict(fitted, inputs).values[:, 0] - (case["intercept"] + x @ case["coef"])
        assert np.abs(error).max() < 1e-8 * y.std(), case["id"]


@pytest.mark.parametrize("number", range(4))
def test_leave_one_out_curves(expected, ozone, number, monkeypatch):
    curve, (x, y) = expected["loo"][number], ozone
    tables, choose = [], tuner.choose
    monkeypatch.setattr(tuner, "choose", lambda errors: tables.append(errors) or choose(errors))
    layout = on_grid if curve["standardize"] else on_table
    fitted = fit(f"{curve['method']}:standardize={curve['standardize']}", layout(x, y), leave_one_out=True)
    np.testing.assert_allclose(np.sqrt(tables[0][0].mean(axis=0))[:17], curve["rmse"][1:], rtol=1e-8)
    assert fitted.settings == [f"components={curve['best_m']}"]
