"""Open what the options name: the grid, the observations and the covariates among them."""

import logging
from dataclasses import dataclass, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from downscale.data.bundle import bundle
from downscale.data.grid import Grid
from downscale.data.observations import Observations
from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.errors import InputError, OptionError, describe, listing, suggest
from downscale.options import Options
from downscale.options.values import Covariate, duration_text
from downscale.parallel import Workers
from downscale.readers.grids import GridFiles, open_grids
from downscale.readers.observations import read_observations
from downscale.readers.text import read_text
from downscale.workflows.placing import Placement, at_stations, place_all

log = logging.getLogger(__name__)

DEFAULT_CELSIUS = 20.0


@dataclass(frozen=True)
class CovariateSource:
    """One predictor: a variable of the grid or, where `grid` is None, a column of the observations."""

    name: str
    lag: timedelta
    grid: Grid | None

    @property
    def label(self) -> str:
        return f"{self.name}@{duration_text(self.lag)}" if self.lag else self.name


@bundle
class Sources:
    """The inputs of one job. The grid's values have not been read yet."""

    grid: Grid | None
    placement: Placement
    observations: Observations
    """Those of the placed stations, in their order."""
    covariates: tuple[CovariateSource, ...]
    lags: tuple[timedelta, ...]
    step: np.timedelta64 | None = None
    """The step to pair on, where a model has fixed it."""

    @property
    def variable(self) -> str:
        return self.grid.variable if self.grid else self.observations.variable

    @property
    def files(self) -> tuple[str, ...]:
        return (*(self.grid.files if self.grid else ()), *self.observations.files)


def celsius(options: Options) -> float:
    return DEFAULT_CELSIUS if options.reference_temperature is None else options.reference_temperature


def open_sources(options: Options, workers: Workers) -> Sources:
    """The inputs of a job that needs observations."""
    if not options.obs:
        raise OptionError("No observations were given. Name them with --obs FILE.")
    if not options.grid and not options.covariate and not options.lag:
        raise OptionError(
            "No grid was given. Name its NetCDF files, or predictors with --covariate or --lag."
        )
    files = open_grid_files(options, workers)
    grid = None
    if files and (options.variable or len(files.pollutants) < 2):
        grid = select_grid(files, options.variable, options)
        if not files.pollutants:
            options = replace(options, variable=options.variable or grid.variable)
    observations = load_observations(options, files, grid, workers)
    if files and grid is None:
        shared = observations.variable if observations.variable in files.pollutants else None
        grid = select_grid(files, shared, options)
    return with_predictors(options, files, grid, observations, place_all(observations, grid, options))


def open_grid_files(options: Options, workers: Workers) -> GridFiles | None:
    if not options.grid:
        return None
    return open_grids(options.grid, runs=options.runs, stamp=options.grid_stamp, workers=workers)


def select_grid(files: GridFiles, variable: str | None, options: Options) -> Grid:
    """The variable that is named, else the only pollutant, else the only concentration or variable."""
    if variable is None:
        concentrations = [name for name, units in files.variables.items() if parse_units(units)]
        names = list(files.pollutants or concentrations or files.variables)
        if not files.pollutants and len(names) > 1:
            raise files.no_pollutant()
        if len(names) > 1:
            raise InputError(
                f"{describe(options.grid)}: found {listing(names, 20)}. Choose one with --variable NAME."
            )
        variable = names[0]
    return files.select(variable, units=options.grid_units, celsius=celsius(options))


def load_observations(
    options: Options,
    files: GridFiles | None,
    grid: Grid | None,
    workers: Workers,
    *,
    allow_empty: bool = False,
) -> Observations:
    variable = options.variable
    if grid and variable and pollutant(grid.variable):
        variable = grid.variable
    return read_observations(
        options.obs,
        variable=variable,
        offered=list(files.pollutants) if files else (),
        column=options.obs_column,
        covariates=[covariate.pattern for covariate in options.covariate],
        stations=options.stations,
        only=wanted_stations(options),
        timezone=options.timezone,
        stamp=options.obs_stamp,
        date_order=options.date_order,
        units=options.obs_units,
        statistic=options.obs_statistic,
        celsius=celsius(options),
        step_hint=grid.step if grid else None,
        allow_empty=allow_empty,
        workers=workers,
    )


def wanted_stations(options: Options) -> list[str] | None:
    """The IDs of `--only`. A file lists one a line, in its first column; `#` starts a comment line."""
    if not options.only:
        return None
    wanted = []
    for item in options.only:
        if not isinstance(item, Path):
            wanted.append(item)
            continue
        lines = (line.strip() for line in read_text(item).splitlines())
        cells = (line.replace(";", ",").replace("\t", ",").split(",")[0] for line in lines)
        listed = [cell.strip().strip('"') for cell in cells if cell.strip() and not cell.startswith("#")]
        if not listed:
            raise InputError(f"{item}: lists no station. Write one ID a line.")
        wanted += listed
    return wanted


def with_predictors(
    options: Options,
    files: GridFiles | None,
    grid: Grid | None,
    observations: Observations,
    placement: Placement,
) -> Sources:
    """Find each `--covariate`. A grid variable wins over a column of the same name: it is a true forecast."""
    response = grid.variable if grid else observations.variable
    in_grid = [name for name in (files.variables if files else ()) if not same_variable(name, response)]
    found: dict[tuple[str, timedelta], CovariateSource] = {}
    lags = set(options.lag)
    for covariate in options.covariate:
        if same_variable(covariate.pattern, response) or same_variable(
            covariate.pattern, options.obs_column or ""
        ):
            if not covariate.lag:
                raise OptionError(
                    f"--covariate {covariate.pattern}: that is what is being forecast. Use --lag 1d for "
                    "its earlier value."
                )
            lags.add(covariate.lag)
            continue
        variables, columns = _matches(covariate, in_grid), _matches(covariate, list(observations.covariates))
        if not variables and not columns:
            raise InputError(
                f"{describe((*options.grid, *options.obs))}: no variable or numeric column matches the "
                f"covariate '{covariate.pattern}'. "
                + (suggest(covariate.pattern, in_grid) if in_grid else "`downscale inspect` lists them.")
            )
        for name in variables:
            assert files is not None
            source = CovariateSource(name, covariate.lag, files.select(name, concentration=False))
            found.setdefault((name.lower(), covariate.lag), source)
        for name in columns:
            found.setdefault((name.lower(), covariate.lag), CovariateSource(name, covariate.lag, None))
    return Sources(
        grid, placement, at_stations(observations, placement), tuple(found.values()), tuple(sorted(lags))
    )


def _matches(covariate: Covariate, names: list[str]) -> list[str]:
    if covariate.pattern in names:
        return [covariate.pattern]
    matched = [name for name in names if fnmatchcase(name.lower(), covariate.pattern.lower())]
    return matched or [name for name in names if same_variable(name, covariate.pattern)]


def same_variable(name: str, other: str) -> bool:
    """Whether two names mean one pollutant, or differ only in case."""
    return (pollutant(name) or name.lower()) == (pollutant(other) or other.lower())
