"""What the lead regression believes before it sees data. A season holds too little weather to learn it."""

from itertools import product
from math import prod

import numpy as np

from downscale.data.arrays import Array

_NIGHT_AND_DAY = (-0.6, 1.4)
"""Heights of the sun, as `Cycles.sun` gives them."""


def bias_filter(names: list[str], leads: range, day: int) -> Array:
    """The coefficients that the fit shrinks towards: a lasting error stays, and a new one fades."""
    days = (leads[0] + leads[-1]) / 2 / day
    if day == 1:
        weights = {"error_month": 0.5, "error_3_days": 0.25, "error_latest": 0.25 * 0.5**days}
    else:
        weights = {"error_this_hour_month": 0.4, "error_month": 0.2, "error_3_days": 0.2}
        weights |= {"error_day": 0.2 * 0.5**days, "surprise": 0.7 * 0.5 ** (6 * days)}
    return np.array([weights.get(name, 0.0) for name in names])


def stiffness(name: str) -> float:
    """A term's share of the penalty. A record holds few separate months, so slow terms overfit first."""
    if "*" in name:
        return 2.0
    if name.startswith("error"):
        return 0.3
    return 5.0 if name.endswith("month") else 1.0


def lasting_shifts(names: list[str]) -> Array:
    """Mean cross-products, response last, of imagined cases in which all stations have shifted for good.

    If the error has long been one unit higher, so is the correction; if the site value has, with no
    change in the error, it is not. Hence a new season or a new release of the model leaves no bias.
    """
    cases = []
    for sun, sun_at_issue, series in product(_NIGHT_AND_DAY, _NIGHT_AND_DAY, ("error", "site")):
        levels = {name: 1.0 for name in names if series in name.split("_") and name != "site_anomaly"}
        factors = levels | {"sun": sun, "sun_at_issue": sun_at_issue}
        terms = [prod(factors.get(factor, 0.0) for factor in name.split("*")) for name in names]
        cases.append([*terms, float(series == "error")])
    rows = np.array(cases)
    return rows.T @ rows / len(rows)
