"""The inputs of a forecast, checked against what the model was fitted on."""

import logging
from dataclasses import replace

import numpy as np

from downscale.data.arrays import HOUR, Array
from downscale.data.clock import length_of
from downscale.data.grid import Grid
from downscale.data.observations import Observations, Stations
from downscale.errors import InputError, OptionError, describe, listing
from downscale.options import Options
from downscale.options.values import duration_text
from downscale.outputs.model_file import Model
from downscale.parallel import Workers
from downscale.readers.grids import GridFiles
from downscale.readers.observations import read_stations, select_stations
from downscale.workflows.placing import Placement, at_stations, name_left_out, place
from downscale.workflows.sources import (
    Sources,
    load_observations,
    open_grid_files,
    same_variable,
    select_grid,
    wanted_stations,
    with_predictors,
)


def open_for_model(model: Model, options: Options, workers: Workers) -> Sources:
    """Open the inputs, refusing another grid, variable or time step than the model's."""
    if model.cells and not options.grid:
        raise OptionError("No grid was given. Name the NetCDF files of the forecast.")
    if not model.cells and (options.grid or not options.obs):
        raise OptionError("This model was fitted without a grid. Give only its table, with --obs FILE.")
    files = open_grid_files(options, workers)
    grid = _model_grid(model, files, options) if files else None
    if options.obs:
        named = replace(options, variable=model.variable, only=())  # neighbours count, whichever are shown
        observations = load_observations(named, files, grid, workers, allow_empty=True)
    else:
        nobody = model.stations.take(np.empty(0, int))
        observations = Observations(model.variable, None, nobody, model.start, model.step, np.empty((0, 0)))
    if not len(observations.values):
        observations = replace(observations, start=model.start, step=model.step)
    if observations.step > model.step:
        raise InputError(
            f"{describe(observations.files)}: holds daily values, but the model was fitted on hourly ones. "
            "Give hourly observations."
        )
    sources = with_predictors(options, files, grid, observations, _place(model, observations, options))
    _check_covariates(model, sources)
    return replace(sources, step=model.step)


def with_listed_stations(model: Model, sources: Sources, options: Options) -> Sources:
    """The sources that `model` was fitted on, with the stations of `--stations` that have no rows."""
    placement = _place(model, sources.observations, options)
    return replace(sources, placement=placement, observations=at_stations(sources.observations, placement))


def _model_grid(model: Model, files: GridFiles, options: Options) -> Grid:
    name = options.variable or model.variable
    if name not in files.variables and name == model.settings.get("variable"):
        name = model.variable
    grid = select_grid(files, name, options)
    where = describe(grid.files or options.grid)
    if not same_variable(grid.variable, model.variable):
        raise InputError(
            f"{where}: found {grid.variable}, but the model is for {model.variable}. Fit one for it."
        )
    assert model.cells is not None
    if not grid.cells.matches(model.cells):
        found, expected = (
            f"{' × '.join(map(str, cells.shape))} cells "
            f"from {cells.latitude[0]:.3f}, {cells.longitude[0]:.3f} "
            f"to {cells.latitude[-1]:.3f}, {cells.longitude[-1]:.3f}"
            for cells in (grid.cells, model.cells)
        )
        raise InputError(
            f"{where}: a different grid. It has {found}; the model has {expected}. Fit again on this one."
        )
    if grid.step is not None and model.grid_step is not None and grid.step != model.grid_step:
        found, expected = (duration_text(length_of(step)) for step in (grid.step, model.grid_step))
        raise InputError(
            f"{where}: its time step is {found}, but the model was fitted on steps of {expected}. "
            "Fit again on these."
        )
    lone_run = len(files.contents) == 1 and np.ptp(grid.time) <= model.settings.get("run_hours", -1) * HOUR
    if lone_run and grid.reference is None and options.runs is None:  # alone, a run overlaps no other
        grid = replace(grid, reference=np.full(len(grid.time), grid.time[0]))
    return replace(grid, step=model.grid_step if grid.step is None else grid.step)


def _check_covariates(model: Model, sources: Sources) -> None:
    for fitted, found in zip(model.settings["covariates"], sources.covariates, strict=False):
        if found.grid and fitted["units"] and found.grid.units and found.grid.units != fitted["units"]:
            raise InputError(
                f"{describe(found.grid.files)}: {found.name} is in {found.grid.units}, but the model "
                f"was fitted on {fitted['units']}. Convert it, or fit again."
            )


def _place(model: Model, observations: Observations, options: Options) -> Placement:
    """The model's stations, then the new ones of the observations and of `--stations`."""
    seen = set(model.stations.ids) | set(model.settings["left_out"])
    offered = [observations.stations]
    if options.stations is not None and model.cells:
        offered.append(read_stations(options.stations))
    wanted = wanted_stations(options)
    placed = [Placement(model.stations, model.cell, model.distance_km, model.day_offset, {})]
    for stations in offered if wanted or not model.settings["only"] else ():
        new = np.array([name not in seen for name in stations.ids], bool)
        if wanted:
            new &= select_stations(stations.ids, wanted)
        placed.append(place(stations.take(new), model.cells, options.day_offset))
        seen |= set(stations.ids)
        name_left_out(placed[-1], logging.INFO)

    columns = zip(
        *((p.stations.ids, p.stations.latitude, p.stations.longitude, p.stations.utc_offset) for p in placed),
        strict=True,
    )
    day_offset = np.concatenate([p.day_offset for p in placed])
    if options.day_offset is not None:
        day_offset[:] = options.day_offset
    cell, distance = np.concatenate([p.cell for p in placed]), np.concatenate([p.distance_km for p in placed])
    return Placement(Stations(*map(np.concatenate, columns)), cell, distance, day_offset, {})


def requested(stations: Stations, options: Options) -> Array:
    """The positions of the stations to write, in the order of their IDs."""
    order = np.argsort(stations.ids, kind="stable")
    wanted = wanted_stations(options)
    if wanted is None:
        return order
    chosen = order[select_stations(stations.ids[order], wanted)]
    if not len(chosen):
        raise InputError(f"--only {listing(wanted)}: no such station. The model has {listing(stations.ids)}.")
    return chosen
