"""FAIRMODE's modelling quality indicators, with the parameters of its guidance 3.3 (2022)."""

from typing import NamedTuple

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array, row_slices
from downscale.data.forecasts import Forecast
from downscale.data.species import pollutant
from downscale.data.units import conversion_factor
from downscale.errors import InputError
from downscale.verification.continuous import Sums, ratio

_BETA = 2
_LEAST_COVERAGE = 0.75


class Uncertainty(NamedTuple):
    """The uncertainty of a measurement, as a function of its value."""

    relative: float
    reference: float
    fixed_share: float

    def __call__(self, values: Array) -> Array:
        share = self.fixed_share
        return self.relative * np.sqrt((1 - share**2) * values**2 + (share * self.reference) ** 2)


# By pollutant and statistic; reference values are in µg/m³.
_UNCERTAINTIES = {
    ("no2", "hourly"): Uncertainty(0.24, 200, 0.20),
    ("o3", "mda8"): Uncertainty(0.18, 120, 0.79),
    ("pm10", "mean"): Uncertainty(0.28, 50, 0.25),
    ("pm25", "mean"): Uncertainty(0.36, 25, 0.50),
}


def measurement_uncertainty(forecast: Forecast, celsius: float) -> Uncertainty | None:
    """The uncertainty in the forecast's own units; None where FAIRMODE gives none or units are unknown."""
    unnamed = "hourly" if forecast.step == HOUR else "mean" if forecast.step == DAY else ""
    statistic = (forecast.rule or unnamed).partition("-")[0]
    uncertainty = _UNCERTAINTIES.get((pollutant(forecast.variable) or "", statistic))
    if uncertainty is None:
        return None
    try:
        factor = conversion_factor("ug m-3", forecast.units, forecast.variable, celsius)
    except InputError:
        return None
    return uncertainty._replace(reference=uncertainty.reference * factor)


def quality_indicators(
    squared_error: dict[str, Array],
    observed: Array,
    scored: Array,
    persistence: Array | None,
    uncertainty: Uncertainty,
) -> dict[str, Sums]:
    """Each method's `mqi` and `mqi_forecast`: the 90th percentile of the stations, then each station's.

    `squared_error` holds each method's (stations,) sums. A station needs 75% of the samples to be scored.
    """
    allowed = np.zeros((2, observed.shape[1]))
    for rows in row_slices(*observed.shape):
        truth = observed[rows].astype(float)
        allowed[0] += np.sum((_BETA * uncertainty(truth)) ** 2, axis=0, where=scored[rows])
        if persistence is not None:
            miss = np.abs(persistence[rows] - truth) + uncertainty(persistence[rows].astype(float))
            allowed[1] += np.sum(miss**2, axis=0, where=scored[rows])
    allowed[:, scored.sum(axis=0) < _LEAST_COVERAGE * scored.any(axis=1).sum()] = 0
    return {
        method: {
            name: np.concatenate([[ninetieth_percentile(values)], values])
            for name, values in zip(("mqi", "mqi_forecast"), np.sqrt(ratio(sums, allowed)), strict=True)
        }
        for method, sums in squared_error.items()
    }


def ninetieth_percentile(values: Array) -> float:
    """FAIRMODE's percentile, at rank 0.9 N among the N values that exist."""
    values = values[np.isfinite(values)]
    return float(np.quantile(values, 0.9, method="interpolated_inverted_cdf")) if len(values) else np.nan
