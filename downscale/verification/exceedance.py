"""Scores of warnings and of exceedance probabilities."""

import numpy as np

from downscale.data.arrays import Array, row_slices
from downscale.data.forecasts import Forecast
from downscale.verification.continuous import Sums, ratio, with_pooled
from downscale.verification.daily import exceeds

BINS = 10


def exceedance_scores(forecast: Forecast, observed: Array, scored: Array) -> tuple[Sums, Sums]:
    """The scores of all stations together and then of each, and the table of reliability.

    A warning is a forecast above the threshold. Values are taken as they are, already at their rule's
    precision, so that the counts can be repeated from the files.
    """
    assert forecast.threshold is not None
    event = exceeds(observed, forecast.threshold, None, None) & scored
    warned = exceeds(forecast.value, forecast.threshold, None, None) & scored
    outcomes = {
        "hits": event & warned,
        "false_alarms": ~event & warned,
        "misses": event & ~warned,
        "correct_negatives": scored & ~(event | warned),
    }
    counts = with_pooled({name: outcome.sum(axis=0) for name, outcome in outcomes.items()})
    brier, reliability = _probability_scores(forecast.probability, event, scored)
    return {"brier": brier, **counts, **contingency_scores(**counts)}, reliability


def contingency_scores(hits: Array, false_alarms: Array, misses: Array, correct_negatives: Array) -> Sums:
    """The ratios of the four counts. `far` is the false alarm ratio and `pofd` the false alarm rate."""
    events, warnings = hits + misses, hits + false_alarms
    by_chance = ratio(events * 1.0 * warnings, events + false_alarms + correct_negatives)
    pod, pofd = ratio(hits, events), ratio(false_alarms, false_alarms + correct_negatives)
    return {
        "pod": pod,
        "far": ratio(false_alarms, warnings),
        "pofd": pofd,
        "csi": ratio(hits, events + false_alarms),
        "frequency_bias": ratio(warnings, events),
        "peirce": pod - pofd,
        "ets": ratio(hits - by_chance, events + false_alarms - by_chance),
    }


def _probability_scores(probability: Array | None, event: Array, scored: Array) -> tuple[Array, Sums]:
    by_station = np.zeros((2, event.shape[1]))
    by_bin = np.zeros((3, BINS))
    if probability is not None:
        for rows in row_slices(*event.shape):
            given = scored[rows] & np.isfinite(probability[rows])
            by_station += given.sum(axis=0), np.sum((probability[rows] - event[rows]) ** 2, 0, where=given)
            chance = probability[rows][given]
            bins = np.minimum((chance * BINS).astype(int), BINS - 1)
            by_bin += [np.bincount(bins, weights, BINS) for weights in (None, chance, event[rows][given])]
    sums = with_pooled({"n": by_station[0], "squares": by_station[1]})
    return ratio(sums["squares"], sums["n"]), reliability_table(by_bin)


def reliability_table(by_bin: Array) -> Sums:
    """The filled bins, from (3, bins) counts of forecasts, sums of probabilities and counts of events."""
    filled = np.flatnonzero(by_bin[0])
    count, chances, events = by_bin[:, filled]
    return {
        "bin_lower": filled / BINS,
        "bin_upper": (filled + 1) / BINS,
        "n": count.astype(np.int64),
        "probability": chances / count,
        "frequency": events / count,
    }
