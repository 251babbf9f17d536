"""Replay the past: fit as if it were then, and forecast through the same code as `predict`."""

import logging
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from downscale.data.arrays import Array, transposed
from downscale.data.bundle import bundle
from downscale.data.clock import span
from downscale.data.forecasts import Replay
from downscale.methods.daily import observed_daily
from downscale.methods.forecaster import Forecaster
from downscale.methods.inputs import Inputs
from downscale.methods.table import Choice, choose
from downscale.options import Options
from downscale.parallel import Later, Workers
from downscale.verification.scores import Scores, score_replay
from downscale.workflows.fit import tuning
from downscale.workflows.forecasting import Labels
from downscale.workflows.joining import Joined
from downscale.workflows.pairing import Paired, add_counts
from downscale.workflows.periods import Timeline
from downscale.workflows.schedule import schedule
from downscale.workflows.settings import daily_request
from downscale.workflows.sources import celsius
from downscale.workflows.windows import Task, replay_windows

log = logging.getLogger(__name__)


@bundle
class Replayed:
    """A replay, with the first method's last fit for the report to show."""

    replay: Replay
    score: Later[Scores]
    dropped: dict[str, Array]
    forecaster: Forecaster
    training: Inputs


def baseline_names(options: Options) -> list[str]:
    return ["raw", "persistence", "kalman"] if options.grid else ["persistence"]


def replay(chosen: list[Choice], paired: Paired, options: Options, workers: Workers) -> Replayed | None:
    """Replay the `chosen` methods and the baselines. None if no window can be both fitted and issued."""
    reference = options.reference or baseline_names(options)[0]
    others = dict.fromkeys([reference, *baseline_names(options)])
    choices = chosen + [choose(label) for label in others if label not in {choice.label for choice in chosen}]
    plan = schedule(paired, options)
    timeline = Timeline.of(paired)
    observed, dropped = timeline.screened(paired.inputs.observed, causal=False)
    request = daily_request(options, paired, observed)
    labels = Labels(timeline.variable, timeline.units, paired.placement.stations, request)
    task = Task(
        timeline,
        timeline.for_forecasts(),
        choices,
        labels,
        tuning(options, workers),
        plan.horizon,
        options.no_recent,
    )
    results = replay_windows(task, plan.windows, workers)
    by_step, by_day, done = Joined(len(plan.windows)), Joined(len(plan.windows)), []
    for window, piece in zip(plan.windows, results, strict=True):
        if options.out and window is plan.windows[0]:  # a slow import, while this process only waits
            import_module("downscale.outputs.csv_file")
        if piece:
            by_step.add(piece.forecasts)
            if request.rule:
                by_day.add(piece.daily)
            done.append(piece.rows)
            last, forecaster = window, piece.forecaster
    if not done:
        return None
    if len(done) < len(plan.windows):
        log.warning(
            "%d windows have nothing to fit or to forecast, and are left out.", len(plan.windows) - len(done)
        )

    rows = np.concatenate(done)
    scored = observed[paired.inputs.time[rows]]
    if paired.inputs.local is not None:
        scored[np.isnan(paired.inputs.local[rows])] = np.nan
    names = [choice.label for choice in choices]
    forecasts = dict(zip(names, by_step.forecasts(), strict=True))
    reach = (
        (forecasts[reference].time - forecasts[reference].issued).max()
        + paired.inputs.step
        + paired.obs_delay
    )
    result = Replay(
        forecasts=forecasts,
        observed=transposed(scored).T,  # laid out like the forecasts
        window=by_step.window,
        reference=reference,
        chosen=tuple(choice.label for choice in chosen),
        protocol=plan.protocol + " No observation after the training period was used." * options.no_recent,
        perfect_weather=any(c.grid is None and span(c.lag) < reach for c in paired.sources.covariates),
    )
    if request.rule:
        forecasts = dict(zip(names, by_day.forecasts(), strict=True))
        dates = forecasts[reference].time
        days = observed_daily(
            observed, paired.inputs, dates, request.rule, request.ppb_per_unit, request.fixed_offset
        )
        daily = replace(result, forecasts=forecasts, observed=days, window=by_day.window)
        result = replace(result, daily=daily)
    training = timeline.training(last.since, last.until)
    assert training is not None
    score = Later(partial(score_replay, result, celsius=celsius(options), workers=workers))
    return Replayed(result, score, add_counts(paired.dropped, dropped), forecaster, training[0])
