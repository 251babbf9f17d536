"""Scores of values against observations, from sums that are gathered a few rows at a time."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from downscale.data.arrays import Array, row_slices
from downscale.data.bundle import bundle
from downscale.data.forecasts import Forecast
from downscale.parallel import Workers

type Sums = dict[str, Array]

_PIECE_VALUES = 120_000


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
        for each, piece in zip(tallies.values(), found, strict=True):
            for name, values in piece.by_station.items():
                each.by_station[name] += values
            for name, values in piece.by_sample.items():
                each.by_sample[name][rows] = values
            for grouping, group in groupings.items():
                sum_groups(piece.squares, group[rows], each.squared_error[grouping])
    return tallies


class _Piece:
    """Sums of (samples, stations) terms, which are zero in the rows that are not scored."""

    squares: Array
    """The squared errors themselves."""

    def __init__(self, by_station: Sums, by_sample: Sums) -> None:
        self.by_station, self.by_sample = by_station, by_sample

    def add(self, name: str, term: Array) -> None:
        """A term of the scores that hold for any grouping of the rows."""
        term = term.astype(float, copy=False)
        self.by_station[name] = np.ones(len(term)) @ term
        self.by_sample[name] = term @ np.ones(term.shape[1])


def _piece_sums(
    forecasts: list[Forecast], observed: Array, scored: Array, centres: Mapping[str, Array], rows: slice
) -> list[_Piece]:
    mask = scored[rows]
    weight, truth = mask.astype(float), np.where(mask, observed[rows], 0).astype(float, copy=False)
    centred = {prefix: centre * weight for prefix, centre in centres.items()}
    deviations = {prefix: np.abs(truth - centre) for prefix, centre in centred.items()}
    common = _Piece({f"{prefix}deviation": term.sum(axis=0) for prefix, term in deviations.items()}, {})
    for name, term in ("n", weight), ("observed", truth), ("observed2", truth * truth):
        common.add(name, term)
    pieces = []
    for forecast in forecasts:
        piece = _Piece(dict(common.by_station), dict(common.by_sample))
        value = np.where(mask, forecast.value[rows], 0).astype(float, copy=False)
        _add_errors(piece, value, truth)
        _add_intervals(piece, forecast.lower[rows], forecast.upper[rows], truth, mask)
        for prefix, deviation in deviations.items():
            reach = value - centred[prefix]
            np.abs(reach, out=reach)
            reach += deviation
            piece.by_station[f"{prefix}potential"] = np.vecdot(reach.T, reach.T)
        pieces.append(piece)
    return pieces


def _add_errors(piece: _Piece, value: Array, truth: Array) -> None:
    error = value - truth
    size, piece.squares = np.abs(error), error * error
    for name, term in ("error", error), ("absolute", size), ("error2", piece.squares):
        piece.add(name, term)
    piece.add("forecast2", value * value)

    half = value + truth
    half /= 2
    positive, nonzero = half > 0, (value != 0) | (truth != 0)
    scale = 1 / np.where(positive, half, np.inf)
    smaller = np.minimum(np.abs(value), np.abs(truth))
    piece.by_station |= {
        "fraction_n": _count(positive),
        "fraction": np.vecdot(error.T, scale.T),
        "absolute_fraction": np.vecdot(size.T, scale.T),
        "factor_n": _count(nonzero),
        "within_factor": _count(nonzero & (size <= smaller)),
    }


def _add_intervals(piece: _Piece, lower: Array, upper: Array, truth: Array, mask: Array) -> None:
    width = upper - lower
    bounded = mask & np.isfinite(width)
    piece.add("interval_n", bounded)
    piece.add("covered", bounded & (lower <= truth) & (truth <= upper))
    piece.add("width", np.where(bounded, width, 0))


def _count(mask: Array) -> Array:
    return mask.sum(axis=0, dtype=np.int32)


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
    product = (sums["observed2"] + sums["forecast2"] - sums["error2"]) / 2
    covariance = ratio(product, n) - mean_observed * mean_forecast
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
