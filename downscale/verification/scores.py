"""The scores of a replay, as tables."""

from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array

Table = dict[str, Array]
"""Columns of equal length. A score that is not defined is NaN."""

POOLED = "ALL"
"""The `station` of a row that pools all stations. A station of that name is listed as `ALL (station)`."""


@dataclass(frozen=True)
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
    daily: "Scores | None" = None
    """The same for the daily statistic, where the replay has one."""


def ranking(scores: Scores) -> Table:
    """The pooled rows of `by_station`, lowest RMSE first."""
    table = scores.by_station
    pooled = np.flatnonzero(table["pooled"])
    order = pooled[np.argsort(table["rmse"][pooled], kind="stable")]
    return {name: column[order] for name, column in table.items()}
