import numpy as np
import pytest

import downscale
from downscale import DownscaleError
from downscale.workflows import windows
from tests.world import day, make_world

WORLD = make_world(15)


def evaluate(**options):
    return downscale.evaluate(WORLD.grid, WORLD.obs, **{"method": "linear", "no_report": True, **options})


def issues(result):
    return list(result.predictions.issued.drop_duplicates().sort_values().dt.tz_localize(None))


def test_scores_follow_from_the_predictions():
    result = evaluate(method=["pfc:components=1,size=1", "linear"], split=day(5))
    rows = result.predictions.dropna(subset="observed")
    expected = ((rows.forecast - rows.observed) ** 2).groupby(rows.method).mean() ** 0.5
    pooled = result.scores[result.scores.station == "ALL"].set_index("method")
    assert list(pooled.index) == ["pfc:components=1,size=1", "linear", "raw", "persistence", "kalman"]
    np.testing.assert_allclose(pooled.rmse, expected[pooled.index], rtol=1e-6)
    assert pooled.n.nunique() == 1 and pooled.gain_lower["linear"] > 0


def test_the_default_split_follows_two_thirds_of_the_days():
    assert issues(evaluate()) == [day(number) for number in range(10, 15)]


def test_issue_hour_and_horizon():
    result = evaluate(split=day(12), issue_hour=6, horizon="36h")
    assert issues(result) == [day(number, 6) for number in (12, 13, 14)]
    assert set(result.predictions.lead_hours) == set(range(36))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"window": "8d", "horizon": "5d"}, [8, 9, 10]),
        ({"window": "4d", "step": "3d", "windows": 2}, [4, 7]),
        ({"window": "all", "split": day(13)}, [13, 14]),
    ],
)
def test_windows(options, expected):
    assert issues(evaluate(**options)) == [day(number) for number in expected]


def test_a_window_is_a_fit_on_its_days_alone():
    replayed = evaluate(window="4d", split=day(9), windows=1).predictions
    alone = downscale.run(
        WORLD.grid, WORLD.obs, method="linear", since=day(5), until=day(9), horizon="1d", no_report=True
    )
    np.testing.assert_allclose(replayed.forecast[replayed.method == "linear"], alone.forecast.forecast)


@pytest.mark.parametrize("daily", [{}, {"daily": "mda8-us", "day_offset": -5}])
def test_windows_come_out_the_same_together_and_apart(monkeypatch, caplog, daily):
    obs = WORLD.obs[~WORLD.obs.time.between(day(2), day(5))]  # leaves two windows nothing to fit
    options = {"method": ["pcr", "linear"], "window": "2d", "no_report": True, "jobs": 1, **daily}
    together = downscale.evaluate(WORLD.grid, obs, **options)
    assert "2 windows have nothing" in caplog.text
    monkeypatch.setattr(windows, "_MOST_TOGETHER", 1)
    apart = downscale.evaluate(WORLD.grid, obs, **options)
    for name in together.tables:
        assert getattr(together, name).equals(getattr(apart, name))


def test_gains_are_measured_against_the_reference():
    scores = evaluate(reference="pcr").scores
    pooled = scores[scores.station == "ALL"].set_index("method")
    assert pooled.gain["linear"] == pytest.approx(1 - pooled.rmse["linear"] / pooled.rmse["pcr"])


def test_daily_statistics_reach_past_the_horizon_to_finish_a_local_day():
    result = evaluate(daily="mda8-us", day_offset=-5, threshold=75)
    days = result.predictions_daily.query("method == 'linear' and station == 'A'")
    assert [str(date)[:10] for date in days.date] == [f"2024-06-{number}" for number in (11, 12, 13, 14)]
    assert result.predictions.lead_hours.max() == 23
    assert result.scores.query("station == 'ALL'").brier.between(0, 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": day(-3)}, "both before and after the split"),
        ({"split": day(40)}, "both before and after the split"),
        ({"window": "30d"}, "shorter --window"),
        ({"windows": 3}, "Add --window"),
    ],
)
def test_a_replay_that_cannot_be_made_says_why(options, message):
    with pytest.raises(DownscaleError, match=message):
        evaluate(**options)
