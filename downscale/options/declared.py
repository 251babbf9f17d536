"""The table of options. A field's name, with dashes, is its flag and its config key."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from downscale.options import values
from downscale.options.values import Covariate, Threshold

DAILY_RULES = ("mda8-us", "mda8-eu", "mean", "max")

_TRAIN = ("run", "fit", "evaluate")
_FORECAST = (*_TRAIN, "predict")
_PAIR = (*_FORECAST, "pair")
_READ = (*_PAIR, "pca")
_EVALUATE = ("evaluate",)
_INSPECT = (*_READ, "inspect")


@dataclass(frozen=True)
class Declared:
    """How an option is given. One without a `metavar` is a switch; one without `parse` holds paths."""

    commands: tuple[str, ...]
    metavar: str
    parse: values.Parser | None
    help: str
    repeats: bool = False


def _option(
    commands: tuple[str, ...],
    metavar: str,
    parse: values.Parser | None,
    help: str,
    *,
    repeats: bool = False,
    default: object = None,
) -> Any:
    declared = Declared(commands, metavar, parse, help, repeats)
    return field(default=() if repeats else default, metadata={"declared": declared})


def _switch(commands: tuple[str, ...], help: str) -> Any:
    return _option(commands, "", values.yes_or_no, help, default=False)


_STAMP = values.choice("start", "end")
_RULE = values.choice(*DAILY_RULES)


@dataclass(frozen=True)
class Options:
    """Parsed options; None where one was left out. Inputs are paths, or objects from the Python API."""

    grid: tuple[Any, ...] = _option(_READ, "GRID...", None, "NetCDF files or quoted globs.", repeats=True)
    obs: tuple[Any, ...] = _option(
        _READ, "FILE", None, "Observations: CSV, Parquet or xlsx; a quoted glob. Repeats.", repeats=True
    )
    model: Any = _option(("predict",), "FILE", None, "The model.nc that fit or run wrote.")
    out: Path | None = _option(
        _READ, "PATH", None, "The output folder; for predict a .csv or .nc file, for pair a .csv file."
    )
    variable: str | None = _option(
        _READ, "NAME", values.text, "The pollutant or grid variable. Default: the one that both inputs have."
    )
    method: tuple[str, ...] = _option(
        _TRAIN,
        "NAME[:KEY=VALUE,...]",
        values.text,
        "auto (default), raw, linear, persistence, kalman, mlr, pcr, pfc, pls, spls, continuum, ridge, "
        "lasso or power. Keys that are left out are tuned. Repeats in evaluate.",
        repeats=True,
    )
    cv: str = _option(
        _TRAIN,
        "blocked|loo",
        values.choice("blocked", "loo"),
        "Tune on contiguous blocks (default) or by leave-one-out.",
        default="blocked",
    )
    since: datetime | None = _option((*_TRAIN, "pair", "pca"), "TIME", values.moment, "Train from this time.")
    until: datetime | None = _option(
        (*_TRAIN, "pair", "pca"),
        "TIME",
        values.moment_or_now,
        "Train on what lies before this time. In evaluate, the replay ends here if that is after the split.",
    )
    issued: datetime | None = _option(
        ("run", "predict"),
        "TIME|now",
        values.moment_or_now,
        "When the forecast is issued. Default: with the newest run, else where the observations end.",
    )
    horizon: timedelta | None = _option(
        ("run", "predict", "evaluate"),
        "DURATION",
        values.positive_duration,
        "How far ahead to forecast. Default: as far as the grid reaches; 24h when evaluate replays a "
        "plain time series.",
    )
    issue_delay: timedelta | None = _option(
        _FORECAST, "DURATION", values.duration, "How long after its reference time a run is issued."
    )
    obs_delay: timedelta | None = _option(
        _FORECAST, "DURATION", values.duration, "How late observations arrive."
    )
    max_age: timedelta | None = _option(
        ("run", "predict"), "DURATION", values.positive_duration, "Exit 1 if the newest run is older."
    )
    split: datetime | None = _option(
        _EVALUATE, "TIME", values.moment, "Fit before this time. Default: after two thirds of the days."
    )
    window: timedelta | str | None = _option(
        _EVALUATE, "DURATION|all", values.window, "Refit on a moving window of this length; all grows."
    )
    step: timedelta | None = _option(
        _EVALUATE, "DURATION", values.positive_duration, "How far the window moves. Default: 1d."
    )
    windows: int | None = _option(_EVALUATE, "N", values.whole(1, 100_000), "At most this many windows.")
    issue_hour: int | None = _option(
        _EVALUATE, "HOUR", values.whole(0, 23), "When a plain time series is issued, UTC. Default: 0."
    )
    no_recent: bool = _switch(_EVALUATE, "Give forecasts no observation from after the training period.")
    reference: str | None = _option(
        _EVALUATE, "METHOD", values.text, "Measure gains against this method. Default: raw."
    )
    components: int | float | str | None = _option(
        ("pca",),
        "N|RULE",
        values.component_rule,
        "Keep a number of components, kaiser, scree or a share of the variance such as 0.9. Default: all.",
    )
    standardize: bool | None = _option(
        ("pca",),
        "yes|no",
        values.yes_or_no,
        "Analyse correlations, not covariances. Default: no for a grid, yes for a table.",
    )
    radius: float | None = _option(
        _TRAIN, "KM", values.number(0, 20_100, "km"), "Each station sees only the cells within this distance."
    )
    covariate: tuple[Covariate, ...] = _option(
        (*_TRAIN, "pca"),
        "NAME[@DURATION]",
        values.covariate,
        "Another grid variable or observation column as a predictor; a glob. Repeats.",
        repeats=True,
    )
    lag: tuple[timedelta, ...] = _option(
        (*_TRAIN, "pca"),
        "DURATION",
        values.positive_duration,
        "The station's own earlier value as a predictor. Repeats.",
        repeats=True,
    )
    daily: str | None = _option(
        _FORECAST, "RULE", _RULE, "Also give daily statistics: mda8-us, mda8-eu, mean or max."
    )
    threshold: Threshold | None = _option(
        _FORECAST, "VALUE", values.threshold, "Give the chance of exceeding this level, such as 120 or 70ppb."
    )
    day_offset: float | None = _option(
        _PAIR,
        "HOURS",
        values.number(-12, 14, "h"),
        "Hours from UTC to local standard time. Default: the station's own, else longitude / 15.",
    )
    stations: Any = _option(_READ, "FILE", None, "A table of station IDs and coordinates.")
    only: tuple[Any, ...] = _option(
        _READ, "ID|FILE", values.text, "Just these stations: IDs, or a file with one a line.", repeats=True
    )
    obs_column: str | None = _option(_READ, "NAME", values.text, "The value column, where it can't be told.")
    obs_statistic: str | None = _option(
        _PAIR, "RULE", _RULE, "What daily values are, so that hourly ones are reduced alike. Default: mean."
    )
    units: str | None = _option(
        _READ, "UNITS", values.text, "Units of the output. Default: the observations'."
    )
    obs_units: str | None = _option(_READ, "UNITS", values.text, "Units of observations that don't say.")
    grid_units: str | None = _option(_READ, "UNITS", values.text, "Units of a grid that doesn't say.")
    reference_temperature: float | None = _option(
        (*_TRAIN, "pair", "pca"),
        "CELSIUS",
        values.number(-50, 60, "c"),
        "For converting between ppb and ug/m3. Default: 20.",
    )
    timezone: str | None = _option(
        _INSPECT,
        "ZONE",
        values.text,
        "Zone of observations that don't say: Europe/Rome, +01:00. Default: UTC.",
    )
    obs_stamp: str | None = _option(
        _INSPECT,
        "start|end",
        _STAMP,
        "What an observation's time marks, if the file doesn't say. Default: start.",
    )
    date_order: str | None = _option(
        _INSPECT,
        "dmy|mdy",
        values.choice("dmy", "mdy"),
        "How to read 01/02/2024, where the file doesn't show.",
    )
    grid_stamp: str | None = _option(
        _INSPECT, "start|end", _STAMP, "What a grid's time marks, if the file doesn't say."
    )
    runs: bool | None = _option(
        _READ,
        "yes|no",
        values.yes_or_no,
        "Whether each file is a forecast run. Default: yes if they carry reference times or overlap.",
    )
    no_report: bool = _switch(("run", "evaluate"), "Skip report.html.")
    report_station: str | None = _option(
        ("run", "evaluate"), "ID", values.text, "The station that the report opens on."
    )
    jobs: int | None = _option(_READ, "N", values.whole(1, 4096), "Cores to use. Default: those of the job.")
    scheduler: str | None = _option(_READ, "ADDRESS", values.text, "Work on this Dask cluster.")
    overwrite: bool = _switch(_READ, "Replace existing output.")
    strict: bool = _switch(_FORECAST, "Exit 3 if any fallback was used.")
    verbose: bool = _switch(_READ, "Say what is being done.")
    quiet: bool = _switch(_READ, "Print nothing but errors.")


DECLARED: dict[str, Declared] = {option.name: option.metadata["declared"] for option in fields(Options)}
