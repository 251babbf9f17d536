"""Replay one trial through `downscale.evaluate`, and score the peers on the same rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import downscale
from benchmarks.skill.peers import Problem, analog, boosted
from benchmarks.skill.sets import DataSet, Trial
from downscale.options import gather
from downscale.parallel import SERIAL
from downscale.workflows.pairing import pair
from downscale.workflows.sources import open_sources

FEWEST_HOURS, FEWEST_DAYS = 240, 20
"""A station is scored if it has so many training values."""


def _evaluate(data: Path, dataset: DataSet, trial: Trial, **more: Any) -> Any:
    hour = {"issue_hour": trial.issue_hour} if trial.issue_hour else {}
    return downscale.evaluate(*dataset.files(data), split=trial.split, until=trial.until, **hour, **more)


def _overall(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores.station == "ALL"].set_index("method")


def errors(data: Path, dataset: DataSet, trial: Trial) -> dict[str, float]:
    """Each method's RMSE, averaged over stations, and the share of observations within auto's interval."""
    live, blind = (_evaluate(data, dataset, trial, no_recent=off) for off in (False, True))
    rows = pd.concat(
        [live.predictions, blind.predictions.query("method == 'auto'").assign(method="auto, no recent")]
    )
    table = rows.pivot(index=["time", "station"], columns="method", values="forecast")
    observed = live.predictions.query("method == 'auto'").set_index(["time", "station"]).observed

    grid, obs = dataset.files(data)
    options = gather("pair", {"grid": grid, "obs": obs})
    paired = pair(open_sources(options, SERIAL), options, SERIAL, None, None)
    problem = Problem.of(paired.inputs, trial.split, trial.issue_hour)
    step = problem.time.get_indexer(table.index.get_level_values("time"))
    station = pd.Index(paired.placement.stations.ids).get_indexer(table.index.get_level_values("station"))
    peers = {
        "analog": analog(problem),
        "boosted": boosted(problem, recent=False),
        "boosted + recent": boosted(problem, recent=True),
    }
    table = table.assign(**{name: np.maximum(values[step, station], 0) for name, values in peers.items()})

    trained = np.isfinite(problem.observed + problem.local)[: problem.split].sum(axis=0)
    scored = table[trained[station] >= (FEWEST_HOURS if problem.day > 1 else FEWEST_DAYS)]
    squares = scored.sub(observed.reindex(scored.index), axis=0).dropna() ** 2
    return dict(np.sqrt(squares.groupby("station").mean()).mean()) | {
        "coverage": _overall(live.scores).coverage["auto"],
        "coverage, no recent": _overall(blind.scores).coverage["auto"],
    }


def exceedances(data: Path, dataset: DataSet) -> pd.DataFrame:
    """Brier score and CSI at the 90th percentile of the observed daily statistic in the scored period."""
    first = _evaluate(data, dataset, dataset.main, method="raw", daily=dataset.daily)
    rows = first.predictions_daily if dataset.daily else first.predictions
    threshold = float(rows.query("method == 'raw'").observed.quantile(0.9))
    result = _evaluate(data, dataset, dataset.main, daily=dataset.daily, threshold=threshold)
    scores = _overall(result.scores_daily if dataset.daily else result.scores)
    return scores.loc[["raw", "persistence", "kalman", "auto"], ["brier", "csi"]].assign(threshold=threshold)
