"""The options that a model carries from its fit to its forecasts, the daily statistic among them."""

import glob
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.units import conversion_factor, parse_units
from downscale.errors import InputError, OptionError
from downscale.options import DECLARED, Options
from downscale.options.values import Covariate, duration, duration_text
from downscale.workflows.matching_units import unit_option
from downscale.workflows.pairing import Paired
from downscale.workflows.sources import celsius

_DEFAULTS_FOR_PREDICT = (
    "variable",
    "issue_delay",
    "obs_delay",
    "daily",
    "threshold",
    "day_offset",
    "obs_statistic",
    "obs_column",
    "timezone",
    "obs_stamp",
    "date_order",
    "grid_stamp",
    "runs",
    "radius",
    "reference_temperature",
)
_PLAUSIBLE = 30
"""A bare threshold is refused this many times above the highest observation, or below the mean."""


@dataclass(frozen=True)
class DailyRequest:
    """What `--daily` and `--threshold` ask for, in the units of the fit."""

    rule: str | None
    threshold: float | None
    ppb_per_unit: float | None
    """Set for ozone, whose US statistic is cut to whole ppb."""
    fixed_offset: bool


def daily_request(
    options: Options, paired: Paired, observed: Array, output: str | None = None
) -> DailyRequest:
    """Check the request against the data. `observed` is any sample of what stations measure."""
    variable, units = paired.sources.variable, paired.units.output
    if options.daily and paired.inputs.step == DAY and paired.statistic not in (None, options.daily):
        raise OptionError(
            f"--daily {options.daily}: the data are daily values already, by the rule {paired.statistic}."
        )
    ozone = variable == "o3" and parse_units(units) is not None
    ppb_per_unit = conversion_factor(units, "ppb", variable, celsius(options)) if ozone else None
    level = None
    if options.threshold:
        value, named = options.threshold
        given = unit_option(named, "--threshold") or output or units
        level = value * conversion_factor(given, units, variable, celsius(options))
        level = float(f"{level:.12g}")  # 70 ppb is 0.07 ppm, not a hair less
        measured = observed[np.isfinite(observed)]
        if (
            not named
            and len(measured)
            and not measured.mean() / _PLAUSIBLE <= level <= measured.max() * _PLAUSIBLE
        ):
            raise InputError(
                f"--threshold {value:g} is taken as {given or 'the units of the data'}, but the observations "
                f"reach {measured.max():.3g} {units}. Write it with its unit, such as 70ppb."
            )
    rule = options.daily
    if rule is None and level is not None and paired.inputs.step == DAY:
        rule = paired.statistic or "mean"
    return DailyRequest(rule, level, ppb_per_unit, options.day_offset is not None)


def model_settings(options: Options, paired: Paired, request: DailyRequest) -> dict[str, Any]:
    """What the model file records of how it was made."""
    sources, grid = paired.sources, paired.sources.grid
    settings: dict[str, Any] = {name: getattr(options, name) for name in _DEFAULTS_FOR_PREDICT}
    settings |= {
        "threshold": request.threshold
        and f"{request.threshold!r} {parse_units(paired.units.output) or ''}".strip(),
        "obs_statistic": paired.statistic,
        "reference_temperature": celsius(options),
        "cv": options.cv,
        "run_hours": None
        if grid is None or grid.reference is None
        else float((grid.time - grid.reference).max() / HOUR),
        "obs_units": paired.units.observations,
        "grid_units": paired.units.grid,
        "only": bool(options.only),
        "left_out": paired.placement.left_out,
        "lags": [duration_text(lag) for lag in sources.lags],
        "covariates": [
            {
                "name": source.name,
                "lag": duration_text(source.lag),
                "source": "grid" if source.grid else "observations",
                "units": source.grid.units if source.grid else None,
            }
            for source in sources.covariates
        ],
    }
    return {
        name: duration_text(value) if isinstance(value, timedelta) else value
        for name, value in settings.items()
        if value is not None
    }


def inherit(options: Options, settings: dict[str, Any]) -> Options:
    """The options of a forecast: those given, then those of the model's fit."""
    changes: dict[str, Any] = {
        "lag": tuple(map(duration, settings["lags"])),
        "covariate": tuple(
            Covariate(glob.escape(c["name"]), duration(c["lag"])) for c in settings["covariates"]
        ),
    }
    for name in _DEFAULTS_FOR_PREDICT:
        parse = DECLARED[name].parse
        if parse and name in settings and getattr(options, name) is None:
            changes[name] = parse(settings[name])
    return replace(options, **changes)
