"""`evaluate`: replay the past, and score the chosen methods beside the baselines."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter

import numpy as np
import pyarrow as pa

from downscale.data.clock import instant
from downscale.errors import InputError
from downscale.options import Options
from downscale.outputs.columns import Tabular
from downscale.outputs.tables import column_table, predictions_table
from downscale.parallel import Workers
from downscale.verification.scores import Scores, ranking
from downscale.workflows.fit import choose_methods, warn_of_shifted_cycle
from downscale.workflows.forecasting import warn_of_no_days
from downscale.workflows.issuing import warn_of_unused_delay
from downscale.workflows.outcome import Outcome, Summary, percent
from downscale.workflows.pairing import HISTORY, coverage_text, pair
from downscale.workflows.replay import Replayed, replay
from downscale.workflows.reporting import check_report_station, report_outcome
from downscale.workflows.schedule import check_schedule, ends_training
from downscale.workflows.sources import open_sources


def evaluate(options: Options, workers: Workers) -> Outcome:
    choices = choose_methods(options.method, options)
    if options.reference:
        choose_methods([options.reference], options)
    check_schedule(options)
    sources = open_sources(options, workers)
    check_report_station(sources, options)
    warn_of_unused_delay(sources, options)
    since = instant(options.since)
    end = None if ends_training(options) else instant(options.until)
    paired = pair(sources, options, workers, None if since is None else since - HISTORY, end)
    warn_of_shifted_cycle(paired.inputs, sources)
    replayed = replay(choices, paired, options, workers)
    if replayed is None or not np.isfinite(replayed.replay.observed).any():
        raise InputError(
            f"{coverage_text(sources)}. A replay needs observations that meet the model both before and "
            "after the split: give files that overlap, or another --split."
        )

    result = replayed.replay
    tables: dict[str, Callable[[], Tabular]] = {
        "scores": partial(_score_table, replayed, "by_station"),
        "scores_by_lead": partial(_score_table, replayed, "by_lead"),
        "scores_by_hour": partial(_score_table, replayed, "by_hour"),
        "predictions": partial(predictions_table, result),
    }
    if result.daily:
        warn_of_no_days(result.daily.forecasts[result.reference])
        tables["scores_daily"] = partial(_score_table, replayed, "daily.by_station")
        tables["predictions_daily"] = partial(predictions_table, result.daily)
    flags = [np.bitwise_or.reduce(result.forecasts[label].flags, axis=None) for label in result.chosen]
    outcome = Outcome(tables=tables, summaries=_summaries(replayed), flags=int(np.bitwise_or.reduce(flags)))
    return outcome if options.no_report else outcome | report_outcome(replayed, paired, options, workers)


def _score_table(replayed: Replayed, name: str) -> pa.Table:
    table = attrgetter(name)(replayed.score())
    basis = "perfect weather" if replayed.replay.perfect_weather else "forecast"
    return column_table(table | {"basis": np.full(len(table["method"]), basis, object)})


def _summaries(replayed: Replayed) -> Iterator[Summary]:
    result, scores = replayed.replay, replayed.score()
    forecast = result.forecasts[result.reference]
    subject = forecast.variable + f" in {forecast.units}" * bool(forecast.units)
    label = " Perfect weather: covariates were observed, not forecast." * result.perfect_weather
    yield _errors(f"{result.protocol}{label}\nError of {subject}", scores, result.reference)
    if result.daily and scores.daily:
        forecast = result.daily.forecasts[result.reference]
        yield _errors(f"Error of the daily {forecast.rule}", scores.daily, result.reference)
    if forecast.threshold is not None:
        ranked = ranking(scores)
        names = {
            "hits": "hits",
            "false_alarms": "false alarms",
            "misses": "misses",
            "csi": "CSI",
            "brier": "Brier",
        }
        columns = {"method": ranked["method"]} | {title: ranked[name] for name, title in names.items()}
        yield Summary(f"Exceedances of {forecast.threshold:g} {forecast.units}", columns)


def _errors(title: str, scores: Scores, reference: str) -> Summary:
    ranked = ranking(scores)
    limits = zip(percent(ranked["gain_lower"]), percent(ranked["gain_upper"]), strict=True)
    columns = {
        "method": ranked["method"],
        "RMSE": ranked["rmse"],
        "bias": ranked["mb"],
        "r": ranked["r"],
        f"gain over {reference}": percent(ranked["gain"]),
        "95% interval": np.array([f"{low} to {high}" if low != high else "" for low, high in limits]),
        "coverage": percent(ranked["coverage"], ".0%"),
    }
    return Summary(f"{title}, on {ranked['n'][0]:,.0f} rows", columns)
