"""`inspect`: what a file holds, as it is understood."""

from functools import partial
from pathlib import Path
from typing import Any

from downscale.data.description import Description
from downscale.options import Options
from downscale.outputs.model_file import describe_model, is_model, read_model
from downscale.parallel import open_workers
from downscale.readers.grids import describe_grid
from downscale.readers.netcdf import MANY_FILES, is_netcdf, open_netcdf
from downscale.readers.observations import describe_table


def inspect_all(paths: list[Path], options: Options) -> list[dict[str, Any]]:
    with open_workers() as workers:
        each = partial(inspect, options=options)
        return list(
            workers.map(each, paths, processes=True) if len(paths) >= MANY_FILES else map(each, paths)
        )


def inspect(path: Path, options: Options) -> dict[str, Any]:
    """The facts of a grid, observation, station or model file, as values that JSON can hold."""
    found = _describe(path, options)
    counts = {"cells": found.cells, "stations": found.stations}
    facts = {
        "file": str(path),
        "kind": found.kind,
        "format": found.format,
        "start": found.start,
        "end": found.end,
        "steps": found.steps,
        "variables": list(found.variables),
        "units": found.variables,
        **{name: count for name, count in counts.items() if count is not None},
    }
    return facts | {name: value for name, value in found.details.items() if name not in facts}


def _describe(path: Path, options: Options) -> Description:
    if not is_netcdf(path):
        return describe_table(
            path, timezone=options.timezone, stamp=options.obs_stamp, date_order=options.date_order
        )
    with open_netcdf(path) as file:
        model = is_model(file)
    return describe_model(read_model(path)) if model else describe_grid(path, stamp=options.grid_stamp)
