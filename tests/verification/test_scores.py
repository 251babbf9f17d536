from dataclasses import replace

import numpy as np
import pytest

from downscale.data.arrays import DAY, HOUR
from downscale.data.forecasts import Forecast, Replay
from downscale.data.observations import Stations
from downscale.verification.bootstrap import gain_intervals
from downscale.verification.fairmode import ninetieth_percentile
from downscale.verification.scores import ranking, score_replay

START = np.datetime64("2024-07-01", "s")
MODEL, OBSERVED = np.array([30.0, 50, 40, 90, 70]), np.array([20.0, 60, 40, 100, 30])


def replay(observed, values, *, step=DAY, ids=None, window=None, **fields):
    """Forecasts issued each midnight, with intervals of ±10."""
    observed = np.reshape(observed, (len(observed), -1))
    samples, count = observed.shape
    ids = np.array(ids or [f"S{k}" for k in range(count)], object)
    time = START + np.arange(samples) * step
    forecasts = {}
    for method, given in values.items():
        value = np.reshape(given, observed.shape)
        forecast = Forecast(
            *("pm10", "ug m-3", Stations(ids, *np.zeros((3, count))), step),
            *(time.astype("datetime64[D]").astype("datetime64[s]"), time),
            *(value, value - 10, value + 10, value, np.zeros(value.shape, np.uint16)),
        )
        forecasts[method] = replace(forecast, **fields)
    window = np.zeros(samples, int) if window is None else np.array(window)
    return Replay(forecasts, observed, window, "raw", tuple(values)[:1], "")


def row(table, method="raw", **keys):
    match = table["method"] == method
    for name, value in (keys or {"station": "ALL"}).items():
        match &= table[name] == value
    (index,) = np.flatnonzero(match)
    return {name: column[index] for name, column in table.items()}


def pooled(*arguments, **options):
    return row(score_replay(replay(*arguments, **options)).by_station)


def noisy(samples=240, stations=3, seed=0):
    rng = np.random.default_rng(seed)
    observed = rng.uniform(10, 50, (samples, stations)) + 30 * np.arange(stations)
    errors = {"auto": 2, "raw": 8, "persistence": 4}
    return observed, {
        name: observed + size * rng.normal(size=observed.shape) for name, size in errors.items()
    }


@pytest.mark.parametrize("station", ["ALL", "S0"])
def test_worked_example(station):
    found = row(score_replay(replay(OBSERVED, {"raw": MODEL})).by_station, station=station)
    expected = {
        **{"n": 5, "mb": 6, "mae": 14, "rmse": 19.4936, "nmb": 0.12, "nme": 0.28, "mfb": 0.1826},
        **{"mfe": 0.2974, "r": 0.7550, "fac2": 0.8, "coe": 0.4167, "ioa_original": 0.8504},
        **{"ioa_refined": 0.7083, "mqi": 0.6106, "coverage": 0.8, "interval_width": 20, "gain": 0},
        **{"sd_observed": OBSERVED.std(), "sd_ratio": MODEL.std() / OBSERVED.std(), "mean_forecast": 56},
        "rmse_centred": (MODEL - OBSERVED).std(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5e-5)


def test_forecast_mqi_charges_persistence_its_uncertainty():
    found = pooled(OBSERVED, {"raw": MODEL, "persistence": np.append(np.nan, OBSERVED[:-1])})
    assert found["n"] == 4
    assert found["mqi_forecast"] == pytest.approx(0.3156, abs=5e-5)


def test_refined_agreement_below_zero():
    assert pooled([1.0, 3], {"raw": [9.0, 11]})["ioa_refined"] == pytest.approx(2 * 2 / 16 - 1)


def test_the_pooled_row_scores_all_rows_as_one_series():
    observed, values = noisy(samples=9000)
    together = pooled(observed, values, step=HOUR)
    as_one = pooled(observed.ravel(), {name: each.ravel() for name, each in values.items()}, step=HOUR)
    for name in "n", "rmse", "r", "coe", "ioa_original", "ioa_refined", "fac2", "mfe", "sd_ratio", "coverage":
        assert together[name] == pytest.approx(as_one[name]), name
    assert together["r"] == pytest.approx(np.corrcoef(observed.ravel(), values["raw"].ravel())[0, 1])


def test_float32_values_are_summed_in_float64():
    observed, values = noisy()
    observed, raw = np.float32(observed + 1e5), np.float32(values["raw"] + 1e5)
    expected = np.corrcoef(observed.ravel(), raw.ravel())[0, 1]
    assert pooled(observed, {"raw": raw})["r"] == pytest.approx(expected, abs=1e-6)


def test_all_methods_are_scored_on_the_same_rows():
    observed, values = noisy()
    observed[:10, 0] = values["auto"][10:30, 0] = values["persistence"][:, 2] = np.nan
    table = score_replay(replay(observed, values)).by_station
    assert table["n"].tolist() == [450, 210, 240, 0] * 3
    assert row(table, station="S0")["mb"] == pytest.approx((values["raw"] - observed)[30:, 0].mean())
    assert np.isnan(row(table, station="S2")["rmse"])


def test_zero_denominators_give_missing_values():
    found = pooled(np.zeros(4), {"raw": np.zeros(4)}, threshold=5.0)
    for name in "r", "nmb", "mfb", "fac2", "coe", "ioa_original", "ioa_refined", "gain", "pod", "far", "csi":
        assert np.isnan(found[name]), name
    constant = pooled(np.full(7, 0.1), {"raw": np.arange(7.0)})
    assert np.isnan([constant["r"], constant["coe"], constant["sd_ratio"]]).all()


def test_fac2_drops_two_zeros_and_fails_one():
    assert pooled([0.0, 0, 1, 2, 4, -1], {"raw": [0.0, 1, 0, 1, 8, 1]})["fac2"] == pytest.approx(2 / 5)


def test_a_replay_without_samples_gives_empty_scores():
    full = replay(OBSERVED, {"raw": MODEL}, threshold=50.0, probability=np.empty((0, 1)))
    names = "issued", "time", "value", "lower", "upper", "raw", "flags"
    forecast = replace(
        full.forecasts["raw"], **{name: getattr(full.forecasts["raw"], name)[:0] for name in names}
    )
    empty = replace(full, forecasts={"raw": forecast}, observed=full.observed[:0], window=full.window[:0])
    scores = score_replay(empty)
    assert scores.by_station["n"].tolist() == [0, 0]
    assert len(scores.by_lead["n"]) == len(scores.reliability["n"]) == 0


def test_a_station_named_all_is_not_the_pooled_row():
    scores = score_replay(replay(*noisy(), ids=["A", "ALL", "B"]))
    assert scores.by_station["station"][:4].tolist() == ["ALL", "A", "ALL (station)", "B"]
    assert ranking(scores)["n"].tolist() == [720] * 3


def test_ranking_and_gains():
    best = ranking(score_replay(replay(*noisy())))
    assert best["method"].tolist() == ["auto", "persistence", "raw"]
    np.testing.assert_allclose(best["gain"], 1 - best["rmse"] / best["rmse"][2])
    np.testing.assert_allclose(best["skill_persistence"], 1 - best["rmse"] / best["rmse"][1])
    assert 0.7 < best["gain_lower"][0] < best["gain"][0] < best["gain_upper"][0] < 0.8


def test_gains_follow_the_reference():
    table = score_replay(replace(replay(*noisy()), reference="persistence")).by_station
    np.testing.assert_array_equal(table["gain"], table["skill_persistence"])


def test_means_over_stations_and_windows():
    errors = np.array([[1.0, 3], [1, 3], [7, np.nan], [7, np.nan]])
    found = pooled(np.zeros((4, 2)), {"raw": errors}, window=[0, 0, 1, 1])
    assert found["rmse_station_mean"] == pytest.approx((5 + 3) / 2)
    assert found["rmse_window_mean"] == pytest.approx((2 + 7) / 2)


def test_by_lead_and_by_hour():
    hour = np.arange(72) % 24
    issued = START + (np.arange(72) // 36) * 36 * HOUR
    scores = score_replay(replay(np.zeros(72), {"raw": hour * 1.0}, step=HOUR, issued=issued))
    np.testing.assert_allclose(scores.by_hour["rmse"], scores.by_hour["hour"])
    assert scores.by_hour["n"].tolist() == [3] * 24
    assert scores.by_lead["lead_hours"].tolist() == list(range(36))
    assert row(scores.by_lead, lead_hours=1)["mb"] == (1 + 13) / 2
    assert len(score_replay(replay(OBSERVED, {"raw": MODEL})).by_hour["n"]) == 0


def exceedance_replay():
    observed = [60.0] * 3 + [50.0] * 2 + [60.0] * 1 + [10.0] * 4
    value = [55.0] * 5 + [50.0] * 5
    return replay(observed, {"raw": value}, threshold=50.0, probability=np.repeat([[1.0], [0.25]], 5, axis=0))


def test_exceedance_scores():
    scores = score_replay(exceedance_replay())
    expected = {
        **{"hits": 3, "false_alarms": 2, "misses": 1, "correct_negatives": 4, "pod": 0.75, "far": 0.4},
        **{"pofd": 1 / 3, "csi": 0.5, "frequency_bias": 1.25, "peirce": 0.75 - 1 / 3, "ets": 0.25},
        "brier": (2 + 0.75**2 + 4 * 0.25**2) / 10,
    }
    assert {name: row(scores.by_station)[name] for name in expected} == pytest.approx(expected)
    assert {name: column.tolist() for name, column in scores.reliability.items()} == {
        **{"method": ["raw"] * 2, "bin_lower": [0.2, 0.9], "bin_upper": [0.3, 1.0]},
        **{"n": [5, 5], "probability": [0.25, 1.0], "frequency": [0.2, 0.6]},
    }


def test_hourly_scores_carry_the_daily_exceedances_and_mqi():
    hourly = replay(np.zeros(240), {"raw": np.ones(240)}, step=HOUR)
    assert not {"mqi", "brier"} & set(score_replay(hourly).by_station)
    scores = score_replay(replace(hourly, daily=exceedance_replay()))
    found = row(scores.by_station)
    assert (found["n"], found["hits"], found["mqi"]) == (240, 3, row(scores.daily.by_station)["mqi"])
    assert scores.reliability["n"].sum() == 10


@pytest.mark.parametrize(
    ("fields", "applies"),
    [
        ({"variable": "no2", "step": HOUR}, True),
        ({"variable": "no2"}, False),
        ({"variable": "o3", "rule": "mda8-us"}, True),
        ({"variable": "o3"}, False),
        ({"variable": "pm25", "rule": "mean"}, True),
        ({"variable": "pm25", "rule": "max"}, False),
        ({"units": ""}, False),
    ],
)
def test_mqi_is_given_only_where_it_is_defined(fields, applies):
    assert ("mqi" in pooled(OBSERVED, {"raw": MODEL}, **fields)) == applies


def test_mqi_does_not_depend_on_units():
    ozone = {"variable": "o3", "rule": "mda8-eu"}
    in_ppb = replay(OBSERVED / 1.962, {"raw": MODEL / 1.962}, units="ppb", **ozone)
    expected = pooled(OBSERVED, {"raw": MODEL}, **ozone)["mqi"]
    assert row(score_replay(in_ppb, celsius=25).by_station)["mqi"] == pytest.approx(expected, rel=1e-4)


def test_mqi_needs_three_quarters_of_the_days():
    observed, values = noisy(samples=100)
    observed[:25, 0] = observed[:26, 1] = np.nan
    assert np.isnan(score_replay(replay(observed, values)).by_station["mqi"][:4]).tolist() == [0, 0, 1, 0]


def test_fairmode_percentile():
    assert ninetieth_percentile(np.arange(10.0, 0, -1)) == pytest.approx(9)
    assert ninetieth_percentile(np.array([1, 2, 3, 4, 14, np.nan])) == pytest.approx(9)


def test_few_days_give_no_interval():
    assert np.isnan(pooled(OBSERVED, {"raw": MODEL})["gain_lower"])


def test_scores_repeat():
    first, second = (score_replay(replay(*noisy())).by_station for _ in range(2))
    np.testing.assert_array_equal(first["gain_lower"], second["gain_lower"])


def test_copies_of_a_station_do_not_narrow_the_interval():
    observed, values = noisy(stations=1)
    copies = replay(np.tile(observed, 20), {name: np.tile(each, 20) for name, each in values.items()})
    one, many = (row(score_replay(each).by_station, "auto") for each in (replay(observed, values), copies))
    assert many["gain_lower"] == pytest.approx(one["gain_lower"])


@pytest.mark.parametrize("days", [10, 30, 120])
def test_the_interval_holds_the_true_gain_when_errors_persist(days):
    errors = np.random.default_rng(1).normal(size=(days + 20, 2, 600))
    for day in range(1, len(errors)):
        errors[day] += 0.6 * errors[day - 1]
    squares = {"raw": errors[20:, 0] ** 2, "auto": (0.8 * errors[20:, 1]) ** 2}
    lower, upper = gain_intervals(squares, "raw", np.ones((days, 600)))["auto"]
    assert 0.9 < np.mean((lower <= 0.2) & (upper >= 0.2)) < 0.98
