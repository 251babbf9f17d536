"""Baselines, intervals and exceedance forecasts on real model output, scored after the training period."""

from functools import cache

import numpy as np
import pytest

import downscale

SPLITS = {
    "friuli_forecast_o3": "2017-02-25",
    "europe_monarch_no2": "2018-09-01",
    "eastus_cmaq_o3": "2005-08-31",
    "washington_wrfchem_pm25": "2012-09-21",
}


@cache
def evaluate(shared, name, **options):
    folder = shared / "data" / name
    return downscale.evaluate(
        folder / "grid.nc", next(folder.glob("obs.csv*")), split=SPLITS[name], **options
    )


def pooled(scores):
    return scores[scores.pooled].set_index("method")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("friuli_forecast_o3", {"raw": 27.73, "persistence": 22.61, "kalman": 20.26}),
        ("europe_monarch_no2", {"raw": 3.44, "persistence": 3.00, "kalman": 2.76}),
        ("eastus_cmaq_o3", {"raw": 8.93, "persistence": 12.44, "kalman": 8.33}),
    ],
)
def test_baselines_agree_with_an_independent_implementation(shared, name, expected):
    found = pooled(evaluate(shared, name).scores).rmse_station_mean
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("name", SPLITS)
def test_intervals_cover_nine_in_ten(shared, name):
    coverage = pooled(evaluate(shared, name).scores).coverage
    assert coverage.between(0.86, 0.94).all(), coverage


@pytest.mark.parametrize(
    ("name", "rule"),
    [("friuli_forecast_o3", "mda8-eu"), ("friuli_forecast_o3", "max"), ("eastus_cmaq_o3", "mda8-us")],
)
def test_auto_forecasts_high_days_better_than_the_model_and_the_filter(shared, name, rule):
    observed = evaluate(shared, name, method="raw", daily=rule).predictions_daily.observed
    threshold = float(np.nanquantile(observed, 0.9))
    result = evaluate(shared, name, daily=rule, threshold=threshold)
    scores = pooled(result.scores)
    assert scores.brier["auto"] < scores.brier[["raw", "kalman"]].min()
    assert scores.csi["auto"] > scores.csi[["raw", "kalman"]].max()
    days = result.predictions_daily.query("method == 'auto'")
    assert scores.hits["auto"] == ((days.forecast > threshold) & (days.observed > threshold)).sum()
