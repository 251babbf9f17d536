"""The scores of a replay, as tables."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array, row_slices
from downscale.data.bundle import bundle
from downscale.data.forecasts import Replay
from downscale.parallel import SERIAL, Workers
from downscale.verification.bootstrap import gain_intervals
from downscale.verification.continuous import (
    Tally,
    further_scores,
    gain,
    interval_scores,
    main_scores,
    ratio,
    sum_groups,
    tally,
    with_pooled,
)
from downscale.verification.exceedance import exceedance_scores, reliability_table
from downscale.verification.fairmode import measurement_uncertainty, quality_indicators

type Table = dict[str, Array]
"""Columns of equal length. A score that is not defined is NaN."""

POOLED = "ALL"
"""The `station` of a row that pools all stations. A station of that name is listed as `ALL (station)`."""


@bundle
class Scores:
    """Every method's scores on the same rows: those with an observation and a value from each method.

    Ratios (`nmb`, `gain`, `coverage`, ...) are fractions, not percentages.
    """

    by_station: Table
    """For each method a pooled row, then a row for every station in the replay's order.

    Always: `method, station, pooled` (bool), `n, rmse, mb, mae, r, nmb, nme, mfb, mfe, fac2, coe,
    ioa_original, ioa_refined, mean_observed, mean_forecast, sd_observed, sd_forecast, sd_ratio, rmse_centred,
    gain` (1 - RMSE / the reference's), `gain_lower, gain_upper` (its 95% interval), `skill_raw,
    skill_persistence, coverage, interval_width`, and on pooled rows `rmse_station_mean, rmse_window_mean,
    r_station_median`.
    With a threshold: `brier, hits, false_alarms, misses, correct_negatives, pod, far, pofd, csi,
    frequency_bias, peirce, ets`. Where FAIRMODE defines them: `mqi, mqi_forecast` (pooled: the stations'
    90th percentile). These two groups come from the daily statistic where it has them.
    """
    by_lead: Table
    """`method, lead_hours, n, rmse, mb, mae, r, gain, coverage, interval_width`, all stations together."""
    by_hour: Table
    """The same by `hour` of the day, UTC. No rows for daily values."""
    reliability: Table
    """`method, bin_lower, bin_upper, n, probability` (mean forecast), `frequency` (observed).

    No rows for empty bins, and none at all without a threshold.
    """
    daily: Scores | None = None
    """The same for the daily statistic, where the replay has one."""


def score_replay(replay: Replay, *, celsius: float = 20, workers: Workers = SERIAL) -> Scores:
    """Score a replay. `celsius` is the reference temperature that turns ppb into FAIRMODE's µg/m³."""
    scores, _ = _score(replay, celsius, workers)
    if replay.daily is None:
        return scores
    daily, regulatory = _score(replay.daily, celsius, workers)
    return replace(
        scores,
        by_station=scores.by_station | {name: daily.by_station[name] for name in regulatory},
        reliability=daily.reliability if "brier" in regulatory else scores.reliability,
        daily=daily,
    )


def ranking(scores: Scores) -> Table:
    """The pooled rows of `by_station`, lowest RMSE first."""
    table = scores.by_station
    pooled = np.flatnonzero(table["pooled"])
    order = pooled[np.argsort(table["rmse"][pooled], kind="stable")]
    return {name: column[order] for name, column in table.items()}


def scored_rows(replay: Replay) -> Array:
    """(samples, stations) where there is an observation and a value from every method."""
    scored = np.isfinite(replay.observed)
    for forecast in replay.forecasts.values():
        scored &= np.isfinite(forecast.value)
    return scored


def _score(replay: Replay, celsius: float, workers: Workers) -> tuple[Scores, list[str]]:
    """The scores of one kind of value, and the names of the columns on exceedances and from FAIRMODE."""
    scored = scored_rows(replay)
    layout = replay.forecasts[replay.reference]
    date = layout.time.astype("datetime64[D]")
    groupings = {
        "day": np.unique(date, return_inverse=True)[1],
        "window": np.unique(replay.window, return_inverse=True)[1],
    }
    tallies = tally(replay.forecasts, replay.observed, scored, groupings, workers)
    counts = {name: _count_groups(scored, group) for name, group in groupings.items()}
    by_station = _station_tables(replay, tallies, counts)
    regulatory, reliability = _regulatory_tables(replay, tallies, scored, celsius)
    by_hour = _grouped_table(tallies, replay.reference, "hour", (layout.time - date) // HOUR)
    scores = Scores(
        by_station=_stack({method: table | regulatory[method] for method, table in by_station.items()}),
        by_lead=_grouped_table(tallies, replay.reference, "lead_hours", (layout.time - layout.issued) / HOUR),
        by_hour=by_hour if layout.step < DAY else {name: column[:0] for name, column in by_hour.items()},
        reliability=_stack(reliability),
    )
    return scores, list(regulatory[replay.reference])


def _count_groups(scored: Array, group: Array) -> Array:
    """(groups, stations) how many rows are scored."""
    total = np.zeros((group.max(initial=0) + 1, scored.shape[1]))
    for rows in row_slices(*scored.shape):
        sum_groups(scored[rows], group[rows], total)
    return total


def _station_tables(replay: Replay, tallies: dict[str, Tally], counts: dict[str, Array]) -> dict[str, Table]:
    ids = replay.forecasts[replay.reference].stations.ids
    station = np.array([POOLED, *(f"{name} (station)" if name == POOLED else name for name in ids)], object)
    sums = {method: with_pooled(each.by_station) for method, each in tallies.items()}
    squares = {method: each["error2"] for method, each in sums.items()}
    by_day = {method: _pooled_first(each.squared_error["day"]) for method, each in tallies.items()}
    intervals = gain_intervals(by_day, replay.reference, _pooled_first(counts["day"]))
    absent = np.full(len(station), np.nan)
    tables = {}
    for method, each in sums.items():
        main = main_scores(each)
        window_rmse = np.sqrt(ratio(tallies[method].squared_error["window"], counts["window"]))
        tables[method] = {
            "station": station,
            **main,
            **further_scores(each),
            "gain": gain(squares[method], squares[replay.reference]),
            "gain_lower": intervals[method][0],
            "gain_upper": intervals[method][1],
            "skill_raw": gain(squares[method], squares.get("raw", absent)),
            "skill_persistence": gain(squares[method], squares.get("persistence", absent)),
            **interval_scores(each),
            "rmse_station_mean": np.append(_mean(main["rmse"][1:]), absent[1:]),
            "rmse_window_mean": np.append(_mean(_mean(window_rmse)), absent[1:]),
            "r_station_median": np.append(_median(main["r"][1:]), absent[1:]),
            "pooled": np.arange(len(station)) == 0,
        }
    return tables


def _regulatory_tables(
    replay: Replay, tallies: dict[str, Tally], scored: Array, celsius: float
) -> tuple[dict[str, Table], dict[str, Table]]:
    """Each method's columns on exceedances and from FAIRMODE, where they apply, and its reliability."""
    layout = replay.forecasts[replay.reference]
    columns: dict[str, Table] = {method: {} for method in tallies}
    reliability = {method: reliability_table(np.zeros((3, 0))) for method in tallies}
    if layout.threshold is not None:
        for method, forecast in replay.forecasts.items():
            columns[method], reliability[method] = exceedance_scores(forecast, replay.observed, scored)
    uncertainty = measurement_uncertainty(layout, celsius)
    if uncertainty is not None:
        persistence = replay.forecasts["persistence"].value if "persistence" in replay.forecasts else None
        squares = {method: each.by_station["error2"] for method, each in tallies.items()}
        indicators = quality_indicators(squares, replay.observed, scored, persistence, uncertainty)
        columns = {method: table | indicators[method] for method, table in columns.items()}
    return columns, reliability


def _grouped_table(tallies: dict[str, Tally], reference: str, name: str, key: Array) -> Table:
    """The main scores for each value of the (samples,) `key` that has scored rows."""
    keys, group = np.unique(key, return_inverse=True)
    filled = np.bincount(group, tallies[reference].by_sample["n"]) > 0
    sums = {
        method: {term: np.bincount(group, values)[filled] for term, values in each.by_sample.items()}
        for method, each in tallies.items()
    }
    return _stack(
        {
            method: {
                name: keys[filled],
                **main_scores(each),
                "gain": gain(each["error2"], sums[reference]["error2"]),
                **interval_scores(each),
            }
            for method, each in sums.items()
        }
    )


def _stack(tables: dict[str, Table]) -> Table:
    """Join the methods' tables, with a first column that names the method."""
    first = next(iter(tables.values()))
    method = np.repeat(np.array(list(tables), object), [len(table["n"]) for table in tables.values()])
    return {"method": method} | {
        name: np.concatenate([table[name] for table in tables.values()]) for name in first
    }


def _pooled_first(values: Array) -> Array:
    return np.column_stack([values.sum(axis=1), values])


def _mean(values: Array) -> Array:
    """The mean of what exists along the last axis."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def _median(values: Array) -> float:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else np.nan
