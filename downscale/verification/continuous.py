"""Scores of values against observations, from sums that are gathered a few rows at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from downscale.data.arrays import Array, row_slices
from downscale.data.bundle import bundle
from downscale.data.forecasts import Forecast
from downscale.parallel import Workers

Sums = dict[str, Array]

_PIECE_VALUES = 60_000


@bundle
class Tally:
    """One forecast's sums over the scored rows."""

    by_station: Sums
    by_sample: Sums
    squared_error: dict[str, Array]
    """(groups, stations) for each grouping of the samples."""


def ratio(numerator: Array, denominator: Array | float) -> Array:
    """Divide, giving NaN for a zero denominator."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def sum_groups(values: Array, group: Array, total: Array) -> Array:
    """Add each row of `values` to the row `group` of `total`, and return that."""
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    np.add.at(total, group[starts], np.add.reduceat(values, starts, dtype=total.dtype))
    return total


def tally(
    forecasts: Mapping[str, Forecast],
    observed: Array,
    scored: Array,
    groupings: Mapping[str, Array],
    workers: Workers,
) -> dict[str, Tally]:
    """Each forecast's sums of every term where `scored`. Each grouping numbers the samples' groups from 0."""
    samples, stations = observed.shape
    count, total = scored.sum(axis=0), observed.sum(axis=0, where=scored, dtype=float)
    centres = {"": total / np.maximum(count, 1), "pooled_": total.sum() / max(count.sum(), 1)}
    tallies = {
        method: Tally(
            defaultdict(lambda: np.zeros(stations)),
            defaultdict(lambda: np.zeros(samples)),
            {name: np.zeros((group.max(initial=0) + 1, stations)) for name, group in groupings.items()},
        )
        for method in forecasts
    }
    pieces = list(row_slices(samples, stations, values=_PIECE_VALUES))
    piece_sums = partial(_piece_sums, list(forecasts.values()), observed, scored, centres)
    for rows, found in zip(pieces, workers.local.map(piece_sums, pieces), strict=True):
        for each, (sums, squares) in zip(tallies.values(), found, strict=True):
            for name, (by_station, by_sample) in sums.items():
                each.by_station[name] += by_station
                each.by_sample[name][rows] = by_sample
            for grouping, group in groupings.items():
                sum_groups(squares, group[rows], each.squared_error[grouping])
    return tallies


def _piece_sums(
    forecasts: list[Forecast], observed: Array, scored: Array, centres: Mapping[str, Array], rows: slice
) -> list[tuple[dict[str, tuple[Array, Array]], Array]]:
    """For each forecast, every term's sums by station and by sample, and its squared errors."""
    mask = scored[rows]
    down, across = (np.ones(size) for size in mask.shape)

    def summed(terms: Iterable[tuple[str, Array]]) -> dict[str, tuple[Array, Array]]:
        floats = ((name, term.astype(float, copy=False)) for name, term in terms)
        return {name: (down @ term, term @ across) for name, term in floats}

    weight, truth = mask.astype(float), np.where(mask, observed[rows], 0).astype(float, copy=False)
    centred = {prefix: centre * weight for prefix, centre in centres.items()}
    deviations = {prefix: np.abs(truth - centre) for prefix, centre in centred.items()}
    common = summed([("n", weight), ("observed", truth), ("observed2", truth * truth)])
    common |= summed((f"{prefix}deviation", term) for prefix, term in deviations.items())
    results = []
    for forecast in forecasts:
        value = np.where(mask, forecast.value[rows], 0).astype(float, copy=False)
        sums = common | summed(_error_terms(value, truth))
        sums |= summed(_interval_terms(forecast.lower[rows], forecast.upper[rows], observed[rows], mask))
        sums |= summed(
            (f"{prefix}potential", (np.abs(value - centred[prefix]) + deviation) ** 2)
            for prefix, deviation in deviations.items()
        )
        results.append((sums, (value - truth) ** 2))
    return results


def _error_terms(value: Array, truth: Array) -> Iterator[tuple[str, Array]]:
    """Both are zero in the rows that are not scored, and so is each term."""
    error = value - truth
    yield "error", error
    yield "error2", error * error
    yield "absolute", np.abs(error)
    yield "forecast2", value * value
    yield "product", truth * value

    both = value + truth
    positive = both > 0
    fraction = 2 * error / np.where(positive, both, np.inf)
    yield "fraction_n", positive
    yield "fraction", fraction
    yield "absolute_fraction", np.abs(fraction)
    nonzero = (value != 0) | (truth != 0)
    yield "factor_n", nonzero
    yield "within_factor", nonzero & ((2 * value - truth) * (2 * truth - value) >= 0)


def _interval_terms(lower: Array, upper: Array, observed: Array, mask: Array) -> Iterator[tuple[str, Array]]:
    width = upper - lower
    bounded = mask & np.isfinite(width)
    yield "interval_n", bounded
    yield "covered", bounded & (lower <= observed) & (observed <= upper)
    yield "width", np.where(bounded, width, 0)


def with_pooled(by_station: Sums) -> Sums:
    """Put the sum over all stations before the stations' own."""
    return {
        name: np.concatenate([[by_station.get(f"pooled_{name}", values).sum()], values])
        for name, values in by_station.items()
    }


def main_scores(sums: Sums) -> Sums:
    """The scores that hold for any grouping of the rows."""
    n = sums["n"]
    mean_observed, mean_forecast, sd_observed, sd_forecast = _moments(sums)
    covariance = ratio(sums["product"], n) - mean_observed * mean_forecast
    return {
        "n": n.astype(np.int64),
        "rmse": np.sqrt(ratio(sums["error2"], n)),
        "mb": ratio(sums["error"], n),
        "mae": ratio(sums["absolute"], n),
        "r": np.clip(ratio(covariance, sd_observed * sd_forecast), -1, 1),
    }


def further_scores(sums: Sums) -> Sums:
    """The other scores of a station, or of all together."""
    mean_observed, mean_forecast, sd_observed, sd_forecast = _moments(sums)
    absolute = sums["absolute"]
    deviation = np.where(sd_observed > 0, sums["deviation"], 0)
    error_variance = ratio(sums["error2"], sums["n"]) - ratio(sums["error"], sums["n"]) ** 2
    return {
        "nmb": ratio(sums["error"], sums["observed"]),
        "nme": ratio(absolute, sums["observed"]),
        "mfb": ratio(sums["fraction"], sums["fraction_n"]),
        "mfe": ratio(sums["absolute_fraction"], sums["fraction_n"]),
        "fac2": ratio(sums["within_factor"], sums["factor_n"]),
        "coe": 1 - ratio(absolute, deviation),
        "ioa_original": 1 - ratio(sums["error2"], np.where(absolute + deviation > 0, sums["potential"], 0)),
        "ioa_refined": np.where(
            absolute <= 2 * deviation, 1 - ratio(absolute, 2 * deviation), ratio(2 * deviation, absolute) - 1
        ),
        "mean_observed": mean_observed,
        "mean_forecast": mean_forecast,
        "sd_observed": sd_observed,
        "sd_forecast": sd_forecast,
        "sd_ratio": ratio(sd_forecast, sd_observed),
        "rmse_centred": np.sqrt(np.maximum(error_variance, 0)),
    }


def interval_scores(sums: Sums) -> Sums:
    """How often the interval held the observation, ends included, and its mean width."""
    return {
        "coverage": ratio(sums["covered"], sums["interval_n"]),
        "interval_width": ratio(sums["width"], sums["interval_n"]),
    }


def gain(squared_error: Array, reference: Array) -> Array:
    """1 - RMSE / the reference's RMSE, from sums of squares over the same rows."""
    return 1 - np.sqrt(ratio(squared_error, reference))


def _moments(sums: Sums) -> tuple[Array, Array, Array, Array]:
    """The means of observations and forecasts, then their population standard deviations."""
    observed = ratio(sums["observed"], sums["n"])
    forecast = observed + ratio(sums["error"], sums["n"])
    return (
        observed,
        forecast,
        _standard_deviation(ratio(sums["observed2"], sums["n"]), observed),
        _standard_deviation(ratio(sums["forecast2"], sums["n"]), forecast),
    )


def _standard_deviation(mean_square: Array, mean: Array) -> Array:
    """Exactly zero for a constant series, whose variance is left as round-off."""
    variance = mean_square - mean**2
    return np.sqrt(np.where(variance <= 1e-12 * mean_square, 0, variance))
