"""Whole commands on real model output and observations."""

import pytest

import downscale
from tests.world import invoke, read

THESIS = "pfc:components=1,size=1"
EXPECTED = {  # the split, and an independent implementation's mean RMSE of raw, linear, THESIS and kalman
    "friuli_forecast_o3": ("2017-02-25", 27.73, 25.52, 25.22, 20.26),
    "europe_monarch_no2": ("2018-09-01", 3.44, 2.29, 2.48, 2.76),
    "eastus_cmaq_o3": ("2005-08-31", 8.93, 8.94, 10.64, 8.33),
    "washington_wrfchem_pm25": ("2012-09-21", 21.83, 5.03, 5.25, 7.78),
}
SPLITS = {name: row[0] for name, row in EXPECTED.items()} | {"atlanta_cmaq_pm25": "2004-06-24"}


def inputs(shared, name):
    return shared / "data" / name / "grid.nc", next((shared / "data" / name).glob("obs.csv*"))


@pytest.mark.parametrize("method", ["auto", "pcr", "pfc"])
@pytest.mark.parametrize("name", SPLITS)
def test_run(shared, name, method, tmp_path):
    grid, obs = inputs(shared, name)
    result = invoke("run", grid, "--obs", obs, "--method", method, "--until", SPLITS[name], "--out", tmp_path)
    assert result.exit_code == 0 and "Cross-validated error" in result.stdout
    forecast, diagnostics = read(tmp_path / "forecast.csv"), read(tmp_path / "diagnostics.csv")
    assert (
        set(forecast.station) == set(diagnostics.station) == set(read(tmp_path / "coefficients.csv").station)
    )
    assert (
        (forecast.lower >= 0) & (forecast.lower <= forecast.forecast) & (forecast.forecast <= forecast.upper)
    ).all()
    assert all((tmp_path / file).stat().st_size for file in ("model.nc", "forecast.nc", "report.html"))


@pytest.mark.parametrize("name", EXPECTED)
def test_baselines_match_an_independent_implementation(shared, name):
    split, *expected = EXPECTED[name]
    grid, obs = inputs(shared, name)
    counts = downscale.fit(grid, obs, method="raw", until=split).diagnostics.set_index("station").n
    enough = counts.index[counts >= (240 if counts.max() > 1000 else 20)]
    result = downscale.evaluate(grid, obs, method=["linear", THESIS], no_report=True)
    assert f"{result.predictions.issued.min():%F}" == split
    rmse = result.scores[result.scores.station.isin(enough)].groupby("method").rmse.mean()
    assert list(rmse[["raw", "linear", THESIS, "kalman"]]) == pytest.approx(expected, rel=0.03)
